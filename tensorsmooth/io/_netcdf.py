"""NetCDF files, classic or HDF5. xarray applies their conventions: fill values, packing and coordinates."""

from functools import partial
from pathlib import Path

import h5py
import xarray

from tensorsmooth._base.checks import as_floating
from tensorsmooth.io._source import parsing
from tensorsmooth.io._stored import Stored, choose, require_room
from tensorsmooth.multilinear import LabelledTensor
from tensorsmooth.multilinear._labelled import split_labels

_KIND = "a NetCDF file"


def read_netcdf(path: Path, variable: str | None) -> LabelledTensor:
    with parsing(path, _KIND):
        # xarray would go by the suffix, and classic files are often named .nc4.
        engine = "h5netcdf" if h5py.is_hdf5(path) else "scipy"
        file = xarray.open_dataset(path, engine=engine, decode_timedelta=False)
    with file:
        numeric = {str(name): array for name, array in file.items() if array.dtype.kind in "biufc"}
        arrays = {name: Stored(array.shape, partial(_read, path, array)) for name, array in numeric.items()}
        chosen = choose(path, arrays, variable)
        require_room(path, chosen.shape)
        return chosen.read()


def _read(path: Path, array: xarray.DataArray) -> LabelledTensor:
    with parsing(path, _KIND):
        values, labels = split_labels(array.load(), str(path))
    return LabelledTensor(as_floating(values, str(path)), labels or {})
