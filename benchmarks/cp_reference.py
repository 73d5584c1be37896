"""What counts as right: a least-squares fit started from the true factors.

Two solvers make it, and the lower residual counts. One is the package's own refiner. The other is written
here from NumPy alone, so that a fault in the refiner cannot lower the bar.
"""

from typing import NamedTuple

import numpy as np

import tensorsmooth as ts
from tensorsmooth._base.budget import budgeted
from tensorsmooth.cp._prepare import prepare
from tensorsmooth.cp._refine import refine


class Reference(NamedTuple):
    error: float
    """Against the truth."""
    residual: float
    """Relative to the tensor's norm, over the entries that are not NaN."""


def fit_from_truth(tensor, truth, *, symmetric=False, nonnegative=False) -> Reference:
    tensor = np.asarray(tensor, np.promote_types(tensor.dtype, float))
    models = [refined(tensor, truth, symmetric, nonnegative)]
    # Coordinate descent would untie the modes, so there the truth itself is the second opinion.
    models.append(truth if symmetric else coordinate_descent(tensor, truth, nonnegative))
    best = min(models, key=lambda model: relative_residual(tensor, model))
    return Reference(ts.match(truth, best).max_error, relative_residual(tensor, best))


def refined(tensor, model, symmetric, nonnegative) -> ts.Model:
    """The package's refiner alone, with no search around it."""
    problem = prepare(tensor, np.random.default_rng(0), symmetric=symmetric, nonnegative=nonnegative)
    with budgeted("reference", None, False) as budget:
        return refine(problem, model, budget, tolerance=1e-10, max_steps=200).model


def relative_residual(tensor, model) -> float:
    residual = tensor - ts.Model(*model).to_tensor()
    return float(np.sqrt(np.nansum(abs(residual) ** 2) / np.nansum(abs(tensor) ** 2)))


def coordinate_descent(tensor, start, nonnegative: bool, sweeps: int = 15) -> ts.Model:
    """Alternating least squares, a column at a time under bounds, with NaN filled from the model."""
    factors = [start.factors[0] * start.weights, *(factor.copy() for factor in start.factors[1:])]
    ones, missing = np.ones(start.rank), np.isnan(tensor)
    for _ in range(sweeps):
        filled = np.where(missing, ts.Model(ones, factors).to_tensor(), tensor) if missing.any() else tensor
        for mode, factor in enumerate(factors):
            others = factors[:mode] + factors[mode + 1 :]
            normal = np.prod([other.T @ other.conj() for other in others], axis=0)
            products = np.moveaxis(filled, mode, 0).reshape(len(factor), -1) @ ts.khatri_rao(*others).conj()
            if not nonnegative:
                factor[:] = np.linalg.lstsq(normal.T, products.T)[0].T
                continue
            for term in np.flatnonzero(normal.diagonal()):
                step = (products[:, term] - factor @ normal[:, term]) / normal[term, term]
                factor[:, term] = np.maximum(factor[:, term] + step, 0)
    return ts.Model(ones, factors)
