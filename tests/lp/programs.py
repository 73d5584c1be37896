"""Random programs, HiGHS as the reference, and checks of each kind of proof that share no code with ours."""

import numpy as np
import scipy.optimize
import scipy.sparse


def random_program(rng, size=8):
    """A program that is often degenerate, redundant, infeasible or unbounded."""
    n, ub, eq = rng.integers(1, size), rng.integers(0, 2 * size), rng.integers(0, size // 2) * rng.integers(2)
    is_whole, density = rng.random() < 0.6, rng.choice([0.3, 0.6, 1.0])

    def draw(*shape):
        entries = rng.integers(-3, 4, shape).astype(float) if is_whole else rng.standard_normal(shape)
        return entries * (rng.random(shape) < density)

    A_ub, A_eq, x = draw(ub, n), draw(eq, n), draw(n)
    if eq > 2 and rng.random() < 0.5:
        A_eq[-1] = A_eq[0] - 2 * A_eq[1]
    if ub > 3 and rng.random() < 0.5:
        A_ub[-1], A_ub[-2] = -A_ub[0], 2 * A_ub[1]
    b_ub, b_eq = A_ub @ x + np.abs(draw(ub)) * (rng.random(ub) < 0.6), A_eq @ x
    if rng.random() < 0.3:
        b_ub, b_eq = b_ub - np.abs(draw(ub)), b_eq + draw(eq) * rng.integers(2)
    lower = np.where(rng.random(n) < rng.random(), -np.inf, x - np.abs(draw(n)))
    upper = np.where(rng.random(n) < np.sqrt(rng.random()), np.inf, x + np.abs(draw(n)))
    return {
        "c": draw(n),
        "A_ub": A_ub,
        "b_ub": b_ub,
        "A_eq": A_eq,
        "b_eq": b_eq,
        "bounds": np.column_stack([lower, upper]),
    }


def rescaled(program, rng, digits, *, rows_only=False):
    """The same program with each row and variable in other units, up to 10**digits either way."""
    columns, ub, eq = (10 ** rng.uniform(-digits, digits, len(program[key])) for key in ("c", "b_ub", "b_eq"))
    columns = np.ones_like(columns) if rows_only else columns
    return {
        "c": program["c"] * columns,
        "A_ub": ub[:, None] * program["A_ub"] * columns,
        "b_ub": ub * program["b_ub"],
        "A_eq": eq[:, None] * program["A_eq"] * columns,
        "b_eq": eq * program["b_eq"],
        "bounds": program["bounds"] / columns[:, None],
    }


def highs(program):
    """The status and optimum. HiGHS's presolve may call an unbounded program infeasible, so ask twice."""
    result = scipy.optimize.linprog(**program)
    if result.status in (2, 4):
        is_feasible = scipy.optimize.linprog(**{**program, "c": np.zeros(len(program["c"]))}).status == 0
        return 3 if is_feasible else 2, None
    return result.status, result.fun


def assert_proved(program, result, tolerance=1e-8):
    """Check the result's proof, with the constraints written as G x <= h and equalities as two rows."""
    c = np.asarray(program["c"], dtype=float)
    n = len(c)
    A_ub, A_eq = (_dense(program.get(key), n) for key in ("A_ub", "A_eq"))
    b_ub, b_eq = (np.asarray(program.get(key, []), dtype=float) for key in ("b_ub", "b_eq"))
    lower, upper = np.broadcast_to(np.array(program.get("bounds", (0, None)), dtype=float), (n, 2)).T
    G, h = np.vstack([A_ub, A_eq, -A_eq, -np.eye(n), np.eye(n)]), np.r_[b_ub, b_eq, -b_eq, -lower, upper]
    is_real = np.isfinite(h)
    G, h = G[is_real], h[is_real]

    def weights(ub, eq, low, high):
        stacked = np.r_[ub, np.maximum(eq, 0), np.maximum(-eq, 0), low, high]
        assert (stacked >= 0).all()
        assert not stacked[~is_real].any()
        return stacked[is_real]

    def assert_inside(x, sides):
        assert (G @ x - sides <= tolerance * (abs(G) @ abs(x))).all()

    assert result.success == (result.status == 0)
    if result.status == 0:
        marginals = [result[name].marginals for name in ("ineqlin", "eqlin", "lower", "upper")]
        y = weights(-marginals[0], -marginals[1], marginals[2], -marginals[3])
        assert_inside(result.x, h)
        assert (abs(c + y @ G) <= tolerance * (abs(c) + y @ abs(G))).all()
        assert abs(c @ result.x + y @ h) <= tolerance * (y @ abs(G) @ abs(result.x)) + 1e-12
        assert result.fun == c @ result.x
    elif result.status == 2:
        y = weights(result.farkas.ineqlin, result.farkas.eqlin, result.farkas.lower, result.farkas.upper)
        assert (abs(y @ G) <= 1e-11 * (y @ abs(G))).all()
        assert abs(y @ h + 1) < 1e-3
    else:
        assert result.status == 3
        direction = result.ray.direction
        assert_inside(result.ray.origin, h)
        assert (G @ direction <= 1e-11 * (abs(G) @ abs(direction))).all()
        assert abs(c @ direction + 1) < 1e-3


def _dense(matrix, n):
    if scipy.sparse.issparse(matrix):
        return matrix.toarray()
    return np.asarray([] if matrix is None else matrix, dtype=float).reshape(-1, n)
