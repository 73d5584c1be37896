"""Long-format tables: one row for each entry, one column for each mode, and the values last."""

import math
import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tensorsmooth.io._columns import Columns, find_columns
from tensorsmooth.io._dense import require_shape
from tensorsmooth.io._notation import TableOptions
from tensorsmooth.io._sheet import Sheet, read_sheet
from tensorsmooth.multilinear import LabelledTensor
from tensorsmooth.multilinear._cells import repeated_cell

_CURE = (
    "name the values with variable (--variable), or the modes and then the values with columns (--columns)"
)


def read_long_table(
    path: Path, variable: str | None, columns: Columns, options: TableOptions
) -> LabelledTensor:
    sheet = read_sheet(path, options)
    listed = sheet.content_columns() if columns is None else find_columns(path, sheet.names, columns)
    if variable is not None:
        value_column = find_columns(path, sheet.names, [variable])[0]
    else:
        value_column = _value_column(sheet, listed) if columns is None else listed[-1]
    modes = [column for column in listed if column != value_column]
    if columns is None:
        modes = _without_annotations(sheet, modes, value_column, is_named=variable is not None)
    if len(modes) < 3:
        raise ValueError(
            f"{path} has only {len(modes)} columns that index its values "
            f"({', '.join(map(sheet.title, modes))}); give one row for each entry, with one column for "
            "each of at least three modes and the values last"
        )
    values = sheet.numbers([value_column])[:, 0]
    if np.isinf(values).any():
        place = sheet.place(int(np.isinf(values).argmax()), value_column)
        raise ValueError(f"{place} is infinite; give a number, or leave it empty to mark it as missing")
    positions, labels = zip(*(_positions_and_labels(sheet, column) for column in modes), strict=True)
    tensor = _fill(sheet, np.column_stack(positions), values, tuple(map(len, labels)))
    return LabelledTensor(tensor, dict(zip(_distinct_titles(sheet, modes), labels, strict=True)))


def _distinct_titles(sheet: Sheet, modes: list[int]) -> list[str]:
    titles = [sheet.title(column) for column in modes]
    return [
        t if titles.count(t) == 1 else f"{t} (column {c + 1})" for c, t in zip(modes, titles, strict=True)
    ]


def _measurements(sheet: Sheet, columns: list[int], key: list[int]) -> list[int]:
    """The columns outside `key` that hold varying numbers."""
    return [c for c in columns if c not in key and sheet.is_numeric(c) and sheet.frame[c].nunique() > 1]


def _value_column(sheet: Sheet, columns: list[int]) -> int:
    """The last column; where that is text, the only column of numbers that is not a mode."""
    if sheet.is_numeric(columns[-1]):
        return columns[-1]
    measured = _measurements(sheet, columns, _key(sheet, columns))
    if len(measured) != 1:
        raise ValueError(
            f"{sheet.path} has no numbers in its last column, {sheet.title(columns[-1])}; {_CURE}"
        )
    return measured[0]


def _without_annotations(sheet: Sheet, modes: list[int], value_column: int, *, is_named: bool) -> list[int]:
    """The modes without notes, identifiers or groups. It is an error if one of those could be the values."""
    key = _key(sheet, modes)
    if not is_named and _cells(sheet, key) > len(sheet.frame):
        # Whole-number values can look like a mode. If so, the last column is a mode that fills the grid.
        wider = _key(sheet, [*modes, value_column])
        if value_column in wider and _cells(sheet, wider) == len(sheet.frame):
            key = wider
    if not is_named and (rivals := _measurements(sheet, modes, key)):
        names = ", ".join(map(sheet.title, [*rivals[:8], value_column]))
        raise ValueError(f"{sheet.path} has several columns that may hold the values ({names}); {_CURE}")
    kept = [column for column in modes if column in key]
    if 3 <= len(kept) < len(modes):
        names = ", ".join(sheet.title(column) for column in modes if column not in key)
        warnings.warn(f"columns of {sheet.path} that are not modes are left out: {names}", stacklevel=4)
    return kept


