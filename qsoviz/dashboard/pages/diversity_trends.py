"""Diversity against redshift and luminosity (Yip, section 6)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qsoanalysis.diversity.results import Diversity
from qsoanalysis.diversity.strengths import measurable
from qsoanalysis.diversity.trends import RATIOS, Trend, Variable
from qsoviz.dashboard.pages.diversity_sets import rows_of, table, with_result
from qsoviz.dashboard.view import View
from qsoviz.plots.blocks import Block, Controls, Note, Table
from qsoviz.plots.diversity_modes import spectra_chart
from qsoviz.plots.diversity_points import strength_chart, trend_chart

FIT = {
    "slope": "Slope",
    "error": "±",
    "r": "r",
    "p": "P",
    "count": "N",
    "significant": "Significant",
}
ALONG = 6  # spectra listed along a regression


@dataclass(frozen=True)
class Effect:
    against: Variable
    words: str  # as in the table of strengths
    held: str
    projection: str  # the one that the paper shows
    feature: str
    figures: tuple[str, str, str]  # of the coefficients, the spectra and their averages


EVOLUTION = Effect("z", "1 + z", "M_i", "C3 on C2", "small bump", ("15", "16", "17"))
LUMINOSITY = Effect("absolute_mag", "luminosity", "z", "D1 on C1", "C IV", ("18", "19a", "19b"))


@with_result
def evolution(view: View, result: Diversity) -> Iterator[Block]:
    yield from _projections(view, result, EVOLUTION)
    yield from _strengths(view, result, EVOLUTION)


@with_result
def luminosity(view: View, result: Diversity) -> Iterator[Block]:
    yield from _projections(view, result, LUMINOSITY)
    yield from _strengths(view, result, LUMINOSITY)


def _projections(view: View, result: Diversity, effect: Effect) -> Iterator[Block]:
    trends = {each.name: each for each in result.trends if each.against == effect.against}
    if not trends:
        yield Note("No two of the bins are neighbours.", warning=True)
        return
    best = max(
        trends.values(),
        key=lambda at: (bool(at.fits), at.name == effect.projection, len(at.points)),
    )
    choice = view.choice(f"{effect.against}_trend", "Project", trends.keys(), best.name)
    yield Controls([choice])
    trend = trends[choice.value]
    if trend.note:
        yield Note(f"{trend.name}: {trend.note}", warning=True)
    else:
        yield from _one_projection(trend, effect)
    yield from table(
        "Every projection",
        rows_of(result, "trends", against=[effect.against]),
        f"With {effect.held} held fixed. Significant allows for the number of tests.",
        {"projection": "Projection", "ratio": "Ratio", **FIT},
    )


def _one_projection(trend: Trend, effect: Effect) -> Iterator[Block]:
    yield Note(
        "Figure {}: {:,} quasars of both bins with {} from {:.2f} to {:.2f}, all projected "
        "from {:.0f} to {:.0f} Å.".format(
            effect.figures[0], len(trend.points), effect.held, *trend.held, *trend.wavelengths
        )
    )
    yield from (trend_chart(trend, ratio) for ratio in RATIOS)
    by_z = effect.against == "z"
    if trend.averages:
        yield spectra_chart(
            "Mean spectra by redshift" if by_z else "Geometric composites by luminosity",
            {
                at.label: (at.wavelength, np.where(at.count >= 0.7 * at.count.max(), flux, np.nan))
                for at in trend.averages
                for flux in [at.mean if by_z else at.geometric]
            },
            f"Figure {effect.figures[2]}: of the same quasars.",
        )
    if fit := trend.fits.get(RATIOS[0]):
        rows = trend.points.sort_values(trend.against, kind="stable")
        off = (rows[RATIOS[0]] - fit.intercept - fit.slope * rows[trend.against]).abs()
        nearest = off.groupby(np.arange(len(rows)) * ALONG // len(rows)).idxmin()
        headers = {"id": "Spectrum", "z": "z", "absolute_mag": "M_i", RATIOS[0]: RATIOS[0]}
        caption = f"Figure {effect.figures[1]}: open one, then step through them."
        yield Table("Spectra along the regression", rows.loc[nearest], caption, headers)


def _strengths(view: View, result: Diversity, effect: Effect) -> Iterator[Block]:
    rows = rows_of(result, "strengths", against=[effect.words])
    if rows.empty:
        return
    choice = view.choice(
        f"{effect.against}_feature", "Feature", list(rows["feature"]), effect.feature
    )
    yield Controls([choice])
    caption = f"Clear spectra without troughs, and their median, at every {effect.held}."
    quasars = measurable(result.quasars, choice.value)
    yield strength_chart(quasars, choice.value, effect.against, caption)
    yield from table(
        "Evolution of strengths" if effect is EVOLUTION else "The Baldwin effect",
        rows,
        f"Slopes of log EW against log({effect.words}), with {effect.held} held fixed. "
        "Host light dilutes Hβ and [O III] in faint quasars.",
        {"feature": "Feature", **FIT},
    )
