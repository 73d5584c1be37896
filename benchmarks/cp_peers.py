"""TensorLy, pyttb and pyTensorlab behind one interface. Only the library's own call is timed."""

import bisect
import functools
import os
import pickle
import subprocess
import time
import warnings
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import tensorsmooth as ts
from benchmarks.cp_reference import relative_residual
from benchmarks.harness import ROOT, Options, settle, timed_within

TIGHT = 1e-10
STALL = 1e-5
"""A run has stalled when an iteration closes less than this share of the gap to the best residual."""
GRACE_SECONDS = 5
"""A stage may end this long past the limit, since it may have passed the goal before the limit."""


@dataclass(frozen=True, eq=False)
class Task:
    """The goal is an error of at most `goal` against `truth`, or without a truth, the residual `floor`."""

    tensor: np.ndarray
    rank: int
    seed: int
    truth: ts.Model | None = None
    goal: float = 0.0
    floor: float = 0.0  # the best relative residual

    def gap(self, model) -> float:
        return relative_residual(self.tensor, model) - self.floor if is_finite(model) else np.inf

    def is_reached(self, model) -> bool:
        if self.truth is None:
            return self.gap(model) <= 0
        return is_finite(model) and ts.match(self.truth, model).max_error <= self.goal

    def start_seed(self, start: int) -> int:
        """Independent of the seed that planted the tensor."""
        return int(np.random.default_rng([self.seed, 1, start]).integers(2**31))


def is_finite(model) -> bool:
    return model is not None and all(np.isfinite(factor).all() for factor in model[1])


def has_stalled(gap_before: float, gap: float, iterations: int) -> bool:
    return not gap_before - gap > STALL * iterations * abs(gap)


