"""A spectrum as the path of a small SVG picture."""

import numpy as np

from qsoanalysis.spectra.binning import bin_weighted
from qsoanalysis.spectra.spectrum import Spectrum

WIDTH, HEIGHT = 240, 120  # the picture's own units, as in blocks.html and guide.html


def thumbnail(spectrum: Spectrum) -> str:
    """Return the `d` of a path through the binned flux, which is empty if no pixel has data."""
    flux, weight = bin_weighted(spectrum.flux, spectrum.ivar, -(-spectrum.flux.size // WIDTH))
    good = np.flatnonzero(weight > np.median(weight) / 30)
    if not good.size:
        return ""
    flux = flux[good]
    low, high = min(0.0, float(np.percentile(flux, 2))), float(np.percentile(flux, 99.7))
    y = np.rint((HEIGHT - 4) * (1 - (flux - low) / (high - low or 1)).clip(0, 1) + 2).astype(int)
    # Whole steps from point to point take under half the text of places.
    across, down = np.diff([good * WIDTH // weight.size, y], prepend=0)
    pens = np.where(across > 4 + WIDTH // weight.size, "m", "l")
    pens[0] = "M"
    steps = zip(pens.tolist(), across.tolist(), down.tolist(), strict=True)
    return "".join(f"{pen}{right}{fall:+}" for pen, right, fall in steps)
