"""Gaussian smoothing weighted by inverse variance."""

from functools import lru_cache

import numpy as np
from numba import njit

from qsoanalysis.arrays import Floats


@njit(cache=True, nogil=True, fastmath=True)
def _convolve(values: Floats, kernel: Floats) -> Floats:
    size, half = values.size, kernel.size // 2
    padded = np.zeros(size + 2 * half, np.float32)
    for pixel in range(size):
        padded[half + pixel] = values[pixel]
    total = np.zeros(size, np.float32)
    for tap in range(kernel.size):
        window, weight = padded[tap : tap + size], kernel[tap]
        for pixel in range(size):
            total[pixel] += weight * window[pixel]
    return total


@lru_cache(maxsize=64)
def _kernel(sigma: float) -> Floats:
    half = int(4 * sigma + 0.5)
    return np.exp(-0.5 * (np.arange(-half, half + 1) / sigma) ** 2).astype(np.float32)


def smooth(flux: Floats, ivar: Floats, sigma: float) -> Floats:
    """The weighted mean within a Gaussian of `sigma` pixels; 0 where no pixel has weight."""
    weight = _convolve(ivar.astype(np.float32), _kernel(sigma))
    total = _convolve((flux * ivar).astype(np.float32), _kernel(sigma))
    return total / np.where(weight > 0, weight, 1)


def smoothed_ivar(ivar: Floats, sigma: float) -> Floats:
    """The inverse variance of each pixel that `smooth` returns."""
    ivar = ivar.astype(np.float32)
    weight, spread = _convolve(ivar, _kernel(sigma)), _convolve(ivar, _kernel(sigma) ** 2)
    return weight * (weight / np.where(spread > 0, spread, 1))
