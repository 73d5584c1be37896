"""The smoothing model, and Theorem 2 on the least singular value of a Khatri-Rao product."""

import functools
import math
from typing import Any

import numpy as np
from scipy.special import chdtr

from tensorsmooth._base.statistics import Estimate
from tensorsmooth.conditioning import sigma_min
from tensorsmooth.multilinear import khatri_rao
from tensorsmooth.smoothing import base_points, planted, smooth, smoothed_projection
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import Check, at_least, at_most, control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._estimates import CONFIDENCE, exponent, largest_ratio, median, probability
from tensorsmooth.theorems._families._common import Counts, Rng, Scales, almost_surely, vanishes
from tensorsmooth.theorems._families._products import FEWEST_FOR_MEDIAN, most_terms, smoothed
from tensorsmooth.theorems._recovery import recoveries

_CONSTANT = 0.05  # stands in for the constant that Theorem 2 leaves open


@claim(
    "two-bases-dependence",
    source="Lecture, eq. (6)",
    statement="For two orthonormal bases, the 2d vectors vec(u⊗u) are dependent: each basis sums to vec(I).",
    least={"dimension": 3},
)
def two_bases_dependence(rng: Rng, dimension: int = 6) -> Findings:
    d = dimension
    bases, skewed = base_points("two-bases", d, 2 * d, rng=rng), base_points("random", d, 2 * d, rng=rng)
    signs, products = np.repeat([1, -1], d), khatri_rao(bases, bases)
    yield vanishes("the first basis's sum minus the second's", products @ signs)
    yield equal("rank of the 2d products", int(np.linalg.matrix_rank(products)), 2 * d - 1)
    yield vanishes("σ_min of the products", sigma_min(bases, bases))
    yield control(vanishes("bases that are not orthogonal", khatri_rao(skewed, skewed) @ signs))
    unsmoothed = recoveries((d,) * 5, 2 * d, 10, base="two-bases", rho=0, rng=rng)
    yield control(almost_surely("share recovered by Jennrich's algorithm at order 5", unsmoothed))


@claim(
    "smoothing-repairs-two-bases",
    source="Lecture, text after eq. (6)",
    kind="asymptotic",
    statement="For d ≥ 3, any ρ > 0 makes the 2d products of two orthonormal bases independent, with σ_min "
    "of order ρ, whether the two factors share their noise or not.",
    quick={"trials": 200},
    least={"dimension": 3},
)
def smoothing_repairs_two_bases(
    rng: Rng, dimension: int = 10, rhos: Scales = (1e-6, 1e-4, 1e-2), trials: int = 4000
) -> Findings:
    d, curves = dimension, []
    draw = functools.partial(smoothed, "two-bases", d, 2 * d, trials=trials, rng=rng)
    for label, shared in (("independent noise", False), ("shared noise", True)):
        curves.append(Curve(label, rhos, [median(draw(rho=rho, shared=shared).samples) for rho in rhos]))
        yield equal(f"{label}: exponent of σ_min in ρ", exponent(curves[-1]), 1, tolerance=0.02)

    def repaired(label: str, value: Estimate | float) -> Check:
        return at_least(label, value, 0.01 * min(rhos))

    yield repaired("median σ_min at the least ρ, against ρ/100", curves[0].y[int(np.argmin(rhos))])
    yield control(repaired("ρ = 0", median(draw(rho=0).samples)))
    halves = np.hsplit(smooth(base_points("two-bases", d, 2 * d, rng=rng), max(rhos), rng=rng), 2)
    turned = np.hstack([np.linalg.qr(half).Q for half in halves])
    yield control(repaired("each basis turned as a whole", float(sigma_min(turned, turned))))
    yield chart("smoothing ρ", "median σ_min", *curves, Curve("ρ", rhos, rhos, role="bound"))


def _distance_from_chi_square(squares: np.ndarray, freedom: int) -> Estimate:
    """The Kolmogorov-Smirnov distance, in the band of the Dvoretzky-Kiefer-Wolfowitz inequality."""
    levels, count = chdtr(freedom, np.sort(squares)), len(squares)
    distance = float(np.abs(levels - (np.arange(count) + 0.5) / count).max() + 0.5 / count)
    band = math.sqrt(math.log(2 / (1 - CONFIDENCE)) / (2 * count))
    return Estimate(distance, max(0.0, distance - band), min(1.0, distance + band), CONFIDENCE)


