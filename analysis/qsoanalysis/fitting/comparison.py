"""Fit the same pixels of the same spectra with several bases (B&D section 4.2)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from qsoanalysis.arrays import Interval
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.fitting.fit import fit_spectra
from qsoanalysis.fitting.result import Minimum, fit_table
from qsoanalysis.fitting.settings import FitSettings
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import Spectrum

SLACK = 0.02  # in 1 + z, by which a basis's own range may fall short of the one compared over


def spans_redshifts(basis: Basis, z_range: Interval) -> bool:
    (low, high), margin = basis.z_range, 1 + SLACK
    return 1 + low <= (1 + z_range[0]) * margin and (1 + high) * margin >= 1 + z_range[1]


def shared_pixels(bases: Sequence[Basis]) -> Grid:
    """The observed pixels that every basis covers at every one of its redshifts."""
    grids = [basis.covered(*basis.z_range) for basis in bases]
    start = max(grid.start for grid in grids)
    return Grid(start, max(start, min(grid.stop for grid in grids)))


def only_on(spectrum: Spectrum, grid: Grid) -> Spectrum:
    ivar, inside = np.zeros_like(spectrum.ivar), spectrum.grid.slice_of(grid)
    ivar[inside] = spectrum.ivar[inside]
    return replace(spectrum, ivar=ivar)


def fit_with_regions(
    spectra: Sequence[Spectrum], basis: Basis, settings: FitSettings
) -> pd.DataFrame:
    """`fit_table`, with the best fit's chi-square per pixel near Mg II and near C IV."""
    fits = list(fit_spectra(spectra, basis, settings))
    regions = {"chi2_mg_ii": settings.mg_ii_region, "chi2_c_iv": settings.c_iv_region}
    table = fit_table(fits)
    for column, region in regions.items():
        values = [
            _region_chi2(spectrum, basis, fit.best, region, settings.min_region_pixels)
            for spectrum, fit in zip(spectra, fits, strict=True)
        ]
        table[column] = np.array(values, float)
    return table


def _region_chi2(
    spectrum: Spectrum, basis: Basis, best: Minimum, region: Interval, min_pixels: int
) -> float:
    """The region lies where the catalogue's redshift puts it, so all bases share its pixels."""
    grid = Grid.between(*np.multiply(region, 1 + spectrum.z))
    flux, ivar = spectrum.on(grid)
    good = ivar > 0
    if good.sum() < min_pixels:
        return math.nan
    model = basis.model(best.coefficients, best.z, grid)
    return float(np.mean(((flux - model) ** 2 * ivar)[good]))
