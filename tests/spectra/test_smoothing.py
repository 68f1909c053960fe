import numpy as np
import pytest

from qsoanalysis.spectra.smoothing import bridge, running_median, smooth, smoothed_ivar

SIZES = [1, 2, 9, 100, 1001]


def noise(size):
    rng = np.random.default_rng(size)
    weight = rng.uniform(0.5, 2, size) * (rng.random(size) > 0.3)
    weight[size // 2] = 1
    return rng.normal(5, 1, size).astype(np.float32), weight.astype(np.float32)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("sigma", [0.1, 1.2, 8])
def test_smoothing_is_the_weighted_mean_with_its_error(size, sigma):
    flux, ivar = noise(size)
    offsets = np.subtract.outer(np.arange(size), np.arange(size))
    kernel = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.abs(offsets) <= int(4 * sigma + 0.5))
    weight = kernel @ ivar
    seen = weight > 0
    mean, precision = smooth(flux, ivar, sigma), smoothed_ivar(ivar, sigma)
    assert mean[seen] == pytest.approx((kernel @ (flux * ivar))[seen] / weight[seen], rel=1e-5)
    assert precision[seen] == pytest.approx(weight[seen] ** 2 / (kernel**2 @ ivar)[seen], rel=1e-5)
    assert not mean[~seen].any() and not precision[~seen].any()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("step", "points"), [(1, 1), (1, 41), (3, 15)])
@pytest.mark.parametrize("mode", ["symmetric", "edge"])
def test_the_running_median_is_that_of_each_window(size, step, points, mode):
    values = noise(size)[0].round(1)  # with ties
    padded = np.pad(values[::step], points // 2, mode)
    windows = np.lib.stride_tricks.sliding_window_view(padded, points)
    found = running_median(values, step, points, mode == "symmetric")
    assert found.tolist() == np.median(windows, axis=1).tolist()


@pytest.mark.parametrize("size", SIZES)
def test_gaps_are_bridged_by_straight_lines(size):
    values, weight = noise(size)
    expected = np.interp(np.arange(size), np.flatnonzero(weight), values[weight > 0])
    bridge(values, weight)
    assert values == pytest.approx(expected, rel=1e-6)
