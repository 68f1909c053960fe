"""A spectrum as the path of a small SVG picture."""

import numpy as np

from qsoanalysis.spectra.spectrum import Spectrum

WIDTH, HEIGHT = 240, 60  # the picture's own units, as in templates/blocks.html


def thumbnail(spectrum: Spectrum) -> str:
    edges = np.unique(np.linspace(0, spectrum.flux.size, WIDTH, endpoint=False).astype(int))
    weight = np.add.reduceat(spectrum.ivar, edges)
    good = weight > np.median(weight) / 30
    if not good.any():
        return ""
    flux = np.add.reduceat(spectrum.flux * spectrum.ivar, edges)[good] / weight[good]
    low, high = min(0.0, float(np.percentile(flux, 2))), float(np.percentile(flux, 99.7))
    y = (HEIGHT - 2) * (1 - (flux - low) / (high - low or 1)).clip(0, 1) + 1
    x = edges[good] * WIDTH // spectrum.flux.size
    pens = np.where(np.diff(x, prepend=-WIDTH) > 4 + WIDTH // edges.size, "M", "L")
    return "".join(
        f"{pen}{left} {top:.1f}"
        for pen, left, top in zip(pens.tolist(), x.tolist(), y.tolist(), strict=True)
    )
