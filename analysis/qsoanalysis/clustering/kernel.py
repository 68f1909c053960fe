"""The compiled minimisation of Brodzeller & Dawson's equation 1.

For fluxes f, g with variances u, v, one pixel adds (f - e^t g)² / (u + e^2t v), where
t = a + b x and x is log wavelength scaled to [-1, 1]. The sum is the same whichever of the two
spectra is warped. Newton's method finds a and b. Callers level each spectrum first, so both start
near zero and one pass over the pixels usually predicts the minimum well enough.
"""

import math

import numpy as np
from numba import njit

from qsoanalysis.arrays import Floats, Ints

NO_DATA = 1e18  # the variance of a masked pixel: huge, but far from overflowing float32
NEAR = 3.1  # pairs closer than this are minimised to 5e-4, and the rest to 1%
_ONE, _TWO = np.float32(1), np.float32(2)
_LIMIT = np.float32(10)  # of |t|
_TAYLOR = tuple(np.float32(1 / math.factorial(n)) for n in range(5))
# Not all of fastmath: its approximate reciprocal is slower than a true division. No reference
# counts either: nothing here allocates, and threads would fight over the counts for every pair.
compiled = njit(  # type: ignore[call-overload]
    cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy", _nrt=False
)
Sums = tuple[float, float, float, float, float, float]


@njit(inline="always")
def _series(t: np.float32) -> np.float32:
    """exp of a small number, in a form that vectorises and is always positive."""
    return _ONE + t * (_ONE + t * (_TAYLOR[2] + t * (_TAYLOR[3] + t * _TAYLOR[4])))


@njit(inline="always")
def exp(t: np.float32) -> np.float32:
    value = _series(min(max(t, -_LIMIT), _LIMIT) * np.float32(1 / 16))
    for _ in range(4):
        value *= value
    return value


@compiled
def _sums(first: Floats, second: Floats, x: Floats, a: np.float32, b: np.float32) -> Sums:
    """Chi-square, minus half its gradient (a, b), and half its Hessian (aa, ab, bb)."""
    chi2 = ga = gb = haa = hab = hbb = np.float32(0)
    warped = a != 0 or b != 0  # the compiler makes a loop for each case
    for pixel in range(x.size):
        f, u, g, v = first[0, pixel], first[1, pixel], second[0, pixel], second[1, pixel]
        if warped:
            gain = exp(a + b * x[pixel])
            g, v = g * gain, v * gain * gain
        weight = _ONE / (u + v)
        pull = weight * (f - g)
        slope = pull * (g + v * pull)
        curvature = weight * (f * g + _TWO * (v - u) * slope)
        chi2 += pull * (f - g)
        ga += slope
        gb += slope * x[pixel]
        haa += curvature
        curvature *= x[pixel]
        hab += curvature
        hbb += curvature * x[pixel]
    return (
        np.float64(chi2),
        np.float64(ga),
        np.float64(gb),
        np.float64(haa),
        np.float64(hab),
        np.float64(hbb),
    )


@compiled
def _chi2(first: Floats, second: Floats, x: Floats, a: np.float32, b: np.float32) -> float:
    """Chi-square alone, for small a and b: a third of the work of `_sums`."""
    chi2 = np.float32(0)
    for pixel in range(x.size):
        gain = _series(a + b * x[pixel])
        residual = first[0, pixel] - gain * second[0, pixel]
        chi2 += residual * residual / (first[1, pixel] + gain * gain * second[1, pixel])
    return np.float64(chi2)


