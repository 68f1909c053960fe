"""The shape of a quasar's continuum: its slope, a break, and a step where two arms meet.

All three are straight-line fits to the logarithm of the flux without its lines, in wide bands.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.fitting.builtin_search import WAVELENGTH, Candidate, Flattened
from qsoanalysis.lines.power_law import within

BAND = 15  # bins, about 3,000 km/s
SCATTER = 0.03  # of a real continuum about a smooth one
POWER_LAW = (1270.0, 4000.0)  # rest Å between the forest and the host galaxy
SHORTEST, SHORTEST_BENT = 0.3, 0.6  # the ranges in ln(wavelength) that a slope and a break need
JUNCTIONS = {"desi": ((5660.0, 5930.0), (7470.0, 7720.0))}  # observed Å where two arms overlap
SDSS_JUNCTIONS = ((5700.0, 6000.0), (5800.0, 6150.0), (5950.0, 6250.0))  # it varies by plate
FAR, NEAR = 0.2, 0.09  # in ln(wavelength), either side of a junction


@dataclass(frozen=True)
class Feature:
    size: float = 0.0
    error: float = math.inf
    wavelength: float = math.nan

    @property
    def significance(self) -> float:
        return abs(self.size) / self.error


@dataclass(frozen=True)
class Continuum:
    slope: Feature = Feature()  # the index of f_lambda
    bend: Feature = Feature()  # at a rest wavelength: the index to its red less that to its blue
    step: Feature = Feature()  # ln(red arm / blue arm), at an observed wavelength


@dataclass(frozen=True)
class _Bands:
    wavelength: Floats
    log_flux: Floats
    error: Floats

    def between(self, low: float, high: float) -> "_Bands":
        inside = (low < self.wavelength) & (self.wavelength < high)
        return _Bands(self.wavelength[inside], self.log_flux[inside], self.error[inside])

    def last_term(self, terms: list[Floats], wavelength: float = math.nan) -> Feature:
        """The last term's coefficient, with its error scaled up to the fit's scatter."""
        design = np.transpose([np.ones(self.error.size), *terms]) / self.error[:, None]
        inverse = np.linalg.pinv(design)
        solution = inverse @ (self.log_flux / self.error)
        misfit = float(np.mean((design @ solution - self.log_flux / self.error) ** 2))
        error = np.linalg.norm(inverse[-1]) * math.sqrt(max(misfit, 1))
        return Feature(float(solution[-1]), float(error), wavelength)


def measure_continuum(
    flat: Flattened, quasar: Candidate, survey: str, troughs: Sequence[Interval]
) -> Continuum:
    """`troughs` are observed Å to leave out."""
    flat = replace(flat, weight=flat.weight * ~within(WAVELENGTH, troughs)) if troughs else flat
    bands, stretch = _bands(flat, quasar), 1 + quasar.z
    clear = bands.between(POWER_LAW[0] * stretch, math.inf)
    steps = [_step(clear, junction) for junction in JUNCTIONS.get(survey, SDSS_JUNCTIONS)]
    step = max(steps, key=lambda each: each.significance)
    bands = clear.between(0, POWER_LAW[1] * stretch)
    x = np.log(bands.wavelength / stretch)
    if x.size < 20 or np.ptp(x) < SHORTEST:
        return Continuum(step=step)
    slope = bands.last_term([x], math.exp(x.mean()))
    if np.ptp(x) < SHORTEST_BENT:
        return Continuum(slope, step=step)
    bends = [
        bands.last_term([x, np.maximum(x - at, 0)], math.exp(at))
        for at in np.quantile(x, (0.25, 0.37, 0.5, 0.63, 0.75))
    ]
    return Continuum(slope, max(bends, key=lambda each: each.significance), step)


def _bands(flat: Flattened, quasar: Candidate) -> _Bands:
    # Where the lines are strong, so is the error of taking them out.
    doubt = 0.4 * quasar.contrast(WAVELENGTH).reshape(-1, BAND).mean(axis=1)
    ivar = (flat.weight / flat.level**2).reshape(-1, BAND)
    weight = ivar.sum(axis=1)
    total = (flat.without_lines(quasar).reshape(-1, BAND) * ivar).sum(axis=1)
    seen = (total > 3 * np.sqrt(weight)) & (np.count_nonzero(ivar, axis=1) > BAND / 3)
    error = np.sqrt(weight[seen] / total[seen] ** 2 + SCATTER**2 + doubt[seen] ** 2)
    return _Bands(WAVELENGTH[BAND // 2 :: BAND][seen], np.log(total[seen] / weight[seen]), error)


def _step(bands: _Bands, junction: Interval) -> Feature:
    """The lesser of two measures: a bend mimics a step from afar, and a line does from near by."""
    middle, found = sum(junction) / 2, []
    for reach, degree in ((FAR, 2), (NEAR, 1)):
        around = bands.between(middle * math.exp(-reach), middle * math.exp(reach))
        red, x = np.interp(around.wavelength, junction, (0, 1)), np.log(around.wavelength / middle)
        if min(np.count_nonzero(red == 0), np.count_nonzero(red == 1)) < 3 * degree:
            return Feature()
        found.append(around.last_term([x, x**degree, red][2 - degree :], middle))
    far, near = found
    return replace(far, size=float(np.median([0, far.size, near.size])))
