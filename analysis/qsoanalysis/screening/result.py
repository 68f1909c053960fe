"""What the classifier says of a spectrum."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from qsoanalysis.arrays import Bools, Floats
from qsoanalysis.screening import robust
from qsoanalysis.screening.binned import BIN
from qsoanalysis.screening.forest import lyman_alpha_depth
from qsoanalysis.screening.robust import RobustFit
from qsoanalysis.screening.template import FIRST_BROAD, HOST, REST
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, SPEED_OF_LIGHT, STEP, Grid, position

# km/s within which two redshifts of a class are the same. Any two stars agree.
TOLERANCE = {"QSO": 3000.0, "GALAXY": 1000.0, "STAR": math.inf}
LEAST_ERROR = 0.1  # of that tolerance, by which even the best redshifts scatter
SUSPECT = 0.5  # the probability of being wrong above which a claim is suspect
CONFIRMED = 0.9  # the probability that the spectrum alone must give a claim to confirm it


def agree(spectral_class: str, z: float, other_class: str, other_z: float) -> bool:
    """Say whether two answers for class and redshift are the same within `TOLERANCE`."""
    if spectral_class != other_class:
        return False
    allowed = TOLERANCE[other_class] / SPEED_OF_LIGHT * (1 + other_z)
    return spectral_class == "STAR" or abs(z - other_z) <= allowed


@dataclass(frozen=True, eq=False)
class Solution:
    """One class and redshift, fitted to a spectrum.

    Its arrays lie on the spectrum's own pixels, in its own units, and are made when first used.
    """

    fit: RobustFit = field(repr=False)
    delta_chi2: float = 0.0  # -2 ln of its evidence over the best solution's
    probability: float = math.nan

    @property
    def spectral_class(self) -> str:
        """One of "QSO", "GALAXY" and "STAR"."""
        return self.fit.template.spectral_class

    @property
    def subtype(self) -> str:
        """Words such as "white dwarf" or "star-forming"; empty for the built-in quasar."""
        return self.fit.template.subtype

    @property
    def z(self) -> float:
        return self.fit.z

    @property
    def z_err(self) -> float:
        """One standard deviation, from the noise and the freedom of the lines' shapes."""
        return (1 + self.z) * math.log(10) * STEP * self.fit.shift_error

    def chance_of(self, z: float) -> float:
        """Return the probability that a redshift is right within `TOLERANCE`, if this is."""
        tolerance = TOLERANCE[self.spectral_class]
        offset = abs(z - self.z) / (1 + self.z) * SPEED_OF_LIGHT
        error = math.hypot(self.fit.shift_error * PIXEL_VELOCITY, LEAST_ERROR * tolerance)
        if math.isinf(tolerance) or math.isnan(z):
            return 1.0
        return float(ndtr((tolerance - offset) / error) - ndtr((-tolerance - offset) / error))

    @property
    def grid(self) -> Grid:
        return self.fit.binned.spectrum.grid

    @property
    def spikes(self) -> Bools:
        """The hot pixels that were ignored."""
        return self.fit.binned.spikes

    @property
    def n_pixels(self) -> int:
        return int(np.count_nonzero(self.fit.binned.spectrum.ivar))

    @property
    def chi2(self) -> float:
        """The plain sum over `n_pixels`, absorbed ones included."""
        spectrum = self.fit.binned.spectrum
        return float(spectrum.ivar @ (spectrum.flux - self.flux) ** 2)

    @cached_property
    def flux(self) -> Floats:
        """The model, with the forest's mean absorption."""
        series = self._from_rest(self.fit.template.series)
        depth = (1 + self.fit.parameters[robust.FOREST]) * series
        forest = slice(0, int(np.count_nonzero(depth > 1e-6)))
        flux = self.unabsorbed.copy()
        flux[forest] *= np.exp(-depth[forest] * lyman_alpha_depth(self.grid.wavelength[forest]))
        return flux

    @cached_property
    def unabsorbed(self) -> Floats:
        """The continuum with its lines, before any absorption."""
        template = self.fit.template
        mean = self._from_rest(template.mean)
        shape = mean + self._from_rest(template.vectors, self.fit.coefficients)
        return self._envelope * np.maximum(shape, robust.FAINTEST * mean)

    @cached_property
    def continuum(self) -> Floats:
        """The unabsorbed model, bridged across a quasar's emission lines."""
        continua = self.fit.template.continua
        mean = self._from_rest(continua[0])
        shape = mean + self._from_rest(continua[1:], self.fit.coefficients)
        return self._envelope * np.maximum(shape, robust.FAINTEST * mean)

    @cached_property
    def scatter(self) -> Floats:
        """How far real spectra lie from `flux` in bins of four pixels, apart from their noise."""
        return self._from_bins(np.sqrt(self.fit.bins[robust.VARIANCE])) * self.fit.binned.unit

    @cached_property
    def absorbed(self) -> Floats:
        """The probability that each pixel lies in a trough, which the fit then ignored."""
        return self._from_bins(self.fit.bins[robust.ABSORBED])

    @property
    def slope(self) -> float:
        """The power of wavelength by which f_λ is redder than is typical at this redshift."""
        return self.fit.slope - float(self.fit.priors[0, 1]) * 2 / self.fit.binned.span

    @cached_property
    def host_fraction(self) -> float:
        """The share of starlight at rest 5100 Å, which is known only where that is covered."""
        if self.spectral_class != "QSO":
            return 1.0
        template, at = self.fit.template, round(position(5100)) - REST.start
        parts = self.fit.coefficients * template.vectors[:, at]
        return float(np.clip(parts[HOST] / max(template.mean[at] + parts.sum(), 1e-9), 0, 1))

    @cached_property
    def line_strength(self) -> float:
        """The height of the broad lines over the continuum, where a typical quasar's is 1."""
        if self.spectral_class != "QSO":
            return 0.0
        template, binned, coefficients = self.fit.template, self.fit.binned, self.fit.coefficients
        first = round(binned.centres[0] - self.fit.shift) - REST.start
        seen = slice(first, first + BIN * binned.size, BIN)
        continua, mean = template.continua[:, seen], template.mean[seen]
        lines = (template.vectors[:, seen] - continua[1:])[FIRST_BROAD:]
        own = mean - continua[0] + coefficients[FIRST_BROAD:] @ lines
        typical = (mean / continua[0] - 1) * np.abs(continua[0] + coefficients @ continua[1:])
        clear = (self.fit.bins[robust.ENVELOPE] * self.fit.bins[robust.TRANSMISSION]) ** 2
        weighted = typical * np.minimum(binned.ivar, 1) * clear
        return template.line_strength * float(weighted @ own / (weighted @ typical + 1e-30))

    @cached_property
    def _envelope(self) -> Floats:
        return self._from_bins(self.fit.bins[robust.ENVELOPE]) * self.fit.binned.unit

    def _from_bins(self, values: Floats) -> Floats:
        binned = self.fit.binned
        places = (np.arange(self.grid.start, self.grid.stop) - binned.centres[0]) / BIN
        return np.interp(places, np.arange(binned.size), values)

    def _from_rest(self, values: Floats, coefficients: Floats | None = None) -> Floats:
        """Redshift an array on `REST`, or a sum of its rows, onto the spectrum's pixels."""
        first, fraction = divmod(self.grid.start - self.fit.shift, 1)
        wanted = Grid(int(first), int(first) + self.grid.size + 1)
        seen, inside = REST.slice_of(wanted), wanted.slice_of(REST)
        part = values[seen] if coefficients is None else coefficients @ values[:, seen]
        if part.size < wanted.size:
            part = np.pad(part, (inside.start, wanted.size - inside.stop), "edge")
        return part[:-1] + np.float64(fraction) * (part[1:] - part[:-1])


