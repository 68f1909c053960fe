"""Spread tasks over cores, and tell whoever listens how far they have come.

Callers fix the size of their tasks and BLAS runs on one thread inside them, so results do not
depend on the number of workers.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import loky
import scipy.linalg  # noqa: F401  (loads both BLAS libraries before they are limited)
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with a step's label, the tasks done and their total."""

_listener: ContextVar[Progress | None] = ContextVar("listener", default=None)


@contextmanager
def reporting(listener: Progress | None) -> Iterator[None]:
    """Send the progress of all work in this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(label: str, done: int, total: int) -> None:
    if label and (listener := _listener.get()):
        listener(label, done, total)


@cache
def single_threaded_blas() -> None:
    """Limit BLAS for good: the limit is process-wide, so restoring it would race."""
    threadpool_limits(1, user_api="blas")


def batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> Iterator[Result]:
    """Results in order, for work that releases the GIL (NumPy, Numba with `nogil`)."""
    single_threaded_blas()
    with ThreadPoolExecutor(loky.cpu_count()) as executor:
        yield from _in_order(executor, function, items, label)


def on_processes(
    function: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> Iterator[Result]:
    """Results in order, for work that holds the GIL. A single task runs in this process."""
    if len(items) <= 1:
        return on_threads(function, items, label)
    # loky starts fresh interpreters like `spawn`, but doesn't run the user's script again in them.
    executor = loky.get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"})
    return _in_order(executor, function, items, label)


def _in_order(
    executor: Executor, function: Callable[[Item], Result], items: Sequence[Item], label: str
) -> Iterator[Result]:
    # Submitting only a little ahead keeps memory flat, and lets an interrupt take effect at once.
    ahead = 4 * loky.cpu_count()
    pending: deque[Future[Result]] = deque(
        executor.submit(function, item) for item in items[:ahead]
    )
    report(label, 0, len(items))
    for done in range(len(items)):
        result = pending.popleft().result()
        if done + ahead < len(items):
            pending.append(executor.submit(function, items[done + ahead]))
        report(label, done + 1, len(items))
        yield result
