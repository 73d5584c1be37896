"""A tensor whose modes and indices have names."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array
from tensorsmooth._base.results import Result, format_summary, plural

Label: TypeAlias = str | int | float
Labels: TypeAlias = dict[str, tuple[Label, ...]]
"""For each mode in order, its name and the names of its indices."""


@dataclass(frozen=True, eq=False, repr=False)
class LabelledTensor(Result):
    """An array with names, which `decompose` carries into its result and so into plots and exports.

    Attributes
    ----------
    values
        The array; NaN marks a missing entry.
    labels
        For each mode in order, its name and one label per index.
    """

    values: Array
    labels: Labels

    def __post_init__(self) -> None:
        counts = tuple(len(names) for names in self.labels.values())
        if counts != self.shape:
            raise ValueError(
                f"labels name {counts} indices, but values has shape {self.shape}; give one label per index"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def summary(self) -> str:
        modes = {mode: plural(len(names), "label") for mode, names in self.labels.items()}
        return format_summary("Labelled tensor", modes)
