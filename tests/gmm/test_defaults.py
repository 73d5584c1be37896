"""Ordinary data that the default options must get right."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from benchmarks.rows_moments import thin_groups
from tensorsmooth import gmm
from tensorsmooth.gmm import MomentGaussianMixture

TYPES = ["spherical", "diag", "tied", "full"]
GROUPS = np.arange(900) % 3
ROWS = np.random.default_rng(0).normal(np.array([[0, 0, 0], [7, 0, 0], [0, 7, 3]])[GROUPS])


def of_type(covariance_type, count=2000, dimension=4, components=3):
    rng, shape = np.random.default_rng(1), (components, dimension, dimension)
    roots = {
        "spherical": np.eye(dimension) * rng.uniform(0.6, 1.4, (components, 1, 1)),
        "diag": np.eye(dimension) * rng.uniform(0.4, 1.6, (components, 1, dimension)),
        "tied": np.broadcast_to(rng.normal(0, 0.5, shape[1:]), shape),
        "full": rng.normal(0, 0.5, shape),
    }[covariance_type]
    labels, noise = rng.integers(components, size=count), rng.standard_normal((count, dimension, 1))
    return (
        gmm.smoothed_means(dimension, components, separation=8, rng=rng)[labels]
        + (roots[labels] @ noise)[..., 0]
    )


@pytest.mark.parametrize(("components", "count"), [(3, 2000), ("auto", 1000), (3, 40_000)])
@pytest.mark.parametrize("covariance_type", TYPES)
def test_the_planted_type_is_chosen(covariance_type, components, count):
    fit = MomentGaussianMixture(components).fit(of_type(covariance_type, count))
    assert (fit.covariance_type_, fit.n_components_, fit.covariance_type) == (covariance_type, 3, "auto")


def test_the_type_is_that_of_least_bic_in_scikit_learn():
    rows = of_type("diag", 600)
    peers = [GaussianMixture(3, covariance_type=each, n_init=3, random_state=0).fit(rows) for each in TYPES]
    best, fit = min(peers, key=lambda peer: peer.bic(rows)), MomentGaussianMixture(3).fit(rows)
    assert (fit.covariance_type_, fit.bic(rows)) == (
        best.covariance_type,
        pytest.approx(best.bic(rows), abs=1),
    )


@pytest.mark.parametrize("dimension", [1, 2])
def test_many_equal_spheres_are_not_called_tied(dimension):
    means = np.outer(7 * np.arange(8), np.ones(dimension))
    rows = gmm.sample(np.full(8, 1 / 8), means, 1500, rng=0)
    assert MomentGaussianMixture(8).fit(rows).covariance_type_ == "spherical"


def test_measured_data_gets_few_components():
    assert 2 <= MomentGaussianMixture("auto").fit(load_wine().data).n_components_ <= 5
    assert MomentGaussianMixture("auto").fit(load_iris().data[:, 2:]).n_components_ in (2, 3)


def test_a_given_start_still_gets_its_type_and_a_warm_start_keeps_it():
    rows = of_type("full")
    fit = MomentGaussianMixture(3, warm_start=True).fit(rows)
    assert MomentGaussianMixture(3, means_init=fit.means_).fit(rows).covariance_type_ == "full"
    assert (fit.fit(ROWS[:, [0, 1, 2, 2]] + rows[:900]).covariance_type_, fit.start_) == ("full", "given")
    with pytest.raises(ValueError, match="give covariance_type"):
        MomentGaussianMixture(3, means_init=ROWS[:3], precisions_init=np.eye(3)).fit(ROWS)


@pytest.mark.parametrize("covariance_type", ["auto", *TYPES])
def test_close_groups_far_from_others_get_the_parameters_of_their_own_rows(covariance_type):
    labels = np.arange(1200) % 4
    rows = np.random.default_rng(0).normal(np.array([[0, 0], [12, 0], [1e9, 1e9], [1e9 + 12, 1e9]])[labels])
    fit = MomentGaussianMixture(4, covariance_type=covariance_type).fit(rows)
    np.testing.assert_array_equal(fit.predict(rows), labels)
    densities = (
        multivariate_normal(rows[labels == each].mean(axis=0)).logpdf(rows[each::4]) for each in range(4)
    )
    assert fit.score(rows) == pytest.approx(np.mean(list(densities)) - np.log(4), abs=0.02)


def test_narrow_groups_beside_a_wide_one():
    labels = np.repeat([0, 1, 2], [100, 100, 2000])
    rows = np.random.default_rng(0).normal(
        np.array([1, 1.01, 1e8])[labels], np.array([1e-3, 1e-3, 1e7])[labels]
    )
    fit = MomentGaussianMixture(3).fit(rows[:, None])
    np.testing.assert_allclose(fit.covariances_, [rows[labels == each].var() for each in range(3)], rtol=1e-3)


COLUMNS = {
    "yes or no": lambda rng: rng.random(900) < 0.5,
    "rarely 100": lambda rng: 100 * (rng.random(900) < 0.1),
    "logarithms of counts": lambda rng: np.log1p(rng.poisson(2, 900)),
    "zero-inflated": lambda rng: rng.standard_normal(900) * (rng.random(900) < 0.4),
    "censored": lambda rng: np.maximum(rng.standard_normal(900), 0),
    "one value imputed": lambda rng: np.r_[0.437, rng.random(899) < 0.5],
}


@pytest.mark.parametrize("options", [{}, {"covariance_type": "full"}, {"n_components": "auto"}], ids=str)
@pytest.mark.parametrize("column", COLUMNS)
def test_an_unrelated_column_of_repeated_values_takes_no_component(column, options):
    rows = np.c_[ROWS, COLUMNS[column](np.random.default_rng(1))]
    assert (
        adjusted_rand_score(GROUPS, MomentGaussianMixture(3).set_params(**options).fit_predict(rows)) > 0.98
    )


@pytest.mark.parametrize("dimension", [2, 20])
def test_a_step_adds_its_variance(dimension):
    rows = np.random.default_rng(0).normal(0, 2, (500, dimension)).round() / 10
    fit = MomentGaussianMixture(covariance_type="full").fit(rows)
    np.testing.assert_allclose(
        fit.covariances_[0], np.cov(rows.T, ddof=0) + np.eye(dimension) / 1200, atol=1e-9
    )


@pytest.mark.parametrize(("count", "dimension", "components"), [(600, 2, 5), (600, 2, "auto"), (1500, 30, 2)])
def test_groups_along_the_direction_of_least_variance(count, dimension, components):
    rows, labels = thin_groups(
        count, dimension, 3 if components == "auto" else components, np.random.default_rng(0)
    )
    assert adjusted_rand_score(labels, MomentGaussianMixture(components).fit_predict(rows)) > 0.95


def test_whitening_does_not_hide_such_groups():
    rows, labels = thin_groups(1500, 6, 3, np.random.default_rng(0))
    white = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False).U
    assert adjusted_rand_score(labels, MomentGaussianMixture(3).fit_predict(white)) > 0.95


def test_a_failed_fit_changes_nothing():
    mixture, spoilt = MomentGaussianMixture(3), np.full((9, 5), np.nan)
    with pytest.raises(ValueError, match="NaN"):
        mixture.fit(spoilt)
    with pytest.raises(NotFittedError):
        mixture.predict(ROWS)
    labels = mixture.fit_predict(ROWS)
    with pytest.raises(ValueError, match="NaN"):
        mixture.fit(spoilt)
    np.testing.assert_array_equal(mixture.predict(ROWS), labels)


@pytest.mark.parametrize("components", [3, "auto"])
def test_a_fit_that_runs_out_of_time_says_so_and_can_be_used(components):
    with pytest.warns(ConvergenceWarning, match="raise max_seconds"):
        fit = MomentGaussianMixture(components, max_seconds=1e-9).fit(ROWS)
    assert not fit.converged_
    assert np.isfinite(fit.score(ROWS))


def test_progress_is_shown_on_request(capsys):
    MomentGaussianMixture(3, progress=True).fit(ROWS)
    assert "mixture" in capsys.readouterr().err
