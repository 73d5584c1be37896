"""The scikit-learn estimator."""

import functools
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from array_api_compat import is_torch_array
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from tensorsmooth._base.arrays import Array, full_precision, is_dask, to_host
from tensorsmooth._base.budget import budgeted
from tensorsmooth._base.checks import as_count, as_nonnegative, require_choice
from tensorsmooth._base.linalg import invert_lower
from tensorsmooth._base.names import named
from tensorsmooth._base.random import generator, solver_generator
from tensorsmooth.gmm._em.expect import relative_densities, step_all
from tensorsmooth.gmm._em.families import FAMILIES, Family, Mixture
from tensorsmooth.gmm._em.fit import fit_by_moments, fit_mixture
from tensorsmooth.gmm._em.given import GivenStart, as_given_start
from tensorsmooth.gmm._em.recording import Blur
from tensorsmooth.gmm._em.settings import Settings
from tensorsmooth.gmm._moments.plan import as_order
from tensorsmooth.gmm._moments.recover import as_variance, require_moment_type
from tensorsmooth.gmm._passes import map_chunks
from tensorsmooth.gmm._samples import NOT_FINITE, as_rows, as_samples


class MomentGaussianMixture(DensityMixin, BaseEstimator):
    """A Gaussian mixture that starts from moments, repairs poor local maxima, and finishes by EM.

    It has the methods and fitted attributes of `sklearn.mixture.GaussianMixture`, and also takes
    sample weights and Dask arrays. Starts are compared and repaired on a subset of the
    rows; then each EM step is one chunked pass over all rows, of O(n k d) operations, or
    O(n k d²) with tied or full covariances.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" takes the number of least BIC, up to `max_components`.
    covariance_type : {"auto", "spherical", "diag", "tied", "full"}
        "auto" takes the type of least BIC. It means "spherical" with a `variance`, or with ``refine=False``.
    variance : float, "shared" or None
        As in `from_moments`. Spherical EM holds a known variance fixed.
    order : int, optional
        The order of the moment, as in `from_moments`.
    refine : bool
        False gives the estimate of `from_moments` on all rows, which is spherical or diagonal.
    tol : float, optional
        EM stops when it expects to gain less than this in mean log-likelihood. By default 1e-6, and
        less where components overlap; but with few rows per parameter, up to 0.01, since further steps
        would only fit noise.
    reg_covar : float, optional
        Added to every variance. By default, a column that was recorded in steps of h gets h²/12 instead,
        so that no component collapses onto repeated values.
    max_iter : int
        The most steps of the final EM.
    n_init : int, optional
        The number of starts: the moments, then k-means++. By default, further starts are tried only
        if merging and splitting components suggests that a better fit may exist.
    max_components : int
        The most components that "auto" tries.
    means_init, weights_init, precisions_init : array, optional
        As in scikit-learn. EM then runs from this start, with no search or repair, and keeps its order.
        The last two need `means_init`.
    warm_start : bool
        Start from the previous fit, if there is one, in the same way.
    max_seconds : float, optional
        Return the best fit so far after about this long, marked as not converged.
    progress : bool, optional
        Show a progress bar. By default, only on long runs in a terminal or a notebook.
    random_state : seed, Generator or RandomState

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : ndarray
        As in scikit-learn. Components are sorted by their means, unless a start was given.
    converged_, n_iter_, lower_bound_, lower_bounds_
        Of the final EM.
    n_components_ : int
    covariance_type_ : str
        The type that was fitted, which gives `covariances_` its shape.
    start_ : str
        The start that won: "moments", "k-means++", "splitting", "another type" or "given".
    n_repairs_ : int
        How many rounds of splitting and merging improved that start.

    Examples
    --------
    >>> from tensorsmooth.gmm import sample
    >>> samples = sample([0.3, 0.7], [[1, 1], [7, 7]], 2000, rng=0)
    >>> mixture = MomentGaussianMixture(2).fit(samples)
    >>> mixture.weights_.round(1).tolist(), mixture.means_.round().tolist(), mixture.start_
    ([0.3, 0.7], [[1.0, 1.0], [7.0, 7.0]], 'moments')
    """

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        covariance_type: str = "auto",
        variance: float | str | None = None,
        order: int | None = None,
        refine: bool = True,
        tol: float | None = None,
        reg_covar: float | None = None,
        max_iter: int = 1000,
        n_init: int | None = None,
        max_components: int = 50,
        means_init: Any = None,
        weights_init: Any = None,
        precisions_init: Any = None,
        warm_start: bool = False,
        max_seconds: float | None = None,
        progress: bool | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.variance = variance
        self.order = order
        self.refine = refine
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.max_components = max_components
        self.means_init = means_init
        self.weights_init = weights_init
        self.precisions_init = precisions_init
        self.warm_start = warm_start
        self.max_seconds = max_seconds
        self.progress = progress
        self.random_state = random_state

    @full_precision()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture to the rows of `X`. Whole-number weights act as repeated rows.

        If it fails, the estimator stays as it was.
        """
        before = dict(vars(self))
        try:
            rng = solver_generator(self._generator())
            samples = as_samples(self._rows(X, reset=True), sample_weight)
            settings = self._settings(samples.dimension)
            with budgeted("mixture", self.max_seconds, self.progress) as budget:
                outcome = (fit_mixture if self.refine else fit_by_moments)(samples, settings, rng, budget)
        except BaseException:
            self.__dict__ = before
            raise
        # Predictions use no blur, so that the public attributes alone define the fitted mixture.
        self._family = replace(outcome.family, blur=Blur.none(samples.dimension))
        self._store(outcome.mixture, sort=not settings.start)
        self.lower_bounds_, self.lower_bound_ = outcome.history, outcome.history[-1]
        self.converged_, self.n_iter_ = outcome.problem is None, len(outcome.history) if self.refine else 0
        self.start_, self.n_repairs_ = outcome.start, outcome.repairs
        if outcome.problem:  # level 2 is the decorator of this method, and level 3 is the caller
            warnings.warn(outcome.problem, ConvergenceWarning, stacklevel=3)
        if settings.components is None and self.n_components_ == settings.most_components:
            limit = f"{named('max_components')} = {self.n_components_}"
            message = f"BIC still falls at {limit}; raise it, or change the model"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's most probable component."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Array:
        """Each row's most probable component. Like the next two methods, it is lazy on a Dask array."""
        return self._for_each_row(_labels, X)

    def predict_proba(self, X: Any) -> Array:
        """Each component's posterior probability for each row, shape (n, k)."""
        return self._for_each_row(_probabilities, X)

    def score_samples(self, X: Any) -> Array:
        """Each row's log-likelihood."""
        return self._for_each_row(_likelihoods, X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood."""
        return self._score_and_count(X, sample_weight)[0]

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion; lower is better."""
        score, count = self._score_and_count(X, sample_weight)
        return self._family.parameters(self.n_components_) * math.log(count) - 2 * count * score

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """The Akaike information criterion; lower is better."""
        score, count = self._score_and_count(X, sample_weight)
        return 2 * self._family.parameters(self.n_components_) - 2 * count * score

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draws from the fitted mixture, grouped by component, and their components."""
        check_is_fitted(self)
        rng = self._generator()
        counts = rng.multinomial(as_count(n_samples, "n_samples"), self.weights_)
        if self.covariance_type_ in ("tied", "full"):
            roots = np.broadcast_to(
                np.linalg.cholesky(self.covariances_), (*self.means_.shape, self.n_features_in_)
            )
            noise = [
                rng.standard_normal((count, len(root))) @ root.T
                for count, root in zip(counts, roots, strict=True)
            ]
        else:
            deviations = np.sqrt(self.covariances_).reshape(len(counts), -1).repeat(counts, axis=0)
            noise = [rng.standard_normal((n_samples, self.n_features_in_)) * deviations]
        labels = np.repeat(np.arange(len(counts)), counts)
        return self.means_[labels] + np.concatenate(noise), labels

    def _settings(self, dimension: int) -> Settings:
        require_choice(self.covariance_type, "covariance_type", ["auto", *FAMILIES])
        if not isinstance(self.refine, bool | np.bool_):
            raise TypeError(f"refine is {self.refine!r}; give True or False")
        if isinstance(self.n_components, str) and self.n_components != "auto":
            raise ValueError(
                f"{named('n_components')} is {self.n_components!r}; "
                "give a whole number of at least 1, or 'auto'"
            )
        components = (
            None if isinstance(self.n_components, str) else as_count(self.n_components, "n_components")
        )
        start = self._given_start(components, dimension)
        covariance_type = start.covariance_type if start else self.covariance_type
        if covariance_type == "auto" and (self.variance is not None or not self.refine):
            covariance_type = "spherical"
        if not self.refine:
            require_moment_type(covariance_type, "refine=True")
        return Settings(
            components=components,
            most_components=as_count(self.max_components, "max_components"),
            covariance_type=covariance_type,
            variance=as_variance(self.variance),
            order=None if self.order is None else as_order(self.order),
            floor=None if self.reg_covar is None else as_nonnegative(self.reg_covar, "reg_covar"),
            tolerance=None if self.tol is None else as_nonnegative(self.tol, "tol"),
            most_steps=as_count(self.max_iter, "max_iter"),
            fresh_starts=None if self.n_init is None else as_count(self.n_init, "n_init") - 1,
            start=start,
        )

    def _given_start(self, components: int | None, dimension: int) -> GivenStart | None:
        given = self.weights_init, self.means_init, self.precisions_init
        if not self.warm_start and all(part is None for part in given):
            return None
        if components is None or not self.refine:
            raise ValueError(
                "means_init and warm_start start EM; give refine=True and a number of components"
            )
        shape = components, dimension
        if self.warm_start and hasattr(self, "means_"):
            if self.means_.shape != shape or self.covariance_type not in ("auto", self.covariance_type_):
                raise ValueError(
                    "warm_start needs the n_components, covariance_type and columns of the previous fit; "
                    "restore them, or set warm_start=False"
                )
            return GivenStart(self.weights_, self.means_, self.covariances_, self.covariance_type_)
        return as_given_start(*given, shape, self.covariance_type)

    def _generator(self) -> np.random.Generator:
        return generator(self.random_state, "random_state")

    def _rows(self, X: Any, *, reset: bool) -> Array:
        if is_dask(X):
            return validate_data(self, as_rows(X), reset=reset, skip_check_array=True)
        if is_torch_array(X) or np.ma.isMaskedArray(X):
            X = to_host(as_rows(X))
        # NaN and infinity are caught later, while summing, which saves one pass over the rows.
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)

    def _store(self, mixture: Mixture, *, sort: bool) -> None:
        ranking = np.lexsort(mixture.means.T[::-1]) if sort else np.arange(len(mixture.means))
        self.n_components_, self.covariance_type_ = len(ranking), self._family.name
        self.weights_ = mixture.weights[ranking] / mixture.weights.sum()
        self.means_ = mixture.means[ranking]
        self.covariances_ = mixture.covariances[0 if self.covariance_type_ == "tied" else ranking]
        if self.covariance_type_ in ("tied", "full"):
            self.precisions_cholesky_ = invert_lower(np.linalg.cholesky(self.covariances_)).mT
            self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.mT
        else:
            self.precisions_cholesky_, self.precisions_ = self.covariances_**-0.5, 1 / self.covariances_

    def _coefficients(self) -> np.ndarray:
        check_is_fitted(self)
        covariances = self.covariances_[None] if self.covariance_type_ == "tied" else self.covariances_
        return self._family.coefficients(Mixture(self.weights_, self.means_, covariances))

    def _score_and_count(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        coefficients, samples = self._coefficients(), as_samples(self._rows(X, reset=False), sample_weight)
        return float(step_all(samples, self._family, coefficients)[1]), samples.count

    def _for_each_row(self, read: Callable[..., np.ndarray], X: Any) -> Array:
        coefficients, rows = self._coefficients(), self._rows(X, reset=False)
        function = functools.partial(_evaluate, read, self._family, coefficients)
        whole = functools.partial(map_chunks, function, self._family.width)
        if not is_dask(rows):
            return whole(rows)
        example = function(self.means_)
        if example.ndim == 1:
            return rows.map_blocks(whole, drop_axis=1, meta=example[:0])
        return rows.map_blocks(whole, chunks=(rows.chunks[0], example.shape[1:]), meta=example[:0])


@full_precision()
def _evaluate(
    read: Callable[..., np.ndarray], family: Family, coefficients: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        densities, sums, likelihoods = relative_densities(family.features(rows), coefficients)
    if not np.isfinite(likelihoods).all():
        raise ValueError(NOT_FINITE)
    return read(densities, sums, likelihoods)


def _labels(densities: np.ndarray, sums: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    return densities.argmax(axis=0)


def _probabilities(densities: np.ndarray, sums: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    return (densities / sums).T


def _likelihoods(densities: np.ndarray, sums: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    return likelihoods
