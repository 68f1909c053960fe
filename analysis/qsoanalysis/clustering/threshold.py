"""Choose the distance within which spectra are neighbours (Brodzeller & Dawson 2022, 3.2.2).

The threshold is where the share of outliers equals the share in the largest cluster, averaged over
subsamples. The largest cluster is taken to be the largest neighbourhood. That needs no cover, does
not depend on which of many minimal covers a solver returns, and crosses the outliers' curve once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.clustering.distance import Levelled
from qsoanalysis.clustering.settings import ClusterSettings
from qsoanalysis.draws import draw

SMALLEST_SAMPLE = 10  # spectra; fewer can't place the crossing
SMALL_SAMPLE_THRESHOLD = 1.3  # the middle of the paper's table 2


@dataclass(frozen=True)
class Threshold:
    value: float
    trials: Floats  # the thresholds at which the two curves are drawn
    outlier_share: Floats
    largest_share: Floats


def choose_threshold(spectra: Levelled, ids: Sequence[str], settings: ClusterSettings) -> Threshold:
    """`ids` name the levelled spectra, and are sorted."""
    size = min(max(round(settings.subsample_share * len(ids)), 1), settings.subsample_limit)
    nearest, crowded = [], []
    for number in range(settings.subsamples):
        rows = np.searchsorted(ids, draw(ids, size, f"threshold {number}"))
        ranked = np.sort(spectra.among(rows), axis=1)
        nearest.append(ranked[:, 1] if size > 1 else np.array([np.inf]))
        crowded.append(ranked.min(axis=0))  # the least distance at which someone has k neighbours
    nearest_all, crowded_all = np.sort(np.hstack(nearest)), np.sort(np.hstack(crowded))

    def shares(trials: Floats) -> tuple[Floats, Floats]:
        alone = 1 - nearest_all.searchsorted(trials) / nearest_all.size
        return alone, crowded_all.searchsorted(trials) / crowded_all.size

    steps = np.union1d(nearest_all, crowded_all).astype(float)
    steps = steps[np.isfinite(steps)]
    between = (steps[1:] + steps[:-1]) / 2  # so that no pair lies exactly on the threshold
    crossed = between[np.less_equal(*shares(between))]
    found = len(ids) >= SMALLEST_SAMPLE and crossed.size
    value = settings.threshold or (float(crossed[0]) if found else SMALL_SAMPLE_THRESHOLD)
    trials = value * np.linspace(0.6, 1.8, 61)
    return Threshold(value, trials, *shares(trials))
