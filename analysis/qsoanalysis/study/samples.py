"""The stage that measures every spectrum and puts it in a sample, or says why not."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from qsoanalysis.parallel import batches, on_processes
from qsoanalysis.prepare.measure import equivalent_widths, measure
from qsoanalysis.prepare.selection import flag_bals, select_samples
from qsoanalysis.study.settings import Settings
from qsoanalysis.study.store import FACTS, Store
from qsoanalysis.vetting.effects import edit_table

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

BATCH = 4096  # a worker's start costs as much as measuring this many


def measurements(analysis: "Analysis") -> pd.DataFrame:
    """S/N and balnicity of the spectra as they were read."""
    settings = analysis.settings
    inputs = analysis.contents.fingerprint, settings.calibration, settings.troughs
    compute = partial(_measure_all, analysis.store, settings)
    return analysis.cache.get("measurements", inputs, pd.DataFrame, compute).set_index("id")


def sample(analysis: "Analysis") -> pd.DataFrame:
    table = analysis.store.table[[*FACTS, "object"]].join(analysis.measurements)
    if edited := [name for name, edit in analysis.effects.spectra.items() if edit.changes_pixels]:
        again = _measure(analysis.settings, analysis.spectra.subset(edited))
        table.loc[edited, "balnicity"] = again["balnicity"].to_numpy()
    table = flag_bals(table.assign(excluded=""), analysis.settings.selection)
    return select_samples(edit_table(table, analysis.effects), analysis.settings.selection)


def c_iv_widths(analysis: "Analysis") -> pd.DataFrame:
    """Columns `id` and `c_iv_width`, in rest-frame Å, for the training sample before verdicts."""
    settings, ids = analysis.settings, analysis.unvetted.ids_in("training")

    def compute() -> pd.DataFrame:
        parts = [analysis.store.subset(batch) for batch in batches(ids, BATCH)]
        found = on_processes(partial(_widths, settings), parts, "Measuring C IV")
        return pd.DataFrame({"id": ids, "c_iv_width": [each for part in found for each in part]})

    inputs = analysis.contents.fingerprint, ids, settings.calibration, settings.c_iv
    return analysis.cache.get("c-iv", inputs, pd.DataFrame, compute)


def _measure_all(store: Store, settings: Settings) -> pd.DataFrame:
    parts = [store.subset(batch) for batch in batches(list(store), BATCH)]
    return pd.concat(on_processes(partial(_measure, settings), parts, "Measuring spectra"))


def _measure(settings: Settings, spectra: Store) -> pd.DataFrame:
    return measure(spectra.values(), settings.calibration, settings.troughs)


def _widths(settings: Settings, spectra: Store) -> list[float]:
    return equivalent_widths(spectra.values(), settings.calibration, settings.c_iv)
