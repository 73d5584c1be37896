"""Figures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from tensorsmooth.plot._claim import claim_chart
from tensorsmooth.plot._phases import recovery_diagram, sigma_min_diagram

__all__ = ["claim_chart", "recovery_diagram", "sigma_min_diagram"]
