"""The rank of data whose noise is not white, the scan that shows it, and the rank that predicts best."""

import numpy as np
import pytest

import tensorsmooth as ts
from benchmarks.corpus_cases import NOISES, with_noise
from tensorsmooth._base.linalg import unit_columns
from tensorsmooth.cp._prepare import prepare
from tensorsmooth.cp._rank.table import core_consistency


@pytest.mark.parametrize("noise", NOISES)
def test_the_planted_rank_is_found_under_each_kind_of_noise(noise):
    case = with_noise(noise)(np.random.default_rng(1))
    result = ts.decompose(case.tensor)
    assert 0 <= result.rank - case.truth.rank <= case.extra_terms
    assert ts.scan_ranks(case.tensor, starts=2).rank == result.rank


def test_many_weak_terms_are_left_out_and_the_rank_is_a_choice():
    weights = [1, 0.8, 0.6, *(0.03 / np.arange(1, 401) ** 0.5)]
    result = ts.decompose(ts.planted((25, 26, 27), 403, weights=weights, noise=1e-3, rng=0).tensor)
    assert (result.rank, result.rank_choice.clear) == (3, False)
    assert "both halves" in result.rank_choice.reason


@pytest.mark.parametrize("centred", [False, True])
def test_empty_slices_do_not_pass_for_a_gap(centred):
    weights = [1, 0.7, *(0.05 / np.arange(1, 61))]
    tensor = ts.planted((20, 50, 12), 62, weights=weights, noise=1e-3, rng=0).tensor
    tensor[:, :3] = 0
    assert ts.decompose(tensor - centred * tensor.mean(axis=1, keepdims=True)).rank == 2


@pytest.fixture(scope="module")
def noisy():
    return ts.planted((18, 20, 22), 3, noise=0.1, rng=0).tensor


@pytest.fixture(scope="module")
def scan(noisy):
    return ts.scan_ranks(noisy, 5)


def test_every_figure_of_the_scan_turns_at_the_planted_rank(scan):
    assert scan.rank == 3
    assert scan.explained[2] == pytest.approx(1 / 1.01, abs=1e-3)
    assert np.argmin(scan.held_out_error) == 2
    assert scan.held_out_error[2] == pytest.approx(0.1, rel=0.15)
    assert scan.split_half[2] > 0.99 > 0.9 > scan.split_half[3:].max()
    assert scan.sound[2:].tolist() == [True, False, False]
    assert scan.to_frame()["split_half"].tolist() == scan.split_half.tolist()
    assert str(scan).startswith("Rank scan: rank 3, because")


def test_core_consistency_is_that_of_the_least_squares_core():
    core = np.eye(2)[:, :, None] * np.eye(2) + 0.15 * np.random.default_rng(0).standard_normal((2, 2, 2))
    tensor, (_, factors) = ts.planted((9, 10, 11), 3, weights=[1e-9, 1e-9, 0.02], rng=1)
    tensor = tensor + np.einsum("abc,ia,jb,kc->ijk", core, *(f[:, :2] for f in factors))
    weights, fitted = ts.decompose(tensor, 2)
    inverses = [np.linalg.pinv(factor * np.cbrt(weights)) for factor in fitted]
    excess = np.einsum("ijk,ai,bj,ck->abc", tensor, *inverses) - np.eye(2)[:, :, None] * np.eye(2)
    expected = 100 * (1 - np.sum(excess**2) / 2)
    assert ts.scan_ranks(tensor, 2).core_consistency[1] == pytest.approx(expected, abs=1e-3)


def test_core_consistency_falls_where_components_interact():
    rng = np.random.default_rng(0)
    a, b, c = factors = [unit_columns(rng.standard_normal((size, 2))) for size in (6, 7, 8)]
    mixed = np.einsum("ir,jr,kr->ijk", a, b, c) + 0.5 * np.einsum("i,j,k->ijk", a[:, 0], b[:, 1], c[:, 1])
    problem = prepare(mixed, rng, rank=2, symmetric=None, nonnegative=False, mask=None)
    units = ts.Model(np.ones(2), factors)
    assert core_consistency(problem, units, rng) == pytest.approx(100 * (1 - 0.5**2 / 2))


def test_halves_of_unequal_size_are_matched_over_the_other_modes(noisy):
    first, second = ts.decompose(noisy[:7], 3), ts.decompose(noisy[7:], 3)
    assert ts.match(first, second, modes=[1, 2]).congruences.min() > 0.98
    with pytest.raises(ValueError, match="modes"):
        ts.match(first, second)


def test_cross_validation_keeps_weak_terms_that_help_to_predict():
    weights = [1, 0.8, 0.6, *(0.08 / np.arange(1, 7) ** 0.5)]
    tensor, truth = ts.planted((16, 18, 20), 9, weights=weights, noise=0.01, rng=0)
    hidden = np.random.default_rng(0).random(tensor.shape) < 0.3
    result = ts.decompose(tensor, "cv", mask=~hidden)
    errors = (result.to_tensor() - truth.to_tensor())[hidden]
    assert 9 <= result.rank <= 10
    assert np.linalg.norm(errors) < 0.01 * np.linalg.norm(tensor[hidden])
    assert "held-out" in result.rank_choice.reason
    assert "rank='cv'" in str(ts.decompose(tensor, 3, mask=~hidden))


@pytest.mark.parametrize(
    ("rank", "options", "message"),
    [("auto", {}, '"cv"'), ("cv", {"quick": True}, "quick"), ("cv", {"init": ([1], [[[1]]] * 3)}, "init")],
)
def test_misuse_of_cross_validation_is_refused(noisy, rank, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ts.decompose(noisy, rank, **options)
