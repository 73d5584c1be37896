"""Pairing the components of two models, whatever their order, signs and scalings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, double, to_host
from tensorsmooth._base.linalg import column_norms, unit_columns
from tensorsmooth._base.results import Result, format_summary, plural
from tensorsmooth.multilinear._model import as_model
from tensorsmooth.multilinear._products import entrywise_product


@dataclass(frozen=True, eq=False, repr=False)
class Matching(Result):
    """How the components of one model pair with those of another. Unpacks as ``(permutation, errors)``.

    Attributes
    ----------
    permutation
        Component i of the first model pairs with component ``permutation[i]`` of the second, or with
        none (-1) where the second has too few.
    errors
        For each component of the first model, the largest distance over the modes between its unit
        vector and its partner's, up to sign or phase. With no partner it is √2, the largest possible.
    """

    permutation: np.ndarray
    errors: np.ndarray

    def __iter__(self) -> Any:
        return iter((self.permutation, self.errors))

    @property
    def max_error(self) -> float:
        return float(self.errors.max(initial=0.0))

    @property
    def congruences(self) -> np.ndarray:
        """For each component, the least |cosine| over the modes with its partner; 0 with no partner."""
        return np.clip(1 - self.errors**2 / 2, 0, 1)

    def summary(self) -> str:
        facts = {"largest error": self.max_error, "unmatched": int((self.permutation < 0).sum()) or None}
        return format_summary(f"Matching of {plural(len(self.errors), 'component')}", facts)


def match(model: Any, other: Any, *, modes: Sequence[int] | None = None) -> Matching:
    """Pair the components of two models so that the total congruence ∏ |cos| is largest.

    Parameters
    ----------
    model, other
        Pairs ``(weights, factors)`` of the same shape. Their ranks may differ.
    modes
        Compare only these modes, counted from 0. The others may differ in size, as for two halves of data.

    Examples
    --------
    >>> factors = [np.eye(3)] * 3
    >>> match((None, factors), (None, [-factor[:, ::-1] for factor in factors])).permutation
    array([2, 1, 0])
    """
    from scipy.optimize import linear_sum_assignment

    first, second = as_model(model, "model"), as_model(other, "other")
    chosen = _as_modes(modes, len(first.shape))
    if len(first.shape) != len(second.shape) or any(first.shape[m] != second.shape[m] for m in chosen):
        raise ValueError(
            f"model has shape {first.shape} and other {second.shape}; give models of one shape, or name "
            "the modes that they share, as in modes=[1, 2]"
        )
    pairs = [(_directions(first.factors[mode]), _directions(second.factors[mode])) for mode in chosen]
    congruence = entrywise_product(np.abs(mine.conj().T @ theirs) for mine, theirs in pairs)
    rows, columns = linear_sum_assignment(congruence, maximize=True)

    permutation, errors = np.full(first.rank, -1), np.full(first.rank, np.sqrt(2))
    permutation[rows] = columns
    errors[rows] = np.max([_distances(mine[:, rows], theirs[:, columns]) for mine, theirs in pairs], axis=0)
    return Matching(permutation, errors)


def _as_modes(modes: Any, order: int) -> list[int]:
    chosen = np.arange(order) if modes is None else np.atleast_1d(modes)
    if (
        chosen.ndim > 1
        or chosen.dtype.kind not in "iu"
        or not chosen.size
        or np.any((chosen < -order) | (chosen >= order))
    ):
        raise ValueError(f"modes is {modes!r}; give one or more whole numbers from 0 to {order - 1}")
    return sorted(set((chosen % order).tolist()))


def _directions(factor: Array) -> np.ndarray:
    host = double(to_host(factor))
    # Dividing by the largest entries first keeps the squares within range.
    return unit_columns(host / np.maximum(np.abs(host).max(axis=0), 1e-308))


def _distances(mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    # Subtracting the vectors keeps the digits that √(2 - 2 cos) would lose.
    phases = np.sign(np.sum(theirs.conj() * mine, axis=0))
    return column_norms(mine - theirs * np.where(phases == 0, 1, phases))
