"""Lemmas 5.1 and 5.2: after smoothing, a feasible cone is rarely thin."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from tensorsmooth import lp
from tensorsmooth.lp._scaling import unit_rows
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import at_least, at_most, control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._estimates import exponent, largest_ratio, probability
from tensorsmooth.theorems._families._common import ROUNDING, Rng, almost_surely, vanishes
from tensorsmooth.theorems._families._cones import Program, pinched_simplex, simplex_normals, thin_cone

_CONTROL_TRIALS = 200


def _deepest_point(units: np.ndarray, row: int) -> np.ndarray:
    """tᵢ times its unit maximiser: the point of the cone nearest to minus the row, by direct search."""
    inside = {"type": "ineq", "fun": lambda w: -units @ w, "jac": lambda w: -units}
    return minimize(
        lambda w: (w @ w / 2 + w @ units[row], w + units[row]),
        np.zeros(units.shape[1]),
        jac=True,
        method="SLSQP",
        constraints=inside,
        options={"ftol": 1e-15},
    ).x


@claim(
    "margin-is-distance-to-infeasibility",
    source="Blum and Dunagan, the sets D and F of Lemma 5.1, and appendix C",
    statement="Let D be the closed cone of the rows that would leave no strictly feasible point. The margin "
    "tᵢ is the distance from the unit row i to D, and adding tᵢ times its maximiser to the row reaches D.",
    correction="D is printed with a strict inequality over a cone that holds 0. It is then empty, and so is "
    "F, the set of rows with a small margin.",
    quick={"trials": 100},
    least={"dimension": 2, "rows": 3},
)
def margin_is_distance(rng: Rng, dimension: int = 3, rows: int = 8, trials: int = 1000) -> Findings:
    errors, rooms = [], []
    for _ in range(trials):
        units = thin_cone(rows, dimension, rng)
        deepest = _deepest_point(units, 0)
        errors.append(abs(lp.row_margins(units)[0] - np.linalg.norm(deepest)))
        rooms.append([lp.wiggle_room([units[0] + part * deepest, *units[1:]]) for part in (1, 0.9)])
    closed, nearly_closed = np.transpose(rooms) < 1e-6
    yield almost_surely("share in which the distance equals the maximised margin", np.less(errors, 1e-6))
    yield almost_surely("share with no wiggle room after moving the row by tᵢ", closed)
    line = Program(np.ones(1), np.ones((1, 1)), np.ones(1), 1.0)
    margins = [lp.row_margins(line.perturbed(0.01, rng).cone())[1] for _ in range(400)]
    yield printed(
        equal(
            "x ≤ 1 at level 1, σ = 0.01: P[t₁ ≤ 0.001], against P[F]", probability(np.less(margins, 1e-3)), 0
        )
    )
    yield control(almost_surely("moving the row by 0.9 tᵢ", nearly_closed))


def _small(label: str, margins: np.ndarray, thresholds: np.ndarray, role: str = "measured") -> Curve:
    """P[0 < margin ≤ threshold]; a margin of 0 is an infeasible cone."""
    return Curve(
        label, thresholds, [probability((margins > 0) & (margins <= t)) for t in thresholds], role=role
    )


def _rarely_thin(
    margin: Callable[[float], float], sigma: float, trials: int, unit: float, weight: int
) -> Findings:
    """Checks that P[0 < margin ≤ v] is at most weight·x ln(1/x), and is linear in v.

    Here x = v/(unit·σ) runs up to 1/e, and ``margin(σ)`` draws one margin under noise of size σ.
    """
    margins = np.array([margin(sigma) for _ in range(trials)]) / sigma
    starved = np.array([margin(sigma / 1e4) for _ in range(_CONTROL_TRIALS)]) / sigma
    xs = np.geomspace(0.01 / weight, 1 / math.e, 6)
    bound = Curve("the bound, with C = 1", xs, weight * xs * np.log(1 / xs), role="bound")
    measured = _small("pinched simplex", margins / unit, xs)
    faint = _small("noise of σ/10⁴", starved / unit, xs, "control")
    yield at_most("probability over the bound, with C = 1", largest_ratio(measured, bound), 1)
    # The law is linear only below the typical margin, which a separate sample locates.
    typical = np.median([value for _ in range(_CONTROL_TRIALS) if (value := margin(sigma) / sigma) > 0])
    thresholds = typical * np.array([0.1, 1])
    yield equal(
        "exponent of the probability in the margin",
        exponent(_small("", margins, thresholds)),
        1,
        tolerance=0.1,
    )
    finer = np.array([margin(sigma / 100) for _ in range((trials + 1) // 2)]) / (sigma / 100)
    at_one_ratio = Curve(
        "", [sigma, sigma / 100], [_small("", draws, thresholds).y[1] for draws in (margins, finer)]
    )
    yield equal(
        "exponent in σ, with the margin a fixed multiple of σ",
        exponent(at_one_ratio),
        0,
        tolerance=0.02,
        resolution=0.06,
    )
    yield control(at_most(f"{faint.label}: probability over the bound", largest_ratio(faint, bound), 1))
    yield control(
        equal(f"{faint.label}: exponent", exponent(_small("", starved, thresholds)), 1, tolerance=0.1)
    )
    yield chart("x, the scaled threshold", "P[feasible, margin below it]", measured, faint, bound)


def _beyond_range(margin: Callable[[float], float], sigma: float, unit: float) -> Findings:
    """The check of the printed bound at x = 1, where it is 0 and so fails."""
    margins = np.array([margin(sigma) for _ in range(2 * _CONTROL_TRIALS)]) / (unit * sigma)
    yield printed(
        at_most("probability at x = 1, where the bound is 0", _small("", margins, np.ones(1)).y[0], 0)
    )


@claim(
    "single-constraint-margin",
    source="Blum and Dunagan, Lemma 5.1",
    kind="asymptotic",
    statement="Fix a perturbed row i, and let x = ε√d/σ ≤ 1/e. The cone is feasible with tᵢ ≤ ε with "
    "probability at most C x ln(1/x).",
    correction="The range x ≤ 1/e is missing: at x = 1 the printed bound is 0. The proof also needs κ² = 4 "
    "ln(1/x), not ln(1/x).",
    quick={"trials": 5000},
)
def single_constraint_margin(
    rng: Rng, dimension: int = 3, sigma: float = 0.01, trials: int = 40_000
) -> Findings:
    program, unit = pinched_simplex(dimension), dimension**-0.5

    def margin(size: float) -> float:
        return lp.row_margins(program.perturbed(size, rng).cone())[1]

    yield from _rarely_thin(margin, sigma, trials, unit, 1)
    yield from _beyond_range(margin, sigma, unit)


@claim(
    "margins-give-wiggle-room",
    source="Blum and Dunagan, the deterministic step of Lemma 5.2",
    statement="If t is the least margin of the perturbed rows of a feasible cone in d + 1 dimensions, its "
    "wiggle room is at least t/(4(d + 1)). In fact t/(2d + t) ≤ ν ≤ t.",
    correction="The direction away from row 0 must be d₀ - (d₀·w*)w*. The printed one has the centroid for "
    "w*, and leaves the section w·w* = 1.",
    quick={"trials": 100},
    least={"dimension": 2, "rows": 3},
)
def margins_give_wiggle_room(rng: Rng, dimension: int = 3, rows: int = 8, trials: int = 3000) -> Findings:
    def room_and_margin(units: np.ndarray) -> tuple[float, float]:
        return lp.wiggle_room(units), lp.row_margins(units)[1:].min()

    def narrow_ratio(d: int) -> float:
        nu, t = room_and_margin(unit_rows(np.column_stack([simplex_normals(d), np.full(d + 1, -1e-5)])))
        return t / nu

    d, ds = dimension, range(1, 9)
    nus, ts = np.transpose([room_and_margin(rng.permutation(thin_cone(rows, d, rng))) for _ in range(trials)])
    yield at_least("random cones: least ν over t/(4(d + 1))", (4 * (d + 1) * nus / ts).min(), 1)
    yield at_least("least ν over t/(2d + t)", (nus * (2 * d + ts) / ts).min(), 1, tolerance=ROUNDING)
    yield at_most("largest ν/t", (nus / ts).max(), 1, tolerance=ROUNDING)
    yield equal("a narrow simplicial cone: t/ν", narrow_ratio(d), d + 1, tolerance=0.01)
    best, centroid, row_zero = np.array([[0, 0, 1], [0.5, 0, 1], [1, 0, -1]])
    yield vanishes("the direction's part along w*", (row_zero - (row_zero @ best) * best) @ best)
    yield printed(
        vanishes("the printed direction's part", (row_zero - (row_zero @ centroid) * centroid) @ best)
    )
    yield control(at_least("ν/t ≥ 1/2, on the narrow cone at d = 7", 1 / narrow_ratio(7), 1 / 2))
    bound = Curve("4(d + 1)", ds, [4 * (size + 1) for size in ds], role="bound")
    yield chart(
        "dimension d", "t/ν", Curve("a narrow simplicial cone", ds, map(narrow_ratio, ds)), bound, log=""
    )


@claim(
    "many-constraint-margin",
    source="Blum and Dunagan, Lemma 5.2",
    kind="asymptotic",
    statement="Let x = d^1.5 v/σ ≤ 1/e. The perturbed cone is feasible with wiggle room below v with "
    "probability at most C m x ln(1/x).",
    correction="The range x ≤ 1/e is missing: the printed bound is 0 at x = 1, and negative beyond.",
    quick={"trials": 5000},
)
def many_constraint_margin(
    rng: Rng, dimension: int = 3, sigma: float = 0.01, trials: int = 40_000
) -> Findings:
    program, unit = pinched_simplex(dimension), dimension**-1.5

    def margin(size: float) -> float:
        return lp.wiggle_room(program.perturbed(size, rng).cone())

    yield from _rarely_thin(margin, sigma, trials, unit, dimension + 1)
    yield from _beyond_range(margin, sigma, unit)


@claim(
    "rotation-model",
    source="Blum and Dunagan, section 6",
    kind="asymptotic",
    statement="Small wiggle room is as rare when each row of the cone is turned by a random angle of size "
    "σ: Lemma 5.2's bound holds, with the same x.",
    quick={"trials": 5000},
)
def rotation_model(rng: Rng, dimension: int = 3, sigma: float = 0.01, trials: int = 40_000) -> Findings:
    rows = pinched_simplex(dimension).cone()

    def margin(size: float) -> float:
        return lp.wiggle_room(lp.perturb(rows, size, model="rotation", rng=rng))

    return _rarely_thin(margin, sigma, trials, dimension**-1.5, dimension + 1)
