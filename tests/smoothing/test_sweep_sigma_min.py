import math

import pytest

from tensorsmooth.smoothing import sweep_sigma_min


def test_sigma_min_is_quadratic_in_rho_at_equal_points_and_linear_at_two_bases():
    result = sweep_sigma_min(dimension=10, rho=[1e-4, 1e-3, 1e-2], base=["equal", "two-bases"], rng=0)
    assert list(result.table["rank"]) == [50] * 6
    for base, expected in [("equal", 2), ("two-bases", 1)]:
        for quantity in ("sigma_min", "leave_one_out"):
            exponent = result.exponent("rho", quantity=quantity, base=base)
            assert expected - 0.05 < exponent.low < exponent.high < expected + 0.05
    assert "two-bases" in repr(result)
    with pytest.raises(ValueError, match="2 fitted lines"):
        result.exponent("rho")


def test_three_factors_are_cubic_in_rho():
    exponent = sweep_sigma_min(dimension=3, factors=3, base="zero", rho=[0.01, 1], rng=0).exponent("rho")
    assert 3 in exponent
    assert exponent.high - exponent.low < 0.1


def test_each_varied_setting_gets_a_line_for_each_value_of_the_others():
    result = sweep_sigma_min(dimension=[4, 6], rank=[4, 8, 17], rho=[0, 0.1], trials=30, rng=0)
    assert len(result.table) == 12
    assert result.exponent("rank", dimension=6, rho=0.1).high < 0
    assert result.exponent("dimension", rank=8, rho=0.1).low > 0
    assert math.isnan(result.exponent("rank", dimension=4, rho=0.1).value)  # 17 columns in 16 dimensions
    assert "rho" not in set(result.exponents["variable"])


def test_fill_is_rounded_down():
    result = sweep_sigma_min(dimension=10, fill=[0.29, 0.995], rho=1, trials=1)
    assert list(result.table["rank"]) == [29, 99]


def test_a_checkpoint_is_extended_but_not_mixed(tmp_path):
    options = {"dimension": 3, "trials": 20, "rng": 5}
    sweep_sigma_min(rho=0.1, **options, checkpoint=tmp_path / "sweep")
    extended = sweep_sigma_min(rho=[1, 0.1], **options, checkpoint=tmp_path / "sweep")
    assert extended.table.equals(sweep_sigma_min(rho=[1, 0.1], **options).table)
    with pytest.raises(ValueError, match="shared was false and is now true"):
        sweep_sigma_min(rho=0.1, **options, shared=True, checkpoint=tmp_path / "sweep")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rho": [0.1, -1]}, "rho is -1"),
        ({"rho": []}, "rho is empty"),
        ({"rho": [1, 1.0]}, "comes twice"),
        ({"trials": 0}, "trials is 0"),
        ({"base": "same"}, "choose one of"),
        ({"rank": 3, "fill": 0.5}, "only one"),
        ({"dimension": [3, 10**5]}, "lower dimension"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        sweep_sigma_min(**{"dimension": 3, "rho": 0.1, **options}, checkpoint=tmp_path / "sweep")
    assert not list(tmp_path.iterdir())
