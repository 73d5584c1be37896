"""What is fitted. Each kind of data answers the questions of `Data`, and no layer above asks which it is."""

from tensorsmooth.cp._data.base import Data
from tensorsmooth.cp._data.counts import Counts
from tensorsmooth.cp._data.dense import Dense, Uneven, Weighted
from tensorsmooth.cp._data.sparse import Sparse
from tensorsmooth.cp._data.streamed import Streamed

__all__ = ["Counts", "Data", "Dense", "Sparse", "Streamed", "Uneven", "Weighted"]
