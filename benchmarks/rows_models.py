"""Rows P1 to P5: counts, outliers, sparse tensors, and the other models that a peer has too.

As in the rows on measured data, a peer makes single starts with its own stopping rule, and our fit must be no
worse than theirs. One that is still running at the cap has lost by at least the ratio that the cap gives.
"""

import re
import statistics
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyttb
from scipy.sparse import coo_array
from tensorly.cp_tensor import CPTensor
from tensorly.decomposition import non_negative_parafac_hals, parafac

import tensorsmooth as ts
from benchmarks import model_data as data
from benchmarks.harness import Measurement, Options, capped, row, settle, timed, warm

_SAME = 1 + 1e-6
"""Losses within this factor are those of one optimum."""


def _at(tensor: coo_array, model) -> np.ndarray:
    weights, factors = model
    return np.prod([f[index] for f, index in zip(factors, tensor.coords, strict=True)], axis=0) @ weights


def _deviance(tensor: coo_array, model) -> float:
    expected = np.prod([factor.sum(axis=0) for factor in model[1]], axis=0) @ model[0]
    return 2 * (tensor.data @ (np.log(tensor.data / (_at(tensor, model) + 1e-300)) - 1) + expected)


def _squares(tensor: coo_array, model) -> float:
    own = model[0] @ np.prod([factor.T @ factor for factor in model[1]], axis=0) @ model[0]
    return tensor.data @ (tensor.data - 2 * _at(tensor, model)) + own


def _pyttb(method, tensor: coo_array, rank: int, seed: int, **options):
    """The model, the seconds and the iterations of one run from a random start."""
    rng = np.random.default_rng([seed, 1])
    listed = pyttb.sptensor(np.column_stack(tensor.coords).astype(int), tensor.data[:, None], tensor.shape)
    start = pyttb.ktensor([np.asfortranarray(rng.random((size, rank))) for size in tensor.shape])
    with warnings.catch_warnings(action="ignore"):
        (model, _, report), seconds = timed(method, listed, rank, init=start, printitn=0, **options)
    iterations = report["iters"] + 1 if "iters" in report else len(report["kktViolations"])
    return (model.weights, model.factor_matrices), seconds, iterations


@row("P1")
def poisson(options: Options):
    cases = [((100, 60, 80), 6, 0.06), ((100, 60, 80), 6, 0.5), ((40, 150, 30), 4, 2)]
    for shape, rank, mean in cases:
        runs, no_worse = {"ours": [], "pdnr": [], "mu": []}, 0
        for seed in (seeds := range(options.first_seed, options.first_seed + options.peer_seeds)):
            counts, _ = data.counts(shape, rank, mean, seed)
            result, seconds = warm(partial(ts.decompose, counts, rank, loss="poisson"), repeats=3)
            runs["ours"].append(seconds)
            listed, best = coo_array(counts), np.inf
            for algorithm in ("pdnr", "mu")[: 1 + (seed == seeds[0])]:
                model, seconds, _ = _pyttb(
                    pyttb.cp_apr, listed, rank, seed, algorithm=algorithm, stoptime=options.peer_seconds
                )
                runs[algorithm].append(seconds)
                best = min(best, _deviance(listed, model))
            no_worse += _deviance(listed, result) <= best * _SAME
        ours, newton, default = map(statistics.median, runs.values())
        yield Measurement(
            f"{'x'.join(map(str, shape))}, rank {rank}, {mean} counts per entry",
            ours,
            f"{10 if shape == cases[0][0] else 2}x, at a likelihood no lower",
            min(newton, default) >= (10 if shape == cases[0][0] else 2) * ours and no_worse == len(seeds),
            "pyttb's Newton method",
            newton,
            right=(no_worse, len(seeds)),
            rival="its default method, on one seed",
            rival_seconds=default,
        )


@row("P2")
def outliers(options: Options):
    for shape, rank, noise in (
        ((60, 50, 40), 5, 0.1),
        ((100, 100, 100), 10, 0.01),
        ((20, 20, 20, 20), 8, 0.1),
    ):
        times, ratios = [], []
        for seed in options.seed_range(10):
            tensor, truth = ts.planted(shape, rank, noise=noise, rng=seed)
            clean, plain = warm(partial(ts.decompose, tensor, rank), repeats=3)
            robust, seconds = warm(
                partial(ts.decompose, data.spoilt(tensor, seed), rank, loss="robust"), repeats=1
            )
            times.append((seconds, plain))
            ratios.append(ts.match(truth, robust).max_error / ts.match(truth, clean).max_error)
        seconds, plain = map(statistics.median, zip(*times, strict=True))
        yield Measurement(
            f"{'x'.join(map(str, shape))}, rank {rank}, noise {noise}, 1% outliers",
            seconds,
            "error within 1.5 times, in 10 times the time",
            max(ratios) <= 1.5 and seconds <= 10 * plain,
            "the clean tensor",
            plain,
            right=(sum(ratio <= 1.5 for ratio in ratios), len(ratios)),
            note=f"{seconds / plain:.1f} times the time, and at most {max(ratios):.2f} times the error",
        )


