import math

import numpy as np
import pytest
import scipy.stats

from tensorsmooth._base.statistics import (
    Estimate,
    clopper_pearson,
    fit_exponent,
    log_error,
    quantile_interval,
)


@pytest.mark.parametrize("count", [12, 100, 1001])
@pytest.mark.parametrize("level", [0.3, 0.5, 0.7])
def test_a_quantiles_interval_is_the_shortest_with_each_tail_below_its_share(count, level):
    samples = np.random.default_rng(count).permutation(count) + 1  # each sample equals its own rank
    estimate, below = quantile_interval(samples, level, confidence=0.9), scipy.stats.binom(count, level)
    assert estimate.value == np.quantile(samples, level)
    assert below.cdf(estimate.low - 1) <= 0.05 < below.cdf(estimate.low)
    assert below.sf(estimate.high - 1) <= 0.05 < below.sf(estimate.high - 2)


def test_too_few_or_censored_samples_give_open_ends():
    few = quantile_interval([1, 2, 3], 0.5)
    assert (few.low, few.value, few.high) == (-math.inf, 2, math.inf)
    assert quantile_interval([1, math.inf, math.inf], 0.9).value == math.inf
    assert quantile_interval([1, 2, 3], 0.5, confidence=0.75).low == 1  # three samples are just enough
    assert quantile_interval([math.inf] * 20, 0.5).low == math.inf


@pytest.mark.parametrize("events", [0, 1, 17, 40])
def test_clopper_pearson_has_the_beta_distributions_quantiles_as_ends(events):
    estimate = clopper_pearson(events, 40, confidence=0.99)
    low = scipy.stats.beta.ppf(0.005, events, 41 - events) if events else 0
    high = scipy.stats.beta.ppf(0.995, events + 1, 40 - events) if events < 40 else 1
    assert (estimate.low, estimate.high) == pytest.approx((low, high))


def test_exponent_matches_scipy():
    x, y = np.array([1, 2, 5, 9, 20]), np.array([3, 1.4, 0.7, 0.3, 0.16])
    expected = scipy.stats.linregress(np.log(x), np.log(y))
    estimate = fit_exponent(x, y)
    assert estimate.value == pytest.approx(expected.slope)
    assert estimate.high - estimate.value == pytest.approx(scipy.stats.t(3).ppf(0.975) * expected.stderr)
    assert fit_exponent(x[:2], y[:2]).high == math.inf


@pytest.mark.parametrize("x", [[1, 10], [1, 3, 10, 30]])
def test_exponents_of_medians_are_covered_at_about_the_stated_rate(x):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        medians = [quantile_interval(value**2 * rng.exponential(size=100), 0.5) for value in x]
        covered += 2 in fit_exponent(
            x, [m.value for m in medians], log_errors=[log_error(m) for m in medians]
        )
    assert 0.93 <= covered / 300 < 1


def test_a_curved_law_widens_the_interval():
    estimate = fit_exponent([1, 10, 100], [1, 10, 1000], log_errors=[1e-6] * 3)
    assert estimate.high - estimate.low > 0.5
    assert log_error(Estimate(1, 0, 2, 0.95)) == math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: quantile_interval([1, math.nan], 0.5), "NaN"),
        (lambda: quantile_interval([1], 50), "level is 50"),
        (lambda: clopper_pearson(1, 2, confidence=95), "confidence is 95"),
        (lambda: clopper_pearson(3, 2), "events is 3"),
        (lambda: fit_exponent([1, 2], [1, 0]), "y has no logarithm"),
        (lambda: fit_exponent([2, 2], [1, 3]), "two"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
