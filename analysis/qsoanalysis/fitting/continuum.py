"""Predict a quasar's unabsorbed light in the forest and under troughs (B&D section 4.5)."""

from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.lines.lists import LYMAN_ALPHA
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
    used = (spectrum.ivar > 0) & np.isfinite(vectors[0])
    design, flux, ivar = vectors[:, used], spectrum.flux[used], spectrum.ivar[used].astype(float)
    if used.sum() < MIN_PIXELS:
        return None
    brightness = (design[0] * ivar) @ flux / ((design[0] * ivar) @ design[0])
    if not brightness > 0:
        return None
    prior = np.diag([0, *(brightness * np.array(basis.spread)) ** -2.0])
    covariance = np.linalg.inv((design * ivar) @ design.T + prior)
    model = covariance @ ((design * ivar) @ flux) @ vectors
    share = np.where(spectrum.wavelength < LYMAN_ALPHA * (1 + z), FOREST_ERROR, MODEL_ERROR)
    variance = np.sum(vectors * (covariance @ vectors), axis=0) + (share * model) ** 2
    return Continuum(z, model, np.sqrt(variance))
