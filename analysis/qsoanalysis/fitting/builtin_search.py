"""Try every model at every redshift, with the continuum left free.

Unlike a basis, which must also fit the continuum, this asks only whether the lines are there. So
dust, a host galaxy or a poor calibration can't pull it to a wrong redshift. The continuum is a
polynomial in the observed frame, and is projected out of the normal equations of all trials.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d

from qsoanalysis.arrays import Floats
from qsoanalysis.compiling import compiled
from qsoanalysis.fitting.builtin import REST, Kind, Model, typical_quasar
from qsoanalysis.lines.absorbers_depth import noise_inflation
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, STEP, Grid, position
from qsoanalysis.spectra.smoothing import smooth
from qsoanalysis.spectra.spectrum import Spectrum

BIN = 3  # pixels
BINS = 1590
OBSERVED = Grid(35_442, 35_442 + BIN * BINS)  # 3,501 to 10,498 Å
WAVELENGTH = OBSERVED.wavelength[BIN // 2 :: BIN]
DEGREE = 9  # of the continuum
JUNCTION = (5750.0, 6150.0)  # Å; it may step here, or a fault would pass for the forest's edge
MODEL_ERROR = 0.03  # of the continuum, in each bin
MIN_BINS = 100
SAME_REDSHIFT = 6000.0  # km/s within which two fits have found the same lines
SWEEPS = 25  # of the solver over the parts
EVERY_KIND = tuple(Kind)


@dataclass(frozen=True, eq=False)
class Candidate:
    spectral_class: str
    z: float
    gain: float  # the fall in chi-square from that of a bare continuum, less the prior's cost
    strengths: dict[str, float]  # each part's coefficient
    model: Model

    @property
    def subtype(self) -> str:
        """Of a star, in words such as "a white dwarf"."""
        if self.spectral_class != "STAR":
            return ""
        return self.model.subtype or max(self.strengths, key=self.strengths.__getitem__)

    def contrast(self, wavelength: Floats, kinds: Collection[Kind] = EVERY_KIND) -> Floats:
        """Its lines over its continuum, at observed wavelengths."""
        parts = [part for part in self.model.parts if part.kind in kinds]
        rest = sum(
            (self.strengths[part.name] * part.contrast for part in parts), np.zeros(REST.size)
        )
        return np.interp(wavelength / (1 + self.z), REST.wavelength, rest)


@dataclass(frozen=True, eq=False)
class Flattened:
    """A spectrum in bins, over its own smoothed flux."""

    level: Floats
    flux: Floats
    weight: Floats
    continua: Floats  # (terms, bins), orthonormal under `weight`

    @classmethod
    def of(cls, spectrum: Spectrum) -> "Flattened | None":
        """None if too little of the spectrum lies within reach."""
        flux, ivar = (each.astype(float).reshape(BINS, BIN) for each in spectrum.on(OBSERVED))
        weight = ivar.sum(axis=1)
        good = weight > 0
        if np.count_nonzero(good) < MIN_BINS:
            return None
        flux = (flux * ivar).sum(axis=1) / np.where(good, weight, 1)
        noise = float(np.median(weight[good])) ** -0.5
        flux, weight = flux / noise, weight * noise**2
        level = smooth(flux, np.minimum(weight, 1), 70.0).astype(float)
        level = np.maximum(level, max(0.3, 0.1 * np.median(level[good])))
        flux, weight = flux / level, weight * level**2
        weight = _tempered(flux, weight)
        first, last = np.flatnonzero(good)[[0, -1]]
        x = np.interp(np.arange(BINS), (first, last), (-1, 1))
        degree = math.ceil(DEGREE * (last - first) / BINS) + 1
        terms = np.polynomial.legendre.legvander(x, degree).T * level.mean() / level
        terms = np.vstack([terms, np.interp(WAVELENGTH, JUNCTION, (0, 1))])
        values, vectors = np.linalg.eigh((terms * weight) @ terms.T)
        kept = values > 1e-10 * values[-1]
        return cls(level * noise, flux, weight, (vectors[:, kept] / values[kept] ** 0.5).T @ terms)

    @cached_property
    def residual(self) -> Floats:
        return self.flux - self._smooth_part(self.flux)

    @property
    def chi2(self) -> float:
        """About a continuum with no lines."""
        return float(self.weight @ self.residual**2)

    def without_lines(self, candidate: Candidate) -> Floats:
        """The flux in each bin, less the candidate's lines."""
        return self.level * (self.flux - candidate.contrast(WAVELENGTH))

    def fitted(
        self, candidate: Candidate, wavelength: Floats, kinds: Collection[Kind] = EVERY_KIND
    ) -> Floats:
        """The candidate's flux at observed wavelengths; NaN beyond the pixels that were fitted."""
        continuum = self.level * self._smooth_part(self.without_lines(candidate) / self.level)
        good = self.weight > 0
        continuum, level = (
            np.interp(wavelength, WAVELENGTH[good], each[good], np.nan, np.nan)
            for each in (continuum, self.level)
        )
        return continuum + level * candidate.contrast(wavelength, kinds)

    def significance(self, candidate: Candidate, *kinds: Kind) -> float:
        """In standard deviations, of some of a candidate's parts."""
        contrast = candidate.contrast(WAVELENGTH, kinds)
        return math.sqrt(self.weight @ (contrast - self._smooth_part(contrast)) ** 2)

    def broad_lines(self, candidate: Candidate) -> tuple[float, float]:
        """Their strength, where a typical quasar's is 1, and its error."""
        typical = np.interp(WAVELENGTH / (1 + candidate.z), REST.wavelength, typical_quasar())
        typical -= self._smooth_part(typical)
        weight = float(self.weight @ typical**2) + 1e-12
        found = candidate.contrast(WAVELENGTH, [Kind.BROAD])
        return float(self.weight @ (typical * found)) / weight, weight**-0.5

    def _smooth_part(self, values: Floats) -> Floats:
        return self.continua @ (self.weight * values) @ self.continua


