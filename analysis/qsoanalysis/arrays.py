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
    return np.asarray(names.astype(object).isin(set(wanted)))


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = float) -> Floats:
    """An array that starts on a cache line, so that no vector straddles two."""
    spare = np.zeros(math.prod(shape) + 16, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + math.prod(shape)].reshape(shape)
