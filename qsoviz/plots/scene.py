"""What the spectrum viewer draws, as arrays: smoothing, frame, masks, markers and ranges."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.lines.lists import ABSORPTION, EMISSION
from qsoanalysis.lines.troughs import runs
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, STEP
from qsoanalysis.spectra.smoothing import running_median, smooth, smoothed_ivar
from qsoanalysis.spectra.spectrum import Mask, Spectrum
from qsoanalysis.vetting.verdict import System
from qsoviz.plots import theme

# Each mask's name, colour, and the share of the plot's height that it shades.
MASKS = {
    Mask.BAD: ("bad", theme.GREY, 0.07),
    Mask.SKY: ("sky", theme.SKY, 0.04),
    Mask.BLUE_END: ("blue end", theme.GREEN, 1.0),
    Mask.FOREST: ("forest", theme.GREY, 1.0),
    Mask.NARROW_ABSORPTION: ("narrow absorption", theme.PINK, 0.1),
    Mask.TROUGH: ("trough", theme.ORANGE, 1.0),
    Mask.INSPECTOR: ("masked by hand", theme.RED, 1.0),
}
SMOOTHINGS = (0, 70, 140, 280, 560, 1100)  # km/s, the Gaussian's sigma
Strip = Literal["distance", "residual", "filter"]


@dataclass(frozen=True)
class Look:
    """How spectra are shown. It lasts from one object to the next."""

    smoothing: int = 140
    rest_frame: bool = False
    layers: frozenset[str] = frozenset({"error", "masks", "lines"})  # and "sky"
    strip: Strip = "distance"


@dataclass(frozen=True, eq=False)
class Scene:
    """One spectrum. `models`, `excess`, `unabsorbed` and `band` have a value per pixel."""

    spectrum: Spectrum
    z: float  # where the lines are marked
    title: str
    look: Look
    models: dict[str, Floats] = field(default_factory=dict)
    band: tuple[Floats, Floats] | None = None  # around the first model
    excess: Floats | None = None  # chi-square less one, on the pixels that the distance uses
    unabsorbed: Floats | None = None  # the absorption filter's estimate
    absorbers: tuple[System, ...] = ()
    composite: bool = False  # in its own rest frame, and normalised

    @property
    def stretch(self) -> float:
        """From the plot's x to the spectrum's own wavelength."""
        return 1 + self.z if self.look.rest_frame and math.isfinite(self.z) else 1.0

    @property
    def at_rest(self) -> bool:
        return self.composite or self.stretch != 1

    @cached_property
    def x(self) -> Floats:
        return (self.spectrum.wavelength / self.stretch).astype(np.float32)

    @cached_property
    def flux(self) -> Floats:
        return self.smoothed(self.spectrum.flux)

    @cached_property
    def error(self) -> Floats:
        """Of the flux as it is drawn, so it shrinks with smoothing."""
        ivar = self.spectrum.ivar
        ivar = smoothed_ivar(ivar, self._sigma) if self._sigma else ivar
        return 1 / np.sqrt(np.where(self.spectrum.ivar > 0, ivar, np.float32("nan")))

    def smoothed(self, values: Floats) -> Floats:
        """Weighted by the spectrum's ivar. A pixel without data stays a gap, and widens no gap."""
        ivar = self.spectrum.ivar * np.isfinite(values)
        values = smooth(np.nan_to_num(values), ivar, self._sigma) if self._sigma else values
        return np.where(ivar > 0, values, np.nan).astype(np.float32)

    @cached_property
    def curves(self) -> dict[str, Floats]:
        """The models as they are drawn: smoothed like the flux, but unbroken by its gaps."""
        models = dict(self.models)
        if self.strip_kind == "filter" and self.unabsorbed is not None:
            models = {"Filter's estimate": np.where(self.unabsorbed != 0, self.unabsorbed, np.nan)}
        curves = {}
        for name, model in models.items():
            known = np.isfinite(model)
            drawn = smooth(np.nan_to_num(model), known, self._sigma) if self._sigma else model
            curves[name] = np.where(known, drawn, np.nan).astype(np.float32)
        return curves

    @property
    def strip_kind(self) -> Strip:
        """What the strip under the spectrum shows: the choice, if there is anything for it."""
        missing = {"distance": self.excess is None, "filter": self.unabsorbed is None}
        return "residual" if missing.get(self.look.strip) else self.look.strip

    @cached_property
    def strip(self) -> tuple[str, Floats, Interval]:
        """Its label, values and range."""
        spectrum, nothing = self.spectrum, np.full(self.x.size, np.nan, np.float32)
        if self.strip_kind == "distance" and self.excess is not None:
            excess = np.nan_to_num(self.excess).astype(np.float32)  # or lone pixels would not show
            return "χ² − 1", excess, (-1.0, max(8.0, 1.3 * _percentile(self.excess, 99.5)))
        if self.strip_kind == "filter" and self.unabsorbed is not None:
            usable = (spectrum.ivar > 0) & (self.unabsorbed > 0)
            return (
                "Ratio",
                np.divide(spectrum.flux, self.unabsorbed, out=nothing, where=usable),
                (-0.1, 1.7),
            )
        if not self.models:
            return "Res. (σ)", nothing, (-5.0, 5.0)
        residual = self.smoothed(spectrum.flux - next(iter(self.models.values()))) / self.error
        reach = max(5.0, _percentile(np.abs(residual), 99.5))
        return "Res. (σ)", residual, (-reach, reach)

    def y_range(self, window: Interval | None = None, *, from_zero: bool = True) -> Interval:
        """Holds the emission lines but no spike, nor the noise at the spectrum's ends."""
        part = slice(*self.x.searchsorted(window)) if window else slice(None)
        flux, error = self._steady[part], self.error[part]
        flux = flux[error < 8 * _percentile(error, 50)]
        if not flux.size:
            return 0.0, 1.0
        low, high, noise = float(flux.min()), float(flux.max()), _percentile(error, 50)
        low = min(low, 0.0) if from_zero else low
        margin = (high - low) or 1.0
        below = 0.06 * margin + noise * (1 if from_zero else 2)
        return low - below, high + 0.16 * margin + 2 * noise

    def shading(self) -> dict[str, Any]:
        """A box for each run of pixels with each kind of mask."""
        boxes, half = [], 10 ** (STEP / 2)
        for kind in self.masks:
            _, colour, height = MASKS[kind]
            for first, stop in runs(self.spectrum.mask & np.uint8(kind) > 0):
                boxes.append(
                    (
                        self.x[first] / half,
                        self.x[stop - 1] * half,
                        height,
                        colour,
                        0.17 if height == 1 else 0.6,
                    )
                )
        return _columns(("left", "right", "top", "colour", "alpha"), boxes)

    @property
    def masks(self) -> list[Mask]:
        present = (
            int(np.bitwise_or.reduce(self.spectrum.mask)) if "masks" in self.look.layers else 0
        )
        return [kind for kind in MASKS if kind & present]

    def markers(self) -> dict[str, Any]:
        """Emission lines at the quasar's redshift, and every line of each absorber at its own."""
        marks = []
        if "lines" in self.look.layers and math.isfinite(self.z):
            for each in EMISSION:
                x = each.wavelength * (1 + self.z) / self.stretch
                marks.append(
                    (
                        x,
                        0.0 if each.major else 0.96,
                        1.0,
                        each.name if each.major else "",
                        0.93,
                        theme.GREY,
                    )
                )
        for system in self.absorbers if "lines" in self.look.layers else ():
            for ion in (system.ion, "Fe II") if system.ion == "Mg II" else (system.ion,):
                for number, wavelength in enumerate(ABSORPTION[ion]):
                    x = wavelength * (1 + system.z) / self.stretch
                    marks.append((x, 0.1, 0.2, "" if number else ion, 0.11, theme.PINK))
        return _columns(("x", "bottom", "top", "name", "y", "colour"), marks)

    @property
    def _sigma(self) -> float:
        return self.look.smoothing / PIXEL_VELOCITY

    @cached_property
    def _steady(self) -> Floats:
        """The flux without spikes: a running median of seven pixels, then smoothed."""
        median = running_median(self.spectrum.flux * (self.spectrum.ivar > 0), 1, 7, True)
        return smooth(median, self.spectrum.ivar, max(self._sigma, 1.5))


def _percentile(values: Floats, share: float) -> float:
    finite = values[np.isfinite(values)]
    return float(np.percentile(finite, share)) if finite.size else 0.0


def _columns(names: tuple[str, ...], rows: list[Any]) -> dict[str, Any]:
    columns = {name: [row[at] for row in rows] for at, name in enumerate(names)}
    return {
        name: values if name in ("name", "colour") else np.array(values, np.float32)
        for name, values in columns.items()
    }
