import copy
import pickle
import warnings

import numpy as np
import pytest
import tensorly.decomposition

import tensorsmooth as ts
from tensorsmooth.cp import _result


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return function(*args, **options)


def true_errors(result, truth):
    return ts.match(result, truth).errors


def assert_never_understated(result, truth):
    assert np.all(true_errors(result, truth) <= 3 * result.component_errors)


def with_noise(model, noise, seed=0):
    tensor = ts.Model(*model).to_tensor()
    draws = np.random.default_rng(seed).standard_normal(tensor.shape)
    return tensor + noise * np.linalg.norm(tensor) / np.linalg.norm(draws) * draws


@pytest.mark.parametrize(
    ("shape", "rank", "options"),
    [
        ((20, 20, 20), 20, {"noise": 1e-2}),
        ((24, 24, 24), 12, {"base": "equal", "rho": 0.3, "noise": 1e-4}),
        ((6,) * 5, 30, {"base": "equal", "rho": 0.5, "noise": 1e-5}),
        ((6,) * 5, 30, {"noise": 1e-2}),
        ((9, 10, 11), 7, {"noise": 1e-2, "dtype": np.complex128}),
        ((9, 10, 60), 7, {"noise": 1e-2, "dtype": np.float32}),
        ((7,) * 4, 10, {"noise": 1e-4, "symmetric": True}),
    ],
)
def test_error_bars_are_calibrated(shape, rank, options):
    ratios = []
    for seed in range(3):
        tensor, truth = ts.planted(shape, rank, rng=seed, **options)
        result = ts.decompose(tensor, rank, symmetric=options.get("symmetric"))
        assert not result.swamped.any()
        ratios.extend(true_errors(result, truth) / result.component_errors)
    assert np.mean(np.abs(np.log(ratios)) < np.log(3)) >= 0.95
    assert 0.7 < np.median(ratios) < 1.5


def test_error_bars_are_calibrated_under_symmetric_noise():
    tensor, truth = ts.planted((12,) * 3, 8, noise=1e-2, symmetric=True, rng=0)
    orders = [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)]
    result = ts.decompose(sum(tensor.transpose(order) for order in orders) / 6, 8)
    assert result.ties == ((0, 1, 2),)
    assert 0.7 < np.median(true_errors(result, truth) / result.component_errors) < 1.5


@pytest.mark.parametrize(("shape", "rank"), [((10, 11, 12), 3), ((25, 25, 25), 10)])
def test_error_bars_are_calibrated_with_missing_entries(shape, rank):
    tensor, truth = ts.planted(shape, rank, noise=1e-2, rng=0)
    result = ts.decompose(tensor, rank, mask=np.random.default_rng(1).random(shape) < 0.4)
    assert np.abs(np.log(true_errors(result, truth) / result.component_errors)).max() < np.log(2)
    assert result.unique is True


def test_a_slice_with_too_few_entries_is_not_determined():
    tensor, truth = ts.planted((8, 9, 10), 3, rng=0)
    mask = np.ones(tensor.shape, dtype=bool)
    mask[0], mask[0, 0, :2] = False, True
    result = ts.diagnose(tensor, truth, mask=mask)
    assert (result.status, result.unique, result.condition_number) == ("exact", None, np.inf)
    assert result.swamped.all()


@pytest.mark.parametrize("solve", [ts.decompose, ts.jennrich])
@pytest.mark.parametrize(("dtype", "limit"), [(np.float64, 1e-11), (np.float32, 1e-4)])
def test_exact_data_has_errors_at_rounding_level(solve, dtype, limit):
    tensor, truth = ts.planted((6, 7, 8), 5, dtype=dtype, rng=0)
    result = solve(tensor)
    assert np.finfo(dtype).eps <= result.component_errors.min() <= result.component_errors.max() < limit
    assert_never_understated(result, truth)
    assert result.unique is True


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_does_not_matter(scale):
    tensor, truth = ts.planted((6, 7, 8), 3, noise=1e-2, rng=0)
    plain, scaled = ts.decompose(tensor, 3), ts.decompose(tensor * scale, 3)
    given = ts.diagnose(
        tensor * scale, (None, [plain.factors[0] * plain.weights * scale, *plain.factors[1:]])
    )
    for result in (scaled, given):
        np.testing.assert_allclose(result.component_errors, plain.component_errors, rtol=1e-2)
        assert result.unique is True
    assert_never_understated(scaled, truth)


def test_weights_over_eight_decades_are_unique_with_errors_to_match():
    tensor, truth = ts.planted((7, 8, 9), 5, weights=np.logspace(0, -8, 5), rng=0)
    result = ts.decompose(tensor, 5)
    assert result.unique is True
    assert result.component_errors[0] < 1e-12 < result.component_errors[-1] < 1e-4
    assert_never_understated(result, truth)


