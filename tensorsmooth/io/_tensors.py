"""Reading a tensor from any supported file."""

from pathlib import Path

import numpy as np

from tensorsmooth._base.checks import as_floating
from tensorsmooth._base.files import PathLike
from tensorsmooth.io._columns import Columns
from tensorsmooth.io._notation import table_options
from tensorsmooth.io._npy import read_npy, read_npz
from tensorsmooth.io._source import existing_file
from tensorsmooth.io._tns import read_tns
from tensorsmooth.multilinear import LabelledTensor

_SINGLE = (".npy", ".tns", ".tns.gz")
_NAMED = (".npz", ".mat", ".h5", ".hdf5", ".hdf")
_NETCDF = (".nc", ".nc4", ".cdf")
_TABLES = (".csv", ".tsv", ".txt")


def load_tensor(
    path: PathLike,
    *,
    variable: str | None = None,
    columns: Columns = None,
    header: int | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
) -> np.ndarray | LabelledTensor:
    """Read a tensor, in the format that the file's suffix names.

    Parameters
    ----------
    path : str or path
        ``.npy``, ``.npz``, MATLAB ``.mat`` (versions 5 to 7.3), HDF5 (``.h5``, ``.hdf5``, ``.hdf``),
        NetCDF (``.nc``, ``.nc4``, ``.cdf``), Tensor Toolbox or FROSTT ``.tns`` (also ``.tns.gz``), or a
        long-format table (``.csv``, ``.tsv``, ``.txt``) with one column for each mode and the
        values last.
    variable : str, optional
        Which array of the file to read; by default the only one of order 3 or more. For a table, the
        column of values.
    columns : sequence of str or int, or str, optional
        For a table: the modes in order and then the values, written as for `read_table`.
    header, decimal, thousands : optional
        For a table, as in `read_table`.

    Returns
    -------
    ndarray or LabelledTensor
        A floating-point array; for a ``.npy`` file above 256 MiB, a read-only memory map. Entries
        that a ``.tns`` file leaves out are zeros. A table gives a `LabelledTensor`, in which entries
        left out are NaN, that is, missing. So do a NetCDF file and a PLS_Toolbox ``dataset`` with axis
        scales, labels or exclusions. Fill values in NetCDF and HDF5 files become NaN.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "counts.tns")
    ...     _ = path.write_text("1 1 1 5.0\\n2 1 3 7.0\\n")
    ...     load_tensor(path).tolist()
    [[[5.0, 0.0, 0.0]], [[0.0, 0.0, 7.0]]]
    """
    file, options = existing_file(path), table_options(header, decimal, thousands)
    known = (*_SINGLE, *_NAMED, *_NETCDF, *_TABLES)
    suffix = next((suffix for suffix in known if file.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"the suffix of {file} names no known format; use one of {', '.join(known)}")
    if suffix in _TABLES:
        from tensorsmooth.io._long import read_long_table

        return read_long_table(file, variable, columns, options)
    for name, value in {
        "columns": columns,
        "header": header,
        "decimal": decimal,
        "thousands": thousands,
    }.items():
        if value is not None:
            raise ValueError(f"{name} is {value!r}, but {file} is not a table; leave it out")
    if variable is not None and suffix in _SINGLE:
        raise ValueError(f"variable is {variable!r}, but {file} holds one array, with no name; leave it out")
    if suffix in _NETCDF:
        from tensorsmooth.io._netcdf import read_netcdf

        return read_netcdf(file, variable)
    array = _read_array(file, suffix, variable)
    return array if isinstance(array, np.memmap | LabelledTensor) else as_floating(array, str(file))


def _read_array(path: Path, suffix: str, variable: str | None) -> np.ndarray | LabelledTensor:
    if suffix == ".npy":
        return read_npy(path)
    if suffix == ".npz":
        return read_npz(path, variable)
    if suffix in _SINGLE:
        return read_tns(path)
    if suffix == ".mat":
        from tensorsmooth.io._matlab import read_matlab

        return read_matlab(path, variable)
    from tensorsmooth.io._hdf5 import read_hdf5

    return read_hdf5(path, variable)
