"""Experiments: how the error of the moment estimate depends on samples, order, separation and smoothing."""

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.checks import as_count, as_matrix, as_nonnegative
from tensorsmooth._base.files import PathLike
from tensorsmooth._base.random import Seed, generator
from tensorsmooth._base.statistics import as_probability, quantile_interval
from tensorsmooth._base.sweep import Workers, grid, run_cells
from tensorsmooth.gmm._methods import Task, as_methods
from tensorsmooth.gmm._mixture import sample
from tensorsmooth.gmm._moments.plan import as_order, reach
from tensorsmooth.gmm._moments.sources import LARGEST_ORDER
from tensorsmooth.smoothing import base_points, smooth

if TYPE_CHECKING:
    import pandas as pd


def smoothed_means(
    dimension: int,
    n_components: int,
    *,
    base: Any = "random",
    rho: float = 0.0,
    separation: float = 1.0,
    rng: Seed = None,
) -> np.ndarray:
    """Means in the smoothed model: `separation` times (a base point plus (ρ/√d) N(0, I)).

    Parameters
    ----------
    dimension, n_components : int
    base : str or array of shape (n_components, dimension)
        A kind that `base_points` knows, or points of one's own, one per row.
    rho : float
        The size of the perturbation.
    separation : float
        The scale of the whole arrangement: the radius, for base points of length 1.
    rng : seed or numpy.random.Generator, optional

    Returns
    -------
    ndarray of shape (n_components, dimension)

    Examples
    --------
    >>> smoothed_means(2, 3, base="equal", separation=4).tolist()
    [[4.0, 0.0], [4.0, 0.0], [4.0, 0.0]]
    """
    stream, shape = generator(rng), (as_count(n_components, "n_components"), as_count(dimension, "dimension"))
    points = (
        base_points(base, dimension, n_components, rng=stream)
        if isinstance(base, str)
        else as_matrix(base, "base").T
    )
    if points.T.shape != shape:
        raise ValueError(f"base has shape {points.T.shape}; give one row per component, shape {shape}")
    return as_nonnegative(separation, "separation") * smooth(points, rho, rng=stream).T


