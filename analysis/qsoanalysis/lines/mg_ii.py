"""Locate the Mg II emission line (Brodzeller & Dawson 2022, section 3.3)."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from qsoanalysis.arrays import Bools, Floats, Interval
from qsoanalysis.lines.gaussians import Gaussian, fit_gaussians
from qsoanalysis.lines.power_law import PowerLaw, fit_power_law, within
from qsoanalysis.lines.settings import MgIISettings
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, SPEED_OF_LIGHT, Grid
from qsoanalysis.spectra.spectrum import Spectrum

SIGMA_BOUNDS = 3.0, 45.0  # Å: a FWHM of 750 to 11,000 km/s
ABSORBER_DEPTH = 0.06  # of the flux; a Gaussian misses the true profile by less than this


@dataclass(frozen=True)
class MgIIFit:
    """A power law and a Gaussian. `problem` says why the fit can't be trusted, if it can't."""

    problem: str = ""
    continuum: PowerLaw | None = None
    line: Gaussian | None = None
    velocity: float = math.nan  # of the peak from the doublet's centre, km/s, positive to the red
    velocity_error: float = math.nan
    masked: tuple[float, ...] = ()  # wavelengths of pixels left out as absorption
    windows: tuple[Interval, ...] = ()  # blue continuum, line, red continuum


def fit_mg_ii(rest: Spectrum, settings: MgIISettings) -> MgIIFit:
    """Fit the line in a rest-frame spectrum, with the windows centred on it if settings allow."""
    fit, moved = _fit_without_absorption(rest, settings), 0.0
    for _ in range(3 * settings.follow_line):
        if fit.problem or abs(fit.velocity - moved) < PIXEL_VELOCITY:
            break
        moved = fit.velocity
        again = _fit_without_absorption(rest, _moved(settings, moved))
        fit = fit if again.problem else again
    return fit


def _moved(settings: MgIISettings, velocity: float) -> MgIISettings:
    stretch = 1 + velocity / SPEED_OF_LIGHT
    blue, line, red = ((low * stretch, high * stretch) for low, high in _windows(settings))
    return settings.model_copy(update={"continuum_windows": (blue, red), "line_window": line})


def _windows(settings: MgIISettings) -> tuple[Interval, ...]:
    return settings.continuum_windows[0], settings.line_window, settings.continuum_windows[1]


def _fit_without_absorption(rest: Spectrum, settings: MgIISettings) -> MgIIFit:
    blue, red = settings.continuum_windows
    grid = Grid.between(blue[0], red[1])
    wavelength, (flux, ivar) = grid.wavelength, rest.on(grid)
    good = ivar > 0
    windows = _windows(settings)
    if any(good[grid.slice_of(Grid.between(*window))].mean() < 0.4 for window in windows):
        return MgIIFit("Mg II is not covered")

    # A running median is the first model, because absorption can drag a first fit far off.
    bridged = np.interp(wavelength, wavelength[good], flux[good])
    absorbed = _absorbed(flux, ivar, median_filter(bridged, 41, mode="nearest"))
    for _ in range(3):
        fit = _fit(wavelength, flux, ivar * ~absorbed, settings)
        fit = replace(fit, masked=tuple(wavelength[absorbed].tolist()), windows=windows)
        if fit.continuum is None or fit.line is None:
            break
        more = _absorbed(flux, ivar, fit.continuum(wavelength) + fit.line(wavelength))
        if not (more & ~absorbed).any():
            break
        absorbed |= more
    return fit


def _absorbed(flux: Floats, ivar: Floats, model: Floats) -> Bools:
    deficit = model - flux
    core = (deficit * np.sqrt(ivar) > 3) & (deficit > ABSORBER_DEPTH * model)
    return maximum_filter1d(core, 5) & (ivar > 0)


def _fit(wavelength: Floats, flux: Floats, ivar: Floats, settings: MgIISettings) -> MgIIFit:
    sides = ivar * within(wavelength, settings.continuum_windows)
    weight = ivar * within(wavelength, [settings.line_window])
    continuum = fit_power_law(wavelength, flux, sides)
    if continuum is None or np.count_nonzero(weight) < 10:
        return MgIIFit("Mg II has no usable continuum")

    level = continuum(wavelength)
    height = max(2 * np.average(flux - level, weights=weight), 0.01 * continuum.amplitude)
    low, high = settings.line_window
    bounds = Gaussian(0, low, SIGMA_BOUNDS[0]), Gaussian(math.inf, high, SIGMA_BOUNDS[1])
    fit = fit_gaussians(
        wavelength, flux - level, weight, [Gaussian(height, settings.centre, 14)], bounds
    )
    (line,) = fit.components

    slopes = np.array([level, level * np.log(wavelength / continuum.pivot)])
    errors = _errors(fit.jacobian, weight, slopes, sides)
    errors *= math.sqrt(max(1.0, fit.chi2 / (np.count_nonzero(weight) - 3)))
    if not line.height > settings.min_significance * errors[0]:
        problem = "Mg II is not significant"
    else:
        problem = "the Mg II fit ended at a bound" if fit.at_bound else ""
    scale = SPEED_OF_LIGHT / settings.centre
    offset = line.centre - settings.centre
    return MgIIFit(problem, continuum, line, offset * scale, float(errors[1] * scale))


def _errors(line: Floats, weight: Floats, continuum: Floats, sides: Floats) -> Floats:
    """Errors of the line's parameters, the continuum's share included, from the two Jacobians."""
    try:
        own = np.linalg.inv((line * weight) @ line.T)
        below = np.linalg.inv((continuum * sides) @ continuum.T)
    except np.linalg.LinAlgError:
        return np.full(3, np.inf)
    response = own @ (line * weight) @ continuum.T
    return np.sqrt(np.abs(np.diag(own + response @ below @ response.T)))
