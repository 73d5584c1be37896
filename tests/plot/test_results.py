import dataclasses

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.mixture import GaussianMixture

import tensorsmooth as ts
from tensorsmooth import gmm, lp, plot

TENSOR, TRUTH = ts.planted((3, 4, 20), 2, noise=0.02, rng=0)
LABELS = {
    "_site $\\bad$": ("_a", "$\\b$", "c\n" * 40),
    "dose": ("0.01", "0.1", "1", "10"),
    "nm": tuple(str(600 - 5 * step) for step in range(20)),
}
SAMPLES = gmm.sample([0.4, 0.6], [[0, 0, 0], [0, 9, 9]], 600, rng=0) * [1, 1, 2]


@pytest.fixture
def ax():
    """Axes that must also survive being drawn, which is when Matplotlib parses text."""
    axes = Figure(layout="constrained").subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def result():
    return ts.decompose(ts.LabelledTensor(TENSOR, LABELS))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_numeric_labels_place_the_curve_and_its_band_spans_the_error(result, ax):
    assert plot.components(result, "nm", select=[1], ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[-1].get_xydata().T, [range(600, 500, -5), result.factors[2][:, 1]])
    edges = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1].max()
    distance = np.linalg.norm(edges.to_numpy()[::-1] - result.factors[2][:, 1])
    assert distance == pytest.approx(result.component_errors[1])
    assert (ax.get_xlabel(), ax.get_xscale(), legend(ax)[0][:9]) == ("nm", "linear", "1: weight")


def test_names_stay_text_and_doses_get_a_logarithmic_axis(result):
    figure = Figure(figsize=(12, 4), layout="constrained")
    sites, doses, _, weights = plot.decomposition(result, axes=figure.subplots(1, 4))
    figure.draw_without_rendering()
    assert [tick.get_text() for tick in sites.get_xticklabels()][:2] == ["_a", r"\$\b\$"]
    assert (sites.lines[-1].get_linestyle(), doses.get_xscale()) == ("None", "log")
    np.testing.assert_array_equal(weights.collections[0].get_offsets()[:, 1], result.weights)


def test_doubtful_components_are_marked_and_have_no_band(result, ax):
    doubted = dataclasses.replace(result, supported=np.array([True, False]))
    plot.components(doubted, 2, errors=[1.0, 0.01], ax=ax)
    assert [text.split(", ")[1] for text in legend(ax)] == ["swamped", "not supported"]
    assert ([line.get_linestyle() for line in ax.lines[1:]], len(ax.collections)) == (["--", "--"], 0)


def test_many_components_become_a_heat_map(ax):
    model = ts.planted((5, 6, 7), 30, rng=0).model
    plot.components(model, 1, select=range(10, 30), errors=np.arange(30) // 29, ax=ax)
    np.testing.assert_allclose(ax.images[0].get_array(), model.factors[1][:, 10:])
    assert ax.lines[0].get_xdata().tolist() == [19]
    assert ax.xaxis.get_major_formatter()(19, None) == "29"


def test_complex_results_of_any_library(to_library, ax):
    found = ts.decompose(to_library(ts.planted((4, 5, 6), 2, dtype=complex, rng=0).tensor), 2)
    plot.components(found, 0, part="imag", ax=ax)
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), found.to_tensorly().factors[0][:, 1].imag)
    assert ax.get_ylabel() == "imaginary part of loading"


def test_anyones_model_is_normalised(ax):
    plot.weights((None, [np.diag([2.0, 3.0])] * 3), ax=ax)
    assert ax.collections[0].get_offsets().tolist() == [[0, 8], [1, 27]]


def test_errors_are_the_results(result, ax):
    points = plot.component_errors(result, ax=ax).collections[0].get_offsets()
    np.testing.assert_array_equal(points[:, 1], result.component_errors)


def test_singular_values_are_cut_at_the_rank(result, ax):
    points = plot.singular_values(result, ax=ax).collections[0].get_offsets()
    np.testing.assert_array_equal(points[:, 1], result.rank_choice.singular_values)
    assert ax.lines[0].get_xdata()[0] == 2.5


def test_a_scan_separates_sound_ranks(ax):
    scan = ts.scan_ranks(ts.planted((9, 10, 11), 2, noise=0.05, rng=0).tensor, 3)
    whole, held_out, sound, unsound, best = plot.rank_scan(scan, ax=ax).lines
    np.testing.assert_array_equal(held_out.get_ydata(), scan.held_out_error)
    np.testing.assert_array_equal(whole.get_ydata(), scan.relative_errors)
    assert (sound.get_xdata()[-1], unsound.get_xdata()[-1], best.get_xdata()[0]) == (2, 3, 2)


def test_the_evidence_for_a_rank_is_one_figure():
    scan = ts.scan_ranks(ts.planted((9, 10, 11), 2, noise=0.05, rng=0).tensor, 3)
    panels = plot.rank_evidence(scan)
    columns = 100 * scan.explained, scan.held_out_error, scan.split_half, scan.core_consistency.clip(0)
    for ax, column in zip(panels, columns, strict=True):
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), column)
        assert ax.lines[1].get_xdata()[0] == 2
    assert panels[0].figure.get_suptitle().startswith("Rank 2, because")


@pytest.mark.parametrize(("rho", "scale"), [(0.1, "log"), (0, "linear")])
def test_a_distribution_is_cumulative(ax, rho, scale):
    draws = ts.smoothed_sigma_min(*[ts.base_points("equal", 3, 4)] * 2, rho=rho, trials=20, rng=0)
    values, shares = plot.sigma_min_distribution(draws, ax=ax).lines[0].get_data()
    np.testing.assert_array_equal([values, shares], [np.sort(draws.samples), np.arange(1, 21) / 20])
    assert (ax.get_xscale(), "Theorem 2's scale" in legend(ax)) == (scale, rho > 0)


