"""Cones and linear programs beside HiGHS. L6 is ten times the size, and L7 is sparse."""

import statistics
from functools import partial

import numpy as np
import scipy.optimize
from scipy import sparse

from benchmarks.harness import SHARED_DATA, Measurement, NotRun, median_seconds, peak_bytes, row, timed, warm
from tensorsmooth import io, lp

FREE = (None, None)
warmed = partial(warm, repeats=5, budget=1)
"""How every solver is timed here, ours and theirs."""


def planted_cone(m, d, margin, seed, *, share=0.01):
    """Random unit rows that some unit w satisfies by at least `margin`, a `share` of them by just that."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((m, d))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    w = np.linalg.qr(rng.standard_normal((d, 1)))[0][:, 0]
    sines = np.maximum(np.abs(rows @ w), margin)
    sines[rng.permutation(m)[: int(share * m)]] = margin
    rows -= np.outer(rows @ w, w)
    rows *= (np.sqrt(1 - sines**2) / np.linalg.norm(rows, axis=1))[:, None]
    return rows - np.outer(sines, w)


def tall_program(m, d, seed):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((m, d))
    A = A / np.linalg.norm(A, axis=1, keepdims=True) + 0.05 * rng.standard_normal((m, d))
    return {"c": rng.standard_normal(d), "A_ub": A, "b_ub": np.ones(m), "bounds": FREE}


def cone_program(rows):
    return {"c": np.zeros(rows.shape[1]), "A_ub": rows, "b_ub": -np.ones(len(rows)), "bounds": FREE}


def highs(program, options):
    """The result and the seconds of the faster of HiGHS's dual simplex and interior point methods."""
    runs = []
    for method in ("highs-ds", "highs-ipm"):
        limit = min([options.peer_seconds] + [max(1.5 * seconds, 0.1) for _, seconds in runs])
        solve = partial(scipy.optimize.linprog, **program, method=method, options={"time_limit": limit})
        result, seconds = warmed(solve)
        if result.status in (0, 2, 3):
            runs.append((result, seconds))
    if not runs:
        raise NotRun(f"HiGHS does not finish in {options.peer_seconds:g} s, so there is nothing to compare")
    return min(runs, key=lambda run: run[1])


def highs_on_working_set(program):
    """HiGHS on a set of rows that grows by the 3d most violated, in a box that keeps each step bounded."""
    c, A, b = program["c"], program["A_ub"], program["b_ub"]
    batch = 3 * len(c)
    working = np.argpartition(A @ c, batch)[:batch]
    while True:
        x = scipy.optimize.linprog(c, A[working], b[working], bounds=(-1e7, 1e7), method="highs-ds").x
        excess = A @ x - b
        worst = np.argpartition(excess, -batch)[-batch:]
        if not len(fresh := np.setdiff1d(worst[excess[worst] > 1e-7], working)):
            return x
        working = np.concatenate([working, fresh])


def beside_highs(case, cases, options, ratio, *, rival_ratio=0):
    """One line for `cases`: our solver, the same problem as a program, and a judge of our answer."""
    ours, peers, rivals, verdicts = [], [], [], []
    for index, (solve, program, is_right) in enumerate(cases):
        result, seconds = warmed(solve)
        ours.append(seconds)
        reference = None
        if index < options.peer_seeds:
            reference, seconds = highs(program, options)
            peers.append(seconds)
            rivals.append(warmed(partial(highs_on_working_set, program))[1])
        verdicts.append(is_right(result, reference))
    seconds, peer, rival = map(statistics.median, (ours, peers, rivals))
    return Measurement(
        case,
        seconds,
        f"{ratio}x" + (f", and {rival_ratio}x the working set" if rival_ratio else ""),
        all(verdicts) and peer >= ratio * seconds and rival >= rival_ratio * seconds,
        "HiGHS",
        peer,
        right=(sum(verdicts), len(verdicts)),
        rival="HiGHS on a working set",
        rival_seconds=rival,
    )


def is_inside(rows, result, _reference=None):
    return result.status == "feasible" and bool((rows @ result.w < 0).all())


def is_optimal(program, result, reference):
    """Feasible, with a dual solution that closes the gap, and equal to HiGHS's optimum where that ran."""
    if not result.success:
        return False
    c, A, b, y = program["c"], program["A_ub"], program["b_ub"], result.ineqlin.marginals
    defects = [(A @ result.x - b).max(), y.max(), np.abs(y @ A - c).max(), abs(y @ b - result.fun)]
    return max(defects) < 1e-8 and (reference is None or abs(result.fun / reference.fun - 1) < 1e-7)


def cone_line(m, d, margin, options, ratio):
    cones = (planted_cone(m, d, margin, seed) for seed in options.seed_range(10))
    cases = ((partial(lp.solve_cone, rows), cone_program(rows), partial(is_inside, rows)) for rows in cones)
    return beside_highs(f"cone {m} x {d}, margin {margin:g}", cases, options, ratio)


def program_line(m, d, options, ratio, **targets):
    programs = (tall_program(m, d, seed) for seed in options.seed_range(10))
    cases = ((partial(lp.linprog, **program), program, partial(is_optimal, program)) for program in programs)
    return beside_highs(f"program {m} x {d}", cases, options, ratio, **targets)


