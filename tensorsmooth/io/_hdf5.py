"""HDF5 files, plain or written by MATLAB 7.3. Only the chosen array is read."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tensorsmooth.io._source import parsing
from tensorsmooth.io._stored import Stored, choose, require_room
from tensorsmooth.io._toolbox import fold_object

_KIND = "an HDF5 or MATLAB 7.3 file"


def read_hdf5(path: Path, variable: str | None) -> np.ndarray:
    with parsing(path, _KIND):
        file = h5py.File(path, "r")
    with file:
        with parsing(path, _KIND):
            arrays = {name[1:]: array for name, array in _arrays_in(path, file, set()).items()}
        chosen = choose(path, arrays, variable)
        require_room(path, chosen.shape)
        return chosen.read()


def _arrays_in(path: Path, node: Any, seen: set[Any]) -> dict[str, Stored]:
    """The numeric arrays at or below a node, keyed by the way there. Links may form cycles, hence `seen`."""
    if node is None or "MATLAB_empty" in node.attrs or "MATLAB_sparse" in node.attrs:
        return {}
    matlab_class = np.bytes_(node.attrs.get("MATLAB_class", "")).decode()
    if isinstance(node, h5py.Dataset) and not h5py.check_ref_dtype(node.dtype):
        return _numeric(path, node, matlab_class)
    if node.id in seen or isinstance(node, h5py.Datatype):
        return {}
    seen.add(node.id)
    if isinstance(node, h5py.Group):
        joint = "." if matlab_class else "/"
        children = {joint + name: node.get(name) for name in node if name not in ("#refs#", "#subsystem#")}
    else:  # a cell array, or one field of a struct array
        links = enumerate(np.ravel(node[()]), start=1)
        children = {f"{{{number}}}": node.file[link] for number, link in links if link}
    arrays = {
        step + rest: array
        for step, child in children.items()
        for rest, array in _arrays_in(path, child, seen).items()
    }
    return fold_object(path, matlab_class, arrays)


def _numeric(path: Path, dataset: Any, matlab_class: str) -> dict[str, Stored]:
    is_numeric = dataset.dtype.kind in "biufc" or dataset.dtype.names == ("real", "imag")
    if (
        not is_numeric
        or not dataset.size
        or matlab_class == "char"
        or "MATLAB_object_decode" in dataset.attrs
    ):
        return {}
    # MATLAB stores its first index fastest, so HDF5 lists the axes of its arrays in reverse.
    shape = dataset.shape[::-1] if matlab_class else dataset.shape
    return {"": Stored(shape, partial(_read, path, dataset, bool(matlab_class)))}


def _read(path: Path, dataset: Any, reverse: bool) -> np.ndarray:
    with parsing(path, _KIND):
        values = np.asarray(dataset[()])
        if values.dtype.names:
            values = values["real"] + 1j * values["imag"]
    return values.T if reverse else values
