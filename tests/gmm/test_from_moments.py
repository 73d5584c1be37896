import pickle

import numpy as np
import pytest

from tensorsmooth import gmm
from tensorsmooth._base.statistics import fit_exponent

SPECIAL_MEANS = {
    "sum to zero": [[4, 0, 0], [-2, 4, 1], [-2, -4, -1]],
    "include the origin": [[0, 0, 0], [5, 0, 0], [0, 5, 0]],
    "parallel": [[2, 2, 0], [6, 6, 0], [0, 5, 0]],
    "on a line in space": [[-3, -3, 1], [0, 0, 1], [4, 4, 1]],
    "on a line in the plane": [[-3, -3], [0, 0], [4, 4]],
    "on the axis": [[-5], [0], [4]],
    "four on a line": [[-3, -3, 0, 0], [0, 0, 0, 0], [4, 4, 0, 0], [7, 7, 0, 0]],
}


def planted(dimension, components, seed=0):
    rng = np.random.default_rng(seed)
    weights = np.sort(rng.uniform(1, 4, components))[::-1]
    return weights / weights.sum(), gmm.smoothed_means(dimension, components, separation=4, rho=0.3, rng=rng)


def exact_moments(weights, means, order, **options):
    return [gmm.population_moment(weights, means, each, **options) for each in range(1, order + 1)]


@pytest.mark.parametrize(
    ("dimension", "components", "order"),
    [(10, 10, 3), (10, 11, 3), (20, 4, 3), (6, 12, 4), (10, 50, 5), (3, 18, 7)],
)
def test_exact_moments_give_the_mixture(dimension, components, order):
    weights, means = planted(dimension, components)
    found = gmm.from_moments(
        exact_moments(weights, means, order, packed=True), components, variance=1, order=order
    )
    np.testing.assert_allclose(found.means, means, atol=1e-8, rtol=0)
    np.testing.assert_allclose(found.weights, weights, atol=1e-8, rtol=0)


@pytest.mark.parametrize(("dimension", "components"), [(8, 8), (9, 3), (4, 1)])
def test_unequal_variances_are_found_up_to_the_dimension(dimension, components):
    (weights, means), variances = planted(dimension, components), np.linspace(0.5, 2, components)
    found = gmm.from_moments(exact_moments(weights, means, 3, variance=variances), components)
    np.testing.assert_allclose(found.means, means, atol=1e-8)
    np.testing.assert_allclose(found.variances, variances, atol=1e-8)


@pytest.mark.parametrize(
    ("dimension", "components", "order"), [(6, 7, 3), (6, 11, 4), (6, 25, 5), (10, 50, 4)]
)
def test_a_shared_variance_is_found_beyond_it(dimension, components, order):
    weights, means = planted(dimension, components)
    found = gmm.from_moments(exact_moments(weights, means, 5, variance=1.7), components)
    assert found.order == order
    np.testing.assert_allclose(found.variances, 1.7, atol=1e-8)
    np.testing.assert_allclose(found.means, means, atol=1e-6)


@pytest.mark.parametrize("variance", [1.0, None])
@pytest.mark.parametrize("means", SPECIAL_MEANS.values(), ids=SPECIAL_MEANS)
def test_special_arrangements(means, variance):
    weights = np.full(len(means), 1 / len(means))
    exact = gmm.from_moments(exact_moments(weights, means, 8), len(means), variance=variance)
    assert gmm.recovery_error(means, exact.means) < 1e-7
    rows = gmm.sample(weights, means, 50_000, rng=0)
    assert gmm.recovery_error(means, gmm.from_moments(rows, len(means), variance=variance).means) < 0.2
    assert (
        gmm.recovery_error(means, gmm.MomentGaussianMixture(len(means), variance=variance).fit(rows).means_)
        < 0.1
    )


@pytest.mark.parametrize(
    ("dimension", "components", "known"), [(6, 4, True), (6, 6, False), (6, 12, True), (6, 12, False)]
)
def test_the_error_falls_like_the_root_of_the_samples(dimension, components, known):
    counts = [10_000, 40_000, 160_000]
    table = gmm.error_sweep(
        dimension, components, n_samples=counts, separation=6, known_variance=known, trials=11, rng=0
    )
    assert fit_exponent(table.n_samples, table.error).value == pytest.approx(-0.5, abs=0.1)


