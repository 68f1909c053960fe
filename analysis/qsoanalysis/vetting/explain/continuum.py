"""The shape of a quasar's continuum: its slope, a break, and a step between the spectrograph's arms.

All three are straight-line fits to the logarithm of the flux without its lines, in wide bands.
"""

import math
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.fitting.builtin_search import WAVELENGTH, Candidate, Flattened

BAND = 15  # bins, about 3,000 km/s
SCATTER = 0.03  # of a real continuum about a smooth one
POWER_LAW = (1270.0, 4200.0)  # rest Å between the forest and the host galaxy
SHORTEST = 0.35  # the range in ln(wavelength) that a slope needs
JUNCTIONS = {"desi": ((5660.0, 5930.0), (7470.0, 7720.0))}  # observed Å where two arms overlap
SDSS_JUNCTIONS = ((5700.0, 6000.0), (5800.0, 6150.0), (5950.0, 6250.0))  # it varies by plate
AROUND = 0.2  # in ln(wavelength), either side of a junction


@dataclass(frozen=True)
class Feature:
    size: float = 0.0
    significance: float = 0.0
    wavelength: float = math.nan


@dataclass(frozen=True)
class Continuum:
    slope: Feature  # the index of f_lambda
    bend: Feature  # the index to the red less that to the blue, of a rest wavelength
    step: Feature  # ln(red arm / blue arm), at an observed wavelength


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
        misfit = np.mean((design @ solution - self.log_flux / self.error) ** 2)
        error = np.linalg.norm(inverse[-1]) * math.sqrt(max(misfit, 1))
        return Feature(float(solution[-1]), float(abs(solution[-1]) / error), wavelength)


def measure_continuum(flat: Flattened, quasar: Candidate, survey: str) -> Continuum:
    bands, stretch = _bands(flat, quasar), 1 + quasar.z
    clear = bands.between(POWER_LAW[0] * stretch, math.inf)
    steps = [_step(clear, junction) for junction in JUNCTIONS.get(survey, SDSS_JUNCTIONS)]
    step = max(steps, key=lambda each: each.significance)
    bands = clear.between(0, POWER_LAW[1] * stretch)
    x = np.log(bands.wavelength / stretch)
    if x.size < 20 or np.ptp(x) < SHORTEST:
        return Continuum(Feature(), Feature(), step)
    bends = [
        bands.last_term([x, np.maximum(x - at, 0)], math.exp(at))
        for at in np.quantile(x, (0.25, 0.37, 0.5, 0.63, 0.75))
    ]
    return Continuum(bands.last_term([x]), max(bends, key=lambda each: each.significance), step)


def _bands(flat: Flattened, quasar: Candidate) -> _Bands:
    # Where the lines are strong, so is the error of taking them out.
    doubt = 0.25 * quasar.contrast(WAVELENGTH).reshape(-1, BAND).mean(axis=1)
    ivar = (flat.weight / flat.level**2).reshape(-1, BAND)
    weight = ivar.sum(axis=1)
    total = (flat.without_lines(quasar).reshape(-1, BAND) * ivar).sum(axis=1)
    seen = (total > 3 * np.sqrt(weight)) & (np.count_nonzero(ivar, axis=1) > BAND / 3)
    error = np.sqrt(weight[seen] / total[seen] ** 2 + SCATTER**2 + doubt[seen] ** 2)
    return _Bands(WAVELENGTH[BAND // 2 :: BAND][seen], np.log(total[seen] / weight[seen]), error)


def _step(bands: _Bands, junction: Interval) -> Feature:
    middle = sum(junction) / 2
    bands = bands.between(middle * math.exp(-AROUND), middle * math.exp(AROUND))
    red = np.interp(bands.wavelength, junction, (0, 1))
    if min(np.count_nonzero(red == 0), np.count_nonzero(red == 1)) < 7:
        return Feature()
    x = np.log(bands.wavelength / middle)
    return bands.last_term([x, x * x, red], middle)
