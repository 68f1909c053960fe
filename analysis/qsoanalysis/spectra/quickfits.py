"""A short cut through Astropy for SDSS spec files, which come by the ten thousand.

Astropy and CFITSIO spend 20 to 30 ms on describing the 230 columns of a spec file's summary row.
Files share a few layouts, so here Astropy describes each layout once. Whatever is out of the
ordinary is left to `fits.open`.
"""

import io
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.io.fits.header import _BasicHeader  # the lazy header that fits.open itself reads first

BLOCK = 2880  # bytes
_COLUMN_CARD = re.compile(r"T(?:TYPE|FORM|SCAL|ZERO)\d[\d ]{2}=.{71}")
_UNSIGNED = frozenset(["specobjid"])  # stored with an offset, and of no use here


def header_and_tables(content: bytes) -> tuple[Mapping[str, Any], np.ndarray, np.ndarray] | None:
    """The primary header and the tables in HDUs 1 and 2, with column names in lower case."""
    stream = io.BytesIO(content)
    try:
        _, header = _BasicHeader.fromfile(stream)
        if header["NAXIS"] == 0:
            return header, _next_table(stream, content), _next_table(stream, content)
    except Exception:  # the long way round reads the file, or says what is wrong with it
        pass
    return None


def _next_table(stream: io.BytesIO, content: bytes) -> np.ndarray:
    text, header = _BasicHeader.fromfile(stream)
    row = _row_type(tuple(_COLUMN_CARD.findall(text)))
    if not text.startswith("XTENSION= 'BINTABLE'") or header["NAXIS1"] != row.itemsize:
        raise ValueError("not a plain binary table")
    table = np.frombuffer(content, row, count=header["NAXIS2"], offset=stream.tell())
    stream.seek(math.ceil(table.nbytes / BLOCK) * BLOCK, io.SEEK_CUR)
    return table


@lru_cache(256)
def _row_type(cards: tuple[str, ...]) -> np.dtype:
    values = dict(map(_keyword_and_value, cards))
    fields = []
    for n in range(1, sum(keyword.startswith("TFORM") for keyword in values) + 1):
        name = values[f"TTYPE{n}"].lower()
        if (f"TSCAL{n}" in values or f"TZERO{n}" in values) and name not in _UNSIGNED:
            raise ValueError("a scaled column")
        fields.append((name, _cell_type(values[f"TFORM{n}"])))
    return np.dtype(fields)


@lru_cache(8192)
def _keyword_and_value(image: str) -> tuple[str, Any]:
    card = fits.Card.fromstring(image)
    return card.keyword, card.value


@lru_cache(256)
def _cell_type(form: str) -> np.dtype:
    return fits.Column("cell", form).dtype.newbyteorder(">")
