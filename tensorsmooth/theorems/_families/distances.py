"""The reduction of σ_min to the distance of one product from a subspace."""

import functools
import math

import numpy as np
from scipy.linalg import null_space

from tensorsmooth._base.statistics import Estimate, quantile_interval
from tensorsmooth.conditioning import leave_one_out_distances, project, sigma_min
from tensorsmooth.multilinear import khatri_rao
from tensorsmooth.smoothing import base_points, smooth, smoothed_projection
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import Check, at_least, at_most, control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._estimates import CONFIDENCE, exponent, least_ratio, median, probability
from tensorsmooth.theorems._families._common import ROUNDING, Counts, Rng, vanishes
from tensorsmooth.theorems._families._products import FEWEST_FOR_MEDIAN, most_terms, smoothed


def _least_squares_distances(matrix: np.ndarray) -> np.ndarray:
    distances = []
    for index, column in enumerate(matrix.T):
        others = np.delete(matrix, index, axis=1)
        distances.append(np.linalg.norm(column - others @ np.linalg.lstsq(others, column)[0]))
    return np.array(distances)


@claim(
    "leave-one-out",
    source="Lecture, eqs. (14) to (21)",
    statement="Let L be the least distance of a column of M from the span of the other k - 1. Then L/√k ≤ "
    "σ_min(M) ≤ L, because each column's distance times |uᵢ| is at most ‖Mu‖.",
    quick={"columns": 8, "trials": 50},
    least={"columns": 2},
)
def leave_one_out(rng: Rng, columns: int = 16, trials: int = 1000) -> Findings:
    k = columns

    def ratio(matrix: np.ndarray) -> float:
        return float(sigma_min(matrix) / _least_squares_distances(matrix).min())

    ratios, steps, errors = [], [], []
    for _ in range(trials):
        matrix, u = rng.standard_normal((k + 2, k)) * rng.uniform(0.1, 1, k), rng.standard_normal(k)
        distances = _least_squares_distances(matrix)
        ratios.append(sigma_min(matrix) / distances.min())
        steps.append((distances * np.abs(u)).max() / np.linalg.norm(matrix @ u))
        errors.append(leave_one_out_distances(matrix) - distances)
    gaps = np.geomspace(1e-3, 1, 10)
    nearly_dependent = Curve(
        "M = I - (1 - ε) 11ᵀ/k", gaps, [ratio(np.eye(k) - (1 - gap) / k) for gap in gaps]
    )
    tightest = nearly_dependent.y[0].value
    yield at_least("random matrices: least σ_min √k/L", min(ratios) * math.sqrt(k), 1, tolerance=ROUNDING)
    yield at_most("random matrices: largest σ_min/L", max(ratios), 1, tolerance=ROUNDING)
    yield at_most("largest distance times |uᵢ|, over ‖Mu‖", max(steps), 1, tolerance=ROUNDING)
    yield equal("nearly dependent columns: σ_min √k/L", tightest * math.sqrt(k), 1, tolerance=1e-3)
    yield equal("orthogonal columns: σ_min/L", ratio(np.diag(np.arange(1, k + 1.0))), 1, tolerance=ROUNDING)
    yield vanishes("leave_one_out_distances against least squares", errors)
    yield vanishes("σ_min of a wide matrix", sigma_min(rng.standard_normal((k - 1, k))))
    yield control(at_least("nearly dependent columns, without the √k", tightest, 1, tolerance=ROUNDING))
    bounds = [Curve(label, gaps, [y] * 10, role="bound") for label, y in (("1", 1), ("1/√k", k**-0.5))]
    yield chart("ε", "σ_min/L", nearly_dependent, *bounds, log="x")


