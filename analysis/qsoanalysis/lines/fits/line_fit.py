"""The numbers that describe one fitted line, with errors from the fit's covariance."""

import math
from dataclasses import dataclass, field

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.lines.fits.estimate import Estimate
from qsoanalysis.lines.fits.region_fit import RegionFit
from qsoanalysis.lines.fits.solver import LN_PER_PIXEL
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, position

MIN_CONTINUUM = 3.0  # standard deviations that a continuum needs for an equivalent width
_STEPS = np.sinh(np.linspace(-3.5, 3.5, 161))  # dispersions of the core, closest near its centre


@dataclass(frozen=True, eq=False)
class LineFit:
    """One emission line of one spectrum.

    An undetected line has no `fwhm` or `z`. Its `flux` and `ew` are those of a typical profile at
    the quasar's redshift, so they may be negative, and their `limit` is what to quote.
    """

    name: str
    wavelength: float  # rest Å
    detected: bool
    significance: float  # of its flux, with its shape held
    flux: Estimate  # 1e-17 erg/s/cm², as observed
    ew: Estimate  # rest Å
    fwhm: Estimate  # km/s, with the spectrograph's resolution in it
    z: Estimate  # of its centre, midway between the two points of half its height
    region: RegionFit = field(repr=False)


def significance_of(fit: RegionFit, name: str) -> float:
    """Return a line's flux over its error, with every strength free and every shape held."""
    linear, adding = fit.model.strengths_of(name)
    variance = adding @ np.linalg.solve(fit.curvature[linear], adding) * fit.misfit
    return float(fit.values[fit.model.areas[name]].sum() / math.sqrt(variance))


def line_of(fit: RegionFit, name: str, significance: float, *, detected: bool) -> LineFit:
    """Describe one line of a fitted region."""
    line, areas = fit.model.region.measured[name], fit.model.areas[name]
    area, by_area = float(fit.values[areas].sum()), np.zeros(fit.values.size)
    by_area[areas] = 1
    level, by_level = fit.level_at(line.wavelength)
    ew = Estimate()
    if level > MIN_CONTINUUM * fit.estimate(level, by_level).error:
        ew = fit.estimate(area, by_area - area / level * by_level).times(1 / level)
    fwhm, centre = _width_and_centre(fit, name) if detected else (Estimate(), Estimate())
    stretch = (1 + fit.z) * math.exp(centre.value * LN_PER_PIXEL)
    pixel = line.wavelength * LN_PER_PIXEL  # rest Å
    return LineFit(
        name,
        line.wavelength,
        detected,
        significance,
        flux=fit.estimate(area, by_area).times(fit.scale * pixel * (1 + fit.z)),
        ew=ew.times(pixel),
        fwhm=fwhm.times(PIXEL_VELOCITY),
        z=Estimate(stretch - 1, centre.error * LN_PER_PIXEL * stretch),
        region=fit,
    )


def _width_and_centre(fit: RegionFit, name: str) -> tuple[Estimate, Estimate]:
    """Return the FWHM and the offset of its middle, in pixels."""
    model, values = fit.model, fit.values.copy()
    line = model.region.measured[name]
    centre, width = values[model.shapes[line.profile][:2]].tolist()
    place, values[0] = position(line.wavelength) - model.origin, 0
    x = place + centre + math.exp(width) * _STEPS
    rows = model.rows(x, values, model.gaussians_of(name), np.zeros((0, x.size)))
    rows[0], flux = 0, rows[-1]
    top = int(flux.argmax())
    above = np.flatnonzero(flux > flux[top] / 2)
    if not (above.size and above[0] > 0 and above[-1] < x.size - 1):
        return Estimate(), Estimate()

    less_half = rows - rows[:, top, None] / 2
    (blue, by_blue), (red, by_red) = (
        _crossing(x[at : at + 2], less_half[:, at : at + 2]) for at in (above[0] - 1, above[-1])
    )
    middle = fit.estimate((red + blue) / 2 - place, (by_red + by_blue) / 2)
    return fit.estimate(red - blue, by_red - by_blue), middle


def _crossing(x: Floats, rows: Floats) -> tuple[float, Floats]:
    """Return where the last row crosses zero between two points, and that place's gradient."""
    (first, second), step = rows[-1].tolist(), float(x[1] - x[0])
    along = first / (first - second)
    return float(x[0]) + along * step, rows[:-1] @ (1 - along, along) * (step / (first - second))
