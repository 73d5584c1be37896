import itertools

import numpy as np
import pytest

import tensorsmooth as ts
from tensorsmooth.conditioning import uniqueness


def model(shape, rank, **options):
    return ts.planted(shape, rank, rng=0, **options).model


def least_sigma(matrix, k):
    subsets = itertools.combinations(range(matrix.shape[1]), k)
    return min(np.linalg.svd(matrix[:, subset], compute_uv=False)[-1] for subset in subsets)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_jennrichs_margin_is_the_least_sigma_that_it_needs(dtype):
    truth = model((9, 8, 2), 6, dtype=dtype)
    a, b, c = truth.factors
    found = uniqueness(truth)
    assert found.unique is True
    assert "Jennrich" in found.condition
    assert found.margin == pytest.approx(min(least_sigma(a, 6), least_sigma(b, 6), least_sigma(c, 2)))
    assert "yes" in repr(found)


def test_kruskals_margin_is_the_least_sigma_over_subsets():
    truth = model((6, 6, 6), 8)
    found = uniqueness(truth)
    assert found.unique is True
    assert "k-ranks of at least (6, 6, 6)" in found.condition
    assert found.margin == pytest.approx(min(least_sigma(factor, 6) for factor in truth.factors))


def test_one_dependent_subset_breaks_kruskals_condition():
    weights, factors = model((6, 6, 6), 8)
    factors[1][:, 7] = factors[1][:, 2:7].sum(axis=1)
    assert uniqueness((weights, factors)).unique is None


@pytest.mark.parametrize(("shape", "rank"), [((10,) * 5, 99), ((2,) * 9, 15), ((3, 1, 20, 4, 5), 12)])
def test_a_flattening_is_found_for_higher_orders(shape, rank):
    found = uniqueness(model(shape, rank, base="equal", rho=0.5))
    assert found.unique is True
    assert "Jennrich" in found.condition


@pytest.mark.parametrize("size", [4, 5, 10])
def test_two_unsmoothed_bases_are_unique_by_kruskal(size):
    found = uniqueness(model((size,) * 5, 2 * size, base="two-bases", rho=0))
    assert found.unique is True
    assert "Kruskal" in found.condition


@pytest.mark.parametrize(("shape", "rank"), [((30, 30, 30), 45), ((12,) * 4, 100), ((30, 30, 30), 40)])
def test_beyond_the_conditions_or_the_search_it_is_undecided(shape, rank):
    found = uniqueness(model(shape, rank))
    assert (found.unique, found.margin) == (None, 0)


@pytest.mark.parametrize(("order", "parallel", "unique"), [(3, 1, False), (5, 2, True), (5, 3, False)])
def test_a_pair_must_differ_in_three_modes(order, parallel, unique):
    weights, factors = model((5,) * order, 4, dtype=np.complex128)
    for factor in factors[-parallel:]:
        factor[:, 3] = -2j * factor[:, 1]
    found = uniqueness((weights, factors))
    assert found.unique is unique
    assert unique or "components 1 and 3 are parallel" in found.condition


@pytest.mark.parametrize(
    ("gap", "dtype", "unique"), [(1e-4, "f8", True), (1e-9, "f8", None), (0, "f4", False)]
)
def test_parallel_means_to_the_working_precision(gap, dtype, unique):
    weights, factors = model((5, 6, 4), 5)
    factors[2][:, 1] = 3 * factors[2][:, 0] + gap * factors[2][:, 1]
    assert uniqueness((weights, [factor.astype(dtype) for factor in factors])).unique is unique


def test_other_ways_to_fail_are_named():
    weights, (a, b, c) = model((4, 5, 6), 3)
    for reason, failing in {
        "is a matrix": model((1, 6, 7), 2),
        "more parameters": model((3, 3, 3), 4),
        "component 1 is zero": (weights, [a, b * [1, 0, 1], c]),
        "without mode 2": (None, [*planar(), np.eye(30, 5)]),
    }.items():
        found = uniqueness(failing)
        assert found.unique is False
        assert reason in found.condition


def planar():
    """Two factors whose five columns lie in planes, so that their products span only four dimensions."""
    return [np.vstack([factor, np.zeros((4, 5))]) for factor in model((2, 2), 5).factors]


@pytest.mark.parametrize("rank", [0, 1])
def test_fewer_than_two_components_are_unique(rank):
    assert uniqueness((None, [np.ones((size, rank)) for size in (1, 6, 7)])).unique is True


def test_scales_and_libraries_do_not_matter(to_library):
    weights, (a, b, c) = model((5, 6, 7), 4)
    scaled = (to_library(weights), [to_library(factor) for factor in (a * 1e200, b * 1e-200, -c)])
    assert uniqueness(scaled).margin == pytest.approx(uniqueness((weights, [a, b, c])).margin)


def test_a_parallel_pair_is_found_among_many_components():
    rng = np.random.default_rng(0)
    factors = [rng.standard_normal((size, 300)) for size in (300, 300, 5)]
    factors[2][:, 290] = factors[2][:, 150]
    assert "components 150 and 290 are parallel in mode 2" in uniqueness((None, factors)).condition
