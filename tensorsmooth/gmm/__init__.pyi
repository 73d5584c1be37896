from ._mixture import population_moment, sample
from ._moments import PackedMoment, hermite_moment, moment

__all__ = ["PackedMoment", "hermite_moment", "moment", "population_moment", "sample"]
