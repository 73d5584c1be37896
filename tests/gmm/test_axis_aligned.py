"""Diagonal covariances from moments, and estimates whose model is wrong."""

import itertools

import numpy as np
import pytest
from scipy.stats import norm

import tensorsmooth as ts
from tensorsmooth import gmm

RNG = np.random.default_rng(0)
WEIGHTS, MEANS, DEVIATIONS = np.array([0.5, 0.3, 0.2]), RNG.normal(0, 2, (3, 7)), RNG.uniform(0.5, 2, (3, 7))
LABELS = RNG.choice(3, 100_000, p=WEIGHTS)
ROWS = RNG.normal(MEANS[LABELS], DEVIATIONS[LABELS])


def exact_moment(order):
    powers = np.array(
        [np.ones_like(MEANS), *(norm.moment(power, MEANS, DEVIATIONS) for power in range(1, order + 1))]
    )
    counts = (np.bincount(index, minlength=7) for index in itertools.product(range(7), repeat=order))
    return np.reshape([powers[each, :, range(7)].prod(axis=0) @ WEIGHTS for each in counts], (7,) * order)


@pytest.mark.parametrize("order", [3, 4])
def test_exact_moments_give_the_exact_mixture(order):
    moments = [exact_moment(each) for each in range(1, order + 1)]
    estimate = gmm.from_moments(moments, 3, covariance_type="diag", order=order)
    for found, truth in [
        (estimate.weights, WEIGHTS),
        (estimate.means, MEANS),
        (estimate.variances, DEVIATIONS**2),
    ]:
        np.testing.assert_allclose(found, truth, atol=1e-7)


def test_units_and_constant_columns_change_nothing(tmp_path):
    units = np.geomspace(1e-4, 1e4, 7)
    estimate = gmm.from_moments(np.c_[ROWS * units, np.full(len(ROWS), 3.3)], 3, covariance_type="diag")
    np.testing.assert_allclose(estimate.means[:, :7] / units, MEANS, atol=0.1)
    np.testing.assert_allclose(estimate.variances[:, :7] / units**2, DEVIATIONS**2, atol=0.3)
    np.testing.assert_allclose(estimate.means[:, 7], 3.3)
    ts.io.save(tmp_path / "estimate.npz", estimate)
    assert ts.io.load(tmp_path / "estimate.npz").covariance_type == "diag"
    assert len(ts.plot.mixture(estimate).patches) == 3


@pytest.mark.parametrize("components", [1, 3])
def test_a_wrong_model_is_reported(components):
    rows = ROWS if components == 3 else ROWS[LABELS == 0]
    with pytest.warns(UserWarning, match="no mixture of this many spherical"):
        gmm.from_moments(rows, components)
    turned = rows @ np.linalg.qr(np.random.default_rng(1).standard_normal((7, 7))).Q
    with pytest.warns(UserWarning, match="no mixture of this many axis-aligned"):
        gmm.from_moments(turned, components, covariance_type="diag")
    assert gmm.from_moments(rows, components, covariance_type="diag").problem is None


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (3, {}, "fix only 1"),
        (7, {"variance": 1.0}, "for spherical"),
        (7, {"covariance_type": "full"}, "only"),
    ],
)
def test_what_cannot_be_done_is_refused(columns, options, message):
    with pytest.raises(ValueError, match=message):
        gmm.from_moments(ROWS[:, :columns], 3, **{"covariance_type": "diag", **options})
