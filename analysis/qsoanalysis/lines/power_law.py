"""Power laws in wavelength, fitted to flux by weighted least squares."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numba import njit

from qsoanalysis.arrays import Bools, Floats, Interval

STEEPEST = 20.0  # beyond any real continuum; keeps a fit to a few pixels from overflowing


@dataclass(frozen=True)
class PowerLaw:
    """amplitude x (wavelength / pivot) ** index"""

    amplitude: float
    index: float
    pivot: float

    def __call__(self, wavelength: Floats) -> Floats:
        return self.amplitude * np.exp(self.index * np.log(wavelength / self.pivot))


def within(wavelength: Floats, windows: Iterable[Interval]) -> Bools:
    """Which of the rising wavelengths lie in any window."""
    inside = np.zeros(wavelength.size, bool)
    for first, last in wavelength.searchsorted(list(windows)).tolist():
        inside[first:last] = True
    return inside


def fit_power_law(
    wavelength: Floats, flux: Floats, ivar: Floats, template: Floats | None = None
) -> PowerLaw | None:
    """The power law that, times `template`, best fits the flux; None if no positive one does."""
    good = ivar > 0
    if np.count_nonzero(good) < 3:
        return None
    log_wavelength = np.log(wavelength[good], dtype=float)
    middle = (log_wavelength[0] + log_wavelength[-1]) / 2
    shape = np.ones(log_wavelength.size) if template is None else template[good].astype(float)
    amplitude, index = _fit(
        log_wavelength - middle, flux[good].astype(float), ivar[good].astype(float), shape
    )
    return PowerLaw(amplitude, index, math.exp(middle)) if amplitude > 0 else None


@njit(cache=True, nogil=True, error_model="numpy")
def _fit(x: Floats, flux: Floats, ivar: Floats, shape: Floats) -> tuple[float, float]:
    """Gauss-Newton in the index, with the amplitude solved exactly at each step."""
    reach = max(x[-1], 1e-9)
    index = amplitude = 0.0
    for _ in range(12):
        mm = mmx = mmxx = mf = mfx = 0.0
        for pixel in range(x.size):
            model = shape[pixel] * math.exp(index * x[pixel])
            square, cross = ivar[pixel] * model * model, ivar[pixel] * model * flux[pixel]
            mm += square
            mmx += square * x[pixel]
            mmxx += square * x[pixel] ** 2
            mf += cross
            mfx += cross * x[pixel]
        amplitude = mf / mm
        step = (mfx - amplitude * mmx) / (amplitude * (mmxx - mmx * mmx / mm))
        if not (amplitude > 0 and abs(step) < math.inf):
            break
        step = min(max(step, -0.5 / reach, -STEEPEST - index), 0.5 / reach, STEEPEST - index)
        index += step
        amplitude *= math.exp(-step * mmx / mm)
        if abs(step) * reach < 1e-3:
            break
    return amplitude, index
