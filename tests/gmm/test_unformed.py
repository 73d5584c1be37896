"""Moments that are never formed, against formed ones and planted mixtures."""

import numpy as np
import pytest

from benchmarks.rows_gmm import planted
from benchmarks.rows_moments import labelled_error
from tensorsmooth import gmm
from tensorsmooth.gmm._moments import plan as planning
from tensorsmooth.gmm._moments import spherical
from tensorsmooth.gmm._moments.implicit import ImplicitMoment
from tensorsmooth.gmm._moments.sources import as_source

WEIGHTS, MEANS = planted(50, 70, 9, np.random.default_rng(0))
ROWS, LABELS = gmm.sample(WEIGHTS, MEANS, 20_000, return_labels=True, rng=1)


@pytest.mark.parametrize("order", [3, 4, 5])
def test_its_products_are_those_of_the_formed_moment(order):
    rng = np.random.default_rng(order)
    rows = gmm.sample([0.2, 0.3, 0.5], rng.normal(50, 3, (3, 6)), 3000, variance=[1, 2, 3], rng=rng)
    source = as_source(rows, rng.random(3000))
    plan = planning.make_plan(source, 3, None, order)
    weighted = spherical._weighted_variances(source, plan)
    vectors, formed = rng.standard_normal((3, 4)), spherical.noiseless_moment(source, plan, weighted)
    expected = np.einsum("i...,ik->...k", formed, vectors)
    for _ in range(order - 2):
        expected = np.einsum("i...k,ik->...k", expected, vectors)
    found = ImplicitMoment.of(source, plan, weighted).contracted(vectors)
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())


def test_it_is_chosen_by_cost():
    assert planning.make_plan(as_source(ROWS, None), 70, None, None).is_implicit
    assert not planning.make_plan(as_source(ROWS[:, :8], None), 12, None, None).is_implicit


@pytest.mark.parametrize("variance", [None, 1.0])
def test_the_means_are_nearly_as_good_as_the_labelled_ones(variance):
    estimate = gmm.from_moments(ROWS, 70, variance=variance)
    assert estimate.problem is None
    assert gmm.recovery_error(MEANS, estimate.means) < 1.5 * labelled_error(MEANS, ROWS, LABELS)
    np.testing.assert_allclose(estimate.variances, 1, atol=0.02)
    np.testing.assert_allclose(estimate.weights, np.sort(np.bincount(LABELS))[::-1] / len(ROWS), rtol=0.15)


@pytest.mark.parametrize("library", ["torch", "dask.array"])
def test_other_libraries_give_the_same_estimate(library):
    module = pytest.importorskip(library)
    rows = module.asarray(ROWS) if library == "torch" else module.from_array(ROWS, (6000, 50))
    assert gmm.recovery_error(gmm.from_moments(ROWS, 70).means, gmm.from_moments(rows, 70).means) < 0.02


@pytest.mark.parametrize(
    ("components", "options", "message"),
    [
        (60, {}, "further term"),
        (75, {}, "fewer components"),
        (70, {"max_seconds": 1e-9}, "max_seconds"),
    ],
)
def test_a_doubtful_estimate_says_so(components, options, message):
    with pytest.warns(UserWarning, match=message):
        gmm.from_moments(ROWS, components, **options)
