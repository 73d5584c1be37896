"""The E step: from a mixture's coefficients to the statistics that they give."""

import functools

import numpy as np

from tensorsmooth.gmm._em.families import Family
from tensorsmooth.gmm._em.features import Features
from tensorsmooth.gmm._samples import Samples

LEAST_EXPONENT = -200.0
"""Log-responsibilities are clipped here. Smaller ones do not matter, and subnormal numbers are slow."""


def relative_densities(
    features: Features, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: the components' weighted densities, their sum, and the log-likelihood.

    The densities are divided by the row's largest, so that they cannot all underflow.
    """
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
    """The E step on all samples: statistics, mean log-likelihood, and the share of rows below `alarm`."""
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
