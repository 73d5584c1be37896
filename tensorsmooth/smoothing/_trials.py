"""Monte Carlo trials of the smoothing model, in batches that each have their own random stream."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from tensorsmooth._base.arrays import Array, double
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.progress import progress_bar
from tensorsmooth._base.random import Seed, generator, normal_like
from tensorsmooth._base.sweep import Workers, run_tasks
from tensorsmooth._base.threads import lent_threads
from tensorsmooth.smoothing._model import noise_scale

Statistic = Callable[[list[Array]], np.ndarray]
"""Maps smoothed stacks of shape (count, dⱼ, k) to host values whose first axis is the trial."""

_BATCH_ENTRIES = 2**19
"""A batch takes as many trials as fit in this many numbers."""
_MOST_TASKS = 256
_MOST_THREADS = 8


def require_shareable(bases: Sequence[Array], shared: bool) -> None:
    if not isinstance(shared, bool | np.bool_):
        raise TypeError(f"shared is {shared!r}; give True or False")
    heights = [base.shape[0] for base in bases]
    if shared and len(set(heights)) > 1:
        raise ValueError(
            f"shared noise needs factors of one dimension, but they have {', '.join(map(str, heights))} "
            "rows; pass shared=False"
        )


def run_trials(
    statistic: Statistic,
    bases: Sequence[Array],
    *,
    rho: float,
    shared: bool,
    trials: int,
    entries_per_trial: int,
    rng: Seed,
    executor: Workers,
    progress: bool | None,
) -> np.ndarray:
    """The statistic of each trial. Batch sizes depend only on the shapes, so any workers make the same
    draws."""
    require_memory(48 * trials, f"keeping {trials} trials", "ask for fewer trials")
    seed = int(generator(rng).integers(2**63))
    size = max(1, _BATCH_ENTRIES // max(entries_per_trial, sum(math.prod(base.shape) for base in bases)))
    starts = range(0, trials, size)
    group = math.ceil(len(starts) / _MOST_TASKS)
    run = functools.partial(
        _run_batches, statistic, [double(base) for base in bases], rho, shared, seed, trials
    )
    tasks = [functools.partial(run, starts[first : first + group]) for first in range(0, len(starts), group)]
    parts = {}
    use_threads = (
        executor is None and entries_per_trial <= _BATCH_ENTRIES and isinstance(bases[0], np.ndarray)
    )
    with (
        progress_bar("smoothing", trials, progress, unit="trial") as advance,
        lent_threads(min(len(tasks), _MOST_THREADS) if use_threads else 1) as (pool, _),
    ):

        def record(index: int, values: np.ndarray) -> None:
            parts[index] = values
            advance(len(values))

        run_tasks(tasks, record, executor=pool or executor)
    return np.concatenate([parts[index] for index in range(len(tasks))])


def _run_batches(
    statistic: Statistic,
    bases: Sequence[Array],
    rho: float,
    shared: bool,
    seed: int,
    trials: int,
    starts: range,
) -> np.ndarray:
    # This array is freed at once, on purpose. After freeing a block this large, glibc keeps smaller ones
    # for reuse. Otherwise every batch would get fresh pages from the system, which is slow.
    np.empty(30_000_000, dtype=np.uint8)
    values = []
    for start in starts:
        rng, count = np.random.default_rng([seed, start]), min(starts.step, trials - start)
        values.append(statistic(_smoothed_stacks(bases, rho, shared, count, rng)))
    return np.concatenate(values)


def _smoothed_stacks(
    bases: Sequence[Array], rho: float, shared: bool, count: int, rng: np.random.Generator
) -> list[Array]:
    noises = [normal_like(rng, (count, *base.shape), base) for base in bases[: 1 if shared else None]]
    return [
        base + noise_scale(rho, base.shape[0]) * noises[0 if shared else index]
        for index, base in enumerate(bases)
    ]
