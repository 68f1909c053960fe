"""Gaussian smoothing weighted by inverse variance, a running median, and bridges over gaps."""

from functools import lru_cache

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.compiling import compiled

TAPS = 4  # of a kernel, that one pass over the pixels takes


@lru_cache(maxsize=64)
def gaussian_kernel(sigma: float) -> Floats:
    half = int(4 * sigma + 0.5)
    return np.exp(-0.5 * (np.arange(-half, half + 1) / sigma) ** 2).astype(np.float32)


def smooth(flux: Floats, ivar: Floats, sigma: float) -> Floats:
    """The weighted mean within a Gaussian of `sigma` pixels; 0 where no pixel has weight."""
    flux, ivar = np.array(flux, np.float32), np.array(ivar, np.float32)
    return weighted_mean(flux, ivar, gaussian_kernel(sigma))


def smoothed_ivar(ivar: Floats, sigma: float) -> Floats:
    """The inverse variance of each pixel that `smooth` returns."""
    ivar, kernel = np.array(ivar, np.float32), gaussian_kernel(sigma)
    return ivar_of_mean(ivar, kernel, kernel * kernel)


@compiled
def _convolve(values: Floats, kernel: Floats) -> Floats:
    size, half = values.size, kernel.size // 2
    padded, total = np.zeros(size + 2 * half, np.float32), np.zeros(size, np.float32)
    inside = padded[half:]
    for pixel in range(size):
        inside[pixel] = values[pixel]
    together = kernel.size - kernel.size % TAPS
    for tap in range(0, together, TAPS):
        window = padded[tap:]
        a, b, c, d = kernel[tap], kernel[tap + 1], kernel[tap + 2], kernel[tap + 3]
        for at in range(size):
            total[at] += (
                a * window[at] + b * window[at + 1] + c * window[at + 2] + d * window[at + 3]
            )
    for tap in range(together, kernel.size):
        window, a = padded[tap:], kernel[tap]
        for at in range(size):
            total[at] += a * window[at]
    return total


@compiled
def weighted_mean(flux: Floats, ivar: Floats, kernel: Floats) -> Floats:
    """`smooth` for compiled code, in float32."""
    mean = np.zeros(flux.size, np.float32)
    for pixel in range(flux.size):
        mean[pixel] = flux[pixel] * ivar[pixel]
    total, weight = _convolve(mean, kernel), _convolve(ivar, kernel)
    for pixel in range(flux.size):
        mean[pixel] = total[pixel] / weight[pixel] if weight[pixel] > 0 else np.float32(0)
    return mean


@compiled
def ivar_of_mean(ivar: Floats, kernel: Floats, kernel_squared: Floats) -> Floats:
    """`smoothed_ivar` for compiled code, in float32."""
    weight, spread = _convolve(ivar, kernel), _convolve(ivar, kernel_squared)
    for pixel in range(ivar.size):
        weight[pixel] *= weight[pixel] / spread[pixel] if spread[pixel] > 0 else np.float32(0)
    return weight


@compiled
def running_median(values: Floats, step: int, points: int, reflect: bool) -> Floats:
    """Of an odd number of points among every `step`th value, in float32.

    Beyond the ends the points are reflected, or else the last is repeated.
    """
    size, half = (values.size + step - 1) // step, points // 2
    padded = np.zeros(size + 2 * half, np.float32)
    for place in range(padded.size):
        at = place - half
        if reflect and not 0 <= at < size:
            at = min(at % (2 * size), (-1 - at) % (2 * size))
        padded[place] = values[step * min(max(at, 0), size - 1)]
    # All windows at once, each new point is inserted in the sorted smaller half of those before.
    ranks = np.zeros((half + 2) * size, np.float32)
    for at in range(ranks.size):
        ranks[at] = -np.inf if at < size else np.inf
    for point in range(points):
        new = padded[point:]
        for rank in range(min(point, half), max(point - half - 1, -1), -1):
            below, held = ranks[rank * size :], ranks[(rank + 1) * size :]
            for at in range(size):
                held[at] = max(below[at], min(held[at], new[at]))
    return ranks[(half + 1) * size :]


@compiled
def bridge(values: Floats, weight: Floats) -> None:
    """Draw straight lines across the pixels that have no weight, and level ones to the ends."""
    last = -1
    for pixel in range(values.size):
        if weight[pixel] > 0:
            if pixel > last + 1:
                start = values[last if last >= 0 else pixel]
                for gap in range(last + 1, pixel):
                    values[gap] = start + (values[pixel] - start) * (gap - last) / (pixel - last)
            last = pixel
    for gap in range(last + 1, values.size):
        values[gap] = values[last]
