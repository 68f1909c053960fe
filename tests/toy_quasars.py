"""A small basis that is known exactly, and noisy spectra made from it."""

import numpy as np

from qsoanalysis.eigenspectra.basis import Basis, trial_redshifts
from qsoanalysis.spectra.lattice import Grid, velocity_offset
from qsoanalysis.spectra.spectrum import Spectrum

OBSERVED = Grid.between(3611, 10_300)
REST = Grid.between(500, 10_000)
Z_RANGE = 1.6167, 2.3234
LINES = {1215.67: 3.0, 1398: 0.3, 1549.06: 1.5, 1908.73: 0.6, 2799.5: 0.7, 4862.68: 1, 6564.61: 3}


def toy_basis(rest=REST, z_range=Z_RANGE, **changes):
    """The mean, a change of slope and a change of line strength."""
    x = np.log(rest.wavelength / 2000)
    lines = sum(
        h * np.exp(-0.5 * ((x - np.log(at / 2000)) / 0.006) ** 2) for at, h in LINES.items()
    )
    continuum = np.exp(-1.5 * x)
    vectors = np.array([continuum * (1 + lines), continuum * x, continuum * lines])
    return Basis("toy", rest.start, vectors, trial_redshifts(z_range), **changes)


def observe(basis, z, coefficients=(1, 0.1, 0.2), sn=10, seed=0, grid=OBSERVED):
    model = basis.model(np.array(coefficients, float), z, grid)
    rng = np.random.default_rng(seed)
    error = np.median(np.abs(model)) / sn * rng.uniform(0.7, 1.4, grid.size)
    flux = model + error * rng.standard_normal(grid.size)
    return Spectrum.of(f"toy-{seed}", grid.start, flux, error**-2, z=z)


def miss(z, truth):
    """In km/s."""
    return np.abs(velocity_offset(z, truth))
