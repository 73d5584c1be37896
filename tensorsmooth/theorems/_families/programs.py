"""From a linear program to a cone, and the invariants that let a point of the cone answer it."""

import itertools
import math
from fractions import Fraction

import numpy as np
from scipy.optimize import linprog

from tensorsmooth import lp
from tensorsmooth.theorems._check import at_least, control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._families._common import ROUNDING, Rng, almost_surely, never, vanishes
from tensorsmooth.theorems._families._cones import Program, optimum, random_program


@claim(
    "lp-normal-form",
    source="Blum and Dunagan, eqs. (2.1) to (2.4)",
    statement="Any linear program can be rewritten with ‖aᵢ‖ ≤ 1 and bᵢ = ±1: move the origin off every "
    "hyperplane, divide each row by |bᵢ|, and rescale x.",
    quick={"trials": 100},
)
def lp_normal_form(rng: Rng, dimension: int = 3, constraints: int = 7, trials: int = 1000) -> Findings:
    agreements, misfits = [], []
    for _ in range(trials):
        c, A, b, _ = random_program(constraints, dimension, rng)
        A, b = 10 * A, b * rng.uniform(0.5, 5, constraints)
        b[0] = 0
        form = lp.normal_form(c, A, b)
        before, after = optimum(c, A, b), optimum(form.c, form.A, form.b) + form.offset
        agreements.append(math.isclose(before, after, rel_tol=1e-6, abs_tol=1e-6))
        misfits.append(max(np.abs(np.abs(form.b) - 1).max(), np.linalg.norm(form.A, axis=1).max() - 1))
    yield vanishes("departure from ‖aᵢ‖ ≤ 1 and |bᵢ| = 1", misfits)
    yield almost_surely("share with the same status and optimum, by HiGHS", agreements)
    one = np.ones(1)
    change = optimum(one, one[None], one) - optimum(one, one[None], 0 * one)
    yield control(vanishes("max x with x ≤ 0: b set to 1 without moving the origin", change))


@claim(
    "homogenisation",
    source="Blum and Dunagan, eqs. (2.7) to (2.10) and section 5",
    statement="With the rows d₀ = (-c, c₀) and dᵢ = (aᵢ, -bᵢ), x is feasible with c·x ≥ c₀ exactly when "
    "dⱼ·(x, 1) ≤ 0 for all j. So a point (y, y₀) of that cone with y₀ > 0 gives the solution y/y₀.",
    correction="Section 5 writes the last entry of dᵢ as +bᵢ; eq. (2.10) needs -bᵢ.",
    quick={"trials": 100},
    least={"trials": 20},
)
def homogenisation(rng: Rng, dimension: int = 3, constraints: int = 6, trials: int = 2000) -> Findings:
    mismatches, wrong_sign, negative_scale, solutions = [], [], [], []
    for trial in range(trials):
        c, A, _, _ = random_program(constraints, dimension, rng)
        x, slacks = rng.standard_normal(dimension), rng.uniform(0.1, 1, constraints + 1)
        slacks[rng.integers(constraints + 1)] *= (-1) ** trial  # every other x breaks one inequality
        program = Program(c, A, A @ x + slacks[1:], c @ x - slacks[0])
        w, solves = rng.uniform(0.1, 10) * np.append(x, 1), program.is_solved_by(x)
        mismatches.append(np.all(program.cone() @ w <= 0) != solves)
        wrong_sign.append(np.all(program._replace(b=-program.b).cone() @ w <= 0) != solves)
        negative_scale.append(np.all(program.cone() @ -w <= 0) != solves)
        if solves and (found := lp.solve_cone(program.cone()).w) is not None and found[-1] > 0:
            solutions.append(program.is_solved_by(found[:-1] / found[-1]))
    yield never("points on which the program and the cone disagree", mismatches)
    yield at_least("points of the cone found with y₀ > 0", len(solutions), 1)
    yield never("those that do not solve the program", (not solved for solved in solutions))
    yield printed(never("disagreements with +bᵢ", wrong_sign))
    yield control(never("disagreements with y₀ < 0", negative_scale))


def _line_program(rows: list[float], sides: list[float], level: float) -> Program:
    return Program(np.ones(1), np.array(rows)[:, None], np.array(sides), level)


