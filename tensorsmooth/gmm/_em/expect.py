"""The E step: from a mixture's coefficients to the statistics that they give."""

import functools

import numpy as np

from tensorsmooth.gmm._em.families import Family
from tensorsmooth.gmm._em.features import Features
from tensorsmooth.gmm._samples import Samples

LEAST_EXPONENT = -200.0
"""Smaller responsibilities are raised to this: they count for nothing, and subnormal numbers are slow."""


def relative_densities(
    features: Features, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each component's weighted density over the row's largest, their sum, and the row's log-likelihood."""
    densities = features.combine(coefficients)
    peaks = densities.max(axis=-2, keepdims=True)
    densities -= peaks
    np.exp(np.maximum(densities, LEAST_EXPONENT, out=densities), out=densities)
    sums = densities.sum(axis=-2, keepdims=True)
    return densities, sums, (np.log(sums) + peaks)[..., 0, :]


def expect(
    features: Features, weights: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The E step: the statistics of weighted rows, and each row's log-likelihood."""
    densities, sums, likelihoods = relative_densities(features, coefficients)
    densities *= weights / sums
    return features.collect(densities), likelihoods


def expect_all(
    samples: Samples, family: Family, coefficients: np.ndarray, alarm: float
) -> tuple[np.ndarray, ...]:
    """One mixture's E step in one pass, and the share of rows whose log-likelihood is below `alarm`."""
    means = samples.average(functools.partial(_chunk_statistics, family, coefficients, alarm), family.width)
    return means[2:].reshape(coefficients.shape), np.full(coefficients.shape[:-2], means[0]), means[1]


def step_all(samples: Samples, family: Family, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    statistics, likelihood, _ = expect_all(samples, family, coefficients, -np.inf)
    return statistics, likelihood


def _chunk_statistics(
    family: Family, coefficients: np.ndarray, alarm: float, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    statistics, likelihoods = expect(
        family.features(rows), weights, coefficients.reshape(coefficients.shape[-2:])
    )
    return np.concatenate([[likelihoods @ weights, weights[likelihoods < alarm].sum()], statistics.ravel()])
