"""Objects of the Tensor Toolbox and PLS_Toolbox, each presented as the one array that it stands for."""

from functools import partial
from pathlib import Path

import numpy as np

from tensorsmooth.io._dense import as_whole_numbers, from_coordinates, from_factors
from tensorsmooth.io._stored import Stored

# Their fields hold tensors too (a Tucker core, say), but not the one that the object stands for.
_COMPOSITE = ("ttensor", "sumtensor")


def fold_object(path: Path, matlab_class: str, fields: dict[str, Stored]) -> dict[str, Stored]:
    """The arrays inside one struct or object, keyed by what follows its name: ``".field"``, or ``""``."""
    if matlab_class in ("tensor", "dataset") and ".data" in fields:
        return {"": fields[".data"]}
    if matlab_class == "sptensor" and ".size" in fields:
        shape = tuple(as_whole_numbers(path, fields[".size"].read().ravel(), "a size").tolist())
        return {"": Stored(shape, partial(_read_sparse, path, fields, shape))}
    if matlab_class == "ktensor" and ".lambda" in fields:
        factors = [array for name, array in fields.items() if name.startswith(".u{")]
        shape = tuple(factor.shape[0] for factor in factors)
        return {"": Stored(shape, partial(_read_factored, path, fields[".lambda"], factors))}
    return {} if matlab_class in _COMPOSITE else fields


def _read_sparse(path: Path, fields: dict[str, Stored], shape: tuple[int, ...]) -> np.ndarray:
    subscripts, values = (
        fields[name].read() if name in fields else np.empty(0) for name in (".subs", ".vals")
    )
    if subscripts.size != values.size * len(shape):
        raise ValueError(f"{path} holds an sptensor whose subs and vals do not match; save it again")
    indices = as_whole_numbers(path, subscripts.reshape(values.size, len(shape)), "an index")
    return from_coordinates(path, indices, values.ravel(), shape, 1)


def _read_factored(path: Path, weights: Stored, factors: list[Stored]) -> np.ndarray:
    return from_factors(path, weights.read().ravel() * 1.0, [factor.read() * 1.0 for factor in factors])
