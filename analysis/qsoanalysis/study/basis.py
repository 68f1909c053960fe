"""The basis stage: what a basis learns from, and the eigenspectra of each redshift range."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qsoanalysis.arrays import Floats, Interval, Ints, among
from qsoanalysis.composites.composite import anchor
from qsoanalysis.composites.stack import Stack
from qsoanalysis.draws import draw
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.eigenspectra.training import (
    CONTROL_SPECTRA,
    Eigenspectra,
    train_basis,
    train_control,
)
from qsoanalysis.errors import InputError
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.study.library import LibraryEntry
from qsoanalysis.study.settings import Settings

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

REACH = 1.4  # a spectrum within this factor in 1 + z of a range shares over half its wavelengths


@dataclass(frozen=True)
class Span:
    """The redshifts of one set of eigenspectra."""

    subtype: str  # empty, or DESI's "LOZ" and "HIZ" where there are two
    z_range: Interval


@dataclass(frozen=True, eq=False)
class Bases:
    sets: tuple[Eigenspectra, ...]  # one; two with `eigenspectra.split`; none from too few spectra
    notes: tuple[str, ...]

    def at(self, z: float) -> Eigenspectra | None:
        return self.sets[int(self.places(z))] if self.sets else None

    def places(self, z: Floats | float) -> Ints:
        """Of the set whose range holds each redshift furthest from its ends, or else is nearest."""
        ranges = [each.basis.z_range for each in self.sets]
        return np.argmax([np.minimum(z - low, high - z) for low, high in ranges], axis=0)

    def required(self) -> tuple[Eigenspectra, ...]:
        if not self.sets:
            raise InputError(f"The study has no basis. {self.notes[0]}")
        return self.sets


def bases(analysis: "Analysis") -> Bases:
    sets, notes = [], []
    for span in spans(analysis.settings):
        label = f"{span.subtype}: " if span.subtype else ""
        try:
            sets.append(train(analysis, span))
            notes += [label + note for note in sets[-1].notes]
        except InputError as error:
            notes.append(f"{label}{error}")
    return Bases(tuple(sets), tuple(notes))


def spans(settings: Settings) -> list[Span]:
    (low, high), eigen = settings.selection.test_redshifts, settings.eigenspectra
    split, overlap = eigen.split, eigen.split_overlap
    ends = max(low - eigen.z_margin, 0.0), high + eigen.z_margin
    if not low < split < high:
        return [Span("", ends)]
    return [
        Span("LOZ", (ends[0], min(split + overlap, ends[1]))),
        Span("HIZ", (max(split - overlap, ends[0]), ends[1])),
    ]


def reach_of(z_range: Interval) -> Interval:
    """The redshifts of the spectra that a basis can learn from, or say something of."""
    return (1 + z_range[0]) / REACH - 1, (1 + z_range[1]) * REACH - 1


def train(analysis: "Analysis", span: Span, without: Collection[str] = ()) -> Eigenspectra:
    """The eigenspectra of a range, from all that may train them but the objects `without`."""
    settings, sample = analysis.settings, analysis.sample
    allowed = _may_train_for(analysis, span) & ~among(sample["object"], without)
    entries = library_entries(analysis, allowed)
    singles, notes = _singles(analysis, entries, allowed)

    def compute() -> Eigenspectra:
        spectra = [spectrum_of(analysis, entry) for entry in entries]
        spectra += [_single(analysis, name) for name in singles]
        found = train_basis(spectra, span.z_range, settings.eigenspectra, settings.mg_ii)
        return replace(
            found,
            full=replace(found.full, subtype=span.subtype),
            basis=replace(found.basis, subtype=span.subtype),
            notes=(*notes, *found.notes),
        )

    library = [analysis.stage(_identities)[entry.candidate.archetype] for entry in entries]
    recipe = settings.eigenspectra, settings.composites, settings.mg_ii
    inputs = library, analysis.pixels_key(singles), span, recipe, notes
    return analysis.cache.get("basis", inputs, Eigenspectra, compute)


def control(analysis: "Analysis", span: Span) -> Basis:
    """A stand-in for B12 from single spectra that are stacked in composites, so never tested."""
    stacked = {name for each in _composites(analysis) for name in each.candidate.stacked}
    allowed = _may_train_for(analysis, span)
    ids = draw(stacked.intersection(allowed.index[allowed].tolist()), CONTROL_SPECTRA, "control")
    settings = analysis.settings

    def compute() -> Basis:
        singles = [analysis.stackable(name) for name in ids]
        return train_control(singles, span.z_range, settings.eigenspectra)

    inputs = analysis.pixels_key(ids), span, settings.eigenspectra, settings.composites
    return analysis.cache.get("control", inputs, Basis, compute)


def library_entries(analysis: "Analysis", allowed: pd.Series) -> list[LibraryEntry]:
    """The library's entries that stack any of the allowed spectra."""
    names = set(allowed.index[allowed].tolist())
    return [
        each for each in analysis.library.included if not names.isdisjoint(each.candidate.stacked)
    ]


