"""The arrays that the backend passes around."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Interval = tuple[float, float]


def among(names: Any, wanted: Iterable[str]) -> Bools:
    """`names.isin(wanted)` for a column of text. pandas takes 10 µs for each that is wanted."""
    import pyarrow as pa  # pandas has loaded it already
    import pyarrow.compute as pc

    texts = pa.array(names, pa.large_string())
    return np.array(pc.is_in(texts, pa.array(list(wanted), texts.type)), bool)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = float) -> Floats:
    """An array that starts on a cache line, so that no vector straddles two."""
    spare = np.zeros(math.prod(shape) + 16, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + math.prod(shape)].reshape(shape)


def quantiles(rows: Floats, shares: list[float]) -> Floats:
    """`np.nanquantile` down each column, without its loop over the columns."""
    last = np.maximum(np.count_nonzero(~np.isnan(rows), axis=0) - 1, 0)
    ordered, places = np.sort(rows, axis=0), np.outer(shares, last)
    below, above = (
        np.take_along_axis(ordered, rounded(places).astype(int), axis=0)
        for rounded in (np.floor, np.ceil)
    )
    return below + (above - below) * (places % 1)
