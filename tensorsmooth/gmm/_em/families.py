"""The covariance types as exponential families, so that one EM serves them all.

A component's log-density is linear in the features φ(x) = (1, x, some products of x), and its
*statistics* Σ r φ(x), over responsibilities r, determine it. Statistics have shape (..., k, features);
leading axes hold mixtures that are fitted side by side. Merging two components adds their statistics.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorsmooth.gmm._moments.monomials import columns_of, monomials
from tensorsmooth.multilinear.packed import dense_positions, multiplicities, packed_positions, packed_size

_ROUNDING = 1e-13
"""A variance is a difference of squares, and means nothing below this share of them."""
_WIDEST_PRODUCTS = 48
_PRODUCTS_PER_COMPONENT = 8


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


class Features:
    """The features of some rows, one column per row."""

    def __init__(self, columns: np.ndarray) -> None:
        self.columns = columns

    def select(self, rows: np.ndarray | slice) -> "Features":
        return type(self)(self.columns[:, rows])

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """c · φ(x), for every vector c of coefficients and every row x."""
        flat = coefficients.reshape(-1, coefficients.shape[-1]) @ self.columns
        return flat.reshape(*coefficients.shape[:-1], -1)

    def collect(self, shares: np.ndarray) -> np.ndarray:
        """Σ r φ(x) over the rows x, for every vector r of shares."""
        return (self.columns @ shares.reshape(-1, shares.shape[-1]).T).T.reshape(*shares.shape[:-1], -1)


class _ImpliedProducts(Features):
    """All products of the columns' entries, where forming them would cost more than it saves."""

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        size = len(self.columns)
        positions, _, counts = _pair_tables(size)
        forms = (coefficients / counts)[..., positions].reshape(-1, size, size)
        values = [np.einsum("in,in->n", form @ self.columns, self.columns) for form in forms]
        return np.reshape(values, (*coefficients.shape[:-1], -1))

    def collect(self, shares: np.ndarray) -> np.ndarray:
        upper = _pair_tables(len(self.columns))[1]
        roots = (self.columns * np.sqrt(share) for share in shares.reshape(-1, shares.shape[-1]))
        return np.reshape([(root @ root.T).ravel()[upper] for root in roots], (*shares.shape[:-1], -1))


