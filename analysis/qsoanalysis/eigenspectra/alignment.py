"""Refine the redshifts of training spectra, with the lines nearest the systemic one as anchors.

A model with many vectors learns to mimic a shift, and then no longer asks for one. So each anchor
line is matched with the mean's profile alone, which can't move. The rest of the spectrum is matched
with the whole model and counts for less; it is all there is where no anchor is covered.
"""

import numpy as np

from qsoanalysis.arrays import Floats, Ints
from qsoanalysis.eigenspectra.binned import BIN, Binned
from qsoanalysis.eigenspectra.empca import normal_equations
from qsoanalysis.lines.power_law import within

ANCHORS = (2650.0, 2950.0), (3690.0, 3770.0), (4935.0, 5060.0)  # Mg II, [O II], [O III]; Å
REDSHIFT_ERROR = 10.0  # pixels, or 700 km/s: how far a catalogue's redshifts scatter
MAX_STEP = 6  # pixels; a line is no parabola further out
# The precision of an anchor line's strength about the mean's, and of the continuum under it.
LOCAL_PRIOR = np.diag([0.5**-2, 1e-3, 1e-3])


def steps_to_align(
    sample: Binned, vectors: Floats, coefficients: Floats, covariance: Floats, anchor_weight: float
) -> Ints:
    """A Newton step in each spectrum's shift, in whole pixels."""
    gradient, curvature = _of_the_model(sample, vectors, coefficients, covariance) / anchor_weight
    mean = coefficients.mean(axis=0) @ vectors
    for window in ANCHORS:
        more = _of_an_anchor(sample, mean, np.flatnonzero(within(sample.wavelength, [window])))
        gradient, curvature = gradient + more[0], curvature + more[1]
    prior = REDSHIFT_ERROR**-2
    steps = -(gradient + prior * sample.shifts) / (np.maximum(curvature, 0) + prior)
    return np.rint(steps.clip(-MAX_STEP, MAX_STEP)).astype(int)


def _of_the_model(
    sample: Binned, vectors: Floats, coefficients: Floats, covariance: Floats
) -> Floats:
    """The gradient and curvature of half of chi-square in each shift, (2, spectra)."""
    coefficients, vectors = coefficients.astype(np.float32), vectors.astype(np.float32)
    slope = coefficients @ (np.gradient(vectors, axis=1) / BIN)
    pull = slope * sample.ivar
    overlap = pull @ vectors.T
    gradient = np.einsum("np,np->n", pull, sample.flux - coefficients @ vectors)
    mimicked = np.einsum("ni,nij,nj->n", overlap, covariance, overlap)
    return np.array([gradient, np.einsum("np,np->n", pull, slope) - mimicked])


def _of_an_anchor(sample: Binned, mean: Floats, bins: Ints) -> Floats:
    """The same for the mean's line, at any strength, on any straight continuum."""
    x = np.linspace(-1, 1, bins.size)
    terms = np.array([mean[bins], np.ones_like(x), x, np.gradient(mean)[bins] / BIN])
    matrices, sums = normal_equations(sample.weighted[:, bins], sample.ivar[:, bins], terms)
    covariance, overlap = np.linalg.inv(matrices[:, :3, :3] + LOCAL_PRIOR), matrices[:, 3, :3]
    fitted = np.einsum("nij,nj->ni", covariance, sums[:, :3] + LOCAL_PRIOR[0])
    strength = fitted[:, 0].clip(0)
    gradient = sums[:, 3] - np.einsum("ni,ni->n", overlap, fitted)
    curvature = matrices[:, 3, 3] - np.einsum("ni,nij,nj->n", overlap, covariance, overlap)
    return np.array([strength * gradient, strength**2 * curvature])
