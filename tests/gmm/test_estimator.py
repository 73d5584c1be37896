import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator

from tensorsmooth import gmm
from tensorsmooth.gmm import MomentGaussianMixture

TYPES = ["spherical", "diag", "tied", "full"]
LABELS = np.repeat([0, 1], 200)
X = np.random.default_rng(0).standard_normal((400, 2)) + 6 * LABELS[:, None]


def planted(dimension, components, radius, count, seed=0):
    rng = np.random.default_rng(seed)
    means, weights = (
        gmm.smoothed_means(dimension, components, separation=radius, rng=rng),
        rng.uniform(1, 4, components),
    )
    return means, gmm.sample(weights / weights.sum(), means, count, rng=rng)


def scikit_learn_from(fit, rows, **options):
    start = {"weights_init": fit.weights_, "means_init": fit.means_, "precisions_init": fit.precisions_}
    return GaussianMixture(fit.n_components_, covariance_type=fit.covariance_type_, **start, **options).fit(
        rows
    )


@pytest.mark.parametrize(
    "options", [{}, {"n_components": 2, "covariance_type": "full"}, {"n_components": "auto"}]
)
def test_it_is_a_scikit_learn_estimator(options):
    check_estimator(MomentGaussianMixture(**options), on_skip=None)


@pytest.mark.parametrize("covariance_type", TYPES)
@pytest.mark.parametrize("dimension", [3, 20])
def test_the_fit_is_a_fixed_point_of_scikit_learn(covariance_type, dimension):
    rows = planted(dimension, 2, 3, 2000)[1] * np.linspace(1, 2, dimension)
    ours = MomentGaussianMixture(2, covariance_type=covariance_type, reg_covar=1e-4, tol=1e-12).fit(rows)
    theirs = scikit_learn_from(ours, rows, reg_covar=1e-4)
    for name in ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bound_"]:
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    for name in ["predict", "predict_proba", "score_samples", "score", "bic", "aic"]:
        np.testing.assert_allclose(getattr(ours, name)(rows), getattr(theirs, name)(rows), atol=1e-3)
    assert {name for name in vars(theirs) if name.endswith("_")} <= set(vars(ours))


@pytest.mark.parametrize("covariance_type", TYPES)
def test_draws_follow_the_fit(covariance_type):
    fit = MomentGaussianMixture(2, covariance_type=covariance_type).fit(X @ [[1, 0.5], [0, 2]])
    draws, labels = pickle.loads(pickle.dumps(fit)).sample(20_000)
    again = MomentGaussianMixture(2, covariance_type=covariance_type).fit(draws)
    np.testing.assert_allclose(again.means_, fit.means_, atol=0.1)
    np.testing.assert_allclose(again.covariances_, fit.covariances_, atol=0.2)
    assert np.mean(again.predict(draws) == labels) > 0.99


@pytest.mark.parametrize(("dimension", "components", "radius"), [(12, 12, 4), (6, 15, 8), (60, 8, 4)])
def test_every_component_is_found_from_moments(dimension, components, radius):
    means, rows = planted(dimension, components, radius, 30_000)
    fit = MomentGaussianMixture(components).fit(rows)
    assert gmm.recovery_error(means, fit.means_) < 0.3
    assert (fit.start_, fit.converged_) == ("moments", True)
    assert np.diff(fit.lower_bounds_).min() > -1e-6


def test_repair_finds_a_grid_beyond_the_reach_of_moments():
    means = 6.0 * np.indices((6, 6)).reshape(2, -1).T
    rows = gmm.sample(np.arange(10, 46) / 990, means, 6000, rng=0)
    fit = MomentGaussianMixture(36).fit(rows)
    assert gmm.recovery_error(means, fit.means_) < 0.6
    assert fit.start_ == "k-means++"
    assert fit.n_repairs_ > 0
    with pytest.raises(ValueError, match=r"reach only 15.*refine=True"):
        MomentGaussianMixture(36, refine=False).fit(rows)


@pytest.mark.parametrize("covariance_type", ["spherical", "diag"])
def test_without_refinement_it_is_the_moment_estimate(covariance_type):
    rows = planted(8, 3, 5, 20_000)[1]
    fit = MomentGaussianMixture(3, covariance_type=covariance_type, refine=False).fit(rows)
    estimate = gmm.from_moments(rows, 3, covariance_type=covariance_type)
    assert gmm.recovery_error(estimate.means, fit.means_) < 1e-3
    assert (fit.n_iter_, fit.covariances_.shape) == (0, estimate.variances.shape)
    assert -0.01 < fit.score(rows) - scikit_learn_from(fit, rows).score(rows) < 0


@pytest.mark.parametrize("covariance_type", ["tied", "full"])
def test_without_refinement_no_other_type_is_pretended(covariance_type):
    with pytest.raises(ValueError, match="only 'spherical' or 'diag'"):
        MomentGaussianMixture(2, covariance_type=covariance_type, refine=False).fit(X)


