import pickle
import tracemalloc

import mpmath
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tensorsmooth as ts
from tensorsmooth._base.arrays import to_host
from tensorsmooth.conditioning import _measure, _orthogonal, independence


def smoothed(dimensions, rank, rho, *, kind="equal", dtype=float, seed=0):
    rng = np.random.default_rng(seed)
    rotations = [np.linalg.qr(rng.standard_normal((size, size)))[0] for size in dimensions]
    bases = [rotation @ ts.base_points(kind, len(rotation), rank, rng=1) for rotation in rotations]
    return [ts.smooth(base.astype(dtype), rho, rng=rng) for base in bases]


def by_svd(*factors):
    _, values, right = np.linalg.svd(ts.khatri_rao(*factors), full_matrices=False)
    return values[-1], 1 / np.linalg.norm(right / values[:, None], axis=0)


def by_least_squares(matrix):
    """Each distance from its definition, which also holds for dependent columns."""
    distances = []
    for index, column in enumerate(matrix.T):
        span = scipy.linalg.orth(np.delete(matrix, index, axis=1), rcond=1e-11)
        distances.append(np.linalg.norm(column - span @ (span.conj().T @ column)))
    return np.array(distances)


def in_high_precision(*factors, digits=60):
    with mpmath.workdps(digits):
        grams = [np.array((m.H * m).tolist()) for m in (mpmath.matrix(f.tolist()) for f in factors)]
        gram = mpmath.matrix(np.prod(grams, axis=0).tolist())
        inverse = gram**-1
        least = mpmath.sqrt(mpmath.eigh(gram, eigvals_only=True)[0])
        return float(least), [float(mpmath.re(inverse[i, i]) ** -0.5) for i in range(gram.rows)]


def assert_measures(factors, expected, rtol):
    assert_allclose(ts.sigma_min(*factors), expected[0], rtol=rtol)
    assert_allclose(ts.leave_one_out_distances(*factors), expected[1], rtol=rtol)
    assert_allclose(ts.leave_one_out_distance(*factors), min(expected[1]), rtol=rtol)


@pytest.mark.parametrize("rho", [1, 0.1, 0.03, 1e-2, 1e-3])
@pytest.mark.parametrize(
    ("dimensions", "rank", "dtype"), [((4, 4), 15, float), ((3, 4), 10, complex), ((9,), 9, float)]
)
def test_matches_high_precision_arithmetic(dimensions, rank, dtype, rho):
    factors = smoothed(dimensions, rank, rho, dtype=dtype)
    assert_measures(factors, in_high_precision(*factors), 1e-7)


@pytest.mark.parametrize("rho", [0.5, 1e-2])
def test_three_factors_match_high_precision_arithmetic(rho):
    factors = smoothed((2, 3, 3), 17, rho)
    assert_measures(factors, in_high_precision(*factors), 1e-7)


@pytest.mark.parametrize("rho", [0.5, 0.05, 1e-3])
@pytest.mark.parametrize("kind", ["equal", "two-bases", "half-space", "zero"])
@pytest.mark.parametrize(
    ("dimensions", "rank", "dtype"),
    [
        ((15, 15), 222, float),
        ((17, 21), 150, complex),
        ((150, 3), 100, float),
        ((300,), 140, float),
        ((140, 20), 130, float),
    ],
)
def test_matches_the_svd_of_the_product(dimensions, rank, dtype, kind, rho):
    factors = smoothed(dimensions, rank, rho, kind=kind, dtype=dtype)
    assert_measures(factors, by_svd(*factors), 1e-6)


@pytest.mark.parametrize("condition", [1e2, 1e3, 1e4, 1e5, 1e7, 1e9])
@pytest.mark.parametrize("size", [3, 40, 200])
def test_no_digits_are_lost_on_either_side_of_the_change_of_route(size, condition):
    rng = np.random.default_rng(size)
    left, right = (np.linalg.qr(rng.standard_normal((rows, size)))[0] for rows in (size + 5, size))
    for values in (np.geomspace(1, 1 / condition, size), np.r_[1, np.full(size - 1, 1 / condition)]):
        expected = 1 / condition, 1 / np.linalg.norm(right / values, axis=1)
        assert_measures([left * values @ right.T], expected, max(1e-7, 1e-15 * condition))


