"""From the resampled residual and the model's sensitivity to each component's and each loading's error."""

import math
from typing import TYPE_CHECKING

import numpy as np

from tensorsmooth.conditioning._uniqueness import mixable_pairs
from tensorsmooth.cp._resample import Spread
from tensorsmooth.multilinear._tangent import parameter_count

if TYPE_CHECKING:
    from tensorsmooth.cp._result import Decomposition

SWAMPED = 0.3
"""The angle beyond which a component says little, and a first-order estimate of its error no more."""
_BELOW_WHITE = 3.0
"""Resampled errors count as no less than the white-noise ones over this. A loading that few entries fix is
fitted too well to leave a residual."""


def component_errors(result: "Decomposition", misfit: float, spread: Spread | None = None) -> np.ndarray:
    """Scatter, shift and bias add as squares. With no `spread`, the scatter is that of white noise."""
    terms, effects = result._terms(), np.array([result._sensitivity.angles, result._sensitivity.growths])
    noise = result.noise_level * (1 + 2 / result._spare_entries)  # few entries can make the noise look small
    with np.errstate(all="ignore"):
        noise = noise * (1 if result._local_noise is None else result._local_noise)
        scatter, shift = noise * effects / terms.sizes, np.zeros_like(effects)
        if spread is not None:
            scatter = np.maximum([_angles(spread.deviations), spread.weight_errors], scatter / _BELOW_WHITE)
            shift[0] = _angles(spread.shifts)
        if result.status not in ("optimal", "overfactored") or spread is not None:
            bias = misfit * np.minimum(effects, result.condition_number)
        else:  # in files of format version 1, the misfit is spread evenly over one term's parameters
            bias = misfit * effects / math.sqrt(parameter_count(result.shape, result.ties, 1))
        errors, weight_errors = np.hypot(np.hypot(scatter, shift), bias / terms.sizes) + terms.precision
    for pair in mixable_pairs(terms):  # noise picks one of their mixtures, and makes it look determined
        errors[[pair.first, pair.second]] = math.inf
    is_determined = result.supported & (errors < math.pi / 2) & (weight_errors < SWAMPED)
    return np.where(is_determined, errors, math.pi / 2)


def loading_errors(result: "Decomposition", spread: Spread | None) -> list[np.ndarray]:
    """Each component's error, shared among its loadings in proportion to their resampled spread."""
    if spread is None:
        shapes = [np.full((size, result.rank), size**-0.5) for size in result.shape]
    else:
        shapes = [np.hypot(*pair) + 1e-150 for pair in zip(spread.deviations, spread.shifts, strict=True)]
    for mode, count in result.fixed.items():
        shapes[mode][:, :count] = 0
    return [each * (result.component_errors / _angles(shapes)) for each in shapes]


def _angles(loadings: list[np.ndarray]) -> np.ndarray:
    """From each loading's error, that of each component's least certain vector."""
    return np.max([np.linalg.norm(each, axis=0) for each in loadings], axis=0)
