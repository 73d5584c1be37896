"""Choosing a table's columns by name or by number."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from tensorsmooth._base.names import named

Columns: TypeAlias = Sequence[str | int] | str | int | None


def find_columns(path: Path, names: list[str], columns: Sequence[str | int] | str | int) -> list[int]:
    """The positions, from 0, of `columns` among `names`."""
    items = [columns] if isinstance(columns, str | int) else list(columns)
    chosen = [position for item in items for position in _find(path, names, str(item).strip())]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"{named('columns')} is {columns!r}; choose at least one column, and none twice")
    return chosen


def _find(path: Path, names: list[str], item: str) -> list[int]:
    exact = [position for position, name in enumerate(names) if name and name == item]
    named = exact or [p for p, name in enumerate(names) if name and name.casefold() == item.casefold()]
    if len(named) > 1:
        numbers = " or ".join(str(position + 1) for position in named)
        raise ValueError(f"{path} has several columns named {item!r}; choose by number: {numbers}")
    if named:
        return named
    if "," in item:
        return [position for part in item.split(",") for position in _find(path, names, part.strip())]
    if span := re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", item):
        first, last = int(span[1]), int(span[2] or span[1])
        if 1 <= first <= last <= len(names):
            return list(range(first - 1, last))
    known = [name for name in names if name]
    by_name = f", or one of {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}" if known else ""
    raise ValueError(f"{path} has no column {item!r}; give a number from 1 to {len(names)}{by_name}")
