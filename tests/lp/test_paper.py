import math

import numpy as np
import pytest
import scipy.optimize

from benchmarks.rows_lp import planted_cone
from tensorsmooth import lp
from tensorsmooth.lp._perceptron import choose_step

INTERVAL = [1.0], [[1.0], [-1.0]], [1.0, 1.0]


def maximum(c, A, b):
    return scipy.optimize.linprog(-np.asarray(c), A, b, bounds=(None, None))


@pytest.mark.parametrize("seed", range(10))
def test_normal_form_keeps_the_optimum(seed):
    rng = np.random.default_rng(seed)
    A, c = 10 * rng.standard_normal((30, 3)), rng.standard_normal(3)
    b = 5 * rng.random(30)
    A[0], b[: seed % 4] = 0.0, 0.0
    form = lp.normal_form(c, A, b)
    assert np.linalg.norm(form.A, axis=1).max() == pytest.approx(1)
    assert set(form.b) <= {-1.0, 1.0}
    original, normal = maximum(c, A, b), maximum(form.c, form.A, form.b)
    np.testing.assert_allclose(form.to_original(normal.x), original.x, atol=1e-8)
    assert form.offset - normal.fun == pytest.approx(-original.fun)


def test_perturbations_have_the_stated_sizes():
    rows = np.tile([3.0, 0.0, -4.0], (20_000, 1))
    np.testing.assert_allclose(lp.perturb(rows, 0.1, rng=0).std(axis=0), 0.1, rtol=0.03)
    relative = lp.perturb(rows, 0.1, model="relative", rng=0)
    np.testing.assert_allclose(relative.std(axis=0), [0.3, 0, 0.4], rtol=0.03)
    turned = lp.perturb(rows, 0.1, model="rotation", rng=0)
    np.testing.assert_allclose(np.linalg.norm(turned, axis=1), 5)
    angles = np.arccos(np.minimum(turned @ rows[0] / 25, 1))
    assert np.sqrt(np.mean(angles**2)) == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize("from_program", [False, True])
@pytest.mark.parametrize("pick", ["most", "first", "random"])
def test_the_trace_follows_the_papers_rule_within_its_bound(pick, from_program):
    rows = planted_cone(60, 4, 0.05, 0, share=0.3)
    result = lp.perceptron(3 * rows, pick=pick, from_program=from_program, trace=True)
    trace = result.trace
    assert result.status == "feasible"
    assert (rows @ result.w < 0).all()
    assert 0 < result.updates == len(trace.rows) <= lp.block_novikoff_bound(lp.wiggle_room(rows))
    np.testing.assert_allclose(trace.w[-1], result.w)
    products = trace.w[:-1] @ rows.T
    assert (products[np.arange(result.updates), trace.rows] >= -1e-15).all()
    if pick == "most" and from_program:
        np.testing.assert_array_equal(trace.rows, products.argmax(axis=1))
    if from_program:
        assert set(trace.steps) <= {0.5, 0.75, 1.0}
        assert min(abs(trace.w[:, -1]).min(), abs(trace.w @ rows[0]).min()) > 1e-9


@pytest.mark.parametrize(("level", "start"), [(0, [-3, -4, 1]), (2, [-3, -4, 2])])
def test_the_default_start_is_the_papers(level, start):
    run = lp.reach_level([3, 4], [[1, 0]], [1], level, max_updates=0).run
    np.testing.assert_allclose(run.w, start / np.linalg.norm(start))


def test_each_step_is_needed_somewhere():
    assert choose_step((0.8, -0.3), (0.8, -0.6)) == 0.75
    assert choose_step((0.8, 0.45), (0.8, 0.6)) == 0.5
    assert choose_step((0.8, 0.3), (0.0, 0.1)) == 1


def test_the_orthant_takes_one_update_per_row():
    assert lp.perceptron(np.eye(16), start=np.ones(16)).updates == 16


def test_giving_up_is_not_infeasibility():
    result = lp.perceptron([[1.0], [-1.0]], max_updates=50)
    assert (result.status, result.updates, result.trace) == ("gave up", 50, None)
    assert lp.perceptron([[1.0], [0.0]]).status == "infeasible"


def test_levels_claim_only_what_is_true():
    seen = set()
    for seed in range(150):
        rng = np.random.default_rng(seed)
        c, A, b = rng.standard_normal(2), rng.standard_normal((3, 2)), rng.choice([-1.0, 1.0], 3)
        level = rng.choice([0.0, rng.standard_normal()])
        result, reference = lp.reach_level(c, A, b, level, max_updates=300), maximum(c, A, b)
        seen.add(result.status)
        if result.status == "reached":
            assert (A @ result.x < b).all()
            assert c @ result.x > level
        elif result.status == "unreachable or unbounded":
            assert not reference.success or -reference.fun < level
            assert (A @ result.z > b).all()
    assert len(seen) == 3


def test_negative_y0_occurs_on_bounded_and_on_infeasible_programs():
    assert lp.reach_level([1], [[1]], [1], 2).status == "unreachable or unbounded"
    assert lp.reach_level([1], [[1], [-1]], [-1, -1], 1).status == "unreachable or unbounded"


def test_no_objective_asks_only_for_feasibility():
    assert lp.reach_level([0], [[1]], [-1], 0).x < -1


def test_binary_search_approaches_the_optimum():
    search = lp.search_levels([1, 1], [[1, 0], [0, 1], [-1, -1]], [1, 1, 1], -4, 7, max_updates=5000)
    assert 1.8 < search.objective < 2
    assert len(search.levels) <= math.ceil(math.log2(11 / 0.01))
    assert lp.search_levels(*INTERVAL, 2, 3, max_updates=50).x is None


def test_bounds():
    assert lp.block_novikoff_bound(0) == math.inf
    assert lp.smoothed_update_bound(10, 2, 0.1, 0.5) == pytest.approx(800 * math.log(20) ** 2 / 0.0025)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lp.perceptron([[1.0]], pick="least"), "pick"),
        (lambda: lp.perceptron([[1.0]], max_updates=-1), "max_updates"),
        (lambda: lp.perceptron([[1.0]], start=[0.0]), "start is zero"),
        (lambda: lp.perceptron([[1.0, 1.0]], start=[1.0, 0.0], from_program=True), "y0 = 0"),
        (lambda: lp.perturb([[1.0]], -1), "sigma"),
        (lambda: lp.perturb([[1.0]], 1, model="rotation"), "one column"),
        (lambda: lp.normal_form([1, 2], [[1.0]], [1]), "c has shape"),
        (lambda: lp.level_cone(*INTERVAL, np.inf), "level"),
        (lambda: lp.level_cone(*INTERVAL, [1, 2]), "level"),
        (lambda: lp.search_levels(*INTERVAL, 1, 0), "low < high"),
        (lambda: lp.block_novikoff_bound(2), "sine"),
        (lambda: lp.smoothed_update_bound(5, 8, 0.3, 0.1), "sigma"),
        (lambda: lp.smoothed_update_bound(5, 8, 0.1, 1), "delta"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
