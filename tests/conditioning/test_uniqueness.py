import dataclasses
import itertools
import tracemalloc

import numpy as np
import pytest

import tensorsmooth as ts
from tensorsmooth.conditioning import uniqueness
from tensorsmooth.conditioning._compound import _margin, compound_gram, compound_room, error_gram
from tensorsmooth.conditioning._terms import Terms
from tensorsmooth.conditioning._uniqueness import is_quick_to_judge, judge
from tensorsmooth.multilinear._symmetry import as_ties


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


def compound(matrix):
    """All 2 x 2 minors, with pairs of rows and of columns in lexicographic order."""
    (p, q), (i, j) = (np.triu_indices(size, 1) for size in matrix.shape)
    return matrix[p][:, i] * matrix[q][:, j] - matrix[p][:, j] * matrix[q][:, i]


def product(*matrices):
    rows = itertools.product(*matrices)
    return np.array([np.prod(row, axis=0) for row in rows])


def gram(matrix):
    return matrix.conj().T @ matrix


def terms(shape, rank, symmetric=False, **options):
    weights, factors = model(shape, rank, symmetric=symmetric, **options)
    return Terms(np.abs(weights), factors, as_ties(symmetric, shape), np.finfo(float).eps)


def assert_unique_by_compounds(found):
    assert found.unique is True
    assert "compound-matrix condition holds" in found.condition
    assert 0 < found.margin <= 1


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_the_gram_matrix_and_margin_are_those_of_the_compound_matrices(dtype):
    a, b = model((7, 8), 30, dtype=dtype).factors  # 435 pairs, which fill several panels
    explicit, pairs = product(compound(a), compound(b)), np.array(np.triu_indices(30, 1))
    block = compound_gram(gram(a), gram(b), pairs, pairs[:, 5:40])
    np.testing.assert_allclose(block, gram(explicit)[:, 5:40], atol=1e-14)
    least = np.linalg.svd(explicit, compute_uv=False)[-1]
    assert _margin(gram(a), gram(b), np.zeros((30, 30))) == pytest.approx(least, rel=0.02)


def test_the_error_form_is_the_squared_norm_that_it_stands_for():
    root, k, x = model((5, 9, 5), 5, dtype=np.complex128).factors
    x, pairs = np.triu(x, 1) + np.triu(x, 1).T, np.array(np.triu_indices(5, 1))
    form = x[*pairs].conj() @ error_gram(gram(root), gram(k), pairs, pairs) @ x[*pairs]
    assert form == pytest.approx(np.linalg.norm(root @ x @ k.T) ** 2)


@pytest.mark.parametrize(
    ("shape", "symmetric", "first", "second"),
    [
        ((3, 4), False, (0,), (1,)),
        ((4, 4), True, (0,), (1,)),
        ((3, 3, 3), True, (0, 1), (2,)),
        ((3, 3, 3, 3), True, (0, 1), (2, 3)),
        ((3, 3, 3), [(0, 1)], (0, 1), (2,)),
    ],
)
def test_the_room_is_the_rank_that_many_columns_reach(shape, symmetric, first, second):
    given = terms(shape, 20, symmetric)
    a, b = (product(*(given.factors[mode] for mode in modes)) for modes in (first, second))
    reached = np.linalg.matrix_rank(product(compound(a), compound(b)))
    assert compound_room(shape, given.ties, first, second) == reached


@pytest.mark.parametrize(
    ("shape", "rank", "options"),
    [
        ((10, 10, 60), 60, {}),
        ((10, 70, 10), 64, {}),
        ((3, 4, 100), 6, {}),
        ((12,) * 4, 90, {"base": "equal", "rho": 0.5}),
        ((10, 10, 60), 60, {"base": "equal", "rho": 0.01}),
        ((10, 10, 60), 60, {"dtype": np.float32}),
        ((6, 7, 5, 6), 25, {"dtype": np.complex128}),
        ((2, 3, 5, 1, 4, 5), 17, {}),
    ],
)
def test_compound_matrices_prove_ranks_beyond_kruskals(shape, rank, options):
    assert_unique_by_compounds(uniqueness(model(shape, rank, **options)))


