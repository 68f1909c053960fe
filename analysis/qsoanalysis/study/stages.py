"""The stages of a run, in order. Each names the module of `study` that holds its function."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qsoanalysis.errors import InputError

if TYPE_CHECKING:
    from qsoanalysis.study.analysis import Analysis

STAGES = {
    "samples": "samples.sample",
    "clusters": "clusters.clustering",
    "library": "library.library",
    "basis": "basis.bases",
    "maps": "clusters.maps",
    "widths": "samples.c_iv_widths",
    "magnitudes": "magnitudes.magnitudes",
    "suggestions": "explanations.suggestions",
    "fits": "fits.fits",
    "shares": "shares.archetype_shares",
    "diversity": "diversity.diversity",
}


def stages_until(last: str | None) -> list[str]:
    names = list(STAGES)
    if last is not None and last not in names:
        raise InputError(f"There is no stage {last!r}; the stages are {', '.join(names)}.")
    return names[: names.index(last) + 1] if last else names


def result_of(stage: str, analysis: "Analysis") -> Any:
    module, function = STAGES[stage].split(".")
    return analysis.stage(getattr(import_module(f"qsoanalysis.study.{module}"), function))
