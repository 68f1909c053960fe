"""Narrow absorption systems: a doublet, and the other lines at its redshift.

As in Zhu & Ménard (2013), a matched filter finds doublets in the flux over its continuum. The
system that explains most takes its lines first, so that Fe II is not also read as C IV.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.ndimage import maximum_filter1d

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.errors import InputError
from qsoanalysis.lines.absorbers_depth import Depths
from qsoanalysis.lines.absorbers_doublet import DoubletFit, fit_doublet, is_a_dip, line_depths
from qsoanalysis.lines.lists import ABSORPTION
from qsoanalysis.spectra.lattice import (
    PIXEL_VELOCITY,
    SPEED_OF_LIGHT,
    STEP,
    position,
    velocity_offset,
)
from qsoanalysis.spectra.spectrum import Mask, Spectrum

Doublets = Mapping[str, tuple[float, ...]]
DOUBLETS: Doublets = {ion: ABSORPTION[ion] for ion in ("Mg II", "C IV", "Si IV", "N V", "Al III")}
COMPANIONS = {ion: ABSORPTION[ion] for ion in (*DOUBLETS, "Fe II", "Mg I")} | {
    "Fe II": (*ABSORPTION["Fe II"], 1608.451),
    "Si II": (1260.422, 1526.707, 1304.370),
    "C II": (1334.532,),
    "O I": (1302.168,),
    "Al II": (1670.789,),
}
COMMON = ("Mg II", "C IV")  # the other doublets never come alone
_FE_II, _SI_IV, _C_IV, _MG_II = (ABSORPTION[ion] for ion in ("Fe II", "Si IV", "C IV", "Mg II"))
USUAL = {  # the lines that confirm each doublet, and their depths relative to it
    "Mg II": dict(zip(_FE_II, (0.5, 0.5, 0.35, 0.3, 0.2), strict=True))
    | {ABSORPTION["Mg I"][0]: 0.2, _C_IV[0]: 0.6},
    "C IV": {
        _SI_IV[0]: 0.5,
        _SI_IV[1]: 0.35,
        _MG_II[0]: 0.4,
        _MG_II[1]: 0.3,
        ABSORPTION["N V"][0]: 0.3,
    },
    "Si IV": dict.fromkeys(_C_IV, 1.0),
    "N V": dict.fromkeys(_C_IV, 1.0),
    "Al III": dict.fromkeys(_MG_II + _C_IV, 1.0),
}

INTRINSIC_VELOCITY = 5000.0  # km/s
INFALL = 3000.0  # km/s to the red of the quasar that the search reaches
FOREST_END = 1220.0  # rest Å
FILTERS = (1.2, 2.4)  # pixels; sigmas of the matched filters
# Standard deviations: of a doublet alone, of one that other lines confirm, of those lines
# together, and of C IV so wide that its lines merge.
MIN_SIGNIFICANCE, MIN_CONFIRMED, MIN_SUPPORT, MIN_BLENDED = 5.5, 4.5, 3.5, 9.0
MIN_WEAKER, MIN_LINE = 2.3, 3.0  # of each line of the doublet, and of any other
MIN_RESOLVED = 6.0  # chi-square by which two lines must beat one
MAX_MISFIT = 0.35
WINGS, TAKEN = 3.0, 1.5  # sigmas around a line that are masked, and that no other system may use
SNAP = (-3, 0, 3)  # pixels from a click at which a doublet is tried


@dataclass(frozen=True)
class AbsorptionLine:
    ion: str
    rest: float  # Å
    equivalent_width: float  # Å in the absorber's frame
    error: float

    @property
    def significance(self) -> float:
        return self.equivalent_width / self.error

    @property
    def detected(self) -> bool:
        return self.significance > MIN_LINE


@dataclass(frozen=True)
class Absorber:
    ion: str  # of the leading doublet
    z: float
    velocity: float  # km/s from the quasar, positive towards the blue; NaN without its redshift
    sigma: float  # km/s, the spectrograph's resolution included
    significance: float  # of the leading doublet
    lines: tuple[AbsorptionLine, ...]  # the doublet first

    @property
    def intrinsic(self) -> bool:
        return self.velocity < INTRINSIC_VELOCITY

    @property
    def ions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(line.ion for line in self.lines))

    @property
    def equivalent_width(self) -> float:
        """Of the doublet's stronger line."""
        return self.lines[0].equivalent_width

    @property
    def masks(self) -> tuple[Interval, ...]:
        """Observed Å around every line, wings included."""
        return self.covering(WINGS)

    def covering(self, sigmas: float) -> tuple[Interval, ...]:
        reach = 10 ** ((sigmas * self.sigma / PIXEL_VELOCITY + 1) * STEP)
        centres = [line.rest * (1 + self.z) for line in self.lines]
        return merged([(round(at / reach, 1), round(at * reach, 1)) for at in centres])


