"""Faults that people have met in other spectrum viewers. See also tests/plots/test_scene.py."""

import re

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect


@pytest.fixture
def names(served):
    return list(served.study.spectra)[150:]


@pytest.fixture
def tab(served, open_tab, names):
    return open_tab(f"{served.url}?page=outliers&queue=all&id={names[0]}", "Viewer")


def source(tab, name):
    """The columns of one of the viewer's sources, with its one curve unpacked."""
    return tab.figure(
        "Object.fromEntries(Object.entries([...view.parent.model.references()]"
        f".find((each) => each.name == '{name}').data)"
        ".map(([key, rows]) => [key, Array.from(rows[0]?.BYTES_PER_ELEMENT ? rows[0] : rows)]))"
    )


def markers(tab):
    marks = source(tab, "markers")
    rows = zip(marks["name"], marks["x"], marks["top"], strict=True)
    return {name: x for name, x, top in rows if top == 1}


def ranges(tab):
    return tab.figure("[plot.x_range, plot.y_range].flatMap(({start, end}) => [start, end])")


def wait_until_painted_ahead(tab, name):
    tab.page.wait_for_function(
        """(name) => {
            const plot = Bokeh.documents[0].get_model_by_name("covered")?.children[0]
            return plot?.tags[1] == name && Bokeh.index.find_one(plot)?.has_finished()
        }""",
        arg=name,
    )


def zoom(tab, low, high):
    tab.drag(tab.at(low), tab.at(high))
    expect(tab.page).to_have_url(re.compile("zoom="))


def test_the_redshift_shown_is_the_one_saved_and_does_not_leak_into_the_next(served, tab, names):
    field = tab.page.get_by_label("Trial redshift")
    tab.page.get_by_label("What a click").select_option("line:Mg II")
    expect(tab.page.get_by_label("What a click")).to_have_value("line:Mg II")
    tab.page.mouse.click(*tab.at(6000))
    expect(tab.form).to_contain_text("was z =")
    shown = float(field.input_value())
    assert shown == pytest.approx(6000 / 2799.5 - 1, abs=0.005)
    assert markers(tab)["Mg II"] == pytest.approx(2799.5 * (1 + shown))
    tab.save("Enter")
    assert served.study.analysis().verdicts[names[0]].z == shown

    z = served.study.spectra[names[1]].z
    expect(field).to_have_value(f"{z:.5f}")
    assert markers(tab)["Mg II"] == pytest.approx(2799.5 * (1 + z))
    field.fill("1.5")
    field.blur()
    expect(tab.form).to_contain_text("was z =")
    tab.press("ArrowRight")
    expect(field).to_have_value(f"{served.study.spectra[names[2]].z:.5f}")
    expect(tab.form).not_to_contain_text("was z =")


def test_smoothing_has_a_unit_and_lasts_to_the_next_spectrum(tab, names):
    tab.press("]", "f", "ArrowRight")
    tab.shows(names[1])
    expect(tab.page.get_by_label("Smoothing").locator("option:checked")).to_have_text("σ 280 km/s")
    assert markers(tab)["C IV"] == pytest.approx(1549.06)


def test_line_markers_outlast_a_zoom_and_no_legend_covers_the_data(tab):
    x = markers(tab)["C III]"]
    zoom(tab, x - 150, x + 150)
    assert tab.figure("[plot.x_range.start, plot.x_range.end]") == pytest.approx(
        [x - 150, x + 150], abs=15
    )
    assert (
        tab.figure(
            "(({y_range_name}) => view.frame.y_scales.get(y_range_name).compute(1) - "
            "view.frame.bbox.top)(plot.renderers[2])"
        )
        == 0
    )
    assert not tab.figure("plot.center.some((each) => each.type == 'Legend')")
    key = tab.page.locator(".key").bounding_box()
    assert key["y"] + key["height"] <= tab.figure("view.el.getBoundingClientRect().y") + 1


