"""``tensorsmooth demo``: one measured tensor and one overcomplete one, with nothing to download."""

import argparse
import time
from typing import Any

from tensorsmooth.cli._decompose import report
from tensorsmooth.cli._output import print_json

_MEASURED = """\
1. Measured data: antibodies of 438 serum samples, against 6 antigens and 11 receptors, at rank 2.
   COVID-19 serology by Zohar et al. (2020) and Tan et al. (2021), shipped with TensorLy."""
_OVERCOMPLETE = """\
2. More components than dimensions: 99 of them, in a tensor of order 5 and side 10.
   All are noisy copies of one vector, and the rank is not given."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="draws the 99 components (default: 0)"
    )


def run(arguments: argparse.Namespace) -> int:
    from tensorly.datasets import load_covid19_serology

    from tensorsmooth.multilinear import match
    from tensorsmooth.smoothing import planted

    tensor, truth = planted((10,) * 5, 99, base="equal", rho=0.5, rng=arguments.seed)
    measured, measured_seconds = _timed_decompose(load_covid19_serology().tensor, rank=2)
    recovered, recovered_seconds = _timed_decompose(tensor, rank=None)
    error = match(truth, recovered).max_error
    if arguments.json:
        print_json(
            {
                "measured": report(measured) | {"seconds": measured_seconds},
                "overcomplete": report(recovered) | {"seconds": recovered_seconds, "component_error": error},
            }
        )
    else:
        print(f"{_MEASURED}\n\n{measured}\nFound in {measured_seconds:.2g} s.\n")
        print(f"{_OVERCOMPLETE}\n\n{recovered}\nFound in {recovered_seconds:.2g} s.", end=" ")
        print(f"Every true component is within {error:.1e} of one that was found.")
    return 0


def _timed_decompose(tensor: Any, *, rank: int | None) -> tuple[Any, float]:
    from tensorsmooth.cp import decompose

    start = time.perf_counter()
    return decompose(tensor, rank), time.perf_counter() - start
