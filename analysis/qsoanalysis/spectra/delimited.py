"""Tables in plain text, as people type them and as spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from qsoanalysis.errors import InputError
from qsoanalysis.spectra.limits import TEXT_COLUMNS, check_count

Keys = Sequence[Sequence[str]] | Callable[[Collection[str]], bool]
"""Sets of column names, any one of which marks a row as the header; or a test of all its names."""

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_ROWS = 1000  # how far down the header is looked for
TITLE = 200  # characters of a column's title that count
REMARKS = 20_000  # characters that are kept of the lines above the data
REMARK = re.compile(r"```|#(?!N/A|[A-Z/0]+[!?])")  # but #REF! is a spreadsheet's broken cell
_UNIT = re.compile(r"[(\[](.*)[)\]]\s*$")
_KIND_OF_Z = re.compile(r"^\s*(?:z|redshift)\s*\((abs|em|photo?|spec|sys|mag)\)", re.IGNORECASE)
_LABEL = re.compile(r"^#+\s*(?:(?:col(?:umn)?s?|format|fields)\s*[:=]\s*)?", re.IGNORECASE)
_A_UNIT = re.compile(  # those that no id, tag or name would be
    r"[(\[].*[)\]]|deg(rees?)?|mag|rad|[hd]:m:s|km/s|arcsec|Å|AA|ang(stroms?)?|[nuµμ]m|microns?|"
    r"(micro|[munµμ])?Jy|counts|.*(?<![a-z])ergs?\b.*cm.*",
    re.IGNORECASE,
)
_A_SHORT_UNIT = re.compile(r"|-+|[dshA]|yr")


@dataclass(frozen=True)
class Layout:
    separator: str
    titles: Sequence[str]  # as written
    first_row: int  # of the data, counted from 1


def column_name(title: str) -> str:
    """`Z Corrected (km/s)` as `z_corrected`."""
    title = re.sub(r"(?i)^\W*E\s*\(B\s*.V\)", "ebv", unicodedata.normalize("NFKC", title[:TITLE]))
    title = _KIND_OF_Z.sub(r"z_\1", re.sub(r"^1\s*/\s*(?=[A-Za-z])", "inv_", title))
    return re.sub(r"[\W_]+", "_", _UNIT.sub("", title).lower()).strip("_")


def column_names(titles: Sequence[str]) -> list[str]:
    """The same for a header. VizieR's computed `_RAJ2000` gives way to a plain `RAJ2000`."""
    names = [column_name(title) for title in titles]
    return [
        f"{name}_vizier" if title.startswith("_") and names.count(name) > 1 else name
        for title, name in zip(titles, names, strict=True)
    ]


def has_key(names: Collection[str], keys: Keys) -> bool:
    if callable(keys):
        return keys(list(names))
    return any(map(set(names).issuperset, keys))


def find_header(text: str, keys: Keys) -> Layout | None:
    """The widest row that names the key columns. Spaces separate only if nothing else does."""
    found: list[Layout] = []
    for separator in SEPARATORS:
        rows, in_remarks = _first_rows(text, separator), []
        for number, row in rows:
            remark = row[0].startswith("#")
            titles = _titles(row, separator)
            if not (_has_words(row) and has_key(column_names(titles), keys)):
                continue
            layout = Layout(separator, titles, number + 1)
            if remark and len(titles) > 1 and _width_below(rows, layout) == 1:
                layout = Layout(" ", titles, number + 1)  # commas in the header only
            if layout.separator != " " or (not found and _fits_below(text, layout)):
                if remark:
                    in_remarks.append(layout)
                elif len(titles) > 1:  # VizieR describes each column in a remark above its header
                    found = [each for each in found if each not in in_remarks]
                found.append(layout)
                if not remark and len(titles) > 2:
                    break
    return max(found, key=lambda layout: len(layout.titles), default=None)


def _has_words(row: list[str]) -> bool:
    return bool(re.search(r"[^\W\d_eE]", "".join(row)))


