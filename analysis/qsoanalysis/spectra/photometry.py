"""Apparent and absolute i-band magnitudes, on the conventions of Yip et al. (2004, section 2)."""

from functools import cache

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT, Grid

I_BAND = Grid.between(6900, 8200)  # the SDSS filter between its half-power points


def i_magnitude(flux: Floats) -> Floats:
    """AB magnitudes of fluxes (..., I_BAND.size) in 1e-17 erg/s/cm²/Å; NaN if not positive."""
    f_nu = np.mean(flux * I_BAND.wavelength**2, axis=-1) * 1e-17 / (SPEED_OF_LIGHT * 1e13)
    return -2.5 * np.log10(np.where(f_nu > 0, f_nu, np.nan)) - 48.6


def k_correction(z: Floats | float, alpha_nu: float = -0.5) -> Floats:
    """The K-correction to z = 0 of a power law in frequency."""
    return -2.5 * (1 + alpha_nu) * np.log10(np.add(1.0, z))


def distance_modulus(z: Floats | float, hubble: float = 70.0, omega_matter: float = 0.3) -> Floats:
    """In a flat universe, for 0.001 < z < 10."""
    return np.interp(np.log(z), *_distance_moduli(hubble, omega_matter))


@cache
def _distance_moduli(hubble: float, omega_matter: float) -> tuple[Floats, Floats]:
    """Astropy's cosmology gives the same, but would cost every worker a second to import."""
    z = np.geomspace(1e-3, 10, 500)
    nodes, weights = np.polynomial.legendre.leggauss(40)
    expansion = np.sqrt(omega_matter * (1 + np.outer(z, nodes + 1) / 2) ** 3 + 1 - omega_matter)
    megaparsecs = (1 + z) * SPEED_OF_LIGHT / hubble * z / 2 * (1 / expansion @ weights)
    return np.log(z), 5 * np.log10(megaparsecs) + 25
