"""Topics from triples of words (Anandkumar and others, arXiv 1210.7559).

Each document has one topic, and draws its words independently from it. So the frequencies of its first three
words form the tensor Σ wₜ pₜ ⊗ pₜ ⊗ pₜ, where pₜ is the distribution of words in topic t.
"""

import numpy as np

import tensorsmooth as ts

rng = np.random.default_rng(0)
words, shares = 30, np.array([0.4, 0.3, 0.2, 0.1])
topics = rng.dirichlet(np.full(words, 0.3), len(shares))

triples = np.zeros((words,) * 3)
for topic, documents in zip(topics, rng.multinomial(500_000, shares), strict=True):
    np.add.at(triples, tuple(rng.choice(words, (3, documents), p=topic)), 1)

weights, (vectors, _, _) = ts.decompose(
    triples / triples.sum(), len(shares), symmetric=True, nonnegative=True
)
found, found_shares = (vectors / vectors.sum(axis=0)).T, weights * vectors.sum(axis=0) ** 3

error = ts.gmm.recovery_error(topics, found)
print(f"shares {np.sort(found_shares)[::-1].round(3)}; the worst topic is {error:.4f} from the truth")
assert error < 0.02
