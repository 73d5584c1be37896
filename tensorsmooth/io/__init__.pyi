from ._csv_output import write_csv
from ._mps import LinearProgram, read_mps
from ._results import load, save
from ._samples import Table, read_table
from ._tensors import load_tensor

__all__ = ["LinearProgram", "Table", "load", "load_tensor", "read_mps", "read_table", "save", "write_csv"]