def test_rank_zero():
    result = ts.decompose(np.zeros((2, 3, 4)))
    assert (result.unique, result.condition_number, result.component_errors.shape) == (True, 1, (0,))
    assert "0 components" in repr(result)
    assert ts.diagnose(np.zeros((2, 3, 4)), result).status == "exact"
    assert ts.diagnose(np.ones((2, 3, 4)), result).relative_error == 1


def test_a_matrix_is_unique_only_at_rank_one():
    assert ts.diagnose(*ts.planted((1, 6, 7), 1, rng=0)).unique is True
    result = ts.decompose(ts.planted((1, 6, 7), 3, rng=0).tensor, 3)
    assert (result.unique, result.condition_number) == (False, np.inf)
    assert result.swamped.all()
    assert "no: the tensor is a matrix" in repr(result)


def test_two_unsmoothed_bases_are_unique_by_kruskal():
    result = ts.decompose(ts.planted((4,) * 5, 8, base="two-bases", rho=0, rng=0).tensor, 8)
    assert result.unique is True
    assert "Kruskal" in repr(result)


def parallel_third_factors(seed):
    weights, factors = ts.planted((6, 7, 8), 4, rng=seed).model
    factors[2][:, 1] = factors[2][:, 0]
    return weights, factors


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_parallel_third_factors_warn_and_are_not_unique(seed, dtype):
    with pytest.warns(UserWarning, match="may not be unique.*parallel in mode 2"):
        result = ts.decompose(with_noise(parallel_third_factors(seed), 0).astype(dtype), 4)
    assert result.relative_error < 1e-6
    assert result.unique is False
    assert result.swamped.sum() == 2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [1e-6, 1e-2])
def test_noise_does_not_make_parallel_factors_look_unique(seed, noise):
    truth = parallel_third_factors(seed)
    with pytest.warns(UserWarning, match="may not be unique|degenerate"):
        result = ts.decompose(with_noise(truth, noise), 4)
    assert result.unique is None
    assert_never_understated(result, truth)


def test_non_negativity_leaves_a_parallel_pair_open():
    model = (None, [np.eye(2), np.eye(2), np.ones((3, 2))])
    tensor = np.eye(2)[:, :, None] * np.ones(3)
    assert ts.diagnose(tensor, model).unique is False
    assert ts.diagnose(tensor, model, nonnegative=True).unique is None


def test_a_component_that_the_noise_has_swamped_is_marked():
    tensor, truth = ts.planted((12, 13, 14), 4, weights=[1, 1, 1, 1e-3], noise=0.05, rng=0)
    with pytest.warns(UserWarning, match="supports only 3"):
        result = ts.decompose(tensor, 4)
    assert result.swamped.tolist() == [False, False, False, True]
    assert result.component_errors[:3].max() < 0.03
    assert result.unique is None
    assert "components [3], which noise could explain" in repr(result)
    assert_never_understated(result, truth)


def test_a_residual_that_holds_components_widens_the_errors():
    tensor, truth = ts.planted((15, 15, 15), 5, base="equal", rho=1, weights=[1, 1, 1, 1, 0.1], rng=0)
    result = quietly(ts.decompose, tensor, 4)
    assert_never_understated(result, truth)
    assert np.any(true_errors(result, truth) > 3 * result.noise_errors)
    assert "may not be noise" in repr(result)


def test_a_fit_that_did_not_converge_does_not_look_trustworthy():
    tensor, truth = ts.planted((12, 12, 12), 20, base="equal", rho=0.5, noise=1e-4, rng=0)
    result = quietly(ts.decompose, tensor, 20, max_seconds=1e-6)
    assert not result.converged
    assert result.unique is not True
    assert_never_understated(result, truth)


def test_jennrich_on_noisy_data_is_not_understated():
    tensor, truth = ts.planted((8, 8, 8), 8, noise=1e-5, rng=0)
    assert_never_understated(ts.jennrich(tensor, 8), truth)


def test_a_degenerate_fit_is_swamped():
    a, b = np.eye(2)
    tensor = sum(np.einsum("i,j,k", *vectors) for vectors in [(a, a, b), (a, b, a), (b, a, a)])
    near = np.column_stack([a + b / 300, a - b / 300])
    result = ts.diagnose(tensor, ([150, -150], [near] * 3))
    assert result.relative_error < 1e-4
    assert result.condition_number > 1e3
    assert result.swamped.all()


def test_the_figures_survive_pickling_and_saving(tmp_path):
    tensor, _ = ts.planted((8, 9, 10), 4, noise=1e-2, rng=0)
    result = ts.decompose(tensor, 4, mask=np.random.default_rng(0).random(tensor.shape) < 0.8)
    ts.io.save(tmp_path / "result.npz", result)
    for other in (ts.io.load(tmp_path / "result.npz"), pickle.loads(pickle.dumps(result)), copy.copy(result)):
        np.testing.assert_allclose(other.component_errors, result.component_errors)
        assert repr(other) == repr(result)


