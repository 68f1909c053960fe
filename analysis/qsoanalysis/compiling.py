"""How Numba compiles the inner loops.

Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning, and a
division is a true one: the approximate reciprocal of full `fastmath` is slower.
"""

import inspect
import math
import zlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_OWN_SOURCE = Path(__file__).read_bytes()
_compiled: list[Callable[..., Any]] = []
_TAYLOR = tuple(1 / math.factorial(n) for n in range(10))


def _compile(function: Function, **options: Any) -> Function:
    """Python calls the cached code. Compiled callers get a copy of their own, inlined.

    Otherwise a call goes to one version just after compiling and to another when loaded from the
    cache, and their last digits differ.
    """
    known = function.__globals__.values()
    callees = [each.__qualname__ for each in known if any(each is own for own in _compiled)]
    source = Path(inspect.getfile(function)).read_bytes() + _OWN_SOURCE
    # Numba's cache misses changes to a callee in another file, so they change the cached name.
    function.__qualname__ += f"_{zlib.crc32(source + repr(callees).encode()):x}"
    cached = njit(function, cache=True, **_OPTIONS, **options)
    entry = wraps(function)(lambda *arguments: cached(*arguments))
    inlining: Any = _OPTIONS | options | {"forceinline": True}
    overload(entry, jit_options=inlining, strict=False)(lambda *arguments: function)
    _compiled.append(entry)
    return cast(Function, entry)


def compiled(function: Function) -> Function:
    return _compile(function)


def compiled_in_place(function: Function) -> Function:
    """For code that makes no arrays: threads would fight over the reference counts."""
    return _compile(function, _nrt=False)


@compiled_in_place
def exp(t: float) -> float:
    """To 1e-11 from -700 to 700, in a form that vectorises, as the C library's does not."""
    t = min(max(t, -700.0), 700.0)
    twos = np.floor(t * (1 / math.log(2)) + 0.5)
    rest = t - twos * math.log(2)
    square, even, odd = rest * rest, _TAYLOR[8], _TAYLOR[9]
    even, odd = even * square + _TAYLOR[6], odd * square + _TAYLOR[7]
    even, odd = even * square + _TAYLOR[4], odd * square + _TAYLOR[5]
    even, odd = even * square + _TAYLOR[2], odd * square + _TAYLOR[3]
    power = np.int64((np.int32(twos) + 1023) << 52).view(np.float64)
    return (even * square + 1 + (odd * square + 1) * rest) * power