def test_a_click_marks_a_doublet(tab):
    tab.page.get_by_label("What a click").select_option("doublet:Mg II")
    expect(tab.page.get_by_label("What a click")).to_have_value("doublet:Mg II")
    tab.page.mouse.click(*tab.at(7000))
    expect(tab.form).to_contain_text(re.compile(r"\d masked"))
    expect(tab.page.locator(".key")).to_contain_text("masked by hand")


def test_a_double_click_zooms_out_and_marks_nothing(tab):
    zoom(tab, 5000, 7000)
    tab.page.get_by_label("What a click").select_option("line:C III]")
    expect(tab.page).to_have_url(re.compile("click="))
    field = tab.page.get_by_label("Trial redshift")
    before = field.input_value()
    tab.page.mouse.dblclick(*tab.at(6000))
    expect(tab.page).not_to_have_url(re.compile("zoom="))
    tab.page.wait_for_timeout(500)  # longer than a click is held back
    tab.press("f")
    expect(tab.page).to_have_url(re.compile("frame=rest"))
    assert field.input_value() == before


def test_a_click_that_is_held_back_still_comes_before_the_key_that_saves(served, open_tab, names):
    tab = open_tab(f"{served.url}?page=outliers&queue=all&id={names[30]}&click=line:C+IV", "Click")
    tab.page.mouse.click(*tab.at(6000))
    tab.press("Enter")
    expect(tab.form).to_contain_text(f"Saved {names[30]}")
    z = served.study.analysis().verdicts[names[30]].z
    assert z == pytest.approx(6000 / 1549.06 - 1, abs=0.01)


@pytest.mark.parametrize(("model", "frame"), [("model", "observed"), ("nearest", "rest")])
def test_the_model_and_the_markers_follow_a_dragged_redshift(served, open_tab, model, frame):
    name = served.study.applied().ids_in("training")[3]
    z = served.study.spectra[name].z
    tab = open_tab(f"{served.url}?page=outliers&id={name}&model={model}&frame={frame}")
    tab.press("r")
    expect(tab.button("Drag z")).to_have_attribute("aria-pressed", "true")
    x = markers(tab)["C III]"]
    tab.drag(tab.at(x), tab.at(1.05 * x))
    field = tab.page.get_by_label("Trial redshift")
    tab.press("r")
    expect(tab.button("Drag z")).to_have_attribute("aria-pressed", "false")
    trial = float(field.input_value())
    assert (1 + trial) / (1 + z) == pytest.approx(1.05, abs=0.003)
    stretch = 1 + trial if frame == "observed" else 1
    assert markers(tab)["Mg II"] == pytest.approx(2799.5 * stretch, rel=1e-5)
    curve = pd.DataFrame(source(tab, "curve 0")).dropna()
    near = curve[(curve["x"] / stretch).between(1440, 1620)]
    assert near["x"][near["y"].idxmax()] / stretch == pytest.approx(1549, abs=8)
    assert "zoom=" not in tab.page.url


def test_a_scroll_fits_the_height_and_the_zoom_outlasts_a_change_of_theme_or_frame(
    served, open_tab
):
    name = served.study.applied().ids_in("training")[0]
    z, tab = served.study.spectra[name].z, open_tab(f"{served.url}?page=outliers&id={name}")
    *_, whole_top = ranges(tab)
    tab.page.mouse.move(*tab.at(7500))
    tab.page.mouse.wheel(0, -480)
    expect(tab.page).to_have_url(re.compile("zoom="))
    zoomed = ranges(tab)
    assert zoomed[0] > 5500 and zoomed[3] < 0.6 * whole_top
    tab.page.locator("[data-action=theme]").click()
    tab.press("f")
    expect(tab.page).to_have_url(re.compile("frame=rest.*theme=dark"))
    assert ranges(tab) == pytest.approx([*np.divide(zoomed[:2], 1 + z), *zoomed[2:]], rel=0.01)


