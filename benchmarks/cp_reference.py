"""What counts as right: the error of a least-squares fit started from the true factors."""

import numpy as np

import tensorsmooth as ts
from tensorsmooth.cp._budget import budgeted
from tensorsmooth.cp._problem import prepare
from tensorsmooth.cp._refine import refine


def fit_from_truth(tensor, truth, *, symmetric=False) -> tuple[float, float]:
    """The reference fit's error against the truth, and its relative residual."""
    problem = prepare(tensor, np.random.default_rng(0), symmetric=symmetric)
    with budgeted("reference", None, False) as budget:
        fit = refine(problem, truth, budget, tolerance=1e-10)
    return ts.match(truth, fit.model).max_error, float(np.sqrt(fit.loss / problem.energy))
