"""Twelve Gaussians in six dimensions, from moments alone: the error falls like 1/√n."""

import numpy as np

from tensorsmooth import gmm

DIMENSION, COMPONENTS = 6, 12

weights = np.full(COMPONENTS, 1 / COMPONENTS)
means = gmm.smoothed_means(DIMENSION, COMPONENTS, separation=6, rng=0)

exact = [gmm.population_moment(weights, means, order) for order in range(1, 5)]
estimate = gmm.from_moments(exact, COMPONENTS)
print(estimate)
print(f"Error from exact moments: {gmm.recovery_error(means, estimate.means):.1e}\n")

table = gmm.error_sweep(
    DIMENSION, COMPONENTS, order=[4, 5], n_samples=[10_000, 40_000, 160_000], separation=6, trials=9, rng=0
)
print(
    table[["order", "n_samples", "error", "low", "high"]]
    .sort_values(["order", "n_samples"])
    .to_string(index=False)
)
for order, rows in table.groupby("order"):
    exponent = np.polyfit(np.log(rows.n_samples), np.log(rows.error), 1)[0]
    print(f"Order {order}: the error falls like n^{exponent:.2f}")
