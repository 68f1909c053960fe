"""The manual's commands and code work as they are written."""

import re
import runpy
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
IN_ORDER = [
    "vetting",
    "teams",
    "exports",
    "dashboard",
    "python",
    "settings",
]  # they share one study


def test_the_manual_runs_from_top_to_bottom(qsoviz, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    served, names, ran = [], {}, 0
    monkeypatch.setattr("qsoviz.server.serve", lambda study, *_, **__: served.append(study))
    for page in IN_ORDER:
        text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
        for language, block in re.findall(r"```(console|python)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(block, names)
            for command in re.findall(r"^\$ qsoviz (.*)", block, re.MULTILINE):
                status, printed = qsoviz(*shlex.split(command))
                assert status == 0, f"{command}: {printed}"
                ran += 1
    assert ran > 15 and served == [Path("my-study")]
    assert names["vectors"].shape[0] == 3


def test_the_settings_page_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs" / "settings_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["text"](), "run `make docs`"


def test_every_link_leads_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links and not [link for page, link in links if not (page.parent / link).exists()]
