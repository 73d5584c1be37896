"""The measured tensors of rows R and M. A loader gives None where its file is absent."""

import numpy as np
from scipy.io import loadmat
from tensorly import datasets

import tensorsmooth as ts
from benchmarks.harness import SHARED_DATA


def _file(name, read):
    def load():
        path = SHARED_DATA / "tensors" / name
        return np.ascontiguousarray(read(path), float) if path.exists() else None

    return load


def _car_parks(path):
    counts = loadmat(path)["tensor"]
    return np.where(counts == 0, np.nan, counts)[:, counts.any(axis=(0, 2))]


amino = _file("amino_claus.mat", ts.io.load_tensor)
sugar = _file("sugar.mat", lambda path: loadmat(path)["X"])
oslo = _file("oslo_bike.nc4", ts.io.load_tensor)
shao = _file("shao2019.npz", ts.io.load_tensor)
birmingham = _file("birmingham.mat", _car_parks)


def il2():
    return datasets.load_IL2data().tensor


def covid():
    return np.ascontiguousarray(datasets.load_covid19_serology().tensor)


def kinetic(*, missing: bool):
    data = datasets.load_kinetic()
    return np.ascontiguousarray(np.where(missing & data.missing_values_position, np.nan, data.tensor))


def thinned(tensor, seed):
    """With 40% of the entries hidden."""
    return np.where(np.random.default_rng([seed, 5]).random(tensor.shape) < 0.4, np.nan, tensor)


def _peaks(size, centres, width):
    return np.exp(-0.5 * (np.subtract.outer(np.linspace(0, 1, size), centres) / width) ** 2)


def spike_counts(seed):
    """Neurons by times by trials, at rank 10 and half a count per entry."""
    rng = np.random.default_rng([seed, 6])
    factors = [
        rng.gamma(0.5, 1, (280, 10)),
        _peaks(150, np.linspace(0.05, 0.95, 10), 0.05),
        rng.gamma(4, 1, (300, 10)),
    ]
    rates = ts.Model(np.ones(10), factors).to_tensor()
    return rng.poisson(0.5 * rates / rates.mean()).astype(float)


def fluorescence(seed):
    """Six overlapping fluorophores with 1.5% noise: complete, and with both scatter lines cut out."""
    rng = np.random.default_rng([seed, 7])
    amounts = rng.lognormal(0, 1, (15, 1)) * rng.lognormal(0, 0.3, (15, 6))
    emitted = _peaks(73, [0.1, 0.2, 0.38, 0.48, 0.59, 0.72], 0.14)
    absorbed = _peaks(42, [0.1, 0.17, 0.29, 0.44, 0.54, 0.68], 0.15) + _peaks(42, [0], 0.1)
    clean = ts.Model(np.ones(6), [amounts, emitted, absorbed]).to_tensor()
    noisy = rng.normal(clean, 0.015 * np.linalg.norm(clean) / clean.size**0.5)
    emission, excitation = np.meshgrid(np.linspace(290, 580, 73), np.linspace(250, 455, 42), indexing="ij")
    is_scatter = (emission - excitation < 18) | (abs(emission - 2 * excitation) < 19)
    return noisy, np.where(is_scatter, np.nan, noisy)
