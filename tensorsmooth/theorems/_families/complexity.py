"""Theorem 1.1 on the perceptron's smoothed running time, and the paper's closing remarks."""

import math

import numpy as np

from tensorsmooth import lp
from tensorsmooth.lp._scaling import unit_rows
from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import at_least, at_most, control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._estimates import exponent, largest_ratio, least_ratio, median, probability
from tensorsmooth.theorems._families._common import Counts, Rng, Scales, never
from tensorsmooth.theorems._families._cones import Program, box, hull_distance, optimum, pinched_simplex

_CONSTANT, _DELTA = 1e-3, 0.1


def _budget(program: Program, sigma: float) -> int:
    """Theorem 1.1's count of updates, with a constant small enough for a run to exceed it."""
    constraints, dimension = program.A.shape
    return math.ceil(_CONSTANT * lp.smoothed_update_bound(constraints, dimension, sigma, _DELTA))


def _feasible_draws(program: Program, sigma: float, count: int, rng: Rng) -> list[Program]:
    """Perturbations whose cone is strictly feasible, which about half of a pinched simplex's are."""
    found: list[Program] = []
    for _ in range(10 * count + 100):
        draw = program.perturbed(sigma, rng)
        if hull_distance(draw.cone()) > 0:
            found.append(draw)
        if len(found) == count:
            return found
    raise ValueError(f"sigma is {sigma:g}, at which feasibility is lost to rounding; give a larger one")


def _update_counts(runs: list[lp.LevelResult]) -> np.ndarray:
    """Each run's number of updates. A run that gave up counts as infinite, as dropping it would bias the
    tail."""
    return np.array([math.inf if run.status == "gave up" else run.run.updates for run in runs])


@claim(
    "perceptron-smoothed",
    source="Blum and Dunagan, Theorem 1.1",
    kind="asymptotic",
    statement="Fix the level c₀ before the noise, with σ² ≤ 1/(2d). With probability at least 1 - δ, the "
    "perceptron reaches the level within C d³m² ln²(m/δ)/(σδ)² updates, or the perturbed program is "
    "unbounded, or none of its feasible points reaches the level. Here C = 0.001 and δ = 0.1.",
    correction="The last case is printed as “infeasible”. A feasible, bounded program whose optimum is "
    "below c₀ keeps the perceptron running for ever.",
    quick={"sigmas": (0.4, 0.15, 0.05), "trials": 200},
    least={"dimension": 3},
)
def perceptron_smoothed(
    rng: Rng, dimension: int = 3, sigmas: Scales = (0.4, 0.1, 0.025), trials: int = 1000
) -> Findings:
    program, counts, rooms, wrong = pinched_simplex(dimension), [], [], []
    budgets = [_budget(program, sigma) for sigma in sigmas]
    for sigma, budget in zip(sigmas, budgets, strict=True):
        draws = _feasible_draws(program, sigma, trials, rng)
        runs = [lp.reach_level(*draw, max_updates=budget) for draw in draws]
        counts.append(_update_counts(runs))
        rooms.append([hull_distance(draw.cone()) ** -2 for draw in draws])
        wrong += [
            run.x is not None and not draw.is_solved_by(run.x) for draw, run in zip(draws, runs, strict=True)
        ]
    updates = Curve("updates", sigmas, map(median, counts))
    inverse_rooms = Curve("1/ν²", sigmas, map(median, rooms))
    yield at_most("P[over the budget], given a feasible cone", probability(np.isinf(counts)), _DELTA)
    yield never("returned points that do not solve their program", wrong)
    yield at_least("exponent of the median count in σ", exponent(updates), -2)
    yield at_least("exponent of the median 1/ν² in σ", exponent(inverse_rooms), -2, tolerance=0.05)
    segments = [box(1, level=2).perturbed(0.01, rng) for _ in range(20)]
    endless = [math.isfinite(optimum(*draw[:3])) and hull_distance(draw.cone()) == 0 for draw in segments]
    yield printed(
        at_most("-1 ≤ x ≤ 1 at level 2: P[feasible, bounded, and no end]", probability(endless), _DELTA)
    )
    thin = program._replace(b=program.b + 1e-6)
    spent = lp.reach_level(*thin, max_updates=2 * min(budgets)).run.updates
    yield control(at_most("no noise, and a margin of 10⁻⁶: updates", spent, min(budgets)))
    yield chart(
        "noise σ", "median", updates, inverse_rooms, Curve("the budget", sigmas, budgets, role="bound")
    )


