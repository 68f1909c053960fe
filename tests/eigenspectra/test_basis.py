from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from redrock.archetypes import Archetype
from redrock.igm import transmission_Lyman
from redrock.rebin import trapz_rebin
from redrock.templates import Template

from qsoanalysis import InputError
from qsoanalysis.eigenspectra import redrock_files as files
from qsoanalysis.eigenspectra.archetypes import extrapolate, nearest_archetypes
from qsoanalysis.eigenspectra.igm import EDGES, absorb
from qsoanalysis.spectra.lattice import Grid, shift
from tests.toy_quasars import OBSERVED, observe, toy_basis

ORIGIN = files.Provenance("v1-abc", simulated=True)


@pytest.mark.parametrize("z", [1.7, 2.0004, 2.0007])
def test_a_model_is_redrocks_rebinning_of_the_vectors(z):
    basis = toy_basis()
    basis = replace(basis, vectors=basis.vectors + np.sin(np.arange(basis.grid.size)))
    theirs = trapz_rebin(
        basis.wavelength * (1 + z), basis.vectors[0], np.array(OBSERVED.wavelength)
    )
    assert basis.model([1, 0, 0], z, OBSERVED) == pytest.approx(theirs, abs=1e-3)


def test_a_model_is_nan_beyond_the_basis():
    model = toy_basis(Grid.between(1300, 3000)).model([1, 0, 0], 2.0, OBSERVED)
    covered = OBSERVED.wavelength[np.isfinite(model)]
    assert covered[[0, -1]] == pytest.approx([3900, 9000], abs=2.5)


@pytest.mark.parametrize("model", EDGES)
def test_absorption_is_redrocks(model):
    theirs = transmission_Lyman(3.2, np.array(OBSERVED.wavelength), model=model)
    absorb(ours := np.ones(OBSERVED.size), model, OBSERVED, shift(3.2))
    difference = np.abs(ours - theirs)
    assert np.quantile(difference[OBSERVED.wavelength > 938 * 4.2], 0.995) < 2e-3
    assert difference.mean() < 5e-3


def test_a_written_template_is_read_back_by_us_and_by_redrock(tmp_path):
    basis, path = toy_basis(igm="Kamble20", subtype="HIZ"), tmp_path / "rrtemplate-toy.fits"
    files.write_template(basis, path, ORIGIN)
    ours, theirs = files.read_template(path), Template(str(path))
    assert (ours.name, ours.start, ours.igm) == ("rrtemplate-toy", basis.start, "Kamble20")
    assert np.array_equal(ours.vectors, basis.vectors)
    assert np.array_equal(ours.redshifts, basis.redshifts)
    assert (theirs.igm_model, theirs.sub_type) == ("Kamble20", "HIZ")
    assert theirs.wave == pytest.approx(basis.wavelength, rel=1e-10)
    assert (fits.getval(path, "FINGERPR"), fits.getval(path, "SIMULATE")) == ("v1-abc", True)


@pytest.mark.parametrize("step", [0.1, 2.0])
def test_a_linear_grid_is_put_on_the_lattice(tmp_path, step):
    line = lambda wavelength: 1 + np.exp(-0.5 * ((wavelength - 5000) / 20) ** 2)  # noqa: E731
    header = fits.Header({"EXTNAME": "BASIS_VECTORS", "CRVAL1": 4000, "CDELT1": step})
    header["RRTYPE"] = "STAR"
    fits.writeto(tmp_path / "star.fits", line(np.arange(4000, 6000, step))[None], header)
    basis = files.read_template(tmp_path / "star.fits")
    assert basis.vectors[0] == pytest.approx(line(basis.wavelength), abs=2e-3)
    assert basis.z_range == (-0.002, 0.002)


@pytest.mark.parametrize(
    ("name", "size", "igm", "z_high"),
    [
        ("QSO-None-v0.1", 4, "Calura12", 6),
        ("qso6vec", 6, "None", 2.3234),
        ("QSO-HIZ-v1.1", 4, "Kamble20", 6.993),
        ("galaxy-2016", 5, "None", 1.7),
        ("STAR-M-v0.1", 5, "None", 0.002),
    ],
)
def test_published_templates_are_read(shared, name, size, igm, z_high):
    basis = files.read_template(shared / f"reference/templates/rrtemplate-{name}.fits")
    assert (basis.size, basis.igm) == (size, igm)
    assert basis.z_range[1] == pytest.approx(z_high, abs=1e-3)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("RRIGM", "Madau95", "RRIGM is Madau95"),
        ("EXTNAME", "FLUX", "no BASIS_VECTORS"),
        ("CDELT1", -1e-4, "don't rise"),
        ("RRTYPE", "SN", "RRTYPE is SN"),
    ],
)
def test_a_faulty_template_is_refused_with_its_name_and_the_cause(tmp_path, key, value, cause):
    files.write_template(toy_basis(), tmp_path / "bad.fits", ORIGIN)
    fits.setval(tmp_path / "bad.fits", key, value=value)
    with pytest.raises(InputError, match=rf"bad\.fits.*{cause}"):
        files.read_template(tmp_path / "bad.fits")


def test_a_missing_or_cut_template_is_refused(tmp_path):
    path = tmp_path / "cut.fits"
    with pytest.raises(InputError, match="no such file"):
        files.read_template(path)
    files.write_template(toy_basis(), path, ORIGIN)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(InputError, match="cut short"):
        files.read_template(path)


def test_archetypes_reach_beyond_their_data_and_load_in_redrock(tmp_path):
    basis, truths = toy_basis(), np.array([(1, 0.3, -0.5), (1, -0.2, 0.8)])
    entries = [observe(basis, 2, each, 100, seed).rest_frame() for seed, each in enumerate(truths)]
    archetypes = extrapolate(entries, basis)
    seen = basis.grid.slice_of(Grid.between(800, 1100))
    assert archetypes.flux[:, seen] == pytest.approx((truths @ basis.vectors)[:, seen], rel=0.01)
    files.write_archetypes(archetypes, tmp_path / "a.fits", ORIGIN)
    assert np.array_equal(Archetype(str(tmp_path / "a.fits")).flux, archetypes.flux)
    assert fits.getdata(tmp_path / "a.fits", "ARCHETYPES")["ID"].tolist() == ["toy-0", "toy-1"]

    tilted = [each.scaled(3 * (each.wavelength / 2000) ** 0.4) for each in entries[::-1]]
    assert nearest_archetypes(tilted, archetypes) == ["toy-1", "toy-0"]
