from dataclasses import replace

import numpy as np
import pytest

from qsoanalysis.composites.composite import anchor, blueshifted
from qsoanalysis.composites.other_anchors import O_II, with_other_anchors
from qsoanalysis.composites.stack import Stack
from qsoanalysis.lines.settings import MgIISettings
from tests.toy_quasars import observe, toy_basis


def composite(z, velocity, o_ii=0.0, strength=0.0):
    rest = observe(toy_basis(), z, (1, 0, strength), sn=40).rest_frame()
    rest = rest.scaled(np.float32(1 + o_ii * np.exp(-0.5 * ((rest.wavelength - O_II) / 2.5) ** 2)))
    rest = blueshifted(rest, -velocity)
    return anchor(Stack(rest, np.ones(rest.flux.size, int)), MgIISettings())


def test_o_ii_and_overlap_recover_planted_offsets():
    composites = {
        "low": composite(0.15, 240, o_ii=0.4),
        "middle": composite(2.0, -300),
        "high": composite(3.5, 620, strength=-0.5),
        "bare": composite(0.15, 240),
    }
    found = with_other_anchors(composites, list(composites.values()))
    assert [each.by for each in found.values() if each.anchored] == ["[O II]", "Mg II", "overlap"]
    assert [each.velocity for each in found.values()][:3] == pytest.approx([240, -300, 620], abs=50)


@pytest.mark.parametrize(
    ("miss", "error", "by", "expected"),
    [
        (1100, 390, "[O II]", 240),
        (-600, 10, "[O II]", 240),
        (120, 30, "Mg II", 360),
        (1100, np.nan, "Mg II", 1340),  # marked by an inspector
    ],
)
def test_o_ii_overrules_a_fitted_mg_ii_that_lies_far_from_it(miss, error, by, expected):
    fitted = replace(composite(0.5, 240, o_ii=0.4), velocity=240 + miss, velocity_error=error)
    found = with_other_anchors({"one": fitted}, [fitted])["one"]
    assert (found.by, found.velocity) == (by, pytest.approx(expected, abs=40))


def test_without_an_anchored_composite_there_is_no_overlap():
    assert not with_other_anchors({"high": composite(3.5, 620)}, [])["high"].anchored
