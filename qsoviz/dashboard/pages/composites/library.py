"""The library: every cluster's composite, one in detail, and the shifts that Mg II gave."""

from collections.abc import Iterator
from dataclasses import replace

from qsoanalysis.eigenspectra.archetypes import extrapolate
from qsoanalysis.spectra.reports import counted
from qsoanalysis.study.stages.basis import bases_of
from qsoanalysis.study.stages.library import LibraryEntry
from qsoviz.dashboard.pages.common import by_size, chosen_entry, composite_gallery, top_of
from qsoviz.dashboard.view import View
from qsoviz.plots import theme
from qsoviz.plots.blocks import Block, Controls, Note, Table, Tiles
from qsoviz.plots.chart import Chart, edges_for, histogram, line, line_names, rules
from qsoviz.plots.composites import flux_and_error, members_chart, mg_ii_chart

SHOWN = {
    "size >= 0": "Everything",
    "status == 'in library'": "In the library",
    "status != 'in library'": "Kept out",
    "kind == 'single'": "Single spectra",
    "not anchored": "Unanchored",
}


def gallery(view: View) -> Iterator[Block]:
    conditions = {text.lower().replace(" ", "-"): condition for condition, text in SHOWN.items()}
    choice = view.choice("entries", "Show", dict(zip(conditions, SHOWN.values(), strict=True)))
    yield Controls([choice])
    caption = "The error-weighted mean of each cluster, the largest first."
    ids = by_size(view, conditions[choice.value])
    yield replace(composite_gallery(view, "The library", ids, caption), reference="B&D fig. 7")


def one_composite(view: View) -> Iterator[Block]:
    entry = chosen_entry(view)
    if entry is None:
        yield Note("The library is empty.", warning=True)
        return
    composite, spectrum = entry.composite, entry.composite.spectrum
    wavelength, (flux, error) = spectrum.wavelength, flux_and_error(spectrum.flux, spectrum.ivar)
    top = top_of(flux)
    layers = [
        line(wavelength, flux, "Composite", line_width=1),
        line(wavelength, error, "Error", theme.GREY),
    ]
    own = (
        bases_of(view.analysis).at(view.analysis.sample["z"].at[spectrum.id])
        if "basis" in view.ready
        else None
    )
    if own:
        # Far beyond its data, a composite hardly constrains its model.
        model = extrapolate([spectrum], own.basis)
        part = model.grid.slice_of(spectrum.grid)
        layers.append(line(model.grid.wavelength[part], model.flux[0, part], "Model", theme.ORANGE))
    title = f"Composite {spectrum.id}"
    caption = f"{counted(len(entry.candidate.stacked), 'spectrum', 'spectra')}, {entry.status}."
    yield Chart(
        title,
        theme.REST,
        theme.NORMALISED,
        [*layers, *line_names(wavelength, top)],
        caption,
        y_range=(0, top),
    )
    centre = view.analysis.settings.mg_ii.centre
    stacked, words = composite.stack.spectrum, _anchor_words(entry, centre)
    chart = mg_ii_chart("The Mg II anchor", stacked, composite.mg_ii, centre, words)
    yield replace(chart, x="Rest wavelength before the shift (Å)")
    yield members_chart({spectrum.id: composite.stack})


def _anchor_words(entry: LibraryEntry, centre: float) -> str:
    composite = entry.composite
    if not composite.anchored:
        return f"Unanchored and not shifted, as {composite.mg_ii.problem}."
    velocity = f"{composite.velocity:+.0f}"
    if entry.candidate.edit.mg_ii_centre:
        return f"An inspector put the line {velocity} km/s from {centre} Å."
    if composite.by != "Mg II":
        far = f"Mg II, at {composite.mg_ii.velocity:+.0f} km/s, lay too far from it"
        reason = composite.mg_ii.problem or far
        return f"The shift of {velocity} km/s is from {composite.by}, as {reason}."
    return (
        f"The line lay {velocity} ± {composite.velocity_error:.0f} km/s from {centre} Å, "
        "and the composite was shifted back."
    )


def shifts(view: View) -> Iterator[Block]:
    table = view.analysis.library.table.query("status == 'in library'")
    values = table.set_index("archetype")["mg_ii_shift"]
    yield Tiles({
        "Anchored": int(values.count()),
        "Unanchored": int(values.isna().sum()),
        "Mean shift (km/s)": values.mean(),
        "Deviation (km/s)": values.std(),
    })  # fmt: skip
    yield Chart(
        "Mg II shifts",
        "Shift (km/s, positive to the red)",
        "Composites",
        [histogram(values, edges_for(values)), rules([0])],
        "How far Mg II lay from where the members' redshifts put it.",
        kind="cluster",
    )
    headers = {
        "archetype": "Entry",
        "size": "Members",
        "mg_ii_shift": "Shift (km/s)",
        "mg_ii_shift_err": "Error (km/s)",
        "mg_ii_problem": "Problem",
    }
    yield Table("Every entry", table, "", headers, link="archetype", kind="cluster")
