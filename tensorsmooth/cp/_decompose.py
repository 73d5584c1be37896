"""The one call: choose a route, follow it, and say how it ended."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from tensorsmooth._base.arrays import full_precision
from tensorsmooth._base.budget import budgeted
from tensorsmooth._base.names import named
from tensorsmooth._base.random import Seed, solver_generator
from tensorsmooth._base.results import plural
from tensorsmooth.cp._finish import finish, zero_decomposition
from tensorsmooth.cp._prepare import as_start, prepare
from tensorsmooth.cp._result import Decomposition, ambiguity
from tensorsmooth.cp._solve import solve, threads_for, untied_if_better


@full_precision()
def decompose(
    tensor: Any,
    rank: int | Literal["cv"] | None = None,
    *,
    init: Any = None,
    symmetric: Any = None,
    nonnegative: bool | Sequence[int | str] = False,
    fixed: Mapping[int | str, Any] | None = None,
    mask: Any = None,
    sigma: Any = None,
    loss: Literal["squared", "poisson", "robust"] = "squared",
    max_seconds: float | None = None,
    quick: bool = False,
    rng: Seed = 0,
    progress: bool | None = None,
) -> Decomposition:
    """Write a tensor as Σ wᵢ aᵢ ⊗ bᵢ ⊗ ..., with as few terms as it needs or as many as `rank`.

    Exact data goes through Jennrich's algorithm on a flattening. Other data goes through a search of the
    scaled tensor and Gauss-Newton to the least-squares optimum, which is then checked and repaired.
    The rank may far exceed the dimensions.

    Parameters
    ----------
    tensor
        Real or complex, of order 3 or more: a NumPy array (memory-mapped or masked too), nested lists, a
        PyTorch tensor, a Dask array or SciPy's sparse ``coo_array``, whose absent entries are zeros. An
        xarray ``DataArray``, a pandas ``Series`` with one index level per mode, or a `LabelledTensor` gives
        the result its labels. NaN marks a missing entry. The tensor is never changed.
    rank
        The number of components. By default it is found; `rank_choice` on the result gives the evidence.
        ``"cv"`` takes the rank that predicts held-out entries best, for filling in missing values.
    init
        A pair ``(weights, factors)`` to start from, at any scale. With fewer terms than `rank` the rest are
        added, and with more the weakest are dropped. With no `rank`, the search for the rank starts here.
    symmetric
        True ties all modes to one factor, groups like ``[(0, 1)]`` tie some, and False none. By default,
        modes in which the tensor is exactly symmetric are tied.
    nonnegative
        True keeps every factor non-negative, and a list of modes, by number or name, keeps theirs so.
    fixed
        Known columns, such as ``{1: spectra}``: for each mode, a matrix with one row per index and at most
        `rank` columns. Column j keeps its direction, and belongs to component j of the result.
    mask
        Of the tensor's shape: True or 1 where an entry is observed. Other entries have no effect.
    sigma
        The deviation of each entry's noise, broadcast to the tensor's shape. Each residual is divided by it,
        as in ``scipy.optimize.curve_fit``.
    loss
        ``"poisson"`` maximises the likelihood of counts, with non-negative factors. ``"robust"`` sets aside
        the entries that are too far from the model to be noise, and marks them in `outliers` on the result.
    max_seconds
        Return the best fit so far after about this long, marked as not converged.
    quick
        With a `rank`: one short fit, without checks, repairs or restarts, as a start for another method.
    rng
        Seeds the random mixtures and starts; the default gives the same answer on every call.
    progress
        Show a progress bar. By default, only on long runs in a terminal or a notebook.

    Returns
    -------
    Decomposition
        Unpacks as ``(weights, factors)``, in the tensor's library, device and precision. `unique`,
        `condition_number` and `component_errors` say how far to trust it, and are computed on first use.

    Raises
    ------
    ValueError
        For bad input, a job too large for memory, or pure noise with no `rank`.

    Examples
    --------
    >>> from tensorsmooth import match, planted
    >>> tensor, truth = planted((6, 6, 6, 6, 6), 35, rng=1)
    >>> result = decompose(tensor)
    >>> result.rank, result.converged, match(truth, result).max_error < 1e-10
    (35, True, True)
    """
    if isinstance(rank, str) and rank != "cv":
        raise TypeError(f'rank is {rank!r}; give a whole number, "cv" or None')
    count = None if isinstance(rank, str) else rank
    if count is not rank and init is not None:
        raise ValueError('rank "cv" makes its own starts; give a number as the rank, or leave init out')
    if quick and count is None:
        raise ValueError("quick=True skips the checks that find the rank; give a rank, or leave quick out")
    generator = solver_generator(rng)
    with budgeted("decompose", max_seconds, progress, brief=quick) as budget:
        problem = prepare(
            tensor,
            generator,
            rank=count,
            symmetric=symmetric,
            nonnegative=nonnegative,
            fixed=fixed,
            mask=mask,
            sigma=sigma,
            loss=loss,
        )
        rank = rank if count is None else int(count)
        start = None if init is None else as_start(problem, init, "init")
        if problem.data.energy == 0:
            result, remarks = zero_decomposition(problem), []
        else:
            with threads_for(problem, count):
                solution = solve(problem, rank, start, generator, budget)
                if symmetric is None:
                    solution = untied_if_better(solution, rank, start, generator, budget)
            result = finish(solution.problem, solution.fit, solution.evidence, solution.choice)
            remarks = solution.remarks
    for message in (*remarks, *_warnings(result, count)):
        warnings.warn(message, stacklevel=2)
    return result


def _warnings(result: Decomposition, rank: int | None) -> list[str]:
    if rank is not None and result.rank < rank:
        return [f"the tensor is fitted exactly at rank {result.rank}, lower than the rank {rank} asked for"]
    if result.status == "overfactored":
        return [
            f"the data supports only {plural(int(result.supported.sum()), 'component')} of the {result.rank} "
            f"asked for; {named('`supported` on the result')} marks them"
        ]
    if result.status == "degenerate":
        return [
            f"the fit of rank {result.rank} is degenerate: components grow without bound and cancel, so a "
            f"best fit may not exist; try another rank, or {named('nonnegative=True')}"
        ]
    pair = ambiguity(result)
    return [] if pair is None else [f"the decomposition may not be unique: {pair}"]
