"""Error bars where the noise is not white, and components that rest on one entry or slice."""

import pickle

import numpy as np
import pytest

import tensorsmooth as ts
from benchmarks.corpus_cases import NOISES, with_noise


@pytest.mark.parametrize("noise", NOISES)
def test_errors_are_within_a_factor_three_under_each_kind_of_noise(noise):
    cases = [with_noise(noise)(np.random.default_rng(seed)) for seed in range(3)]
    results = [ts.decompose(case.tensor, case.truth.rank) for case in cases]
    pairs = zip(results, cases, strict=True)
    ratios = np.concatenate([ts.match(r, case.truth).errors / r.component_errors for r, case in pairs])
    assert np.mean(abs(np.log(ratios)) < np.log(3)) >= 0.9


def test_loading_errors_are_the_spread_over_repeated_measurements():
    rng, (clean, truth) = np.random.default_rng(0), ts.planted((12, 30, 30), 2, weights=[2, 1], rng=0)
    deviations = 1e-4 * np.geomspace(1, 20, 12)[:, None, None]
    results = [ts.decompose(rng.normal(clean, deviations), 2) for _ in range(60)]
    spread = np.std([result.factors[0] for result in results], axis=0)
    ratios = results[0].loading_errors[0] / spread
    assert spread.max() > 4 * spread.min()
    assert 0.5 < ratios.min() < ratios.max() < 2
    assert [each.shape for each in results[0].loading_errors] == [f.shape for f in truth.factors]
    longest = np.max([np.linalg.norm(each, axis=0) for each in results[0].loading_errors], axis=0)
    np.testing.assert_allclose(longest, results[0].component_errors)


def test_two_sources_in_one_component_widen_its_error():
    rng, (weights, factors) = np.random.default_rng(0), ts.planted((20, 21, 22), 3, rng=0).model
    for factor in factors:
        factor[:, 2] = factor[:, 1] + 0.25 * factor[:, 2]
    truth = ts.Model(weights, factors)
    result = ts.decompose(rng.normal(truth.to_tensor(), 1e-4), 2)
    assert result.component_errors[0] > 0.05 > 10 * result.noise_errors[0]


def test_a_bad_entry_is_named_and_does_not_displace_a_component():
    tensor, truth = ts.planted((12, 13, 14), 3, noise=0.02, rng=0)
    tensor[4, 5, 6] += 3 * np.linalg.norm(tensor)
    result = ts.decompose(tensor)
    assert result.rests_on == [{0: 4, 1: 5, 2: 6}, {}, {}, {}]
    assert result.swamped.tolist() == [True, False, False, False]
    assert ts.match(truth, result).max_error < 0.02
    assert "component 0 rests on entry (4, 5, 6)" in str(result)


def test_a_bad_slice_is_named_by_its_label():
    tensor = ts.planted((12, 13, 14), 2, noise=0.02, rng=0).tensor
    tensor[7] += np.outer(np.hanning(13), np.hanning(14))
    labels = {"run": tuple("abcdefghijkl"), "x": tuple(range(13)), "y": tuple(range(14))}
    assert "rests on slice 7 of mode 0 (run 'h')" in str(ts.decompose(ts.LabelledTensor(tensor, labels), 3))


def test_copies_and_files_hold_the_resampled_errors_and_not_the_tensor(tmp_path):
    tensor = np.random.default_rng(0).poisson(20 * ts.planted((30, 30, 30), 1, rng=0).tensor ** 2 * 27000)
    result = ts.decompose(tensor, 1)
    copied = pickle.dumps(result)
    ts.io.save(tmp_path / "r.npz", ts.decompose(tensor, 1))
    assert len(copied) < tensor.nbytes / 10
    for other in (pickle.loads(copied), ts.io.load(tmp_path / "r.npz")):
        np.testing.assert_allclose(other.loading_errors, result.loading_errors)


def test_changing_a_small_tensor_after_the_fit_changes_nothing():
    tensor = ts.planted((8, 9, 10), 2, noise=0.1, rng=0).tensor
    expected, result = ts.decompose(tensor, 2).component_errors, ts.decompose(tensor, 2)
    tensor[:] = 0
    np.testing.assert_array_equal(result.component_errors, expected)


def test_changing_a_large_tensor_after_the_fit_is_noticed():
    tensor = ts.planted((110, 100, 100), 2, noise=0.1, rng=0).tensor
    result = ts.decompose(tensor, 2)
    tensor[0] = 0
    with pytest.warns(UserWarning, match="changed since the fit"):
        np.testing.assert_allclose(result.component_errors, result.noise_errors)
