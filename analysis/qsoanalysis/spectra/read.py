"""Read spectra from files and folders, with their catalogues."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from qsoanalysis.errors import InputError
from qsoanalysis.parallel import on_processes
from qsoanalysis.spectra.catalogue import KEYS, Catalogue, Unmatched, with_catalogues
from qsoanalysis.spectra.dustmap import with_map_dust
from qsoanalysis.spectra.formats import Skipped, read_batch
from qsoanalysis.spectra.limits import MEGABYTE
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.spectra.tables import read_table
from qsoanalysis.spectra.tabular import NO_SPECTRUM

Item = Spectrum | Skipped | Unmatched
Paths = str | Path | Iterable[str | Path]

BATCH_FILES = 64
BATCH_BYTES = 50 * MEGABYTE
OF_A_STUDY = "verdicts.sqlite"  # marks a study or release that is kept among its sources
_NEVER_SPECTRA = re.compile(
    r"(readme|licen[cs]e|sha\d*sum|md5sum|redrock-|spzbest-).*|.*~|"
    r".*\.(md|rst|toml|json|ya?ml|ini|log|py|sh|ipynb|html?|pdf|png|jpe?g|svg|db|sha1sum|xlsx?)",
    re.IGNORECASE,
)


def read_spectra(path: Paths, *, catalog: Paths | None = None) -> Iterator[Spectrum]:
    """The spectra in files and folders, in the order of their file names.

    A catalogue's values win over the files'. If `path` is one file and nothing in it can be used,
    that is an InputError; otherwise whatever is skipped or unmatched gives a warning.
    """
    paths = _as_paths(path)
    items: Iterable[Item] = read_sources(paths, _as_paths(catalog or ()))
    if len(paths) == 1 and not paths[0].is_dir():
        items = [item for item in items if not isinstance(item, Unmatched)]
        if all(isinstance(item, Skipped) for item in items):
            raise InputError(str(items[0]))
    for item in items:
        if isinstance(item, Spectrum):
            yield item
        else:
            warnings.warn(str(item), stacklevel=2)


def read_sources(paths: Sequence[Path], catalogs: Sequence[Path] = ()) -> Iterator[Item]:
    """Each spectrum or skipped file in turn, and at the end each catalogue's unmatched rows.

    Folders are searched to any depth. A path that doesn't exist, or a bad catalogue, is an
    InputError. Of several catalogues, the first that knows a value wins.
    """
    return read_with(paths, [Catalogue.read(path) for path in catalogs], exclude=catalogs)


def read_with(
    paths: Sequence[Path], catalogues: Sequence[Catalogue], exclude: Sequence[Path]
) -> Iterator[Item]:
    """The same for catalogues that are already read, whose own files are in `exclude`."""
    files = _find_files(paths, exclude)
    named = set(paths)
    for path, items in zip(files, read_files(files, catalogues), strict=True):
        if path in named or not _is_other_table(path, items):
            yield from items
    yield from filter(None, (catalogue.unmatched() for catalogue in catalogues))


def read_files(
    files: Sequence[Path], catalogues: Sequence[Catalogue]
) -> Iterator[list[Spectrum | Skipped]]:
    """What each file holds, with its catalogues' values and its dust."""
    files = [file.absolute() for file in files]  # a worker keeps the folder that it started in
    for batch in on_processes(read_batch, _batches(files), "Reading spectra"):
        for items in batch:
            matched = [
                with_catalogues(item, catalogues) if isinstance(item, Spectrum) else item
                for item in items
            ]
            yield with_map_dust(matched)


def _as_paths(given: Paths) -> list[Path]:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return [Path(path).expanduser() for path in paths]


def _find_files(paths: Sequence[Path], exclude: Sequence[Path]) -> list[Path]:
    found = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder.")
        for file in _files_in(path, set()) if path.is_dir() else [path]:
            found[os.path.abspath(file)] = file  # noqa: PTH100  (links keep their own names)
    for path in exclude:
        found.pop(os.path.abspath(path), None)  # noqa: PTH100
    return [found[key] for key in sorted(found, key=lambda key: (found[key].name, key))]


def _files_in(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links to folders are followed once. A folder that can't be listed is given as a file."""
    seen.add(folder.resolve())
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        yield folder
        return
    for path in paths:
        if path.name.startswith((".", "__")):
            continue
        if not path.is_dir():
            if not _NEVER_SPECTRA.fullmatch(path.name):
                yield path
        elif path.resolve() not in seen and not os.path.exists(path / OF_A_STUDY):  # noqa: PTH110
            yield from _files_in(path, seen)


def _batches(files: Sequence[Path]) -> list[list[Path]]:
    batches: list[list[Path]] = []
    size = 0
    for file in files:
        if not batches or len(batches[-1]) == BATCH_FILES or size > BATCH_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(file)
        size += file.stat().st_size if file.is_file() else 0
    return batches


def _is_other_table(path: Path, items: list[Spectrum | Skipped]) -> bool:
    """Whether a file that holds no spectrum is a catalogue, which may well lie among spectra."""
    if items != [Skipped(path.name, NO_SPECTRUM)]:
        return False
    try:
        read_table(path, key_columns=KEYS, columns=set(chain(*KEYS)))
    except InputError:
        return False
    return True
