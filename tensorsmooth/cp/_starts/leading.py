"""A few well-separated terms in a small tensor, where each call to NumPy costs more than its arithmetic."""

import math

from tensorsmooth._base.budget import Budget
from tensorsmooth.cp._data.compress import leading_directions
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import LOOSE, TIGHT
from tensorsmooth.cp._starts.start import Start
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._flatten import unfold

_MOST_ENTRIES, _LONGEST = 60_000, 64
_SWEEPS = 10


def leading_start(problem: Problem, rank: int, budget: Budget) -> Start | None:
    """Plain sweeps from each mode's leading directions; None unless a few of them nearly converge."""
    shape = problem.shape
    is_small = math.prod(shape) <= _MOST_ENTRIES and max(shape) <= _LONGEST and 3 * rank <= min(shape)
    if not (is_small and problem.is_plain and len(problem.ties) == len(shape)):
        return None
    tensor = problem.data.tensor.load()
    bases = [leading_directions(unfold(tensor, [mode]), rank)[0] for mode in range(1, len(shape))]
    # The first mode is solved for first, so its start is never read.
    sweeper, loss = Sweeper(tensor, [unfold(tensor, [0])[:, :rank], *bases], ridge=1e-12), math.inf
    for _ in budget.steps(_SWEEPS, "searching"):
        before, loss = loss, problem.data.energy - float(sweeper.sweep()[0])
        if before - loss < 10 * TIGHT * loss:
            break
    if before - loss > LOOSE * loss:
        return None
    return Start("sweeps from the leading directions", normalised(sweeper.scaled_factors, problem.ties))
