"""How far the columns of a matrix, or of a Khatri-Rao product, are from being dependent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tensorsmooth._base.arrays import Array, namespace, to_host
from tensorsmooth._base.results import Result, format_summary, plural
from tensorsmooth.conditioning._inputs import as_finite_factors, real_like
from tensorsmooth.conditioning._measure import Products, require_room, small_sigma_min


@dataclass(frozen=True, eq=False, repr=False)
class Independence(Result):
    """σ_min and the leave-one-out distances of one matrix M with k columns.

    Attributes
    ----------
    sigma_min : scalar
        The k-th singular value.
    distances : array of shape (k,)
        The distance of each column from the span of the others.
    """

    sigma_min: Array
    distances: Array

    @property
    def leave_one_out_distance(self) -> Array:
        """l(M), the least of the distances."""
        return namespace(self.distances).min(self.distances)

    @property
    def bounds(self) -> tuple[Array, Array]:
        """l(M)/√k and l(M), between which σ_min lies."""
        least = self.leave_one_out_distance
        return least / math.sqrt(self.distances.shape[0]), least

    def summary(self) -> str:
        low, high = map(float, self.bounds)
        verdict = "independent" if float(self.sigma_min) > 0 else "dependent"
        return format_summary(
            f"{plural(self.distances.shape[0], 'column')}, {verdict}",
            {
                "sigma_min": float(self.sigma_min),
                "leave-one-out distance": f"{high:.6g}, at column {to_host(self.distances).argmin()}",
                "bounds on sigma_min": f"{low:.6g} to {high:.6g}",
            },
        )


def _factorised(factors: Sequence[Array]) -> Products:
    require_room(factors)
    return Products([factor[None, ...] for factor in factors])


def sigma_min(*matrices: Any) -> Array:
    """The least singular value of a matrix, or of the Khatri-Rao product of several.

    σ_min(M) is the least ‖Mx‖ over unit vectors x. It is 0 for a wide matrix, and where the columns
    are dependent to within rounding. The cost is k²·Σdⱼ + ⅔k³ operations and k² numbers, and only a
    small product is formed; where that would lose digits, a QR factorisation takes over.

    Parameters
    ----------
    *matrices : arrays of shape (dⱼ, k)
        Real or complex, from NumPy or PyTorch.

    Returns
    -------
    scalar
        In the library, device and precision of the input.

    Examples
    --------
    >>> round(float(sigma_min([[3, 0], [0, 4]], [[1, 0], [0, 0.5]])), 9)
    2.0
    """
    factors = as_finite_factors(matrices)
    if math.prod(factor.shape[0] for factor in factors) < factors[0].shape[1]:
        return real_like([0.0], factors[0])[0]
    if (value := small_sigma_min(factors)) is not None:
        return real_like(value, factors[0])[()]
    return real_like(_factorised(factors).sigma_min(), factors[0])[0]


def leave_one_out_distances(*matrices: Any) -> Array:
    """The distance of each column from the span of the others, in a matrix or a Khatri-Rao product.

    A column that is a combination of the others gets 0, and the rest get their true distances even
    then. All k cost as much as one `sigma_min`, and one SVD more where some are 0.

    Parameters
    ----------
    *matrices : arrays of shape (dⱼ, k)

    Returns
    -------
    array of shape (k,)

    Examples
    --------
    >>> leave_one_out_distances([[1, 2, 5], [0, 0, 3]]).round(9)
    array([0., 0., 3.])
    """
    factors = as_finite_factors(matrices)
    return real_like(_factorised(factors).distances()[0], factors[0])


def leave_one_out_distance(*matrices: Any) -> Array:
    """l(M), the least of the `leave_one_out_distances`. It gives l(M)/√k <= σ_min(M) <= l(M).

    Parameters
    ----------
    *matrices : arrays of shape (dⱼ, k)

    Returns
    -------
    scalar

    Examples
    --------
    >>> round(float(leave_one_out_distance([[1, 3], [0, 4]])), 9)
    0.8
    """
    factors = as_finite_factors(matrices)
    return real_like(_factorised(factors).least_distance(), factors[0])[0]


def independence(*matrices: Any) -> Independence:
    """`sigma_min`, all `leave_one_out_distances` and the bounds between them, for the price of one.

    Parameters
    ----------
    *matrices : arrays of shape (dⱼ, k)

    Examples
    --------
    >>> independence([[1, 3], [0, 4]])
    2 columns, independent
      sigma_min               0.794156
      leave-one-out distance  0.8, at column 0
      bounds on sigma_min     0.565685 to 0.8
    """
    factors = as_finite_factors(matrices)
    products = _factorised(factors)
    return Independence(
        real_like(products.sigma_min(), factors[0])[0], real_like(products.distances()[0], factors[0])
    )
