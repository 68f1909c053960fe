"""Faults that people have met in other spectrum viewers. See also tests/plots/test_scene.py."""

import re

import psutil
import pytest
from playwright.sync_api import expect


@pytest.fixture
def names(served):
    return list(served.study.spectra)[150:]


@pytest.fixture
def tab(served, open_tab, names):
    return open_tab(f"{served.url}?page=outliers&queue=all&id={names[0]}", "Viewer")


def markers(tab):
    return tab.figure(
        "(({name, x}) => Object.fromEntries(name.map((each, row) => [each, "
        "x[row]])))(plot.renderers[1].data_source.data)"
    )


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
    tab.press("q")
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
    tab.drag(tab.at(x - 150), tab.at(x + 150))
    tab.page.wait_for_function(
        "Bokeh.documents[0].get_model_by_name('spectrum').x_range.end < 7000"
    )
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


@pytest.mark.parametrize(
    ("label", "value", "key"),
    [
        ("Model", "fits", "This study, z ="),
        ("Model", "continuum", "Predicted"),
        ("Lower panel", "filter", "Filter's estimate"),
    ],
)
def test_each_overlay_is_drawn_and_named(served, open_tab, label, value, key):
    tab = open_tab(f"{served.url}?id={served.study.analysis().ids_in('standard')[0]}")
    tab.page.get_by_label(label, exact=True).select_option(value)
    expect(tab.page.locator(".key")).to_contain_text(key)


def test_the_page_holds_nothing_more_after_many_spectra(tab, names):
    def size():
        return tab.page.evaluate(
            "[Bokeh.documents[0].all_models.size, Bokeh.index.query(() => true).toArray().length]"
        )

    before = size()
    for name in names[1:20]:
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
