import functools

import numpy as np
import pytest
import scipy.linalg

import tensorsmooth as ts
from tensorsmooth.conditioning import _sensitivity, condition_number
from tensorsmooth.conditioning._sensitivity import is_small, sensitivity
from tensorsmooth.multilinear._symmetry import as_ties, untied
from tensorsmooth.multilinear._tangent import Tangent


def explicit(factors, ties, observed=None):
    """The condition number and the angles, from the SVD of Terracini's matrix written out in full."""

    def outer(term, mode=None, vector=None):
        vectors = [vector if m == mode else factor[:, term] for m, factor in enumerate(factors)]
        return functools.reduce(np.kron, vectors)

    rank, columns, owners = factors[0].shape[1], [], []
    for term in range(rank):
        columns.append(outer(term))
        owners.append((-1, term))
        for tie, group in enumerate(ties):
            for turn in scipy.linalg.null_space(factors[group[0]][:, [term]].conj().T).T:
                columns.append(sum(outer(term, mode, turn) for mode in group) / np.sqrt(len(group)))
                owners.append((tie, term))
    matrix = np.array(columns).T
    _, values, right = np.linalg.svd(matrix if observed is None else matrix[observed.ravel()], False)
    variances = np.zeros((len(ties) + 1, rank))
    np.add.at(variances, tuple(np.array(owners).T), np.sum(np.abs(right / values[:, None]) ** 2, axis=0))
    return 1 / values[-1], np.sqrt(np.max(variances[:-1] / [[len(group)] for group in ties], axis=0))


CASES = {
    "random": ((5, 6, 7), 6, {}),
    "smoothed": ((4, 4, 4, 4), 12, {"base": "equal", "rho": 0.3}),
    "long mode": ((30, 4, 5), 3, {}),
    "mode of size 1": ((4, 1, 5, 6), 4, {}),
    "complex": ((5, 4, 9), 5, {"dtype": np.complex128}),
    "symmetric": ((5, 5, 5, 5), 9, {"symmetric": True}),
    "symmetric and long": ((9, 9, 9), 3, {"symmetric": True}),
    "partly symmetric, complex": ((5, 8, 5), 4, {"symmetric": [(0, 2)], "dtype": np.complex128}),
}


def case(name, hidden=0.0):
    shape, rank, options = CASES[name]
    observed = np.random.default_rng(1).random(shape) > hidden if hidden else None
    factors = ts.planted(shape, rank, rng=0, **options).model.factors
    return factors, as_ties(options.get("symmetric", False), shape), observed


@pytest.fixture
def iterative(monkeypatch):
    monkeypatch.setattr(_sensitivity, "_EXACT_SIZE", 0)
    monkeypatch.setattr(_sensitivity, "_FALLBACK_SIZE", 0)


@pytest.fixture(params=["exact", "iterative"])
def either_route(request):
    if request.param == "iterative":
        request.getfixturevalue("iterative")


@pytest.mark.parametrize("hidden", [0.0, 0.25])
@pytest.mark.parametrize("name", CASES)
def test_small_problems_match_the_explicit_jacobian(name, hidden):
    found, (condition, angles) = sensitivity(*case(name, hidden)), explicit(*case(name, hidden))
    assert found.condition_number == pytest.approx(condition, rel=1e-7)
    np.testing.assert_allclose(found.angles, angles, rtol=1e-6)


@pytest.mark.parametrize("hidden", [0.0, 0.25])
@pytest.mark.parametrize("name", CASES)
def test_estimates_are_near_the_explicit_jacobian(name, hidden, iterative):
    found, (condition, angles) = sensitivity(*case(name, hidden)), explicit(*case(name, hidden))
    assert found.condition_number == pytest.approx(condition, rel=0.03)
    assert np.abs(np.log(found.angles / angles)).max() < np.log(1.6)


def test_a_problem_above_the_exact_size_is_estimated_well():
    shape, ties = (7, 7, 7, 7), untied(4)
    factors = ts.planted(shape, 30, base="equal", rho=0.5, rng=3).model.factors
    assert not is_small(shape, ties, 30, complete=True)
    found, (condition, angles) = sensitivity(factors, ties, None), explicit(factors, ties)
    assert found.condition_number == pytest.approx(condition, rel=0.03)
    assert np.median(found.angles / angles) == pytest.approx(1, abs=0.15)
    assert np.min(found.angles / angles) > 0.6


@pytest.mark.parametrize("gap", [1e-2, 1e-4])
def test_several_nearly_parallel_pairs_are_all_seen(gap, either_route):
    factors = ts.planted((8, 8, 8), 8, rng=0).model.factors
    factors[2][:, 1:6:2] = factors[2][:, 0:6:2] + gap * factors[2][:, 1:6:2]
    factors[2] /= np.linalg.norm(factors[2], axis=0)
    found, (condition, angles) = sensitivity(factors, untied(3), None), explicit(factors, untied(3))
    assert found.condition_number == pytest.approx(condition, rel=0.05)
    assert np.abs(np.log(found.angles / angles)).max() < np.log(2)


