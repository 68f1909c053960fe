"""Continua that the basis predicts (Brodzeller & Dawson 2022, section 4.5), and their export."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import fitsio
import numpy as np

from qsoanalysis.eigenspectra.coverage import OBSERVED
from qsoanalysis.errors import InputError
from qsoanalysis.fitting.continuum import Continuum, predict_continuum
from qsoanalysis.fitting.fit import fit_spectra
from qsoanalysis.fitting.judging import CATASTROPHIC
from qsoanalysis.lines.lists import LYMAN_ALPHA
from qsoanalysis.parallel import on_processes
from qsoanalysis.spectra.lattice import Grid, velocity_offset
from qsoanalysis.study.basis import Bases, bases, reach_of
from qsoanalysis.study.exports import Filters
from qsoanalysis.study.fits_contest import Chunk, Corrections, chunks_of
from qsoanalysis.study.settings import Settings

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

CLEANED = Corrections(dust=True, absorption=True)
GRID = Grid.between(*OBSERVED)


def continuum_of(analysis: "Analysis", name: str) -> Continuum | None:
    """The dust-corrected continuum on the spectrum's own pixels, if the basis can give one."""
    (chunk,) = chunks_of(analysis, [name])
    return _continua(analysis.stage(bases), analysis.settings, chunk).get(name)


def write_continua(analysis: "Analysis", path: Path, _: Filters) -> None:
    """The continuum of every quasar that has a forest or troughs, on one observed grid."""
    analysis.stage(bases).required()
    sample = analysis.sample
    forest = LYMAN_ALPHA * (1 + sample["z"]) > analysis.settings.calibration.blue_end
    quasar = sample["spectral_class"].isin(["QSO", ""]) & (sample["excluded"] == "")
    ids = sample.index[quasar & (forest | (sample["bal"] == "yes"))].tolist()
    pixels = [(column, "f4", GRID.size) for column in ("CONTINUUM", "ERROR")]
    dtype = np.dtype([("ID", _ascii(ids or [""]).dtype), ("Z", "f8"), *pixels])
    header = {"FINGERPR": analysis.fingerprint, "SIMULATE": analysis.contents.simulated}
    task = partial(_rows, analysis.stage(bases), analysis.settings, dtype)
    with _appendable(path) as file:
        file.write(np.array(GRID.wavelength), extname="WAVELENGTH", header=header)
        file.create_table_hdu(dtype=dtype, extname="CONTINUA")
        for rows in on_processes(task, chunks_of(analysis, ids), "Predicting continua"):
            if rows.size:
                file["CONTINUA"].append(rows)
        if not file["CONTINUA"].get_nrows():
            raise InputError("No quasar near the basis's redshifts has a forest or troughs.")


def _continua(found: Bases, settings: Settings, chunk: Chunk) -> dict[str, Continuum]:
    """Each is at the redshift that the basis finds, if that is sure and near the spectrum's own."""
    spectra = [each for each in chunk.prepared(settings, CLEANED) if each.z > 0]
    native, continua = settings.fitting.model_copy(update={"engine": "native"}), {}
    for own in found.sets:
        (low, high), (lowest, highest) = own.basis.z_range, reach_of(own.basis.z_range)
        near = [each for each in spectra if found.at(each.z) is own and lowest <= each.z <= highest]
        redshifts = {each.id: each.z for each in near}
        for fit in fit_spectra([each for each in near if low < each.z < high], own.basis, native):
            if not fit.doubts and abs(velocity_offset(fit.z, redshifts[fit.id])) < CATASTROPHIC:
                redshifts[fit.id] = fit.z
        for each in near:
            if continuum := predict_continuum(each, own.full, redshifts[each.id]):
                continua[each.id] = continuum
    return continua


def _rows(found: Bases, settings: Settings, dtype: np.dtype, chunk: Chunk) -> np.ndarray:
    continua = _continua(found, settings, chunk)
    rows = np.empty(len(continua), dtype)
    rows["CONTINUUM"] = rows["ERROR"] = np.nan
    for row, (name, continuum) in zip(rows, sorted(continua.items()), strict=True):
        own = chunk.spectra[name].grid
        source, target = own.slice_of(GRID), GRID.slice_of(own)
        row["ID"], row["Z"] = _ascii([name])[0], continuum.z
        row["CONTINUUM"][target], row["ERROR"][target] = (
            continuum.flux[source],
            continuum.error[source],
        )
    return rows


def _ascii(ids: list[str]) -> np.ndarray:
    return np.char.encode(ids, "ascii", "backslashreplace")


@contextmanager
def _appendable(path: Path) -> Iterator[fitsio.FITS]:
    """fitsio can append rows, but reads brackets in a file's name as a syntax of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft.fits")
        with fitsio.FITS(draft, "rw") as file:
            yield file
        shutil.move(draft, path)
