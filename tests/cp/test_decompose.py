import pickle

import numpy as np
import pytest
import tensorly as tl
from scipy.optimize import least_squares
from tensorly.decomposition import parafac

import tensorsmooth as ts
from benchmarks.cp_reference import fit_from_truth
from benchmarks.rows_mixed import run_trial
from tensorsmooth._base.arrays import to_host

SMOOTHED = {"base": "equal", "rho": 0.5}


@pytest.mark.parametrize("rank_given", [True, False])
@pytest.mark.parametrize(
    ("shape", "rank", "options", "route"),
    [
        ((20, 20, 20), 20, {}, "Jennrich"),
        ((10,) * 5, 99, {"base": "equal", "rho": 0.1}, "Jennrich"),
        ((3,) * 7, 26, SMOOTHED, "Jennrich"),
        ((2, 9, 3, 4, 5), 14, {}, "Jennrich"),
        ((8,) * 4, 44, {}, "subspace"),
        ((8,) * 4, 40, SMOOTHED, "subspace"),
        ((4,) * 6, 50, {}, "subspace"),
        ((5, 40, 6), 17, {}, "subspace"),
        ((15,) * 3, 25, {}, "alternating"),
        ((5, 5, 5), 7, {}, "alternating"),
    ],
)
def test_exact_tensors_are_recovered(shape, rank, options, route, rank_given):
    tensor, truth = ts.planted(shape, rank, rng=7, **options)
    result = ts.decompose(tensor, rank if rank_given else None)
    assert (result.rank, result.status) == (rank, "exact")
    assert result.route.startswith(route)
    assert ts.match(truth, result).max_error < 1e-8
    assert np.linalg.norm(result.to_tensor() - tensor) < 1e-11 * np.linalg.norm(tensor)
    assert rank_given or result.rank_choice.clear


@pytest.mark.parametrize("rank_given", [True, False])
@pytest.mark.parametrize(
    ("shape", "rank", "options"),
    [
        ((30, 30, 30), 30, {"noise": 1e-2}),
        ((30, 30, 30), 12, {**SMOOTHED, "noise": 1e-3}),
        ((6,) * 5, 30, {**SMOOTHED, "noise": 1e-5}),
        ((8,) * 4, 35, {"noise": 1e-3}),
        ((7, 8, 9), 4, {"noise": 0.05, "dtype": complex}),
        ((7, 8, 9), 4, {"noise": 1e-10}),
    ],
)
def test_noisy_tensors_reach_the_fit_from_the_truth(shape, rank, options, rank_given):
    tensor, truth = ts.planted(shape, rank, rng=8, **options)
    result = ts.decompose(tensor, rank if rank_given else None)
    best_error, best_residual = fit_from_truth(tensor, truth)
    assert (result.rank, result.status) == (rank, "optimal")
    assert ts.match(truth, result).max_error < 1.05 * best_error
    residual = np.linalg.norm(tensor - result.to_tensor()) / np.linalg.norm(tensor)
    assert result.relative_error == pytest.approx(residual, rel=1e-5)
    assert residual == pytest.approx(best_residual, rel=1e-5)
    assert result.noise_level == pytest.approx(np.std(tensor - truth.to_tensor()), rel=0.1)


@pytest.mark.parametrize("option", ["plain", "mask", "nonnegative", "symmetric"])
def test_the_optimum_is_that_of_a_general_solver(option):
    rng = np.random.default_rng(9)
    factors = np.clip(rng.standard_normal((3, 6, 3)) + 0.7, 0, None)
    count = 2 if option == "symmetric" else 3

    def build(x):
        parts = x.reshape(count, 6, 3)
        return np.einsum("ir,jr,kr->ijk", parts[0], parts[-2], parts[-1])

    start = factors[:count].ravel()
    tensor = build(start) + 0.05 * rng.standard_normal((6, 6, 6))
    mask = rng.random(tensor.shape) < (0.7 if option == "mask" else 1)
    floor = 0 if option == "nonnegative" else -np.inf
    reference = least_squares(
        lambda x: (build(x) - tensor)[mask], start + 1e-3, bounds=(floor, np.inf), ftol=1e-12
    )
    tied = [(0, 1)] if option == "symmetric" else None
    result = ts.decompose(tensor, 3, mask=mask, nonnegative=option == "nonnegative", symmetric=tied)
    assert result.converged
    assert result.relative_error == pytest.approx(
        np.linalg.norm(reference.fun) / np.linalg.norm(tensor[mask]), rel=1e-5
    )
    np.testing.assert_allclose(result.to_tensor(), build(reference.x), atol=1e-3)


