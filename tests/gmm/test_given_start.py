import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from tensorsmooth import gmm
from tensorsmooth.gmm import MomentGaussianMixture

TYPES = ["spherical", "diag", "tied", "full"]
MEANS = np.array([[9.0, 0.0], [0.0, 0.0], [4.0, 5.0]])
X = gmm.sample([0.2, 0.3, 0.5], MEANS, 600, rng=0)
PRECISIONS = {
    "spherical": [1.0, 0.5, 2.0],
    "diag": [[1.0, 2.0], [0.5, 1.0], [2.0, 0.2]],
    "tied": [[1.0, 0.3], [0.3, 0.5]],
    "full": np.multiply.outer([1.0, 0.5, 2.0], [[1.0, 0.3], [0.3, 0.5]]),
}


@pytest.mark.parametrize("rows", [X, np.tile(X, (20, 1))], ids=["few rows", "many rows"])
@pytest.mark.parametrize("covariance_type", TYPES)
def test_em_from_a_given_start_takes_scikit_learns_steps(covariance_type, rows):
    options = {
        "covariance_type": covariance_type,
        "means_init": MEANS + 2,
        "weights_init": [0.6, 0.3, 0.1],
        "precisions_init": PRECISIONS[covariance_type],
        "reg_covar": 1e-6,
    }
    with pytest.warns(ConvergenceWarning):
        ours = MomentGaussianMixture(3, max_iter=1, **options).fit(rows)
    with pytest.warns(ConvergenceWarning):
        theirs = GaussianMixture(3, max_iter=2, **options).fit(rows)
    for name in ("weights_", "means_", "covariances_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)


@pytest.mark.parametrize("covariance_type", TYPES)
def test_means_alone_are_a_start_and_keep_their_order(covariance_type):
    fit = MomentGaussianMixture(3, covariance_type=covariance_type, means_init=MEANS + 1).fit(X)
    assert (fit.start_, fit.converged_) == ("given", True)
    np.testing.assert_allclose(fit.means_, MEANS, atol=0.3)


@pytest.mark.parametrize("covariance_type", TYPES)
def test_a_warm_start_follows_drifting_clusters_without_swapping_them(covariance_type):
    fit = MomentGaussianMixture(2, covariance_type=covariance_type, warm_start=True)
    for shift, is_warm in [(-1, False), (1, True)]:
        means = [[shift, 0], [-shift, 9]]
        fit.fit(gmm.sample([0.5, 0.5], means, 600, rng=0))
        assert (fit.start_ == "given") == is_warm
        np.testing.assert_allclose(fit.means_, means, atol=0.3)
    with pytest.raises(ValueError, match="warm_start needs"):
        fit.set_params(n_components=3).fit(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means_init": MEANS.T}, r"means_init .* shape \(3, 2\)"),
        ({"means_init": MEANS * np.nan}, "means_init holds NaN"),
        ({"weights_init": [0.2, 0.3, 0.5]}, "give means_init too"),
        ({"means_init": MEANS, "weights_init": [1, 1, 1]}, "sum 1"),
        ({"means_init": MEANS, "precisions_init": [1, -1, 1]}, "positive definite"),
        (
            {"means_init": MEANS, "precisions_init": -np.eye(2), "covariance_type": "tied"},
            "positive definite",
        ),
        ({"means_init": MEANS, "refine": False}, "refine=True"),
    ],
)
def test_a_bad_start_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        MomentGaussianMixture(3, **options).fit(X)
