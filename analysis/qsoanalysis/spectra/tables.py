"""Read and write the tables that users handle: catalogues, id lists, verdicts and exports.

Text survives `write_table` and `read_table` unchanged. In CSV, an apostrophe goes before anything
that a spreadsheet would run as a formula. In FITS, which holds only ASCII, the rest is escaped
with backslashes.
"""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.io import fits

from qsoanalysis.errors import InputError, naming
from qsoanalysis.spectra import delimited, limits
from qsoanalysis.spectra.cells import ID_KEYS, texts
from qsoanalysis.spectra.delimited import Keys, Layout, column_name, column_names, has_key
from qsoanalysis.spectra.files import FITS_START, FITS_SUFFIXES, ZIP_START, first_bytes, open_fits
from qsoanalysis.spectra.folders import as_text, stamp, whole_path
from qsoanalysis.spectra.limits import read_text

if TYPE_CHECKING:  # it is slow to import, and most files don't need it
    from astropy.table import Table

ESCAPED = "TEXTESC"  # FITS keyword: the text columns hold backslash escapes
UNFOLDED_ROW = "[row]"  # the column that says which row of arrays a row came from
BANDS = 5  # of the `rows` that are asked for, longer vectors are passed over
CSV_ROWS = 10_000  # written at a time
_FORMULA = r"'*[-=+@\s＝＋－＠]"
_FORMULA_OR_REMARK = rf"{_FORMULA}|'*(?:#|```)"
_ASTROPY_FORMATS = {
    "ascii.ecsv": re.compile(r"\A# %ECSV"),
    "ascii.ipac": re.compile(r"^(\| *(double|float|real|int|long|char|[dfric]) *)+\|\s*$", re.M),
    "ascii.cds": re.compile(r"^Byte-by-byte Description", re.MULTILINE),  # the journals' own
}


class MissingColumnsError(InputError):
    """The file is sound, but it is not the kind of table that was asked for."""


@dataclass(frozen=True)
class _Wanted:
    keys: Keys = ()
    columns: Collection[str] | None = None
    rows: Sequence[int] | None = None
    unfold: bool = False

    def among(self, titles: Sequence[str]) -> list[tuple[int, str]]:
        """The places and names of the columns to load."""
        names = enumerate(column_names(titles))
        return [(at, name) for at, name in names if self.columns is None or name in self.columns]

    @property
    def places(self) -> Any:
        return slice(None) if self.rows is None else np.array(self.rows, int) - 1


def read_table(
    path: str | Path,
    *,
    key_columns: Keys = ID_KEYS,
    columns: Collection[str] | None = None,
    rows: Collection[int] | None = None,
    headerless: Callable[[str], Layout | None] | None = None,
    limit: limits.TableLimit = limits.TABLE,
    unfold: bool = False,
) -> pd.DataFrame:
    """A CSV, TSV, FITS, Parquet, ECSV, VOTable or .xlsx file, known by its content.

    The table must have one of the sets in `key_columns`, and only `columns` and `rows` are loaded
    if they are given. Names are lower case, with `_` between words; element 3 of a vector is
    `name[3]`, unless `unfold` makes each element a row. The index counts rows as the user sees
    them. Cells of a text file stay text: see `cells`. `headerless` is asked for the layout of a
    text file in which no header is found.
    """
    path = Path(path)
    wanted = _Wanted(key_columns, columns, None if rows is None else sorted(rows), unfold)
    when = stamp(path)
    with naming(path):
        start = first_bytes(path, 2000)
        if start.startswith(FITS_START):
            table = _read_fits(path, wanted)
        elif start.startswith(b"PAR1"):
            table = _read_parquet(path, wanted)
        elif b"<VOTABLE" in start:
            table = _read_votable(path, wanted)
        elif start.startswith(ZIP_START):
            with closing(_sheets(path, limit)) as sheets:
                table = _read_text(path, sheets, wanted, headerless, limit)
        else:
            table = _read_text(path, [read_text(path, limit.text_bytes)], wanted, headerless, limit)
    if table.attrs.get("has_header", True) and not has_key(table.columns, key_columns):
        raise _missing(path, key_columns)
    for name in table.columns[table.columns.duplicated()] if rows is None else ():
        raise InputError(f"{path.name}: two columns are named {name}.")
    table.attrs |= {"file": as_text(path.name), "path": as_text(whole_path(path)), "stamp": when}
    return table


def _missing(path: Path, keys: Keys) -> MissingColumnsError:
    # One spelling of each length of key is enough.
    by_length = {} if callable(keys) else {len(key): " + ".join(key) for key in reversed(keys)}
    wanted = ", or ".join(by_length[length] for length in sorted(by_length)) or "that are needed"
    return MissingColumnsError(f"{path.name}: it has no header with the columns {wanted}.")


