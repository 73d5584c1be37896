"""New slices under a fitted model. With the other factors fixed, each is a small convex problem."""

import sys
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensorsmooth._base.arrays import Array, full_precision, is_complex, like, to_host
from tensorsmooth._base.checks import as_floating
from tensorsmooth._base.names import named
from tensorsmooth._base.random import solver_generator
from tensorsmooth._base.results import plural
from tensorsmooth.cp._data import Counts, Dense, Weighted
from tensorsmooth.cp._outliers import ROUNDS, clipped, distances, huber_fit, without
from tensorsmooth.cp._prepare import prepare
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._read import is_sparse
from tensorsmooth.multilinear._labelled import Label, aligned
from tensorsmooth.multilinear._model import Model

if TYPE_CHECKING:
    from tensorsmooth.cp._result import Decomposition

_SINGULAR = 1e-11
"""A normal matrix with a unit diagonal is singular along eigenvalues below this."""
_NEWTON_STEPS, _SETTLED = 100, 1e-10
_TOWARDS_BOUND = 0.9
"""Scores of counts go this share of the way to Newton's step, so no count is left with a rate of 0."""
_DUST = 1e-11
"""A fitted loading below this stands for 0."""


class Projection(NamedTuple):
    problem: Problem
    model: Model
    """Of the new slices, in the problem's scale. Its weights are 1."""
    scores: np.ndarray
    """In the caller's scale, and NaN where the entries do not determine them."""
    labels: tuple[Label, ...] | None


@full_precision()
def project(
    result: "Decomposition", new: Any, mode: int, sigma: Any, *, judges_residuals: bool = False
) -> Projection:
    values, labels = aligned(new, result.labels, "new", free=mode)
    problem = _problem(result, values, mode, _sigma(result, mode, sigma, judges_residuals))
    prototype, rank = problem.data.prototype, result.rank
    is_bounded = result.nonnegative is True or mode in (result.nonnegative or ())
    factors = [like(to_host(factor), prototype) for factor in result.factors]
    if result.loss == "poisson":  # counts where the fitted tensor had none say nothing about the scores
        factors = [factor * like(to_host(factor) > _DUST, factor) for factor in factors]
    factors[mode] = like(np.zeros((problem.shape[mode], rank)), prototype)
    model = Model(like(np.ones(rank), abs(prototype)), factors)

    def fitted(own: Problem, start: Model) -> Model:
        if not (rank and own.data.energy):
            return model
        return _rates(own, model, mode) if own.loss == "poisson" else _stepped(own, start, mode, is_bounded)

    if problem.loss == "robust" and rank and problem.data.energy:
        whole, (model, far) = problem, huber_fit(problem, fitted(clipped(problem), model), fitted)
        for _ in range(ROUNDS):
            problem = without(whole, far.are_outliers)
            model = fitted(problem, model)
            if (far := distances(whole, model)).bear_out(problem.set_aside):
                break
    else:
        model = fitted(problem, model)
    scores = to_host(model.factors[mode]) / problem.data.scale
    if rank and (is_open := np.broadcast_to(_undetermined(problem, model, mode), scores.shape)).any():
        slices = plural(int(is_open.any(axis=1).sum()), "new slice")
        warnings.warn(
            f"the observed entries of {slices} do not determine every score; those are NaN", stacklevel=4
        )
        scores = np.where(is_open, np.nan, scores)
    name = result.labels and list(result.labels)[mode]
    return Projection(problem, model, scores, labels.get(name) if labels and name else None)


def _problem(result: "Decomposition", values: Any, mode: int, sigma: Any) -> Problem:
    order, wanted = len(result.shape), (*result.shape[:mode], *result.shape[mode + 1 :])
    values = (
        sys.modules["scipy.sparse"].coo_array(values) if is_sparse(values) else as_floating(values, "new")
    )
    shape = tuple(values.shape)
    if shape == wanted:
        shape = (*wanted[:mode], 1, *wanted[mode:])
        sigma = np.expand_dims(to_host(sigma), mode) if np.ndim(sigma) == order - 1 else sigma
        values = values.reshape(shape) if is_sparse(values) else values[(*[slice(None)] * mode, None, ...)]
    if len(shape) != order or (*shape[:mode], *shape[mode + 1 :]) != wanted or not shape[mode]:
        pattern = ", ".join("n" if own == mode else str(size) for own, size in enumerate(result.shape))
        raise ValueError(
            f"new has shape {shape}; give the shape ({pattern}) for n slices of mode {mode}, or another mode"
        )
    if is_complex(result.factors[0]):
        values = values + 0j
    elif not is_sparse(values) and is_complex(values):
        raise ValueError("new is complex and the model is real; give real slices")
    return prepare(values, solver_generator(0), sigma=sigma, loss=result.loss, may_lack_slices=True)


