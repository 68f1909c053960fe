"""Ids, numbers and text from the columns of a table that `read_table` has read."""

import re
import unicodedata
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from qsoanalysis.arrays import Floats
from qsoanalysis.errors import InputError
from qsoanalysis.spectra.ids import canonical_id, sdss_id

NAME_COLUMNS = ("id", "targetid", "target_id")
FIBER_COLUMNS = [
    (plate, mjd, fiber)
    for plate in ("plate", "plateid")
    for mjd in ("mjd", "smjd")
    for fiber in ("fiberid", "fiber_id", "fiber", "fibreid", "fibre")
]
ID_KEYS = (*((name,) for name in NAME_COLUMNS), *FIBER_COLUMNS)

BLANKS = frozenset(["", "-", "--", "...", "n/a", "#n/a", "na", "nan", "none", "null"])
SPREADSHEET_DIGITS = 15
_THROUGH_A_FLOAT = re.compile(r"\d(?:[.,]\d+)?[eE]\+?[1-9]\d|\d{16,}[.,]0+")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def row_error(table: pd.DataFrame, row: Hashable, problem: str) -> InputError:
    """An error that names the file and the row; `row` is a label of the table's index."""
    return InputError(f"{table.attrs.get('file', 'table')}: in row {row}, {problem}.")


def texts(table: pd.DataFrame, column: str) -> list[str]:
    """A column as text; empty where the cell is, or if the table has no such column."""
    if column not in table:
        return [""] * len(table)
    cells = table[column]
    pairs = zip(cells.tolist(), cells.isna().tolist(), strict=True)
    return ["" if blank else str(cell) for cell, blank in pairs]


def numbers(table: pd.DataFrame, column: str) -> Floats:
    """A column as float64; NaN where the cell is blank, or if the table has no such column."""
    if column not in table:
        return np.full(len(table), np.nan)
    try:
        return table[column].to_numpy(np.float64, na_value=np.nan, copy=True)
    except (TypeError, ValueError):
        cells = [_tidied(cell) for cell in texts(table, column)]
    decimal_comma = _has_decimal_commas(cells, table.attrs.get("separator"))
    values = np.empty(len(cells))
    for at, cell in enumerate(cells):
        try:
            values[at] = float(cell.replace(",", ".") if decimal_comma else cell)
        except ValueError:
            problem = f"{column} is {cell[:40]!r}, which is not a plain number such as 1234.5"
            raise row_error(table, table.index[at], problem) from None
    return values


def _tidied(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").strip()
    return "nan" if cell.lower() in BLANKS else cell


def _has_decimal_commas(cells: list[str], separator: str | None) -> bool:
    """1,234 alone could be either; a semicolon file, or one cell like 0,5, settles it."""
    if any("." in cell for cell in cells):
        return False
    certain = ("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
    return separator == ";" or any(certain)


def table_ids(table: pd.DataFrame, known: Collection[str] | None = None) -> list[str]:
    """Each row's spectrum, from `id`, else `targetid`, else `plate`, `mjd` and `fiberid`.

    A row that names none is refused, and so is an id that a spreadsheet has rounded. Give the
    `known` ids where there are any: they show up rounding even in a table of one row.
    """
    choices = zip([""] * len(table), *id_columns(table, known), strict=True)
    ids = [next(filter(None, choice), "") for choice in choices]
    if "" in ids:
        raise row_error(table, table.index[ids.index("")], "no spectrum is named")
    return ids


def id_columns(table: pd.DataFrame, known: Collection[str] | None = None) -> list[list[str]]:
    """Every way in which the table names its spectra. A cell that names none is empty."""
    columns = [_names(table, column, known) for column in NAME_COLUMNS if column in table]
    key = next((key for key in FIBER_COLUMNS if set(key) <= set(table)), None)
    if key:
        # DR7Q has several dates, of which SMJD is the spectrum's.
        key = (key[0], "smjd", key[2]) if "smjd" in table else key
        parts = zip(*(_whole_numbers(table, column) for column in key), strict=True)
        columns.append([sdss_id(*part) if min(part) >= 0 else "" for part in parts])
    return columns


def _whole_numbers(table: pd.DataFrame, column: str) -> list[int]:
    values = np.nan_to_num(numbers(table, column), nan=-1, posinf=0.5, neginf=0.5)
    for at in np.flatnonzero((values % 1 != 0) | (np.abs(values) > 1e15))[:1]:
        problem = f"{column} is {table[column].iloc[at]}, which is not a whole number"
        raise row_error(table, table.index[at], problem)
    return values.astype(np.int64).tolist()


def _names(table: pd.DataFrame, column: str, known: Collection[str] | None) -> list[str]:
    names = [canonical_id(cell) for cell in texts(table, column)]
    if table[column].dtype.kind == "f":
        names = [re.sub(r"^(\d{1,15})\.0$", r"\1", name) for name in names]
    if (at := _first_rounded(names, known)) is not None:
        raise row_error(
            table,
            table.index[at],
            f"the id {names[at]} was rounded, as spreadsheets do to long numbers; "
            f"open the original again with the {column} column as text",
        )
    return names


def _first_rounded(names: list[str], known: Collection[str] | None) -> int | None:
    long = {name for name in names if len(name) > SPREADSHEET_DIGITS and name.isdigit()}
    zeroed = {name for name in long if not name[SPREADSHEET_DIGITS:].strip("0")}
    # One true TARGETID in a hundred ends in 00, so a zeroed end alone proves nothing.
    if not (len(zeroed) > 1 and zeroed == long):
        zeroed = set() if known is None else {name for name in zeroed if name not in known}
    for at, name in enumerate(names):
        if name in zeroed or (_THROUGH_A_FLOAT.fullmatch(name) and name not in (known or ())):
            return at
    return None
