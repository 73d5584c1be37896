"""Jennrich's algorithm, one step at a time, on a tensor T = Σ uᵢ ⊗ vᵢ ⊗ wᵢ whose terms are known."""

import numpy as np

import tensorsmooth as ts

SIZE = 5
tensor, truth = ts.planted((SIZE, SIZE, SIZE), SIZE, rng=0)
U, V, W = truth.factors
W = W * truth.weights
a, b = np.random.default_rng(1).standard_normal((2, SIZE))

# 1. Slices. A random mix of the slices is U diag(Wᵀa) Vᵀ: the same U and V for every mix.
first, second = tensor @ a, tensor @ b
assert np.allclose(first, U @ np.diag(W.T @ a) @ V.T)

# 2. The pencil. V cancels in the ratio of two mixes, which leaves U diag(Wᵀa / Wᵀb) U⁻¹.
ratio = first @ np.linalg.inv(second)

# 3. Eigenvalues. They differ with probability 1, so the eigenvectors are the columns of U.
eigenvalues, found_U = np.linalg.eig(ratio)
planted_ratios = (W.T @ a) / (W.T @ b)
print("eigenvalues   ", np.sort(eigenvalues).round(6))
print("wᵢ·a / wᵢ·b   ", np.sort(planted_ratios).round(6))
assert np.allclose(np.sort(eigenvalues), np.sort(planted_ratios))

# 4. The other factors. U⁻¹ applied to a mix leaves the rows of Vᵀ, and then T is linear in W.
found_V = np.linalg.solve(found_U, second).T
found_W = np.linalg.lstsq(ts.khatri_rao(found_U, found_V), tensor.reshape(-1, SIZE))[0].T

error = ts.match(truth, (None, [found_U, found_V, found_W])).max_error
print(f"largest error of a vector: {error:.1e}")
print(f"the same from ts.jennrich: {ts.match(truth, ts.jennrich(tensor)).max_error:.1e}")
assert error < 1e-9
