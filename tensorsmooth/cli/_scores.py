"""The options of ``tensorsmooth decompose`` that score and judge the samples, fitted and new."""

import argparse
from typing import TYPE_CHECKING, Any

from tensorsmooth.cli._figure import empty_figure
from tensorsmooth.cli._model_options import mode

if TYPE_CHECKING:
    from tensorsmooth.cp import Decomposition


def add_score_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the samples").add_argument
    add("--sample-mode", type=mode, default=0, metavar="MODE", help="the mode that holds them (default: 0)")
    add("--new", metavar="FILE", help="a tensor of further samples, to be scored by the fitted model")
    add("--new-sigma", metavar="FILE", help="their noise, if that of --sigma differs between the samples")
    add("--scores", metavar="OUT", help="write each sample's scores, residual and leverage to a .csv file")
    add("--plot-influence", metavar="FIGURE", help="draw each sample's residual against its leverage")


def padded(new: Any, tensor: Any, arguments: argparse.Namespace) -> Any:
    """A .tns file with no header ends at its last entry, so it may lack empty slices of the fitted tensor."""
    if not str(arguments.new).lower().endswith((".tns", ".tns.gz")) or len(new.shape) != len(tensor.shape):
        return new
    from scipy.sparse import coo_array

    from tensorsmooth.multilinear._labelled import mode_number

    free = mode_number(
        arguments.sample_mode, len(new.shape), getattr(tensor, "labels", None), "--sample-mode"
    )
    listed = coo_array(new)
    shape = [own if m == free else max(own, tensor.shape[m]) for m, own in enumerate(new.shape)]
    listed = coo_array((listed.data, listed.coords), shape=tuple(shape))
    return listed if isinstance(new, coo_array) else listed.toarray()


def score(result: "Decomposition", new: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    """Write and print what was asked for, and return what ``--json`` adds."""
    from tensorsmooth.io import load_tensor, write_csv

    if new is None and not (arguments.scores or arguments.plot_influence):
        return {}
    groups = {"fitted": result.influence(arguments.sample_mode)}
    if new is not None:
        sigma = None if arguments.new_sigma is None else load_tensor(arguments.new_sigma)
        groups["new"] = result.influence(arguments.sample_mode, new, sigma=sigma)
    tables = {group: each.to_frame() for group, each in groups.items()}
    header = ["group", "label", *tables["fitted"]]
    rows = [(group, *row) for group, table in tables.items() for row in table.itertuples()]
    if arguments.scores:
        write_csv(arguments.scores, header, rows)
    if not arguments.json:
        print(*(f"{group.capitalize()} samples. {each}" for group, each in groups.items()), sep="\n")
        print(f"Scores saved to {arguments.scores}" if arguments.scores else "Use --scores to save scores.")
    if arguments.plot_influence:
        from tensorsmooth import plot
        from tensorsmooth.plot._panels import new_panels

        with empty_figure(arguments.plot_influence, is_quiet=arguments.json) as figure:
            plot.influence(groups["fitted"], groups.get("new"), ax=new_panels(1, figure)[0])
    return {"samples": [dict(zip(header, row, strict=True)) for row in rows]}
