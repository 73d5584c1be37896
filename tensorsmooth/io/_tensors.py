"""Reading a tensor from any supported file."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tensorsmooth._base.checks import as_floating
from tensorsmooth._base.files import PathLike
from tensorsmooth._base.names import named
from tensorsmooth.io._columns import Columns
from tensorsmooth.io._coordinates import ListedEntries, nonzero_entries
from tensorsmooth.io._notation import table_options
from tensorsmooth.io._npy import read_npy, read_npz
from tensorsmooth.io._source import existing_file
from tensorsmooth.io._tns import read_tns
from tensorsmooth.multilinear import LabelledTensor

if TYPE_CHECKING:
    from scipy.sparse import coo_array

_SINGLE = (".npy", ".tns", ".tns.gz")
_NAMED = (".npz", ".mat", ".h5", ".hdf5", ".hdf")
_NETCDF = (".nc", ".nc4", ".cdf")
_TABLES = (".csv", ".tsv", ".txt")


def load_tensor(
    path: PathLike,
    *,
    variable: str | None = None,
    sparse: bool | None = False,
    columns: Columns = None,
    header: int | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
) -> "np.ndarray | LabelledTensor | coo_array":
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
    sparse : bool or None
        True returns the non-zero entries as a SciPy ``coo_array``. A file that lists its entries by their
        coordinates (a sparse ``.tns`` file or a MATLAB ``sptensor``) is then never made dense. A sparse array
        cannot hold labels or missing entries, so a file with either is refused. None returns a sparse array
        only for a file of coordinates with over 2²⁰ cells, over ten cells for each listed entry, and no NaN.
    columns : sequence of str or int, or str, optional
        For a table: the modes in order and then the values, written as for `read_table`.
    header, decimal, thousands : optional
        For a table, as in `read_table`.

    Returns
    -------
    ndarray, LabelledTensor or coo_array
        A floating-point array; for a ``.npy`` file above 256 MiB, a read-only memory map. Entries that a
        ``.tns`` file leaves out are zeros. A table, a NetCDF file and a PLS_Toolbox ``dataset`` with axis
        scales, labels or exclusions give a `LabelledTensor`. Entries that a table leaves out, and fill values
        in NetCDF and HDF5 files, become NaN, which means missing.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "counts.tns")
    ...     _ = path.write_text("1 1 1 5.0\\n2 1 3 7.0\\n")
    ...     load_tensor(path).tolist()
    [[[5.0, 0.0, 0.0]], [[0.0, 0.0, 7.0]]]
    """
    if sparse is not None and not isinstance(sparse, bool | np.bool_):
        raise TypeError(f"sparse is {sparse!r}; give True, False, or None to decide from the file")
    file, options = existing_file(path), table_options(header, decimal, thousands)
    known = (*_SINGLE, *_NAMED, *_NETCDF, *_TABLES)
    suffix = next((suffix for suffix in known if file.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"the suffix of {file} names no known format; use one of {', '.join(known)}")
    if sparse and suffix in (*_TABLES, *_NETCDF):
        raise _labels_lost(file)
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
            raise ValueError(f"{named(name)} is {value!r}, but {file} is not a table; leave it out")
    if variable is not None and suffix in _SINGLE:
        raise ValueError(
            f"{named('variable')} is {variable!r}, but {file} holds one array, with no name; leave it out"
        )
    if suffix in _NETCDF:
        from tensorsmooth.io._netcdf import read_netcdf

        return read_netcdf(file, variable)
    return _as_requested(file, _read_array(file, suffix, variable), sparse)


def _as_requested(
    path: Path, tensor: np.ndarray | LabelledTensor | ListedEntries, sparse: bool | None
) -> "np.ndarray | LabelledTensor | coo_array":
    if isinstance(tensor, ListedEntries):
        is_sparse = tensor.is_better_sparse if sparse is None else sparse
        return tensor.to_sparse() if is_sparse else as_floating(tensor.to_dense(), str(path))
    if isinstance(tensor, LabelledTensor):
        if sparse:
            raise _labels_lost(path)
        return tensor
    array = tensor if isinstance(tensor, np.memmap) else as_floating(tensor, str(path))
    return nonzero_entries(path, array).to_sparse() if sparse else array


def _labels_lost(path: Path) -> ValueError:
    return ValueError(
        f"{path} has labels, which a sparse array would lose; read it with sparse=False (--no-sparse), "
        "or list its entries by number in a .tns file"
    )


def _read_array(path: Path, suffix: str, variable: str | None) -> np.ndarray | LabelledTensor | ListedEntries:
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