@claim(
    "smoothing-scale",
    source="Lecture, the model's steps 1 to 4, and eqs. (12) and (13)",
    statement="Ũ = U + (ρ/√d) G and Ṽ = V + (ρ/√d) H, with G and H independent Gaussian matrices. So d‖ũ - "
    "u‖²/ρ² is chi-square with d degrees of freedom.",
    correction="Both equations print an undefined δ for d, and eq. (13) prints U for V.",
    quick={"trials": 50_000},
    least={"dimension": 2},
)
def smoothing_scale(rng: Rng, dimension: int = 6, rho: float = 0.3, trials: int = 200_000) -> Findings:
    d, points = dimension, base_points("random", dimension, trials, rng=rng)

    def is_chi_square(label: str, lengths: np.ndarray) -> Check:
        return equal(label, _distance_from_chi_square(d * lengths**2 / rho**2, d), 0, resolution=0.02)

    def moves(size: float) -> np.ndarray:
        return np.linalg.norm(smooth(points, size, rng=rng) - points, axis=0)

    estimator = smoothed_projection(np.eye(d), np.zeros(d), rho=rho, trials=trials, rng=rng, progress=False)
    yield is_chi_square("smooth: Kolmogorov-Smirnov distance from chi-square", moves(rho))
    yield is_chi_square("the same, in the Monte Carlo estimators", estimator.samples)
    u, v = (base_points("random", d, d, rng=rng) for _ in range(2))
    _, (_, (_, tilde_v)) = planted((d, d), d, base=[u, v], rho=1e-12, rng=rng)
    yield vanishes("Ṽ - V as ρ tends to 0", tilde_v - v)
    yield printed(vanishes("the same, with Ṽ = U + noise", smooth(u, 1e-12, rng=rng) - v))
    yield control(is_chi_square("noise without its 1/√d", moves(rho * math.sqrt(d))))