@dataclass(frozen=True, eq=False)
class Classification:
    """A spectrum's solutions, and what they say of the class and redshift that it came with.

    That claim is the spectrum's `facts.spectral_class` and `facts.z`. With a redshift but no class,
    it is a quasar, or a star if the redshift is that of one.
    """

    id: str
    solutions: tuple[Solution, ...] = ()  # best first; none if too few pixels are usable
    gain: float = 0.0  # 2 ln of the best's evidence over a bare continuum's; under 10 is no lines
    claimed: Solution | None = None  # the best fit that agrees with the claim
    quasar: Solution | None = None  # the best quasar near the claimed redshift, whatever the class
    p_claim: float = math.nan  # the probability of the claim, from the spectrum alone
    p_wrong: float = math.nan  # that it is wrong, given that claims are usually right
    zwarn: int = 0  # the bits of `ZWarn` that apply to the best solution

    @property
    def best(self) -> Solution | None:
        return self.solutions[0] if self.solutions else None

    @property
    def spectral_class(self) -> str:
        return self.solutions[0].spectral_class if self.solutions else ""

    @property
    def z(self) -> float:
        return self.solutions[0].z if self.solutions else math.nan

    @property
    def z_err(self) -> float:
        return self.solutions[0].z_err if self.solutions else math.nan

    @property
    def confidence(self) -> float:
        """The probability that the class and redshift are right. It takes no claim on trust."""
        return self.probability_of(self.spectral_class, self.z)

    @property
    def suspect(self) -> bool:
        """Whether the claim is more probably wrong than right."""
        return self.p_wrong > SUSPECT

    @property
    def confirmed(self) -> bool:
        """Whether the spectrum alone bears out the claim."""
        return self.p_claim > CONFIRMED

    def probability_of(self, spectral_class: str, z: float) -> float:
        """Return the probability that an answer for class and redshift is right."""
        alike = (each for each in self.solutions if each.spectral_class == spectral_class)
        return min(sum((each.probability * each.chance_of(z) for each in alike), 0.0), 1.0)
