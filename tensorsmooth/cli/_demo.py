"""``tensorsmooth demo``: one measured tensor and one overcomplete one, with nothing to download."""

import argparse
import math
import textwrap
import time
from typing import TYPE_CHECKING, Any

from tensorsmooth.cli._decompose import report
from tensorsmooth.cli._figure import add_plot_option, figure_file, require_figure_target
from tensorsmooth.cli._output import print_json

if TYPE_CHECKING:
    from tensorsmooth.cp import Decomposition

_MEASURED = """\
1. Measured data
   How 8 kinds of immune cell respond to 13 signalling proteins, at 4 times and at 12
   doses from 0.0005 to 84. Some entries are missing.
   Source: Orcutt-Jahns et al. (2021), shipped with TensorLy."""
_OVERCOMPLETE = """\
2. More components than dimensions
   A 10 x 10 x 10 x 10 x 10 tensor, built from 99 components that are all small random
   changes of one vector. The program is given the tensor alone, and not that number."""
_NEXT = "Next, on a tensor of your own:  tensorsmooth decompose FILE --plot figure.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="draws the 99 components (default: 0)"
    )
    add_plot_option(parser, "both results")


def run(arguments: argparse.Namespace) -> int:
    from tensorsmooth._base.checks import as_count
    from tensorsmooth.multilinear import match
    from tensorsmooth.smoothing import planted

    require_figure_target(arguments.plot)
    seed = as_count(arguments.seed, "--seed", minimum=0)
    tensor, truth = planted((10,) * 5, 99, base="equal", rho=0.5, rng=seed)
    measured, measured_seconds = _timed_decompose(_responses(), 2, nonnegative=True)
    recovered, recovered_seconds = _timed_decompose(tensor)
    error = match(truth, recovered).max_error
    if arguments.json:
        print_json(
            {
                "measured": report(measured) | {"seconds": measured_seconds},
                "overcomplete": report(recovered) | {"seconds": recovered_seconds, "component_error": error},
            }
        )
    else:
        _print_part(_MEASURED, _measured_findings(measured, measured_seconds))
        _print_part(_OVERCOMPLETE, _recovered_findings(recovered, recovered_seconds, error))
        print(_NEXT)
    if arguments.plot is not None:
        _draw(measured, recovered, arguments)
    return 0


def _responses() -> Any:
    from tensorly.datasets import load_IL2data

    from tensorsmooth.multilinear import LabelledTensor

    data = load_IL2data()
    ticks = (tuple(tick if isinstance(tick, str) else f"{tick:.3g}" for tick in mode) for mode in data.ticks)
    return LabelledTensor(data.tensor, dict(zip(["protein", "time", "dose", "cell"], ticks, strict=True)))


def _timed_decompose(*data: Any, **options: Any) -> tuple["Decomposition", float]:
    from tensorsmooth.cp import decompose

    start = time.perf_counter()
    return decompose(*data, **options), time.perf_counter() - start


def _measured_findings(result: "Decomposition", seconds: float) -> list[str]:
    findings = [
        f"{result.rank} components explain {result.explained:.0%} of the data, found in {seconds:.2g} s."
    ]
    _, _, doses, cells = ([*map(str, names)] for names in (result.labels or {}).values())
    for number, (by_dose, by_cell) in enumerate(zip(result.factors[2].T, result.factors[3].T, strict=True)):
        reached = [dose for dose, loading in zip(doses, by_dose, strict=True) if loading >= by_dose.max() / 2]
        strong = [cell for cell, loading in zip(cells, by_cell, strict=True) if loading >= by_cell.max() / 2]
        where = "all kinds of cell" if len(strong) == len(cells) else f"the cells {', '.join(strong)}"
        findings.append(f"Component {number} sets in at a dose of {min(reached, key=float)}, in {where}.")
    return [*findings, _trust(result)]


def _trust(result: "Decomposition") -> str:
    by_noise, at_worst = (math.degrees(e.max()) for e in (result.noise_errors, result.component_errors))
    if not result.swamped.any():
        return (
            f"Noise could turn them by {by_noise:.0f} degrees, and all that is left over by {at_worst:.0f}."
        )
    return (
        f"Noise alone could turn them by {by_noise:.0f} degrees. What is left over has a pattern of its own, "
        "so read them as a summary of the data: more causes than these may be at work."
    )


def _recovered_findings(result: "Decomposition", seconds: float, error: float) -> list[str]:
    is_unique = f"It also shows that no other {result.rank} components give this tensor."
    return [
        f"It finds {result.rank} components in {seconds:.2g} s.",
        f"Every true component is within {error:.0e} of one that was found.",
        *([is_unique] if result.unique else []),
    ]


def _print_part(introduction: str, findings: list[str]) -> None:
    lines = (textwrap.fill(text, 90, initial_indent="   - ", subsequent_indent="     ") for text in findings)
    print(introduction, "", *lines, "", sep="\n")


def _draw(measured: "Decomposition", recovered: "Decomposition", arguments: argparse.Namespace) -> None:
    from tensorsmooth import plot

    with figure_file(arguments, 6) as axes:
        plot.decomposition(measured, errors=measured.noise_errors, axes=axes[:5])
        axes[0].set_title("1. Measured data, with the errors from noise", size="medium")
        plot.singular_values(recovered, ax=axes[5]).set_title("2. The gap that shows the rank", size="medium")
