"""How alike two spectra look, at any two redshifts.

The clustering's distance won't do: it is smallest for the noisiest spectrum, needs one bin, and
can't see that two stars with different false redshifts are the same kind of star.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.spectra.lattice import Grid, shift
from qsoanalysis.spectra.spectrum import Spectrum

BAND = 16  # pixels, 1,100 km/s
GRID = Grid(29_600, 29_600 + 700 * BAND)  # 912 to 12,000 Å
FEWEST_BANDS = 30
FLAT = 0.03**2  # the variance of a spectrum with no features
SLOPE_COST = 0.03  # of a unit difference in power-law index, squared


@dataclass(frozen=True, eq=False)
class Sketch:
    """Log flux in wide bands, NaN where there is none."""

    frames: Floats  # (2, bands): observed and at rest

    @classmethod
    def of(cls, spectrum: Spectrum) -> "Sketch":
        moved = shift(spectrum.z) if spectrum.z > 0 else 0
        flux, ivar = np.stack([spectrum.on(GRID), spectrum.on(GRID.shifted(moved))], axis=1)
        flux, ivar = (each.reshape(2, -1, BAND).astype(float) for each in (flux, ivar))
        seen = np.count_nonzero(ivar, axis=2) > BAND / 3
        mean = (flux * ivar).sum(axis=2) / np.where(seen, ivar.sum(axis=2), np.nan)
        level = float(np.median(np.abs(mean[seen]))) if seen.any() else 0.0
        # Unlike a logarithm, this takes the zero flux of a trough or of noise in its stride.
        return cls(np.arcsinh(2 * mean / (level or 1)).astype(np.float32))


def unlikeness(sketch: Sketch, others: Sequence[Sketch]) -> Floats:
    """0 for a twin, about 1 with no feature in common; in whichever frame it is less."""
    own, other = sketch.frames, np.array([each.frames for each in others])
    common = np.isfinite(own) & np.isfinite(other)  # (others, 2, bands)
    count = common.sum(axis=2, keepdims=True, dtype=np.float32)

    def mean(values: Floats) -> Floats:
        return np.where(common, values, 0).sum(axis=2, keepdims=True) / np.maximum(count, 1)

    x = np.log(GRID.wavelength[::BAND], dtype=np.float32)
    x = x - mean(x)

    def detrended(values: Floats) -> tuple[Floats, Floats]:
        slope = mean(x * values) / (mean(x * x) + 1e-9)
        return values - mean(values) - slope * x, slope

    (first, first_slope), (second, second_slope) = detrended(own), detrended(other)
    unshared = mean((first - second) ** 2) / (mean(first**2 + second**2) + FLAT)
    overlap = count / np.maximum(np.isfinite(own).sum(axis=1, keepdims=True), 1)
    score = 1 - overlap * (1 - unshared) + SLOPE_COST * (first_slope - second_slope) ** 2
    return np.where(count >= FEWEST_BANDS, score, np.inf).min(axis=(1, 2))
