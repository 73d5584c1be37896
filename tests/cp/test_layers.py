"""Each layer of `cp` alone, against planted answers and formulas written out in full."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.optimize import least_squares

import tensorsmooth as ts
from tensorsmooth._base.budget import budgeted
from tensorsmooth.cp._constraints import FREE, NONNEGATIVE
from tensorsmooth.cp._data import Dense, Streamed, Weighted
from tensorsmooth.cp._elimination import eliminated, loose_terms, worths
from tensorsmooth.cp._prepare import prepare
from tensorsmooth.cp._rank.ladder import climb
from tensorsmooth.cp._rank.spectrum import crowd_in, crowd_size, spectrum_of
from tensorsmooth.cp._refine import Fit, Stop, refine
from tensorsmooth.cp._search.compare import Ranks
from tensorsmooth.cp._search.evidence import Evidence, Tally, status
from tensorsmooth.cp._search.loop import improve
from tensorsmooth.cp._search.noise import beyond_local_noise, further_terms
from tensorsmooth.cp._starts.flattening import flattening_start
from tensorsmooth.cp._starts.restarts import blind, race
from tensorsmooth.cp._starts.scaling import scaled
from tensorsmooth.cp._terms import joined, normalised, select
from tensorsmooth.multilinear import _blocks

UNTIED = ((0,), (1,), (2,))
TENSOR, TRUTH = ts.planted((8, 9, 10), 3, noise=1e-2, rng=0)


@pytest.fixture
def rng():
    return np.random.default_rng(99)


@pytest.fixture
def budget():
    with budgeted("test", None, False) as unlimited:
        yield unlimited


@pytest.mark.parametrize("kind", [Dense, Weighted, Streamed])
def test_every_kind_of_data_answers_as_the_formulas_do(kind, rng, monkeypatch):
    seen = rng.random(TENSOR.shape) < (0.7 if kind is Weighted else 1)
    if kind is Streamed:
        monkeypatch.setattr(_blocks, "LARGE_ENTRIES", 700)
        monkeypatch.setattr(_blocks, "_BLOCK_ENTRIES", 100)
    data, model = prepare(np.where(seen, TENSOR, np.nan), rng).data, ts.planted(TENSOR.shape, 2, rng=1).model
    residual, (a, b, c) = (TENSOR - model.to_tensor()) * seen, model.factors
    slope = data.slope(model, data.tangent(model.factors, UNTIED), np.inf)
    assert type(data) is kind
    assert slope.loss == pytest.approx(np.sum(residual**2))
    np.testing.assert_allclose(slope.descent[1, :9], np.einsum("ijk,ir,kr->jr", residual, a, c))
    shares = np.einsum("ijk,ir,jr,kr->r", seen, a**2, b**2, c**2)
    np.testing.assert_allclose(data.visibility(model) ** 2, shares)
    local = np.einsum("ijk,ir,jr,kr->r", residual**2, a**2, b**2, c**2) / shares
    np.testing.assert_allclose(data.local_variances(model, model), local)
    core = data.core((4, 4, 4), UNTIED, rng, TRUTH)
    assert ts.match(TRUTH, core.lifted(ts.decompose(core.tensor, 3))).max_error < 0.05


def test_worth_is_the_loss_that_a_refit_of_one_factor_leaves():
    tensor, (a, b, c) = TRUTH.to_tensor(), TRUTH.factors
    losses = [
        np.linalg.lstsq(
            ts.khatri_rao(*others)[:, 1:], np.moveaxis(tensor, mode, -1).reshape(-1, tensor.shape[mode])
        )[1].sum()
        for mode, others in enumerate([(b, c), (a, c), (a, b)])
    ]
    assert worths(TRUTH, UNTIED)[0] == pytest.approx(np.sqrt(min(losses)))


def test_elimination_merges_a_doubled_term():
    doubled = ts.Model(TRUTH.weights[[0, 1, 2, 2]] * [1, 1, 0.3, 0.7], select(TRUTH, [0, 1, 2, 2]).factors)
    np.testing.assert_allclose(eliminated(doubled, UNTIED, to=3).to_tensor(), TRUTH.to_tensor(), atol=1e-4)


def test_three_terms_that_stand_for_two_are_loose(rng):
    tangent = prepare(TENSOR, rng).data.tangent
    crowded = [np.hstack([f[:, :2] @ rng.standard_normal((2, 3)), f[:, 2:]]) for f in TRUTH.factors]
    loose = loose_terms(tangent(normalised(crowded, UNTIED).factors, UNTIED), rng, flat=1e-3)
    assert set() < set(loose) <= {0, 1, 2}
    assert loose_terms(tangent(TRUTH.factors, UNTIED), rng, flat=1e-3).size == 0


def test_the_refiner_says_why_it_stopped(rng, budget):
    problem, (a, b) = prepare(TENSOR, rng), np.eye(2)
    assert refine(problem, TRUTH, budget).stop is Stop.STATIONARY
    assert refine(problem, blind(problem, 3, rng).model, budget, max_steps=1).stop is Stop.UNFINISHED
    border = sum(np.einsum("i,j,k", *vectors) for vectors in [(a, a, b), (a, b, a), (b, a, a)])
    near = normalised([np.column_stack([a + b / 3, a - b / 3])] * 3, UNTIED, np.array([1.5, -1.5]))
    assert refine(prepare(border, rng), near, budget).stop is Stop.DEGENERATE


def test_each_mode_has_its_own_constraint(rng, budget):
    factors = rng.standard_normal((3, 6, 2))
    factors[1] = np.maximum(factors[1], 0)

    def build(x):
        return np.einsum("ir,jr,kr->ijk", *x.reshape(3, 6, 2))

    tensor = build(factors) + 0.1 * rng.standard_normal((6, 6, 6))
    floor = np.repeat([-np.inf, 0, -np.inf], 12)
    reference = least_squares(
        lambda x: (build(x) - tensor).ravel(), factors.ravel() + 1e-3, bounds=(floor, np.inf), ftol=1e-12
    )
    problem = replace(prepare(tensor, rng), constraints=(FREE, NONNEGATIVE, FREE))
    fit = refine(problem, normalised([factors[0], -factors[1], -factors[2]], UNTIED), budget)
    assert fit.loss == pytest.approx(2 * reference.cost, rel=1e-5)
    assert fit.model.factors[1].min() == 0 > fit.model.factors[0].min()


@pytest.mark.parametrize("ties", [UNTIED, ((0, 1, 2),)])
def test_scaling_whitens_every_mode_and_keeps_the_tensor(ties):
    tensor, _ = ts.planted((10,) * 3, 20, base="equal", rho=0.01, symmetric=len(ties) == 1, rng=0)
    white, maps = scaled(tensor, 20, ties)
    np.testing.assert_allclose(np.einsum("abc,ia,jb,kc", white, *maps), tensor, atol=1e-12)
    for mode in range(3):
        before, after = (np.linalg.svdvals(np.moveaxis(t, mode, 0).reshape(10, -1)) for t in (tensor, white))
        assert after[0] / after[5] < 2.5 < 100 < before[0] / before[5]


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (flattening_start, "subspace search"),
        (lambda problem, rank, *rest: race(problem, rank, 10, *rest), "the best of 10"),
    ],
)
def test_a_start_names_itself_and_lands_near_the_truth(start, name, rng, budget):
    found = start(prepare(TENSOR, rng), 3, rng, budget)
    assert found.name.startswith(name)
    assert ts.match(TRUTH, found.model).max_error < 0.1


SOUND = Evidence(Stop.STATIONARY, False, 0.1, 1.0, 1.0, np.array([50.0, 10]), 0.9, True, starts=Tally())
FAINT = {"worths": np.array([50, 1.5])}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "optimal"),
        ({"is_at_rounding": True}, "exact"),
        ({"is_at_rounding": True, "leaves_only_noise": False}, "optimal"),
        ({"is_out_of_time": True}, "timed out"),
        ({"is_out_of_work": True}, "unconfirmed"),
        ({"stop": Stop.DEGENERATE}, "degenerate"),
        ({"stop": Stop.UNFINISHED}, "unconfirmed"),
        ({"stop": Stop.UNREFINED}, "unrefined"),
        ({"freedom": 0.01}, "unconfirmed"),
        ({"further": 5.0}, "unconfirmed"),
        ({"further": 5.0, "starts": Tally(2, 2, 2)}, "optimal"),
        ({"further": 5.0, "starts": Tally(tried=12)}, "unconfirmed"),
        (FAINT | {"starts": Tally(2, 2, 2)}, "unconfirmed"),
        (FAINT | {"starts": Tally(5, 5, 5)}, "optimal"),
        (FAINT | {"starts": Tally(6, 6, 5, dissenting=1)}, "unconfirmed"),
        ({"spare_terms": 2}, "unconfirmed"),
        ({"spare_terms": 2, "starts": Tally(tried=3)}, "overfactored"),
    ],
)
def test_the_status_follows_from_the_evidence(changes, expected):
    assert status(replace(SOUND, **changes)) == expected


def test_the_residual_shows_a_missing_term_and_not_white_noise(rng, budget):
    problem = prepare(TENSOR, rng)
    order = np.argsort(-TRUTH.weights)
    short, whole = (refine(problem, select(TRUTH, terms), budget) for terms in (order[:2], order))
    found = further_terms(problem, short, 3, rng, budget).strong
    assert ts.match(select(TRUTH, order[2:]), found).max_error < 0.5
    assert further_terms(problem, whole, 3, rng, budget).strong.rank == 0


def test_a_noisy_slice_is_not_a_term(rng, budget):
    noise = rng.standard_normal((30, 30, 30))
    noise[0] *= 6
    problem = prepare(noise, rng)
    empty = Fit(ts.Model(np.zeros(0), [np.zeros((30, 0))] * 3), problem.data.energy, Stop.STATIONARY)
    strong = further_terms(problem, empty, 3, rng, budget).strong
    assert strong.rank > 0
    assert beyond_local_noise(problem, empty, strong).rank == 0


@pytest.mark.parametrize(
    ("terms", "ranks"),
    [([0], Ranks(8)), ([0, 1, 2, 2, 0], Ranks(8)), ([0, 1, 1], Ranks.given(3))],
    ids=["add", "drop", "swap"],
)
def test_the_loop_mends_a_fit_without_a_restart(terms, ranks, rng, budget):
    problem = prepare(TENSOR, rng)
    first = replace(refine(problem, select(TRUTH, terms), budget, max_steps=0), stop=Stop.STATIONARY)
    fit, evidence, _ = improve(problem, first, ranks, rng, budget)
    assert (fit.rank, status(evidence), fit.route) == (3, "optimal", ())
    assert ts.match(TRUTH, fit.model).max_error < 0.05


def test_a_trace_left_beside_an_exact_fit_is_dropped(rng, budget):
    problem, trace = prepare(TRUTH.to_tensor(), rng), ts.planted(TENSOR.shape, 1, rng=1).model
    first = refine(problem, joined(TRUTH, ts.Model(np.array([2e-12]), trace.factors)), budget, max_steps=0)
    assert improve(problem, first, Ranks(8), rng, budget).fit.rank == 3


def test_a_gap_is_seen_above_noise_and_through_empty_slices(rng):
    for tensor in (TENSOR, np.pad(TENSOR, (0, 3))):
        spectrum = spectrum_of(prepare(tensor, rng), rng)
        assert (spectrum.gap, spectrum.is_gap_above_noise) == (3, True)


@pytest.mark.parametrize("family", [{}, {"base": "equal", "rho": 0.1}])
def test_the_spread_of_the_spectrum_counts_the_terms(family):
    assert crowd_size(ts.planted((40,) * 3, 150, rng=0, **family).tensor, UNTIED) == pytest.approx(
        150, rel=0.3
    )


def test_noise_is_no_crowd(rng):
    white = rng.standard_normal((40, 40, 40))
    for noise in (white, white * rng.lognormal(0, 1, (40, 40, 1)), gaussian_filter(white, (0, 0, 1))):
        assert crowd_in(prepare(noise, rng), ts.Model(np.zeros(0), [np.zeros((40, 0))] * 3), rng) is None


def test_the_ladder_stops_just_above_the_rank(rng, budget):
    tensor, truth = ts.planted((20,) * 3, 50, rng=0)
    start = next(
        climb(
            problem := prepare(tensor, rng),
            20,
            100,
            rng,
            budget,
            is_refined=False,
            spectrum=spectrum_of(problem, rng),
        )
    )
    assert start.model.rank == 50
    assert ts.match(truth, start.model).max_error < 0.05
