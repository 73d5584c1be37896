from ._estimator import MomentGaussianMixture
from ._experiments import error_sweep, recovery_error, smoothed_means
from ._mixture import population_moment, sample
from ._moments.cumulant import cumulant
from ._moments.estimate import MomentEstimate
from ._moments.packed import PackedMoment, hermite_moment, moment
from ._moments.recover import from_moments

__all__ = [
    "MomentEstimate",
    "MomentGaussianMixture",
    "PackedMoment",
    "cumulant",
    "error_sweep",
    "from_moments",
    "hermite_moment",
    "moment",
    "population_moment",
    "recovery_error",
    "sample",
    "smoothed_means",
]
