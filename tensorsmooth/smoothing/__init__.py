"""The smoothing model, planted tensors, and Monte Carlo estimators."""

from tensorsmooth.smoothing._model import base_points, smooth
from tensorsmooth.smoothing._planted import Planted, planted

__all__ = ["Planted", "base_points", "planted", "smooth"]