def thread_counts() -> list[int]:
    """One, and as many as BLAS uses by default. Neither is always the faster."""
    return sorted({1, max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")})


@dataclass(frozen=True)
class Peer:
    name: str
    threads: int = 1
    stage: ClassVar[int] = 20  # iterations between two tests for a stall

    def fit(self, task: Task, start: int, iterations: int, limit: float, *, tolerance=None, model=None):
        """The model and the seconds of one call, from start number `start` or on from `model`.

        The model is None if the call fails, or outlasts `limit` seconds.
        """
        raise NotImplementedError

    def warmed(self, task: Task, limit: float) -> "Peer":
        """With its code loaded and compiled, on the number of threads that is faster on this task."""

        def trial_seconds(peer: Peer) -> float:
            peer._load_code(task, limit)
            settle()
            return peer.fit(task, 0, 4, limit)[1]

        return min((replace(self, threads=count) for count in thread_counts()), key=trial_seconds)

    def attempt(self, task: Task, start: int, limit: float) -> tuple[bool, float]:
        """Whether one start reaches the goal before it stalls or passes `limit`, and its seconds.

        The library runs in stages. The stage that reaches the goal is repeated with the fewest
        iterations that do so, and that time counts.
        """
        model, gap, spent = None, np.inf, 0.0
        while spent < limit:
            allowed = limit - spent + GRACE_SECONDS
            advance = functools.cache(functools.partial(self.fit, task, start, limit=allowed, model=model))
            model, seconds = advance(self.stage)
            if task.is_reached(model):
                return True, spent + self._least_seconds(task, advance)
            gap_before, gap, spent = gap, task.gap(model), spent + seconds
            if has_stalled(gap_before, gap, self.stage):
                break
        return False, spent

    def _least_seconds(self, task: Task, advance) -> float:
        def is_enough(iterations: int) -> bool:
            return task.is_reached(advance(iterations)[0])

        return advance(bisect.bisect_left(range(self.stage), True, lo=1, key=is_enough))[1]

    def _load_code(self, task: Task, limit: float) -> None:
        self.fit(task, 0, 1, limit)

    def _call(self, limit: float, function, *args, **kwargs):
        with threadpool_limits(self.threads), warnings.catch_warnings(action="ignore"):
            return timed_within(limit, function, *args, failures=[np.linalg.LinAlgError], **kwargs)


@dataclass(frozen=True)
class TensorLy(Peer):
    name: str = "TensorLy"
    first_start: str = "random"
    linesearch: bool = True
    nonnegative: bool = False

    def fit(self, task, start, iterations, limit, *, tolerance=None, **hooks):
        from tensorly.decomposition import non_negative_parafac_hals, parafac

        data, mask = _filled(task)
        solve = (
            non_negative_parafac_hals
            if self.nonnegative
            else functools.partial(parafac, linesearch=self.linesearch, mask=mask, **hooks)
        )
        options = {"init": "random" if start else self.first_start, "random_state": task.start_seed(start)}
        model, seconds = self._call(
            limit, solve, data, task.rank, iterations, tol=tolerance or TIGHT, **options
        )
        return None if model is None else tuple(model), seconds

    def attempt(self, task, start, limit):
        """Stages would reset the line search, so a callback watches one call, with the clock stopped."""
        calls, gap, unclocked, is_reached = 0, np.inf, 0.0, False

        def should_stop(model, _) -> bool:
            nonlocal calls, gap, unclocked, is_reached
            paused, calls = time.perf_counter(), calls + 1
            stop = is_reached = task.is_reached(tuple(model))
            if not stop and calls % self.stage == 0:
                gap_before, gap = gap, task.gap(tuple(model))
                stop = has_stalled(gap_before, gap, self.stage)
            stop = stop or paused - began - unclocked > limit
            unclocked += time.perf_counter() - paused
            return bool(stop)

        _filled(task)
        began = time.perf_counter()
        _, seconds = self.fit(task, start, 10**6, 10 * limit + GRACE_SECONDS, callback=should_stop)
        return is_reached, seconds - unclocked


@functools.lru_cache(maxsize=1)
def _filled(task: Task):
    """The tensor with zeros where entries are missing, and TensorLy's mask."""
    missing = np.isnan(task.tensor)
    return (np.nan_to_num(task.tensor), ~missing * 1.0) if missing.any() else (task.tensor, None)


@dataclass(frozen=True)
class Pyttb(Peer):
    name: str = "pyttb"

    def fit(self, task, start, iterations, limit, *, tolerance=None, model=None):
        import pyttb

        rng = np.random.default_rng(task.start_seed(start))
        weights, factors = model or (None, [rng.random((size, task.rank)) for size in task.tensor.shape])
        first = pyttb.ktensor([np.asfortranarray(factor) for factor in factors], weights)
        options = {"stoptol": tolerance or TIGHT, "maxiters": iterations, "init": first, "printitn": 0}
        result, seconds = self._call(limit, pyttb.cp_als, _pyttb_tensor(task), task.rank, **options)
        return None if result is None else (result[0].weights, result[0].factor_matrices), seconds


@functools.lru_cache(maxsize=1)
def _pyttb_tensor(task: Task):
    import pyttb

    return pyttb.tensor(np.asfortranarray(task.tensor))


class _Worker:
    """A process in pyTensorlab's environment. It keeps its compiled code and the last tensor."""

    def __init__(self, python: str, threads: int) -> None:
        limits = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"], str(threads))
        self.tensor = None
        self.process = subprocess.Popen(
            [python, "-m", "benchmarks.tensorlab_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT,
            env=os.environ | limits,
        )

    def fit(self, task: Task, **settings):
        fresh, self.tensor = None if task.tensor is self.tensor else task.tensor, task.tensor
        try:
            pickle.dump((fresh, task.rank, settings), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            _worker.cache_clear()
            raise RuntimeError("pyTensorlab's process ended") from None


_worker = functools.cache(_Worker)


@dataclass(frozen=True)
class Tensorlab(Peer):
    name: str = "pyTensorlab"
    python: str = ""
    stage: ClassVar[int] = 100

    def fit(self, task, start, iterations, limit, *, tolerance=None, model=None):
        if len(thread_counts()) > 1:
            settle()
        factors, seconds = _worker(self.python, self.threads).fit(
            task,
            seed=task.start_seed(start),
            is_restart=start > 0,
            factors=model and model[1],
            iterations=iterations,
            tolerance=tolerance,
            limit=limit,
        )
        return factors and (np.ones(task.rank), factors), seconds

    def _load_code(self, task, limit):
        """It compiles on first use, so take each route: its own start, a random one, and going on."""
        self.fit(task, 0, 1, limit)
        self.fit(task, 1, 1, limit, model=self.fit(task, 1, 1, limit)[0])

    def warmed(self, task, limit):
        return super().warmed(task, max(limit, Options.peer_seconds))  # a low cap must not cut compiling


def tensorly_peers(task: Task) -> list[Peer]:
    has_svd_start = task.rank <= min(task.tensor.shape)
    return [TensorLy(), *[TensorLy("TensorLy from an SVD", first_start="svd")] * has_svd_start]


def pyttb_peers(task: Task) -> list[Peer]:
    return [] if np.isnan(task.tensor).any() else [Pyttb()]


def tensorlab_peers(options: Options) -> list[Peer]:
    return [Tensorlab(python=options.tensorlab)] if options.tensorlab else []
