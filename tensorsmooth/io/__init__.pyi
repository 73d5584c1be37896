from ._csv_output import write_csv
from ._mps import read_mps
from ._samples import Table, read_table

__all__ = ["Table", "read_mps", "read_table", "write_csv"]
