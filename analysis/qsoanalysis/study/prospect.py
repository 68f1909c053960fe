"""Verdicts to and from the CSV that DESI's prospect viewer writes.

prospect has no tags for absorbers or peculiar spectra, so an export puts the tags in brackets at
the start of the comment, and an import takes them from there.
"""

import math
import re
from typing import Any

import pandas as pd

from qsoanalysis.spectra.cells import numbers, texts
from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.catalogues import verdicts
from qsoanalysis.study.exports import Filters
from qsoanalysis.vetting.cells import parse_tags
from qsoanalysis.vetting.consensus import far_apart

ISSUES = {"R": "wrong_redshift", "C": "misclassified", "S": "calibration"}
SECURE = 3  # prospect's quality for "probable"
_BRACKETED = re.compile(r"\[tags: ([^\]]*)\] ?(.*)", re.DOTALL)


def prospect_table(analysis: Analysis, filters: Filters) -> pd.DataFrame:
    table = verdicts(analysis, filters)
    tags = [set(text.split(";")) for text in table["tags"]]
    ungraded = pd.Series([2 if "unsure" in each else SECURE for each in tags], table.index, float)
    unknown = ("EXPID", "NIGHT", "TILEID", "Spec_version", "Redrock_version", "Template_version")
    columns = {
        "TARGETID": table["id"],
        **dict.fromkeys(unknown, -1),
        "Redrock_spectype": analysis.store.table["spectral_class"][table["id"]].to_numpy(),
        "Redrock_z": table["z"].fillna(-1),
        "Redrock_deltachi2": -1,
        "VI_scanner": table["inspector"],
        "VI_quality": table["confidence"].fillna(ungraded).astype(int),
        "VI_issue": ["".join(key for key, tag in ISSUES.items() if tag in each) for each in tags],
        "VI_z": table["z_corrected"],
        "VI_spectype": table["true_class"],
        "VI_comment": [
            " ".join(filter(None, (f"[tags: {text}]", comment)))
            for text, comment in zip(table["tags"], table["comment"], strict=True)
        ],
    }
    return pd.DataFrame(columns, index=table.index)


def prospect_cells(table: pd.DataFrame, z: list[float]) -> list[dict[str, Any]]:
    """Each row in the terms of a verdict table. `z` is the study's redshift of each row."""
    words = ("vi_scanner", "vi_issue", "vi_spectype", "vi_comment", "redrock_spectype")
    columns: dict[str, list[Any]] = {name: texts(table, name) for name in words}
    columns |= {name: numbers(table, name).tolist() for name in ("vi_quality", "vi_z", "redrock_z")}
    rows = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    return [_cells(row, each) for row, each in zip(rows, z, strict=True)]


def _cells(row: dict[str, Any], study_z: float) -> dict[str, Any]:
    issue, kind = row["vi_issue"].upper(), row["vi_spectype"].strip().upper()
    tags = {tag for key, tag in ISSUES.items() if key in issue}
    secure, z, comment = row["vi_quality"] >= SECURE, row["vi_z"], row["vi_comment"]
    if secure:  # what the inspector left blank, they agreed with redrock about
        kind = kind or ("" if "C" in issue else row["redrock_spectype"].strip().upper())
        stands = math.isnan(z) and not tags and kind in ("", "QSO") and row["redrock_z"] > 0
        z = row["redrock_z"] if stands and far_apart([row["redrock_z"], study_z]) else z
    if kind in ("STAR", "GALAXY"):
        tags.add("misclassified")
    elif kind == "QSO":
        tags.discard("misclassified")  # it was redrock that had the wrong class
    if row["vi_quality"] >= 0 and not (secure and tags):
        tags.add("ordinary" if secure else "unsure")
    if ours := _BRACKETED.fullmatch(comment):
        tags, comment = set(parse_tags(ours[1])), ours[2]
    return {
        "tags": ";".join(sorted(tags)),
        "z_corrected": z if z > 0 else math.nan,
        "comment": comment,
        "inspector": row["vi_scanner"],
        "confidence": row["vi_quality"] if row["vi_quality"] >= 0 else math.nan,
        "true_class": kind if kind in ("STAR", "GALAXY", "QSO") and tags else "",
    }
