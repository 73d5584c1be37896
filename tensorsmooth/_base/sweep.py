"""Running an experiment at many combinations of settings, or *cells*, on any executor and with resuming.

`sweep` returns a table, `run_cells` returns the experiment's own outcomes, and `run_tasks` is the loop over
an executor that both use.
"""

import concurrent.futures
import functools
import hashlib
import itertools
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tensorsmooth._base.checkpoint import Checkpoint, canonical, plain
from tensorsmooth._base.files import PathLike
from tensorsmooth._base.progress import progress_bar
from tensorsmooth._base.random import Seed, generator

if TYPE_CHECKING:
    import pandas as pd

Workers: TypeAlias = Any
"""None for this process, a `concurrent.futures.Executor`, or a `distributed.Client`."""

Cell: TypeAlias = Mapping[str, Any]


def grid(**axes: Any) -> list[dict[str, Any]]:
    """Every combination of the axes' values, the last varying fastest. A lone value is an axis of one.

    >>> grid(dimension=[4, 8], base="equal")
    [{'dimension': 4, 'base': 'equal'}, {'dimension': 8, 'base': 'equal'}]
    """
    columns = []
    for name, values in axes.items():
        is_lone = isinstance(values, str) or not isinstance(values, Iterable)
        columns.append([values] if is_lone else list(values))
        if not columns[-1]:
            raise ValueError(f"{name} is empty; give at least one value")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*columns)]


def by_name(methods: Any, argument: str) -> dict[str, Any]:
    """The methods that a sweep compares, by name. A string is its own name, and a dict gives the names.

    >>> by_name(["em", max], "methods")
    {'em': 'em', 'max': <built-in function max>}
    """
    if isinstance(methods, Mapping):
        return {str(name): method for name, method in methods.items()}
    is_lone = isinstance(methods, str) or hasattr(methods, "fit") or not isinstance(methods, Iterable)
    listed = [methods] if is_lone else list(methods)
    named = {str(getattr(method, "__name__", method)): method for method in listed}
    if len(named) < len(listed):
        raise ValueError(f"{argument} holds two with the same name; give a dict that names each")
    return named


def sweep(
    experiment: Callable[..., Cell | Sequence[Cell]], cells: Iterable[Cell], **options: Any
) -> "pd.DataFrame":
    """A tidy table of an experiment that returns one row, or a list of rows, as dictionaries.

    Each row starts with its cell's values, and rows come in the order of `cells`. The options are
    those of `run_cells`.

    >>> def area(*, side, rng):
    ...     return {"area": side**2}
    >>> sweep(area, grid(side=[2, 3]))
       side  area
    0     2     4
    1     3     9
    """
    import pandas as pd

    cells = list(cells)
    outcomes = run_cells(experiment, cells, **options)
    return pd.DataFrame(
        [
            {**cell, **row}
            for cell, outcome in zip(cells, outcomes, strict=True)
            for row in ([outcome] if isinstance(outcome, dict) else outcome)
        ]
    )


def run_cells(
    experiment: Callable[..., Any],
    cells: Sequence[Cell],
    *,
    settings: Mapping[str, Any] | None = None,
    drawn: Collection[str] = (),
    rng: Seed = None,
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
    description: str = "sweep",
    on_outcome: Callable[[Any], None] | None = None,
) -> list[Any]:
    """The outcome of ``experiment(**cell, **settings, rng=generator)`` for each cell, in order.

    A cell's generator depends on `rng` and the cell's own values only, so neither the workers, the
    order, an interruption nor the other cells change its draws. Cells and outcomes hold what JSON
    can (NumPy values and NaN included), and outcomes come back as JSON would give them, with or
    without a checkpoint. To run in other processes, `experiment` must be a module-level function.
    `on_outcome` is given each new outcome as it arrives.

    With a `checkpoint` file, each cell is saved as it finishes and is never run again. A file from
    another experiment, other `settings` or another seed is refused; ``rng=None`` adopts its seed.
    `drawn` names any settings that the caller drew from `rng`, which the file then supplies with the seed.
    """
    settings = dict(settings or {})
    keys = _distinct_keys(cells)
    workers = _as_executor(executor)
    seed = int(generator(rng).integers(2**63))
    outcomes: dict[str, Any] = {}
    store = None
    if checkpoint is not None:
        identity = {"experiment": experiment, **settings}
        store = Checkpoint(checkpoint, identity, seed, adopt_seed=rng is None, drawn=drawn)
        seed, settings, outcomes = store.seed, settings | store.drawn, store.load()
    pending = {key: cell for key, cell in zip(keys, cells, strict=True) if key not in outcomes}
    pending_keys = list(pending)
    tasks = [
        functools.partial(experiment, **cell, **settings, rng=_cell_generator(seed, key))
        for key, cell in pending.items()
    ]
    with progress_bar(description, len(tasks), progress, unit="cell") as advance:

        def record(index: int, outcome: Any) -> None:
            key = pending_keys[index]
            outcomes[key] = plain(outcome)
            if store is not None:
                store.save(key, outcomes[key])
            if on_outcome is not None:
                on_outcome(outcomes[key])
            advance()

        # Experiments that silence warnings in overlapping threads restore each other's filters, and would
        # leave the caller's warnings silenced for good. They get a copy of the filters to work on.
        with nullcontext() if workers is None else warnings.catch_warnings():
            run_tasks(tasks, record, executor=workers)
    return [outcomes[key] for key in keys]


def run_tasks(
    tasks: Sequence[Callable[[], Any]], record: Callable[[int, Any], None], *, executor: Workers = None
) -> None:
    """Call ``record(index, task())`` once for each task, in this thread, as the tasks finish.

    After an error or an interrupt, what has finished is still recorded and the rest is cancelled.
    The executor is the caller's, and is left open.
    """
    workers = _as_executor(executor)
    if workers is None:
        for index, task in enumerate(tasks):
            record(index, task())
        return
    waiting: dict[concurrent.futures.Future, int] = {}
    try:
        for index, task in enumerate(tasks):
            waiting[workers.submit(task)] = index
        for future in concurrent.futures.as_completed(list(waiting)):
            record(waiting.pop(future), future.result())
    finally:
        uncancelled = [future for future in waiting if not future.cancel()]
        for future in uncancelled:
            if future.done() and future.exception() is None:
                record(waiting[future], future.result())


def _as_executor(executor: Workers) -> Any:
    if hasattr(executor, "get_executor"):  # a distributed.Client, which reruns the tasks of a lost worker
        return executor.get_executor(pure=False)
    if executor is None or (hasattr(executor, "submit") and not isinstance(executor, type)):
        return executor
    raise TypeError(
        f"executor is {executor!r}; give None, a concurrent.futures executor such as "
        "ProcessPoolExecutor(), or a distributed.Client"
    )


def _distinct_keys(cells: Sequence[Cell]) -> list[str]:
    keys: dict[str, None] = {}
    for cell in cells:
        key = canonical(dict(cell))
        if key in keys:
            raise ValueError(f"the cell {key} comes twice and would count twice; give each value once")
        keys[key] = None
    return list(keys)


def _cell_generator(seed: int, key: str) -> np.random.Generator:
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(key.encode()).digest()[:16])])