def test_a_sweep_has_a_curve_for_each_other_setting_and_keeps_zero(ax):
    sweep = ts.smoothing.sweep_sigma_min(dimension=[3, 4], rho=[1, 0.1, 0], trials=10, rng=0)
    plot.sigma_min_sweep(sweep, quantity="leave_one_out", ax=ax)
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), sweep.table["leave_one_out"][:2:-1])
    assert (legend(ax), ax.get_xscale()) == (["d = 3", "d = 4"], "linear")


def test_error_against_n_has_the_reference_slope(ax):
    table = gmm.error_sweep(2, 2, n_samples=[100, 400], order=[None, 5], trials=2, rng=0)
    *curves, slope = plot.error_sweep(table, ax=ax).lines
    assert sorted(np.ravel([curve.get_ydata() for curve in curves])) == sorted(table["error"])
    assert slope.get_ydata()[0] / slope.get_ydata()[1] == pytest.approx(2)


@pytest.mark.parametrize("kind", ["spherical", "diag", "tied", "full"])
def test_ellipses_lie_at_two_deviations(ax, kind):
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(SAMPLES)
    plot.mixture(model, pd.DataFrame(SAMPLES, columns=["a", "$\\b$", "c"]), columns=["c", 1], ax=ax)
    covariance = model.covariances_ if kind == "tied" else model.covariances_[1]
    covariance = (covariance if np.ndim(covariance) == 2 else np.eye(3) * covariance)[np.ix_([2, 1], [2, 1])]
    offsets = ax.patches[1].get_xy() - model.means_[1, [2, 1]]
    np.testing.assert_allclose(np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=1), 4)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", r"\$\b\$")


def test_the_default_plane_separates_the_means_whatever_the_units(ax):
    samples = np.tile(SAMPLES * [1e6, 1, 1], (10, 1))
    model = gmm.MomentGaussianMixture(2, covariance_type="diag").fit(samples)
    first, second = (text.get_position()[0] for text in plot.mixture(model, samples, ax=ax).texts)
    assert abs(first - second) == pytest.approx(9 * 2**0.5, rel=0.1)
    assert len(ax.collections[0].get_offsets()) == 5000


def test_one_column_gives_a_density(ax):
    plot.mixture(gmm.from_moments(SAMPLES[:, :2], 2), SAMPLES[:, :2], columns=1, ax=ax)
    assert np.trapezoid(*ax.lines[-1].get_data()[::-1]) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("dimension", [2, 5])
def test_the_perceptron_ends_in_the_wedge_and_not_before(ax, dimension):
    points = np.random.default_rng(0).standard_normal((30, dimension))
    rows = -np.sign(points[:, :1]) * points
    run = lp.perceptron(rows, trace=True)
    path, (wedge,) = plot.perceptron_path(run, rows, ax=ax).lines[0].get_xydata(), ax.patches
    inside = (np.degrees(np.arctan2(*path.T[::-1])) - wedge.theta1) % 360 < wedge.theta2 - wedge.theta1
    assert (len(path), inside[0], inside[-1]) == (run.updates + 1, False, True)
    assert np.linalg.norm(path[-1]) == pytest.approx(np.linalg.norm(run.w))


def test_an_empty_cone_has_no_wedge(ax):
    rows = [[1, 0], [-1, 1], [-1, -1]]
    assert not plot.perceptron_path(lp.perceptron(rows, max_updates=9, trace=True), rows, ax=ax).patches


def test_runs_that_gave_up_stand_apart(ax):
    stopped = lp.perceptron([[1, 0.01], [-1, 0.01]], start=[0.5, 1], max_updates=5)
    solved, gave_up, _ = plot.update_counts([0.5, 0.01], [0, stopped], ax=ax).lines
    assert (solved.get_xydata().tolist(), gave_up.get_xydata().tolist()) == ([[0.5, 0]], [[0.01, 5]])


def test_the_largest_entries_come_first(ax):
    plot.largest_entries({"a": 1, "_b$\\x$": -3, "c": 0, "d": 2}, most=2, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [-3, 2]
    assert ax.get_xlabel() == "value (3 of 4 are not zero; the 2 largest)"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r, ax: plot.components(r, "time", ax=ax), "from 0 to 2, or one of"),
        (lambda r, ax: plot.components(r, select=[2], ax=ax), "from 0 to 1"),
        (lambda r, ax: plot.components(r, errors=[1], ax=ax), "2 angles"),
        (lambda r, ax: plot.components(TENSOR, ax=ax), "give a pair"),
        (lambda r, ax: plot.decomposition(r, axes=[ax]), "give 4"),
        (lambda r, ax: plot.component_errors(TRUTH, ax=ax), "diagnose"),
        (lambda r, ax: plot.singular_values(ts.decompose(TENSOR, 2), ax=ax), "with no rank"),
        (lambda r, ax: plot.rank_scan(r, ax=ax), "scan_ranks"),
        (lambda r, ax: plot.mixture(GaussianMixture(), ax=ax), "after its fit"),
        (lambda r, ax: plot.mixture(GaussianMixture().fit(SAMPLES), SAMPLES.T, ax=ax), "3 columns"),
        (lambda r, ax: plot.mixture(GaussianMixture().fit(SAMPLES), columns=["z"], ax=ax), "from 0 to 2"),
        (lambda r, ax: plot.error_sweep(pd.DataFrame(), ax=ax), "lacks the columns"),
        (lambda r, ax: plot.perceptron_path(lp.perceptron([[1, 0]]), ax=ax), "trace=True"),
        (lambda r, ax: plot.update_counts([0], [3], ax=ax), "above 0"),
    ],
)
def test_bad_input_is_named(result, ax, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(result, ax)
