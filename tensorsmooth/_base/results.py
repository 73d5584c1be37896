"""The one style of result: a frozen, picklable record that prints a short summary."""

from collections.abc import Mapping


class Result:
    """Base of every result. Declare subclasses with ``@dataclass(frozen=True, eq=False, repr=False)``."""

    def summary(self) -> str:
        """A few lines in plain words."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary()


def format_summary(title: str, facts: Mapping[str, object]) -> str:
    """A title over aligned, indented facts. Floats get six digits, and facts that are None are left out."""
    shown = {name: value for name, value in facts.items() if value is not None}
    width = max(map(len, shown), default=0)
    lines = [
        f"  {name:<{width}}  {f'{value:.6g}' if isinstance(value, float) else value}"
        for name, value in shown.items()
    ]
    return "\n".join([title, *lines])


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
