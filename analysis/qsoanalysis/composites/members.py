"""A cluster's members side by side, for looking at."""

from collections.abc import Sequence

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.clustering.distance import warp
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.smoothing import smooth
from qsoanalysis.spectra.spectrum import Spectrum, stack

COLUMNS = 700  # about as many as a plot has pixels


def warped_members(members: Sequence[Spectrum], grid: Grid) -> tuple[Floats, Floats]:
    """Even wavelengths, and each member's smoothed flux warped onto the first; NaN in gaps."""
    flux, ivar = stack(members, grid)
    wavelength = np.linspace(grid.wavelength[0], grid.wavelength[-1], COLUMNS)
    columns = grid.wavelength.searchsorted(wavelength).clip(max=grid.size - 1)
    target = flux[0], ivar[0]
    rows = [
        smooth(each * warp(grid.wavelength, target, (each, weight)), weight, 3.0)[columns]
        for each, weight in zip(flux, ivar, strict=True)
    ]
    return wavelength, np.where(np.equal(rows, 0), np.nan, rows)
