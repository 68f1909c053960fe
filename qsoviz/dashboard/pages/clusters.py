"""Clusters: a map of each bin, the archetypes, and the members of one cluster."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from qsoanalysis.arrays import among, quantiles
from qsoanalysis.composites.members import warped_members
from qsoanalysis.draws import draw
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.study.stages.maps import maps_of
from qsoviz.dashboard.pages.common import by_size, chosen_entry, entry_words, top_of
from qsoviz.dashboard.view import Page, Section, View
from qsoviz.plots import theme
from qsoviz.plots.blocks import Block, Controls, Gallery, Note, Table, Tiles
from qsoviz.plots.chart import (
    Chart,
    band,
    edges_for,
    histogram,
    image,
    line,
    line_names,
    lines,
    points,
    rules,
)

NO_CLUSTERS = Note("The study has no clusters.", warning=True)
DRAWN_MEMBERS, STACKED_MEMBERS = 120, 6


def bin_map(view: View) -> Iterator[Block]:
    clustering = view.analysis.clustering
    if not clustering.bins:
        yield NO_CLUSTERS
        return
    choice = view.choice("bin", "Bin", clustering.bins)
    clusters, places = clustering.bins[choice.value], maps_of(view.analysis).set_index("id")
    places = places[among(places.index, clusters.ids)]
    roles = clustering.roles["role"][places.index]
    members, outliers, archetypes = (
        places[roles == role] for role in ("member", "outlier", "archetype")
    )
    sizes = np.array([len(clusters.members[name]) for name in archetypes.index])
    yield Controls([choice])
    yield Chart(
        f"Map of {choice.value}",
        "First principal component (normalised flux)",
        "Second component",
        [
            points(
                members["x"], members["y"], members.index, "Members", theme.GREY, size=4, alpha=0.5
            ),
            points(
                archetypes["x"],
                archetypes["y"],
                archetypes.index,
                "Archetypes",
                size=6 + 14 * np.sqrt(sizes / sizes.max(initial=1)),
                alpha=0.55,
            ),
            points(
                outliers["x"],
                outliers["y"],
                outliers.index,
                "Outliers",
                theme.RED,
                marker="triangle",
                size=8,
            ),
        ],
        "Spectra with similar lines lie close together. Larger archetypes have more members.",
        height=330,
    )
    table = view.analysis.library.table.query("kind == 'composite' and bin == @choice.value")
    distances = (
        clusters.memberships.query("member != archetype").groupby("archetype")["distance"].median()
    )
    table = table.join(distances, on="archetype").join(
        view.analysis.sample[["z", "sn"]], on="archetype"
    )
    headers = {
        "archetype": "Archetype",
        "size": "Members",
        "distance": "Median distance",
        "z": "z",
        "sn": "S/N",
        "status": "Status",
    }
    yield Table(
        f"Clusters of {choice.value}",
        table.sort_values("size", ascending=False),
        "",
        headers,
        link="archetype",
        kind="cluster",
    )


def archetypes(view: View) -> Iterator[Block]:
    def picture(name: str) -> tuple[Spectrum, str]:
        return view.analysis.spectra[name], entry_words(view, name)

    caption = "The spectrum that stands for each cluster, the largest first."
    yield Gallery(
        "Archetypes",
        by_size(view, "kind == 'composite'"),
        picture,
        caption,
        kind="cluster",
        rows=24,
    )


def one_cluster(view: View) -> Iterator[Block]:
    entry, analysis = chosen_entry(view), view.analysis
    if entry is None or entry.candidate.kind == "single":
        yield (
            NO_CLUSTERS
            if entry is None
            else Note(f"{view.cluster} is a single spectrum, not a cluster.")
        )
        return
    name, clusters = entry.candidate.archetype, analysis.clustering.bins[entry.candidate.bin]
    members = clusters.memberships[clusters.memberships["archetype"] == name].sort_values(
        "distance"
    )
    others = members[members["member"] != name].set_index("member")["distance"]
    yield Tiles(
        {
            "Members": len(members),
            "Median distance": f"{others.median():.2f}",
            "Bin": clusters.name,
            "Status": entry.status,
        }
    )
    yield from _member_charts(
        view,
        name,
        members["member"][
            members["member"].isin([name, *draw(others.index, DRAWN_MEMBERS, "drawn")])
        ].tolist(),
    )
    yield Chart(
        "Distances from the archetype",
        "Distance (reduced χ²)",
        "Members",
        [
            histogram(others, edges_for(others, 24)),
            rules([clusters.threshold.value]),
        ],
        "Members beyond the dashed threshold were recovered from among the outliers.",
        height=170,
    )
    table = members.join(analysis.sample[["z", "sn"]], on="member")
    headers = {
        "member": "Member",
        "distance": "Distance",
        "step": "Joined at step",
        "z": "z",
        "sn": "S/N",
    }
    if withheld := entry.candidate.withheld:
        table["note"] = np.where(among(table["member"], withheld), "left out until reviewed", "")
        headers["note"] = "Note"
    yield Table(
        "Members",
        table,
        "A dropped member leaves this composite once you save the cluster's verdict.",
        headers,
        link="member",
        droppable=name,
    )
    shared = (
        clusters.memberships[among(clusters.memberships["member"], members["member"])]["archetype"]
        .value_counts()
        .drop(name)
    )
    overlaps = pd.DataFrame(
        {
            "archetype": shared.index,
            "shared": shared.to_numpy(),
            "size": [len(clusters.members[each]) for each in shared.index],
        }
    )
    headers = {"archetype": "Archetype", "shared": "Members in common", "size": "Its members"}
    yield Table(
        "Overlapping clusters", overlaps, "", headers, link="archetype", kind="cluster", rows=6
    )


def _member_charts(view: View, archetype: str, ids: list[str]) -> Iterator[Chart]:
    grid = view.analysis.clustering.bins[
        view.analysis.library.entries[archetype].candidate.bin
    ].metric.grid
    wavelength, flux = warped_members([view.analysis.stackable(name) for name in ids], grid)
    flux = flux / np.nanmedian(flux)  # the offsets and colours below are shares of the continuum
    low, middle, high = quantiles(flux, [0.16, 0.5, 0.84])
    top, step = top_of(high), max(1, -(-(len(ids) - 1) // (STACKED_MEMBERS - 1)))
    stacked = list(range(0, len(ids), step))[:STACKED_MEMBERS]
    offsets = 0.42 * top * np.arange(len(stacked))[::-1]
    yield Chart(
        f"Cluster {archetype}",
        theme.REST,
        "Flux (normalised, offset)",
        [
            line(wavelength, flux[0] + offsets[0], name="Archetype", line_width=1),
            lines(
                wavelength,
                flux[stacked[1:]] + offsets[1:, None],
                colour=theme.GREY,
                name="Members",
                id=[ids[row] for row in stacked[1:]],
            ),
            points(
                np.full(len(stacked), wavelength[-1] + 25),
                offsets + 0.6,
                [ids[row] for row in stacked],
                name="Links",
            ),
            *line_names(wavelength, top + offsets[0]),
        ],
        "The archetype in blue, then members from near to far, warped onto it. "
        "A dot leads to each.",
        reference="B&D fig. 6",
        height=300,
        y_range=(0, top + offsets[0]),
    )
    yield Chart(
        "Spread of the members",
        theme.REST,
        theme.NORMALISED,
        [band(wavelength, low, high, "16% to 84%"), line(wavelength, middle, "Median")],
        height=200,
        y_range=(0, top),
    )
    yield Chart(
        "Members as an image",
        theme.REST,
        "Member, nearest first",
        image(wavelength, np.nan_to_num(flux - middle), ids, (-0.4, 0.4)),
        "Each row is a member less the median: orange above it, purple below.",
        height=200,
    )


PAGE = Page(
    "Groups of spectra that are alike pixel by pixel, each named after the archetype that stands "
    "for it.",
    [
        Section("Map", bin_map, "maps", each="bin"),
        Section("Archetypes", archetypes, "library"),
        Section("One cluster", one_cluster, "library", follows=("cluster",)),
    ],
    overlay="nearest",
)
