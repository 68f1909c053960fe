"""How deep a narrow absorption line would be at every pixel, for a few line widths."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from qsoanalysis.arrays import Floats
from qsoanalysis.spectra.smoothing import smooth, smoothed_ivar

WIDTHS = np.array([1.0, 1.5, 2.2, 3.2])  # sigma in pixels; the spectrograph's own is 0.9
MEDIAN_PIXELS = 71  # over twice what the strongest doublets take
SMOOTHING = 9.0  # pixels; follows the peak of a broad emission line
CONTINUUM_ERROR = 0.02  # per pixel, so that no wrinkle in a bright spectrum counts as a line
NOISE_PIXELS = 201


@dataclass(frozen=True)
class Depths:
    absorbed: Floats  # 1 - flux / continuum
    ivar: Floats  # of `absorbed`
    depth: Floats  # (widths, pixels): at the centre of the best Gaussian there
    error: Floats  # (widths, pixels); infinite where a line could not be seen

    @classmethod
    def of(cls, flux: Floats, ivar: Floats) -> "Depths":
        continuum = unabsorbed(flux, ivar)
        lit = (ivar > 0) & (continuum > 0)
        absorbed = np.where(lit, 1 - flux / np.where(lit, continuum, 1), 0)
        weight = lit * ivar * continuum**2
        weight = weight / (_noise_factor(absorbed, weight) + CONTINUUM_ERROR**2 * weight)
        depth, error = zip(*(_matched(absorbed, weight, sigma) for sigma in WIDTHS), strict=True)
        return cls(absorbed, weight, np.array(depth), np.array(error))


def unabsorbed(flux: Floats, ivar: Floats) -> Floats:
    """The smoothed flux without its narrow lines, their wings included.

    It starts from a running median, which a strong doublet doesn't drag down as it does a mean.
    """
    good = np.flatnonzero(ivar)
    if not good.size:
        return np.zeros(flux.size)
    pixels = np.arange(flux.size)
    local, sharpness = smooth(flux, ivar, 1.5), np.sqrt(smoothed_ivar(ivar, 1.5))
    continuum = np.interp(pixels, good, median_filter(local[good], MEDIAN_PIXELS, mode="nearest"))
    for _ in range(3):
        low = (continuum - local) * sharpness > 2.5 + CONTINUUM_ERROR * continuum * sharpness
        clear = ivar * ~maximum_filter1d(low, 7)
        # The wider average takes over only where the narrower has no pixels.
        wide = smooth(flux, clear + 1e-4 * ivar, 3 * SMOOTHING)
        continuum = smooth(np.where(clear > 0, flux, wide), clear + 0.01 * ivar, SMOOTHING)
    return continuum


def _noise_factor(absorbed: Floats, ivar: Floats) -> Floats:
    """By how much the local variance exceeds the pipeline's, as it does among sky lines."""
    good = np.flatnonzero(ivar)
    if not good.size:
        return np.ones(ivar.size)
    median = median_filter(absorbed[good] ** 2 * ivar[good], NOISE_PIXELS, mode="reflect")
    return np.interp(np.arange(ivar.size), good, np.maximum(median / 0.455, 1))  # chi-square's own


def _matched(absorbed: Floats, ivar: Floats, sigma: float) -> tuple[Floats, Floats]:
    """The least-squares depth of a Gaussian centred on each pixel, and its error."""
    offsets = np.arange(-int(3 * sigma), int(3 * sigma) + 1)
    profile = np.exp(-0.5 * (offsets / sigma) ** 2)

    def summed(values: Floats, kernel: Floats) -> Floats:
        return np.convolve(values, kernel)[offsets[-1] : offsets[-1] + values.size]

    weight = summed(ivar, profile**2)
    seen = summed(1.0 * (ivar > 0), profile**2) > 0.4 * np.sum(profile**2)
    weight = np.where(seen, weight, 1)
    return seen * summed(absorbed * ivar, profile) / weight, np.where(seen, weight**-0.5, np.inf)
