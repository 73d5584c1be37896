import dataclasses
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
import scipy.optimize
import threadpoolctl
from scipy import sparse

from tensorsmooth.io import read_mps
from tensorsmooth.lp import _basis, _highs, _solvers, linprog
from tests.lp.programs import assert_proved, highs, random_program, rescaled

FREE = (None, None)
SMALL = {
    "c": [-1.0, 4.0, 1.0],
    "A_ub": [[-3.0, 1.0, 0.0], [1.0, 2.0, 1.0]],
    "b_ub": [6.0, 4.0],
    "A_eq": [[0.0, 1.0, -2.0]],
    "b_eq": [-5.0],
    "bounds": [FREE, (-3, None), (0, 9)],
}


def assert_solved(program, status, optimum):
    result = linprog(**program)
    assert result.status == status
    assert result.fun == (None if optimum is None else pytest.approx(optimum, rel=1e-7, abs=1e-9))
    assert_proved(program, result)
    return result


@pytest.mark.parametrize(("size", "count"), [(8, 1000), (30, 200), (120, 30)])
def test_random_programs_agree_with_highs_in_any_units(size, count):
    seen = Counter()
    for seed in range(count):
        rng = np.random.default_rng(seed)
        program = random_program(rng, size)
        status, optimum = highs(program)
        assert_solved(program, status, optimum)
        assert_solved(rescaled(program, rng, 8), status, optimum)
        seen[status] += 1
    assert min(seen[status] for status in (0, 2, 3)) >= count // 10


@pytest.mark.parametrize(
    ("program", "status", "optimum"),
    [
        ({"c": [1], "A_ub": [[-1]], "b_ub": [3]}, 0, 0),
        ({"c": [1], "A_ub": [[-1]], "b_ub": [3], "bounds": FREE}, 0, -3),
        ({"c": [1], "A_eq": [[0], [2]], "b_eq": [3, 2]}, 2, None),
        ({"c": [1, 1], "A_ub": [[1, -1]], "b_ub": [1], "bounds": [(2, 2), (0, 0)]}, 2, None),
        ({"c": [1, 2], "A_ub": [[1, 1], [-1, -1]], "b_ub": [1, -1]}, 0, 1),
        ({"c": [-1, 0, 0], "A_eq": [[1, 1, 0], [1, 0, 1]], "b_eq": [3e8, 1e9]}, 0, -3e8),
        ({"c": [1, 1], "A_eq": [[1e-10, 1e-10]], "b_eq": [1e-10]}, 0, 1),
        ({"c": [-1], "A_ub": [[1e-10]], "b_ub": [1]}, 0, -1e10),
        ({"c": [-1], "A_ub": [[1e16]], "b_ub": [1e16]}, 0, -1),
        ({"c": [-1], "A_ub": [[1e300], [1e-300]], "b_ub": [3e300, 2e-300]}, 0, -2),
        ({"c": [1e16, 1], "A_ub": [[-1e16, 0], [0, -1]], "b_ub": [-1, -1]}, 0, 2),
        ({"c": [-1e-16, -1], "A_ub": [[1e-16, 0], [0, 1]], "b_ub": [1, 1]}, 0, -2),
        ({"c": [1], "A_ub": [[1], [-1]], "b_ub": [1e9, -1e9 - 0.5]}, 2, None),
        ({"c": [0, -1], "A_ub": [[1, 0], [-1, 0]], "b_ub": [1, -2], "bounds": (0, 1e15)}, 2, None),
        ({"c": [1, 1], "A_ub": [[1, -1], [-1, 1]], "b_ub": [0, -1], "bounds": (-1e18, None)}, 2, None),
        ({"c": [1, -1], "bounds": [(0, 1), (2, 1)]}, 2, None),
        ({"c": [1, -1], "bounds": (-2, 3)}, 0, -5),
        ({"c": [1, -1]}, 3, None),
        ({"c": [0.0]}, 0, 0),
        ({"c": [1, 1], "A_eq": [[1, 1], [1, 0]], "b_eq": [0.1 + 0.2, 0.3], "bounds": (0, 0.3)}, 0, 0.3),
        ({"c": [1], "A_eq": [[3], [1]], "b_eq": [1, 0.333333333333]}, 0, 1 / 3),
    ],
)
def test_hard_programs(program, status, optimum):
    assert_solved(program, status, optimum)


