"""How robustly independent a set of vectors is: σ_min, leave-one-out distances and echelon bases."""

from tensorsmooth.conditioning._independence import (
    Independence,
    independence,
    leave_one_out_distance,
    leave_one_out_distances,
    sigma_min,
)
from tensorsmooth.conditioning._subspaces import EchelonBasis, echelon_basis, matrix_echelon_basis, project

__all__ = [
    "EchelonBasis",
    "Independence",
    "echelon_basis",
    "independence",
    "leave_one_out_distance",
    "leave_one_out_distances",
    "matrix_echelon_basis",
    "project",
    "sigma_min",
]
