"""The leading singular vectors of many spectra, at a small part of the cost of a full SVD."""

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.diversity.projection import Modes, row_batches
from qsoanalysis.parallel import on_threads

SPARE_MODES = 10  # carried along, so that the last wanted mode converges as fast as the rest
PASSES = 4  # enough from a cold start; one follows a matrix that has changed little


def singular_modes(wavelength: Floats, spectra: Floats, count: int) -> Modes:
    """More than `count` modes, if there are as many spectra, whose mean square length is 1."""
    size = min(count + SPARE_MODES, *spectra.shape)
    start = spectra[np.linspace(0, len(spectra) - 1, size).astype(int)]
    start = np.linalg.qr(start.T.astype(float))[0].T
    return refined(Modes(wavelength, start, np.ones(size)), spectra, PASSES)


def refined(modes: Modes, spectra: Floats, passes: int) -> Modes:
    """By subspace iteration from orthonormal `modes`."""
    basis = modes.vectors.T
    for _ in range(passes):
        applied = _correlation_times(spectra, basis.astype(np.float32))
        values, rotation = np.linalg.eigh(basis.T @ applied)
        basis = np.linalg.qr(applied @ rotation[:, ::-1])[0]
    return Modes(modes.wavelength, basis.T, np.maximum(values[::-1], 0) / len(spectra))


def _correlation_times(spectra: Floats, basis: Floats) -> Floats:
    """The correlation matrix (Yip et al. 2004, equation 1) times `basis`, without forming it."""
    parts = on_threads(
        lambda rows: spectra[rows].T @ (spectra[rows] @ basis), row_batches(len(spectra))
    )
    return sum(parts, np.zeros(basis.shape))
