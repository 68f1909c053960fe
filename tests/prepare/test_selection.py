from math import nan

import numpy as np
import pandas as pd
import pytest

from qsoanalysis.prepare.selection import (
    REPEAT,
    bin_of,
    flag_bals,
    merge_small_bins,
    select_samples,
)
from qsoanalysis.prepare.settings import SelectionSettings

SETTINGS = SelectionSettings()
GOOD = {
    "spectral_class": "QSO",
    "z": 2.0,
    "zwarning": 0,
    "sn": 12.0,
    "bal_probability": nan,
    "balnicity": 0.0,
    "excluded": "",
}


def selected(*rows):
    table = pd.DataFrame([GOOD | {"object": str(n)} | row for n, row in enumerate(rows)])
    return select_samples(flag_bals(table, SETTINGS), SETTINGS)


@pytest.mark.parametrize(
    ("row", "sample", "reason"),
    [
        ({}, "training", "S/N of 10"),
        ({"z": 2.35}, "training", "S/N of 10"),
        ({"spectral_class": "", "zwarning": -1}, "training", "S/N of 10"),
        ({"sn": 7}, "standard", "S/N of 5"),
        ({"sn": 7, "z": 2.35}, "", "test range"),
        ({"sn": 4}, "", "S/N below 5"),
        ({"z": 2.5}, "", "redshift outside"),
        ({"z": nan}, "", "no redshift"),
        ({"zwarning": 4}, "", "warning"),
        ({"spectral_class": "STAR"}, "", "not classed"),
        ({"balnicity": 300}, "bal", "broad absorption"),
        ({"balnicity": 300, "z": 2.35}, "", "broad absorption"),
        ({"balnicity": nan}, "", "can't be searched"),
        ({"balnicity": nan, "bal_probability": 0}, "training", "S/N of 10"),
        ({"bal_probability": 0.3}, "", "possible"),
        ({"bal_probability": 0.9}, "bal", "broad absorption"),
    ],
)
def test_each_cut_gives_its_reason(row, sample, reason):
    found = selected(row).iloc[0]
    assert found["sample"] == sample
    assert reason in found["reason"]


def test_an_object_is_in_one_sample_once():
    table = selected({"object": "x", "sn": 7}, {"object": "x", "sn": 15}, {"object": "x"})
    assert table["sample"].tolist() == ["", "training", ""]
    assert table["reason"][0] == REPEAT


def test_a_trough_in_one_epoch_keeps_the_others_out_of_training():
    assert selected({"object": "x"}, {"object": "x", "sn": 6, "balnicity": 900})[
        "sample"
    ].tolist() == ["bal", ""]


def test_small_bins_merge_with_their_smaller_neighbour():
    z = np.repeat([1.6, 1.9, 2.1, 2.3], [70, 10, 55, 90])
    edges = merge_small_bins(z, SETTINGS)
    assert edges == (1.57, 1.8, 2.2, 2.4)
    assert bin_of(np.array([1.57, 2.1, 2.4]), edges).tolist() == [
        "1.57<z<1.8",
        "1.8<z<2.2",
        "2.2<z<2.4",
    ]


def test_bins_never_merge_into_one_without_common_wavelengths():
    assert merge_small_bins(
        np.array([0.2, 1.9]), SelectionSettings(bin_edges=(0.1, 0.5, 1.2, 2))
    ) == (0.1, 0.5, 1.2, 2)
