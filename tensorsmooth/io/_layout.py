"""Finding a table in the first lines of a text file: its separator, its header and its columns of numbers."""

import csv
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

import clevercsv
import numpy as np

from tensorsmooth.io._source import parsing

MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null")
"""The spellings of an absent number, in lower case."""

DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+(?:[eE][-+]?\d+)?")
THOUSANDS_COMMA = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_SPACED_THOUSANDS = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(?:[ \xa0\u202f]\d{3})+(?!\d)")

_DIALECT_LINES = 20
_DIALECT_CHARACTERS = 2000
# Wider than what float() takes, so that "1,5", "$3" and "2 kg" are read or refused, never skipped as text.
_MEANT_AS_NUMBER = re.compile(r"[-+−$€£<>(\s]*([.,]?\d|inf(inity)?$)", re.IGNORECASE)
_DATE_OR_TIME = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d\d?:\d\d")
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,\s]*(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)

Rows = dict[int, list[str]]
"""The cells of the rows that are not empty, by line number, without empty cells at the end."""


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal_comma: bool  # whether the first lines prove it; later ones still may
    header: list[str] | None
    skipped_lines: int  # the header and all above it
    width: int  # at least the number of cells in any of the first lines


def find_layout(path: Path, lines: list[str]) -> Layout:
    """The layout of the table whose first lines are `lines`."""
    with parsing(path, "a table"):
        separator = _find_separator(lines)
        rows = _split(lines, separator)
    if not rows:
        raise ValueError(f"{path} holds no table, only empty rows; save it again")
    header_line, skipped = _find_header(path, rows)
    if separator == " ":
        width = max(map(len, rows.values()))
    else:
        width = 1 + max(line.count(separator) for line in lines[max(skipped - 1, 0) :])
    cells = [cell for row in list(rows.values())[-_DIALECT_LINES:] for cell in row]
    decimal_comma = separator != "," and _proves_decimal_comma(cells)
    return Layout(separator, decimal_comma, rows[header_line] if header_line else None, skipped, width)


def is_meant_as_number(cell: str) -> bool:
    return _MEANT_AS_NUMBER.match(cell) is not None and not _DATE_OR_TIME.match(cell)


def ungrouped(text: str) -> str:
    """The text without the spaces between thousands, as in 1 065,5."""
    return _SPACED_THOUSANDS.sub(lambda number: "".join(number[0].split()), text)


def _find_separator(lines: list[str]) -> str:
    """Detected on the last lines given, which are clear of any title."""
    filled = [line.strip(" \n") for line in lines if line.strip(",;| \t\n")]
    sample = "\n".join(line[:_DIALECT_CHARACTERS] for line in filled[len(filled) // 2 :][-_DIALECT_LINES:])
    # Spaces separate cells only where nothing else does.
    for marks, text in ((",;\t|", ungrouped(sample)), (" ", sample)):
        dialect = clevercsv.Detector().detect(text, delimiters=list(marks))
        if dialect is not None and dialect.delimiter:
            return str(dialect.delimiter)
    return ","


def _proves_decimal_comma(cells: list[str]) -> bool:
    has_comma = any(DECIMAL_COMMA.fullmatch(cell) and not THOUSANDS_COMMA.fullmatch(cell) for cell in cells)
    return has_comma and not any(
        "." in cell and _NUMBER.fullmatch(cell) and "," not in cell for cell in cells
    )


def _split(lines: list[str], separator: str) -> Rows:
    # numpy.savetxt writes its header behind a "#".
    reader = csv.reader(
        (line.removeprefix("# ") for line in lines), delimiter=separator, skipinitialspace=True
    )
    rows = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows[reader.line_num] = cells
    return rows


def _find_header(path: Path, rows: Rows) -> tuple[int | None, int]:
    """The header's line, if there is one, and the number of lines above the data."""
    body = list(rows.values())[len(rows) // 2 :]
    width = mode(map(len, reversed(body)))
    numeric = _columns_of(_NUMBER.fullmatch, body, width) or _columns_of(is_meant_as_number, body, width)
    if not numeric:
        raise ValueError(f"{path} has no column of numbers; give a table with one record in each row")

    def count(line: int) -> tuple[int, int]:
        """How many numbers and how many words the line has where numbers belong."""
        cells = [rows[line][column] for column in numeric if column < len(rows[line])]
        numbers = sum(_NUMBER.fullmatch(cell) is not None for cell in cells)
        return numbers, sum(cell.lower() not in MISSING for cell in cells) - numbers

    used = len({column for cells in body for column, cell in enumerate(cells[:width]) if cell})
    full = [
        line
        for line, cells in rows.items()
        if sum(map(bool, cells)) >= used - 1 and len(cells) >= min(width, 2)
    ]
    first_data = next((line for line in full if count(line)[0] and not count(line)[1]), max(rows) + 1)
    headers = [line for line in full if line < first_data and count(line)[1] > count(line)[0]]
    if first_data > max(rows) and headers:  # numbers that no row spells plainly; reading them says why
        return headers[0], headers[0]
    if headers:
        _refuse_second_header(path, rows, headers)
        return headers[-1], headers[-1]
    if first_data in rows and _names_are_numbers(rows, first_data, numeric):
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


def _refuse_second_header(path: Path, rows: Rows, headers: list[int]) -> None:
    """The lower of two adjacent headers may be units, names or a damaged record, so neither is guessed."""
    line = headers[-1]
    if line - 1 in headers and len(rows[line - 1]) == len(rows[line]) and all(rows[line - 1][1:]):
        raise ValueError(
            f"{path} has words where numbers belong on both line {line - 1} and line {line} "
            f"({', '.join(rows[line])[:60]}); keep one header row, and delete any row of units or groups"
        )


def _names_are_numbers(rows: Rows, line: int, numeric: list[int]) -> bool:
    """Whether a line is pandas' 0, 1, 2 or a run of wavelengths or years, above columns of fractions."""
    columns = [column for column in numeric if column < len(rows[line]) and rows[line][column]]
    names = [rows[line][column] for column in columns]
    if len(names) < 2 or not all(re.fullmatch(r"[0-9]{1,9}", name) for name in names):
        return False
    steps = set(np.diff([int(name) for name in names]).tolist())
    is_run = len(steps) == 1 and 0 not in steps and (len(names) >= 4 or names[:2] == ["0", "1"])
    below = [cells for number, cells in rows.items() if number > line]
    return is_run and all(
        any(re.search(r"[.,]\d", cells[column]) for cells in below if column < len(cells))
        for column in columns
    )


def _title_end(rows: Rows, width: int) -> int:
    """The last line of the words above a table that has no header, or 0."""
    end = 0
    for line, cells in rows.items():
        # One word directly above "1,5" may equally be the header of a column with decimal commas.
        stands_apart = width > 2 or line + 1 not in rows
        if len(cells) > 1 or _NUMBER.fullmatch(cells[0]) or not stands_apart:
            break
        end = line
    return end
