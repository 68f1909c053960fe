"""The main job in a real browser: tag, save, apply, export."""

import csv
import re
from pathlib import Path

import numpy as np
import psutil
import pytest
from astropy.io import fits
from playwright.sync_api import expect

import qsoviz
from qsoanalysis import Study
from qsoanalysis.study.queues import QUEUES
from qsoanalysis.study.storage.queues import save_queue
from tests.browser import Server, free_port
from tests.mocks import survey, verdict

OUTLIERS = "?page=outliers&queue=outliers"


def exported(study, folder):
    """The data of the library and of the basis."""
    arrays = []
    for what, hdus in (("library", ("WAVELENGTH", "FLUX", "IVAR")), ("basis", ("BASIS_VECTORS",))):
        study.export(what, folder / f"{what}.fits", overwrite=True)
        arrays += [fits.getdata(folder / f"{what}.fits", hdu, memmap=False) for hdu in hdus]
    return arrays, fits.getdata(folder / "library.fits", "META", memmap=False)["archetype"].tolist()


def test_tags_outlive_a_killed_server_and_reach_the_downloaded_catalogue(study, open_tab, tmp_path):
    outliers, (_, entries) = QUEUES["outliers"].ids(study.analysis()), exported(study, tmp_path)
    with Server.of(study) as server:
        tab = open_tab(server.url + OUTLIERS, "Ada")
        tab.shows(outliers[0])
        tab.press("1", "3", "c")
        tab.page.keyboard.type("=4 <b>lines</b> u")  # none of these is a shortcut while typing
        tab.save("Enter")
        tab.shows(outliers[1])
        tab.save("4", "Enter")
        tab.save("2", "Enter")
        tab.press("u")
        tab.shows(outliers[2])
        tab.save("3", "Enter")
        tab.save("0", "Enter")
        server.kill()
        expect(tab.page.locator("html")).to_have_attribute("data-offline", "")
        tab.page.goto("about:blank")
        tab.problems.clear()  # the browser's own complaint about the lost connection

    app = Path(qsoviz.__file__).with_name("app.py")
    with Server(
        "panel",
        "serve",
        app,
        "--address",
        "127.0.0.1",
        "--port",
        free_port(),
        "--args",
        study.folder,
    ) as server:
        tab.go(server.url.replace("localhost", "127.0.0.1") + OUTLIERS)
        tab.shows(outliers[4])  # where Ada stopped
        tab.page.locator(".card").first.click()
        expect(tab.page.get_by_label("Comment")).to_have_value("=4 <b>lines</b> u")
        expect(tab.form.locator("[aria-pressed=true]")).to_have_text(["1NAL", "3Peculiar"])
        tab.turn_to("Export")
        path = tab.download(tab.button("Download flagged.csv").click).path()
        tab.page.goto("about:blank")
    rows = {row["id"]: row for row in csv.DictReader(path.open(encoding="utf-8-sig"))}
    assert [rows[name]["tags"] for name in outliers[:4]] == [
        "nal;peculiar",
        "misclassified",
        "peculiar",
        "ordinary",
    ]
    assert len(rows) == 4 and rows[outliers[0]]["inspector"] == "Ada"
    assert rows[outliers[0]]["comment"].lstrip("'") == "=4 <b>lines</b> u"
    assert set(exported(study, tmp_path)[1]) - set(entries) >= set(outliers[2:4])