def _sigma_min_law(p: int, d: int, dimensions: Counts, rhos: Scales, trials: int, rng: Rng) -> Findings:
    """σ_min ≥ c (ρ/d)ᵖ for p factors: its exponents and its constant."""
    draw = functools.partial(smoothed, factors=p, trials=trials, rng=rng)
    rho, in_rho = max(rhos), []
    for base in ("zero", "equal"):
        medians = [median(draw(base, d, most_terms(d, p), rho=size).samples) for size in rhos]
        in_rho.append(Curve(f"{base} base points", rhos, medians))
        yield equal(f"{base} base points: exponent in ρ", exponent(in_rho[-1]), p, tolerance=0.05)
    # At half the full rank, the rounding of k does not hide the exponent in d.
    medians = [median(draw("zero", size, size**p // 2, rho=rho).samples) for size in dimensions]
    in_d = Curve("zero base points", dimensions, medians)
    yield at_least("zero base points: exponent in d", exponent(in_d), -p)

    def constant(label: str, base: str, rank: int, **options: Any) -> Check:
        return at_least(
            label, median(draw(base, d, rank, rho=rho, **options).samples / (rho / d) ** p), _CONSTANT
        )

    for base in ("zero", "equal", "two-bases"):
        yield constant(f"{base}, k = {most_terms(d, p)}: median σ_min over (ρ/d)^{p}", base, most_terms(d, p))
    yield control(constant("shared noise", "zero", most_terms(d, p), shared=True, trials=FEWEST_FOR_MEDIAN))
    yield control(constant(f"k = {d**p + 1}", "zero", d**p + 1, trials=FEWEST_FOR_MEDIAN))
    law = f"{_CONSTANT} (ρ/d)^{p}"
    scale = Curve(law, rhos, [_CONSTANT * (size / d) ** p for size in rhos], role="bound")
    yield chart("smoothing ρ", f"median σ_min, k = {most_terms(d, p)}", *in_rho, scale)
    scale = Curve(law, dimensions, [_CONSTANT * (rho / size) ** p for size in dimensions], role="bound")
    yield chart("dimension d", "median σ_min, at half the full rank", in_d, scale)


@claim(
    "khatri-rao-sigma-min",
    source="Lecture, Theorem 2",
    kind="asymptotic",
    statement="For any base points, independent noise and k ≤ 0.99 d², σ_min(Ũ⊙Ṽ) ≥ c ρ²/d² with high "
    "probability. Zero and equal base points attain the ρ²; the 1/d² is loose.",
    quick={"dimension": 6, "dimensions": (4, 8, 12), "trials": 800},
    least={"dimension": 3, "dimensions": 3},
)
def khatri_rao_sigma_min(
    rng: Rng,
    dimension: int = 10,
    dimensions: Counts = (4, 8, 14, 20),
    rhos: Scales = (1e-4, 1e-3, 1e-2),
    trials: int = 3000,
) -> Findings:
    yield from _sigma_min_law(2, dimension, dimensions, rhos, trials, rng)
    # Exponents cannot catch a wrong constant factor. This empirical law can; it is modelled on the least
    # singular value 1 - √(k/n) of a Gaussian matrix.
    rank = dimension**2 // 2
    samples = smoothed("zero", dimension, rank, rho=1, trials=trials, rng=rng).samples
    constant = median(samples / (1 - math.sqrt(rank - 1) / dimension))
    yield equal("zero base points: median σ_min over ρ²(1 - √(k-1)/d)", constant, 0.8, tolerance=0.25)


def _lower_tail(d: int, rank: int, trials: int, rng: Rng) -> Curve:
    pilot = np.median(smoothed("zero", d, rank, rho=1, trials=200, rng=rng).samples)
    samples = smoothed("zero", d, rank, rho=1, trials=trials, rng=rng).samples
    thresholds = pilot * np.geomspace(0.1, 0.4, 3)
    return Curve(f"d = {d}, k = {rank}", thresholds, [probability(samples < t) for t in thresholds])


@claim(
    "khatri-rao-failure-probability",
    source="Lecture, Theorem 2",
    kind="asymptotic",
    statement="The bound c ρ²/d² fails with probability at most k exp(-c'd). At k = d²/2, c = c' = 1 will "
    "do; at 0.99 d², c must be smaller. Near the full rank, P[σ_min < t] is of order t^(d² - k + 1).",
    quick={"dimensions": (4, 5, 6), "trials": 10_000},
    least={"dimensions": 4},
)
def khatri_rao_failure_probability(
    rng: Rng, dimensions: Counts = (4, 5, 6, 7, 8), trials: int = 100_000
) -> Findings:
    def failure(d: int, rank: int, count: int) -> Estimate:
        return probability(smoothed("zero", d, rank, rho=1, trials=count, rng=rng).samples < 1 / d**2)

    failures = Curve("k = d²/2", dimensions, [failure(d, d**2 // 2, trials) for d in dimensions])
    bound = Curve("k exp(-d)", dimensions, [d**2 // 2 * math.exp(-d) for d in dimensions], role="bound")
    yield at_most("P[σ_min < ρ²/d²] over k exp(-d)", largest_ratio(failures, bound), 1)
    yield control(at_most("c = 1 at d = 6, k = 35", failure(6, 35, 300), 35 * math.exp(-6)))
    yield chart("dimension d", "P[σ_min < ρ²/d²]", failures, bound, log="y")
    square, tall = _lower_tail(4, 16, trials, rng), _lower_tail(4, 15, 2 * trials, rng)
    yield equal("exponent of the lower tail at k = d²", exponent(square), 1, tolerance=0.2)
    yield equal("exponent of the lower tail at k = d² - 1", exponent(tall), 2, tolerance=0.2)
    yield control(equal("the exponent 2 at k = d²", exponent(square), 2, tolerance=0.2))
    yield chart("threshold t, at ρ = 1", "P[σ_min < t]", square, tall)


@claim(
    "khatri-rao-higher-order",
    source="Lecture, footnote 2",
    kind="asymptotic",
    statement="With p independently smoothed factors and k ≤ 0.99 dᵖ, σ_min ≥ ρᵖ/poly(d).",
    quick={"dimension": 3, "dimensions": (3, 4, 5), "trials": 800},
    least={"dimension": 3, "dimensions": 2, "factors": 2},
)
def khatri_rao_higher_order(
    rng: Rng,
    factors: int = 3,
    dimension: int = 4,
    dimensions: Counts = (3, 4, 6, 7),
    rhos: Scales = (1e-3, 1e-2, 1e-1),
    trials: int = 1500,
) -> Findings:
    return _sigma_min_law(factors, dimension, dimensions, rhos, trials, rng)
