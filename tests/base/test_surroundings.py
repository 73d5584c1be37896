"""The process around the package: its memory limit, and other libraries' settings."""

import numpy as np
import pytest
import tensorly

import tensorsmooth as ts
from tensorsmooth._base import linalg, memory

TENSOR, TRUTH = ts.planted((10, 11, 12), 4, noise=1e-4, rng=0)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step\n", {"job/memory.max": "1000", "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/a\n", {"memory/memory.limit_in_bytes": "1000"}),
    ],
)
def test_a_containers_limit_counts_as_the_memory(monkeypatch, tmp_path, membership, files):
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n" * (name != "cgroup"))
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    assert memory.machine_bytes.__wrapped__() == 1000


def test_running_out_of_memory_is_no_singular_matrix(monkeypatch):
    def exhausted(matrix):
        raise RuntimeError("out of memory")

    monkeypatch.setattr(np.linalg, "cholesky", exhausted)
    with pytest.raises(RuntimeError, match="out of memory"):
        linalg.cholesky(np.eye(2))


def test_autocast_changes_no_result():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(TENSOR).float()
    expected = ts.decompose(tensor)
    with torch.autocast("cpu"):
        result = ts.decompose(tensor)
        assert torch.is_autocast_enabled("cpu")
        assert torch.equal(result.weights, expected.weights)
        np.testing.assert_allclose(result.component_errors, expected.component_errors, rtol=1e-3)


@pytest.mark.parametrize("backend", ["numpy", "pytorch"])
def test_tensorly_changes_a_converted_model_in_its_back_end(backend):
    if backend == "pytorch":
        pytest.importorskip("torch")
    with tensorly.backend_context(backend):
        halved = tensorly.cp_tensor.cp_mode_dot(TRUTH.to_tensorly(), tensorly.tensor(np.eye(10)[:5]), 0)
        np.testing.assert_allclose(tensorly.to_numpy(tensorly.cp_to_tensor(halved)), TRUTH.to_tensor()[:5])
        _, order = tensorly.cp_tensor.cp_permute_factors(TRUTH.to_tensorly(), TRUTH.to_tensorly())
        assert np.ravel(tensorly.to_numpy(order[0])).tolist() == [0, 1, 2, 3]
