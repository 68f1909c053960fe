"""Why a spectrum of a study is an outlier, and the stage that suggests a tag for each."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from qsoanalysis.arrays import Floats
from qsoanalysis.fitting.builtin_search import Candidate
from qsoanalysis.lines.absorbers import Absorber
from qsoanalysis.prepare.calibrate import NOT_THE_QUASAR, calibrate
from qsoanalysis.study.explanations_bins import bin_at
from qsoanalysis.study.explanations_models import line_models
from qsoanalysis.vetting.explain.evidence import Evidence
from qsoanalysis.vetting.explain.nearest import Neighbour, compare, no_comparison
from qsoanalysis.vetting.explain.rules import suggest
from qsoanalysis.vetting.explain.suggestion import Suggestion

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis


@dataclass(frozen=True, eq=False)
class Explanation:
    """Arrays have a value for each pixel of the spectrum, corrected for dust, or else NaN."""

    suggestion: Suggestion
    absorbers: tuple[Absorber, ...]
    nearest: tuple[Neighbour, ...]
    excess: Floats  # chi-square less 1 against the nearest archetype, on the compared pixels
    bin: str  # whose archetypes those are: the nearest in redshift
    threshold: float
    limit: float  # the threshold at the last step of recovery
    candidates: tuple[Candidate, ...]  # of the wide search, best first
    model: Floats  # the flux of the best


def explain(analysis: "Analysis", name: str) -> Explanation:
    settings = analysis.settings
    spectrum = calibrate(analysis.spectra[name], settings.calibration)
    near, comparison = bin_at(analysis, spectrum.z), no_comparison(spectrum.flux.size)
    if near:
        comparison = compare(
            spectrum.hiding(NOT_THE_QUASAR).rest_frame(), near.archetypes, near.limit
        )
    evidence = Evidence(spectrum, comparison, line_models(), settings.troughs, settings.c_iv)
    identity, nothing = evidence.identity, np.full(spectrum.flux.size, np.nan)
    return Explanation(
        suggestion=suggest(evidence),
        absorbers=evidence.absorbers,
        nearest=comparison.nearest,
        excess=comparison.excess,
        bin=near.clusters.name if near else "",
        threshold=near.clusters.threshold.value if near else math.nan,
        limit=near.limit if near else math.nan,
        candidates=identity.candidates if identity else (),
        model=identity.flat.fitted(identity.best, spectrum.wavelength) if identity else nothing,
    )


def suggestions(analysis: "Analysis") -> pd.DataFrame:
    """`id`, `suggested_tag` and `evidence` of outliers and of the members of held-out clusters."""
    held_out = [each for each in analysis.library.entries.values() if each.status == "held out"]
    ids = sorted(
        {
            *analysis.clustering.outliers,
            *(name for each in held_out for name in each.candidate.members),
        }
    )
    found = [explain(analysis, name).suggestion for name in ids]
    rows = [(name, each.tag, each.evidence) for name, each in zip(ids, found, strict=True)]
    return pd.DataFrame(rows, columns=["id", "suggested_tag", "evidence"], dtype=str)
