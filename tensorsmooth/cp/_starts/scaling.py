"""Tensor scaling: coordinates in which every mode is white at once, and the way back from them.

A change of basis in each mode keeps a tensor's rank. In these coordinates nearly parallel components are
as far apart as random ones (Bürgisser and others, arXiv 1804.04739).
"""

import numpy as np

from tensorsmooth._base.arrays import Array, adjoint, conj, namespace, to_host
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.linalg import norm
from tensorsmooth.cp._data.compress import Frame, leading_directions
from tensorsmooth.cp._refine.damping import LEAST_DAMPING
from tensorsmooth.cp._sweeps import Sweeper
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._contract import mode_product
from tensorsmooth.multilinear._flatten import Groups
from tensorsmooth.multilinear._model import Model, compose
from tensorsmooth.multilinear._symmetry import tie_of_mode

_ROUNDS = 8
"""Smoothed tensors take five at most. Some tensors cannot be scaled at all."""
_WHITE = 4.0
"""The last round is one that finds no eigenvalue above this multiple of its mode's median."""
_FLOOR = 0.1
"""Eigenvalues are raised by this share of the median, so that directions of pure noise stay weak."""
_HALFWAY = 0.6
"""`unscaled` works in coordinates scaled by this power. At 0.5 it can diverge, and at 0.7 it is slower."""
_RELAXATION = 1.5
"""Over-relaxation, which saves a third of its sweeps."""
_SWEEPS = 1000


def scaled(tensor: Array, rank: int, ties: Groups) -> Frame:
    """The tensor at norm 1 with a flat spectrum in every mode, each cut to `rank` directions.

    Whitening one mode changes the Gram matrices of the others, so it is repeated.
    """
    xp, tie_of = namespace(tensor), tie_of_mode(ties)
    frame = Frame.of(tensor)
    for done in range(_ROUNDS * max(map(len, ties))):
        white, maps, whitenings, spread = frame.tensor, [], {}, 0.0
        frame = frame._replace(tensor=None)
        for mode in range(tensor.ndim):  # each product moves the first axis to the end, so nothing is copied
            matrix = xp.reshape(white, (white.shape[0], -1))
            if tie_of[mode] not in whitenings:
                basis, squares = leading_directions(matrix, rank)
                top, median = float(squares[0]), float(squares[squares.shape[0] // 2])
                floor = _FLOOR * median + 1e-13 * top  # a Gram matrix resolves no more
                # Tied modes all take the same change of basis, so each takes only its share.
                lengths = ((squares + floor) / (top + floor)) ** (0.5 / len(ties[tie_of[mode]]))
                spread = max(spread, top / (median + floor))
                whitenings[tie_of[mode]] = conj(basis / lengths), basis * lengths
            there, back = whitenings[tie_of[mode]]
            white = xp.reshape(matrix.mT @ there, (*white.shape[1:], -1))
            maps.append(back)
        del matrix
        size = norm(white)
        if (
            size < 1e-8 * norm(tensor) and not done
        ):  # tied modes can lead in directions that hold nothing together
            return Frame.of(tensor)
        white /= size
        frame = frame.then(Frame(white, [back * size ** (1 / tensor.ndim) for back in maps]))
        if spread < _WHITE:
            break
    return frame


def unscaled(
    tensor: Array, frame: Frame, model: Model, ties: Groups, tolerance: float, budget: Budget
) -> Model:
    """From the least-squares fit in a `scaled` frame of a noisy tensor, to that of the tensor itself.

    Seen from the frame, the tensor's own loss weighs some entries thousands of times more than others, and
    Gauss-Newton creeps. The alternating direction method of multipliers splits it into two easy halves: an
    unweighted sweep, and a weighted average of each entry (Boyd and others, Found. Trends ML 3, 2011, §3.1).
    It ends when the two differ by less than `tolerance` of the residual.
    """
    xp = namespace(tensor)
    factors, maps, stiffness = [], [], []
    for mode, (back, factor) in enumerate(zip(frame.maps, frame.lifted(model).factors, strict=True)):
        basis, lengths, _ = xp.linalg.svd(back, full_matrices=False)
        lengths = (lengths / float(np.median(to_host(lengths)))) ** _HALFWAY
        tensor = mode_product(tensor, adjoint(basis / lengths), mode)
        factors.append(adjoint(basis / lengths) @ factor)
        maps.append(basis * lengths)
        stiffness.append(lengths[:, None] ** 2)
    slack = 1 / (1 + compose(stiffness))
    target, multipliers, agreed = 1 * tensor, xp.zeros_like(tensor), xp.zeros_like(tensor)
    sweeper = Sweeper(target, factors, ridge=LEAST_DAMPING * model.rank)
    for _ in budget.steps(_SWEEPS, "undoing the scaling"):
        sweeper.sweep()
        step = compose(sweeper.scaled_factors) - tensor - agreed  # `agreed` is the average less the tensor
        multipliers += agreed + _RELAXATION * step
        agreed = multipliers * slack
        multipliers -= agreed
        target[...] = tensor + agreed - multipliers
        if norm(step) < tolerance * norm(agreed):
            break
    return normalised([back @ f for back, f in zip(maps, sweeper.scaled_factors, strict=True)], ties)
