"""From a file to a rank, a figure, a table and held-out scores: python real_file_to_scores.py [FILE].

The first mode must hold the samples. With no file, they are the 13 signalling proteins of Orcutt-Jahns et al.
(2021), "Multivalency enhances the specificity of Fc-cytokine fusions", as shipped with TensorLy.
"""

import sys

import numpy as np
import xarray as xr
from tensorly.datasets import load_IL2data

import tensorsmooth as ts

il2 = load_IL2data()
data = ts.io.load_tensor(sys.argv[1]) if sys.argv[1:] else xr.DataArray(il2.tensor, il2.ticks, il2.dims)
if not isinstance(data, xr.DataArray):  # xarray keeps the labels when samples are selected
    labels = getattr(data, "labels", {f"mode {mode}": range(size) for mode, size in enumerate(data.shape)})
    data = xr.DataArray(np.asarray(data), {mode: list(names) for mode, names in labels.items()})
is_held_out = np.arange(len(data)) % 5 == 0  # every fifth sample

scan = ts.scan_ranks(data[~is_held_out])
result = ts.decompose(data[~is_held_out], scan.rank)
ts.plot.component_grid(result)[0, 0].figure.savefig("components.png", dpi=150)
result.to_frame().to_csv("loadings.csv", index=False)  # each loading with its standard error

print(scan, result, "Held-out samples", sep="\n")
print(result.influence(new=data[is_held_out]).to_frame().round(3).to_string())
print("Wrote components.png and loadings.csv")