def test_mixed_cases_are_right_or_not_marked_converged():
    trials = [run_trial(seed) for seed in range(100, 125)]
    assert sum(trial.is_recoverable for trial in trials) > 15
    assert [t.description for t in trials if t.is_misleading or (t.is_recoverable and not t.is_right)] == []


@pytest.mark.parametrize(
    ("shape", "rank", "symmetric"),
    [
        ((6,) * 4, 14, True),
        ((5,) * 5, 15, True),
        ((5,) * 6, 28, True),
        ((6, 6, 12), 9, [(0, 1)]),
        ((5, 4, 5, 4), 9, [(0, 2), (1, 3)]),
        ((10,) * 3, 13, True),
    ],
)
@pytest.mark.parametrize("dtype", [float, complex])
def test_symmetry_is_detected_and_weights_keep_their_signs(shape, rank, symmetric, dtype):
    signs = np.resize([1, -1, 2], rank)
    tensor, truth = ts.planted(shape, rank, symmetric=symmetric, weights=signs, dtype=dtype, rng=10)
    result = ts.decompose(tensor, rank)
    assert ts.match(truth, result).max_error < 1e-8
    np.testing.assert_allclose(result.to_tensor(), tensor, atol=1e-10)
    for first, *others in [range(len(shape))] if symmetric is True else symmetric:
        assert all(np.array_equal(result.factors[first], result.factors[mode]) for mode in others)
    assert ts.decompose(tensor).rank == rank


def test_declared_symmetry_ties_the_factors_of_a_noisy_tensor():
    tensor, truth = ts.planted(
        (7,) * 4, 15, symmetric=True, weights=np.resize([1, -1], 15), noise=1e-3, rng=11
    )
    assert ts.decompose(tensor, 1).ties == ((0,), (1,), (2,), (3,))
    result = ts.decompose(tensor, symmetric=True)
    assert (result.rank, result.converged, result.ties) == (15, True, ((0, 1, 2, 3),))
    assert ts.match(truth, result).max_error < 1.05 * fit_from_truth(tensor, truth, symmetric=True)[0]


@pytest.mark.parametrize("noise", [0, 1e-2])
def test_every_way_to_hide_entries_gives_one_answer(noise):
    tensor, truth = ts.planted((12, 13, 14), 5, noise=noise, rng=12)
    seen = np.random.default_rng(0).random(tensor.shape) < 0.5
    junk = np.where(seen, tensor, np.inf)
    expected = ts.decompose(np.where(seen, tensor, np.nan))
    assert (expected.rank, expected.converged) == (5, True)
    assert ts.match(truth, expected).max_error < max(1e-9, 2 * noise)
    np.testing.assert_array_equal(expected.observed, seen)
    variants = [ts.decompose(junk, mask=seen.astype(kind)) for kind in (bool, int, float)]
    for result in [*variants, ts.decompose(np.ma.array(junk, mask=~seen))]:
        assert ts.match(expected, result).max_error < 1e-6


@pytest.mark.parametrize("symmetric", [False, True])
def test_nonnegative_factors_with_zeros_are_recovered(symmetric):
    factors = list(np.clip(np.random.default_rng(13).standard_normal((3, 12, 5)), 0, None))
    truth = ts.Model(np.ones(5), factors[:1] * 3 if symmetric else factors)
    result = ts.decompose(truth.to_tensor(), nonnegative=True, symmetric=symmetric)
    assert ts.match(truth, result).max_error < 1e-8
    assert min(np.min(array) for array in [result.weights, *result.factors]) >= 0


