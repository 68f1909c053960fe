"""Spread tasks over cores, and tell whoever listens how far they have come.

Callers fix the size of their tasks and BLAS runs on one thread inside them, so results do not
depend on the number of workers.
"""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import loky
import numpy as np
import scipy.linalg  # noqa: F401  (loads both BLAS libraries before they are limited)
from threadpoolctl import threadpool_limits

from qsoanalysis.garbage import collect_rarely

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with a step's label, the tasks done and their total."""


@dataclass(frozen=True)
class Cluster:
    executor: Executor
    workers: int
    folder: Path  # one that every worker sees at the same path


_listener: ContextVar[Progress | None] = ContextVar("listener", default=None)
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_in_worker = ContextVar("in_worker", default=False)
_callers_ended: ContextVar[tuple[Event, ...]] = ContextVar("callers_ended", default=())
_keeper = ThreadPoolExecutor(1)  # loky has workers for each thread that asks, so only this one does


@contextmanager
def _setting(variable: ContextVar[Item], value: Item) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def reporting(listener: Progress | None) -> AbstractContextManager[None]:
    """Send the progress of all work in this block to `listener`."""
    return _setting(_listener, listener)


def using(cluster: Cluster) -> AbstractContextManager[None]:
    """Send reading, measuring, distances and fits in this block to the cluster."""
    return _setting(_cluster, cluster)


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
    if _in_worker.get():
        yield from map(function, items)
        return
    executor, context, ended = ThreadPoolExecutor(loky.cpu_count()), copy_context(), Event()
    context.run(_callers_ended.set, (*_callers_ended.get(), ended))
    try:
        task = partial(_in_context, context, function)
        yield from _in_order(executor, loky.cpu_count(), task, items, label)
    finally:
        ended.set()
        executor.shutdown(cancel_futures=True)


def on_processes(
    function: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> Iterator[Result]:
    """Results in order, for work that holds the GIL. It goes to the cluster if there is one.

    The function and the items are pickled. A single task isn't worth starting a process for.
    """
    if _cluster.get() or _in_worker.get() or len(items) <= 1:
        return on_cluster(function, items, label)
    executor = _keeper.submit(_workers).result()
    return _in_order(executor, loky.cpu_count(), partial(_as_worker, function), items, label)


def _workers() -> Executor:
    """loky starts fresh interpreters like `spawn`, but doesn't run the user's script in them."""
    environment = {
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # it would take a large task for a leak
    }
    return loky.get_reusable_executor(env=environment, timeout=30, initializer=collect_rarely)


def on_cluster(
    function: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> Iterator[Result]:
    """Like `on_threads`, but on the cluster if there is one."""
    cluster = _cluster.get()
    if cluster is None or _in_worker.get():
        return on_threads(function, items, label)
    return _in_order(cluster.executor, cluster.workers, partial(_as_worker, function), items, label)


@contextmanager
def shared(array: np.ndarray) -> Iterator[Any]:
    """The array as an argument for many tasks: on a cluster, workers map it from one file."""
    cluster = _cluster.get()
    if cluster is None:
        yield array
        return
    with tempfile.TemporaryDirectory(prefix=".shared-", dir=cluster.folder) as folder:
        np.save(path := Path(folder, "array.npy"), array)
        yield _Mapped(path)


@dataclass(frozen=True)
class _Mapped:
    path: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return np.load, (self.path, "c")


def _in_context(context: Context, function: Callable[[Item], Result], item: Item) -> Result:
    """A thread has no context of its own, and so no listener or cluster."""
    return context.copy().run(function, item)


def _as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    """The other cores have tasks of their own, so this one spreads no further."""
    single_threaded_blas()
    with _setting(_in_worker, True):
        return function(item)


def _in_order(
    executor: Executor,
    workers: int,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str,
) -> Iterator[Result]:
    # Submitting only a little ahead keeps memory flat, and lets an interrupt take effect at once.
    ahead = 4 * workers
    pending: deque[Future[Result]] = deque(
        executor.submit(function, item) for item in items[:ahead]
    )
    report(label, 0, len(items))
    for done in range(len(items)):
        if any(ended.is_set() for ended in _callers_ended.get()):
            raise CancelledError  # no interrupt reaches a thread, so it has to look
        result = pending.popleft().result()
        if done + ahead < len(items):
            pending.append(executor.submit(function, items[done + ahead]))
        report(label, done + 1, len(items))
        yield result
