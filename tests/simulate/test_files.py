import json

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits

from qsoanalysis import read_spectra
from qsoanalysis.errors import InputError
from qsoanalysis.simulate.files import write_mocks
from qsoanalysis.simulate.mocks import simulate
from qsoanalysis.simulate.settings import Population

POPULATION = Population(planted={"bal": 0.3, "star": 0.3}, legacy=0.3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    write_mocks(folder, 12, 3, POPULATION)
    return folder


@pytest.mark.parametrize("catalogue", [None, "catalog.csv"])
def test_files_read_back_as_the_mocks(folder, catalogue):
    spectra = read_spectra(folder, catalog=catalogue and folder / catalogue)
    for read, made in zip(spectra, (m.spectrum for m in simulate(12, 3, POPULATION)), strict=True):
        assert (read.id, read.start, read.facts.simulated) == (made.id, made.start, True)
        for name in ("flux", "ivar", "mask"):
            np.testing.assert_array_equal(getattr(read, name), getattr(made, name))
        for name in ("z", "ra", "dec", "ebv", "mag_i"):
            assert getattr(read.facts, name) == pytest.approx(getattr(made.facts, name), rel=1e-4)


def test_a_file_has_the_four_hdus_of_sdss(folder):
    with fits.open(next(folder.glob("*.fits"))) as file:
        file.verify("exception")
        assert [hdu.name for hdu in file] == ["PRIMARY", "COADD", "SPALL", "SPZLINE"]
        assert file[0].header["SIMULATE"] is True


def test_the_truth_lists_what_was_planted_and_the_catalogue_does_not(folder):
    truth = pd.read_csv(folder / "truth.csv")
    assert list(truth["kind"]) == [m.truth.kind for m in simulate(12, 3, POPULATION)]
    assert json.loads(truth.query("kind == 'bal'")["troughs"].iloc[0])[0]["v_min"] > 0
    assert set(pd.read_csv(folder / "catalog.csv")["class"]) == {"QSO"}


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "catalog.csv").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        write_mocks(tmp_path, 2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
