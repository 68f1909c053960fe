"""Diversity over the whole sample: the global set, hosts, BALs and commonality (Yip, section 4)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qsoanalysis.diversity.results import Diversity
from qsoanalysis.diversity.sets import GLOBAL, WITHOUT_BALS, WITHOUT_HOSTS
from qsoviz.dashboard.pages.common import notes
from qsoviz.dashboard.pages.diversity_sets import (
    FETCH,
    missing,
    modes_of,
    rows_of,
    table,
    weights_table,
    with_result,
)
from qsoviz.dashboard.view import View
from qsoviz.plots.blocks import Block, Controls, Note
from qsoviz.plots.chart import Chart
from qsoviz.plots.diversity_modes import (
    aligned,
    by_order_chart,
    curves_of,
    modes_chart,
    spectra_chart,
)
from qsoviz.plots.diversity_points import AXES, quasar_points

YIP = "Yip et al. (2004)"
AROUND_TROUGHS = (1150, 2000)  # rest Å


@with_result
def global_set(view: View, result: Diversity) -> Iterator[Block]:
    found, whole = result.sets[GLOBAL], result.whole
    assert whole is not None
    modes = modes_of(found)
    sets = {"This study": curves_of(modes)}
    if compared := result.comparisons.get(GLOBAL):
        sets[YIP] = compared.modes
    caption = f"Figure 1: {len(found.ids):,} quasars, repaired with {len(modes)} modes."
    yield replace(modes_chart("The global eigenspectra", sets, caption), log_x=True)
    spectra = {
        "First mode": modes.vectors[0],
        "Vanden Berk et al. (2001)": whole.composite,
        "Mean": whole.average.mean,
        "Geometric": whole.average.geometric,
    }
    chart = spectra_chart(
        "The first mode and composites",
        {name: (modes.wavelength, flux) for name, flux in spectra.items() if flux is not None},
        "Figure 2. The composites use observed pixels only. " + FETCH * (whole.composite is None),
        log=True,
    )
    yield replace(chart, log_x=True, x_range=found.wavelengths)
    yield from weights_table(result, result.solved("global"), 1)
    yield by_order_chart(
        "Convergence of gap repair",
        "Tr(EFE) / D",
        {f"{count} modes": found.convergence[:, count - 1] for count in (2, 5, len(modes))},
        "Between each round's eigenspectra and those of the round before; 1 is no change.",
        x="Round",
    )


@with_result
def hosts(view: View, result: Diversity) -> Iterator[Block]:
    host, bare = result.whole and result.whole.host, result.sets[WITHOUT_HOSTS]
    if not host or not bare.modes:
        yield missing(bare)
        return
    modes = modes_of(result.sets[GLOBAL])
    spectra = {f"Mode {host.mode}": host.flux, "First galaxy eigenspectrum": host.galaxy}
    yield spectra_chart(
        "The host-galaxy mode",
        {name: (modes.wavelength, flux) for name, flux in spectra.items() if flux is not None},
        f"Figure 3. Of modes 2 to 10, it has {host.share:.0%} of the variance in stellar "
        "absorption. "
        + (FETCH if host.galaxy is None else "The galaxy is scaled and shifted to match."),
        within=(3000, 8000),
        peaks=False,
    )
    fitted = "host_fraction" in result.quasars
    chart = modes_chart(
        "The analysis again, without host light",
        {"Without hosts": curves_of(bare.modes), "With hosts": curves_of(modes)},
        "A galaxy was fitted to each nearby quasar, and subtracted."
        if fitted
        else f"Mode {host.mode} was subtracted from every spectrum, with any slope that it holds.",
    )
    yield replace(chart, log_x=True)
    if fitted:
        layers = quasar_points(result.quasars, "absolute_mag", "host_fraction")
        y = "Host's share, 3700-4700 Å"
        yield Chart("Fitted host light", AXES["absolute_mag"], y, layers, height=220)


@with_result
def bals(view: View, result: Diversity) -> Iterator[Block]:
    found, clear = result.sets[GLOBAL], result.sets[WITHOUT_BALS]
    count = len(found.ids) - len(clear.ids)
    if not clear.modes or not count:
        yield missing(clear) if count else Note("The sample has no BALs.")
        return
    modes = modes_of(found)
    chart = by_order_chart(
        "Weights with and without BALs",
        "Weight",
        {"With BALs": modes.weights, "Without": clear.modes.weights},
        f"Figure 4. Of {len(found.ids):,} quasars, {count:,} are BALs.",
        x="Mode",
    )
    yield replace(chart, log_y=True)
    others = aligned(curves_of(clear.modes), curves_of(modes))[:20]
    rows = result.coefficients(GLOBAL)
    links = rows[[f"a{n}" for n in range(2, len(others) + 1)]].corrwith(rows["bal"]).abs()
    telling = str(links.idxmax()).removeprefix("a")
    choice = view.choice("mode", "Mode", [str(n + 1) for n in range(len(others))], telling)
    place = int(choice.value) - 1
    yield Controls([choice])
    yield spectra_chart(
        f"Mode {choice.value} with and without BALs",
        {
            "With BALs": (modes.wavelength, modes.vectors[place]),
            "Without": (clear.modes.wavelength, others[place]),
        },
        f"Figure 5. Mode {telling} is the one that sets BALs apart best.",
        within=AROUND_TROUGHS if modes.wavelength[0] < 1500 < modes.wavelength[-1] else None,
    )


@with_result
def commonality(view: View, result: Diversity) -> Iterator[Block]:
    headers = {"set": "Set", "spectra": "Spectra", "dot_product": "First modes' dot product"}
    yield from table(
        f"Against the eigenspectra of {YIP}",
        rows_of(result, "published"),
        "Tr(EFE) equals the number of modes for identical sets, and 0 for unrelated ones.",
        headers | {f"trace_{count}": f"Tr(EFE), {count} modes" for count in (2, 3, 5)},
    )
    if result.comparisons:
        curves = {name: each.commonality for name, each in result.comparisons.items()}
        yield _shares("Commonality with the published sets", curves, "")
    else:
        yield Note(FETCH)
    subsamples = result.subsamples
    if subsamples.commonality:
        caption = "Figure 6, from {:.0f} to {:.0f} Å. Subsample 2 is half of subsample 1."
        title = "Commonality of subsamples"
        yield _shares(title, subsamples.commonality, caption.format(*subsamples.wavelengths))
    headers = {
        "subsample": "Subsample",
        "z_low": "z from",
        "z_high": "to",
        "mag_low": "M_i from",
        "mag_high": "to",
        "spectra": "Spectra",
        "note": "",
    }
    yield from table("The subsamples", subsamples.table, "Table 2.", headers)
    yield from notes([subsamples.note])


def _shares(title: str, traces: dict[str, np.ndarray], caption: str) -> Chart:
    shares = {name: values / np.arange(1, values.size + 1) for name, values in traces.items()}
    return replace(by_order_chart(title, "Tr(EFE) / D", shares, caption), height=270)
