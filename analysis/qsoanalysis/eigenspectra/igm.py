"""Mean absorption by the intergalactic medium, in the models that redrock's files name.

Between two Lyman lines, transmission depends on the observed wavelength alone. So the rest frame is
cut into zones, each with one curve, which lets the redshift scan treat absorption as a weight.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.lines.lists import LYMAN_ALPHA
from qsoanalysis.spectra.lattice import SIZE, Grid

_LYMAN_SERIES = (937.8035, 949.7431, 972.537, 1025.72, LYMAN_ALPHA)
# Å. Inoue's model has more lines and a continuum below 938 Å, which are taken in steps.
EDGES = {
    "None": (),
    "Kamble20": (LYMAN_ALPHA,),
    "Calura12": _LYMAN_SERIES,
    "Inoue14": (750.0, 820.0, 860.0, 890.0, 911.8, 920.0, *_LYMAN_SERIES),
}
LATTICE = Grid(0, SIZE)


@cache
def absorbed_zones(model: str) -> tuple[tuple[Grid, Floats], ...]:
    """Each rest-frame zone, bluest first, with its transmission on the whole observed lattice."""
    from redrock.igm import transmission_Lyman  # slow to import

    observed = np.geomspace(900, 12_000, 300)
    zones = []
    for low, high in pairwise((1.0, *EDGES[model])):
        z = observed / np.sqrt(max(low, 0.9 * high) * high) - 1
        curve = np.diag(transmission_Lyman(np.maximum(z, 0), observed, model=model))
        zones.append((Grid.between(low, high), np.interp(LATTICE.wavelength, observed, curve)))
    return tuple(zones)


def absorb(flux: Floats, model: str, observed: Grid, pixels: float) -> None:
    """Dim the light of a source that is shifted by `pixels`."""
    (whole, part), zones = divmod(pixels, 1), absorbed_zones(model)
    stop = min(zones[-1][0].stop + int(whole) + 1, observed.stop) if zones else 0
    if stop <= observed.start:
        return
    forest = Grid(observed.start, stop)
    shares = np.ones((2, forest.size))
    for zone, curve in zones:
        for step in (0, 1):
            inside = forest.slice_of(zone.shifted(int(whole) + step))
            shares[step, inside] = curve[forest.start : stop][inside]
    flux[..., : forest.size] *= np.dot((1 - part, part), shares)
