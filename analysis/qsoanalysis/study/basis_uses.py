"""Uses of the basis and its archetypes that Brodzeller & Dawson (2022) suggest in section 4.5."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import fitsio
import numpy as np
import pandas as pd

from qsoanalysis.draws import draw
from qsoanalysis.eigenspectra.archetypes import Archetypes, nearest_archetypes
from qsoanalysis.eigenspectra.coverage import OBSERVED
from qsoanalysis.errors import InputError
from qsoanalysis.fitting.continuum import Continuum, predict_continuum
from qsoanalysis.fitting.fit import Fitter
from qsoanalysis.fitting.judging import CATASTROPHIC
from qsoanalysis.fitting.statistics import bin_centres
from qsoanalysis.lines.lists import LYMAN_ALPHA
from qsoanalysis.parallel import batches, on_threads, report
from qsoanalysis.spectra.lattice import Grid, velocity_offset
from qsoanalysis.study.basis import REACH, bases
from qsoanalysis.study.basis_exports import archetypes_of
from qsoanalysis.study.exports import Filters
from qsoanalysis.study.fits import by_set
from qsoanalysis.study.fits_contest import Corrections, prepared

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

CLEANED = Corrections(dust=True, absorption=True)
MAX_MATCHED = 4000  # spectra from which the archetypes' shares are counted
BATCH = 128


def continuum_of(analysis: "Analysis", name: str) -> Continuum | None:
    """The dust-corrected continuum on the spectrum's own pixels, if the basis can give one."""
    z = analysis.sample["z"].at[name]
    found = analysis.stage(bases).at(z) if z > 0 else None
    if found is None:
        return None
    low, high = found.basis.z_range
    if not (1 + low) / REACH <= 1 + z <= (1 + high) * REACH:
        return None
    spectrum = prepared(analysis, name, CLEANED)
    if low < z < high:
        (fit,) = analysis.stage(_fitters)[found.basis.subtype]([spectrum])
        if not fit.doubts and abs(velocity_offset(fit.z, z)) < CATASTROPHIC:
            z = fit.z
    return predict_continuum(spectrum, found.full, float(z))


def write_continua(analysis: "Analysis", path: Path, _: Filters) -> None:
    """The continuum of every quasar that has a forest or troughs, on one observed grid."""
    analysis.stage(bases).required()
    sample, grid = analysis.sample, Grid.between(*OBSERVED)
    forest = LYMAN_ALPHA * (1 + sample["z"]) > analysis.settings.calibration.blue_end
    quasar = sample["spectral_class"].isin(["QSO", ""]) & (sample["excluded"] == "")
    ids = sample.index[quasar & (forest | (sample["bal"] == "yes"))].tolist()
    names = np.char.encode(ids or [""], "ascii", "backslashreplace")
    pixels = [(column, "f4", grid.size) for column in ("CONTINUUM", "ERROR")]
    dtype = np.dtype([("ID", names.dtype), ("Z", "f8"), *pixels])
    header = {"FINGERPR": analysis.fingerprint, "SIMULATE": analysis.contents.simulated}
    with _appendable(path) as file:
        file.write(np.array(grid.wavelength), extname="WAVELENGTH", header=header)
        file.create_table_hdu(dtype=dtype, extname="CONTINUA")
        chunks = batches(range(len(ids)), BATCH)
        for done, chunk in enumerate(chunks, 1):
            found = [(names[row], *each) for row in chunk for each in _on(analysis, ids[row], grid)]
            if found:
                file["CONTINUA"].append(np.array(found, dtype))
            report("Predicting continua", done, len(chunks))
        if not file["CONTINUA"].get_nrows():
            raise InputError("No quasar near the basis's redshifts has a forest or troughs.")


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


@contextmanager
def _appendable(path: Path) -> Iterator[fitsio.FITS]:
    """fitsio can append rows, but reads brackets in a file's name as a syntax of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft.fits")
        with fitsio.FITS(draft, "rw") as file:
            yield file
        shutil.move(draft, path)


def _nearest(analysis: "Analysis", ids: Sequence[str], archetypes: Archetypes) -> list[str]:
    def match(batch: Sequence[str]) -> list[str]:
        return nearest_archetypes([analysis.comparable(name) for name in batch], archetypes)

    def compute() -> list[str]:
        return [name for found in on_threads(match, batches(ids, BATCH)) for name in found]

    return analysis.cache.get("nearest", (analysis.pixels_key(ids), archetypes), list[str], compute)


def _fitters(analysis: "Analysis") -> dict[str, Fitter]:
    settings = analysis.settings.fitting.model_copy(update={"engine": "native"})
    return {each.basis.subtype: Fitter(each.basis, settings) for each in analysis.stage(bases).sets}


def _on(
    analysis: "Analysis", name: str, grid: Grid
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """The redshift, continuum and error on another grid, or nothing."""
    if continuum := continuum_of(analysis, name):
        own, placed = analysis.spectra[name].grid, np.full((2, grid.size), np.nan, np.float32)
        source = own.slice_of(grid)
        placed[:, grid.slice_of(own)] = continuum.flux[source], continuum.error[source]
        yield continuum.z, placed[0], placed[1]
