"""A decomposition's loadings and their errors, as a pandas table or an xarray dataset."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.arrays import to_host

if TYPE_CHECKING:
    from tensorsmooth.cp._result import Decomposition


def mode_labels(result: "Decomposition") -> dict[str, Sequence[Any]]:
    """The result's labels, or else numbers."""
    numbers = {f"mode {mode}": range(size) for mode, size in enumerate(result.shape)}
    return {**result.labels} if result.labels else {**numbers}


def to_frame(result: "Decomposition") -> Any:
    import pandas as pd

    modes, rank = mode_labels(result), result.rank
    labels = np.array([label for own in modes.values() for label in own], dtype=object)
    components = np.tile(np.arange(rank), len(labels))
    return pd.DataFrame(
        {
            "mode": np.repeat(list(modes), rank * np.array(result.shape)),
            "label": np.repeat(labels, rank),
            "component": components,
            "loading": np.vstack(list(map(to_host, result.factors))).ravel(),
            "error": np.vstack(result.loading_errors).ravel(),
            "weight": to_host(result.weights)[components],
            "swamped": result.swamped[components],
        }
    )


def to_xarray(result: "Decomposition") -> Any:
    import xarray

    modes, axis = mode_labels(result), "component"
    while axis in modes:
        axis += "_"
    variables: dict[str, Any] = {
        "weights": (axis, to_host(result.weights)),
        "component_errors": (axis, result.component_errors),
        "swamped": (axis, result.swamped),
    }
    for mode, factor, errors in zip(modes, result.factors, result.loading_errors, strict=True):
        variables |= {
            f"{mode}_loadings": ((mode, axis), to_host(factor)),
            f"{mode}_errors": ((mode, axis), errors),
        }
    coordinates = {mode: list(labels) for mode, labels in modes.items()} | {axis: list(range(result.rank))}
    facts = {"status": result.status, "loss": result.loss, "explained": result.explained}
    return xarray.Dataset(variables, coordinates, facts)
