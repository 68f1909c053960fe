import numpy as np

from qsoanalysis.spectra.binning import between_bins


def test_a_spline_follows_smooth_rows_and_stays_level_beyond_them():
    def curves(x):
        return np.array([np.sin(x / 5), 1 + x / 100])

    places = np.linspace(-3, 63, 500)
    found, expected = between_bins(curves(np.arange(61.0)), places), curves(places.clip(0, 60))
    inner = np.abs(places - 30) < 25
    np.testing.assert_allclose(found[:, inner], expected[:, inner], atol=1e-4)
    np.testing.assert_allclose(found, expected, atol=0.02)
    np.testing.assert_allclose(found[:, [0, -1]], expected[:, [0, -1]], atol=1e-9)
