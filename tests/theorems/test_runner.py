import json
import math
import multiprocessing
import pickle
import runpy
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from tensorsmooth import io, plot, theorems
from tensorsmooth.smoothing import Estimate
from tensorsmooth.theorems import Curve, at_least, at_most, claim, control, equal, verify, verify_all

SOME = ["jennrich-recovery", "smoothing-repairs-two-bases", "homogenisation", "echelon-reveal"]


def coin_claim():
    @claim("fair-coin", statement="A fair coin shows heads half the time.", quick={"trials": 500})
    def fair_coin(rng, bias=0.5, trials=2000):
        yield equal("heads", theorems.probability(rng.random(trials) < bias), 0.5)
        yield control(equal("a bent coin", theorems.probability(rng.random(trials) < 0.9), 0.5))

    return fair_coin


def declared(*findings, **options):
    return claim("own", statement="", **options)(lambda rng: findings)


def measurements(verdicts):
    return [(check.value, check.low, check.high) for verdict in verdicts for check in verdict.checks]


@pytest.mark.parametrize(
    ("make", "low", "high", "outcome"),
    [
        (at_most, 0, 1, "holds"),
        (at_most, 0, 1.09, "consistent"),
        (at_most, 0, 1.11, "undecided"),
        (at_most, 0, math.inf, "undecided"),
        (at_most, 1.1, 2, "violated"),
        (at_most, -math.inf, 2, "undecided"),
        (at_least, 1, 2, "holds"),
        (at_least, -math.inf, 0.9, "violated"),
        (at_least, 0, math.inf, "undecided"),
        (equal, 1, 1, "holds"),
        (equal, 0.91, 1.09, "consistent"),
        (equal, 0.89, 1.09, "undecided"),
        (equal, 0, 0.9, "violated"),
        (equal, math.nan, math.nan, "undecided"),
    ],
)
def test_the_rule_looks_at_the_whole_interval(make, low, high, outcome):
    check = make("x", Estimate(low, low, high, 0.99), 1)
    assert check.outcome == outcome
    assert check.passed == (outcome in ("holds", "consistent"))
    assert control(check).passed == (outcome == "violated")


def test_a_true_claim_passes_a_false_one_is_violated_and_a_weak_run_is_inconclusive():
    coin = coin_claim()
    assert verify(coin).status == "passed"
    assert verify(coin, bias=0.6).status == "violated"
    weak = verify(coin, trials=5)
    assert (weak.status, weak.passed) == ("inconclusive", False)
    assert (weak.trials, weak.settings["trials"]) == (5 * 64, 5)
    assert "heads" in weak.reason


def test_trials_are_doubled_until_a_tail_bound_is_decided():
    @claim("tail", statement="")
    def tail(rng, truth=0.16, trials=100):
        yield at_most("probability", theorems.probability(rng.random(trials) < truth), 0.05)
        yield control(at_most("a sure event", 1, 0.05))

    assert {verify(tail, rng=seed).status for seed in range(20)} == {"violated"}
    assert not any(verify(tail, truth=0.056, rng=seed).passed for seed in range(20))
    tight = verify(tail, truth=0.05, trials=10000)
    assert (tight.status, tight.resolution, tight.trials > 10000) == ("passed", "0.005", True)


def test_a_saved_verdict_keeps_all_but_the_code(tmp_path):
    verdict = verify("echelon-reveal", quick=True)
    io.save(tmp_path / "v.npz", verdict)
    loaded = io.load(tmp_path / "v.npz")
    assert json.dumps(loaded.to_dict()) == json.dumps(verdict.to_dict())
    with pytest.raises(ValueError, match="holds no code"):
        verify(loaded.claim)


def test_solvers_are_compared_on_the_same_tensors():
    seen = {"first": [], "second": []}

    def recording(name):
        return lambda tensor, rank: seen[name].append(tensor) or (None, [np.ones((3, rank))] * 5)

    solvers = {"jennrich": "jennrich", "ours": "decompose"} | {name: recording(name) for name in seen}
    table = theorems.sweep_recovery(dimension=3, rank=[8, 11], rho=1.0, trials=2, solvers=solvers)
    assert table.groupby("solver")["recovered"].agg(list).to_dict() == {
        "jennrich": [1, 0],
        "ours": [1, 1],
        "first": [0, 0],
        "second": [0, 0],
    }
    np.testing.assert_array_equal(seen["first"], seen["second"])
    ax = plot.recovery_diagram(table, ax=Figure().subplots())
    assert [line.get_ydata().tolist() for line in ax.lines[:2]] == [[1, 0], [1, 1]]


def test_a_claim_cannot_pass_without_a_way_to_fail():
    true, caught = at_most("x", 0, 1), control(at_most("y", 2, 1))
    assert verify(declared(true, caught)).passed
    assert "no control" in verify(declared(true)).reason
    assert "no claim" in verify(declared(caught)).reason
    assert "no printed" in verify(declared(true, caught, correction="a sign")).reason
    assert verify(declared(at_most("x", math.nan, 1), caught)).status == "inconclusive"


