"""The exports that are plain tables of verdicts, spectra and clusters."""

from collections.abc import Iterable, Mapping
from math import nan
from statistics import fmean

import pandas as pd

from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.exports import Filters
from qsoanalysis.study.stages import result_of
from qsoanalysis.vetting.cells import absorbers_text, masks_text
from qsoanalysis.vetting.consensus import Consensus, merge
from qsoanalysis.vetting.tags import canonical_tag

_JUDGEMENT = {
    "id": str,
    "tags": str,
    "z_corrected": float,
    "comment": str,
    "inspector": str,
    "time": str,
    "confidence": float,
    "true_class": str,
    "masks": str,
    "absorbers": str,
    "conflict": str,
}
_SPECTRUM = [
    *("z", "sn", "sample", "reason", "bin", "role"),
    *("suggested_tag", "evidence", "tags", "may_train"),
    *("ra", "dec", "object", "spectral_class", "zwarning", "z_source", "ebv", "ebv_source"),
    *("bal", "bal_source", "balnicity", "c_iv_width", "file"),
]


def flagged(analysis: Analysis, filters: Filters) -> pd.DataFrame:
    """A row per judged spectrum, its inspectors' verdicts merged. `z` is as it was read."""
    return _judgements(analysis, analysis.verdicts.items(), filters)


def verdicts(analysis: Analysis, filters: Filters) -> pd.DataFrame:
    """The same columns, with a row for each inspector of each spectrum."""
    each = (
        (name, merge([entry]))
        for name, merged in analysis.verdicts.items()
        for entry in merged.entries
    )
    return _judgements(analysis, each, filters)


def spectra(analysis: Analysis, filters: Filters) -> pd.DataFrame:
    table = analysis.sample.join(analysis.clustering.roles)
    for stage in ("suggestions", "widths"):
        table = table.join(result_of(stage, analysis).set_index("id"))
    table = table.assign(
        tags=tags_text(table.index, analysis.verdicts), may_train=analysis.may_train
    )
    table = table.fillna(dict.fromkeys(("bin", "role", "suggested_tag", "evidence"), ""))
    table = table[_SPECTRUM].reset_index(names="id")
    return table[passes(filters, table["tags"], table["id"].isin(list(analysis.verdicts)))]


def clusters(analysis: Analysis, filters: Filters) -> pd.DataFrame:
    entries = analysis.library.table.set_index("archetype")
    table = analysis.clustering.memberships.join(
        entries[["status", "accepted", "stale"]], on="archetype"
    )
    dropped = {
        (name, member)
        for name, entry in analysis.library.entries.items()
        for member in entry.candidate.edit.dropped
    }
    table["dropped"] = pd.MultiIndex.from_frame(table[["archetype", "member"]]).isin(dropped)
    table["in_library"] = (table["status"] == "in library") & ~table["dropped"]
    table["tags"] = tags_text(table["member"], analysis.verdicts)
    first = ["archetype", "member", "bin", "distance", "in_library"]
    return table[[*first, *table.columns.drop(first)]][
        passes(filters, table["tags"], table["accepted"])
    ]


def tags_text(ids: Iterable[str], judged: Mapping[str, Consensus]) -> list[str]:
    return [";".join(judged[name].tags) if name in judged else "" for name in ids]


def passes(filters: Filters, tags: pd.Series, vetted: pd.Series | bool) -> pd.Series:
    """Which rows the filters keep, given each row's tags and whether a person accepted it."""
    wanted, unwanted = (
        {canonical_tag(tag).lower() for tag in each}
        for each in (filters.tags, filters.without_tags)
    )

    def tagged_right(text: str) -> bool:
        has = set(text.lower().split(";"))
        return bool(not wanted or has & wanted) and not has & unwanted

    return tags.map({text: tagged_right(text) for text in tags.unique()}).astype(bool) & (
        vetted if filters.vetted_only else True
    )


def _judgements(
    analysis: Analysis, judged: Iterable[tuple[str, Consensus]], filters: Filters
) -> pd.DataFrame:
    rows = [(name, *judgement(consensus).values()) for name, consensus in judged]
    table = pd.DataFrame(rows, columns=list(_JUDGEMENT)).astype(_JUDGEMENT)
    for place, column in enumerate(("ra", "dec", "z"), 1):
        table.insert(place, column, analysis.store.table[column][table["id"]].to_numpy())
    across = {name for name, edit in analysis.effects.spectra.items() if edit.disputed}
    table.loc[table["id"].isin(across) & (table["conflict"] == ""), "conflict"] = (
        "with another verdict on this object"
    )
    return table[passes(filters, table["tags"], table["conflict"] == "")]


def judgement(consensus: Consensus) -> dict[str, str | float]:
    """What the verdicts on one spectrum say, as the cells of a row."""
    said = consensus.verdicts
    comments = [(each.inspector, each.comment) for each in said if each.comment]
    grades = [each.confidence for each in said if each.confidence is not None]
    return {
        "tags": ";".join(consensus.tags),
        "z_corrected": nan if consensus.z is None else consensus.z,
        "comment": said[0].comment
        if len(said) == 1
        else " | ".join(": ".join(each) for each in comments),
        "inspector": ";".join(dict.fromkeys(each.inspector for each in said)),
        "time": max(entry.time for entry in consensus.entries),
        "confidence": fmean(grades) if grades else nan,
        "true_class": ";".join(sorted({each.true_class for each in said} - {""})),
        "masks": masks_text(consensus.masks),
        "absorbers": absorbers_text(consensus.absorbers),
        "conflict": consensus.conflict,
    }