def test_rejecting_correcting_and_masking_change_the_exports_and_undo_restores_them(
    study, open_tab, tmp_path, mock_survey
):
    analysis = study.analysis()
    first, entries = exported(study, tmp_path)
    cluster, other = analysis.library.table.query("status == 'in library'").nlargest(2, "size")[
        "archetype"
    ]
    wrong = next(
        name
        for name in QUEUES["suspects"].ids(analysis)
        if mock_survey[name].truth.kind == "wrong_redshift"
    )
    with Server.of(study) as server:
        tab = open_tab(f"{server.url}?page=clusters&cluster={cluster}", "Ada")
        tab.save("r", "Enter")

        tab.find(wrong)
        tab.shows(wrong)
        tab.page.get_by_label("Trial redshift").fill(f"{mock_survey[wrong].truth.z:.4f}")
        tab.press("Enter")
        expect(tab.form).to_contain_text("was z =")
        tab.save("Enter")

        tab.find(other)
        tab.shows(other)
        tab.press("m")
        expect(tab.button("Mask")).to_have_attribute("aria-pressed", "true")
        tab.drag(tab.at(6400), tab.at(6600))
        expect(tab.form).to_contain_text("1 masked")
        expect(tab.form.locator(".suggestion")).not_to_contain_text("Suggested")
        tab.save("Enter")

        tab.button("Apply 3").click()
        tab.button("See what changed").click()
        expect(
            tab.page.get_by_role("row").filter(has_text="in library → rejected")
        ).to_contain_text(cluster)
        expect(tab.page.get_by_role("row").filter(has_text=wrong)).to_contain_text("suspect")
        expect(tab.page.get_by_text("How the test fits changed")).to_be_visible()

        after, (changed, remaining) = study.analysis(), exported(study, tmp_path)
        assert cluster in entries and cluster not in remaining
        assert after.spectra[wrong].z == round(mock_survey[wrong].truth.z, 4)
        assert after.verdicts[other].masks == (pytest.approx((6400, 6600), abs=15),)
        counts = [
            each.library.entries[other].composite.stack.members_per_pixel.sum()
            for each in (analysis, after)
        ]
        assert counts[0] - counts[1] > 100
        assert not np.array_equal(changed[3], first[3])

        for name in (other, wrong, cluster):
            tab.press("u")
            expect(tab.form).to_contain_text(f"Undid {name}")
        tab.page.goto("about:blank")
    assert all(
        np.array_equal(*pair) for pair in zip(exported(study, tmp_path)[0], first, strict=True)
    )


def test_two_inspectors_get_through_a_dealt_queue_by_keyboard_alone(
    browser, open_tab, tmp_path, count
):
    mocks = survey(count(24, 400), seed=5, repeats=0)
    study = Study.create(tmp_path / "study", (each.spectrum for each in mocks.values()))
    study.run("basis")
    hands = save_queue(
        study.folder, "all of them", "spectrum", list(mocks), ["Ada", "Ben"], 0.25
    ).hands
    keys = {"Ada": ("3", "peculiar"), "Ben": ("4", "misclassified")}
    with Server.of(study) as server:
        tabs = {name: open_tab(server.url + "?page=outliers") for name in hands}
        for name, tab in tabs.items():
            tab.press("n")
            tab.page.keyboard.type(f"{name}\n")
            expect(tab.form).to_contain_text("all of them: 1 of")
        for turn in range(len(hands["Ada"])):
            for name, tab in tabs.items():
                assert tab.save(keys[name][0], "Enter") == hands[name][turn]
        expect(tab.page.get_by_role("alert")).to_contain_text("You have been through all")

        disputed = sorted(set(hands["Ada"]) & set(hands["Ben"]))
        tab.page.get_by_label("Queue").select_option("conflicts")
        expect(tab.form).to_contain_text(f"Conflicts: 1 of {len(disputed)}")
        tab.button("Settle").click()
        expect(tab.form).to_contain_text(f"Saved {disputed[0]}")
        for each in tabs.values():
            each.page.goto("about:blank")
    said = [
        (entry.verdict.inspector, entry.verdict.subject, *entry.verdict.tags)
        for entry in study.log.entries()
    ]
    assert sorted(said[:-1]) == sorted(
        (name, each, keys[name][1]) for name, hand in hands.items() for each in hand
    )
    assert [name for name, each in study.analysis().verdicts.items() if each.conflict] == disputed[
        1:
    ]


