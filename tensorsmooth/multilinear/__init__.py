"""Khatri-Rao products, flattenings, contractions and the ``(weights, factors)`` model."""

from tensorsmooth.multilinear._flatten import flatten, flatten_factors, unflatten, unflatten_factors
from tensorsmooth.multilinear._labelled import LabelledTensor
from tensorsmooth.multilinear._match import Matching, match
from tensorsmooth.multilinear._model import Model
from tensorsmooth.multilinear._products import khatri_rao

__all__ = [
    "LabelledTensor",
    "Matching",
    "Model",
    "flatten",
    "flatten_factors",
    "khatri_rao",
    "match",
    "unflatten",
    "unflatten_factors",
]
