"""``tensorsmooth decompose``: find the rank and the components of a tensor in a file."""

import argparse
from typing import TYPE_CHECKING, Any

from tensorsmooth.cli._output import print_json

if TYPE_CHECKING:
    from tensorsmooth.cp import Decomposition


def _mode_group(text: str) -> tuple[int, ...]:
    numbers = [part.strip() for part in text.split(",")]
    if len(numbers) < 2 or not all(number.isdecimal() for number in numbers):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of modes counted from 0, such as 0,1")
    return tuple(int(number) for number in numbers)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=".npy, .npz, .mat, .h5, .tns, or a .csv with one row for each entry")
    add("--rank", type=int, metavar="R", help="the number of components (default: found from the data)")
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
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--out", metavar="OUT", help="save the result as .npz, or export it as .mat or .csv")


def run(arguments: argparse.Namespace) -> int:
    from tensorsmooth._base.files import require_writable
    from tensorsmooth.cp import decompose
    from tensorsmooth.io import load_tensor, save
    from tensorsmooth.io._results import result_format

    if arguments.out is not None:
        require_writable(arguments.out, source=arguments.file)
        result_format(arguments.out)
    result = decompose(
        load_tensor(arguments.file, variable=arguments.variable, columns=arguments.columns),
        arguments.rank,
        symmetric=arguments.symmetric_modes or arguments.symmetric,
        nonnegative=arguments.nonnegative,
        max_seconds=arguments.max_seconds,
        rng=arguments.seed,
    )
    if arguments.out is not None:
        save(arguments.out, result)
    if arguments.json:
        print_json(report(result))
    else:
        print(result)
        print(f"Saved to {arguments.out}" if arguments.out else "Use --out to save the factors.")
    return 0


def report(result: "Decomposition") -> dict[str, Any]:
    return {
        "shape": result.shape,
        "rank": result.rank,
        "weights": result.weights,
        "relative_error": result.relative_error,
        "fit": result.fit,
        "explained": result.explained,
        "converged": result.converged,
        "status": result.status,
        "unique": result.unique,
        "condition_number": result.condition_number,
        "component_errors": result.component_errors,
        "supported": result.supported,
        "rank_choice": result.rank_choice and result.rank_choice.describe(),
        "modes": result.labels and list(result.labels),
    }
