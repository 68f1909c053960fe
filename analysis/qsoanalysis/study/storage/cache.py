"""`results/`: each stage's result under a hash of its inputs. Always safe to delete.

Results are stored as MessagePack, so opening someone else's study runs none of their code.
"""

import hashlib
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from qsoanalysis.study.storage.files import write_whole
from qsoanalysis.study.storage.surroundings import code_digest

Result = TypeVar("Result")
Name = TypeVar("Name", bound=Hashable)
SIZE_LIMIT = 2 << 30  # bytes; beyond it the results used longest ago are deleted


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_plain)


def decode(content: bytes, kind: type[Result]) -> Result:
    return msgspec.msgpack.decode(content, type=kind, dec_hook=_rich)


def digest(*inputs: object) -> str:
    """A hash of settings, ids, arrays, tables and dataclasses of them."""
    return hashlib.blake2b(encode(inputs), digest_size=16).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, pd.DataFrame):
        table, sink = pa.Table.from_pandas(value, preserve_index=False), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        return sink.getvalue().to_pybytes()
    raise NotImplementedError(f"{type(value)} can't be stored in a study")


def _rich(kind: Any, value: Any) -> object:
    if kind is pd.DataFrame:
        return pa.ipc.open_stream(value).read_pandas(use_threads=False)
    dtype, shape, content = value
    return np.frombuffer(content, dtype).reshape(shape)


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(
        self, name: str, inputs: object, kind: type[Result], compute: Callable[[], Result]
    ) -> Result:
        """The stored result for these inputs, or else `compute()`, which is then stored."""
        found = self.find(name, inputs, kind)
        return self.keep(name, inputs, compute()) if found is None else found

    def get_each(
        self,
        name: str,
        inputs: Mapping[Name, object],
        kind: type[Result],
        compute: Callable[[list[Name]], Iterable[tuple[Name, Result]]],
    ) -> dict[Name, Result]:
        """Many results, in the order of `inputs`. The missing ones are computed together."""
        found = {each: self.find(name, key, kind) for each, key in inputs.items()}
        if missing := [each for each, result in found.items() if result is None]:
            for each, result in compute(missing):
                found[each] = self.keep(name, inputs[each], result)
        return {each: result for each, result in found.items() if result is not None}

    def find(self, name: str, inputs: object, kind: type[Result]) -> Result | None:
        path = self._path(name, inputs)
        try:
            result = decode(path.read_bytes(), kind)
        except (OSError, ValueError, msgspec.DecodeError):
            return None
        with suppress(OSError):
            path.touch()
        return result

    def holds(self, name: str) -> bool:
        """Whether any result of this name is stored."""
        return any(self.folder.glob(f"{name}-*"))

    def keep(self, name: str, inputs: object, result: Result) -> Result:
        with suppress(OSError):  # a read-only study or a full disk costs only time
            write_whole(self._path(name, inputs), encode(result), durable=False)
        return result

    def trim(self) -> None:
        with suppress(OSError):
            with os.scandir(self.folder) as found:
                files = sorted(
                    (each.stat().st_mtime, each.stat().st_size, each.path) for each in found
                )
            excess = sum(size for _, size, _ in files) - SIZE_LIMIT
            for _, size, path in files:
                if excess > 0:
                    Path(path).unlink()
                    excess -= size

    def _path(self, name: str, inputs: object) -> Path:
        return self.folder / f"{name}-{digest(code_digest(), inputs)}.msgpack"
