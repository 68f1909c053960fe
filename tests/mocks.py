"""Small made-up spectra and studies that many tests share."""

import numpy as np

from qsoanalysis import Spectrum
from qsoanalysis.simulate.mocks import simulate
from qsoanalysis.simulate.settings import Population
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.vetting.verdict import Verdict

OBSERVED = Grid.between(3580, 10350)
LINES = [(1549.06, 1.5, 12.0), (1908.73, 0.4, 22.0), (2799.5, 0.5, 16.0)]  # centre, height, sigma


def toy(name="toy", z=2.0, *, sn=None, seed=0, slope=-1.5, lines=LINES, grid=OBSERVED, **facts):
    """A power law times Gaussians. Without `sn` it has small errors and no noise."""
    rest = grid.wavelength / (1 + z)
    continuum = 10 * (rest / 2000) ** slope
    bumps = sum(height * np.exp(-0.5 * ((rest - at) / sigma) ** 2) for at, height, sigma in lines)
    sigma = continuum / (sn or 50)
    noise = np.random.default_rng(seed).normal(size=grid.size) * sigma if sn else 0
    return Spectrum.of(name, grid.start, continuum * (1 + bumps) + noise, sigma**-2, z=z, **facts)


def absorbed(spectrum, centre, sigma, depth):
    """With a Gaussian dip at an observed wavelength."""
    dip = 1 - depth * np.exp(-0.5 * ((spectrum.wavelength - centre) / sigma) ** 2)
    return Spectrum.of(
        spectrum.id, spectrum.start, spectrum.flux * dip, spectrum.ivar, **vars(spectrum.facts)
    )


def survey(count, seed=0, **population):
    """Mocks in the training range by id, with enough oddities to give outliers."""
    planted = {"nal": 0.05, "peculiar": 0.04, "bal": 0.05, "star": 0.06, "wrong_redshift": 0.03}
    defaults = {"z_range": (1.65, 2.29), "sn_range": (7, 50), "planted": planted, "repeats": 0.04}
    return {
        each.spectrum.id: each
        for each in simulate(count, seed, Population(**defaults | population))
    }


def verdict(subject, *tags, inspector="Ada", **fields):
    return Verdict(subject=subject, inspector=inspector, tags=tags, **fields)


def cluster_verdict(analysis, archetype, *tags, **fields):
    members = analysis.library.entries[archetype].candidate.members
    return verdict(archetype, *tags, kind="cluster", members=members, **fields)