def _read_text(
    path: Path,
    sheets: Iterable[str],
    wanted: _Wanted,
    headerless: Callable[[str], Layout | None] | None,
    limit: limits.TableLimit,
) -> pd.DataFrame:
    for text in sheets:
        limits.check_count(path.name, max(map(text.count, "\r\n")), limit.rows, "rows")
        for name, sign in _ASTROPY_FORMATS.items():
            if sign.search(text, endpos=delimited.REMARKS):
                return _read_by_astropy(text.splitlines(), name, wanted)
        header = delimited.find_header(text, wanted.keys)
        if layout := header or (headerless and headerless(text)):
            break
    else:
        raise _missing(path, wanted.keys)
    rows = None if wanted.rows is None else set(wanted.rows)
    table = delimited.parse(path.name, text, layout, wanted.columns, rows)
    table.attrs["has_header"] = bool(header)
    if "'" not in text:
        return table
    first = column_name(layout.titles[0])
    for at, name in enumerate(table):
        guard = re.compile(rf"^'(?={_FORMULA_OR_REMARK if name == first else _FORMULA})")
        table.iloc[:, at] = [guard.sub("", cell) for cell in table.iloc[:, at]]
    return table


def _sheets(path: Path, limit: limits.TableLimit) -> Any:
    """Each sheet of a workbook as CSV, so that it may have a title and remarks as text may."""
    import openpyxl  # slow to import

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_count(path.name, size, limit.text_bytes, "bytes when it is unpacked")
    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs write wrong ones
            csv.writer(text := io.StringIO()).writerows(sheet.iter_rows(values_only=True))
            yield text.getvalue()


def _read_fits(path: Path, wanted: _Wanted) -> pd.DataFrame:
    with open_fits(path, limits.BINARY_TABLE_BYTES) as hdus:
        for hdu in hdus:
            is_table = isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
            if is_table and has_key(column_names(hdu.columns.names), wanted.keys):
                return _table_in(path, hdu, wanted)
    raise _missing(path, wanted.keys)


def table_in(path: Path, hdu: fits.BinTableHDU, *, unfold: bool = False) -> pd.DataFrame:
    """One table of an open FITS file, as `read_table` would give it."""
    return _table_in(path, hdu, _Wanted(unfold=unfold))


def _table_in(path: Path, hdu: fits.BinTableHDU, wanted: _Wanted) -> pd.DataFrame:
    limits.check_count(path.name, hdu.header["NAXIS2"], limits.TABLE.rows, "rows")
    chosen = wanted.among(hdu.columns.names)
    arrays = [(name, _fits_cells(hdu, at, wanted), hdu.columns[at].unit) for at, name in chosen]
    table = _frame(arrays, wanted)
    table.attrs |= {
        "file": path.name,
        "places": {name: at + 1 for at, name in chosen},
        "notes": {
            name: f"{hdu.header.comments[f'TTYPE{at + 1}']} {hdu.header.get(f'TCOMM{at + 1}', '')}"
            for at, name in chosen
        },
    }
    return table


def _fits_cells(hdu: fits.BinTableHDU, at: int, wanted: _Wanted) -> np.ndarray:
    cells, null = np.asarray(hdu.data.field(at))[wanted.places], hdu.columns[at].null
    if cells.dtype.kind in "SU":
        encoding = "unicode_escape" if hdu.header.get(ESCAPED) else "utf-8"
        decoded = [cell.rstrip().decode(encoding, "replace") for cell in cells.astype("S").flat]
        return np.array(decoded, object).reshape(cells.shape)
    return cells if null is None else np.ma.masked_equal(cells, null)


def _read_parquet(path: Path, wanted: _Wanted) -> pd.DataFrame:
    limits.check_size(path, limits.BINARY_TABLE_BYTES)
    with pq.ParquetFile(path) as file:
        limits.check_count(path.name, file.metadata.num_rows, limits.TABLE.rows, "rows")
        if wanted.unfold and b"table_meta_yaml" in (file.schema_arrow.metadata or {}):
            return _read_by_astropy(path, "parquet", wanted)  # with its units
        titles = file.schema_arrow.names
        arrays = [
            (name, _arrow_cells(file.read([titles[at]])[0], wanted), None)
            for at, name in wanted.among(titles)
        ]
    return _frame(arrays, wanted)


def _arrow_cells(column: Any, wanted: _Wanted) -> np.ndarray:
    column = column if wanted.rows is None else column.take(wanted.places)
    cells = column.to_pandas(integer_object_nulls=True).to_numpy()
    if cells.size and isinstance(cells[0], np.ndarray) and len(set(map(np.shape, cells))) == 1:
        return np.stack(cells)
    return column.cast("string").to_numpy() if cells.size and isinstance(cells[0], bytes) else cells


def _read_votable(path: Path, wanted: _Wanted) -> pd.DataFrame:
    from astropy.io import votable

    text = read_text(path, limits.TABLE.text_bytes)
    if re.search(r"<(\w+:)?STREAM[^>]*href", text):
        raise InputError(f"{path.name}: its rows are kept at another address, which isn't opened.")
    with limits.open_bytes(path) as file:
        table = votable.parse(io.BytesIO(file.read()), verify="ignore").get_first_table()
    return _from_astropy(table.to_table(use_names_over_ids=True), wanted)


