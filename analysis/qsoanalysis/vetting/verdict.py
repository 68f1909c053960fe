"""A verdict, and the log entries that record it.

What stands is a function of the set of entries, never of their order or of clocks. So two logs
merge by union, and an import that is repeated adds nothing.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from qsoanalysis.errors import InputError
from qsoanalysis.spectra.limits import HIGHEST_REDSHIFT
from qsoanalysis.vetting.tags import ACCEPT, REJECT, canonical_tag

# Not the one in `arrays`, which would load NumPy for `qsoviz status`.
Interval = tuple[float, float]
Kind = Literal["spectrum", "cluster"]
MAX_COMMENT, MAX_NAME, MAX_ITEMS = 10_000, 100, 500
CLASSES = ("", "QSO", "GALAXY", "STAR")


@dataclass(frozen=True, order=True)
class System:
    """An absorber: the ion of its leading doublet, and its redshift."""

    ion: str
    z: float


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """One person's judgement of a spectrum, or of the cluster whose archetype is `subject`."""

    subject: str
    inspector: str
    kind: Kind = "spectrum"
    tags: tuple[str, ...] = ()
    comment: str = ""
    confidence: int | None = None  # 0 to 4, as DESI's inspectors grade it
    z: float | None = None  # corrected
    true_class: str = ""
    masks: tuple[Interval, ...] = ()  # observed Å; for a cluster, rest-frame Å before anchoring
    absorbers: tuple[System, ...] = ()
    members: tuple[str, ...] = ()  # a cluster's, when it was judged
    dropped: tuple[str, ...] = ()
    mg_ii_centre: float | None = None  # rest-frame Å before anchoring

    def __post_init__(self) -> None:
        tags = {canonical_tag(tag) for tag in self.tags} - {""}
        if self.z is not None:
            tags.add("wrong_redshift")
        object.__setattr__(self, "tags", tuple(sorted(tags)))
        object.__setattr__(self, "inspector", self.inspector.strip())
        masks = tuple(sorted({(float(min(ends)), float(max(ends))) for ends in self.masks}))
        object.__setattr__(self, "masks", masks)
        object.__setattr__(
            self,
            "absorbers",
            tuple(sorted({System(each.ion, float(each.z)) for each in self.absorbers})),
        )
        for name in ("z", "mg_ii_centre"):  # NumPy's floats can't be stored
            if getattr(self, name) is not None:
                object.__setattr__(self, name, float(getattr(self, name)))
        if problem := self._problem():
            raise InputError(f"The verdict on {self.subject} {problem}.")

    def _problem(self) -> str:
        cluster_tags = {ACCEPT, REJECT}.intersection(self.tags)
        checks = [
            (
                0 < len(self.inspector) <= MAX_NAME,
                f"needs an inspector's name of 1 to {MAX_NAME} characters",
            ),
            (len(self.comment) <= MAX_COMMENT, f"has a comment of over {MAX_COMMENT:,} characters"),
            (
                all(
                    len(tag) <= MAX_NAME and ";" not in tag and "," not in tag for tag in self.tags
                ),
                f"has a label with a comma or semicolon, or of over {MAX_NAME} characters",
            ),
            (
                max(len(self.tags), len(self.masks), len(self.absorbers)) <= MAX_ITEMS,
                f"has over {MAX_ITEMS} tags, masks or absorbers",
            ),
            (
                self.z is None or 0 < self.z < HIGHEST_REDSHIFT,
                f"has a redshift outside 0 to {HIGHEST_REDSHIFT:g}",
            ),
            (self.confidence in (None, 0, 1, 2, 3, 4), "has a confidence outside 0 to 4"),
            (self.true_class in CLASSES, "has a class other than QSO, GALAXY or STAR"),
            (
                all(1 < low <= high < math.inf for low, high in self.masks),
                "masks an impossible wavelength",
            ),
            (
                self.mg_ii_centre is None or 2700 < self.mg_ii_centre < 2900,
                "puts Mg II outside 2700 to 2900 Å",
            ),
            (
                len(cluster_tags) <= (self.kind == "cluster"),
                "can only accept or else reject a cluster",
            ),
        ]
        return next((problem for passed, problem in checks if not passed), "")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One line of the log: a verdict, or the undoing of one."""

    uuid: str
    time: str  # ISO 8601 in UTC; for people to read, and never used to decide anything
    verdict: Verdict
    checksum: str = ""  # of the subject's pixels, so that no verdict lands on a namesake
    replaces: tuple[str, ...] = ()
    undoes: str = ""  # if set, `verdict` only says whose undo this is, and of what subject


Standing = dict[tuple[Kind, str], list[Entry]]
"""The entries that hold, by kind and subject."""


def standing(entries: Collection[Entry]) -> Standing:
    undone = {entry.undoes for entry in entries}
    live = [entry for entry in entries if not entry.undoes and entry.uuid not in undone]
    replaced = {uuid for entry in live for uuid in entry.replaces}
    found = defaultdict(list)
    for entry in sorted(live, key=lambda entry: (entry.verdict.inspector, entry.uuid)):
        if entry.uuid not in replaced:
            found[entry.verdict.kind, entry.verdict.subject].append(entry)
    return dict(sorted(found.items()))
