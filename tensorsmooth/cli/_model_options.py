"""The options of ``tensorsmooth decompose`` that say which model to fit."""

import argparse
from typing import Any

_FLAGS = {
    **{name: f"--{name}" for name in ("fixed", "nonnegative", "sigma", "symmetric")},
    **{f"loss={loss!r}": f"--loss {loss}" for loss in ("poisson", "robust")},
    "nonnegative=True": "--nonnegative",
    "toarray()": "--no-sparse",
}


def mode(text: str) -> int | str:
    """A mode's number, or else its name."""
    return int(text) if text.strip().isdecimal() else text.strip()


def _modes(text: str) -> list[int | str]:
    return list(map(mode, text.split(",")))


def _mode_group(text: str) -> list[int | str]:
    modes = _modes(text)
    if len(modes) < 2 or not all(isinstance(each, int) for each in modes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of modes counted from 0, such as 0,1")
    return modes


def _mode_and_file(text: str) -> tuple[int | str, str]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise argparse.ArgumentTypeError(f"{text!r} is not a mode and a file, such as 1=spectra.csv")
    return mode(name), path


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model")
    add = group.add_argument
    bounds, ties = group.add_mutually_exclusive_group(), group.add_mutually_exclusive_group()
    bounds.add_argument("--nonnegative", action="store_true", help="keep every factor non-negative")
    bounds.add_argument(
        "--nonnegative-modes", type=_modes, metavar="I,J", help="only those of these modes, by number or name"
    )
    add(
        "--fixed",
        type=_mode_and_file,
        action="append",
        default=[],
        metavar="MODE=FILE",
        help="known components of a mode: a table with one column for each; repeat for other modes",
    )
    add("--sigma", metavar="FILE", help="a tensor with the deviation of each entry's noise")
    add(
        "--loss",
        choices=("squared", "poisson", "robust"),
        default="squared",
        type=str.lower,
        help="poisson for counts, robust to set outliers aside (default: squared)",
    )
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


def model_flags(arguments: argparse.Namespace) -> dict[str, str]:
    """How messages name the options that were given."""
    flags = _FLAGS | {f"fixed[{name!r}]": path for name, path in arguments.fixed}
    lists = (name for name in ("nonnegative", "symmetric") if getattr(arguments, f"{name}_modes"))
    return flags | {name: f"--{name}-modes" for name in lists}


def model_arguments(arguments: argparse.Namespace, tensor: Any) -> dict[str, Any]:
    from tensorsmooth.io import load_tensor

    if len(dict(arguments.fixed)) < len(arguments.fixed):
        raise ValueError("--fixed names a mode twice; put its columns in one file")
    fixed = {name: _known_columns(path, name, tensor) for name, path in arguments.fixed}
    return {
        "symmetric": arguments.symmetric_modes or arguments.symmetric,
        "nonnegative": arguments.nonnegative_modes or arguments.nonnegative,
        "sigma": None if arguments.sigma is None else load_tensor(arguments.sigma),
        "loss": arguments.loss,
    } | ({"fixed": fixed} if fixed else {})


def _known_columns(path: str, name: int | str, tensor: Any) -> Any:
    """Spectra are often saved beside their axis, which must not become a component."""
    import numpy as np

    from tensorsmooth.io import read_table
    from tensorsmooth.multilinear._labelled import mode_number

    table, labels = read_table(path), getattr(tensor, "labels", None)
    number, first = mode_number(name, len(tensor.shape), labels, "the mode of --fixed"), table.values[:, 0]
    if table.values.shape[1] == 1 or len(first) < 3:
        return table.values
    own = [str(label).removesuffix(".0") for label in list(labels.values())[number]] if labels else []
    axis = [str(value).removesuffix(".0") for value in first.tolist()]
    if sorted(own) == sorted(axis):
        return table.values[[axis.index(label) for label in own], 1:]
    if first[1] != first[0] and np.allclose(np.diff(first), first[1] - first[0], rtol=0.1, atol=0):
        raise ValueError(
            f"the first column of {path} changes in even steps, so it may be an axis and not a component; "
            "delete it, or make it a later column if it is a component"
        )
    return table.values
