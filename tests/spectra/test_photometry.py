import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

from qsoanalysis.spectra.photometry import distance_modulus


@pytest.mark.parametrize(("hubble", "omega_matter"), [(70, 0.3), (67.4, 0.05), (50, 1.0)])
def test_the_distance_modulus_is_astropys(hubble, omega_matter):
    z = np.geomspace(0.001, 10, 77)
    expected = FlatLambdaCDM(hubble, omega_matter).distmod(z).value
    np.testing.assert_allclose(distance_modulus(z, hubble, omega_matter), expected, atol=1e-4)
