"""More components than any flattening shows."""

import time

import numpy as np
import pytest

import tensorsmooth as ts
from benchmarks.cp_reference import fit_from_truth
from benchmarks.rows_overcomplete import Clustered


def smoothed(rho, **options):
    return {"base": "equal", "rho": rho, **options}


@pytest.mark.parametrize("rank_given", [True, False])
@pytest.mark.parametrize(
    ("shape", "rank", "options"),
    [
        ((20, 22, 18), 40, smoothed(0.5)),
        ((20, 22, 18), 40, smoothed(0.01)),
        ((20, 20, 20), 80, {}),
        ((7,) * 5, 70, smoothed(0.1)),
        ((9,) * 4, 90, {}),
        ((7,) * 5, 34, {"symmetric": True}),
        ((14, 15, 16), 25, smoothed(0.1, dtype=complex)),
    ],
)
def test_exact_tensors_are_recovered(shape, rank, options, rank_given):
    tensor, truth = ts.planted(shape, rank, rng=20, **options)
    result = ts.decompose(tensor, rank if rank_given else None)
    assert (result.rank, result.status) == (rank, "exact")
    assert ts.match(truth, result).max_error < 1e-6
    assert rank_given or result.rank_choice.clear


@pytest.mark.parametrize("rank_given", [True, False])
@pytest.mark.parametrize("options", [{"noise": 1e-2}, smoothed(0.1, noise=1e-6)])
def test_noisy_tensors_reach_the_fit_from_the_truth(options, rank_given):
    tensor, truth = ts.planted((20, 21, 22), 40, rng=21, **options)
    result, reference = ts.decompose(tensor, 40 if rank_given else None), fit_from_truth(tensor, truth)
    assert (result.rank, result.status) == (40, "optimal")
    assert result.relative_error <= reference.residual * (1 + 1e-5)
    assert ts.match(truth, result).max_error < 0.02


@pytest.mark.parametrize("points", [4, 12])
def test_components_near_several_base_points_are_recovered(points):
    tensor, truth = Clustered((16, 16, 16), 24, {"rho": 0.1}, points=points).draw(0)
    assert ts.match(truth, ts.decompose(tensor, 24)).max_error < 1e-6


def test_a_crowd_beyond_the_search_is_not_called_converged():
    result = ts.decompose(ts.planted((20, 20, 20), 120, rng=0).tensor)
    assert (result.converged, result.rank_choice.clear) == (False, False)
    assert "further terms" in result.rank_choice.reason


@pytest.mark.parametrize("ticks", [3, 10, 20, 30, 50])
def test_a_search_cut_short_returns_no_overgrown_model(ticks, monkeypatch):
    rng = np.random.default_rng(0)
    signal, truth = ts.planted((25, 26, 27), 3, rng=rng)
    tensor = signal + 0.05 * signal.std() * rng.standard_t(2, signal.shape)  # there is always one more term
    clock = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    result = ts.decompose(tensor, max_seconds=ticks)
    assert result.rank <= truth.rank
    assert (result.status, result.rank_choice.clear) == ("timed out", False)
