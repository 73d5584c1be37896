"""Rows S1 to S4: σ_min and leave-one-out distances, against forming the product and calling SciPy."""

import numpy as np
import scipy.linalg
from threadpoolctl import threadpool_limits

import tensorsmooth as ts
from benchmarks.cp_peers import thread_counts
from benchmarks.harness import Measurement, median_seconds, peak_bytes, row, settle, timed

ACCURACY = 1e-6
NEIGHBOURS = [  # dimensions, rank, rho; each must be at least twice as fast
    ((28, 28), 776, 0.5),
    ((20, 50), 990, 0.5),
    ((10, 10, 10), 900, 0.5),
    ((30, 30), 450, 0.5),
    ((30, 30), 450, 1e-3),
    ((30, 30), 891, 1e-2),
]


def smoothed(dimensions, rank, rho, seed):
    rng = np.random.default_rng(seed)
    return [ts.smooth(ts.base_points("equal", size, rank), rho, rng=rng) for size in dimensions]


def product(factors):
    matrix = factors[0]
    for factor in factors[1:]:
        matrix = (matrix[:, None, :] * factor).reshape(-1, matrix.shape[1])
    return matrix


def svdvals_sigma_min(*factors):
    return scipy.linalg.svdvals(product(factors))[-1]


def pinv_distances(*factors):
    return 1 / np.linalg.norm(scipy.linalg.pinv(product(factors)), axis=1)


def settled_seconds(function, **options):
    settle()
    return median_seconds(function, **options)


def baseline_seconds(function, **options):
    """On the faster number of threads: small factorisations can lose by more than one."""
    times = []
    for count in thread_counts():
        with threadpool_limits(count):
            times.append(settled_seconds(function, **options))
    return min(times)


def describe(dimensions, rank, rho):
    return f"d = {' x '.join(map(str, dimensions))}, k = {rank}, smoothed {rho:g}"


def compare(ours, peer, peer_name, case, ratio, seed):
    factors = smoothed(*case, seed)
    error = float(np.max(np.abs(ours(*factors) / peer(*factors) - 1)))
    seconds = settled_seconds(lambda: ours(*factors), repeats=15)
    peer_seconds = baseline_seconds(lambda: peer(*factors), repeats=5, budget=1)
    met = peer_seconds >= ratio * seconds and error <= ACCURACY
    return Measurement(describe(*case), seconds, f"{ratio}x", met, peer_name, peer_seconds, error)


@row("S1")
def least_singular_value(options):
    for case, ratio in [(((30, 30), 891, 0.5), 5), *((case, 2) for case in NEIGHBOURS)]:
        yield compare(ts.sigma_min, svdvals_sigma_min, "SciPy's svdvals", case, ratio, options.first_seed)


@row("S2")
def all_distances(options):
    for case, ratio in [(((30, 30), 891, 0.5), 12), *((case, 2) for case in NEIGHBOURS)]:
        yield compare(ts.leave_one_out_distances, pinv_distances, "pinv", case, ratio, options.first_seed)


def both(*factors):
    result = ts.conditioning.independence(*factors)
    return np.append(result.distances, result.sigma_min)


def both_from_product(*factors):
    """The cheapest way from the formed product: one QR factorisation serves both."""
    triangle = scipy.linalg.qr(product(factors), mode="raw", overwrite_a=True, check_finite=False)[1]
    inverse = scipy.linalg.solve_triangular(triangle, np.eye(len(triangle)))
    return np.append(1 / np.linalg.norm(inverse, axis=1), scipy.linalg.svdvals(triangle)[-1])


@row("S3")
def product_too_large_to_form(options):
    for rho, ratio in [(0.5, 50), (1e-3, 2)]:
        case = ((300, 300), 2000, rho)
        factors = smoothed(*case, options.first_seed)
        expected, peer_seconds = timed(both_from_product, *factors)
        seconds = settled_seconds(lambda factors=factors: both(*factors), repeats=3)
        megabytes = peak_bytes(lambda factors=factors: both(*factors)) / 1e6
        error = float(np.max(np.abs(both(*factors) / expected - 1)))
        met = peer_seconds >= ratio * seconds and megabytes < 200 and error <= ACCURACY
        target, note = f"{ratio}x, under 200 MB", f"{megabytes:.0f} MB"
        yield Measurement(
            describe(*case), seconds, target, met, "QR, svdvals", peer_seconds, error, note=note
        )


def svdvals_loop(bases, rho, trials, seed):
    rng = np.random.default_rng(seed)
    for _ in range(trials):
        svdvals_sigma_min(
            *(base + rho / np.sqrt(len(base)) * rng.standard_normal(base.shape) for base in bases)
        )


def compare_trials(size, rank, rho, trials, ratio, seed):
    bases = [ts.base_points("equal", size, rank)] * 2
    seconds = settled_seconds(
        lambda: ts.smoothed_sigma_min(*bases, rho=rho, trials=trials, rng=seed), repeats=3
    )
    peer_seconds = baseline_seconds(lambda: svdvals_loop(bases, rho, trials, seed), repeats=3, budget=1)
    case = f"{trials} trials, {describe((size, size), rank, rho)}"
    return Measurement(
        case, seconds, f"{ratio}x", peer_seconds >= ratio * seconds, "svdvals loop", peer_seconds
    )


@row("S4")
def monte_carlo(options):
    yield compare_trials(10, 99, 0.5, 2000, 4, options.first_seed)
    for case in [
        (10, 99, 0.01, 1000),
        (10, 50, 0.5, 2000),
        (10, 50, 0.01, 2000),
        (14, 194, 0.5, 300),
        (5, 24, 0.5, 5000),
    ]:
        yield compare_trials(*case, 2, options.first_seed)


def growth(case, small, large, work_ratio):
    """Ten times the size may take no more than its share of operations, with half as much again to spare."""
    small_seconds, seconds = (settled_seconds(function, repeats=3) for function in (small, large))
    note = f"{seconds / small_seconds:.3g} times the time for {work_ratio:.3g} times the operations"
    return Measurement(
        case, seconds, "as the operations", seconds <= 1.5 * work_ratio * small_seconds, note=note
    )


@row("S6")
def ten_times_the_size(options):
    seed = options.first_seed
    small, large = smoothed((30, 30), 891, 0.5, seed), smoothed((54, 54), 2887, 0.5, seed)
    yield growth(
        "S1 and S2, ten times the entries", lambda: both(*small), lambda: both(*large), (2887 / 891) ** 3
    )
    short, tall = smoothed((300, 300), 2000, 0.5, seed), smoothed((3000, 3000), 2000, 0.5, seed)
    work_ratio = (6000 + 2000 * 2 / 3) / (600 + 2000 * 2 / 3)
    yield growth("S3 at d = 3000", lambda: both(*short), lambda: both(*tall), work_ratio)
    bases = [ts.base_points("equal", 10, 99)] * 2
    yield growth(
        "S4 with 20000 trials",
        lambda: ts.smoothed_sigma_min(*bases, rho=0.5, trials=2000, rng=seed),
        lambda: ts.smoothed_sigma_min(*bases, rho=0.5, trials=20000, rng=seed),
        10,
    )
