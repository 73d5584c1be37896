"""``tensorsmooth decompose``: find the rank and the components of a tensor in a file."""

import argparse
from functools import partial
from typing import TYPE_CHECKING, Any

from tensorsmooth.cli._figure import add_plot_option, figure_file, require_figure_target
from tensorsmooth.cli._flags import in_flags, naming_flags
from tensorsmooth.cli._output import print_json
from tensorsmooth.cli._tables import TABLE_FLAGS, add_table_options, table_arguments

if TYPE_CHECKING:
    from tensorsmooth.cp import Decomposition, RankScan

_QUICK_RANK = 200
_TRUST = ("unique", "condition_number", "component_errors", "swamped")
_FLAGS = {
    **TABLE_FLAGS,
    "init": "--init",
    "max_seconds": "--max-seconds",
    "nonnegative": "--nonnegative",
    "rank": "--rank",
    "variable": "--variable",
}


def _mode_group(text: str) -> tuple[int, ...]:
    numbers = [part.strip() for part in text.split(",")]
    if len(numbers) < 2 or not all(number.isdecimal() for number in numbers):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of modes counted from 0, such as 0,1")
    return tuple(int(number) for number in numbers)


def _rank(text: str) -> int | str:
    try:
        return "cv" if text.lower() == "cv" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor cv") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=".npy, .npz, .mat, .h5, .tns, or a .csv with one row for each entry")
    add(
        "--rank",
        type=_rank,
        metavar="R",
        help="the number of components, or cv to predict missing entries (default: found from the data)",
    )
    add(
        "--scan",
        action="store_true",
        help="print the evidence for each rank, up to --rank if given, and fit no further",
    )
    add("--init", metavar="RESULT", help="start from a decomposition that was saved as .npz")
    add("--variable", metavar="NAME", help="which array of the file, or which column holds the values")
    add("--columns", metavar="LIST", help="a table's modes and then its values, such as site,day,gene,count")
    add("--nonnegative", action="store_true", help="keep every factor non-negative")
    ties = parser.add_mutually_exclusive_group()
    ties.add_argument(
        "--symmetric",
        action=argparse.BooleanOptionalAction,
        help="one factor for all modes, or no ties (default: tie the modes that are exactly symmetric)",
    )
    ties.add_argument(
        "--symmetric-modes",
        type=_mode_group,
        action="append",
        metavar="I,J",
        help="one factor for these modes, counted from 0; repeat for each group",
    )
    add("--max-seconds", type=float, metavar="S", help="stop after this long, with the best model so far")
    add(
        "--trust",
        action="store_true",
        help=f"check uniqueness and errors above rank {_QUICK_RANK} too (slow)",
    )
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--out", metavar="OUT", help="save the result as .npz, or export it as .mat or .csv")
    add("--errors", action="store_true", help="add each loading's error to a .mat or .csv export")
    add_table_options(parser)
    add_plot_option(parser, "the components, their errors and the evidence for the rank")


def run(arguments: argparse.Namespace) -> int:
    with naming_flags(
        _FLAGS | {"symmetric": "--symmetric-modes" if arguments.symmetric_modes else "--symmetric"}
    ):
        result = _fit_and_save(arguments)
    if arguments.scan:
        return _report_scan(result, arguments)
    # Computing the trust figures for the report also puts them in the summary.
    facts = report(result, trust=arguments.trust or result.rank <= _QUICK_RANK)
    if arguments.json:
        print_json(facts)
    else:
        print(in_flags(result.summary(), _FLAGS))
        print(f"Saved to {arguments.out}" if arguments.out else "Use --out to save the factors.")
    if arguments.plot is not None:
        _draw(result, arguments)
    return 0


def _report_scan(scan: "RankScan", arguments: argparse.Namespace) -> int:
    if arguments.json:
        print_json({**scan._columns(), "chosen": scan.rank, "reason": scan.reason})
    else:
        print(scan.summary())
    if arguments.plot is not None:
        from tensorsmooth import plot

        with figure_file(arguments, 4) as axes:
            plot.rank_evidence(scan, axes=axes)
    return 0


def _fit_and_save(arguments: argparse.Namespace) -> Any:
    from tensorsmooth._base.checks import as_count
    from tensorsmooth._base.files import require_writable
    from tensorsmooth.cp import decompose, scan_ranks
    from tensorsmooth.io import load, load_tensor, save
    from tensorsmooth.io._results import result_format

    if arguments.out is not None:
        require_writable(arguments.out, source=arguments.file)
        result_format(arguments.out)
    require_figure_target(arguments.plot, source=arguments.file)
    if arguments.scan and (arguments.init or arguments.rank == "cv"):
        raise ValueError(
            "--scan makes its own starts and compares ranks itself; leave out --init and --rank cv"
        )
    if arguments.scan and arguments.out is not None and result_format(arguments.out) != ".npz":
        raise ValueError("a scan has no factors to export; end --out in .npz, or use --json for its table")
    fit: Any = (
        scan_ranks if arguments.scan else partial(decompose, init=arguments.init and load(arguments.init))
    )
    result = fit(
        load_tensor(arguments.file, variable=arguments.variable, **table_arguments(arguments)),
        arguments.rank,
        symmetric=arguments.symmetric_modes or arguments.symmetric,
        nonnegative=arguments.nonnegative,
        max_seconds=arguments.max_seconds,
        rng=as_count(arguments.seed, "--seed", minimum=0),
    )
    if arguments.out is not None:
        save(arguments.out, result, errors=arguments.errors)
    return result


def _draw(result: "Decomposition", arguments: argparse.Namespace) -> None:
    from tensorsmooth import plot

    choice, modes = result.rank_choice, len(result.shape)
    has_evidence = choice is not None and len(choice.singular_values) > 0
    with figure_file(arguments, modes + 2 + has_evidence) as axes:
        plot.decomposition(result, axes=axes[: modes + 1])
        plot.component_errors(result, ax=axes[modes + 1])
        if choice is not None and choice.scan is not None:
            plot.rank_scan(choice.scan, ax=axes[-1])
        elif has_evidence:
            plot.singular_values(result, ax=axes[-1])


def report(result: "Decomposition", *, trust: bool = True) -> dict[str, Any]:
    return {
        "shape": result.shape,
        "rank": result.rank,
        "weights": result.weights,
        "relative_error": result.relative_error,
        "fit": result.fit,
        "explained": result.explained,
        "converged": result.converged,
        "status": result.status,
        **{name: getattr(result, name) if trust else None for name in _TRUST},
        "supported": result.supported,
        "rank_choice": result.rank_choice and result.rank_choice.describe(),
        "modes": result.labels and list(result.labels),
    }
