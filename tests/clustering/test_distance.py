from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import least_squares

from qsoanalysis import InputError, pair_distances
from qsoanalysis.clustering import bits
from qsoanalysis.clustering.distance import Levelled, warp
from qsoanalysis.prepare.measure import comparable, mean_sn
from qsoanalysis.prepare.settings import CalibrationSettings
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import stack
from tests.mocks import toy

GRID = Grid.between(1300, 2900)


def plain_distance(wavelength, flux, ivar):
    """Equation 1 for two spectra in float64, from several starts."""
    good = (ivar > 0).all(axis=0)
    (f, g), (u, v) = flux[:, good].astype(float), 1 / ivar[:, good].astype(float)
    x = np.log(wavelength[good] / np.median(wavelength[good]))

    def residuals(parameters):
        gain = np.exp(parameters[0] + parameters[1] * x)
        return (f - gain * g) / np.sqrt(u + gain**2 * v)

    scale = np.log(np.abs(f).mean() / np.abs(g).mean())
    costs = [least_squares(residuals, [scale, index], method="lm").cost for index in (-3, 0, 3)]
    return 2 * min(costs) / (good.sum() - 2)


def assert_accurate(wavelength, flux, ivar):
    found = pair_distances(wavelength, flux, ivar)
    pairs = [list(pair) for pair in combinations(range(len(flux)), 2) if np.isfinite(found[pair])]
    expected = np.array([plain_distance(wavelength, flux[pair], ivar[pair]) for pair in pairs])
    errors = np.abs(np.array([found[tuple(pair)] for pair in pairs]) / expected - 1)
    assert (expected < 3).sum() > 20 and (expected > 3).any()
    assert errors[expected < 3].max() < 5e-4
    assert errors.max() < 1e-2


def real_rows(real_spectra, size):
    usable = [each for each in real_spectra.values() if 1.57 < each.z < 2.4 and mean_sn(each) > 1]
    usable.sort(key=mean_sn, reverse=True)
    drawn = usable[:6] + usable[6 :: len(usable) // size]
    flux, ivar = stack([comparable(each, CalibrationSettings()) for each in drawn], GRID)
    return GRID.wavelength[::3], flux[:, ::3], ivar[:, ::3]


def test_distances_of_real_spectra_match_a_float64_minimisation(real_spectra, count):
    assert_accurate(*real_rows(real_spectra, count(22, 110)))


def test_distances_of_very_red_very_blue_and_heavily_masked_pairs_match_too(real_spectra, count):
    wavelength, flux, ivar = real_rows(real_spectra, count(22, 80))
    rng = np.random.default_rng(1)
    tilt = (wavelength / 2000) ** rng.uniform(-5, 5, (len(flux), 1)) * 10 ** rng.uniform(
        -3, 3, (len(flux), 1)
    )
    ivar = ivar / tilt**2 * (rng.random(ivar.shape) > 0.4)
    for row in ivar[::2]:
        first = rng.integers(row.size // 2)
        row[first : first + row.size * 3 // 5] = 0
    assert_accurate(wavelength, flux * tilt, ivar)


def test_distances_of_mocks_match_too(mock_survey):
    spectra = [
        comparable(each.spectrum, CalibrationSettings()) for each in list(mock_survey.values())[:20]
    ]
    flux, ivar = stack(spectra, GRID)
    assert_accurate(GRID.wavelength[::3], flux[:, ::3], ivar[:, ::3])


def rows(count, **options):
    return stack(
        [toy(z=2, sn=15, seed=seed, **options).rest_frame() for seed in range(count)], GRID
    )


def test_distance_ignores_a_power_law_tilt_and_the_flux_unit():
    flux, ivar = (each.astype(float) for each in rows(4))
    plain = pair_distances(GRID.wavelength, flux, ivar)
    gain = np.array([[1e-17], [3], [1e4], [1]]) * (GRID.wavelength / 2000) ** np.array(
        [[2], [-3], [0], [1]]
    )
    assert pair_distances(GRID.wavelength, flux * gain, ivar / gain**2) == pytest.approx(
        plain, rel=5e-4
    )
    assert plain[np.triu_indices(4, 1)] == pytest.approx(1, abs=0.1)


def test_the_matrix_is_symmetric_across_tiles_and_packs_to_the_same_neighbours():
    flux, ivar = (each[:, ::20] for each in rows(150))
    distances = pair_distances(GRID.wavelength[::20], flux, ivar)
    assert (distances == distances.T).all() and not distances.diagonal().any()
    levelled, everyone = Levelled.of(GRID.wavelength[::20], flux, ivar, flux[0], 20), np.arange(150)
    assert (levelled.between(everyone, everyone) == levelled.among(everyone)).all()
    rows_, columns = np.nonzero(distances < 1)
    assert (levelled.of_pairs(rows_, columns) == levelled.among(everyone)[rows_, columns]).all()
    assert (
        bits.unpack(levelled.neighbours(everyone, 1.0), 150) == (levelled.among(everyone) < 1)
    ).all()


def test_pairs_with_too_few_common_pixels_are_never_neighbours():
    flux, ivar = rows(4)
    ivar[0, 1000:], ivar[1, :995], ivar[2] = 0, 0, 0
    flux[3, ::2] = np.nan
    distances = pair_distances(GRID.wavelength, flux, ivar)
    assert np.isinf(distances[[0, 2, 2], [1, 0, 3]]).all()
    assert distances[0, 3] == pytest.approx(1, abs=0.2)


def test_arrays_of_the_wrong_shape_are_refused():
    with pytest.raises(InputError, match=r"\(5,\), \(2, 4\)"):
        pair_distances(np.arange(1, 6), np.ones((2, 4)), np.ones((2, 4)))


def test_warp_recovers_a_planted_tilt():
    (target, source), (weight, other) = rows(2)
    tilt = 1.3 * (GRID.wavelength / 2000) ** 0.8
    assert warp(
        GRID.wavelength, (target, weight), (source / tilt, other * tilt**2)
    ) == pytest.approx(tilt, rel=0.01)
