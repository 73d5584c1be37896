"""The facts on convex bodies that the margin lemmas rest on."""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial import ConvexHull
from scipy.special import chdtr, erf, ndtr

from tensorsmooth.theorems._chart import Curve, chart
from tensorsmooth.theorems._check import at_most, control, equal, printed
from tensorsmooth.theorems._claim import Findings, claim
from tensorsmooth.theorems._estimates import exponent, largest_ratio
from tensorsmooth.theorems._families._common import ROUNDING, Counts, Rng


def _centroid(hull: ConvexHull) -> np.ndarray:
    """The exact centroid, as the weighted mean over the simplices that join an inner point to each facet."""
    inner, facets = hull.points.mean(axis=0), hull.points[hull.simplices]
    volumes = np.abs(np.linalg.det(facets - inner))
    return np.average((facets.sum(axis=1) + inner) / (hull.ndim + 1), axis=0, weights=volumes)


def _lopsidedness(points: np.ndarray, centre: Callable[[ConvexHull], np.ndarray] = _centroid) -> float:
    """The largest ratio of the body's reach on the two sides of a centre, along a facet's normal."""
    hull = ConvexHull(points)
    heights = (points - centre(hull)) @ hull.equations[:, :-1].T
    return float((-heights.min(axis=0) / heights.max(axis=0)).max())


@claim(
    "centroid-ratio",
    source="Blum and Dunagan, Theorems 4.1 and B.1",
    statement="In any direction, a bounded convex body in d dimensions reaches at most d times as far from "
    "its centroid on one side as on the other.",
    quick={"dimensions": (2, 3, 4), "trials": 30},
    least={"dimensions": 2},
)
def centroid_ratio(rng: Rng, dimensions: Counts = (2, 3, 4, 5, 6), trials: int = 300) -> Findings:
    def worst(d: int) -> float:
        return max(_lopsidedness(rng.exponential(size=(3 * d, d))) for _ in range(trials))

    polytopes = Curve("worst random polytope", dimensions, map(worst, dimensions))
    simplices = Curve("a simplex", dimensions, [_lopsidedness(np.eye(d + 1, d)) for d in dimensions])
    bound = Curve("d", dimensions, dimensions, role="bound")
    pyramid = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0], [0, 0, 1.0]])
    yield at_most(
        "random polytopes: the ratio over d", largest_ratio(polytopes, bound), 1, tolerance=ROUNDING
    )
    yield equal("simplices: the ratio over d", largest_ratio(simplices, bound), 1, tolerance=ROUNDING)
    yield equal("a square pyramid: the ratio", _lopsidedness(pyramid), 3, tolerance=ROUNDING)
    about_vertices = _lopsidedness(pyramid, lambda hull: hull.points.mean(axis=0))
    yield control(
        at_most("the pyramid, about the mean of its vertices", about_vertices, 3, tolerance=ROUNDING)
    )
    yield chart("dimension d", "ratio of the two reaches", polytopes, simplices, bound, log="")


def _ball_layer(d: int, width: float) -> float:
    """The standard Gaussian mass within `width` outside a centred ball, at the radius where it is largest."""
    radii = np.linspace(max(0, math.sqrt(d) - 3), math.sqrt(d) + 3, 600)
    return float((chdtr(d, (radii + width) ** 2) - chdtr(d, radii**2)).max())


def _cube_layer(d: int, width: float) -> float:
    """The same for a cube, with the layer's corners squared off, which only adds to it."""
    sides = np.linspace(0, 7, 700) / math.sqrt(2)
    return float((erf(sides + width / math.sqrt(2)) ** d - erf(sides) ** d).max())


@claim(
    "small-boundary",
    source="Blum and Dunagan, Lemmas 4.1 and D.1",
    kind="asymptotic",
    statement="A Gaussian point of deviation σ falls outside a convex body but within ε of it with "
    "probability at most C ε√d/σ. C = √(2/π) will do; the ε is sharp and the √d is loose.",
)
def small_boundary(rng: Rng, dimensions: Counts = (1, 2, 10, 100, 1000), epsilon: float = 1e-4) -> Findings:
    constant, curves = math.sqrt(2 / math.pi), []
    bound = Curve("√(2d/π)", dimensions, [constant * math.sqrt(d) for d in dimensions], role="bound")
    for body, layer in (("balls", _ball_layer), ("cubes", _cube_layer)):
        curves.append(Curve(body, dimensions, [layer(d, epsilon) / epsilon for d in dimensions]))
        widths = [epsilon / 100, epsilon]
        in_width = Curve("", widths, [layer(max(dimensions), width) for width in widths])
        yield at_most(
            f"{body}: probability over the bound", largest_ratio(curves[-1], bound), 1, tolerance=1e-6
        )
        yield equal(f"{body}: exponent in ε", exponent(in_width), 1, tolerance=0.05)
        yield at_most(f"{body}: exponent in d", exponent(curves[-1]), 0.5)
    width = 1e-3
    planes = np.arange(-8, 8, 4 * width)
    stack = (ndtr(planes + width) - ndtr(planes - width)).sum()
    yield control(at_most("parallel planes 4ε apart, d = 100, ε = 0.001", stack, constant * 10 * width))
    yield chart("dimension d", "probability times σ/ε", *curves, bound)


def _perimeter(radii: np.ndarray) -> float:
    """The perimeter of the polygon whose corners have these distances from the origin, at equal angles."""
    corners = radii * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))
    return float(np.abs(corners - np.roll(corners, 1)).sum())


@claim(
    "surface-area-monotone",
    source="Blum and Dunagan, Fact D.1",
    statement="A convex body inside a bounded region has no more surface area than the region, which need "
    "not be convex.",
    correction="The region must be bounded. The plane without a small distant disc holds the unit disc, and "
    "has a shorter boundary.",
    quick={"trials": 30},
    least={"dimensions": 2},
)
def surface_area_monotone(rng: Rng, dimensions: Counts = (2, 3, 4), trials: int = 500) -> Findings:
    clouds = [rng.standard_normal((6 * d, d)) for d in dimensions for _ in range(trials)]
    ratios = [ConvexHull(cloud[2:]).area / ConvexHull(cloud).area for cloud in clouds]
    disc, star = _perimeter(np.ones(1000)), np.tile([1, 0.2], 20)
    yield at_most("hull of a subset: area over that of the whole hull", max(ratios), 1, tolerance=ROUNDING)
    yield at_most("a disc inside a star: perimeter", 0.15 * disc, _perimeter(star))
    yield printed(at_most("the unit disc, in the plane without a disc of radius 0.1", disc, 0.1 * disc))
    yield control(at_most("a star, which is not convex, inside the unit disc", _perimeter(star), disc))
