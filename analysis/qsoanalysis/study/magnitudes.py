"""The stage that gives quasars their absolute magnitudes, for Brodzeller & Dawson's figure 1."""

from typing import TYPE_CHECKING

import pandas as pd

from qsoanalysis.diversity.sample import absolute_magnitude, prepared
from qsoanalysis.draws import draw

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

PER_SAMPLE = 4000  # more would only blacken the figure


def magnitudes(analysis: "Analysis") -> pd.DataFrame:
    """Columns `id` and `absolute_mag_i`, which is M_i(z=0)."""
    sample, settings = analysis.sample, analysis.settings
    quasars = sample[
        sample["spectral_class"].isin(["QSO", ""])
        & (sample["z"] > 0.01)
        & (sample["excluded"] == "")
    ]
    ids = [
        name
        for _, group in quasars.groupby("sample")
        for name in draw(group.index, PER_SAMPLE, "magnitudes")
    ]

    def compute() -> pd.DataFrame:
        spectra = (prepared(analysis.spectra[name], settings.calibration) for name in ids)
        values = [absolute_magnitude(each, settings.diversity.magnitudes)[0] for each in spectra]
        return pd.DataFrame({"id": ids, "absolute_mag_i": values}).astype(
            {"id": str, "absolute_mag_i": float}
        )

    inputs = analysis.pixels_key(ids), settings.diversity.magnitudes
    return analysis.cache.get("magnitudes", inputs, pd.DataFrame, compute)
