"""Fit a mixture to samples that no process ever holds whole. Needs the `dask` extra."""

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from tensorsmooth import gmm

CHUNKS, CHUNK_ROWS, DIMENSION, COMPONENTS = 20, 100_000, 20, 8


def main() -> None:
    weights = np.full(COMPONENTS, 1 / COMPONENTS)
    means = gmm.smoothed_means(DIMENSION, COMPONENTS, separation=5, rng=0)
    # Any Dask array will do: da.from_zarr(...), or a data frame's to_dask_array().
    blocks = [dask.delayed(gmm.sample)(weights, means, CHUNK_ROWS, rng=seed) for seed in range(1, CHUNKS + 1)]
    samples = da.concatenate([da.from_delayed(block, (CHUNK_ROWS, DIMENSION), float) for block in blocks])

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster),
    ):
        print(gmm.hermite_moment(samples, 3, packed=True))
        mixture = gmm.MomentGaussianMixture(COMPONENTS).fit(samples)
        sizes = da.bincount(mixture.predict(samples), minlength=COMPONENTS).compute()

    print(f"Largest error of a mean: {gmm.recovery_error(means, mixture.means_):.4f}")
    print(f"Rows in each component: {sizes.tolist()}")


if __name__ == "__main__":  # the workers import this file
    main()
