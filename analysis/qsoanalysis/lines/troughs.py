"""Broad C IV absorption troughs and the balnicity index (Weymann et al. 1991).

The continuum is a power law without the emission line, so that only flux which is plainly missing
counts. That is also why the search can start at zero velocity.
"""

import math
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Bools, Floats, Interval
from qsoanalysis.lines.emission import has_no_line
from qsoanalysis.lines.lists import C_IV, SI_IV
from qsoanalysis.lines.power_law import PowerLaw, fit_power_law, within
from qsoanalysis.lines.settings import EmissionSettings, TroughSettings
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, SPEED_OF_LIGHT, Grid
from qsoanalysis.spectra.smoothing import smooth
from qsoanalysis.spectra.spectrum import Spectrum

GRID = Grid.between(1270, 2050)
CONTINUUM = within(
    GRID.wavelength, [(1275, 1295), (1315, 1365), (1425, 1490), (1685, 1720), (1970, 2020)]
)
VELOCITY = SPEED_OF_LIGHT * (1 - GRID.wavelength / C_IV)
SMOOTHING = 2.5  # pixels


@dataclass(frozen=True)
class Troughs:
    balnicity: float = math.nan  # km/s; NaN where the search was impossible
    velocities: tuple[Interval, ...] = ()  # km/s, positive towards the blue

    def observed(self, z: float) -> tuple[Interval, ...]:
        """The troughs of C IV, and of Si IV at the same velocities, in observed Å."""
        return tuple(
            (
                line * (1 + z) * (1 - fast / SPEED_OF_LIGHT),
                line * (1 + z) * (1 - slow / SPEED_OF_LIGHT),
            )
            for line in (SI_IV, C_IV)
            for slow, fast in self.velocities
        )


def runs(inside: Bools) -> list[tuple[int, int]]:
    """The start and stop of each run of true values."""
    edges = np.flatnonzero(np.diff(inside, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def find_troughs(rest: Spectrum, settings: TroughSettings) -> Troughs:
    flux, ivar = rest.on(GRID)
    searched = (settings.velocities[0] <= VELOCITY) & (settings.velocities[1] >= VELOCITY)
    if np.count_nonzero(ivar[searched]) * PIXEL_VELOCITY < 2 * settings.bal_width:
        return Troughs()
    smoothed = smooth(flux, ivar, SMOOTHING)
    continuum = _unabsorbed_continuum(flux, ivar)
    if continuum is None:
        return Troughs()

    level = settings.level * continuum(GRID.wavelength)
    balnicity, velocities = 0.0, []
    # `smooth` bridges a few bad pixels, and gives exactly zero in a longer gap.
    for first, stop in runs(searched & (smoothed < level) & (smoothed != 0)):
        if (stop - first) * PIXEL_VELOCITY < settings.mask_width:
            continue
        # Smoothing finds a trough but widens it, so its ends are taken from the pixels themselves.
        below = first + np.flatnonzero(flux[first:stop] < level[first:stop])
        first, stop = int(below.min(initial=stop)), int(below.max(initial=first)) + 1
        part = slice(first, stop)
        deficit = (ivar[part] * (level[part] - flux[part])).sum()
        if first >= stop or deficit <= settings.min_significance * math.sqrt(ivar[part].sum()):
            continue
        velocities.append((float(VELOCITY[stop - 1]), float(VELOCITY[first])))
        beyond = slice(first, max(first, stop - round(settings.bal_width / PIXEL_VELOCITY)))
        balnicity += float((1 - smoothed[beyond] / level[beyond]).clip(0, 1).sum()) * PIXEL_VELOCITY
    # A star's or a galaxy's continuum dips below any power law, and is no BAL for that.
    if balnicity and has_no_line(rest, EmissionSettings()):
        return Troughs(0.0)
    return Troughs(balnicity, tuple(velocities))


def _unabsorbed_continuum(flux: Floats, ivar: Floats) -> PowerLaw | None:
    """A power law through the line-free windows, less the stretches that lie well below it."""
    wavelength, smoothed = GRID.wavelength[CONTINUUM], smooth(flux, ivar, 8.0)[CONTINUUM]
    flux, ivar = flux[CONTINUUM], ivar[CONTINUUM]
    continuum = fit_power_law(wavelength, flux, ivar)
    kept = np.ones(flux.size, bool)
    for _ in range(4):
        if continuum is None:
            break
        clear = smoothed > 0.88 * continuum(wavelength)
        if (clear == kept).all():
            break
        kept, continuum = clear, fit_power_law(wavelength, flux, ivar * clear)
    return continuum
