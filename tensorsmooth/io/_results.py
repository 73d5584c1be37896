"""Saving a result and loading it back."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from tensorsmooth._base.files import PathLike, atomic_write
from tensorsmooth.io._archive import read_archive, write_archive
from tensorsmooth.io._export import export_csv, export_matlab
from tensorsmooth.io._source import existing_file
from tensorsmooth.multilinear import Model

_EXPORTS = {".mat": export_matlab, ".csv": export_csv}


def result_format(path: PathLike) -> str:
    """The suffix of `path`, if results can be written under it."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", *_EXPORTS):
        raise ValueError(
            f"cannot write {path}: its suffix names no known format; end it in .npz, .mat or .csv"
        )
    return suffix


def save(path: PathLike, result: object, *, errors: bool | None = None) -> None:
    """Write a result, whole or not at all, in the format that the suffix names.

    Parameters
    ----------
    path : str or path
        ``.npz`` keeps every field, and `load` reads it back. ``.mat`` and ``.csv`` export the weights,
        factors and labels of a decomposition to other programs.
    result
        A result of this package. Arrays of other libraries are saved as NumPy arrays.
    errors
        Whether a ``.csv`` or ``.mat`` file also gets the `loading_errors`, as further columns or as a cell
        array. By default it does if the result has them, which computes them on first use. True raises an
        error if the result has none, and False leaves them out. A ``.npz`` file ignores this option.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> model = Model(np.array([2.0]), [np.ones((size, 1)) for size in (2, 3, 4)])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(pathlib.Path(folder, "model.npz"), model)
    ...     load(pathlib.Path(folder, "model.npz"))
    Model of 1 component, shape 2 x 3 x 4
    """
    if not dataclasses.is_dataclass(result) or isinstance(result, type):
        raise TypeError(
            f"result is a {type(result).__name__}; call save(path, result) with a result of tensorsmooth, "
            "or with tensorsmooth.Model(weights, factors)"
        )
    suffix = result_format(path)
    if suffix == ".npz":
        with atomic_write(path) as file:
            write_archive(file, result)
    elif isinstance(result, Model):
        _EXPORTS[suffix](Path(path), result, _exported_errors(result, errors))
    else:
        raise TypeError(
            f"result is a {type(result).__name__}, which has no factors to export; save it as .npz"
        )


def _exported_errors(result: Any, errors: bool | None) -> list[np.ndarray] | None:
    has_errors = hasattr(type(result), "loading_errors")  # asking the result itself would compute them
    if errors and not has_errors:
        raise TypeError("result has no error estimates; save the result of diagnose(tensor, model)")
    return result.loading_errors if has_errors and (errors or errors is None) else None


def load(path: PathLike) -> Any:
    """Read back a result that `save` wrote as ``.npz``, with its type and every field.

    Nothing is unpickled, and the file can name only this package's own kinds of result.
    See `save` for an example.
    """
    return read_archive(existing_file(path))
