"""A sentence on where an outlier differs from its nearest archetype, and how."""

from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.lines.lists import EMISSION
from qsoanalysis.prepare.calibrate import NOT_THE_QUASAR
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, SPEED_OF_LIGHT
from qsoanalysis.spectra.smoothing import smooth
from qsoanalysis.vetting.explain.evidence import Evidence
from qsoanalysis.vetting.explain.suggestion import listed

LINE, SIDES = 6000.0, 11_000.0  # km/s: how far a line reaches, and the continuum beside it
IN_LINES, IN_ONE_LINE = 0.5, 0.2  # shares of the excess that put the blame there
MIN_RATIO, MIN_SHIFT = 1.25, 500.0  # the least change in strength or width, and in km/s


@dataclass(frozen=True)
class _Profile:
    strength: float  # proportional to the equivalent width
    width: float  # km/s at half its height
    centre: float  # km/s, of what lies above that


def where_it_differs(evidence: Evidence) -> str:
    comparison, spectrum = evidence.comparison, evidence.spectrum
    rest = spectrum.wavelength / (1 + spectrum.z)
    velocities = {
        line.name: SPEED_OF_LIGHT * (rest / line.wavelength - 1) for line in EMISSION if line.major
    }
    windows = {name: np.abs(velocity) < LINE for name, velocity in velocities.items()}
    in_lines = comparison.share(np.any(list(windows.values()), axis=0))
    if in_lines < IN_LINES:
        return f"{1 - in_lines:.0%} of the excess lies between the emission lines."
    name = max(windows, key=lambda name: comparison.share(windows[name]))
    if (share := comparison.share(windows[name])) < IN_ONE_LINE:
        return f"{in_lines:.0%} of the excess lies in the emission lines."
    own = np.where(spectrum.hiding(NOT_THE_QUASAR).ivar > 0, spectrum.flux, np.nan)
    profiles = [_profile(velocities[name], flux) for flux in (own, comparison.nearest[0].flux)]
    changes = _changes(profiles[0], profiles[1]) if profiles[0] and profiles[1] else []
    how = f"; against the nearest archetype's it is {listed(changes)}" if changes else ""
    return f"{in_lines:.0%} of the excess lies in the emission lines, {share:.0%} in {name}{how}."


def _profile(velocity: Floats, flux: Floats) -> _Profile | None:
    near = np.abs(velocity) < SIDES
    velocity, flux, good = velocity[near], flux[near], np.isfinite(flux[near])
    sides = [good & (velocity < -LINE), good & (velocity > LINE)]
    if min(map(np.count_nonzero, sides)) < 10:
        return None
    places, levels = ([float(np.median(each[side])) for side in sides] for each in (velocity, flux))
    if min(levels) <= 0:
        return None
    ratio = np.interp(velocity, velocity[good], flux[good]) / np.interp(velocity, places, levels)
    line = smooth(ratio - 1, np.ones(ratio.size), 4.0) * (np.abs(velocity) < LINE)
    top = line > line.max() / 2
    if line.sum() <= 0:
        return None
    return _Profile(float(line.sum()), top.sum() * PIXEL_VELOCITY, float(velocity[top].mean()))


def _changes(own: _Profile, other: _Profile) -> list[str]:
    ratios = {"strong": own.strength / other.strength, "wide": own.width / other.width}
    changes = [
        f"{ratio:.2g} times as {word}"
        for word, ratio in ratios.items()
        if max(ratio, 1 / ratio) > MIN_RATIO
    ]
    if abs(shift := own.centre - other.centre) > MIN_SHIFT:
        changes.append(f"{abs(round(shift, -2)):,.0f} km/s {'redder' if shift > 0 else 'bluer'}")
    return changes
