"""Spherical components, by one symmetric decomposition.

The samples are centred, projected onto the span of the means and lifted to (1, x). With the Gaussian
terms removed, the moment is Σ λ (1, μ)^⊗l, and a component's first coordinate separates λ from μ
(Anandkumar and others, arXiv 1210.7559; Hsu and Kakade, arXiv 1206.5766). That coordinate also keeps
parallel means apart, and gives a mean at the origin a non-zero term.
"""

import math

import numpy as np

from tensorsmooth import cp
from tensorsmooth._base.budget import Budget
from tensorsmooth._base.random import Seed, solver_generator
from tensorsmooth.gmm._moments import hermite
from tensorsmooth.gmm._moments.estimate import (
    TIMED_OUT,
    MomentEstimate,
    draws,
    misfit_problem,
    not_of_the_model,
    ranked,
    undetermined,
    unlift,
    weights_problem,
)
from tensorsmooth.gmm._moments.formed import convergence_problem, decompose_moment
from tensorsmooth.gmm._moments.implicit import decompose_implicitly
from tensorsmooth.gmm._moments.packed import unpack
from tensorsmooth.gmm._moments.plan import Plan, eigenvalue_scatter
from tensorsmooth.gmm._moments.sources import SampleMoments, Source

_UNDETERMINED_SHARE = 0.45
"""A fit is undetermined if sampling noise could change its weakest term by this share."""


def spherical_estimate(source: Source, plan: Plan, rng: Seed, budget: Budget) -> MomentEstimate:
    if plan.components == 1:
        weights, variances = np.ones(1), np.array([plan.variance])
        problem = _shape_problem(plan, weights, variances, source.count)
        return MomentEstimate(weights, source.mean[None], variances, 2, 0.0, problem)
    weighted_variances = _weighted_variances(source, plan)
    if plan.is_implicit:
        assert isinstance(source, SampleMoments)
        model, variance, doubt = decompose_implicitly(
            source, plan, weighted_variances, solver_generator(rng), budget
        )
    else:
        moment, variance = noiseless_moment(source, plan, weighted_variances), plan.variance
        model = found = decompose_moment(moment, plan.components, rng, budget)
    weights, white = unlift(model.weights, model.factors[0], plan.order)
    offsets, variances = white * plan.deviations, np.full(model.rank, variance)
    if weighted_variances is not None:  # they are Σ λ σ² (1, μ), which is linear in the λ σ²
        products = np.linalg.lstsq(np.vstack([np.ones(model.rank), offsets.T]), weighted_variances)[0]
        variances = np.where(products * weights > 0, products / weights, variances)
    noise = variances[:, None] / plan.deviations**2
    if plan.is_implicit:  # the norm of an unformed moment is not known, so the covariance is judged instead
        order = 2
        residual = float(
            np.linalg.norm((white.T * weights) @ white + np.diag(variance / plan.deviations**2 - 1))
        )
        error = residual / math.sqrt(plan.span)
    else:
        order = plan.order
        doubt = convergence_problem(found, order) or _exact_problem(found, plan, source.count)
        error, residual = found.relative_error, found.relative_error * float(np.linalg.norm(moment))
    squares = (1 + np.sum(draws(weights, white, noise) ** 2, axis=1)) ** order
    problem = (
        (TIMED_OUT if budget.expired else None)
        or _shape_problem(plan, weights, variances, source.count)
        or weights_problem(weights, plan.components)
        or doubt
        or misfit_problem(residual, squares, source.count, "spherical")
    )
    return ranked(weights, source.mean + offsets @ plan.basis.T, variances, plan.order, error, problem)


def quick_means(source: Source, plan: Plan, rng: Seed, budget: Budget) -> np.ndarray:
    """The means from a brief, unchecked decomposition, as a start for EM."""
    moment = noiseless_moment(source, plan, _weighted_variances(source, plan))
    weights, factors = decompose_moment(moment, plan.components, rng, budget, quick=True)
    return source.mean + (unlift(weights, factors[0], plan.order)[1] * plan.deviations) @ plan.basis.T


def _weighted_variances(source: Source, plan: Plan) -> np.ndarray | None:
    """Σ λ σ² (1, μ). Outside the means' span there is only noise, whose squared length measures each σ²."""
    return source.remainder(plan.basis) / (len(plan.basis) - plan.span) if plan.separate_variances else None


def noiseless_moment(source: Source, plan: Plan, weighted_variances: np.ndarray | None) -> np.ndarray:
    """Σ λ (1, μ)^⊗l in whitened coordinates."""
    span, order, scale = plan.span, plan.order, float(plan.deviations[0])
    raw = source.lifted(plan.basis, scale, order)
    if weighted_variances is not None:
        in_scale = weighted_variances / scale**2 / np.r_[1, np.full(span, scale)]
        moment = raw - hermite.place_identity(in_scale, span, order)
    else:
        moment = hermite.add_noise(hermite.gaussian_terms(raw, span, order), -plan.variance / scale**2)
    return unpack(moment * hermite.entry_scales(scale / plan.deviations, order), span + 1, order)


def _shape_problem(plan: Plan, weights: np.ndarray, variances: np.ndarray, count: float) -> str | None:
    """A message if the variance differs between directions that hold no mean, which spheres would not
    allow."""
    if math.isinf(count) or not len(plan.leftover) or not variances.all():
        return None
    levels, shares = np.r_[plan.leftover, plan.variance], np.abs(weights) / np.abs(weights).sum()
    effective = count / (shares @ (variances / (shares @ variances)) ** 2)  # less if variances differ
    scatter = eigenvalue_scatter(len(plan.basis), effective)
    if levels.max() * max(1 - scatter, 0) ** 2 <= levels.min() * (1 + scatter) ** 2:
        return None
    spread = f"their variances range from {abs(levels.min()):.3g} to {levels.max():.3g}"
    return f"some directions hold no mean, and {spread}, so {not_of_the_model('spherical')}"


def _exact_problem(found: cp.Decomposition, plan: Plan, count: float) -> str | None:
    """A message if an exact fit is too sensitive to sampling noise.

    Such a fit leaves no residual to estimate the noise from, so the number of samples is used instead.
    """
    if found.status != "exact" or math.isinf(count):
        return None
    noise = math.sqrt(plan.variance / count) / plan.deviations.min()
    if found.condition_number * noise < _UNDETERMINED_SHARE * np.abs(found.weights).min():
        return None
    return undetermined(plan.order)
