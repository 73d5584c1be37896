"""Tables of samples, one in each row."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tensorsmooth._base.checks import as_floating
from tensorsmooth._base.files import PathLike
from tensorsmooth._base.results import Result, format_summary, plural
from tensorsmooth.io._columns import Columns, find_columns
from tensorsmooth.io._notation import TableOptions, table_options
from tensorsmooth.io._npy import read_npy
from tensorsmooth.io._source import existing_file

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True, eq=False, repr=False)
class Table(Result):
    """Samples read from a file. `numpy.asarray` gives the values.

    Attributes
    ----------
    values : ndarray, shape (n, d)
        One sample in each row.
    columns : tuple of str
        The names of the d columns; ``"column 3"`` where the file gives none.
    """

    values: np.ndarray
    columns: tuple[str, ...]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def summary(self) -> str:
        return format_summary(
            f"Table of {plural(len(self.values), 'row')}", {"columns": ", ".join(self.columns)}
        )


def read_table(
    path: PathLike,
    *,
    columns: Columns = None,
    header: int | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
) -> Table:
    """Read samples from a text table or a ``.npy`` matrix.

    The separator, the decimal mark and the header are found from the file; a title and empty rows
    are passed over. Where two readings are possible, the error names the option that settles it.
    A cell that is empty or is not a number is an error that names its line.

    Parameters
    ----------
    path : str or path
        A ``.npy`` file, or UTF-8 text under any other suffix.
    columns : sequence of str or int, or str, optional
        Names in any letter case, numbers counted from 1, or ranges such as ``"2-5"``; one string may
        list several, with commas between. By default all columns of numbers, with a warning that
        names the others.
    header : int or bool, optional
        The line that holds the names of the columns, counted from 1; True for the top row of the table, and
        0 or False for none.
    decimal, thousands : str, optional
        The decimal mark, ``"."`` or ``","``, and the mark between thousands, which may also be ``" "`` or
        ``"'"``. A point or a comma in one role leaves the other mark for the other role.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "samples.csv")
    ...     _ = path.write_text("Field notes\\n\\nId;Mass\\n1;2,5\\n2;0,75\\n")
    ...     read_table(path, columns=["mass"]).values.tolist()
    [[2.5], [0.75]]
    """
    file, options = existing_file(path), table_options(header, decimal, thousands)
    return _from_npy(file, columns) if file.suffix.lower() == ".npy" else _from_text(file, columns, options)


def _from_npy(path: Path, columns: Columns) -> Table:
    values = as_floating(read_npy(path), str(path))
    if values.ndim not in (1, 2) or values.size == 0 or values.dtype.kind == "c":
        raise ValueError(
            f"{path} holds a {values.dtype} array of shape {values.shape}; "
            "give a real matrix with one sample in each row"
        )
    values = values.reshape(len(values), -1)
    if columns is None:
        chosen = list(range(values.shape[1]))
    else:
        chosen = find_columns(path, [""] * values.shape[1], columns)
        values = values[:, chosen]
    return Table(values, tuple(f"column {column + 1}" for column in chosen))


def _from_text(path: Path, columns: Columns, options: TableOptions) -> Table:
    from tensorsmooth.io._sheet import read_sheet

    sheet = read_sheet(path, options)
    if columns is None:
        content = sheet.content_columns()
        chosen = [column for column in content if sheet.is_numeric(column)]
        if not chosen:
            raise ValueError(f"{path} has no column of numbers; give a table with one sample in each row")
        if others := [sheet.title(column) for column in content if column not in chosen]:
            warnings.warn(
                f"columns of {path} without numbers are left out: {', '.join(others)}", stacklevel=3
            )
    else:
        chosen = find_columns(path, sheet.names, columns)
    values = sheet.numbers(chosen)
    if not np.isfinite(values).all():
        row, position = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(
            f"{sheet.place(row, chosen[position])} is empty, NaN or infinite; "
            "fill in a number, delete the row, or choose other columns"
        )
    if _is_total(values, sheet.frame):
        raise ValueError(
            f"{path}, line {sheet.frame.index[-1]}, sums up the rows above it; delete it, or if it is a "
            "sample, move it higher"
        )
    return Table(values, tuple(map(sheet.title, chosen)))


def _is_total(values: np.ndarray, frame: Any) -> bool:
    """Whether the last row alone is named as a total or a mean, or equals the columns' sums."""
    for column, cell in frame.iloc[-1].items():
        if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) and (frame[column] == cell).sum() == 1:
            return len(values) > 1
    is_telling = len(values) > 3 and np.count_nonzero(values[-1]) > 1
    return bool(is_telling and np.allclose(values[-1], values[:-1].sum(axis=0), rtol=1e-3, atol=0))
