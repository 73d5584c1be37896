"""The smoothing model, planted tensors, and Monte Carlo estimators."""

from tensorsmooth._base.statistics import Estimate
from tensorsmooth.smoothing._distribution import Distribution, SmoothedSigmaMin
from tensorsmooth.smoothing._model import base_points, smooth
from tensorsmooth.smoothing._monte_carlo import smoothed_projection, smoothed_sigma_min
from tensorsmooth.smoothing._planted import Planted, planted
from tensorsmooth.smoothing._sweep import SigmaMinSweep, sweep_sigma_min

__all__ = [
    "Distribution",
    "Estimate",
    "Planted",
    "SigmaMinSweep",
    "SmoothedSigmaMin",
    "base_points",
    "planted",
    "smooth",
    "smoothed_projection",
    "smoothed_sigma_min",
    "sweep_sigma_min",
]
