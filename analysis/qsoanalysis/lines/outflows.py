"""Absorption troughs of outflowing gas, measured against a model of the unabsorbed quasar.

Sample selection sets C IV against a bare power law (`troughs.py`). Against a model with emission
lines, a trough also shows where it eats into a line, beyond 25,000 km/s, and in other ions.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.lines.absorbers import Absorber
from qsoanalysis.lines.intervals import runs
from qsoanalysis.lines.lists import AL_III, C_IV, LYMAN_ALPHA, MG_II, SI_IV
from qsoanalysis.lines.power_law import within
from qsoanalysis.lines.settings import TroughSettings
from qsoanalysis.lines.troughs import SMOOTHING, observed_interval
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, SPEED_OF_LIGHT, Grid
from qsoanalysis.spectra.smoothing import smooth
from qsoanalysis.spectra.spectrum import Mask, Spectrum

IONS = {"C IV": C_IV, "Si IV": SI_IV, "Al III": AL_III, "Mg II": MG_II}
FASTEST = {"C IV": 45_000, "Al III": 25_000, "Mg II": 15_000}  # km/s; C IV's range holds Si IV
INFALL = 1500.0  # km/s to the red of a line that the search reaches
BALNICITY_START = 3000.0  # km/s (Weymann et al. 1991)
MIN_DEPTH = 0.2  # a model can miss a line's flank by less than this
ABSORBING_WITH_C_IV = LYMAN_ALPHA, 1240.81, SI_IV  # N V is the second
MARGIN = 300.0  # km/s beside a trough that line fits leave out too
BROAD_LEVEL, BROAD_DEPTH, BROAD_SIGNIFICANCE = 0.85, 0.3, 7.0


@dataclass(frozen=True)
class Trough:
    """One stretch of absorption. Velocities are in km/s, positive towards the blue."""

    ion: str
    slow: float
    fast: float
    depth: float  # the median share of the light that is absorbed
    balnicity: float  # its part of BI (Weymann et al. 1991), in km/s
    absorption_index: float  # its part of AI (Hall et al. 2002), in km/s
    broad: bool  # wide and deep enough to make the quasar a BAL

    def observed(self, z: float) -> Interval:
        """Return its interval in observed Å, for a quasar at redshift `z`."""
        return observed_interval(IONS[self.ion], (self.slow, self.fast), z)

    def overlaps(self, slow: float, fast: float) -> bool:
        return self.slow < fast and slow < self.fast


@dataclass(frozen=True)
class _Normalised:
    """The flux over the model, blueward of one line, with one value a pixel."""

    wavelength: Floats
    ratio: Floats
    ivar: Floats
    smoothed: Floats  # exactly zero in a gap

    def __getitem__(self, pixels: slice) -> "_Normalised":
        return _Normalised(*[each[pixels] for each in vars(self).values()])

    def stretches(self, level: float, width: float) -> Iterator["_Normalised"]:
        """Yield the stretches below `level` whose good pixels span `width` km/s or more."""
        pixels = width / PIXEL_VELOCITY
        if self.smoothed.size >= pixels:
            for first, stop in runs((self.smoothed < level) & (self.smoothed != 0), pixels):
                if np.count_nonzero(self.ivar[first:stop]) >= pixels:
                    yield self[first:stop]

    @property
    def depth(self) -> float:
        """The median, because a few narrow lines side by side are not a trough."""
        ordered = np.sort(self.ratio[self.ivar > 0])
        return 1 - float(ordered[ordered.size // 2])

    @property
    def error(self) -> float:
        return float(self.ivar.sum()) ** -0.5

    def mostly(self, intervals: Sequence[Interval]) -> bool:
        return bool(intervals) and bool(within(self.wavelength, intervals).mean() > 0.5)

    def velocity(self, line: float) -> Floats:
        return SPEED_OF_LIGHT * (1 - self.wavelength / line)


def find_outflows(
    spectrum: Spectrum, unabsorbed: Floats, narrow: Sequence[Interval], settings: TroughSettings
) -> tuple[Trough, ...]:
    """Find the troughs of an observed-frame spectrum whose redshift is known.

    `unabsorbed` is the model's flux on the same pixels. `narrow` holds the lines of narrow
    absorbers in observed Å, which are no trough unless they join into a wide one. Si IV and Al III
    count only at velocities where C IV absorbs too.
    """
    found: list[Trough] = []
    for searched, fastest in FASTEST.items():
        ends = observed_interval(IONS[searched], (-INFALL, fastest), spectrum.z)
        normalised = _normalised(spectrum, unabsorbed, spectrum.grid.slice_of(Grid.between(*ends)))
        # The slowest come first, so that C IV is known before its Si IV is met.
        for part in reversed(list(normalised.stretches(settings.level, settings.mask_width))):
            broad = _is_broad(part, narrow, settings.bal_width)
            least = max(MIN_DEPTH, 1 - settings.level + settings.min_significance * part.error)
            short = part.ratio.size * PIXEL_VELOCITY < settings.bal_width
            deep = broad or (part.depth > least and not (short and part.mostly(narrow)))
            if deep and (ion := _ion_of(part, searched, spectrum.z, found)):
                found.append(_measured(part, ion, spectrum.z, settings, broad=broad))
    return tuple(found)


def trough_indices(
    spectrum: Spectrum, troughs: Iterable[Trough], settings: TroughSettings
) -> tuple[float, float]:
    """Return C IV's BI and AI in km/s, or NaN if too little of their range has good pixels."""
    searched = Grid.between(*observed_interval(C_IV, settings.velocities, spectrum.z))
    good = np.count_nonzero(spectrum.ivar[spectrum.grid.slice_of(searched)])
    if good * PIXEL_VELOCITY < 2 * settings.bal_width:
        return math.nan, math.nan
    c_iv = [each for each in troughs if each.ion == "C IV"]
    return sum(each.balnicity for each in c_iv), sum(each.absorption_index for each in c_iv)


