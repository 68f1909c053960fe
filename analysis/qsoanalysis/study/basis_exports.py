"""The `basis`, `archetypes` and `fits` exports."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from qsoanalysis.eigenspectra import redrock_files
from qsoanalysis.eigenspectra.archetypes import Archetypes, extrapolate
from qsoanalysis.eigenspectra.training import STUDY, Eigenspectra
from qsoanalysis.errors import InputError
from qsoanalysis.study.basis import bases, spectrum_of
from qsoanalysis.study.exports import Filters
from qsoanalysis.study.fits import fits

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis


def archetypes_of(analysis: "Analysis", found: Eigenspectra) -> Archetypes:
    """The model of each library entry at this set's redshifts, over all its wavelengths."""
    spectra = [spectrum_of(analysis, entry) for entry in analysis.library.included]
    served = [each for each in spectra if analysis.stage(bases).at(each.z) is found]
    return extrapolate(served, found.basis)


def write_basis(analysis: "Analysis", path: Path, _: Filters) -> None:
    redrock_files.write_template(_only_set(analysis).basis, path, provenance_of(analysis))


def write_archetypes(analysis: "Analysis", path: Path, _: Filters) -> None:
    archetypes = archetypes_of(analysis, _only_set(analysis))
    if not archetypes.ids:
        raise InputError("The study's library is empty, so it has no archetypes.")
    redrock_files.write_archetypes(archetypes, path, provenance_of(analysis))


def write_templates(analysis: "Analysis", folder: Path, _: Filters) -> None:
    """Every basis and its archetypes, under the names that redrock looks for in a folder."""
    for found in analysis.stage(bases).required():
        name = "-".join(filter(None, ["QSO", found.basis.subtype, "qsoviz.fits"]))
        provenance = provenance_of(analysis)
        redrock_files.write_template(found.basis, folder / f"rrtemplate-{name}", provenance)
        if (archetypes := archetypes_of(analysis, found)).ids:
            redrock_files.write_archetypes(archetypes, folder / f"rrarchetype-{name}", provenance)


def fits_table(analysis: "Analysis", _: Filters) -> pd.DataFrame:
    table = analysis.stage(fits).table.drop(columns=["model", "variant"])
    table["basis"] = table["basis"].replace(STUDY, analysis.folder.resolve().name)
    first = ["id", "basis", "z", "z_err", "chi2", "n_pixels", "delta_chi2", "warning"]
    return table[[*first, *table.columns.drop(first)]]


def _only_set(analysis: "Analysis") -> Eigenspectra:
    first, *others = analysis.stage(bases).required()
    if others:
        raise InputError(
            "This study has bases for low and high redshift, and a redrock file holds one; "
            "export `templates`, a folder with both."
        )
    return first


def provenance_of(analysis: "Analysis") -> redrock_files.Provenance:
    return redrock_files.Provenance(analysis.fingerprint, analysis.contents.simulated)
