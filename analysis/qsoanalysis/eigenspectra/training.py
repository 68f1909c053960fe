"""Eigenspectra of a library (Brodzeller & Dawson 2022, section 4.1), and a control for them.

Spectra come in the rest frame, normalised, and corrected for the forest's mean optical depth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.draws import draw
from qsoanalysis.eigenspectra.basis import Basis, trial_redshifts
from qsoanalysis.eigenspectra.coverage import Coverage, bridged, extended, needed_span, well_covered
from qsoanalysis.eigenspectra.empca import empca
from qsoanalysis.eigenspectra.settings import EigenSettings
from qsoanalysis.errors import InputError
from qsoanalysis.spectra.spectrum import Spectrum, stack

STUDY, CONTROL = "This study", "Control"  # names of bases
CONTROL_VECTORS, CONTROL_SPECTRA = 4, 568  # as in Bolton et al. (2012)
MIN_SPECTRA = 3


@dataclass(frozen=True, eq=False)
class Eigenspectra:
    full: Basis  # the mean, then every eigenspectrum
    basis: Basis  # the mean and the eigenspectra of the model
    explained_variance: Floats  # (eigenspectra,) shares of the weighted variance about the mean
    ids: tuple[str, ...]  # of the spectra that it was trained on
    notes: tuple[str, ...]  # how the method gave way to a small sample


def train_basis(
    entries: Sequence[Spectrum], z_range: Interval, settings: EigenSettings
) -> Eigenspectra:
    """The weighted mean of the entries, and the principal components of what it leaves."""
    count, notes = eigenspectra_allowed(len(entries), settings)
    coverage = well_covered(entries, settings.column_rule * settings.n_eigenspectra)
    flux, ivar = _columns(entries, coverage)
    mean = (flux * ivar).sum(axis=0, dtype=float) / ivar.sum(axis=0, dtype=float)
    found = empca(
        flux - mean.astype(np.float32), ivar, count, max_iterations=settings.max_iterations
    )
    full, extension = spanning(STUDY, np.vstack([mean, found.vectors]), coverage, z_range)
    return Eigenspectra(
        full=full,
        basis=full.leading(1 + settings.n_model),
        explained_variance=found.explained_variance,
        ids=tuple(entry.id for entry in entries),
        notes=(*notes, *coverage.notes, *extension),
    )


def train_control(singles: Sequence[Spectrum], z_range: Interval, settings: EigenSettings) -> Basis:
    """A basis made the way B12 was: four components of single spectra, with no mean taken out."""
    count, _ = eigenspectra_allowed(len(singles), settings)
    drawn = set(draw([single.id for single in singles], CONTROL_SPECTRA, "control"))
    singles = [single for single in singles if single.id in drawn]
    coverage = well_covered(singles, settings.column_rule * CONTROL_VECTORS)
    flux, ivar = _columns(singles, coverage)
    count = min(CONTROL_VECTORS, len(singles) - 1)
    found = empca(flux, ivar, count, max_iterations=settings.max_iterations)
    return spanning(CONTROL, found.vectors, coverage, z_range)[0]


def eigenspectra_allowed(spectra: int, settings: EigenSettings) -> tuple[int, tuple[str, ...]]:
    """As many as the settings ask, unless there are too few spectra."""
    if spectra < MIN_SPECTRA:
        raise InputError(f"A basis needs {MIN_SPECTRA} spectra to train on; there are {spectra}.")
    if spectra > settings.n_eigenspectra:
        return settings.n_eigenspectra, ()
    return spectra - 1, (f"{spectra} spectra give only {spectra - 1} eigenspectra.",)


def spanning(
    name: str, vectors: Floats, coverage: Coverage, z_range: Interval
) -> tuple[Basis, tuple[str, ...]]:
    """A basis for the redshift range from vectors on the kept pixels, and a note if it fell short."""
    vectors = bridged(vectors, coverage.kept)
    vectors, grid, notes = extended(vectors, coverage.grid, needed_span(z_range))
    return Basis(name, grid.start, vectors, trial_redshifts(z_range), igm="Kamble20"), notes


def _columns(entries: Sequence[Spectrum], coverage: Coverage) -> tuple[Floats, Floats]:
    flux, ivar = stack(entries, coverage.grid)
    return flux.compress(coverage.kept, axis=1), ivar.compress(coverage.kept, axis=1)
