"""Mask narrow absorption lines, by the paper's filter (B&D section 2.2) or a robust one.

The paper's smoothed spectrum is dragged down by the lines that it seeks, so it masks only their
cores. The robust filter starts from a running median, and masks whole lines.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit
from scipy import ndimage

from qsoanalysis.arrays import Bools, Floats, Ints
from qsoanalysis.lines.lists import ABSORPTION
from qsoanalysis.prepare.settings import AbsorptionSettings
from qsoanalysis.spectra.lattice import STEP
from qsoanalysis.spectra.smoothing import smooth, smoothed_ivar

MEDIAN_STEP, MEDIAN_POINTS = 3, 15  # 45 pixels, twice the span of a strong doublet
LINE_WIDTH = 1.2  # pixels; the dispersion of a line that is barely resolved
# Standard deviations: of a line's wings, of the weaker line of a doublet, and of the other lines
# of a system, whose places are known by then.
WING, PARTNER, COMPANION = 1.5, 3.0, 2.0
_LINES = (  # each system's doublet comes first; C IV's lines repeat to fill its row
    ABSORPTION["Mg II"] + ABSORPTION["Fe II"] + ABSORPTION["Mg I"],
    2 * (ABSORPTION["C IV"] + ABSORPTION["Si IV"]),
)
SYSTEMS = np.rint([np.log10(np.divide(lines, lines[0])) / STEP for lines in _LINES]).astype(int)


@dataclass(frozen=True)
class AbsorptionFilter:
    unabsorbed: Floats  # the estimate of the quasar's own spectrum
    absorbed: Bools


def filter_absorption(flux: Floats, ivar: Floats, settings: AbsorptionSettings) -> AbsorptionFilter:
    if settings.method == "robust" and ivar.any():
        return _robust_filter(flux, ivar, settings)
    unabsorbed = smooth(flux, ivar, settings.smoothing)
    return AbsorptionFilter(unabsorbed, (flux - unabsorbed) * np.sqrt(ivar) < -settings.threshold)


def _robust_filter(flux: Floats, ivar: Floats, settings: AbsorptionSettings) -> AbsorptionFilter:
    """Find lines under a running median, smooth without them, and find them again."""
    good, scale = ivar > 0, np.sqrt(smoothed_ivar(ivar, LINE_WIDTH))
    measured = smooth(flux, ivar, LINE_WIDTH)

    def lines_under(continuum: Floats) -> Bools:
        deficit = continuum - measured
        significance = deficit * scale * (deficit > settings.min_depth * np.abs(continuum))
        return _whole_lines(significance, settings.line_significance, SYSTEMS) & good

    coarse = ndimage.median_filter(_bridged(measured, good)[::MEDIAN_STEP], MEDIAN_POINTS)
    absorbed = lines_under(_bridged(coarse.repeat(MEDIAN_STEP)[: flux.size], _nodes(flux.size)))
    clear = good & ~np.convolve(absorbed, np.ones(5, bool))[2:-2]
    unabsorbed = _bridged(smooth(flux, ivar * clear, settings.smoothing), clear)
    return AbsorptionFilter(unabsorbed, lines_under(unabsorbed))


@lru_cache(maxsize=256)
def _nodes(size: int) -> Bools:
    return np.arange(size) % MEDIAN_STEP == 0


@njit(cache=True, nogil=True)
def _whole_lines(significance: Floats, least: float, systems: Ints) -> Bools:
    """Every pixel of each dip that is significant itself, or is a line of a system that is."""
    size = significance.size
    masked = np.zeros(size, np.bool_)
    for peak in range(1, size - 1):
        height = significance[peak]
        if height <= least or height < max(significance[peak - 1], significance[peak + 1]):
            continue
        for offsets in systems:
            doublet = peak + offsets[1] < size and significance[peak + offsets[1]] > PARTNER
            for offset in offsets[: offsets.size if doublet else 1]:
                centre = peak + offset
                if not (0 <= centre < size and significance[centre] > COMPANION):
                    continue
                for step in (-1, 1):
                    pixel = centre
                    while 0 <= pixel < size and significance[pixel] > WING:
                        masked[pixel] = True
                        pixel += step
                        if 0 <= pixel < size and masked[pixel]:
                            break
    return masked


@njit(cache=True, nogil=True)
def _bridged(values: Floats, known: Bools) -> Floats:
    """The values, with straight lines across the pixels where they aren't known."""
    result, last = values.copy(), -1
    for pixel in range(values.size):
        if known[pixel]:
            start = values[last if last >= 0 else pixel]
            for gap in range(last + 1, pixel):
                result[gap] = start + (values[pixel] - start) * (gap - last) / (pixel - last)
            last = pixel
    for gap in range(last + 1, values.size):
        result[gap] = values[last]
    return result
