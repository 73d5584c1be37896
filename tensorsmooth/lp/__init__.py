"""The perceptron of Blum and Dunagan, and solvers for cones and linear programs that prove their answers."""

from tensorsmooth.lp._cone import ConeResult, solve_cone
from tensorsmooth.lp._levels import LevelResult, LevelSearch, reach_level, search_levels
from tensorsmooth.lp._linprog import linprog
from tensorsmooth.lp._margins import block_novikoff_bound, row_margins, smoothed_update_bound, wiggle_room
from tensorsmooth.lp._model import NormalForm, level_cone, normal_form, perturb
from tensorsmooth.lp._perceptron import PerceptronResult, PerceptronTrace, perceptron
from tensorsmooth.lp._solution import Farkas, LinprogResult, Ray, Sensitivity

__all__ = [
    "ConeResult",
    "Farkas",
    "LevelResult",
    "LevelSearch",
    "LinprogResult",
    "NormalForm",
    "PerceptronResult",
    "PerceptronTrace",
    "Ray",
    "Sensitivity",
    "block_novikoff_bound",
    "level_cone",
    "linprog",
    "normal_form",
    "perceptron",
    "perturb",
    "reach_level",
    "row_margins",
    "search_levels",
    "smoothed_update_bound",
    "solve_cone",
    "wiggle_room",
]
