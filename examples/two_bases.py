"""Two orthonormal bases defeat Jennrich's algorithm, and the slightest smoothing repairs it.

For any orthonormal basis, Σ uᵢ ⊗ uᵢ is the identity. So the 2d products u ⊗ u from two bases are linearly
dependent, although they lie in d² dimensions, and the flattened tensor breaks the algorithm's hypothesis.
"""

import tensorsmooth as ts

DIMENSION = 6
SHAPE, RANK = (DIMENSION,) * 5, 2 * DIMENSION

tensor, truth = ts.planted(SHAPE, RANK, base="two-bases", rho=0, rng=0)
print(f"Not smoothed: sigma_min of the products is {ts.sigma_min(*truth.factors[:2]):.1e}")
try:
    ts.jennrich(tensor, RANK)
except ts.cp.HypothesisError as failure:
    print(f"jennrich refuses: {failure}\n")
else:
    raise AssertionError("dependent products cannot be recovered by Jennrich's algorithm")

print("   rho  sigma_min    error")
for rho in (1e-4, 1e-3, 1e-2, 1e-1):
    smoothed, moved = ts.planted(SHAPE, RANK, base="two-bases", rho=rho, rng=0)
    error = ts.match(moved, ts.jennrich(smoothed, RANK)).max_error
    print(f"{rho:6g}  {ts.sigma_min(*moved.factors[:2]):9.1e}  {error:7.1e}")
    assert error < 1e-6

# The decomposition itself is unique even without smoothing, and decompose has other routes to it.
error = ts.match(truth, ts.decompose(tensor, RANK)).max_error
print(f"\ndecompose, on the tensor that is not smoothed: error {error:.1e}")
assert error < 1e-6

sweep = ts.smoothing.sweep_sigma_min(
    dimension=DIMENSION, rank=RANK, rho=[1e-4, 1e-3, 1e-2, 1e-1], base=["two-bases", "equal"], rng=0
)
print(f"sigma_min grows like rho^{sweep.exponent('rho', base='two-bases').value:.2f}")
ts.plot.sigma_min_sweep(sweep).figure.savefig("two_bases.png", dpi=150)
