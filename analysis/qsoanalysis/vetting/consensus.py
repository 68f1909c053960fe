"""Merge the verdicts on one subject, and tell when they conflict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from qsoanalysis.arrays import Interval
from qsoanalysis.spectra.lattice import velocity_offset
from qsoanalysis.vetting.tags import ABSORBERS, ACCEPT, REJECT, Effect
from qsoanalysis.vetting.verdict import Entry, Kind, Standing, System, Verdict

SAME_REDSHIFT = 1000.0  # km/s


@dataclass(frozen=True)
class Consensus:
    """Different labels merge. A different effect on the library, or redshift, is a conflict."""

    entries: tuple[Entry, ...]
    tags: tuple[str, ...]
    z: float | None
    masks: tuple[Interval, ...]
    absorbers: tuple[System, ...]
    dropped: tuple[str, ...]
    mg_ii_centre: float | None
    conflict: str  # what is disputed, or empty

    @property
    def verdicts(self) -> list[Verdict]:
        return [entry.verdict for entry in self.entries]

    @property
    def vouches(self) -> bool:
        """Whether this lets an outlier into the library. Absorbers must be masked first."""
        if ABSORBERS.intersection(self.tags):
            return bool(self.masks)
        return "peculiar" in self.tags or "ordinary" in self.tags


def effect(verdict: Verdict) -> Effect | None:
    tags = set(verdict.tags)
    lost = "wrong_redshift" in tags and verdict.z is None
    if lost or tags & {"misclassified", "calibration", REJECT}:
        return Effect.LEAVES
    if "bal" in tags:
        return Effect.BAL
    if verdict.z is not None:
        return Effect.MOVES
    return Effect.JOINS if tags & {"peculiar", "ordinary", ACCEPT, *ABSORBERS} else None


def merge(entries: Sequence[Entry]) -> Consensus:
    verdicts = [entry.verdict for entry in entries]
    redshifts = [verdict.z for verdict in verdicts if verdict.z is not None]
    centres = [verdict.mg_ii_centre for verdict in verdicts if verdict.mg_ii_centre is not None]
    if len({effect(verdict) for verdict in verdicts} - {None}) > 1:
        conflict = "different effects on the library"
    elif far_apart(redshifts) or far_apart([centre - 1 for centre in centres]):
        conflict = f"redshifts over {SAME_REDSHIFT:,.0f} km/s apart"
    else:
        conflict = ""

    def union(field: str) -> tuple:
        return tuple(sorted({item for verdict in verdicts for item in getattr(verdict, field)}))

    return Consensus(
        entries=tuple(entries),
        tags=union("tags"),
        z=fmean(redshifts) if redshifts and not conflict else None,
        masks=union("masks"),
        absorbers=union("absorbers"),
        dropped=union("dropped"),
        mg_ii_centre=fmean(centres) if centres and not conflict else None,
        conflict=conflict,
    )


def far_apart(redshifts: Iterable[float]) -> bool:
    ordered = sorted(redshifts)
    return bool(ordered) and bool(velocity_offset(ordered[-1], ordered[0]) > SAME_REDSHIFT)


def consensus_of(kind: Kind, standing: Standing) -> dict[str, Consensus]:
    return {
        subject: merge(entries) for (each, subject), entries in standing.items() if each == kind
    }
