"""Estimates with confidence intervals: quantiles, probabilities and power-law exponents."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.checks import as_count, as_nonnegative
from tensorsmooth._base.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """A `value` with its two-sided interval from `low` to `high`, at the level `confidence`."""

    value: float
    low: float
    high: float
    confidence: float

    def __float__(self) -> float:
        return self.value

    def __contains__(self, number: float) -> bool:
        return self.low <= number <= self.high

    def summary(self) -> str:
        return f"{self.value:.4g} ({100 * self.confidence:g}% interval {self.low:.4g} to {self.high:.4g})"


def as_probability(value: Any, name: str) -> float:
    """`value` as a float strictly between 0 and 1."""
    number = as_nonnegative(value, name, allow_zero=False)
    if number >= 1:
        raise ValueError(f"{name} is {value}; give a fraction between 0 and 1, such as 0.95")
    return number


def _tail(confidence: float) -> float:
    """The probability that a two-sided interval leaves on each side."""
    return (1 - as_probability(confidence, "confidence")) / 2


def quantile_interval(samples: Any, level: float, *, confidence: float = 0.95) -> Estimate:
    """A quantile of the samples, with an interval that is valid for any distribution.

    Both ends of the interval are samples. An end is infinite if there are too few samples to bound it.

    >>> quantile_interval(range(1, 101), 0.5)
    50.5 (95% interval 40 to 61)
    """
    from scipy.stats import quantile_test

    level, confidence = as_probability(level, "level"), as_probability(confidence, "confidence")
    draws = np.asarray(samples, dtype=float).ravel()
    if draws.size == 0 or np.isnan(draws).any():
        raise ValueError("samples is empty or holds NaN; give at least one number, and only numbers")
    # SciPy widens the lower end where its tail meets the level exactly. A slightly lower level avoids that.
    low, high = quantile_test(draws, p=level).confidence_interval(confidence * (1 - 1e-14))
    low, high = -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
    # A run that was stopped before it finished counts as infinite, and infinity cannot be interpolated.
    value = np.quantile(draws, level, method="linear" if np.isfinite(draws).all() else "inverted_cdf")
    return Estimate(float(value), float(low), float(high), confidence)


def clopper_pearson(events: int, trials: int, *, confidence: float = 0.95) -> Estimate:
    """A probability from a count of events, with its exact binomial interval.

    >>> clopper_pearson(0, 100)
    0 (95% interval 0 to 0.03622)
    """
    from scipy.stats import binomtest

    events, trials = as_count(events, "events", minimum=0), as_count(trials, "trials")
    if events > trials:
        raise ValueError(f"events is {events}, in only {trials} trials; give the count of events first")
    # Only the interval is used. Testing the observed frequency spares SciPy the search for a p-value.
    test = binomtest(events, trials, p=events / trials)
    low, high = test.proportion_ci(as_probability(confidence, "confidence"), method="exact")
    return Estimate(events / trials, float(low), float(high), confidence)


def log_error(estimate: Estimate) -> float:
    """The standard error of an estimate's logarithm, worked out from the width of its interval."""
    from scipy.special import ndtri

    if estimate.low <= 0:
        return math.inf
    return math.log(estimate.high / estimate.low) / (-2 * float(ndtri(_tail(estimate.confidence))))


def fit_exponent(x: Any, y: Any, *, log_errors: Any = None, confidence: float = 0.95) -> Estimate:
    """The exponent a of y = c·xᵃ, by least squares on the logarithms.

    The interval is Student's, from the scatter about the fitted line, and is infinite for two points.
    If `log_errors` gives the standard error of each log y, the interval comes from those errors or from
    the scatter, whichever is larger. Data that does not follow a power law thus gets a wide interval.

    >>> fit_exponent([1, 2, 4, 8], [1.0, 4.1, 15.8, 64.5])
    1.998 (95% interval 1.945 to 2.051)
    """
    from scipy.special import ndtri, stdtrit

    log_y, log_x = _logarithm(y, "y"), _logarithm(x, "x")
    if len(set(log_x)) < 2:
        raise ValueError("x has one value, which gives no exponent; give at least two")
    centred, spare = log_x - log_x.mean(), len(log_y) - 2
    weights = centred / (centred @ centred)
    exponent = float(weights @ log_y)
    scatter = np.linalg.norm(log_y - log_y.mean() - exponent * centred) / math.sqrt(max(spare, 1))
    error = float(scatter * np.linalg.norm(weights))
    if log_errors is not None and np.isfinite(log_errors).all():
        width = -ndtri(_tail(confidence)) * max(error, float(np.linalg.norm(weights * log_errors)))
    else:
        width = -stdtrit(spare, _tail(confidence)) * error if spare else math.inf
    return Estimate(exponent, exponent - float(width), exponent + float(width), confidence)


def _logarithm(values: Any, name: str) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if array.ndim != 1 or not np.all((array > 0) & np.isfinite(array)):
        raise ValueError(f"{name} has no logarithm; give a list of finite values above 0")
    return np.log(array)
