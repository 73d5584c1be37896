"""Rows O1 to O7: more components than any flattening shows."""

import statistics
import warnings
from dataclasses import dataclass, replace

import numpy as np

import tensorsmooth as ts
from benchmarks.harness import Measurement, Options, row, timed
from benchmarks.rows_cp import SYMMETRIC, Case, smoothed

LIMIT_SECONDS = 60


@dataclass(frozen=True)
class Clustered(Case):
    """Smoothed components that take turns among a few random base points."""

    points: int = 1

    def draw(self, seed: int):
        rng = np.random.default_rng([seed, 4])
        turns = np.arange(self.rank) % self.points
        base = [ts.base_points("random", size, self.points, rng=rng)[:, turns] for size in self.shape]
        return ts.planted(self.shape, self.rank, base=base, rng=seed, **self.options)

    def __str__(self) -> str:
        return f"{super().__str__()}, {self.points} base points"


def twin(case: Case) -> Case:
    """Random factors, at the same shape, rank and noise."""
    return replace(case, options={name: value for name, value in case.options.items() if name == "noise"})


def solve(tensor, rank):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return timed(ts.decompose, tensor, rank, max_seconds=LIMIT_SECONDS)


def measure(
    case: Case, options: Options, *, seeds=20, share=0.95, slower=None, find_rank=False
) -> Measurement:
    """`slower` bounds the time by that of the twin, or with `find_rank` by that with the rank given."""
    times, others, errors, right, misled = [], [], [], 0, 0
    for seed in options.seed_range(seeds):
        tensor, truth = case.draw(seed)
        result, seconds = solve(tensor, None if find_rank else case.rank)
        times.append(seconds)
        errors.append(ts.match(truth, result).max_error)
        is_right = result.rank == case.rank and errors[-1] <= case.tolerance(tensor, truth)
        right, misled = right + (is_right and result.converged), misled + (result.converged and not is_right)
        if slower:
            others.append(solve(tensor if find_rank else twin(case).draw(seed)[0], case.rank)[1])
    seconds, other = statistics.median(times), statistics.median(others) if slower else None
    peer = "" if not slower else "rank given" if find_rank else "the twin"
    notes = [*([f"{seconds / other:.1f} times"] if slower else []), f"slowest {max(times):.2g} s"]
    return Measurement(
        str(case),
        seconds,
        f"right, within {slower} times" if slower else "right",
        right >= share * len(times) and not misled and (not slower or seconds <= slower * other),
        peer,
        other,
        statistics.median(errors),
        (right, len(times)),
        "; ".join(notes + [f"{misled} wrong but converged"] * bool(misled)),
    )


CUBE = (30,) * 3
O1 = [Case(CUBE, 60, smoothed(rho)) for rho in (0.5, 0.1, 0.01)]
O2 = [
    Case(shape, rank, smoothed(rho))
    for shape, rank in (((10,) * 5, 150), ((12,) * 4, 140))
    for rho in (0.5, 0.1)
]
O5 = [
    Case(CUBE, 90, {"noise": 1e-2}),
    Case((100,) * 3, 400),
    Case((12,) * 4, 200),
    Case((10,) * 5, 70, SYMMETRIC),
]

row("O1")(lambda options: (measure(case, options, slower=4) for case in O1))
row("O2")(lambda options: (measure(case, options, slower=4) for case in O2))
row("O3")(
    lambda options: (measure(Clustered(CUBE, 80, {"rho": 0.1}, points=k), options) for k in (3, 10, 40))
)
row("O4")(lambda options: [measure(Case(CUBE, 60, smoothed(0.1, noise=1e-5)), options, slower=8)])
row("O5")(lambda options: (measure(case, options, slower=20, find_rank=True) for case in O1 + O2 + O5))
row("O6")(
    lambda options: (
        measure(case, options, seeds=10, share=0.9) for case in (Case(CUBE, 200), Case((10,) * 5, 1000))
    )
)


@row("O7")
def unique(options: Options):
    for case in (Case((12,) * 4, 90), Case((10, 10, 60), 60)):
        results = [ts.decompose(case.draw(seed)[0], case.rank) for seed in options.seed_range(20)]
        verdicts, times = zip(*(timed(getattr, result, "unique") for result in results), strict=True)
        right = sum(verdict is True for verdict in verdicts)
        yield Measurement(
            f"`unique` at {case}",
            statistics.median(times),
            "True",
            right >= 0.95 * len(results),
            right=(right, len(results)),
        )