@pytest.mark.parametrize("size", [8, 20])
def test_extreme_units_of_the_rows_change_no_answer(size):
    for seed in range(300, 400):
        rng = np.random.default_rng(seed)
        program = random_program(rng, size)
        assert_solved(rescaled(program, rng, 16, rows_only=True), *highs(program))


@pytest.mark.parametrize("digits", [0, 12])
def test_rounded_zeros_change_no_answer_in_any_units_of_the_rows(digits):
    for seed in range(200):
        rng = np.random.default_rng(seed)
        angles = np.radians(45 * rng.integers(0, 9, rng.integers(2, 6)))
        rows = np.c_[np.cos(angles), np.sin(angles)]
        units = 10 ** rng.uniform(-digits, digits, len(rows) - 1)
        sides, bounds = rng.integers(1, 4, len(units)), [FREE, (0, None), (-2, 2)][seed % 3]
        status, optimum = highs(
            {"c": rows[0].round(14), "A_ub": rows[1:].round(14), "b_ub": sides, "bounds": bounds}
        )
        result = linprog(rows[0], units[:, None] * rows[1:], units * sides, bounds=bounds)
        assert (result.status, result.fun) == (status, pytest.approx(optimum, abs=1e-9))


def test_a_rounded_right_side_is_zero_but_a_small_program_is_not():
    result = linprog([1, 1], A_eq=[[1, 1]], b_eq=[0.3 - 0.1 - 0.2], bounds=(0, 1))
    assert (result.fun, "1 number at rounding level" in result.message) == (0, True)
    assert linprog([1, 1], A_eq=[[1, 2]], b_eq=[4e-20]).fun == 2e-20


@pytest.mark.parametrize("bounds", [(np.inf, np.inf), (None, -np.inf)])
def test_bounds_that_no_number_meets_are_infeasible(bounds):
    assert linprog([1, 2], bounds=[(1, 2), bounds]).status == 2


@pytest.mark.parametrize("method", ["highs-ds", "highs-ipm"])
def test_highs_answers_come_with_the_same_proofs(monkeypatch, method):
    monkeypatch.setattr(_solvers, "_can_be_dense", lambda program: False)
    unproved = 0
    for seed in range(200):
        program = random_program(np.random.default_rng(seed), 12)
        result = linprog(**program, method=method)
        if result.status == 4:
            unproved += 1
        else:
            assert result.status == highs(program)[0]
            assert_proved(program, result)
    assert unproved <= 4


@pytest.mark.parametrize(
    ("name", "optimum"),
    {
        "afiro": -4.6475314286e02,
        "sc50a": -6.4575077059e01,
        "kb2": -1.7499001299e03,
        "adlittle": 2.2549496316e05,
        "blend": -3.0812149846e01,
        "recipe": -2.6661600000e02,
        "israel": -8.9664482186e05,
        "galenet": None,
        "itest2": None,
        "klein1": None,
    }.items(),
)
def test_netlib(shared_data, name, optimum):
    program = read_mps(shared_data / "lp" / f"{name}.mps").to_linprog()
    assert_solved(program, 2 if optimum is None else 0, optimum)


def tall_program(kind):
    rng = np.random.default_rng(5)
    A, c = rng.standard_normal((3000, 12)), rng.standard_normal(12)
    inner = rng.standard_normal(12)
    b = A @ inner + {"one vertex": 0.0, "infeasible": rng.uniform(-0.1, 1, 3000)}.get(kind, rng.random(3000))
    if kind == "unbounded":
        A *= np.sign(A @ c)[:, None]
        b = A @ inner + 1
    equalities = {"A_eq": A[:3], "b_eq": A[:3] @ inner} if kind == "equalities" else {}
    return {"c": c * (kind != "no objective"), "A_ub": A, "b_ub": b, "bounds": FREE, **equalities}


