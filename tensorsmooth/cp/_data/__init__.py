"""What is fitted. Each kind of data answers the questions of `Data`, and no layer above asks which it is."""

from tensorsmooth.cp._data.base import Data
from tensorsmooth.cp._data.kinds import Dense, Streamed, Weighted

__all__ = ["Data", "Dense", "Streamed", "Weighted"]