@pytest.mark.filterwarnings("ignore")
def test_a_negative_tensor_has_a_zero_nonnegative_fit():
    result = ts.decompose(-np.random.default_rng(0).random((4, 5, 6)), 2, nonnegative=True)
    assert result.relative_error == pytest.approx(1)
    assert min(np.min(array) for array in [result.weights, *result.factors]) >= 0


def test_the_result_is_canonical_repeatable_and_picklable():
    tensor, _ = ts.planted((6, 7, 8), 4, noise=1e-2, rng=14)
    result, other_seed = ts.decompose(tensor), ts.decompose(tensor, rng=5)
    weights, factors = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(weights, ts.decompose(tensor).weights)
    assert np.all(np.diff(weights) <= 0)
    np.testing.assert_allclose([np.linalg.norm(factor, axis=0) for factor in factors], 1)
    np.testing.assert_allclose(np.vstack(factors), np.vstack(other_seed.factors), atol=1e-5)
    with pytest.raises(AttributeError):
        result.weights = weights


def test_the_result_goes_straight_into_tensorly():
    tensor, _ = ts.planted((6, 7, 8), 4, rng=15)
    result = ts.decompose(tensor)
    for model in (result, result.to_tensorly(), tl.cp_normalize(result), parafac(tensor, 4, init=result)):
        np.testing.assert_allclose(tl.cp_to_tensor(model), tensor, atol=1e-10)
    np.testing.assert_allclose(result.to_tensor(), tensor, atol=1e-12)  # parafac left it alone


@pytest.mark.parametrize(
    ("shape", "rank", "planting", "options"),
    [
        ((4,) * 5, 14, {}, {}),
        ((5,) * 4, 14, {"dtype": np.complex128}, {}),
        ((6,) * 4, 12, {"symmetric": True}, {}),
        ((90, 8, 9), 3, {"noise": 1e-2, "dtype": np.float32}, {}),
        ((9, 9, 9), 11, {"noise": 1e-3}, {}),
        ((8, 8, 9), 3, {"noise": 1e-3}, {"mask": np.random.default_rng(0).random((8, 8, 9)) < 0.8}),
        ((8, 8, 9), 2, {"noise": 1e-3, "base": [np.ones((d, 2)) for d in (8, 8, 9)]}, {"nonnegative": True}),
    ],
)
def test_every_array_library_gives_the_same_answer(to_library, shape, rank, planting, options):
    tensor, truth = ts.planted(shape, rank, rng=16, **planting)
    converted = to_library(tensor)
    result = ts.decompose(converted, **options)
    assert type(result.factors[0]) is type(result.weights) is type(converted)
    assert (result.factors[0].dtype, result.factors[0].device) == (converted.dtype, converted.device)
    assert result.rank == rank
    np.testing.assert_allclose(
        to_host(result.to_tensor()), ts.decompose(tensor, **options).to_tensor(), atol=1e-4
    )
    assert ts.match(truth, result).max_error < 0.05


@pytest.mark.parametrize("rank", [20, None])
def test_running_out_of_time_returns_a_fit_that_is_not_converged(rank):
    tensor, _ = ts.planted((12, 12, 12), 20, noise=1e-3, rng=17)
    result = ts.decompose(tensor, rank, max_seconds=1e-9)
    assert (result.status, result.converged) == ("timed out", False)
    assert rank in (None, result.rank)
    assert result.relative_error == pytest.approx(
        np.linalg.norm(tensor - result.to_tensor()) / np.linalg.norm(tensor)
    )


def test_progress_is_shown_only_when_wanted(capsys):
    tensor, _ = ts.planted((6, 7, 8), 3, noise=1e-2, rng=18)
    ts.decompose(tensor)
    assert capsys.readouterr() == ("", "")
    ts.decompose(tensor, progress=True)
    assert "decompose" in capsys.readouterr().err
