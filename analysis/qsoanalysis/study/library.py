"""The library stage: a composite for every cluster, and which of them are in the library."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from qsoanalysis.composites.composite import Composite, anchor
from qsoanalysis.composites.other_anchors import with_other_anchors
from qsoanalysis.composites.stack import stack_members
from qsoanalysis.lines.emission import emission_lines, looks_like_a_quasar
from qsoanalysis.parallel import on_processes, on_threads
from qsoanalysis.study.calibrated import Calibrated
from qsoanalysis.vetting.admission import Candidate, Status, candidates

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

FEW_SPECTRA = 6000  # are stacked in less time than it takes to start workers
_Task = tuple[Calibrated, list[Candidate]]


@dataclass(frozen=True)
class Made:
    composite: Composite
    lines: dict[str, bool]  # whether each strong line that it covers is there


@dataclass(frozen=True)
class LibraryEntry:
    candidate: Candidate
    composite: Composite
    lines: dict[str, bool]

    @property
    def status(self) -> Status:
        return self.candidate.status(looks_like_a_quasar(self.lines))

    @property
    def row(self) -> dict[str, object]:
        candidate, composite = self.candidate, self.composite
        return {
            "archetype": candidate.archetype,
            "kind": candidate.kind,
            "bin": candidate.bin,
            "size": len(candidate.stacked),
            "status": self.status,
            "accepted": candidate.accepted,
            "stale": candidate.stale,
            "anchored": composite.anchored,
            "anchor": composite.by if composite.anchored else "",
            "mg_ii_shift": composite.velocity,
            "mg_ii_shift_err": composite.velocity_error,
            "mg_ii_problem": composite.mg_ii.problem,
        }


@dataclass(frozen=True)
class Library:
    entries: dict[str, LibraryEntry]  # by archetype; those kept out of the library too

    @cached_property
    def included(self) -> list[LibraryEntry]:
        return [entry for entry in self.entries.values() if entry.status == "in library"]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per entry."""
        rows = [entry.row for entry in self.entries.values()]
        return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


_COLUMNS = {
    "archetype": str,
    "kind": str,
    "bin": str,
    "size": int,
    "status": str,
    "accepted": bool,
    "stale": bool,
    "anchored": bool,
    "anchor": str,
    "mg_ii_shift": float,  # km/s
    "mg_ii_shift_err": float,
    "mg_ii_problem": str,
}


def library(analysis: "Analysis") -> Library:
    original = {name for each in analysis.first_cover.bins for name in each.archetypes}
    wanted = candidates(list(analysis.clustering.bins.values()), analysis.effects, original)
    inputs = {each.archetype: _inputs(analysis, each) for each in wanted}
    made = {name: analysis.cache.find("composite", key, Made) for name, key in inputs.items()}
    missing = [each for each in wanted if made[each.archetype] is None]
    for results in on_processes(_make, _tasks(analysis, missing), "Stacking" if missing else ""):
        for archetype, result in results.items():
            made[archetype] = analysis.cache.keep("composite", inputs[archetype], result)
    found = Library(
        {each.archetype: LibraryEntry(each, **vars(made[each.archetype])) for each in wanted}
    )
    return _with_other_anchors(found) if analysis.settings.composites.other_anchors else found


def _with_other_anchors(found: Library) -> Library:
    composites = {name: entry.composite for name, entry in found.entries.items()}
    composites = with_other_anchors(composites, [entry.composite for entry in found.included])
    return Library(
        {name: replace(entry, composite=composites[name]) for name, entry in found.entries.items()}
    )


def _members(candidate: Candidate) -> tuple[str, ...]:
    """A cluster that has lost every member is rejected, but still needs something to show."""
    return candidate.stacked or (candidate.archetype,)


def _inputs(analysis: "Analysis", candidate: Candidate) -> object:
    pixels = analysis.pixels_key((candidate.archetype, *_members(candidate)))
    edit, settings = candidate.edit, analysis.settings
    return (
        pixels,
        edit.masks,
        edit.mg_ii_centre,
        settings.composites,
        settings.mg_ii,
        settings.emission,
    )


def _tasks(analysis: "Analysis", missing: list[Candidate]) -> list[_Task]:
    """Clusters of one bin share members, so a bin is one task, and each member is prepared once."""
    if len(_spectra_of(missing)) < FEW_SPECTRA:
        return [(analysis.calibrated, missing)] if missing else []
    by_bin: dict[str, list[Candidate]] = {}
    for candidate in missing:
        by_bin.setdefault(candidate.bin, []).append(candidate)
    return [(analysis.calibrated.subset(_spectra_of(group)), group) for group in by_bin.values()]


def _spectra_of(group: list[Candidate]) -> list[str]:
    return sorted({name for each in group for name in (each.archetype, *each.stacked)})


def _make(task: _Task) -> dict[str, Made]:
    calibrated, group = task
    spectra = {name: calibrated.stackable(name) for name in _spectra_of(group)}

    def make(candidate: Candidate) -> Made:
        stack = stack_members(
            spectra[candidate.archetype], [spectra[name] for name in _members(candidate)]
        )
        edit, settings = candidate.edit, calibrated.settings
        composite = anchor(stack, settings.mg_ii, edit.masks, edit.mg_ii_centre)
        return Made(composite, dict(emission_lines(stack.spectrum, settings.emission)))

    return dict(zip((each.archetype for each in group), on_threads(make, group), strict=True))
