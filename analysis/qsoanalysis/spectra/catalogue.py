"""Match spectra to the rows of catalogues, whose values win over those in the files."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from qsoanalysis.arrays import Floats
from qsoanalysis.spectra import dialects
from qsoanalysis.spectra.cells import ID_KEYS, id_columns, numbers, texts
from qsoanalysis.spectra.facts import known_facts
from qsoanalysis.spectra.formats import Skipped
from qsoanalysis.spectra.ids import id_within
from qsoanalysis.spectra.lattice import velocity_offset
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.spectra.tables import read_table

SAME_OBJECT = np.radians(2 / 3600)
SAME_REDSHIFT = 1000.0  # km/s; rows of one spectrum that differ by more contradict each other
FILE_COLUMNS = ("file", "filename", "file_name")
KEYS = (
    *ID_KEYS,
    *((name,) for name in (*FILE_COLUMNS, "thing_id")),
    *zip(
        dialects.SYNONYMS["ra"], ("dec", "target_dec", "plug_dec", "dej2000", "dedeg"), strict=True
    ),
    ("raj2000", "decj2000"),
)
COLUMNS = dialects.COLUMNS | {"sdss_name", "sdssj", *chain(*KEYS)}
_SURVEY_ID = re.compile(r"\d+-\d{5}-\d+|\d{12,}")


@dataclass(frozen=True)
class Unmatched:
    """The rows of a catalogue for which no spectrum was read."""

    catalogue: str
    count: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        rows = "1 row matches" if self.count == 1 else f"{self.count:,} rows match"
        return f"{self.catalogue}: {rows} no spectrum, such as {', '.join(self.examples)}."


class Catalogue:
    """A table's facts, found by id, by file name, by THING_ID or by position."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.name: str = table.attrs.get("file", "catalogue")
        self.labels = table.index
        self.facts = dialects.catalogue_facts(table)
        self.things = numbers(table, "thing_id")
        self.names = id_columns(table) + [
            [re.split(r"[/\\]", cell.strip())[-1] for cell in texts(table, column)]
            for column in FILE_COLUMNS
            if column in table
        ]
        # A quasar catalogue's row speaks for every spectrum of its object.
        self.lists_objects = bool({"thing_id", "sdss_name", "sdssj"} & set(table))
        self.used = np.zeros(len(table), bool)

    @classmethod
    def read(cls, path: str | Path) -> "Catalogue":
        return cls(read_table(path, key_columns=KEYS, columns=COLUMNS))

    def rows_for(self, spectrum: Spectrum, thing: float) -> Sequence[int]:
        for name in (spectrum.id, spectrum.facts.file, id_within(spectrum.id)):
            for index in self._indexes:
                if name and name in index:
                    return index[name]
        if thing > 0 and thing in self._thing_index:
            return self._thing_index[thing]
        if np.isnan(spectrum.facts.ra):
            return []
        rows, tree = self._sky
        here = unit_vectors(spectrum.facts.ra, spectrum.facts.dec)
        distance, nearest = tree.query(here, distance_upper_bound=SAME_OBJECT)
        return [rows[nearest]] if np.isfinite(distance) else []

    def facts_of(self, row: int) -> dict[str, Any]:
        return known_facts({name: cells[row] for name, cells in self.facts.items()}, "catalogue")

    def unmatched(self) -> Unmatched | None:
        rows = np.flatnonzero(~self.used)
        examples = tuple(
            next((names[at] for names in self.names if names[at]), f"row {self.labels[at]}")
            for at in rows[:3]
        )
        return Unmatched(self.name, rows.size, examples) if rows.size else None

    @cached_property
    def _indexes(self) -> list[dict[Hashable, list[int]]]:
        return [_rows_by(names) for names in self.names]

    @cached_property
    def _thing_index(self) -> dict[Hashable, list[int]]:
        return _rows_by(np.nan_to_num(self.things).tolist())

    @cached_property
    def _sky(self) -> tuple[np.ndarray, KDTree]:
        """The rows that may match by position. One that names a survey's spectrum may not."""
        free = np.isfinite(self.facts["ra"] + self.facts["dec"])
        for names in [] if self.lists_objects else self.names:
            free &= np.array([not _SURVEY_ID.fullmatch(name) for name in names], bool)
        rows = np.flatnonzero(free)
        points = unit_vectors(self.facts["ra"][rows], self.facts["dec"][rows])
        return rows, KDTree(points, balanced_tree=False)


def _rows_by(keys: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows


def unit_vectors(ra: Floats | float, dec: Floats | float) -> Floats:
    ra, dec = np.radians(ra), np.radians(dec)
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def with_catalogues(spectrum: Spectrum, catalogues: Sequence[Catalogue]) -> Spectrum | Skipped:
    """The spectrum with its catalogues' values. The first catalogue that knows a value wins."""
    facts: dict[str, Any] = {}
    thing = np.nan
    for catalogue in catalogues:
        rows = catalogue.rows_for(spectrum, thing)
        catalogue.used[rows] = True
        z = catalogue.facts["z"][rows]
        if len(rows) > 1 and velocity_offset(np.fmax.reduce(z), np.fmin.reduce(z)) > SAME_REDSHIFT:
            labels = " and ".join(str(catalogue.labels[row]) for row in rows[:4])
            reason = f"rows {labels} of {catalogue.name} give {spectrum.id} different redshifts."
            return Skipped(spectrum.facts.file, reason)
        for row in rows:
            facts = catalogue.facts_of(row) | facts
            thing = thing if thing > 0 else catalogue.things[row]
        spectrum = spectrum.with_facts(**facts)
    return spectrum
