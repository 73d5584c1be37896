"""The start where all the columns of one mode are fixed."""

from dataclasses import replace

from tensorsmooth._base.arrays import adjoint, namespace
from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._constraints import Constraint, feasible
from tensorsmooth.cp._data import Dense
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import TIGHT, settled
from tensorsmooth.cp._starts.start import Start
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._contract import mode_product
from tensorsmooth.multilinear._flatten import other_modes, unfold
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import split_columns


def known_start(problem: Problem, rank: int, budget: Budget) -> Start | None:
    """Only the part of the tensor in the span of those columns matters, and that has `rank` slices.

    Regression on the columns gives one slice of rank one for each term, and sweeps then fit them together.
    """
    if rank not in problem.known or not isinstance(problem.data, Dense):
        return None
    mode, xp, constraints = problem.known.index(rank), namespace(problem.data.prototype), problem.constraints
    basis, columns = xp.linalg.qr(constraints[mode].known)
    core = mode_product(problem.data.tensor.load(), adjoint(basis), mode)
    sizes = [problem.shape[other] for other in other_modes([mode], core.ndim)]
    factors = split_columns(xp.linalg.solve(columns, unfold(core, [mode])).mT, sizes)
    factors.insert(mode, columns)
    own = tuple(Constraint(known=columns) if m == mode else each for m, each in enumerate(constraints))
    small = replace(problem.on(core), constraints=own)
    start = feasible(normalised(factors, problem.ties), own, problem.ties)
    (weights, factors), _ = settled(small, start, TIGHT, budget)
    factors[mode] = basis @ factors[mode]
    return Start("regression on the fixed columns", Model(weights, factors))
