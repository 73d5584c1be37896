"""What a start returns."""

from collections.abc import Callable
from typing import NamedTuple

from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit
from tensorsmooth.multilinear._model import Model


class Detour(NamedTuple):
    """The same problem in coordinates where it is far easier, and the way back from a fit there."""

    problem: Problem
    back: Callable[[Fit], Model]


class Start(NamedTuple):
    name: str
    model: Model
    """Of the problem, or of `detour` if there is one."""
    detour: Detour | None = None
    rivals: tuple[Model, ...] = ()
    """The models from other random starts, which fitted less well."""
    is_independent: bool = True
    """False if it was made from an earlier fit, so that their agreement would show nothing."""