def test_auto_says_when_it_stops_at_its_limit():
    with pytest.warns(ConvergenceWarning, match="max_components = 3"):
        MomentGaussianMixture("auto", max_components=3).fit(planted(5, 6, 7, 1000)[1])


def test_wide_samples_start_from_moments():
    means, rows = planted(600, 4, 7, 1500)
    fit = MomentGaussianMixture(4).fit(rows)
    assert fit.start_ == "moments"
    assert gmm.recovery_error(means, fit.means_) < 2.5


def test_groups_too_close_for_the_first_subset_are_found():
    means = np.zeros((3, 10))
    means[1:, 0], means[2, 1] = 9, 1.3
    rows = gmm.sample([0.9, 0.05, 0.05], means, 400_000, rng=0)
    assert gmm.recovery_error(means, MomentGaussianMixture(3).fit(rows).means_) < 0.25


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_variances_beyond_double_precision_are_refused(scale):
    with pytest.raises(ValueError, match="rescale"):
        MomentGaussianMixture(2).fit(X * scale)


def test_a_known_variance_is_held():
    assert MomentGaussianMixture(2, variance=1.5).fit(X).covariances_.tolist() == [1.5, 1.5]


@pytest.mark.parametrize(
    ("dimension", "components", "covariance_type"),
    [
        (3, 1, "spherical"),
        (2, 2, "full"),
        (8, 5, "diag"),
        (5, 4, "tied"),
        (5, 4, "full"),
        (10, 20, "spherical"),
    ],
)
def test_auto_finds_the_number_of_components(dimension, components, covariance_type):
    means, rows = planted(dimension, components, 7, 5000, seed=1)
    fit = MomentGaussianMixture("auto", covariance_type=covariance_type).fit(rows)
    assert fit.n_components_ == components
    assert gmm.recovery_error(means, fit.means_) < 0.6


@pytest.mark.parametrize("covariance_type", TYPES)
@pytest.mark.parametrize(
    ("scale", "shift", "dtype"),
    [(1, 1e9, "f8"), (1e-5, 0, "f8"), (1e100, 0, "f8"), (1e-100, 0, "f8"), (1, 1e4, "f4")],
)
def test_shifts_and_scales_carry_over(covariance_type, scale, shift, dtype):
    plain = MomentGaussianMixture(2, covariance_type=covariance_type).fit(X)
    rows = (X * scale + shift).astype(dtype)
    moved = MomentGaussianMixture(2, covariance_type=covariance_type).fit(rows)
    np.testing.assert_array_equal(moved.predict(rows), LABELS)
    np.testing.assert_allclose((moved.means_ - shift) / scale, plain.means_, atol=1e-4)
    np.testing.assert_allclose(moved.covariances_ / scale**2, plain.covariances_, atol=1e-3)


@pytest.mark.parametrize("covariance_type", ["spherical", "diag", "full"])
@pytest.mark.parametrize("extra", [X[:200] + 1e5, [[1e9, 1e9]]], ids=["far cluster", "outlier"])
def test_distant_rows_do_not_widen_the_variances(covariance_type, extra):
    plain = MomentGaussianMixture(2, covariance_type=covariance_type).fit(X)
    fit = MomentGaussianMixture(3, covariance_type=covariance_type).fit(np.vstack([X, extra]))
    np.testing.assert_allclose(fit.covariances_[:2], plain.covariances_, atol=1e-3)


def test_a_cluster_too_rare_for_the_subset_is_found():
    rng = np.random.default_rng(0)
    rows = np.vstack(
        [gmm.sample([0.5, 0.5], [[0, 0], [6, 6]], 300_000, rng=rng), rng.normal([40, -40], 1, (4, 2))]
    )
    assert gmm.recovery_error([[0, 0], [6, 6], [40, -40]], MomentGaussianMixture(3).fit(rows).means_) < 2


def test_overlapping_groups_are_run_to_the_maximum():
    rng = np.random.default_rng(0)
    rows = np.r_[rng.normal(0, 1, 7500), rng.normal(2, 1, 2500)][:, None]
    fit = MomentGaussianMixture(2).fit(rows)
    best = scikit_learn_from(fit, rows, tol=1e-10, max_iter=5000)
    assert best.score(rows) - fit.score(rows) < 2e-6
    np.testing.assert_allclose(fit.weights_, [0.75, 0.25], atol=0.04)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        assert not MomentGaussianMixture(2, max_iter=2).fit(rows).converged_


@pytest.mark.parametrize("covariance_type", TYPES[1:])
@pytest.mark.parametrize("noise_columns", [1, 12])
def test_wide_noise_does_not_hide_the_groups(covariance_type, noise_columns):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(0, 100, (400, noise_columns)), rng.normal(10 * LABELS)])
    assert (
        adjusted_rand_score(
            LABELS, MomentGaussianMixture(2, covariance_type=covariance_type).fit_predict(rows)
        )
        == 1
    )


