import numpy as np
import pytest

from qsoanalysis import InputError, empca


def planted(rows=80, pixels=120):
    rng = np.random.default_rng(1)
    vectors = np.linalg.qr(rng.standard_normal((pixels, 3))).Q.T
    data = rng.standard_normal((rows, 3)) * (9, 4, 2) @ vectors
    return data + 0.02 * rng.standard_normal(data.shape), vectors


def test_matches_baileys_program_on_real_spectra(shared):
    expected = np.load(shared / "expected/empca.npz")
    found = empca(expected["data"], expected["weights"], n_vectors=5)
    assert np.abs(np.sum(found.vectors * expected["vectors"], axis=1)).min() >= 0.999
    residual = expected["data"] - found.coefficients @ found.vectors
    theirs = expected["data"] - expected["coefficients"] @ expected["vectors"]
    chi2 = [np.sum(each**2 * expected["weights"]) for each in (residual, theirs)]
    assert chi2[0] == pytest.approx(chi2[1], rel=1e-3)


def test_equal_weights_give_the_svd_with_no_mean_taken_out():
    data = planted()[0] + 1
    found = empca(data, np.ones_like(data), 3)
    _, values, vectors = np.linalg.svd(data, full_matrices=False)
    assert np.abs(found.vectors @ vectors[:3].T) == pytest.approx(np.eye(3), abs=1e-3)
    assert found.explained_variance == pytest.approx(values[:3] ** 2 / np.sum(values**2), rel=1e-3)


def test_what_lies_in_gaps_is_ignored_and_recovered():
    data, _ = planted()
    weights = 1.0 * (np.random.default_rng(2).random(data.shape) > 0.3)
    found = empca(np.where(weights, data, np.nan), weights, 3)
    assert np.std((found.coefficients @ found.vectors - data)[weights == 0]) < 0.1 * data.std()


def test_an_empty_row_or_column_gives_zeros():
    data, _ = planted()
    weights = np.ones_like(data)
    weights[3], weights[:, 50] = 0, 0
    found = empca(data, weights, 3)
    assert not found.coefficients[3].any()
    assert np.abs(found.vectors[:, 50]).max() < 1e-9


def test_units_and_the_sign_of_the_data_do_not_change_the_vectors():
    data, _ = planted()
    weights = np.random.default_rng(3).uniform(0.5, 2, data.shape)
    other = empca(-1e-17 * data, 1e34 * weights, 3)
    assert other.vectors == pytest.approx(empca(data, weights, 3).vectors, abs=1e-4)


@pytest.mark.parametrize(
    ("data", "weights", "count"),
    [
        (np.ones((4, 9)), np.ones((4, 8)), 2),
        (np.ones((4, 9)), np.ones((4, 9)), 5),
        (np.ones((4, 9)), -np.ones((4, 9)), 2),
        (np.full((4, 9), np.nan), np.ones((4, 9)), 2),
    ],
)
def test_impossible_input_is_refused(data, weights, count):
    with pytest.raises(InputError, match="EMPCA"):
        empca(data, weights, count)
