"""Diversity in emission lines, and the tests of gap repair (Yip, section 8 and appendix A)."""

from collections.abc import Iterator

import numpy as np

from qsoanalysis.diversity.grids import pixels_between
from qsoanalysis.diversity.lines import COMBINATIONS
from qsoanalysis.diversity.projection import Modes
from qsoanalysis.diversity.results import Diversity
from qsoanalysis.diversity.widths import C_IV, H_BETA, MAJOR, WINDOWS, lines_within
from qsoviz.dashboard.pages.diversity_sets import (
    label,
    missing,
    rows_of,
    set_choice,
    table,
    with_result,
)
from qsoviz.dashboard.view import View
from qsoviz.plots import theme
from qsoviz.plots.blocks import Block, Controls, Note
from qsoviz.plots.chart import Chart, line, points
from qsoviz.plots.diversity_modes import curves_of, modes_chart

WIDTH_TABLES = {
    "redshift": "ZBIN sets (table 5)",
    "local": "Local sets (table 7)",
    "global": "Global set (table 8)",
}


@with_result
def local_sets(view: View, result: Diversity) -> Iterator[Block]:
    sets = [each for each in result.sets.values() if each.kind == "local"]
    if not sets:
        return
    choice = set_choice(view, "local", "Wavelengths", sets, "local_1150-2000")
    yield Controls([choice])
    found = result.sets[choice.value]
    if not found.modes:
        yield missing(found)
        return
    caption = f"Figures 23 and 24: {len(found.ids):,} quasars that cover all these wavelengths."
    title = f"Local eigenspectra, {label(found)}"
    yield modes_chart(title, {"": curves_of(found.modes)}, caption)
    yield from table(
        "Known components",
        rows_of(result, "components", set=[found.name]),
        "Those of Francis et al. (1992), and Eigenvector 1 of Boroson & Green (1992).",
        {"component": "Component", "mode": "Mode", "finding": "Along it", "agrees": "Agrees"},
    )
    if major := [name for name in lines_within(found.modes.wavelength) if name in MAJOR]:
        core = view.choice("core", "Line", major, C_IV if C_IV in major else H_BETA)
        yield Controls([core])
        yield _core_chart(found.modes, core.value)
    yield from table(
        f"Correlations of equivalent widths, {label(found)}",
        rows_of(result, "line_correlations", set=[found.name]),
        "Table 6: along the sequence as a2 falls, against the first line; and quasar by quasar.",
        {
            "line": "Line",
            "ew_first": "EW from (Å)",
            "ew_last": "to",
            "slope": "Slope",
            "r": "r",
            "r_objects": "r of quasars",
            "r_fwhm_ew": "r of FWHM and EW",
        },
    )


def _core_chart(modes: Modes, name: str) -> Chart:
    pixels, layers = pixels_between(modes.wavelength, *WINDOWS[name]), []
    wavelength = modes.wavelength[pixels]
    for number, text in enumerate(("First mode", "Second mode")):
        flux = modes.vectors[number, pixels]
        flux = flux - np.linspace(flux[:3].mean(), flux[-3:].mean(), flux.size)
        layers.append(
            line(wavelength, flux / flux[np.abs(flux).argmax()], text, theme.series(number))
        )
    caption = "Figure 25. A narrower second mode means that the line's core varies most."
    return Chart(f"The core of {name}", theme.REST, "Flux over its peak", layers, caption, 210)


@with_result
def widths(view: View, result: Diversity) -> Iterator[Block]:
    rows = rows_of(result, "line_correlations", line=[name for name in MAJOR if name != "Hδ"])
    if len(rows):
        layers = []
        for number, (name, group) in enumerate(rows.groupby("line", sort=False)):
            x, y = (
                group[[f"{what}_first", f"{what}_last"]].assign(gap=np.nan).to_numpy().ravel()
                for what in ("ew", "fwhm")
            )
            colour = theme.series(number)
            layers += [line(x, y, str(name), colour), points(x, y, colour=colour)]
        caption = "Section 8.3: the two ends of each local set's sequence."
        x_label = "Equivalent width (Å)"
        yield Chart(
            "FWHM against equivalent width",
            x_label,
            "FWHM (km/s)",
            layers,
            caption,
            300,
            log_x=True,
        )
    combinations = {name: name.replace("-", "−") for name in COMBINATIONS}
    shares = rows_of(result, "narrowing")
    yield from table(
        "Share of broad lines made narrower",
        shares.assign(kind=shares["kind"].map(WIDTH_TABLES)) if len(shares) else shares,
        "By adding mode 2 or 3 to the first, at its median among quasars of that sign.",
        {"kind": "Sets", "lines": "Lines", **combinations},
    )
    for kind, title in WIDTH_TABLES.items():
        rows = rows_of(result, "line_widths", kind=[kind], line=MAJOR)
        headers = {"set": "Set", "line": "Line", "1st": "1st", **combinations}
        yield from table(title, rows, "FWHM in km/s.", headers)


@with_result
def gaps(view: View, result: Diversity) -> Iterator[Block]:
    ends = rows_of(result, "gap_ends")
    if ends.empty:
        yield Note("Gap repair is tested in the bins, and none has eigenspectra.", warning=True)
    else:
        choice = view.choice("gap_bin", "Bin", ["All bins", *ends["set"].unique()])
        chosen = ends if choice.value == "All bins" else ends[ends["set"] == choice.value]
        total = (
            chosen[["error", "noise"]].mul(chosen["spectra"], axis=0).groupby(chosen["gap"]).sum()
        )
        mean = 100 * total.div(chosen.groupby("gap")["spectra"].sum(), axis=0)
        each = [
            line(100 * rows["gap"], 100 * rows["error"], "", theme.GREY, line_alpha=0.4)
            for _, rows in ends.groupby("set")
        ]
        layers = [
            line(100 * mean.index, mean["error"], choice.value, theme.BLUE, line_width=2.5),
            line(100 * mean.index, mean["noise"], "Noise alone", theme.ORANGE, line_dash="dashed"),
        ]
        caption = "Figure 26, on spectra left out of the modes. Each grey line is a bin."
        x, y = "Hidden at the ends (%)", "Error of the reconstruction (%)"
        yield Controls([choice])
        yield Chart("Artificial gaps", x, y, [*each, *layers], caption, 270)
    yield from table(
        "Hidden lines",
        rows_of(result, "gap_lines"),
        "The relative error within the line, with a share of the ends hidden as well.",
        {
            "set": "Bin",
            "line": "Line",
            "gap": "Ends",
            "spectra": "Spectra",
            "error": "Error",
            "noise": "Noise",
        },
    )
    shares = result.tables["gap_fractions"].pivot_table("fraction", "gap_above", "wavelengths")
    yield from table(
        "Gaps in the global set",
        shares.reset_index(),
        "Table 9: the share of quasars that lack more than this share of the pixels.",
        {"gap_above": "Gap above"} | {name: f"{name} Å" for name in shares.columns[::-1]},
    )
