"""The one runner of claims, built-in or not. Each claim is a cell of a sweep."""

import numbers
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from tensorsmooth._base.random import Seed, generator
from tensorsmooth._base.sweep import Workers, run_cells
from tensorsmooth.theorems import _catalogue
from tensorsmooth.theorems._check import Check
from tensorsmooth.theorems._claim import Claim, Findings
from tensorsmooth.theorems._verdict import Verdict

Jobs = Mapping[str, tuple[Claim, dict[str, Any]]]
"""For each id, the claim and its settings."""

_DOUBLINGS = 6
_LONG_RUN_SECONDS = 30


def verify(
    claim_id: str | Claim, *, quick: bool = False, rng: Seed = 0, executor: Workers = None, **settings: Any
) -> Verdict:
    """Run one claim's experiment and its controls, and judge them.

    The claim passes if each check rules out a violation larger than its resolution, and every control is
    violated. While a check is undecided, the experiment is run afresh with twice the ``trials``: up to six
    times, and not after a run of over 30 s. An exception in the experiment is raised.

    Parameters
    ----------
    claim_id
        The id of one of the `claims`, or a `claim` of one's own.
    quick
        Use fewer trials and smaller sizes.
    rng
        A seed. The draws depend on it and on the claim's id alone.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Where to run; by default, in this process.
    **settings
        The claim's sizes and trials; printing the claim shows them.

    Examples
    --------
    >>> verify("two-bases-dependence", dimension=10).checks[1]
    claim    holds       rank of the 2d products: 19; claimed = 19
    """
    claim = _catalogue.as_claim(claim_id)
    jobs = {claim.id: (claim, claim.settings(settings, quick=quick))}
    return _run(jobs, quick, rng, None, keep_going=False, executor=executor, progress=False)[0]


def verify_all(
    claims: Iterable[str | Claim] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    quick: bool = False,
    rng: Seed = 0,
    executor: Workers = None,
    progress: bool | None = None,
    on_verdict: Callable[[Verdict], None] | None = None,
) -> list[Verdict]:
    """`verify` for several claims, by default all the built-in ones, with one task for each.

    The verdicts are in the order given, and are the same on any workers. An exception in an experiment
    gives that claim the status ``"error"``, and the others still run.

    Parameters
    ----------
    settings
        Sizes and trials, each for all the claims that have it.
    progress
        Show a progress bar; by default, on long runs in a terminal or notebook.
    on_verdict
        Called with each verdict as it arrives.

    Examples
    --------
    >>> [verdict.status for verdict in verify_all(["alpha-rule", "echelon-basis"], quick=True)]
    ['passed', 'passed']
    """
    wanted = (
        _catalogue.claims() if claims is None else [claims] if isinstance(claims, str | Claim) else claims
    )
    jobs = _jobs([_catalogue.as_claim(claim) for claim in wanted], settings or {}, quick)
    return _run(jobs, quick, rng, on_verdict, keep_going=True, executor=executor, progress=progress)


def _jobs(claims: list[Claim], changes: Mapping[str, Any], quick: bool) -> Jobs:
    if not claims:
        raise ValueError("claims is empty; name at least one, or give None for all")
    known = {name: None for claim in claims for name in claim.defaults}
    if unknown := [name for name in changes if name not in known]:
        raise TypeError(
            f"no chosen claim has a setting {unknown[0]!r}; they have: {', '.join(known) or 'none'}"
        )
    jobs: dict[str, tuple[Claim, dict[str, Any]]] = {}
    for claim in claims:
        if claim.id in jobs and jobs[claim.id][0] is not claim:
            raise ValueError(f"two different claims have the id {claim.id}; rename one")
        own = {name: value for name, value in changes.items() if name in claim.defaults}
        jobs[claim.id] = claim, claim.settings(own, quick=quick)
    return jobs


def _run(
    jobs: Jobs, quick: bool, rng: Seed, on_verdict: Callable | None, *, keep_going: bool, **options: Any
) -> list[Verdict]:
    # A generator is reduced to a whole-number seed, which the verdict records so that it can be repeated.
    seed = int(rng) if isinstance(rng, numbers.Integral) else int(generator(rng).integers(2**32))

    def judge(outcome: dict[str, Any]) -> Verdict:
        claim, settings = jobs[outcome["id"]]
        checks, charts = tuple(Check(**check) for check in outcome["checks"]), tuple(outcome["charts"])
        seconds, error, trials = (outcome[name] for name in ("seconds", "error", "trials"))
        return Verdict(claim, checks, charts, settings, bool(quick), seed, seconds, error, trials)

    outcomes = run_cells(
        _experiment,
        [{"claim_id": claim_id} for claim_id in jobs],
        settings={"jobs": jobs, "keep_going": keep_going},
        rng=seed,
        description="claims",
        on_outcome=None if on_verdict is None else lambda outcome: on_verdict(judge(outcome)),
        **options,
    )
    return [judge(outcome) for outcome in outcomes]


def _experiment(*, claim_id: str, jobs: Jobs, keep_going: bool, rng: np.random.Generator) -> dict[str, Any]:
    claim, settings = jobs[claim_id]
    outcome: dict[str, Any] = {"id": claim_id, "error": None}
    start = time.perf_counter()
    try:
        for _ in range(_DOUBLINGS + 1):
            began, trials = time.perf_counter(), settings.get("trials")
            outcome |= {"checks": [], "charts": [], "trials": trials}
            _collect(claim.experiment(rng=rng, **settings), outcome)
            can_double = isinstance(trials, int) and time.perf_counter() - began < _LONG_RUN_SECONDS
            if not can_double or not _needs_trials([Check(**check) for check in outcome["checks"]]):
                break
            settings = settings | {"trials": 2 * settings["trials"]}
    except Exception as error:
        if not keep_going:
            raise
        outcome["error"] = f"{type(error).__name__}: {error}"
    return outcome | {"seconds": time.perf_counter() - start}


def _needs_trials(checks: list[Check]) -> bool:
    """Whether more trials could help: some checks failed, but only because their intervals cross the
    bound."""
    failed = [check for check in checks if not check.passed]
    return bool(failed) and all(check.outcome in ("undecided", "consistent") for check in failed)


def _collect(findings: Findings, outcome: dict[str, Any]) -> None:
    for finding in findings if isinstance(findings, Iterable) else [findings]:
        if isinstance(finding, Check):
            outcome["checks"].append(asdict(finding))
        elif isinstance(finding, dict) and "curves" in finding:
            outcome["charts"].append(finding)
        else:
            raise TypeError(
                f"the experiment of {outcome['id']} gave {finding!r}; yield checks, such as "
                "at_most(label, measured, bound), and charts"
            )