@row("P3")
def sparse(options: Options):
    tensor, _ = data.events((3000, 2000, 500), 20, 1_100_000, options.first_seed)
    for loss, measure in (("squared", _squares), ("poisson", _deviance)):
        result, seconds = timed(ts.decompose, tensor, 20, loss=loss)
        cap, seed = max(options.peer_seconds, 20 * seconds), options.first_seed
        if loss == "squared":
            model, spent, steps = _pyttb(pyttb.cp_als, tensor, 20, seed)
        else:
            model, spent, steps = _pyttb(pyttb.cp_apr, tensor, 20, seed, algorithm="pdnr", stoptime=cap)
        excess = measure(tensor, model) / measure(tensor, result)
        yield Measurement(
            f"3000x2000x500, {tensor.nnz:,} entries, rank 20, {loss}",
            seconds,
            "20x, at a fit no worse",
            spent >= 20 * seconds and excess * _SAME >= 1,
            "pyttb",
            spent,
            note=f"{result.status}; the peer's loss is {excess:.5f} times ours after {steps} iterations"
            + ", when it was stopped" * (loss == "poisson" and spent >= cap),
        )


def _huge(share: int, loss: str, seed: int):
    """In a process of its own, so that the peak memory is this fit's, with the input and the interpreter."""
    tensor, _ = data.events((10**6 // share, 10**6 // share, 10**4 // share), 10, 10**7 // share, seed)
    result, seconds = timed(ts.decompose, tensor, 10, loss=loss)
    # Linux's own count starts afresh in a new process, while getrusage would inherit the parent's peak.
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return seconds, int(kilobytes) * 1024, result.status


@row("P4")
def huge(options: Options):
    for loss in ("squared", "poisson"):
        small, (seconds, peak, status) = (
            capped(_huge, n, loss, options.first_seed, seconds=900) for n in (10, 1)
        )
        growth = seconds / small[0], peak / small[1]
        yield Measurement(
            f"10^6 x 10^6 x 10^4, ten million entries, rank 10, {loss}",
            seconds,
            "4 GB; linear in the entries",
            peak <= 4e9 and max(growth) <= 12,
            note=f"{peak / 1e9:.2f} GB, {status}; a tenth of the entries and indices take "
            f"{growth[0]:.1f} times less time and {growth[1]:.1f} times less memory",
        )


def _tensorly_models(tensor, truth):
    """For each model that TensorLy has too: our options, and its fit from a random start."""
    rank, known, stop = truth.rank, truth.factors[1], {"n_iter_max": 1000, "tol": 1e-7}

    def start(seed):
        first, _, last = (
            np.random.default_rng([seed, mode]).random(f.shape) for mode, f in enumerate(truth.factors)
        )
        return CPTensor((np.ones(rank), [first, known.copy(), last]))

    return {
        "two modes non-negative": (
            {"nonnegative": [1, 2]},
            lambda seed: non_negative_parafac_hals(
                tensor, rank, init="random", nn_modes={1, 2}, random_state=seed, **stop
            ),
        ),
        "one mode fixed": (
            {"fixed": {1: known}},
            lambda seed: parafac(tensor, rank, init=start(seed), fixed_modes=[1], **stop),
        ),
    }


@row("P5")
def constraints(options: Options):
    for shape, rank in (((25, 90, 35), 4), ((120, 150, 70), 7)):
        _, truth = data.counts(shape, rank, 1, options.first_seed)
        tensor = np.random.default_rng(options.first_seed).normal(truth.to_tensor(), 0.3)
        for name, (own, peer) in _tensorly_models(tensor, truth).items():
            result, seconds = warm(partial(ts.decompose, tensor, rank, **own))
            settle()
            models, times = zip(*(timed(peer, options.first_seed + seed) for seed in range(5)), strict=True)
            best = min(np.linalg.norm(tensor - ts.Model(*model).to_tensor()) for model in models)
            is_no_worse = result.relative_error * np.linalg.norm(tensor) <= best * _SAME
            yield Measurement(
                f"{'x'.join(map(str, shape))}, rank {rank}, {name}",
                seconds,
                "2x, at a fit no worse",
                is_no_worse and statistics.median(times) >= 2 * seconds,
                "TensorLy",
                statistics.median(times),
                note="" if is_no_worse else "a worse fit",
            )
