"""From a table of measurements to a figure: how eight kinds of immune cell respond to variants of IL-2.

Data: Orcutt-Jahns, Emmel, Snyder, Posner, Carlson and Meyer (2021), "Multivalency enhances the specificity
of Fc-cytokine fusions", as shipped with TensorLy.
"""

import tempfile
from pathlib import Path

import pandas as pd
from tensorly.datasets import load_IL2data

import tensorsmooth as ts

# The table as a laboratory would keep it: one row for each measurement, and none for those not made.
data = load_IL2data()
index = pd.MultiIndex.from_product(data.ticks, names=["ligand", "time", "dose", "cell"])
table = pd.Series(data.tensor.ravel(), index, name="response").dropna()

with tempfile.TemporaryDirectory() as folder:
    table.to_csv(Path(folder, "il2.csv"))
    tensor = ts.io.load_tensor(Path(folder, "il2.csv"))
print(tensor)

result = ts.decompose(tensor, 2, nonnegative=True)
print(result)
assert result.explained > 0.89

# The table's labels reach the figure and the export. Two components leave a residual with a pattern, so
# they summarise the data and need not be its causes. The bars show what noise alone could change.
axes = ts.plot.decomposition(result, errors=result.noise_errors)
axes[0].figure.savefig("il2.png", dpi=150)
ts.io.save("il2_components.csv", result)
print("Wrote il2.png and il2_components.csv")