@pytest.mark.parametrize(
    "kind", ["plain", "one vertex", "infeasible", "unbounded", "no objective", "equalities"]
)
def test_tall_programs_agree_with_highs(kind):
    program = tall_program(kind)
    status, optimum = highs(program)
    assert status == {"infeasible": 2, "unbounded": 3}.get(kind, 0)
    assert_solved(program, status, optimum)


def test_best_polynomial_on_a_fine_grid_is_chebyshevs():
    grid, degree = np.cos(np.linspace(0, np.pi, 2001)), 10
    powers, ones = np.vander(grid, degree), np.ones((len(grid), 1))
    program = {
        "c": np.eye(degree + 1)[-1],
        "A_ub": np.block([[powers, -ones], [-powers, -ones]]),
        "b_ub": np.r_[grid**degree, -(grid**degree)],
        "bounds": FREE,
    }
    assert_solved(program, 0, 2.0 ** (1 - degree))


def test_degenerate_assignment_ends_at_a_permutation():
    costs = np.random.default_rng(0).integers(0, 20, (15, 15))
    sums = np.vstack([np.kron(np.eye(15), np.ones(15)), np.kron(np.ones(15), np.eye(15))])
    optimum = costs[scipy.optimize.linear_sum_assignment(costs)].sum()
    result = assert_solved({"c": costs.ravel(), "A_eq": sums, "b_eq": np.ones(30)}, 0, optimum)
    assert set(result.x) == {0.0, 1.0}


def test_beales_cycling_example():
    A = [[0.25, -60, -0.04, 9], [0.5, -90, -0.02, 3], [0, 0, 1, 0]]
    assert_solved({"c": [-0.75, 150, -0.02, 6], "A_ub": A, "b_ub": [0, 0, 1]}, 0, -0.05)


def test_fields_match_scipy():
    ours, theirs = linprog(**SMALL), scipy.optimize.linprog(**SMALL)
    for name in ("x", "fun", "slack", "con", "status", "success"):
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-12)
    for group in ("ineqlin", "eqlin", "lower", "upper"):
        np.testing.assert_allclose(ours[group].marginals, theirs[group].marginals, atol=1e-12)
        np.testing.assert_allclose(ours[group]["residual"], theirs[group].residual, atol=1e-12)


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.coo_matrix, np.asfortranarray, np.float32])
def test_matrix_types(convert):
    program = SMALL | {name: convert(np.array(SMALL[name])) for name in ("A_ub", "A_eq")}
    assert linprog(**program).fun == pytest.approx(-20)


def test_huge_integers_and_fractions_are_numbers():
    assert linprog([Fraction(-1, 2)], [[10**20]], [3 * 10**20], method="Simplex").fun == pytest.approx(-1.5)


@pytest.mark.parametrize(
    "bounds", [(1, 2), [(1, 2)], [(1, 2), (1, np.inf)], [(1, 2), (1, None)], scipy.optimize.Bounds(1, [2, 2])]
)
def test_forms_of_bounds(bounds):
    assert linprog([-1, 1], bounds=bounds).x.tolist() == [2, 1]


def test_absent_and_huge_bounds_mean_what_they_do_in_scipy():
    assert linprog([1, 1], bounds=None).x.tolist() == [0, 0]
    assert linprog([-1], bounds=(0, 1e30)).status == 3


@pytest.mark.parametrize("options", [{"maxiter": 3}, {"time_limit": 0}])
def test_limits_give_status_1(options):
    result = linprog(**tall_program("plain"), options=options)
    assert (result.status, result.success, result.x) == (1, False, None)
    assert result.nit == options.get("maxiter", 0)