@functools.lru_cache(maxsize=8)
def _pair_tables(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return packed_positions(size, 2).reshape(size, size), dense_positions(size, 2), multiplicities(size, 2)


@dataclass(frozen=True, eq=False)
class Family:
    """Mixtures of one covariance type, in coordinates with their origin at `centre`."""

    centre: np.ndarray
    floor: np.ndarray
    """Added to the variance of each coordinate."""
    components: int
    """About how many components will be evaluated on the same features."""
    known_variance: float | None = None

    def features(self, rows: np.ndarray) -> Features:
        raise NotImplementedError

    def estimate(self, statistics: np.ndarray) -> Mixture:
        """The M step."""
        raise NotImplementedError

    def coefficients(self, mixture: Mixture) -> np.ndarray:
        """For each component, the c with log(weight · density) = c · φ(x)."""
        raise NotImplementedError

    def log_volumes(self, covariances: np.ndarray) -> np.ndarray:
        """Half the log-determinant of each covariance."""
        raise NotImplementedError

    def covariance_parameters(self, components: int) -> int:
        raise NotImplementedError

    def spheres(self, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The covariances nearest to those of spherical components."""
        raise NotImplementedError

    @property
    def dimension(self) -> int:
        return len(self.centre)

    @property
    def width(self) -> int:
        """The working space of an E step for each row."""
        return 2 * self.dimension + self.components

    @property
    def least_rows(self) -> int:
        """How many rows a component needs for a covariance of its own."""
        return 2

    def maximise(self, statistics: np.ndarray) -> np.ndarray:
        """The M step, as coefficients."""
        return self.coefficients(self.estimate(statistics))

    def untied(self) -> "Family":
        """The family with the same statistics in which a component can change without the others."""
        return self

    def parameters(self, components: int) -> int:
        return components * (self.dimension + 1) - 1 + self.covariance_parameters(components)

    def _join(
        self, mixture: Mixture, linear: np.ndarray, quadratic: np.ndarray, volumes: np.ndarray
    ) -> np.ndarray:
        height = np.log(mixture.weights) - volumes - self.dimension * math.log(2 * math.pi) / 2
        constant = height - np.vecdot(mixture.means, linear) / 2
        return np.concatenate([constant[..., None], linear, quadratic], axis=-1)

    def _divide(self, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each component's weight, mean and mean products."""
        averages = statistics / statistics[..., :1]
        return statistics[..., 0], averages[..., 1 : self.dimension + 1], averages[..., self.dimension + 1 :]

    def _centred(self, rows: np.ndarray, extra: int) -> tuple[np.ndarray, np.ndarray]:
        """A table of features with room for `extra` products, and its centred rows."""
        table = np.empty((len(rows), 1 + self.dimension + extra))
        table[:, 0] = 1
        return table, np.subtract(rows, self.centre, out=table[:, 1 : self.dimension + 1])


class Spherical(Family):
    def features(self, rows: np.ndarray) -> Features:
        table, centred = self._centred(rows, 1)
        np.einsum("ni,ni->n", centred, centred, out=table[:, -1])
        return Features(table.T)

    def estimate(self, statistics: np.ndarray) -> Mixture:
        weights, means, squares = self._divide(statistics)
        if self.known_variance is not None:
            return Mixture(weights, means, np.full_like(weights, self.known_variance))
        spread = (
            squares[..., 0] * (1 + _ROUNDING) - np.vecdot(means, means) + self.floor.sum()
        ) / self.dimension
        return Mixture(weights, means, spread)

    def coefficients(self, mixture: Mixture) -> np.ndarray:
        precisions = 1 / mixture.covariances[..., None]
        return self._join(
            mixture, mixture.means * precisions, -precisions / 2, self.log_volumes(mixture.covariances)
        )

    def log_volumes(self, covariances: np.ndarray) -> np.ndarray:
        return np.log(covariances) * (self.dimension / 2)

    def covariance_parameters(self, components: int) -> int:
        return components if self.known_variance is None else 0

    def spheres(self, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return variances


class Diagonal(Family):
    def features(self, rows: np.ndarray) -> Features:
        table, centred = self._centred(rows, self.dimension)
        np.square(centred, out=table[:, self.dimension + 1 :])
        return Features(table.T)

    def estimate(self, statistics: np.ndarray) -> Mixture:
        weights, means, squares = self._divide(statistics)
        return Mixture(weights, means, squares * (1 + _ROUNDING) - means**2 + self.floor)

    def coefficients(self, mixture: Mixture) -> np.ndarray:
        precisions = 1 / mixture.covariances
        return self._join(
            mixture, mixture.means * precisions, -precisions / 2, self.log_volumes(mixture.covariances)
        )

    def log_volumes(self, covariances: np.ndarray) -> np.ndarray:
        return np.log(covariances).sum(axis=-1) / 2

    def covariance_parameters(self, components: int) -> int:
        return components * self.dimension

    def spheres(self, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return np.outer(variances, np.ones(self.dimension))


class Full(Family):
    @property
    def _forms_products(self) -> bool:
        return self.dimension <= min(_WIDEST_PRODUCTS, _PRODUCTS_PER_COMPONENT * self.components)

    @property
    def width(self) -> int:
        return super().width + self._forms_products * packed_size(self.dimension, 2)

    @property
    def least_rows(self) -> int:
        return self.dimension + 1

    def features(self, rows: np.ndarray) -> Features:
        lifted = columns_of(rows - self.centre, lifted=True)
        if not self._forms_products:
            return _ImpliedProducts(lifted)
        return Features(monomials(lifted, 2, np.empty((packed_size(len(lifted), 2), len(rows)))))

    def estimate(self, statistics: np.ndarray) -> Mixture:
        weights, means, products = self._divide(statistics)
        covariances = products[..., _pair_tables(self.dimension)[0]]
        diagonal = np.einsum("...ii->...i", covariances)
        diagonal += diagonal * _ROUNDING + self.floor
        covariances -= means[..., :, None] * means[..., None, :]
        return Mixture(weights, means, covariances)

    def coefficients(self, mixture: Mixture) -> np.ndarray:
        _, upper, counts = _pair_tables(self.dimension)
        volumes, precisions = self.log_volumes(mixture.covariances), np.linalg.inv(mixture.covariances)
        precisions = (precisions + precisions.mT) / 2
        linear = (precisions @ mixture.means[..., None])[..., 0]
        quadratic = precisions.reshape(*precisions.shape[:-2], -1)[..., upper] * (counts / -2)
        return self._join(
            mixture, linear, np.broadcast_to(quadratic, (*linear.shape[:-1], len(upper))), volumes
        )

    def log_volumes(self, covariances: np.ndarray) -> np.ndarray:
        return np.log(np.linalg.cholesky(covariances).diagonal(axis1=-2, axis2=-1)).sum(axis=-1)

    def covariance_parameters(self, components: int) -> int:
        return components * packed_size(self.dimension, 2)

    def spheres(self, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return np.multiply.outer(variances, np.eye(self.dimension))


class Tied(Full):
    """One full covariance for all components, kept on an axis of length 1."""

    @property
    def least_rows(self) -> int:
        return 0

    def estimate(self, statistics: np.ndarray) -> Mixture:
        weights, means, covariances = super().estimate(statistics)
        shares = weights / weights.sum(axis=-1, keepdims=True)
        return Mixture(weights, means, np.einsum("...k,...kij->...ij", shares, covariances)[..., None, :, :])

    def covariance_parameters(self, components: int) -> int:
        return packed_size(self.dimension, 2)

    def spheres(self, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return super().spheres(weights, (weights @ variances)[None])

    def untied(self) -> Family:
        return Full(self.centre, self.floor, self.components)


FAMILIES: dict[str, type[Family]] = {"spherical": Spherical, "diag": Diagonal, "tied": Tied, "full": Full}