def recovery_error(means: Any, estimates: Any) -> float:
    """The largest distance from a mean to its estimate, under the pairing of least total distance.

    It is infinite if there are fewer estimates than means.

    Examples
    --------
    >>> recovery_error([[0, 0], [5, 5]], [[5, 5.5], [0, 0.25]])
    0.5
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    means, estimates = as_matrix(means, "means"), as_matrix(estimates, "estimates")
    if means.shape[1] != estimates.shape[1]:
        raise ValueError(
            f"means has {means.shape[1]} columns and estimates {estimates.shape[1]}; give one mean per row"
        )
    distances = cdist(means, estimates)
    return (
        float(distances[linear_sum_assignment(distances)].max()) if len(estimates) >= len(means) else math.inf
    )


def error_sweep(
    dimension: Any,
    n_components: Any,
    *,
    n_samples: Any = 10_000,
    order: Any = None,
    separation: Any = 4.0,
    rho: Any = 0.0,
    base: Any = "random",
    known_variance: bool = True,
    refine: bool = False,
    methods: Any = None,
    trials: int = 20,
    confidence: float = 0.95,
    rng: Seed = None,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> "pd.DataFrame":
    """The error of the estimated means at every combination of the settings given as lists.

    A trial draws means by `smoothed_means`, samples their equal mixture with variance 1, and measures
    `recovery_error`. Trial t has the same base points and perturbation in every row, so rows differ
    by their settings and their samples alone.

    Parameters
    ----------
    dimension, n_components, n_samples, order, separation, rho : number, or list of numbers
        An `order` of None is the least that reaches `n_components`.
    base : str or array
        As for `smoothed_means`.
    known_variance : bool
        Whether the estimator is told the variance.
    refine : bool
        Measure `MomentGaussianMixture` instead of `from_moments`.
    methods : list or dict, optional
        Measure these on the same samples instead, one row each. They are ``"moments"``; ``"moments+em"``,
        which is EM from that estimate; ``"em"``, which is scikit-learn's from k-means; ``"estimator"``; and
        ``"labelled"``, the means of the true groups, as a baseline. ``"all"`` takes these five. Your own is
        an estimator with ``fit`` and ``means_`` or ``cluster_centers_``, or a function from ``(samples,
        n_components)`` to means. A dict gives each a name.
    trials : int
    confidence : float
    rng, executor, checkpoint, progress
        The seed; a `concurrent.futures` executor or a `distributed.Client`; a file from which an
        interrupted sweep resumes; whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        One row per combination and `method`: its settings, the median `error`, that median's
        distribution-free interval from `low` to `high` (infinite below 6 trials), `trials`, and how many of
        them the method itself `flagged` as not to be trusted.

    Examples
    --------
    >>> table = error_sweep(3, 3, n_samples=[500, 50_000], trials=6, rng=0)
    >>> bool(table.high[1] < table.low[0])
    True
    """
    import pandas as pd

    axes = {"dimension": dimension, "n_components": n_components, "n_samples": n_samples, "order": order}
    rows = [_checked(base, **row) for row in grid(**axes, separation=separation, rho=rho)]
    trials, confidence = as_count(trials, "trials"), as_probability(confidence, "confidence")
    means_seed = int(generator(rng).integers(2**63))
    settings = {"base": base, "known_variance": known_variance, "refine": refine, "means_seed": means_seed}
    named = as_methods(["estimator" if refine else "moments"] if methods is None else methods)
    if methods is not None:  # otherwise the setting is left out, so that older checkpoints still match
        if refine:
            raise ValueError("refine and methods both choose what to measure; put 'estimator' in methods")
        settings["methods"] = list(named.values())
    cells = [{**row, "trial": trial} for row in rows for trial in range(trials)]
    options = {"rng": rng, "executor": executor, "checkpoint": checkpoint, "progress": progress}
    outcomes = run_cells(
        _trial, cells, settings=settings, drawn=["means_seed"], description="mixtures", **options
    )
    by_method = np.reshape(outcomes, (len(rows), trials, len(named), 2)).transpose(0, 2, 3, 1)
    return pd.DataFrame(
        row | _summary(errors, flags, confidence) | {"method": name}
        for row, own in zip(rows, by_method, strict=True)
        for name, (errors, flags) in zip(named, own, strict=True)
    )


def _summary(errors: np.ndarray, flags: np.ndarray, confidence: float) -> dict[str, Any]:
    median = quantile_interval(errors, 0.5, confidence=confidence)
    interval = {"error": median.value, "low": max(median.low, 0), "high": median.high}
    return interval | {"trials": len(errors), "flagged": int(flags.sum())}


def _checked(
    base: Any,
    *,
    dimension: int,
    n_components: int,
    n_samples: int,
    order: int | None,
    separation: float,
    rho: float,
) -> dict[str, Any]:
    """A row's settings, checked before any trial is run."""
    smoothed_means(dimension, n_components, base=base, rho=rho, separation=separation, rng=0)
    most = reach(dimension, LARGEST_ORDER if order is None else as_order(order))
    if order is not None and n_components > most:
        raise ValueError(
            f"order {order} reaches {most} components in dimension {dimension}, not {n_components}; raise it"
        )
    return {
        "dimension": dimension,
        "n_components": n_components,
        "n_samples": as_count(n_samples, "n_samples", minimum=n_components),
        "order": order,
        "separation": float(separation),
        "rho": float(rho),
    }


def _trial(
    *,
    n_components: int,
    n_samples: int,
    order: int | None,
    known_variance: bool,
    refine: bool,
    means_seed: int,
    trial: int,
    rng: np.random.Generator,
    methods: list[Any] | None = None,
    **model: Any,
) -> list[float]:
    """For each method in turn, its error and whether it flagged its result, in one flat list."""
    means = smoothed_means(n_components=n_components, rng=[means_seed, trial], **model)
    samples, labels = sample(
        np.full(n_components, 1 / n_components), means, n_samples, return_labels=True, rng=rng
    )
    task, outcomes = Task(samples, labels, n_components, order, 1.0 if known_variance else None, rng), []
    for method in methods or ["estimator" if refine else "moments"]:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # counted as flags
            estimates, is_flagged = task.run(method)
        outcomes += [recovery_error(means, estimates), is_flagged]
    return outcomes
