"""Draw the manual's figures: ``python docs/images/make.py [NAME ...]``. The headline takes half a minute."""

import statistics
import sys
import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from tensorly.decomposition import parafac

import tensorsmooth as ts
from tensorsmooth import gmm, lp, plot

PATIENCE = 20  # seconds


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def race(tensor, rank):
    """Each method's model and seconds. Only TensorLy is told the rank."""
    ours = [timed(lambda: ts.decompose(tensor)) for _ in range(5)]
    with warnings.catch_warnings(action="ignore"):  # its default start warns above full rank
        default = timed(lambda: parafac(tensor, rank, random_state=1))
    end = time.perf_counter() + PATIENCE
    options = {"init": "random", "tol": 1e-12, "linesearch": True, "random_state": 1}
    patient = timed(
        lambda: parafac(tensor, rank, 10**6, callback=lambda *_: time.perf_counter() > end, **options)
    )
    ending = "stopped" if patient[1] > PATIENCE else "to tolerance 1e-12"
    return {
        "TensorLy parafac\ndefaults": default,
        f"TensorLy parafac\nline search, {ending}": patient,
        "tensorsmooth\nrank not given": (ours[0][0], statistics.median(seconds for _, seconds in ours)),
    }


def headline():
    tensor, truth = ts.planted((10,) * 5, 99, base="equal", rho=0.5, rng=0)
    figure, (left, right) = plt.subplots(1, 2, figsize=(9.6, 3.5), width_ratios=[3, 2], layout="constrained")
    runs = race(tensor, truth.rank)
    for colour, (name, (model, seconds)) in zip(["#D55E00", "#E69F00", "#0072B2"], runs.items(), strict=True):
        errors = np.sort(ts.match(truth, model).errors)
        left.plot(np.arange(1, 100), errors, "o", color=colour, markersize=3)
        right.bar_label(right.barh(name, seconds, 0.55, color=colour), [f"{seconds:.2g} s"], padding=4)
        right.get_yticklabels()[-1].set_color(colour)
        print(f"{name!r}: {seconds:.3g} s, errors from {errors[0]:.1e} to {errors[-1]:.1e}")
    left.set(xlabel="the 99 components, from best to worst", ylabel="distance from the true component")
    left.set_yscale("log")
    left.grid(alpha=0.25)
    right.set(xlabel="seconds")
    right.margins(x=0.2)
    right.invert_yaxis()
    right.tick_params(axis="y", length=0)
    for ax in (left, right):
        ax.spines[["top", "right"]].set_visible(False)
    figure.suptitle("99 smoothed components in 10 dimensions (order 5, ρ = 0.5)", fontweight="bold")
    return figure


def spectra():
    """The fit of three simulated substances, each with an amount, a spectrum and a decay."""
    peaks = np.exp(-((np.linspace(-4, 4, 60)[:, None] - [-1.5, 0, 1.5]) ** 2))
    decays = np.exp(-np.arange(10)[:, None] / [2, 5, 20])
    rng = np.random.default_rng(0)
    values = ts.Model(np.ones(3), [rng.random((6, 3)), peaks, decays]).to_tensor()
    labels = {
        "sample": tuple("ABCDEF"),
        "wavelength (nm)": tuple(str(400 + 5 * step) for step in range(60)),
        "time (min)": tuple(str(step) for step in range(10)),
    }
    return ts.decompose(ts.LabelledTensor(values + 0.07 * rng.standard_normal(values.shape), labels))


def grid():
    return plot.component_grid(spectra())[0, 0].figure


def components():
    result = spectra()
    figure, axes = plt.subplots(2, 3, figsize=(11, 6.6), layout="constrained")
    plot.decomposition(result, axes=axes.flat[:4])
    plot.component_errors(result, ax=axes[1, 1])
    plot.singular_values(result, ax=axes[1, 2])
    return figure


def experiments():
    figure, axes = plt.subplots(2, 3, figsize=(12.6, 7), layout="constrained")
    bases = [ts.base_points("equal", 6, 30)] * 2
    plot.sigma_min_distribution(ts.smoothed_sigma_min(*bases, rho=0.1, trials=1000, rng=0), ax=axes[0, 0])
    sweep = ts.smoothing.sweep_sigma_min(dimension=[4, 6, 8], rho=[1e-3, 1e-2, 0.1, 1], trials=50, rng=0)
    plot.sigma_min_sweep(sweep, ax=axes[1, 0])
    samples = gmm.sample([0.2, 0.3, 0.5], [[0, 0], [5, 1], [2, 5]], 2000, rng=0)
    plot.mixture(gmm.MomentGaussianMixture(3).fit(samples), samples, names=["x", "y"], ax=axes[0, 1])
    table = gmm.error_sweep(3, 3, n_samples=[1000, 4000, 16000, 64000], order=[3, 4], trials=20, rng=0)
    plot.error_sweep(table, ax=axes[1, 1])
    rows = [[1, 0.1], [-1, 0.1]]
    plot.perceptron_path(lp.perceptron(rows, start=[0.5, 1], trace=True), rows, ax=axes[0, 2])
    rng = np.random.default_rng(0)
    clouds = [rng.standard_normal((count, 4)) for count in range(10, 300, 5)]
    cones = [-np.sign(points[:, :1]) * points for points in clouds]
    plot.update_counts([*map(lp.wiggle_room, cones)], [*map(lp.perceptron, cones)], ax=axes[1, 2])
    return figure


if __name__ == "__main__":
    figures = {draw.__name__: draw for draw in (headline, grid, components, experiments)}
    for name in sys.argv[1:] or figures:
        path = Path(__file__).with_name(f"{name}.png")
        figures[name]().savefig(path, dpi=150 if name == "headline" else 100)
        Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)  # a third of the size
