"""Sums of Gaussians, fitted within bounds by Levenberg-Marquardt.

A study fits a hundred thousand lines, which takes SciPy minutes.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numba import njit

from qsoanalysis.arrays import Floats


@dataclass(frozen=True)
class Gaussian:
    height: float
    centre: float
    sigma: float

    def __call__(self, wavelength: Floats) -> Floats:
        return self.height * np.exp(-0.5 * ((wavelength - self.centre) / self.sigma) ** 2)


@dataclass(frozen=True)
class GaussianFit:
    components: tuple[Gaussian, ...]
    chi2: float
    at_bound: bool
    jacobian: Floats  # (3 x components, pixels), by height, centre and sigma


def fit_gaussians(
    wavelength: Floats,
    flux: Floats,
    ivar: Floats,
    start: Sequence[Gaussian],
    bounds: tuple[Gaussian, Gaussian],
) -> GaussianFit:
    """Fit from `start`; every component's parameters stay between those of the two `bounds`."""
    guess = np.array([(each.height, each.centre, each.sigma) for each in start]).ravel()
    low, high = (np.array(astuple(bound) * len(start), float) for bound in bounds)
    data = np.array([wavelength, flux, ivar], float)
    values, jacobian = guess.clip(low, high), np.empty((guess.size, flux.size))
    chi2 = _minimise(data, values, low, high, jacobian)
    components = tuple(Gaussian(*row) for row in values.reshape(-1, 3).tolist())
    return GaussianFit(components, chi2, bool(((values <= low) | (values >= high)).any()), jacobian)


@njit(cache=True, nogil=True, fastmath=True)
def _evaluate(data: Floats, values: Floats, jacobian: Floats, system: Floats) -> float:
    """Return chi-square, and fill the Jacobian and the normal equations (n, n + 1)."""
    size, chi2 = values.size, 0.0
    residual = data[1].copy()
    for first in range(0, size, 3):
        for pixel in range(residual.size):
            u = (data[0, pixel] - values[first + 1]) / values[first + 2]
            bell = math.exp(-0.5 * min(u * u, 100.0))
            residual[pixel] -= values[first] * bell
            jacobian[first, pixel] = bell
            jacobian[first + 1, pixel] = values[first] * bell * u / values[first + 2]
            jacobian[first + 2, pixel] = jacobian[first + 1, pixel] * u
    for pixel in range(residual.size):
        chi2 += data[2, pixel] * residual[pixel] ** 2
    for row in range(size):
        for column in range(size + 1):
            other, total = jacobian[column] if column < size else residual, 0.0
            for pixel in range(residual.size):
                total += data[2, pixel] * jacobian[row, pixel] * other[pixel]
            system[row, column] = total
    return chi2


@njit(cache=True, nogil=True, error_model="numpy")
def _step(system: Floats, damping: float, values: Floats, low: Floats, high: Floats) -> Floats:
    """The parameters after one damped step, by Gauss-Jordan elimination."""
    size, work, trial = values.size, system.copy(), values.copy()
    for row in range(size):
        pinned = values[row] <= low[row] if work[row, size] < 0 else values[row] >= high[row]
        work[row, row] = 1e200 if pinned else work[row, row] * (1 + damping) + 1e-200
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = work[row, pivot] / work[pivot, pivot]
                for column in range(pivot, size + 1):
                    work[row, column] -= factor * work[pivot, column]
    for row in range(size):
        trial[row] = min(max(values[row] + work[row, size] / work[row, row], low[row]), high[row])
    return trial


@njit(cache=True, nogil=True)
def _minimise(data: Floats, values: Floats, low: Floats, high: Floats, jacobian: Floats) -> float:
    """Move `values` to the minimum, and return its chi-square."""
    system, trial_system = (
        np.empty((values.size, values.size + 1)),
        np.empty((values.size, values.size + 1)),
    )
    chi2, damping = _evaluate(data, values, jacobian, system), 0.01
    for _ in range(60):
        trial = _step(system, damping, values, low, high)
        gain = chi2 - _evaluate(data, trial, jacobian, trial_system)
        if gain >= 0:
            for row in range(values.size):
                values[row] = trial[row]
            system, trial_system, chi2 = trial_system, system, chi2 - gain
            if gain < 1e-3 and damping < 1:
                break
        damping *= 0.2 if gain >= 0 else 8.0
    return _evaluate(data, values, jacobian, system)
