"""Score `decompose` on seeded planted tensors, each with its rank given and with it left out.

Develop on seeds below 1000, and report on others.
"""

import argparse
import multiprocessing
import warnings
import zlib
from contextlib import nullcontext
from dataclasses import dataclass
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import tensorsmooth as ts
from benchmarks.corpus_cases import FAMILIES, Case
from benchmarks.cp_reference import Reference, fit_from_truth, relative_residual
from benchmarks.harness import timed
from tensorsmooth.multilinear import _blocks

MAX_SECONDS = 10
RECOVERABLE = 0.2
"""A case counts where the fit from the truth stays within this distance of it."""


@dataclass(frozen=True)
class Run:
    is_right: bool
    is_misleading: bool
    """Converged while worse than the reference, or with a wrong rank that is marked clear."""
    is_converged: bool
    seconds: float
    outcome: str


def draw(family: str, seed: int) -> Case:
    return FAMILIES[family](np.random.default_rng([seed, zlib.crc32(family.encode())]))


def solve(case: Case, rank: int | None):
    streaming = mock.patch.object(_blocks, "LARGE_ENTRIES", 30_000) if case.streamed else nullcontext()
    with streaming, warnings.catch_warnings(action="ignore", category=UserWarning):
        return ts.decompose(case.tensor, rank, max_seconds=MAX_SECONDS, **case.options)


def judge(case: Case, reference: Reference, rank: int | None) -> Run:
    try:
        result, seconds = timed(solve, case, rank)
    except ValueError as error:
        return Run(False, False, False, 0.0, str(error))
    precise = np.promote_types(case.tensor.dtype, float)
    model = result.weights.astype(float), [factor.astype(precise) for factor in result.factors]
    residual = relative_residual(case.tensor.astype(precise), model)
    rounding = max(1e-11, 2 * np.finfo(result.weights.dtype).eps)  # of the factors that are returned
    is_as_good = residual <= reference.residual * (1 + 1e-4) + rounding
    has_rank = 0 <= result.rank - case.truth.rank <= case.extra_terms
    is_clear = result.rank_choice is not None and result.rank_choice.clear
    is_misleading = (
        result.converged and not is_as_good if has_rank else is_clear or (rank and result.converged)
    )
    outcome = f"rank {result.rank}, {result.status}{', clear' * is_clear}, residual {residual:.5g}"
    return Run(
        has_rank and is_as_good,
        bool(is_misleading),
        result.converged,
        seconds,
        f"{outcome} against {reference.residual:.5g}, {seconds:.2f} s",
    )


def score(task: tuple[str, int]) -> tuple[str, list[Run]]:
    """The case in words, and its runs with and without the rank; none if the noise hides the answer."""
    with threadpool_limits(1):
        case = draw(*task)
        reference = fit_from_truth(case.tensor, case.truth, **case.options)
        ranks = (case.truth.rank, None) if reference.error < RECOVERABLE else ()
        return case.note, [judge(case, reference, rank) for rank in ranks]


def score_families(families, seeds, workers: int = 2):
    """Each family, with its score on each seed."""
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        for family in families:
            yield family, pool.map(score, [(family, seed) for seed in seeds], chunksize=1)


def _line(name: str, pairs: list[list[Run]]) -> str:
    cells = [name, len(pairs)]
    for runs in zip(*pairs, strict=True):
        cells += [sum(run.is_right for run in runs), sum(run.is_misleading for run in runs)]
        cells += [sum(run.is_right and not run.is_converged for run in runs)]
        cells += [f"{sum(run.seconds for run in runs):.1f}"]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corpus", description=__doc__)
    parser.add_argument("families", nargs="*", help=f"names or their beginnings: {', '.join(FAMILIES)}")
    parser.add_argument("--seeds", type=int, default=20, help="cases in each family")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=2, help="processes, of one thread each")
    parser.add_argument("--faults", action="store_true", help="list each run that is wrong or not converged")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)

    columns = ["misleading", "right, not converged", "seconds"]
    print(
        "| "
        + " | ".join(["family", "cases", "rank given: right", *columns, "no rank: right", *columns])
        + " |"
    )
    print("|---" * 10 + "|")
    everything, faults = [], []
    chosen = [family for family in FAMILIES if family.startswith(tuple(arguments.families or [""]))]
    for family, scores in score_families(chosen, seeds, arguments.workers):
        everything += (pairs := [runs for _, runs in scores if runs])
        print(_line(family, pairs), flush=True)
        faults += [
            f"{family} {seed}, {how}: {note}: {run.outcome}{', MISLEADING' * run.is_misleading}"
            for seed, (note, runs) in zip(seeds, scores, strict=True)
            for how, run in zip(("given", "no rank"), runs, strict=False)
            if not (run.is_right and run.is_converged)
        ]
    print(_line("all", everything), *faults * arguments.faults, sep="\n")


if __name__ == "__main__":
    main()
