"""Recover 99 components in 10 dimensions, all near one vector, without being told the rank."""

import tensorsmooth as ts

SHAPE = (10,) * 5

tensor, truth = ts.planted(SHAPE, 99, base="equal", rho=0.5, rng=0)
result = ts.decompose(tensor)
error = ts.match(truth, result).max_error
print(result)
print(f"Every true component is within {error:.1e} of one that was found.\n")
assert result.rank == 99
assert error < 1e-8

# With noise, the result estimates its own errors. It does so without the truth, which only checks them here.
tensor, truth = ts.planted(SHAPE, 90, base="equal", rho=0.5, noise=1e-5, rng=1)
result = ts.decompose(tensor, 90)
errors = ts.match(result, truth).errors
print(f"With noise: largest error {errors.max():.1e}, estimated as {result.component_errors.max():.1e}")
assert (errors < 3 * result.component_errors).all()

ax = ts.plot.component_errors(result)
ax.plot(errors, "k.", markersize=3)
ax.set_title("Estimated errors, and in black the true ones")
ax.figure.savefig("overcomplete_recovery.png", dpi=150)
