"""Figures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from tensorsmooth.plot._claim import claim_chart
from tensorsmooth.plot._components import component_errors, components, decomposition, weights
from tensorsmooth.plot._experiments import error_sweep, sigma_min_distribution, sigma_min_sweep
from tensorsmooth.plot._grid import component_grid
from tensorsmooth.plot._influence import influence
from tensorsmooth.plot._mixture import mixture
from tensorsmooth.plot._phases import recovery_diagram, sigma_min_diagram
from tensorsmooth.plot._programs import largest_entries, perceptron_path, update_counts
from tensorsmooth.plot._rank import rank_evidence, rank_scan, singular_values

__all__ = [
    "claim_chart",
    "component_errors",
    "component_grid",
    "components",
    "decomposition",
    "error_sweep",
    "influence",
    "largest_entries",
    "mixture",
    "perceptron_path",
    "rank_evidence",
    "rank_scan",
    "recovery_diagram",
    "sigma_min_diagram",
    "sigma_min_distribution",
    "sigma_min_sweep",
    "singular_values",
    "update_counts",
    "weights",
]