@pytest.mark.parametrize("covariance_type", TYPES)
@pytest.mark.parametrize("reg_covar", [None, 0])
def test_dependent_and_constant_columns_fit(covariance_type, reg_covar):
    a = X.sum(axis=1)
    for rows in (np.column_stack([a, 2 * a, 3 * a]), np.column_stack([X, np.full(400, 7.3)])):
        labels = MomentGaussianMixture(2, covariance_type=covariance_type, reg_covar=reg_covar).fit_predict(
            rows
        )
        assert adjusted_rand_score(LABELS, labels) == 1


@pytest.mark.parametrize("covariance_type", TYPES)
@pytest.mark.parametrize("count", [600, 20_000])
def test_whole_weights_repeat_rows(covariance_type, count):
    rows, weights = planted(3, 3, 4, count)[1], np.random.default_rng(0).integers(0, 4, count)
    weighted = MomentGaussianMixture(3, covariance_type=covariance_type).fit(rows, sample_weight=weights)
    repeated = MomentGaussianMixture(3, covariance_type=covariance_type).fit(np.repeat(rows, weights, axis=0))
    np.testing.assert_allclose(weighted.means_, repeated.means_, atol=1e-9)
    np.testing.assert_allclose(weighted.covariances_, repeated.covariances_, atol=1e-9)
    assert weighted.bic(rows, weights) == pytest.approx(repeated.bic(np.repeat(rows, weights, axis=0)))


def test_as_many_components_as_distinct_rows():
    rows = np.zeros((50_000, 2))
    rows[[10, 20]] = [[1, 0], [0, 1]]
    fit = MomentGaussianMixture(3, reg_covar=1e-6).fit(rows)
    np.testing.assert_allclose(fit.weights_ * 50_000, [49_998, 1, 1])
    with pytest.warns(ConvergenceWarning, match="no rows are left"):  # by default, one step is no distance
        MomentGaussianMixture(3).fit(rows)
    with pytest.raises(ValueError, match="only 3 distinct rows"):
        MomentGaussianMixture(4).fit(rows)


def test_tables_keep_their_names_and_inputs_are_unchanged():
    rows = X.copy()
    rows.flags.writeable = False
    fit = MomentGaussianMixture(2, n_init=9).fit(pd.DataFrame(rows, columns=["a", "b"], copy=False))
    assert fit.feature_names_in_.tolist() == ["a", "b"]
    np.testing.assert_allclose(fit.means_, MomentGaussianMixture(2).fit(rows).means_)


@pytest.mark.parametrize("count", [400, 100_000])
def test_nan_is_refused(count):
    rows = np.resize(X, (count, 2))
    rows[7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        MomentGaussianMixture(2).fit(rows)


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 0},
        {"n_components": 2.5},
        {"n_components": "many"},
        {"n_components": 10**9},
        {"covariance_type": "round"},
        {"variance": 0},
        {"variance": "equal"},
        {"order": 2},
        {"order": 10},
        {"order": 3, "n_components": 4},
        {"refine": "no"},
        {"reg_covar": -1},
        {"n_init": 0},
        {"max_seconds": 0},
        {"random_state": "a"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        MomentGaussianMixture(**options).fit(X)


@pytest.mark.parametrize("covariance_type", ["spherical", "full"])
@pytest.mark.parametrize("name", ["s1", "unbalance", "wine", "g2mg_32_50"])
def test_measured_data_is_fitted_as_well_as_by_restarts(shared_data, name, covariance_type):
    table = np.loadtxt(shared_data / "mixtures" / f"{name}.csv", delimiter=",", skiprows=1)
    rows, labels = table[:, :-1], table[:, -1]
    options = {"n_components": len(set(labels)), "covariance_type": covariance_type, "reg_covar": 1e-6}
    ours, theirs = (
        MomentGaussianMixture(**options).fit(rows),
        GaussianMixture(**options, n_init=3, random_state=0).fit(rows),
    )
    assert ours.score(rows) > theirs.score(rows) - 1e-3
    assert (
        adjusted_rand_score(labels, ours.predict(rows))
        > adjusted_rand_score(labels, theirs.predict(rows)) - 0.15
    )


@pytest.mark.parametrize(
    ("covariance_type", "components", "seed"), [("spherical", 6, 15), ("tied", 5, 2), ("tied", 6, 3)]
)
def test_no_component_is_left_empty_on_a_lattice(covariance_type, components, seed):
    rows = np.random.default_rng(seed).integers(0, 2, (500, 4))
    options = {"covariance_type": covariance_type, "reg_covar": 1e-6}
    fit = MomentGaussianMixture(components, **options).fit(rows)
    assert fit.weights_.min() > 1 / len(rows)
    assert fit.score(rows) > MomentGaussianMixture(2, **options).fit(rows).score(rows)


def test_a_warning_points_at_the_line_that_called_fit():
    with pytest.warns(ConvergenceWarning) as caught:
        MomentGaussianMixture(3, max_iter=1).fit(X)
    assert [warning.filename for warning in caught] == [__file__]
