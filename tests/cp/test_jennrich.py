import numpy as np
import pytest

import tensorsmooth as ts
from tensorsmooth.cp import HypothesisError


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(
    ("shape", "rank", "groups"),
    [
        ((6, 7, 2), 6, None),
        ((2, 7, 6), 6, None),
        ((5,) * 4, 5, None),
        ((4,) * 5, 16, None),
        ((3,) * 6, 9, None),
        ((3,) * 7, 27, None),
        ((3, 4, 2, 5, 3), 9, ((4, 0), (3, 1), (2,))),
    ],
)
def test_recovers_up_to_the_theorem(shape, rank, groups, dtype):
    tensor, truth = ts.planted(shape, rank, base="equal", rho=0.5, dtype=dtype, rng=0)
    for asked in (rank, None):
        result = ts.jennrich(tensor, asked, groups=groups)
        assert (result.rank, result.converged) == (rank, True)
        assert ts.match(truth, result).max_error < 1e-9
        np.testing.assert_allclose(result.to_tensor(), tensor, atol=1e-9)


def test_runs_on_every_array_library(to_library):
    tensor, truth = ts.planted((4,) * 5, 15, rng=1)
    result = ts.jennrich(to_library(tensor))
    assert type(result.weights) is type(to_library(tensor))
    assert ts.match(truth, result).max_error < 1e-10


def test_slight_noise_gives_an_answer_that_is_not_converged():
    tensor, truth = ts.planted((8, 8, 8), 4, noise=1e-6, rng=2)
    result = ts.jennrich(tensor, 4)
    assert not result.converged
    assert ts.match(truth, result).max_error < 1e-4


def parallel_third_factors():
    _, (weights, factors) = ts.planted((6, 6, 6), 4, rng=3)
    factors[2][:, 1] = 2 * factors[2][:, 0]
    return ts.Model(weights, factors).to_tensor()


@pytest.mark.parametrize(
    ("tensor", "options", "message"),
    [
        (ts.planted((4, 4, 4), 5, rng=0).tensor, {"rank": 5}, "at most 4 linearly independent"),
        (ts.planted((4, 4, 4), 5, rng=0).tensor, {}, "not linearly independent"),
        (ts.planted((4,) * 5, 8, base="two-bases", rho=0, rng=0).tensor, {"rank": 8}, "span only 7"),
        (ts.planted((4,) * 5, 8, base="two-bases", rho=0, rng=0).tensor, {}, "not linearly independent"),
        (ts.planted((4,) * 5, 11, symmetric=True, rng=0).tensor, {"rank": 11}, "span only 10"),
        (parallel_third_factors(), {}, "parallel"),
        (np.stack([np.eye(2), [[0.0, -1], [1, 0]]], axis=2), {}, "needs complex factors"),
        (np.ones((4, 4, 1)), {"groups": ((0,), (1,), (2,))}, "two slices"),
    ],
)
def test_names_the_hypothesis_that_fails(tensor, options, message):
    with pytest.raises(HypothesisError, match=message):
        ts.jennrich(tensor, **options)


def test_missing_entries_are_refused():
    tensor = np.ones((3, 3, 3))
    tensor[0, 0, 0] = np.nan
    with pytest.raises(ValueError, match="missing entries"):
        ts.jennrich(tensor)


@pytest.mark.parametrize(
    ("shape", "symmetric", "jennrich", "subspace"),
    [
        ((10,) * 3, False, 10, 10),
        ((12,) * 4, False, 12, 121),
        ((10,) * 5, True, 55, 55),
        ((6,) * 6, False, 36, 200),
        ((2, 10, 3, 10, 5), False, 30, 47),
    ],
)
def test_the_plan_gives_each_route_its_reach(shape, symmetric, jennrich, subspace):
    plan = ts.cp.plan(shape, symmetric=symmetric)
    assert (plan.jennrich_reach, plan.subspace_reach) == (jennrich, subspace)
