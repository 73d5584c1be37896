"""The caller's own model as a start."""

import math

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth._base.linalg import inner, norm
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._starts.start import Start
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._model import Model

GIVEN = "the given model"


def given_start(problem: Problem, model: Model) -> Start:
    """The model with its modes tied, at the multiple of itself that fits best."""
    data, name = problem.data, GIVEN
    largest = float(np.abs(to_host(model.weights)).max(initial=0))
    weights, factors = normalised(model.factors, problem.ties, model.weights / (largest or 1))
    if not norm(weights):
        return Start(name, Model(weights, factors))
    weights = weights * (math.sqrt(data.energy) / norm(weights))
    if data.needs_sweeps:  # the first of which finds the multiple
        return Start(name, Model(weights, factors))
    overlap = inner(factors[0] * weights, data.correlations(factors)[0])
    loss = data.residual_products(Model(weights, factors), factors)[1]
    square = loss - data.energy + 2 * overlap  # the model's own, on the entries that count
    return Start(name, Model(weights * (overlap / square if square > 0 else 1.0), factors))
