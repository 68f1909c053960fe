"""Stretches of pixels and of wavelength."""

from collections.abc import Iterable

import numpy as np

from qsoanalysis.arrays import Bools, Interval


def runs(inside: Bools, shortest: float = 1) -> list[tuple[int, int]]:
    """Return the start and stop of each run of at least `shortest` true values."""
    padded = np.zeros(inside.size + 2, bool)
    padded[1:-1] = inside
    edges = iter((padded[1:] != padded[:-1]).nonzero()[0].tolist())
    return [run for run in zip(edges, edges, strict=True) if run[1] - run[0] >= shortest]


def merged(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """Return the same wavelengths as rising intervals that do not touch."""
    result: list[Interval] = []
    for low, high in sorted(intervals):
        if result and low <= result[-1][1]:
            result[-1] = result[-1][0], max(high, result[-1][1])
        else:
            result.append((low, high))
    return tuple(result)