def merged(intervals: list[Interval]) -> tuple[Interval, ...]:
    """The same wavelengths as rising intervals that don't touch."""
    result: list[Interval] = []
    for low, high in sorted(intervals):
        if result and low <= result[-1][1]:
            low, high = result[-1][0], max(high, result.pop()[1])
        result.append((low, high))
    return tuple(result)


def find_absorbers(calibrated: Spectrum, doublets: Doublets = DOUBLETS) -> tuple[Absorber, ...]:
    """The systems outside the forest and the inspectors' masks, strongest first."""
    wavelength, stretch = calibrated.wavelength, 1 + calibrated.z
    ivar = calibrated.hiding(Mask.BLUE_END | Mask.INSPECTOR).ivar
    # Without a redshift every comparison with `stretch` is false, and all pixels are searched.
    depths = Depths.of(calibrated.flux, ivar * ~(wavelength < FOREST_END * stretch))
    filtered = np.array([depths.significance(sigma) for sigma in FILTERS])
    trials = []
    for ion, doublet in doublets.items():
        reddest, gap = doublet[0] * stretch * (1 + INFALL / SPEED_OF_LIGHT), _gap(doublet)
        for pixel in _paired_dips(filtered, gap):
            if not wavelength[pixel] > reddest:
                fit = fit_doublet(depths, pixel, gap)
                trials.append((fit, _measured(calibrated, depths, ion, doublet, fit)))
    found: list[Absorber] = []
    for fit, absorber in sorted(trials, key=lambda trial: -_merit(trial[1])):
        absorber = _without_lines_of(found, absorber)
        if absorber and _convincing(absorber, fit) and is_a_dip(depths, fit):
            lines = [line for n, line in enumerate(absorber.lines) if n < 2 or line.detected]
            found.append(replace(absorber, lines=tuple(lines)))
    return tuple(sorted(found, key=lambda absorber: -absorber.significance))


def absorber_at(calibrated: Spectrum, ion: str, wavelength: float) -> Absorber:
    """The system whose doublet has its stronger line at, or very near, an observed wavelength."""
    if ion not in DOUBLETS:
        raise InputError(f"{ion} is not one of the doublets {', '.join(DOUBLETS)}.")
    if not calibrated.wavelength[0] <= wavelength <= calibrated.wavelength[-1]:
        raise InputError(f"{wavelength:.0f} Å is outside the spectrum {calibrated.id}.")
    depths, clicked = (
        Depths.of(calibrated.flux, calibrated.ivar),
        position(wavelength) - calibrated.start,
    )
    fits = [fit_doublet(depths, round(clicked) + miss, _gap(DOUBLETS[ion])) for miss in SNAP]
    fit = max(fits, key=lambda each: each.gain)
    if fit.significance < MIN_LINE:  # nothing to snap to, so the inspector's word stands
        fit = replace(fit, centre=clicked, sigma=FILTERS[0], gain=0.0)
    absorber = _measured(calibrated, depths, ion, DOUBLETS[ion], fit)
    lines = [line for n, line in enumerate(absorber.lines) if n < 2 or line.detected]
    return replace(absorber, lines=tuple(lines))


def _gap(doublet: tuple[float, ...]) -> float:
    return position(doublet[1] / doublet[0])


