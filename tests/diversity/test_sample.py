import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM
from pydantic import ValidationError

from qsoanalysis.diversity.grids import linear_grid
from qsoanalysis.diversity.sample import absolute_magnitude, reasons_left_out
from qsoanalysis.diversity.settings import DiversitySettings, MagnitudeSettings
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import Spectrum

GRID = Grid.between(3800, 9200)
AB_19 = 10 ** (-0.4 * (19 + 48.6)) * 2.99792458e18 / GRID.wavelength**2 / 1e-17
AT_Z_2 = FlatLambdaCDM(70, 0.3).distmod(2).value - 1.25 * np.log10(3)  # m - M


def magnitude(prefer="catalogue", good=1.0, **facts):
    spectrum = Spectrum.of("a", GRID.start, AB_19, np.full(GRID.size, good), z=2.0, **facts)
    value, source = absolute_magnitude(spectrum, MagnitudeSettings(prefer=prefer))
    return pytest.approx(value, abs=2e-3, nan_ok=True), source


def test_a_catalogue_magnitude_is_converted_from_redshift_2_to_0():
    assert magnitude(absolute_mag_i=-26.3, mag_i=18.0) == (-26.3 + 0.596, "catalogue")


def test_photometry_is_corrected_for_dust_distance_and_k():
    assert magnitude(mag_i=18.0, ebv=0.1) == (18 - 0.2086 - AT_Z_2, "photometry")
    assert magnitude("photometry", absolute_mag_i=-20.0, mag_i=18.0) == (18 - AT_Z_2, "photometry")


def test_without_photometry_the_spectrum_gives_the_magnitude():
    assert magnitude() == (19 - AT_Z_2, "spectrum")
    assert magnitude(good=0.0) == (np.nan, "")


def test_a_corrected_redshift_voids_the_catalogue_magnitude():
    assert magnitude(absolute_mag_i=-20.0, z_source="verdict") == (19 - AT_Z_2, "spectrum")


def test_only_trusted_quasars_are_used_and_each_object_once():
    good = {"spectral_class": "QSO", "z": 1.0, "zwarning": 0, "sn": 5.0, "excluded": ""}
    rows = {
        "best": {"object": "twice", "sn": 9.0},
        "repeat": {"object": "twice"},
        "unknown": {"spectral_class": "", "zwarning": -1},
        "star": {"spectral_class": "STAR"},
        "warned": {"zwarning": 4},
        "near": {"z": 0.05},
        "tagged": {"excluded": "tagged misclassified"},
    }
    table = pd.DataFrame([good | {"object": name} | row for name, row in rows.items()], list(rows))
    reasons = reasons_left_out(table, DiversitySettings())
    assert list(reasons.index[reasons == ""]) == ["best", "unknown"]
    assert reasons["tagged"] == "tagged misclassified"


def test_the_grids_have_the_sizes_of_the_published_ones():
    settings = DiversitySettings()
    sizes = [linear_grid(window).size for window in (settings.whole, *settings.redshift_bins)]
    assert sizes == [2582, 2066, 2173, 1854, 2148, 1773]


@pytest.mark.parametrize(
    "wrong",
    [
        {"bins": ("E1",)},
        {"bins": ("A6",)},
        {"magnitude_edges": (-22, -24)},
        {"whole": {"z_range": (0.1, 5), "wavelengths": (900, 8000), "step": 0.001}},
    ],
)
def test_impossible_bins_are_refused(wrong):
    with pytest.raises(ValidationError):
        DiversitySettings(**wrong)