def _cells(sheet: Sheet, columns: list[int]) -> int:
    return math.prod(sheet.typed[column].nunique(dropna=False) for column in columns)


def _key(sheet: Sheet, columns: list[int]) -> list[int]:
    """The columns that are modes. A column is left out if the others already tell all the rows apart."""
    rows = len(sheet.frame)
    codes = pd.DataFrame({c: pd.factorize(sheet.typed[c], use_na_sentinel=False)[0] for c in columns})
    sizes = {column: int(codes[column].max()) + 1 for column in columns}
    candidates = [column for column in columns if 2 * sizes[column] <= rows + 1]
    key = list(candidates)
    for column in sorted(candidates, key=lambda column: (-sizes[column], -column)):
        rest = [other for other in key if other != column]
        if rest and math.prod(sizes[other] for other in rest) >= rows and not codes.duplicated(rest).any():
            key = rest
    # In a thinly filled grid, rows can all differ by chance. Columns are left out only if the grid is at
    # least half full, or if chance would give over ten equal pairs of rows (it gives rows² / (2 cells)).
    cells = _cells(sheet, key)
    return key if 2 * rows >= cells or rows**2 > 20 * cells else candidates


def _positions_and_labels(sheet: Sheet, column: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's position along one mode. Numbers are put in order, and text keeps the file's order."""
    codes, _ = pd.factorize(sheet.typed[column], use_na_sentinel=False)
    distinct = replace(sheet, frame=sheet.typed[[column]].drop_duplicates())
    texts = distinct.text(column)
    try:
        numbers = distinct.numbers([column], is_label=True)[:, 0]
    except ValueError:
        positions, labels = pd.factorize(texts)
    else:
        texts = pd.Series(map(_number_label, texts, numbers))
        labels = texts[np.argsort(numbers, kind="stable")].dropna().unique()
        positions = pd.Index(labels).get_indexer(texts)
    if (positions < 0).any():
        place = distinct.place(int((positions < 0).argmax()), column)
        raise ValueError(f"{place} has no label; give every row a label in every mode")
    _check_lone_labels(sheet, column, positions[codes], list(labels))
    return positions[codes], tuple(labels)


def _number_label(text: str, number: float) -> str | None:
    """The label as typed, except that 0,5 becomes 0.5, 2.0 becomes 2, and 2.5e+00 becomes 2.5."""
    if math.isnan(number):
        return None
    return (str(number) if re.search(r"[eE][-+]", text) else text.replace(",", ".")).removesuffix(".0")


def _check_lone_labels(sheet: Sheet, column: int, positions: np.ndarray, labels: list[str]) -> None:
    """Report a word that labels only one row as a typing slip: an error among numbers, else a warning."""
    counts = np.bincount(positions)
    is_number = np.isfinite(pd.to_numeric([label.replace(",", ".") for label in labels], errors="coerce"))
    lone = np.flatnonzero((counts == 1) & ~is_number)
    if lone.size and np.median(counts) >= 4:
        place = sheet.place(int((positions == lone[0]).argmax()), column)
        found = f"{place} holds {labels[lone[0]][:60]!r}"
        if is_number.sum() + lone.size == len(labels):
            raise ValueError(f"{found}, where the other labels are numbers; correct it, or delete the row")
        warnings.warn(f"{found}, a label that no other row has; check its spelling", stacklevel=2)


def _fill(sheet: Sheet, indices: np.ndarray, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    require_shape(sheet.path, shape)
    if rows := repeated_cell(indices, shape):
        first, second = sheet.frame.index[list(rows)]
        raise ValueError(
            f"{sheet.path}, lines {first} and {second}, give the same entry; "
            "average the repeats, or number them in a column of their own"
        )
    tensor = np.full(shape, np.nan)
    tensor[tuple(indices.T)] = values
    return tensor