def _tempered(flux: Floats, weight: Floats) -> Floats:
    """Weights that allow for the models' own error, and for scatter such as the forest's."""
    good, steps = weight > 0, np.zeros(weight.size)
    steps[good] = np.diff(flux[good], append=flux[good][-2]) ** 2 / 2
    return weight / (noise_inflation(steps, weight, 75) + MODEL_ERROR**2 * weight)


@dataclass(frozen=True, eq=False)
class Scan:
    """One model's fit at each trial redshift."""

    model: Model
    shifts: Floats  # in bins
    gain: Floats
    coefficients: Floats  # (parts, trials)

    def peaks(self, count: int) -> list[Candidate]:
        apart = round(SAME_REDSHIFT / PIXEL_VELOCITY / BIN)
        trials = np.flatnonzero(self.gain == maximum_filter1d(self.gain, 2 * apart + 1))
        order = np.argsort(-self.gain[trials], kind="stable")
        return [self._candidate(trial) for trial in trials[order[:count]].tolist()]

    def near(self, z: float, velocity: float) -> Candidate | None:
        """The best fit within `velocity` km/s of a redshift."""
        offsets = np.abs(self.shifts * BIN - position(1 + z)) * PIXEL_VELOCITY
        trials = np.flatnonzero(offsets <= velocity)
        return self._candidate(int(trials[self.gain[trials].argmax()])) if trials.size else None

    def _candidate(self, trial: int) -> Candidate:
        shift, model = float(self.shifts[trial]), self.model
        if 0 < trial < self.gain.size - 1:
            before, at, after = self.gain[trial - 1 : trial + 2].tolist()
            if at > max(before, after):
                shift += (after - before) / (4 * at - 2 * before - 2 * after)
        names = [part.name for part in model.parts]
        strengths = dict(zip(names, self.coefficients[:, trial].tolist(), strict=True))
        z, gain = 10 ** (shift * BIN * STEP) - 1, float(self.gain[trial])
        return Candidate(model.spectral_class, z, gain, strengths, model)


def scan(flat: Flattened, model: Model) -> Scan:
    shifts, length, parts, products = _prepared(model)
    size = len(model.parts)
    data = flat.weight * np.vstack([np.ones(BINS), flat.residual, flat.continua])
    data = fft.rfft(data.astype(np.float32), length).conj()

    def correlated(transforms: np.ndarray) -> Floats:
        return np.ascontiguousarray(fft.irfft(transforms, length)[..., shifts.size - 1 :: -1])

    priors = np.array([(part.typical, part.spread) for part in model.parts], np.float32)
    coefficients, gain = (
        np.zeros((size, shifts.size), np.float32),
        np.zeros(shifts.size, np.float32),
    )
    sums = correlated(products * data[0]), correlated(parts[:, None] * data[1:])
    _solve(*sums, priors, coefficients, gain)
    return Scan(model, shifts, gain, coefficients)


@cache
def _prepared(model: Model) -> tuple[Floats, int, np.ndarray, np.ndarray]:
    """Trial shifts, and transforms of the parts and their products over the bins they can meet."""
    low, high = (round(position(1 + z) / BIN) for z in model.z_range)
    rest = Grid(OBSERVED.start - BIN * high, OBSERVED.stop - BIN * low)
    vectors = np.array([part.contrast[REST.slice_of(rest)] for part in model.parts], np.float32)
    vectors = vectors.reshape(len(vectors), -1, BIN).mean(axis=2)
    first, second = np.tril_indices(len(vectors))
    length = fft.next_fast_len(vectors.shape[1], real=True)
    products = vectors[first] * vectors[second]
    return np.arange(low, high + 1.0), length, fft.rfft(vectors, length), fft.rfft(products, length)


@compiled
def _solve(matrix: Floats, sums: Floats, priors: Floats, solution: Floats, gain: Floats) -> None:
    """Non-negative least squares under Gaussian priors, by coordinate descent on all trials.

    `matrix` is the packed lower triangle. `sums` (parts, 1 + terms, trials) are each part's
    products with the flux and with the continuum's terms.
    """
    size, terms, trials = sums.shape
    pull = sums[:, 0].copy()  # minus half the gradient
    for i in range(size):
        for j in range(i + 1):
            cell = matrix[i * (i + 1) // 2 + j]
            for term in range(1, terms):
                left, right = sums[i, term], sums[j, term]
                for t in range(trials):
                    cell[t] -= left[t] * right[t]
        cell, precision = matrix[i * (i + 3) // 2], priors[i, 1] ** -2
        for t in range(trials):
            cell[t] = max(cell[t], 0) + precision
            pull[i, t] += priors[i, 0] * precision
            gain[t] -= priors[i, 0] ** 2 * precision
    step = np.zeros(trials, np.float32)
    for sweep in range(SWEEPS * size):
        i = sweep % size
        diagonal, own, value = matrix[i * (i + 3) // 2], pull[i], solution[i]
        for t in range(trials):
            step[t] = max(own[t] / diagonal[t], -value[t])
            value[t] += step[t]
            gain[t] += step[t] * (own[t] + own[t] - step[t] * diagonal[t])
        for j in range(size):
            cell, other = matrix[max(i, j) * (max(i, j) + 1) // 2 + min(i, j)], pull[j]
            for t in range(trials):
                other[t] -= cell[t] * step[t]