@pytest.mark.parametrize("orthogonal", [False, True])
def test_only_the_terms_that_can_move_freely_get_infinite_angles(orthogonal, either_route):
    factors = [np.eye(7) for _ in range(3)] if orthogonal else ts.planted((7, 8, 9), 7, rng=0).model.factors
    factors[2][:, [1, 5]] = factors[2][:, [0, 4]]
    found = sensitivity(factors, untied(3), None)
    assert found.condition_number == np.inf
    assert np.flatnonzero(np.isinf(found.angles)).tolist() == [0, 1, 4, 5]
    assert found.angles[[2, 3, 6]].max() < 30


def test_a_defective_rank_is_singular_though_the_parameters_would_fit(either_route):
    assert condition_number(ts.planted((3, 3, 3), 3, rng=0).model) < 1e3
    assert condition_number(ts.planted((2, 2, 2, 2), 3, rng=0).model) == np.inf
    assert condition_number(ts.planted((3, 3, 3), 5, rng=0).model) == np.inf


def test_an_iteration_that_does_not_converge_claims_nothing(iterative, monkeypatch):
    monkeypatch.setattr(_sensitivity, "_MAX_STEPS", 3)
    assert np.isinf(sensitivity(*case("smoothed")).angles).all()
    monkeypatch.setattr(_sensitivity, "_FALLBACK_SIZE", 1000)
    np.testing.assert_allclose(
        sensitivity(*case("smoothed")).angles, explicit(*case("smoothed"))[1], rtol=1e-6
    )


def test_the_condition_number_ignores_weights_and_scalings(either_route):
    weights, (a, b, c) = ts.planted((5, 6, 7), 4, rng=0).model
    scaled = (weights * [1e-9, -1, 1e9, 2], [a * 1e200, b * 1e-200, c * [1, -2, 3, 4]])
    assert condition_number(scaled) == pytest.approx(explicit([a, b, c], untied(3))[0], rel=0.01)
    assert condition_number((None, [np.eye(5)] * 4)) == pytest.approx(1)
    assert condition_number((None, [np.ones((3, 1))] * 3)) == pytest.approx(1)
    assert condition_number((None, [np.ones((3, 0))] * 3)) == 1


@pytest.mark.parametrize("hidden", [0.0, 0.25])
@pytest.mark.parametrize("name", ["long mode", "partly symmetric, complex"])
def test_every_array_library_agrees(name, hidden, to_library, either_route):
    factors, ties, observed = case(name, hidden)
    found = sensitivity([to_library(f) for f in factors], ties, to_library(observed) if hidden else None)
    condition, angles = explicit(factors, ties, observed)
    assert found.condition_number == pytest.approx(condition, rel=0.03)
    assert np.abs(np.log(found.angles / angles)).max() < np.log(1.6)


@pytest.mark.parametrize("precise", [False, True])
def test_a_batch_of_tangent_vectors_is_the_same_as_one_at_a_time(precise):
    factors, ties, _ = case("partly symmetric, complex")
    fast, by_pass = Tangent(factors, ties, precise=precise), Tangent(factors, ties, np.ones((5, 8, 5)))
    batch = np.random.default_rng(0).standard_normal((3, *fast.points.shape)) * fast.points
    np.testing.assert_allclose(fast.normal(batch), [by_pass.normal(vector) for vector in batch], atol=1e-12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ((None, [np.eye(2)] * 2), "three or more factors"),
        ((None, [np.eye(2), np.eye(2), np.full((2, 2), np.nan)]), "NaN"),
        ((None, [np.eye(2), np.eye(2), np.eye(3)]), "one column per component"),
        ((None, [1e200 * np.eye(2)] * 3), "overflow"),
    ],
)
def test_bad_models_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        condition_number(model)


def test_weights_vary_as_in_a_simulation_of_linear_least_squares():
    factors, ties, _ = case("random")
    tangent, rng = Tangent(factors, ties), np.random.default_rng(0)
    axes = np.eye(tangent.points.size).reshape(-1, *tangent.points.shape)
    jacobian = np.array([tangent.derivative(axis).ravel() for axis in axes]).T
    moves = np.linalg.lstsq(jacobian, rng.standard_normal((len(jacobian), 4000)), rcond=1e-10)[0]
    growths = np.sum(moves.T.reshape(-1, *tangent.points.shape) * tangent.points, axis=(1, 2))
    np.testing.assert_allclose(sensitivity(factors, ties, None).growths, growths.std(axis=0), rtol=0.05)
