"""Read and write the tables that users handle: catalogues, id lists, verdicts and exports.

Text survives `write_table` and `read_table` unchanged. In CSV, an apostrophe goes before anything
that a spreadsheet would run as a formula. In FITS, which holds only ASCII, the rest is escaped
with backslashes.
"""

import io
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.io import fits, votable
from astropy.table import Table
from pyarrow import csv

from qsoanalysis.errors import InputError, naming
from qsoanalysis.spectra import delimited, limits
from qsoanalysis.spectra.cells import ID_KEYS, texts
from qsoanalysis.spectra.delimited import Keys, Layout, column_name, has_key
from qsoanalysis.spectra.files import (
    FITS_START,
    FITS_SUFFIXES,
    first_bytes,
    open_fits,
    read_text,
)

ESCAPED = "TEXTESC"  # FITS keyword: the text columns hold backslash escapes
_FORMULA = r"'*[-=+@\s＝＋－＠]"
_FORMULA_OR_REMARK = rf"{_FORMULA}|'*(?:#|```)"
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


class MissingColumnsError(InputError):
    """The file is sound, but it is not the kind of table that was asked for."""


def read_table(
    path: str | Path,
    *,
    key_columns: Keys = ID_KEYS,
    columns: Collection[str] | None = None,
    headerless: Callable[[str], Layout | None] | None = None,
    limit: limits.TableLimit = limits.TABLE,
) -> pd.DataFrame:
    """A CSV, TSV, FITS, Parquet, ECSV or VOTable file, known by its content.

    The table must have one of the sets in `key_columns`, and only `columns` are loaded if they are
    given. Names are lower case, with `_` between words; element 3 of a vector is `name[3]`. The
    index counts rows as the user sees them. Cells of a text file stay text: see `cells`.
    `headerless` is asked for the layout of a text file in which no header is found.
    """
    path = Path(path)
    with naming(path):
        start = first_bytes(path, 2000)
        if start.startswith(FITS_START):
            table = _read_fits(path, key_columns, columns)
        elif start.startswith(b"PAR1"):
            table = _read_parquet(path, columns)
        elif b"<VOTABLE" in start:
            table = _read_votable(path, columns)
        else:
            text = read_text(path, limit.text_bytes)
            limits.check_count(path.name, max(map(text.count, "\r\n")), limit.rows, "rows")
            table = _read_text(path, text, key_columns, columns, headerless)
    if not has_key(table.columns, key_columns):
        raise _missing(path, key_columns)
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f"{path.name}: two columns are named {name}.")
    table.attrs["file"] = path.name
    return table


def _missing(path: Path, keys: Keys) -> MissingColumnsError:
    by_length = {len(key): " + ".join(key) for key in reversed(keys)}  # one spelling of each
    wanted = ", or ".join(by_length[length] for length in sorted(by_length))
    return MissingColumnsError(f"{path.name}: it has no header with the columns {wanted}.")


def _read_text(
    path: Path,
    text: str,
    keys: Keys,
    columns: Collection[str] | None,
    headerless: Callable[[str], Layout | None] | None,
) -> pd.DataFrame:
    if text.startswith("# %ECSV"):
        return _from_astropy(Table.read(text.splitlines(), format="ascii.ecsv"), columns)
    layout = delimited.find_header(text, keys) or (headerless and headerless(text))
    if not layout:
        raise _missing(path, keys)
    table = delimited.parse(path.name, text, layout, columns)
    if "'" not in text:
        return table
    first = column_name(layout.titles[0])
    for at, name in enumerate(table):
        guard = re.compile(rf"^'(?={_FORMULA_OR_REMARK if name == first else _FORMULA})")
        table.iloc[:, at] = [guard.sub("", cell) for cell in table.iloc[:, at]]
    return table


def _read_fits(path: Path, keys: Keys, columns: Collection[str] | None) -> pd.DataFrame:
    with open_fits(path, limits.BINARY_TABLE_BYTES) as hdus:
        for hdu in hdus:
            is_table = isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
            if is_table and has_key([column_name(name) for name in hdu.columns.names], keys):
                limits.check_count(path.name, hdu.header["NAXIS2"], limits.TABLE.rows, "rows")
                wanted = [each for each in hdu.columns if _wanted(each.name, columns)]
                arrays = [(each.name, _fits_cells(hdu, each), each.unit) for each in wanted]
                return _frame(arrays)
    raise _missing(path, keys)


def _fits_cells(hdu: fits.BinTableHDU, column: fits.Column) -> np.ndarray:
    cells = np.asarray(hdu.data[column.name])
    if cells.dtype.kind in "SU":
        encoding = "unicode_escape" if hdu.header.get(ESCAPED) else "utf-8"
        decoded = [cell.rstrip().decode(encoding, "replace") for cell in cells.astype("S").flat]
        return np.array(decoded, object).reshape(cells.shape)
    return cells if column.null is None else np.ma.masked_equal(cells, column.null)


def _read_parquet(path: Path, columns: Collection[str] | None) -> pd.DataFrame:
    limits.check_size(path, limits.BINARY_TABLE_BYTES)
    with pq.ParquetFile(path) as file:
        limits.check_count(path.name, file.metadata.num_rows, limits.TABLE.rows, "rows")
        table = file.read([name for name in file.schema_arrow.names if _wanted(name, columns)])
    arrays = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells = column.to_pandas(integer_object_nulls=True).to_numpy()
        if cells.size and isinstance(cells[0], np.ndarray) and len(set(map(np.shape, cells))) == 1:
            cells = np.stack(cells)
        elif cells.size and isinstance(cells[0], bytes):
            cells = column.cast("string").to_numpy()
        arrays.append((name, cells, None))
    return _frame(arrays)