@claim(
    "column-distance-target",
    source="Lecture, eq. (22)",
    kind="asymptotic",
    statement="Every column of Ũ⊙Ṽ is at least c ρ²/d from the span of the others, which gives Theorem 2. "
    "The distance is in fact of order ρ², although the sketched echelon argument shows only ρ²/d².",
    quick={"dimensions": (4, 6, 10), "trials": 100},
    least={"dimensions": 3},
)
def column_distance_target(rng: Rng, dimensions: Counts = (4, 8, 12, 16), trials: int = 500) -> Findings:
    draw = functools.partial(smoothed, "zero", rho=1, trials=trials, rng=rng)
    halves, fulls = [draw(d, d**2 // 2) for d in dimensions], [draw(d, most_terms(d)) for d in dimensions]
    half, full = (
        Curve(label, dimensions, [median(draws.leave_one_out.samples) for draws in series])
        for label, series in (("k = d²/2", halves), ("k = 0.99 d²", fulls))
    )
    target = Curve("0.05 ρ²/d", dimensions, [0.05 / d for d in dimensions], role="bound")
    reduction = min(math.sqrt(x.rank) * (x.samples / x.leave_one_out.samples).min() for x in halves + fulls)
    yield at_least("exponent of the least distance L in d", exponent(half), -1)
    yield at_least("k = 0.99 d²: median L over 0.05 ρ²/d", least_ratio(full, target), 1)
    yield at_least("least σ_min √k/L in any draw", reduction, 1, tolerance=1e-6)
    d = min(dimensions)
    shared = draw(d, most_terms(d), shared=True, trials=FEWEST_FOR_MEDIAN).leave_one_out.samples
    yield control(at_least("shared noise: median L over 0.05 ρ²/d", median(d * shared / 0.05), 1))
    yield chart("dimension d", "median L, at ρ = 1", half, full, target)


@claim(
    "complement-dimension",
    source="Lecture, text after eq. (22)",
    statement="For k ≤ 0.99 d², the orthogonal complement of k - 1 columns has dimension at least d² - k + "
    "1 > 0.01 d².",
    quick={"dimension": 12},
    least={"dimension": 11},
)
def complement_dimension(rng: Rng, dimension: int = 20) -> Findings:
    d, k = dimension, most_terms(dimension)

    def complement(rank: int, rho: float) -> int:
        u, v = (smooth(base_points("equal", d, rank - 1), rho, rng=rng) for _ in range(2))
        return int(null_space(khatri_rao(u, v).T).shape[1])

    dimension_left = complement(k, 1)
    yield equal("smoothed columns: dimension of the complement", dimension_left, d**2 - k + 1)
    yield at_least("the same, over d²", dimension_left / d**2, 0.01)
    yield at_least("equal columns: dimension of the complement", complement(k, 0), d**2 - k + 1)
    yield control(at_least("k = d²: the dimension over d²", complement(d**2, 1) / d**2, 0.01))


def _first_rows(d: int, base: str, trials: int, rng: Rng) -> np.ndarray:
    """Lengths of projections on the matrices that are zero below row d/4, divided by ρ²√D/d, at ρ = 1."""
    size, point = d * (d // 4), base_points(base, d, 1)[:, 0]
    draws = smoothed_projection(
        np.eye(d * d, size), point, point, rho=1, trials=trials, rng=rng, progress=False
    )
    return draws.samples / (math.sqrt(size) / d)


@claim(
    "product-projection",
    source="Lecture, the stronger statement after eq. (22)",
    kind="asymptotic",
    statement="If a subspace W of dimension D ≥ 0.01 d² is chosen independently of the noise, the "
    "projection of ũ⊗ṽ on it has length at least c ρ²√D/d with high probability. Zero base points are the "
    "worst case.",
    correction="The text says any subspace. One that depends on the noise can be orthogonal to ũ⊗ṽ.",
    quick={"dimensions": (8, 12, 16), "trials": 2000},
    least={"dimensions": 8},
)
def product_projection(rng: Rng, dimensions: Counts = (8, 16, 32), trials: int = 20_000) -> Findings:
    def low_quantile(samples: np.ndarray) -> Estimate:
        return quantile_interval(samples, 0.05, confidence=CONFIDENCE)

    def is_long(label: str, samples: np.ndarray) -> Check:
        return at_least(label, low_quantile(samples), 0.1)

    draws = {base: [_first_rows(d, base, trials, rng) for d in dimensions] for base in ("zero", "equal")}
    zero, same = (Curve(f"{base} base points", dimensions, map(low_quantile, draws[base])) for base in draws)
    least = Curve("c = 0.1", dimensions, [0.1] * len(dimensions), role="bound")
    yield at_least("5% quantile of the length over 0.1 ρ²√D/d", least_ratio(zero, least), 1)
    yield at_least("exponent of that ratio in d", exponent(zero), 0)
    yield at_least(
        "P[longer on equal than on zero base points]",
        probability(np.greater(draws["equal"], draws["zero"])),
        0.5,
    )
    d = min(dimensions)
    u, v = smooth(np.zeros((d, 2)), 1, rng=rng).T
    orthogonal = null_space(np.kron(u, v)[None])
    yield printed(at_least("W orthogonal to ũ⊗ṽ", float(np.linalg.norm(project(orthogonal, u, v))), 0.1))
    units = np.eye(d * d).reshape(d, d, -1)
    antisymmetric = (units - units.swapaxes(0, 1)).reshape(d * d, -1)
    shared = smoothed_projection(
        antisymmetric, np.zeros(d), np.zeros(d), rho=1, trials=100, shared=True, rng=rng
    )
    yield control(is_long("shared noise, W the antisymmetric matrices", shared.samples))
    yield chart("dimension d", "5% quantile of length over ρ²√D/d", zero, same, least, log="x")
