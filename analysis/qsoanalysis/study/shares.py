"""The stage that counts the quasars that each archetype fits best (Brodzeller & Dawson, 4.5)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from qsoanalysis.draws import draw
from qsoanalysis.eigenspectra.archetypes import Archetypes, nearest_archetypes
from qsoanalysis.fitting.statistics import bin_centres
from qsoanalysis.parallel import batches, on_threads
from qsoanalysis.study.basis_exports import archetypes_of
from qsoanalysis.study.fits import by_set

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

MAX_MATCHED = 4000  # spectra from which the archetypes' shares are counted
BATCH = 128


def archetype_shares(analysis: "Analysis") -> pd.DataFrame:
    """The share of the quasars in each redshift bin that each archetype fits best.

    Columns: `archetype`, `z` (the bin's centre), `spectra`, `share` and its binomial `error`.
    """
    sample = analysis.sample
    usable = sample.index[sample["sample"].isin(["training", "standard"]) & analysis.may_train]
    nearest: dict[str, str] = {}
    for found, ids in by_set(analysis, draw(usable, MAX_MATCHED, "shares")):
        if (archetypes := archetypes_of(analysis, found)).ids:
            nearest |= zip(ids, _nearest(analysis, ids, archetypes), strict=True)
    z = bin_centres(sample["z"][list(nearest)], analysis.settings.fitting)
    counts = pd.crosstab(pd.Series(nearest, name="archetype", dtype=str), z.rename("z"))
    table = counts.melt(value_name="spectra", ignore_index=False).reset_index()
    table = table.reindex(columns=["archetype", "z", "spectra"])
    totals = table.groupby("z")["spectra"].transform("sum")
    share = table["spectra"] / totals
    return table.assign(share=share, error=(share * (1 - share) / totals) ** 0.5)


def _nearest(analysis: "Analysis", ids: Sequence[str], archetypes: Archetypes) -> list[str]:
    def match(batch: Sequence[str]) -> list[str]:
        return nearest_archetypes([analysis.comparable(name) for name in batch], archetypes)

    def compute() -> list[str]:
        return [name for found in on_threads(match, batches(ids, BATCH)) for name in found]

    return analysis.cache.get("nearest", (analysis.pixels_key(ids), archetypes), list[str], compute)
