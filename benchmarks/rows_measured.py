"""Rows M1 to M7: speed on measured data, with the rank given.

Each peer makes five single starts, to a tolerance of 1e-7 or 1000 iterations. The fastest peer's median
counts, and our fit must be no worse than the best start of any.
"""

import statistics
import warnings
from dataclasses import replace
from functools import partial

from tensorly.decomposition import parafac

import tensorsmooth as ts
from benchmarks import measured_data as data
from benchmarks.cp_peers import Task, TensorLy, pyttb_peers, tensorlab_peers
from benchmarks.cp_race import race_single_starts
from benchmarks.cp_reference import relative_residual
from benchmarks.harness import Measurement, Options, median_seconds, row, warm
from benchmarks.rows_cp import with_race

ROUNDING = 1 + 1e-6
"""A residual counts as no worse than another up to this factor."""


def _ours(tensor, rank, *, repeats=5, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return warm(partial(ts.decompose, tensor, rank, **options), repeats=repeats)


def beside_peers(name, tensor, rank, ratio, options: Options, *, nonnegative=False, also=None) -> Measurement:
    """`also` takes our result and time, and gives a further target, whether it is met, and a note."""
    result, seconds = _ours(tensor, rank, nonnegative=nonnegative)
    target, is_met, remark = also(result, seconds) if also else ("", True, "")
    tasks = [Task(tensor, rank, options.first_seed + start) for start in range(5)]
    peers = [TensorLy(linesearch=False, nonnegative=nonnegative)]
    if not nonnegative:
        peers += [*pyttb_peers(tasks[0]), TensorLy("TensorLy with line search"), *tensorlab_peers(options)]
    race, best = race_single_starts(peers, tasks, options.peer_seconds, iterations=1000, tolerance=1e-7)
    note = f"{result.explained:.4%} explained, {result.status}; the peers' best {1 - best**2:.4%}{remark}"
    is_met = is_met and result.relative_error <= best * ROUNDING
    line = with_race(Measurement(f"{name}, rank {rank}", seconds, "", is_met, note=note), race, ratio)
    return replace(line, target=line.target + target)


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
        [_ours(each, 6, repeats=1, nonnegative=True) for each in data.fluorescence(seed)]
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
            results, ours = zip(*(_ours(tensor, rank) for tensor in tensors), strict=True)
            models, theirs = zip(*(warm(partial(parafac, tensor, rank)) for tensor in tensors), strict=True)
            right = sum(
                result.relative_error <= relative_residual(tensor, tuple(model)) * ROUNDING
                for tensor, result, model in zip(tensors, results, models, strict=True)
            )
            seconds, peer = statistics.median(ours), statistics.median(theirs)
            yield Measurement(
                f"{'x'.join(map(str, shape))}, rank {rank}, noise 0.1",
                seconds,
                "2x",
                peer >= 2 * seconds and right == len(tensors),
                "TensorLy's default parafac",
                peer,
                right=(right, len(tensors)),
            )
