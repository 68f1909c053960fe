"""What the sections, the viewer's menus and the report say, where no browser is needed to see."""

from dataclasses import replace

import numpy as np
import pytest

from qsoanalysis import Study, read_spectra
from qsoanalysis.spectra.spectrum import Mask
from qsoanalysis.study.explanations.similar import similar_to
from qsoanalysis.study.stages import STAGES
from qsoanalysis.study.storage.queues import SavedQueue
from qsoanalysis.study.table import table_of
from qsoviz import report
from qsoviz.dashboard.address import visit
from qsoviz.dashboard.canvases import Canvas, Canvases
from qsoviz.dashboard.models import OVERLAYS
from qsoviz.dashboard.pages.clusters import one_cluster
from qsoviz.dashboard.pages.composites.selection import stacked
from qsoviz.dashboard.pages.overview.findings import findings
from qsoviz.dashboard.pages.overview.plot import plot
from qsoviz.dashboard.pages.overview.samples import summary
from qsoviz.dashboard.scenes import scene_and_models, scene_of
from qsoviz.dashboard.state import State
from qsoviz.dashboard.view import View
from qsoviz.dashboard.workspace import Workspace
from qsoviz.plots.blocks import Choice, Controls, Note, Tiles
from qsoviz.plots.chart import Chart, line_names
from qsoviz.plots.spectrum import SpectrumFigure
from qsoviz.plots.theme import THEMES
from tests.mocks import survey, toy, verdict


def view_of(study, **options):
    analysis = study.analysis()
    return View(analysis, STAGES, analysis, study.config, options=options)


def titled(blocks):
    return {each.title: each for each in blocks if getattr(each, "title", "")}


def state_at(workspace, url):
    state = State(workspace)
    visit(state, url)
    return state


def test_what_remains_follows_the_cuts_in_their_order_and_not_their_size(tmp_path):
    stars = [toy("star", sn=20, spectral_class="STAR")]
    faint = [toy(f"faint {at}", sn=1, seed=at) for at in range(3)]
    bright = [toy(f"bright {at}", sn=30, seed=at) for at in range(2)]
    settings = {"selection.screen": False}
    study = Study.create(tmp_path / "study", stars + faint + bright, settings=settings)
    rows = titled(summary(replace(view_of(study), ready=())))["Selection"].frame
    assert rows["reason"].tolist()[:2] == ["not classed as a quasar", "S/N below 5"]
    assert rows["remaining"].dropna().tolist() == [5, 2]


def test_the_overview_leads_to_the_suspects_until_they_are_seen(study):
    suspects = table_of(study.analysis(), ["suspect"]).query("suspect").index
    view = view_of(study)
    blocks = list(findings(view))
    assert blocks[0].figures["Suspects"] == len(suspects) > 5
    assert set(titled(blocks)["Suspects"].frame["id"]) == set(suspects)
    first = titled(blocks)["Look at next"].items[0]
    assert first.value == "suspects" and first.label.endswith(f"({len(suspects)})")
    study.record(verdict(name, "misclassified") for name in suspects)
    later = titled(findings(replace(view, live=study.analysis())))["Look at next"]
    assert "suspects" not in [each.value for each in later.items]


def test_the_oddest_are_among_the_rows_that_were_screened_when_the_page_began(
    finished_study, monkeypatch
):
    view = view_of(finished_study)
    first, *others = titled(findings(view))["The oddest"].ids

    def earlier(*arguments, **options):
        table = table_of(*arguments, **options)
        return table.assign(suggested_tag=table["suggested_tag"].mask(table.index == first, ""))

    monkeypatch.setattr(f"{findings.__module__}.table_of", earlier)
    assert titled(findings(view))["The oddest"].ids == others


def test_a_blind_inspector_is_shown_nothing_of_the_screening(finished_study):
    view = replace(view_of(finished_study), blind=True, hidden={"screening"})
    view = replace(view, ready=set(STAGES) - {"screening"})
    assert all(isinstance(each, Tiles | Note | Controls) for each in findings(view))
    assert "Suspects" not in next(findings(view)).figures
    menus = [
        at
        for block in (*plot(view), *stacked(view))
        if isinstance(block, Controls)
        for at in block.items
    ]
    offered = {value for each in menus if isinstance(each, Choice) for value in each.options}
    assert "sn" in offered
    assert offered.isdisjoint({"oddness", "suggested_tag", "fit_z", "suspects", "oddest", "reason"})
    assert "id" not in titled(summary(view))["Selection"].frame
    typed = list(plot(replace(view, options={"plotted_where": "suspect"})))
    assert "blind" in typed[-1].text


