"""How Numba compiles the inner loops.

Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning, and a
division is a true one: the approximate reciprocal of full `fastmath` is slower.
"""

from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}
compiled = njit(**_OPTIONS)
# For code that makes no arrays: threads would fight over the reference counts of those they share.
compiled_in_place = njit(**_OPTIONS, _nrt=False)
inlined = njit(inline="always")
