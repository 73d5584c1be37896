"""What the covariance says before a high moment is taken: the variance, the means' span, the order."""

import math
from dataclasses import dataclass

import numpy as np

from tensorsmooth._base.checks import as_count
from tensorsmooth._base.names import named
from tensorsmooth.gmm._moments import hermite
from tensorsmooth.gmm._moments.packed import SMALLER, require_room, unpack
from tensorsmooth.gmm._moments.sources import LARGEST_ORDER, SampleMoments, Source
from tensorsmooth.multilinear.packed import dense_positions, multiplicities, packed_size

_ROUNDING = 1e-10
_GAP = 4
"""An eigenvalue clearly belongs to the means if it exceeds the noise by this many times its sampling
error."""
_SEARCH_STEPS, _PASSES = 200, 20
"""For estimating costs: the usual steps in decomposing a formed moment, and passes for an implicit one."""
_QUICK = 5e10
"""A moment is always formed if building and decomposing it takes fewer operations than this."""
_WIDE = 20
"""It is also formed if the span is below this. The components then overlap too much to start from single
rows."""
_VARIANCE_GRID = np.linspace(0, 1.25, 11)
"""The variances that `_shared_variance` tries, as shares of the covariance's least eigenvalue."""


class BeyondReach(ValueError):
    """The moments that can be had do not determine this many components."""


@dataclass(frozen=True, eq=False)
class Plan:
    components: int
    order: int
    basis: np.ndarray
    """Orthonormal principal axes that span the centred means."""
    deviations: np.ndarray
    """The samples' standard deviation along each axis."""
    variance: float
    """The components' mean variance."""
    separate_variances: bool
    """Whether each component gets a variance of its own."""
    leftover: np.ndarray
    """The covariance's eigenvalues after the first k - 1. Since k means cannot fill those directions, they
    hold only noise."""
    is_implicit: bool = False
    """Whether the moment is left unformed."""
    is_variance_rough: bool = False
    """Whether `variance` is only the covariance's least eigenvalue, for the decomposition to improve."""

    @property
    def span(self) -> int:
        return self.basis.shape[1]