def test_two_selections_are_stacked_and_divided(finished_study):
    options = {"stack": "training", "stack_where": "z < 2", "stack_beside": "training"}
    charts = titled(stacked(view_of(finished_study, **options, stack_beside_where="z >= 2")))
    training = finished_study.analysis().sample.query("sample == 'training'")
    members = charts["Members per pixel"].data().groupby("series")["Spectra"].max()
    assert members.to_dict() == {
        "Training sample, z < 2": (training["z"] < 2).sum(),
        "Training sample, z >= 2": (training["z"] >= 2).sum(),
    }
    ratio = charts["Ratio"].data().query("series == 'Ratio'")["Ratio"]
    assert ratio.quantile([0.1, 0.9]).tolist() == pytest.approx([1, 1], abs=0.15)
    assert "km/s" in charts["Mg II: Training sample, z < 2"].caption


@pytest.mark.parametrize(("where", "words"), [("snr > 5", "sn"), ("z > 99", "empty")])
def test_a_condition_that_gives_no_composite_says_why(finished_study, where, words):
    *_, last = stacked(view_of(finished_study, stack_where=where))
    assert last.warning and words in last.text


def test_every_column_can_be_plotted_and_can_colour_the_points(finished_study, count):
    view = view_of(finished_study)
    x, _, colour, *_ = next(plot(view)).items
    choices = [{"x": name, "scale": "x"} for name in x.options]
    choices += [{"colour": name} for name in colour.options]
    for options in choices[:: count(9, 1)]:
        *_, chart = plot(replace(view, options=options))
        assert isinstance(chart, Chart)
        assert len(chart.data()) == int(chart.caption.split()[0]), options


def test_the_viewer_offers_only_models_that_it_draws(study, tmp_path):
    lone = [toy("low", z=0.33, sn=8), toy("lost", sn=8).with_facts(z=np.nan)]
    small = Workspace(Study.create(tmp_path / "small", lone))
    cases = [
        (Workspace(study), study.analysis().ids_in("standard")[0], set(OVERLAYS) - {"pipeline"}),
        (small, "low", {"model", "none"}),
        (small, "lost", {"none"}),
    ]
    for workspace, name, expected in cases:
        for wanted in OVERLAYS:
            scene, models = scene_and_models(state_at(workspace, f"?id={name}&model={wanted}"))
            assert set(models.menu) == expected
            assert (models.chosen == wanted) == (wanted in expected)
            assert bool(scene.models) == (models.chosen != "none")


def test_the_pipelines_model_lies_on_the_flux_that_is_corrected_for_dust(shared, tmp_path):
    (spectrum,) = read_spectra(next((shared / "spectra/sdss").rglob("*0559-52316-0041*")))
    spectrum = spectrum.with_facts(ebv=0.3)
    workspace = Workspace(Study.create(tmp_path / "study", [spectrum]))
    scene = scene_of(state_at(workspace, f"?id={spectrum.id}&model=pipeline"))
    own, pipeline = scene.models
    assert own.startswith("QSO at 2.019") and pipeline.startswith("Pipeline: QSO at 2.019")
    for curve in scene.model_curves.values():
        assert np.nanmedian(curve / scene.flux) == pytest.approx(1, abs=0.05)


def test_a_suspect_is_drawn_with_the_best_solution_until_a_redshift_is_tried(shared, tmp_path):
    (spectrum,) = read_spectra(next((shared / "spectra/sdss").rglob("*0559-52316-0041*")))
    workspace = Workspace(Study.create(tmp_path / "study", [spectrum.with_facts(z=0.7, ebv=0.3)]))
    for overlay in ("pipeline", "model"):
        state = state_at(workspace, f"?id={spectrum.id}&model={overlay}")
        scene = scene_of(state)
        own, *_, best = scene.models
        assert own == "QSO at 0.7000" and best.startswith("Best: QSO at 2.0")
        assert np.nanmedian(scene.model_curves[best] / scene.flux) == pytest.approx(1, abs=0.05)
    state.edit(z=1.2)
    assert list(scene_of(state).models) == ["QSO at 1.2000"]
    blind = state_at(workspace, f"?id={spectrum.id}&model=model&blind=on")
    assert list(scene_of(blind).models) == ["QSO at 0.7000"]


def test_the_viewer_draws_a_mask_that_another_inspector_saves_after_it_was_cleared(workspace):
    name, masks = next(iter(workspace.live.store)), ((5000.0, 5100.0),)
    workspace.study.record([verdict(name, "nal", masks=masks, inspector="Ada")])
    workspace.refresh()
    state, canvas = State(workspace, inspector="Ada"), Canvas("light")
    visit(state, f"?id={name}")
    state.edit(masks=())
    canvas.draw(state)
    assert Mask.INSPECTOR not in canvas.scene.masked
    workspace.study.record([verdict(name, "nal", masks=masks, inspector="Bob")])
    workspace.refresh()
    canvas.draw(state)
    assert Mask.INSPECTOR in canvas.scene.masked


def test_the_viewers_figures_have_their_theme_before_anything_is_drawn():
    canvases = Canvases(lambda _: None, "dark")
    for main in (each.figure.main for each in (canvases.shown, canvases.covered())):
        assert (main.background_fill_color, main.border_fill_color) == (THEMES["dark"].paper, None)


