"""The package's refiner alone, with no search around it."""

import numpy as np

from tensorsmooth.cp._budget import budgeted
from tensorsmooth.cp._problem import prepare
from tensorsmooth.cp._refine import refine


def refined(tensor, model, symmetric, nonnegative):
    problem = prepare(tensor, np.random.default_rng(0), symmetric=symmetric, nonnegative=nonnegative)
    with budgeted("reference", None, False) as budget:
        return refine(problem, model, budget, tolerance=1e-10).model
