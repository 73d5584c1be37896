"""``tensorsmooth lp FILE``: solve a linear program in an MPS file, and show the proof."""

import argparse
import textwrap
import warnings
from typing import Any

from tensorsmooth._base.names import spelt_as
from tensorsmooth.cli._figure import add_plot_option, figure_file, require_figure_target
from tensorsmooth.cli._output import print_json

_STATUSES = ("optimal", "limit reached", "infeasible", "unbounded", "no proof found")
_SHOWN = 20
_TITLES = {
    "x": "solution",
    "duals": "proof: dual values of the rows",
    "reduced_costs": "proof: reduced costs",
    "farkas_rows": "proof: weights of the rows in a sum that reads 0 <= -1",
    "farkas_lower": "proof: weights of the lower bounds",
    "farkas_upper": "proof: weights of the upper bounds",
    "ray_origin": "proof: a feasible point",
    "ray_direction": "proof: a direction in which the objective improves without end",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="an MPS file, gzipped if its name ends in .gz")
    parser.add_argument("--max-iterations", type=int, metavar="N", help="give up after N pivots")
    parser.add_argument("--time-limit", type=float, metavar="SECONDS", help="give up after this long")
    parser.add_argument(
        "--all", action="store_true", help=f"list every non-zero, not just the first {_SHOWN}"
    )
    add_plot_option(parser, "the largest entries of the solution and of its proof")


@spelt_as({"options['maxiter']": "--max-iterations", "options['time_limit']": "--time-limit"})
def run(arguments: argparse.Namespace) -> int:
    from tensorsmooth.io import read_mps
    from tensorsmooth.lp import linprog

    require_figure_target(arguments.plot, source=arguments.file)
    program = read_mps(arguments.file)
    options = {"maxiter": arguments.max_iterations, "time_limit": arguments.time_limit}
    result = linprog(**program.to_linprog(), options=options)
    facts = {
        "status": _STATUSES[result.status],
        "objective": program.objective(result.x) if result.success else None,
        "iterations": result.nit,
    }
    vectors = _named_vectors(program, result)
    if arguments.json:
        print_json(facts | vectors)
    else:
        _print_report(facts, vectors, None if arguments.all else _SHOWN)
    if arguments.plot is not None:
        _draw(facts, vectors, arguments)
    return 0 if vectors else 1


def _draw(facts: dict[str, Any], vectors: dict[str, dict[str, float]], arguments: argparse.Namespace) -> None:
    from tensorsmooth import plot

    if not vectors:
        warnings.warn(f"there is no answer to draw, so {arguments.plot} was not written", stacklevel=1)
        return
    shown = [key for key, vector in vectors.items() if any(vector.values())] or list(vectors)[:1]
    with figure_file(arguments, len(shown)) as axes:
        for key, ax in zip(shown, axes, strict=True):
            plot.largest_entries(vectors[key], ax=ax).set_title(
                textwrap.fill(_TITLES[key], 36), size="medium"
            )
        objective = "" if facts["objective"] is None else f", objective {facts['objective']:.10g}"
        axes[0].figure.suptitle(f"{facts['status'].capitalize()}{objective}")


def _named_vectors(program: Any, result: Any) -> dict[str, dict[str, float]]:
    """The answer and its proof, by the file's names and in the file's sense."""
    vectors = {}
    if result.success:
        sense = -1 if program.maximize else 1
        vectors["x"] = result.x
        vectors["duals"] = sense * program.by_row(result.ineqlin.marginals, result.eqlin.marginals)
        vectors["reduced_costs"] = sense * (result.lower.marginals + result.upper.marginals)
    elif (farkas := result.farkas) is not None:
        vectors["farkas_rows"] = program.by_row(farkas.ineqlin, farkas.eqlin)
        vectors["farkas_lower"], vectors["farkas_upper"] = farkas.lower, farkas.upper
    elif result.ray is not None:
        vectors["ray_origin"], vectors["ray_direction"] = result.ray.origin, result.ray.direction
    names = {"duals": program.row_names, "farkas_rows": program.row_names}
    return {
        key: dict(zip(names.get(key, program.column_names), (vector + 0.0).tolist(), strict=True))
        for key, vector in vectors.items()
    }


def _print_report(facts: dict[str, Any], vectors: dict[str, dict[str, float]], most: int | None) -> None:
    for name, value in facts.items():
        if value is not None:
            print(f"{name:<10}  {f'{value:.12g}' if isinstance(value, float) else value}")
    for key, vector in vectors.items():
        # A name is the file's text: control characters in it must not reach the terminal.
        entries = [(repr(name)[1:-1], value) for name, value in vector.items() if value]
        if not entries and key.startswith("farkas"):
            continue
        print(f"\n{_TITLES[key]} ({len(entries)} of {len(vector)} are not zero)")
        width = max((len(name) for name, _ in entries[:most]), default=0)
        for name, value in entries[:most]:
            print(f"  {name:<{width}}  {value: .10g}")
        if most is not None and len(entries) > most:
            print(f"  and {len(entries) - most} more; use --all or --json")