@claim(
    "no-expected-time-bound",
    source="Blum and Dunagan, text after Theorem 1.1",
    kind="asymptotic",
    statement="The theorem gives only P[T > t] of order 1/√t, which does not bound the mean. On a pinched "
    "simplex the tail is heavier than 1/t, so the mean number of updates is infinite.",
    quick={"longest": 10_000, "trials": 3000},
    least={"longest": 1000},
)
def no_expected_time_bound(
    rng: Rng, dimension: int = 3, sigma: float = 0.3, longest: int = 100_000, trials: int = 15_000
) -> Findings:
    ts = np.geomspace(100, longest, 5)

    def tail(label: str, program: Program, role: str) -> Curve:
        draws = _feasible_draws(program, sigma, trials, rng)
        counts = _update_counts([lp.reach_level(*draw, max_updates=longest) for draw in draws])
        return Curve(label, ts, [probability(counts > t) for t in ts], role=role)

    pinched = tail("pinched simplex", pinched_simplex(dimension), "measured")
    wide = tail("a wide margin", box(dimension, level=-1), "control")
    harmonic = Curve("20/t", ts, 20 / ts, role="bound")
    yield at_least("exponent of the tail, against that of a finite mean", exponent(pinched), -1)
    yield at_most("the same, against the theorem's", exponent(pinched), -0.5, tolerance=0.1)
    yield at_least("least ratio of the tail to 20/t", least_ratio(pinched, harmonic), 1)
    yield control(at_least(wide.label, least_ratio(wide, harmonic), 1))
    yield chart("updates t", "P[T > t], given a feasible cone", pinched, harmonic)


@claim(
    "objective-level-success",
    source="Blum and Dunagan, section 1",
    kind="asymptotic",
    statement="Let p be the probability that the perturbed program is bounded and reaches the level c₀. "
    "Within Theorem 1.1's budget, the perceptron reaches it with probability at least p - δ. Here C = 0.001 "
    "and δ = 0.1.",
    quick={"trials": 300},
    least={"dimension": 3},
)
def objective_level_success(
    rng: Rng, dimension: int = 3, sigma: float = 0.25, trials: int = 2000
) -> Findings:
    program = box(dimension, level=1.5)
    draws = [program.perturbed(sigma, rng) for _ in range(trials)]
    reachable = np.array([program.level <= optimum(*draw[:3]) < math.inf for draw in draws])

    def missed(budget: int) -> list[bool]:
        runs = zip(draws, reachable, strict=True)
        return [bool(can) and lp.reach_level(*draw, max_updates=budget).x is None for draw, can in runs]

    yield at_least(
        "p, by HiGHS, which must exceed δ for the claim to say anything", probability(reachable), _DELTA
    )
    yield at_most(
        "P[the level can be reached, and is not]", probability(missed(_budget(program, sigma))), _DELTA
    )
    yield control(at_most("a budget of one update", probability(missed(1)), _DELTA))


def _ellipsoid_steps(rows: np.ndarray, limit: float) -> int:
    """Central cuts of the unit ball until its centre is strictly feasible, or past the limit."""
    units, n = unit_rows(rows), rows.shape[1]
    centre, axes, steps = np.zeros(n), np.eye(n), 0
    while (products := units @ centre).max() >= 0 and steps <= limit:
        cut = units[products.argmax()] @ axes
        cut /= np.linalg.norm(cut)
        shift = axes @ cut
        centre -= shift / (n + 1)
        axes = n / math.sqrt(n**2 - 1) * (axes - (1 - math.sqrt((n - 1) / (n + 1))) * np.outer(shift, cut))
        steps += 1
    return steps


