"""Rows G6 to G11: mixtures from moments alone, and where moments earn their place in the estimator."""

import functools
import statistics
import warnings
from unittest import mock

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.utils.extmath import randomized_svd

from benchmarks.harness import REPORT, Measurement, Options, median_seconds, peak_bytes, row, timed
from benchmarks.rows_gmm import default_peer, draw, largest_error, planted
from tensorsmooth import gmm
from tensorsmooth.gmm._em import starts


def labelled_error(means, samples, labels):
    """That of the labelled means, which no estimate can be expected to beat."""
    return largest_error(
        means, np.array([samples[labels == each].mean(axis=0) for each in range(len(means))])
    )


def quietly(function, *args, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return timed(function, *args, **options)


@row("G6")
def unformed(options: Options):
    for count, dimension, components, radius in [
        (50_000, 100, 200, 10),
        (60_000, 200, 300, 12),
        (50_000, 300, 400, 14),
    ]:
        seconds, ratios, peer_seconds, peer_ratios = [], [], [], []
        for seed in options.seed_range(10):
            rng = np.random.default_rng(seed)
            weights, means = planted(dimension, components, radius, rng)
            samples, labels = gmm.sample(weights, means, count, return_labels=True, rng=rng)
            estimate, elapsed = quietly(gmm.from_moments, samples, components)
            floor = labelled_error(means, samples, labels)
            seconds, ratios = [*seconds, elapsed], [*ratios, largest_error(means, estimate.means) / floor]
            if len(peer_seconds) < options.peer_seeds:
                found, elapsed = default_peer(samples, components, seed)
                peer_seconds.append(elapsed)
                peer_ratios.append(largest_error(means, found) / floor)
        memory = samples.nbytes + peak_bytes(
            functools.partial(quietly, gmm.from_moments, samples, components)
        )
        ours, theirs, right = (
            statistics.median(seconds),
            statistics.median(peer_seconds),
            np.less_equal(ratios, 1.5),
        )
        yield Measurement(
            f"n = {count}, d = {dimension}, k = {components}, r = {radius}",
            ours,
            "1x, right on 9 of 10, under 1.5 GB",
            ours <= theirs and right.mean() >= 0.9 and memory < 1.5e9,
            "scikit-learn",
            theirs,
            right=(int(right.sum()), len(right)),
            note=f"error {np.median(ratios):.2f} times the labelled means'; "
            f"the peer's {np.median(peer_ratios):.1f}; {memory / 1e9:.2f} GB with the samples",
            peer_right=(sum(ratio <= 1.5 for ratio in peer_ratios), len(peer_ratios)),
        )


@row("G7")
def axis_aligned(options: Options, counts=(100_000, 1_600_000)):
    for dimension, components in [(10, 6), (20, 20)]:
        errors, ratios, seconds = {count: [] for count in counts}, [], []
        for seed in options.seed_range(10):
            rng = np.random.default_rng(seed)
            weights, means = planted(dimension, components, 5, rng)
            deviations = rng.uniform(0.5, 2, means.shape)
            for count in counts:
                labels = rng.choice(components, count, p=weights)
                samples = rng.normal(means[labels], deviations[labels])
                estimate, elapsed = quietly(gmm.from_moments, samples, components, covariance_type="diag")
                errors[count].append(largest_error(means, estimate.means))
                ratios.append(errors[count][-1] / labelled_error(means, samples, labels))
            seconds.append(elapsed)
        few, many = (statistics.median(errors[count]) for count in counts)
        exponent, right = np.log(many / few) / np.log(counts[1] / counts[0]), np.less_equal(ratios, 4)
        yield Measurement(
            f"axis-aligned, n = {counts[0]} and {counts[1]}, d = {dimension}, k = {components}",
            statistics.median(seconds),
            "like n^(-1/2), within 4 times",
            abs(exponent + 0.5) < 0.1 and right.mean() >= 0.9,
            error=many,
            right=(int(right.sum()), len(right)),
            note=f"exponent {exponent:.2f}; {np.median(ratios):.1f} times the labelled means' error",
        )


@row("G8")
def without_moments(options: Options):
    cases = [(200_000, 30, 30, 4), (200_000, 10, 30, 6), (100_000, 100, 20, 4), (100_000, 100, 20, 2.5)]
    for count, dimension, components, radius in cases:
        runs = []
        for seed in options.seed_range(10):
            samples, means, allowed = draw(count, dimension, components, radius, seed)
            fits = [quietly(gmm.MomentGaussianMixture(components).fit, samples)]
            with mock.patch("tensorsmooth.gmm._em.fit.moment_start", return_value=None):
                fits.append(quietly(gmm.MomentGaussianMixture(components).fit, samples))
            runs.append([(elapsed, largest_error(means, fit.means_) <= allowed) for fit, elapsed in fits])
        (ours, theirs), right = np.median(runs, axis=0)[:, 0], np.sum(runs, axis=0)[:, 1].astype(int)
        yield Measurement(
            f"n = {count}, d = {dimension}, k = {components}, r = {radius}",
            ours,
            REPORT,
            True,
            "without moments",
            theirs,
            right=(right[0], len(runs)),
            peer_right=(right[1], len(runs)),
        )


@row("G9")
def tiny(options: Options):
    pairs = []
    for seed in options.seed_range(20):
        rng = np.random.default_rng(seed)
        samples = gmm.sample(*planted(2, 2, 4, rng), 400, rng=rng)
        fits = (
            gmm.MomentGaussianMixture(2),
            GaussianMixture(2, covariance_type="spherical", random_state=seed),
        )
        pairs.append([median_seconds(functools.partial(each.fit, samples)) for each in fits])
    ours, theirs = np.median(pairs, axis=0)
    yield Measurement("n = 400, d = 2, k = 2, r = 4", ours, "1x", ours <= theirs, "scikit-learn", theirs)


def thin_groups(count, dimension, components, rng):
    """Groups 6 deviations apart along the direction of least variance, turned at random, with labels."""
    labels, scales = rng.integers(components, size=count), np.r_[0.1, rng.uniform(2, 5, dimension - 1)]
    samples = (
        rng.standard_normal((count, dimension)) + 6 * np.outer(labels, np.arange(dimension) == 0)
    ) * scales
    return samples @ np.linalg.qr(rng.standard_normal((dimension, dimension)))[0], labels


@row("G10")
def low_variance(options: Options):
    for count, dimension, components in [(600, 2, 3), (3000, 30, 2), (3000, 30, 3)]:
        runs = []
        for seed in options.seed_range(10):
            samples, labels = thin_groups(count, dimension, components, np.random.default_rng(seed))
            peer = GaussianMixture(components, covariance_type="tied", n_init=10, random_state=seed)
            fits = (
                quietly(each.fit_predict, samples) for each in (gmm.MomentGaussianMixture(components), peer)
            )
            runs.append([(elapsed, adjusted_rand_score(labels, found) > 0.95) for found, elapsed in fits])
        (ours, theirs), right = np.median(runs, axis=0)[:, 0], np.sum(runs, axis=0)[:, 1].astype(int)
        yield Measurement(
            f"groups along the thinnest direction, n = {count}, d = {dimension}, k = {components}",
            ours,
            "right on 9 of 10",
            right[0] >= 0.9 * len(runs),
            "scikit-learn, tied, n_init=10",
            theirs if right[1] else None,
            right=(right[0], len(runs)),
            peer_right=(right[1], len(runs)),
        )


@row("G11")
def own_kernels(options: Options):
    """Two small kernels that scikit-learn also has. They are kept only while they are the faster."""
    rng = np.random.default_rng(options.first_seed)
    narrow, wide, weights = (
        rng.standard_normal((8000, 30)),
        rng.standard_normal((8000, 1000)),
        np.full(8000, 1 / 8000),
    )
    for case, ours, theirs in [
        (
            "two k-means++ starts, 8000 x 30, k = 30",
            lambda: starts._seeds(narrow, weights, 30, 2, rng),
            lambda: [kmeans_plusplus(narrow, 30, sample_weight=weights) for _ in range(2)],
        ),
        (
            "30 principal coordinates of 8000 x 1000",
            lambda: starts._leading_coordinates(wide, weights, 30, rng),
            lambda: wide @ randomized_svd(wide - weights @ wide, 30, n_oversamples=0, n_iter=2)[2].T,
        ),
    ]:
        seconds, peer = median_seconds(ours), median_seconds(theirs)
        yield Measurement(case, seconds, "faster", seconds < peer, "scikit-learn", peer)
