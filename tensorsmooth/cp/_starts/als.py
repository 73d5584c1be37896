"""Finding the components of a scaled tensor by alternating least squares, which there takes few sweeps."""

import functools
import math

import numpy as np

from tensorsmooth._base.arrays import Array, cast, double, single
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import norm
from tensorsmooth.cp._elimination import eliminated
from tensorsmooth.cp._sweeps import Sweeper, random_factors
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._symmetry import untied

RESOLUTION = 2e-6
"""The share of the energy below which a sweep in single precision cannot measure the loss."""

_RIDGE = 1e-5
_MOMENTUM = 0.9
_SWEEPS = 400
_SPARE = 8
"""One spare term for this many wanted."""
_FOUND = 2e-3
"""A run ends once the loss is this share of a typical term's energy. If it ended sooner, a duplicate term
could be worth more than the weakest of a thousand real ones, and that one would be dropped instead."""
_CROWDED = 0.35
"""With more parameters per entry than this, the loss has long plateaus, which a strong penalty shortens."""
_STALLED, _STALLED_IF_CROWDED = 0.05, 3e-3
"""Two sweeps that gain less than this share of the loss end a run."""
_SHRINKAGE, _SHRINKAGE_IF_CROWDED = 0.1, 0.25
"""The penalty on the weights. A strong one slows a duplicate term's move to a component of its own."""
_THINNING, _THINNING_SWEEPS = 0.01, 25
"""The penalty that removes doubled terms, as a share of the typical weight. Weaker terms go with them."""
_LEAST_SIZE = 1e-3
"""A shrunken term is penalised as if it had this share of the typical weight, so that it can grow again."""


def alternate(
    tensor: Array, rank: int, rng: np.random.Generator, budget: Budget, *, or_fewer: bool = False
) -> list[Array]:
    """Unit factors from a random start. Spare terms keep the sweeps out of local minima, and are dropped.

    With `or_fewer`, so are all the terms that the fit can do without.
    """
    tensor, ties, count = single(tensor), untied(tensor.ndim), rank + 1 + (0 if or_fewer else rank // _SPARE)
    is_crowded = count * sum(tensor.shape) > _CROWDED * math.prod(tensor.shape)
    shrinkage, tolerance = (
        (_SHRINKAGE_IF_CROWDED, _STALLED_IF_CROWDED) if is_crowded else (_SHRINKAGE, _STALLED)
    )
    sweeper = Sweeper(
        tensor,
        random_factors(tensor.shape, count, rng, tensor),
        ridge=_RIDGE,
        penalty=functools.partial(_lasso, shrinkage),
    )
    enough = max(RESOLUTION, _FOUND / rank)
    loss = sweeper.run(_SWEEPS, budget, momentum=_MOMENTUM, tolerance=tolerance, enough=enough)[0]
    sweeper.penalty, before = _concave, math.inf
    while or_fewer and 2 * max(loss, RESOLUTION) < before:  # terms thin out only once the loss has settled
        before, loss = loss, sweeper.run(_THINNING_SWEEPS, budget, momentum=_MOMENTUM, tolerance=0)[0]
    model = normalised([double(factor) for factor in sweeper.scaled_factors], ties)
    model = eliminated(model, ties, to=rank)
    if or_fewer:
        model = eliminated(model, ties, to=1, below=_THINNING * norm(tensor) / math.sqrt(rank))
    sweeper = Sweeper(tensor, [cast(factor, tensor) for factor in model.factors], ridge=_RIDGE)
    # Where two terms shared a component, one now takes it all.
    sweeper.run(2, budget, momentum=0, tolerance=0)
    return sweeper.factors


def _lasso(shrinkage: float, sizes: np.ndarray, loss: float) -> np.ndarray:
    """Ridges that minimise |residual| + λ Σ|weight|, as the square-root lasso does (arXiv 1009.5689).

    That penalises terms that cancel, and fades as the fit becomes exact.
    """
    return shrinkage * math.sqrt(loss) / np.maximum(sizes, _LEAST_SIZE)


def _concave(sizes: np.ndarray, _: float) -> np.ndarray:
    """Ridges for the penalty Σ|weight|^(2/3). Unlike the lasso it prefers one term to two halves."""
    return _THINNING / np.maximum(sizes, _LEAST_SIZE) ** (4 / 3)
