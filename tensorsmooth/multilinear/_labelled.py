"""A tensor whose modes and indices have names."""

import math
import numbers
import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array
from tensorsmooth._base.checks import as_floating
from tensorsmooth._base.memory import require_memory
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


def split_labels(tensor: Any, name: str) -> tuple[Any, Labels | None]:
    """The values and labels of a `LabelledTensor`, an xarray `DataArray` or a pandas `Series`.

    Anything else is returned as it is, with no labels.
    """
    xarray, pandas = sys.modules.get("xarray"), sys.modules.get("pandas")
    if isinstance(tensor, LabelledTensor):
        return tensor.values, tensor.labels
    if xarray and isinstance(tensor, xarray.Dataset):
        raise TypeError(f"{name} is a Dataset; give one of its variables: {', '.join(map(str, tensor))}")
    if xarray and isinstance(tensor, xarray.DataArray):
        return tensor.data, _named(tensor.dims, [tensor.get_index(mode) for mode in tensor.dims])
    if pandas and isinstance(tensor, pandas.Series):
        return _unstacked(tensor, name)
    if pandas and isinstance(tensor, pandas.DataFrame):
        if tensor.index.nlevels > 1:
            raise TypeError(
                f"{name} is a DataFrame; give one of its columns, or make them a mode with stack()"
            )
        return tensor.to_numpy(), _named([axis.name for axis in tensor.axes], tensor.axes)
    return tensor, None


def _unstacked(series: Any, name: str) -> tuple[np.ndarray, Labels]:
    """Each level of the index is a mode, and the combinations that it lacks are missing entries."""
    index = series.index
    if index.has_duplicates:
        raise ValueError(
            f"{name} has the entry {index[index.duplicated()][0]!r} twice; average the repeats, or number "
            "them in a level of their own"
        )
    # Numbers, dates and categories are put in order. Text keeps the order in which it first appears.
    levels = map(index.get_level_values, range(index.nlevels))
    codes, axes = zip(
        *(x.factorize(sort=x.dtype.kind != "O" or x.dtype == "category") for x in levels), strict=True
    )
    if any((each < 0).any() for each in codes):
        raise ValueError(f"the index of {name} has a missing label; give every row a label in every level")
    shape = tuple(map(len, axes))
    require_memory(8 * math.prod(shape), f"{name} as an array of shape {shape}", "give a sparse coo_array")
    values = as_floating(
        series.to_numpy(float, na_value=np.nan) if series.dtype.kind in "biuf" else series.to_numpy(), name
    )
    tensor = np.full(shape, np.nan, values.dtype)
    tensor[codes] = values
    return tensor, _named(index.names, axes)


def _named(modes: Any, axes: Any) -> Labels:
    """Numbers stay numbers. Dates and all else become text, which every file format can hold."""
    names = [str(mode) for mode in modes]
    return {
        name if mode is not None and names.count(name) == 1 else f"mode {number}": tuple(
            (axis if axis.dtype.kind in "iuf" else axis.to_flat_index().astype(str)).tolist()
        )
        for number, (mode, name, axis) in enumerate(zip(modes, names, axes, strict=True))
    }


def mode_number(mode: Any, order: int, labels: Collection[str] | None, name: str) -> int:
    """A mode given by its number, which may count from the end, or by its name."""
    if isinstance(mode, str) and mode in (labels or ()):
        return list(labels or ()).index(mode)
    if isinstance(mode, numbers.Integral) and not isinstance(mode, bool) and -order <= int(mode) < order:
        return int(mode) % order
    named = f", or one of {', '.join(map(repr, labels))}" if labels else ""
    raise ValueError(f"{name} is {mode!r}; give a number from 0 to {order - 1}{named}")


def aligned(
    tensor: Any, labels: Labels | None, name: str, *, free: int | None = None
) -> tuple[Any, Labels | None]:
    """`split_labels`, with the modes and indices in the order of `labels` if both have names.

    A mode that the tensor lacks gets length 1. The mode `free` may have any indices.
    """
    values, own = split_labels(tensor, name)
    if own is None or labels is None:
        return values, own
    if not any(mode in labels for mode in own) and all(map(_is_numbering, own.values())):
        return values, None
    own = {_counterpart(mode, names, labels): names for mode, names in own.items()}
    if len(own) < np.ndim(values):
        raise ValueError(f"two axes of {name} have the labels of one mode; name each axis after its mode")
    if strange := [mode for mode in own if mode not in labels]:
        raise ValueError(
            f"{name} has a mode {strange[0]!r}; name its modes as in {', '.join(map(repr, labels))}"
        )
    values = np.asarray(values).transpose([list(own).index(mode) for mode in labels if mode in own])
    for number, (mode, wanted) in enumerate(labels.items()):
        if mode not in own:
            values = np.expand_dims(values, number)
        elif number != free and own[mode] != wanted:
            values = values.take(_places(own[mode], wanted, mode, name), axis=number)
    return values, own


def rows_in_order(matrix: Any, labels: Labels | None, mode: int, name: str) -> Any:
    """A vector or matrix with its rows in the order of that mode's labels, if both have some."""
    if labels is None or not (hasattr(matrix, "axes") or hasattr(matrix, "dims")):
        return matrix
    title, wanted = list(labels.items())[mode]
    matrix = matrix.transpose(title, ...) if title in getattr(matrix, "dims", ()) else matrix
    index = matrix.axes[0] if hasattr(matrix, "axes") else matrix.get_index(matrix.dims[0])
    (own,) = _named([None], [index]).values()
    if own == wanted or (_is_numbering(own) and set(own) != set(wanted)):
        return matrix
    return np.asarray(matrix)[_places(own, wanted, title, name)]


def _is_numbering(labels: tuple[Label, ...]) -> bool:
    return labels == tuple(range(len(labels)))


def _counterpart(mode: str, own: tuple[Label, ...], labels: Labels) -> str:
    """An axis with another name stands for the one mode that has its labels, if there is one."""
    alike = [other for other, wanted in labels.items() if set(map(str, wanted)) == set(map(str, own))]
    return alike[0] if mode not in labels and len(alike) == 1 else mode


def _places(own: tuple[Label, ...], wanted: tuple[Label, ...], mode: str, name: str) -> list[int]:
    """Where each wanted label stands. 250, 250.0 and "250" are one label."""
    places = {str(label).removesuffix(".0"): place for place, label in enumerate(own)}
    if absent := [label for label in wanted if str(label).removesuffix(".0") not in places]:
        raise ValueError(f"{name} lacks {mode} {absent[0]!r}; give it the same {mode} as the fitted tensor")
    if len(places) < len(own):
        raise ValueError(f"{name} repeats a label of {mode}; give the same labels, in the same order")
    return [places[str(label).removesuffix(".0")] for label in wanted]
