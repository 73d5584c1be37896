"""Draw the manual's figures: ``python docs/images/make.py [NAME ...]``. The headline takes half a minute."""

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from tensorly.datasets import load_IL2data
from tensorly.decomposition import parafac

import tensorsmooth as ts
from tensorsmooth import gmm, lp, plot

ITERATIONS = 2000
PEAKS = np.exp(-((np.linspace(-4, 4, 60)[:, None] - [-1.5, 0, 1.5]) ** 2))
DECAYS = np.exp(-np.arange(10)[:, None] / [2, 5, 20])


def rivals(tensor, rank):
    """Each method's model. Only TensorLy is told the rank."""
    with warnings.catch_warnings(action="ignore"):  # its default start warns above full rank
        default = parafac(tensor, rank, random_state=1)
    patient = parafac(tensor, rank, ITERATIONS, init="random", tol=1e-12, linesearch=True, random_state=1)
    return {
        "TensorLy parafac, defaults": default,
        f"TensorLy parafac, line search, up to {ITERATIONS} iterations": patient,
        "tensorsmooth, rank not given": ts.decompose(tensor),
    }


def headline():
    tensor, truth = ts.planted((10,) * 5, 99, base="equal", rho=0.5, rng=0)
    figure, (left, right) = plt.subplots(1, 2, figsize=(10.4, 3.9), layout="constrained")
    models = rivals(tensor, truth.rank)
    for colour, (name, model) in zip(["#D55E00", "#E69F00", "#0072B2"], models.items(), strict=True):
        errors = np.sort(ts.match(truth, model).errors)
        left.plot(np.arange(1, 100), errors, "o", color=colour, markersize=3, label=name)
    left.set(xlabel="the 99 components, from best to worst", ylabel="distance from the true component")
    left.set(yscale="log", title="Simulated: 99 components in 10 dimensions")
    left.legend(loc="center", bbox_to_anchor=(0.5, 0.32), frameon=False, fontsize="small")
    left.spines[["top", "right"]].set_visible(False)
    data = load_IL2data()
    labels = {mode: tuple(ticks) for mode, ticks in zip(data.dims, data.ticks, strict=True)}
    plot.components(ts.decompose(ts.LabelledTensor(data.tensor, labels)), "cells", ax=right)
    right.set_title("Measured: responses to IL-2, with standard errors")
    return figure


def spectra():
    """The fit of three simulated substances, each with an amount, a spectrum and a decay."""
    rng = np.random.default_rng(0)
    values = ts.Model(np.ones(3), [rng.random((6, 3)), PEAKS, DECAYS]).to_tensor()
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


def influence():
    rng = np.random.default_rng(0)
    rng.random((6, 3)), rng.standard_normal((6, 60, 10))  # the draws of the page's first example
    clean = ts.Model(np.ones(3), [rng.random((35, 3)), PEAKS, DECAYS]).to_tensor()
    clean[30] = np.roll(clean[30], 8, axis=0)
    clean[31] *= 8
    samples = clean + 0.07 * rng.standard_normal(clean.shape)
    fitted = ts.decompose(samples[:30], 3)
    return plot.influence(fitted.influence(), fitted.influence(new=samples[30:])).figure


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
    figures = {draw.__name__: draw for draw in (headline, grid, components, influence, experiments)}
    for name in sys.argv[1:] or figures:
        path = Path(__file__).with_name(f"{name}.png")
        figures[name]().savefig(path, dpi=150 if name == "headline" else 100)
        Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)  # a third of the size
