"""What `decompose`, `jennrich` and `diagnose` return."""

import functools
import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, double, epsilon, like, to_host
from tensorsmooth._base.linalg import norm, unit_columns
from tensorsmooth.conditioning._sensitivity import Sensitivity, is_small, sensitivity
from tensorsmooth.conditioning._terms import Terms
from tensorsmooth.conditioning._uniqueness import (
    Uniqueness,
    judge,
    parallel_pair,
)
from tensorsmooth.cp import _frames
from tensorsmooth.cp._errors import SWAMPED, component_errors, loading_errors
from tensorsmooth.cp._influence import Influence, leverage_limit, leverages, residual_limit
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._rank.choice import RankChoice
from tensorsmooth.cp._refine import Fit, Stop
from tensorsmooth.cp._resample import Spread, is_quick_to_resample, resample
from tensorsmooth.cp._summary import describe
from tensorsmooth.cp._survey import Survey, slice_residuals, survey
from tensorsmooth.cp._terms import resting_places
from tensorsmooth.cp._transform import project
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._labelled import Labels, mode_number
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._symmetry import distinct_entries
from tensorsmooth.multilinear._tangent import parameter_count


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Model):
    """A fitted sum of rank-one terms. It unpacks as ``(weights, factors)``, as TensorLy's results do.

    Attributes
    ----------
    weights
        Real, largest magnitude first, after any components that were fixed. They are negative only where
        every mode is tied to an odd number of others, so that no factor can take the sign.
    factors
        One matrix of shape (size, rank) per mode, with unit columns. In all modes but one, each column's
        largest entry is positive.
    relative_error
        ‖tensor - model‖ / ‖tensor‖ over the entries that were fitted, each divided by its `sigma`.
    status
        ``"exact"`` or ``"optimal"``, which count as converged; ``"overfactored"``, ``"unconfirmed"``,
        ``"degenerate"``, ``"timed out"`` or ``"unrefined"``, which do not.
    route
        The methods that produced the result, in words.
    noise_level
        The deviation of the noise in each independent entry, if the residual is all noise. With `sigma` or
        the Poisson loss it is that of a typical entry.
    supported
        For each component, whether it explains more than noise of that level could.
    ties
        The modes, in groups that share one factor.
    nonnegative
        True if every factor was constrained to be non-negative, False if none was, and otherwise their modes.
    observed
        True on the entries that were fitted, or None if all were.
    rank_choice
        The evidence for the rank, or None if it was given.
    labels
        For each mode its name and the labels of its indices, or None if the tensor had none.
    misfit
        The part of the residual that may not be noise, as a norm. It is 0 at a confirmed optimum, and
        otherwise the whole residual. For `diagnose` it is the distance to the nearest optimum.
    fixed
        For each mode that had fixed columns, their number. They are the first, in the order and sign given.
    loss, sigma
        As they were given. `sigma` has one axis per mode.
    dispersion
        With `sigma` or the Poisson loss, the residual's variance over the one that was stated: 1 if the model
        and the noise are as assumed. Otherwise None. The errors come from the residual in either case.
    outliers
        With the robust loss, a NumPy array that is True on the entries that were set aside. Otherwise None.
    """

    relative_error: float
    status: str
    route: str
    noise_level: float
    supported: np.ndarray
    ties: Groups
    nonnegative: bool | tuple[int, ...] = False
    observed: Array | None = None
    rank_choice: RankChoice | None = None
    labels: Labels | None = None
    misfit: float | None = None
    fixed: dict[int, int] = field(default_factory=dict)
    loss: str = "squared"
    sigma: np.ndarray | None = None
    dispersion: float | None = None
    outliers: np.ndarray | None = None
    _local_noise: np.ndarray | None = None
    """With weights, the noise on each component's own entries over `noise_level`."""
    _survey: tuple | None = None
    """The fields of a `Survey`, once it has been made."""
    _spread: tuple | None = None
    """The fields of a `Spread`, once the residual has been resampled."""
    _source: tuple[Problem, Fit] | None = field(default=None, init=False)
    """What the survey and resampling need, until then."""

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
        if verdict.unique is False and (self.nonnegative or self.fixed):
            guard = "the fixed columns prevent" if self.fixed else "non-negativity prevents"
            return Uniqueness(None, f"{verdict.condition}, unless {guard} it")
        if verdict.unique and self.status == "degenerate":
            return Uniqueness(None, "no best fit of this rank was found")
        if verdict.unique and not self.supported.all():
            return Uniqueness(None, "noise could explain some of the components")
        if verdict.unique and (self.observed is not None or self._is_small) and self.swamped.any():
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

        It is the spread over resampled residuals, together with the movement that one more significant term
        causes, and the worst effect of `misfit`. A component that the data does not determine gets π/2.
        """
        return component_errors(self, self._misfit, self._resampled())

    @functools.cached_property
    def loading_errors(self) -> list[np.ndarray]:
        """The standard error of every loading: one NumPy matrix per mode, in the shape of its factor.

        In a component's least certain mode, their root sum of squares is its entry of `component_errors`.
        """
        return loading_errors(self, self._resampled())

    @property
    def noise_errors(self) -> np.ndarray:
        """What `component_errors` would be if this were the optimum and its residual were all white noise."""
        return component_errors(self, 0.0)

    @property
    def rests_on(self) -> list[dict[int, int]]:
        """For each component, ``{mode: index}`` of the slices that hold nearly all of it.

        Such a component may be a bad slice, or with every mode named a bad entry. Exact fits name none.
        """
        return [{} for _ in range(self.rank)] if self.status == "exact" else resting_places(self)

    @property
    def swamped(self) -> np.ndarray:
        """For each component, whether it should not be read as it stands.

        Either its error may be 0.3 radians or more, or it rests on one slice or one entry.
        """
        return (self.component_errors >= SWAMPED) | np.array(list(map(bool, self.rests_on)), dtype=bool)

    def transform(self, new: Any, mode: int | str = 0, *, sigma: Any = None) -> Array:
        """The scores of new slices: their loadings in one mode times the weights, given the other factors.

        They are fitted under this result's own loss and non-negativity. For the fitted tensor itself they are
        ``factors[mode] * weights``.

        Parameters
        ----------
        new
            Of the fitted tensor's shape but for `mode`, or one slice without that axis. NaN marks a missing
            entry. If both have labels, modes and indices are matched by name.
        mode
            Its number or its name.
        sigma
            The new entries' noise. By default the fit's own, where that applies to new slices.

        Returns
        -------
        Array
            Shape (slices, rank). A score that the observed entries do not determine is NaN, with a warning.

        Examples
        --------
        >>> from tensorsmooth import decompose, planted
        >>> tensor, _ = planted((12, 8, 9), 3, noise=0.01, rng=0)
        >>> decompose(tensor[:10], 3).transform(tensor[10:]).shape
        (2, 3)
        """
        number = mode_number(mode, len(self.shape), self.labels, "mode")
        return like(project(self, new, number, sigma).scores, self.factors[number])

    def influence(self, mode: int | str = 0, new: Any = None, *, sigma: Any = None) -> Influence:
        """The residual and leverage of each slice of one mode, and which slices do not belong.

        With `new`, those slices are judged against the fitted ones. The arguments are as for `transform`.

        Examples
        --------
        >>> from tensorsmooth import decompose, planted
        >>> tensor, _ = planted((30, 8, 9), 2, noise=0.05, rng=0)
        >>> tensor[4] = tensor[4, ::-1]
        >>> int(decompose(tensor, 2).influence().residuals.argmax())
        4
        """
        number = mode_number(mode, len(self.shape), self.labels, "mode")
        (name, labels), count = list(_frames.mode_labels(self).items())[number], self.shape[number]
        scores = double(to_host(self.factors[number])) * to_host(self.weights)
        residuals, rounding = self._slice_residuals(number), self._rounding_per_entry
        limits = (
            residual_limit(residuals, self._spare_entries / count, rounding),
            leverage_limit(count, self.rank),
        )
        if new is None and sigma is not None:
            raise ValueError("sigma is the noise of new slices; give those as new, or leave it out")
        if new is None:
            return Influence(name, tuple(labels), scores, residuals, leverages(scores), *limits)
        problem, model, own, names = project(self, new, number, sigma, judges_residuals=True)
        residuals = np.where(np.isnan(own).all(axis=1), np.nan, slice_residuals(problem, model)[number])
        return Influence(
            name, names or tuple(range(len(own))), own, residuals, leverages(scores, own), *limits
        )

    def to_frame(self) -> Any:
        """A pandas table with one row per loading.

        Its columns are ``mode``, ``label``, ``component``, ``loading``, ``error`` (from `loading_errors`),
        and the component's ``weight`` and ``swamped``.
        """
        return _frames.to_frame(self)

    def to_xarray(self) -> Any:
        """An xarray dataset with ``weights``, ``component_errors`` and ``swamped`` for each component.

        A mode called ``time`` gives it the variables ``time_loadings`` and ``time_errors``.
        """
        return _frames.to_xarray(self)

    def _keep(self, problem: Problem, fit: Fit) -> None:
        object.__setattr__(self, "_source", (problem, fit))

    def _resampled(self) -> Spread | None:
        self._read_residual()
        return None if self._spread is None else Spread(*self._spread)

    def _read_residual(self) -> None:
        """Survey and resample the residual, once, and let go of the tensor."""
        if self._source is None:
            return
        problem, fit = self._source
        spread = None if fit.stop is Stop.UNREFINED else resample(problem, fit)
        if spread is None and fit.stop is not Stop.UNREFINED:
            warnings.warn(
                "tensor has been changed since the fit, so the errors assume white noise; for resampled "
                "ones, call diagnose with the tensor as it was",
                stacklevel=5,
            )
        else:
            self._surveyed()
        vars(self).update(_spread=spread and tuple(spread), _source=None)

    def _surveyed(self) -> Survey | None:
        if self._survey is None and self._source is not None:
            found = survey(*self._source)
            vars(self).update(_survey=found and tuple(found))
        return None if self._survey is None else Survey(*self._survey)

    def _slice_residuals(self, mode: int) -> np.ndarray:
        if (found := self._surveyed()) is not None:
            return found.residuals[mode]
        if self.rank and self.relative_error > self._rounding:
            raise ValueError(
                "the residual is not known, because the result was saved without it or the tensor has "
                "changed; call diagnose(tensor, result), and ask its result"
            )
        return np.zeros(self.shape[mode])

    @property
    def _rounding(self) -> float:
        """A relative error that rounding can leave."""
        return max(1e-6, 100 * epsilon(self.weights), self.relative_error * (self.status == "exact"))

    @property
    def _rounding_per_entry(self) -> float:
        unit = 1.0 if not self.dispersion else self.noise_level / math.sqrt(self.dispersion)
        return self._rounding * norm(double(self.weights)) / math.sqrt(math.prod(self.shape)) / unit

    @property
    def _is_quick_to_resample(self) -> bool:
        return self._source is None or is_quick_to_resample(self._source[0], self.rank)

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a file never holds the tensor. It gets the resampled errors, if they are quick."""
        if self._is_quick_to_resample:
            self._read_residual()
        return vars(self) | {"_source": None}

    @property
    def _known(self) -> tuple[int, ...]:
        return tuple(self.fixed.get(mode, 0) for mode in range(len(self.shape)))

    @property
    def _is_small(self) -> bool:
        return is_small(self.shape, self.ties, self.rank, complete=self.observed is None)

    @functools.cached_property
    def _sensitivity(self) -> Sensitivity:
        return sensitivity(
            [unit_columns(double(f)) for f in self.factors], self.ties, self.observed, self._known
        )

    @functools.cached_property
    def _observed_fraction(self) -> float:
        return 1.0 if self.observed is None else float(to_host(self.observed).mean())

    @property
    def _spare_entries(self) -> float:
        observations = distinct_entries(self.shape, self.ties) * self._observed_fraction
        return max(1.0, observations - parameter_count(self.shape, self.ties, self.rank, self._known))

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
            self._known,
        )

    def summary(self) -> str:
        return describe(self)


def ambiguity(result: Decomposition) -> str | None:
    """In words, two components that can be mixed, if there are any. This costs far less than `unique`."""
    pair = parallel_pair(result._terms())
    return None if pair is None else pair.condition
