"""The normal equations of a spectrum and a basis, at every whole-pixel redshift.

On the lattice a redshift is a shift of the index, so each element of the equations, as a function
of redshift, is a cross-correlation: of ivar with a product of two vectors, or of ivar x flux with
one vector. They are taken by FFT in float64, in blocks of a fixed size (overlap-save). The work is
linear in the redshift range, and no spectrum's sums depend on any other spectrum.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from qsoanalysis.arrays import Floats, Ints
from qsoanalysis.eigenspectra.basis import Basis, pixel_average
from qsoanalysis.eigenspectra.igm import LATTICE, absorbed_zones
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import Spectrum

LENGTH = 2048  # of each transform
SHIFTS = 1056  # that one transform yields; B&D's redshift range is 1,040 pixels
BLOCK = LENGTH - SHIFTS + 1  # rest-frame pixels

Complexes = NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class Correlator:
    """A basis in rest-frame blocks, transformed once for all spectra."""

    blocks: Ints  # (blocks, 3): first pixel, end, and the row of `transmission` that applies
    transmission: Floats  # (zones, observed lattice)
    transforms: Complexes  # (blocks, terms, frequencies)
    size: int

    @classmethod
    def of(cls, basis: Basis) -> "Correlator":
        zones = list(absorbed_zones(basis.igm))
        zones.append((Grid(zones[-1][0].stop if zones else 0, LATTICE.stop), np.ones(LATTICE.size)))
        vectors = pixel_average(basis.vectors)
        first, second = np.tril_indices(basis.size)
        terms = np.vstack([vectors[first] * vectors[second], vectors])
        blocks, transforms = [], []
        for row, (zone, _) in enumerate(zones):
            inside = basis.grid.slice_of(zone)
            for low in range(inside.start, inside.stop, BLOCK):
                high = min(low + BLOCK, inside.stop)
                blocks.append((basis.start + low, basis.start + high, row))
                transforms.append(fft.rfft(terms[:, low:high], LENGTH).conj())
        curves = np.array([curve for _, curve in zones])
        return cls(np.array(blocks), curves, np.array(transforms), basis.size)

    def sums(self, spectrum: Spectrum, shifts: Grid) -> Floats:
        """(terms, shifts): the matrix's lower triangle row by row, then the right-hand side."""
        flux, ivar = spectrum.flux.astype(float), spectrum.ivar.astype(float)
        parts = []
        for first in range(shifts.start, shifts.stop, SHIFTS):
            windows, used = _windows(
                flux, ivar, spectrum.start, first, self.blocks, self.transmission
            )
            total = _products(fft.rfft(windows), self.transforms, used, self.size)
            parts.append(fft.irfft(total)[:, : min(SHIFTS, shifts.stop - first)])
        return np.hstack(parts)


@numba.njit(cache=True, nogil=True)
def _windows(
    flux: Floats, ivar: Floats, start: int, shift: int, blocks: Ints, transmission: Floats
) -> tuple[Floats, Ints]:
    """The ivar and ivar x flux that each block slides over, and which blocks meet any."""
    windows = np.zeros((len(blocks), 2, LENGTH))
    used = np.zeros(len(blocks), np.int64)
    count = 0
    for block in range(len(blocks)):
        origin = blocks[block, 0] + shift
        end = min(blocks[block, 1] + shift + SHIFTS - 1, start + flux.size)
        curve = transmission[blocks[block, 2]]
        has_weight = False
        for pixel in range(max(origin, start), end):
            weight = ivar[pixel - start] * curve[pixel]
            windows[count, 0, pixel - origin] = weight * curve[pixel]
            windows[count, 1, pixel - origin] = weight * flux[pixel - start]
            has_weight |= weight > 0
        if has_weight:
            used[count] = block
            count += 1
    return windows[:count], used[:count]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _products(windows: Complexes, transforms: Complexes, used: Ints, size: int) -> Complexes:
    terms, frequencies = transforms.shape[1:]
    total = np.zeros((terms, frequencies), np.complex128)
    for term in range(terms):
        out = total[term]
        for row in range(used.size):
            data, table = windows[row, int(term >= terms - size)], transforms[used[row], term]
            for k in range(frequencies):
                out[k] += data[k] * table[k]
    return total
