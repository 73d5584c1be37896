"""Mixtures and moments beside scikit-learn, plain NumPy and a single Dask worker."""

import functools
import statistics

import numpy as np

from benchmarks.harness import (
    SHARED_DATA,
    Measurement,
    Options,
    median_seconds,
    peak_bytes,
    row,
    settle,
    timed,
)
from tensorsmooth import gmm

DATA_SETS = ["s1", "unbalance", "g2mg_32_50", "wine", "statlog"]
CHUNK_ROWS = 200_000
_ALLOWED: dict[tuple, float] = {}  # kept, since G8 draws the samples of G1 to G3 again


def planted(dimension, components, radius, rng):
    means = rng.standard_normal((components, dimension))
    weights = rng.uniform(1, 4, components)
    return weights / weights.sum(), radius * means / np.linalg.norm(means, axis=1, keepdims=True)


def largest_error(means, found):
    from scipy.optimize import linear_sum_assignment

    distances = np.linalg.norm(means[:, None] - found, axis=2)
    return distances[linear_sum_assignment(distances)].max()


def error_from_truth(samples, weights, means):
    """The largest error of scikit-learn's EM, started from the planted mixture."""
    from sklearn.mixture import GaussianMixture

    start = {"weights_init": weights, "means_init": means, "precisions_init": np.ones(len(means))}
    fit = GaussianMixture(len(means), covariance_type="spherical", tol=1e-5, **start).fit(samples)
    return largest_error(means, fit.means_)


def draw(count, dimension, components, radius, seed):
    """The samples, the planted means, and the largest error that counts as right."""
    rng = np.random.default_rng(seed)
    weights, means = planted(dimension, components, radius, rng)
    samples = gmm.sample(weights, means, count, rng=rng)
    if (key := (count, dimension, components, radius, seed)) not in _ALLOWED:
        _ALLOWED[key] = 1.5 * error_from_truth(samples, weights, means)
    return samples, means, _ALLOWED[key]


def default_peer(samples, components, seed):
    """The means and the seconds of one default spherical fit by scikit-learn, with its code loaded."""
    from sklearn.mixture import GaussianMixture

    peer = GaussianMixture(components, covariance_type="spherical", random_state=seed)
    peer.fit(samples[: 10 * components])
    settle()
    seconds = timed(peer.fit, samples)[1]
    return peer.means_, seconds


def planted_row(count, dimension, components, radius, speedup, options: Options):
    seconds, errors, right, peer_seconds, peer_right = [], [], [], [], []
    for seed in options.seed_range(20):
        samples, means, allowed = draw(count, dimension, components, radius, seed)
        fit, elapsed = timed(gmm.MomentGaussianMixture(components).fit, samples)
        seconds.append(elapsed)
        errors.append(largest_error(means, fit.means_))
        right.append(errors[-1] <= allowed)
        if len(peer_seconds) < options.peer_seeds:
            found, elapsed = default_peer(samples, components, seed)
            peer_seconds.append(elapsed)
            peer_right.append(largest_error(means, found) <= allowed)
    ours, theirs = statistics.median(seconds), statistics.median(peer_seconds)
    yield Measurement(
        f"n = {count}, d = {dimension}, k = {components}, r = {radius}",
        ours,
        f"{speedup}x, right on 19 of 20",
        theirs >= speedup * ours and sum(right) >= 0.95 * len(right),
        "scikit-learn",
        theirs,
        statistics.median(errors),
        (sum(right), len(right)),
        peer_right=(sum(peer_right), len(peer_right)),
    )


row("G1")(functools.partial(planted_row, 200_000, 30, 30, 4, 3))
row("G2")(functools.partial(planted_row, 200_000, 10, 30, 6, 2))
row("G3")(functools.partial(planted_row, 100_000, 100, 20, 4, 3))


def data_set(name):
    """The samples, without the directions in which they do not vary, and the number of classes."""
    table = np.loadtxt(SHARED_DATA / "mixtures" / f"{name}.csv", delimiter=",", skiprows=1)
    samples = table[:, :-1]
    _, singular_values, axes = np.linalg.svd(samples - samples.mean(axis=0), full_matrices=False)
    varies = singular_values > 1e-6 * singular_values[0]
    return samples if varies.all() else samples @ axes[varies].T, len(np.unique(table[:, -1]))


