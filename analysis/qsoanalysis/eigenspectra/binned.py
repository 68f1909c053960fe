"""Training spectra as one table: binned, on one flux scale, and with a floor under their errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from qsoanalysis.arrays import Floats, Ints
from qsoanalysis.eigenspectra.coverage import SLOPE
from qsoanalysis.lines.lists import LYMAN_ALPHA
from qsoanalysis.spectra.binning import between_bins, bin_weighted
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import Spectrum, stack

BIN = 3  # pixels: 207 km/s, about the spectrograph's resolution
IN_CACHE = 16  # spectra whose pixels fit in the processor's cache
FOREST_SCATTER = 0.4  # of the flux in a bin of the forest, whose pixels vary together


@dataclass(frozen=True, eq=False)
class Binned:
    """Rest-frame spectra in bins of `BIN` pixels, a row for each."""

    spectra: Sequence[Spectrum]  # in the rest frame that they came with
    grid: Grid  # a whole number of bins
    scales: Floats  # (spectra,) that bring each to the level of `mean`
    mean: Floats  # (bins,)
    floor: Floats  # (bins,) variance that is added to every measurement
    shifts: Ints  # (spectra,) pixels by which each has been moved to the blue
    flux: Floats  # (spectra, bins) float32
    ivar: Floats

    @property
    def wavelength(self) -> Floats:
        return self.grid.wavelength[BIN // 2 :: BIN]

    @cached_property
    def weighted(self) -> Floats:
        return self.flux * self.ivar

    @cached_property
    def squares(self) -> Floats:
        """Each spectrum's chi-square against nothing."""
        return np.einsum("np,np->n", self.weighted, self.flux)

    @cached_property
    def mean_ivar(self) -> Floats:
        """Of each bin."""
        return self.ivar.mean(axis=0)

    @cached_property
    def counts(self) -> Ints:
        """Each spectrum's bins that have data."""
        return np.count_nonzero(self.ivar, axis=1)

    def moved_by(self, shifts: Ints) -> "Binned":
        """The table with each spectrum this many pixels from where it came."""
        changed = np.flatnonzero(shifts != self.shifts).tolist()
        moved = [replace(self.spectra[i], start=self.spectra[i].start - shifts[i]) for i in changed]
        flux, ivar = self.flux.copy(), self.ivar.copy()
        flux[changed], ivar[changed] = _scaled(
            *_binned(moved, self.grid), self.scales[changed], self.floor
        )
        return replace(self, shifts=shifts, flux=flux, ivar=ivar)

    def unbinned(self, vectors: Floats, offset: float = 0.0) -> Floats:
        """Binned vectors on every pixel of the grid, moved `offset` pixels to the blue."""
        return unbinned(vectors, self.grid.size, offset=offset)


def unbinned(vectors: Floats, size: int, *, offset: float = 0.0) -> Floats:
    """Vectors (..., bins) on `size` pixels, by a spline, and moved `offset` pixels to the blue."""
    return between_bins(vectors, (np.arange(size) + offset - BIN // 2) / BIN)


def bin_spectra(spectra: Sequence[Spectrum], grid: Grid, *, error_floor: float) -> Binned:
    """Bin rest-frame spectra on a grid, and add `error_floor` of the mean flux to their errors.

    The floor keeps a few bright spectra from ruling the rest. Spectra at different redshifts share
    no one window, so each is scaled to the mean of all.
    """
    grid = Grid(grid.start, grid.stop - grid.size % BIN)
    flux, ivar = _binned(spectra, grid)
    wavelength, weighted = grid.wavelength[BIN // 2 :: BIN], flux * ivar
    mean = (wavelength / np.median(wavelength)) ** SLOPE
    for _ in range(3):
        precision = ivar @ (mean**2).astype(np.float32) + 1e-30
        scales = np.maximum(weighted @ mean.astype(np.float32) / precision, precision**-0.5)
        scaled, weights = _scaled(flux, ivar, scales, (0.1 * mean) ** 2)
        sums = gaussian_filter1d([(scaled * weights).sum(axis=0), weights.sum(axis=0)], 1)
        mean = np.divide(sums[0], sums[1], out=mean, where=sums[1] > 0)
    floor = np.where(wavelength < LYMAN_ALPHA, FOREST_SCATTER**2, error_floor**2 / BIN) * mean**2
    shifts = np.zeros(len(spectra), int)
    return Binned(spectra, grid, scales, mean, floor, shifts, *_scaled(flux, ivar, scales, floor))


def _binned(spectra: Sequence[Spectrum], grid: Grid) -> tuple[Floats, Floats]:
    flux, ivar = np.empty((2, len(spectra), grid.size // BIN), np.float32)
    for first in range(0, len(spectra), IN_CACHE):
        rows = slice(first, first + IN_CACHE)
        flux[rows], ivar[rows] = bin_weighted(*stack(spectra[rows], grid), BIN)
    return flux, ivar


def _scaled(flux: Floats, ivar: Floats, scales: Floats, floor: Floats) -> tuple[Floats, Floats]:
    scales = scales.astype(np.float32)[:, None]
    ivar = ivar * scales**2
    return flux / scales, ivar / (1 + ivar * floor.astype(np.float32))
