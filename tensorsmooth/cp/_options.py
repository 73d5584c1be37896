"""The options that say which model to fit, checked: constraints, the noise's size, and the loss."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import Array, double, is_complex, like, to_host
from tensorsmooth._base.checks import as_floating, as_host_real, require_choice, require_finite
from tensorsmooth._base.linalg import unit_columns
from tensorsmooth._base.names import named
from tensorsmooth.cp._constraints import FREE, NONNEGATIVE, Constraint
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._labelled import Labels, aligned, mode_number, rows_in_order

LOSSES = ("squared", "poisson", "robust")

_CLASHES = {
    ("complex", "nonnegative=True"): "{1} needs a real tensor, but this one is complex; leave the option out",
    ("complex", "loss='poisson'"): "{1} needs counts, but tensor is complex; leave the option out",
    ("complex", "sparse"): "tensor is sparse and complex; convert it with {dense}",
    ("loss='poisson'", "sigma"): "{0} takes the noise from the counts themselves; leave {1} out",
    ("loss='poisson'", "symmetric"): "{0} cannot tie modes; leave {1} out",
    ("fixed", "symmetric"): "{0} cannot be used with tied modes; leave {1} out",
    ("sparse", "mask"): "a sparse tensor has no missing entries; leave {1} out, or convert it with {dense}",
    ("sparse", "sigma"): "{1} needs a dense tensor; leave it out, or convert tensor with {dense}",
    ("sparse", "loss='robust'"): "{1} needs a dense tensor; leave it out, or convert tensor with {dense}",
}
"""Pairs of options, or of an option and a kind of tensor, that do not go together."""
_DEPENDENT = 1e-7
"""Unit columns with a singular value below this are dependent, as far as their Gram matrix can tell."""


def require_compatible(loss: Any, is_used: Mapping[str, bool]) -> None:
    require_choice(loss, "loss", LOSSES)
    used = {f"loss={loss!r}", *(name for name, flag in is_used.items() if flag)}
    for pair, message in _CLASHES.items():
        if used.issuperset(pair):
            raise ValueError(message.format(*map(named, pair), dense=named("toarray()")))


def nonnegative_modes(nonnegative: Any, order: int, labels: Labels | None) -> set[int]:
    if isinstance(nonnegative, bool | np.bool_):
        return set(range(order * bool(nonnegative)))
    if isinstance(nonnegative, str | Mapping) or not isinstance(nonnegative, Iterable):
        raise TypeError(f"nonnegative is {nonnegative!r}; give True or False, or a list of modes like [1, 2]")
    return {mode_number(mode, order, labels, f"a mode in {named('nonnegative')}") for mode in nonnegative}


def known_columns(
    fixed: Any, shape: tuple[int, ...], labels: Labels | None, rank: int | None, prototype: Array
) -> dict[int, Array]:
    """`fixed`, by mode number, with unit columns in the library of `prototype`."""
    if not isinstance(fixed, Mapping | None):
        raise TypeError(
            f"fixed is a {type(fixed).__name__}; give a dict from modes to matrices, like {{1: spectra}}"
        )
    known = {}
    for key, given in (fixed or {}).items():
        mode, name = mode_number(key, len(shape), labels, "a key of fixed"), named(f"fixed[{key!r}]")
        matrix = double(to_host(as_floating(rows_in_order(given, labels, mode, name), name)))
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if mode in known:
            raise ValueError(f"{named('fixed')} names mode {mode} twice; put its columns in one matrix")
        if matrix.ndim != 2 or len(matrix) != shape[mode] or not matrix.size:
            raise ValueError(
                f"{name} has shape {matrix.shape}; give {shape[mode]} rows, one for each index of that mode, "
                "and one column for each known component"
            )
        if rank is not None and matrix.shape[1] > rank:
            raise ValueError(f"{name} has {matrix.shape[1]} columns, but rank is {rank}; raise the rank")
        if is_complex(matrix) and not is_complex(prototype):
            raise ValueError(f"{name} is complex and tensor is real; convert tensor to a complex type")
        require_finite(matrix, name)
        units = unit_columns(matrix / np.maximum(np.abs(matrix).max(axis=0), 1e-300))
        if np.linalg.matrix_rank(units, tol=_DEPENDENT) < units.shape[1]:
            raise ValueError(
                f"the columns of {name} are linearly dependent, so their amounts cannot be told apart; "
                "remove any that is zero or a mixture of the others"
            )
        known[mode] = like(units, prototype)
    if len(known) == len(shape):
        raise ValueError(
            f"{named('fixed')} names every mode; leave one out, which then takes each component's amounts"
        )
    return known


def as_constraints(
    bounded: set[int], known: dict[int, Array], ties: Groups, loss: str
) -> tuple[Constraint, ...]:
    for group in ties:
        if 0 < len(bounded.intersection(group)) < len(group):
            raise ValueError(
                f"{named('symmetric')} ties the modes {group}; "
                f"name all of them in {named('nonnegative')}, or none"
            )
    for mode, columns in known.items():
        if loss == "poisson" and (to_host(columns) < 0).any():
            raise ValueError(f"fixed[{mode}] has negative entries, which no rate has; set them to 0")
    return tuple(
        Constraint(mode in bounded, known[mode])
        if mode in known
        else NONNEGATIVE
        if mode in bounded
        else FREE
        for mode in range(sum(map(len, ties)))
    )


def as_sigma(sigma: Any, shape: tuple[int, ...], labels: Labels | None, observed: Array | None) -> np.ndarray:
    """A copy with one axis per mode, of length 1 where it does not vary. It is NaN where it is not needed."""
    given = as_host_real(aligned(sigma, labels, "sigma")[0], "sigma")
    sigma = given.reshape((1,) * (len(shape) - given.ndim) + given.shape)
    if sigma.ndim > len(shape) or any(
        own not in (1, size) for own, size in zip(sigma.shape, shape, strict=True)
    ):
        example = (shape[0],) + (1,) * (len(shape) - 1)
        raise ValueError(
            f"{named('sigma')} has shape {given.shape}, which does not broadcast to the tensor's {shape}; "
            f"give one value per entry, or for one value per slice of the first mode, the shape {example}"
        )
    is_valid = np.isfinite(sigma) & (sigma > 0)
    is_faulty = ~is_valid if observed is None or is_valid.all() else ~is_valid & (to_host(observed) != 0)
    if is_faulty.any():
        place = tuple(np.argwhere(is_faulty)[0].tolist())
        raise ValueError(
            f"{named('sigma')} is {np.broadcast_to(sigma, shape)[place]:g} at entry {place}; "
            "give a finite deviation above 0 for every observed entry, and set an entry of tensor to NaN to "
            "leave it out"
        )
    if np.max(sigma, where=is_valid, initial=0) > 1e50 * np.min(sigma, where=is_valid, initial=np.inf):
        raise ValueError(
            f"{named('sigma')} spans over 50 powers of ten; set the noisiest entries of tensor to NaN instead"
        )
    return np.where(is_valid, sigma, np.nan)
