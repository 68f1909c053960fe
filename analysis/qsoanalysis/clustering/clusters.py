"""Clusters around archetypes, and the recovery of outliers (Brodzeller & Dawson 2022, 3.2)."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from qsoanalysis.arrays import Ints, among
from qsoanalysis.clustering import bits
from qsoanalysis.clustering.cover import cover_packed
from qsoanalysis.clustering.distance import Levelled
from qsoanalysis.clustering.metric import Metric, Source, choose_metric
from qsoanalysis.clustering.settings import ClusterSettings
from qsoanalysis.clustering.threshold import Threshold, choose_threshold

MEMBERSHIP = {"archetype": str, "member": str, "distance": float, "step": int}
# Preparing spectra holds the GIL, and two threads that fight over it are slower than one. So bins
# take turns, and one is prepared while another is compared.
_preparing = threading.Lock()


@dataclass(frozen=True)
class BinClusters:
    """One redshift bin. A spectrum may be in several clusters; an outlier is in none."""

    name: str
    ids: tuple[str, ...]  # sorted
    metric: Metric
    threshold: Threshold
    memberships: pd.DataFrame  # MEMBERSHIP; step 0 is the first cover, 1 and up are recoveries
    excess: int  # the most archetypes by which the covers could exceed minimal ones

    @cached_property
    def members(self) -> dict[str, tuple[str, ...]]:
        """Each archetype's members, itself included."""
        names = self.memberships["member"].to_numpy(object)
        rows = self.memberships.groupby("archetype").indices
        return {archetype: tuple(names[rows[archetype]]) for archetype in sorted(rows)}

    @property
    def archetypes(self) -> list[str]:
        return list(self.members)

    @cached_property
    def outliers(self) -> list[str]:
        return sorted(set(self.ids) - set(self.memberships["member"].unique()))

    def statistics(self) -> dict[str, str | float]:
        """This bin's row of the paper's tables 1 and 2."""
        sizes = self.memberships["archetype"].value_counts()
        first = self.memberships["member"][self.memberships["step"] == 0].nunique()
        wavelength = self.metric.grid.wavelength
        return {
            "bin": self.name,
            "quasars": len(self.ids),
            "wavelength_min": float(wavelength.min(initial=np.inf)),
            "wavelength_max": float(wavelength.max(initial=0)),
            "threshold": self.threshold.value,
            "clusters": len(sizes),
            "largest_size": int(sizes.max()) if len(sizes) else 0,
            "mean_size": float(sizes.mean()),
            "initial_outliers": len(self.ids) - first,
            "final_outliers": len(self.outliers),
        }


def cluster_bin(
    name: str, ids: Sequence[str], source: Source, settings: ClusterSettings
) -> BinClusters:
    ids = tuple(sorted(ids))
    with _preparing:
        metric = choose_metric(source, ids, settings)
        spectra = metric.levelled(source, ids)
    threshold = choose_threshold(spectra, ids, settings)
    empty = BinClusters(name, ids, metric, threshold, _table([]), 0)
    return _gather(empty, spectra, ids, settings)


def revise(
    clusters: BinClusters,
    ids: Collection[str],
    *,
    replaced: Collection[str],
    remasked: Collection[str],
    source: Source,
    settings: ClusterSettings,
) -> BinClusters:
    """The bin as it is with `ids` in it, without reshuffling its clusters.

    Every archetype that is still there stays, even if `remasked`. A `replaced` spectrum, whose
    rest frame has changed, starts afresh. Only spectra left uncovered go through a new cover.
    """
    same = set(clusters.ids).intersection(ids).difference(replaced)
    if len(same) == len(clusters.ids) == len(ids) and not same.intersection(remasked):
        return clusters
    old = clusters.memberships
    settled = among(old["member"], same.difference(remasked)) | (old["member"] == old["archetype"])
    kept = old[among(old["archetype"], same) & settled]
    clusters = replace(clusters, ids=tuple(sorted(ids)), memberships=kept)
    involved = sorted({*clusters.archetypes, *clusters.outliers})
    with _preparing:
        spectra = clusters.metric.levelled(source, involved)
    return _gather(clusters, spectra, involved, settings)


def _gather(
    clusters: BinClusters, spectra: Levelled, ids: Sequence[str], settings: ClusterSettings
) -> BinClusters:
    """Let the outliers join archetypes or cover each other, at ever larger thresholds."""
    names = np.array(ids, object)
    archetypes = np.searchsorted(names, clusters.archetypes)
    loose = np.searchsorted(names, clusters.outliers)
    to_archetypes = spectra.between(loose, archetypes)
    tables, excess = [clusters.memberships], clusters.excess
    for step, factor in enumerate((1.0, *settings.recovery)):
        if not loose.size:
            break
        threshold = clusters.threshold.value * factor
        near = spectra.neighbours(loose, threshold, "" if step else f"Comparing {clusters.name}")
        bare = ~(to_archetypes < threshold).any(axis=1) & (bits.count(near) > 1)
        cover = cover_packed(near, near, bare, np.ones(loose.size), settings.solver)
        excess += round(cover.cost - cover.lower_bound)

        rows, columns = np.nonzero(to_archetypes < threshold)
        joined = names[archetypes[columns]], names[loose[rows]], to_archetypes[rows, columns]
        new = loose[cover.chosen]
        owners, members = np.nonzero(bits.unpack(near[cover.chosen], loose.size))
        distances = spectra.of_pairs(new[owners], loose[members])
        formed = names[new[owners]], names[loose[members]], distances
        tables += [_table((*joined, step)), _table((*formed, step))]

        still: Ints = np.setdiff1d(np.arange(loose.size), np.union1d(rows, members))
        loose, archetypes = loose[still], np.concatenate([archetypes, new])
        to_archetypes = np.hstack([to_archetypes[still], spectra.between(loose, new)])
    memberships = pd.concat(tables).sort_values(["archetype", "member"], ignore_index=True)
    return replace(clusters, memberships=memberships, excess=excess)


def _table(columns: Sequence[object]) -> pd.DataFrame:
    values = dict(zip(MEMBERSHIP, columns, strict=False))
    return pd.DataFrame(values, columns=list(MEMBERSHIP)).astype(MEMBERSHIP)
