"""Finding the components of a whitened tensor by alternating least squares, which there takes few sweeps."""

import numpy as np

from tensorsmooth._base.arrays import Array, cast, double, namespace
from tensorsmooth.cp._budget import Budget
from tensorsmooth.cp._elimination import without_weakest
from tensorsmooth.cp._sweeps import Sweeper, random_factors
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._symmetry import untied

_RIDGE = 3e-4
_MOMENTUM = 0.5
_SWEEPS = 60


def alternate(
    tensor: Array, rank: int, rng: np.random.Generator, budget: Budget, *, noise: float = 0.0
) -> list[Array]:
    """Unit factors from a random start.

    A few components usually end in a local minimum, mixed or doubled. Spare terms then find what they
    left, and as many of the least useful terms are dropped. Whitening gives every component about the same
    share of the energy, which sets the scale of what counts as a gain.
    `noise` is the share that no model explains.
    """
    xp, share, spare, ties = namespace(tensor), 1 / rank, 1 + rank // 8, untied(tensor.ndim)

    def run(factors: list[Array]) -> tuple[Sweeper, float]:
        sweeper = Sweeper(tensor, factors, ridge=_RIDGE)
        return sweeper, float(
            sweeper.run(_SWEEPS, budget, momentum=_MOMENTUM, enough=min(0.1 * share, 2e-3))[0]
        )

    best, loss = run(random_factors(tensor.shape, rank, rng, tensor))
    for _ in budget.steps(4, "searching"):
        if loss < 1.3 * noise + 0.1 * share:
            break
        extras = random_factors(tensor.shape, spare, rng, tensor)
        larger, larger_loss = run(
            [xp.concat(pair, axis=1) for pair in zip(best.factors, extras, strict=True)]
        )
        if loss - larger_loss < 0.25 * share:
            break
        model = without_weakest(normalised([double(f) for f in larger.scaled_factors], ties), ties, spare)
        trial, trial_loss = run([cast(factor, tensor) for factor in model.factors])
        gain = loss - trial_loss
        if gain > 0:
            best, loss = trial, trial_loss
        if gain < 0.1 * share:
            break
    return best.factors
