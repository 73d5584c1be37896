"""Sparse tensors: the same answers as their dense copies, in memory that follows the entries."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import coo_array

import tensorsmooth as ts
from tensorsmooth.multilinear import _cells
from tensorsmooth.multilinear._symmetry import untied
from tensorsmooth.multilinear._tangent import Tangent


def clusters(shape, rank, events, width=12, seed=0):
    """Counts from components that each lie on `width` indices of every mode."""
    rng = np.random.default_rng(seed)
    homes = [rng.choice(size, (rank, width), replace=size < rank * width) for size in shape]
    terms = rng.integers(rank, size=events)
    indices = tuple(home[terms, rng.integers(width, size=events)] for home in homes)
    factors = [
        np.column_stack([np.bincount(own, minlength=size) * 1.0 for own in home])
        for home, size in zip(homes, shape, strict=True)
    ]
    return coo_array((np.ones(events, int), indices), shape=shape), ts.Model(np.ones(rank), factors)


@pytest.mark.parametrize("shape", [(5, 6, 7), (7, 1, 5), (4, 6, 3, 5), (3, 2, 4, 2, 3)])
def test_listed_cells_give_what_the_dense_formulas_do(shape, monkeypatch):
    monkeypatch.setattr(_cells, "_CHUNK", 7)
    rng = np.random.default_rng(0)
    dense = rng.random(shape) * (rng.random(shape) < 0.4)
    listed, factors = coo_array(dense), ts.planted(shape, 3, rng=0).model.factors
    cells, grid, ties = _cells.Coordinates(shape, listed.coords), _cells.Grid(shape), untied(len(shape))
    np.testing.assert_allclose(cells.at(factors), grid.at(factors)[listed.coords])
    for mode, products in enumerate(cells.correlations(listed.data, factors)):
        unfolded = np.moveaxis(dense, mode, 0).reshape(shape[mode], -1)
        np.testing.assert_allclose(products, unfolded @ ts.khatri_rao(*factors[:mode], *factors[mode + 1 :]))
    tangent = Tangent(factors, ties, dense)
    move = tangent.stack([rng.random(factor.shape) for factor in factors])
    np.testing.assert_allclose(cells.tangent(factors, ties, listed.data).normal(move), tangent.normal(move))


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}, {"loss": "poisson"}])
@pytest.mark.parametrize("shape", [(30, 40, 20), (14, 15, 16, 13)])
def test_the_fit_is_that_of_the_dense_copy(shape, options):
    sparse, _ = clusters(shape, 3, 6000, width=5)
    before = sparse.copy()
    result, expected = (ts.decompose(each, 3, **options) for each in (sparse, sparse.toarray()))
    assert result.relative_error == pytest.approx(expected.relative_error, rel=1e-4)
    assert ts.match(expected, result).max_error < 2e-3
    np.testing.assert_allclose(result.component_errors, expected.component_errors, rtol=0.3)
    np.testing.assert_allclose(result.influence(1).residuals, expected.influence(1).residuals, atol=0.02)
    np.testing.assert_array_equal(sparse.data, before.data)  # its repeated coordinates are still apart


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_tensor_with_more_cells_than_an_integer_holds_stays_sparse(loss):
    shape = (9000, 8000, 9000, 7000, 8000)
    sparse, truth = clusters(shape, 2, 4000, width=3)
    ts.decompose(clusters((9, 9, 9), 1, 99, width=3)[0], 1, loss=loss)  # imports do not count
    tracemalloc.start()
    result = ts.decompose(sparse, 2, loss=loss)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ts.match(truth, result).max_error < 0.1
    assert result.status == "optimal"
    assert peak < 100 * 8 * 2 * sum(shape)
    assert "2 components" in str(result)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_the_rank_is_found(loss):
    sparse, truth = clusters((300, 200, 100), 5, 20_000)
    result = ts.decompose(sparse, loss=loss)
    assert result.rank == 5
    assert ts.match(truth, result).max_error < 0.1


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("rank", [None, 3])
def test_an_exact_tensor_is_fitted_exactly(rank, loss):
    _, truth = clusters((40, 30, 50), 3, 1, width=6)
    result = ts.decompose(coo_array(truth.to_tensor()), rank, loss=loss)
    assert (result.rank, result.status) == (3, "exact")
    assert ts.match(truth, result).max_error < 1e-6


def test_modes_can_be_tied():
    tensor, truth = ts.planted((9, 9, 7), 3, symmetric=[(0, 1)], noise=0.01, rng=0)
    result = ts.decompose(coo_array(tensor), 3, symmetric=[(0, 1)])
    assert np.array_equal(result.factors[0], result.factors[1])
    assert ts.match(truth, result).max_error < 0.02


def test_no_entries_one_entry_and_what_is_refused():
    assert ts.decompose(coo_array((4, 5, 6))).rank == 0
    one = coo_array(([3.0], ([1], [2], [3])), shape=(4, 5, 6))
    for loss in ("squared", "poisson"):
        np.testing.assert_allclose(ts.decompose(one, loss=loss).to_tensor(), one.toarray(), atol=1e-6)
    for call, message in [
        (lambda: ts.decompose(one, "cv"), "dense"),
        (lambda: ts.jennrich(one), "sparse"),
        (lambda: ts.decompose(coo_array(np.eye(3))), "order"),
        (lambda: ts.decompose(coo_array(([1.0], ([1], [2], [3])), shape=(10**12,) * 3), 2), "needs about"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
