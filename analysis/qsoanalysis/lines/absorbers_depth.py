"""The share of a quasar's light that narrow lines absorb, pixel by pixel."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from qsoanalysis.arrays import Floats, Ints
from qsoanalysis.spectra.smoothing import smooth, smoothed_ivar

MEDIAN_PIXELS = 71  # over twice what the strongest doublets take
SMOOTHING = 10.0  # pixels; follows the peak of a broad emission line
CONTINUUM_ERROR = 0.02  # per pixel, so that no wrinkle in a bright spectrum counts as a line
NOISE_PIXELS = 201
MEDIAN_CHI2 = 0.455  # of one degree of freedom


@dataclass(frozen=True)
class Depths:
    continuum: Floats
    absorbed: Floats  # 1 - flux / continuum
    ivar: Floats  # of `absorbed`

    @classmethod
    def of(cls, flux: Floats, ivar: Floats) -> "Depths":
        continuum = unabsorbed(flux, ivar)
        lit = (ivar > 0) & (continuum > 0)
        absorbed = np.where(lit, 1 - flux / np.where(lit, continuum, 1), 0)
        weight = lit * ivar * continuum**2
        inflation = noise_inflation(absorbed**2, weight, NOISE_PIXELS)
        return cls(continuum, absorbed, weight / (inflation + CONTINUUM_ERROR**2 * weight))

    def at(self, pixels: Ints) -> tuple[Floats, Floats]:
        """`absorbed` and `ivar`, with no weight beyond the ends."""
        inside = pixels.clip(0, self.ivar.size - 1)
        return self.absorbed[inside], self.ivar[inside] * (inside == pixels)

    def significance(self, sigma: float) -> Floats:
        """Of a line of `sigma` pixels centred on each pixel: the matched filter."""
        return smooth(self.absorbed, self.ivar, sigma) * np.sqrt(smoothed_ivar(self.ivar, sigma))


def unabsorbed(flux: Floats, ivar: Floats) -> Floats:
    """The smoothed flux without its narrow lines, their wings included.

    It starts from a running median, which a strong doublet doesn't drag down as it does a mean.
    """
    local, sharpness = smooth(flux, ivar, 1.5), np.sqrt(smoothed_ivar(ivar, 1.5))
    continuum = _running_median(local, ivar, MEDIAN_PIXELS)
    for _ in range(3):
        low = (continuum - local) * sharpness > 2.3 + CONTINUUM_ERROR * continuum * sharpness
        clear = ivar * ~maximum_filter1d(low, 7)
        # The wider average takes over only where the narrower has no pixels.
        wide = smooth(flux, clear + 1e-4 * ivar, 3 * SMOOTHING)
        continuum = smooth(np.where(clear > 0, flux, wide), clear + 0.01 * ivar, SMOOTHING)
    return continuum


def noise_inflation(squares: Floats, ivar: Floats, pixels: int) -> Floats:
    """By how much squared residuals exceed their variance nearby, as they do among sky lines."""
    return np.maximum(_running_median(squares * ivar, ivar, pixels) / MEDIAN_CHI2, 1)


def _running_median(values: Floats, ivar: Floats, pixels: int) -> Floats:
    good = np.flatnonzero(ivar)
    if good.size <= pixels:
        return np.full(ivar.size, np.median(values[good]) if good.size else 0.0)
    return np.interp(np.arange(ivar.size), good, median_filter(values[good], pixels))
