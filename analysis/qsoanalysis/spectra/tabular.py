"""Spectra in plain tables, as text or FITS: wavelength, flux, and an error, variance or ivar."""

import re
from collections.abc import Mapping
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from astropy import units

from qsoanalysis.arrays import Floats
from qsoanalysis.errors import InputError
from qsoanalysis.spectra import limits
from qsoanalysis.spectra.cells import numbers, row_error
from qsoanalysis.spectra.convert import from_arrays
from qsoanalysis.spectra.delimited import Layout, find_data
from qsoanalysis.spectra.facts import known_facts
from qsoanalysis.spectra.files import plain_name
from qsoanalysis.spectra.ids import canonical_id
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.spectra.tables import MissingColumnsError, read_table

WAVELENGTH = ("wavelength", "wave", "lambda", "lam", "wl", "wav", "λ", "spectral_axis", "loglam")
FLUX = ("flux", "flam", "f_lambda", "flux_density", "spec")
IVAR = ("ivar", "invvar", "inverse_variance", "flux_ivar")
ERROR = ("error", "err", "sigma", "noise", "uncertainty", "flux_err", "flux_error", "e_flux")
VARIANCE = ("variance", "var")
NO_SPECTRUM = "it holds no spectrum, having no columns of wavelength, flux and error."
UNNAMED = "unnamed_error"
DEREDDENED = re.compile(r"(?<![a-z])(?<!no[-_])(?<!not[-_])(?<!non[-_])dered", re.IGNORECASE)
_KEYWORDS = {"z": ("Z", "REDSHIFT"), "ra": ("RA",), "dec": ("DEC",), "ebv": ("EBV",)}
_NUMBER = r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?"


def read_tabular(path: Path, header: Mapping[str, Any]) -> Spectrum:
    """The spectrum in a table. `header` holds the keywords of a FITS file."""
    table = _table(path)
    axis, flux, noise = (
        next((name for name in names if name in table), "")
        for names in (WAVELENGTH, FLUX, (*IVAR, *ERROR, *VARIANCE, UNNAMED))
    )
    if not noise:
        raise InputError(f"{path.name}: it has no column named error, ivar or variance.")
    wavelength = numbers(table, axis)
    for row in table.index[~np.isfinite(wavelength)]:
        raise row_error(table, row, "the wavelength is missing")
    power = -0.5 if noise in IVAR else 0.5 if noise in VARIANCE else 1
    with np.errstate(all="ignore"):
        error = _with_unit(table, noise) ** power
        wavelength = 10**wavelength if axis == "loglam" else _with_unit(table, axis)
    if noise == UNNAMED and _is_an_ivar(numbers(table, flux), error):
        raise InputError(
            f"{path.name}: its third column looks like an ivar, where an error is expected; "
            "name the columns in a first line such as 'wavelength flux ivar'."
        )
    return from_arrays(
        canonical_id(_stem(path)),
        wavelength,
        _with_unit(table, flux),
        error=error,
        file=path.name,
        dereddened=header.get("DERED") is True or bool(DEREDDENED.search(path.name)),
        **_header_facts(header),
    )


def _table(path: Path) -> pd.DataFrame:
    try:
        return read_table(
            path,
            key_columns=[(axis, flux) for axis in WAVELENGTH for flux in FLUX],
            columns={*WAVELENGTH, *FLUX, *IVAR, *ERROR, *VARIANCE, UNNAMED},
            headerless=_three_columns,
            limit=limits.SPECTRUM,
        )
    except MissingColumnsError:
        raise InputError(f"{path.name}: {NO_SPECTRUM}") from None


def _three_columns(text: str) -> Layout | None:
    """Numbers with no header. Under a header with other names they could be anything."""
    layout = find_data(text, ["wavelength", "flux", UNNAMED], _NUMBER)
    if layout is None:
        return None
    above = [line for line in text[:100_000].splitlines()[: layout.first_row - 1] if line.strip()]
    if not above or above[-1].startswith(("#", "```")):
        return layout
    titles = above[-1].split(layout.separator.strip() or None)
    return None if sum(map(bool, titles)) == len(layout.titles) else layout


def _stem(path: Path) -> str:
    name = plain_name(path)
    return name.name if name.suffix[1:2].isdigit() else name.stem  # J1234+56.7 has no suffix


def _with_unit(table: pd.DataFrame, column: str) -> Any:
    """A wavelength's unit must be understood. A flux can do without, since it is scaled later."""
    values, text = numbers(table, column), table.attrs["units"].get(column, "")
    if re.fullmatch(r"(A|AA|Å|ang|angstroms?)?", text, re.IGNORECASE):
        return values
    unit = units.Unit(re.sub(r"^([µμ]m|microns)$", "um", text), parse_strict="silent")
    if column in WAVELENGTH and not unit.is_equivalent(units.AA, units.spectral()):
        raise InputError(f"{table.attrs['file']}: {text!r} is not a unit of wavelength.")
    return values if isinstance(unit, units.UnrecognizedUnit) else values * unit


def _is_an_ivar(flux: Floats, column: Floats) -> bool:
    """Whether the scatter from pixel to pixel fits the column as an ivar and not as an error."""
    good = np.isfinite(flux) & np.isfinite(column) & (column > 0)
    if good.sum() < 100:
        return False
    flux, column = flux[good], column[good][2:-2]
    scatter = np.abs(2 * flux[2:-2] - flux[:-4] - flux[4:]) * 1.483 / np.sqrt(6)  # Stoehr 2008
    as_error, as_ivar = np.median(scatter / column), np.median(scatter * np.sqrt(column))
    return 0.7 < as_ivar < 1.3 and not 0.5 < as_error < 2


def _header_facts(header: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for fact, keywords in _KEYWORDS.items():
        given = (header.get(keyword) for keyword in keywords)
        values[fact] = next((value for value in given if type(value) in (int, float)), nan)
    return known_facts(values, "file")
