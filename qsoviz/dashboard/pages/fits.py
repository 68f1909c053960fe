"""Fits: how the study's basis and others do on the test samples (B&D section 4)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from qsoanalysis.arrays import Interval
from qsoanalysis.eigenspectra.training import STUDY
from qsoanalysis.fitting.tables import STANDARD, Fits
from qsoanalysis.spectra.reports import counted
from qsoanalysis.study.evaluation.evaluate import stored_evaluation
from qsoanalysis.study.stages.fits.single import fits_to
from qsoanalysis.study.stages.fits.testing import fits_of
from qsoviz.dashboard.pages.common import notes
from qsoviz.dashboard.view import Page, Section, View
from qsoviz.plots import theme
from qsoviz.plots.blocks import Block, Button, Choice, Controls, Note, Table
from qsoviz.plots.chart import (
    Chart,
    Layer,
    edges_for,
    histogram,
    levels,
    line,
    points,
    rules,
    whiskers,
)

_NEAR = 4000  # km/s from Mg II, beyond which a fit has found another redshift
PERCENTILES = {
    "n_vectors": "Vectors",
    "spectra": "Spectra",
    "chi2_50": "Median χ²",
    "chi2_75": "75%",
    "chi2_90": "90%",
    "delta_chi2_50": "Median Δχ²",
    "poorly_determined": "Share poorly determined",
}
UNTESTED = Note(
    "No spectrum could be tested: the study has no basis, or no test sample.", warning=True
)


def _colours(fits: Fits) -> dict[str, str]:
    """Give each basis the colour of its model in the viewer."""
    names = dict.fromkeys([STUDY, *fits.table["basis"].unique()])
    colours = {name: theme.model_colour(number) for number, name in enumerate(names)}
    return colours | {"Catalogue": theme.GREY}


def _sample(view: View, table: pd.DataFrame) -> Choice:
    return view.choice("sample", "Sample", sorted(table["sample"].unique()), "Standard")


def _histograms(fits: Fits, rows: pd.DataFrame, column: str) -> list[Layer]:
    edges, colours = edges_for(rows[column]), _colours(fits)
    return [
        histogram(group.set_index("id")[column], edges, name, colours[name])
        for name, group in rows.groupby("basis", sort=False)
    ]


def quality(view: View) -> Iterator[Block]:
    fits = fits_of(view.analysis)
    if fits.kept.empty:
        yield UNTESTED
        return
    sample = _sample(view, fits.kept)
    rows = fits.kept[fits.kept["sample"] == sample.value]
    yield Controls([sample])
    headers = {
        "against": "Against",
        "against_vectors": "Its vectors",
        "spectra": "Spectra",
        "median_ratio": "Median χ² ratio",
        "share_better": "Share fitted better",
    }
    ratios = fits.ratios[fits.ratios["sample"] == sample.value]
    yield Table(
        f"This study against other bases: {sample.value}",
        ratios,
        "Spectrum by spectrum, on the same pixels. Under 1 is better.",
        headers,
    )
    yield Chart(
        "Goodness of fit",
        "Reduced χ²",
        "Spectra",
        _histograms(fits, rows, "reduced_chi2"),
        "The end bars hold the tails.",
        reference="B&D fig. 10",
        height=210,
    )
    yield Chart(
        "Confidence in the redshift",
        "Reduced Δχ² to the next minimum",
        "Spectra",
        _histograms(fits, rows, "reduced_delta_chi2"),
        f"Below {fits.settings.poor_reduced_delta_chi2:g}, a redshift counts as poorly determined.",
        height=210,
    )
    yield Table(
        "Reduced χ²",
        fits.summary[fits.summary["sample"] == sample.value],
        "",
        {"basis": "Basis", **PERCENTILES},
    )
    yield from notes(fits.notes)


def corrections(view: View) -> Iterator[Block]:
    percentiles = {name: PERCENTILES[name] for name in ("spectra", "chi2_50", "chi2_75", "chi2_90")}
    yield Table(
        "With corrections",
        fits_of(view.analysis).variants,
        "Percentiles of reduced χ² on the standard sample.",
        {"variant": "Correction", "basis": "Basis", **percentiles},
        rows=25,
        reference="B&D table 3",
    )


def sizes(view: View) -> Iterator[Block]:
    yield Table(
        "How many eigenspectra",
        fits_of(view.analysis).sizes,
        "More vectors fit better, but tell redshifts apart less well.",
        {"eigenspectra": "Eigenspectra", **PERCENTILES},
    )


def _by_redshift(
    fits: Fits, table: pd.DataFrame, y: str, *, ends: tuple[str, str] | None = None
) -> list[Layer]:
    layers, colours = [], _colours(fits)
    for number, (name, rows) in enumerate(
        table.sort_values("z", kind="stable").groupby("basis", sort=False)
    ):
        z, colour = rows["z"] + (0.008 * number if ends else 0), colours[name]
        layers += [line(z, rows[y], name, colour), points(z, rows[y], (), name, colour)]
        layers += [whiskers(z, rows[ends[0]], rows[ends[1]], name, colour)] if ends else []
    return layers


def _offset_range(binned: pd.DataFrame) -> Interval:
    """Return a range of km/s that holds every mean, but not the whisker of one failed fit."""
    ends = binned[["p16", "p84"]].to_numpy(float)
    shown = [0, *binned["mean"].dropna(), *ends[np.abs(ends) < _NEAR]]
    room = 0.08 * np.ptp(shown) + 10
    return min(shown) - room, max(shown) + room


def redshifts(view: View) -> Iterator[Block]:
    fits = fits_of(view.analysis)
    if fits.offsets.empty:
        yield Note("No test spectrum has an Mg II redshift.", warning=True)
        return
    binned, offsets = fits.offsets_by_bin, fits.offsets
    sample = _sample(view, binned)
    binned, offsets = (
        binned[binned["sample"] == sample.value],
        offsets[offsets["sample"].str.startswith(sample.value)],
    )
    sources = offsets.drop_duplicates("id")["mg_ii_source"].value_counts()
    yield Controls([sample])
    yield Chart(
        f"Offsets from the Mg II redshift: {sample.value}",
        "Mg II redshift",
        "Offset (km/s)",
        [levels([0]), *_by_redshift(fits, binned, "mean", ends=("p16", "p84"))],
        "Means, with the 16% to 84% range. Mg II is the catalogue's for "
        f"{counted(sources.get('catalogue', 0), 'spectrum', 'spectra')}, and measured here for "
        f"{sources.get('measured', 0):,}.",
        reference="B&D fig. 9",
        y_range=_offset_range(binned),
    )
    yield Chart(
        "Each spectrum's offset",
        "Offset (km/s)",
        "Spectra",
        _histograms(fits, offsets[offsets["offset"].abs() < _NEAR], "offset"),
        f"Those within {_NEAR:,} km/s.",
        height=200,
    )
    table = fits.coefficients
    vector = view.choice(
        "coefficient", "Eigenspectrum", {name: name[1:] for name in table.filter(regex=r"^c\d")}
    )
    if vector.value and sample.value == STANDARD:
        yield Controls([vector])
        layer = points(table["offset"].clip(-4000, 4000), table[vector.value], table["id"])
        yield Chart(
            "Coefficient against offset",
            "Offset from Mg II (km/s)",
            f"Coefficient {vector.value[1:]} (over the mean's)",
            [layer],
            "For the standard sample.",
            height=220,
        )
    headers = {
        "basis": "Redshift from",
        "z": "z",
        "spectra": "Spectra",
        "mean": "Mean",
        "median": "Median",
        "p16": "16%",
        "p84": "84%",
    }
    yield Table("Offsets by bin (km/s)", binned, "", headers, rows=20)


def line_regions(view: View) -> Iterator[Block]:
    fits = fits_of(view.analysis)
    if fits.regions.empty:
        yield UNTESTED
    for name, rows in fits.regions.groupby("line", sort=False):
        yield Chart(
            f"χ² near {name}",
            "Redshift",
            "χ² per pixel",
            _by_redshift(fits, rows, "mean"),
            "The mean over the standard sample.",
            reference="B&D fig. 10, bottom",
        )


def to_inspect(view: View) -> Iterator[Block]:
    fits = fits_of(view.analysis)
    own = fits.kept[fits.kept["basis"] == STUDY]
    yield Table(
        "The worst fits",
        own.sort_values("reduced_chi2", ascending=False, kind="stable"),
        "Every test spectrum by this study's reduced χ², the highest first.",
        {
            "id": "Spectrum",
            "sample": "Sample",
            "reduced_chi2": "Reduced χ²",
            "z": "z",
            "sn": "S/N",
            "warning": "Warning",
        },
        rows=10,
    )
    headers = {
        "id": "Spectrum",
        "sample": "Sample",
        "z": "This study's z",
        "against": "Against",
        "z_other": "Its z",
        "velocity": "Apart (km/s)",
    }
    yield Table(
        "Redshift disagreements",
        fits.disagreements,
        f"More than {fits.settings.disagreement:,.0f} km/s apart.",
        headers,
    )
    headers = {
        "id": "Spectrum",
        "sample": "Sample",
        "basis": "Basis",
        "z": "z",
        "z_catalog": "Catalogue z",
        "warning": "Warning",
    }
    yield Table(
        "Rejected fits",
        fits.rejected,
        "Best at an end of the range, so left out of every statistic.",
        headers,
    )


def one_spectrum(view: View) -> Iterator[Block]:
    found = fits_to(view.analysis, view.spectrum, view.ready)
    if not found:
        yield Note(f"{view.spectrum} is outside the redshifts that the study's basis covers.")
        return
    layers, rows = [], []
    for number, each in enumerate(found):
        colour = theme.model_colour(number)
        curve, pixels = each.curve(), each.fit.best.n_pixels
        layers.append(line(curve.z, curve.score / pixels, each.basis.name, colour))
        layers.append(
            points(
                [one.z for one in each.fit.minima],
                [one.score / pixels for one in each.fit.minima],
                label=each.basis.name,
                colour=colour,
                name=f"{each.basis.name}, minima",
            )
        )
        rows += [
            (
                each.basis.name,
                rank,
                f"{one.z:.5f}",
                one.z_err,
                one.chi2 / max(one.n_pixels - each.basis.size, 1),
                one.score - each.fit.best.score,
                "" if rank > 1 else each.fit.warning,
            )
            for rank, one in enumerate(each.fit.minima, 1)
        ]
    z = view.analysis.spectra[view.spectrum].z
    yield Chart(
        f"χ² against redshift: {view.spectrum}",
        "Redshift",
        "χ² per pixel",
        [*layers, rules([z], "Given redshift")],
        "The viewer's Basis fits show each best fit.",
        reference="B&D figs. 11, 12",
        height=280,
    )
    columns = ["Basis", "Rank", "z", "Error", "Reduced χ²", "Δχ²", "Warning"]
    yield Table("The best solutions", pd.DataFrame(rows, columns=columns), rows=15)


def evaluation(view: View) -> Iterator[Block]:
    found = stored_evaluation(view.analysis)
    if found is None:
        yield Note(
            "The evaluation builds everything again in each fold, so it is run only on request, "
            "or by the command qsoviz evaluate."
        )
        yield Controls([Button("Evaluate", "run_evaluation", primary=True)])
        return
    for title, table in found.tables.items():
        yield Table(title, table, "On objects that they never saw, with 95% intervals.", rows=30)
    yield from notes(found.notes)


PAGE = Page(
    "How well the study's basis fits spectra that it did not learn from, beside other bases.",
    [
        Section(
            "Quality",
            quality,
            "fits",
            each="sample",
            folds=[
                Section("Near the lines", line_regions, "fits"),
                Section("Check: corrections for dust and absorption", corrections, "fits"),
                Section("Check: the number of eigenspectra", sizes, "fits"),
            ],
        ),
        Section("Redshifts", redshifts, "fits", each="sample"),
        Section("To inspect", to_inspect, "fits"),
        Section("One spectrum", one_spectrum, "basis", follows=("spectrum",), in_report=False),
        Section("Evaluation", evaluation, "basis"),
    ],
    overlay="fits",
)
