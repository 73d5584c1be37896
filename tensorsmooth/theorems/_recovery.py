"""Whether a solver recovers a planted tensor, and where over rank and ρ it does."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tensorsmooth import cp
from tensorsmooth._base.checks import as_count, as_nonnegative, require_choice
from tensorsmooth._base.files import PathLike
from tensorsmooth._base.linalg import norm
from tensorsmooth._base.random import Seed
from tensorsmooth._base.sweep import Workers, by_name, grid, sweep
from tensorsmooth.multilinear import Model, match
from tensorsmooth.multilinear._flatten import as_groups
from tensorsmooth.multilinear._model import as_model
from tensorsmooth.smoothing import planted
from tensorsmooth.smoothing._model import BASE_KINDS

if TYPE_CHECKING:
    import pandas as pd

RECOVERED = 1e-4
"""A vector counts as recovered if its error is below this. A failure has errors near 1."""


Solver: TypeAlias = Callable[[np.ndarray, int], Any]
"""From a tensor and a rank to ``(weights, factors)``."""


def _jennrich(tensor: np.ndarray, rank: int) -> Any:
    """The lecture's algorithm, on the lecture's flattening."""
    return cp.jennrich(tensor, rank, groups=as_groups(None, tensor.ndim))


def _decompose(tensor: np.ndarray, rank: int) -> Any:
    return cp.decompose(tensor, rank, progress=False)


def _tensorly(tensor: np.ndarray, rank: int) -> Any:
    from tensorly.decomposition import parafac

    return parafac(tensor, rank, n_iter_max=2000, tol=1e-14, linesearch=True, random_state=0)


_SOLVERS = {"jennrich": _jennrich, "decompose": _decompose, "tensorly": _tensorly}


def is_recovered(tensor: np.ndarray, truth: Model, solver: Solver = _jennrich) -> bool:
    """Whether the solver returns every term of `truth`. One that gives up or breaks down has not."""
    try:
        weights, factors = solver(tensor, truth.rank)
    except (cp.HypothesisError, np.linalg.LinAlgError):
        return False
    if not all(np.isfinite(factor).all() and np.any(factor, axis=0).all() for factor in factors):
        return False
    found = as_model((weights, factors), "the solver's result")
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
    solvers: Any = None,
    trials: int = 10,
    rng: Seed = 0,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> "pd.DataFrame":
    """How often a solver recovers a smoothed tensor, at each rank and ρ; for `plot.recovery_diagram`.

    Theorem 1 promises recovery up to rank 0.99 dᵖ, where p = ⌊(order - 1)/2⌋, for any ρ > 0 in exact
    arithmetic. In double precision it also fails at small ρ. Each trial costs one call of each solver.

    Parameters
    ----------
    rank, rho : one value or several
        By default, about 30 ranks up to 1.25 dᵖ.
    base
        A kind of `base_points`.
    solvers : list or dict, optional
        Solvers to compare on the same tensors; by default, Jennrich's algorithm alone. Each is
        ``"jennrich"``, ``"decompose"``, ``"tensorly"`` (`parafac` with line search, for up to 2000 sweeps) or
        a function from a tensor and a rank to ``(weights, factors)``. The keys of a dict name them.
    trials, rng, executor, checkpoint, progress
        As in `smoothing.sweep_sigma_min`.

    Returns
    -------
    pandas.DataFrame
        For each ``rank`` and ``rho``, the share of ``trials`` in which every vector is ``recovered``
        to 1e-4, and Theorem 1's ``limit`` on the rank. With `solvers`, one row for each ``solver``.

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
    settings: dict[str, Any] = {
        "shape": (dimension,) * order,
        "base": base,
        "trials": as_count(trials, "trials"),
    }
    options = {"rng": rng, "executor": executor, "checkpoint": checkpoint, "progress": progress}
    experiment: Callable[..., Any] = _recovered_share
    if solvers is not None:
        experiment, settings["solvers"] = _recovered_shares, _named(solvers)
    return sweep(experiment, cells, settings=settings, **options).assign(limit=0.99 * full)


def _named(solvers: Any) -> dict[str, Solver]:
    solvers = by_name(solvers, "solvers")
    if not solvers:
        raise ValueError("solvers is empty; give at least one, or leave it out")
    for solver in solvers.values():
        if not callable(solver):
            require_choice(solver, "a solver", tuple(_SOLVERS))
    return {name: solver if callable(solver) else _SOLVERS[solver] for name, solver in solvers.items()}


def _recovered_shares(
    *, shape: tuple[int, ...], rank: int, trials: int, solvers: dict[str, Solver], **model: Any
) -> list[dict[str, Any]]:
    outcomes = []
    with warnings.catch_warnings(action="ignore"):  # failures are what the sweep counts
        for _ in range(trials):
            tensor, truth = planted(shape, rank, **model)
            outcomes.append([is_recovered(tensor.copy(), truth, solver) for solver in solvers.values()])
    shares = zip(solvers, np.mean(outcomes, axis=0), strict=True)
    return [{"solver": name, "trials": trials, "recovered": share} for name, share in shares]


def _recovered_share(*, shape: tuple[int, ...], rank: int, trials: int, **model: Any) -> dict[str, Any]:
    """One cell for the default solver. Checkpoints store this function's name, so it must keep it."""
    return {"trials": trials, "recovered": np.mean(recoveries(shape, rank, trials, **model))}
