import numpy as np
import pytest
from matplotlib.figure import Figure

from tensorsmooth import plot
from tensorsmooth.smoothing import sweep_sigma_min

CURVES = [
    {"label": "_costs $5 or $\\bad", "x": [1, 2, 4], "y": [3, 0, 9], "low": [2, 0, None], "high": [4, 1, 12]},
    {"label": "bound", "role": "bound", "x": [1, 4], "y": [5, 20]},
    {"label": "no noise", "role": "control", "x": [1, 4], "y": [50, 50]},
]
SHARES = [
    {"rank": k, "rho": rho, "recovered": rho / k, "limit": 3.96} for k in (4, 2, 5) for rho in (1, 0, 0.01)
]


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_chart_shows_what_can_be_shown_and_keeps_text_as_text(ax):
    assert plot.claim_chart({"x_label": "$\\x$", "y_label": "y", "log": "y", "curves": CURVES}, ax=ax) is ax
    ax.figure.draw_without_rendering()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [3, np.nan, 9])
    np.testing.assert_array_equal(ax.collections[0].get_segments(), [[[1, 2], [1, 4]]])
    assert [line.get_linestyle() for line in ax.lines] == ["-", "--", "-"]
    assert [text.get_text() for text in ax.get_legend().texts][1:] == ["bound", "control: no noise"]
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")


def test_the_recovery_diagram_puts_each_share_in_its_cell(ax):
    plot.recovery_diagram(SHARES, ax=ax)
    mesh = ax.collections[0]
    np.testing.assert_allclose(mesh.get_array(), np.outer([0.01, 1], [1 / 2, 1 / 4, 1 / 5]))
    np.testing.assert_allclose(mesh.get_coordinates()[0, :, 0], [1, 3, 4.5, 5.5])
    np.testing.assert_allclose(mesh.get_coordinates()[:, 0, 1], [1e-3, 0.1, 10])
    assert ax.lines[0].get_xdata()[0] == 3.96


def test_the_sigma_min_diagram_has_a_line_for_each_base_and_the_scale(ax):
    sweep = sweep_sigma_min(dimension=4, rho=[0.1, 0.01], base=["zero", "random"], trials=20, rng=0)
    zero, _, scale = plot.sigma_min_diagram(sweep, ax=ax).lines
    np.testing.assert_array_equal(zero.get_ydata(), sweep.table["sigma_min"][[1, 0]])
    np.testing.assert_allclose(scale.get_xydata(), [[0.01, 0.01**2 / 16], [0.1, 0.1**2 / 16]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ax: plot.claim_chart({}, ax=ax), "no curves"),
        (lambda ax: plot.claim_chart({"curves": CURVES}, ax=ax.figure), "ax is a Figure"),
        (lambda ax: plot.recovery_diagram([{"rank": 1}], ax=ax), "lacks the columns rho"),
        (lambda ax: plot.recovery_diagram(SHARES * 2, ax=ax), "varies more than"),
        (lambda ax: plot.sigma_min_diagram(sweep_sigma_min(dimension=[3, 4], rho=1), ax=ax), "one size"),
    ],
)
def test_bad_input_is_named(ax, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(ax)
