"""Input past the real limits is refused before it is loaded."""

import gzip
import tracemalloc

import pytest

from qsoanalysis import InputError
from qsoanalysis.spectra import limits
from qsoanalysis.spectra.formats import read_file
from qsoanalysis.spectra.tables import read_table
from tests.fake_files import spec_pixels, write_coadd, write_spec

MEMORY_CAP = 10 * limits.MEGABYTE


@pytest.fixture
def within_cap():
    """Call a function, and check the most that Python and NumPy hold meanwhile."""

    def call(function, path):
        tracemalloc.start()
        try:
            return function(path)
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < MEMORY_CAP

    return call


def padded(path, limit):
    """The file, one byte past the limit. The padding takes no room on disk."""
    with path.open("ab") as file:
        file.truncate(limit + 1)
    return path


def test_huge_spectrum_files(tmp_path, within_cap):
    (text := tmp_path / "a.txt").write_text("4000 1 1\n")
    (zipped := tmp_path / "a.txt.gz").write_bytes(
        gzip.compress(b"4000 1 1\n" * (limits.SPECTRUM.text_bytes // 8), compresslevel=1)
    )
    coadd = write_coadd(tmp_path / "coadd.fits", {"TARGETID": [1]})
    causes = {
        padded(text, limits.SPECTRUM.text_bytes): "over 50 MB",
        zipped: "over 50 MB",
        padded(coadd, limits.FITS_SPECTRA_BYTES): "over 4,000 MB",
        write_spec(tmp_path / "b.fits", spec_pixels(limits.PIXELS + 1)): "1,000,001 pixels",
    }
    for path, cause in causes.items():
        assert cause in within_cap(read_file, path)[0].reason


@pytest.mark.parametrize(
    ("name", "start", "limit"),
    [
        ("table.csv", b"id,z\n", limits.TABLE.text_bytes),
        ("table.fits", b"SIMPLE  =", limits.BINARY_TABLE_BYTES),
        ("table.parquet", b"PAR1", limits.BINARY_TABLE_BYTES),
    ],
)
def test_huge_tables(tmp_path, within_cap, name, start, limit):
    (path := tmp_path / name).write_bytes(start)
    with pytest.raises(InputError, match=f"^{name}: it holds over {limit // limits.MEGABYTE:,} MB"):
        within_cap(read_table, padded(path, limit))
