"""Levenberg-Marquardt damping, adjusted by the gain ratio (Nielsen, IMM-REP-1999-05)."""

import math
from dataclasses import dataclass

from tensorsmooth._base.arrays import Array

LEAST_DAMPING = 1e-14
"""Keeps a singular normal matrix invertible in double precision."""


@dataclass
class Damping:
    """A term's damping is `multiple` times |residual| / |weight|, the curvature that Gauss-Newton omits."""

    multiple: float = 0.03
    rejections: int = 0
    """Steps that failed since the last that did not."""

    def of_terms(self, loss: float, weights: Array) -> Array:
        return self.multiple * math.sqrt(loss) / abs(weights) + LEAST_DAMPING

    def update(self, gain_ratio: float, is_linear: bool) -> None:
        """`gain_ratio` is the fall in the loss over the fall that the linear model promised."""
        if gain_ratio > 0:
            self.multiple *= max(0.1 if is_linear else 0.25, 1 - (2 * min(gain_ratio, 1) - 1) ** 3)
            self.rejections = 0
        else:
            self.rejections += 1
            self.multiple = max(self.multiple, 1e-4) * 2 ** (self.rejections + 1)

    def relax(self, share: float) -> bool:
        """Lower the damping and say so, if its `share` of the promised fall shows that it cut the step."""
        if self.rejections or self.multiple < 1e-9 or share <= 0.2:
            return False
        self.multiple /= 100
        return True