@pytest.mark.parametrize("offset", [1e-3, 3e-4, 1.2e-4])
def test_equal_rounding_errors_do_not_add_up(offset):
    matrix = np.vstack([np.full(600, 0.7), offset * np.eye(600)])
    assert_allclose(ts.sigma_min(matrix), offset, rtol=1e-7)
    assert ts.sigma_min(np.full((10_000, 2), offset) * [1, 3.3]) == 0


@pytest.mark.parametrize("gap", [0, 1e-9, 1e-6, 1e-5, 1e-3])
def test_clustered_singular_values_are_resolved(gap):
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((120, 120)))[0]
    for values in (1 + gap * np.arange(120), np.r_[1, 1 + gap, np.linspace(2, 3, 118)]):
        assert_allclose(ts.sigma_min(rotation * values @ rotation.T), 1, rtol=1e-8)


@pytest.mark.parametrize("rho", [0.5, 1e-3])
def test_a_large_product_is_not_formed(rho):
    factors = smoothed((120, 120), 400, rho)
    tracemalloc.start()
    result = independence(*factors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * 120 * 400 * 8 / 4
    assert_allclose(result.sigma_min, np.linalg.svdvals(ts.khatri_rao(*factors))[-1], rtol=1e-7)


def test_qr_in_many_blocks_of_rows(monkeypatch):
    monkeypatch.setattr(_orthogonal, "_BLOCK_ENTRIES", 1)
    factors = smoothed((7, 5, 6), 12, 1e-6)
    assert_measures(factors, by_svd(*factors), 1e-7)


def test_dependent_columns_of_a_product_with_a_trillion_rows():
    factors = [matrix[:, [0, 1, 2, 2]] for matrix in smoothed([100] * 6, 3, 1.0)]
    distances = ts.leave_one_out_distances(*factors)
    assert_allclose(distances[:2], ts.leave_one_out_distances(*(f[:, :3] for f in factors))[:2])
    assert_array_equal(distances[2:], 0)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales(scale):
    left, right = smoothed((4, 4), 9, 0.5)
    least, distances = by_svd(left, right)
    assert_measures([scale * left, right], (scale * least, scale * distances), 1e-10)
    assert_measures(
        [scale * left, scale * right, np.ones((1, 9)) / scale], (scale * least, scale * distances), 1e-10
    )


def test_column_lengths_cost_no_digits():
    matrix = np.random.default_rng(0).standard_normal((7, 5)) * np.geomspace(1e-30, 1e30, 5)
    assert_measures([matrix], in_high_precision(matrix, digits=200), 1e-11)


@given(rows=st.integers(1, 8), columns=st.integers(2, 9), seed=st.integers(0, 99), is_complex=st.booleans())
def test_any_sparse_integer_matrix_gets_its_true_distances(rows, columns, seed, is_complex):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-2, 3, (rows, columns)) * (rng.random((rows, columns)) < 0.4)
    if is_complex:
        matrix = scipy.linalg.dft(rows) @ matrix
    result = independence(matrix)
    expected = by_least_squares(matrix)
    assert_allclose(result.distances, expected, atol=1e-10)
    assert_array_equal(result.distances == 0, expected < 1e-10)
    assert (result.sigma_min == 0) == (np.linalg.matrix_rank(matrix) < columns)
    low, high = result.bounds
    assert low * (1 - 1e-12) <= result.sigma_min <= high * (1 + 1e-12)


@pytest.mark.parametrize("rho", [0.5, 1e-3])
def test_a_repeated_column_leaves_the_others_their_distances(rho):
    factors = smoothed((16, 16), 130, rho)
    repeated = [np.column_stack([factor, -2 * factor[:, 0]]) for factor in factors]
    distances = ts.leave_one_out_distances(*repeated)
    assert_allclose(distances[1:-1], by_svd(*factors)[1][1:], rtol=1e-6)
    assert (
        distances[0] == distances[-1] == ts.sigma_min(*repeated) == ts.leave_one_out_distance(*repeated) == 0
    )


def test_a_very_wide_matrix():
    matrix = np.random.default_rng(0).standard_normal((4, 200_000))
    matrix[3], matrix[3, 7] = 0, 2.5
    assert ts.sigma_min(matrix) == ts.leave_one_out_distance(matrix) == 0
    assert_allclose(ts.leave_one_out_distances(matrix), matrix[3], rtol=1e-10)


def test_two_orthonormal_bases_are_dependent_and_symmetric_products_stop_early():
    bases = ts.base_points("two-bases", 6, 12, rng=0)
    assert_array_equal(ts.leave_one_out_distances(bases, bases), 0)
    (points,) = smoothed([6], 22, 0.5)
    assert ts.sigma_min(points, points) == 0
    assert ts.sigma_min(points[:, :21], points[:, :21]) > 1e-5