def test_exponents_are_covered_and_others_are_excluded():
    rng = np.random.default_rng(0)
    for _ in range(200):
        medians = [theorems.median(x**2 * rng.exponential(size=100)) for x in (1, 10, 100)]
        fitted = theorems.exponent(Curve("", [1, 10, 100], medians))
        assert 2 in fitted
        assert 1 not in fitted
    assert equal("x", theorems.exponent(Curve("", [1, 2], [0, 1])), 1).outcome == "undecided"


def test_the_draws_depend_on_the_seed_and_the_claim_alone():
    together = verify_all(SOME, quick=True, rng=3)
    assert measurements(together[-1:]) == measurements([verify(SOME[-1], quick=True, rng=3)])
    assert measurements(together[-1:]) != measurements([verify(SOME[-1], quick=True, rng=4)])
    unseeded = verify(SOME[-1], quick=True, rng=None)
    assert measurements([unseeded]) == measurements([verify(SOME[-1], quick=True, rng=unseeded.seed)])


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_executors_give_the_same_verdicts(kind):
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) if kind == "threads" else ProcessPoolExecutor(2, spawn) as pool:
        verdicts = verify_all(SOME, quick=True, executor=pool)
    np.testing.assert_allclose(measurements(verdicts), measurements(verify_all(SOME, quick=True)), rtol=1e-6)


def test_a_dask_cluster_gives_the_same_verdicts_for_built_in_claims_and_ones_own(open_cluster):
    chosen, arrived = [*SOME, coin_claim()], []
    with open_cluster() as client:
        verdicts = verify_all(chosen, quick=True, executor=client, on_verdict=arrived.append)
        single = verify(SOME[0], quick=True, executor=client)
    assert all(verdict.passed for verdict in verdicts)
    assert sorted(verdict.id for verdict in arrived) == sorted([*SOME, "fair-coin"])
    assert measurements([single]) == measurements(verdicts[:1])
    np.testing.assert_allclose(
        measurements(verdicts), measurements(verify_all(chosen, quick=True)), rtol=1e-6
    )


def test_an_exception_is_raised_for_one_claim_and_recorded_among_several():
    broken = claim("broken", statement="")(lambda rng: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        verify(broken)
    first, second = verify_all([broken, "alpha-rule"], quick=True)
    assert (first.status, first.reason, second.status) == (
        "error",
        "ZeroDivisionError: division by zero",
        "passed",
    )


def test_a_verdict_pickles_and_is_plain_data():
    verdict = verify("echelon-reveal", quick=True, rank=4)
    assert repr(pickle.loads(pickle.dumps(verdict))) == repr(verdict)
    data = json.loads(json.dumps(verdict.to_dict()))
    assert data["command"] == "tensorsmooth verify echelon-reveal --quick --seed 0 --set rank=4"
    assert data["checks"][0]["slack"] == verdict.checks[0].value
    assert verify(coin_claim(), trials=99).command == "verify(fair_coin, quick=False, rng=0, trials=99)"


def test_the_example_passes():
    example = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples" / "own_claim.py"))
    assert verify(example["smoothed_square"]).passed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: verify("block-novikov"), "did you mean block-novikoff"),
        (lambda: verify(31), "give an id"),
        (lambda: verify("alpha-rule", size=3), "its settings are: reach, trials"),
        (lambda: verify("alpha-rule", trials=0), "trials is 0"),
        (lambda: verify("alpha-rule", trials=2.5), "trials is 2.5"),
        (lambda: verify("alpha-rule", rng=-1), "rng is -1"),
        (lambda: verify("flatten-shape", dimension=2), "at least 3"),
        (lambda: verify("flatten-shape", dimension=10**4), "needs about"),
        (lambda: verify("gmm-third-moment", dimension=40), "needs about"),
        (lambda: verify("block-novikoff", nus=[]), "nus is empty"),
        (lambda: verify("rotation-model", dimension=4), "odd"),
        (lambda: verify_all([]), "empty"),
        (lambda: verify_all(["alpha-rule"], settings={"rho": 1}), "no chosen claim has a setting 'rho'"),
        (lambda: verify_all([declared(), declared()]), "two different claims"),
        (lambda: verify(declared(True)), "yield checks"),
        (lambda: claim("Not an id", statement=""), "lower-case"),
        (lambda: claim("a", statement="")(lambda: None), "no parameter rng"),
        (lambda: claim("a", statement="")(lambda rng, size: None), "size has no default"),
        (lambda: claim("a", statement="", quick={"size": 1})(lambda rng: None), "no setting 'size'"),
        (lambda: at_most("x", np.ones(3), 1), "give one number"),
        (lambda: theorems.probability([0.3, 0.2]), "True or False"),
        (lambda: Curve("", [1, 2], [1]), "one y for each x"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
