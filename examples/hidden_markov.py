"""A hidden Markov model from three consecutive symbols (Anandkumar, Hsu and Kakade, arXiv 1203.0683).

Given the state in the middle, the three symbols are independent. So their frequencies form a tensor with one
term for each state. Its middle factor holds the emissions, and its last the emissions one step later.
"""

import numpy as np

import tensorsmooth as ts

rng = np.random.default_rng(0)
transitions = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.05, 0.7]])
emissions = rng.dirichlet(np.full(12, 0.5), 3)


def draw(rows):
    """One index from each row of probabilities."""
    return (rows.cumsum(axis=1) < rng.random((len(rows), 1))).sum(axis=1)


states, triples = rng.integers(3, size=1_000_000), np.zeros((12,) * 3)
symbols = [draw(emissions[states := draw(transitions[states])]) for _ in range(3)]
np.add.at(triples, tuple(symbols), 1)

result = ts.decompose(triples, 3, nonnegative=True)
_, now, later = ((factor / factor.sum(axis=0)).T for factor in result.factors)
# States have no order of their own, so they are matched to the planted ones.
order = np.argmin(np.linalg.norm(emissions[:, None] - now, axis=2), axis=1)
found = later[order] @ np.linalg.pinv(now[order])

print("transitions", found.round(2), sep="\n")
assert np.abs(now[order] - emissions).max() < 0.02
assert np.abs(found - transitions).max() < 0.03
