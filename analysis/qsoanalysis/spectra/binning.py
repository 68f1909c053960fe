"""From pixels to wider bins, weighted by their inverse variance, and back."""

import numpy as np

from qsoanalysis.arrays import Floats

NARROW = 8  # pixels; up to this width, adding strided slices is faster than a reduction


def bin_weighted(flux: Floats, ivar: Floats, size: int) -> tuple[Floats, Floats]:
    """The weighted mean of each run of `size` pixels along the last axis, and that mean's ivar.

    `flux` and `ivar` have the shape (..., pixels), and both results (..., ceil(pixels / size)):
    the last bin may be short. A bin with no weight has a mean of 0. Float32 stays float32.
    """
    total, weight = _sums(flux * ivar, size), _sums(ivar, size)
    return total / np.where(weight > 0, weight, weight.dtype.type(1)), weight


def _sums(values: Floats, size: int) -> Floats:
    if size <= NARROW and values.shape[-1] % size == 0:
        return np.asarray(sum(values[..., first::size] for first in range(size)))
    return np.add.reduceat(values, np.arange(0, values.shape[-1], size), axis=-1)


def between_bins(rows: Floats, places: Floats) -> Floats:
    """Rows (..., bins) at fractional bins, by a cubic spline. Beyond the ends they stay level."""
    from scipy.ndimage import map_coordinates  # `scipy.interpolate` is much slower to import

    inside = [np.clip(places, 0, rows.shape[-1] - 1)]
    return np.apply_along_axis(map_coordinates, -1, rows.astype(float), inside, mode="nearest")
