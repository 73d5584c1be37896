"""Finding a table's header. A line that could be either the header or data raises an error."""

import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import mode

import numpy as np

from tensorsmooth._base.names import named
from tensorsmooth.io._notation import MISSING, NUMBER, is_meant_as_number

Rows = dict[int, list[str]]
"""The cells of the rows that are not empty, by line number, without empty cells at the end."""

GIVE_HEADER = "give the header's line with header (--header), or 0 if there is none"


def find_header(path: Path, rows: Rows, given: int | None) -> tuple[int | None, int]:
    """The header's line, if there is one, and the number of lines above the data."""
    body = list(rows.values())[len(rows) // 2 :]
    width = mode(map(len, reversed(body)))
    if given is True:
        given = next(line for line, cells in rows.items() if len(cells) >= width)
    if given is not None:
        if given and given not in rows:
            raise ValueError(
                f"{named('header')} is {given}, but {path} has no row on that line; {GIVE_HEADER}"
            )
        return (given, given) if given else (None, _title_end(rows, width))
    numeric = _columns_of(NUMBER.fullmatch, body, width) or _columns_of(is_meant_as_number, body, width)
    if not numeric:
        raise ValueError(f"{path} has no column of numbers; give a table with one record in each row")

    def count(line: int) -> tuple[int, int]:
        """How many numbers and how many words the line has where numbers belong."""
        cells = [rows[line][column] for column in numeric if column < len(rows[line])]
        numbers = sum(NUMBER.fullmatch(cell) is not None for cell in cells)
        return numbers, sum(cell.lower() not in MISSING for cell in cells) - numbers

    used = len({column for cells in body for column, cell in enumerate(cells[:width]) if cell})
    full = [
        line
        for line, cells in rows.items()
        if sum(map(bool, cells)) >= used - 1 and len(cells) >= min(width, 2)
    ]
    first_data = next((line for line in full if count(line)[0] and not count(line)[1]), max(rows) + 1)
    headers = [line for line in full if line < first_data and count(line)[1] > count(line)[0]]
    if first_data > max(rows) and headers:  # no row is all numbers; the reader will name the bad cell
        return headers[0], headers[0]
    if headers:
        _refuse_rival_header(path, rows, headers, numeric)
        return headers[-1], headers[-1]
    if first_data in rows and _names_are_numbers(path, rows, first_data, numeric):
        warnings.warn(f"line {first_data} of {path} is taken as the names of the columns", stacklevel=2)
        return first_data, first_data
    return None, _title_end(rows, width)


def _columns_of(test: Callable[[str], object], body: list[list[str]], width: int) -> list[int]:
    """The columns in which at least half of the filled cells pass `test`."""
    columns = []
    for column in range(width):
        cells = [row[column] for row in body if column < len(row) and row[column].lower() not in MISSING]
        if 2 * sum(bool(test(cell)) for cell in cells) >= max(len(cells), 1):
            columns.append(column)
    return columns


def _refuse_rival_header(path: Path, rows: Rows, headers: list[int], numeric: list[int]) -> None:
    """Raise an error if the last row of words could be units or a record (n.d., n.d.) instead of names."""
    line = headers[-1]
    shown, names = ", ".join(rows[line])[:60], [cell for c, cell in enumerate(rows[line]) if c in numeric]
    for above, cells in rows.items():
        is_as_wide = above < line and len(cells) == len(rows[line]) and all(cells[1:])
        if is_as_wide and (above == line - 1 or (above in headers and line - 1 in rows)):
            raise ValueError(
                f"{path} may have its header on either of line {above} and line {line} ({shown}); delete any "
                f"row of units or groups, write absent numbers as NA, or {GIVE_HEADER}"
            )
    if len(names) > 1 and len(set(names)) == 1:
        raise ValueError(f"{path}, line {line} ({shown}), may be names or absent numbers; {GIVE_HEADER}")


def _names_are_numbers(path: Path, rows: Rows, line: int, numeric: list[int]) -> bool:
    """Whether the first row of numbers is names: pandas' 0, 1, 2, or wavelengths or years in their order.

    The answer is yes only for evenly spaced whole numbers above columns that hold fractions. Any other sorted
    row that differs clearly from the rows below is ambiguous, and raises an error.
    """
    columns = [column for column in numeric if column < len(rows[line]) and rows[line][column]]
    table = np.array([[_value(cells, c) for c in columns] for at, cells in rows.items() if at >= line])
    table = np.ma.masked_invalid(table)
    names, below, steps = table[0], table[1:], np.diff(table[:2].filled(np.nan))
    if len(below) < 2 or len(names) < 2 or not ((steps[0] > 0).all() or (steps[0] < 0).all()):
        return False
    is_whole, (is_even, is_next_even) = (names % 1 == 0).all(), np.ptp(steps, axis=1) == 0
    has_fractions = (below % 1 != 0).mean(axis=0)
    if (
        is_whole
        and is_even
        and (has_fractions > 0).all()
        and (len(names) > 3 or names[:2].tolist() == [0, 1])
    ):
        return True
    is_run = is_even and not is_next_even and len(names) > (2 if names.min() >= 100 else 4)
    least, most = below.min(axis=0), below.max(axis=0)
    is_apart = len(below) > 2 and (np.maximum(least - names, names - most) > most - least).all()
    if is_run or is_apart or (is_whole and (has_fractions > 0.5).all()):
        raise ValueError(
            f"{path}, line {line} ({', '.join(rows[line])[:60]}), may be names or a record; {GIVE_HEADER}"
        )
    return False


def _value(cells: list[str], column: int) -> float:
    try:
        return float(cells[column].replace(",", ".").replace("−", "-"))
    except (ValueError, IndexError):
        return np.nan


def _title_end(rows: Rows, width: int) -> int:
    """For a table without a header, the last line of its title, or 0 if it has no title."""
    end = 0
    for line, cells in rows.items():
        # One word directly above "1,5" may equally be the header of a column with decimal commas.
        stands_apart = width > 2 or line + 1 not in rows
        if len(cells) > 1 or NUMBER.fullmatch(cells[0]) or not stands_apart:
            break
        end = line
    return end
