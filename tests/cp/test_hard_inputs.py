"""Inputs that break other tools."""

import numpy as np
import pytest

import tensorsmooth as ts


def error(truth, result):
    return ts.match(truth, result).max_error


def outer(*vectors):
    return ts.Model(np.ones(1), [np.asarray(v, float)[:, None] for v in vectors]).to_tensor()


def test_a_lower_rank_than_asked_is_returned_with_a_warning():
    with pytest.warns(UserWarning, match="rank 1, lower than the rank 2"):
        result = ts.decompose(np.ones((2, 3, 4)), 2)
    assert (result.rank, result.converged) == (1, True)
    np.testing.assert_allclose(result.to_tensor(), 1)


@pytest.mark.parametrize(("shape", "rank", "asked"), [((5, 5, 5, 5), 12, 14), ((8, 8, 8), 10, 12)])
def test_a_lower_rank_is_noticed_beyond_the_pencil(shape, rank, asked):
    tensor, truth = ts.planted(shape, rank, rng=0)
    with pytest.warns(UserWarning, match=f"rank {rank}, lower"):
        assert error(truth, ts.decompose(tensor, asked)) < 1e-8


def test_zeros_have_rank_zero():
    result = ts.decompose(np.zeros((2, 3, 4)))
    assert (result.rank, result.converged) == (0, True)
    np.testing.assert_array_equal(result.to_tensor(), np.zeros((2, 3, 4)))


@pytest.mark.parametrize(
    "convert", [lambda t: t.astype(np.int64), lambda t: t.astype(np.uint8), np.ndarray.tolist]
)
def test_integers_and_lists_count_as_double(convert):
    tensor = outer([1, 2, 3], [4, 1, 0, 2], [3, 5]) + outer([5, 0, 1], [1, 3, 2, 6], [7, 1])
    expected, result = ts.decompose(tensor), ts.decompose(convert(tensor))
    assert result.rank == 2
    np.testing.assert_array_equal(result.weights, expected.weights)


def test_booleans_count_as_double():
    tensor = outer([1, 1, 0], [1, 0, 0, 1], [1, 0]) + outer([0, 0, 1], [0, 1, 1, 0], [1, 1])
    np.testing.assert_allclose(ts.decompose(tensor > 0).to_tensor(), tensor, atol=1e-13)


@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("scale", [1e200, 1e-200, 1e-14, 1e14])
def test_scale_changes_only_the_weights(scale, noise):
    tensor, _ = ts.planted((5, 6, 7), 3, noise=noise, rng=0)
    expected, result = ts.decompose(tensor), ts.decompose(tensor * scale)
    np.testing.assert_allclose(result.weights / scale, expected.weights, rtol=1e-6)
    np.testing.assert_allclose(np.vstack(result.factors), np.vstack(expected.factors), atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("shape", "rank"), [((10, 10, 10), 9), ((5,) * 5, 20), ((6,) * 4, 12)])
def test_weights_over_eight_decades(shape, rank, seed):
    tensor, truth = ts.planted(shape, rank, weights=np.logspace(0, -8, rank), rng=seed)
    assert error(truth, ts.decompose(tensor, rank)) < 1e-5
    found = ts.decompose(tensor)
    assert found.rank == rank
    assert error(truth, found) < 1e-5


@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize(("shape", "rank"), [((256, 64, 3, 3), 4), ((500, 500, 2), 3), ((15, 40, 7000), 13)])
def test_lopsided_shapes_in_little_memory(shape, rank, noise):
    from benchmarks.harness import peak_bytes

    tensor, truth = ts.planted(shape, rank, noise=noise, rng=1)
    results = []
    assert peak_bytes(lambda: results.append(ts.decompose(tensor, rank))) < 4 * tensor.nbytes
    assert results[0].converged
    assert error(truth, results[0]) < max(1e-8, 5 * noise)


def test_a_zero_slice_and_a_mode_of_size_one():
    _, (weights, factors) = ts.planted((5, 1, 6, 7), 4, rng=2)
    factors[2][3] = 0
    truth = ts.Model(weights, factors)
    assert error(truth, ts.decompose(truth.to_tensor())) < 1e-10


