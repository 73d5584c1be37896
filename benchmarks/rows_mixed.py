"""Row C18, a seeded sweep of orders, sizes, ranks, noise levels and weights, and the corpus as a row."""

import math
import statistics
import warnings
from dataclasses import dataclass

import numpy as np

import tensorsmooth as ts
from benchmarks import corpus
from benchmarks.cp_reference import fit_from_truth
from benchmarks.harness import REPORT, Measurement, Options, row, timed

SIZES = {3: (4, 40), 4: (3, 13), 5: (3, 8), 6: (3, 6)}


@dataclass(frozen=True)
class Trial:
    description: str
    seconds: float
    is_recoverable: bool  # the fit from the truth has error below 0.1
    is_right: bool
    is_misleading: bool  # converged, with a larger residual than the fit from the truth


def draw(seed: int):
    rng = np.random.default_rng([seed, 3])
    order = int(rng.integers(3, 7))
    shape = tuple(rng.integers(*SIZES[order], size=order, endpoint=True).tolist())
    plan = ts.cp.plan(shape)
    rank = math.ceil(max(plan.jennrich_reach, plan.subspace_reach) * (1 - rng.random()))
    options = {"noise": float(rng.choice([0, 1e-6, 1e-4, 1e-3, 1e-2, 3e-2, 0.1]))}
    if rng.random() < 0.3:
        options |= {"base": "equal", "rho": 0.5}
    spread = float(rng.choice([1, 3, 10]))
    tensor, truth = ts.planted(shape, rank, weights=spread ** rng.random(rank), rng=rng, **options)
    return tensor, truth, f"seed {seed}: {shape}, rank {rank}, weights over {spread:g}, {options}"


def run_trial(seed: int) -> Trial:
    tensor, truth, description = draw(seed)
    best_error, best_residual = fit_from_truth(tensor, truth)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result, seconds = timed(ts.decompose, tensor, truth.rank)
    error = ts.match(truth, result).max_error
    is_worse = result.relative_error > best_residual * (1 + 1e-5) + 1e-12
    return Trial(
        f"{description}: error {error:.2g} against {best_error:.2g}, {result.status}, {result.route}",
        seconds,
        is_recoverable=best_error < 0.1,
        is_right=error <= max(1.2 * best_error, 1e-8),
        is_misleading=result.converged and is_worse,
    )


@row("C18")
def mixed(options: Options):
    trials = [run_trial(seed) for seed in options.seed_range(600)]
    recoverable = [trial for trial in trials if trial.is_recoverable]
    right, misleading = (
        sum(trial.is_right for trial in recoverable),
        sum(trial.is_misleading for trial in trials),
    )
    yield Measurement(
        f"{len(trials)} mixed cases, orders 3 to 6",
        statistics.median(trial.seconds for trial in trials),
        "99% right, none misleading",
        right >= 0.99 * len(recoverable) and not misleading,
        right=(right, len(recoverable)),
        note=f"{misleading} marked converged while worse than the fit from the truth",
    )


@row("corpus")
def families(options: Options):
    for family, scores in corpus.score_families(corpus.FAMILIES, options.seed_range(20)):
        pairs = [runs for _, runs in scores if runs]
        for how, runs in zip(("rank given", "no rank"), zip(*pairs, strict=True), strict=False):
            misleading = sum(run.is_misleading for run in runs)
            unconverged = sum(run.is_right and not run.is_converged for run in runs)
            yield Measurement(
                f"{family}, {how}",
                statistics.median(run.seconds for run in runs),
                REPORT,
                True,
                right=(sum(run.is_right for run in runs), len(runs)),
                note=f"{misleading} misleading; {unconverged} right, not converged",
            )
