"""A study with some objects taken out, so that all of it can be built again without them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from qsoanalysis.arrays import among
from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.cache import digest
from qsoanalysis.study.settings import Settings


@dataclass(frozen=True, eq=False)
class Fold(Analysis):
    measured: pd.DataFrame | None = None  # S/N and balnicity, which no other spectrum affects

    @property
    def measurements(self) -> pd.DataFrame:
        return super().measurements if self.measured is None else self.measured


def without(analysis: Analysis, ids: Collection[str], settings: Settings, folder: Path) -> Analysis:
    """The study less these spectra, with its results in a scratch folder.

    Its clusters form anew, so verdicts on clusters can't be carried over. Instead the members that
    they keep from training leave too, with the other spectra of their objects.
    """
    objects, roles = analysis.store.table["object"], analysis.clustering.roles
    clustered = roles.index[roles["role"] != "outlier"]
    barred = clustered[~analysis.may_train[clustered].to_numpy()]
    kept = objects.index[~among(objects, objects[[*ids, *barred]])].tolist()
    contents = replace(analysis.contents, fingerprint=digest(analysis.contents.fingerprint, kept))
    fold = Fold(
        folder, contents, analysis.store.subset(kept), settings, measured=analysis.measurements
    )
    subjects = set(kept)
    return fold.with_entries(
        entry
        for entry in analysis.entries
        if entry.verdict.kind == "spectrum" and entry.verdict.subject in subjects
    )
