"""Run in pyTensorlab's own environment: answer each pickled request on standard input with a timed fit.

pyTensorlab has an academic licence. It is only called, through its documented interface.
"""

import pickle
import sys
import warnings
from functools import partial

import numpy as np
import pytensorlab as tl

from benchmarks.harness import limit_memory, timed_within


def fit(tensor, rank, *, seed, is_restart, factors, iterations, tolerance, limit):
    """The factors, or None, and the seconds. With no `tolerance` the run is one stage of a longer one."""
    tl.set_rng(seed)
    stopping = {"tol_relfval": tolerance} if tolerance else {}
    options = tl.CPDNlsOptions(max_iterations=iterations, display=0, **stopping)
    if factors is not None:
        solve = partial(tl.cpd_nls, tensor, tl.PolyadicTensor(factors), options)
    else:
        solve = partial(
            tl.cpd,
            tensor,
            rank,
            initialization=tl.PolyadicTensor.randn_like if is_restart else None,
            optimization_options=options,
            refinement=bool(tolerance),  # the next stage, on the whole tensor, is the refinement
            refinement_options=options,
            print_steps=False,
        )
    result, seconds = timed_within(limit, solve, failures=[np.linalg.LinAlgError])
    return None if result is None else [np.array(factor) for factor in result[0].factors], seconds


def main() -> None:
    requests, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    warnings.simplefilter("ignore")
    limit_memory()
    while requests.peek(1):
        fresh, rank, settings = pickle.load(requests)
        if fresh is not None:
            tensor = tl.IncompleteTensor.from_dense(fresh) if np.isnan(fresh).any() else fresh
        pickle.dump(fit(tensor, rank, **settings), answers)
        answers.flush()


if __name__ == "__main__":
    main()
