"""Choosing, narrowing, ordering and naming queues, and exporting what they hold."""

import shlex
import threading

import pandas as pd
import pytest

from qsoanalysis import Study
from qsoanalysis.parallel import on_threads
from qsoanalysis.spectra.reports import Skipped
from qsoanalysis.study.queues import QUEUES
from qsoanalysis.study.stages import by_spectrum, screening
from qsoviz.dashboard.region import Event
from qsoviz.dashboard.workspace import Workspace
from tests.dashboard.screen import Screen
from tests.mocks import survey, toy, verdict


@pytest.fixture
def screen(workspace):
    return Screen(workspace, "?page=outliers&queue=all")


def menu(screen):
    return [each["value"] for each in screen.one(name="queue").options]


def test_the_menu_has_just_the_queues_that_hold_something(workspace, screen):
    results = workspace.results
    filled = [
        name
        for name, each in QUEUES.items()
        if each.stage in ("", *results.ready) and each.ids(results.analysis)
    ]
    assert menu(screen) == filled and "tagged" not in filled
    screen.press("3", "Enter")
    assert {"tagged", "probably:peculiar"} <= set(menu(screen))


def test_a_study_opens_before_it_is_run_and_fills_in_without_applying(new_workspace, tmp_path):
    mocks = survey(8, seed=2, planted={"star": 0.4})
    study = Study.create(tmp_path / "study", (each.spectrum for each in mocks.values()))
    screen = Screen(workspace := Workspace(study))
    assert screen.cards == sorted(mocks) and "Suggested" in screen.form.text
    screen.press("8", "Enter")
    workspace.run("screening")
    screen.wait()
    stars = {name for name, each in mocks.items() if each.truth.kind == "star"}
    assert stars and set(Screen(workspace).cards) == stars
    assert f"has ended, with {len(stars)} in" in screen.notice
    assert "suspects" in menu(screen) and screen.one(action="apply").text == "Apply 1"


def test_a_queue_fills_in_and_can_be_vetted_while_the_screening_is_part_done(
    new_workspace, tmp_path, monkeypatch
):
    mocks = survey(12, seed=2, planted={"star": 0.5})
    stars = {name for name, each in mocks.items() if each.truth.kind == "star"}
    early = stars.intersection(sorted(mocks)[:8])
    assert set() < early < stars
    paused, resumed = threading.Event(), threading.Event()

    def pausing_after_two_batches(*task):
        for number, tables in enumerate(on_threads(*task)):
            if number == 2:
                paused.set()
                assert resumed.wait(60)
            yield tables

    monkeypatch.setattr(by_spectrum, "on_processes", pausing_after_two_batches)
    monkeypatch.setattr(screening, "BATCH", 4)
    monkeypatch.setattr("qsoviz.dashboard.workspace.FILL_EVERY", 0)
    study = Study.create(tmp_path / "study", (each.spectrum for each in mocks.values()))
    screen = Screen(workspace := Workspace(study), "?page=outliers&queue=suspects")
    assert not screen.cards
    workspace.run("screening")
    try:
        assert paused.wait(60)
        screen.poll()
        assert set(screen.cards) == early and "this queue fills in" in screen.text
        screen.act(screen.all(css="card")[0])
        judged = screen.subject
        screen.press("4", "Enter")
        looked_at = screen.subject
    finally:
        resumed.set()
    screen.wait()
    assert set(screen.cards) == stars and "fills in" not in screen.text
    assert screen.subject == looked_at
    assert [each.verdict for each in study.log.entries()] == [verdict(judged, "misclassified")]


def test_a_queue_is_narrowed_by_a_condition_and_sorted_by_any_column(workspace, screen):
    screen.fill("where", "z > 2.1")
    screen.fill("order", "sn")
    screen.fill("falling", "on")
    wanted = workspace.results.analysis.sample.query("z > 2.1").sort_values("sn", ascending=False)
    assert screen.cards == list(wanted.index[:24]) and screen.subject == wanted.index[0]
    screen.fill("where", "zz > 2")
    assert not screen.cards and "zz" in screen.one(css="note warning").text


def test_a_named_condition_follows_verdicts_and_can_be_dealt(workspace, screen):
    ids = list(workspace.study.spectra)
    screen.fill("where", "has_tag('bal') OR id = '" + ids[5] + "'")
    screen.click(action="section", value="save-and-deal")
    screen.fill("selection_name", "mine")
    screen.click(action="name_queue")
    workspace.study.record([verdict(ids[9], "bal")])
    workspace.refresh()
    again = Screen(workspace, "?page=outliers&queue=selection:mine")
    assert again.cards == [ids[5], ids[9]]
    again.click(action="section", value="save-and-deal")
    again.fill("queue_name", "dealt")
    again.fill("deal_to", "Ada, Ben")
    again.click(action="keep_queue")
    assert sorted(workspace.queues["dealt"].hands.values()) == [(ids[5],), (ids[9],)]


