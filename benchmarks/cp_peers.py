"""TensorLy and pyttb, told the rank and timed until they reach a goal. Checking the goal is not timed."""

import statistics
import time
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

import tensorsmooth as ts
from benchmarks.harness import Options, capped, timed

TIGHT = 1e-10


@dataclass(frozen=True)
class Task:
    """The goal is an error against `truth`; without one, a relative error; without either, convergence."""

    tensor: np.ndarray
    rank: int
    seed: int
    truth: ts.Model | None = None
    goal: float | None = None

    def relative_error(self, model) -> float:
        residual = self.tensor - ts.Model(*model).to_tensor()
        return float(np.sqrt(np.nansum(residual**2) / np.nansum(self.tensor**2)))

    def is_reached(self, model) -> bool:
        if self.goal is None or not all(np.isfinite(factor).all() for factor in model[1]):
            return False
        error = self.relative_error(model) if self.truth is None else ts.match(self.truth, model).max_error
        return error <= self.goal


@dataclass(frozen=True)
class PeerTime:
    name: str
    seconds: float
    reached: int
    runs: int
    relative_error: float | None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.reached}/{self.runs})"


def run_tensorly(task: Task, cap: float, init: str):
    from tensorly.decomposition import parafac

    warnings.simplefilter("ignore")
    missing = np.isnan(task.tensor)
    options = {"init": init, "linesearch": True, "mask": ~missing * 1.0 if missing.any() else None}
    data = np.nan_to_num(task.tensor)
    spent, resumed = 0.0, 0.0

    def check(model, _):
        nonlocal spent, resumed
        spent += time.perf_counter() - resumed
        stop = bool(spent > cap or task.is_reached(tuple(model)))
        resumed = time.perf_counter()
        return stop

    parafac(np.random.default_rng(0).random((3, 3, 3)), 1, n_iter_max=2)  # load the code before timing it
    resumed = time.perf_counter()
    try:
        tolerance = TIGHT if task.goal else 1e-8
        model = parafac(
            data, task.rank, 10**6, tol=tolerance, random_state=task.seed + 1, callback=check, **options
        )
    except np.linalg.LinAlgError:
        return None
    return _report(task, tuple(model), spent, cap)


def run_pyttb(task: Task, cap: float):
    import pyttb

    tensor, rng = pyttb.tensor(np.asfortranarray(task.tensor)), np.random.default_rng([task.seed, 1])
    start = pyttb.ktensor([np.asfortranarray(rng.random((size, task.rank))) for size in task.tensor.shape])
    solve = partial(pyttb.cp_als, tensor, task.rank, printitn=0, stoptol=TIGHT if task.goal else 1e-8)
    solve(init=start, maxiters=1)
    # cp_als has no callback: count the sweeps that it needs in stages, then time them in one call.
    model, sweeps, spent = start, 0, 0.0
    while spent < cap:
        stage = max(2, sweeps // 10) if task.goal else 10**4
        (model, _, report), seconds = timed(solve, init=model, maxiters=stage)
        sweeps, spent = sweeps + report["iters"] + 1, spent + seconds
        if (
            report["iters"] + 1 < stage
            or not task.goal
            or task.is_reached((model.weights, model.factor_matrices))
        ):
            break
    if task.goal and spent < min(2, cap):
        spent = min(spent, timed(solve, init=start, maxiters=sweeps)[1])
    return _report(task, (model.weights, model.factor_matrices), spent, cap)


def _report(task: Task, model, seconds: float, cap: float):
    succeeded = seconds <= cap and (task.goal is None or task.is_reached(model))
    return (seconds, task.relative_error(model)) if succeeded else None


def time_peer(name: str, run, tasks: list[Task], cap: float) -> PeerTime:
    """The median over the tasks on which the peer reaches the goal, or the cap if it never does."""
    results = [result for task in tasks if (result := capped(run, task, cap, seconds=2 * cap + 5))]
    if not results:
        return PeerTime(name, cap, 0, len(tasks), None)
    seconds, errors = zip(*results, strict=True)
    return PeerTime(name, statistics.median(seconds), len(results), len(tasks), min(errors))


def time_peers(tasks: list[Task], options: Options, *, all_of_tensorly: bool = False) -> list[PeerTime]:
    """Every peer that applies, fastest first. One that is far behind another is not waited for."""
    task = tasks[0]
    peers = {}
    if task.rank <= min(task.tensor.shape):
        peers["TensorLy, SVD start"] = partial(run_tensorly, init="svd")
    peers["TensorLy"] = partial(run_tensorly, init="random")
    if not np.isnan(task.tensor).any():
        peers["pyttb"] = run_pyttb
    times: list[PeerTime] = []
    for name, run in peers.items():
        rivals = [time.seconds for time in times if not all_of_tensorly or "TensorLy" in time.name]
        cap = min([options.peer_seconds, *(0.5 + 1.5 * seconds for seconds in rivals)])
        times.append(time_peer(name, run, tasks, cap))
    return sorted(times, key=lambda time: (time.reached == 0, time.seconds))
