"""Plan a workshop's week with a linear program, and check each kind of proof with plain arithmetic."""

import numpy as np

from tensorsmooth.lp import linprog

products = ["tables", "chairs", "shelves"]
resources = ["timber", "joinery hours", "finishing hours"]
profit = np.array([70.0, 30.0, 45.0])
needs = np.array([[8.0, 2.0, 5.0], [4.0, 3.0, 2.0], [2.0, 1.0, 2.0]])
stock = np.array([400.0, 240.0, 120.0])

# An optimum. At the prices below no product earns more than its resources are worth,
# so no plan earns more than the whole stock is worth, and this plan earns just that.
plan = linprog(-profit, needs, stock)
prices = -plan.ineqlin.marginals
print("Make", ", ".join(f"{count:.4g} {name}" for count, name in zip(plan.x, products, strict=True)))
print("Prices:", ", ".join(f"{name} {price:.4g}" for price, name in zip(prices, resources, strict=True)))
print(f"Profit {-plan.fun:.6g}; the stock is worth {prices @ stock:.6g}")
assert (prices @ needs >= profit - 1e-9).all()
assert np.isclose(prices @ stock, -plan.fun)

# An order that cannot be met. The weights name the resources that are short.
order = np.array([30.0, 20.0, 30.0])
refusal = linprog(-profit, needs, stock, bounds=[(count, None) for count in order])
weights = refusal.farkas.ineqlin
print(f"\n{refusal.message}")
print("Short of:", ", ".join(name for name, weight in zip(resources, weights, strict=True) if weight))
print(f"Weighted, the order needs {weights @ needs @ order:.4g} and the stock gives {weights @ stock:.4g}")
assert weights @ needs @ order > weights @ stock

# A modelling mistake: chairs that need nothing. The ray points at them.
faulty = needs * [1, 0, 1]
mistake = linprog(-profit, faulty, stock)
direction = mistake.ray.direction
print(f"\n{mistake.message}")
print("Without limit:", ", ".join(name for name, rate in zip(products, direction, strict=True) if rate))
assert (faulty @ direction <= 0).all()
assert profit @ direction > 0
