"""Twelve independent sources from eight sensors (De Lathauwer, Castaing and Cardoso, IEEE TSP 55, 2007).

For x = A s + Gaussian noise, the fourth cumulant is Σ κᵢ aᵢ ⊗ aᵢ ⊗ aᵢ ⊗ aᵢ, where κᵢ is the excess kurtosis
of source i. Its components are the columns of A, however many there are.
"""

import numpy as np

import tensorsmooth as ts

rng = np.random.default_rng(0)
mixing = rng.standard_normal((8, 12))
mixing /= np.linalg.norm(mixing, axis=0)
sources = rng.laplace(size=(500_000, 12))
samples = sources @ mixing.T + 0.3 * rng.standard_normal((len(sources), 8))

result = ts.decompose(ts.gmm.cumulant(samples, 4), 12)

error = ts.match((np.ones(12), [mixing] * 4), result).max_error
print(f"{result.rank} sources in {len(mixing)} dimensions; the worst direction is {error:.3f} from the truth")
assert error < 0.1
