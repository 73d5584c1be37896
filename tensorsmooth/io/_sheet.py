"""Reading a text table into cells, for both tables of samples and long-format tensors."""

import io
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tensorsmooth.io._header import GIVE_HEADER
from tensorsmooth.io._layout import Layout, find_layout
from tensorsmooth.io._notation import (
    DECIMAL_COMMA,
    GIVE_MARKS,
    MAYBE_THOUSANDS,
    MISSING,
    SPACES,
    TableOptions,
    is_meant_as_number,
    ungrouped,
)
from tensorsmooth.io._source import parsing

_LAYOUT_LINES = 200
# Before version 3.1, pandas' default parser drops digits; from then on it is exact and the option warns.
_EXACT_FLOATS = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}


@dataclass(frozen=True)
class Sheet:
    """A table's cells. The frame's index holds line numbers, and its columns are positions from 0."""

    path: Path
    frame: Any
    names: list[str]  # "" where a column has none
    layout: Layout
    options: TableOptions
    source: str

    @cached_property
    def typed(self) -> Any:
        """The frame with every cell as it was typed."""
        return _read_body(self.path, self.source, self.layout, dtype=object).loc[self.frame.index]

    def title(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def place(self, row: int, column: int) -> str:
        name = f"column {self.names[column]!r}" if self.names[column] else self.title(column)
        return f"{self.path}, line {self.frame.index[row]}, {name}"

    def content_columns(self) -> list[int]:
        """The columns up to the last one in use, without the row numbers that pandas and R write first."""
        last = max(c for c, name in enumerate(self.names) if name or self.frame[c].notna().any())
        is_unnamed = any(self.names) and not self.names[0]
        has_row_names = is_unnamed and self.frame[0].is_unique and not self._has_fractions(0)
        return list(range(int(has_row_names), last + 1))

    def is_numeric(self, column: int) -> bool:
        """Whether at least half of the column's filled cells are meant as numbers."""
        cells = self.frame[column]
        if cells.dtype.kind in "iuf":
            return not np.isnan(cells.to_numpy()).all()
        words = cells.dropna().astype(str)
        words = list(islice((w.strip() for w in words if w.strip().lower() not in MISSING), 1000))
        return 2 * sum(map(is_meant_as_number, words)) >= max(len(words), 1)

    def text(self, column: int) -> Any:
        cells = self.frame[column]
        return cells.astype(str).str.strip().where(cells.notna())

    def numbers(self, columns: list[int], *, is_label: bool = False) -> np.ndarray:
        """The columns as a matrix, with NaN for absent values. Any other text is an error."""
        texts = {c: self.text(c) for c in columns if self.frame[c].dtype.kind not in "iuf"}
        # Between commas, "1,5 200,5" and "1 200 300" may be cells that spaces separate.
        marks = (self.options.thousands or "") + (SPACES if self.layout.separator != "," else "")
        if marks:
            texts = {
                c: text.map(partial(ungrouped, marks=marks), na_action="ignore") for c, text in texts.items()
            }
        decimal_comma = self.layout.decimal_comma
        if not decimal_comma and self.options.decimal is None:
            decimal_comma = self._has_decimal_comma(texts, columns)
        matrix = np.empty((len(self.frame), len(columns)))
        for position, column in enumerate(columns):
            is_text = column in texts
            matrix[:, position] = (
                self._parse(texts[column], column, decimal_comma) if is_text else self.frame[column]
            )
        if not decimal_comma and self.options.decimal is None and not is_label:
            self._refuse_doubtful_points(columns, matrix)
        return matrix

    def _refuse_doubtful_points(self, columns: list[int], matrix: np.ndarray) -> None:
        """Raise an error if every point could separate thousands, as in 1.951 for 1951.

        Files that commas or spaces separate are taken to use decimal points.
        """
        if self.layout.separator in ", ":
            return
        sizes = np.abs(matrix[matrix != np.round(matrix)])
        if ((sizes < 1) | (sizes >= 1000)).any():
            return
        cells = self.typed[columns].stack().dropna().str.strip()
        pointed = cells[cells.str.contains(".", regex=False)]
        if len(pointed) and pointed.str.fullmatch(MAYBE_THOUSANDS).all():
            line, column = pointed.index[0]
            raise ValueError(
                f"{self.place(self.frame.index.get_loc(line), column)} holds {pointed.iloc[0]!r}, where the "
                f"point may mark decimals or thousands; {GIVE_MARKS}"
            )

    def _has_fractions(self, column: int) -> bool:
        cells = self.frame[column]
        return cells.dtype.kind == "f" and bool((cells % 1 > 0).any())

    def _has_decimal_comma(self, texts: dict[int, Any], columns: list[int]) -> bool:
        commas = {c: text[text.str.fullmatch(DECIMAL_COMMA, na=False)] for c, text in texts.items()}
        commas = {column: cells for column, cells in commas.items() if len(cells)}
        if not commas:
            return False
        column, cells = next(iter(commas.items()))
        found = f"{self.place(self.frame.index.get_loc(cells.index[0]), column)} holds {cells.iloc[0]!r}"
        cure = f"use one decimal mark throughout, and {GIVE_MARKS}"
        for other in columns:
            if other in texts:
                has_point = texts[other].str.contains(".", regex=False, na=False).any()
            else:
                has_point = self._has_fractions(other)
            if has_point:
                raise ValueError(
                    f"{found}, but there are numbers with a point in {self.title(other)}; {cure}"
                )
        # Spreadsheets write semicolons between cells when the comma is the decimal mark.
        if self.layout.separator != ";" and all(
            c.str.fullmatch(MAYBE_THOUSANDS).all() for c in commas.values()
        ):
            raise ValueError(f"{found}, where the comma may mark decimals or thousands; {cure}")
        return True

    def _parse(self, text: Any, column: int, decimal_comma: bool) -> np.ndarray:
        plain = text.mask(text.str.lower().isin(MISSING)).fillna("nan").str.replace("−", "-")
        cells = (plain.str.translate(str.maketrans(",.", ".,")) if decimal_comma else plain).tolist()
        numbers = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                numbers[row] = float(cell.replace("_", "?"))  # float() would read 1_2 as 12
            except ValueError:
                if_names = f"; if this row holds names, {GIVE_HEADER}" * (row == 0 and not self.layout.header)
                raise ValueError(
                    f"{self.place(row, column)} holds {text.iloc[row][:60]!r}, which is not a plain number; "
                    f"write it without units, with one decimal mark throughout, or {GIVE_MARKS}{if_names}"
                ) from None
        return numbers


def read_sheet(path: Path, options: TableOptions) -> Sheet:
    """Read a delimited UTF-8 table, leaving out its title and its empty rows."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text; save it as 'CSV UTF-8', or correct its suffix"
        ) from error
    if "\0" in text:  # pandas would silently cut the cell short there
        raise ValueError(f"{path} holds zero bytes, so it is damaged or is not UTF-8 text; save it again")
    layout = find_layout(
        path, [line + "\n" for line in text.split("\n", _LAYOUT_LINES)[:_LAYOUT_LINES]], options
    )
    frame = _read_body(path, text, layout)
    if frame.empty:
        raise ValueError(f"{path} has a header but no rows of data; save it again")
    names = layout.header or []
    sheet = Sheet(path, frame, names + [""] * (frame.shape[1] - len(names)), layout, options, text)
    if '"' in text:
        _refuse_swallowed_rows(sheet)
    if names and (extra := frame.iloc[:, len(names) :].notna().any(axis=1)).any():
        raise ValueError(
            f"{path}, line {extra.idxmax()}, has more cells than the header has names ({len(names)}); "
            "name every column, and put quotes around cells that hold the separator"
        )
    return sheet


def _refuse_swallowed_rows(sheet: Sheet) -> None:
    """Raise an error if a quoted cell seems to hold whole rows, which is what an unclosed quote causes."""
    separator, last = sheet.layout.separator, sheet.content_columns()[-1]
    for column in sheet.frame.select_dtypes(exclude="number"):
        cells = sheet.text(column)
        for line, cell in cells[cells.str.contains("\n", regex=False, na=False)].items():
            if cell.count(separator) >= last:
                raise ValueError(
                    f"{sheet.place(sheet.frame.index.get_loc(line), column)} has a quote that runs over "
                    "several rows; close it or delete it"
                )


def _read_body(path: Path, text: str, layout: Layout, dtype: Any = None) -> Any:
    # Blank lines stand in for the title, so that pandas counts lines as the user's editor does.
    body = text.encode().split(b"\n", layout.skipped_lines)[layout.skipped_lines :]
    with parsing(path, "a table"):
        frame = pd.read_csv(
            io.BytesIO(b"".join([b"\n" * layout.skipped_lines, *body])),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal="," if layout.decimal_comma else ".",
            header=None,
            dtype=dtype,
            index_col=False,
            names=range(layout.width),
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,  # "NA" may be a label
            na_values=[""],
            low_memory=False,
            **_EXACT_FLOATS,
        )
    frame.index += 1
    return frame.dropna(how="all")
