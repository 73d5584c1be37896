"""How a message names an argument: as Python spells it, or on the command line by its flag."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_spellings: ContextVar[Mapping[str, str] | None] = ContextVar("spellings", default=None)


def named(argument: str) -> str:
    """An argument such as ``rank``, or a setting such as ``loss='robust'``, as the caller would write it."""
    return (_spellings.get() or {}).get(argument, argument)


@contextmanager
def spelt_as(spellings: Mapping[str, str]) -> Iterator[None]:
    """Within this block, or the function that this decorates, `named` gives these spellings."""
    token = _spellings.set(spellings)
    try:
        yield
    finally:
        _spellings.reset(token)
