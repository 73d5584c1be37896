"""Tensors whose structure could mislead the search for the rank."""

import dask.array as da
import numpy as np
import pytest

import tensorsmooth as ts

pytestmark = pytest.mark.filterwarnings("ignore:.*(unique|complex factors)")

TENSOR, TRUTH = ts.planted((10, 11, 12), 3, rng=0)
NOISE = np.random.default_rng(1).standard_normal(TENSOR.shape)
NOISY = TENSOR + 0.01 * TENSOR.std() * NOISE


def build(*factors):
    return ts.Model(np.ones(factors[0].shape[1]), list(factors)).to_tensor()


@pytest.mark.parametrize("size", [4, 10, 30])
def test_two_noisy_slices_are_not_fitted_exactly(size):
    assert ts.decompose(ts.planted((size, size, 2), 2, noise=1e-3, rng=size).tensor).rank == 2


def test_two_exact_slices_of_full_rank_are():
    tensor, truth = ts.planted((8, 8, 2), 8, rng=0)
    assert ts.match(truth, ts.decompose(tensor)).max_error < 1e-8


@pytest.mark.parametrize("digits", range(6, 16))
def test_rounding_does_not_add_to_the_rank(digits):
    assert ts.decompose(TENSOR.round(digits)).rank == 3


@pytest.mark.parametrize(
    "tensor",
    [
        np.repeat(NOISY, 3, axis=2),
        np.pad(NOISY, (0, 10)),
        NOISY - NOISY.mean(axis=0),
        TENSOR * (1 + 0.01 * NOISE),
        TENSOR.astype(np.float16),
    ],
    ids=["repeated", "padded", "centred", "relative", "half"],
)
def test_uneven_noise_does_not_add_to_the_rank(tensor):
    result = ts.decompose(tensor)
    assert (result.rank, result.converged) == (3, True)
    assert result.relative_error == pytest.approx(
        np.linalg.norm(tensor - result.to_tensor()) / np.linalg.norm(tensor.astype(float)), rel=1e-2
    )


def test_counts_have_the_rank_of_their_rates():
    rng = np.random.default_rng(2)
    assert ts.decompose(rng.poisson(20 * build(*rng.random((3, 40, 4)) ** 2))).rank == 4


@pytest.mark.parametrize("wrap", [list, lambda masked: da.from_array(masked, chunks=6)])
def test_a_mask_inside_a_container_is_kept(wrap):
    masked = np.ma.array(np.where(NOISE > 0.5, -999, TENSOR), mask=NOISE > 0.5)
    assert ts.match(TRUTH, ts.decompose(wrap(masked))).max_error < 1e-9


def test_a_symmetric_tensor_may_need_untied_terms():
    a, b, c = ts.planted((6, 6, 8), 3, rng=3).model.factors
    tensor = build(a, b, c) + build(b, a, c)
    for result in (ts.decompose(tensor), ts.decompose(tensor, 6)):
        assert (result.rank, result.status) == (6, "exact")


@pytest.mark.parametrize(("shape", "rank"), [((2, 2, 500), 3), ((3, 4, 100), 8), ((1, 5, 6), 3)])
def test_a_long_mode_shows_a_rank_that_is_not_identifiable(shape, rank):
    result = ts.decompose(ts.planted(shape, rank, rng=4).tensor)
    assert (result.rank, result.status) == (rank, "exact")
    assert result.unique is not True


def test_a_generic_core_has_no_clear_rank():
    factors = TRUTH.factors
    result = ts.decompose(np.einsum("abc,ia,jb,kc", NOISE[:3, :3, :3], *factors))
    assert (result.status, result.rank_choice.clear) == ("exact", False)


def test_strassen_needs_seven_products():
    product = np.einsum("ia,jb,kc->ijbkca", *[np.eye(2)] * 3).reshape(4, 4, 4)
    np.testing.assert_allclose(ts.decompose(product, 7).to_tensor(), product, atol=1e-10)


def test_separate_observed_blocks_are_fitted():
    mask = np.zeros(TENSOR.shape, dtype=bool)
    mask[:5, :5, :6] = mask[5:, 5:, 6:] = True
    result = ts.decompose(TENSOR, 3, mask=mask)
    assert result.status == "exact"
    assert np.abs(result.to_tensor() - TENSOR)[mask].max() < 1e-10
    assert result.unique is not True


def faint_symmetric(noise):
    """The weakest of its twelve terms is 7000 times weaker than the next."""
    signs = [1, -1, 1, 1, 1, 1, 1, 1, -1, 1, -1, -1]
    tensor, truth = ts.planted((4,) * 6, 12, symmetric=True, noise=noise, weights=signs, rng=24)
    result = ts.decompose(tensor, 12, symmetric=True)
    return result, np.sort(ts.match(truth, result).errors)


def test_a_faint_symmetric_term_is_found():
    result, errors = faint_symmetric(1e-8)
    assert result.converged
    assert errors.max() < 0.01


def test_a_symmetric_term_near_the_noise_is_claimed_only_where_it_is_found():
    result, errors = faint_symmetric(1e-6)
    assert errors[-2] < 0.1
    assert result.relative_error < 1.01e-6
    assert result.converged == (errors[-1] < 0.1)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    ("dtype", "baseline"), [("float16", 30), ("float32", 101325), ("float64", 1e7), ("float64", 1e10)]
)
def test_signal_on_a_large_baseline_is_found(dtype, baseline, noise):
    tensor = (baseline + TENSOR / TENSOR.std() + noise * NOISE).astype(dtype)
    result = ts.decompose(tensor)
    assert (result.rank, result.converged) == (4, True)
    assert ts.match(TRUTH, result).max_error < 0.05


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_half_precision_counts_as_rounding(kind):
    if kind == "float16":
        tensor = TENSOR.astype(kind)
    else:
        torch = pytest.importorskip("torch")
        tensor = torch.tensor(TENSOR).to(torch.bfloat16)
    for result in (ts.decompose(tensor), ts.decompose(tensor, 3)):
        assert (result.rank, result.status) == (3, "exact")
        assert ts.match(TRUTH, result).max_error < 0.01
    with pytest.warns(UserWarning, match="exactly at rank 3"):
        ts.decompose(tensor, 5)


@pytest.mark.parametrize(("shape", "share"), [((5, 4, 3), 0.85), ((6, 6, 6), 0.5)])
def test_few_observed_entries_give_no_wrong_rank_that_is_clear(shape, share):
    results = []
    for rng in map(np.random.default_rng, range(20)):
        tensor = build(*(rng.random((size, 3)) for size in shape))
        results.append(ts.decompose(tensor, mask=rng.random(shape) < share))
    assert {result.rank for result in results if result.rank_choice.clear} == {3}
    assert sum(result.rank == 3 for result in results) > len(results) / 2


@pytest.mark.parametrize("seed", range(6))
def test_spare_nonnegative_terms_do_not_split_a_real_one(seed):
    rng = np.random.default_rng(seed)
    tensor = build(*rng.random((3, 8, 2))) + 0.01 * rng.standard_normal((8, 8, 8))
    with pytest.warns(UserWarning, match="supports only 2"):
        ts.decompose(tensor, 4, nonnegative=True)


def test_a_negative_tensor_has_no_nonnegative_structure():
    with pytest.raises(ValueError, match="no structure"):
        ts.decompose(-np.ones((5, 4, 4)), nonnegative=True)
