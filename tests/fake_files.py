"""Survey files in each published layout, with values that the tests choose."""

import numpy as np
from astropy.io import fits
from astropy.table import Table

START = 35_600
SCHLAFLY = np.array([4.239, 3.303, 2.285, 1.698, 1.263])
SFD = np.array([5.155, 3.793, 2.751, 2.086, 1.479])
DESI_ARMS = {"B": (3600, 2751), "R": (5760, 2326), "Z": (7520, 2881)}


def table_hdu(columns, name=None):
    hdu = fits.table_to_hdu(Table(columns))
    hdu.name = name or ""
    return hdu


def spec_pixels(size=200, **columns):
    pixels = {
        "flux": np.arange(size, dtype="f4") + 1,
        "loglam": ((START + np.arange(size)) * 1e-4).astype("f4"),
        "ivar": np.full(size, 4, "f4"),
        "and_mask": np.zeros(size, "i4"),
        "or_mask": np.zeros(size, "i4"),
    }
    return pixels | columns


def write_spec(path, pixels=None, header=(), **summary):
    """A lite spec file of a quasar at z = 2. A summary value of None leaves its column out."""
    row = {"PLATE": 4216, "MJD": 55477, "FIBERID": 310, "PLUG_RA": 10.0, "PLUG_DEC": -1.0}
    row |= {"CLASS": "QSO   ", "Z": 2.0, "ZWARNING": 0, "EXTINCTION": 0.05 * SCHLAFLY} | summary
    path.parent.mkdir(parents=True, exist_ok=True)
    hdus = [
        fits.PrimaryHDU(header=fits.Header({"RA": 11.0, "DEC": 0.5, **dict(header)})),
        table_hdu(pixels or spec_pixels()),
        table_hdu({name: [value] for name, value in row.items() if value is not None}),
        table_hdu({"LINENAME": ["Ly_alpha"]}),
    ]
    fits.HDUList(hdus).writeto(path, overwrite=True)
    return path


def write_coadd(path, fibermap, flux=np.ones_like, masked_arm=None):
    """A DESI coadd in which every fibre has the noiseless `flux(wavelength)` and an ivar of 1."""
    hdus, count = [fits.PrimaryHDU(), table_hdu(fibermap, "FIBERMAP")], len(fibermap["TARGETID"])
    for arm, (first, size) in DESI_ARMS.items():
        wavelength = first + 0.8 * np.arange(size)
        images = {
            "WAVELENGTH": wavelength,
            "FLUX": np.tile(flux(wavelength), (count, 1)).astype("f4"),
            "IVAR": np.ones((count, size), "f4"),
            "MASK": np.full((count, size), arm == masked_arm, "u4"),
        }
        hdus += [fits.ImageHDU(image, name=f"{arm}_{name}") for name, image in images.items()]
    fits.HDUList(hdus).writeto(path)
    return path


def write_dr16q(path, rows, size):
    """A DR16Q of `size` rows: these, and quasars below z = 1.5, which the paper's cuts reject."""
    at = np.arange(size)
    columns = {
        "SDSS_NAME": np.full(size, b"000000.00+000000.0"),
        "RA": at * 0.0004,
        "DEC": np.full(size, -20.0),
        "PLATE": 20_000 + at // 1000,
        "MJD": np.full(size, 55_000),
        "FIBERID": at % 1000 + 1,
        "THING_ID": at + 1,
        "IS_QSO_FINAL": np.ones(size, "i2"),
        "Z": at / size * 1.5,
        "Z_PCA": at / size * 1.5,
        **{name: np.zeros(size, "i8") for name in ("ZWARNING", "ZWARN_PCA", "ZWARN_MGII")},
        **{name: np.full(size, -1.0) for name in ("Z_MGII", "BAL_PROB", "BI_CIV", "SN_MEDIAN_ALL")},
        "M_I": np.full(size, -26.0),
        "PSFMAG": np.full((size, 5), 19, "f4"),
        "EXTINCTION": np.full((size, 5), -9999, "f4"),
    }
    for place, row in enumerate(rows):
        for name, value in row.items():
            columns[name][place] = value
    path.parent.mkdir(parents=True, exist_ok=True)
    table_hdu(columns).writeto(path)
    return path