@pytest.mark.parametrize(
    ("shape", "rank", "options"),
    [
        ((10, 10, 60), 60, {}),
        ((12,) * 4, 90, {}),
        ((9, 10, 60), 50, {"noise": 1e-4}),
        ((6,) * 4, 18, {"base": "equal", "rho": 0.5, "noise": 1e-6}),
        ((6,) * 4, 18, {"dtype": np.complex128, "noise": 1e-4}),
        ((6,) * 4, 14, {"symmetric": True, "weights": [1, -1] * 7}),
    ],
)
def test_fitted_models_are_unique_by_compound_matrices(shape, rank, options):
    result = ts.decompose(ts.planted(shape, rank, rng=0, **options).tensor, rank)
    assert result.unique is True
    assert_unique_by_compounds(result.uniqueness)


def test_symmetry_lowers_the_rank_that_compound_matrices_reach():
    assert_unique_by_compounds(judge(terms((6,) * 4, 15, symmetric=True)))  # 105 pairs in 105 dimensions
    assert_unique_by_compounds(judge(terms((6,) * 4, 16)))
    assert judge(terms((6,) * 4, 16, symmetric=True)).unique is None
    assert uniqueness(model((6,) * 4, 16, symmetric=True)).unique is None


@pytest.mark.parametrize(
    ("shape", "rank"), [((3, 4, 100), 7), ((3, 4, 100), 8), ((3, 3, 5), 5), ((4,) * 3, 6)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_ranks_that_are_not_identifiable_are_never_unique(shape, rank, dtype):
    assert uniqueness(model(shape, rank, dtype=dtype)).unique is not True


def with_a_mixable_block(size, count, seed, dtype=np.float64, **options):
    """The first terms span a size x size x count tensor: 2, 3 has a continuum of solutions, 3, 5 has six."""
    weights, factors = ts.planted((7, 7, 30), 15, dtype=dtype, rng=seed, **options).model
    for factor in factors[:2]:
        factor[:, :count] = factor[:, :size] @ factor[:size, :count]
        factor /= np.linalg.norm(factor, axis=0)
    return ts.Model(weights, factors)


@pytest.mark.parametrize("block", [(2, 3), (3, 5)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("options", [{}, {"base": "equal", "rho": 0.05}])
def test_a_block_with_other_decompositions_is_never_unique(block, dtype, options):
    for seed in range(5):
        assert uniqueness(with_a_mixable_block(*block, seed, dtype, **options)).unique is not True


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("block", [(2, 3), (3, 5)])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_noise_does_not_make_such_a_block_look_unique(block, dtype):
    tensor = with_a_mixable_block(*block, 1, dtype).to_tensor()
    noise = np.random.default_rng(0).standard_normal(tensor.shape)
    result = ts.decompose(tensor + 1e-4 * noise, 15)
    assert_unique_by_compounds(uniqueness(tuple(result)))  # taken as exact, the fit is unique
    assert result.unique is None
    assert "nor the compound-matrix one" in result.uniqueness.condition


@pytest.mark.parametrize("error", ["noise", "misfit"])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_errors_use_up_the_margin_at_any_scale(error, scale):
    exact = terms((6, 6, 40), 20)
    none, small, large = (
        judge(dataclasses.replace(exact, sizes=exact.sizes * scale, **{error: size * scale}))
        for size in (0, 1e-5, 3e-2)
    )
    assert 0 < small.margin < none.margin
    assert large.unique is None


@pytest.mark.parametrize(("shape", "rank", "is_too_large"), [((12,) * 4, 94, False), ((15,) * 4, 131, True)])
def test_without_room_or_past_the_size_limit_nothing_large_is_allocated(shape, rank, is_too_large):
    given = terms(shape, rank)
    tracemalloc.start()
    found = judge(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7
    assert found.unique is None
    assert ("not tried above rank 130" in found.condition) is is_too_large


@pytest.mark.parametrize(
    ("shape", "rank", "is_quick"),
    [
        ((10, 10, 60), 60, True),
        ((12,) * 4, 90, False),
        ((12,) * 4, 100, True),
        ((15,) * 4, 131, True),
        ((100, 100, 100), 100, True),  # Jennrich's condition decides first
        ((20,) * 5, 301, False),
    ],
)
def test_only_a_large_factorisation_or_rank_makes_the_check_slow(shape, rank, is_quick):
    assert is_quick_to_judge(terms(shape, rank)) is is_quick