def _sigma(result: "Decomposition", mode: int, sigma: Any, judges_residuals: bool) -> Any:
    """The fit's own serves, unless it differs between the slices and within them too.

    One deviation for a whole slice does not change its scores, but its residual is measured in it.
    """
    if judges_residuals and sigma is not None and result.sigma is None:
        raise ValueError("the fit had no sigma, so its residuals are in other units; leave sigma out")
    if sigma is not None or (own := result.sigma) is None:
        return sigma if sigma is None else aligned(sigma, result.labels, "sigma", free=mode)[0]
    if own.shape[mode] == 1:
        return own
    if own.size == own.shape[mode] and not judges_residuals:
        return np.nanmedian(own)
    raise ValueError(
        f"each fitted slice had noise of its own; give that of the new ones as {named('the argument sigma')}"
    )


def _stepped(problem: Problem, model: Model, mode: int, is_bounded: bool, share: float = 1.0) -> Model:
    """After this `share` of Newton's step for every row, which for squared loss is the whole answer."""
    rows = to_host(model.factors[mode])
    descent = to_host(problem.data.residual_products(model, model.factors)[0][mode])
    normals, scales = _unit_normals(problem.data.row_normals(model, mode))
    normals = normals + _SINGULAR / 100 * np.eye(model.rank)
    targets = descent / scales + _times(normals, rows * scales)
    best = (_nonnegative_solutions if is_bounded else _solutions)(normals, targets) / scales
    factors = list(model.factors)
    factors[mode] = like(rows + share * (best - rows), factors[mode])
    return Model(model.weights, factors)


def _rates(problem: Problem, model: Model, mode: int) -> Model:
    """Projected Newton steps for counts. Each follows a step of expectation maximisation."""
    data, factors = problem.data, list(model.factors)
    assert isinstance(data, Counts)
    totals, factors[mode] = data.cells.totals(factors, mode) + 1e-100, factors[mode] + 1
    for _ in range(_NEWTON_STEPS):
        before = to_host(factors[mode])
        factors[mode] = factors[mode] * data.cells.contract(data.ratios(factors), factors, mode) / totals
        factors = _stepped(problem, Model(model.weights, factors), mode, True, _TOWARDS_BOUND).factors
        if np.all(np.abs(to_host(factors[mode]) - before) <= _SETTLED * before.max(axis=1, keepdims=True)):
            break
    return Model(model.weights, factors)


def _undetermined(problem: Problem, model: Model, mode: int) -> np.ndarray:
    """The scores that can move without changing any observed entry."""
    data = problem.data
    plain = (
        Dense(data.tensor, 0.0)
        if data.observed is None
        else Weighted(data.tensor, 0.0, observed=data.observed)
    )
    values, vectors = np.linalg.eigh(_unit_normals(plain.row_normals(model, mode))[0])
    return np.sum(np.abs(vectors) ** 2 * (values < _SINGULAR)[:, None, :], axis=2) > 1e-6


def _unit_normals(normals: Array) -> tuple[np.ndarray, np.ndarray]:
    """The matrices scaled to a diagonal of ones, and the roots of their diagonals."""
    normals = to_host(normals)
    scales = np.sqrt(np.diagonal(normals, axis1=1, axis2=2).real)
    scales = np.maximum(scales, 1e-20 * scales.max()) + 1e-150
    return normals / scales[:, None, :] / scales[:, :, None], scales


def _times(matrices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows @ matrices[0].T if len(matrices) == 1 else (matrices @ rows[..., None])[..., 0]


def _solutions(normals: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if len(normals) == 1:
        return np.linalg.solve(normals[0], targets.T).T
    return np.linalg.solve(normals, targets[..., None])[..., 0]


def _nonnegative_solutions(normals: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """All rows at once, by block principal pivoting (Júdice and Pires, Comput. Oper. Res. 21, 1994)."""
    count, rank = targets.shape
    normals, solutions = np.broadcast_to(normals, (count, rank, rank)), np.zeros_like(targets)
    rows, is_free, fewest = np.arange(count), targets > 0, np.full(count, rank + 1)
    for _ in range(20 * rank):
        own, target = normals[rows], targets[rows]
        kept = own * (is_free[:, None, :] & is_free[:, :, None]) + np.eye(rank) * ~is_free[:, None, :]
        solutions[rows] = solution = np.linalg.solve(kept, (target * is_free)[..., None])[..., 0]
        rounding = 1e-13 * np.abs(target * is_free).max(axis=1, keepdims=True)
        is_wrong = np.where(is_free, solution < 0, _times(own, solution) < target - rounding)
        wrongs = is_wrong.sum(axis=1)
        # All wrong entries change sides while their number falls. Otherwise only the last does, which ends.
        is_free ^= is_wrong & ((wrongs < fewest)[:, None] | (is_wrong.cumsum(axis=1) == wrongs[:, None]))
        rows, is_free, fewest = rows[wrongs > 0], is_free[wrongs > 0], np.minimum(fewest, wrongs)[wrongs > 0]
        if not rows.size:
            break
    return np.maximum(solutions, 0)
