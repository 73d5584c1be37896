import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

from tensorsmooth import gmm, plot


def test_smoothed_means_move_by_rho():
    means = gmm.smoothed_means(2000, 3, base=np.ones((3, 2000)), rho=0.5, separation=2, rng=0)
    np.testing.assert_allclose(np.linalg.norm(means - 2, axis=1), 1, rtol=0.05)


def test_a_missing_estimate_is_an_infinite_error():
    assert gmm.recovery_error([[0], [1]], [[0]]) == np.inf


@pytest.mark.parametrize("axis", [{"rho": [0.15, 1.0], "base": "equal"}, {"separation": [0.4, 5]}])
def test_the_error_falls_as_the_means_move_apart(axis):
    table = gmm.error_sweep(4, 3, n_samples=3000, trials=7, rng=0, **axis)
    assert (table.low <= table.error).all()
    assert (table.error <= table.high).all()
    assert table.high[1] < table.low[0]


def test_refinement_beats_every_order():
    options = {"n_samples": 3000, "order": [3, 5], "trials": 7, "rng": 0}
    alone, refined = gmm.error_sweep(4, 3, **options), gmm.error_sweep(4, 3, refine=True, **options)
    assert alone.order.tolist() == [3, 5]
    assert refined.error.max() < alone.error.max() < 0.5


def test_a_sweep_resumes_from_its_checkpoint(tmp_path):
    options = {"n_samples": 500, "trials": 3, "checkpoint": tmp_path / "sweep"}
    pd.testing.assert_frame_equal(gmm.error_sweep(3, 2, **options), gmm.error_sweep(3, 2, **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": [5, 3]}, "order 3 reaches 4"),
        ({"rho": -1}, "rho"),
        ({"base": np.eye(3)}, "one row per component"),
    ],
)
def test_bad_settings_are_refused_before_any_trial(options, message):
    with pytest.raises(ValueError, match=message):
        gmm.error_sweep(3, 6, n_samples=10**12, **options)


def origin(samples, n_components):
    return np.zeros((n_components, samples.shape[1]))


def test_methods_are_compared_on_the_same_samples():
    options = {"n_samples": [1000, 8000], "separation": 6, "trials": 5, "rng": 0}
    table = gmm.error_sweep(5, 4, methods="all", **options)
    errors = table.pivot(index="n_samples", columns="method", values="error")
    assert errors["moments"].tolist() == gmm.error_sweep(5, 4, **options).error.tolist()
    assert (errors["moments+em"] < errors["moments"]).all()
    np.testing.assert_allclose(errors[["moments+em", "estimator"]].T, [errors["labelled"]] * 2, rtol=0.25)
    legend = [text.get_text() for text in plot.error_sweep(table).get_legend().get_texts()]
    assert set(errors.columns) <= set(legend)


def test_a_users_estimators_are_measured_and_checkpointed(tmp_path):
    methods = {"k-means": KMeans(n_init=3, random_state=0), "nothing": origin}
    options = {"n_samples": 900, "separation": 9, "trials": 3, "checkpoint": tmp_path / "sweep"}
    table = gmm.error_sweep(6, [2, 3], methods=methods, **options)
    assert table.method.tolist() == ["k-means", "nothing"] * 2
    assert table.error[::2].max() < 0.4
    np.testing.assert_allclose(table.error[1::2], 9)
    pd.testing.assert_frame_equal(gmm.error_sweep(6, [2, 3], methods=methods, **options), table)
    with pytest.raises(ValueError, match="other settings"):
        gmm.error_sweep(6, [2, 3], methods=[origin], **options)


@pytest.mark.parametrize("methods", [["EM"], [], [KMeans], ["em", "em"]], ids=str)
def test_bad_methods_are_refused(methods):
    with pytest.raises(ValueError, match="methods"):
        gmm.error_sweep(3, 2, methods=methods)


def test_a_sweep_without_a_seed_continues_that_of_its_checkpoint(tmp_path):
    options = {"n_samples": 500, "checkpoint": tmp_path / "sweep"}
    gmm.error_sweep(3, 2, trials=2, rng=5, **options)
    resumed = gmm.error_sweep(3, 2, trials=5, **options)
    pd.testing.assert_frame_equal(resumed, gmm.error_sweep(3, 2, n_samples=500, trials=5, rng=5))
    with pytest.raises(ValueError, match="another rng"):
        gmm.error_sweep(3, 2, trials=2, rng=6, **options)
