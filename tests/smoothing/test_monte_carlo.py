import math
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import tensorsmooth as ts
from tensorsmooth._base.arrays import to_host
from tensorsmooth.smoothing import _trials, smoothed_projection, sweep_sigma_min

EQUAL = ts.base_points("equal", 4, 8)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(_trials, "_BATCH_ENTRIES", 1000)


@pytest.mark.parametrize(
    ("dimensions", "rank", "rho", "shared"),
    [((5, 5), 24, 0.5, False), ((4, 4), 9, 1e-3, True), ((2, 3, 4), 20, 0.1, False), ((6,), 5, 1.0, False)],
)
def test_distributions_match_a_plain_loop(dimensions, rank, rho, shared):
    bases = [ts.base_points("equal", size, rank) for size in dimensions]
    rng, sigmas, distances = np.random.default_rng(1), [], []
    for _ in range(600):
        factors = [ts.smooth(base, rho, rng=rng) for base in bases]
        product = ts.khatri_rao(*([factors[0]] * len(bases) if shared else factors))
        sigmas.append(np.linalg.svdvals(product)[-1])
        distances.append(1 / np.linalg.norm(np.linalg.pinv(product), axis=1).max())
    result = ts.smoothed_sigma_min(*bases, rho=rho, trials=2000, shared=shared, rng=0)
    assert scipy.stats.ks_2samp(result.samples, sigmas).pvalue > 0.01
    assert scipy.stats.ks_2samp(result.leave_one_out.samples, distances).pvalue > 0.01
    ratios = result.leave_one_out.samples / result.samples
    assert 1 <= ratios.min() <= ratios.max() <= math.sqrt(rank)


def test_intervals_hold_the_closed_form_for_one_column():
    result = ts.smoothed_sigma_min(np.zeros((5, 1)), rho=2, trials=4000, rng=0)
    law = scipy.stats.chi(5, scale=2 / math.sqrt(5))
    assert law.ppf(0.1) in result.quantile(0.1, confidence=0.99)
    assert law.cdf(1.0) in result.failure_probability(1.0, confidence=0.99)
    assert law.cdf(1.2) not in result.failure_probability(1.0, confidence=0.99)
    assert result.quantile(1e-6).low == 0


def test_theorem_2_is_given_for_comparison():
    result = pickle.loads(pickle.dumps(ts.smoothed_sigma_min(EQUAL, EQUAL, rho=0.1, trials=300, rng=0)))
    assert result.bound == pytest.approx(0.1**2 / 4**2)
    assert result.theorem_applies
    assert result.failure_probability().value == np.mean(result.samples < result.bound)
    assert "8 columns in 4 x 4 dimensions" in repr(result)


@pytest.mark.parametrize(("rank", "rho", "shared"), [(11, 0.5, True), (17, 0.5, False), (8, 0, False)])
def test_sigma_min_is_zero_where_the_hypotheses_fail(rank, rho, shared):
    base = ts.base_points("equal", 4, rank)
    result = ts.smoothed_sigma_min(base, base, rho=rho, shared=shared, trials=50, rng=0)
    assert_array_equal([result.samples, result.leave_one_out.samples], 0)
    assert "do not hold" in repr(result)


@pytest.mark.usefixtures("small_batches")
def test_the_draws_do_not_depend_on_the_workers(monkeypatch):
    def draws(rng=3, **options):
        return ts.smoothed_sigma_min(EQUAL, EQUAL, rho=0.1, trials=100, rng=rng, **options).samples

    expected = draws()
    assert len(set(expected)) == 100
    assert not set(expected) & set(draws(rng=4))
    for pool in (ThreadPoolExecutor(3), ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))):
        with pool:
            assert_array_equal(draws(executor=pool), expected)
    monkeypatch.setattr(_trials, "_MOST_TASKS", 2)
    with threadpool_limits(2):
        before = threadpool_info()
        assert_array_equal(draws(), expected)
        assert threadpool_info() == before


