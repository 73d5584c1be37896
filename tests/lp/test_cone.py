from collections import Counter

import numpy as np
import pytest
import scipy.optimize

from benchmarks.rows_lp import planted_cone
from tensorsmooth.lp import row_margins, solve_cone, wiggle_room


def assert_proved(rows, result):
    if result.status == "feasible":
        assert (rows @ result.w < 0).all()
        assert np.linalg.norm(result.w) == pytest.approx(1)
    else:
        assert result.status == "infeasible"
        y = result.certificate
        assert y.min() >= 0
        assert y.sum() == pytest.approx(1)
        assert (abs(y @ rows) <= 1e-11 * (y @ abs(rows))).all()


@pytest.mark.parametrize("margin", [1e-1, 1e-3, 1e-6, 1e-9, 1e-12, 0, -1e-9, -1e-3])
def test_planted_margins(margin):
    rows = planted_cone(2000, 10, margin, 0, share=0.05)
    result = solve_cone(rows)
    assert result.status == ("feasible" if margin > 0 else "infeasible")
    assert_proved(rows, result)
    assert wiggle_room(rows) == pytest.approx(max(margin, 0), rel=1e-9, abs=1e-15)
    assert margin <= 0 or 0 < result.margin <= margin + 1e-15


def test_small_degenerate_cones_agree_with_highs_in_any_units():
    seen = Counter()
    for seed in range(400):
        rng = np.random.default_rng(seed)
        d = rng.integers(1, 7)
        m = rng.integers(1, 3 * d + 1)
        rows = rng.integers(-2, 3, (m, d)).astype(float)
        is_feasible = scipy.optimize.linprog(np.zeros(d), rows, -np.ones(m), bounds=(None, None)).success
        assert (wiggle_room(rows) > 0) == is_feasible
        seen[is_feasible] += 1
        for form in (rows, rows * 10 ** rng.uniform(-50, 50, (m, 1)), rows * 10 ** rng.uniform(-10, 10, d)):
            result = solve_cone(form)
            assert (result.status == "feasible") == is_feasible
            assert_proved(form, result)
    assert min(seen[True], seen[False]) > 100


def test_more_columns_than_rows():
    rows = np.random.default_rng(0).standard_normal((20, 5000))
    assert solve_cone(rows).status == "feasible"
    rows[-1] = -rows[:3].sum(axis=0)
    result = solve_cone(rows)
    np.testing.assert_allclose(result.certificate[[0, 1, 2, -1]], 0.25)


@pytest.mark.parametrize("size", [10, 30, 40])
def test_the_cone_that_is_exponentially_hard_for_the_perceptron(size):
    rows = np.tri(size) - 2 * np.eye(size)
    result = solve_cone(rows)
    assert result.status == "feasible"
    assert_proved(rows, result)


def test_a_cone_beyond_double_precision_is_never_called_infeasible():
    assert solve_cone(np.tri(90) - 2 * np.eye(90)).status in ("feasible", "gave up")


@pytest.mark.parametrize("size", [1, 4, 25])
def test_margins_of_the_orthant(size):
    assert wiggle_room(np.eye(size)) == pytest.approx(size**-0.5)
    np.testing.assert_allclose(row_margins(np.eye(size)), 1)


def test_row_margins_match_a_search_over_directions():
    rows = planted_cone(7, 3, 0.2, 1, share=0.5)
    directions = np.random.default_rng(0).standard_normal((400_000, 3))
    sines = -(directions / np.linalg.norm(directions, axis=1, keepdims=True)) @ rows.T
    feasible = sines[(sines >= 0).all(axis=1)]
    np.testing.assert_allclose(row_margins(rows), feasible.max(axis=0), atol=0.02)
    assert wiggle_room(rows) == pytest.approx(feasible.min(axis=1).max(), abs=0.01)
    assert not row_margins(np.vstack([rows, -rows[0]])).any()


@pytest.mark.parametrize("function", [solve_cone, wiggle_room, row_margins])
@pytest.mark.parametrize("rows", [[1.0, 2.0], np.empty((0, 2)), [[np.nan]], [[1j]], [["a"]]])
def test_bad_rows(function, rows):
    with pytest.raises((ValueError, TypeError), match="rows"):
        function(rows)
