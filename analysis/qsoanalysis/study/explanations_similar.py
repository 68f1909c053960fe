"""The spectra that look most like one that has just been judged."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from qsoanalysis.parallel import batches
from qsoanalysis.prepare.calibrate import UNRELIABLE, calibrate
from qsoanalysis.vetting.explain.likeness import Sketch, unlikeness

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

KEPT = 20_000  # sketches, of 6 kB each
BATCH = 256


def most_similar(analysis: "Analysis", name: str, among: Sequence[str], count: int) -> list[str]:
    """Up to `count` of `among`, most similar first, and never `name` itself.

    Spectra are compared as they were read, so a wrong redshift finds others with the same mistake.
    """
    sketch, others = analysis.unvetted.stage(_sketcher), sorted(set(among) - {name})
    if not others:
        return []
    parts = [unlikeness(sketch(name), list(map(sketch, part))) for part in batches(others, BATCH)]
    scores = np.concatenate(parts)
    return [
        others[row] for row in np.argsort(scores, kind="stable")[:count] if scores[row] < np.inf
    ]


def _sketcher(analysis: "Analysis") -> Callable[[str], Sketch]:
    @lru_cache(maxsize=KEPT)
    def sketch(name: str) -> Sketch:
        spectrum = calibrate(analysis.store[name], analysis.settings.calibration, absorption=False)
        return Sketch.of(spectrum.hiding(UNRELIABLE))

    return sketch
