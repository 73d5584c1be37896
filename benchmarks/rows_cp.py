"""Rows C1 to C17: `decompose` with default options."""

import statistics
from dataclasses import dataclass, field

import numpy as np

import tensorsmooth as ts
from benchmarks.cp_peers import Task, time_peers
from benchmarks.cp_reference import fit_from_truth
from benchmarks.harness import SHARED_DATA, Measurement, Options, median_seconds, peak_bytes, row, timed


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

    def best_error(self, tensor, truth) -> float:
        return fit_from_truth(tensor, truth)[0] if "noise" in self.options else 0.0

    def tolerance(self, tensor, truth) -> float:
        return 1.2 * self.best_error(tensor, truth) or (1e-6 if self.options.get("rho", 1) <= 0.1 else 1e-8)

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
    target, peer, peer_seconds, is_fast, remarks = _compare(case, seconds, options)
    return Measurement(
        str(case), seconds, target, met and is_fast, peer, peer_seconds, statistics.median(errors),
        (right, len(seeds)), "; ".join(remarks + notes),
    )  # fmt: skip


def _compare(case: Case, seconds: float, options: Options):
    if case.eigs:
        count, size = case.eigs
        matrix = np.random.default_rng(0).standard_normal((size, size))
        eig = median_seconds(lambda: np.linalg.eig(matrix), repeats=5)
        return (
            f"{count} eigs",
            f"one eig of size {size}",
            eig,
            seconds <= count * eig,
            [f"{seconds / eig:.2f} eigs"],
        )
    if not case.ratio:
        return "right", "", None, True, []
    tasks = []
    for seed in range(options.first_seed, options.first_seed + options.peer_seeds):
        tensor, truth = case.draw(seed)
        tasks.append(Task(tensor, case.rank, seed, truth, max(1e-5, 2 * case.best_error(tensor, truth))))
    peers = time_peers(tasks, options, all_of_tensorly=bool(case.tensorly_ratio))
    target, is_fast, remarks = f"{case.ratio}x", peers[0].seconds >= case.ratio * seconds, []
    if case.tensorly_ratio:
        ratio = next(peer.seconds for peer in peers if "TensorLy" in peer.name) / seconds
        target, remarks = f"{target}, TensorLy {case.tensorly_ratio}x", [f"TensorLy {ratio:.0f}x"]
        is_fast &= ratio >= case.tensorly_ratio
    return target, peers[0].label, peers[0].seconds, is_fast, remarks


def measure_real(name: str, tensor, rank: int, ratio: float, options: Options, goal: float | None = None):
    result = ts.decompose(tensor, rank)
    seconds = median_seconds(lambda: ts.decompose(tensor, rank), repeats=15)
    seeds = range(options.first_seed, options.first_seed + max(5, options.peer_seeds))
    peers = time_peers([Task(tensor, rank, seed, goal=goal) for seed in seeds], options)
    best = min(peer.relative_error for peer in peers if peer.reached)
    met = peers[0].seconds >= ratio * seconds and result.relative_error <= (goal or best + 1e-7)
    note = f"fit {result.fit:.6f}, {result.status}; the peers' best {1 - best:.6f}"
    return Measurement(
        f"{name}, rank {rank}", seconds, f"{ratio}x", met, peers[0].label, peers[0].seconds, note=note
    )


def amino_acids(options: Options):
    path = SHARED_DATA / "tensors" / "amino_claus.mat"
    if path.exists():
        tensor = np.ascontiguousarray(ts.io.load_tensor(path))
        yield measure_real("amino acids", tensor, 3, 2, options, goal=1 - 0.9749505)


def tensorly_data(options: Options):
    from tensorly import datasets

    yield measure_real("kinetic", np.ascontiguousarray(datasets.load_kinetic().tensor), 4, 3, options)
    yield measure_real(
        "COVID-19", np.ascontiguousarray(datasets.load_covid19_serology().tensor), 4, 3, options
    )


def _planted_row(cases: list[Case]):
    return lambda options: (measure_planted(case, options) for case in cases)


_ROWS = {name: _planted_row(cases) for name, cases in PLANTED.items()} | {
    "C6": amino_acids,
    "C16": tensorly_data,
}
for _name in sorted(_ROWS, key=lambda name: int(name[1:])):
    row(_name)(_ROWS[_name])
