"""The methods that `error_sweep` compares on one sample."""

import copy
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.sweep import by_name
from tensorsmooth.gmm._moments.estimate import MomentEstimate
from tensorsmooth.gmm._moments.recover import from_moments

METHODS = ("moments", "moments+em", "em", "estimator", "labelled")


def as_methods(methods: Any) -> dict[str, Any]:
    """The methods by name. Each is one of `METHODS`, or a function from samples and a count to means."""
    methods = by_name(METHODS if isinstance(methods, str) and methods == "all" else methods, "methods")
    if not methods:
        raise ValueError(f"methods is empty; give some of {', '.join(map(repr, METHODS))}")
    return {name: _as_method(method) for name, method in methods.items()}


def _as_method(method: Any) -> Any:
    if hasattr(method, "get_params") and not isinstance(method, type):  # a checkpoint can identify this form
        return functools.partial(_fitted_means, type(method), method.get_params(deep=False))
    if hasattr(method, "fit") and not isinstance(method, type):
        return functools.partial(_means_of, method)
    if method in METHODS or (callable(method) and not isinstance(method, type)):
        return method
    raise ValueError(
        f"methods holds {method!r}; give {', '.join(map(repr, METHODS))}, an instance of an estimator, "
        "or a function from (samples, n_components) to means"
    )


def _fitted_means(kind: type, parameters: dict[str, Any], samples: np.ndarray, components: int) -> np.ndarray:
    sizes = {name: components for name in ("n_components", "n_clusters") if name in parameters}
    return _means_of(kind(**parameters | sizes), samples, components)


def _means_of(estimator: Any, samples: np.ndarray, _: int) -> np.ndarray:
    (estimator := copy.deepcopy(estimator)).fit(samples)
    for name in ("means_", "cluster_centers_"):
        if hasattr(estimator, name):
            return getattr(estimator, name)
    raise TypeError(
        f"{estimator!r} has neither means_ nor cluster_centers_; give a function that returns the means"
    )


@dataclass
class Task:
    """One trial's samples, on which every method is run."""

    samples: np.ndarray
    labels: np.ndarray
    components: int
    order: int | None
    variance: float | None
    rng: np.random.Generator

    def run(self, method: Any) -> tuple[np.ndarray, bool]:
        """The estimated means, and whether the method itself doubts them."""
        if callable(method):
            return method(self.samples.copy(), self.components), False
        if method == "labelled":
            groups = (self.samples[self.labels == label] for label in np.unique(self.labels))
            return np.array([group.mean(axis=0) for group in groups]), False
        if method == "moments":
            return self._estimate.means, self._estimate.problem is not None
        fit = self._estimator(method).fit(self.samples)
        return fit.means_, not fit.converged_

    def _estimator(self, method: str) -> Any:
        from sklearn.mixture import GaussianMixture

        from tensorsmooth.gmm._estimator import MomentGaussianMixture

        options: dict[str, Any] = {"covariance_type": "spherical", "random_state": self._stream()}
        if method == "em":  # a tight tolerance, so that it converges as fully as our own EM
            options["random_state"] = int(self._stream().integers(2**32))
            return GaussianMixture(self.components, tol=1e-5, max_iter=1000, **options)
        if method == "estimator":
            return MomentGaussianMixture(self.components, order=self.order, variance=self.variance, **options)
        means = self._estimate.means
        return MomentGaussianMixture(len(means), means_init=means, variance=self.variance, **options)

    @functools.cached_property
    def _estimate(self) -> MomentEstimate:
        return from_moments(
            self.samples, self.components, order=self.order, variance=self.variance, rng=self._stream()
        )

    def _stream(self) -> np.random.Generator:
        """A copy of the generator, so that a method's result does not depend on which others are run."""
        return copy.deepcopy(self.rng)