@pytest.mark.parametrize("method", ["solve", "multipliers"])
def test_an_answer_that_fails_the_check_is_no_success(monkeypatch, method):
    exact = getattr(_basis.Basis, method)
    monkeypatch.setattr(_basis.Basis, method, lambda basis, data: 1.001 * exact(basis, data))
    assert linprog(**SMALL).fun == pytest.approx(-20)  # HiGHS takes over
    monkeypatch.setattr(_highs, "_cleaned", lambda vector, noise: 1.001 * vector)
    result = linprog(**SMALL)
    assert (result.status, result.success, result.x) == (4, False, None)


def test_a_looser_tolerance_accepts_coarser_data():
    program = {"c": [1], "A_eq": [[3], [1]], "b_eq": [1, 0.3333333]}
    assert linprog(**program).status == 2
    assert linprog(**program, options={"primal_feasibility_tolerance": 1e-6}).status == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "newton"}, "method"),
        ({"integrality": [0, 1, 0]}, "integer"),
        ({"callback": print}, "callback"),
        ({"c": []}, "c has shape"),
        ({"c": [1, np.nan, 1]}, "c holds NaN"),
        ({"c": [1j, 1, 1]}, "complex"),
        ({"A_ub": [[1, 2], [3, 4]]}, "A_ub has shape"),
        ({"A_ub": [[1, 2, 3], [4]]}, "ragged"),
        ({"A_eq": sparse.csr_array([[np.inf, 0, 0]])}, "A_eq holds NaN"),
        ({"b_ub": None}, "b_ub has shape"),
        ({"A_eq": None}, "b_eq has shape"),
        ({"bounds": [(0, 1)] * 2}, "bounds has shape"),
        ({"bounds": ("low", 1)}, "bounds is not"),
        ({"options": {"maxiter": -1}}, "maxiter"),
        ({"options": 3}, "options"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        linprog(**SMALL | change)


def test_harmless_scipy_arguments_are_accepted():
    assert linprog(**SMALL, integrality=[0, 0, 0], options={"presolve": False, "disp": False}).success
    with pytest.warns(UserWarning, match="mip_rel_gap"):
        assert linprog(**SMALL, options={"mip_rel_gap": 0.1}).success
    with pytest.warns(UserWarning, match="x0"):
        assert linprog(**SMALL, x0=[0, 0, 0]).success


def test_a_sparse_model_too_large_to_be_dense_gets_every_kind_of_answer():
    size = 30000
    chain, ones = sparse.eye_array(size) - sparse.eye_array(size, k=-1), np.ones(size)  # xᵢ - xᵢ₋₁ <= 1
    assert linprog(-ones, chain, ones, method="highs").fun == pytest.approx(-size * (size + 1) / 2)
    assert linprog(-ones, chain.tocsr()[1:], ones[1:]).ray.direction.sum() == pytest.approx(1)
    farkas = linprog(ones, chain, ones, bounds=(2, None)).farkas
    np.testing.assert_allclose(farkas.ineqlin @ chain, farkas.lower)
    assert farkas.ineqlin.sum() - 2 * farkas.lower.sum() == pytest.approx(-1)


def test_results_repeat_pickle_and_leave_inputs_alone():
    program = tall_program("equalities")
    for value in program.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    result = linprog(**program)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).x, linprog(**program).x)
    assert repr(result).startswith("Optimal")
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.fun = 0


def test_calls_from_several_threads_restore_the_blas_settings():
    program = tall_program("plain")
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = threadpoolctl.threadpool_info()
        assert len(set(pool.map(lambda _: linprog(**program).fun, range(9)))) == 1
        assert threadpoolctl.threadpool_info() == before


def test_a_thread_pool_leaves_the_users_own_limits_working():
    program, before = tall_program("plain"), threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: linprog(**program), range(9)))
        assert threadpoolctl.threadpool_info() == before
        with threadpoolctl.threadpool_limits(2, "blas"):
            assert {
                each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"
            } == {2}
