"""Open users' files, so that whatever goes wrong names the file and the cause."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from astropy.io import fits
from charset_normalizer import from_bytes

from qsoanalysis.errors import InputError
from qsoanalysis.spectra.limits import check_size, open_bytes

FITS_START = b"SIMPLE  ="
FITS_SUFFIXES = (".fits", ".fit", ".fts")


def plain_name(path: Path) -> Path:
    """The file's name without `.gz`."""
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name)


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file. Files that can't be what their name says are refused here."""
    with open_bytes(path) as file:
        start = file.read(count)
    if not start.strip():
        raise InputError(f"{path.name}: the file is empty.")
    if start[:200].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path.name}: it is a web page, as a failed download leaves.")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path.name}: it is a workbook or zip archive; save the table as CSV.")
    if plain_name(path).suffix.lower() in FITS_SUFFIXES and not start.startswith(FITS_START):
        raise InputError(f"{path.name}: it is not a FITS file.")
    return start


def read_text(path: Path, limit: int) -> str:
    """The text of a file in UTF-8, UTF-16 or the Western encoding of Windows."""
    check_size(path, limit)
    with open_bytes(path) as file:
        content = file.read()
    # With no statistics to go by, it takes the first of these that decodes the whole file.
    unguessed: dict[str, Any] = {"steps": 1, "chunk_size": 1, "preemptive_behaviour": False}
    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], **unguessed).best()
    if text is None:
        raise InputError(f"{path.name}: it is neither FITS nor text in UTF-8.")
    return str(text)


@contextmanager
def open_fits(path: Path, limit: int) -> Iterator[fits.HDUList]:
    """A whole FITS file. Astropy's remarks on untidy headers are not the user's concern."""
    check_size(path, limit)
    with warnings.catch_warnings(), open_bytes(path) as file:
        warnings.simplefilter("ignore")
        with fits.open(path, lazy_load_hdus=False, character_as_bytes=True) as hdus:
            last = hdus[-1].fileinfo()
            # Astropy only warns of data that ends early, and drops a header that does.
            file.seek(last["datLoc"] + last["datSpan"])
            if file.read(1) == b"X" or file.seek(0, 2) < last["datLoc"] + hdus[-1].size:
                raise EOFError
            yield hdus
