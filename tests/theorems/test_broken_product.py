"""Each test breaks the library on purpose, and the claim that rests on that code must be violated."""

import dataclasses

import numpy as np
import pytest

from tensorsmooth import cp, lp, theorems
from tensorsmooth.conditioning import _independence
from tensorsmooth.conditioning._measure import Products
from tensorsmooth.gmm._moments import hermite
from tensorsmooth.lp import _perceptron
from tensorsmooth.smoothing import _model, _trials


def status(claim_id, **settings):
    return theorems.verify(claim_id, quick=True, **settings).status


def distort_sigma_min(monkeypatch, distort):
    """Break both routes: that for small products, and that for all others."""
    general, small = Products.sigma_min, _independence.small_sigma_min
    monkeypatch.setattr(Products, "sigma_min", lambda self: distort(general(self)))
    monkeypatch.setattr(
        _independence, "small_sigma_min", lambda factors: (value := small(factors)) and distort(value)
    )


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("claim_id", ["leave-one-out", "khatri-rao-sigma-min"])
def test_sigma_min_scaled_wrongly(monkeypatch, claim_id, factor):
    distort_sigma_min(monkeypatch, lambda value: factor * value)
    assert status(claim_id) == "violated"


def test_sigma_min_squared(monkeypatch):
    distort_sigma_min(monkeypatch, lambda value: value**2)
    assert status("smoothing-repairs-two-bases") == "violated"


@pytest.mark.parametrize("claim_id", ["gmm-third-moment", "gmm-fourth-moment"])
def test_a_dropped_hermite_term(monkeypatch, claim_id):
    right = hermite.add_noise
    monkeypatch.setattr(hermite, "add_noise", lambda terms, variance: right(terms[:-1], variance))
    assert status(claim_id) == "violated"


@pytest.mark.parametrize(
    ("module", "claim_id"),
    [
        (_model, "smoothing-scale"),
        (_model, "echelon-reveal"),
        (_trials, "smoothing-scale"),
        (_trials, "vector-projection"),
        (_trials, "khatri-rao-sigma-min"),
    ],
)
def test_smoothing_without_its_square_root(monkeypatch, module, claim_id):
    monkeypatch.setattr(module, "noise_scale", lambda rho, dimension: rho)
    assert status(claim_id) == "violated"


@pytest.mark.parametrize(
    ("step", "claim_id"),
    [
        (1, "alpha-rule"),
        (0.25, "perceptron-potential"),
        (1.5, "perceptron-potential"),
        (0.01, "block-novikoff"),
    ],
)
def test_a_wrong_perceptron_step(monkeypatch, step, claim_id):
    monkeypatch.setattr(_perceptron, "choose_step", lambda values, changes: step)
    assert status(claim_id) == "violated"


def test_jennrich_that_mixes_up_two_terms(monkeypatch):
    right = cp.jennrich

    def wrong(*arguments, **options):
        weights, (first, *others) = right(*arguments, **options)
        return weights, [np.roll(first, 1, axis=1), *others]

    monkeypatch.setattr(cp, "jennrich", wrong)
    assert status("overcomplete-recovery") == "violated"


def test_a_cone_with_the_wrong_sign(monkeypatch):
    right = lp.level_cone
    monkeypatch.setattr(lp, "level_cone", lambda c, A, b, level: right(c, A, -b, level))
    assert status("homogenisation") == "violated"


def test_a_normal_form_that_forgets_its_offset(monkeypatch):
    right = lp.normal_form
    monkeypatch.setattr(lp, "normal_form", lambda *program: dataclasses.replace(right(*program), offset=0.0))
    assert status("lp-normal-form") == "violated"


@pytest.mark.parametrize("claim_id", ["single-constraint-margin", "many-constraint-margin", "rotation-model"])
def test_a_perturbation_that_takes_sigma_for_the_variance(monkeypatch, claim_id):
    right = lp.perturb
    monkeypatch.setattr(lp, "perturb", lambda rows, sigma, **options: right(rows, sigma**2, **options))
    assert status(claim_id, trials=500) == "violated"
