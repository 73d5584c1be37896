"""A decomposition in words: how well it fits, why this rank, what to trust, and what to try next."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tensorsmooth._base.arrays import is_complex, to_host
from tensorsmooth._base.names import named
from tensorsmooth._base.results import format_summary, plural
from tensorsmooth.conditioning._uniqueness import is_quick_to_judge
from tensorsmooth.cp._rank.held_out import PREDICTS_BEST

if TYPE_CHECKING:
    from tensorsmooth.cp._result import Decomposition

STATUSES = {
    "exact": "the model reproduces the tensor to rounding",
    "optimal": "an optimum that passed the checks",
    "overfactored": "the data supports fewer components than were asked for",
    "unconfirmed": "the best fit found; a better one may exist",
    "degenerate": "components grow without bound and cancel; no best fit of this rank was found",
    "timed out": "the best fit when the time limit ran out",
    "unrefined": "not refined to an optimum",
}
_MOST_LISTED = 12


def describe(result: "Decomposition") -> str:
    tied = [group for group in result.ties if len(group) > 1]
    doubtful = np.flatnonzero(~result.supported)
    facts = {
        "status": f"{result.status}: {STATUSES[result.status]}",
        "rank": result.rank_choice and result.rank_choice.describe(),
        "explained": f"{100 * result.explained:.5g}% of the sum of squares",
        "fit": f"{result.fit:.6f} (relative error {result.relative_error:.3g})",
        "route": result.route,
        **_model(result),
        "symmetric in": ", ".join(f"modes {group}" for group in tied) or None,
        "not supported": f"{_listed(doubtful)}, which noise could explain" if doubtful.size else None,
        **(_trust(result) if result.rank else {}),
    }
    shape = " x ".join(map(str, result.shape))
    lines = [
        format_summary(f"Decomposition of a {shape} tensor into {plural(result.rank, 'component')}", facts)
    ]
    if advice := list(_advice(result)):
        lines += ["What to try next", *(f"  - {each}" for each in advice)]
    return "\n".join(lines)


def _model(result: "Decomposition") -> dict[str, str | None]:
    """The options of the fit, and what they showed."""
    noise = "Poisson counts have" if result.loss == "poisson" else "sigma states"
    count = 0 if result.outliers is None else int(result.outliers.sum())
    return {
        "loss": {"poisson": "Poisson", "robust": f"robust, with {count} of the entries set aside"}.get(
            result.loss
        ),
        "dispersion": None
        if result.dispersion is None
        else f"{result.dispersion:.3g} times the variance that {noise}",
        "non-negative": "all modes"
        if result.nonnegative is True
        else f"modes {result.nonnegative}"
        if result.nonnegative
        else None,
        "fixed": ", ".join(f"{plural(n, 'column')} of mode {mode}" for mode, n in result.fixed.items())
        or None,
    }


def _trust(result: "Decomposition") -> dict[str, str | None]:
    """The figures that are known or quick to compute, and how to get the others."""
    known = vars(result)
    has_errors = "_sensitivity" in known or (result._is_small and result._is_quick_to_resample)
    is_quick = (result.observed is None or has_errors) and is_quick_to_judge(result._terms())
    facts: dict[str, str | None] = {
        "unique": result.uniqueness.describe()
        if "uniqueness" in known or is_quick
        else f"not checked yet; {named('read `unique`')}",
        "isolated": "; ".join(
            f"component {term} rests on {_place(result, at)}" for term, at in _resting(result)[:_MOST_LISTED]
        )
        or None,
    }
    if not has_errors:
        return facts | {
            "errors": f"not computed yet; {named('read `component_errors` or `condition_number`')}"
        }
    errors, trusted = result.component_errors, np.flatnonzero(~result.swamped)
    lost = np.flatnonzero(
        result.swamped & result.supported & np.logical_not(list(map(bool, result.rests_on)))
    )
    each = f"{', '.join(f'{error:.2g}' for error in errors)} radians"
    typical = f"about {np.median(errors):.2g} radians, at most {errors.max():.2g}"
    return facts | {
        "condition number": f"{result.condition_number:.3g}",
        "errors": each if result.rank <= _MOST_LISTED else typical,
        "widened": _why_widened(result),
        "trusted": {0: "none", result.rank: "every component"}.get(trusted.size, _listed(trusted)),
        "swamped": f"{_listed(lost)}, which may be far from any true one" if lost.size else None,
    }


def _why_widened(result: "Decomposition") -> str | None:
    if result.status == "exact":
        return None
    if result._spread is None and result.status in ("optimal", "overfactored"):
        return "perhaps not enough: the residual was not resampled, and diagnose does that"
    if np.all(result.component_errors < 2 * result.noise_errors):
        return None
    if result.misfit and result.status not in ("optimal", "overfactored"):
        return "the fit is not a confirmed optimum, so its residual may not be noise"
    white = result.noise_errors.max()
    return f"the residual may not be noise alone; white noise would give errors of at most {white:.2g}"


def _advice(result: "Decomposition") -> Iterator[str]:
    choice, is_real = result.rank_choice, not is_complex(result.factors[0])
    is_validated = choice is not None and choice.reason.startswith(PREDICTS_BEST)
    if _resting(result):
        yield "Check the entry or slice named above. If it is faulty, set it to NaN and fit again."
    found = result._surveyed() if result._is_quick_to_resample else None
    if found and found.better_loss == "poisson":
        yield (
            "The entries look like counts, whose noise grows with their size. Try "
            + named("loss='poisson'")
            + "."
        )
    if found and found.better_loss == "robust":
        yield (
            "A few outliers hold much of the residual. To set them aside, try " + named("loss='robust'") + "."
        )
    if result.status == "timed out":
        yield f"Raise {named('max_seconds')} to let the search finish."
    if result.status == "degenerate" and is_real and not result.nonnegative:
        yield f"Try a lower rank, or {named('nonnegative=True')} if the components cannot be negative."
    if choice is not None and not (choice.clear or is_validated):
        yield f"Compare the ranks near this one with {named('scan_ranks')}."
    has_gaps = result.observed is not None and not np.all(
        to_host(result.observed) | (False if result.outliers is None else result.outliers)
    )
    if has_gaps and not is_validated and result.status != "exact":
        option = named("rank='cv'")
        yield f"To fill in the missing entries, use {option}: the rank that predicts best is often higher."


def _resting(result: "Decomposition") -> list[tuple[int, dict[int, int]]]:
    return [(term, at) for term, at in enumerate(result.rests_on) if at]


def _place(result: "Decomposition", at: dict[int, int]) -> str:
    labels = list(result.labels.items()) if result.labels else []
    names = [f"{labels[mode][0]} {labels[mode][1][index]!r}" for mode, index in at.items()] if labels else []
    if len(at) == sum(size > 1 for size in result.shape):
        where = f"entry {tuple(at.get(mode, 0) for mode in range(len(result.shape)))}"
    else:
        where = " and ".join(f"slice {index} of mode {mode}" for mode, index in at.items())
    return f"{where} ({', '.join(names)})" if names else where


def _listed(components: np.ndarray) -> str:
    more = f" and {len(components) - _MOST_LISTED} more" if len(components) > _MOST_LISTED else ""
    return f"components {components[:_MOST_LISTED].tolist()}{more}"
