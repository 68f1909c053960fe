"""SDSS `spec` files, lite or full."""

from dataclasses import replace
from pathlib import Path

import fitsio
import numpy as np

from qsoanalysis.spectra.spectrum import Mask, Spectrum

SKY_BITS = 1 << 23 | 1 << 27 | 1 << 28  # BRIGHTSKY, BADSKYCHI, REDMONSTER


def read_spec(path: Path) -> Spectrum:
    with fitsio.FITS(path) as file:
        pixels, summary = file[1].read(lower=True), file[2].read(lower=True)[0]
    spectrum = Spectrum.of(
        path.stem.removeprefix("spec-"),
        round(float(pixels["loglam"][0]) * 1e4),
        pixels["flux"],
        pixels["ivar"],
        file=path.name,
        survey="sdss",
        ra=float(summary["plug_ra"]),
        dec=float(summary["plug_dec"]),
        z=float(summary["z"]),
        z_source="file",
        zwarning=int(summary["zwarning"]),
        spectral_class=str(summary["class"]).strip(),
    )
    sky = (pixels["and_mask"] & SKY_BITS != 0) * np.uint8(Mask.SKY)
    return replace(spectrum, mask=spectrum.mask | sky, sky=pixels["sky"].astype(np.float32))
