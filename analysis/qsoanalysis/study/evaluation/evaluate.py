"""`qsoviz evaluate`: judge a study's exported files and eigenspectra on objects they never saw.

The objects are split into folds. For each, the clusters, library, eigenspectra and templates are
built again from the others, and then fit the fold's spectra.
"""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from qsoanalysis.errors import InputError
from qsoanalysis.parallel import report, reporting
from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.evaluation.eigenspectra import EigenspectraTest
from qsoanalysis.study.evaluation.exported import ExportTest, competitors
from qsoanalysis.study.evaluation.figures import Figures
from qsoanalysis.study.evaluation.folds import without
from qsoanalysis.study.stages.basis import bases_of
from qsoanalysis.study.stages.fits.comparison import BasisComparison
from qsoanalysis.study.stages.fits.testing import folds_of


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The two sets of figures, of which a study with too few spectra may lack one."""

    exported: Figures | None
    eigenspectra: Figures | None
    notes: tuple[str, ...]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Text to show, by title."""
        titled = {
            "The exported files, with no redshift given": self.exported,
            "The eigenspectra, within their own redshifts": self.eigenspectra,
        }
        return {title: figures.summary for title, figures in titled.items() if figures}


def evaluate(analysis: Analysis) -> Evaluation:
    """The evaluation of the study as it stands, which is made now if it has not been."""
    compute = partial(_evaluate, analysis)
    return analysis.cache.get("evaluation", _inputs(analysis), Evaluation, compute)


def stored_evaluation(analysis: Analysis) -> Evaluation | None:
    """The evaluation of the study as it stands, if one has been made."""
    if not analysis.cache.holds("evaluation"):  # its key takes every template to make
        return None
    return analysis.cache.find("evaluation", _inputs(analysis), Evaluation)


def _inputs(analysis: Analysis) -> object:
    sets = bases_of(analysis).sets
    references = [BasisComparison.of(analysis, each.basis).reference_bases for each in sets]
    return analysis.key, references, analysis.remember(competitors, competitors)


def _evaluate(analysis: Analysis) -> Evaluation:
    tests = ExportTest(analysis), EigenspectraTest(analysis)
    folds, count = folds_of(analysis), analysis.settings.fitting.folds
    for number in range(1, count + 1):
        report("Cross-validating", number - 1, count)
        held_out = folds.index[folds == number].tolist()
        with reporting(None), tempfile.TemporaryDirectory() as scratch:
            fold = without(analysis, held_out, analysis.settings, Path(scratch))
            for test in tests:
                test.fit_fold(held_out, fold, Path(scratch))
    report("Cross-validating", count, count)
    (exported, first), (eigenspectra, second) = (test.result() for test in tests)
    if not (exported or eigenspectra):
        raise InputError("The study has too few bright quasars to be evaluated.")
    return Evaluation(exported, eigenspectra, tuple(dict.fromkeys(first + second)))
