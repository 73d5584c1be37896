"""MATLAB files: versions 5 to 7 through SciPy, and 7.3, which is HDF5, through h5py."""

import io
from pathlib import Path

import numpy as np
from scipy.io import matlab

from tensorsmooth.io._matlab_tags import checked_and_uncompressed
from tensorsmooth.io._source import parsing
from tensorsmooth.io._stored import Stored, choose, require_room
from tensorsmooth.io._toolbox import fold_object

_KIND = "a MATLAB file"


def read_matlab(path: Path, variable: str | None) -> np.ndarray:
    with parsing(path, _KIND), path.open("rb") as file:
        version, _ = matlab.matfile_version(file)
    if version == 0:
        raise ValueError(f"{path} is not a MATLAB file of version 5 or later; save it with -v7")
    if version == 2:
        from tensorsmooth.io._hdf5 import read_hdf5

        return read_hdf5(path, variable)
    with parsing(path, _KIND):
        variables = matlab.loadmat(io.BytesIO(checked_and_uncompressed(path.read_bytes())))
    arrays = {
        name + rest: array
        for name, value in variables.items()
        if not name.startswith("__")
        for rest, array in _arrays_in(path, value).items()
    }
    chosen = choose(path, arrays, variable)
    require_room(path, chosen.shape)
    return chosen.read()


def _arrays_in(path: Path, value: object) -> dict[str, Stored]:
    """The numeric arrays in a value, keyed by the way to them: ``.field``, ``{2}``, ``(2).field``."""
    if not isinstance(value, np.ndarray) or isinstance(value, matlab.MatlabOpaque | matlab.MatlabFunction):
        return {}
    if value.dtype.kind in "biufc":
        return {"": Stored(value.shape, lambda: value)} if value.size else {}
    arrays: dict[str, Stored] = {}
    for number, item in enumerate(value.ravel(order="F"), start=1):
        if value.dtype.names:
            fields = {
                f".{field}{rest}": array
                for field in value.dtype.names
                for rest, array in _arrays_in(path, item[field]).items()
            }
            inside = fold_object(path, getattr(value, "classname", "struct"), fields)
            step = f"({number})" if value.size > 1 else ""
        else:
            inside, step = _arrays_in(path, item), f"{{{number}}}"
        arrays |= {step + rest: array for rest, array in inside.items()}
    return arrays
