"""The fits stage: the basis on the test samples (Brodzeller & Dawson 2022, sections 4.2 to 4.4).

No spectrum is tested with a basis that learnt from its object. Those that the study's basis did
learn from are split into folds, and each fold is fitted with a basis trained without it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, product
from operator import call
from typing import TYPE_CHECKING

import pandas as pd

from qsoanalysis.arrays import among
from qsoanalysis.draws import draw, lot
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.eigenspectra.training import STUDY, Eigenspectra
from qsoanalysis.errors import InputError
from qsoanalysis.fitting.result import fit_table
from qsoanalysis.fitting.statistics import is_rejected
from qsoanalysis.parallel import on_threads
from qsoanalysis.study.basis import bases, train
from qsoanalysis.study.fits_contest import PLAIN, VARIANTS, Contest, Corrections, known_of
from qsoanalysis.study.fits_result import STANDARD, Fits

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

SIZES = range(3, 8)  # eigenspectra beside the mean, as B&D try them


@dataclass(frozen=True, eq=False)
class _Group:
    """Test spectra, and the study's eigenspectra that never saw them."""

    contest: Contest
    ids: list[str]
    own: Eigenspectra
    final: Eigenspectra
    fold: int  # 0 if `own` is the final set

    @property
    def bases(self) -> dict[str, Basis]:
        """Each basis under a key that tells it from those of other ranges and folds."""
        subtype = self.contest.span.subtype
        keyed = {f"{STUDY} {subtype} {self.fold}": self.own.basis}
        return keyed | {f"{basis.name} {subtype}": basis for basis in self.contest.rivals}

    def among(self, ids: set[str]) -> "_Group":
        return replace(self, ids=[name for name in self.ids if name in ids])


def fits(analysis: "Analysis") -> Fits:
    samples, settings = tested_samples(analysis), analysis.settings.fitting
    served = list(by_set(analysis, samples.index.tolist()))
    # Worker processes measure Mg II while the folds are trained here.
    jobs = (
        partial(known_of, analysis, [name for _, ids in served for name in ids]),
        partial(_groups, analysis, served),
    )
    known, (groups, notes) = on_threads(call, jobs)
    known.insert(1, "sample", samples[known["id"]].to_numpy())

    def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        nothing = fit_table([]).assign(chi2_mg_ii=0.0, chi2_c_iv=0.0, model="", variant="", fold=0)
        table = pd.concat([each for each in tables if len(each)] or [nothing], ignore_index=True)
        return known.merge(table, on="id")

    # A large group waits for worker processes, while small ones are fitted here.
    table = joined(list(chain.from_iterable(on_threads(_plain, groups))))
    table = table.sort_values("id", kind="stable", ignore_index=True)
    table["rejected"] = is_rejected(table)
    standard = table["id"][(table["sample"] == STANDARD) & ~table["rejected"]]
    drawn = set(draw(standard.unique(), settings.variant_spectra, "variants"))
    few = [each for group in groups if (each := group.among(drawn)).ids]
    variants = chain.from_iterable(on_threads(_variant, list(product(VARIANTS, few))))
    counts = [count for count in SIZES if all(count < group.own.full.size for group in few)]
    sized = list(on_threads(partial(_sized_and_final, counts), few))
    return Fits(
        table=table,
        variant_fits=joined(
            [table[among(table["id"], drawn)].drop(columns=known.columns[1:]), *variants]
        ),
        size_fits=joined([tables[at] for at in range(len(counts)) for tables in sized]),
        final_fits=joined([tables[-1] for tables in sized]),
        bases={key: basis for group in groups for key, basis in group.bases.items()},
        notes=notes,
        settings=settings,
    )


def tested_samples(analysis: "Analysis") -> pd.Series:
    """By id, the name of each test spectrum's sample."""
    sample, split = analysis.sample, analysis.settings.fitting.bal_split_sn
    names = pd.Series("", sample.index)
    bal = sample["sample"] == "bal"
    names[sample["sample"] == "standard"] = STANDARD
    names[bal & (sample["sn"] < split)] = f"BAL, S/N < {split:g}"
    names[bal & (sample["sn"] >= split)] = f"BAL, S/N ≥ {split:g}"
    names[analysis.clustering.outliers] = "Outliers"
    return names[(names != "") & sample["z"].between(*analysis.settings.selection.test_redshifts)]


def folds_of(analysis: "Analysis") -> pd.Series:
    """By id, a fold from 1 up. All spectra of an object share the fold of the first of them."""
    objects, count = analysis.store.table["object"], analysis.settings.fitting.folds
    firsts = objects.drop_duplicates()
    folds = [1 + lot(name, "fold") % count for name in firsts.index.tolist()]
    return objects.map(pd.Series(folds, firsts.to_numpy()))


def by_set(analysis: "Analysis", ids: Sequence[str]) -> Iterator[tuple[Eigenspectra, list[str]]]:
    """Each set of eigenspectra, with the spectra whose redshifts it serves."""
    found, z = analysis.stage(bases), analysis.sample["z"][list(ids)]
    for place, each in enumerate(found.sets):
        inside = z.between(*each.basis.z_range) & (found.places(z.to_numpy()) == place)
        yield each, z.index[inside].tolist()


def _groups(
    analysis: "Analysis", sets: Sequence[tuple[Eigenspectra, list[str]]]
) -> tuple[list[_Group], tuple[str, ...]]:
    groups, objects, folds = [], analysis.sample["object"], folds_of(analysis)
    notes = [] if analysis.stage(bases).sets else ["There is no basis to test."]
    for final, served in sets:
        contest = Contest.of(analysis, final.basis)
        notes += contest.notes
        seen = objects[served].isin(objects[list(final.ids)])
        for fold, names in seen.groupby(folds[served].where(seen, 0)).groups.items():
            try:
                own = train(analysis, contest.span, set(objects[names])) if fold else final
                groups.append(_Group(contest, names.tolist(), own, final, int(fold)))
            except InputError:
                notes.append(
                    f"{len(names)} spectra aren't tested: no basis can be made without them."
                )
        if seen.any():
            notes.append(
                f"The basis learnt from {seen.sum()} test spectra, so each of those is fitted "
                "with one that was trained without it."
            )
    return groups, tuple(dict.fromkeys(notes))


def _plain(group: _Group) -> list[pd.DataFrame]:
    tables = group.contest.fit(group.ids, group.bases.values())
    return [
        table.assign(model=key, fold=group.fold, variant=PLAIN.name)
        for key, table in zip(group.bases, tables, strict=True)
    ]


def _variant(case: tuple[Corrections, _Group]) -> list[pd.DataFrame]:
    corrections, group = case
    tables = group.contest.fit(group.ids, group.bases.values(), corrections)
    return [table.assign(variant=corrections.name) for table in tables]


def _sized_and_final(counts: Sequence[int], group: _Group) -> list[pd.DataFrame]:
    """The last is with the final basis: only within one do coefficients mean the same."""
    sized = [group.own.full.leading(1 + count) for count in counts]
    *tables, final = group.contest.fit(group.ids, [*sized, group.final.basis])
    return [*tables, final.assign(subtype=group.contest.span.subtype)]
