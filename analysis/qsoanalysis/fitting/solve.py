"""Solve the small normal equations of all trial redshifts at once.

Equations are packed as in `sums.py`, with trials along the last axis so that loops vectorise.
"""

from dataclasses import dataclass

import numba
import numpy as np

from qsoanalysis.arrays import Floats

MAX_EXCHANGES = 200  # of the non-negative solver, which needs about as many as there are vectors


@dataclass(frozen=True)
class Solution:
    coefficients: Floats  # (vectors, trials)
    gain: Floats  # (trials,) the fall in chi-square from that of a model of zero


def least_squares(sums: Floats, floor: Floats) -> Solution:
    """A vector whose pivot is under its `floor` is lost in rounding, and gets no coefficient."""
    return Solution(*_cholesky_solve(sums.copy(), floor)[:2])


def with_prior(sums: Floats, floor: Floats, spread: Floats) -> tuple[Solution, Floats]:
    """Solve under a Gaussian prior, and return what the prior adds to each trial's chi-square.

    `spread` is that of the coefficients after the first, relative to the spectrum's brightness,
    which is taken from the first vector alone. The cost includes the volume of coefficients that
    fit, so chi-square plus cost is -2 log of the marginal likelihood. `gain` stays the plain one.
    """
    held = np.arange(1, spread.size + 1)
    weight = np.maximum(sums[0], floor[0] + 1e-150)
    variance = spread[:, None] ** 2 * ((sums[-floor.size] / weight) ** 2 + 1 / weight)
    sums = sums.copy()
    sums[held * (held + 3) // 2] += 1 / variance
    coefficients, gain, pivots = _cholesky_solve(sums, floor)
    penalty = np.sum(coefficients[held] ** 2 / variance, axis=0)
    volume = np.log(np.maximum(pivots[held] * variance, 1).prod(axis=0))
    return Solution(coefficients, gain + penalty), penalty + volume


def non_negative_least_squares(sums: Floats, floor: Floats) -> Solution:
    """Free or fix one coefficient at a time until the solution is optimal (Murty's rule)."""
    size = floor.size
    first, second = np.tril_indices(size)
    free = np.ones((size, sums.shape[1]), bool)
    for _ in range(MAX_EXCHANGES):
        solution = least_squares(sums * np.vstack([free[first] & free[second], free]), floor)
        pull = sums[-size:] - matrix_times(sums, solution.coefficients)
        wrong = np.where(free, solution.coefficients < 0, pull > 1e-9 * np.abs(sums[-size:]))
        trials = np.flatnonzero(wrong.any(axis=0))
        if not trials.size:
            break
        free[wrong[:, trials].argmax(axis=0), trials] ^= True
    return solution


def matrix_times(sums: Floats, coefficients: Floats) -> Floats:
    """Each trial's normal matrix times its coefficients, (vectors, trials)."""
    rows, columns = np.indices((len(coefficients),) * 2)
    high, low = np.maximum(rows, columns), np.minimum(rows, columns)
    return np.einsum("ijt,jt->it", sums[high * (high + 1) // 2 + low], coefficients)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _cholesky_solve(packed: Floats, floor: Floats) -> tuple[Floats, Floats, Floats]:
    """Coefficients, gain and pivots, factorising in place.

    The right-hand side is packed as one more row of the triangle, and is reduced with the rest.
    """
    size, trials = floor.size, packed.shape[1]
    pivots, inverse = np.zeros((size, trials)), np.zeros((size, trials))
    for i in range(size + 1):
        row = i * (i + 1) // 2
        for j in range(min(i + 1, size)):
            other = j * (j + 1) // 2
            cell = packed[row + j]
            for k in range(j):
                left, right = packed[row + k], packed[other + k]
                for t in range(trials):
                    cell[t] -= left[t] * right[t]
            if j < i:
                for t in range(trials):
                    cell[t] *= inverse[j, t]
            else:
                for t in range(trials):
                    pivots[j, t] = cell[t] if cell[t] > floor[j] else 0.0
                    inverse[j, t] = 1 / np.sqrt(cell[t]) if cell[t] > floor[j] else 0.0
    coefficients, gain = packed[len(packed) - size :].copy(), np.zeros(trials)
    for j in range(size - 1, -1, -1):
        cell = coefficients[j]
        for t in range(trials):
            gain[t] += cell[t] * cell[t]
        for k in range(j + 1, size):
            left, right = packed[k * (k + 1) // 2 + j], coefficients[k]
            for t in range(trials):
                cell[t] -= left[t] * right[t]
        for t in range(trials):
            cell[t] *= inverse[j, t]
    return coefficients, gain, pivots
