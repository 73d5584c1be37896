import dataclasses

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.dates import date2num
from matplotlib.figure import Figure

import tensorsmooth as ts
from tensorsmooth import plot

LABELS = {
    "$\\bad$ site": ("a", "$\\b$", "c"),
    "gene": tuple(f"$g{number}" for number in range(40)),
    "nm": tuple(range(400, 500, 5)),
}


@pytest.fixture(scope="module")
def result():
    """A non-negative fit whose true loadings are zero in many places, where plain bars would cross zero."""
    rng = np.random.default_rng(0)
    factors = [np.array([[1.0, 0], [0, 1], [1, 1]]), rng.random((40, 2)), rng.random((20, 2))]
    factors[1][:10, 0] = factors[2][:8, 1] = 0
    values = ts.Model(np.ones(2), factors).to_tensor() + 0.05 * rng.standard_normal((3, 40, 20))
    return ts.decompose(ts.LabelledTensor(values, LABELS), 2, nonnegative=True)


def drawn(model, **options):
    """The grid on a figure without pyplot. Drawing it makes Matplotlib parse all its text."""
    figure = Figure()
    grid = plot.component_grid(model, axes=figure, **options)
    figure.draw_without_rendering()
    return grid


def kind(ax):
    if len(ax.lines) == 1:
        return "bar"
    return "dot" if ax.lines[1].get_linestyle() == "None" else "line"


def lowest_error(ax):
    errors = [each for each in ax.collections if isinstance(each, LineCollection | PolyCollection)]
    return min(path.vertices[:, 1].min() for each in errors for path in each.get_paths())


def relabelled(result, labels):
    return dataclasses.replace(result, labels=LABELS | {"nm": tuple(labels)})


def test_each_panel_holds_its_loadings_and_their_errors(result):
    ((sites, genes, spectrum),) = drawn(result, select=[1])
    loadings, errors = [f[:, 1] for f in result.factors], [e[:, 1] for e in result.loading_errors]
    np.testing.assert_array_equal([bar.get_height() for bar in sites.patches], loadings[0])
    np.testing.assert_array_equal(genes.lines[1].get_ydata(), loadings[1])
    np.testing.assert_array_equal(spectrum.lines[1].get_data(), [LABELS["nm"], loadings[2]])
    for mode, ax in enumerate([sites, genes]):
        ends = np.array(ax.collections[0].get_segments())[:, :, 1].T
        expected = (loadings[mode] - errors[mode]).clip(0), loadings[mode] + errors[mode]
        np.testing.assert_allclose(ends, expected)
    band = pd.DataFrame(spectrum.collections[0].get_paths()[0].vertices).groupby(0)[1].max()
    np.testing.assert_allclose(band, loadings[2] + errors[2])
    assert sites.get_ylabel() == f"component 1\nweight {result.weights[1]:.3g}"


def test_labels_decide_the_kind_and_stay_text(result):
    grid = drawn(result)
    assert [[kind(ax) for ax in row] for row in grid] == [["bar", "dot", "line"]] * 2
    assert [ax.get_title() for ax in grid[0]] == [r"\$\bad\$ site", "gene", "nm"]
    assert [tick.get_text() for tick in grid[1, 0].get_xticklabels()] == ["a", r"\$\b\$", "c"]
    assert [text.get_text() for text in grid[0, 1].texts] == [rf"\$g{result.factors[1][:, 0].argmax()}"]


def test_kinds_are_chosen_by_name_or_number(result):
    grid = drawn(result, kinds={0: "line", "gene": "bar", -1: "dot"})
    assert [kind(ax) for ax in grid[0]] == ["line", "bar", "dot"]


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_dates_in_order_lie_on_a_time_axis(result, zone):
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(20) ** 1.5 // 1, "D")
    ax = drawn(relabelled(result, days.tz_localize(zone).astype(str)))[0, 2]
    np.testing.assert_allclose(ax.lines[1].get_xydata()[:, 0], date2num(days))


@pytest.mark.parametrize(
    "labels",
    [[*range(19), 5.5], [f"2021-01-{1 + 7 * n % 20:02}" for n in range(20)], ["2021-77"] * 20, [np.nan] * 20],
)
def test_numbers_and_dates_out_of_order_are_names(result, labels):
    assert kind(drawn(relabelled(result, labels))[0, 2]) == "bar"


def test_a_mode_without_labels_gets_a_line_only_if_it_is_smooth():
    rng, steps = np.random.default_rng(0), np.linspace(0, 1, 50)[:, None]
    factors = [steps[::10] ** [1, 2], np.sin(steps * [3, 9]), rng.random((50, 2))]
    assert [kind(ax) for ax in drawn((None, factors))[0]] == ["bar", "line", "dot"]


@pytest.mark.parametrize(("nonnegative", "modes"), [(True, [0, 1, 2]), ((0, 2), [0, 2]), (False, [])])
def test_errors_stop_at_zero_in_exactly_the_nonnegative_modes(result, nonnegative, modes):
    changed = dataclasses.replace(result, nonnegative=nonnegative)
    panels = plot.decomposition(changed, errors=[0.2, 0.2], axes=Figure().subplots(4))
    for mode, column in enumerate(drawn(changed, errors=[0.2, 0.2]).T):
        assert (min(map(lowest_error, column)) >= 0) == (mode in modes)
        assert (lowest_error(panels[mode]) >= 0) == (mode in modes)


def test_magnitudes_have_no_negative_errors():
    model = ts.planted((4, 5, 60), 1, dtype=complex, rng=0).model
    (row,) = drawn(model, part="abs", errors=[0.29])
    assert (lowest_error(row[2]), row[2].get_title()) == (0, "mode 2\nmagnitude of loading")


def test_doubtful_rows_say_why_and_have_no_errors(result):
    grid = drawn(dataclasses.replace(result, supported=np.array([True, False])), errors=[1.0, 0.01])
    assert [ax.get_ylabel().splitlines()[2] for ax in grid[:, 0]] == ["swamped", "not supported"]
    assert not any(ax.collections for ax in grid.flat)


def test_a_million_rows_are_thinned_and_keep_their_peaks():
    long = np.full((1_000_003, 1), 1e-3)
    long[[123_457, 1_000_001], 0] = 1, -1
    ((line, bars, _),) = drawn((None, [long, long, np.ones((2, 1))]), kinds={0: "line"})
    tips = np.array(bars.collections[0].get_segments())[:, 1]
    for points in (line.lines[1].get_xydata(), tips):
        assert len(points) <= 4002
        assert points[[points[:, 1].argmax(), points[:, 1].argmin()], 0].tolist() == [123_457, 1_000_001]


@pytest.mark.parametrize("share", [False, "col"])
def test_given_axes_are_used(result, share):
    axes = Figure().subplots(2, 3, sharex=share)
    assert (plot.component_grid(result, axes=axes) == axes).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": {"time": "bar"}}, "a key of kinds is 'time'; give a number from 0 to 2, or one of"),
        ({"kinds": {0: "pie"}}, "choose one of 'line', 'bar', 'dot'"),
        ({"kinds": "bar"}, "give a dictionary"),
        ({"select": []}, "no component to draw"),
        ({"select": [0] * 21}, r"21 components.*select=range\(20\)"),
        ({"axes": Figure().subplots(3, 2)}, "give 2 x 3"),
    ],
)
def test_bad_input_is_named(result, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plot.component_grid(result, **options)
