"""The table of a scan: for each rank, the least-squares fit and the figures that papers report of it."""

import math
from collections.abc import Iterable

import numpy as np

from tensorsmooth._base.arrays import adjoint, like, namespace, to_host
from tensorsmooth._base.linalg import inner
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankScan
from tensorsmooth.cp._rank.held_out import HeldOut
from tensorsmooth.cp._rank.walk import Walk
from tensorsmooth.cp._refine import Fit
from tensorsmooth.cp._starts.restarts import restart
from tensorsmooth.cp._terms import term_gram
from tensorsmooth.multilinear._contract import mode_product
from tensorsmooth.multilinear._match import match
from tensorsmooth.multilinear._model import Model


def tabulate(walk: Walk, ranks: Iterable[int], chosen: Fit, reason: str, starts: int = 1) -> RankScan:
    """One row for each rank while there is time, and one for `chosen`.

    With one start it adds little to what the walk has done, and has no held-out errors.
    """
    problem, rng, budget, evened = walk.problem, walk.rng, walk.budget, walk.evened
    is_streamed = problem.data.has_core and not problem.data.in_memory()
    copy = problem.on(evened.frame.tensor) if is_streamed else problem
    held_out = HeldOut(copy, evened.run_lengths, rng) if starts > 1 and copy.data.in_memory() else None
    rows = []
    for rank in sorted({*ranks, chosen.rank}):
        if budget.expired and rank != chosen.rank:
            continue
        fits = [chosen if rank == chosen.rank else walk.refined(problem, walk.model(rank))]
        for attempt in range(starts - 1):
            start = restart(problem, rank, attempt, fits[0], rng, budget, may_detour=False)
            fits.append(walk.refined(problem, start.model))
        best, *others = sorted(fits, key=lambda fit: fit.loss)
        rows.append((
            rank,
            problem.data.relative_error(best.model, best.loss),
            match(best.model, others[0].model).congruences.min() if others else walk.at(rank).agreement,
            math.sqrt(np.linalg.cond(to_host(term_gram(best.model.factors)))),
            walk.replicates(rank),
            held_out.error(held_out.fit(rank, rng, budget).model) if held_out else math.nan,
            walk.split_half(rank),
            core_consistency(problem, best.model, rng) if problem.data.has_core else math.nan,
        ))  # fmt: skip
    fitted, errors, agreement, conditioning, sound, held, half, core = map(np.array, zip(*rows, strict=True))
    return RankScan(fitted, errors, agreement, conditioning, sound, chosen.rank, held, half, core, reason)


def core_consistency(problem: Problem, model: Model, rng: np.random.Generator) -> float:
    """100 (1 - |G - I|² / rank), where G is the least-squares core of the factors.

    See Bro and Kiers, J. Chemom. 17, 2003. The weights are spread evenly over the modes. G - I is the core of
    the residual, which is zero where entries are missing.
    """
    frame = problem.data.residual(model, problem.ties, rng)
    core, xp = frame.tensor * problem.data.coverage, namespace(frame.tensor)
    shares = like(np.abs(to_host(model.weights)) ** (1 / core.ndim), core)
    for mode, factor in enumerate(frame.projected(model).factors):
        # The pseudo-inverse less its last rotation, which changes no norm and may have more rows.
        basis, values, _ = xp.linalg.svd(factor * shares, full_matrices=False)
        core = mode_product(core, adjoint(basis / (values + 1e-14 * values[0] + 1e-30)), mode)
    return 100 * (1 - inner(core, core) / model.rank)
