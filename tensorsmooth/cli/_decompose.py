"""``tensorsmooth decompose``: find the rank and the components of a tensor in a file."""

import argparse
import itertools
import os
import warnings
from functools import partial
from typing import TYPE_CHECKING, Any

from tensorsmooth._base.names import spelt_as
from tensorsmooth.cli._figure import add_plot_option, empty_figure, figure_file, require_figure_target
from tensorsmooth.cli._model_options import add_model_options, model_arguments, model_flags
from tensorsmooth.cli._output import print_json
from tensorsmooth.cli._scores import add_score_options, padded, score
from tensorsmooth.cli._tables import TABLE_FLAGS, add_table_options, table_arguments

if TYPE_CHECKING:
    from tensorsmooth.cp import Decomposition, RankScan

_QUICK_RANK, _QUICK_LOADINGS = 200, 10**6
_TRUST = ("unique", "condition_number", "component_errors", "swamped")
_FLAGS = {
    **TABLE_FLAGS,
    "init": "--init",
    "max_seconds": "--max-seconds",
    "the argument sigma": "--new-sigma",
    "rank=3": "--rank 3",
    "rank='cv'": "--rank cv",
    "scan_ranks": "--scan",
    "read `unique`": "use --trust",
    "read `component_errors` or `condition_number`": "use --trust",
    "`supported` on the result": '"supported" in the output of --json',
    "rank": "--rank",
    "variable": "--variable",
}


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
    add(
        "--sparse",
        action=argparse.BooleanOptionalAction,
        help="keep the tensor sparse, or make it dense (default: sparse if a large file lists few entries)",
    )
    add("--max-seconds", type=float, metavar="S", help="stop after this long, with the best model so far")
    add(
        "--trust",
        action="store_true",
        help=f"check uniqueness and errors above rank {_QUICK_RANK} or a million loadings too (slow)",
    )
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--out", metavar="OUT", help="save the result as .npz, or export it as .mat or .csv")
    add(
        "--errors",
        action=argparse.BooleanOptionalAction,
        help="put each loading's error in a .mat or .csv export (default: unless they would need --trust)",
    )
    add_table_options(parser)
    add_plot_option(parser, "the components, their errors and the evidence for the rank")
    add("--plot-components", metavar="FIGURE", help="draw one row per component and one column per mode")
    add_model_options(parser)
    add_score_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with spelt_as(_FLAGS | model_flags(arguments)):
        _require_targets(arguments)
        tensor, new = (_read(path, arguments) for path in (arguments.file, arguments.new))
        new = padded(new, tensor, arguments)
        result = _fit(tensor, arguments)
        return _report_scan(result, arguments) if arguments.scan else _report_fit(result, new, arguments)


def _report_fit(result: "Decomposition", new: Any, arguments: argparse.Namespace) -> int:
    from tensorsmooth.io import save

    is_quick = result.rank <= _QUICK_RANK and sum(result.shape) * result.rank <= _QUICK_LOADINGS
    is_trusted = arguments.trust or is_quick
    if arguments.out is not None:
        save(arguments.out, result, errors=is_trusted if arguments.errors is None else arguments.errors)
    # Computing the trust figures for the report also puts them in the summary.
    facts = report(result, trust=is_trusted)
    if not arguments.json:
        print(result.summary())
        print(f"Saved to {arguments.out}" if arguments.out else "Use --out to save the factors.")
    facts |= score(result, new, arguments)
    if arguments.json:
        print_json(facts)
    if arguments.plot is not None:
        _draw(result, arguments)
    if arguments.plot_components is not None:
        from tensorsmooth.plot._grid import MOST_ROWS, component_grid

        if result.rank > MOST_ROWS:
            warnings.warn(f"--plot-components shows only the first {MOST_ROWS} components", stacklevel=1)
        with empty_figure(arguments.plot_components, is_quiet=arguments.json) as figure:
            component_grid(result, select=range(min(result.rank, MOST_ROWS)), errors=is_trusted, axes=figure)
    return 0


def _report_scan(scan: "RankScan", arguments: argparse.Namespace) -> int:
    from tensorsmooth.io import save

    if arguments.out is not None:
        save(arguments.out, scan)
    if arguments.json:
        print_json({**scan._columns(), "chosen": scan.rank, "reason": scan.reason})
    else:
        print(scan.summary())
    if arguments.plot is not None:
        from tensorsmooth import plot

        with figure_file(arguments, 4) as axes:
            plot.rank_evidence(scan, axes=axes)
    return 0


def _require_targets(arguments: argparse.Namespace) -> None:
    """Refuse what cannot be written or does not go together, before the work starts."""
    from tensorsmooth._base.files import require_writable
    from tensorsmooth.io._results import result_format

    figures = {name: getattr(arguments, name) for name in ("plot", "plot_components", "plot_influence")}
    for name, path in figures.items():
        require_figure_target(path, flag=f"--{name.replace('_', '-')}")
    targets = list(filter(None, (arguments.out, arguments.scores, *figures.values())))
    sources = filter(
        None,
        (
            arguments.file,
            arguments.new,
            arguments.sigma,
            arguments.new_sigma,
            *dict(arguments.fixed).values(),
        ),
    )
    for source, target in itertools.product(sources, targets):
        require_writable(target, source=source)
    if len({os.path.realpath(target) for target in targets}) < len(targets):
        raise ValueError("two outputs name the same file; give each its own")
    if arguments.scores and not arguments.scores.lower().endswith(".csv"):
        raise ValueError(f"--scores is {arguments.scores!r}; end the name in .csv")
    suffix = arguments.out and result_format(arguments.out)
    if arguments.scan and (arguments.init or arguments.rank == "cv"):
        raise ValueError(
            "--scan makes its own starts and compares ranks itself; leave out --init and --rank cv"
        )
    for name in ("fixed", "new", "scores", "plot_components", "plot_influence") * arguments.scan:
        if getattr(arguments, name):
            raise ValueError(f"--scan fits no final model; leave out --{name.replace('_', '-')}")
    if arguments.scan and suffix not in (None, ".npz"):
        raise ValueError("a scan has no factors to export; end --out in .npz, or use --json for its table")


def _read(path: str | None, arguments: argparse.Namespace) -> Any:
    from tensorsmooth.io import load_tensor

    options = {"variable": arguments.variable, "sparse": arguments.sparse, **table_arguments(arguments)}
    return None if path is None else load_tensor(path, **options)


def _fit(tensor: Any, arguments: argparse.Namespace) -> Any:
    from tensorsmooth._base.checks import as_count
    from tensorsmooth.cp import decompose, scan_ranks
    from tensorsmooth.io import load
    from tensorsmooth.multilinear._labelled import mode_number

    mode_number(arguments.sample_mode, len(tensor.shape), getattr(tensor, "labels", None), "--sample-mode")
    fit: Any = (
        scan_ranks if arguments.scan else partial(decompose, init=arguments.init and load(arguments.init))
    )
    seed = as_count(arguments.seed, "--seed", minimum=0)
    return fit(
        tensor,
        arguments.rank,
        **model_arguments(arguments, tensor),
        max_seconds=arguments.max_seconds,
        rng=seed,
    )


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
        "loss": result.loss,
        "dispersion": result.dispersion,
        "outliers": None if result.outliers is None else list(zip(*result.outliers.nonzero(), strict=True)),
        "modes": result.labels and list(result.labels),
    }