@row("G4")
def measured_data(options: Options):
    from sklearn.mixture import GaussianMixture

    if not SHARED_DATA.is_dir():
        return
    for name in DATA_SETS:
        samples, components = data_set(name)
        for covariance_type in ("spherical", "full"):
            common = {"covariance_type": covariance_type, "reg_covar": 1e-6}
            seconds, peer_seconds, margins = [], [], []
            for seed in options.seed_range(options.peer_seeds):
                peer = GaussianMixture(components, n_init=10, random_state=seed, **common)
                ours = gmm.MomentGaussianMixture(components, random_state=seed, **common)
                for times, estimator in ((peer_seconds, peer), (seconds, ours)):
                    times.append(median_seconds(functools.partial(estimator.fit, samples), repeats=1))
                margins.append(ours.score(samples) - peer.score(samples))
            ours, theirs = statistics.median(seconds), statistics.median(peer_seconds)
            right = sum(margin >= -1e-3 for margin in margins)
            yield Measurement(
                f"{name}, {covariance_type}",
                ours,
                "2x, log-likelihood no lower",
                theirs >= 2 * ours and right == len(margins),
                "scikit-learn, n_init=10",
                theirs,
                right=(right, len(margins)),
                note=f"log-likelihood {min(margins):+.4f} to {max(margins):+.4f}",
            )


def fourth_moment_by_products(samples, chunk):
    total = 0
    for start in range(0, len(samples), chunk):
        rows = samples[start : start + chunk]
        products = (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)
        total += products.T @ products
    return total.reshape((samples.shape[1],) * 4) / len(samples)


@row("G5")
def fourth_moment(options: Options):
    samples = np.random.default_rng(options.first_seed).standard_normal((1_000_000, 20))
    part = samples[:100_000]
    ours = median_seconds(lambda: gmm.moment(part, 4), repeats=15)
    peers = [functools.partial(fourth_moment_by_products, part, chunk) for chunk in (1024, 4096)]
    theirs = min(median_seconds(peer, repeats=3) for peer in peers)
    error = np.abs(gmm.moment(part, 4) - peers[0]()).max()
    small, large = (peak_bytes(functools.partial(gmm.moment, rows, 4)) for rows in (part, samples))
    yield Measurement(
        "order 4, n = 100000, d = 20",
        ours,
        "4x; memory does not grow with n",
        theirs >= 4 * ours and large < 1.2 * small and error < 1e-10,
        "chunked x ⊗ x",
        theirs,
        error,
        note=f"{small / 1e6:.0f} MB, and {large / 1e6:.0f} MB at ten times n",
    )


@functools.cache
def standard_noise(seed):
    return np.random.default_rng(seed).standard_normal((CHUNK_ROWS, 20))


def chunk_of_samples(weights, means, seed, index):
    """Fresh labels and a fresh rotation of one block of noise: new draws would take most of the time."""
    rng = np.random.default_rng([seed, index])
    rotation, triangle = np.linalg.qr(rng.standard_normal((20, 20)))
    rows = standard_noise(seed) @ (rotation * np.sign(triangle.diagonal()))
    rows += np.repeat(means, rng.multinomial(CHUNK_ROWS, weights), axis=0)
    return rows


def fit_on_cluster(count, workers, seed):
    """The seconds, the error and a worker's peak memory, for samples that each pass computes again."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    weights, means = planted(20, 10, 6, np.random.default_rng([seed, 1, 1]))
    blocks = [
        dask.delayed(chunk_of_samples)(weights, means, seed, index) for index in range(count // CHUNK_ROWS)
    ]
    samples = da.concatenate([da.from_delayed(block, (CHUNK_ROWS, 20), float) for block in blocks])
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        gmm.MomentGaussianMixture(10).fit(samples[: 2 * CHUNK_ROWS])  # imports, here and on the workers
        fit, seconds = timed(gmm.MomentGaussianMixture(10).fit, samples)
        peak = max(client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"])).values())
    return seconds, largest_error(means, fit.means_), peak


@row("X3")
def cluster(options: Options, count=10**8):
    (alone, _, _), (seconds, error, peak) = (
        fit_on_cluster(count, workers, options.first_seed) for workers in (1, 2)
    )
    yield Measurement(
        f"n = {count:.0e}, d = 20, k = 10, 2 workers",
        seconds,
        "1.7x one worker; memory bounded by the chunks",
        alone >= 1.7 * seconds and peak < 1e9 and error < 50 / count**0.5,
        "1 worker",
        alone,
        error,
        note=f"{peak / 1e6:.0f} MB a worker, for {160 * count / 1e9:.3g} GB of samples",
    )
