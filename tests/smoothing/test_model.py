import numpy as np
import pytest
from scipy import stats

import tensorsmooth as ts
from tensorsmooth._base.arrays import to_host


def test_perturbations_have_the_lectures_scale(to_library):
    points = ts.base_points("random", 6, 3000, rng=0)
    moved = to_host(ts.smooth(to_library(points), 0.3, rng=1))
    assert stats.kstest(6 * np.sum((moved - points) ** 2, axis=0) / 0.3**2, "chi2", args=(6,)).pvalue > 0.01


def test_two_bases_have_dependent_squares():
    points = ts.base_points("two-bases", 5, 10, rng=0)
    np.testing.assert_allclose(ts.khatri_rao(points, points) @ np.repeat([1, -1], 5), 0, atol=1e-14)


@pytest.mark.parametrize(
    ("kind", "length", "rank"), [("zero", 0, 0), ("equal", 1, 1), ("half-space", 1, 3), ("random", 1, 6)]
)
def test_base_points_have_their_length_and_span(kind, length, rank):
    points = ts.base_points(kind, 6, 9, rng=0)
    np.testing.assert_allclose(np.linalg.norm(points, axis=0), length)
    assert np.linalg.matrix_rank(points) == rank


def test_planted_noise_has_the_stated_norm():
    tensor, truth = ts.planted((4, 5, 6), 3, noise=0.1, weights=[1, -2, 3], rng=0)
    clean = np.einsum("r,ir,jr,kr->ijk", truth.weights, *truth.factors)
    assert np.linalg.norm(tensor - clean) == pytest.approx(0.1 * np.linalg.norm(clean))


def test_tied_modes_share_their_perturbation_and_others_do_not():
    points = np.arange(8.0).reshape(4, 2)
    first, second, third = ts.planted(
        (4, 4, 4), 2, base=points, rho=1e-3, symmetric=[(0, 2)], rng=0
    ).model.factors
    np.testing.assert_array_equal(first, third)
    assert 0 < np.abs(first - second).max() < 1e-3
    np.testing.assert_allclose(first, points / np.linalg.norm(points, axis=0), atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.smooth(np.eye(2), -1), "rho is -1"),
        (lambda: ts.smooth([[np.nan]], 1), "NaN"),
        (lambda: ts.base_points("worst", 2, 2), "choose one of"),
        (lambda: ts.base_points(np.eye(3), 2, 2), r"shape \(2, 2\)"),
        (lambda: ts.planted(5, 2), "shape is 5"),
        (lambda: ts.planted((3, 3, 3), 2, weights=[1]), "one weight per column"),
        (lambda: ts.planted((3, 3, 3), 2, dtype=int), "dtype is int64"),
        (lambda: ts.planted((10**5,) * 3, 2), "needs about"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