def _paired_dips(filtered: Floats, gap: float) -> list[int]:
    """Pixels where both lines of a doublet show through one of the matched filters."""
    second = np.pad(filtered, ((0, 0), (0, round(gap))))[:, round(gap) :]
    both = (filtered + second) / math.sqrt(2) * (np.minimum(filtered, second) > MIN_WEAKER)
    both = both.max(axis=0)
    return np.flatnonzero(
        (both == maximum_filter1d(both, 7)) & (both > MIN_CONFIRMED - 0.5)
    ).tolist()


def _measured(
    spectrum: Spectrum, depths: Depths, ion: str, doublet: tuple[float, ...], fit: DoubletFit
) -> Absorber:
    """The system with every line that the spectrum covers, detected or not."""
    lines = [(ion, rest) for rest in doublet]
    lines += [(other, rest) for other in COMPANIONS if other != ion for rest in COMPANIONS[other]]
    rests = np.array([rest for _, rest in lines])
    depth, error = line_depths(depths, fit.centre + np.log10(rests / rests[0]) / STEP, fit.sigma)
    sigma = fit.sigma * PIXEL_VELOCITY
    area = rests * math.sqrt(2 * math.pi) * sigma / SPEED_OF_LIGHT
    widths = zip(lines, (depth * area).tolist(), (error * area).tolist(), strict=True)
    measured = [AbsorptionLine(*line, width, error) for line, width, error in widths]
    covered = measured[:2] + [line for line in measured[2:] if line.error < math.inf]
    z = 10 ** ((spectrum.start + fit.centre) * STEP) / doublet[0] - 1
    velocity = -float(velocity_offset(z, spectrum.z))
    return Absorber(ion, z, velocity, sigma, fit.significance, tuple(covered))


def _support(absorber: Absorber) -> float:
    """The significance of the lines that usually come with its doublet, together."""
    strongest = absorber.lines[0].equivalent_width / absorber.lines[0].rest
    usual = USUAL.get(absorber.ion, {})
    # No one line may count for more than the doublet leads us to expect.
    terms = [
        (
            usual[line.rest] * line.rest / line.error,
            min(line.equivalent_width, 1.2 * strongest * line.rest) / line.error,
        )
        for line in absorber.lines[2:]
        if line.rest in usual
    ]
    return sum(weight * sigmas for weight, sigmas in terms) / (
        math.hypot(*(weight for weight, _ in terms)) or 1
    )


def _merit(absorber: Absorber) -> float:
    merit = math.hypot(absorber.significance, 1.5 * max(_support(absorber), 0))
    return merit if absorber.ion in COMMON else merit / 3


def _without_lines_of(found: list[Absorber], absorber: Absorber) -> Absorber | None:
    """The system less the lines that others have taken; None if that includes its doublet's."""
    taken = [mask for other in found for mask in other.covering(TAKEN)]
    free = [
        not any(low < line.rest * (1 + absorber.z) < high for low, high in taken)
        for line in absorber.lines
    ]
    return replace(absorber, lines=tuple(compress(absorber.lines, free))) if all(free[:2]) else None


def _convincing(absorber: Absorber, fit: DoubletFit) -> bool:
    first, second = absorber.lines[:2]
    if min(first.significance, second.significance) < MIN_WEAKER:
        return False
    slack = 2 * math.hypot(first.error, second.error)
    if (
        not 0.4 * first.equivalent_width - slack / 2
        < second.equivalent_width
        < 1.2 * first.equivalent_width + slack
    ):
        return False
    if _support(absorber) > MIN_SUPPORT:
        return fit.significance > MIN_CONFIRMED
    if absorber.ion not in COMMON:
        return False
    resolved = fit.gain - fit.gain_of_one > MIN_RESOLVED
    blended = absorber.ion == "C IV" and fit.significance > MIN_BLENDED and fit.sigma > 2.2
    return fit.significance > MIN_SIGNIFICANCE and (resolved or blended) and fit.misfit < MAX_MISFIT
