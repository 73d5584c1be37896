"""How a table spells its numbers, and what the user has said about it."""

import re
from dataclasses import dataclass
from typing import Any

from tensorsmooth._base.checks import as_count, require_choice

MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null")
"""The spellings of an absent number, in lower case."""

NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+(?:[eE][-+]?\d+)?")
MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
SPACES = " \xa0\u202f"
GIVE_MARKS = "give decimal (--decimal) or thousands (--thousands)"

# Wider than what float() takes, so that "1,5", "$3" and "2 kg" are read or refused, never skipped as text.
_MEANT_AS_NUMBER = re.compile(r"[-+−$€£<>(\s]*([.,]?\d|inf(inity)?$)", re.IGNORECASE)
_DATE_OR_TIME = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d\d?:\d\d")
_OTHER_MARK: dict[str | None, str] = {".": ",", ",": "."}


@dataclass(frozen=True)
class TableOptions:
    """The options of `read_table`. One that is None is decided from the file."""

    header: int | None = None
    decimal: str | None = None
    thousands: str | None = None


def table_options(header: Any, decimal: Any, thousands: Any) -> TableOptions:
    """Check the options. If the point marks decimals then the comma marks thousands, and the reverse."""
    if not isinstance(header, bool | None):
        header = as_count(header, "header", minimum=0)
    if decimal is not None:
        require_choice(decimal, "decimal", (".", ","))
    if thousands is not None:
        require_choice(thousands, "thousands", (".", ",", " ", "'"))
        if thousands == decimal:
            raise ValueError(f"decimal and thousands are both {decimal!r}; give different marks")
    return TableOptions(header, decimal or _OTHER_MARK.get(thousands), thousands or _OTHER_MARK.get(decimal))


def is_meant_as_number(cell: str) -> bool:
    return _MEANT_AS_NUMBER.match(cell) is not None and not _DATE_OR_TIME.match(cell)


def ungrouped(text: str, marks: str = SPACES) -> str:
    """Remove the marks between thousands, as in 1 065,5. A mark is removed only before three digits."""
    grouped = rf"(?<![\w.,])[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+(?!\d)"
    return re.sub(grouped, lambda number: re.sub(r"\D", "", number[0]), text)
