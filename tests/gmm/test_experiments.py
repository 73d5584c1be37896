import numpy as np
import pandas as pd
import pytest

from tensorsmooth import gmm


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