def _titles(row: list[str], separator: str) -> list[str]:
    """Between spaces, a unit in brackets belongs to the title before it."""
    if separator != " ":
        return [_LABEL.sub("#", row[0]), *row[1:]]
    titles: list[str] = []
    for word in row if not row[0].startswith("#") else _LABEL.sub("", " ".join(row)).split():
        is_open = titles and sum(map(titles[-1].count, "([")) > sum(map(titles[-1].count, ")]"))
        if is_open or (titles and word.startswith(("(", "["))):
            titles[-1] += f" {word}"
        else:
            titles.append(word)
    return titles


def find_data(text: str, names: Sequence[str], first_cell: str) -> Layout | None:
    """The layout of a table with no header, whose rows start with the pattern `first_cell`."""
    for separator in (";", "\t", "|", " ", ","):  # a comma may be a decimal mark, so it comes last
        for number, row in _first_rows(text, separator):
            if len(row) >= len(names) and re.fullmatch(first_cell, row[0].strip()[:TITLE]):
                return Layout(separator, [*names, *[""] * (len(row) - len(names))], number)
    return None


def parse(
    name: str,
    text: str,
    layout: Layout,
    columns: Collection[str] | None,
    rows: Collection[int] | None = None,
) -> pd.DataFrame:
    """Every cell of these columns and rows as text, indexed by the row's number in the file."""
    check_count(name, len(layout.titles), TEXT_COLUMNS, "columns")
    names = column_names(layout.titles)
    kept = [at for at, each in enumerate(names) if each and (columns is None or each in columns)]
    in_titles = [_UNIT.search(title[:TITLE]) for title in layout.titles]
    units = {each: unit[1] for each, unit in zip(names, in_titles, strict=True) if unit}
    above = [line for line in text[:REMARKS].splitlines()[: layout.first_row - 1] if line.strip()]
    remarks = above if layout.titles[0] in ("", "column_1") else above[:-1]
    numbers, cells, number, started = [], [], 0, False
    try:
        for number, row in _rows(text, layout.separator, strict=True, first=layout.first_row):
            if not started:
                bare = _titles(row, layout.separator) if row[0].startswith("#") else row
                if _holds_units([bare[0].lstrip("#"), *bare[1:]] if bare else [], layout):
                    given = (cell.strip(' #"-[]()') for cell in bare)
                    units |= {each: unit for each, unit in zip(names, given, strict=False) if unit}
                    continue
                if REMARK.match(row[0]):
                    remarks.append(layout.separator.join(row))
            if REMARK.match(row[0]) or row == layout.titles:
                continue
            started = True
            _check_width(name, number, row, layout)
            if rows is None or number in rows:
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
    frame.attrs = {
        "units": units,
        "separator": layout.separator,
        "remarks": "\n".join(remarks)[:REMARKS],
    }
    return frame


def _holds_units(row: list[str], layout: Layout) -> bool:
    """Whether a row under the header gives the columns' units, as VizieR's second row does.

    Units are then the most of its cells that aren't empty, and none is a number.
    """
    cells = [cell.strip(' "') for cell in row if not _A_SHORT_UNIT.fullmatch(cell.strip())]
    units = [cell for cell in cells if _A_UNIT.fullmatch(cell[:TITLE])]
    has_numbers = any(re.fullmatch(r"[-+\d.,:\s]+", cell) for cell in cells)
    fits = len(row) == len(layout.titles) or layout.separator != " "
    is_blank_below_id = bool(units) and not row[0].strip()
    return fits and not has_numbers and (2 * len(units) > len(cells) or is_blank_below_id)


def _check_width(name: str, number: int, row: list[str], layout: Layout) -> None:
    width = len(layout.titles)
    # Between spaces an empty cell can't be seen, so a short row is ambiguous too.
    if any(map(str.strip, row[width:])) or (layout.separator == " " and len(row) < width):
        raise InputError(f"{name}: row {number} has {len(row)} cells, where {width} are expected.")


def _fits_below(text: str, layout: Layout) -> bool:
    """Whether words between spaces are a header, and not a title that happens to hold a key."""
    return _width_below(_first_rows(text, " "), layout) == len(layout.titles)


def _width_below(rows: list[tuple[int, list[str]]], layout: Layout) -> int:
    below = (row for number, row in rows if number >= layout.first_row)
    return len(next((row for row in below if not REMARK.match(row[0])), layout.titles))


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
