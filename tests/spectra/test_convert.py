import numpy as np
import pytest
import specutils
from astropy import units
from astropy.nddata import StdDevUncertainty

from qsoanalysis import InputError
from qsoanalysis.spectra.convert import from_arrays, from_specutils, to_specutils
from qsoanalysis.spectra.lattice import Grid

WAVELENGTH = Grid(36_000, 36_010).wavelength
FLUX, IVAR = np.arange(10.0), np.array([0.0] + [4] * 9)


def test_a_spectrum_survives_specutils():
    spectrum = from_arrays("q", WAVELENGTH, FLUX, IVAR, z=2.0, ra=1.0, dec=2.0, dereddened=True)
    converted = to_specutils(spectrum)
    assert converted.flux[1].to_value("erg / (s cm2 AA)") == pytest.approx(1e-17, abs=1e-23)
    back = from_specutils(converted)
    assert (back.id, back.start, back.facts.ra, back.facts.dereddened) == ("q", 36_000, 1, True)
    assert (back.z, back.facts.z_source) == (pytest.approx(2), "file")
    assert back.flux == pytest.approx(FLUX) and back.ivar == pytest.approx(IVAR)


def test_a_composite_goes_to_specutils_without_a_unit_or_a_redshift():
    converted = to_specutils(from_arrays("c", WAVELENGTH, FLUX, IVAR), normalised=True)
    assert converted.flux.unit == units.one
    assert from_specutils(converted).flux == pytest.approx(FLUX)


def test_specutils_units_and_masks_are_honoured_and_its_zero_redshift_is_unknown():
    given = specutils.Spectrum(
        spectral_axis=WAVELENGTH / 10 * units.nm,
        flux=FLUX * 1e-19 * units.Unit("W / (m2 nm)"),
        uncertainty=StdDevUncertainty(np.full(10, 0.5e-19)),
        mask=IVAR == 0,
    )
    spectrum = from_specutils(given, "q")
    assert spectrum.flux == pytest.approx(FLUX) and spectrum.ivar == pytest.approx(IVAR)
    assert np.isnan(spectrum.z)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"ivar": IVAR[1:]}, "one length"),
        ({}, "either an ivar or an error"),
        ({"ivar": IVAR, "z": -3}, "not a possible redshift"),
        ({"ivar": IVAR, "wavelength": WAVELENGTH * units.kg}, "not convertible"),
    ],
)
def test_bad_arrays_are_refused(arguments, cause):
    with pytest.raises(InputError, match=f"^q: .*{cause}"):
        from_arrays("q", **{"wavelength": WAVELENGTH, "flux": FLUX} | arguments)
