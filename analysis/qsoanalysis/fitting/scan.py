"""The native engine: chi-square at every whole-pixel redshift, and its best minima."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from qsoanalysis.arrays import Floats, Ints
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.fitting.result import Doubt, Minimum
from qsoanalysis.fitting.settings import FitSettings
from qsoanalysis.fitting.solve import least_squares, non_negative_least_squares, with_prior
from qsoanalysis.fitting.sums import Correlator
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, STEP, Grid, shift
from qsoanalysis.spectra.spectrum import Spectrum

ROUNDING = 1e-12  # relative error of the sums, with room to spare
SHARP = 300 / PIXEL_VELOCITY  # a redshift known better than this is simply the lowest point
NEARBY = 2000 / PIXEL_VELOCITY  # the Gaussian within which probability is gathered
CONTINUUM_DEGREE = 3  # of the polynomial that stands in where the basis doesn't reach


@dataclass(frozen=True, eq=False)
class Curve:
    """A spectrum's fit at each trial redshift."""

    z: Floats
    chi2: Floats  # over the pixels that the basis covers
    n_pixels: Ints
    score: Floats  # comparable between redshifts: this is the curve to draw
    coefficients: Floats  # (vectors, trials)


class Scanner:
    """A basis made ready to be tried on many spectra."""

    def __init__(self, basis: Basis, settings: FitSettings) -> None:
        self.basis, self.settings = basis, settings
        low, high = map(shift, basis.z_range)
        self.shifts = Grid(low, max(high, low + 2) + 1)
        self.pixels = np.arange(self.shifts.start, self.shifts.stop)
        self.z = 10 ** (self.pixels * STEP) - 1
        self.stride = max(1, min(round(basis.step / STEP), self.shifts.size // 8))
        self.separation = settings.min_separation / PIXEL_VELOCITY
        if basis.spectral_class == "STAR":
            self.separation /= 10
        self.spread = np.array(basis.spread if settings.prior else ()) * settings.prior_width
        self.correlator = Correlator.of(basis)
        self.floor = ROUNDING * np.max(basis.vectors**2, axis=1)

    def __call__(self, spectra: Sequence[Spectrum]) -> list[list[Minimum]]:
        return [self.minima(self.curve(spectrum)) for spectrum in spectra]

    def curve(self, spectrum: Spectrum) -> Curve:
        sums = self.correlator.sums(spectrum, self.shifts)
        floor = self.floor * spectrum.ivar.sum(dtype=float)
        total, n_pixels, cost = self._coverage(spectrum)
        if self.basis.non_negative:
            solution = non_negative_least_squares(sums, floor)
        elif self.spread.size:
            solution, prior_cost = with_prior(sums, floor, self.spread)
            cost = cost + prior_cost
        else:
            solution = least_squares(sums, floor)
        chi2 = np.maximum(total - solution.gain, 0)
        return Curve(self.z, chi2, n_pixels, chi2 + cost, solution.coefficients)

    def minima(self, curve: Curve) -> list[Minimum]:
        """The lowest minima that are well apart, each refined between pixels."""
        kept = self._most_probable(curve) if self.spread.size else {}
        for trial in self._dips(curve.score):
            apart = all(abs(trial - other) >= self.separation for other in kept)
            if apart and curve.n_pixels[trial]:
                kept[trial] = self._refined(curve, trial)
            if len(kept) == self.settings.minima:
                break
        return list(kept.values())

    def _most_probable(self, curve: Curve) -> dict[int, Minimum]:
        """Where the probability is spread out, the trial with most of it nearby; else nothing.

        In a faint spectrum the lowest point is often a narrow dip in the noise, beside a broad
        one that holds more of the probability.
        """
        lowest = int(curve.score.argmin())
        probability = np.exp((curve.score[lowest] - curve.score).clip(-100) / 2)
        offsets = self.pixels - self.pixels[lowest]
        if np.average(offsets**2, weights=probability) < SHARP**2 or not curve.n_pixels[lowest]:
            return {}
        trial = int(gaussian_filter1d(probability, NEARBY, mode="constant").argmax())
        offsets = self.pixels - self.pixels[trial]
        nearby = probability * np.exp(-0.5 * (offsets / NEARBY) ** 2)
        error = math.sqrt(np.average(offsets**2, weights=nearby) + 1 / 12)
        return {
            trial: Minimum(
                z=float(curve.z[trial]),
                z_err=float(1 + curve.z[trial]) * math.log(10) * STEP * error,
                chi2=float(curve.chi2[trial]),
                n_pixels=int(curve.n_pixels[trial]),
                score=float(curve.score[lowest]) - 1,  # ahead of every refined minimum
                coefficients=curve.coefficients[:, trial].copy(),
                doubts=Doubt.EDGE.value if self._at_edge(trial) else 0,
            )
        }

    def _at_edge(self, trial: float) -> bool:
        return min(trial, self.shifts.size - 1 - trial) < self.stride

    def _dips(self, score: Floats) -> Iterator[int]:
        """Local minima, lowest first, at the basis's own step: a finer ripple is only noise."""
        padded = np.append(score, np.full(-score.size % self.stride, np.inf))
        groups = padded.reshape(-1, self.stride)
        trials = groups.argmin(axis=1) + self.stride * np.arange(len(groups))
        lowest = np.concatenate([[np.inf], score[trials], [np.inf]])
        dips = trials[(lowest[1:-1] <= lowest[:-2]) & (lowest[1:-1] <= lowest[2:])]
        return iter(dips[np.argsort(score[dips], kind="stable")].tolist())

    def _refined(self, curve: Curve, trial: int) -> Minimum:
        """The vertex of a parabola through three trials; the error is where it has risen by 1."""
        centre = min(max(trial, 1), curve.z.size - 2)
        near = slice(centre - 1, centre + 2)
        before, at, after = curve.score[near].tolist()
        curvature = (before + after) / 2 - at
        inside = trial == centre and curvature > 0
        x = (before - after) / (4 * curvature) if inside else trial - centre
        weights = np.array([x * (x - 1) / 2, 1 - x * x, x * (x + 1) / 2])
        coefficients = curve.coefficients[:, near] @ weights
        one_plus_z = 10 ** ((self.shifts.start + centre + x) * STEP)
        at_edge = self._at_edge(centre + x)
        same_pixels = curve.n_pixels[centre - 1] == curve.n_pixels[centre + 1]
        return Minimum(
            z=one_plus_z - 1,
            z_err=one_plus_z * math.log(10) * STEP / math.sqrt(curvature) if inside else math.nan,
            chi2=max(float(curve.chi2[near] @ weights if same_pixels else curve.chi2[trial]), 0.0),
            n_pixels=int(curve.n_pixels[trial]),
            score=float(curve.score[near] @ weights),
            coefficients=np.maximum(coefficients, 0) if self.basis.non_negative else coefficients,
            doubts=Doubt.EDGE.value if at_edge else 0 if inside else Doubt.BAD_MINIMUM.value,
        )

    def _coverage(self, spectrum: Spectrum) -> tuple[Floats, Ints, Floats]:
        """By trial: the chi-square of no model and the good pixels under the basis, and the
        cost of the pixels beyond it.

        If those cost nothing, the redshift that covers least would win. So they are charged their
        chi-square about a smooth continuum, and a trial gains only by what it explains better.
        """
        flux, ivar = spectrum.flux.astype(float), spectrum.ivar.astype(float)
        first = self.basis.start - spectrum.start + self.pixels
        stop = first + self.basis.grid.size
        if not (ivar[: max(first[-1], 0)].any() or ivar[max(stop[0], 0) :].any()):
            whole = np.ones(first.size, int)
            return whole * np.dot(ivar * flux, flux), whole * np.count_nonzero(ivar), whole * 0.0
        powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, flux.size), CONTINUUM_DEGREE)
        weighted = powers.T * ivar
        continuum = powers @ np.linalg.lstsq(weighted @ powers, weighted @ flux)[0]
        terms = [ivar * flux**2, ivar > 0, ivar * (flux - continuum) ** 2]
        running = np.pad(np.cumsum(terms, axis=1), ((0, 0), (1, 0)))
        under = running[:, stop.clip(0, flux.size)] - running[:, first.clip(0, flux.size)]
        return under[0], under[1].astype(int), running[2, -1] - under[2]
