"""Write files so that a killed run or a full disk never leaves half of one."""

import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qsoanalysis.errors import InputError


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Give a temporary path with the same suffix, which becomes `path` if all goes well."""
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield temporary
        if durable:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path, durable=durable) as temporary:
        temporary.write_bytes(content)


@contextmanager
def new_folder(path: Path, last: str = "") -> Iterator[Path]:
    """Give a draft folder, which becomes `path` if all goes well. `path` may exist if it is empty.

    An existing folder may be someone's working directory, so it is filled, with `last` at the end.
    """
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not an empty folder; choose another name.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        yield draft
        if path.exists():
            for item in sorted(draft.iterdir(), key=lambda item: item.name == last):
                item.rename(path / item.name)
        else:
            draft.rename(path)


def check_target(path: Path, suffixes: Sequence[str], *, overwrite: bool) -> None:
    """Refuse a bad name for an output file before any work is done for it."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}.")
    if path.is_dir() or (path.exists() and not overwrite):
        raise InputError(f"{path} exists; choose another name, or give --force to replace it.")
    path.parent.mkdir(parents=True, exist_ok=True)
