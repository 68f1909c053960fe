import warnings

import numpy as np
import pandas as pd
import pytest

from qsoanalysis.arrays import among, quantiles


def test_quantiles_are_numpys_with_gaps_and_empty_columns():
    rng = np.random.default_rng(4)
    rows = np.where(rng.random((12, 300)) < np.linspace(0, 1.2, 300), np.nan, rng.random((12, 300)))
    with warnings.catch_warnings(action="ignore"):
        expected = np.nanquantile(rows, [0, 0.16, 0.5, 1], axis=0)
    np.testing.assert_allclose(quantiles(rows, [0, 0.16, 0.5, 1]), expected)


@pytest.mark.parametrize("kind", [pd.Series, pd.Index])
@pytest.mark.parametrize("dtype", [object, "str"])
@pytest.mark.parametrize("names", [[], ["007", "7", None, "é", "", "7"]])
@pytest.mark.parametrize("wanted", [(), {"7", "é", "absent"}, pd.Series([""])])
def test_among_is_isin(kind, dtype, names, wanted):
    column = kind(names, dtype=dtype)
    assert among(column, iter(wanted)).tolist() == column.isin(wanted).tolist()
