"""Row S5, the cost of the trust figures, and their calibration on the inputs of rows C7 to C10."""

import statistics

import numpy as np

import tensorsmooth as ts
from benchmarks.harness import Measurement, median_seconds, row, timed

CASES = {  # order, size, rank, how it is planted
    "C7": (3, 100, 100, {"noise": 1e-2}),
    "C8": (3, 100, 50, {"base": "equal", "rho": 0.3, "noise": 1e-3}),
    "C9": (5, 10, 90, {"base": "equal", "rho": 0.5, "noise": 1e-5}),
    "C10": (5, 10, 90, {"noise": 1e-2}),
}


def planted(name, seed):
    order, size, rank, options = CASES[name]
    return ts.planted((size,) * order, rank, rng=seed, **options)


def trust(result):
    return result.condition_number, result.component_errors


def both_times(name, seed):
    tensor, truth = planted(name, seed)
    # A result keeps the figures once it has them, so each timing takes a new one.
    results = [ts.decompose(tensor, truth.rank) for _ in range(3)]
    fitting = median_seconds(lambda: ts.decompose(tensor, truth.rank), repeats=3, budget=0.5)
    return fitting, statistics.median(timed(trust, result)[1] for result in results)


@row("S5")
def cost(options):
    for name in ("C9", "C10"):
        times = [both_times(name, seed) for seed in options.seed_range(5)]
        fitting, seconds = map(statistics.median, zip(*times, strict=True))
        yield Measurement(
            f"condition_number and component_errors on {name}",
            seconds,
            "at most 5 times decompose",
            met=seconds <= 5 * fitting,
            peer="decompose",
            peer_seconds=fitting,
        )


@row("calibration")
def calibration(options):
    for name in CASES:
        ratios, times = [], []
        for seed in options.seed_range(10):
            tensor, truth = planted(name, seed)
            result = ts.decompose(tensor, truth.rank)
            (_, estimates), seconds = timed(trust, result)
            ratios.extend(ts.match(result, truth).errors / estimates)
            times.append(seconds)
        within = int(np.sum(np.abs(np.log(ratios)) <= np.log(3)))
        yield Measurement(
            f"component_errors on {name}",
            statistics.median(times),
            "95% within a factor 3",
            met=within >= 0.95 * len(ratios),
            right=(within, len(ratios)),
            note="true error / estimate: least {:.2f}, median {:.2f}, largest {:.2f}".format(
                *np.quantile(ratios, [0, 0.5, 1])
            ),
        )
