"""A Gaussian mixture over its samples."""

import itertools
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorsmooth._base.arrays import to_host
from tensorsmooth._base.checks import as_floating
from tensorsmooth.plot._panels import PALETTE, shortened
from tensorsmooth.plot._style import INK, MUTED, legend_below, literal, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 5000
_MOST_NUMBERED = 40
_DEVIATIONS = 2


def mixture(
    model: Any,
    samples: Any = None,
    *,
    columns: Sequence[int | str] | None = None,
    names: Sequence[str] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each component's ellipse at two standard deviations, or in one dimension its density.

    Parameters
    ----------
    model
        A fitted `gmm.MomentGaussianMixture` or scikit-learn `GaussianMixture`, or a `gmm.MomentEstimate`.
    samples
        Of shape (n, d). At most 5000 rows are drawn, chosen with a fixed seed.
    columns
        One or two columns, by name or by number from 0. By default, above two dimensions, the figure
        shows the plane in which the means spread most, with each column in units of its deviation
        within the components.
    names
        The columns' names; by default, those of a data frame.

    Examples
    --------
    >>> from tensorsmooth import gmm
    >>> samples = gmm.sample([0.3, 0.7], [[0, 0], [6, 6]], 1000, rng=0)
    >>> len(mixture(gmm.from_moments(samples, 2), samples).patches)
    2
    """
    weights, means, covariances = _parameters(model)
    dimension = means.shape[1]
    if names is None:
        names = getattr(samples, "columns", getattr(model, "feature_names_in_", None))
    names = [f"column {j}" for j in range(dimension)] if names is None else [str(name) for name in names]
    if len(names) != dimension:
        raise ValueError(f"{len(names)} columns are named, but the mixture has {dimension}; name each once")
    points = np.empty((0, dimension)) if samples is None else _some_rows(samples, dimension)
    if columns is None and dimension > 2:
        origin, labels = weights @ means, ["first direction of the means", "second direction of the means"]
        basis = _widest_plane(weights, means - origin, covariances)
    else:
        chosen = _column_numbers(range(dimension) if columns is None else columns, names)
        origin, labels = np.zeros(dimension), [literal(shortened(names[j], 40)) for j in chosen]
        basis = np.equal.outer(np.arange(dimension), chosen).astype(float)
    spreads = basis.T @ (covariances @ basis if covariances.ndim == 3 else covariances[..., None] * basis)
    ax = styled_axes(ax)
    draw = _draw_densities if len(labels) == 1 else _draw_ellipses
    keys = draw(ax, weights, (means - origin) @ basis, spreads, (points - origin) @ basis)
    ax.set(xlabel=labels[0], ylabel=[*labels, "density"][1])
    legend_below(ax, list(keys.values()), list(keys), columns=3)
    return ax


def _parameters(model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, means, and covariances of shape (k, d) if they are diagonal and otherwise (k, d, d)."""
    if hasattr(model, "covariances_"):
        weights, means, covariances, kind = (
            model.weights_,
            model.means_,
            model.covariances_,
            getattr(model, "covariance_type_", model.covariance_type),
        )
    elif hasattr(model, "variances"):
        weights, means, covariances, kind = model.weights, model.means, model.variances, model.covariance_type
    else:
        raise TypeError(
            f"model is a {type(model).__name__} with no fitted covariances; "
            "give a mixture after its fit, or the result of from_moments"
        )
    shape = (*means.shape, means.shape[1]) if kind in ("tied", "full") else means.shape
    return (
        weights,
        means,
        np.broadcast_to(covariances[:, None] if kind == "spherical" else covariances, shape),
    )


def _some_rows(samples: Any, dimension: int) -> np.ndarray:
    rows = as_floating(samples, "samples")
    if rows.ndim != 2 or rows.shape[1] != dimension:
        raise ValueError(
            f"samples has shape {tuple(rows.shape)}; give rows of the mixture's {dimension} columns"
        )
    if rows.shape[0] > _MOST_POINTS:
        rows = rows[np.sort(np.random.default_rng(0).choice(rows.shape[0], _MOST_POINTS, replace=False))]
    return to_host(rows)


def _column_numbers(columns: Any, names: list[str]) -> list[int]:
    given: list[Any] = [columns] if isinstance(columns, str | Integral) else list(columns)
    numbers = [names.index(column) if column in names else column for column in given]
    if len(numbers) not in (1, 2) or not all(number in range(len(names)) for number in numbers):
        raise ValueError(
            f"columns is {columns!r}; give one or two names, or numbers from 0 to {len(names) - 1}"
        )
    return [int(number) for number in numbers]


def _widest_plane(weights: np.ndarray, centred: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    variances = weights @ (covariances if covariances.ndim == 2 else np.diagonal(covariances, 0, 1, 2))
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    # Two tiny extra rows keep the plane well defined when the means lie on a line.
    spread = np.vstack([np.sqrt(weights)[:, None] * centred / scales, 1e-6 * np.eye(2, len(scales))])
    return (np.linalg.svd(spread, full_matrices=False).Vh[:2] / scales).T


def _draw_ellipses(
    ax: "Axes", weights: np.ndarray, means: np.ndarray, spreads: np.ndarray, points: np.ndarray
) -> dict[str, Any]:
    from matplotlib.colors import to_rgba
    from matplotlib.lines import Line2D
    from matplotlib.patches import Polygon
    from matplotlib.patheffects import withStroke

    keys: dict[str, Any] = {}
    if len(points):
        size = np.clip(6000 / len(points), 2.5, 12)
        ax.scatter(points[:, 0], points[:, 1], size, MUTED, alpha=0.45, linewidths=0, rasterized=True)
        keys["samples"] = Line2D([], [], color=MUTED, marker=".", linestyle="none")
    angles = np.linspace(0, 2 * np.pi, 120)
    circle, halo = np.array([np.cos(angles), np.sin(angles)]), [withStroke(linewidth=2.5, foreground="white")]
    for number, (mean, spread, colour) in enumerate(zip(means, spreads, itertools.cycle(PALETTE))):
        variances, directions = np.linalg.eigh(spread)
        outline = mean + _DEVIATIONS * (directions * np.sqrt(variances.clip(0)) @ circle).T
        ax.add_patch(Polygon(outline, edgecolor=colour, facecolor=to_rgba(colour, 0.12), linewidth=1.5))
        if len(weights) <= _MOST_NUMBERED:
            style: dict[str, Any] = {
                "ha": "center",
                "va": "center",
                "fontsize": "small",
                "fontweight": "bold",
            }
            ax.text(mean[0], mean[1], str(number), color=colour, path_effects=halo, **style)
    if np.allclose(spreads / np.trace(spreads, axis1=1, axis2=2)[:, None, None], np.eye(2) / 2):
        ax.set_aspect("equal", adjustable="datalim")  # circles stay circles
    ax.autoscale_view()
    return keys | {f"{_DEVIATIONS} standard deviations": ax.patches[-len(weights)]}


def _draw_densities(
    ax: "Axes", weights: np.ndarray, means: np.ndarray, spreads: np.ndarray, points: np.ndarray
) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    if len(points):
        bins = int(np.clip(np.sqrt(len(points)), 10, 60))
        heights, edges = np.histogram(points, bins, density=True)
        keys["samples"] = ax.stairs(heights, edges, fill=True, color=MUTED, alpha=0.3)
    deviations = np.sqrt(spreads[:, 0])
    grid = np.sort(means + deviations * np.linspace(-4, 4, 161), axis=None)
    densities = weights[:, None] * np.exp(-(((grid - means) / deviations) ** 2) / 2)
    densities /= deviations * np.sqrt(2 * np.pi)
    for number, (density, colour) in enumerate(zip(densities, itertools.cycle(PALETTE))):
        (line,) = ax.plot(grid, density, color=colour, linewidth=1.3)
        if len(weights) <= len(PALETTE):
            keys[f"{number}: weight {weights[number]:.2g}"] = line
    (keys["mixture"],) = ax.plot(grid, densities.sum(axis=0), color=INK, linestyle="--", linewidth=1.3)
    return keys
