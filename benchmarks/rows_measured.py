"""Rows M1 to M7: speed on measured data, with the rank given.

Each peer makes five single starts, to a tolerance of 1e-7 or 1000 iterations. The fastest peer's median
counts, and our fit must be no worse than the best start of any.
"""

import statistics
import warnings
from functools import partial

import numpy as np
import pyttb
from tensorly.decomposition import non_negative_parafac_hals, parafac

import tensorsmooth as ts
from benchmarks import measured_data as data
from benchmarks.cp_reference import relative_residual
from benchmarks.harness import Measurement, Options, median_seconds, row, timed


def _tensorly(tensor, rank, seed):
    seen = ~np.isnan(tensor)
    mask = None if seen.all() else seen * 1.0
    return tuple(
        parafac(np.nan_to_num(tensor), rank, 1000, init="random", tol=1e-7, mask=mask, random_state=seed)
    )


def _tensorly_hals(tensor, rank, seed):
    return tuple(non_negative_parafac_hals(tensor, rank, 1000, init="random", tol=1e-7, random_state=seed))


def _pyttb(tensor, rank, seed):
    rng = np.random.default_rng([seed, 1])
    start = pyttb.ktensor([np.asfortranarray(rng.random((size, rank))) for size in tensor.shape])
    model, *_ = pyttb.cp_als(tensor, rank, stoptol=1e-7, maxiters=1000, init=start, printitn=0)
    return model.weights, model.factor_matrices


def _ours(tensor, rank, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        solve = partial(ts.decompose, tensor, rank, **options)
        return solve(), median_seconds(solve, repeats=5)


def beside_peers(name, tensor, rank, ratio, options: Options, *, nonnegative=False, also=None) -> Measurement:
    """`also` takes our result and time, and gives a further target, whether it is met, and a note."""
    result, seconds = _ours(tensor, rank, nonnegative=nonnegative)
    peers = {"TensorLy": partial(_tensorly_hals if nonnegative else _tensorly, tensor)}
    if not nonnegative and not np.isnan(tensor).any():
        peers["pyttb"] = partial(_pyttb, pyttb.tensor(np.asfortranarray(tensor)))
    times, best = {}, np.inf
    for peer, solve in peers.items():
        models, spent = zip(
            *(timed(solve, rank, options.first_seed + start) for start in range(5)), strict=True
        )
        times[peer], best = (
            statistics.median(spent),
            min(best, *(relative_residual(tensor, m) for m in models)),
        )
    peer = min(times, key=times.get)
    target, is_met, remark = also(result, seconds) if also else ("", True, "")
    return Measurement(
        f"{name}, rank {rank}",
        seconds,
        f"{ratio:g}x{target}",
        is_met and times[peer] >= ratio * seconds and result.relative_error <= best * (1 + 1e-6),
        peer,
        times[peer],
        note=f"{result.explained:.4%} explained, {result.status}; the peers' best {1 - best**2:.4%}{remark}",
    )


@row("M1")
def large_low_rank(options: Options):
    tensor, (_, factors) = ts.planted((200,) * 3, 10, noise=0.1, rng=options.first_seed)

    def products(_, seconds):
        count = seconds / median_seconds(lambda: tensor.reshape(-1, 200) @ factors[2], repeats=21)
        return "; 10 products", count <= 10, f"; {count:.1f} products"

    yield beside_peers("200^3, noise 0.1", tensor, 10, 4, options, also=products)


@row("M2")
def counts(options: Options):
    yield beside_peers(
        "counts, 280x150x300, non-negative",
        data.spike_counts(options.first_seed),
        10,
        8,
        options,
        nonnegative=True,
    )


@row("M3")
def few_missing(options: Options):
    def complete(_, seconds):
        times = seconds / _ours(data.kinetic(missing=False), 4)[1]
        return "; twice the complete tensor's time", times <= 2, f"; {times:.1f} times the complete tensor's"

    yield beside_peers("kinetic, 0.4% missing", data.kinetic(missing=True), 4, 10, options, also=complete)


@row("M4")
def scatter_cut_out(options: Options):
    pairs = [
        [_ours(each, 6, nonnegative=True) for each in data.fluorescence(seed)]
        for seed in options.seed_range(10)
    ]
    complete, cut = (statistics.median(pair[side][1] for pair in pairs) for side in (0, 1))
    converged = sum(pair[1][0].converged for pair in pairs)
    yield Measurement(
        "fluorescence without its scatter, rank 6, non-negative",
        cut,
        "converged, within 15 times",
        converged == len(pairs) and cut <= 15 * complete,
        "the complete tensor",
        complete,
        right=(converged, len(pairs)),
        note=f"{cut / complete:.1f} times",
    )


@row("M5")
def visits_missing(options: Options):
    if (tensor := data.shao()) is not None:
        yield beside_peers(
            "infant microbiome",
            tensor,
            3,
            1,
            options,
            also=lambda result, _: ("; 15.08%", result.explained >= 0.1508, ""),
        )


@row("M6")
def high_rank_with_gaps(options: Options):
    if (tensor := data.birmingham()) is not None:
        yield beside_peers(
            "car parks, 40% hidden", data.thinned(tensor, options.first_seed), 20, 1 / 5, options
        )


@row("M7")
def small(options: Options):
    for shape in ((20, 20, 20), (50, 40, 30)):
        for rank in (1, 3, 5):
            tensors = [ts.planted(shape, rank, noise=0.1, rng=seed).tensor for seed in options.seed_range(9)]
            pairs = [
                (_ours(tensor, rank)[1], median_seconds(partial(parafac, tensor, rank))) for tensor in tensors
            ]
            seconds, peer = map(statistics.median, zip(*pairs, strict=True))
            case = f"{'x'.join(map(str, shape))}, rank {rank}, noise 0.1"
            yield Measurement(case, seconds, "2x", peer >= 2 * seconds, "default parafac", peer)
