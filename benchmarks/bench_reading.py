"""Reading SDSS spec files, against the plain Astropy loop that people write."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from astropy.io import fits

from benchmarks.timing import Row, seconds
from qsoanalysis import read_spectra
from qsoanalysis.simulate.files import write_mocks

FILES, PEER_FILES = 2000, 60
TARGETS = {"with a catalogue": 500, "without": 150}  # files a second
# A real BOSS file has this much in its headers, and they are most of the cost of reading it.
SUMMARY_COLUMNS, HEADER_CARDS = 236, 140


def _widen(paths: list[Path]) -> None:
    """Give simulated files the long primary header and the wide summary row of real ones."""
    with fits.open(paths[0]) as hdus:
        spare = [
            fits.Column(f"SPARE_{at}", "5E", array=np.zeros((1, 5)))
            for at in range(SUMMARY_COLUMNS - len(hdus[2].columns))
        ]
        hdus[2] = fits.BinTableHDU.from_columns(hdus[2].columns + fits.ColDefs(spare))
        hdus[0].header.extend((f"SPARE{at}", at) for at in range(HEADER_CARDS))
        hdus.writeto(paths[0].with_name("wide"))
    content = paths[0].with_name("wide").read_bytes()
    paths[0].with_name("wide").unlink()
    for path in paths:
        path.write_bytes(content)


def _with_astropy(path: Path) -> tuple[object, ...]:
    with fits.open(path) as hdus:
        pixels, summary = hdus[1].data, hdus[2].data
        columns = [np.array(pixels[name]) for name in ("flux", "loglam", "ivar", "and_mask")]
        return *columns, summary["Z"][0], summary["ZWARNING"][0], summary["EXTINCTION"][0]


def _read_all(folder: Path, catalog: Path | None) -> int:
    return sum(1 for _ in read_spectra(folder, catalog=catalog))


@cache
def rates() -> tuple[dict[str, float], float]:
    """Our files a second, with a catalogue and without, and Astropy's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_mocks(folder, FILES)
        paths = sorted(folder.glob("spec-*.fits"))
        _widen(paths)
        peer = PEER_FILES / seconds(lambda: [_with_astropy(path) for path in paths[:PEER_FILES]], 1)
        catalogs = zip(TARGETS, [folder / "catalog.csv", None], strict=True)
        return {
            label: FILES / seconds(partial(_read_all, folder, each)) for label, each in catalogs
        }, peer


def run() -> Iterator[Row]:
    ours, peer = rates()
    for label, rate in ours.items():
        yield Row(
            work=f"read {FILES:,} spec files, {label}",
            ours=f"{rate:,.0f} files/s",
            peer=f"Astropy, one process, on {PEER_FILES} files: {peer:,.0f} files/s",
            result=f"{rate / peer:.0f}x",
            target=f"{TARGETS[label]} files/s",
            met=rate >= TARGETS[label],
        )
