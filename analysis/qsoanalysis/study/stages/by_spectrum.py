"""Stages that work on each spectrum alone, such as screening and measuring.

The spectra as they were read go through in fixed batches, each cached as it ends, so memory stays
flat and an interrupted run resumes. A spectrum that a verdict has changed is then done again alone.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeVar

import pandas as pd

from qsoanalysis.arrays import among
from qsoanalysis.parallel import batches, on_processes
from qsoanalysis.study.stages.inputs import Inputs
from qsoanalysis.study.storage.cache import digest
from qsoanalysis.study.storage.store import FACTS, Store

Item = TypeVar("Item")
Tables = dict[str, pd.DataFrame]
"""Named tables, each with a column `id` and any number of rows for a spectrum."""
Task = Callable[[Store], Tables]
"""It is pickled for other processes. A spectrum's rows must not depend on its batch."""


@dataclass(frozen=True)
class _Edited:
    edits: dict[str, str]  # by id, a hash of the redshift and masks that the rows were made with
    tables: Tables


def by_spectrum(
    inputs: Inputs, task: Task, *, label: str, batch: int = 256, on: object = None
) -> Tables:
    """The task's tables for every spectrum, with the verdicts' redshifts and masks, in order of id.

    `on` is any further data that the task depends on, such as a model.
    """

    def compute(missing: list[tuple[str, ...]]) -> Iterator[tuple[tuple[str, ...], Tables]]:
        parts = [inputs.store.subset(ids) for ids in missing]
        return zip(missing, on_processes(task, parts, label), strict=True)

    def joined() -> Tables:
        return _joined(inputs.cached_each(Tables, compute, on=_batches(inputs, batch, on)).values())

    def as_read() -> Tables:
        """Stored whole as well, since every command would otherwise read hundreds of batches."""
        return inputs.cached(Tables, joined, on=(inputs.contents.fingerprint, on))

    tables = inputs.unvetted.remember((inputs.step, "as read"), as_read)
    edited = _edited(inputs, task, batch, on)
    return _joined([_without(tables, edited.edits), edited.tables]) if edited.edits else tables


def in_step(items: Iterable[Item], *properties: str) -> list[Item]:
    """The items, with each cached property worked out for all of them before the next one.

    That keeps each step's code in the processor's cache, which saves up to a tenth of the time.
    """
    items = list(items)
    for name, item in product(properties, items):
        getattr(item, name)
    return items


def finished_so_far(inputs: Inputs, *, batch: int = 256, on: object = None) -> Tables:
    """The rows, before verdicts, that `by_spectrum` has finished. Nothing is computed.

    The caller must be declared as the stage is, and the result is empty before the first batch.
    """
    held: list[tuple[frozenset[tuple[str, ...]], Tables]] = inputs.unvetted.remember(
        (inputs.step, "so far"), lambda: [(frozenset(), {})]
    )
    done, tables = held[0]
    waiting = {ids: key for ids, key in _batches(inputs, batch, on).items() if ids not in done}
    if new := inputs.cached_each(Tables, lambda _: (), on=waiting):
        tables = _joined([tables, *new.values()])
        held[0] = done.union(new), tables  # in one step, since other threads may be asking too
    return tables


def _batches(inputs: Inputs, size: int, on: object) -> dict[tuple[str, ...], object]:
    """The ids of each batch, with its key. Spectra that are added later fall in new batches."""

    def compute() -> dict[tuple[str, ...], object]:
        table = inputs.store.table
        described = table[["checksum", *FACTS]].assign(troughs=table["troughs"].map(bytes))
        hashes = pd.util.hash_pandas_object(described).groupby(table["shard"])
        parts = (
            rows.iloc[at : at + size] for _, rows in hashes for at in range(0, len(rows), size)
        )
        return {tuple(part.index.tolist()): digest(part.to_numpy()) for part in parts}

    shared = digest(on)
    keys = inputs.unvetted.remember(("batches", size), compute)
    return {ids: (key, shared) for ids, key in keys.items()}


def _edited(inputs: Inputs, task: Task, size: int, on: object) -> _Edited:
    """The rows of the spectra that verdicts change, reusing those of the last set of verdicts."""
    changed = {name: edit for name, edit in inputs.effects.spectra.items() if edit.changes_pixels}
    edits = {name: digest(edit.z, edit.masks, edit.quasar) for name, edit in changed.items()}
    if not edits:
        return _Edited({}, {})
    name, key = f"{inputs.step}-edited", (inputs.settings, inputs.contents.fingerprint, on)
    last = inputs.cache.find(name, key, _Edited) or _Edited({}, {})
    outdated = [each for each, edit in last.edits.items() if edits.get(each) != edit]
    missing = [each for each, edit in edits.items() if last.edits.get(each) != edit]
    parts = [inputs.spectra.subset(ids) for ids in batches(missing, size)]
    tables = _joined([_without(last.tables, outdated), *on_processes(task, parts)])
    return (
        inputs.cache.keep(name, key, _Edited(edits, tables)) if missing else _Edited(edits, tables)
    )


def _without(tables: Tables, ids: Iterable[str]) -> Tables:
    return {name: table[~among(table["id"], ids)] for name, table in tables.items()}


def _joined(parts: Iterable[Tables]) -> Tables:
    found = [part for part in parts if part]
    return {name: _in_order([part[name] for part in found]) for name in (found[0] if found else ())}


def _in_order(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)] or tables[:1]
    return pd.concat(filled).sort_values("id", kind="stable", ignore_index=True)