@pytest.mark.filterwarnings("ignore:.*unique")
@pytest.mark.parametrize("shape", [(1, 6, 7), (6, 7, 1), (1, 1, 5), (1, 1, 1), (6, 1, 1, 7)])
def test_a_matrix_is_fitted_as_well_as_by_its_svd(shape):
    tensor = np.random.default_rng(0).standard_normal(shape)
    values = np.linalg.svd(
        tensor.reshape(-1, max(shape)) if shape[-1] > 1 else tensor[..., 0], compute_uv=False
    )
    result = ts.decompose(tensor, min(2, len(values)))
    assert result.converged
    assert result.relative_error == pytest.approx(
        np.linalg.norm(values[2:]) / np.linalg.norm(values), abs=1e-7
    )
    assert ts.decompose(result.to_tensor()).rank == result.rank


@pytest.mark.parametrize("noise", [0, 1e-2])
def test_memory_layout_does_not_matter(noise, tmp_path):
    tensor, _ = ts.planted((5, 6, 7), 3, noise=noise, rng=3)
    np.save(tmp_path / "t.npy", tensor)
    frozen = tensor.copy()
    frozen.flags.writeable = False
    expected = ts.decompose(tensor)
    view = np.ascontiguousarray(tensor.transpose(1, 2, 0)).transpose(2, 0, 1)
    for variant in (np.asfortranarray(tensor), view, frozen, np.load(tmp_path / "t.npy", mmap_mode="r")):
        np.testing.assert_allclose(ts.decompose(variant).weights, expected.weights, rtol=1e-12)
        np.testing.assert_array_equal(variant, tensor)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.complex128])
@pytest.mark.parametrize(("shape", "rank"), [((5, 6, 7), 3), ((5,) * 5, 24), ((6,) * 4, 18), ((9,) * 3, 12)])
def test_precision_is_kept(dtype, shape, rank):
    tensor, truth = ts.planted(shape, rank, dtype=dtype, rng=4)
    result = ts.decompose(tensor)
    assert (result.rank, result.status) == (rank, "exact")
    assert result.factors[0].dtype == dtype
    assert result.weights.dtype == np.finfo(dtype).dtype
    assert error(truth, result) < 1e3 * np.finfo(dtype).eps
    np.testing.assert_allclose(result.to_tensor(), tensor, atol=1e3 * np.finfo(dtype).eps)


ROTATION = np.stack([np.eye(2), [[0.0, -1], [1, 0]]], axis=2)


def test_complex_eigenvalues_give_the_real_rank():
    with pytest.warns(UserWarning, match="rank 2 needs complex factors"):
        result = ts.decompose(ROTATION)
    assert (result.rank, result.factors[0].dtype) == (3, np.float64)
    np.testing.assert_allclose(result.to_tensor(), ROTATION, atol=1e-12)
    assert ts.decompose(ROTATION.astype(complex)).rank == 2


@pytest.mark.filterwarnings("ignore:.*(degenerate|unique)")
def test_complex_eigenvalues_at_rank_two_are_named():
    with pytest.warns(UserWarning, match="rank 2 needs complex factors"):
        assert ts.decompose(ROTATION, 2).relative_error > 0.1


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("symmetric", [None, False])
def test_a_tensor_with_no_best_fit_is_flagged(size, symmetric):
    a, b = np.eye(2) if size == 2 else np.random.default_rng(0).standard_normal((2, size))
    tensor = outer(a, a, b) + outer(a, b, a) + outer(b, a, a)
    with pytest.warns(UserWarning, match="degenerate"):
        result = ts.decompose(tensor, 2, symmetric=symmetric)
    assert (result.status, result.converged) == ("degenerate", False)


@pytest.mark.filterwarnings("ignore:.*unique")
def test_a_tensor_with_no_best_fit_has_its_true_rank_found():
    a, b = np.random.default_rng(0).standard_normal((2, 4))
    result = ts.decompose(outer(a, a, b) + outer(a, b, a) + outer(b, a, a))
    assert (result.rank, result.status) == (3, "exact")


