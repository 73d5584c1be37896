"""Fits with many entries missing, against independent solvers."""

import numpy as np
import pytest
from scipy.optimize import nnls

import tensorsmooth as ts
from benchmarks.cp_reference import fit_from_truth, relative_residual
from benchmarks.measured_data import fluorescence
from tensorsmooth.cp._constraints import FREE, NONNEGATIVE
from tensorsmooth.cp._row_sweeps import RowSweeper


@pytest.mark.parametrize("seed", range(3))
def test_nine_entries_in_ten_missing(seed):
    tensor, truth = ts.planted((22, 20, 18), 3, noise=0.05, rng=seed)
    tensor[np.random.default_rng(seed).random(tensor.shape) < 0.9] = np.nan
    assert ts.decompose(tensor, 3).relative_error <= fit_from_truth(tensor, truth).residual * (1 + 1e-5)


def test_fluorescence_without_its_scatter_is_fitted_and_its_trusted_spectra_are_right():
    whole, gapped = fluorescence(0)
    complete, cut = (ts.decompose(each, 6, nonnegative=True) for each in (whole, gapped))
    assert cut.converged
    assert cut.relative_error < relative_residual(gapped, complete)
    assert ts.match(cut, complete).congruences[~cut.swamped].min() > 0.95


@pytest.mark.parametrize("constraint", [FREE, NONNEGATIVE], ids=["free", "non-negative"])
@pytest.mark.parametrize("pattern", [(6, 7, 8), (6, 1, 8)], ids=["entries", "fibres"])
def test_sweeps_end_where_each_row_solves_its_own_least_squares(constraint, pattern):
    rng = np.random.default_rng(0)
    tensor = rng.normal(ts.Model(np.ones(2), [rng.random((n, 2)) ** 3 for n in (6, 7, 8)]).to_tensor(), 0.03)
    seen = (rng.random(pattern) < 0.8) * 1.0
    start = [rng.random((size, 2)) for size in tensor.shape]
    sweeper = RowSweeper(tensor * seen, start, seen, [constraint] * 3, ridge=1e-14)
    for _ in range(100):
        sweeper.sweep()
    a, b, c = sweeper.scaled_factors
    for index, row in enumerate(c):
        kept = np.broadcast_to(seen, tensor.shape)[:, :, index].ravel() > 0
        design, values = ts.khatri_rao(a, b)[kept], tensor[:, :, index].ravel()[kept]
        solve = np.linalg.lstsq if constraint is FREE else nnls
        np.testing.assert_allclose(row, solve(design, values)[0], atol=1e-5)
