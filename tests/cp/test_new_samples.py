"""`transform` against SciPy's solvers, and `influence` against planted strangers."""

import numpy as np
import pytest
from scipy.optimize import minimize, nnls
from scipy.special import xlogy

import tensorsmooth as ts

RNG = np.random.default_rng(0)
TRUTH = ts.Model(np.ones(3), [RNG.uniform(0, 3, (40, 3)), RNG.gamma(1, 1, (9, 3)), RNG.gamma(1, 1, (10, 3))])
RATES = TRUTH.to_tensor()
NOISY, COUNTS = RNG.normal(RATES, 0.1), RNG.poisson(RATES) * 1.0
GAPS = np.where(RNG.random((6, 9, 10)) < 0.3, np.nan, 1)


@pytest.mark.parametrize("sigma", [None, RNG.uniform(0.1, 2, (9, 10))])
@pytest.mark.parametrize("nonnegative", [False, [0], [1, 2]])
@pytest.mark.parametrize("gaps", [1, GAPS])
def test_scores_are_least_squares_under_the_fits_own_constraints(gaps, nonnegative, sigma):
    result = ts.decompose(NOISY, 3, nonnegative=nonnegative, sigma=sigma)
    new = (NOISY[:6] - NOISY[6:12]) * gaps
    scales = np.ones(90) if sigma is None else sigma.ravel()
    design = ts.khatri_rao(*result.factors[1:]) / scales[:, None]
    for scores, sample in zip(result.transform(new), new.reshape(6, -1) / scales, strict=True):
        seen = ~np.isnan(sample)
        expected, *_ = (nnls if nonnegative == [0] else np.linalg.lstsq)(design[seen], sample[seen])
        np.testing.assert_allclose(scores, expected, atol=1e-8)


def test_scores_of_counts_have_the_greatest_likelihood():
    result = ts.decompose(COUNTS, 3, loss="poisson")
    new = (
        np.random.default_rng(1).poisson(RATES[:6] * [[[1]], [[0.02]], [[0]], [[100]], [[1]], [[0.1]]]) * GAPS
    )
    design = ts.khatri_rao(*result.factors[1:])
    for scores, sample in zip(result.transform(new), new.reshape(6, -1), strict=True):

        def loss(x, sample=sample):
            return np.nansum(design @ x + 0 * sample - xlogy(sample, design @ x))

        best = minimize(loss, np.full(3, 1 + np.nanmean(sample)), bounds=[(1e-10, None)] * 3, tol=1e-14)
        assert scores.min() >= 0
        assert loss(scores) <= best.fun + 1e-7


def test_a_robust_fit_scores_spoilt_samples_as_clean_ones():
    result = ts.decompose(NOISY[6:], 3, loss="robust")
    spoilt = NOISY[:6] + 500 * (np.random.default_rng(1).random((6, 9, 10)) < 0.05)
    np.testing.assert_allclose(result.transform(spoilt), result.transform(NOISY[:6]), atol=0.2)


@pytest.mark.parametrize("mode", [0, 1, -1])
def test_any_mode_and_a_single_slice(mode):
    result = ts.decompose(NOISY.astype(np.float32), 3)
    scores = result.transform(NOISY.take(2, axis=mode), mode)
    assert (scores.shape, scores.dtype) == ((1, 3), np.float32)
    np.testing.assert_allclose(scores[0], result.factors[mode][2] * result.weights, rtol=1e-3)


def test_scores_that_the_entries_do_not_determine_are_nan():
    new = NOISY[:3].copy()
    new[0], new[1, 1:], new[1, 0, 2:], new[2, 4] = np.nan, np.nan, np.nan, np.nan
    with pytest.warns(UserWarning, match="2 new slices"):
        scores = ts.decompose(NOISY, 3).transform(new)
    assert np.isnan(scores).all(axis=1).tolist() == [True, True, False]


def test_bad_slices_name_the_cure():
    plain, weighted = ts.decompose(NOISY, 3), ts.decompose(NOISY, 3, sigma=1 + np.abs(NOISY))
    for call, message in [
        (lambda: plain.transform(NOISY[:, :5]), r"give the shape \(n, 9, 10\)"),
        (lambda: plain.transform(NOISY, 3), "from 0 to 2"),
        (lambda: plain.transform(1j * NOISY), "complex"),
        (lambda: plain.influence(0, NOISY[:2], sigma=0.1), "other units"),
        (lambda: ts.decompose(NOISY, 3, sigma=np.arange(1, 11)).influence(2, NOISY), "noise of its own"),
        (lambda: weighted.transform(NOISY[:2]), "as the argument sigma"),
        (lambda: ts.decompose(COUNTS, 3, loss="poisson").transform(-COUNTS), "needs counts"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_residuals_and_leverages_are_those_of_the_textbook():
    tensor = np.where(np.random.default_rng(1).random(NOISY.shape) < 0.1, np.nan, NOISY)
    result = ts.decompose(tensor, 3)
    influence, factor = result.influence(1), result.factors[1]
    np.testing.assert_allclose(
        influence.residuals**2, np.nanmean((tensor - result.to_tensor()) ** 2, axis=(0, 2))
    )
    np.testing.assert_allclose(influence.leverages, np.diag(factor @ np.linalg.pinv(factor)))
    joined = np.vstack([influence.scores, result.transform(tensor[:, :1], 1)])
    assert result.influence(1, tensor[:, :1]).leverages[0] == pytest.approx(
        (joined @ np.linalg.pinv(joined))[-1, -1]
    )


@pytest.mark.parametrize(("tensor", "loss"), [(NOISY, "squared"), (NOISY, "robust"), (COUNTS, "poisson")])
def test_a_foreign_and_an_extreme_sample_stand_out(tensor, loss):
    assert not ts.decompose(tensor, 3, loss=loss).influence().unusual.any()
    rng, tensor = np.random.default_rng(2), tensor.copy()
    extreme = ts.Model(np.array([25.0, 0, 0]), [np.ones((1, 3)), *TRUTH.factors[1:]]).to_tensor()[0]
    tensor[3] = tensor[3, ::-1] if loss == "poisson" else tensor[3] + rng.normal(0, 0.3, (9, 10))
    tensor[5] = rng.poisson(extreme) if loss == "poisson" else rng.normal(extreme, 0.1)
    fitted = ts.decompose(tensor, 3, loss=loss).influence()
    new = ts.decompose(tensor[8:], 3, loss=loss).influence(0, tensor[:8])
    for influence in (fitted, new):
        assert np.flatnonzero(influence.unusual).tolist() == [3, 5]
        assert influence.residuals[3] > influence.residual_limit
        assert influence.leverages[5] > influence.leverage_limit
    assert [text.get_text() for text in ts.plot.influence(fitted).texts] in (["3", "5"], ["5", "3"])


def test_an_exact_fit_has_no_residual_and_still_sees_a_stranger():
    result = ts.decompose(RATES)
    assert not result.influence().residuals.any()
    assert result.influence(0, np.stack([RATES[0], NOISY[0]])).unusual.tolist() == [False, True]
