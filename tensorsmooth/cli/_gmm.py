"""``tensorsmooth gmm``: fit a Gaussian mixture to a table of samples."""

import argparse
from pathlib import Path
from typing import Any

from tensorsmooth._base.files import require_writable
from tensorsmooth._base.names import spelt_as
from tensorsmooth.cli._figure import add_plot_option, figure_file, require_figure_target
from tensorsmooth.cli._output import print_json
from tensorsmooth.cli._tables import TABLE_FLAGS, add_table_options, table_arguments

_COLUMNS_SHOWN = 8
_FLAGS = {
    **TABLE_FLAGS,
    "covariance_type": "--covariance",
    "max_components": "--max-components",
    "max_iter": "--max-iterations",
    "max_seconds": "--max-seconds",
    "n_components": "--components",
    "order": "--order",
    "variance": "--variance",
    "covariance_type='diag'": "--covariance diag",
    "use MomentGaussianMixture(refine=True)": "leave out --no-refine",
}


def _components(text: str) -> int | str:
    if text.lower() == "auto":
        return "auto"
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number of at least 1 nor 'auto'")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a CSV or .npy table with one sample in each row")
    add(
        "--components",
        "-k",
        type=_components,
        required=True,
        metavar="K",
        help="how many, or auto to choose by BIC",
    )
    add(
        "--columns",
        help="names, numbers from 1, or ranges, such as x,y or 2-5 (default: all numeric columns)",
    )
    add(
        "--covariance",
        choices=["auto", "spherical", "diag", "tied", "full"],
        default="auto",
        help="default: auto, which chooses by BIC",
    )
    add("--variance", type=float, help="the components' variance, if known")
    add("--order", type=int, help="the order of the moment (default: the least that reaches K)")
    add("--no-refine", action="store_true", help="give the moment estimate alone, without EM")
    add(
        "--labels",
        metavar="OUT",
        help="write each row's component, counted from 0, and its probability to a CSV file",
    )
    add("--max-components", type=int, default=50, metavar="K", help="the most that auto tries (default: 50)")
    add("--max-iterations", type=int, default=1000, metavar="N", help="the most steps of EM (default: 1000)")
    add("--max-seconds", type=float, metavar="S", help="stop after this long with the best fit so far")
    add("--seed", type=int, default=0, help="default: 0")
    add_table_options(parser)
    add_plot_option(parser, "the mixture over its samples")


@spelt_as(_FLAGS)
def run(arguments: argparse.Namespace) -> int:
    from tensorsmooth._base.checks import as_count
    from tensorsmooth.gmm import MomentGaussianMixture
    from tensorsmooth.io import read_table, write_csv

    _require_targets(arguments)
    table = read_table(arguments.file, **table_arguments(arguments))
    mixture = MomentGaussianMixture(
        arguments.components,
        covariance_type=arguments.covariance,
        variance=arguments.variance,
        order=arguments.order,
        refine=not arguments.no_refine,
        max_iter=arguments.max_iterations,
        max_components=arguments.max_components,
        max_seconds=arguments.max_seconds,
        random_state=as_count(arguments.seed, "--seed", minimum=0),
    ).fit(table.values)
    if arguments.labels is not None:
        shares = mixture.predict_proba(table.values)
        rows = zip(shares.argmax(axis=1).tolist(), shares.max(axis=1).tolist(), strict=True)
        write_csv(arguments.labels, ["component", "probability"], rows)
    report = {
        "components": mixture.n_components_,
        "samples": len(table.values),
        "columns": table.columns,
        "covariance_type": mixture.covariance_type_,
        "weights": mixture.weights_,
        "means": mixture.means_,
        "covariances": mixture.covariances_,
        "log_likelihood": mixture.score(table.values),
        "bic": mixture.bic(table.values),
        "converged": mixture.converged_,
        "start": mixture.start_,
        "repairs": mixture.n_repairs_,
    }
    if arguments.json:
        print_json(report)
    else:
        print(_describe(report))
    if arguments.plot is not None:
        from tensorsmooth import plot

        with figure_file(arguments, 1) as (ax,):
            plot.mixture(mixture, table.values, names=table.columns, ax=ax)
    return 0


def _require_targets(arguments: argparse.Namespace) -> None:
    require_figure_target(arguments.plot, source=arguments.file)
    if arguments.labels is not None:
        require_writable(arguments.labels, source=arguments.file)
        if arguments.plot is not None and Path(arguments.plot).resolve() == Path(arguments.labels).resolve():
            raise ValueError("--labels and --plot name the same file; give two names")


def _describe(report: dict[str, Any]) -> str:
    from tensorsmooth._base.results import format_summary, plural

    hidden = len(report["columns"]) - _COLUMNS_SHOWN
    facts = {
        "samples": f"{report['samples']}, in {plural(len(report['columns']), 'column')}",
        "mean log-likelihood": report["log_likelihood"],
        "BIC": report["bic"],
        "start": f"{report['start']}, with {plural(report['repairs'], 'repair')}",
        "converged": "yes" if report["converged"] else "no",
    }
    title = (
        f"Mixture of {plural(report['components'], 'Gaussian')} with {report['covariance_type']} covariance"
    )
    cells = [["component", "weight", *report["columns"][:_COLUMNS_SHOWN]]]
    for index, (weight, mean) in enumerate(zip(report["weights"], report["means"], strict=True)):
        cells.append([str(index), f"{weight:.4g}", *(f"{value:.6g}" for value in mean[:_COLUMNS_SHOWN])])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  " + "  ".join(map(str.rjust, line, widths)) for line in cells]
    more = [f"  and {plural(hidden, 'more column')}; --json gives them all"] if hidden > 0 else []
    return "\n".join([format_summary(title, facts), "", "Weights and means", *lines, *more])
