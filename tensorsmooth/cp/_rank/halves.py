"""Split-half analysis: real components come back from disjoint halves of the data, and noise does not."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tensorsmooth._base.arrays import take
from tensorsmooth.cp._problem import Problem
from tensorsmooth.cp._refine import Fit
from tensorsmooth.cp._terms import normalised
from tensorsmooth.multilinear._flatten import other_modes
from tensorsmooth.multilinear._match import match
from tensorsmooth.multilinear._model import Model


class Halves:
    """The halves take runs of slices in turn, along the mode that has the most runs.

    A run is as long as the noise is correlated, so that the halves share none of it. The turns follow the
    Thue-Morse sequence, ABBABAAB..., so that neither a trend nor a period favours one half.
    """

    def __init__(self, problem: Problem, run_lengths: list[int]) -> None:
        data = problem.data
        self.mode = mode = int(np.argmax(np.divide(problem.shape, run_lengths)))
        turns = np.array(
            [(index // run_lengths[mode]).bit_count() % 2 for index in range(problem.shape[mode])]
        )
        others = (tuple(other for other in group if other != mode) for group in problem.ties)
        ties = tuple(sorted([(mode,), *filter(None, others)]))
        self.parts = []
        for rows in filter(len, (np.flatnonzero(turns == 0), np.flatnonzero(turns == 1))):
            half = replace(problem, data=data.part(mode, rows), ties=ties)
            self.parts += [(rows, half)] if half.data.energy else []

    def agreement(self, model: Model, refined: Callable[[Problem, Model], Fit]) -> float:
        """The least congruence between a vector fitted to one half and its partner fitted to the other."""
        if len(self.parts) < 2:
            return 0.0
        fitted = []
        for rows, half in self.parts:
            factors = [take(f, rows, 0) if mode == self.mode else f for mode, f in enumerate(model.factors)]
            fitted.append(refined(half, normalised(factors, half.ties, model.weights)).model)
        return float(match(*fitted, modes=other_modes([self.mode], len(model.factors))).congruences.min())
