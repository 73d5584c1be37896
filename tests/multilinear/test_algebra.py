import itertools

import numpy as np
import pytest
import tensorly as tl
from hypothesis import given
from hypothesis import strategies as st

import tensorsmooth as ts
from tensorsmooth._base.arrays import to_host
from tensorsmooth.multilinear import flatten_factors, packed, unflatten_factors
from tensorsmooth.multilinear._contract import correlations
from tensorsmooth.multilinear._symmetry import as_ties, symmetrised
from tensorsmooth.multilinear._tangent import Tangent


@st.composite
def grouped_models(draw):
    shape = draw(st.lists(st.integers(1, 4), min_size=3, max_size=6))
    modes = draw(st.permutations(range(len(shape))))
    first, second = sorted(draw(st.sets(st.integers(1, len(shape) - 1), min_size=2, max_size=2)))
    model = ts.planted(
        shape, draw(st.integers(1, 4)), dtype=draw(st.sampled_from([float, complex])), rng=0
    ).model
    return model, (modes[:first], modes[first:second], modes[second:])


@given(grouped_models())
def test_flattening_commutes_with_building_and_can_be_undone(case):
    model, groups = case
    tensor, flat_factors = model.to_tensor(), flatten_factors(model.factors, groups)
    flat = ts.flatten(tensor, groups)
    np.testing.assert_allclose(flat, np.einsum("r,ir,jr,kr->ijk", model.weights, *flat_factors), atol=1e-12)
    np.testing.assert_array_equal(ts.unflatten(flat, model.shape, groups), tensor)
    restored = ts.Model(model.weights, unflatten_factors(flat_factors, model.shape, groups))
    np.testing.assert_allclose(restored.to_tensor(), tensor, atol=1e-12)


def test_agrees_with_tensorly_in_every_library(to_library):
    tensor, (weights, factors) = ts.planted((2, 3, 4, 3, 2), 3, rng=1)
    converted = [to_library(factor) for factor in factors]
    product = ts.khatri_rao(*converted)
    assert type(product) is type(converted[0])
    np.testing.assert_allclose(to_host(product), tl.tenalg.khatri_rao(factors))
    built = ts.Model(to_library(weights), converted).to_tensor()
    np.testing.assert_allclose(to_host(built), tl.cp_to_tensor((weights, factors)), atol=1e-14)
    groups = ((3, 0), (4,), (2, 1))
    np.testing.assert_allclose(to_host(ts.unflatten(ts.flatten(built, groups), tensor.shape, groups)), tensor)
    restored = unflatten_factors(flatten_factors(converted, groups), tensor.shape, groups)
    assert ts.match((None, converted), (None, restored)).max_error < 1e-14


def test_match_ignores_order_scale_and_phase_and_keeps_small_errors():
    _, (weights, factors) = ts.planted((5, 6, 7), 4, dtype=complex, rng=2)
    order = [2, 0, 3, 1]
    others = [factor[:, order] * np.array([2, -1, 1j, 3 - 4j]) for factor in factors]
    away = np.linalg.qr(factors[1], mode="complete")[0][:, -1]
    others[1][:, 1] += 1e-11 * away
    permutation, errors = ts.match((weights, factors), (None, others))
    assert permutation.tolist() == np.argsort(order).tolist()
    np.testing.assert_allclose(errors, [1e-11, 0, 0, 0], atol=1e-15)


def test_match_marks_components_without_a_partner():
    matching = ts.match((None, [np.eye(3)] * 3), (None, [np.eye(3)[:, 1:]] * 3))
    assert matching.permutation.tolist() == [-1, 0, 1]
    assert matching.max_error == pytest.approx(np.sqrt(2))


@pytest.mark.parametrize("symmetric", [False, True, [(0, 2)]])
@pytest.mark.parametrize("dtype", [float, complex])
def test_the_normal_operator_is_that_of_the_differenced_jacobian(symmetric, dtype):
    shape = (4, 4, 4, 4) if symmetric is True else (4, 3, 4, 2)
    model, other = (ts.planted(shape, 3, symmetric=symmetric, dtype=dtype, rng=seed).model for seed in (3, 4))
    ties = as_ties(symmetric, shape)
    tangent = Tangent(model.factors, ties)
    vector = tangent.stack([other.factors[group[0]] for group in ties])
    ahead, behind = (
        ts.Model(np.ones(3), tangent.unstack(tangent.points + h * vector)).to_tensor() for h in (1e-6, -1e-6)
    )
    expected = tangent.gather(correlations((ahead - behind) / 2e-6, model.factors))
    np.testing.assert_allclose(tangent.normal(vector), expected, atol=1e-8)
    np.testing.assert_allclose(
        Tangent(model.factors, ties, np.ones(shape)).normal(vector), expected, atol=1e-8
    )


def test_packed_storage_lists_each_distinct_entry_once():
    noise = np.random.default_rng(5).standard_normal((3,) * 4)
    tensor = symmetrised(noise, ((0, 1, 2, 3),))
    np.testing.assert_allclose(
        tensor, np.mean([noise.transpose(p) for p in itertools.permutations(range(4))], axis=0)
    )
    assert packed.multi_indices(3, 4).tolist() == list(
        map(list, itertools.combinations_with_replacement(range(3), 4))
    )
    entries = tensor.ravel()[packed.dense_positions(3, 4)]
    np.testing.assert_allclose(entries[packed.packed_positions(3, 4)], tensor.ravel())
    assert packed.multiplicities(3, 4) @ entries**2 == pytest.approx(np.sum(tensor**2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.khatri_rao(np.ones((2, 2)), np.ones((2, 3))), "one column per component"),
        (lambda: ts.khatri_rao(*[np.ones((1000, 10))] * 5), "needs about"),
        (lambda: ts.flatten(np.ones((2, 2))), "order 2"),
        (lambda: ts.flatten(np.ones((2, 2, 2)), ((0,), (1,), (1,))), "each of the modes 0 to 2 once"),
        (lambda: ts.flatten(np.ones((2, 2, 2)), (0, 1, 2)), "three non-empty groups"),
        (lambda: ts.unflatten(np.ones((2, 2, 2)), (2, 2, 3)), "flattens to sizes"),
        (lambda: ts.match((None, [np.eye(2)] * 3), (None, [np.eye(3)] * 3)), "models of one shape"),
        (lambda: ts.match(3, 4), r"give a pair \(weights, factors\)"),
        (lambda: ts.LabelledTensor(np.ones((1, 2)), {"a": ("x",), "b": ("y",)}), "one label per index"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