def without_absorption(
    spectrum: Spectrum, absorbers: Iterable[Absorber], troughs: Iterable[Trough]
) -> Spectrum:
    """Return the spectrum with no weight on absorbers, troughs, or the catalogue's troughs.

    The gas of a broad C IV trough is taken to absorb Lyα, N V and Si IV as well.
    """
    masks = [*spectrum.facts.troughs, *(mask for each in absorbers for mask in each.masks)]
    for each in troughs:
        others = ABSORBING_WITH_C_IV if each.broad and each.ion == "C IV" else ()
        velocities = each.slow - MARGIN, each.fast + MARGIN
        masks += [observed_interval(at, velocities, spectrum.z) for at in (IONS[each.ion], *others)]
    return spectrum.flagged(Mask.TROUGH, masks).hiding(Mask.TROUGH) if masks else spectrum


def _normalised(spectrum: Spectrum, unabsorbed: Floats, pixels: slice) -> _Normalised:
    model, ivar = unabsorbed[pixels], spectrum.ivar[pixels]
    lit = (ivar > 0) & (model > 0)
    ratio, ivar = lit * spectrum.flux[pixels] / np.where(lit, model, 1), lit * ivar * model**2
    return _Normalised(spectrum.wavelength[pixels], ratio, ivar, smooth(ratio, ivar, SMOOTHING))


def _is_broad(trough: _Normalised, narrow: Sequence[Interval], width: float) -> bool:
    """One that is barely `width` km/s wide does not count if it is mostly narrow lines."""
    return any(
        part.depth > max(BROAD_DEPTH, BROAD_SIGNIFICANCE * part.error)
        and (part.ratio.size * PIXEL_VELOCITY >= 1.5 * width or not part.mostly(narrow))
        for part in trough.stretches(BROAD_LEVEL, width)
    )


def _ion_of(part: _Normalised, searched: str, z: float, slower: Sequence[Trough]) -> str:
    """Name the ion of a trough in the range of `searched`, or return "" if none will do."""
    if searched == "Mg II":
        return searched
    companion, otherwise = ("Si IV", "C IV") if searched == "C IV" else ("Al III", "")
    fast, slow = part.velocity(IONS[companion] * (1 + z))[[0, -1]]
    shared = any(each.ion == "C IV" and each.overlaps(slow, fast) for each in slower)
    return companion if shared and slow > -2 * INFALL else otherwise


def _measured(
    part: _Normalised, ion: str, z: float, settings: TroughSettings, *, broad: bool
) -> Trough:
    velocity, (slowest, fastest) = part.velocity(IONS[ion] * (1 + z)), settings.velocities
    slow, fast = float(velocity[-1]), float(velocity[0])
    absorbed = np.minimum(1 - part.smoothed / settings.level, 1) * PIXEL_VELOCITY
    absorbed *= velocity <= fastest
    start = max(slow, slowest, BALNICITY_START) + settings.bal_width
    balnicity, index = (float(absorbed[velocity >= limit].sum()) for limit in (start, slowest))
    return Trough(ion, slow, fast, part.depth, balnicity, index, broad)
