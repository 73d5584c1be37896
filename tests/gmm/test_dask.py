import os
import signal

import numpy as np
import pytest

from tensorsmooth import gmm

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

MEANS = gmm.smoothed_means(5, 4, separation=4, rng=0)
ROWS = gmm.sample([0.1, 0.2, 0.3, 0.4], MEANS, 20_000, rng=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(ROWS))
CHUNKS = [(20_000, 5), (2300, 3), ((1, 0, 12_000, 7999), (5,))]


@pytest.fixture(scope="module")
def client(open_cluster):
    with open_cluster() as client:
        yield client


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["equal", "weighted"])
def test_results_do_not_depend_on_the_chunks(client, chunks, weights):
    rows, lazy_weights = (
        da.from_array(ROWS, chunks),
        None if weights is None else da.from_array(weights, 3000),
    )
    for function in (gmm.moment, gmm.hermite_moment):
        found = function(rows, 4, sample_weight=lazy_weights)
        np.testing.assert_allclose(found, function(ROWS, 4, sample_weight=weights), atol=1e-11)
    fit = gmm.MomentGaussianMixture(4).fit(rows, sample_weight=lazy_weights)
    expected = gmm.MomentGaussianMixture(4).fit(ROWS, sample_weight=weights)
    for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
        np.testing.assert_allclose(getattr(fit, name), getattr(expected, name), atol=1e-10)


@pytest.mark.parametrize("options", [{"covariance_type": "full"}, {"refine": False}])
def test_predictions_are_lazy_and_equal(client, options):
    rows = da.from_array(ROWS, CHUNKS[2])
    fit, expected = (gmm.MomentGaussianMixture(4, **options).fit(data) for data in (rows, ROWS))
    for name in ("predict", "predict_proba", "score_samples"):
        found = getattr(fit, name)(rows)
        assert found.shape == getattr(expected, name)(ROWS).shape
        np.testing.assert_allclose(found.compute(), getattr(expected, name)(ROWS), atol=1e-7)
    assert fit.bic(rows) == pytest.approx(expected.bic(ROWS), rel=1e-10)


def test_chunks_of_unknown_size_and_whole_numbers(client):
    whole = ROWS.round().astype(int)
    rows = da.from_array(whole, (7000, 5))
    found = gmm.moment(rows[rows[:, 0] > 0], 3)
    np.testing.assert_allclose(found, gmm.moment(whole[whole[:, 0] > 0], 3), atol=1e-11)


def test_nan_is_refused(client):
    rows = da.concatenate([da.from_array(ROWS), da.full((1, 5), np.nan)])
    with pytest.raises(ValueError, match="NaN"):
        gmm.MomentGaussianMixture(4).fit(rows)


def test_a_worker_that_dies_in_a_pass_changes_nothing(client, tmp_path):
    test_process = os.getpid()

    def die_on_second_reading(block, block_id=None):
        if block_id[0] == 3 and os.getpid() != test_process:
            readings = len(list(tmp_path.iterdir()))
            (tmp_path / str(readings)).touch()
            if readings == 1:
                os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return block

    rows = da.from_array(ROWS, (2500, 5)).map_blocks(die_on_second_reading, meta=ROWS[:0])
    before = set(client.run(os.getpid).values())
    fit = gmm.MomentGaussianMixture(4).fit(rows)
    assert not before <= set(client.run(os.getpid).values())
    np.testing.assert_allclose(fit.means_, gmm.MomentGaussianMixture(4).fit(ROWS).means_, atol=1e-10)


def test_a_mask_is_refused_and_an_empty_one_ignored():
    with pytest.raises(ValueError, match="masked"):
        gmm.MomentGaussianMixture(4).fit(da.ma.masked_greater(da.from_array(ROWS, (5000, 5)), 5))
    unmasked = da.ma.masked_greater(da.from_array(ROWS, (5000, 5)), 500)
    np.testing.assert_allclose(gmm.moment(unmasked, 2), gmm.moment(ROWS, 2))
