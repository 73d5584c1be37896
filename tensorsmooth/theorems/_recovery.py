"""Whether Jennrich's algorithm recovers a planted tensor, and where over rank and ρ it does."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth import cp
from tensorsmooth._base.checks import as_count, as_nonnegative, require_choice
from tensorsmooth._base.files import PathLike
from tensorsmooth._base.linalg import norm
from tensorsmooth._base.random import Seed
from tensorsmooth._base.sweep import Workers, grid, sweep
from tensorsmooth.multilinear import Model, match
from tensorsmooth.multilinear._flatten import as_groups
from tensorsmooth.smoothing import planted
from tensorsmooth.smoothing._model import BASE_KINDS

if TYPE_CHECKING:
    import pandas as pd

RECOVERED = 1e-4
"""The largest error of a recovered vector. A failure has errors near 1."""


def is_recovered(tensor: np.ndarray, truth: Model) -> bool:
    """Whether the lecture's algorithm, on the lecture's flattening, returns every term of `truth`."""
    try:
        weights, factors = cp.jennrich(tensor, truth.rank, groups=as_groups(None, tensor.ndim))
    except cp.HypothesisError:
        return False
    found = Model(weights, factors)
    return max(match(truth, found).max_error, norm(found.to_tensor() - tensor) / norm(tensor)) < RECOVERED


def recoveries(shape: tuple[int, ...], rank: int, trials: int, **model: Any) -> list[bool]:
    return [is_recovered(*planted(shape, rank, **model)) for _ in range(trials)]


def sweep_recovery(
    *,
    dimension: int = 5,
    order: int = 5,
    rank: Any = None,
    rho: Any = (1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 1.0),
    base: str = "equal",
    trials: int = 10,
    rng: Seed = 0,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> "pd.DataFrame":
    """How often `jennrich` recovers a smoothed tensor, at each rank and ρ; for `plot.recovery_diagram`.

    Theorem 1 promises recovery up to rank 0.99 dᵖ, where p = ⌊(order - 1)/2⌋, for any ρ > 0 in exact
    arithmetic. Double precision adds a second edge, at small ρ. Each trial costs one `jennrich`.

    Parameters
    ----------
    rank, rho : one value or several
        By default, about 30 ranks up to 1.25 dᵖ.
    base
        A kind of `base_points`.
    trials, rng, executor, checkpoint, progress
        As in `smoothing.sweep_sigma_min`.

    Returns
    -------
    pandas.DataFrame
        For each ``rank`` and ``rho``, the share of ``trials`` in which every vector is ``recovered``
        to 1e-4, and Theorem 1's ``limit`` on the rank.

    Examples
    --------
    >>> sweep_recovery(dimension=3, rank=[8, 10], rho=1.0, trials=5)["recovered"].tolist()
    [1.0, 0.0]
    """
    dimension, order = as_count(dimension, "dimension", minimum=2), as_count(order, "order", minimum=3)
    require_choice(base, "base", BASE_KINDS)
    full = dimension ** ((order - 1) // 2)
    step = max(1, full // 25)
    around_limit = range(full % step or step, max(full + 2 * step, full * 5 // 4) + 1, step)
    cells = [
        {"rank": as_count(cell["rank"], "rank"), "rho": as_nonnegative(cell["rho"], "rho")}
        for cell in grid(rank=around_limit if rank is None else rank, rho=rho)
    ]
    settings = {"shape": (dimension,) * order, "base": base, "trials": as_count(trials, "trials")}
    options = {"rng": rng, "executor": executor, "checkpoint": checkpoint, "progress": progress}
    return sweep(_recovered_share, cells, settings=settings, **options).assign(limit=0.99 * full)


def _recovered_share(*, shape: tuple[int, ...], rank: int, trials: int, **model: Any) -> dict[str, Any]:
    return {"trials": trials, "recovered": np.mean(recoveries(shape, rank, trials, **model))}