def test_held_keys_and_keys_that_outrun_the_screen_tag_nothing_else(served, open_tab):
    names = list(served.study.spectra)
    tab = open_tab(f"{served.url}?page=outliers&queue=all&id={names[100]}", "Quick")
    tab.page.evaluate("""() => {
        const press = (key, repeat) => dispatchEvent(new KeyboardEvent("keydown", {key, repeat}))
        const keys = [["3"], ["3", true], ["Enter"], ["Enter", true], ["4"], ["Enter"]]
        for (const [key, repeat] of keys) press(key, repeat)
    }""")
    expect(tab.page.get_by_role("alert")).to_contain_text("ignored")
    tab.shows(names[101])
    said = [
        entry.verdict for entry in served.study.log.entries() if entry.verdict.inspector == "Quick"
    ]
    assert said == [verdict(names[100], "peculiar", inspector="Quick")]


def test_a_filtered_page_is_ticked_saved_and_undone_at_once(served, open_tab):
    tab = open_tab(served.url + "?page=outliers&queue=all", "Bulk")
    hidden = tab.save("3", "Enter")
    tab.page.get_by_label("Suggested").select_option("wrong_redshift")
    expect(tab.page.locator(".card").first).to_contain_text("Wrong redshift?")
    shown = [each.get_attribute("data-subject") for each in tab.page.locator(".card").all()]
    tab.button("Tick page").click()
    tab.press("8")
    expect(tab.form).to_contain_text(f"Saving changes {len(shown)} of the {len(shown)} ticked")
    tab.press("Enter")
    expect(tab.form).to_contain_text(f"Saved {len(shown)} verdicts")
    assert [entry.verdict.subject for entry in served.study.log.last_action("Bulk")] == shown
    assert 1 < len(shown) < 24 and hidden not in shown
    tab.press("u")
    expect(tab.form).to_contain_text(f"Undid {len(shown)} verdicts")
    assert [entry.verdict.subject for entry in served.study.log.last_action("Bulk")] == [hidden]


def test_a_mistyped_redshift_stops_the_click_on_save_and_keys_rest_behind_the_guide(
    served, open_tab
):
    tab = open_tab(
        f"{served.url}?page=outliers&queue=all&id={list(served.study.spectra)[90]}", "Zed"
    )
    tab.press("g")
    expect(tab.page.get_by_role("dialog")).to_be_visible()
    tab.press("3", "Enter", "c", "Escape", "6")  # the last comes before the guide has gone
    expect(tab.page.get_by_role("dialog")).to_be_hidden()
    expect(tab.form.locator('[data-key="6"]')).to_have_attribute("aria-pressed", "true")
    expect(tab.form.locator('[data-key="3"]')).to_have_attribute("aria-pressed", "false")
    tab.press("z")
    tab.page.keyboard.type("1.7x")
    tab.form.get_by_role("button", name="Save", exact=False).first.click(delay=400)
    expect(tab.page.get_by_role("alert")).to_contain_text("Nothing was saved")
    expect(tab.page.get_by_label("Trial redshift")).to_have_value("1.7x")
    assert not served.study.log.last_action("Zed")
    tab.press("z")
    tab.page.keyboard.type("1.7\n")
    tab.press("c")
    tab.page.keyboard.type("typed slowly, and kept", delay=60)
    expect(tab.form).to_contain_text("was z =")
    tab.page.wait_for_timeout(900)
    tab.go(tab.page.url)
    name = tab.save("Enter")
    saved = verdict(name, inspector="Zed", z=1.7, comment="typed slowly, and kept")
    assert [entry.verdict for entry in served.study.log.last_action("Zed")] == [saved]


