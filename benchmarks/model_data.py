"""Planted counts, outliers and sparse tensors, for rows P1 to P4."""

import numpy as np
from scipy.sparse import coo_array

import tensorsmooth as ts


def counts(shape, rank, mean, seed):
    """Poisson counts with this mean, from skewed non-negative factors, and the model of their rates."""
    rng = np.random.default_rng([seed, 8])
    factors = [rng.gamma(0.5, 1, (size, rank)) for size in shape]
    weights = np.ones(rank) * mean / ts.Model(np.ones(rank), factors).to_tensor().mean()
    truth = ts.Model(weights, factors)
    return rng.poisson(truth.to_tensor()).astype(float), truth


def spoilt(tensor, seed):
    """With 1% of the entries replaced by 50 times the root mean square, of either sign."""
    rng = np.random.default_rng([seed, 9])
    heights = 50 * np.sqrt(np.mean(tensor**2)) * rng.choice([-1, 1], tensor.shape)
    return np.where(rng.random(tensor.shape) < 0.01, heights, tensor)


def events(shape, rank, count, seed, concentration=0.05):
    """A sparse tensor of `count` events. Each picks a component, and then one index per mode from it.

    A component favours about the share `concentration` of each mode's indices.
    """
    rng = np.random.default_rng([seed, 10])
    sizes = rng.multinomial(count, rng.dirichlet(np.full(rank, 10)))
    factors = [rng.dirichlet(np.full(size, concentration), rank).T for size in shape]
    indices = [
        np.concatenate([rng.choice(len(f), n, p=f[:, term]) for term, n in enumerate(sizes)]) for f in factors
    ]
    cells, values = np.unique(np.ravel_multi_index(indices, shape), return_counts=True)
    coordinates = tuple(index.astype(np.int32) for index in np.unravel_index(cells, shape))
    return coo_array((values.astype(float), coordinates), shape=shape), ts.Model(sizes * 1.0, factors)
