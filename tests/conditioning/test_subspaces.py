import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from tensorsmooth._base.arrays import to_host
from tensorsmooth.conditioning import echelon_basis, matrix_echelon_basis, project


def draw(shape, dtype=np.float64):
    rng = np.random.default_rng(shape)
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.float32])
@pytest.mark.parametrize("shape", [(30, 12), (7, 7), (5, 1), (4, 9), (150, 100)])
def test_echelon_basis_is_triangular_bounded_and_spans(to_library, shape, dtype):
    subspace = draw(shape, dtype)
    echelon = echelon_basis(to_library(subspace))
    assert echelon.basis.dtype == to_library(subspace).dtype
    basis, rounding = to_host(echelon.basis), np.finfo(dtype).eps
    assert basis.shape == (shape[0], min(shape))
    assert_array_equal(np.triu(basis[echelon.permutation]), np.eye(*basis.shape))
    assert_array_equal(np.sort(echelon.permutation), np.arange(shape[0]))
    assert np.abs(basis).max() <= 1 + 2 * rounding
    assert scipy.linalg.subspace_angles(basis, subspace).max() < 1000 * rounding


def test_the_spanning_vectors_may_be_dependent_and_of_any_length():
    vectors = draw((9, 3))
    subspace = np.column_stack([vectors * [1e-200, 1, 1e200], vectors.sum(axis=1), np.zeros(9)])
    echelon = echelon_basis(subspace)
    assert "3 of 9 dimensions" in repr(echelon)
    assert scipy.linalg.subspace_angles(echelon.basis, vectors).max() < 1e-13
    assert echelon_basis(np.zeros((4, 2))).basis.shape == (4, 0)


def test_matrix_basis_vanishes_at_earlier_pivots(to_library):
    matrices = draw((8, 4, 5))
    echelon = matrix_echelon_basis(to_library(matrices))
    basis = to_host(echelon.basis)
    assert_array_equal(np.tril(basis[:, *echelon.pivots.T]), np.eye(8))
    assert np.abs(basis).max() == 1
    assert scipy.linalg.subspace_angles(basis.reshape(8, -1).T, matrices.reshape(8, -1).T).max() < 1e-13


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_projection_is_the_least_squares_fit(to_library, dtype):
    subspace, left, right = draw((12, 5), dtype), draw((3, 2), dtype), draw((4, 2))
    product = scipy.linalg.khatri_rao(left, right)
    expected = subspace @ np.linalg.lstsq(subspace, product)[0]
    for inputs, wanted in [
        ((left, right), expected),
        ((left[:, 0], right[:, 0]), expected[:, 0]),
        ((product[:, 1],), expected[:, 1]),
    ]:
        assert_allclose(to_host(project(to_library(subspace), *map(to_library, inputs))), wanted)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match=r"subspace has 5 rows.*6 entries"):
        project(np.ones((5, 1)), [1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match="subspace holds NaN"):
        echelon_basis([[np.nan]])
    with pytest.raises(ValueError, match="give a stack"):
        matrix_echelon_basis(np.eye(3))
