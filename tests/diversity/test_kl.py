import numpy as np
import pytest

from qsoanalysis.diversity.commonality import commonality
from qsoanalysis.diversity.grids import Rows, rebinned
from qsoanalysis.diversity.kl import karhunen_loeve, mode_count
from qsoanalysis.diversity.projection import Modes, project
from qsoanalysis.diversity.settings import RepairSettings
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import Spectrum

WAVELENGTH = np.arange(1300, 3000, 3.0)
SCATTER = np.array([0.2, 0.1, 0.05])


def bell(centre, sigma):
    return np.exp(-0.5 * ((WAVELENGTH - centre) / sigma) ** 2)


def planted_modes():
    """A mean, a slope, a strength of lines and a ripple."""
    continuum, lines = (WAVELENGTH / 2000) ** -1.5, bell(1549, 15) + bell(1909, 20) + bell(2800, 25)
    shapes = [continuum + lines, continuum * np.log(WAVELENGTH), lines, np.sin(WAVELENGTH / 40)]
    vectors, lengths = np.linalg.qr(np.transpose(shapes))
    return (vectors * np.sign(np.diag(lengths))).T


def planted(count=400, gap=0.0, sn=30):
    """Noisy rows that lack the share `gap` of their pixels at the ends, and the true flux."""
    rng = np.random.default_rng(0)
    coefficients = np.column_stack([np.ones(count), rng.normal(size=(count, 3)) * SCATTER])
    brightness = rng.lognormal(3, 1, (count, 1))
    truth = brightness * coefficients @ planted_modes()
    sigma = brightness * planted_modes()[0] / sn
    along = np.linspace(0, 1, WAVELENGTH.size) - gap * rng.uniform(-0.2, 1.2, (count, 1)).clip(0, 1)
    good = (along >= 0) & (along <= 1 - gap)
    flux = (truth + sigma * rng.normal(size=truth.shape)) * good
    ids = tuple(map(str, range(count)))
    return Rows(ids, WAVELENGTH, flux.astype("f4"), (good / sigma**2).astype("f4")), truth


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_without_gaps_the_modes_are_those_of_a_full_svd():
    rows, _ = planted()
    modes = karhunen_loeve(rows, 6, RepairSettings()).modes
    _, values, vectors = np.linalg.svd(unit(rows.flux.astype(float)), full_matrices=False)
    np.testing.assert_allclose(
        np.abs(np.sum(modes.vectors * vectors[:6], axis=1))[:4], 1, atol=1e-5
    )
    np.testing.assert_allclose(modes.weights[:4], values[:4] ** 2 / len(rows), rtol=1e-4)
    np.testing.assert_allclose(modes.vectors @ modes.vectors.T, np.eye(6), atol=1e-5)
    assert modes.vectors[0].min() > 0


def test_planted_modes_are_recovered_through_gaps():
    rows, _ = planted(gap=0.4)
    transform = karhunen_loeve(rows, 5, RepairSettings())
    assert np.abs(np.sum(transform.modes.vectors[:4] * planted_modes(), axis=1)).min() > 0.95
    np.testing.assert_allclose(transform.modes.weights[1:4], SCATTER**2, rtol=0.3)
    assert transform.convergence.shape == (10, 5)
    assert transform.convergence[0, 3] < transform.convergence[-1, 3] > 0.999


def test_planted_gaps_are_filled_with_the_true_flux():
    rows, truth = planted(gap=0.4)
    error = unit(karhunen_loeve(rows, 5, RepairSettings()).repaired) - unit(truth)
    scatter = unit(truth) - unit(truth).mean(axis=0)
    gaps = rows.ivar == 0
    assert np.std(error[gaps]) < 0.2 * np.std(scatter[gaps])


