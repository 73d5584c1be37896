"""BLAS's threads: holding them to one, and lending them to whole tasks.

NumPy and SciPy each bring a thread pool. On small matrices neither helps, and a loop that alternates
between the two runs several times slower than on a single thread.
"""

import functools
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

_limited = threading.Lock()  # held by the one block that set the limit and will lift it


@functools.cache
def _find_pools(with_scipy: bool) -> Any:
    """The search is slow, so it is repeated only when SciPy has loaded its own pool."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _pools() -> Any:
    return _find_pools("scipy.linalg" in sys.modules)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is process-wide. Two blocks that overlapped would restore each other's setting of 1."""
    if not _limited.acquire(blocking=False):
        yield
        return
    try:
        with _pools().limit(limits=1):
            yield
    finally:
        _limited.release()


@contextmanager
def lent_threads(most: int) -> Iterator[tuple[ThreadPoolExecutor | None, int]]:
    """An executor with up to `most` of the threads that BLAS may use, and their number; or (None, 1)."""
    count = min((most, *(pool.num_threads for pool in _pools().lib_controllers))) if most > 1 else 1
    if count == 1 or not _pools().lib_controllers:
        yield None, 1
        return
    with one_blas_thread(), ThreadPoolExecutor(count) as executor:
        yield executor, count