def test_a_saved_table_and_figure_hold_what_the_viewer_shows(served, open_tab):
    name = served.study.applied().ids_in("training")[1]
    look = "frame=rest&smoothing=70&layers=lines&model=nearest&strip=residual"
    tab = open_tab(f"{served.url}?page=outliers&id={name}&{look}")
    zoom(tab, 1400, 2000)

    def saved(kind):
        menu = tab.page.get_by_label("Save this figure")
        return tab.download(lambda: menu.select_option(kind)).path()

    saved("csv")
    table, (start, end, *_) = pd.read_csv(saved("csv")), ranges(tab)  # the same choice twice
    (archetype,) = table.filter(like="Archetype")
    panels = {"flux": "smoothed_flux", "curve 0": archetype, "lower panel": "Res. (σ)"}
    for curve, column in panels.items():
        drawn = pd.DataFrame(source(tab, curve)).dropna().query(f"{start} <= x <= {end}")
        rows = table.dropna(subset=column)[["rest_wavelength", column]]
        assert len(drawn) > 1000 and rows.to_numpy() == pytest.approx(drawn.to_numpy(), rel=1e-5)
    assert "smoothed_error" not in table and table["simulated"].all()
    assert table["fingerprint"].str.fullmatch(r"v[\d.]+-\w{16}").all()
    svg = saved("svg").read_text()
    assert all(each in svg for each in (name, "Rest wave", "σ = 70", archetype, "Res. (σ)", "C IV"))
    assert ">Mg II<" not in svg and "Error" not in svg
    words = tab.figure(
        "[...view.parent.model.references()].filter((each) => each.name == 'zoom')"
        ".flatMap((each) => each.data.words)"
    )
    rows = [row for each in words for row in each.splitlines()]
    assert len(rows) > 3 and all(row in svg for row in rows) and "Velocity" in svg
    assert table["C IV fit"].notna().any()
    assert saved("pdf").read_bytes().startswith(b"%PDF")


def test_the_page_holds_nothing_more_after_many_spectra(tab, names):
    def size():
        return tab.page.evaluate(
            "[Bokeh.documents[0].all_models.size, Bokeh.index.query(() => true).toArray().length]"
        )

    tab.press("ArrowRight")
    wait_until_painted_ahead(tab, names[2])
    before = size()
    for name in names[2:20]:
        tab.press("ArrowRight")
        tab.shows(name)
    assert size() == before


def test_a_mask_drawn_while_the_server_lags_never_lands_on_the_next_spectrum(tab, served, names):
    tab.press("m")
    expect(tab.button("Mask")).to_have_attribute("aria-pressed", "true")
    server = psutil.Process(served.process.pid)
    server.suspend()
    try:
        tab.press("ArrowRight")
        tab.drag(tab.at(6400), tab.at(6600))
    finally:
        server.resume()
    tab.shows(names[1])
    expect(tab.page.get_by_text("after the screen had moved on")).to_be_visible()
    expect(tab.form).not_to_contain_text("masked")
    tab.drag(tab.at(6400), tab.at(6600))
    expect(tab.form).to_contain_text("1 masked")


def test_a_spectrum_painted_ahead_is_what_a_new_tab_shows_and_takes_gestures(served, tab, names):
    def shown():
        curves = [source(tab, name) for name in ("flux", "curve 0", "lower panel", "markers")]
        return (
            tab.figure("plot.tags"),
            ranges(tab),
            [pd.DataFrame(each).dropna().to_dict("list") for each in curves],
        )

    tab.press("ArrowRight")
    wait_until_painted_ahead(tab, names[2])
    tab.press("f", "]")  # what was painted is now out of date
    expect(tab.page).to_have_url(re.compile("smoothing=280"))
    covering = tab.figure("plot.id")
    tab.page.wait_for_function(
        "Bokeh.documents[0].get_model_by_name('covered').children[0].x_range.start < 3000"
    )
    tab.press("ArrowRight")
    tab.shows(names[2])
    assert tab.figure("plot.id") != covering
    tags, limits, curves = shown()
    zoom(tab, limits[0] + 200, limits[0] + 600)
    assert ranges(tab)[:2] == pytest.approx([limits[0] + 200, limits[0] + 600], abs=10)

    tab.go(re.sub("&zoom=[^&]*", "", tab.page.url))
    tab.shows(names[2])
    assert shown() == (tags, limits, curves)
