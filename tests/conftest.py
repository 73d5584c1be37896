import functools
from contextlib import contextmanager
from pathlib import Path

import array_api_strict
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of other people's data files beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def open_cluster():
    """Opens a real Dask cluster of two worker processes on loopback, and gives its client."""
    distributed = pytest.importorskip("distributed")

    @contextmanager
    def opened():
        cluster = distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        with cluster, distributed.Client(cluster) as client:
            yield client

    return opened


@pytest.fixture(params=["numpy", "strict", "torch", "cuda"])
def to_library(request):
    """Converts a NumPy array to each supported array library in turn.

    Strict arrays lie on a simulated device. As on a GPU, they cannot meet host arrays, nor be read as such.
    """
    if request.param == "numpy":
        return np.asarray
    if request.param == "strict":
        return functools.partial(array_api_strict.asarray, device=array_api_strict.Device("device1"))
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return lambda array: torch.tensor(array, device="cuda" if request.param == "cuda" else "cpu")
