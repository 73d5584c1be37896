"""The covariance types as exponential families, so that one EM serves them all.

A component's log-density is c · φ(x), with *coefficients* c and *features* φ(x) = (1, x, some products of the
entries of x). Its *statistics* are Σ r φ(x) over the rows x with their responsibilities r, and they determine
its weight, mean and covariance. Both have shape (..., k, features), where leading axes hold mixtures that are
fitted side by side. Merging two components adds their statistics.

A variance is computed as E[x²] - E[x]², which rounding destroys far from the origin. So each row is measured
from a nearby point, its *anchor*. Most data needs only one anchor.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from tensorsmooth.gmm._em.features import ByAnchor, Features, Formed, ImpliedProducts, pair_tables
from tensorsmooth.gmm._em.recording import Blur
from tensorsmooth.gmm._moments.monomials import columns_of, monomials
from tensorsmooth.multilinear.packed import multi_indices, packed_size

_ROUNDING = 1e-13
"""This share of E[x²] is added to each variance, so that rounding cannot make it negative."""
_FAR = 3e4
"""A component this many deviations from its anchor gets a new one: rounding changes its variance by 1e-4."""
_REACH = 100.0
"""A new anchor takes the rows within this many standard deviations of its component."""
_WIDEST_PRODUCTS = 48
"""Up to this dimension, the products xᵢxⱼ of each row may be stored instead of recomputed."""
_PRODUCTS_PER_COMPONENT = 8
"""Storing them pays only if the dimension is at most this many times the number of components."""


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """Mixtures of one covariance type."""

    name: ClassVar[str]
    anchors: np.ndarray
    reaches: np.ndarray
    """A row belongs to the last anchor that is this close to it in every column. The first takes any row."""
    blur: Blur
    floor: float
    """Added to every variance in the M step alone, as scikit-learn's `reg_covar` is."""
    components: int
    """About how many components will be evaluated on the same features."""
    known_variance: float | None = None

    @abstractmethod
    def _features(self, rows: np.ndarray, anchor: np.ndarray, blur: np.ndarray) -> Features:
        """The features of rows that share an anchor."""

    @abstractmethod
    def _products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The symmetric bilinear form B for which B(x, x) gives the products in φ(x)."""

    @abstractmethod
    def _covariances(self, weights: np.ndarray, means: np.ndarray, products: np.ndarray) -> np.ndarray:
        """The covariances, from each component's averages of x and of the products in φ(x)."""

    @abstractmethod
    def _natural(self, covariances: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, ...]:
        """The coefficients of x and of its products, and ½ log det. Means have shape (..., k, anchors, d)."""

    @abstractmethod
    def variances(self, covariances: np.ndarray) -> np.ndarray:
        """The diagonals, in a shape that broadcasts to that of the means."""

    @abstractmethod
    def covariance_parameters(self, components: int) -> int: ...

    @property
    def dimension(self) -> int:
        return self.anchors.shape[1]

    @property
    def width(self) -> int:
        """How many numbers of working space an E step needs for each row."""
        return 2 * self.dimension + self.components

    @property
    def least_rows(self) -> int:
        """How many rows a component needs for a covariance of its own."""
        return 2

    def parameters(self, components: int) -> int:
        return components * (self.dimension + 1) - 1 + self.covariance_parameters(components)

    def of_type(self, name: str) -> "Family":
        return FAMILIES[name](**vars(self))

    def untied(self) -> "Family":
        """The family with the same statistics but no shared covariance: "full" for "tied", else this one."""
        return self

    def features(self, rows: np.ndarray) -> Features:
        if len(self.anchors) == 1:
            return self._features(rows, self.anchors[0], self.blur.of(rows))
        owners = self._owners(rows)
        own = {anchor: rows[owners == anchor] for anchor in np.unique(owners)}
        blocks = {at: self._features(each, self.anchors[at], self.blur.of(each)) for at, each in own.items()}
        return ByAnchor(owners, blocks, len(self.anchors))

    def weights(self, statistics: np.ndarray) -> np.ndarray:
        return statistics[..., :: statistics.shape[-1] // len(self.anchors)].sum(axis=-1)

    def estimate(self, statistics: np.ndarray) -> Mixture:
        """The M step."""
        origins, statistics = self._pooled(statistics)
        weights, averages = statistics[..., 0], statistics / statistics[..., :1]
        means, products = averages[..., 1 : self.dimension + 1], averages[..., self.dimension + 1 :]
        return Mixture(weights, origins + means, self._covariances(weights, means, products))

    def coefficients(self, mixture: Mixture) -> np.ndarray:
        """For each component, the c with log(weight · density) = c · φ(x)."""
        means, size = mixture.means[..., None, :] - self.anchors, self.dimension
        linear, quadratic, volumes = self._natural(mixture.covariances, means)
        heights = np.log(mixture.weights) - volumes - size * math.log(2 * math.pi) / 2
        blocks = np.empty((*means.shape[:-1], 1 + size + quadratic.shape[-1]))
        blocks[..., 0] = heights[..., None] - np.vecdot(means, linear) / 2
        blocks[..., 1 : size + 1], blocks[..., size + 1 :] = linear, quadratic[..., None, :]
        return blocks.reshape(*heights.shape, -1)

    def maximise(self, statistics: np.ndarray) -> np.ndarray:
        """The M step, as coefficients."""
        return self.coefficients(self.estimate(statistics))

    def anchored(self, mixture: Mixture) -> "Family":
        """This family with a new anchor for each component that is too far from its own; `self` if none
        is."""
        family, variances = self, np.broadcast_to(self.variances(mixture.covariances), mixture.means.shape)
        for component in np.argsort(-variances.sum(axis=1)):  # narrow ones last: the last anchor wins
            mean, deviations = mixture.means[component, None], np.sqrt(variances[component, None])
            if np.any(np.abs(mean - family.anchors[family._owners(mean)]) > _FAR * deviations):
                anchors, reaches = np.r_[family.anchors, mean], np.r_[family.reaches, _REACH * deviations]
                family = replace(family, anchors=anchors, reaches=reaches)
        return family

    def _owners(self, rows: np.ndarray) -> np.ndarray:
        owners = np.zeros(len(rows), dtype=np.intp)
        for anchor in range(1, len(self.anchors)):
            owners[(np.abs(rows - self.anchors[anchor]) <= self.reaches[anchor]).all(axis=1)] = anchor
        return owners

    def _pooled(self, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The anchor that holds most of each component, and all its statistics as measured from there."""
        if len(self.anchors) == 1:
            return self.anchors[0], statistics
        blocks = statistics.reshape(*statistics.shape[:-1], len(self.anchors), -1)
        weights, sums, products = np.split(blocks, [1, self.dimension + 1], axis=-1)
        origins = self.anchors[weights[..., 0].argmax(axis=-1)]
        shifts = self.anchors - origins[..., None, :]
        products = products + self._products(shifts, 2 * sums + weights * shifts)
        return origins, np.concatenate([weights, sums + weights * shifts, products], axis=-1).sum(axis=-2)

    def _table(self, rows: np.ndarray, anchor: np.ndarray, extra: int) -> tuple[np.ndarray, np.ndarray]:
        """A table of features with room for `extra` products, and its centred rows."""
        table = np.empty((len(rows), 1 + self.dimension + extra))
        table[:, 0] = 1
        return table, np.subtract(rows, anchor, out=table[:, 1 : self.dimension + 1])


class Spherical(Family):
    name = "spherical"

    def _features(self, rows: np.ndarray, anchor: np.ndarray, blur: np.ndarray) -> Features:
        table, centred = self._table(rows, anchor, 1)
        np.add(np.einsum("ni,ni->n", centred, centred), blur.sum(axis=1), out=table[:, -1])
        return Formed(table.T)

    def _products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.vecdot(left, right)[..., None]

    def _covariances(self, weights: np.ndarray, means: np.ndarray, products: np.ndarray) -> np.ndarray:
        if self.known_variance is not None:
            return np.full_like(weights, self.known_variance)
        return (products[..., 0] * (1 + _ROUNDING) - np.vecdot(means, means)) / self.dimension + self.floor

    def _natural(self, covariances: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, ...]:
        precisions = 1 / covariances[..., None]
        return means * precisions[..., None], precisions / -2, np.log(covariances) * (self.dimension / 2)

    def variances(self, covariances: np.ndarray) -> np.ndarray:
        return covariances[..., None]

    def covariance_parameters(self, components: int) -> int:
        return components if self.known_variance is None else 0


class Diagonal(Family):
    name = "diag"

    def _features(self, rows: np.ndarray, anchor: np.ndarray, blur: np.ndarray) -> Features:
        table, centred = self._table(rows, anchor, self.dimension)
        np.add(np.square(centred), blur, out=table[:, self.dimension + 1 :])
        return Formed(table.T)

    def _products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left * right

    def _covariances(self, weights: np.ndarray, means: np.ndarray, products: np.ndarray) -> np.ndarray:
        return products * (1 + _ROUNDING) - means**2 + self.floor

    def _natural(self, covariances: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, ...]:
        return means / covariances[..., None, :], -0.5 / covariances, np.log(covariances).sum(axis=-1) / 2

    def variances(self, covariances: np.ndarray) -> np.ndarray:
        return covariances

    def covariance_parameters(self, components: int) -> int:
        return components * self.dimension


class Full(Family):
    name = "full"

    @property
    def _forms_products(self) -> bool:
        return self.dimension <= min(_WIDEST_PRODUCTS, _PRODUCTS_PER_COMPONENT * self.components)

    @property
    def width(self) -> int:
        return super().width + self._forms_products * packed_size(self.dimension, 2)

    @property
    def least_rows(self) -> int:
        return self.dimension + 1

    def _features(self, rows: np.ndarray, anchor: np.ndarray, blur: np.ndarray) -> Features:
        lifted = columns_of(rows - anchor, lifted=True)
        if not self._forms_products:
            return ImpliedProducts(lifted, np.broadcast_to(blur, rows.shape).T.copy())
        columns = monomials(lifted, 2, np.empty((packed_size(len(lifted), 2), len(rows))))
        columns[pair_tables(len(lifted))[0].diagonal()[1:]] += blur.T
        return Formed(columns)

    def _products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        first, second = multi_indices(self.dimension, 2).T
        return (left[..., first] * right[..., second] + left[..., second] * right[..., first]) / 2

    def _covariances(self, weights: np.ndarray, means: np.ndarray, products: np.ndarray) -> np.ndarray:
        covariances = products[..., pair_tables(self.dimension)[0]]
        diagonal = self.variances(covariances)
        diagonal += diagonal * _ROUNDING + self.floor
        covariances -= means[..., :, None] * means[..., None, :]
        return covariances

    def _natural(self, covariances: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, ...]:
        _, upper, counts = pair_tables(self.dimension)
        volumes = np.log(self.variances(np.linalg.cholesky(covariances))).sum(axis=-1)
        precisions = np.linalg.inv(covariances)
        precisions = (precisions + precisions.mT) / 2
        return means @ precisions, precisions.reshape(*volumes.shape, -1)[..., upper] * (counts / -2), volumes

    def variances(self, covariances: np.ndarray) -> np.ndarray:
        return np.einsum("...ii->...i", covariances)

    def covariance_parameters(self, components: int) -> int:
        return components * packed_size(self.dimension, 2)


class Tied(Full):
    """One full covariance for all components, kept on an axis of length 1."""

    name = "tied"

    @property
    def least_rows(self) -> int:
        return 0

    def _covariances(self, weights: np.ndarray, means: np.ndarray, products: np.ndarray) -> np.ndarray:
        shares = weights / weights.sum(axis=-1, keepdims=True)
        own = super()._covariances(weights, means, products)
        return np.einsum("...k,...kij->...ij", shares, own)[..., None, :, :]

    def covariance_parameters(self, components: int) -> int:
        return packed_size(self.dimension, 2)

    def untied(self) -> Family:
        return self.of_type("full")


FAMILIES: dict[str, type[Family]] = {"spherical": Spherical, "diag": Diagonal, "tied": Tied, "full": Full}