def spectrum_of(analysis: "Analysis", entry: LibraryEntry) -> Spectrum:
    """The entry's composite, with the redshift of its archetype."""
    z = analysis.sample["z"].at[entry.candidate.archetype]
    return entry.composite.spectrum.with_facts(z=float(z))


def _identities(analysis: "Analysis") -> dict[str, object]:
    """For each entry of the library, all that `spectrum_of` depends on, in few bytes."""
    found: dict[str, object] = {}
    z = analysis.sample["z"]
    for entry in analysis.library.included:
        stacked, pixels = entry.composite.stack.spectrum, hashlib.sha256()
        for values in (stacked.flux, stacked.ivar, stacked.mask):
            pixels.update(values.data)
        place = stacked.start, entry.composite.velocity, z.at[stacked.id]
        found[stacked.id] = stacked.id, pixels.digest(), place
    return found


def _may_train_for(analysis: "Analysis", span: Span) -> pd.Series:
    return analysis.may_train & analysis.sample["z"].between(*reach_of(span.z_range))


def _composites(analysis: "Analysis") -> list[LibraryEntry]:
    return [each for each in analysis.library.included if each.candidate.kind == "composite"]


def _singles(
    analysis: "Analysis", entries: Sequence[LibraryEntry], allowed: pd.Series
) -> tuple[list[str], tuple[str, ...]]:
    """The single spectra that join the library's entries, and a sentence that says so."""
    settings, sample = analysis.settings.eigenspectra, analysis.sample
    needed = settings.column_rule * settings.n_eigenspectra
    # A cluster's mask or Mg II centre is not in its members' own pixels, so they stay out.
    spoken_for = {
        name
        for each in (entry.candidate for entry in entries)
        if each.kind == "single" or each.edit.masks or each.edit.mg_ii_centre is not None
        for name in each.stacked
    }
    allowed = allowed & ~among(sample.index, spoken_for)
    if settings.method == "smooth":
        allowed &= sample["sn"] >= settings.singles_sn
        reason = f"The basis learns from the library's {len(entries)} entries and"
    else:
        allowed &= (sample["sample"] == "training") & (len(entries) < needed)
        reason = f"The library has {len(entries)} entries, under {needed}, so it is topped up with"
    singles = draw(sample.index[allowed], settings.max_singles, "basis")
    return singles, (f"{reason} {len(singles)} single spectra.",) if singles else ()


def _single(analysis: "Analysis", name: str) -> Spectrum:
    """The smooth method finds each spectrum's rest frame itself; EMPCA needs Mg II's."""
    spectrum = analysis.stackable(name)
    if analysis.settings.eigenspectra.method == "smooth":
        return spectrum
    alone = Stack(spectrum, (spectrum.ivar > 0).astype(np.int32))
    return anchor(alone, analysis.settings.mg_ii).spectrum
