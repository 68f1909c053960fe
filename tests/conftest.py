import os
from pathlib import Path

import pytest
from hypothesis import settings

from qsoanalysis import read_spectra

SHARED = Path(os.environ.get("QSOVIZ_TEST_DATA", Path(__file__).parents[2] / "shared"))

settings.register_profile("quick", max_examples=15, derandomize=True, deadline=None, database=None)
settings.register_profile("full", settings.get_profile("quick"), max_examples=200)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every test at its full count")


def pytest_configure(config):
    settings.load_profile("full" if config.getoption("--full") else "quick")


@pytest.fixture(scope="session", autouse=True)
def nothing_from_outside(tmp_path_factory):
    """No test sees what the developer has fetched, and none can reach the real archive."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QSOVIZ_REFERENCE", str(tmp_path_factory.mktemp("reference")))
        patch.setenv("QSOVIZ_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("QSOVIZ_ARCHIVE", str(tmp_path_factory.mktemp("archive") / "absent"))
        yield


@pytest.fixture(scope="session")
def count(request):
    """`count(quick, full)` picks the size of a test: small in CI, whole in `make test-slow`."""
    return lambda quick, full: full if request.config.getoption("--full") else quick


@pytest.fixture(scope="session")
def shared():
    """The folder of real spectra, published templates and expected outputs."""
    if not (SHARED / "spectra").is_dir():
        pytest.skip("needs the real spectra: set QSOVIZ_TEST_DATA to their folder")
    return SHARED


@pytest.fixture(scope="session")
def real_spectra(shared):
    """Every real SDSS spectrum by id, with its catalogue's values."""
    spectra = read_spectra(shared / "spectra/sdss", catalog=shared / "spectra/catalog.csv")
    return {spectrum.id: spectrum for spectrum in spectra}