def test_a_thousand_dimensions_are_projected_first():
    weights, means = planted(1000, 4)
    found = gmm.from_moments(gmm.sample(weights, 2 * means, 6000, rng=0), 4)
    assert gmm.recovery_error(2 * means, found.means) < 1.5
    np.testing.assert_allclose(found.variances, 1, atol=0.02)


def test_samples_in_any_library_equal_their_streamed_moments(to_library):
    rows = gmm.sample(*planted(4, 3, seed=1), 3000, rng=0)
    streamed = [
        sum(gmm.moment(part, order, packed=True) for part in np.split(rows, 3)) for order in (1, 2, 3)
    ]
    direct, merged = (
        gmm.from_moments(to_library(rows), 3, order=3),
        pickle.loads(pickle.dumps(gmm.from_moments(streamed, 3))),
    )
    np.testing.assert_allclose(direct.means, merged.means, atol=1e-6)
    np.testing.assert_allclose(direct.variances, merged.variances, atol=1e-6)
    assert "3 Gaussians in dimension 4" in repr(merged)


def test_shifts_and_scales_carry_over():
    rows = gmm.sample(*planted(3, 5), 20_000, rng=0)
    plain, moved = gmm.from_moments(rows, 5), gmm.from_moments(1e-5 * rows + 1, 5)
    np.testing.assert_allclose(1e5 * (moved.means - 1), plain.means, atol=1e-4)
    np.testing.assert_allclose(1e10 * moved.variances, plain.variances, atol=1e-4)


def test_a_moment_that_other_mixtures_share_is_flagged():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 10)
    on_a_circle = 4 * np.column_stack([np.cos(angles), np.sin(angles)])
    with pytest.warns(UserWarning, match="not to be trusted"):
        gmm.from_moments(exact_moments(np.full(10, 0.1), on_a_circle, 7), 10, variance=1)


def test_three_means_on_a_line_among_others_need_order_five():
    weights, means = planted(6, 6)
    means[2] = 3 * means[1] - 2 * means[0]
    moments = exact_moments(weights, means, 5)
    with pytest.warns(UserWarning, match="not to be trusted"):
        gmm.from_moments(moments, 6, order=4)
    assert gmm.recovery_error(means, gmm.from_moments(moments, 6, order=5).means) < 1e-7


def test_means_too_close_for_the_samples_are_flagged():
    rows = gmm.sample([0.3, 0.3, 0.4], [[0.0], [0.2], [5.0]], 2000, rng=0)
    with pytest.warns(UserWarning, match="not to be trusted"):
        gmm.from_moments(rows, 3, variance=1)


def test_too_many_components_are_flagged():
    rows = gmm.sample([0.5, 0.5], [[0] * 6, [3] * 6], 2000, rng=0)
    with pytest.warns(UserWarning, match="not to be trusted"):
        assert gmm.from_moments(rows, 5).problem


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (exact_moments(*planted(3, 6), 3), {"n_components": 6}, "reach only 4.*order 4"),
        (exact_moments(*planted(3, 4), 3), {"n_components": 4}, "pass the known variance"),
        (exact_moments(*planted(3, 3), 3), {"order": 5}, "ends at order 3"),
        (exact_moments(*planted(3, 3), 2), {}, "orders 1, 2 and 3"),
        (exact_moments(*planted(3, 3), 4)[1:], {}, r"data\[0\] has shape"),
        (exact_moments([0.2, 0.3, 0.5], SPECIAL_MEANS["on a line in space"], 3), {}, "span 1.*order 5"),
        ([gmm.hermite_moment(np.eye(3), order, packed=True) for order in (1, 2, 3)], {}, "Hermite"),
        (np.ones((3, 3, 3)), {}, "single moment"),
        (np.ones((10, 3)), {}, "reach only 1"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        gmm.from_moments(data, **{"n_components": 3, **options})
