"""Rows C1 to C17: `decompose` with default options."""

import statistics
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

import tensorsmooth as ts
from benchmarks import measured_data as data
from benchmarks.cp_peers import Task, pyttb_peers, tensorlab_peers, tensorly_peers
from benchmarks.cp_race import Race, race_single_starts, race_to_goal
from benchmarks.cp_reference import Reference, fit_from_truth
from benchmarks.harness import Measurement, Options, median_seconds, peak_bytes, row, timed, warm


@dataclass(frozen=True)
class Case:
    """A family of planted tensors, and its targets."""

    shape: tuple[int, ...]
    rank: int
    options: dict = field(default_factory=dict)
    ratio: float | None = None
    tensorly_ratio: float | None = None
    eigs: tuple[int, int] | None = None  # at most this many eigendecompositions of this size
    rank_cost: float | None = 2  # finding the rank may take this many times as long; None: not asked
    missing: float = 0.0

    def draw(self, seed: int):
        tensor, truth = ts.planted(self.shape, self.rank, rng=seed, **self.options)
        if self.missing:
            tensor[np.random.default_rng([seed, 2]).random(self.shape) < self.missing] = np.nan
        return tensor, truth

    def reference(self, tensor, truth) -> Reference:
        return fit_from_truth(tensor, truth) if "noise" in self.options else Reference(0.0, 0.0)

    def tolerance(self, tensor, truth) -> float:
        exact = 1e-6 if self.options.get("rho", 1) <= 0.1 else 1e-8
        return 1.2 * self.reference(tensor, truth).error or exact

    def task(self, seed: int) -> Task:
        tensor, truth = self.draw(seed)
        error, residual = self.reference(tensor, truth)
        return Task(tensor, self.rank, seed, truth, max(1e-5, 2 * error), residual)

    def __str__(self) -> str:
        size = (
            f"{self.shape[0]}^{len(self.shape)}"
            if len(set(self.shape)) == 1
            else "x".join(map(str, self.shape))
        )
        facts = [size, f"rank {self.rank}"]
        facts += [name if value is True else f"{name} {value}" for name, value in self.options.items()]
        return ", ".join(facts + [f"{self.missing:.0%} missing"] * bool(self.missing))


def smoothed(rho: float, **options) -> dict:
    return {"base": "equal", "rho": rho, **options}


SYMMETRIC = {"symmetric": True}
PLANTED = {
    "C1": [Case((100,) * 3, 100, ratio=30)],
    "C2": [Case((10,) * 5, 99, smoothed(0.5), ratio=300)],
    "C3": [Case((16,) * 5, 253, smoothed(0.5), ratio=300)],
    "C4": [Case((30,) * 5, 891, smoothed(0.5), eigs=(3, 891))],
    "C5": [
        Case((10,) * 5, 99, smoothed(0.1)),
        Case((10,) * 5, 99, {"base": "two-bases", "rho": 0.1}),
        Case((4,) * 7, 63, smoothed(0.5)),
    ],
    "C7": [Case((100,) * 3, 100, {"noise": 1e-2}, ratio=8, tensorly_ratio=40, rank_cost=20)],
    "C8": [Case((100,) * 3, 50, smoothed(0.3, noise=1e-3), ratio=8, tensorly_ratio=60)],
    "C9": [Case((10,) * 5, 90, smoothed(0.5, noise=1e-5), ratio=60)],
    "C10": [Case((10,) * 5, 90, {"noise": 1e-2}, ratio=40)],
    "C11": [Case((12,) * 4, 100, ratio=3)],
    "C12": [Case((12,) * 4, 100, smoothed(0.5)), Case((6,) * 6, 150, smoothed(0.5))],
    "C13": [Case((30,) * 3, 45, ratio=2, rank_cost=20), Case((30,) * 3, 90, rank_cost=None)],
    "C14": [Case((40,) * 4, 600, SYMMETRIC, eigs=(2, 900))],
    "C15": [Case((10,) * 5, 54, SYMMETRIC), Case((11,) * 6, 250, SYMMETRIC)],
    "C17": [
        Case((60,) * 3, 20, {"noise": 1e-2}, ratio=5, missing=0.5, rank_cost=20)
    ],  # no spectrum shows its rank
}


