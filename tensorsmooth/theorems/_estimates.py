"""Statistics with intervals so wide that a true claim is almost never reported as violated."""

import math
from typing import Any

import numpy as np

from tensorsmooth._base.statistics import (
    Estimate,
    clopper_pearson,
    fit_exponent,
    log_error,
    quantile_interval,
)
from tensorsmooth.theorems._chart import Curve

CONFIDENCE = 1 - 1e-6
"""The level of every interval. A run of all claims makes about a hundred."""


def probability(events: Any) -> Estimate:
    """The frequency of True among independent trials, with its exact (Clopper-Pearson) interval.

    Examples
    --------
    >>> probability([True] * 30 + [False] * 70)
    0.3 (99.9999% interval 0.1147 to 0.5474)
    """
    happened = np.asarray(events)
    if happened.dtype != bool or happened.size == 0:
        raise TypeError("events must hold True or False for each trial; give a comparison such as draws < t")
    return clopper_pearson(int(happened.sum()), happened.size, confidence=CONFIDENCE)


def median(samples: Any) -> Estimate:
    """The median of independent draws, with a distribution-free interval, which needs at least 21 draws.

    Examples
    --------
    >>> median(range(1, 101))
    50.5 (99.9999% interval 26 to 75)
    """
    return quantile_interval(samples, 0.5, confidence=CONFIDENCE)


def exponent(curve: Curve) -> Estimate:
    """The exponent a of y = c·xᵃ between a curve's least and greatest x, from the intervals there.

    It has no interval, and so decides nothing, where either end may be zero or infinite.

    Examples
    --------
    >>> round(exponent(Curve("area", [1, 2, 10], [1, 4, 100])).value, 9)
    2.0
    """
    ends = [int(np.argmin(curve.x)), int(np.argmax(curve.x))]
    points = [curve.y[end] for end in ends]
    if not all(point.low > 0 and point.high < math.inf for point in points):
        return Estimate(math.nan, -math.inf, math.inf, CONFIDENCE)
    errors = [log_error(point) if point.low < point.high else 0.0 for point in points]
    x, y = [curve.x[end] for end in ends], [point.value for point in points]
    return fit_exponent(x, y, log_errors=errors, confidence=CONFIDENCE)


def largest_ratio(curve: Curve, bound: Curve) -> Estimate:
    """The greatest ratio of a curve to a positive bound that is given at the same x.

    Examples
    --------
    >>> largest_ratio(Curve("steps", [1, 2], [1, 6]), Curve("bound", [1, 2], [2, 8])).value
    0.75
    """
    return _extreme_ratio(curve, bound, np.max)


def least_ratio(curve: Curve, bound: Curve) -> Estimate:
    """The least ratio of a curve to a positive bound that is given at the same x.

    Examples
    --------
    >>> least_ratio(Curve("steps", [1, 2], [1, 6]), Curve("bound", [1, 2], [2, 8])).value
    0.5
    """
    return _extreme_ratio(curve, bound, np.min)


def _extreme_ratio(curve: Curve, bound: Curve, extreme: Any) -> Estimate:
    limits = np.array([point.value for point in bound.y])
    if curve.x != bound.x or not np.all(limits > 0):
        raise ValueError(f"bound must be above 0 at each x of the curve {curve.label!r}; give it at those x")
    ratios = np.array([(point.value, point.low, point.high) for point in curve.y]) / limits[:, None]
    value, low, high = extreme(ratios, axis=0).tolist()
    return Estimate(value, low, high, CONFIDENCE)
