from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, milp

from qsoanalysis import InputError, minimum_cover
from qsoanalysis.clustering import bits, cover
from qsoanalysis.clustering.reductions import reduced


def near(count, radius, seed=0):
    places = np.random.default_rng(seed).normal(size=(count, 3))
    return np.linalg.norm(places[:, None] - places, axis=-1) < radius


@given(st.integers(0, 10**6), st.booleans())
def test_the_cover_costs_what_trying_every_set_costs(seed, weighted):
    rng = np.random.default_rng(seed)
    covers = rng.random((14, 10)) < 0.25
    covers[np.arange(14), rng.integers(10, size=14)] = True
    cost = rng.uniform(0.2, 3, 10) if weighted else np.ones(10)
    every = np.array(list(product([False, True], repeat=10)))
    least = (every @ cost)[(every @ covers.T).all(axis=1)].min()
    found = minimum_cover(covers, cost)
    assert covers[:, found.chosen].any(axis=1).all()
    assert cost[found.chosen].sum() == pytest.approx(least) == found.lower_bound


@pytest.mark.parametrize("radius", [0.4, 0.8, 1.5])
def test_the_reductions_lose_nothing_against_highs_alone(radius):
    covers = near(300, radius)
    alone = milp(
        np.ones(300), constraints=LinearConstraint(covers, lb=1), integrality=1, bounds=Bounds(0, 1)
    )
    found = minimum_cover(covers)
    assert covers[:, found.chosen].any(axis=1).all()
    assert len(found.chosen) == round(alone.fun)


def test_a_cover_too_large_to_search_is_whole_and_bounds_its_own_excess(monkeypatch):
    covers = near(500, 0.8)
    least = minimum_cover(covers).cost
    monkeypatch.setattr(cover, "SEARCH_LIMIT", 0)
    found = minimum_cover(covers)
    assert covers[:, found.chosen].any(axis=1).all()
    assert found.lower_bound <= least <= found.cost < 1.2 * least


def test_no_row_or_column_that_the_reductions_leave_is_forced_or_dominated():
    covers = near(700, 0.6)
    packed, everyone = bits.pack(covers), np.ones(700, bool)
    forced, rows, columns = reduced(packed, packed, everyone, np.ones(700), dominated=True)
    core = covers[np.ix_(rows, columns)].astype(int)
    assert forced.size and core.size and not covers[np.ix_(rows, forced)].any()
    assert core.sum(axis=1).min() > 1
    assert (core @ (1 - core).T == 0).sum() == len(rows)  # each row lies within itself alone
    assert not np.tril(core.T @ (1 - core) == 0, -1).any()  # no column within an earlier one


def test_setcoverpy_covers_silently_and_leaves_the_global_generator_alone(capsys):
    covers = near(25, 1.3)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    found = minimum_cover(covers, solver="setcoverpy")
    assert covers[:, found.chosen].any(axis=1).all()
    assert len(found.chosen) == len(minimum_cover(covers).chosen)
    assert not capsys.readouterr().out
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_columns_that_cost_nothing_are_all_kept():
    assert minimum_cover(np.ones((3, 3), bool), cost=[0, 1, 0]).chosen.tolist() == [0, 2]


def test_a_row_that_nothing_covers_is_named():
    with pytest.raises(InputError, match="row 1"):
        minimum_cover([[True, False], [False, False]])
