import shutil
import socket

import numpy as np
import pytest

from qsoanalysis.errors import InputError
from qsoanalysis.spectra import archive as module
from qsoanalysis.spectra.archive import Archive
from qsoanalysis.spectra.settings import DownloadSettings
from tests.archive import serving
from tests.fake_files import spec_pixels, write_spec

BOSS, LEGACY = "4216-55477-0310", "0266-51602-0013"
NAME = f"spec-{BOSS}.fits"
PATHS = {
    BOSS: f"dr16/eboss/spectro/redux/v5_13_0/spectra/lite/4216/{NAME}",
    LEGACY: f"dr16/sdss/spectro/redux/104/spectra/lite/0266/spec-{LEGACY}.fits",
}
LARGE = "dr16/large.fits"


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for path in PATHS.values():
        write_spec(root / path, spec_pixels(12_000))
    write_spec(root / LARGE, {"flux": np.arange(1e6)})
    return root


@pytest.fixture
def server(tree):
    with serving(tree) as server:
        yield server


def archive_at(address, tmp_path, announce=lambda _: None, **settings):
    settings = {"pause": 0, "cache": str(tmp_path / "cache")} | settings
    return Archive(DownloadSettings(archive=str(address), **settings), announce)


def cached(tmp_path):
    return sorted(path.name for path in tmp_path.rglob("spec-*.fits"))


def test_each_reduction_is_tried_and_what_is_nowhere_is_listed(server, tree, tmp_path):
    files, missing = archive_at(server.url, tmp_path).spectra([LEGACY, BOSS, "4216-55477-0001"])
    assert [file.read_bytes() for file in files] == [
        (tree / PATHS[id]).read_bytes() for id in (LEGACY, BOSS)
    ]
    assert list(map(str, missing)) == ["spec-4216-55477-0001.fits: it is not in the archive."]


def test_the_cost_is_stated_first_and_a_second_study_downloads_nothing(server, tmp_path):
    said = []
    for _ in range(2):
        archive = archive_at(
            server.url, tmp_path, lambda text: said.append((text, *server.requests))
        )
        assert len(archive.spectra([BOSS])[0]) == 1
    [(text,)] = said
    assert "1 of 1 spectra" in text and "about 1 MB, or 1 min" in text
    assert server.requests == [(NAME, 0)]


@pytest.mark.parametrize(
    "faults", [[503, 429], ["drop", "drop"], ["page"], ["short"], ["drop", "no ranges"], ["stall"]]
)
def test_a_passing_fault_is_overcome(server, tree, tmp_path, faults):
    server.faults[NAME] = list(faults)
    [file], missing = archive_at(server.url, tmp_path, timeout=0.5).spectra([BOSS])
    assert file.read_bytes() == (tree / PATHS[BOSS]).read_bytes()
    assert not missing and not server.faults[NAME]


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [("page", "web page", 3), ("short", "cut short", 3), (503, "503", 3), (403, "403", 1)],
)
def test_a_lasting_fault_caches_nothing_and_is_listed(server, tmp_path, fault, cause, tries):
    server.faults[NAME] = [fault] * 9
    _, [missing] = archive_at(server.url, tmp_path, retries=2).spectra([BOSS, LEGACY])
    assert cause in missing.reason
    assert cached(tmp_path) == [f"spec-{LEGACY}.fits"]
    assert server.requests.count((NAME, 0)) == tries


def test_pauses_double(server, tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setattr("tenacity.sleep_using_event", lambda _: pauses.append)
    server.faults[NAME] = [503] * 3
    archive_at(server.url, tmp_path, pause=1).spectra([BOSS])
    assert pauses == [1, 2, 4]


def test_a_large_file_carries_on_where_an_earlier_run_stopped(server, tree, tmp_path):
    server.faults["large.fits"] = ["drop", "drop", 403]
    with pytest.raises(InputError, match="run the command again"):
        archive_at(server.url, tmp_path, retries=0).file(f"archive:{LARGE}")
    file = archive_at(server.url, tmp_path).file(f"archive:{LARGE}")
    assert file.read_bytes() == (tree / LARGE).read_bytes()
    assert server.requests[-1][1] > 0.7 * file.stat().st_size


def test_a_whole_file_that_was_never_renamed_is_taken_as_it_is(server, tree, tmp_path):
    archive = archive_at(server.url, tmp_path)
    (archive.tree / "dr16").mkdir(parents=True)
    shutil.copy(tree / LARGE, archive.tree / "dr16/.large.fits.part")
    assert archive.file(f"archive:{LARGE}").read_bytes() == (tree / LARGE).read_bytes()


def test_an_archive_that_never_answers_stops_the_download(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        archive = archive_at(f"http://127.0.0.1:{deaf.getsockname()[1]}", tmp_path)
        with pytest.raises(InputError, match="is not serving spectra: the connection failed"):
            archive.spectra([f"4216-55477-{fiber:04d}" for fiber in range(1, 1000)])


def test_an_oversized_spectrum_is_not_kept(server, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SPEC_LIMIT", 1000)
    _, [missing] = archive_at(server.url, tmp_path).spectra([BOSS])
    assert "over the limit" in missing.reason
    assert not cached(tmp_path)


def test_a_local_tree_named_by_the_environment_is_read_in_place(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("QSOVIZ_ARCHIVE", str(tree))
    files, missing = archive_at("", tmp_path).spectra([BOSS, LEGACY, "4216-55477-0001"])
    assert files == [tree / PATHS[BOSS], tree / PATHS[LEGACY]]
    assert len(missing) == 1
    assert not list(tmp_path.iterdir())


def test_an_address_cannot_lead_out_of_the_cache(tmp_path):
    write_spec(tmp_path / "served/_./_./escaped.fits")
    with serving(tmp_path / "served") as server:
        file = archive_at(server.url, tmp_path).file("archive:../../escaped.fits")
    assert file.resolve().is_relative_to(tmp_path / "cache/downloads/127.0.0.1")
