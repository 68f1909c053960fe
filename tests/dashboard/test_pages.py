"""Every page in a real browser. `open_tab` fails on console errors and on outside requests."""

import re
import zipfile

import pandas as pd
import pytest
from playwright.sync_api import expect

from qsoanalysis import Study
from qsoviz.dashboard.pages import PAGES, page_named
from qsoviz.report import report_html
from tests.browser import Server
from tests.mocks import survey


def tour(tab):
    for name in PAGES:
        sections = page_named(name).sections
        for section in sections:
            tab.turn_to(name.title(), section.title if len(sections) > 1 else "")
            expect(tab.page.locator(".block").first).to_be_visible()
            tab.page.wait_for_function("Bokeh.index.roots.every((view) => view.has_finished())")
            assert tab.page.get_by_role("alert").all_inner_texts() == [], section.title
            expect(tab.button("Next")).to_be_in_viewport()
            assert not tab.button(re.compile("^Run up to")).count(), section.title


def test_every_page_of_a_simulated_study_opens_and_says_that_it_is_simulated(served, open_tab):
    tab = open_tab(served.url + "?theme=dark")
    tour(tab)
    expect(tab.page.get_by_text("Simulated data")).to_be_visible()


def test_open_goes_from_the_real_files_to_every_page(shared, open_tab, tmp_path, monkeypatch):
    monkeypatch.setenv("QSOVIZ_REFERENCE", str(shared / "reference"))
    with Server("qsoviz", "open", shared / "spectra/sdss", "--no-browser", cwd=tmp_path) as server:
        assert "958 spectra; 0 skipped" in server.printed
        tab = open_tab(server.url)
        tour(tab)
        assert "skyserver.sdss.org" in tab.page.get_by_role("link", name="SkyServer").get_attribute(
            "href"
        )
        assert not tab.page.get_by_text("Simulated data").count()
        tab.page.goto("about:blank")
    assert Study.open(tmp_path / "sdss-study").contents.count == 958


def test_every_page_of_the_demo_opens(open_tab, tmp_path, count):
    if count(True, False):
        pytest.skip("runs with --full; a smaller simulated study is toured above")
    with Server("qsoviz", "open", "--manifest", "demo", "--no-browser", cwd=tmp_path) as server:
        tab = open_tab(server.url)
        tour(tab)
        expect(tab.page.get_by_text("Simulated data")).to_be_visible()
        tab.page.goto("about:blank")


def test_a_study_that_was_never_run_offers_to_run_even_with_five_spectra(open_tab, tmp_path):
    study = Study.create(
        tmp_path / "study",
        (each.spectrum for each in survey(5, sn_range=(12, 30), planted={}).values()),
    )
    with Server.of(study) as server:
        tab = open_tab(server.url + "?page=diversity")
        tab.button("Run up to diversity").click()
        expect(tab.button("Run up to diversity")).to_be_hidden()
        tour(tab)
        tab.page.goto("about:blank")


