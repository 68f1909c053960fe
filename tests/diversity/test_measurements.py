import numpy as np
import pytest
from scipy import stats

from qsoanalysis.diversity.averages import average
from qsoanalysis.diversity.features import nodes
from qsoanalysis.diversity.grids import Rows
from qsoanalysis.diversity.regression import regress, regress_logarithm, significant
from qsoanalysis.diversity.widths import equivalent_width, fwhm

WAVELENGTH, WINDOW = np.arange(1400, 1700, 0.9), (1494, 1620)
CONTINUUM = (WAVELENGTH / 1549) ** -1.5
LINE = stats.norm.pdf(WAVELENGTH, 1549, 9)


def test_a_gaussian_line_has_its_equivalent_width_and_fwhm():
    flux = CONTINUUM * (1 + 30 * LINE)
    assert equivalent_width(WAVELENGTH, flux, WINDOW) == pytest.approx(30, rel=1e-3)
    assert fwhm(WAVELENGTH, flux, WINDOW) == pytest.approx(2.355 * 9 / 1549 * 299_792, rel=0.02)


def test_noise_has_no_fwhm_and_a_negative_continuum_no_equivalent_width():
    noise = np.random.default_rng(0).normal(1, 0.05, WAVELENGTH.size)
    assert np.isnan(fwhm(WAVELENGTH, noise, WINDOW))
    assert np.isnan(equivalent_width(WAVELENGTH, -CONTINUUM, WINDOW))


def test_a_node_is_where_the_continuum_changes_sign_and_not_a_line():
    mode = (WAVELENGTH - 1620) / 1000 + 20 * stats.norm.pdf(WAVELENGTH, 1480, 1.5)
    assert nodes(WAVELENGTH, mode) == pytest.approx([1620], abs=2)


def test_the_geometric_composite_keeps_the_mean_slope_and_skips_gaps():
    flux = np.array([WAVELENGTH**-1.0, 7 * WAVELENGTH**-3.0, 0 * WAVELENGTH])
    rows = Rows(("a", "b", "c"), WAVELENGTH, flux, np.sign(flux))
    found = average("", rows, np.array([1, 7, 1.0]))
    np.testing.assert_allclose(found.geometric, WAVELENGTH**-2.0)
    np.testing.assert_allclose(found.mean, (WAVELENGTH**-1.0 + WAVELENGTH**-3.0) / 2)


def test_a_regression_does_not_credit_one_variable_with_the_effect_of_the_other():
    z, other, noise = np.random.default_rng(1).normal(size=(3, 500))
    luminosity = z + 0.5 * other
    y = 2 * luminosity + noise
    assert stats.linregress(z, y).pvalue < 1e-50
    assert regress(y, z, luminosity).p > 0.05
    fit = regress(y, luminosity, z)
    assert fit.slope == pytest.approx(2, abs=3 * fit.error)
    assert fit.error == pytest.approx(1 / (0.5 * np.sqrt(500)), rel=0.15)
    assert regress(y, z, 2 * z) is None


def test_p_values_are_uniform_when_there_is_no_trend_and_the_scatter_varies():
    rng = np.random.default_rng(2)
    x, held = rng.normal(size=(2, 80))
    p = [regress(rng.normal(size=80) * np.exp(0.5 * x), x, held).p for _ in range(400)]
    assert np.mean(np.array(p) < 0.05) == pytest.approx(0.05, abs=0.025)
    assert list(significant(np.array([0.001, 0.008]), 0.01)) == [True, False]


def test_a_logarithmic_slope_survives_negative_values():
    x, held, noise = np.random.default_rng(3).normal(size=(3, 4000))
    y = 10 ** (-0.2 * x) * (1 + 0.8 * noise)
    assert (y < 0).any()
    assert regress_logarithm(y, x, held).slope == pytest.approx(-0.2, abs=0.015)