def _volume_bound(rows: np.ndarray) -> float:
    """The most steps that the ellipsoid method can take.

    Each step multiplies the volume by at most exp(-1/(2n + 2)), and a feasible ball of radius ν/(1 + ν)
    always stays inside.
    """
    n = rows.shape[1]
    return 2 * n * (n + 1) * math.log(1 + 1 / hull_distance(rows))


@claim(
    "ellipsoid-log-sigma",
    source="Blum and Dunagan, section 6",
    kind="asymptotic",
    statement="On perturbed feasible cones, the ellipsoid method takes a number of steps that is polynomial "
    "in m, d and ln(1/σ), whatever the bit size of the input.",
    quick={"trials": 100},
)
def ellipsoid_log_sigma(
    rng: Rng, dimension: int = 3, sigmas: Scales = (1e-2, 1e-4, 1e-6), trials: int = 500
) -> Findings:
    program, steps, limits = pinched_simplex(dimension), [], []
    cones = {
        sigma: [draw.cone() for draw in _feasible_draws(program, sigma, trials, rng)] for sigma in sigmas
    }
    for series in cones.values():
        limits.append([_volume_bound(rows) for rows in series])
        steps.append(list(map(_ellipsoid_steps, series, limits[-1])))
    logarithms = [math.log(1 + 1 / sigma) for sigma in cones]
    ellipsoid = Curve("ellipsoid method", logarithms, map(median, steps))
    yield equal("exponent of the median steps in ln(1/σ)", exponent(ellipsoid), 1, tolerance=0.2)
    yield at_most(
        "largest steps over the volume bound 2n(n + 1) ln(1 + 1/ν)", np.divide(steps, limits).max(), 1
    )
    rows = cones[min(sigmas)][0]
    limit = _volume_bound(rows)
    updates = lp.perceptron(rows, max_updates=math.ceil(10 * limit)).updates
    yield control(
        at_most("the perceptron at the least σ, stopped at ten times the bound", updates / limit, 1)
    )
    bound = Curve("volume bound", logarithms, np.median(limits, axis=1), role="bound")
    yield chart("ln(1/σ)", "median steps", ellipsoid, bound, log="")


@claim(
    "relative-perturbation",
    source="Blum and Dunagan, section 6",
    kind="conjecture",
    statement="Noise in proportion to each entry does not give polynomial wiggle room: on the cone w₁ > 0, "
    "wⱼ > 2wⱼ₋₁ it stays below 2⁻ⁿ. This measures the margin, not the number of updates.",
    quick={"trials": 100},
    least={"dimensions": 2},
)
def relative_perturbation(
    rng: Rng, dimensions: Counts = (5, 10, 15, 20), sigma: float = 0.05, trials: int = 500
) -> Findings:
    def rooms(model: str, label: str, role: str) -> Curve:
        cones = [2 * np.eye(n, k=-1) - np.eye(n) for n in dimensions]
        draws = [
            [lp.wiggle_room(lp.perturb(rows, sigma, model=model, rng=rng)) for _ in range(trials)]
            for rows in cones
        ]
        return Curve(label, dimensions, map(median, draws), role=role)

    relative = rooms("relative", "relative noise", "measured")
    additive = rooms("gaussian", "additive noise", "control")
    bound = Curve("2⁻ⁿ", dimensions, [0.5**n for n in dimensions], role="bound")
    in_size = Curve("", [2.0**n for n in dimensions], relative.y)
    yield at_most("median ν over 2⁻ⁿ", largest_ratio(relative, bound), 1)
    yield at_most("exponent of the median ν in 2ⁿ", exponent(in_size), -1, tolerance=0.05)
    yield control(at_most(additive.label, largest_ratio(additive, bound), 1))
    yield chart("dimension n", "median wiggle room ν", relative, additive, bound, log="y")