def test_the_loop_agrees_with_full_svds_and_plain_least_squares():
    rows, truth = planted(150, gap=0.2)
    good = rows.ivar > 0
    filled = np.where(good, rows.flux, truth)  # from a worse start the plain loop gets stuck
    for _ in range(10):
        vectors = np.linalg.svd(unit(filled), full_matrices=False)[2][:4]
        for row, root in enumerate(np.sqrt(rows.ivar)):
            fitted = np.linalg.lstsq((vectors * root).T, rows.flux[row] * root)[0] @ vectors
            filled[row, ~good[row]] = fitted[~good[row]]
    ours = karhunen_loeve(rows, 5, RepairSettings()).modes.vectors
    assert commonality(ours[:4], vectors)[-1] > 3.95


def test_very_noisy_spectra_make_no_modes_of_their_own():
    (clear, _), (noisy, _) = planted(40), planted(4, sn=0.5)
    flux, ivar = np.vstack([clear.flux, noisy.flux]), np.vstack([clear.ivar, noisy.ivar])
    rows = Rows(tuple(map(str, range(44))), WAVELENGTH, flux, ivar)

    def found(settings):
        return commonality(karhunen_loeve(rows, 5, settings).modes.vectors, planted_modes())[2]

    assert found(RepairSettings(trusted_sn=0)) < 2.5 < 2.85 < found(RepairSettings())


def test_projection_is_weighted_least_squares_where_the_data_are_good():
    rows, _ = planted(20, gap=0.2)
    vectors = planted_modes()
    found = project(Modes(WAVELENGTH, vectors, np.append(1, SCATTER**2)), rows.flux, rows.ivar)
    for flux, root, ours in zip(rows.flux, np.sqrt(rows.ivar), found, strict=True):
        plain = np.linalg.lstsq((vectors * root).T, flux * root)[0]
        np.testing.assert_allclose(ours, plain, atol=5e-4 * plain[0])


def test_projection_follows_the_unit_of_flux_and_survives_no_data():
    rows, _ = planted(3, gap=0.9, sn=3)
    modes = Modes(WAVELENGTH, planted_modes(), np.append(1, SCATTER**2))
    scaled = project(modes, rows.flux * 1e4, rows.ivar / 1e8)
    np.testing.assert_allclose(scaled, 1e4 * project(modes, rows.flux, rows.ivar), rtol=1e-3)
    assert not project(modes, rows.flux, 0 * rows.ivar).any()


@pytest.mark.parametrize(("spectra", "modes"), [(10, 5), (100, 20), (400, 50)])
def test_the_number_of_modes_follows_the_size_of_the_sample(spectra, modes):
    assert mode_count(planted(spectra)[0], 50, RepairSettings()) == modes


def test_commonality_is_the_trace_of_the_projectors():
    first, second = np.random.default_rng(0).normal(size=(2, 4, 12))
    for count, trace in enumerate(commonality(first, second), start=1):
        e, f = (np.linalg.pinv(each[:count]) @ each[:count] for each in (first, second))
        assert trace == pytest.approx(np.trace(e @ f @ e))
    np.testing.assert_allclose(commonality(first, first), [1, 2, 3, 4])
    np.testing.assert_allclose(commonality(np.eye(6)[:3], np.eye(6)[3:]), 0, atol=1e-12)


@pytest.mark.parametrize("step", [0.3, 2.75])
def test_rebinning_conserves_a_line_its_place_and_the_information(step):
    grid, z = Grid.between(4000, 6000), 1.2345
    rest, wavelength = grid.wavelength / (1 + z), np.arange(1700, 2800, step)
    flux = np.exp(-0.5 * ((rest - 2200) / 4) ** 2)
    ivar = np.where(np.abs(rest - 2500) < 20, 0, 4.0)
    spectrum = Spectrum.of("a", grid.start, flux, ivar, z=z)
    rows = rebinned(["a"], {"a": spectrum}.get, wavelength)
    assert rows.flux.sum() * step == pytest.approx(4 * np.sqrt(2 * np.pi), rel=1e-4)
    assert np.average(wavelength, weights=rows.flux[0]) == pytest.approx(2200, abs=0.01)
    assert rows.ivar.sum() == pytest.approx(ivar.sum(), rel=0.005)
    assert not rows.ivar[0, (wavelength < 1785) | (np.abs(wavelength - 2500) < 17)].any()
