"""What is fitted. Each kind of data answers the questions of `Data`, and no layer above asks which it is."""

from tensorsmooth.cp._data.base import Data
from tensorsmooth.cp._data.counts import Counts
from tensorsmooth.cp._data.kinds import Dense, Streamed, Uneven, Weighted
from tensorsmooth.cp._data.sparse import Sparse

__all__ = ["Counts", "Data", "Dense", "Sparse", "Streamed", "Uneven", "Weighted"]
