"""The one refiner: damped Gauss-Newton from a model to the least-squares optimum nearest to it."""

from tensorsmooth.cp._refine.fit import Fit, Stop
from tensorsmooth.cp._refine.gauss_newton import refine
from tensorsmooth.cp._refine.stopping import LOOSE, TIGHT
from tensorsmooth.cp._refine.sweeping import settled, swept

__all__ = ["LOOSE", "TIGHT", "Fit", "Stop", "refine", "settled", "swept"]
