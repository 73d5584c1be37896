"""The perceptron needs exponentially many updates on one cone, and few once that cone is perturbed.

The cone is wⱼ > w₁ + ⋯ + wⱼ₋₁. Its wiggle room ν halves with each dimension, and the updates grow like 1/ν².
Such thinness rests on exact coincidences between the rows, which noise destroys.
"""

import numpy as np

from tensorsmooth import lp

SIGMA, TRIALS = 0.3, 21
rng = np.random.default_rng(0)

print(" n  wiggle room  updates  median updates with noise")
for n in (4, 6, 8, 10):
    rows = np.tri(n, k=-1) - np.eye(n)
    worst = lp.perceptron(rows, max_updates=4**n).updates
    noisy = [lp.perceptron(lp.perturb(rows, SIGMA, rng=rng), max_updates=4**n) for _ in range(TRIALS)]
    typical = int(np.median([run.updates for run in noisy]))
    print(f"{n:2}  {lp.wiggle_room(rows):11.1e}  {worst:7}  {typical:25}")

assert worst > 2**n
assert typical < worst / 10