@compiled
def minimise(
    first: Floats, second: Floats, x: Floats, freedom: float
) -> tuple[float, float, float]:
    """Reduced chi-square, a and b for two spectra, each a float32 array (flux, variance)."""
    a = b = step_a = step_b = 0.0
    best, radius = np.inf, 0.5
    for attempt in range(80):
        chi2, ga, gb, haa, hab, hbb = _sums(
            first, second, x, np.float32(a + step_a), np.float32(b + step_b)
        )
        if chi2 > best:
            step_a, step_b, radius = step_a / 3, step_b / 3, radius / 3
            if abs(step_a) + abs(step_b) < 1e-4:
                break
            continue
        a, b, best = a + step_a, b + step_b, chi2
        convex = haa > 0 and haa * hbb > hab * hab
        if not convex:  # far from the minimum, where Newton's step may point uphill
            least = (haa + hbb) / 2 - np.sqrt((haa - hbb) ** 2 / 4 + hab * hab)
            lift = 1e-30 + 1e-6 * abs(haa) - 1.1 * least
            haa, hbb = haa + lift, hbb + lift
        scale = 1 / (haa * hbb - hab * hab)
        step_a, step_b = (hbb * ga - hab * gb) * scale, (haa * gb - hab * ga) * scale
        reach, gain = abs(step_a) + abs(step_b), step_a * ga + step_b * gb
        # The parabola's minimum is wrong at third order in the step, and the true value there
        # only at fourth.
        predicted, error = chi2 - gain, reach * (gain + reach * reach * chi2)
        allowed = predicted * (4.5e-4 if predicted < NEAR * freedom else 8e-3)
        if convex and error <= allowed:
            return predicted / freedom, a + step_a, b + step_b
        if convex and attempt == 0 and reach < 0.5 and 4 * reach * error <= allowed:
            chi2 = _chi2(first, second, x, np.float32(step_a), np.float32(step_b))
            return chi2 / freedom, step_a, step_b
        if reach > radius:
            step_a, step_b = step_a * radius / reach, step_b * radius / reach
            radius = min(2 * radius, 1.0)
    return best / freedom, a, b


@compiled
def load(pixels: Floats, flux: Floats, ivar: Floats) -> None:
    """Fill (flux, variance) from one spectrum. Any pixels beyond its end are masked."""
    for pixel in range(pixels.shape[1]):
        good = pixel < flux.size and ivar[pixel] > 0
        pixels[0, pixel] = flux[pixel] if good else 0
        pixels[1, pixel] = min(1 / ivar[pixel], NO_DATA) if good else NO_DATA


@compiled
def level(pixels: Floats, flux: Floats, ivar: Floats, template: Floats, x: Floats) -> None:
    """Fill `pixels` with the spectra, each over its power law against a noiseless template."""
    for row in range(len(pixels)):
        spectrum = pixels[row]
        load(spectrum, flux[row], ivar[row])
        _, a, b = minimise(spectrum, template, x, np.float64(x.size))
        if abs(a) + abs(b) < 6:  # pure noise has no power law
            for pixel in range(x.size):
                gain = exp(np.float32(-a) - np.float32(b) * x[pixel])
                spectrum[0, pixel] *= gain
                spectrum[1, pixel] *= gain * gain if spectrum[1, pixel] < NO_DATA / 2 else _ONE


@njit(inline="always")
def _ones(word: np.uint64) -> np.uint64:
    """The number of set bits, in the form that compilers turn into one instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@compiled
def tile(
    distances: Floats,
    rows: Ints,
    columns: Ints,
    spectra: tuple[Floats, Ints, Floats, int],
    lower: bool,
) -> None:
    """Fill in the distances of pairs with enough pixels; with `lower`, only if row > column."""
    pixels, good, x, min_pixels = spectra
    for j in range(columns.size):  # the few rows stay in the processor's cache
        for i in range(rows.size):
            row, column = rows[i], columns[j]
            if row == column:
                distances[i, j] = 0
            elif row > column or not lower:
                common = np.uint64(0)
                for word in range(good.shape[1]):
                    common += _ones(good[row, word] & good[column, word])
                if common >= min_pixels:
                    first, second = pixels[max(row, column)], pixels[min(row, column)]
                    distances[i, j] = minimise(first, second, x, common - 2.0)[0]
