"""Rows R1 to R5: the rank and the error bars on measured data, and on noise as instruments make it."""

import functools
import itertools
import statistics
import warnings
import zlib
from dataclasses import dataclass

import numpy as np

import tensorsmooth as ts
from benchmarks import measured_data as data
from benchmarks.corpus_cases import NOISES, with_noise
from benchmarks.cp_reference import fit_from_truth
from benchmarks.harness import Measurement, Options, row, timed

WELL_ABOVE = 0.15
"""A case counts where the fit from the truth stays within this distance of it."""
REAL = {  # loader, non-negative, the least and the most rank
    "amino acids": (data.amino, False, 3, 3),
    "sugar": (data.sugar, False, 3, 6),
    "IL-2, non-negative": (data.il2, True, 2, 5),
    "Oslo bikes": (data.oslo, False, 3, 12),
    "Oslo bikes, non-negative": (data.oslo, True, 3, 12),
    "infant microbiome": (data.shao, False, 1, 6),
}


@dataclass(frozen=True)
class Run:
    result: ts.Decomposition
    seconds: float
    is_quick: bool
    """Within 2 s, or 20 times the time of a fit at the rank that it returns."""


def solve(tensor, rank=None, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return timed(ts.decompose, tensor, rank, **options)


def run(tensor, **options) -> Run:
    result, seconds = solve(tensor, **options)
    return Run(result, seconds, seconds <= 2 or seconds <= 20 * solve(tensor, result.rank, **options)[1])


@functools.cache
def cases(noise: str, options: Options) -> list:
    family = with_noise(noise, ranks=(1, 9), patterns=("no", "entries", "fibres", "bands"))
    drawn = (
        family(np.random.default_rng([seed, zlib.crc32(noise.encode())]))
        for seed in itertools.count(options.first_seed)
    )
    kept = (case for case in drawn if fit_from_truth(case.tensor, case.truth).error < WELL_ABOVE)
    return list(itertools.islice(kept, options.seeds or 56))


@functools.cache
def planted_runs(noise: str, options: Options) -> list[Run]:
    return [run(case.tensor) for case in cases(noise, options)]


@functools.cache
def real_runs(name: str, options: Options) -> list[Run]:
    load, nonnegative, *_ = REAL[name]
    tensor = load()
    return (
        []
        if tensor is None
        else [run(tensor, nonnegative=nonnegative, rng=seed) for seed in options.seed_range(5)]
    )


def _median_seconds(runs: list[Run]) -> float:
    return statistics.median(each.seconds for each in runs)


@row("R1")
def planted_ranks(options: Options):
    for noise in NOISES:
        runs, right, overgrown, misleading = planted_runs(noise, options), 0, 0, 0
        for case, each in zip(cases(noise, options), runs, strict=True):
            is_right = 0 <= each.result.rank - case.truth.rank <= case.extra_terms
            right, overgrown = right + is_right, overgrown + (each.result.rank > 2 * case.truth.rank)
            misleading += each.result.rank_choice.clear and not is_right
        yield Measurement(
            noise,
            _median_seconds(runs),
            "95%, none above twice, none wrong but clear",
            right >= 0.95 * len(runs) and not overgrown and not misleading,
            right=(right, len(runs)),
            note=f"{overgrown} above twice; {misleading} wrong but clear",
        )


@row("R2")
def error_bars(options: Options):
    for noise in NOISES:
        ratios, times = [], []
        for case in cases(noise, options):
            result, _ = solve(case.tensor, case.truth.rank)
            estimates, seconds = timed(getattr, result, "component_errors")
            ratios.extend(ts.match(result, case.truth).errors / estimates)
            times.append(seconds)
        within, too_small = int(np.sum(np.abs(np.log(ratios)) <= np.log(3))), np.mean(np.greater(ratios, 5))
        yield Measurement(
            noise,
            statistics.median(times),
            "90% within a factor 3, under 2% 5 times too small",
            within >= 0.9 * len(ratios) and too_small < 0.02,
            right=(within, len(ratios)),
            note="{:.1%} too small; truth / estimate: 5% {:.2f}, median {:.2f}, 95% {:.2f}".format(
                too_small, *np.quantile(ratios, [0.05, 0.5, 0.95])
            ),
        )


@row("R3")
def real_ranks(options: Options):
    for name, (load, nonnegative, least, most) in REAL.items():
        if runs := real_runs(name, options):
            ranks = [each.result.rank for each in runs]
            rank, scan = statistics.mode(ranks), ts.scan_ranks(load(), nonnegative=nonnegative)
            met = least <= rank <= most and ranks.count(rank) >= 0.8 * len(ranks) and scan.rank == rank
            yield Measurement(
                name,
                _median_seconds(runs),
                f"rank {least} to {most}",
                met,
                note=f"ranks {ranks}; the scan's {scan.rank}",
            )
    if (bikes := data.oslo()) is not None:
        result, seconds = solve(bikes, 3, nonnegative=True)
        note = f"errors {result.component_errors.round(2).tolist()}"
        yield Measurement(
            "the three published bike components", seconds, "not swamped", not result.swamped.any(), note=note
        )


@row("R4")
def ends_by_itself(options: Options):
    groups = {
        "the cases of R1": [each for noise in NOISES for each in planted_runs(noise, options)],
        "the runs of R3": [each for name in REAL for each in real_runs(name, options)],
    }
    for name, runs in groups.items():
        quick = sum(each.is_quick for each in runs)
        note = f"slowest {max(each.seconds for each in runs):.2g} s"
        yield Measurement(
            name,
            _median_seconds(runs),
            "20 fits or 2 s",
            quick == len(runs),
            right=(quick, len(runs)),
            note=note,
        )


@row("R5")
def prediction(options: Options):
    if (full := data.birmingham()) is None:
        return
    errors, times, ranks = [], [], []
    for seed in options.seed_range(3):
        tensor = data.thinned(full, seed)
        result, seconds = solve(tensor, "cv")
        errors.append(np.sqrt(np.nanmean((result.to_tensor() - full)[np.isnan(tensor)] ** 2)))
        times, ranks = [*times, seconds], [*ranks, result.rank]
    note = f"errors {np.round(errors, 1).tolist()} at ranks {ranks}"
    yield Measurement(
        'car parks, 40% hidden, rank "cv"',
        statistics.median(times),
        "error at most 26",
        max(errors) <= 26,
        note=note,
    )
