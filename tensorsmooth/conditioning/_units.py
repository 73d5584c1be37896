"""Scaling columns, and whole models, to unit length without overflow or underflow."""

import numpy as np

from tensorsmooth._base.arrays import Array, double, like, namespace, to_host
from tensorsmooth._base.linalg import squared_column_norms
from tensorsmooth.conditioning._inputs import in_common_type
from tensorsmooth.multilinear._model import Model

_SAFE_SQUARE = 1e25


def split_lengths(stack: Array) -> tuple[Array, Array]:
    """The columns scaled to length 1, and the logarithms of their lengths. A zero column stays, with log 0.

    Unlike `unit_columns`, it is right even where the squares of the entries overflow or underflow.
    """
    xp = namespace(stack)
    with np.errstate(over="ignore", invalid="ignore"):
        squares = squared_column_norms(stack)
    log_peaks = 0.0
    if not bool(xp.all((squares > 1 / _SAFE_SQUARE) & (squares < _SAFE_SQUARE))):
        peaks = _one_for_zero(xp.max(xp.abs(stack), axis=-2))
        stack, log_peaks = stack / peaks[..., None, :], xp.log(peaks)
        squares = _one_for_zero(squared_column_norms(stack))
    lengths = xp.sqrt(squares)
    return stack / lengths[..., None, :], xp.log(lengths) + log_peaks


def _one_for_zero(divisors: Array) -> Array:
    xp = namespace(divisors)
    return xp.where(divisors > 0, divisors, xp.ones_like(divisors))


def unit_terms(model: Model, name: str) -> Model:
    """The same terms with unit columns, and weights on the host. A zero vector gives its term weight 0."""
    if len(model.shape) < 3 or 0 in model.shape:
        raise ValueError(f"{name} has shape {model.shape}; give three or more factors, none of them empty")
    factors = [double(factor) for factor in in_common_type(model.factors)]
    weights, units, log_lengths = double(to_host(model.weights)), [], np.zeros(model.rank)
    for factor in factors:
        xp = namespace(factor)
        unit, logs = split_lengths(factor)
        is_zero = to_host(xp.all(unit == 0, axis=0))
        units.append(unit + like(is_zero / np.sqrt(factor.shape[0]), unit))
        weights, log_lengths = weights * ~is_zero, log_lengths + to_host(logs)
    with np.errstate(over="ignore", invalid="ignore"):
        weights = weights * np.exp(log_lengths / 2) * np.exp(log_lengths / 2)
    if not np.isfinite(weights).all():
        raise ValueError(f"the terms of {name} overflow double precision; scale its factors down")
    return Model(weights, units)
