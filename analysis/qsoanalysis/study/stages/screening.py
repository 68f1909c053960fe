"""The stage that gives every spectrum its class, redshift, oddness and suggested tag.

It uses no cluster or basis, so sample selection can read it, and keep suspects from training.
"""

import math
from functools import partial

import pandas as pd

from qsoanalysis.screening.model import builtin_model
from qsoanalysis.screening.population import builtin_populations, builtin_populations_digest
from qsoanalysis.screening.similarity import Signatures
from qsoanalysis.study.settings import Settings
from qsoanalysis.study.stages.by_spectrum import Tables, by_spectrum, finished_so_far, in_step
from qsoanalysis.study.stages.inputs import Inputs
from qsoanalysis.study.stages.stage import name_of, stage
from qsoanalysis.study.storage.store import Store
from qsoanalysis.vetting.explain.evidence import Evidence, Screener
from qsoanalysis.vetting.explain.rules import suggest

SECTIONS = ("calibration", "troughs", "emission", "lines")
BATCH = 64  # half a second's work: the dashboard soon has rows, and workers end together
COLUMNS = {
    "fit_class": str,  # empty if the spectrum has too few pixels
    "fit_z": float,
    "fit_z_err": float,
    "fit_confidence": float,  # the probability that the class and redshift are right
    "suspicion": float,  # the probability that the claimed class or redshift is wrong
    "suspect": bool,
    "confirmed": bool,  # the spectrum alone bears out the claimed class and redshift
    "suggested_tag": str,
    "evidence": str,
    "oddness": float,  # 1 is odder than nine tenths of the ordinary members of its class
}
_STORED = {"id": str, **COLUMNS, "compared_as": str, "subtype": str, "signature": object}
_UNINFORMATIVE = ("ordinary", "unsure")


@stage(*SECTIONS)
def screening_of(inputs: Inputs) -> pd.DataFrame:
    """`COLUMNS` for every spectrum, by id, with the verdicts' redshifts and masks."""
    return _by_id(_screening(inputs))[list(COLUMNS)]


def screened_so_far(inputs: Inputs) -> pd.DataFrame:
    """The rows of `screening_of` that are finished, before verdicts. Nothing is computed."""
    declared = inputs.for_step(name_of(_screening), SECTIONS)
    return _by_id(finished_so_far(declared, batch=BATCH, on=_models()))[list(COLUMNS)]


@stage(*SECTIONS, verdicts=False)
def signatures_of(inputs: Inputs) -> Signatures:
    """What the search for similar spectra compares, in the order of `screening_of`.

    It is of the spectra as they were read: a verdict masks or corrects the very thing that it tags.
    """
    return signatures_in(_by_id(_screening(inputs)))


def signatures_in(table: pd.DataFrame) -> Signatures:
    """Of a table whose rows come from `row_of`."""
    tags = ["" if tag in _UNINFORMATIVE else tag for tag in table["suggested_tag"].tolist()]
    columns = (table[name].tolist() for name in ("signature", "compared_as", "subtype"))
    return Signatures.of(*columns, tags)


def screener_of(settings: Settings) -> Screener:
    """The built-in models, with a study's settings."""
    sections = {name: getattr(settings, name) for name in SECTIONS}
    return Screener(model=builtin_model(), populations=builtin_populations(), **sections)


@stage(*SECTIONS)
def _screening(inputs: Inputs) -> Tables:
    task = partial(_screened, inputs.settings)
    return by_spectrum(inputs, task, label="Screening", batch=BATCH, on=_models())


def _models() -> tuple[str, str]:
    return builtin_model().digest, builtin_populations_digest()


def _screened(settings: Settings, spectra: Store) -> Tables:
    screener = screener_of(settings)
    classified = map(screener.evidence, spectra.values())
    evidence = in_step(classified, "absorbers", "residuals", "oddness")
    return {"spectra": _table([row_of(each) for each in evidence])}


def row_of(evidence: Evidence) -> dict[str, object]:
    """All that the stage keeps of one spectrum."""
    found, suggestion = evidence.classification, suggest(evidence)
    return {
        "id": evidence.spectrum.id,
        "fit_class": found.spectral_class,
        "fit_z": found.z,
        "fit_z_err": found.z_err,
        "fit_confidence": found.confidence,
        "suspicion": found.p_wrong,
        "suspect": found.suspect,
        "confirmed": found.confirmed,
        "suggested_tag": suggestion.tag,
        "evidence": suggestion.evidence,
        "oddness": evidence.oddness.score if evidence.oddness else math.nan,
        "compared_as": evidence.solution.spectral_class if evidence.solution else "",
        "subtype": evidence.solution.subtype if evidence.solution else "",
        "signature": evidence.signature,
    }


def _table(rows: list[dict[str, object]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(_STORED)).astype(_STORED)


def _by_id(tables: Tables) -> pd.DataFrame:
    return (tables["spectra"] if tables else _table([])).set_index("id")
