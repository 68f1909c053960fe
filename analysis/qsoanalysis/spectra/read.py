"""Read spectra from files and folders."""

from collections.abc import Iterator
from pathlib import Path

from qsoanalysis.spectra.sdss import read_spec
from qsoanalysis.spectra.spectrum import Spectrum


def read_spectra(path: str | Path, *, catalog: str | Path | None = None) -> Iterator[Spectrum]:
    path = Path(path)
    yield from map(read_spec, sorted(path.glob("*.fits")) if path.is_dir() else [path])