def test_ticks_and_a_lasso_can_be_named(workspace, screen):
    ids = list(workspace.study.spectra)
    screen.tick(ids[2], ids[7])
    screen.click(action="section", value="save-and-deal")
    screen.fill("selection_name", "ticks")
    screen.click(action="name_selection")
    screen.turn_to("clusters", "archetypes")
    screen.shell.dispatch(Event("select", kind="spectrum", ids=tuple(ids[20:25])))
    screen.fill("selection_name", "lasso")
    screen.click(action="name_selection")
    named = {name: list(each.ids) for name, each in workspace.selections.items()}
    assert named == {"lasso": ids[20:25], "ticks": [ids[2], ids[7]]}
    screen.click(action="vet_selection")
    assert screen.cards == ids[20:25]


def test_the_export_pages_command_writes_the_rows_of_its_preview(
    workspace, qsoviz, monkeypatch, tmp_path
):
    ids = list(workspace.study.spectra)
    workspace.study.record(
        verdict(name, "it's odd", *["bal"] * (row % 2)) for row, name in enumerate(ids[:12])
    )
    workspace.refresh()
    screen = Screen(workspace, "?page=export&what=flagged")
    choices = {"with_tag": "it's odd", "without_tag": "bal", "vetted": "yes"}
    for name, value in (choices | {"condition": f"id <> '{ids[0]}'"}).items():
        screen.fill(name, value)
    monkeypatch.chdir(tmp_path)
    command = shlex.split(screen.one(css="note ").text.partition("terminal: ")[2])
    assert qsoviz(*command[1:])[0] == 0
    previewed = [each["data-subject"] for each in screen.all(action="open")]
    assert pd.read_csv("flagged.csv")["id"].tolist() == previewed == ids[2:12:2]


def test_a_preview_keeps_the_digits_of_a_position(workspace):
    name, spectrum = next(iter(workspace.study.spectra.items()))
    workspace.study.record([verdict(name, "bal")])
    workspace.refresh()
    assert f"{spectrum.facts.ra:.9g}" in Screen(workspace, "?page=export&what=flagged").text


def test_more_like_this_needs_no_verdict_and_probably_learns_from_each(
    study, mock_survey, new_workspace
):
    workspace = Workspace(study)
    bals = [name for name, each in mock_survey.items() if each.truth.kind == "bal"]
    stars = [name for name, each in mock_survey.items() if each.truth.kind == "star"]
    screen = Screen(workspace, f"?id={stars[0]}")
    screen.press("s")
    assert screen.subject == stars[0] and screen.cards[0] in stars[1:]
    assert not study.log.entries()

    study.record(verdict(name, "trough") for name in bals[:4])
    screen.poll()
    screen.fill("queue", "probably:trough")
    first = screen.subject
    assert first in bals[4:]
    screen.fill("label", "trough")
    screen.press("Enter")
    assert first not in screen.cards and screen.subject == screen.cards[0]


def test_a_look_at_an_unchanged_study_redraws_nothing(workspace, screen):
    screen.press("3", "Enter")
    before = workspace.changes, workspace.live
    screen.poll()
    assert (workspace.changes, workspace.live) == before


def test_a_setting_changed_from_a_terminal_waits_for_apply(workspace, screen):
    Study.open(workspace.study.folder).configure({"selection.training_sn": 20})
    screen.poll()
    assert screen.one(action="apply").text == "Apply changes"


def test_find_takes_a_name_and_says_why_a_file_was_skipped(new_workspace, tmp_path):
    spectra = [toy("near", ra=7.81467, dec=14.82219), toy("far", z=1.0, ra=100.0, dec=0.0)]
    skipped = Skipped("spec-1234-55555-0007.fits", "the file is cut short")
    screen = Screen(Workspace(Study.create(tmp_path / "study", [*spectra, skipped])))
    screen.fill("search", "SDSS J003115.52+144919.9")
    assert screen.subject == "near"
    screen.fill("search", "1234-55555-7")
    assert "0007.fits was skipped: the file is cut short." in screen.notice


def test_a_job_that_is_interrupted_fails_in_a_sentence_and_the_next_one_runs(workspace):
    def interrupted():
        raise KeyboardInterrupt

    assert str(workspace.start(interrupted).exception(30)) == "The work was interrupted."
    assert workspace.start(lambda: None).exception(30) is None
