"""Broad troughs that the balnicity index misses.

That index sets C IV against a bare power law. Set against the fitted lines too, a trough shows
where it eats into an emission line, beyond 25,000 km/s, and in Mg II at low redshift.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.lines.lists import C_IV, MG_II
from qsoanalysis.lines.power_law import within
from qsoanalysis.lines.troughs import SMOOTHING, runs
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, SPEED_OF_LIGHT
from qsoanalysis.spectra.smoothing import smooth
from qsoanalysis.spectra.spectrum import Spectrum

SEARCHED = {"C IV": (C_IV, 45_000), "Mg II": (MG_II, 15_000)}  # Å, and the fastest outflow in km/s
INFALL = 1500.0  # km/s
LEVEL = 0.85  # of the model; stricter than the index's, as the model's lines are not exact
MIN_DEPTH = 0.3
MIN_SIGNIFICANCE = 7.0


@dataclass(frozen=True)
class Trough:
    ion: str
    slow: float  # km/s
    fast: float
    depth: float  # the mean share of the light that is absorbed


def troughs_under(
    unabsorbed: Floats, spectrum: Spectrum, narrow: Sequence[Interval], width: float
) -> tuple[Trough, ...]:
    """Stretches of `width` km/s or more that lie well below a model of the spectrum.

    One that is barely so wide doesn't count if it is mostly the `narrow` lines of absorbers.
    """
    lit = (spectrum.ivar > 0) & (unabsorbed > 0)
    ratio = np.where(lit, spectrum.flux / np.where(lit, unabsorbed, 1), 0)
    ivar = np.where(lit, spectrum.ivar * unabsorbed**2, 0)
    smoothed, found = smooth(ratio, ivar, SMOOTHING), []
    for ion, (line, fastest) in SEARCHED.items():
        velocity = SPEED_OF_LIGHT * (1 - spectrum.wavelength / (line * (1 + spectrum.z)))
        low = (velocity > -INFALL) & (velocity < fastest) & (smoothed < LEVEL) & (smoothed != 0)
        for first, stop in runs(low):
            good = lit[first:stop]
            lines = narrow and within(spectrum.wavelength[first:stop], narrow).mean() > 0.5
            if np.count_nonzero(good) * PIXEL_VELOCITY < width * (1.5 if lines else 1):
                continue
            # The median, because a few narrow lines side by side are not a trough.
            depth = 1 - float(np.median(ratio[first:stop][good]))
            if depth > max(MIN_DEPTH, MIN_SIGNIFICANCE * ivar[first:stop].sum() ** -0.5):
                found.append(Trough(ion, float(velocity[stop - 1]), float(velocity[first]), depth))
    return tuple(found)
