"""Starting from the caller's model."""

import numpy as np
import pytest
from tensorly.decomposition import parafac

import tensorsmooth as ts
from tensorsmooth._base.arrays import to_host

TENSOR, TRUTH = ts.planted((9, 10, 11), 4, noise=1e-2, rng=0)
BEST = ts.decompose(TENSOR, 4)


def assert_best(result):
    assert (result.rank, result.status) == (4, "optimal")
    assert ts.match(BEST, result).max_error < 1e-4


@pytest.mark.parametrize("rank", [4, None])
@pytest.mark.parametrize("scale", [1, -1e-200, 1e200])
def test_the_start_is_used_at_any_scale(rank, scale):
    result = ts.decompose(TENSOR, rank, init=(scale * TRUTH.weights, TRUTH.factors))
    assert_best(result)
    assert result.route.startswith("the given model")


@pytest.mark.parametrize("terms", [[], [0], [2, 0], [0, 1, 2, 3, 0, 1]])
@pytest.mark.parametrize("rank", [4, None])
def test_terms_are_added_or_dropped(terms, rank):
    assert_best(ts.decompose(TENSOR, rank, init=(None, [factor[:, terms] for factor in TRUTH.factors])))


@pytest.mark.parametrize("fill", [np.zeros, np.ones])
def test_a_useless_start_is_left_behind(fill):
    assert_best(ts.decompose(TENSOR, 4, init=(None, [fill((size, 4)) for size in TENSOR.shape])))


def test_a_start_with_too_few_terms_does_not_settle_the_rank_of_a_small_tensor():
    tensor = ts.Model(np.ones(3), list(np.random.default_rng(1).random((3, 4, 3)))).to_tensor()
    assert ts.decompose(tensor, init=ts.decompose(tensor, 1)).rank == 3


def test_the_start_decides_where_the_answer_is_not_unique():
    tensor, truth = ts.planted((1, 6, 7), 3, rng=0)
    assert ts.match(truth, ts.decompose(tensor, 3, init=truth)).max_error < 1e-10
    assert ts.match(truth, ts.decompose(tensor, 3)).max_error > 0.01


def test_a_model_from_tensorly_is_finished_and_left_alone():
    model = parafac(TENSOR, 4, n_iter_max=3, init="random", random_state=0)
    before = [factor.copy() for factor in model.factors]
    assert_best(ts.decompose(TENSOR, 4, init=model))
    assert all(map(np.array_equal, model.factors, before))


def test_the_start_meets_the_other_options(to_library):
    tensor, truth = ts.planted((8, 8, 9), 3, base="equal", symmetric=[(0, 1)], rng=1)
    truth = ts.Model(truth.weights, [abs(factor) for factor in truth.factors])
    mask = np.random.default_rng(0).random(tensor.shape) < 0.7
    start = (
        None,
        [factor + 0.1 * np.random.default_rng(2).standard_normal(factor.shape) for factor in truth.factors],
    )
    options = {"mask": mask, "nonnegative": True, "symmetric": [(0, 1)]}
    result = ts.decompose(to_library(truth.to_tensor()), 3, init=start, **options)
    assert ts.match(truth, result).max_error < 1e-8
    assert min(to_host(factor).min() for factor in result.factors) >= 0


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ("svd", "init is a str; give a pair"),
        ((None, TRUTH.factors[::-1]), "init has shape"),
        ((1j * TRUTH.weights, TRUTH.factors), "init is complex"),
        ((np.nan * TRUTH.weights, TRUTH.factors), "init holds NaN"),
    ],
)
def test_a_bad_start_is_named(init, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ts.decompose(TENSOR, 4, init=init)
