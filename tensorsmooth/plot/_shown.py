"""What a figure shows of a model, as NumPy arrays, whoever fitted it and in whichever library."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import double, to_host
from tensorsmooth._base.linalg import unit_columns
from tensorsmooth.cp._errors import SWAMPED
from tensorsmooth.cp._result import Decomposition
from tensorsmooth.multilinear._labelled import mode_number
from tensorsmooth.multilinear._model import as_model
from tensorsmooth.multilinear._products import component_norms


@dataclass(frozen=True)
class Shown:
    """The selected components, which have these `numbers` in the model.

    `angles` holds each component's error, and is 0 where there is no estimate.
    """

    numbers: np.ndarray
    weights: np.ndarray
    factors: list[np.ndarray]
    angles: np.ndarray
    bars: list[np.ndarray]
    """The error of each entry of `factors`."""
    swamped: np.ndarray
    supported: np.ndarray
    modes: list[tuple[str, tuple[str, ...] | None]]
    """Each mode's name and labels."""
    nonnegative: tuple[int, ...]
    """The modes that the fit kept non-negative."""

    @property
    def doubtful(self) -> np.ndarray:
        return ~self.supported | self.swamped

    def mode_number(self, mode: Any, argument: str = "mode") -> int:
        names = [name for name, labels in self.modes if labels is not None]
        return mode_number(mode, len(self.modes), names, argument)

    def captions(self) -> list[list[str]]:
        """For each component, its weight in words and then any reason to doubt it."""
        doubts = np.select([~self.supported, self.doubtful], ["not supported", "swamped"], "")
        weights = [f"weight {float(f'{weight:.3g}'):g}" for weight in self.weights]
        return [list(filter(None, pair)) for pair in zip(weights, doubts.tolist(), strict=True)]

    def legend(self) -> list[str]:
        rows = zip(self.numbers, self.captions(), strict=True)
        return [f"{number}: {', '.join(caption)}" for number, caption in rows]


def read_model(result: Any, select: Any, errors: Any) -> Shown:
    is_ours = isinstance(result, Decomposition)
    weights, factors = result if is_ours else as_model(result, "result")
    weights, factors = to_host(weights), [double(to_host(factor)) for factor in factors]
    if not is_ours:
        signed = np.real_if_close(weights)
        weights = (np.abs(signed) if np.iscomplexobj(signed) else signed) * component_norms(factors)
        factors = [unit_columns(factor) for factor in factors]
    rank = len(weights)
    is_estimated = errors is True and is_ours and rank > 0
    if isinstance(errors, bool):
        errors = result.component_errors if is_estimated else np.zeros(rank)
    if np.shape(errors) != (rank,) or not np.all(to_host(errors) >= 0):
        raise ValueError(f"errors is {errors!r}; give True, False, or {rank} angles of at least 0")
    chosen, errors = _as_selection(select, rank), to_host(errors)
    bars = (
        result.loading_errors
        if is_estimated
        else [np.ones(f.shape) * errors / len(f) ** 0.5 for f in factors]
    )
    unnamed = [(f"index in mode {mode}", None) for mode in range(len(factors))]
    return Shown(
        chosen,
        weights[chosen],
        [factor[:, chosen] for factor in factors],
        errors[chosen],
        [each[:, chosen] for each in bars],
        (result.swamped if is_estimated else errors >= SWAMPED)[chosen],
        (result.supported if is_ours else np.ones(rank, dtype=bool))[chosen],
        [(name, tuple(map(str, own))) for name, own in result.labels.items()]
        if is_ours and result.labels
        else [*unnamed],
        _nonnegative_modes(result.nonnegative if is_ours else False, len(factors)),
    )


def _nonnegative_modes(nonnegative: Any, order: int) -> tuple[int, ...]:
    if np.ndim(nonnegative):
        return tuple(nonnegative)
    return tuple(range(order)) if nonnegative else ()


def _as_selection(select: Any, rank: int) -> np.ndarray:
    try:
        return np.arange(rank)[slice(None) if select is None else select].ravel()
    except (IndexError, ValueError) as error:
        raise ValueError(f"select is {select!r}; give a list of components from 0 to {rank - 1}") from error
