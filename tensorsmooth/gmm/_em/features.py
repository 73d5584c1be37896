"""The features φ(x) of some rows, and the two products that EM takes with them."""

import functools
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tensorsmooth.multilinear.packed import dense_positions, multiplicities, packed_positions


class Features(Protocol):
    def select(self, rows: np.ndarray | slice) -> "Features":
        """The features of some of the rows."""

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """c · φ(x), for every vector c of coefficients and every row x."""

    def collect(self, shares: np.ndarray) -> np.ndarray:
        """Σ r φ(x) over the rows x, for every vector r of shares."""


@dataclass(frozen=True)
class Formed:
    """Features that are stored in full, with one column for each row of the data."""

    columns: np.ndarray

    def select(self, rows: np.ndarray | slice) -> Features:
        return Formed(self.columns[:, rows])

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        flat = coefficients.reshape(-1, coefficients.shape[-1]) @ self.columns
        return flat.reshape(*coefficients.shape[:-1], -1)

    def collect(self, shares: np.ndarray) -> np.ndarray:
        return (self.columns @ shares.reshape(-1, shares.shape[-1]).T).T.reshape(*shares.shape[:-1], -1)


@dataclass(frozen=True)
class ImpliedProducts:
    """The features of a full covariance, with the products xᵢxⱼ computed on demand from (1, x)."""

    columns: np.ndarray
    blur: np.ndarray
    """Added to the squares of x, with one column for each row."""

    def select(self, rows: np.ndarray | slice) -> Features:
        return ImpliedProducts(self.columns[:, rows], self.blur[:, rows])

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        size = len(self.columns)
        positions, _, counts = pair_tables(size)
        forms = (coefficients / counts)[..., positions].reshape(-1, size, size)
        values = np.array([np.einsum("in,in->n", form @ self.columns, self.columns) for form in forms])
        values += np.einsum("kii->ki", forms)[:, 1:] @ self.blur
        return values.reshape(*coefficients.shape[:-1], -1)

    def collect(self, shares: np.ndarray) -> np.ndarray:
        (positions, upper, _), flat = pair_tables(len(self.columns)), shares.reshape(-1, shares.shape[-1])
        roots = (self.columns * np.sqrt(share) for share in flat)
        sums = np.array([(root @ root.T).ravel()[upper] for root in roots])
        sums[:, positions.diagonal()[1:]] += flat @ self.blur.T
        return sums.reshape(*shares.shape[:-1], -1)


@dataclass(frozen=True)
class ByAnchor:
    """One block of features for each anchor. A row has its own anchor's block, and zeros in the others."""

    anchor_of_row: np.ndarray
    blocks: dict[int, Features]
    """For each anchor that has rows, their features."""
    anchors: int

    def select(self, rows: np.ndarray | slice) -> Features:
        is_kept = np.zeros(len(self.anchor_of_row), bool)
        is_kept[rows] = True
        kept = {anchor: is_kept[self.anchor_of_row == anchor] for anchor in self.blocks}
        blocks = {anchor: self.blocks[anchor].select(own) for anchor, own in kept.items() if own.any()}
        return ByAnchor(self.anchor_of_row[rows], blocks, self.anchors)

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        own = np.split(coefficients, self.anchors, axis=-1)
        values = np.empty((*coefficients.shape[:-1], len(self.anchor_of_row)))
        for anchor, block in self.blocks.items():
            values[..., self.anchor_of_row == anchor] = block.combine(own[anchor])
        return values

    def collect(self, shares: np.ndarray) -> np.ndarray:
        sums = {
            each: block.collect(shares[..., self.anchor_of_row == each])
            for each, block in self.blocks.items()
        }
        zeros = np.zeros_like(next(iter(sums.values())))
        return np.concatenate([sums.get(anchor, zeros) for anchor in range(self.anchors)], axis=-1)


@functools.lru_cache(maxsize=8)
def pair_tables(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Index tables between a symmetric matrix and its packed upper triangle.

    They are the packed position of each entry, the position of each packed entry in the flattened matrix, and
    how often each packed entry occurs.
    """
    return packed_positions(size, 2).reshape(size, size), dense_positions(size, 2), multiplicities(size, 2)
