import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import threadpoolctl
from numpy.polynomial import hermite_e

from tensorsmooth import gmm
from tensorsmooth._base.arrays import to_host

RNG = np.random.default_rng(0)
ROWS, ROW_WEIGHTS = RNG.standard_normal((50, 3)) + 0.5, RNG.integers(0, 4, 50)
WEIGHTS, MEANS = np.array([0.2, 0.3, 0.5]), RNG.standard_normal((3, 2))


def outer_powers(rows, order, weights=None):
    powers = np.ones(len(rows))
    for _ in range(order):
        powers = np.einsum("n...,ni->n...i", powers, rows)
    return np.average(powers, axis=0, weights=weights)


def quadrature(variances):
    """Nodes and weights that integrate polynomials of degree 9 against the mixture exactly."""
    nodes, masses = hermite_e.hermegauss(5)
    grid, masses = np.array(list(itertools.product(nodes, nodes))), np.outer(masses, masses).ravel()
    rows = np.concatenate([mean + np.sqrt(v) * grid for mean, v in zip(MEANS, variances, strict=True)])
    return rows, np.outer(WEIGHTS, masses).ravel()


@pytest.mark.parametrize(
    ("dimension", "order"), [(1, 5), (3, 1), (3, 2), (60, 3), (13, 4), (8, 5), (5, 6), (3, 7)]
)
def test_moment_equals_the_mean_outer_power(dimension, order):
    rows = np.random.default_rng(1).standard_normal((20, dimension))
    np.testing.assert_allclose(gmm.moment(rows, order), outer_powers(rows, order), atol=1e-12)


@pytest.mark.parametrize("order", range(1, 9))
def test_hermite_moment_leaves_the_powers_of_the_means(order):
    rows, masses = quadrature([0.7] * 3)
    found = gmm.hermite_moment(rows, order, variance=0.7, sample_weight=masses)
    np.testing.assert_allclose(found, outer_powers(MEANS, order, WEIGHTS), atol=1e-10)


@pytest.mark.parametrize("order", range(1, 9))
def test_population_moment_equals_quadrature(order):
    rows, masses = quadrature([0.5, 1.0, 2.0])
    found = gmm.population_moment(WEIGHTS, MEANS, order, variance=[0.5, 1.0, 2.0])
    np.testing.assert_allclose(found, outer_powers(rows, order, masses), rtol=1e-10)


@pytest.mark.parametrize("function", [gmm.moment, gmm.hermite_moment])
class TestBothMoments:
    def test_whole_weights_repeat_rows(self, function):
        repeated = function(np.repeat(ROWS, ROW_WEIGHTS, axis=0), 4)
        np.testing.assert_allclose(function(ROWS, 4, sample_weight=ROW_WEIGHTS), repeated, atol=1e-12)

    def test_chunks_merge(self, function):
        parts = [
            function(ROWS[a:b], 3, sample_weight=ROW_WEIGHTS[a:b], packed=True) for a, b in [(0, 7), (7, 50)]
        ]
        merged = pickle.loads(pickle.dumps(sum(parts)))
        assert merged.total_weight == ROW_WEIGHTS.sum()
        assert "order 3 in dimension 3" in repr(merged)
        np.testing.assert_allclose(
            merged.to_dense(), function(ROWS, 3, sample_weight=ROW_WEIGHTS), atol=1e-12
        )
        np.testing.assert_array_equal(merged.to_dense()[tuple(merged.indices.T)], merged.entries)

    @pytest.mark.parametrize("order", [1, 4, 5])
    @pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
    def test_library_and_precision_are_kept(self, function, to_library, order, dtype, tolerance):
        rows = to_library(ROWS.astype(dtype))
        found = function(rows, order, sample_weight=to_library(ROW_WEIGHTS))
        assert (type(found), found.dtype, found.device) == (type(rows), rows.dtype, rows.device)
        expected = function(ROWS, order, sample_weight=ROW_WEIGHTS)
        np.testing.assert_allclose(to_host(found), expected, atol=tolerance)

    def test_too_large_a_moment_is_refused_with_its_size(self, function):
        with pytest.raises(ValueError, match=r"order 5 in dimension 1000 needs about [\d.]+ PB.*packed=True"):
            function(np.zeros((2, 1000)), 5)
        with pytest.raises(ValueError, match="needs about"):
            function(np.zeros((2, 1000)), 5, packed=True)


def test_threads_give_the_same_sum_and_are_handed_back():
    rows, weights = np.random.default_rng(2).standard_normal((30001, 6)), np.arange(30001.0)
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        found = gmm.moment(rows, 3, sample_weight=weights)
        assert threadpoolctl.threadpool_info() == before
    np.testing.assert_allclose(found, outer_powers(rows, 3, weights), atol=1e-12)


def test_memory_does_not_grow_with_the_samples():
    def peak(count):
        rows = np.ones((count, 8))
        tracemalloc.start()
        gmm.moment(rows, 4)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    with threadpoolctl.threadpool_limits(1):
        assert peak(400_000) < 1.2 * peak(20_000)


def test_samples_have_the_population_moments():
    variances = [0.5, 1.0, 2.0]
    rows, labels = gmm.sample(WEIGHTS, MEANS, 200_000, variance=variances, return_labels=True, rng=0)
    np.testing.assert_allclose(np.bincount(labels) / len(rows), WEIGHTS, atol=0.005)
    expected = gmm.population_moment(WEIGHTS, MEANS, 3, variance=variances)
    np.testing.assert_allclose(gmm.moment(rows, 3), expected, atol=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gmm.moment([1.0, 2.0], 2), "one row per sample"),
        (lambda: gmm.moment([[1.0, np.nan]], 2), "NaN"),
        (lambda: gmm.moment([[1e200]], 2), "overflow"),
        (lambda: gmm.moment(np.ma.masked_less(ROWS, 0), 2), "masked"),
        (lambda: gmm.moment([[1j]], 2), "complex"),
        (lambda: gmm.moment(ROWS, 0), "order is 0"),
        (lambda: gmm.moment(ROWS, 10**9), "order is"),
        (lambda: gmm.moment(ROWS, 2, sample_weight=[1.0]), "each of the 50"),
        (lambda: gmm.moment(ROWS, 2, sample_weight=-ROW_WEIGHTS), "negative"),
        (lambda: gmm.moment(ROWS, 2, sample_weight=0 * ROW_WEIGHTS), "zero"),
        (lambda: gmm.hermite_moment(ROWS, 2, variance=-1), "variance is -1"),
        (lambda: gmm.moment(ROWS, 2, packed=True) + gmm.hermite_moment(ROWS, 2, packed=True), "cannot merge"),
        (lambda: gmm.sample([0.5, 0.6, 0.1], MEANS, 5), "sum 1.2"),
        (lambda: gmm.sample([0.5, 0.5], MEANS, 5), "3 rows of means"),
        (lambda: gmm.sample(WEIGHTS, MEANS, 10**13), "needs about"),
        (lambda: gmm.population_moment(WEIGHTS, MEANS, 2, variance=[1, 2]), "variance is"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
