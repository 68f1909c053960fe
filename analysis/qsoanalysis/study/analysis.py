"""Every result of a study, for one set of spectra, settings and verdicts.

Each result is computed when it is first asked for, from the cache where its inputs are unchanged.
The stages themselves are in their own modules, as functions of an `Analysis`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from qsoanalysis import __version__
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.study import clusters, library, samples
from qsoanalysis.study.archetypes import Cover
from qsoanalysis.study.cache import Cache, digest
from qsoanalysis.study.calibrated import Calibrated
from qsoanalysis.study.contents import Contents
from qsoanalysis.study.settings import Settings
from qsoanalysis.study.store import Store
from qsoanalysis.vetting.admission import may_train
from qsoanalysis.vetting.consensus import Consensus, consensus_of
from qsoanalysis.vetting.effects import Effects, effects_of
from qsoanalysis.vetting.verdict import Entry, standing

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Analysis:
    folder: Path
    contents: Contents
    store: Store  # as read
    settings: Settings
    stamp: str = ""  # of the study and its surroundings when this was opened
    entries: tuple[Entry, ...] = ()  # of the verdict log
    base: "Analysis | None" = None  # the same without verdicts, to share what they can't change

    def with_entries(self, entries: Iterable[Entry]) -> "Analysis":
        return replace(self, entries=tuple(entries), base=self.unvetted)

    @property
    def unvetted(self) -> "Analysis":
        return self.base or self

    @property
    def cache(self) -> Cache:
        return Cache(self.folder / "results")

    def stage(self, function: Callable[["Analysis"], Result]) -> Result:
        """`function(self)`, worked out once for this analysis."""
        if function not in self._stages:
            self._stages[function] = function(self)
        return self._stages[function]

    @cached_property
    def _stages(self) -> dict[Callable[..., Any], Any]:
        return {}

    # Verdicts

    @cached_property
    def verdicts(self) -> dict[str, Consensus]:
        """On spectra, by id."""
        return consensus_of("spectrum", standing(self.entries))

    @cached_property
    def cluster_verdicts(self) -> dict[str, Consensus]:
        return consensus_of("cluster", standing(self.entries))

    @cached_property
    def effects(self) -> Effects:
        return effects_of(self.verdicts, self.cluster_verdicts, self.store.table["object"])

    @cached_property
    def key(self) -> str:
        """Changes when, and only when, a result could."""
        settings = self.settings.model_dump(mode="json", exclude={"download"})
        return digest(self.contents.fingerprint, settings, self.effects)

    @cached_property
    def fingerprint(self) -> str:
        """Of the spectra, settings, standing verdicts and version. Every export carries it."""
        said = [
            each.verdicts for each in (*self.verdicts.values(), *self.cluster_verdicts.values())
        ]
        return f"v{__version__}-{digest(self.key, said)[:16]}"

    # Spectra, with the verdicts' redshifts and masks

    @cached_property
    def spectra(self) -> Store:
        return self.store.edited(self.effects.spectra)

    @cached_property
    def calibrated(self) -> Calibrated:
        absorbed = self.base.calibrated.absorbed if self.base else {}
        return Calibrated(self.spectra, self.settings, absorbed)

    def comparable(self, name: str) -> Spectrum:
        return self.calibrated.comparable(name)

    def stackable(self, name: str) -> Spectrum:
        return self.calibrated.stackable(name)

    def pixels_key(self, ids: Iterable[str]) -> str:
        """Changes when any of these spectra would calibrate differently: an input for the cache."""
        ids, edits = list(ids), self.effects.spectra
        changed = [name for name in ids if name in edits and edits[name].changes_pixels]
        changes = [(name, edits[name].z, edits[name].masks) for name in changed]
        return digest(self.contents.fingerprint, self.settings.calibration, ids, changes)

    # Stages

    @property
    def measurements(self) -> pd.DataFrame:
        return self.unvetted.stage(samples.measurements)

    @property
    def sample(self) -> pd.DataFrame:
        """By id: the `Facts`, `object`, `sn`, `balnicity`, `bal`, `bal_source`, `excluded` (by a
        verdict), `sample` and `reason`."""
        return self.stage(samples.sample)

    def ids_in(self, sample: str) -> list[str]:
        return self.sample.index[self.sample["sample"] == sample].tolist()

    @property
    def first_cover(self) -> Cover:
        return self.unvetted.stage(clusters.first_cover)

    @property
    def clustering(self) -> clusters.Clustering:
        return self.stage(clusters.clustering)

    @property
    def library(self) -> library.Library:
        return self.stage(library.library)

    @cached_property
    def may_train(self) -> pd.Series:
        """By id, whether a basis may learn from the spectrum."""
        return may_train(self.sample, (entry.candidate for entry in self.library.included))
