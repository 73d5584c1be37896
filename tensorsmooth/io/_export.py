"""A model's weights and factors for other programs: MATLAB and spreadsheets."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth._base.files import atomic_write
from tensorsmooth.io._csv_output import write_csv
from tensorsmooth.multilinear import Model

FORMAT_VERSION = 1


def export_matlab(path: Path, model: Model, errors: list[np.ndarray] | None) -> None:
    from scipy.io import savemat

    facts = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    variables: dict[str, Any] = {
        name: fact for name, fact in facts.items() if isinstance(fact, int | float | str | np.generic)
    }
    variables |= {
        "weights": to_host(model.weights),
        "factors": _cell([to_host(factor) for factor in model.factors]),
        "format_version": FORMAT_VERSION,
    }
    if errors is not None:
        variables["loading_errors"] = _cell(errors)
    if labels := facts.get("labels"):
        variables |= {"mode_names": _cell(list(labels)), "labels": _cell([*map(_cell, labels.values())])}
    with atomic_write(path) as file:
        savemat(file, variables, oned_as="column", long_field_names=True)


def _cell(items: Sequence[Any]) -> np.ndarray:
    cell = np.empty(len(items), dtype=object)
    for position, item in enumerate(items):  # one at a time, or NumPy would stack factors of equal shape
        cell[position] = item
    return cell


def export_csv(path: Path, model: Model, errors: list[np.ndarray] | None) -> None:
    """One column for each component: its weight, then its entries mode by mode. Their errors follow."""
    labels = getattr(model, "labels", None) or {
        f"mode {mode}": range(size) for mode, size in enumerate(model.shape)
    }
    places = [("weight", ""), *((mode, label) for mode, names in labels.items() for label in names)]
    numbers = np.vstack([to_host(model.weights), *map(to_host, model.factors)])
    header = [f"component {number}" for number in range(model.rank)]
    if np.iscomplexobj(numbers):
        header = [f"{name} {part}" for name in header for part in ("real", "imaginary")]
        numbers = np.stack([numbers.real, numbers.imag], axis=-1).reshape(len(numbers), len(header))
    if errors is not None:
        header += [f"error {number}" for number in range(model.rank)]
        numbers = np.hstack([numbers, np.vstack([np.full(model.rank, np.nan), *errors])])
    rows = ([*place, *row.tolist()] for place, row in zip(places, numbers, strict=True))
    write_csv(path, ["mode", "label", *header], rows)