def reach(span: int, order: int) -> int:
    """How many components a moment determines, if the means are generic in `span` dimensions."""
    return packed_size(span + 1, order // 2) - (0 if order % 2 else span + 1)


def make_plan(
    source: Source,
    components: int,
    variance: float | str | None,
    order: int | None,
    *,
    most_entries: float = math.inf,
) -> Plan:
    """Raises `BeyondReach` if no moment will do, or none with at most `most_entries` entries."""
    orders = allowed_orders(source, order)
    spectrum, axes = (part[..., ::-1].copy() for part in np.linalg.eigh(source.covariance))
    if components == 1:
        mean_variance = variance if isinstance(variance, float) else float(spectrum.mean())
        return Plan(1, 2, axes[:, :0], spectrum[:0], mean_variance, False, spectrum)
    widest = min(components - 1, int(np.sum(spectrum > _ROUNDING * spectrum[0])))
    least = _least_order(components, widest, orders)  # refuses before any pass over the samples
    may_stream, is_rough = isinstance(source, SampleMoments) and math.isinf(most_entries), False
    if isinstance(variance, float):
        noise = variance
    elif widest < len(spectrum):  # the directions that hold no mean show the noise alone
        noise = max(float(spectrum[widest:].mean()), 0.0)
    elif may_stream and _is_slow_to_form(source, components, widest, max(least, 4)):
        guess = float(spectrum[-1]) * (1 + eigenvalue_scatter(widest, source.count)) ** 2
        filled = _means_span(spectrum, guess, components, source)
        noise, is_rough = float(spectrum[min(filled, widest - 1) :].mean()), filled == widest
    else:
        noise = _shared_variance(source, components, axes, spectrum, most_entries)
    span = widest if is_rough else _means_span(spectrum[:widest], noise, components, source)
    if math.isfinite(source.count) and all(reach(span, order) < components for order in orders):
        span = widest  # a span estimated from samples is too uncertain to refuse the job for
    # With a rough variance, order 3 would be at the limit of its reach. Order 4 costs no more if implicit.
    chosen = _least_order(components, span, orders[1:] if is_rough and order is None else orders)
    is_implicit = is_rough or (may_stream and _is_slow_to_form(source, components, span, chosen))
    if not is_implicit:
        _require_size(span + 1, chosen, most_entries)
    separate = variance is None and chosen == 3 and span < len(spectrum)
    basis, deviations, leftover = axes[:, :span].copy(), np.sqrt(spectrum[:span]), spectrum[components - 1 :]
    return Plan(components, chosen, basis, deviations, noise, separate, leftover, is_implicit, is_rough)


def _is_slow_to_form(source: Source, components: int, span: int, order: int) -> bool:
    """Whether to leave the moment implicit. Forming it allows a more thorough search, so that is
    preferred."""
    formed = (
        3 * source.count * packed_size(span + 1, order) + _SEARCH_STEPS * components * (span + 1) ** order
    )
    return formed > max(_QUICK, _PASSES * 4 * source.count * len(source.mean) * components) and span >= _WIDE


def eigenvalue_scatter(dimension: int, count: float) -> float:
    """A bound, rarely exceeded, on the relative sampling error of a standard deviation along a principal
    axis."""
    return 2.5 * math.sqrt(dimension / count) + 5 / math.sqrt(count)


def as_order(order: int) -> int:
    if as_count(order, "order", minimum=3) > LARGEST_ORDER:
        raise ValueError(f"{named('order')} is {order}; give an order from 3 to {LARGEST_ORDER}, or None")
    return int(order)


def allowed_orders(source: Source, order: int | None) -> range:
    if order is None:
        return range(3, source.largest_order + 1)
    if as_order(order) > source.largest_order:
        raise ValueError(
            f"{named('order')} is {order}, but data ends at order {source.largest_order}; "
            "add the moments between"
        )
    return range(order, order + 1)


def _least_order(components: int, span: int, orders: range) -> int:
    enough = [order for order in range(3, LARGEST_ORDER + 1) if reach(span, order) >= components]
    if allowed := [order for order in enough if order in orders]:
        return allowed[0]
    cure = (
        f"use moments of order {enough[0]}"
        if enough
        else f"ask for fewer, or {named('use MomentGaussianMixture(refine=True)')}"
    )
    most = max(1, *(reach(span, order) for order in orders))
    raise BeyondReach(
        f"{named('n_components')} is {components}, but moments up to order {orders[-1]} reach only {most} "
        f"where the means span {span} of the dimensions; {cure}"
    )


def _require_size(size: int, order: int, most_entries: float) -> None:
    if size**order > most_entries:
        raise BeyondReach(f"the moment has more than {most_entries:g} entries")
    require_room(size, order, packed=False, cure=f"ask for fewer components, {SMALLER}")


def _means_span(spectrum: np.ndarray, noise: float, components: int, source: Source) -> int:
    """How many dimensions the means span: the most possible, unless the spectrum clearly shows fewer."""
    scatter = eigenvalue_scatter(len(source.mean), source.count)
    blur = noise * ((1 + scatter) ** 2 - 1) + _ROUNDING * spectrum[0]
    visible = int(np.sum(spectrum - noise > blur))
    if math.isinf(source.count):
        return visible
    # Noise can hide the weakest directions of the means, so only a clear gap in the spectrum shows a narrow
    # span. Even then it matters only if it is too narrow for Kruskal's uniqueness condition at order 3.
    has_gap = visible > 0 and spectrum[visible - 1] - noise > _GAP * blur
    return visible if has_gap and 3 * (visible + 1) < 2 * components + 2 else len(spectrum)


def _shared_variance(
    source: Source, components: int, axes: np.ndarray, spectrum: np.ndarray, most_entries: float
) -> float:
    """The variance, where the means fill all dimensions and no direction holds noise alone.

    A moment of even order 2p can be arranged as a square matrix, and the least p that gives it more than k
    rows is used. With exactly the true variance removed, that matrix has rank k. With less removed, it is
    positive definite. So the variance is the first root of the sum of all but the k largest eigenvalues. At
    order 2 the same rule would give the covariance's least eigenvalue.
    """
    from scipy.optimize import brentq

    dimension, scale = len(axes), math.sqrt(spectrum[0])
    half = next(half for half in range(2, components + 1) if packed_size(dimension + 1, half) > components)
    if 2 * half > source.largest_order:
        raise BeyondReach(
            f"the variance of {components} components in dimension {dimension} takes moments up to "
            f"order {2 * half} to estimate, and they end at {source.largest_order}; pass the known variance"
        )
    _require_size(dimension + 1, 2 * half, most_entries)
    terms = hermite.gaussian_terms(source.lifted(axes, scale, 2 * half), dimension, 2 * half)
    stretch = hermite.entry_scales(scale / np.sqrt(spectrum), half)
    stretch *= np.sqrt(multiplicities(dimension + 1, half))
    flattenings = [_flatten(term, dimension + 1, half) * np.outer(stretch, stretch) for term in terms]

    def tail(share: float) -> float:
        flattening = hermite.add_noise(flattenings, -share * spectrum[-1] / scale**2)
        return float(np.linalg.eigvalsh(flattening)[:-components].sum())

    crossing = next((index for index, share in enumerate(_VARIANCE_GRID) if tail(share) <= 0), None)
    if not crossing:
        return float(spectrum[-1]) if crossing is None else 0.0
    return float(spectrum[-1] * brentq(tail, *_VARIANCE_GRID[crossing - 1 : crossing + 1], xtol=1e-15))


def _flatten(entries: np.ndarray, size: int, half: int) -> np.ndarray:
    """A packed tensor of order 2·half as a square matrix over sorted multi-indices."""
    distinct = dense_positions(size, half)
    return unpack(entries, size, 2 * half).reshape(size**half, -1)[np.ix_(distinct, distinct)]
