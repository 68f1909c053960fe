"""Tell a file's format from its content, and hand it to its reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from astropy.io import fits

from qsoanalysis.errors import InputError, naming
from qsoanalysis.spectra import limits, sdss
from qsoanalysis.spectra.files import FITS_START, first_bytes, open_fits
from qsoanalysis.spectra.quickfits import header_and_tables
from qsoanalysis.spectra.spectrum import Spectrum

QUICK_BYTES = 400_000  # the first three HDUs of a spec file take about 250 kB


@dataclass(frozen=True)
class Skipped:
    """A file, or one spectrum in it, that could not be used."""

    file: str
    reason: str

    def __str__(self) -> str:
        return f"{self.file}: {self.reason}"


def read_batch(paths: Sequence[Path]) -> list[list[Spectrum | Skipped]]:
    return [read_file(path) for path in paths]


def read_file(path: Path) -> list[Spectrum | Skipped]:
    """What a file holds. Nothing that is wrong with it raises an error."""
    try:
        with naming(path):
            spectra = _spectra_in(path)
    except InputError as error:
        return [Skipped(path.name, str(error).removeprefix(f"{path.name}: "))]
    if not spectra:
        return [Skipped(path.name, "it holds no spectrum of an object.")]
    return [
        spectrum
        if spectrum.ivar.any()
        else Skipped(path.name, f"{spectrum.id} has no usable pixel: its ivar is zero throughout.")
        for spectrum in spectra
    ]


def _spectra_in(path: Path) -> list[Spectrum]:
    # Readers that need pandas or SciPy are imported on use: workers for spec files start sooner.
    start = first_bytes(path, QUICK_BYTES)
    if not start.startswith(FITS_START):
        from qsoanalysis.spectra.tabular import read_tabular

        return [read_tabular(path, {})]
    if (quick := header_and_tables(start)) and _is_spec(quick[1].dtype.names):
        return [sdss.read_spec(path, *quick)]
    with open_fits(path, limits.FITS_SPECTRA_BYTES) as hdus:
        simulated = sdss.is_simulated(hdus[0].header)
        return [
            spectrum.with_facts(simulated=simulated) for spectrum in _spectra_in_fits(path, hdus)
        ]


def _spectra_in_fits(path: Path, hdus: fits.HDUList) -> list[Spectrum]:
    header = hdus[0].header
    is_table = [isinstance(hdu, fits.BinTableHDU) for hdu in hdus] + [False] * 5
    if "FIBERMAP" in hdus and any(hdu.name.endswith("_FLUX") for hdu in hdus):
        from qsoanalysis.spectra.desi import read_coadd

        return list(read_coadd(path, hdus))
    if header["NAXIS"] == 2 and "COEFF0" in header and "PLATEID" in header:
        if header.get("ARRAY3") == "ERROR":
            return [sdss.read_spspec(path, hdus)]
        if not is_table[5]:
            raise EOFError
        return list(sdss.read_spplate(path, hdus))
    if is_table[1] and _is_spec(hdus[1].columns.names) and (is_table[2] or "PLATEID" in header):
        return [sdss.read_spec(path, header, hdus[1].data, hdus[2].data if is_table[2] else None)]
    from qsoanalysis.spectra.tabular import read_tabular

    keywords = {key: value for hdu in reversed(hdus[:2]) for key, value in hdu.header.items()}
    return [read_tabular(path, keywords)]


def _is_spec(names: Sequence[str] | None) -> bool:
    return {name.lower() for name in names or ()} >= sdss.SPEC_COLUMNS
