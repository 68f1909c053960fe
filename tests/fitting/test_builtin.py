import numpy as np
import pytest
from scipy.optimize import nnls

from qsoanalysis import Spectrum
from qsoanalysis.fitting.builtin import REST, builtin_models
from qsoanalysis.fitting.builtin_identity import identify
from qsoanalysis.fitting.builtin_search import BIN, BINS, OBSERVED, Flattened, scan
from qsoanalysis.simulate.mocks import mock, simulate
from qsoanalysis.simulate.settings import Population
from qsoanalysis.spectra.lattice import Grid, velocity_offset
from tests.mocks import toy

ORDINARY = Population(z_range=(0.1, 5), sn_range=(4, 40), planted={}, repeats=0)


def best(spectrum):
    return identify(spectrum, builtin_models()).best


def plain_gain(flat, model, shift):
    """The same fit by SciPy, with the continuum as free terms of either sign."""
    under = REST.slice_of(OBSERVED.shifted(-BIN * shift))
    parts = [part.contrast[under].reshape(BINS, BIN).mean(axis=1) for part in model.parts]
    design = np.vstack([parts, flat.continua, -flat.continua]).T * np.sqrt(flat.weight)[:, None]
    typical, spread = np.transpose([(part.typical, part.spread) for part in model.parts])
    prior = np.eye(len(parts), design.shape[1]) / spread[:, None]
    target = np.append(flat.flux * np.sqrt(flat.weight), typical / spread)
    return flat.chi2 - nnls(np.vstack([design, prior]), target)[1] ** 2


@pytest.mark.parametrize("model", builtin_models()[:3], ids=lambda model: model.spectral_class)
def test_the_scan_agrees_with_plain_least_squares(model):
    flat = Flattened.of(mock(3, 0, ORDINARY).spectrum)
    found = scan(flat, model)
    for trial in [*np.linspace(0, found.gain.size - 1, 5).astype(int), found.gain.argmax()]:
        expected = plain_gain(flat, model, int(found.shifts[trial]))
        assert found.gain[trial] == pytest.approx(expected, rel=0.005, abs=0.5)


def test_quasars_are_found_at_their_redshifts_from_0_1_to_5(count):
    mocks = list(simulate(count(30, 500), 2, ORDINARY))
    found = [best(each.spectrum) for each in mocks]
    offsets = velocity_offset([each.z for each in found], [each.truth.z for each in mocks])
    assert np.mean(np.abs(offsets) < 3000) >= 0.96
    assert np.median(np.abs(offsets)) < 300
    assert np.mean([each.spectral_class == "QSO" for each in found]) >= 0.96


@pytest.mark.parametrize("kind", ["star", "galaxy"])
def test_stars_and_galaxies_are_told_from_quasars(kind, count):
    mocks = simulate(count(12, 200), 4, Population(sn_range=(5, 40), planted={kind: 1}, repeats=0))
    assert {best(each.spectrum).spectral_class for each in mocks} == {kind.upper()}


def test_the_redshift_ignores_dust_a_step_between_the_arms_and_the_unit_of_flux():
    spectrum = toy(z=1.8, sn=15)
    step = np.interp(spectrum.wavelength, (5800, 6100), (1, 1.7))
    for factor in ((spectrum.wavelength / 5000) ** 4, step, 1e-15, 1e12):
        assert best(spectrum.scaled(factor)).z == pytest.approx(best(spectrum).z, abs=0.002)


def test_the_fitted_flux_follows_the_spectrum():
    spectrum = mock(1, 0, Population(z_range=(1.7, 1.8), sn_range=(9, 10), planted={})).spectrum
    identity = identify(spectrum, builtin_models())
    model = identity.flat.fitted(identity.best, spectrum.wavelength)
    assert np.nanmedian((spectrum.flux - model) ** 2 * spectrum.ivar) < 0.6  # noise gives 0.45


def test_noise_a_bare_continuum_and_a_lone_line_are_doubtful(count):
    lone = toy(sn=3, lines=[(2400, 1.0, 14.0)], grid=Grid.between(6700, 7700))
    bare = [toy(sn=(0.01, 3, 1e6)[n % 3], seed=n, lines=[]) for n in range(count(9, 150))]
    assert all(identify(each, builtin_models()).doubts for each in [lone, *bare])
    assert not identify(toy(sn=5), builtin_models()).doubts


def test_a_spectrum_with_too_few_pixels_in_reach_has_no_identity():
    assert identify(toy(grid=Grid.between(5000, 5100)), builtin_models()) is None
    assert (
        identify(Spectrum.of("infrared", 42_000, np.ones(999), np.ones(999)), builtin_models())
        is None
    )
