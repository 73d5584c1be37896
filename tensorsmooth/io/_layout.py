"""Finding a table in the first lines of a text file: its separator, its header and its columns of numbers."""

import csv
from dataclasses import dataclass
from pathlib import Path

import clevercsv

from tensorsmooth.io._header import Rows, find_header
from tensorsmooth.io._notation import DECIMAL_COMMA, MAYBE_THOUSANDS, NUMBER, TableOptions, ungrouped
from tensorsmooth.io._source import parsing

_DIALECT_LINES = 20
_DIALECT_CHARACTERS = 2000


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal_comma: bool  # True if the user or the first lines say so; later lines may still show it
    header: list[str] | None
    skipped_lines: int  # the header and all above it
    width: int  # at least the number of cells in any of the first lines


def find_layout(path: Path, lines: list[str], options: TableOptions) -> Layout:
    """The layout of the table whose first lines are `lines`."""
    with parsing(path, "a table"):
        separator = _find_separator(lines)
        rows = _split(lines, separator)
    if not rows:
        raise ValueError(f"{path} holds no table, only empty rows; save it again")
    header_line, skipped = find_header(path, rows, options.header)
    if separator == " ":
        width = max(map(len, rows.values()))
    else:
        width = 1 + max(line.count(separator) for line in lines[max(skipped - 1, 0) :])
    cells = [cell for row in list(rows.values())[-_DIALECT_LINES:] for cell in row]
    is_proved = separator != "," and _proves_decimal_comma(cells)
    decimal_comma = options.decimal == "," if options.decimal else is_proved
    return Layout(separator, decimal_comma, rows[header_line] if header_line else None, skipped, width)


def _find_separator(lines: list[str]) -> str:
    """The separator, detected from the later lines so that a title cannot mislead."""
    filled = [line.strip(" \n") for line in lines if line.strip(",;| \t\n")]
    sample = "\n".join(line[:_DIALECT_CHARACTERS] for line in filled[len(filled) // 2 :][-_DIALECT_LINES:])
    # Spaces separate cells only where nothing else does.
    for marks, text in ((",;\t|", ungrouped(sample)), (" ", sample)):
        dialect = clevercsv.Detector().detect(text, delimiters=list(marks))
        if dialect is not None and dialect.delimiter:
            return str(dialect.delimiter)
    return ","


def _proves_decimal_comma(cells: list[str]) -> bool:
    has_comma = any(DECIMAL_COMMA.fullmatch(cell) and not MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
    return has_comma and not any("." in cell and NUMBER.fullmatch(cell) and "," not in cell for cell in cells)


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