def measure_planted(case: Case, options: Options) -> Measurement:
    tensor, _ = case.draw(options.first_seed)
    is_slow = median_seconds(lambda: ts.decompose(tensor, case.rank), repeats=1) > 1 or tensor.size > 10**7
    memory = peak_bytes(lambda: ts.decompose(tensor, case.rank)) / (4 * tensor.nbytes + 240 * case.rank**2)
    seeds = options.seed_range(20 if is_slow else 100)
    times, errors, right, misled, slowdowns, found = [], [], 0, 0, [], 0
    for position, seed in enumerate(seeds):
        tensor, truth = case.draw(seed)
        result, seconds = timed(ts.decompose, tensor, case.rank)
        times.append(seconds)
        errors.append(ts.match(truth, result).max_error)
        is_right = errors[-1] <= case.tolerance(tensor, truth)
        right, misled = right + is_right, misled + (result.converged and not is_right)
        if case.rank_cost and position < max(1, len(seeds) // 5):
            unranked, unranked_seconds = timed(ts.decompose, tensor)
            found += unranked.rank == case.rank
            slowdowns.append(unranked_seconds / seconds)

    seconds = statistics.median(times)
    met = right >= len(seeds) * (0.95 if is_slow else 0.99) and not misled and memory <= 1
    notes = [f"memory {memory:.0%} of the bound", *[f"{misled} wrong but converged"] * bool(misled)]
    if slowdowns:
        met &= found == len(slowdowns) and statistics.median(slowdowns) <= case.rank_cost
        notes.append(f"rank found {found}/{len(slowdowns)} in {statistics.median(slowdowns):.1f}x the time")
    line = Measurement(
        str(case), seconds, "right", met, error=statistics.median(errors), right=(right, len(seeds)),
        note="; ".join(notes),
    )  # fmt: skip
    if case.eigs:
        return _beside_eig(line, *case.eigs)
    return _beside_peers(line, case, options) if case.ratio else line


def _beside_eig(line: Measurement, count: int, size: int) -> Measurement:
    matrix = np.random.default_rng(0).standard_normal((size, size))
    eig = median_seconds(lambda: np.linalg.eig(matrix), repeats=5)
    return replace(
        line,
        target=f"{count} eigs",
        met=line.met and line.seconds <= count * eig,
        peer=f"one eig of size {size}",
        peer_seconds=eig,
        note=f"{line.seconds / eig:.2f} eigs; {line.note}",
    )


def _beside_peers(line: Measurement, case: Case, options: Options) -> Measurement:
    tasks = [case.task(options.first_seed + offset) for offset in range(options.peer_seeds)]
    tensorly, others = tensorly_peers(tasks[0]), tensorlab_peers(options) + pyttb_peers(tasks[0])
    run = partial(race_to_goal, tasks=tasks, cap=options.peer_seconds)
    if not case.tensorly_ratio:
        return with_race(line, run(tensorly + others if case.missing else others + tensorly), case.ratio)
    alone = run(tensorly)
    line = with_race(line, run(others) | alone, case.ratio)
    return replace(
        line,
        target=f"{line.target}, TensorLy {case.tensorly_ratio}x",
        met=line.met and alone.allows(line.seconds, case.tensorly_ratio),
        rival="TensorLy",
        rival_seconds=alone.seconds,
        note=line.note if alone.seconds else f"TensorLy does not get there in {alone.cap:g} s; {line.note}",
    )


def with_race(line: Measurement, race: Race, ratio: float) -> Measurement:
    met = line.met and race.allows(line.seconds, ratio)
    return replace(line, target=f"{ratio:g}x", met=met, peer=race.peer, peer_seconds=race.seconds)


def measure_real(name: str, tensor, rank: int, ratio: float, options: Options, floor: float = 0.0):
    """The peers run to the relative residual `floor`, or where none is known, until they converge."""
    result, seconds = warm(lambda: ts.decompose(tensor, rank), repeats=15)
    seeds = range(options.first_seed, options.first_seed + max(5, options.peer_seeds))
    tasks = [Task(tensor, rank, seed, floor=floor) for seed in seeds]
    peers = pyttb_peers(tasks[0]) + tensorly_peers(tasks[0]) + tensorlab_peers(options)
    note = f"fit {result.fit:.6f}, {result.status}"
    if floor:
        race, bar = race_to_goal(peers, tasks, options.peer_seconds), floor
    else:
        race, best = race_single_starts(peers, tasks, options.peer_seconds, iterations=10**6, tolerance=1e-8)
        bar, note = best + 1e-7, f"{note}; the peers' best {1 - best:.6f}"
    line = Measurement(f"{name}, rank {rank}", seconds, "", result.relative_error <= bar, note=note)
    return with_race(line, race, ratio)


@row("C6")
def amino_acids(options: Options):
    if (tensor := data.amino()) is not None:
        yield measure_real("amino acids", tensor, 3, 2, options, floor=1 - 0.9749505)


@row("C16")
def tensorly_data(options: Options):
    yield measure_real("kinetic", data.kinetic(missing=False), 4, 3, options)
    yield measure_real("COVID-19", data.covid(), 4, 3, options)


def _planted_row(cases: list[Case]):
    return lambda options: (measure_planted(case, options) for case in cases)


for _name, _cases in PLANTED.items():
    row(_name)(_planted_row(_cases))
