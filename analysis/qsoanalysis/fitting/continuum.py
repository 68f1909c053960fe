"""Predict a quasar's unabsorbed light in the forest and under troughs (B&D section 4.5)."""

from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.lines.lists import LYMAN_ALPHA
from qsoanalysis.spectra.lattice import shift
from qsoanalysis.spectra.spectrum import Spectrum

# Shares of the flux by which real quasars depart from any model of this size: measured by hiding
# stretches of real spectra, on the red side of Lyα and in the forest.
MODEL_ERROR, FOREST_ERROR = 0.03, 0.1
MIN_PIXELS = 200


@dataclass(frozen=True, eq=False)
class Continuum:
    z: float
    flux: Floats  # on the spectrum's pixels, emission lines included; NaN beyond the basis
    error: Floats  # one standard deviation; neighbouring pixels err together


def predict_continuum(spectrum: Spectrum, basis: Basis, z: float) -> Continuum | None:
    """Fit the pixels that have weight, with the basis's prior, and carry the model to the rest."""
    vectors = basis.observed(z, spectrum.grid, absorbed=False)
    covered = spectrum.grid.slice_of(basis.grid.shifted(shift(z)))
    design, (flux, ivar) = vectors[:, covered], spectrum.pixels[:, covered]
    if np.count_nonzero(ivar > 0) < MIN_PIXELS:
        return None
    weighted = design * ivar
    matrix, sums = weighted @ design.T, weighted @ flux
    brightness = sums[0] / matrix[0, 0]
    if not brightness > 0:
        return None
    prior = np.diag([0, *(brightness * np.array(basis.spread)) ** -2.0])
    covariance = np.linalg.inv(matrix + prior)
    model = covariance @ sums @ vectors
    share = np.where(spectrum.wavelength < LYMAN_ALPHA * (1 + z), FOREST_ERROR, MODEL_ERROR)
    variance = np.einsum("ip,ip->p", vectors, covariance @ vectors) + (share * model) ** 2
    return Continuum(z, model, np.sqrt(variance))
