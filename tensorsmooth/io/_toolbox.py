"""Objects of the Tensor Toolbox and PLS_Toolbox, each presented as the one array that it stands for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tensorsmooth._base.checks import as_floating
from tensorsmooth.io._coordinates import listed_entries
from tensorsmooth.io._dense import as_whole_numbers, from_factors
from tensorsmooth.io._stored import Stored
from tensorsmooth.multilinear import LabelledTensor

Fields = dict[str, Any]


def _dense(path: Path, fields: Fields) -> Stored:
    return Stored(fields["data"].shape, lambda: fields["data"])


def _sparse(path: Path, fields: Fields) -> Stored:
    shape = tuple(as_whole_numbers(path, fields["size"].ravel(), "a size").tolist())
    subscripts, values = fields["subs"], fields["vals"].ravel()
    if subscripts.size != values.size * len(shape):
        raise ValueError("its subs and vals do not match")
    indices = as_whole_numbers(path, subscripts.reshape(values.size, len(shape)), "an index")
    return Stored(shape, lambda: listed_entries(path, indices, values, shape, 1), is_dense=False)


def _factored(path: Path, fields: Fields) -> Stored:
    weights, factors = fields["lambda"].ravel() * 1.0, [factor * 1.0 for factor in fields["u"].ravel()]
    return Stored(tuple(map(len, factors)), lambda: from_factors(path, weights, factors))


def _dataset(path: Path, fields: Fields) -> Stored:
    """The included part of a PLS_Toolbox dataset, labelled by its axis scales, labels or numbering."""
    data, included = fields["data"], fields.get("include", fields.get("includ"))
    if included is None or not included.size:
        kept = [np.arange(size) for size in data.shape]
    else:
        kept = [as_whole_numbers(path, np.ravel(mode), "an index") - 1 for mode in included.ravel()]
        kept = kept[: data.ndim]  # MATLAB drops trailing modes of size 1 from the data
    labels, is_plain = {}, True
    for mode, (size, indices) in enumerate(zip(data.shape, kept, strict=True)):
        if not len(indices) or indices.min() < 0 or indices.max() >= size:
            raise ValueError(f"mode {mode + 1} includes nothing, or indices outside 1 to {size}")
        title, names = _axis(fields, mode, size)
        title = title if title and title not in labels else f"{title} mode {mode + 1}".strip()
        labels[title] = tuple((np.arange(1, size + 1) if names is None else names)[indices].tolist())
        is_plain &= names is None and np.array_equal(indices, np.arange(size))
    if is_plain:
        return _dense(path, fields)
    values = data[np.ix_(*kept)]
    return Stored(values.shape, lambda: LabelledTensor(as_floating(values, str(path)), labels))


def _axis(fields: Fields, mode: int, size: int) -> tuple[str, np.ndarray | None]:
    """A mode's title and its first set of names. The cells are indexed by mode, (names, title), set."""
    for field in ("axisscale", "label"):
        cells = np.atleast_3d(fields.get(field, []))
        if cells.dtype == object and cells.size and mode < len(cells):
            names, *title = map(np.ravel, cells[mode, :2, 0])
            if len(names) == size:
                text = "".join(map(str, title[0])).strip() if title else ""
                return text, np.strings.strip(names) if names.dtype.kind == "U" else names
    return "", None


OBJECTS: dict[str, Callable[[Path, Fields], Stored | None]] = {
    "tensor": _dense,
    "sptensor": _sparse,
    "ktensor": _factored,
    "dataset": _dataset,
    # Their fields hold tensors too (a Tucker core, say), but not the one that the object stands for.
    "ttensor": lambda path, fields: None,
    "sumtensor": lambda path, fields: None,
}
