"""One BLAS thread for loops of small steps.

NumPy and SciPy each bring a thread pool, and a loop that alternates between the two runs several times
slower than on a single thread.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.Lock()
_limits: list[Any] = []  # one per running solver; the first knows the settings to go back to


@functools.cache
def _pools() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's pool, so that it is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _limits.append(_pools().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()