def test_one_key_accepts_a_suggestion_and_a_blind_inspector_sees_neither(
    served, open_tab, mock_survey
):
    star = next(
        name
        for name in QUEUES["suspects"].ids(served.study.analysis())
        if mock_survey[name].truth.kind == "star"
    )
    address = f"{served.url}?page=outliers&id={star}"
    tab = open_tab(address, "<i>Sees</i>")
    expect(tab.form).to_contain_text("Suggested: Misclassified")
    assert star not in served.study.analysis().verdicts
    tab.save("Shift+Digit4", "a")
    (saved,) = served.study.analysis().verdicts[star].verdicts
    assert "misclassified" in saved.tags and saved.confidence == 4

    other = open_tab(address, "Blind")
    expect(other.form).to_contain_text("<i>Sees</i>: Misclassified")
    other.press("h")
    expect(other.page.get_by_role("dialog")).to_contain_text("stands")
    other.press("Escape")
    other.page.get_by_label("Blind").select_option("on")
    expect(other.form).not_to_contain_text(re.compile("Sees|Suggested"))
    expect(other.page.locator(".gallery")).not_to_contain_text("Misclassified")


def test_a_member_is_dropped_and_mg_ii_is_set_with_a_click(served, open_tab):
    entry = max(
        served.study.analysis().library.included, key=lambda each: len(each.candidate.members)
    )
    name = entry.candidate.archetype
    tab = open_tab(f"{served.url}?page=clusters&section=one-cluster&cluster={name}", "Curator")
    row = tab.page.get_by_role("row").filter(has=tab.button("Drop")).nth(2)
    member = row.get_attribute("data-subject")
    row.get_by_role("button", name="Drop").click()
    tab.page.get_by_label("What a click").select_option("centre:")
    expect(tab.form).to_contain_text("1 dropped")
    tab.page.mouse.click(*tab.at(2810))
    expect(tab.form).to_contain_text("Mg II at")
    tab.save("Enter")
    saved = served.study.analysis().cluster_verdicts[name]
    assert saved.dropped == (member,) and saved.mg_ii_centre == pytest.approx(2810, abs=6)
    assert saved.verdicts[0].members == entry.candidate.members


def test_what_is_being_typed_outlasts_the_answer_to_an_earlier_key(served, open_tab):
    name = list(served.study.spectra)[120]
    tab = open_tab(f"{served.url}?page=outliers&queue=all&id={name}", "Typist")
    server, keyboard = psutil.Process(served.process.pid), tab.page.keyboard
    for keys, shown, rest in (("3+DL", "Not saved", "A"), (".z", "was z =", "2")):
        server.suspend()
        try:
            keyboard.type(keys)
        finally:
            server.resume()
        expect(tab.form).to_contain_text(shown)
        keyboard.type(rest + "\n")
    tab.save("Enter")
    (entry,) = served.study.log.last_action("Typist")
    assert entry.verdict == verdict(name, "peculiar", "DLA", inspector="Typist", z=2.0)


def test_text_begun_after_a_key_that_moves_on_goes_whole_to_the_next_spectrum(served, open_tab):
    names = list(served.study.spectra)[124:128]
    served.study.record([verdict(names[1], "bal", inspector="Hasty", comment="Deep.")])
    tab = open_tab(f"{served.url}?page=outliers&queue=all&id={names[0]}", "Hasty")
    server, keyboard = psutil.Process(served.process.pid), tab.page.keyboard
    typed = (("cAnd wi", 900, "de\n"), ("z1.", 0, "5\n\n"), ("cWhole", 0, "\n"))
    for name, (start, pause, rest) in zip(names[1:], typed, strict=True):
        if name != names[1]:
            tab.press("ArrowLeft")
            tab.shows(names[names.index(name) - 1])
        server.suspend()
        try:
            keyboard.type("j" + start)
            tab.page.wait_for_timeout(pause)  # longer than a comment waits before it is sent
        finally:
            server.resume()
        tab.shows(name)
        keyboard.type(rest)
        expect(tab.form).to_contain_text(f"Saved {name}")
    said = served.study.analysis().verdicts
    (first,), (second,), (third,) = (
        [each for each in said[name].verdicts if each.inspector == "Hasty"] for name in names[1:]
    )
    assert (first.comment, second.z, third.comment) == ("Deep. And wide", 1.5, "Whole")
    assert not tab.page.get_by_text(re.compile("not saved|ignored", re.IGNORECASE)).count()