@pytest.mark.parametrize("size", [4, 5, 8])
@pytest.mark.parametrize("rank_given", [True, False])
def test_two_orthonormal_bases_are_recovered(size, rank_given):
    tensor, truth = ts.planted((size,) * 5, 2 * size, base="two-bases", rho=0, rng=size)
    assert error(truth, ts.decompose(tensor, 2 * size if rank_given else None)) < 1e-8


@pytest.mark.parametrize("shape", [(5, 6, 7), (10, 10, 10), (30, 20, 25), (6, 6, 6, 6)])
def test_pure_noise_has_no_rank(shape):
    with pytest.raises(ValueError, match=r"no structure.*pass a rank"):
        ts.decompose(np.random.default_rng(1).standard_normal(shape))


@pytest.mark.filterwarnings("ignore:.*(unique|complex)")
@pytest.mark.parametrize("shape", [(2, 3, 2), (3, 3, 3), (2, 2, 2, 2)])
def test_a_tensor_too_small_to_tell_from_noise_is_fitted_exactly(shape):
    result = ts.decompose(np.random.default_rng(2).standard_normal(shape))
    assert result.status == "exact"
    assert result.rank <= np.prod(shape) // max(shape)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", [(10, 11, 12), (6, 7, 8), (6, 6, 6, 6)])
def test_spare_components_are_marked(shape, seed):
    tensor, truth = ts.planted(shape, 3, noise=0.02, rng=seed)
    with pytest.warns(UserWarning, match="supports only 3 components of the 5"):
        result = ts.decompose(tensor, 5)
    assert result.supported.tolist() == [True, True, True, False, False]
    assert set(ts.match(truth, result).permutation) == {0, 1, 2}
    assert error(truth, result) < 0.05
    assert result.relative_error == pytest.approx(
        np.linalg.norm(tensor - result.to_tensor()) / np.linalg.norm(tensor)
    )


CUBE = np.ones((3, 3, 3))


def with_entries(index, value):
    tensor = CUBE.copy()
    tensor[index] = value
    return tensor


@pytest.mark.parametrize(
    ("tensor", "options", "message"),
    [
        (with_entries(1, np.nan), {}, "no observed entry at index 1 of mode 0"),
        (with_entries((0, 0, 0), np.inf), {}, "infinite"),
        (np.where(with_entries((0, 0, 0), 2) == 2, -np.inf, with_entries((1, 1, 1), np.nan)), {}, "infinite"),
        (np.ones((3, 3)), {}, "order 2"),
        (np.ones((3, 0, 3)), {}, "empty axis"),
        ("text", {}, "must hold numbers"),
        ([[[1, 2], [3]]], {}, "ragged"),
        (CUBE, {"rank": 0}, "rank is 0"),
        (CUBE, {"rank": -1}, "rank is -1"),
        (CUBE, {"rank": 2.5}, "rank is 2.5"),
        (CUBE, {"rank": True}, "rank is True"),
        (CUBE, {"rank": 10**9}, "give a lower rank"),
        (CUBE, {"rank": 1000}, "needs more than 9"),
        (CUBE, {"mask": np.ones((3, 3))}, "mask has shape"),
        (CUBE, {"mask": CUBE / 2}, "other than 0 and 1"),
        (CUBE, {"symmetric": (0, 1)}, r"like \[\(0, 1\)\]"),
        (CUBE, {"symmetric": [(0, 1), (1, 2)]}, "disjoint"),
        (np.ones((2, 3, 3)), {"symmetric": True}, "modes of one size"),
        (CUBE + 0j, {"nonnegative": True}, "needs a real tensor"),
        (CUBE, {"max_seconds": 0}, "max_seconds is 0"),
        (CUBE, {"rng": "seed"}, "rng is 'seed'"),
    ],
)
def test_bad_input_is_named(tensor, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ts.decompose(tensor, **options)
