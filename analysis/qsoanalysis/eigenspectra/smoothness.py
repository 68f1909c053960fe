"""Solve for vectors under a penalty on curvature that is strong wherever they are flat."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d

from qsoanalysis.arrays import Floats

NEIGHBOURHOOD = 15  # bins over which curvature is averaged: about the width of a broad line
LEAST_CURVATURE = 1e-9  # squared, for vectors of order 1; keeps the equations well conditioned


def stiffness_for(vectors: Floats, smoothing: float) -> Floats:
    """The penalty on each squared second difference, (vectors, bins - 2).

    It is the inverse of the curvature found nearby, so lines keep their shape while the continuum
    is smoothed over hundreds of pixels. The vectors after the first share one estimate.
    """
    curvature = gaussian_filter1d(np.diff(vectors, 2) ** 2, NEIGHBOURHOOD)
    curvature[1:] = curvature[1:].mean(axis=0)
    return smoothing / (curvature + LEAST_CURVATURE)


def solve_smoothly(matrices: Floats, sums: Floats, stiffness: Floats) -> Floats:
    """Vectors (k, bins) from each bin's normal equations, (bins, k, k) and (bins, k).

    The penalty ties each bin to two neighbours on either side, so the whole system is banded.
    """
    bins, size = sums.shape
    bands = np.zeros((2 * size + 1, bins, size))
    for below in range(size):
        bands[below, :, : size - below] = np.diagonal(matrices, -below, 1, 2)
    penalty = stiffness.T
    bands[0] = bands[0] * (1 + 1e-5) + 1e-4  # the sums were taken in float32
    for offset, factor in enumerate((1, 4, 1)):
        bands[0, offset : bins - 2 + offset] += factor * penalty
    bands[size, :-2] -= 2 * penalty
    bands[size, 1:-1] -= 2 * penalty
    bands[2 * size, :-2] += penalty
    solution = solveh_banded(bands.reshape(len(bands), -1), sums.ravel(), lower=True)
    return solution.reshape(bins, size).T