def _read_by_astropy(source: Path | list[str], kind: str, wanted: _Wanted) -> pd.DataFrame:
    from astropy.table import Table

    return _from_astropy(Table.read(source, format=kind), wanted)


def _from_astropy(table: "Table", wanted: _Wanted) -> pd.DataFrame:
    chosen = [(name, table.columns[at]) for at, name in wanted.among(table.colnames)]
    frame = _frame([(name, each.data[wanted.places], each.unit) for name, each in chosen], wanted)
    frame.attrs |= {
        "keywords": {str(key).upper(): value for key, value in table.meta.items()},
        "remarks": "\n".join(map(str, table.meta.get("comments", ()))),
        "notes": {
            name: f"{each.description or ''} {'air' * ('obs.atmos' in each.meta.get('ucd', ''))}"
            for name, each in chosen
        },
    }
    return frame


Arrays = Sequence[tuple[str, np.ndarray, object]]
"""The name, cells and unit of each column."""


def frame_of(arrays: Arrays) -> pd.DataFrame:
    """Arrays of one length as a table such as `read_table` gives."""
    return _frame(arrays, _Wanted())


def _frame(arrays: Arrays, wanted: _Wanted) -> pd.DataFrame:
    """A table with a column for each element of a vector."""
    arrays = list(_unfolded(arrays)) if wanted.unfold else arrays
    longest = limits.VECTOR_LENGTH if wanted.rows is None else BANDS
    series = []
    for name, cells, _ in arrays:
        if cells.ndim == 1:
            series.append(_series(name, cells))
        elif cells.ndim == 2 and cells.shape[1] <= longest:
            series += [_series(f"{name}[{at}]", each) for at, each in enumerate(cells.T)]
    frame = pd.concat(series, axis=1) if series else pd.DataFrame()
    frame.index = pd.RangeIndex(1, len(frame) + 1) if wanted.rows is None else pd.Index(wanted.rows)
    frame.attrs = {
        "units": {name: str(unit) for name, _, unit in arrays if unit},
        "is_text": {each.name: pd.api.types.infer_dtype(each) == "string" for each in series},
    }
    return frame


def _unfolded(arrays: Arrays) -> Iterator[tuple[str, np.ndarray, object]]:
    """Where each row holds a whole spectrum in arrays, a row for each pixel instead."""

    def lengths(cells: np.ndarray) -> np.ndarray:
        if cells.ndim == 1 and cells.size and isinstance(cells[0], np.ndarray):
            return np.array([np.size(cell) for cell in cells])
        return np.full(len(cells), np.prod(cells.shape[1:], dtype=int))

    sizes = [lengths(cells) for _, cells, _ in arrays]
    longest = max(sizes, key=np.sum, default=np.ones(0, int))
    if len(longest) != 1 and longest.max(initial=0) <= limits.VECTOR_LENGTH:
        yield from arrays
        return
    for (name, cells, unit), size in zip(arrays, sizes, strict=True):
        if np.array_equal(size, longest):
            is_ragged = cells.ndim == 1 and isinstance(cells[0], np.ndarray)
            yield name, np.concatenate(list(cells)) if is_ragged else cells.ravel(), unit
        elif (size == 1).all():
            yield name, cells.ravel().repeat(longest), unit
    yield UNFOLDED_ROW, np.arange(1, len(longest) + 1).repeat(longest), None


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


def to_astropy(table: pd.DataFrame, text: Callable[[str], str] = str) -> "Table":
    """Any of QSOViz's tables as an Astropy table with the same rows and columns, and no units.

    The index is left out, so call `reset_index` first on a table by id. `text` is applied to each
    cell of text.
    """
    from astropy.table import Table

    words = {name: [text(cell) for cell in texts(table, name)] for name in _text_columns(table)}
    others = Table.from_pandas(table.drop(columns=list(words)))
    columns = [np.array(words[name], str) if name in words else others[name] for name in table]
    return Table(columns, names=list(table))


def _fits_text(cell: str) -> str:
    # FITS drops spaces at the end of a cell.
    return re.sub(r" $", r"\\x20", cell.encode("unicode_escape").decode())


def _write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Arrow turns the cells into text, which it does ten times faster than pandas."""
    columns, text_columns = [], _text_columns(table)
    for name, cells in table.items():
        if name in text_columns:
            risky = re.compile(_FORMULA_OR_REMARK if name == table.columns[0] else _FORMULA)
            codes, distinct = cells.astype(str).where(cells.notna(), "").factorize()
            words = [f"'{each}" if risky.match(each) else each for each in distinct.tolist()]
            column = pa.array(words, pa.string()).take(codes)
        elif (column := pa.array(cells, from_pandas=True)).type == pa.bool_():
            column = pa.array(["False", "True"]).take(column.cast(pa.int8()))
        columns.append(column.cast(pa.string()))
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(table.columns)
    for first in range(0, len(table), CSV_ROWS):
        block = (each[first : first + CSV_ROWS].to_numpy(zero_copy_only=False) for each in columns)
        writer.writerows(zip(*block, strict=True))
    text.detach()


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
