"""The stage that runs the analysis of Yip et al. (2004) on every trusted quasar of a study."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import fitsio
import numpy as np
import pandas as pd

from qsoanalysis.arrays import Interval
from qsoanalysis.diversity.analysis import analyse
from qsoanalysis.diversity.published import Curves, Published
from qsoanalysis.diversity.reconstruction import Reconstruction, reconstruct
from qsoanalysis.diversity.results import Diversity
from qsoanalysis.diversity.sample import prepared
from qsoanalysis.diversity.sets import GLOBAL, EigenSet
from qsoanalysis.diversity.settings import DiversitySettings
from qsoanalysis.errors import naming
from qsoanalysis.study.reference import reference_file

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

COLUMNS = ["object", "spectral_class", "z", "zwarning", "sn", "bal", "excluded"]


def diversity(analysis: "Analysis") -> Diversity:
    table, published, settings = _candidates(analysis), published_spectra(), analysis.settings
    inputs = settings.diversity, analysis.pixels_key(table.index.tolist()), table, published
    return analysis.cache.get(
        "diversity",
        inputs,
        Diversity,
        lambda: analyse(
            analysis.spectra, table, settings.diversity, settings.calibration, published
        ),
    )


def _candidates(analysis: "Analysis") -> pd.DataFrame:
    """The sample, less the objects found only in clusters that are kept out of the library.

    BALs and unseen outliers stay: they are the diversity that is being measured.
    """
    table, library = analysis.sample[COLUMNS].copy(), analysis.library
    kept = {name for entry in library.included for name in entry.candidate.stacked}
    for entry in (each for each in library.entries.values() if each.status != "in library"):
        if barred := [name for name in entry.candidate.members if name not in kept]:
            epochs = table["object"].isin(table["object"][barred]) & (table["excluded"] == "")
            table.loc[epochs, "excluded"] = f"its cluster is {entry.status}"
    return table


def reconstruction(
    analysis: "Analysis", name: str, found: EigenSet, count: int, hidden: Iterable[Interval] = ()
) -> Reconstruction | None:
    """Any spectrum of the study from the first `count` modes; None if the set can't show it."""
    spectrum = analysis.spectra[name]
    if not (found.modes and spectrum.z > 0):
        return None
    ready = prepared(spectrum, analysis.settings.calibration)
    return reconstruct(ready, found.modes, count, hidden)


def published_spectra() -> Published:
    """Those of Yip's eigenspectra and Vanden Berk's composite that are on this machine."""
    names = {GLOBAL: GLOBAL} | {at: f"{at[0]}ZBIN{at[1:]}" for at in DiversitySettings().bins}
    quasars = {
        name: _eigenspectra(path)
        for name, published in names.items()
        if (path := reference_file(f"yip2004/qso_eigenspec_Yip2004_{published}.fits"))
    }
    galaxies = reference_file("yip2004/gal_eigenspec_Yip2004.fits")
    composite = reference_file("composites/VandenBerk2001.dat")
    return Published(
        quasars,
        _eigenspectra(galaxies) if galaxies else None,
        _composite(composite) if composite else None,
    )


def _eigenspectra(path: Path) -> Curves:
    with naming(path):
        (row,) = fitsio.read(path, ext=1)
        return Curves(np.array(row["WAVE"], float), np.array(row["PCA"], np.float32))


def _composite(path: Path) -> Curves:
    with naming(path):
        wavelength, flux, _ = np.loadtxt(path, unpack=True)
        return Curves(wavelength[flux > 0], flux[None, flux > 0])
