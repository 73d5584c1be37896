from . import conditioning, cp, gmm, io, lp, multilinear, plot, smoothing, theorems
from .conditioning import leave_one_out_distance, leave_one_out_distances, sigma_min
from .cp import Decomposition, decompose, diagnose, jennrich, scan_ranks
from .multilinear import LabelledTensor, Model, flatten, khatri_rao, match, unflatten
from .smoothing import base_points, planted, smooth, smoothed_sigma_min

__all__ = [
    "Decomposition",
    "LabelledTensor",
    "Model",
    "base_points",
    "conditioning",
    "cp",
    "decompose",
    "diagnose",
    "flatten",
    "gmm",
    "io",
    "jennrich",
    "khatri_rao",
    "leave_one_out_distance",
    "leave_one_out_distances",
    "lp",
    "match",
    "multilinear",
    "planted",
    "plot",
    "scan_ranks",
    "sigma_min",
    "smooth",
    "smoothed_sigma_min",
    "smoothing",
    "theorems",
    "unflatten",
]
