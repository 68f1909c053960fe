"""EMPCA at the size of B&D's library, against Bailey's algorithm as a loop over columns."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Row, seconds
from qsoanalysis.arrays import Floats
from qsoanalysis.eigenspectra.empca import empca

SPECTRA, PIXELS, VECTORS, ROUNDS = 684, 5747, 9, 25


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    strengths = rng.standard_normal((SPECTRA, 20)) / np.arange(1, 21)
    weights = rng.uniform(10, 100, (SPECTRA, PIXELS)) * (rng.random((SPECTRA, PIXELS)) > 0.2)
    data = strengths @ rng.standard_normal((20, PIXELS)) + rng.normal(0, 0.15, weights.shape)
    ours = seconds(lambda: empca(data, weights, VECTORS, max_iterations=ROUNDS, tolerance=0))
    peer = seconds(lambda: column_by_column(data, weights), 1)
    yield Row(
        f"EMPCA, {SPECTRA} x {PIXELS:,}, {VECTORS} vectors, {ROUNDS} rounds",
        f"{ours:.2f} s",
        f"a loop over columns: {peer:.1f} s",
        f"{peer / ours:.0f}x",
        "15x",
        peer >= 15 * ours,
    )


def column_by_column(data: Floats, weights: Floats) -> Floats:
    vectors = np.linalg.qr(np.random.default_rng(1).standard_normal((PIXELS, VECTORS))).Q.T
    for _ in range(ROUNDS):
        coefficients = np.array(
            [
                np.linalg.solve((vectors * weight) @ vectors.T, vectors @ (weight * row))
                for row, weight in zip(data, weights, strict=True)
            ]
        )
        left = data.copy()
        for vector, c in zip(vectors, coefficients.T, strict=True):
            for column in range(PIXELS):
                weighted = c * weights[:, column]
                vector[column] = weighted @ left[:, column] / (weighted @ c)
            left -= np.outer(c, vector)
        vectors = np.linalg.qr(vectors.T).Q.T
    return vectors
