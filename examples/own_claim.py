"""Declare a claim of your own, and put it through the runner that checks the papers' claims."""

import numpy as np

import tensorsmooth as ts
from tensorsmooth.theorems import Curve, at_most, chart, claim, control, largest_ratio, probability, verify


@claim("smoothed-square", statement="For any d × d matrix A, P[σ_min(Ã) ≤ t] ≤ 2.35 d t/ρ.")
def smoothed_square(rng, dimension=10, rho=0.1, trials=5000):
    cuts = rho / dimension * np.geomspace(0.003, 0.3, 5)

    def tail(label, noise, role):
        draws = ts.smoothed_sigma_min(np.zeros((dimension, dimension)), rho=noise, trials=trials, rng=rng)
        return Curve(label, cuts, [probability(draws.samples <= t) for t in cuts], role=role)

    measured, faint = tail("A = 0", rho, "measured"), tail("a tenth of the noise", rho / 10, "control")
    bound = Curve("2.35 d t/ρ", cuts, 2.35 * dimension * cuts / rho, role="bound")
    yield at_most("probability over the bound", largest_ratio(measured, bound), 1)
    yield control(at_most(faint.label, largest_ratio(faint, bound), 1))
    yield chart("t", "P[σ_min ≤ t]", measured, faint, bound)


if __name__ == "__main__":
    verdict = verify(smoothed_square, dimension=20)
    print(verdict)
    raise SystemExit(0 if verdict.passed else 1)
