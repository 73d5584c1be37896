"""Tail bounds for sums of squared Gaussians, against the exact distribution."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import chdtr, chdtrc, chndtr, lambertw

from tensorsmooth import lp
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import at_most, control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._estimates import probability
from tensorsmooth.theorems._families._common import Rng


def _worst(tail: Callable, log_bound: Callable, dimensions: Any, ratios: Any) -> float:
    """The largest ratio of a tail probability to its bound, at the thresholds ratio·d. Underflow counts as
    0."""
    d, ratio = np.meshgrid(dimensions, ratios)
    with np.errstate(divide="ignore", over="ignore"):
        return float(np.exp((np.log(tail(d, ratio * d)) - log_bound(d, ratio)).max()))


def _chernoff(d: Any, ratio: Any) -> Any:
    return d / 2 * (1 - ratio + np.log(ratio))


@claim(
    "chi-square-chernoff",
    source="Blum and Dunagan, Facts 5.1 and A.1",
    statement="For r ≥ 1, P[χ²_d ≥ rd] ≤ exp((d/2)(1 - r + ln r)), and the exponent is sharp as d grows. "
    "For r < 1 the same expression bounds the lower tail.",
    correction="The condition r ≥ 1 is missing.",
)
def chi_square_chernoff(rng: Rng, largest_dimension: int = 250) -> Findings:
    ds = np.arange(1, largest_dimension + 1)
    above, below = np.geomspace(1, 30, 100), np.geomspace(0.01, 1, 100)
    yield at_most("upper tail over the bound, r from 1 to 30", _worst(chdtrc, _chernoff, ds, above), 1)
    yield at_most("lower tail over the bound, r from 0.01 to 1", _worst(chdtr, _chernoff, ds, below), 1)
    sharpness = math.log(chdtrc(2000, 4000)) / _chernoff(2000, 2)
    yield equal("ratio of the logarithms at d = 2000, r = 2", sharpness, 1, tolerance=0.02)
    yield printed(at_most("upper tail at d = 10, r = 0.1", chdtrc(10, 1), math.exp(_chernoff(10, 0.1))))
    doubled = _worst(lambda d, x: chdtrc(d, x / 2), _chernoff, 10, 4)
    yield control(at_most("twice the variance, d = 10, r = 4: tail over the bound", doubled, 1))
    ratios = np.geomspace(0.1, 6, 30)
    bound = Curve("the printed bound", ratios, np.exp(_chernoff(10, ratios)), role="bound")
    yield chart("r", "P[χ² ≥ rd] at d = 10", Curve("exact", ratios, chdtrc(10, 10 * ratios)), bound)


def _quarter(d: Any, ratio: Any) -> Any:
    return -ratio * d / 4


@claim(
    "chi-square-upper-simple",
    source="Blum and Dunagan, Facts A.2 and D.2, first inequality",
    statement="P[χ²_d ≥ cd] ≤ exp(-cd/4) in every dimension if c ≥ 5.3567, the larger root of c/2 = 1 + ln "
    "c. No smaller c works for all d.",
    correction="It is printed for every c.",
    least={"largest_dimension": 100},
)
def chi_square_upper_simple(rng: Rng, largest_dimension: int = 250) -> Findings:
    ds, root = np.arange(1, largest_dimension + 1), -2 * lambertw(-0.5 / math.e, -1).real
    yield equal("the root", root, 5.3567, tolerance=1e-4)
    yield at_most(
        "tail over the bound, c from the root to 30", _worst(chdtrc, _quarter, ds, np.linspace(root, 30)), 1
    )
    for d, c in ((10, 1), (20, 2)):
        yield printed(at_most(f"tail at d = {d}, c = {c}", chdtrc(d, c * d), math.exp(_quarter(d, c))))
    yield control(
        at_most("c = 5, just below the root: tail over the bound", _worst(chdtrc, _quarter, ds, 5), 1)
    )
    shown = range(5, 151, 5)
    curves = [
        Curve(f"c = {c:.5g}", shown, [_worst(chdtrc, _quarter, d, c) for d in shown], role=role)
        for c, role in ((root, "measured"), (5, "control"))
    ]
    yield chart(
        "dimension d", "tail over the bound", *curves, Curve("1", [5, 150], [1, 1], role="bound"), log="y"
    )


@claim(
    "chi-square-lower-simple",
    source="Blum and Dunagan, Facts A.2 and D.2, second inequality",
    statement="P[χ²_d ≤ cd] ≤ (3c)^(d/2) for every c > 0, and 3 can be lowered to e.",
)
def chi_square_lower_simple(rng: Rng, largest_dimension: int = 250) -> Findings:
    def worst(constant: float, dimensions: Any, ratios: Any) -> float:
        return _worst(chdtr, lambda d, ratio: d / 2 * np.log(constant * ratio), dimensions, ratios)

    ds, ratios = np.arange(1, largest_dimension + 1), np.geomspace(1e-3, 1, 100)
    yield at_most("tail over the bound", worst(3, ds, ratios), 1)
    yield at_most("the same, with e in place of 3", worst(math.e, ds, ratios), 1)
    yield control(at_most("2.5 in place of 3, at d = 100, c = 0.01", worst(2.5, 100, 0.01), 1))
    shown = range(5, 151, 5)
    curves = [
        Curve(f"constant {name}", shown, [worst(constant, d, 0.01) for d in shown], role=role)
        for name, constant, role in (("3", 3, "measured"), ("e", math.e, "measured"), ("2.5", 2.5, "control"))
    ]
    one = Curve("1", [5, 150], [1, 1], role="bound")
    yield chart("dimension d", "tail over the bound, at c = 0.01", *curves, one, log="y")


def _long_row(d: Any, variance: Any, kappa: Any) -> Any:
    """P[‖(ã, b)‖ ≥ κ + 2] for ‖a‖ = |b| = 1, from the non-central chi-square distribution."""
    return 1 - chndtr(((kappa + 2) ** 2 - 1) / variance, d, 1 / variance)


@claim(
    "row-norm-tail",
    source="Blum and Dunagan, text after Fact 5.1",
    statement="If ‖aᵢ‖ ≤ 1, σ² ≤ 1/(2d) and κ ≥ 1, a perturbed row has length at least κ + 2 with "
    "probability at most exp(-κ²/4). The bound is far from tight.",
    quick={"trials": 20_000},
)
def row_norm_tail(rng: Rng, largest_dimension: int = 30, trials: int = 1_000_000) -> Findings:
    kappas, ds = np.linspace(1, 4, 13), np.arange(1, largest_dimension + 1)[:, None]
    bounds, tails = np.exp(-(kappas**2) / 4), _long_row(ds, 1 / (2 * ds), kappas)
    lengths = np.hypot(lp.perturb(np.ones((trials, 1)), math.sqrt(1 / 2), rng=rng), 1)
    yield at_most("exact tail over the bound", (tails / bounds).max(), 1)
    yield equal("frequency from perturb, at d = 1, κ = 1", probability(lengths >= 3), tails[0, 0])
    yield control(
        at_most("σ = 1, d = 100: tail over the bound", (_long_row(100, 1, kappas) / bounds).max(), 1)
    )
    bound = Curve("exp(-κ²/4)", kappas, bounds, role="bound")
    yield chart("κ", "P[length ≥ κ + 2]", Curve("d = 1, the worst", kappas, tails[0]), bound, log="y")
