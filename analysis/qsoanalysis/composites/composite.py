"""A cluster's composite, anchored on Mg II (Brodzeller & Dawson 2022, section 3.3)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qsoanalysis.arrays import Interval
from qsoanalysis.composites.stack import Stack
from qsoanalysis.lines.mg_ii import MgIIFit, fit_mg_ii
from qsoanalysis.lines.settings import MgIISettings
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT, position
from qsoanalysis.spectra.spectrum import Mask, Spectrum


@dataclass(frozen=True)
class Composite:
    stack: Stack  # in the frame of the members' redshifts, as is the fit
    mg_ii: MgIIFit
    velocity: float  # km/s by which Mg II lay to the red, now taken out; NaN if unanchored
    velocity_error: float
    by: str = "Mg II"  # or, where that gave no velocity or a wrong one, "[O II]" or "overlap"

    @property
    def anchored(self) -> bool:
        return math.isfinite(self.velocity)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The composite in the rest frame of Mg II."""
        stacked = self.stack.spectrum.hiding(Mask.INSPECTOR)
        return blueshifted(stacked, self.velocity) if self.anchored else stacked


def anchor(
    stack: Stack,
    settings: MgIISettings,
    masks: Sequence[Interval] = (),
    centre: float | None = None,
) -> Composite:
    """Find Mg II outside an inspector's `masks`, unless they have set its `centre` (Å)."""
    stack = Stack(stack.spectrum.flagged(Mask.INSPECTOR, masks), stack.members_per_pixel)
    fit = fit_mg_ii(stack.spectrum.hiding(Mask.INSPECTOR), settings)
    if centre is not None:
        return Composite(stack, fit, SPEED_OF_LIGHT * (centre / settings.centre - 1), math.nan)
    if fit.problem:
        return Composite(stack, fit, math.nan, math.nan)
    return Composite(stack, fit, fit.velocity, fit.velocity_error)


def blueshifted(rest: Spectrum, velocity: float) -> Spectrum:
    """The spectrum moved to the blue by a velocity in km/s, to a fraction of a pixel."""
    whole, part = divmod(position(1 + velocity / SPEED_OF_LIGHT), 1)
    flux = (1 - part) * rest.flux[:-1] + part * rest.flux[1:]
    # Neighbours now share noise, so ivar is interpolated too, and not raised by the averaging.
    ivar = (1 - part) * rest.ivar[:-1] + part * rest.ivar[1:]
    ivar *= np.minimum(rest.ivar[:-1], rest.ivar[1:]) > 0
    return Spectrum.of(rest.id, rest.start - int(whole), flux, ivar)
