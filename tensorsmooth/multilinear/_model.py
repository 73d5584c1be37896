"""The CP model Σ wᵢ uᵢ ⊗ vᵢ ⊗ ..., as the pair ``(weights, factors)``."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from tensorsmooth._base.arrays import Array, item_bytes, namespace, to_host
from tensorsmooth._base.checks import as_floating, require_finite
from tensorsmooth._base.memory import require_memory
from tensorsmooth._base.results import Result, plural
from tensorsmooth.multilinear._products import as_factors, column_products


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result, tuple):
    """A sum of rank-one terms. It is the tuple ``(weights, factors)`` that TensorLy's functions take.

    Attributes
    ----------
    weights
        Shape (rank,).
    factors
        One matrix of shape (size, rank) per mode.

    Examples
    --------
    >>> import numpy as np
    >>> Model(np.array([2.0]), [np.ones((1, 1)), np.ones((1, 1)), np.ones((2, 1))]).to_tensor()
    array([[[2., 2.]]])
    """

    weights: Array
    factors: list[Array]

    def __new__(cls, weights: Array, factors: list[Array], *_: Any, **__: Any) -> Self:
        return super().__new__(cls, (weights, factors))

    def __getnewargs__(self) -> tuple[Array, list[Array]]:
        return self.weights, self.factors

    # TensorLy overwrites the items of the list that it unpacks, so it gets a list of its own.
    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, list(self.factors)))

    def __getitem__(self, index: Any) -> Any:
        return (self.weights, list(self.factors))[index]

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    @property
    def rank(self) -> int:
        return int(self.weights.shape[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(factor.shape[0]) for factor in self.factors)

    def to_tensor(self) -> Array:
        """The dense tensor, in the factors' library and precision."""
        first = as_floating(self.factors[0] * self.weights, "the model")
        needed = math.prod(self.shape) * item_bytes(first)
        require_memory(
            needed, f"a tensor of shape {self.shape}", "work with the factors instead", beside=self.weights
        )
        return compose([first, *self.factors[1:]])

    def to_tensorly(self) -> Any:
        """A ``tensorly.cp_tensor.CPTensor`` with copies of the arrays, in TensorLy's back end."""
        import tensorly

        weights, *factors = (tensorly.tensor(to_host(part)) for part in (self.weights, *self.factors))
        return tensorly.cp_tensor.CPTensor((weights, factors))

    def summary(self) -> str:
        return f"Model of {plural(self.rank, 'component')}, shape {' x '.join(map(str, self.shape))}"


def as_model(model: Any, name: str) -> Model:
    """Anyone's ``(weights, factors)``, checked. Weights of None mean ones, as in TensorLy."""
    try:
        weights, factors = model
        factors = list(factors)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} is a {type(model).__name__}; give a pair (weights, factors)") from error
    factors = as_factors(factors, f"the factors of {name}")
    first = factors[0]
    if weights is None:
        weights = namespace(first).ones(first.shape[1], dtype=first.dtype, device=first.device)
    weights = as_floating(weights, f"the weights of {name}")
    if tuple(weights.shape) != (first.shape[1],):
        raise ValueError(
            f"{name} has weights of shape {tuple(weights.shape)} and factors with {first.shape[1]} columns; "
            "give one weight per column"
        )
    for array in (weights, *factors):
        require_finite(array, name)
    return Model(weights, factors)


def balanced_split(shape: Sequence[int]) -> int:
    """The number of leading modes that makes the unfolding nearest to square."""
    return min(range(1, len(shape)), key=lambda cut: math.prod(shape[:cut]) + math.prod(shape[cut:]))


def compose(factors: Sequence[Array]) -> Array:
    """Σᵢ uᵢ ⊗ vᵢ ⊗ ..., as one matrix product of the two halves' Khatri-Rao products."""
    shape = tuple(factor.shape[0] for factor in factors)
    cut = balanced_split(shape)
    matrix = column_products(factors[:cut]) @ column_products(factors[cut:]).mT
    return namespace(matrix).reshape(matrix, shape)