def test_printing_a_large_result_computes_nothing(monkeypatch):
    tensor, truth = ts.planted((18, 18, 18, 18, 2), 310, rng=0)
    result = ts.diagnose(tensor, truth)
    with monkeypatch.context() as patch:
        patch.delattr(_result, "sensitivity")
        patch.delattr(_result, "judge")
        assert "read `unique`" in repr(result)
        assert "read `component_errors`" in repr(result)
    assert result.unique is True
    assert "Jennrich" in repr(result)


def test_every_array_library_gets_the_same_figures(to_library):
    tensor, _ = ts.planted((6, 7, 8), 3, noise=1e-2, rng=0)
    expected, result = ts.decompose(tensor, 3), ts.decompose(to_library(tensor), 3)
    for found in (result, ts.diagnose(to_library(tensor), result), ts.diagnose(to_library(tensor), expected)):
        np.testing.assert_allclose(found.component_errors, expected.component_errors, rtol=1e-2)
        assert (found.unique, found.status) == (True, "optimal")
        assert "radians" in repr(found)


def parafac(tensor, rank, steps, seed=0):
    options = {"init": "random", "random_state": seed, "n_iter_max": steps, "tol": 1e-14}
    return tensorly.decomposition.parafac(tensor, rank, **options)


def test_diagnose_agrees_with_decompose_on_a_converged_model_and_keeps_its_order():
    tensor, _ = ts.planted((8, 9, 10), 3, noise=1e-2, rng=0)
    model, ours = parafac(tensor, 3, 500), ts.decompose(tensor, 3)
    before = copy.deepcopy(model)
    found = ts.diagnose(tensor, model)
    assert (found.status, found.unique) == ("optimal", True)
    assert ts.match(found, model).permutation.tolist() == [0, 1, 2]
    np.testing.assert_allclose(found.to_tensor(), model.to_tensor(), atol=1e-12)
    expected = ours.component_errors[ts.match(found, ours).permutation]
    np.testing.assert_allclose(found.component_errors, expected, rtol=1e-2)
    assert all(np.array_equal(*pair) for pair in zip(model.factors, before.factors, strict=True))


@pytest.mark.parametrize("steps", [2, 30, 300])
@pytest.mark.parametrize("seed", range(3))
def test_diagnose_does_not_trust_a_model_that_stopped_early(steps, seed):
    tensor, truth = ts.planted((10, 10, 10), 8, base="equal", rho=0.4, noise=1e-5, rng=seed)
    found = ts.diagnose(tensor, parafac(tensor, 8, steps, seed))
    assert not found.converged
    assert_never_understated(found, truth)


def test_diagnose_sees_a_missing_component_below_the_noise():
    tensor, truth = ts.planted((30, 30, 30), 4, weights=[1, 1, 1, 0.05], noise=0.2, rng=0)
    found = ts.diagnose(tensor, quietly(ts.decompose, tensor, 3))
    assert found.status == "unconfirmed"
    assert_never_understated(found, truth)


def test_diagnose_ties_only_the_modes_whose_factors_are_equal():
    tensor, (weights, (a, _, _)) = ts.planted((6, 6, 6), 3, symmetric=True, rng=0)
    assert ts.diagnose(tensor, (weights, [a, -a, -a])).ties == ((0, 1, 2),)
    found = ts.diagnose(tensor, (weights, [a, a + 1e-4, a]))
    assert (found.ties, found.status) == (((0, 2), (1,)), "unrefined")


def test_diagnose_marks_zero_and_doubled_components():
    tensor, (weights, factors) = ts.planted((6, 7, 8), 3, noise=1e-3, rng=0)
    padded = [factor[:, [0, 1, 2, 2]] for factor in factors]
    doubled = ts.diagnose(tensor, (weights[[0, 1, 2, 2]] * [1, 1, 0.5, 0.5], padded))
    assert (doubled.unique, doubled.swamped.tolist()) == (False, [False, False, True, True])
    empty = ts.diagnose(tensor, (np.append(weights, 1), [np.pad(f, ((0, 0), (0, 1))) for f in factors]))
    assert (empty.unique, empty.swamped.tolist()) == (False, [False, False, False, True])


def test_diagnose_refuses_a_model_that_is_not_of_the_tensor():
    tensor, (weights, factors) = ts.planted((4, 5, 6), 2, rng=0)
    for message, arguments in {
        "in the tensor's order": (tensor, (weights, factors[::-1])),
        "model is complex": (tensor, (1j * weights, factors)),
        "tensor is zero": (0 * tensor, (weights, factors)),
        "larger than tensor": (tensor, (1e200 * weights, factors)),
        "NaN": (tensor, (np.nan * weights, factors)),
    }.items():
        with pytest.raises(ValueError, match=message):
            ts.diagnose(*arguments)
    with pytest.raises(ValueError, match="negative entries"):
        ts.diagnose(tensor, (weights, factors), nonnegative=True)
    with pytest.raises(TypeError, match="give a pair"):
        ts.diagnose(tensor, factors)
