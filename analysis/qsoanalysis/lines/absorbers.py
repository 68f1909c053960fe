"""Narrow absorption systems: a doublet, and the other lines at its redshift.

As in Zhu & Ménard (2013), a matched filter finds doublets in the flux over its continuum. The
system that explains most takes its lines first, so that Fe II is not also read as C IV.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from qsoanalysis.arrays import Bools, Floats, Interval
from qsoanalysis.errors import InputError
from qsoanalysis.lines.absorbers_depth import WIDTHS, Depths
from qsoanalysis.lines.lists import ABSORPTION, LYMAN_ALPHA
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, STEP, position, velocity_offset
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
INTRINSIC_VELOCITY = 5000.0  # km/s
INFALL = 3000.0  # km/s to the red of the quasar that the search reaches
MIN_SIGNIFICANCE = 5.5  # of the two lines together
MIN_WEAKER = 2.5  # of each line alone, and of a companion
WINGS = 3.0  # sigmas either side of a line that its mask covers
SNAP = 4  # pixels by which a click may miss


@dataclass(frozen=True)
class AbsorptionLine:
    ion: str
    rest: float  # Å
    equivalent_width: float  # Å in the absorber's frame
    error: float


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
        reach = 10 ** ((WINGS * self.sigma / PIXEL_VELOCITY + 1) * STEP)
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
    """The systems outside the forest and the inspectors' masks, most significant first."""
    search = _Search(calibrated, calibrated.hiding(Mask.BLUE_END | Mask.INSPECTOR).ivar)
    trials = [trial for ion in doublets for trial in search.doublets(ion, doublets[ion])]
    found, taken = [], np.zeros(calibrated.flux.size, bool)
    for trial in sorted(trials, key=search.merit, reverse=True):
        if not taken[search.pixels(trial, np.array(trial.doublet))].any():
            found.append(search.absorber(trial))
            taken |= search.covered(found[-1])
    return tuple(found)


def absorber_at(calibrated: Spectrum, ion: str, wavelength: float) -> Absorber:
    """The system whose doublet has its stronger line at, or very near, an observed wavelength."""
    if ion not in DOUBLETS:
        raise InputError(f"{ion} is not one of the doublets {', '.join(DOUBLETS)}.")
    if not calibrated.wavelength[0] <= wavelength <= calibrated.wavelength[-1]:
        raise InputError(f"{wavelength:.0f} Å is outside the spectrum {calibrated.id}.")
    search = _Search(calibrated.with_facts(), calibrated.ivar, forest=True)
    return search.absorber(search.nearest(ion, position(wavelength) - calibrated.start))


@dataclass(frozen=True)
class _Trial:
    ion: str
    doublet: tuple[float, ...]
    width: int  # index into WIDTHS
    centre: float  # pixel of the stronger line
    significance: float


_IONS = [ion for ion, lines in COMPANIONS.items() for _ in lines]
_RESTS = np.array([rest for lines in COMPANIONS.values() for rest in lines])


class _Search:
    def __init__(self, spectrum: Spectrum, ivar: Floats, *, forest: bool = False) -> None:
        self.spectrum = spectrum
        if not forest:
            ivar = ivar * ~(spectrum.wavelength < LYMAN_ALPHA * (1 + spectrum.z))
        self.depths = Depths.of(spectrum.flux, ivar)
        # One more pixel, with no data, stands for all that lie beyond either end.
        self.depth = np.pad(self.depths.depth, ((0, 0), (0, 1)))
        self.error = np.pad(self.depths.error, ((0, 0), (0, 1)), constant_values=np.inf)
        self.sigmas = self.depth / self.error

    def doublets(self, ion: str, doublet: tuple[float, ...]) -> Iterator[_Trial]:
        first, second, both = self._pairs(doublet)
        best = both.max(axis=0)
        too_red = self.spectrum.wavelength > doublet[0] * (1 + self.spectrum.z) * 1.01
        peaks = (best == maximum_filter1d(best, 5)) & (best > MIN_SIGNIFICANCE) & ~too_red
        for pixel in np.flatnonzero(peaks).tolist():
            width = int(both[:, pixel].argmax())
            if min(first[width, pixel], second[width, pixel]) > MIN_WEAKER:
                yield _Trial(ion, doublet, width, pixel, float(best[pixel]))

    def nearest(self, ion: str, clicked: float) -> _Trial:
        first = max(round(clicked) - SNAP, 0)
        near = self._pairs(DOUBLETS[ion])[2][:, first : round(clicked) + SNAP + 1]
        width, pixel = divmod(int(near.argmax()), near.shape[1])
        if near.max() < MIN_WEAKER:
            return _Trial(ion, DOUBLETS[ion], 1, clicked, 0.0)
        return _Trial(ion, DOUBLETS[ion], width, first + pixel, float(near.max()))

    def _pairs(self, doublet: tuple[float, ...]) -> tuple[Floats, Floats, Floats]:
        size = self.spectrum.flux.size
        gap = round(position(doublet[1] / doublet[0]))
        first, second = self.sigmas[:, :size], self.sigmas[:, (np.arange(size) + gap).clip(0, size)]
        return first, second, (first + 0.8 * second) / math.hypot(1, 0.8)

    def pixels(self, trial: _Trial, rests: Floats) -> np.ndarray:
        pixels = np.rint(trial.centre + np.log10(rests / trial.doublet[0]) / STEP).astype(int)
        return pixels.clip(0, self.spectrum.flux.size - 1)

    def merit(self, trial: _Trial) -> float:
        return trial.significance

    def absorber(self, trial: _Trial) -> Absorber:
        z = 10 ** ((self.spectrum.start + trial.centre) * STEP) / trial.doublet[0] - 1
        area = WIDTHS[trial.width] * math.sqrt(2 * math.pi) * STEP * math.log(10)
        ions, rests = [trial.ion] * 2 + _IONS, np.append(trial.doublet, _RESTS)
        lines = [
            AbsorptionLine(
                ion,
                rest,
                self.depth[trial.width, at] * area * rest,
                self.error[trial.width, at] * area * rest,
            )
            for n, (ion, rest, at) in enumerate(
                zip(ions, rests, self.pixels(trial, rests), strict=True)
            )
            if n < 2 or (ion != trial.ion and self.sigmas[trial.width, at] > MIN_WEAKER)
        ]
        velocity = -float(velocity_offset(z, self.spectrum.z))
        sigma = float(WIDTHS[trial.width]) * PIXEL_VELOCITY
        return Absorber(trial.ion, z, velocity, sigma, trial.significance, tuple(lines))

    def covered(self, absorber: Absorber) -> Bools:
        return self.spectrum.flagged(Mask.TROUGH, absorber.masks).mask & Mask.TROUGH.value > 0