def test_a_line_zoom_gives_the_tables_numbers_and_a_search_shows_its_reasons(study):
    analysis, workspace = study.analysis(), Workspace(study)
    example = analysis.ids_in("training")[0]
    name = similar_to(analysis, [example])["id"].iloc[0]
    scene = scene_of(state_at(workspace, f"?page=outliers&queue=like:{example}&id={name}"))
    zoom = scene.zooms()[0]
    width = float(zoom.words.split()[1])
    assert (zoom.name, width) == (
        "C IV",
        pytest.approx(table_of(analysis)["civ_ew"][name], abs=0.5),
    )
    assert np.nanmedian(zoom.fit / zoom.flux) == pytest.approx(1, abs=0.03)
    assert scene.strip.label == "Likeness" and "rests on" in scene.likeness.words


def test_the_report_shows_verdicts_and_not_guesses_and_applies_none(tmp_path, monkeypatch):
    mocks = survey(5, planted={"star": 0.8}, repeats=0).values()
    study = Study.create(tmp_path / "study", (each.spectrum for each in mocks))
    monkeypatch.setattr(report, "PAGES", ["outliers"])
    first, second, *_ = table_of(study.analysis(), ["suspect"]).query("suspect").index
    study.record([verdict(first, "peculiar")])
    study.run("screening")
    study.record([verdict(second, "calibration")])
    html = report.report_html(study)

    def card(name):
        return html.partition(f">{name}</button>")[2].partition("</footer>")[0]

    assert "judged Peculiar" in card(first) and "?" not in card(first)
    assert "judged" not in card(second) and "?" in card(second)
    assert study.pending() == 1 and "have not been applied" in html


def test_a_clusters_members_are_drawn_at_the_scale_of_their_links_and_colours(small_study):
    charts = [each for each in one_cluster(view_of(small_study)) if isinstance(each, Chart)]
    stacked, _, picture, *_ = charts
    (links,) = (each for each in stacked.layers if each.shape == "points")
    assert links.columns["y"].max() < stacked.y_range[1]
    assert np.abs(picture.layers[0].columns["value"]).mean() > 0.01


def test_a_section_about_one_spectrum_shows_that_spectrum_and_not_its_cluster(workspace):
    state = State(workspace)
    visit(state, "?page=clusters&section=one-cluster")
    assert state.kind == "cluster"
    state.turn_to("fits", "one-spectrum")
    assert (state.kind, state.subject) == ("spectrum", state.cluster)


def test_the_viewers_coloured_sources_never_shrink_under_a_pending_paint(workspace):
    state, figure = State(workspace), SpectrumFigure()
    visit(state, "?page=outliers&queue=all")
    scene, source = scene_of(state), figure.layout.select_one({"name": "markers"})
    figure.show(scene)
    size = len(source.data["colour"])
    figure.show(replace(scene, absorbers=(), look=replace(scene.look, layers=frozenset())))
    assert len(source.data["colour"]) == size > 0 and np.isnan(source.data["x"]).all()


def test_c_iv_keeps_its_name_where_there_is_no_room_for_si_iv_too():
    layers = line_names([900.0, 8000.0], 1, logarithmic=True)
    (names,) = (each.columns["text"] for each in layers if each.shape == "labels")
    assert "C IV" in names and "Si IV" not in names


@pytest.mark.parametrize("logarithmic", [False, True])
def test_a_name_at_the_right_edge_moves_in_and_its_line_stays(logarithmic):
    marks, names = (
        each.columns for each in line_names([1300.0, 2810.0], 1, logarithmic=logarithmic)
    )
    assert names["text"][-1] == "Mg II" and marks["x"][-1] == pytest.approx(2799, abs=2)
    assert 2650 < names["x"][-1] < 2740
    assert names["x"][:-1] == pytest.approx(marks["x"][:-1])


@pytest.mark.parametrize(
    ("inspector", "offered"),
    [
        ("", ["Saved: dealt (4)", "Saved: open (4)"]),
        ("Ada", ["Your share of dealt (1)", "Saved: open (4)"]),
        ("Cy", ["Saved: open (4)"]),
    ],
)
def test_the_overview_offers_each_saved_queue_that_may_be_the_readers(
    finished_study, inspector, offered
):
    view = view_of(finished_study)
    ids = tuple(view.analysis.store)[:4]
    queues = {
        name: SavedQueue(name, "spectrum", ids, hands, "")
        for name, hands in {"dealt": {"Ada": ids[:1], "Ben": ids[1:]}, "open": {}}.items()
    }
    blocks = findings(replace(view, queues=queues, inspector=inspector, blind=True))
    assert [each.label for each in titled(blocks)["Look at next"].items[:-1]] == offered


def test_a_clusters_markers_follow_the_anchor_that_overruled_mg_ii(workspace):
    state = State(workspace)
    entries = state.analysis.library.entries
    name, entry = next(iter(entries.items()))
    state.open("cluster", name)
    entries[name] = replace(entry, composite=replace(entry.composite, velocity=-900.0, by="[O II]"))
    try:
        assert scene_of(state).z == pytest.approx(-0.003, abs=1e-5)
    finally:
        entries[name] = entry
