"""Spread tasks over cores, and tell whoever listens how far they have come.

Callers fix the size of their tasks and BLAS runs on one thread inside them, so results do not
depend on the number of workers. Where tasks go and who hears of them is one `_Executor`, which
`reporting` and `using` change for the length of a block.
"""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import islice
from operator import length_hint
from pathlib import Path
from threading import Event, Thread
from typing import Any, TypeVar

import loky
import numpy as np
import psutil

from qsoanalysis.blas import single_threaded_blas
from qsoanalysis.garbage import collect_seldom

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with a step's label, the tasks done and their total."""


@dataclass(frozen=True)
class Cluster:
    executor: Executor
    workers: int
    folder: Path  # one that every worker sees at the same path


@dataclass(frozen=True)
class _Executor:
    listener: Progress | None = None
    cluster: Cluster | None = None
    in_worker: bool = False  # the other cores have tasks of their own, so work spreads no further
    callers_ended: tuple[Event, ...] = ()  # one for each task that this work is nested in


_current = ContextVar("executor", default=_Executor())  # noqa: B039  (it is frozen)
_keeper = ThreadPoolExecutor(1)  # loky has workers for each thread that asks, so only this one does


@contextmanager
def _under(executor: _Executor) -> Iterator[None]:
    token = _current.set(executor)
    try:
        yield
    finally:
        _current.reset(token)


def reporting(listener: Progress | None) -> AbstractContextManager[None]:
    """Send the progress of all work in this block to `listener`."""
    return _under(replace(_current.get(), listener=listener))


def using(cluster: Cluster) -> AbstractContextManager[None]:
    """Send reading, screening, measuring, distances and fits in this block to the cluster."""
    return _under(replace(_current.get(), cluster=cluster))


def report(label: str, done: int, total: int) -> None:
    if label and (listener := _current.get().listener):
        listener(label, done, total)


def batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], label: str = ""
) -> Iterator[Result]:
    """Results in order, for work that releases the GIL (NumPy, Numba with `nogil`)."""
    current, ended = _current.get(), Event()
    task = partial(_run, replace(current, callers_ended=(*current.callers_ended, ended)), function)
    if current.in_worker:
        yield from map(task, items)
        return
    executor = ThreadPoolExecutor(loky.cpu_count())
    try:
        with single_threaded_blas():
            yield from _in_order(executor, loky.cpu_count(), task, items, label)
    finally:
        ended.set()
        executor.shutdown(cancel_futures=True)


def on_processes(
    function: Callable[[Item], Result], items: Iterable[Item], label: str = ""
) -> Iterator[Result]:
    """Results in order, for work that holds the GIL. It goes to the cluster if there is one.

    The function and the items are pickled. A single task isn't worth starting a process for.
    Items may come from a generator, which runs beside the workers, and then take no `label`.
    """
    current = _current.get()
    if current.cluster or current.in_worker or length_hint(items, 2) <= 1:
        return on_cluster(function, items, label)
    executor = _keeper.submit(_workers).result()
    return _in_order(executor, loky.cpu_count(), partial(_as_worker, function), items, label)


def start_workers(module: str) -> None:
    """Have the workers import a module now, while this process prepares their tasks."""
    executor = _keeper.submit(_workers).result()
    for _ in range(loky.cpu_count()):
        executor.submit(_import, module)


def _import(module: str) -> None:
    import_module(module)


def _workers() -> Executor:
    """loky starts fresh interpreters like `spawn`, but doesn't run the user's script in them."""
    environment = {
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # it would take a large task for a leak
    }
    return loky.get_reusable_executor(
        env=environment, timeout=30, initializer=_start_worker, initargs=(os.getpid(),)
    )


def _start_worker(parent: int) -> None:
    def watch() -> None:
        """A worker whose parent is killed would otherwise wait for it for ever."""
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    collect_seldom()
    Thread(target=watch, daemon=True).start()


def on_cluster(
    function: Callable[[Item], Result], items: Iterable[Item], label: str = ""
) -> Iterator[Result]:
    """Like `on_threads`, but on the cluster if there is one."""
    cluster = _current.get().cluster
    if cluster is None:
        return on_threads(function, items, label)
    return _in_order(cluster.executor, cluster.workers, partial(_as_worker, function), items, label)


@contextmanager
def shared(array: np.ndarray) -> Iterator[Any]:
    """The array as an argument for many tasks: on a cluster, workers map it from one file."""
    cluster = _current.get().cluster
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


def _run(executor: _Executor, function: Callable[[Item], Result], item: Item) -> Result:
    with _under(executor), single_threaded_blas():
        return function(item)


def _as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    return _run(_Executor(in_worker=True), function, item)


def _in_order(
    executor: Executor,
    workers: int,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    label: str,
) -> Iterator[Result]:
    # Submitting only a little ahead keeps memory flat, and lets an interrupt take effect at once.
    total, done = length_hint(items), 0
    submitted = (executor.submit(function, item) for item in items)
    pending = deque(islice(submitted, 4 * workers))
    report(label, done, total)
    while pending:
        if any(ended.is_set() for ended in _current.get().callers_ended):
            raise CancelledError  # no interrupt reaches a thread, so it has to look
        result = pending.popleft().result()
        pending.extend(islice(submitted, 1))
        report(label, done := done + 1, total)
        yield result
