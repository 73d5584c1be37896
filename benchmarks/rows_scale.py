"""Rows X1, X2, X4 and X5: start-up, a tensor larger than the memory allowed, a GPU, and growth with size."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import tensorsmooth as ts
from benchmarks.harness import (
    REPORT,
    ROOT,
    Measurement,
    NotRun,
    Options,
    median_seconds,
    peak_bytes,
    row,
    timed,
)
from benchmarks.rows_cp import Case, smoothed


@row("X1")
def start_up(options: Options):
    def seconds(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        return median_seconds(lambda: subprocess.run(command, check=True, capture_output=True, cwd=ROOT))

    peer, target = seconds("-c", "import numpy, scipy.linalg"), "at most 1.5 times"
    # These two load no numerical code, so a ratio would compare unlike things.
    for case, arguments in {
        "import tensorsmooth": ("-c", "import tensorsmooth"),
        "tensorsmooth --help": ("-m", "tensorsmooth", "--help"),
    }.items():
        ours = seconds(*arguments)
        yield Measurement(case, ours, target, ours <= 1.5 * peer, note="loads no numerical code")
    name, loaded = "import numpy, scipy.linalg", "from tensorsmooth import decompose"
    ours = seconds("-c", loaded)
    yield Measurement(loaded, ours, target, ours <= 1.5 * peer, name, peer)
    ours = seconds("-c", f"{loaded}, planted; decompose(planted((8, 8, 8), 3, noise=0.01, rng=0).tensor, 3)")
    yield Measurement("the same, and a first decomposition, 8^3, rank 3", ours, REPORT, True, name, peer)


def write_in_slices(path: Path, model: ts.Model, noise: float = 0.0) -> None:
    """Save the model's tensor, with noise of this deviation per entry, without holding it in memory."""
    mapped, rng = np.lib.format.open_memmap(path, "w+", np.float64, model.shape), np.random.default_rng(0)
    for index, loadings in enumerate(model.factors[0]):
        mapped[index] = ts.Model(model.weights * loadings, model.factors[1:]).to_tensor()
        if noise:
            mapped[index] += noise * rng.standard_normal(model.shape[1:])
    mapped.flush()


class Counted:
    """An array on disk that counts how much of it is read."""

    def __init__(self, mapped: np.ndarray) -> None:
        self.mapped, self.shape, self.dtype, self.ndim = mapped, mapped.shape, mapped.dtype, mapped.ndim
        self.reads: list[int] = []

    def __getitem__(self, window):
        block = np.asarray(self.mapped[window])
        self.reads.append(block.size)
        return block


def measure_streamed(case: str, truth: ts.Model, path: Path, tolerance: float, most_passes: int | None):
    import dask.array as da

    mapped = np.load(path, mmap_mode="r")
    counted = Counted(mapped)
    lazy = da.from_array(
        counted, chunks=(-(-(2**23) * mapped.shape[0] // mapped.size), *mapped.shape[1:]), name=False
    )
    for kind, tensor in (("mapped", mapped), ("Dask", lazy)):
        outcome = []
        allocated = peak_bytes(lambda: outcome.extend(timed(ts.decompose, tensor, truth.rank)))  # noqa: B023
        result, seconds = outcome
        error, passes = ts.match(truth, result).max_error, sum(counted.reads) / mapped.size
        note = f"{allocated / 1e9:.2f} GB allocated" + (f", {passes:.1f} passes" if kind == "Dask" else "")
        met = (
            result.converged
            and error <= tolerance
            and allocated < 1.5e9
            and passes <= (most_passes or passes)
        )
        target = f"right, {f'{most_passes} passes, ' if most_passes else ''}1.5 GB"
        yield Measurement(
            f"{case}, {mapped.nbytes / 1e9:.1f} GB, {kind}", seconds, target, met, error=error, note=note
        )


@row("X2")
def out_of_core(options: Options):
    rng = np.random.default_rng(options.first_seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tensor.npy"
        factors = [ts.smooth(ts.base_points("equal", 50, 2475), 0.5, rng=rng) for _ in range(5)]
        write_in_slices(path, truth := ts.Model(np.ones(2475), factors))
        yield from measure_streamed("50^5, rank 2475, smoothed", truth, path, 1e-8, 4)

        factors = [ts.smooth(np.zeros((680, 20)), 1, rng=rng) for _ in range(3)]
        write_in_slices(path, truth := ts.Model(np.ones(20), factors), noise=1e-5)
        # Least squares leaves each unit vector off by about the noise's deviation times √d.
        yield from measure_streamed("680^3, rank 20, noisy", truth, path, 1.5e-5 * np.sqrt(680), None)


@row("X4")
def on_a_gpu(options: Options):
    raise NotRun("it needs a GPU")


def _operations(case: Case) -> float:
    """The leading terms of the method's cost: passes over the entries, and rank-sized factorisations."""
    entries = np.prod(case.shape, dtype=float)
    return (
        entries * case.rank + case.rank**3
        if "noise" in case.options or len(case.shape) == 4
        else entries + case.rank**3
    )


GROWN = [
    (Case((100,) * 3, 100), Case((215,) * 3, 215)),
    (Case((16,) * 5, 253, smoothed(0.5)), Case((25,) * 5, 618, smoothed(0.5))),
    (Case((100,) * 3, 100, {"noise": 1e-2}), Case((215,) * 3, 215, {"noise": 1e-2})),
    (Case((10,) * 5, 90, {"noise": 1e-2}), Case((16,) * 5, 230, {"noise": 1e-2})),
    (Case((12,) * 4, 100), Case((21,) * 4, 306)),
    (Case((30,) * 3, 45), Case((65,) * 3, 98)),
    (Case((60,) * 3, 20, {"noise": 1e-2}, missing=0.5), Case((130,) * 3, 43, {"noise": 1e-2}, missing=0.5)),
]


def _cost(case: Case, seed: int):
    tensor, truth = case.draw(seed)
    error = ts.match(truth, ts.decompose(tensor, case.rank)).max_error
    seconds = median_seconds(lambda: ts.decompose(tensor, case.rank), repeats=3)
    memory = peak_bytes(lambda: ts.decompose(tensor, case.rank)) / (4 * tensor.nbytes + 240 * case.rank**2)
    return seconds, memory, error, error <= case.tolerance(tensor, truth)


@row("X5")
def ten_times(options: Options):
    for small, large in GROWN:
        before, *_ = _cost(small, options.first_seed)
        seconds, memory, error, is_right = _cost(large, options.first_seed)
        allowed = _operations(large) / _operations(small)
        if len(large.shape) == 3 and large.rank > large.shape[0]:
            allowed *= large.rank / small.rank  # no pencil applies, so each pass meets every term
        note = f"{seconds / before:.0f}x the time of {small}; memory {memory:.0%} of the bound"
        met = is_right and seconds <= allowed * before and memory <= 1
        yield Measurement(str(large), seconds, f"at most {allowed:.0f}x", met, error=error, note=note)
