"""Anchors for composites whose redshift puts Mg II outside the spectrograph, or at its edge.

At low redshift there is [O II], a narrow line from the host galaxy. It also overrules a Mg II that
lies far from it, as one does that only a few members cover.
At high redshift a composite can only be matched to those that are anchored, where they overlap.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from qsoanalysis.algebra import parabola_vertex
from qsoanalysis.arrays import Floats
from qsoanalysis.composites.composite import Composite
from qsoanalysis.draws import draw
from qsoanalysis.lines.gaussians import Gaussian, fit_gaussians, line_errors
from qsoanalysis.lines.lists import O_II
from qsoanalysis.lines.power_law import fit_power_law, within
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, SPEED_OF_LIGHT, Grid
from qsoanalysis.spectra.smoothing import smooth
from qsoanalysis.spectra.spectrum import Mask, Spectrum, stack

O_II_SIDES = (3685.0, 3708.0), (3748.0, 3765.0)
MIN_SIGNIFICANCE = 5.0
DISAGREEMENT = 200.0  # km/s, beyond three of [O II]'s errors; Mg II's own offsets are about 100
OVERLAP = Grid.between(1270, 2700)  # clear of the forest and of the absorption on Lyα
MIN_OVERLAP = 500  # pixels
REFERENCES = 200  # composites, which fix their mean's lines far better than any one's are known
MAX_SHIFT = 35  # pixels, or 2,400 km/s
BROAD = 100.0  # pixels; what is smoother than this says nothing of redshift
ERROR_FLOOR = 0.03  # of the flux: quasars differ by more than a composite's noise

Offset = tuple[float, float]  # a velocity and its error in km/s


def with_other_anchors(
    composites: Mapping[str, Composite], trusted: Sequence[Composite]
) -> dict[str, Composite]:
    """Anchor those that aren't, if they can be. The anchored among `trusted` give the overlap."""
    result = {name: _with_o_ii(each) for name, each in composites.items()}
    by_mg_ii = {each.stack.spectrum.id for each in result.values() if each.by == "Mg II"}
    anchored = {each.stack.spectrum.id: each for each in trusted if each.anchored}
    drawn = draw(by_mg_ii.intersection(anchored), REFERENCES, "anchors")
    reference = cache(lambda: _mean_lines([anchored[name].spectrum for name in drawn]))
    for name, composite in result.items():
        if not composite.anchored and (offset := overlap_offset(composite.spectrum, reference())):
            result[name] = _anchored(composite, offset, "overlap")
    return result


def _with_o_ii(composite: Composite) -> Composite:
    if composite.anchored and math.isnan(composite.velocity_error):  # an inspector marked Mg II
        return composite
    offset = o_ii_offset(composite.stack.spectrum.hiding(Mask.INSPECTOR))
    if offset is None or abs(composite.velocity - offset[0]) < DISAGREEMENT + 3 * offset[1]:
        return composite
    return _anchored(composite, offset, "[O II]")


def _anchored(composite: Composite, offset: Offset, by: str) -> Composite:
    return replace(composite, velocity=offset[0], velocity_error=offset[1], by=by)


def o_ii_offset(rest: Spectrum) -> Offset | None:
    """Return the velocity of [O II] and its error in km/s, or None if the line is not clear."""
    grid = Grid.between(O_II_SIDES[0][0], O_II_SIDES[1][1])
    wavelength, (flux, ivar) = grid.wavelength, rest.on(grid)
    if np.count_nonzero(ivar) < 0.7 * ivar.size:
        return None
    sides = ivar * within(wavelength, O_II_SIDES)
    if (continuum := fit_power_law(wavelength, flux, sides)) is None:
        return None
    line = flux - continuum(wavelength)
    start = Gaussian(0.1 * continuum.amplitude, wavelength[smooth(line, ivar, 3).argmax()], 3)
    bounds = Gaussian(0, O_II - 15, 1), Gaussian(math.inf, O_II + 15, 8)
    fit = fit_gaussians(wavelength, line, ivar, [start], bounds)
    (found,) = fit.components
    errors = line_errors(found, continuum, wavelength, ivar, sides)
    if fit.at_bound or not found.height > MIN_SIGNIFICANCE * errors.height:
        return None
    return SPEED_OF_LIGHT * (found.centre / O_II - 1), SPEED_OF_LIGHT * errors.centre / O_II


def overlap_offset(rest: Spectrum, reference: Floats) -> Offset | None:
    """Find the shift in km/s at which the reference's lines best match the spectrum's."""
    lines, weight = _lines(*rest.on(OVERLAP))
    if np.count_nonzero(weight * reference) < MIN_OVERLAP:
        return None
    padded = np.pad(reference, MAX_SHIFT)
    match = np.correlate(padded, lines * weight)[::-1].clip(0)
    gain = match**2 / np.correlate(padded**2, weight)[::-1]
    best = int(gain.argmax())
    if not 0 < best < 2 * MAX_SHIFT or gain[best] < MIN_SIGNIFICANCE**2:
        return None
    vertex, curvature = parabola_vertex(*(-gain[best - 1 : best + 2]).tolist())
    pixels = best - MAX_SHIFT + vertex
    return pixels * PIXEL_VELOCITY, PIXEL_VELOCITY / math.sqrt(curvature)


def _mean_lines(anchored: Sequence[Spectrum]) -> Floats:
    sums = np.zeros((2, OVERLAP.size))
    for flux, ivar in zip(*stack(anchored, OVERLAP), strict=True):
        lines, weight = _lines(flux, ivar)
        sums += lines * weight, weight
    return sums[0] / np.where(sums[1] > 0, sums[1], 1)


def _lines(flux: Floats, ivar: Floats) -> tuple[Floats, Floats]:
    """Return the flux over its broad shape, less one, and the weight of that."""
    broad = smooth(flux, (ivar > 0).astype(np.float32), BROAD).astype(float)
    weight = ivar * broad**2 * (broad > 0)
    return flux / np.where(broad > 0, broad, 1) - 1, weight / (1 + weight * ERROR_FLOOR**2)
