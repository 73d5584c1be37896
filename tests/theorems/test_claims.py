import math
import re
from pathlib import Path

import pytest
from scipy import stats

from tensorsmooth import theorems

CLAIMS = theorems.claims()
DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.mark.parametrize("claim_id", CLAIMS)
def test_claim_passes_with_its_controls_caught(claim_id):
    verdict = theorems.verify(claim_id, quick=True, rng=20)
    assert verdict.passed, verdict
    assert ("printed" in {check.role for check in verdict.checks}) == bool(verdict.claim.correction)


@pytest.mark.parametrize(
    ("claim_id", "settings"),
    [
        ("overcomplete-recovery", {"dimension": 7, "orders": 5, "trials": 5}),
        ("khatri-rao-sigma-min", {"dimension": 3, "dimensions": [3, 5], "trials": 100}),
        ("khatri-rao-higher-order", {"factors": 4, "dimensions": [2, 3], "rhos": [0.02, 0.1], "trials": 50}),
        ("many-constraint-margin", {"dimension": 7, "trials": 500}),
        ("chi-square-upper-simple", {"largest_dimension": 5000}),
    ],
)
def test_a_claim_holds_at_other_sizes(claim_id, settings):
    verdict = theorems.verify(claim_id, quick=True, **settings)
    assert verdict.passed, verdict


def test_the_docs_name_every_claim_and_every_correction():
    def named(page):
        return set(re.findall(r"`([a-z0-9-]+)`", (DOCS / page).read_text("utf-8")))

    assert len(CLAIMS) == 48
    assert set(CLAIMS) <= named("theorems.md")
    assert {claim.id for claim in CLAIMS.values() if claim.correction} <= named("corrections.md")


def test_recovery_ends_at_the_limit_and_where_rounding_takes_over():
    table = theorems.sweep_recovery(dimension=3, rho=[1e-9, 0.5], trials=3).set_index(["rho", "rank"])
    assert table.loc[0.5, "recovered"].to_dict() == {rank: rank <= 9 for rank in range(1, 12)}
    assert table.loc[(1e-9, 9), "recovered"] == 0
    assert table["limit"].unique() == pytest.approx([8.91])


def test_the_three_slips_of_appendix_d_have_the_numbers_that_the_corrections_give():
    assert stats.norm.pdf(1) / stats.norm.pdf(2) == pytest.approx(math.exp(1.5))
    assert (1.5**2 - 1) * math.pi / (3 * math.pi) == pytest.approx(0.833 / 2, rel=1e-3)
    # The last integrand is (d/r) exp(4r²/d) times the density of r = ‖g‖. At d = 8 it grows without end.
    logarithms = [math.log(8 / r) + r**2 / 2 + stats.chi.logpdf(r, 8) for r in (10, 100, 1000)]
    assert logarithms == sorted(logarithms)
