"""Tensors that are read in passes: the size limits are lowered so that small ones take that route."""

import dask.array as da
import numpy as np
import pytest

import tensorsmooth as ts
from tensorsmooth.multilinear import _blocks


@pytest.fixture
def passes(monkeypatch):
    """The shapes of the tensors that were passed over."""
    monkeypatch.setattr(_blocks, "LARGE_ENTRIES", 20_000)
    monkeypatch.setattr(_blocks, "_BLOCK_ENTRIES", 4000)
    shapes, accumulate, load = [], _blocks.Blocked.accumulate, _blocks.Blocked.load

    def counted(self, *arguments):
        shapes.append(self.shape)
        return accumulate(self, *arguments)

    def guarded(self):
        assert not self.is_large, "a large tensor was loaded whole"
        return load(self)

    monkeypatch.setattr(_blocks.Blocked, "accumulate", counted)
    monkeypatch.setattr(_blocks.Blocked, "load", guarded)
    return shapes


def stored(tensor, kind, folder):
    if kind == "dask":
        return da.from_array(
            tensor, chunks=[(size + 1) // 2 for size in tensor.shape[:3]] + [-1] * (tensor.ndim - 3)
        )
    np.save(folder / "tensor.npy", np.asfortranarray(tensor) if kind == "fortran" else tensor)
    return np.load(folder / "tensor.npy", mmap_mode="r")


@pytest.mark.parametrize("kind", ["mapped", "fortran", "dask"])
@pytest.mark.parametrize("rank", [60, None])
def test_exact_data_takes_two_passes(kind, rank, passes, tmp_path):
    tensor, truth = ts.planted((8,) * 5, 60, base="equal", rho=0.5, rng=0)
    result = ts.decompose(stored(tensor, kind, tmp_path), rank)
    assert ts.match(truth, result).max_error < 1e-9
    assert passes.count(tensor.shape) == 2


@pytest.mark.parametrize("kind", ["mapped", "dask"])
@pytest.mark.parametrize("rank_given", [True, False])
@pytest.mark.parametrize(
    ("shape", "rank", "options"),
    [((40, 35, 30), 5, {}), ((8,) * 5, 40, {}), ((30, 30, 30), 4, {"dtype": np.complex64})],
)
def test_noisy_data_gives_the_answer_in_memory(kind, shape, rank, options, rank_given, request, tmp_path):
    tensor, _ = ts.planted(shape, rank, noise=1e-2, rng=1, **options)
    expected = ts.decompose(tensor, rank)
    passes = request.getfixturevalue("passes")
    result = ts.decompose(stored(tensor, kind, tmp_path), rank if rank_given else None)
    assert (result.rank, result.status, result.factors[0].dtype) == (rank, "optimal", tensor.dtype)
    assert ts.match(expected, result).max_error < 1e-4
    assert passes.count(shape) <= 14


def test_integers_are_converted_block_by_block(passes, tmp_path):
    factors = list(np.random.default_rng(2).integers(0, 4, (3, 30, 3)).astype(float))
    truth = ts.Model(np.ones(3), factors)
    result = ts.decompose(stored(truth.to_tensor().astype(np.uint8), "mapped", tmp_path))
    assert ts.match(truth, result).max_error < 1e-10


def test_a_cluster_gives_the_same_answer(passes, open_cluster):
    tensor, _ = ts.planted((8,) * 5, 30, rng=3)
    expected = ts.decompose(tensor)
    with open_cluster():
        result = ts.decompose(da.from_array(tensor, chunks=(3, 8, 8, 8, 5)))
    assert ts.match(expected, result).max_error < 1e-11


def test_a_job_beyond_memory_is_refused_before_any_pass():
    with pytest.raises(ValueError, match=r"needs about .*B.*; "):
        ts.decompose(da.ones((10**5,) * 3, chunks=10**4), 5)


@pytest.mark.filterwarnings("ignore:.*(unique|supports only)")
@pytest.mark.parametrize(("true_rank", "rank"), [(4, 4), (2, 4)])
def test_a_nonnegative_fit_is_judged_by_its_own_residual(true_rank, rank, request, tmp_path):
    tensor, _ = ts.planted((40, 35, 30), true_rank, rng=4)  # its factors have both signs
    expected = ts.decompose(tensor, rank, nonnegative=True)
    request.getfixturevalue("passes")
    result = ts.decompose(stored(tensor, "mapped", tmp_path), rank, nonnegative=True)
    assert (result.rank, result.status) == (rank, "optimal")
    assert result.relative_error < expected.relative_error * (1 + 1e-4)
    assert result.relative_error == pytest.approx(
        np.linalg.norm(tensor - result.to_tensor()) / np.linalg.norm(tensor)
    )
    assert result.relative_error > 0.5