def _read_votable(path: Path, columns: Collection[str] | None) -> pd.DataFrame:
    text = read_text(path, limits.TABLE.text_bytes)
    if re.search(r"<(\w+:)?STREAM[^>]*href", text):
        raise InputError(f"{path.name}: its rows are kept at another address, which isn't opened.")
    with limits.open_bytes(path) as file:
        table = votable.parse(io.BytesIO(file.read()), verify="ignore").get_first_table()
    return _from_astropy(table.to_table(use_names_over_ids=True), columns)


def _wanted(title: str, columns: Collection[str] | None) -> bool:
    return columns is None or column_name(title) in columns


def _from_astropy(table: Table, columns: Collection[str] | None) -> pd.DataFrame:
    wanted = [each for each in table.itercols() if _wanted(each.name, columns)]
    return _frame([(each.name, each.data, each.unit) for each in wanted])


def _frame(arrays: Sequence[tuple[str, np.ndarray, object]]) -> pd.DataFrame:
    """A table from titles, cells and units, with a column for each element of a vector."""
    if arrays and all(cells.ndim == 2 and len(cells) == 1 for _, cells, _ in arrays):
        arrays = [(title, cells[0], unit) for title, cells, unit in arrays]  # one row of arrays
    series = []
    for title, cells, _ in arrays:
        name = column_name(title)
        if cells.ndim == 1:
            series.append(_series(name, cells))
        elif cells.ndim == 2 and cells.shape[1] <= limits.VECTOR_LENGTH:
            series += [_series(f"{name}[{at}]", each) for at, each in enumerate(cells.T)]
    frame = pd.concat(series, axis=1) if series else pd.DataFrame()
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    frame.attrs = {"units": {column_name(title): str(unit) for title, _, unit in arrays if unit}}
    return frame


def _series(name: str, cells: np.ndarray) -> pd.Series:
    values = np.array(np.ma.getdata(cells), cells.dtype.newbyteorder("="))
    if np.ma.is_masked(cells):
        # Integers must not pass through floats, which would round a TARGETID.
        values = values if values.dtype.kind == "f" else values.astype(object)
        values[np.ma.getmaskarray(cells)] = np.nan
    return pd.Series(values, name=name, dtype=values.dtype if values.dtype.kind != "U" else object)


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write CSV, FITS or Parquet, as the suffix says."""
    write = _writer(Path(path).name)
    with Path(path).open("wb") as file:
        write(table, file)


def table_bytes(table: pd.DataFrame, name: str = "table.csv") -> bytes:
    """The content of a table file with this name."""
    _writer(name)(table, content := io.BytesIO())
    return content.getvalue()


def _writer(name: str) -> Callable[[pd.DataFrame, BinaryIO], None]:
    suffix = Path(name).suffix.lower()
    if suffix == ".csv":
        return _write_csv
    if suffix == ".parquet":
        return lambda table, file: table.to_parquet(file, index=False)
    if suffix not in FITS_SUFFIXES:
        raise InputError(f"{name}: a table's name must end in .csv, .fits or .parquet.")
    return lambda table, file: fits.HDUList([fits.PrimaryHDU(), table_hdu(table)]).writeto(file)


def table_hdu(table: pd.DataFrame, name: str = "") -> fits.BinTableHDU:
    """A table as a FITS extension."""
    escaped = to_astropy(table, _fits_text)
    hdu = fits.table_to_hdu(escaped, character_as_bytes=True)
    hdu.header[ESCAPED] = (True, "text outside ASCII has backslash escapes")
    if name:
        hdu.name = name
    return hdu


def to_astropy(table: pd.DataFrame, text: Callable[[str], str] = str) -> Table:
    """Any of QSOViz's tables as an Astropy table; `text` is applied to each cell of text."""
    words = {name: [text(cell) for cell in texts(table, name)] for name in _text_columns(table)}
    others = Table.from_pandas(table.drop(columns=list(words)))
    columns = [np.array(words[name], str) if name in words else others[name] for name in table]
    return Table(columns, names=list(table))


def _fits_text(cell: str) -> str:
    # FITS drops spaces at the end of a cell.
    return re.sub(r" $", r"\\x20", cell.encode("unicode_escape").decode())


def _write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Arrow is ten times faster than pandas. It quotes all text or none."""
    columns, quoted, text_columns = {}, False, _text_columns(table)
    for name, cells in table.items():
        if name in text_columns:
            risky = re.compile(_FORMULA_OR_REMARK if name == table.columns[0] else _FORMULA)
            codes, distinct = cells.astype(str).fillna("").factorize()
            words = [f"'{each}" if risky.match(each) else each for each in distinct.tolist()]
            column = pa.array([each or None for each in words], pa.string()).take(codes)
            quoted = quoted or bool(_NEEDS_QUOTES.search("".join(words)))
        elif (column := pa.array(cells, from_pandas=True)).type == pa.bool_():
            column = pa.array(["False", "True"]).take(column.cast(pa.int8()))
        columns[str(name)] = column
    options = csv.WriteOptions(
        eol="\r\n",
        quoting_style="needed" if quoted else "none",
        quoting_header="needed" if _NEEDS_QUOTES.search("".join(columns)) else "none",
    )
    csv.write_csv(pa.table(columns), file, options)


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
