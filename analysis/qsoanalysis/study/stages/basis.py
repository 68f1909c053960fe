"""The basis stage: what a basis learns from, and the eigenspectra of each redshift range."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from qsoanalysis.arrays import among
from qsoanalysis.draws import draw
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.eigenspectra.ranges import Bases, Span, reach_of, spans_for
from qsoanalysis.eigenspectra.singles import choose_singles, in_training_frame
from qsoanalysis.eigenspectra.training import (
    CONTROL_SPECTRA,
    Eigenspectra,
    train_basis,
    train_control,
)
from qsoanalysis.errors import InputError
from qsoanalysis.parallel import on_threads
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.study.stages.inputs import Inputs
from qsoanalysis.study.stages.library import LibraryEntry, library_of, may_train_of
from qsoanalysis.study.stages.samples import sample_of
from qsoanalysis.study.stages.stage import stage, step

HELD_SINGLES = 2000  # are kept ready from one Apply to the next, in about 100 MB


@stage()
def bases_of(inputs: Inputs) -> Bases:
    def attempt(span: Span) -> tuple[Eigenspectra | None, list[str]]:
        label = f"{span.subtype}: " if span.subtype else ""
        try:
            found = train(inputs, span)
        except InputError as error:
            return None, [f"{label}{error}"]
        return found, [label + note for note in found.notes]

    tried = list(on_threads(attempt, spans(inputs)))
    sets = tuple(found for found, _ in tried if found)
    return Bases(sets, tuple(note for _, notes in tried for note in notes))


@stage("selection", "eigenspectra")
def spans(inputs: Inputs) -> list[Span]:
    z = sample_of(inputs)["z"][may_train_of(inputs)].to_numpy()
    return spans_for(z, inputs.settings.selection, inputs.settings.eigenspectra)


@step("eigenspectra", "composites", "mg_ii")
def train(inputs: Inputs, span: Span, without: Collection[str] = ()) -> Eigenspectra:
    """The eigenspectra of a range, from all that may train them but the objects `without`."""
    settings, sample = inputs.settings, sample_of(inputs)
    allowed = _may_train_for(inputs, span) & ~among(sample["object"], without)
    entries = library_entries(inputs, allowed)
    singles, notes = _singles(inputs, entries, allowed)

    def compute() -> Eigenspectra:
        spectra = _spectra(inputs, entries, singles)
        found = train_basis(spectra, span.z_range, settings.eigenspectra, settings.mg_ii)
        return replace(
            found,
            full=replace(found.full, subtype=span.subtype),
            basis=replace(found.basis, subtype=span.subtype),
            notes=(*notes, *found.notes),
        )

    library = [(entry.key, entry.composite.velocity) for entry in entries]
    key = library, inputs.pixels_key(singles), span, notes
    return inputs.cached(Eigenspectra, compute, on=key)


@step("eigenspectra", "composites", "mg_ii")
def training_spectra(inputs: Inputs, span: Span) -> list[Spectrum]:
    """The composites and single spectra that may train a basis for a range, in the rest frame."""
    allowed = _may_train_for(inputs, span)
    entries = library_entries(inputs, allowed)
    return _spectra(inputs, entries, _singles(inputs, entries, allowed)[0])


@step("eigenspectra", "composites")
def control(inputs: Inputs, span: Span) -> Basis:
    """A stand-in for B12 from single spectra that are stacked in composites, so never tested."""
    stacked = {name for each in _composites(inputs) for name in each.candidate.stacked}
    allowed = _may_train_for(inputs, span)
    ids = draw(stacked.intersection(allowed.index[allowed].tolist()), CONTROL_SPECTRA, "control")
    settings = inputs.settings

    def compute() -> Basis:
        singles = [inputs.stackable(name) for name in ids]
        return train_control(singles, span.z_range, settings.eigenspectra)

    key = inputs.pixels_key(ids), span
    return inputs.cached(Basis, compute, on=key)


def library_entries(inputs: Inputs, allowed: pd.Series) -> list[LibraryEntry]:
    """The library's entries that stack any of the allowed spectra."""
    names = set(allowed.index[allowed].tolist())
    return [
        each for each in library_of(inputs).included if not names.isdisjoint(each.candidate.stacked)
    ]


def spectra_of(inputs: Inputs, entries: Sequence[LibraryEntry]) -> list[Spectrum]:
    """Each entry's composite, with the redshift of its archetype."""
    redshifts = sample_of(inputs)["z"].loc[[each.candidate.archetype for each in entries]].tolist()
    pairs = zip(entries, redshifts, strict=True)
    return [entry.composite.spectrum.with_facts(z=z) for entry, z in pairs]


def _spectra(inputs: Inputs, entries: Sequence[LibraryEntry], singles: list[str]) -> list[Spectrum]:
    eigenspectra, mg_ii = inputs.settings.eigenspectra, inputs.settings.mg_ii
    held: dict[str, Spectrum] = inputs.unvetted.remember("singles", dict)

    def single(name: str) -> Spectrum:
        key = inputs.pixels_key([name])
        found = held.get(key) or in_training_frame(inputs.stackable(name), eigenspectra, mg_ii)
        if len(held) < HELD_SINGLES:
            held[key] = found
        return found

    return [*spectra_of(inputs, entries), *map(single, singles)]


def _may_train_for(inputs: Inputs, span: Span) -> pd.Series:
    return may_train_of(inputs) & sample_of(inputs)["z"].between(*reach_of(span.z_range))


def _composites(inputs: Inputs) -> list[LibraryEntry]:
    return [each for each in library_of(inputs).included if each.candidate.kind == "composite"]


def _singles(
    inputs: Inputs, entries: Sequence[LibraryEntry], allowed: pd.Series
) -> tuple[list[str], tuple[str, ...]]:
    # A cluster's mask or Mg II centre is not in its members' own pixels, so they stay out.
    spoken_for = {
        name
        for each in (entry.candidate for entry in entries)
        if each.kind == "single" or each.edited
        for name in each.stacked
    }
    sample = sample_of(inputs)
    free = sample[allowed & ~among(sample.index, spoken_for)]
    return choose_singles(free, len(entries), inputs.settings.eigenspectra)
