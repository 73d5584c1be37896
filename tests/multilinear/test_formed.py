"""The formed Gauss-Newton matrix, against the one that makes a pass for each product."""

import numpy as np
import pytest

from tensorsmooth._base.arrays import to_host
from tensorsmooth.multilinear._formed import FormedTangent, pattern_of
from tensorsmooth.multilinear._symmetry import untied
from tensorsmooth.multilinear._tangent import Tangent

PATTERNS = [(4, 6, 5), (4, 1, 5, 7), (1, 3, 4), (1, 1, 4), (9, 4, 1)]


@pytest.mark.parametrize("unit", [0, 1j])
@pytest.mark.parametrize("varying", PATTERNS)
def test_products_and_inverse(varying, unit, to_library):
    rng, shape = np.random.default_rng(0), tuple(size if size > 1 else 11 for size in varying)

    def draw():
        return [rng.standard_normal((size, 2)) + unit * rng.standard_normal((size, 2)) for size in shape]

    factors, ties = [factor / np.linalg.norm(factor, axis=0) for factor in draw()], untied(len(shape))
    weights = np.broadcast_to(rng.random(varying), shape).astype(factors[0].dtype)
    plain, pattern = Tangent(factors, ties, weights), pattern_of(to_library(weights))
    assert tuple(pattern.shape) == varying
    formed = FormedTangent([to_library(factor) for factor in factors], ties, to_library(weights), pattern)
    moves = np.stack([plain.stack(draw()), plain.stack(draw())])
    np.testing.assert_allclose(to_host(formed.normal(to_library(moves))), plain.normal(moves), atol=1e-12)

    free = plain.stack(
        [(rng.random((size, 2)) < 0.8) | (own == 1) for size, own in zip(shape, varying, strict=True)]
    )
    free = free.astype(moves.dtype)
    image = free * (plain.normal(free * moves) + 0.1 * moves)
    inverse = formed.inverse(to_library(np.full_like(free, 0.1)), to_library(free))
    np.testing.assert_allclose(to_host(inverse(to_library(image))), free * moves, atol=1e-10)
