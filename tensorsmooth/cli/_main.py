"""Parsing the command line, and turning errors into one line and an exit status."""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence

_COMMANDS = {
    "demo": "decompose a real tensor, then recover 99 components in 10 dimensions",
    "decompose": "find the rank and the components of a tensor in a file",
    "gmm": "fit a Gaussian mixture to a table of samples",
    "lp": "solve a linear program in an MPS file, with a proof of the answer",
    "verify": "check the papers' theorems numerically",
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tensorsmooth",
        description="Overcomplete tensor decomposition, mixtures from moments and smoothed analysis.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose.capitalize() + ".")
        if argv and argv[0] == name:  # import only the chosen command, so that start-up stays quick
            module = importlib.import_module(f"tensorsmooth.cli._{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print the result as JSON")
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 0 done, 1 a check failed, 2 bad input, 130 interrupted."""
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"tensorsmooth: warning: {message}", file=sys.stderr)
        try:
            return int(arguments.run(arguments))
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (ValueError, TypeError, OSError, MemoryError) as error:
            print(f"tensorsmooth: error: {' '.join(str(error).split())}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print("tensorsmooth: interrupted", file=sys.stderr)
            return 130
