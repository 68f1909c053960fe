"""What a benchmark reports, and how it times."""

import time
from collections.abc import Callable
from dataclasses import dataclass

PEER_LIMIT = 120.0  # seconds after which a peer is stopped, and the ratio is "at least"


@dataclass(frozen=True)
class Row:
    """One line of the table in docs/performance.md."""

    work: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool
    seconds: float = 0.0  # for rows that others add up


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of a few runs, so that compilation is left out."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def within(work: str, took: float, limit: float | None, ours: str = "") -> Row:
    """A row for a wait that may have a limit in seconds, and has no peer."""
    target, met = (f"{limit:g} s", took <= limit) if limit else ("", True)
    return Row(work, ours or f"{took:.3g} s", "", "", target, met)
