"""The error-weighted mean of a cluster (Brodzeller & Dawson 2022, section 3.3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats, Ints
from qsoanalysis.clustering import kernel
from qsoanalysis.clustering.distance import MIN_PIXELS, scaled_log
from qsoanalysis.composites.settings import CompositeSettings
from qsoanalysis.prepare.calibrate import UNRELIABLE, calibrate
from qsoanalysis.prepare.forest import mean_transmission
from qsoanalysis.prepare.normalise import normalised
from qsoanalysis.prepare.settings import CalibrationSettings
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import Mask, Spectrum


@dataclass(frozen=True)
class Stack:
    spectrum: Spectrum  # in the members' rest frame, named after the archetype
    members_per_pixel: Ints


def stackable(
    spectrum: Spectrum,
    calibration: CalibrationSettings,
    settings: CompositeSettings,
    *,
    absorption: bool = True,
) -> Spectrum:
    """The whole spectrum in its rest frame: calibrated, normalised, its forest made transparent."""
    calibrated = calibrate(spectrum, calibration, absorption=absorption)
    clear = calibrated.hiding(UNRELIABLE | Mask.NARROW_ABSORPTION)
    rest = clear.scaled(1 / mean_transmission(spectrum.wavelength, spectrum.z)).rest_frame()
    return normalised(rest, Grid.between(*settings.normalisation))


def stack_members(archetype: Spectrum, members: Sequence[Spectrum]) -> Stack:
    """Warp each member onto the archetype by a power law, and average. All are `stackable`."""
    grid = Grid(min(each.start for each in members), max(each.grid.stop for each in members))
    x, target = scaled_log(grid.wavelength), archetype.hiding(Mask.FOREST).on(grid)
    sums, scratch = np.zeros((3, grid.size)), np.empty(4 * grid.size, np.float32)
    for member in members:
        part = grid.slice_of(member.grid)
        pair = scratch[: 4 * member.flux.size].reshape(2, 2, -1)
        kernel.load(pair[0], target[0][part], target[1][part])
        kernel.load(pair[1], member.flux, member.ivar)
        _add(sums, part.start, pair, x[part])
    total, weight, count = sums
    flux = total / np.where(weight > 0, weight, 1)
    return Stack(Spectrum.of(archetype.id, grid.start, flux, weight), count.astype(np.int32))


@kernel.compiled
def _add(sums: Floats, offset: int, pair: Floats, x: Floats) -> None:
    """Warp the pair's second spectrum onto its first; add its weighted flux, weight and count."""
    common, a, b = 0, 0.0, 0.0
    for pixel in range(x.size):
        common += max(pair[0, 1, pixel], pair[1, 1, pixel]) < kernel.NO_DATA / 2
    if common >= MIN_PIXELS:
        _, a, b = kernel.minimise(pair[0], pair[1], x, common - 2.0)
    total, weights, count = sums[0][offset:], sums[1][offset:], sums[2][offset:]
    for pixel in range(x.size):
        gain, variance = kernel.exp(np.float32(a) + np.float32(b) * x[pixel]), pair[1, 1, pixel]
        good = np.float32(variance < kernel.NO_DATA / 2)
        weight = good / (variance * gain * gain)
        total[pixel] += weight * gain * pair[1, 0, pixel]
        weights[pixel] += weight
        count[pixel] += good
