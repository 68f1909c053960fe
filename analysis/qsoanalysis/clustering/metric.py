"""The pixels that a bin's spectra are compared on (Brodzeller & Dawson 2022, section 3.2.1)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Bools, Floats
from qsoanalysis.clustering.distance import MIN_PIXELS, Levelled
from qsoanalysis.clustering.settings import ClusterSettings
from qsoanalysis.draws import draw
from qsoanalysis.lines.power_law import power_law_of, values_of
from qsoanalysis.prepare.normalise import common_range, normalised
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import Spectrum, stack

Source = Callable[[str], Spectrum]
"""Gives the calibrated, masked, rest-frame spectrum of an id."""

SURVEYED = 1500  # spectra, enough to tell which pixels are diverse
CHI2_CAP = 25.0  # per pixel, so that one odd bright spectrum can't pick the pixels


@dataclass(frozen=True)
class Metric:
    grid: Grid  # the bin's common range
    mean: Floats  # error-weighted, of the normalised spectra
    diversity: Floats  # mean chi-square about the mean
    compared: Bools
    min_pixels: int

    def levelled(self, source: Source, ids: Sequence[str]) -> Levelled:
        """The spectra, cut to the compared pixels and ready for the distance kernel."""
        flux, ivar = np.zeros((2, len(ids), np.count_nonzero(self.compared)), np.float32)
        for row, name in enumerate(ids):
            flux[row], ivar[row] = self.pixels(source(name))
        return Levelled.of(self.wavelength, flux, ivar, self.mean[self.compared], self.min_pixels)

    @property
    def wavelength(self) -> Floats:
        return self.grid.wavelength[self.compared]

    def pixels(self, rest: Spectrum) -> tuple[Floats, Floats]:
        flux, ivar = rest.on(self.grid)
        return flux[self.compared], ivar[self.compared]


def choose_metric(source: Source, ids: Sequence[str], settings: ClusterSettings) -> Metric:
    spectra = [source(name) for name in draw(ids, SURVEYED, "diverse pixels")]
    grid = common_range([_covered(spectrum) for spectrum in spectra], settings.short_share)
    flux, ivar = stack([normalised(spectrum, grid) for spectrum in spectra], grid)
    mean = _weighted_mean(flux, ivar)
    # Otherwise differences of slope would pick the two ends of the range, and not the lines.
    log_wavelength, shape = np.log(grid.wavelength), mean.astype(float)
    for row in range(len(flux)):
        law = power_law_of(log_wavelength, flux[row].astype(float), ivar[row].astype(float), shape)
        if law[0] > 0:
            level = values_of(law, log_wavelength).astype(np.float32)
            flux[row], ivar[row] = flux[row] / level, ivar[row] * level**2
    mean = _weighted_mean(flux, ivar)
    counts = np.count_nonzero(ivar, axis=0)
    chi2 = np.minimum((flux - mean) ** 2 * ivar, CHI2_CAP)
    diversity = (chi2.sum(axis=0, dtype=float) / np.maximum(counts, 1)).astype(np.float32)

    candidates = np.flatnonzero(counts >= len(flux) / 2)
    size = math.ceil(settings.diverse_share * candidates.size)
    compared = np.zeros(grid.size, bool)
    compared[candidates[np.argsort(-diversity[candidates], kind="stable")[:size]]] = True
    return Metric(
        grid, mean, diversity, compared, max(MIN_PIXELS, round(settings.min_overlap * size))
    )


def _covered(spectrum: Spectrum) -> Grid:
    good = spectrum.ivar > 0
    return Grid(spectrum.start + int(good.argmax()), spectrum.grid.stop - int(good[::-1].argmax()))


def _weighted_mean(flux: Floats, ivar: Floats) -> Floats:
    weight = ivar.sum(axis=0, dtype=float)
    total = (flux * ivar).sum(axis=0, dtype=float)
    return (total / np.where(weight > 0, weight, 1)).astype(np.float32)