@row("L1")
def tall_cones(options):
    yield cone_line(20000, 50, 1e-3, options, 25)
    yield cone_line(20000, 50, 1e-5, options, 25)
    cones = (planted_cone(20000, 50, 1e-9, seed) for seed in options.seed_range(10))
    runs = [(is_inside(rows, lp.solve_cone(rows)), timed(lp.solve_cone, rows)[1]) for rows in cones]
    verdicts, seconds = zip(*runs, strict=True)
    right = sum(verdicts), len(verdicts)
    case = "cone 20000 x 50, margin 1e-09"
    yield Measurement(case, statistics.median(seconds), "right", all(verdicts), right=right)


@row("L2")
def wider_cone(options):
    yield cone_line(5000, 200, 1e-3, options, 6)


@row("L3")
def tall_programs(options):
    yield program_line(20000, 50, options, 25, rival_ratio=2)


@row("L4")
def wider_programs(options):
    yield program_line(5000, 100, options, 4)


def agreement_line(case, program, options, target, slowdown=np.inf):
    result, seconds = warmed(partial(lp.linprog, **program))
    reference, peer = highs(program, options)
    error = abs(result.fun / reference.fun - 1) if result.success and reference.success else None
    met = result.status == reference.status and (error or 0) <= 1e-7 and seconds <= slowdown * peer
    return Measurement(case, seconds, target, met, "HiGHS", peer, error)


@row("L5")
def netlib(options):
    for path in sorted((SHARED_DATA / "lp").glob("*.mps")):
        program = io.read_mps(path).to_linprog()
        yield agreement_line(f"Netlib {path.stem}", program, options, "right, within 50x", slowdown=50)


def transport_program(size, rng):
    identity, ones = sparse.eye_array(size), np.ones((1, size))
    sums = sparse.vstack([sparse.kron(identity, ones), sparse.kron(ones, identity)])
    return {"c": rng.random(size**2), "A_eq": sums, "b_eq": rng.dirichlet(np.full(size, 5), 2).ravel()}


def sparse_program(m, n, rng):
    A = sparse.random_array((m, n), density=4 / m, rng=rng)
    return {"c": rng.standard_normal(n), "A_eq": A, "b_eq": A @ rng.random(n), "bounds": (0, 2)}


def inventory_program(periods, rng):
    """Production and stock in each period must meet its demand: three entries a row."""
    identity = sparse.eye_array(periods)
    balance = sparse.hstack([identity, sparse.eye_array(periods, k=-1) - identity])
    costs = np.concatenate([rng.uniform(1, 2, periods), np.full(periods, 0.05)])
    return {"c": costs, "A_eq": balance, "b_eq": rng.random(periods), "bounds": (0, 3)}


def median_regression_program(points, rng):
    """The primal form: each residual is the difference of two non-negative variables."""
    X = np.column_stack([np.ones(points), rng.standard_normal((points, 4))])
    identity = sparse.eye_array(points)
    return {
        "c": np.concatenate([np.zeros(5), np.ones(2 * points)]),
        "A_eq": sparse.hstack([X, identity, -identity]),
        "b_eq": X @ rng.standard_normal(5) + rng.standard_t(2, points),
        "bounds": [FREE] * 5 + [(0, None)] * (2 * points),
    }


@row("L7")
def sparse_models(options):
    rng = np.random.default_rng(options.first_seed)
    for case, program in {
        "transport, 200 x 10000": transport_program(100, rng),
        "4 entries a column, 400 x 800": sparse_program(400, 800, rng),
        "4 entries a column, 1000 x 2000": sparse_program(1000, 2000, rng),
        "inventory, 1000 x 2000": inventory_program(1000, rng),
        "median regression, 10000 points": median_regression_program(10000, rng),
    }.items():
        yield agreement_line(f"sparse: {case}", program, options, "proved, within 1.5x", slowdown=1.5)


@row("L6")
def ten_times_the_rows(options):
    """Against the same solver at the size of L1 to L4. Ten times the rows is ten times the operations."""
    for m, d, kind in [
        (20000, 50, "cone"),
        (5000, 200, "cone"),
        (20000, 50, "program"),
        (5000, 100, "program"),
    ]:
        costs = []
        for size in (m, 10 * m):
            if kind == "cone":
                rows = planted_cone(size, d, 1e-3, options.first_seed)
                solve, is_right = partial(lp.solve_cone, rows), partial(is_inside, rows)
            else:
                program = tall_program(size, d, options.first_seed)
                solve, is_right = partial(lp.linprog, **program), partial(is_optimal, program)
            costs.append((median_seconds(solve, repeats=3), peak_bytes(solve)))
        slower, larger = np.divide(costs[1], costs[0])
        met = is_right(solve(), None) and max(slower, larger) <= 15
        note = f"{slower:.3g}x the time, {larger:.3g}x the memory"
        yield Measurement(f"{kind} {10 * m} x {d}", costs[1][0], "linear growth (under 15x)", met, note=note)
