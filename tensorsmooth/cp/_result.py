"""What `decompose`, `jennrich` and `diagnose` return."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.arrays import Array, double, epsilon, to_host
from tensorsmooth._base.linalg import unit_columns
from tensorsmooth._base.results import format_summary, plural
from tensorsmooth.conditioning._sensitivity import Sensitivity, is_small, sensitivity
from tensorsmooth.conditioning._terms import Terms
from tensorsmooth.conditioning._uniqueness import (
    Uniqueness,
    is_quick_to_judge,
    judge,
    mixable_pairs,
    parallel_pair,
)
from tensorsmooth.cp._rank.choice import RankChoice
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._labelled import Labels
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import distinct_entries
from tensorsmooth.multilinear._tangent import parameter_count

STATUSES = {
    "exact": "the model reproduces the tensor to rounding",
    "optimal": "a least-squares optimum that passed the checks",
    "overfactored": "the data supports fewer components than were asked for",
    "unconfirmed": "the best fit found; a better one may exist",
    "degenerate": "components grow without bound and cancel; no best fit of this rank was found",
    "timed out": "the best fit when max_seconds ran out",
    "unrefined": "not refined to a least-squares optimum",
}
SWAMPED = 0.3
"""The angle beyond which a component says little, and a first-order estimate of its error no more."""


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Model):
    """A fitted sum of rank-one terms. It unpacks as ``(weights, factors)``, as TensorLy's results do.

    Attributes
    ----------
    weights
        Real, largest magnitude first. They are negative only where every mode is tied to an odd number of
        others, so that no factor can take the sign.
    factors
        One matrix of shape (size, rank) per mode, with unit columns. In all modes but one, each column's
        largest entry is positive.
    relative_error
        ‖tensor - model‖ / ‖tensor‖ over the observed entries.
    status
        ``"exact"`` or ``"optimal"``, which count as converged; ``"overfactored"``, ``"unconfirmed"``,
        ``"degenerate"``, ``"timed out"`` or ``"unrefined"``, which do not.
    route
        The methods that produced the result, in words.
    noise_level
        The deviation of the noise in each independent entry, if the residual is all noise.
    supported
        For each component, whether it explains more than noise of that level could.
    ties
        The modes, in groups that share one factor.
    nonnegative
        Whether the fit was constrained to non-negative factors.
    observed
        True on the entries that were fitted, or None if all were.
    rank_choice
        The evidence for the rank, or None if it was given.
    labels
        The labels of a `LabelledTensor`, or None.
    misfit
        The norm of the part of the residual that cannot be put down to white noise. At a confirmed optimum
        that is its strongest pattern, and otherwise all of it. None if the residual was not examined.
    """

    relative_error: float
    status: str
    route: str
    noise_level: float
    supported: np.ndarray
    ties: Groups
    nonnegative: bool = False
    observed: Array | None = None
    rank_choice: RankChoice | None = None
    labels: Labels | None = None
    misfit: float | None = None

    @property
    def converged(self) -> bool:
        return self.status in ("exact", "optimal")

    @property
    def fit(self) -> float:
        """1 - `relative_error`."""
        return 1 - self.relative_error

    @property
    def explained(self) -> float:
        """The share of the tensor's squared norm that the model explains."""
        return 1 - self.relative_error**2

    @property
    def unique(self) -> bool | None:
        """Whether no other model of this rank gives the same tensor; None if undecided. See `uniqueness`."""
        return self.uniqueness.unique

    @functools.cached_property
    def uniqueness(self) -> Uniqueness:
        """The condition that was checked, and its margin, which must exceed what errors could change."""
        verdict = judge(self._terms())
        if verdict.unique is False and self.nonnegative:
            return Uniqueness(None, f"{verdict.condition}, unless non-negativity prevents it")
        if verdict.unique and self.status == "degenerate":
            return Uniqueness(None, "no best fit of this rank was found")
        if verdict.unique and not self.supported.all():
            return Uniqueness(None, "noise could explain some of the components")
        if verdict.unique and self.observed is not None and self.swamped.any():
            return Uniqueness(None, "the observed entries do not fix every component")
        return verdict

    @property
    def condition_number(self) -> float:
        """The most that the terms can move, in Frobenius norm, for a unit change in the observed entries.

        It is infinite where they can move and change nothing. It is computed on first use: exactly for small
        models, and to a few percent for large ones.
        """
        return self._sensitivity.condition_number

    @functools.cached_property
    def component_errors(self) -> np.ndarray:
        """For each component, the estimated angle in radians between its least certain vector and the truth.

        It is the root mean square effect of noise of deviation `noise_level`, together with that of an error
        of norm `misfit`: at a confirmed optimum one that falls wholly on the component, in no particular
        direction, and elsewhere the worst. A component that the data does not determine gets π/2.
        """
        errors = self._errors(self._misfit)
        is_swamped_by_noise = np.any(self.supported & (self.noise_errors >= SWAMPED))
        if is_swamped_by_noise:  # the mark of a false optimum, which is wrong elsewhere too
            return self._errors(max(self._misfit, self._residual_norm), worst=True)
        return errors

    @property
    def noise_errors(self) -> np.ndarray:
        """What `component_errors` would be if this were the optimum and its residual were all white noise."""
        return self._errors(0.0)

    def _errors(self, misfit: float, *, worst: bool = False) -> np.ndarray:
        terms, effects = self._terms(), np.array([self._sensitivity.angles, self._sensitivity.growths])
        noise = self.noise_level * (1 + 2 / self._spare_entries)  # few entries can make the noise look small
        with np.errstate(all="ignore"):
            if worst or self.status not in ("optimal", "overfactored"):
                bias = misfit * np.minimum(effects, self.condition_number)
            else:
                bias = misfit * effects / math.sqrt(parameter_count(self.shape, self.ties, 1))
            errors, weight_errors = np.hypot(noise * effects, bias) / terms.sizes + terms.precision
        for pair in mixable_pairs(terms):  # noise picks one of their mixtures, and makes it look determined
            errors[[pair.first, pair.second]] = math.inf
        is_determined = self.supported & (errors < math.pi / 2) & (weight_errors < SWAMPED)
        return np.where(is_determined, errors, math.pi / 2)

    @property
    def swamped(self) -> np.ndarray:
        """For each component, whether its error may be 0.3 radians or more, so that it should not be read."""
        return self.component_errors >= SWAMPED

    @functools.cached_property
    def _sensitivity(self) -> Sensitivity:
        return sensitivity([unit_columns(double(f)) for f in self.factors], self.ties, self.observed)

    @functools.cached_property
    def _observed_fraction(self) -> float:
        return 1.0 if self.observed is None else float(to_host(self.observed).mean())

    @property
    def _spare_entries(self) -> float:
        observations = distinct_entries(self.shape, self.ties) * self._observed_fraction
        return max(1.0, observations - parameter_count(self.shape, self.ties, self.rank))

    @property
    def _misfit(self) -> float:
        return self._residual_norm if self.misfit is None else self.misfit

    @property
    def _residual_norm(self) -> float:
        """An upper bound, as `noise_level` may count each entry that symmetry repeats."""
        repeats = math.prod(self.shape) / distinct_entries(self.shape, self.ties)
        return self.noise_level * math.sqrt(self._spare_entries * repeats)

    def _terms(self) -> Terms:
        factors, root = [double(to_host(f)) for f in self.factors], math.sqrt(self._observed_fraction)
        precision = epsilon(self.weights)
        return Terms(
            np.abs(double(to_host(self.weights))),
            factors if precision < 1e-10 else [unit_columns(factor) for factor in factors],
            self.ties,
            precision,
            self.noise_level / root,
            self._misfit / root,
        )

    def _trust(self) -> dict[str, str | None]:
        """The figures that are known or quick to compute, and how to get the others."""
        known, complete = vars(self), self.observed is None
        has_errors = "_sensitivity" in known or is_small(self.shape, self.ties, self.rank, complete=complete)
        if "uniqueness" in known or ((complete or has_errors) and is_quick_to_judge(self._terms())):
            facts: dict[str, str | None] = {"unique": self.uniqueness.describe()}
        else:
            facts = {"unique": "not checked yet; read `unique`"}
        if not has_errors:
            return facts | {"errors": "not computed yet; read `component_errors` or `condition_number`"}
        errors, lost = self.component_errors, np.flatnonzero(self.swamped & self.supported)
        return facts | {
            "condition number": f"{self.condition_number:.3g}",
            "errors": f"about {np.median(errors):.2g} radians, at most {errors.max():.2g}",
            "widened": self._why_widened(),
            "swamped": f"{_listed(lost)}, which may be far from any true one" if lost.size else None,
        }

    def _why_widened(self) -> str | None:
        if self.status == "exact" or np.all(self.component_errors < 1.5 * self.noise_errors):
            return None
        if self.status not in ("optimal", "overfactored"):
            return "the fit is not a confirmed optimum, so its residual may not be noise"
        largest = self.noise_errors.max()
        return f"the residual may not be noise; if it were, the errors would be at most {largest:.2g}"

    def summary(self) -> str:
        tied = [group for group in self.ties if len(group) > 1]
        doubtful = np.flatnonzero(~self.supported)
        facts = {
            "status": f"{self.status}: {STATUSES[self.status]}",
            "rank": self.rank_choice and self.rank_choice.describe(),
            "fit": f"{self.fit:.6f} (relative error {self.relative_error:.3g})",
            "route": self.route,
            "symmetric in": ", ".join(f"modes {group}" for group in tied) or None,
            "not supported": f"{_listed(doubtful)}, which noise could explain" if doubtful.size else None,
            **(self._trust() if self.rank else {}),
        }
        shape = " x ".join(map(str, self.shape))
        title = f"Decomposition of a {shape} tensor into {plural(self.rank, 'component')}"
        return format_summary(title, facts)


def ambiguity(result: Decomposition) -> str | None:
    """In words, two components that can be mixed, if there are any. This costs far less than `unique`."""
    pair = parallel_pair(result._terms())
    return None if pair is None else pair.condition


def _listed(components: np.ndarray) -> str:
    more = f" and {len(components) - 12} more" if len(components) > 12 else ""
    return f"components {components[:12].tolist()}{more}"