def test_one_column_and_zero_columns():
    assert_measures([[[3], [4]], [[2]]], (10, [10]), 1e-14)
    assert_measures([np.zeros((3, 2))], (0, [0, 0]), 0)
    assert_measures([[[0, 3], [0, 4]]], (0, [0, 5]), 1e-14)


def test_an_inverse_that_overflows_means_dependence():
    matrix = np.triu(-np.ones((400, 400)), 1) + 0.01 * np.eye(400)
    assert ts.sigma_min(matrix) == ts.leave_one_out_distances(matrix).min() == 0


def test_both_bounds_are_attained():
    lower = independence(np.eye(16) - (1 - 1e-3) / 16)
    assert_allclose(lower.sigma_min, lower.bounds[0], rtol=1e-5)
    upper = independence(np.diag([2.0, 3, 4]))
    assert_allclose([upper.sigma_min, upper.bounds[1]], 2)
    assert "3 columns, independent" in repr(pickle.loads(pickle.dumps(upper)))


def test_each_member_of_a_stack_takes_its_own_route():
    members = [smoothed((6, 6), 30, rho, seed=seed) for seed, rho in enumerate([1, 0.02, 1, 0.02, 1e-4, 0])]
    for chosen in (members[:4], members):
        products = _measure.Products([np.stack(stack) for stack in zip(*chosen, strict=True)])
        expected = [by_svd(*member) for member in chosen[:5]]
        assert_allclose(products.sigma_min()[:5], [least for least, _ in expected], rtol=1e-6)
        assert_allclose(products.least_distance()[:5], [min(row) for _, row in expected], rtol=1e-6)
    assert products.sigma_min()[5] == products.least_distance()[5] == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize(
    ("dimensions", "rank", "rho"),
    [((10, 10), 90, 0.5), ((3, 4, 2), 20, 0.03), ((15, 15), 130, 0.005), ((4, 4), 5, 0), ((2, 2), 6, 1)],
)
def test_every_library_gives_the_same_answer_in_its_own_precision(to_library, dimensions, rank, rho, dtype):
    factors = [factor.astype(dtype) for factor in smoothed(dimensions, rank, rho, dtype=dtype)]
    expected = independence(*(factor.astype(complex) for factor in factors))
    inputs = [to_library(factor) for factor in factors]
    reference = to_library(np.ones(1, dtype).real)
    for function, value in [
        (ts.sigma_min, expected.sigma_min),
        (ts.leave_one_out_distances, expected.distances),
        (ts.leave_one_out_distance, expected.leave_one_out_distance),
        (lambda *matrices: independence(*matrices).bounds[1], expected.leave_one_out_distance),
    ]:
        result = function(*inputs)
        assert (result.dtype, result.device) == (reference.dtype, reference.device)
        assert_allclose(to_host(result), value, rtol=1e-6)


def test_inputs_may_mix_types_and_are_not_changed(to_library):
    left, right = smoothed((4, 4), 9, 0.5)
    left, right = np.asfortranarray(left), (1j * right).astype(np.complex64)[::-1]
    expected, before = by_svd(left, right)[0], left.copy()
    left.flags.writeable = False
    assert_allclose(to_host(ts.sigma_min(left, to_library(right.copy()))), expected)
    assert_allclose(to_host(ts.sigma_min(right, to_library(before))), expected)
    assert_array_equal(left, before)


@pytest.mark.parametrize("function", [ts.sigma_min, ts.leave_one_out_distances, ts.leave_one_out_distance])
@pytest.mark.parametrize(
    ("matrices", "error", "message"),
    [
        ((), TypeError, "no matrices"),
        ((np.eye(3), np.eye(4)), ValueError, r"shapes \[\(3, 3\), \(4, 4\)\]"),
        ((np.eye(2), [[1, np.nan]]), ValueError, r"matrices\[1\] holds NaN"),
        ((np.ones(3),), ValueError, "give a matrix"),
        ((np.ones((3, 0)),), ValueError, "give a matrix"),
        (("eye",), TypeError, "must hold numbers"),
        ((np.ones((2, 400_000)),) * 20, ValueError, "use fewer columns"),
    ],
)
def test_bad_input_is_refused(function, matrices, error, message):
    with pytest.raises(error, match=message):
        function(*matrices)
