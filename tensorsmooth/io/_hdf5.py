"""Plain HDF5 files. Only the chosen array is read."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tensorsmooth.io._source import parsing
from tensorsmooth.io._stored import Stored, choose, require_room

_KIND = "an HDF5 file"
# The attributes by which the Climate and Forecast conventions mark missing entries and pack the others.
_CODING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")


def read_hdf5(path: Path, variable: str | None) -> Any:
    with parsing(path, _KIND):
        file = h5py.File(path, "r")
    with file:
        with parsing(path, _KIND):
            is_matlab = any("MATLAB_class" in getattr(node, "attrs", ()) for node in file.values())
            arrays = dict(_arrays_in(path, file, "", set()))
        if is_matlab and file.userblock_size:  # its axes are stored in reverse
            from tensorsmooth.io._matlab import read_matlab

            return read_matlab(path, variable)
        chosen = choose(path, arrays, variable)
        require_room(path, chosen.shape)
        return chosen.read()


def _arrays_in(path: Path, group: Any, prefix: str, seen: set[Any]) -> Iterator[tuple[str, Stored]]:
    """The numeric arrays below a group, by name. Links may form cycles, hence `seen`."""
    seen.add(group.id)
    for name, node in group.items():
        if isinstance(node, h5py.Group) and node.id not in seen:
            yield from _arrays_in(path, node, f"{prefix}{name}/", seen)
        elif isinstance(node, h5py.Dataset) and node.size and _is_numeric(node.dtype):
            yield prefix + name, Stored(node.shape, partial(_read, path, node))


def _is_numeric(dtype: np.dtype) -> bool:
    return dtype.kind in "biufc" or dtype.names == ("real", "imag")


def _read(path: Path, dataset: Any) -> np.ndarray:
    with parsing(path, _KIND):
        values = np.asarray(dataset[()])
        if values.dtype.names:
            return values["real"] + 1j * values["imag"]
        coding = {name: np.squeeze(dataset.attrs[name])[()] for name in _CODING if name in dataset.attrs}
        if dataset.fillvalue:  # marks unwritten entries; the default of 0 is treated as data
            coding.setdefault("_FillValue", dataset.fillvalue)
        if not coding:
            return values
        import xarray

        coded = xarray.Dataset({"values": ([f"mode {axis}" for axis in range(values.ndim)], values, coding)})
        return xarray.decode_cf(coded)["values"].to_numpy()
