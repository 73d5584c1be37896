"""Wiggle room, and the perceptron's convergence on one fixed cone."""

import math
from typing import Any

import numpy as np

from tensorsmooth import lp
from tensorsmooth.lp._scaling import unit_rows
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import at_least, at_most, control, equal
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._estimates import exponent, largest_ratio
from tensorsmooth.theorems._families._common import ROUNDING, Counts, Rng, Scales, almost_surely, vanishes
from tensorsmooth.theorems._families._cones import hull_distance, nearest_in_hull, staircase, thin_cone

_CONE_SIZES = {"dimension": 2, "rows": 2}


def _best_direction(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """w* and ν, found without the perceptron."""
    nearest = nearest_in_hull(rows)
    nu = float(np.linalg.norm(nearest))
    return -nearest / nu, nu


@claim(
    "wiggle-room-cone",
    source="Blum and Dunagan, text before Theorem 3.1",
    statement="If w* is feasible with normalised slack at least ν in every row, every direction within "
    "arcsin ν of it is feasible.",
    quick={"trials": 50},
    least=_CONE_SIZES,
)
def wiggle_room_cone(rng: Rng, dimension: int = 4, rows: int = 10, trials: int = 2000) -> Findings:
    fractions, errors, reach, mirrored = np.array([0, 0.5, 0.99, 1, 1.01, 1.5]), [], [], []
    for _ in range(trials):
        units = thin_cone(rows, dimension, rng)
        best, nu = _best_direction(units)
        errors.append(lp.wiggle_room(units) - nu)
        # Turning towards a row is the quickest way to violate it.
        towards = unit_rows(units - np.outer(units @ best, best))
        angles = fractions[:, None] * math.asin(nu)
        reach.append(
            (np.cos(angles) * (units @ best) + np.sin(angles) * np.vecdot(units, towards)).max(axis=1) / nu
        )
        mirrored.append((units @ -best).max())
    worst = np.max(reach, axis=0)
    yield vanishes("wiggle_room against the distance to the rows' hull", errors)
    yield at_most("largest row value over ν, at 0.99 of the angle", worst[2], 0)
    yield equal("the same, at the angle itself", worst[3], 0, tolerance=1e-6)
    yield control(at_most("1.01 of the angle", worst[4], 0))
    yield control(at_most("-w*, to which the printed absolute value gives the same ν", max(mirrored), 0))
    edge = Curve("edge of the cone", fractions, 0 * fractions, role="bound")
    yield chart(
        "angle over arcsin ν",
        "largest row value over ν",
        Curve("worst of all cones", fractions, worst),
        edge,
        log="",
    )


def _potential_changes(rows: Any, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each update of a run: the rise of w·w* over ν/2, and the rise of ‖w‖²."""
    best, nu = _best_direction(np.asarray(rows, dtype=float))
    run = lp.perceptron(rows, trace=True, **options)
    path = np.vstack([run.trace.w[:-1], run.w]) if run.trace else run.w[None]
    return np.diff(path @ best) / (nu / 2), np.diff(np.vecdot(path, path))


@claim(
    "perceptron-potential",
    source="Blum and Dunagan, proof of Theorem 3.1",
    statement="For a unit w* with wiggle room ν, each update raises w·w* by at least ν/2, and ‖w‖² by at "
    "most 1.",
    quick={"trials": 30},
    least=_CONE_SIZES,
)
def perceptron_potential(rng: Rng, dimension: int = 4, rows: int = 10, trials: int = 1000) -> Findings:
    cones = [thin_cone(rows, dimension, rng) for _ in range(trials)]
    runs = [_potential_changes(units, from_program=True, pick="random", rng=rng) for units in cones]
    gains, growths = map(np.concatenate, zip(*runs, strict=True))
    yield at_least("least rise of w·w*, over ν/2", gains.min(), 1, tolerance=1e-6)
    yield at_most("largest rise of ‖w‖²", growths.max(), 1, tolerance=ROUNDING)
    # From this unit start, the steps 1 and 3/4 would break an invariant.
    start = [0.45, math.sqrt(0.1575), 0.8]
    gains, _ = _potential_changes([[-1, 0, 0], [0.6, 0, 0.8]], from_program=True, start=start, max_updates=1)
    yield equal("a half step on a row that defines ν: rise of w·w* over ν/2", gains[0], 1, tolerance=1e-6)
    _, growths = _potential_changes([[1, 0]], start=[0, 1])
    yield equal("a full step on a row orthogonal to w: rise of ‖w‖²", growths[0], 1, tolerance=ROUNDING)
    w = lp.perceptron(cones[0]).w
    moved = w - cones[0][np.argmin(cones[0] @ w)]
    yield control(
        at_most("a step on a satisfied row: rise of ‖w‖²", moved @ moved - w @ w, 1, tolerance=ROUNDING)
    )


def _updates(rows: np.ndarray, nu: float, **options: Any) -> int:
    """The number of updates in a run that may go on to twice the bound, so that a violation would show."""
    return lp.perceptron(rows, max_updates=math.ceil(2 * lp.block_novikoff_bound(nu)), **options).updates


def _short_step_updates(units: np.ndarray, w: np.ndarray, step: float) -> int:
    updates = 0
    while (products := units @ w).max() >= 0:
        w, updates = w - step * units[products.argmax()], updates + 1
    return updates


@claim(
    "block-novikoff",
    source="Blum and Dunagan, Theorem 3.1",
    statement="On a cone with wiggle room ν > 0 the perceptron stops within 4(1 + ν)/ν² updates, from any "
    "unit start and with any choice of violated rows; with full steps, within (1 + 2ν)/ν².",
    quick={"nus": (0.1, 0.03, 0.01), "trials": 100},
    least=_CONE_SIZES,
)
def block_novikoff(
    rng: Rng, dimension: int = 4, rows: int = 10, nus: Scales = (0.1, 0.03, 0.01, 0.003), trials: int = 500
) -> Findings:
    any_steps, full_steps = [], []
    for pick in ("most", "first", "random") * trials:
        units = thin_cone(rows, dimension, rng)
        nu = hull_distance(units)
        options = {"pick": pick, "start": rng.standard_normal(dimension + 1), "rng": rng}
        any_steps.append(_updates(units, nu, from_program=True, **options) / lp.block_novikoff_bound(nu))
        full_steps.append(_updates(units, nu, **options) * nu**2 / (1 + 2 * nu))
    yield at_most("random cones: updates over 4(1 + ν)/ν²", max(any_steps), 1)
    yield at_most("with full steps: updates over (1 + 2ν)/ν²", max(full_steps), 1)
    axes, diagonal = np.eye(16), np.full(16, 1 / 4)
    yield equal("16 orthogonal rows: updates, against 1/ν²", _updates(axes, 1 / 4, start=diagonal), 16)
    wedges = [np.array([[1, 0], [-1, 0]]) * math.sqrt(1 - nu**2) - [0, nu] for nu in nus]
    wedge = Curve(
        "two nearly opposite rows",
        nus,
        [_updates(two, nu, start=[1, -(3**0.5)]) for two, nu in zip(wedges, nus, strict=True)],
    )
    bound = Curve("4(1 + ν)/ν²", nus, map(lp.block_novikoff_bound, nus), role="bound")
    yield at_most("two rows: updates over the bound", largest_ratio(wedge, bound), 1)
    yield equal("two rows: exponent of the updates in ν", exponent(wedge), -2, tolerance=0.15)
    limit = lp.block_novikoff_bound(1 / 4)
    yield control(
        at_most("16 orthogonal rows, steps of 0.01", _short_step_updates(axes, diagonal, 0.01), limit)
    )
    yield control(
        at_most("an infeasible cone, taken for ν = 1/4", _updates(np.vstack([axes, -axes]), 1 / 4), limit)
    )
    yield chart("wiggle room ν", "updates", wedge, bound)


@claim(
    "perceptron-exponential",
    source="Blum and Dunagan, section 3",
    statement="Without noise the perceptron can need exponentially many updates: on the cone wⱼ > w₁ + ⋯ + "
    "wⱼ₋₁ in n dimensions, more than 2ⁿ.",
    quick={"dimensions": (4, 6, 8, 10)},
    least={"dimensions": 4},
)
def perceptron_exponential(rng: Rng, dimensions: Counts = (4, 6, 8, 10, 12), trials: int = 40) -> Findings:
    counts = [lp.perceptron(staircase(n), max_updates=4**n).updates for n in dimensions]
    sizes, n = [2**n for n in dimensions], max(dimensions)
    yield at_least("least ratio of the updates to 2ⁿ", min(np.divide(counts, sizes)), 1)
    yield at_least("exponent of the updates in 2ⁿ", exponent(Curve("", sizes, counts)), 1)
    margins = Curve("", sizes, [lp.wiggle_room(staircase(n)) for n in dimensions])
    yield equal("exponent of ν in 2ⁿ", exponent(margins), -1, tolerance=0.1)
    noisy = [lp.perceptron(lp.perturb(staircase(n), 0.3, rng=rng), max_updates=2**n) for _ in range(trials)]
    yield control(
        almost_surely("noise of 0.3: share that need 2ⁿ updates", (run.status == "gave up" for run in noisy))
    )
    bound = Curve("2ⁿ", dimensions, sizes, role="bound")
    yield chart("dimension n", "updates", Curve("without noise", dimensions, counts), bound, log="y")
