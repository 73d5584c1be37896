"""How robustly independent a set of vectors is: σ_min, leave-one-out distances, echelon bases,
and the condition number and uniqueness of a decomposition.
"""

from tensorsmooth.conditioning._independence import (
    Independence,
    independence,
    leave_one_out_distance,
    leave_one_out_distances,
    sigma_min,
)
from tensorsmooth.conditioning._sensitivity import condition_number
from tensorsmooth.conditioning._subspaces import EchelonBasis, echelon_basis, matrix_echelon_basis, project
from tensorsmooth.conditioning._uniqueness import Uniqueness, uniqueness

__all__ = [
    "EchelonBasis",
    "Independence",
    "Uniqueness",
    "condition_number",
    "echelon_basis",
    "independence",
    "leave_one_out_distance",
    "leave_one_out_distances",
    "matrix_echelon_basis",
    "project",
    "sigma_min",
    "uniqueness",
]
