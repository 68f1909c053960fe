import os
import shutil

import pytest

from qsoanalysis import Study
from tests.browser import Server, Tab, chromium, chromium_path


@pytest.fixture(scope="session")
def browser():
    if not chromium_path():
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("needs Chromium on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_tab(browser):
    """Opens tabs, and fails the test on a console error or a request that leaves the machine."""
    tabs = []

    def opened(url, inspector="", **options):
        tabs.append(Tab(browser, url, inspector, **options))
        return tabs[-1]

    yield opened
    problems = [problem for tab in tabs for problem in tab.problems]
    for tab in tabs:
        tab.context.close()
    assert not problems


@pytest.fixture(scope="session")
def served(finished_study, tmp_path_factory, browser):
    """One server for the tests that can share a study: its `url` and `study`."""
    study = Study.open(
        shutil.copytree(finished_study.folder, tmp_path_factory.mktemp("served") / "study")
    )
    with Server.of(study) as server:
        server.study = study
        yield server
