"""The arrays that a file holds, known by name and shape before any is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorsmooth._base.memory import require_memory

_LISTED = 12
_DENSE_CURE = "take a part of it, or save it as a .npy file, which is read from the disk as needed"


@dataclass(frozen=True)
class Stored:
    shape: tuple[int, ...]
    read: Callable[[], Any]
    is_dense: bool = True
    """False if `read` returns a list of entries, which needs no memory for the zeros."""


def format_shape(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape)) or "scalar"


def require_room(path: Path, shape: tuple[int, ...], cure: str = _DENSE_CURE) -> None:
    job = f"the {format_shape(shape)} tensor in {path}, held as a dense array,"
    require_memory(8 * math.prod(shape), job, cure)


def choose(path: Path, arrays: dict[str, Stored], variable: str | None) -> Stored:
    """The array named `variable`, or else the only one of order 3 or more."""
    tensors = {name: array for name, array in arrays.items() if len(array.shape) >= 3}
    if variable is not None:
        names = [name for name in arrays if name.casefold() == variable.lstrip("/").casefold()]
        if variable in arrays or len(names) == 1:
            return arrays[variable if variable in arrays else names[0]]
        raise ValueError(
            f"{path} has no array of numbers named {variable!r}; it holds {_list(tensors | arrays)}"
        )
    if len(tensors) > 1:
        raise ValueError(
            f"{path} holds several tensors: {_list(tensors)}; choose one with variable (--variable)"
        )
    if not tensors:
        raise ValueError(
            f"{path} has no array of order 3 or more; it holds {_list(arrays)}. "
            "Save the tensor as a plain array, with one axis for each mode"
        )
    return next(iter(tensors.values()))


def _list(arrays: dict[str, Stored]) -> str:
    shown = [f"{name} ({format_shape(array.shape)})" for name, array in list(arrays.items())[:_LISTED]]
    more = f" and {len(arrays) - _LISTED} more" if len(arrays) > _LISTED else ""
    return ", ".join(shown) + more if shown else "no plain array of numbers"
