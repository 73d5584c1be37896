"""NumPy's own formats, read without ever unpickling."""

import zipfile
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from tensorsmooth.io._source import parsing
from tensorsmooth.io._stored import Stored, choose, require_room

MAPPED_BYTES = 2**28
_NPZ = "a NumPy .npz file"


def read_npy(path: Path) -> np.ndarray:
    """The array in a .npy file; above `MAPPED_BYTES`, a read-only memory map of it."""
    # Mapping checks the header against the file's length, so a false header allocates nothing.
    with parsing(path, "a NumPy .npy file of numbers"):
        mapped = npy.open_memmap(path, mode="r")
    return mapped if mapped.nbytes > MAPPED_BYTES else np.array(mapped)


def read_npz(path: Path, variable: str | None) -> np.ndarray:
    with parsing(path, _NPZ):
        archive = zipfile.ZipFile(path)
    with archive:
        with parsing(path, _NPZ):
            headers = {name: _header(archive, name) for name in archive.namelist() if name.endswith(".npy")}
        arrays = {
            name.removesuffix(".npy"): Stored(shape, partial(_read_member, path, archive, name))
            for name, (shape, _, dtype) in headers.items()
            if dtype.kind in "biufc"
        }
        chosen = choose(path, arrays, variable)
        require_room(path, chosen.shape)
        return chosen.read()


def _header(archive: zipfile.ZipFile, name: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    with archive.open(name) as member:
        is_first_version = npy.read_magic(member) == (1, 0)
        return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(member)


def _read_member(path: Path, archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with parsing(path, _NPZ), archive.open(name) as member:
        return npy.read_array(member, allow_pickle=False)
