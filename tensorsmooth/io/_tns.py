"""The two text formats that share the suffix .tns: the Tensor Toolbox's, with a header, and FROSTT's."""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from tensorsmooth.io._coordinates import ListedEntries, listed_entries
from tensorsmooth.io._dense import as_whole_numbers, from_factors
from tensorsmooth.io._source import open_text, parsing
from tensorsmooth.io._stored import format_shape

_KIND = "a .tns file"
_Reader = Callable[[Path, Iterator[str]], np.ndarray | ListedEntries]


def read_tns(path: Path) -> np.ndarray | ListedEntries:
    with open_text(path) as file:
        lines = (line for line in file if line.partition("#")[0].strip())
        with parsing(path, _KIND):
            first = next(lines, "").strip()
        if re.fullmatch(r"\d+(\s+\d+)?", first):  # an entry has at least three numbers, so this is a header
            return _with_shape(path, first, lines)
        if not first[:1].isalpha():
            return _frostt(path, _numbers(path, chain([first], lines)))
        readers: dict[str, _Reader] = {
            "tensor": _dense,
            "sptensor": _sparse,
            "ktensor": _factored,
            "matrix": _matrix,
        }
        if first.lower() not in readers:
            raise ValueError(
                f"{path} starts with {first[:40]!r}; a .tns file starts with {', '.join(readers)} "
                "or a line of indices and a value"
            )
        return readers[first.lower()](path, lines)


def _numbers(path: Path, lines: Iterable[str]) -> np.ndarray:
    latest = ""
    with parsing(path, _KIND), warnings.catch_warnings(), suppress(ValueError):
        warnings.filterwarnings("ignore", "loadtxt: input contained no data")  # the callers check the count
        return np.loadtxt(((latest := line) for line in lines), ndmin=2)
    # NumPy's own message counts rows without the header and comments, so the line is quoted instead.
    raise ValueError(
        f"{path} cannot be read at the line {latest.strip()[:60]!r}; give every entry the same count of "
        "plain numbers, with spaces or tabs between them and a point as the decimal mark"
    )


def _exactly(path: Path, lines: Iterable[str], count: int, what: str) -> np.ndarray:
    return _counted(path, _numbers(path, lines), count, what)


def _counted(path: Path, numbers: np.ndarray, count: int, what: str) -> np.ndarray:
    if numbers.size != count:
        raise ValueError(
            f"{path} has {numbers.size} numbers for {what}, where its header calls for {count}; "
            "check that the file is whole and its header right"
        )
    return numbers.ravel()


def _counts(path: Path, lines: Iterator[str], count: int, what: str) -> list[int]:
    return as_whole_numbers(path, _exactly(path, islice(lines, 1), count, what), what).tolist()


def _shape(path: Path, lines: Iterator[str]) -> tuple[int, ...]:
    (order,) = _counts(path, lines, 1, "the order")
    return tuple(_counts(path, lines, order, "the shape"))


def _frostt(path: Path, table: np.ndarray) -> ListedEntries:
    if table.shape[1] < 2:
        raise ValueError(f"{path} has no entries; give each on a line, as its indices and then its value")
    indices = as_whole_numbers(path, table[:, :-1], "an index")
    base = np.minimum(indices.min(axis=0), 1)  # a mode counts from 0 if it uses 0
    return listed_entries(path, indices, table[:, -1], tuple((indices.max(axis=0) - base + 1).tolist()), base)


def _dense(path: Path, lines: Iterator[str]) -> np.ndarray:
    shape = _shape(path, lines)
    return _exactly(path, lines, math.prod(shape), "the entries").reshape(shape, order="F")


def _matrix(path: Path, lines: Iterator[str]) -> np.ndarray:
    """Read a matrix with one row on each line, or else column by column, as MATLAB writes it."""
    shape, rows = _shape(path, lines), list(lines)
    is_laid_out = len(rows) == shape[0]
    return _exactly(path, rows, math.prod(shape), "the entries").reshape(
        shape, order="C" if is_laid_out else "F"
    )


def _with_shape(path: Path, first: str, lines: Iterator[str]) -> ListedEntries:
    """Read coordinates below two header lines: the order with an optional count of entries, and the shape."""
    order, *count = as_whole_numbers(path, _numbers(path, [first])[0], "the order").tolist()
    shape = tuple(_counts(path, lines, order, "the shape"))
    rows = _numbers(path, lines)
    return _entries(path, rows, shape, count[0] if count else len(rows))


def _sparse(path: Path, lines: Iterator[str]) -> ListedEntries:
    shape = _shape(path, lines)
    (count,) = _counts(path, lines, 1, "the number of entries")
    return _entries(path, _numbers(path, lines), shape, count)


def _entries(path: Path, rows: np.ndarray, shape: tuple[int, ...], count: int) -> ListedEntries:
    table = _counted(path, rows, count * (len(shape) + 1), "the entries").reshape(count, len(shape) + 1)
    indices = as_whole_numbers(path, table[:, :-1], "an index")
    return listed_entries(path, indices, table[:, -1], shape, int(indices.min(initial=1)))


def _factored(path: Path, lines: Iterator[str]) -> np.ndarray:
    shape = _shape(path, lines)
    (rank,) = _counts(path, lines, 1, "the rank")
    weights = _exactly(path, islice(lines, 1), rank, "the weights")
    factors = []
    for size in shape:
        with parsing(path, _KIND):
            word = next(lines, "").strip()
        if word != "matrix" or _shape(path, lines) != (size, rank):
            raise ValueError(
                f"{path} lacks the {format_shape((size, rank))} matrix that its header calls for; "
                "check that the file is whole and its header right"
            )
        factors.append(_exactly(path, islice(lines, size), size * rank, "a factor").reshape(size, rank))
    return from_factors(path, weights, factors)
