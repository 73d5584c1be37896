"""NumPy's own formats, read without ever unpickling."""

from pathlib import Path

import numpy as np

from tensorsmooth.io._source import parsing

MAPPED_BYTES = 2**28


def read_npy(path: Path) -> np.ndarray:
    """The array in a .npy file; above `MAPPED_BYTES`, a read-only memory map of it."""
    # Mapping checks the header against the file's length, so a false header allocates nothing.
    with parsing(path, "a NumPy .npy file of numbers"):
        mapped = np.lib.format.open_memmap(path, mode="r")
    return mapped if mapped.nbytes > MAPPED_BYTES else np.array(mapped)
