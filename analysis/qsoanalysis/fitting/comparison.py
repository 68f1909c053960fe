"""Fit the same pixels of the same spectra with several bases (B&D section 4.2)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from qsoanalysis.arrays import Interval
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.fitting.fit import fit_spectra
from qsoanalysis.fitting.result import fit_table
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
    return spectrum.changed(ivar=ivar)


def fit_with_regions(
    spectra: Sequence[Spectrum], basis: Basis, settings: FitSettings
) -> pd.DataFrame:
    """`fit_table`, with the best fit's chi-square per pixel near Mg II and near C IV."""
    fits = list(
        fit_spectra(spectra, basis, settings, (settings.mg_ii_region, settings.c_iv_region))
    )
    mg_ii, c_iv = np.reshape([fit.regions for fit in fits], (-1, 2)).T
    return fit_table(fits).assign(chi2_mg_ii=mg_ii, chi2_c_iv=c_iv)
