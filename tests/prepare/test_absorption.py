"""Absorbers are injected into simulated spectra, whose clean pixels are known, and real ones."""

import numpy as np
import pytest

from qsoanalysis.prepare.absorption import filter_absorption
from qsoanalysis.prepare.calibrate import NOT_THE_QUASAR, calibrate
from qsoanalysis.prepare.measure import mean_sn
from qsoanalysis.prepare.settings import AbsorptionSettings, CalibrationSettings
from qsoanalysis.simulate.absorption import draw_intervening, draw_intrinsic, narrow_transmission
from qsoanalysis.simulate.mocks import simulate
from qsoanalysis.simulate.settings import Population
from qsoanalysis.spectra.smoothing import smooth

ROBUST, PAPER = AbsorptionSettings(), AbsorptionSettings(method="paper")


def usable(spectrum):
    return calibrate(spectrum, CalibrationSettings(), absorption=False).hiding(NOT_THE_QUASAR)


@pytest.fixture(scope="module")
def clean():
    population = Population(z_range=(1.6, 2.4), sn_range=(10, 40), planted={}, repeats=0)
    return [usable(mock.spectrum) for mock in simulate(200, 7, population)]


def masked_shares(spectra, settings):
    """Of the injected equivalent width, and of the pixels that lose under 1% to it."""
    sums = np.zeros(4)
    for number, spectrum in enumerate(spectra):
        rng, good = np.random.default_rng([9, number]), spectrum.ivar > 0
        absorbers = draw_intervening(rng, spectrum.z)
        absorbers += draw_intrinsic(rng, spectrum.z) if number % 3 == 0 else ()
        depth = 1 - np.prod(
            [narrow_transmission(each, spectrum.grid) for each in absorbers], axis=0
        )
        flux = spectrum.flux - np.float32(depth) * smooth(spectrum.flux, spectrum.ivar, 4)
        masked, clear = filter_absorption(flux, spectrum.ivar, settings).absorbed, depth < 0.01
        sums += depth[masked].sum(), depth[good].sum(), clear[masked].sum(), clear[good].sum()
    return sums[0] / sums[1], sums[2] / sums[3]


def test_the_robust_filter_masks_nine_tenths_of_absorption_and_fewer_clean_pixels(clean):
    width, pixels = masked_shares(clean, ROBUST)
    paper_width, paper_pixels = masked_shares(clean, PAPER)
    assert width >= 0.9 > paper_width
    assert pixels <= paper_pixels


def test_the_robust_filter_masks_nine_tenths_of_absorption_in_real_spectra(real_spectra):
    quasars = [each for each in real_spectra.values() if 1.57 < each.z < 2.4 and mean_sn(each) > 10]
    assert masked_shares([usable(each) for each in quasars], ROBUST)[0] >= 0.9


@pytest.mark.parametrize("line", [1549.06, 1908.73, 2799.5])
def test_emission_peaks_are_not_biased(clean, line):
    kept, everything = [], []
    for spectrum in clean:
        peak = (np.abs(spectrum.wavelength / (1 + spectrum.z) / line - 1) < 0.005) & (
            spectrum.ivar > 0
        )
        masked = filter_absorption(spectrum.flux, spectrum.ivar, ROBUST).absorbed
        everything += spectrum.flux[peak].tolist()
        kept += spectrum.flux[peak & ~masked].tolist()
    assert np.mean(kept) == pytest.approx(np.mean(everything), rel=1e-3)


def test_the_papers_filter_masks_pixels_three_sigma_below_the_smoothed_flux():
    flux, ivar = np.ones(200, np.float32), np.full(200, 100, np.float32)
    flux[[50, 100, 150]] = 0.6, 0.75, 1.6
    assert np.flatnonzero(filter_absorption(flux, ivar, PAPER).absorbed).tolist() == [50]


@pytest.mark.parametrize("size", [1, 2, 10, 500])
@pytest.mark.parametrize("weight", [0, 1])
def test_short_or_empty_spectra_have_nothing_masked(size, weight):
    found = filter_absorption(np.ones(size, np.float32), np.full(size, weight, np.float32), ROBUST)
    assert found.absorbed.tolist() == [False] * size