@claim(
    "negative-y0-certificate",
    source="Blum and Dunagan, section 2",
    statement="Let (y, y₀) be inside the cone with y₀ < 0, and z = y/y₀. If some feasible x reaches the "
    "level, x - z is a ray along which the objective grows. So the level is unreachable or the program is "
    "unbounded, and either can happen.",
    quick={"trials": 300},
    least={"trials": 200},
)
def negative_y0_certificate(rng: Rng, dimension: int = 3, trials: int = 2000) -> Findings:
    is_ray = []
    for _ in range(trials):
        c, A, b, level = program = random_program(dimension + 1, dimension, rng)
        z = lp.reach_level(*program, max_updates=200).z
        if z is None:
            continue
        x = linprog(0 * c, np.vstack([A, -c]), np.append(b, -level), bounds=(None, None)).x
        if x is not None:
            is_ray.append(np.all(A @ (x - z) <= 1e-6) and c @ (x - z) > -1e-6)
    yield at_least("runs that end with y₀ < 0 although the level can be reached", len(is_ray), 1)
    yield never("those in which x - z is no such ray", (not ray for ray in is_ray))
    for label, program, w in [
        ("max x with x ≤ 1, at level 2", _line_program([1], [1], 2), [-1.5, -1]),
        ("x ≤ -1 and x ≥ 1", _line_program([1, -1], [-1, -1], 1), [0, -1]),
    ]:
        is_misread = np.all(program.cone() @ w < 0) and optimum(*program[:3]) < math.inf
        yield control(never(f"reading y₀ < 0 as unbounded: errors on {label}", [is_misread]))


def _breaks_invariant(row_zero: np.ndarray, w: np.ndarray) -> np.ndarray:
    """For each iterate, whether y₀ or d₀·w is zero."""
    return (w[..., -1] == 0) | (w @ row_zero == 0)


@claim(
    "start-vector",
    source="Blum and Dunagan, section 3, step 1",
    statement="Unless c and c₀ are both zero, the suggested start has y₀ ≠ 0 and d₀·w ≠ 0. It is the unit "
    "vector along d₀, or along (-c, 1) if c₀ = 0, and it always violates row 0.",
    quick={"trials": 50},
)
def start_vector(rng: Rng, dimension: int = 3, trials: int = 1000) -> Findings:
    for label, has_level in {"c₀ ≠ 0": True, "c₀ = 0": False}.items():
        faults = []
        for _ in range(trials):
            program = random_program(dimension + 1, dimension, rng)
            program = program._replace(level=program.level * has_level)
            suggested, row_zero = np.append(-program.c, program.level or 1), program.cone()[0]
            starts = np.array([suggested, lp.reach_level(*program, max_updates=0).run.w])
            faults.append(_breaks_invariant(row_zero, starts) | (starts @ row_zero < 0))
        papers, own = np.transpose(faults)
        yield never(f"{label}: starts that break an invariant or satisfy row 0", papers)
        yield never(f"{label}: the same, for the default start of perceptron", own)
    yield control(never("c = 0 and c₀ = 0", [_breaks_invariant(np.zeros(2), np.array([0.0, 1.0]))]))


def _dead_ends(steps: list[Fraction], reach: int) -> list[bool]:
    """For all pairs of small whole (value, change), whether every step takes one of the two values to 0."""
    pairs = itertools.product(range(1, reach + 1), range(-reach, reach + 1))
    fatal = [{step for step in steps if value == step * change} for value, change in pairs]
    return [first | second == set(steps) for first, second in itertools.product(fatal, repeat=2)]


@claim(
    "alpha-rule",
    source="Blum and Dunagan, section 3, step 2",
    statement="If y₀ and d₀·w are not zero, one of the steps 1/2, 3/4 and 1 keeps them so, because each of "
    "the two rules out at most one step.",
    quick={"reach": 4, "trials": 30},
    least={"reach": 4},
)
def alpha_rule(rng: Rng, reach: int = 12, trials: int = 500) -> Findings:
    half, three_quarters, one = Fraction(1, 2), Fraction(3, 4), Fraction(1)
    yield never("exact arithmetic: cases with no step left", _dead_ends([half, three_quarters, one], reach))
    # From this unit start, the step 1 makes y₀ zero and the step 1/2 makes d₀·w zero.
    rows, start = np.array([[-1, 0, 0], [0.6, 0, 0.8]]), [0.3, math.sqrt(0.27), 0.8]
    first = lp.perceptron(rows, from_program=True, start=start, max_updates=1)
    step = float(np.linalg.norm(first.w - start))
    yield equal("the perceptron's step where only 3/4 works", step, 0.75, tolerance=ROUNDING)
    faults = []
    for _ in range(trials):
        program = random_program(4, 2, rng)
        # Rounding makes the exact cancellations that the rule is there to avoid.
        rows = program._replace(c=np.sign(program.c) * [1, 0], A=program.A.round(), level=0.0).cone()
        trace = lp.perceptron(rows, from_program=True, max_updates=50, trace=True).trace
        faults.append(trace is None or _breaks_invariant(rows[0], trace.w).any())
    yield never("runs on whole-number programs that break an invariant", faults)
    yield control(never("only the steps 1/2 and 1", _dead_ends([half, one], reach)))
