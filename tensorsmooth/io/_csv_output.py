"""Writing a table that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from tensorsmooth._base.files import PathLike, atomic_write

_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _NEGATIVE_NUMBER.fullmatch(str(cell)) else cell


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a UTF-8 table, whole or not at all.

    Numbers keep every digit. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    path : str or path
        The file to write or replace.
    header : sequence of str
        The names of the columns.
    rows : iterable of iterables
        Numbers and text, one iterable per row.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "labels.csv")
    ...     write_csv(path, ["name", "value"], [["=1+1", -0.5]])
    ...     path.read_text().splitlines()
    ['name,value', "'=1+1,-0.5"]
    """
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        try:
            writer = csv.writer(text)
            writer.writerow(map(_inert, header))
            writer.writerows(map(_inert, row) for row in rows)
        finally:
            text.detach()  # flushes, and leaves the file for atomic_write to close
