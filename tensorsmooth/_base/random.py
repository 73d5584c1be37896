"""Random draws. They are made on the host, so a seed gives the same draws on every device."""

from typing import Any, TypeAlias

import numpy as np

from tensorsmooth._base.arrays import Array, is_complex, like

Seed: TypeAlias = Any
"""Whatever `numpy.random.default_rng` takes."""

_SOLVER_STREAM = 0x7E5085


def generator(rng: Seed, name: str = "rng") -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} is {rng!r}; give None, a whole number of at least 0, or a numpy.random.Generator"
        ) from error


def solver_generator(rng: Seed) -> np.random.Generator:
    """A stream that no data seeded with the same `rng` shares, so a random start is never the answer."""
    return np.random.default_rng([_SOLVER_STREAM, int(generator(rng).integers(2**63))])


def normal_like(rng: np.random.Generator, shape: tuple[int, ...], reference: Array) -> Array:
    """Gaussian entries of unit variance, in the library, device and data type of `reference`."""
    draws = rng.standard_normal(shape)
    if is_complex(reference):
        return like((draws + 1j * rng.standard_normal(shape)) / np.sqrt(2), reference)
    return like(draws, reference)
