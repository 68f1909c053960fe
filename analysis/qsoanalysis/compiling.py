"""How Numba compiles the inner loops.

Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning, and a
division is a true one: the approximate reciprocal of full `fastmath` is slower.

Numba itself is imported at the first call, since reading stored results needs none of it.
"""

import inspect
import math
import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}
_sources: dict[Callable[..., Any], int] = {}  # a checksum of all that each is compiled from
_undeclared: list[tuple[Callable[..., Any], Callable[..., Any]]] = []  # entries and their functions
_dispatchers: dict[Callable[..., Any], Any] = {}
_declaring = Lock()
_TAYLOR = tuple(1 / math.factorial(n) for n in range(10))


def compiled(function: Function) -> Function:
    """Compile a function of positional arguments on its first call, and cache it on disk.

    Python calls the cached code, and compiled callers get an inlined copy of their own. Otherwise a
    call would go to one version just after compiling and to another when loaded from the cache, and
    their last digits would differ.
    """

    @wraps(function)
    def entry(*arguments: Any) -> Any:
        return (_dispatchers.get(entry) or _dispatcher(entry, function))(*arguments)

    _sources[entry] = _checksum(function)
    _undeclared.append((entry, function))
    return cast(Function, entry)


def _dispatcher(entry: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Make the one that Python calls, after telling Numba of every function that it may inline."""
    from numba import njit

    with _declaring:
        _declare_borrowed()
        while _undeclared:
            _declare(*_undeclared.pop())
        if entry not in _dispatchers:
            cached = njit(function, cache=True, **_OPTIONS)
            name = f"{Path(inspect.getfile(function)).stem}.{function.__name__}"
            _forget_outdated(cached, name, entry)
            _dispatchers[entry] = cached
        return _dispatchers[entry]


def _declare(entry: Callable[..., Any], function: Callable[..., Any]) -> None:
    from numba.extending import overload

    inlining: Any = _OPTIONS | {"forceinline": True}
    overload(entry, jit_options=inlining, strict=False)(lambda *arguments: function)


def _checksum(function: Callable[..., Any]) -> int:
    """Of the function's file, of this one, and of every compiled function that it can call."""
    known = {id(each) for each in function.__globals__.values()}
    callees = sorted(checksum for each, checksum in list(_sources.items()) if id(each) in known)
    source = Path(inspect.getfile(function)).read_bytes() + Path(__file__).read_bytes()
    return zlib.crc32(source + repr(callees).encode())


def _forget_outdated(cached: Any, name: str, entry: Callable[..., Any]) -> None:
    """Numba's cache misses changes to a callee in another file, so a stamp beside it has them."""
    stamp, checksum = Path(cached.stats.cache_path, f"{name}.sources"), str(_sources[entry])
    if not stamp.is_file() or stamp.read_text() != checksum:
        cached.recompile()  # nothing is compiled yet, so this only empties the function's cache
        stamp.write_text(checksum)


def borrowed(array: Any) -> Any:
    """For compiled code: a C-ordered float32 array as a view that keeps no reference count.

    Threads that slice one array in an inner loop would otherwise fight over its count. The caller
    must itself be given the array, so that it outlives the view.
    """
    return array


@cache
def _declare_borrowed() -> None:
    from numba import carray, types
    from numba.extending import overload

    def view(array: Any) -> Any:
        start = array.ctypes
        return carray(start, array.shape)

    options: Any = {"locals": {"start": types.CPointer(types.float32)}}
    overload(borrowed, jit_options=options, strict=False)(lambda array: view)


@compiled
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
