"""A start that the user gives, in the form of scikit-learn's `means_init`, `weights_init` and so on."""

from typing import Any, NamedTuple

import numpy as np

from tensorsmooth._base.checks import as_host_real, require_finite
from tensorsmooth._base.linalg import cholesky
from tensorsmooth.gmm._em.starts import nearest
from tensorsmooth.gmm._em.table import Table


class GivenStart(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray | None
    covariance_type: str
    """The type that `covariances` has, if they were given."""

    def coefficients(self, table: Table) -> np.ndarray:
        """Covariances that were not given come from the rows nearest to each mean."""
        family = table.family
        members = nearest(table.standardised, (self.means - family.anchors[0]) / table.units)
        # Each mean also gets 1/n of every row, so that one with few neighbours still has a covariance.
        mixture = family.estimate(table.collect(members + 1 / len(table.rows)))
        mixture = mixture._replace(weights=self.weights, means=self.means)
        if self.covariances is not None:
            mixture = mixture._replace(covariances=self.covariances.reshape(mixture.covariances.shape))
        return family.coefficients(mixture)


def as_given_start(
    weights: Any, means: Any, precisions: Any, shape: tuple[int, int], covariance_type: str
) -> GivenStart | None:
    """Check the start, if there is one, for means of this `shape`. Weights are equal by default."""
    if means is None:
        if weights is not None or precisions is not None:
            raise ValueError("weights_init and precisions_init belong to no means; give means_init too")
        return None
    k, d = shape
    means = _as_shaped(means, "means_init", shape)
    weights = np.full(k, 1 / k) if weights is None else _as_shaped(weights, "weights_init", (k,))
    if weights.min() <= 0 or abs(weights.sum() - 1) > 1e-6:
        raise ValueError("weights_init is no list of proportions; give numbers above 0 with sum 1")
    if precisions is None:
        return GivenStart(weights, means, None, covariance_type)
    shapes = {"spherical": (k,), "diag": (k, d), "tied": (d, d), "full": (k, d, d)}
    if covariance_type == "auto":
        fitting = [name for name, own in shapes.items() if own == np.shape(precisions)]
        if len(fitting) != 1:
            raise ValueError(
                f"precisions_init has shape {np.shape(precisions)}, which does not tell its type; "
                "give covariance_type too"
            )
        (covariance_type,) = fitting
    precisions = _as_shaped(precisions, "precisions_init", shapes[covariance_type])
    if covariance_type in ("spherical", "diag"):
        if precisions.min() > 0:
            return GivenStart(weights, means, 1 / precisions, covariance_type)
    elif cholesky(precisions) is not None and np.allclose(precisions, precisions.mT):
        return GivenStart(weights, means, np.linalg.inv(precisions), covariance_type)
    raise ValueError("precisions_init is not symmetric positive definite; give the covariances' inverses")


def _as_shaped(values: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = as_host_real(values, name)
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; give an array of shape {shape}")
    require_finite(array, name)
    return array
