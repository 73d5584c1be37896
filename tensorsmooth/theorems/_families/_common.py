"""Kinds of check that several families use."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tensorsmooth.theorems._check import Check, at_least, equal
from tensorsmooth.theorems._estimates import probability

Rng: TypeAlias = np.random.Generator
Counts: TypeAlias = tuple[int, ...]
Scales: TypeAlias = tuple[float, ...]

ROUNDING = 1e-9


def vanishes(label: str, errors: ArrayLike) -> Check:
    """The check that every error is zero, up to rounding."""
    return equal(label, float(np.abs(errors).max()), 0, tolerance=ROUNDING)


def never(label: str, exceptions: Iterable[object]) -> Check:
    """The check that none of the `exceptions` is true."""
    return equal(label, sum(map(bool, exceptions)), 0)


def almost_surely(label: str, successes: Iterable[object]) -> Check:
    """An event of probability 1, with room for rounding. A pass shows a probability of at least 0.95."""
    return at_least(label, probability([bool(success) for success in successes]), 0.999, resolution=0.049)
