"""Tables in plain text, as people type them and as spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from qsoanalysis.errors import InputError
from qsoanalysis.spectra.limits import TEXT_COLUMNS, check_count

Keys = Sequence[Sequence[str]]
"""Sets of column names, any one of which marks a row as the header."""

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_ROWS = 200  # how far down the header is looked for
TITLE = 200  # characters of a column's title that count
REMARK = re.compile(r"```|#(?!N/A|[A-Z/0]+[!?])")  # but #REF! is a spreadsheet's broken cell
_UNIT = re.compile(r"[(\[](.*)[)\]]\s*$")


@dataclass(frozen=True)
class Layout:
    separator: str
    titles: Sequence[str]  # as written
    first_row: int  # of the data, counted from 1


def column_name(title: str) -> str:
    """`Z Corrected (km/s)` as `z_corrected`."""
    title = _UNIT.sub("", unicodedata.normalize("NFKC", title[:TITLE]))
    return re.sub(r"[\W_]+", "_", title.lower()).strip("_")


def has_key(names: Collection[str], keys: Keys) -> bool:
    return any(all(name in names for name in key) for key in keys)


def find_header(text: str, keys: Keys) -> Layout | None:
    """The widest row that names the key columns. Spaces separate only if nothing else does."""
    found: list[Layout] = []
    for separator in SEPARATORS:
        for number, row in _first_rows(text, separator):
            remark = row[0].startswith("#")
            titles = row[1:] if separator == " " and row[0] == "#" else row
            if has_key([column_name(title) for title in titles], keys):
                layout = Layout(separator, titles, number + 1)
                if separator != " " or (not found and _fits_below(text, layout)):
                    found.append(layout)
                    if not remark and len(titles) > 2:
                        break
    return max(found, key=lambda layout: len(layout.titles), default=None)


def find_data(text: str, names: Sequence[str], first_cell: str) -> Layout | None:
    """The layout of a table with no header, whose rows start with the pattern `first_cell`."""
    for separator in (";", "\t", "|", " ", ","):  # a comma may be a decimal mark, so it comes last
        for number, row in _first_rows(text, separator):
            if len(row) >= len(names) and re.fullmatch(first_cell, row[0].strip()[:TITLE]):
                return Layout(separator, [*names, *[""] * (len(row) - len(names))], number)
    return None


def parse(name: str, text: str, layout: Layout, columns: Collection[str] | None) -> pd.DataFrame:
    """Every cell as text, indexed by the row's number in the file."""
    check_count(name, len(layout.titles), TEXT_COLUMNS, "columns")
    names = [column_name(title) for title in layout.titles]
    kept = [at for at, each in enumerate(names) if each and (columns is None or each in columns)]
    numbers, cells, number = [], [], 0
    try:
        for number, row in _rows(text, layout.separator, strict=True, first=layout.first_row):
            if REMARK.match(row[0]) or row == layout.titles:
                continue
            _check_width(name, number, row, layout)
            row += [""] * (len(names) - len(row))
            numbers.append(number)
            cells.append([row[at] for at in kept])
    except csv.Error as error:
        row_before = max(number, layout.first_row - 1)
        raise InputError(
            f"{name}: the row after row {row_before} has a stray quote or an "
            f"overlong cell ({error})."
        ) from None
    frame = pd.DataFrame(cells, index=numbers, columns=[names[at] for at in kept], dtype=object)
    units = zip(names, (_UNIT.search(title[:TITLE]) for title in layout.titles), strict=True)
    frame.attrs = {
        "units": {each: unit[1] for each, unit in units if unit},
        "separator": layout.separator,
    }
    return frame


def _check_width(name: str, number: int, row: list[str], layout: Layout) -> None:
    width = len(layout.titles)
    # Between spaces an empty cell can't be seen, so a short row is ambiguous too.
    if any(map(str.strip, row[width:])) or (layout.separator == " " and len(row) < width):
        raise InputError(f"{name}: row {number} has {len(row)} cells, where {width} are expected.")


def _fits_below(text: str, layout: Layout) -> bool:
    """Whether words between spaces are a header, and not a title that happens to hold a key."""
    below = (row for number, row in _first_rows(text, " ") if number >= layout.first_row)
    row = next((row for row in below if not REMARK.match(row[0])), layout.titles)
    return len(row) == len(layout.titles)


def _first_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    start = text[: csv.field_size_limit() - 1]
    return list(islice(_rows(start, separator), HEADER_ROWS))


def _rows(
    text: str, separator: str, *, strict: bool = False, first: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """The rows that aren't empty, each with its number as a spreadsheet counts them."""
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    for number, row in enumerate(rows, 1):
        if number >= first and "".join(row).replace("-", "").strip():  # nor a rule of dashes
            yield number, row