@pytest.mark.usefixtures("small_batches")
def test_trials_and_sweeps_run_on_a_dask_client():
    distributed = pytest.importorskip("distributed")
    trials = {"rho": 0.1, "trials": 100, "rng": 0}
    cells = {"dimension": [3, 4], **trials}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, processes=False, protocol="tcp", **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        samples = ts.smoothed_sigma_min(EQUAL, EQUAL, **trials, executor=client).samples
        table = sweep_sigma_min(**cells, executor=client).table
    assert_array_equal(samples, ts.smoothed_sigma_min(EQUAL, EQUAL, **trials).samples)
    assert table.equals(sweep_sigma_min(**cells).table)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("rho", [0.5, 0.001])
def test_every_library_gets_the_same_draws(to_library, dtype, rho):
    base, subspace = ts.base_points("equal", 5, 22).astype(dtype), np.eye(25, 7, dtype=dtype)
    reference = to_library(base.real)
    for estimator, inputs in [
        (ts.smoothed_sigma_min, (base, base)),
        (smoothed_projection, (subspace, base[:, 0], base[:, 0])),
    ]:
        expected = estimator(*inputs, rho=rho, trials=20, rng=0)
        result = estimator(*map(to_library, inputs), rho=rho, trials=20, rng=0)
        assert (result.samples.dtype, result.samples.device) == (reference.dtype, reference.device)
        assert_allclose(to_host(result.samples), expected.samples, rtol=1e-5)
        assert result.median.value == pytest.approx(expected.median.value, rel=1e-5)


def test_progress_is_shown_only_on_request(capsys):
    ts.smoothed_sigma_min(EQUAL, rho=0.1, trials=7)
    assert capsys.readouterr().err == ""
    ts.smoothed_sigma_min(EQUAL, rho=0.1, trials=7, progress=True)
    assert "/7" in capsys.readouterr().err


def test_a_projected_vector_is_noncentral_chi():
    point = np.array([0.2, 0, 0, 0, 5])
    lengths = smoothed_projection(np.eye(5, 3), point, rho=0.5, trials=3000, rng=0).samples
    variance = 0.5**2 / 5
    assert scipy.stats.kstest(lengths**2 / variance, scipy.stats.ncx2(3, 0.2**2 / variance).cdf).pvalue > 0.01


def test_a_projected_product_has_the_known_mean_square():
    lengths = smoothed_projection(np.eye(64, 16), np.zeros(8), np.zeros(8), rho=0.5, trials=20000, rng=0)
    assert np.mean(lengths.samples**2) == pytest.approx(0.5**4 * 16 / 64, rel=0.03)


@pytest.mark.parametrize(
    ("bases", "options", "error", "message"),
    [
        ((EQUAL, EQUAL[:, :5]), {}, ValueError, r"shapes \[\(\d+, 8\), \(\d+, 5\)\]"),
        ((EQUAL * np.nan,), {}, ValueError, r"base_matrices\[0\] holds NaN"),
        ((EQUAL,), {"rho": -1}, ValueError, "rho is -1"),
        ((EQUAL,), {"rho": np.nan}, ValueError, "rho is nan"),
        ((EQUAL,), {"trials": 0}, ValueError, "trials is 0"),
        ((EQUAL,), {"trials": 10**13}, ValueError, "fewer trials"),
        ((EQUAL, EQUAL[:3]), {"shared": True}, ValueError, "4, 3 rows"),
        ((EQUAL,), {"shared": "no"}, TypeError, "True or False"),
        ((EQUAL,), {"executor": 4}, TypeError, "executor is 4"),
        ((), {}, TypeError, "no base_matrices"),
    ],
)
def test_bad_input_is_refused(bases, options, error, message):
    with pytest.raises(error, match=message):
        ts.smoothed_sigma_min(*bases, **{"rho": 0.1, **options})