def test_the_spectrum_and_the_tags_are_in_view_together_on_a_laptop(served, open_tab):
    tab = open_tab(served.url, "Ada")
    for page in ("Overview", "Outliers"):
        tab.turn_to(page)
        for name in ("NAL", "Ordinary", "Save"):
            expect(tab.form.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
        assert tab.figure("view.frame.bbox.height") > 200
        assert tab.page.evaluate("document.documentElement.scrollHeight") == 768


def test_a_view_has_a_url_and_back_returns_to_it(served, open_tab):
    name = list(served.study.spectra)[7]
    tab = open_tab(served.url)
    tab.turn_to("Fits", "Redshifts")
    tab.page.get_by_label("Sample").select_option("BAL")
    tab.find(name)
    expect(tab.page).to_have_url(re.compile(name))
    again = open_tab(tab.page.url)
    again.shows(name)
    expect(again.page.get_by_text("Offsets from the Mg II redshift: BAL")).to_be_visible()
    tab.turn_to("Export")
    tab.page.go_back()
    expect(tab.page.get_by_role("heading", name="Fits")).to_be_visible()


def test_search_finds_a_position_and_says_when_there_is_nothing(served, open_tab):
    table = served.study.spectra.table.drop_duplicates("object", keep=False)
    tab = open_tab(served.url)
    tab.find(f"{table['ra'].iloc[9]:.5f} {table['dec'].iloc[9]:+.5f}")
    tab.shows(table.index[9])
    tab.find("<no such thing>")
    expect(tab.page.get_by_role("alert")).to_contain_text("No id contains <no such thing>")
    tab.press("?")
    expect(tab.page.get_by_role("dialog")).to_contain_text("Undo your last verdict")
    tab.press("g")
    expect(tab.page.get_by_role("dialog").locator("svg path")).to_have_count(9)


def test_a_row_leads_to_its_own_cluster_after_sorting(served, open_tab):
    tab = open_tab(served.url + "?page=clusters")
    tab.button("S/N").click()
    expect(tab.button("S/N ↑")).to_be_visible()
    rows = tab.page.locator("tbody tr")
    names = [each.strip() for each in rows.locator("td.id button").all_inner_texts()]
    assert served.study.analysis().sample["sn"][names].is_monotonic_increasing
    rows.nth(2).click()
    expect(tab.title).to_have_text(f"Cluster {names[2]}")
    tab.press("ArrowRight")
    tab.shows(names[3])


def test_selecting_in_one_plot_lists_the_spectra_and_selects_them_in_the_other(served, open_tab):
    tab = open_tab(served.url + "?page=overview&section=population")
    tab.page.wait_for_function("Bokeh.index.roots.every((view) => view.has_finished())")
    tab.drag((150, 250), (520, 410))
    expect(tab.page.get_by_text("Selected spectra")).to_be_attached()
    selections = """[...Bokeh.documents[0].all_models]
        .filter((model) => model.type == "ColumnDataSource" && model.selected.indices.length)
        .map((model) => model.data.id
            ? Array.from(model.selected.indices, (row) => model.data.id[row]) : null)"""
    tab.page.wait_for_function(f"{selections}.includes(null)")  # a histogram's bars
    selected = tab.page.evaluate(selections)
    names = sorted(name for each in selected for name in each or ())
    tab.shows(names[0])
    expect(tab.form).to_contain_text(f"Selection: 1 of {len(names)}")


def test_a_slider_changes_the_synthetic_quasar(served, open_tab):
    tab = open_tab(served.url + "?page=eigenspectra&section=synthesise")
    save = tab.page.locator(".block").get_by_role("button", name="CSV")
    tab.page.get_by_label("Vector 1").fill("2")
    expect(tab.page).to_have_url(re.compile("c1=2"))
    table = (
        pd.read_csv(tab.download(save.click).path()).groupby("series")["Flux (normalised)"].sum()
    )
    assert table["Synthesised"] != pytest.approx(table["Mean"], rel=1e-3)


def test_figures_save_as_png_and_svg_and_a_spectrums_names_its_object(served, open_tab):
    spectrum = next(iter(served.study.spectra.values()))
    tab = open_tab(f"{served.url}?page=overview&section=thresholds&id={spectrum.id}")

    def saved(suffix):
        return tab.download(
            lambda: tab.page.get_by_label("Save this figure").select_option(suffix)
        ).path()

    def tallest_curve(svg):
        return tab.page.evaluate(
            """(svg) => {
                const box = document.body.appendChild(document.createElement("div"))
                box.innerHTML = svg
                const long = [...box.querySelectorAll("path[d]")]
                    .filter((path) => path.getAttribute("d").length > 2000)
                const heights = long.map((path) => path.getBBox().height)
                box.remove()
                return Math.max(0, ...heights)
            }""",
            svg,
        )

    svg = saved("svg").read_text()
    assert tallest_curve(svg) > 100
    assert spectrum.id in svg and f"z = {spectrum.z:.5f}" in svg
    assert saved("png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv(saved("csv"))["wavelength"].to_numpy() == pytest.approx(spectrum.wavelength)
    assert "most diverse pixels" in tab.download(tab.button("SVG").first.click).path().read_text()
    assert tab.download(tab.button("PNG").first.click).path().stat().st_size > 10_000


def test_a_folder_export_downloads_as_a_zip(served, open_tab):
    tab = open_tab(served.url + "?page=export&what=templates")
    names = zipfile.ZipFile(
        tab.download(tab.button("Download templates.zip").click).path()
    ).namelist()
    assert "templates/rrtemplate-QSO-qsoviz.fits" in names


def test_the_report_is_one_file_that_draws_every_chart_offline(finished_study, browser, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(html := report_html(finished_study), "utf-8")
    page, problems = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", problems.append)
    page.on(
        "request", lambda request: request.url != path.as_uri() and problems.append(request.url)
    )
    page.goto(path.as_uri())
    charts = len(re.findall(r'<div id="[^"]+" data-root-id', html))
    drawn = "Bokeh.index.roots.filter((view) => view.model.type == 'Figure' && view.has_finished())"
    page.wait_for_function(f"{drawn}.length == {charts}", timeout=120_000)
    page.context.close()
    assert charts > 25 and not problems
    assert "Simulated data" in html and finished_study.analysis().fingerprint in html
