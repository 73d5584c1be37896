"""Constraints, known noise, counts and outliers: against SciPy's optima and planted answers."""

import pickle

import numpy as np
import pytest
from scipy.optimize import least_squares, minimize
from scipy.sparse import coo_array
from scipy.special import xlogy

import tensorsmooth as ts
from tensorsmooth._base.arrays import to_host

SHAPE = (7, 8, 9)


def positive(shape=SHAPE, rank=2, seed=0, mean=1.0):
    rng = np.random.default_rng([seed, 1])
    factors = [rng.gamma(0.6, 1, (size, rank)) for size in shape]
    weights = np.full(rank, mean / ts.Model(np.ones(rank), factors).to_tensor().mean())
    return ts.Model(weights, factors), rng


def packed(model):
    return np.vstack([model.factors[0] * model.weights, *model.factors[1:]]).ravel()


def built(x):
    return np.einsum("ir,jr,kr->ijk", *np.split(x.reshape(sum(SHAPE), -1), np.cumsum(SHAPE)[:-1]))


def deviance(counts, rates):
    return 2 * np.nansum(xlogy(counts, counts / (rates + 1e-300)) - counts + rates)


def scipy_optimum(tensor, truth, *, sigma=1.0, nonnegative=(), known=0):
    """The least sum of squares from the truth, with the first `known` columns of mode 1 held."""
    modes, seen, start = np.repeat(range(3), np.multiply(SHAPE, truth.rank)), ~np.isnan(tensor), packed(truth)
    free = ~((modes == 1) & (np.arange(len(start)) % truth.rank < known))

    def residuals(x):
        full = start.copy()
        full[free] = x
        return ((built(full) - tensor) / sigma)[seen]

    floor = np.where(np.isin(modes, nonnegative), 0, -np.inf)[free]
    return 2 * least_squares(residuals, start[free], bounds=(floor, np.inf), ftol=1e-13, xtol=1e-13).cost


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("spread", [None, (7, 1, 1), (8, 9), SHAPE])
@pytest.mark.parametrize(
    ("nonnegative", "known"), [([], 0), ([1, 2], 0), ([], 1), ([0, 2], 2), ([0, 1, 2], 1)]
)
def test_constrained_and_weighted_fits_reach_scipys_optimum(nonnegative, known, spread, missing):
    truth, rng = positive()
    sigma = 0.2 * (1 if spread is None else rng.lognormal(0, 1, spread))
    tensor = np.where(rng.random(SHAPE) < missing, np.nan, rng.normal(truth.to_tensor(), sigma))
    fixed = {1: truth.factors[1][:, :known]} if known else None
    result = ts.decompose(
        tensor, 2, nonnegative=nonnegative, fixed=fixed, sigma=None if spread is None else sigma
    )
    loss = np.nansum(((result.to_tensor() - tensor) / sigma) ** 2)
    assert loss == pytest.approx(
        scipy_optimum(tensor, truth, sigma=sigma, nonnegative=nonnegative, known=known), rel=1e-5
    )
    assert result.relative_error**2 == pytest.approx(loss / np.nansum((tensor / sigma) ** 2))
    assert result.status == "optimal"
    assert all(result.factors[mode].min() >= 0 for mode in nonnegative)
    given = truth.factors[1][:, :known]
    np.testing.assert_allclose(
        result.factors[1][:, :known], given / np.linalg.norm(given, axis=0), atol=1e-14
    )


@pytest.mark.parametrize("form", ["dense", "missing", "sparse", "fixed"])
@pytest.mark.parametrize("mean", [0.5, 30])
def test_the_poisson_fit_reaches_scipys_likelihood(mean, form):
    truth, rng = positive(mean=mean)
    counts = rng.poisson(truth.to_tensor()).astype(float)
    counts[rng.random(SHAPE) < 0.2 * (form == "missing")] = np.nan
    start, held = packed(truth), np.zeros((sum(SHAPE), 2), bool)
    held[7:15, 0] = form == "fixed"
    bounds = [(x, x) if is_held else (1e-12, None) for x, is_held in zip(start, held.ravel(), strict=True)]

    def loss_and_gradient(x):
        slopes, (a, b, c) = 2 * np.nan_to_num(1 - counts / built(x)), np.split(x.reshape(-1, 2), [7, 15])
        paths = ("ijk,jr,kr->ir", b, c), ("ijk,ir,kr->jr", a, c), ("ijk,ir,jr->kr", a, b)
        return deviance(counts, built(x)), np.vstack([np.einsum(p, slopes, *f) for p, *f in paths]).ravel()

    reference = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-13})
    fixed = {1: truth.factors[1][:, 0]} if form == "fixed" else None
    result = ts.decompose(coo_array(counts) if form == "sparse" else counts, 2, loss="poisson", fixed=fixed)
    assert deviance(counts, result.to_tensor()) == pytest.approx(reference.fun, rel=1e-5)
    assert (result.nonnegative, result.status) == (True, "optimal")
    error = np.sqrt(np.nansum((counts - result.to_tensor()) ** 2) / np.nansum(counts**2))
    assert result.relative_error == pytest.approx(error)


def test_the_robust_fit_is_scipys_optimum_without_the_planted_outliers():
    truth, rng = positive()
    clean, is_bad = rng.normal(truth.to_tensor(), 0.05), rng.random(SHAPE) < 0.03
    result = ts.decompose(clean + 40 * is_bad, 2, loss="robust")
    np.testing.assert_array_equal(result.outliers, is_bad)
    loss = np.sum((result.to_tensor() - clean)[~is_bad] ** 2)
    assert loss == pytest.approx(scipy_optimum(np.where(is_bad, np.nan, clean), truth), rel=1e-5)
    assert f"{is_bad.sum()} of the entries set aside" in str(result)
    assert "fill in" not in str(result)


@pytest.mark.parametrize("height", [30, 1e9])
@pytest.mark.parametrize("rank", [3, None])
def test_outliers_of_any_size_leave_an_exact_fit(rank, height):
    tensor, truth = ts.planted((12, 14, 16), 3, rng=1)
    is_bad = np.random.default_rng(2).random(tensor.shape) < 0.02
    result = ts.decompose(np.where(is_bad, height * tensor.std(), tensor), rank, loss="robust")
    assert (result.status, ts.match(truth, result).max_error < 1e-8) == ("exact", True)
    np.testing.assert_array_equal(result.outliers, is_bad)


@pytest.mark.parametrize("rank", [3, None])
def test_a_narrow_high_peak_is_a_component_and_not_outliers(rank):
    (weights, factors), rng = positive((20, 24, 22), 3)
    for factor in factors:
        factor[:, 0] = 30 * (np.abs(np.arange(len(factor)) - 9) < 2) * rng.uniform(0.5, 1, len(factor))
    truth = ts.Model(weights, factors)
    tensor = rng.normal(truth.to_tensor(), 0.05) + 100 * (rng.random(truth.shape) < 0.01)
    assert ts.match(truth, ts.decompose(tensor, rank, loss="robust")).max_error < 0.02


@pytest.mark.parametrize("kind", ["a fifth on one side", "a code for missing", "one fibre"])
def test_outliers_that_lean_one_way_are_set_aside(kind):
    truth, rng = positive((20, 24, 22), 3, mean=2.0)
    tensor, draws = rng.normal(truth.to_tensor(), 0.1), rng.random(truth.shape)
    is_bad = draws < {"a fifth on one side": 0.2, "a code for missing": 0.03, "one fibre": 0}[kind]
    is_bad[4, 3] |= kind == "one fibre"
    tensor[is_bad] = (
        -99 if kind == "a code for missing" else tensor[is_bad] + rng.uniform(5, 20, is_bad.sum())
    )
    result = ts.decompose(tensor, 3, loss="robust")
    np.testing.assert_array_equal(result.outliers, is_bad)
    assert ts.match(truth, result).max_error < 0.02


@pytest.mark.parametrize(("loss", "rank"), [("poisson", 13), ("robust", 18)])
def test_a_rank_of_many_like_terms_is_found(loss, rank):
    truth, rng = positive((30, 32, 28), rank, mean=10.0)
    rates = truth.to_tensor()
    spoilt = rng.normal(rates, 0.1) + 300 * (rng.random(rates.shape) < 0.02)
    assert ts.decompose(rng.poisson(rates) if loss == "poisson" else spoilt, loss=loss).rank == rank


def test_counts_that_vary_more_than_poissons_get_their_rank_and_honest_errors():
    truth, rng = positive((30, 32, 28), 4, mean=2.0)
    result = ts.decompose(rng.poisson(truth.to_tensor() * rng.gamma(3, 1 / 3, truth.shape)), loss="poisson")
    assert (result.rank, result.dispersion > 2) == (4, True)
    ratios = result.component_errors / ts.match(result, truth).errors
    assert 1 / 3 < ratios.min() <= ratios.max() < 3


def test_errors_hold_where_slices_have_fewer_counts_than_loadings():
    rng = np.random.default_rng(0)
    truth = ts.Model(np.full(5, 300.0), [rng.dirichlet(np.full(size, 0.05), 5).T for size in (100, 80, 60)])
    result = ts.decompose(coo_array(rng.poisson(truth.to_tensor())), 5, loss="poisson")
    ratios = result.component_errors / ts.match(result, truth).errors
    assert 1 / 3 < ratios.min() <= ratios.max() < 3


def test_counts_whose_zeros_are_marked_missing_are_refused():
    counts = case("poisson")[0]
    with pytest.raises(ValueError, match="no count of 0"):
        ts.decompose(np.where(counts > 0, counts, np.nan), 3, loss="poisson")


def test_tied_modes_resist_outliers_too():
    tensor, truth = ts.planted((14, 14, 10), 3, symmetric=[(0, 1)], noise=0.05, rng=0)
    is_bad = np.random.default_rng(0).random(tensor.shape) < 0.01
    result = ts.decompose(tensor + 50 * tensor.std() * is_bad, 3, symmetric=[(0, 1)], loss="robust")
    np.testing.assert_array_equal(result.outliers, is_bad)
    assert ts.match(truth, result).max_error < 0.05


def test_clean_data_has_no_outliers():
    tensor, _ = ts.planted((12, 14, 16), 3, noise=0.1, rng=1)
    robust = ts.decompose(tensor, loss="robust")
    assert not robust.outliers.any()
    assert robust.relative_error == pytest.approx(ts.decompose(tensor, 3).relative_error, rel=1e-5)


def case(kind, seed=0):
    """A tensor of rank 3, the options for it, and the truth."""
    truth, rng = positive((20, 24, 22), 3, seed, mean=2.0)
    rates = truth.to_tensor()
    sigma = 0.2 * rng.lognormal(0, 1, rates.shape)
    noisy, counts = rng.normal(rates, 0.2), rng.poisson(rates)
    spikes = 100 * (rng.random(rates.shape) < 0.01)
    return *{
        "some modes": (noisy, {"nonnegative": [0, -1]}),
        "fixed": (noisy, {"fixed": {1: truth.factors[1][:, [2]]}}),
        "sigma": (rng.normal(rates, sigma), {"sigma": sigma}),
        "poisson": (counts, {"loss": "poisson"}),
        "robust": (noisy + spikes, {"loss": "robust"}),
        "robust sigma": (rng.normal(rates, sigma) + spikes, {"loss": "robust", "sigma": sigma}),
        "sparse": (coo_array(noisy), {}),
        "sparse poisson": (coo_array(counts), {"loss": "poisson"}),
    }[kind], truth


KINDS = ["some modes", "fixed", "sigma", "poisson", "robust", "robust sigma", "sparse", "sparse poisson"]


@pytest.mark.parametrize("kind", KINDS)
def test_rank_status_errors_diagnosis_and_files_work_with_each_model(kind, tmp_path):
    tensor, options, truth = case(kind)
    result = ts.decompose(tensor, **options)
    assert (result.rank, result.status, result.rank_choice.clear, result.unique) == (3, "optimal", True, True)
    ratios = result.component_errors / ts.match(result, truth).errors
    assert 0.5 < ratios.min() <= ratios.max() < 2
    if "sigma" in options or "poisson" in kind:
        assert result.dispersion == pytest.approx(1, abs=0.15)

    checked = ts.diagnose(tensor, result, nonnegative=result.nonnegative)
    assert checked.status == "optimal"
    np.testing.assert_allclose(checked.component_errors, result.component_errors, rtol=0.2)
    assert ts.diagnose(tensor, (1.2 * result.weights, result.factors), **options).status == "unrefined"

    ts.io.save(tmp_path / "result.npz", result)
    for copy in (ts.io.load(tmp_path / "result.npz"), pickle.loads(pickle.dumps(result))):
        assert str(copy) == str(result)
        np.testing.assert_array_equal(copy.influence().residuals, result.influence().residuals)
        scores = copy.transform(tensor, sigma=options.get("sigma"))
        np.testing.assert_allclose(scores, result.factors[0] * result.weights, atol=2e-3 * scores.max())


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "fixed"])
def test_the_scan_agrees(kind):
    tensor, options, _ = case(kind)
    scan = ts.scan_ranks(tensor, 4, starts=2, **options)
    assert scan.rank == 3
    assert np.all(np.diff(scan.explained[:3]) > 0)


@pytest.mark.parametrize("kind", ["sigma", "poisson", "robust", "fixed"])
def test_cross_validation_finds_the_rank(kind):
    tensor, options, _ = case(kind)
    assert ts.decompose(tensor, "cv", **options).rank == 3


@pytest.mark.parametrize("kind", KINDS)
def test_too_high_a_rank_is_noticed(kind):
    tensor, options, _ = case(kind)
    with pytest.warns(UserWarning, match="supports only 3"):
        result = ts.decompose(tensor, 4, **options)
    assert result.supported.tolist() == [True, True, True, False]


@pytest.mark.parametrize("kind", KINDS)
def test_a_start_and_a_quick_fit(kind):
    tensor, options, truth = case(kind)
    assert ts.match(truth, ts.decompose(tensor, 3, init=truth, **options)).max_error < 0.1
    assert ts.decompose(tensor, 3, quick=True, **options).status == "unrefined"


@pytest.mark.parametrize("kind", KINDS[:6])
def test_every_array_library_gives_the_same_answer(kind, to_library):
    tensor, options, _ = case(kind)
    expected, result = (ts.decompose(each, 3, **options) for each in (tensor, to_library(tensor * 1.0)))
    assert type(result.weights) is type(to_library(tensor))
    np.testing.assert_allclose(to_host(result.weights), expected.weights, rtol=1e-3)
    np.testing.assert_allclose(result.component_errors, expected.component_errors, rtol=0.05)
    scores = result.transform(to_library(tensor * 1.0), sigma=options.get("sigma"))
    np.testing.assert_allclose(to_host(scores), expected.factors[0] * expected.weights, atol=1)


@pytest.mark.parametrize("scale", [1e-200, 1e-6, 1e200])
@pytest.mark.parametrize("kind", KINDS)
def test_units_do_not_matter(kind, scale):
    tensor, options, _ = case(kind)
    expected = ts.decompose(tensor, 3, **options)
    options |= {"sigma": options["sigma"] * scale} if "sigma" in options else {}
    np.testing.assert_allclose(
        ts.decompose(tensor * scale, 3, **options).weights / scale, expected.weights, rtol=2e-3
    )


def test_known_spectra_separate_components_whose_amounts_are_proportional():
    (weights, (a, b, c)), rng = positive((10, 30, 20), 3)
    truth = ts.Model(weights, [a[:, [0, 0, 2]], b, c])
    result = ts.decompose(rng.normal(truth.to_tensor(), 0.01), 3, fixed={1: b[:, :2]})
    assert ts.match(truth, result).max_error < 0.01
    assert not result.swamped.any()
    assert not result.loading_errors[1][:, :2].any()


def test_a_known_component_keeps_its_place_and_sign_even_if_it_is_absent():
    tensor, (_, (_, b, _)) = ts.planted((10, 12, 14), 2, noise=0.01, rng=0)
    known = np.column_stack([np.full(12, -(12**-0.5)), -b[:, 1]])
    result = ts.decompose(tensor, fixed={1: known})
    np.testing.assert_allclose(result.factors[1][:, :2], known)
    assert result.supported.tolist() == [False, True, True]


def test_complex_tensors_take_fixed_columns_and_sigma():
    rng = np.random.default_rng(0)
    truth = ts.Model(np.ones(2), [rng.normal(size=(size, 2, 2)) @ [1, 1j] for size in SHAPE])
    known = truth.factors[2][:, :1] / np.linalg.norm(truth.factors[2][:, 0])
    result = ts.decompose(truth.to_tensor(), 2, fixed={2: known}, sigma=rng.uniform(1, 5, SHAPE))
    np.testing.assert_allclose(result.factors[2][:, :1], known)
    np.testing.assert_allclose(result.to_tensor(), truth.to_tensor(), atol=1e-8)


def test_the_summary_names_the_loss_that_suits_the_data():
    advice = {kind: str(ts.decompose(case(kind)[0], 3)) for kind in ("fixed", "poisson", "sparse poisson")}
    assert "loss=" not in advice.pop("fixed")
    assert all("loss='poisson'" in text for text in advice.values())
    spiked = case("fixed")[0] + 5 * (np.random.default_rng(0).random((20, 24, 22)) < 0.01)
    assert "loss='robust'" in str(ts.decompose(spiked, 3))
    digitised = np.round(1000 * positive()[0].to_tensor())
    assert "loss=" not in str(ts.decompose(digitised, 2))


ONES, COLUMN = np.ones(SHAPE), np.arange(8.0)


@pytest.mark.parametrize(
    ("tensor", "options", "message"),
    [
        (-ONES, {"loss": "poisson"}, "needs counts, but tensor holds -1; give the counts"),
        (ONES, {"loss": "huber"}, "choose one of"),
        (ONES, {"sigma": np.arange(9)}, r"sigma is 0 at entry \(0, 0, 0\); give"),
        (ONES, {"sigma": np.nan}, "sigma is nan"),
        (ONES, {"sigma": np.ones(7)}, r"the shape \(7, 1, 1\)"),
        (ONES, {"sigma": 1, "loss": "poisson"}, "leave sigma out"),
        (ONES, {"fixed": {0: COLUMN}}, "give 7 rows"),
        (ONES, {"fixed": {1: np.eye(8)}}, "raise the rank"),
        (ONES, {"fixed": {1: np.outer(COLUMN, [1, -2])}}, "linearly dependent.*remove"),
        (ONES, {"fixed": {1: COLUMN * np.nan}}, "NaN"),
        (ONES, {"fixed": {3: COLUMN}}, "from 0 to 2"),
        (ONES, {"fixed": {1: -COLUMN}, "loss": "poisson"}, "negative entries"),
        (ONES, {"fixed": {mode: np.ones(size) for mode, size in enumerate(SHAPE)}}, "leave one out"),
        (ONES, {"fixed": {1: np.eye(8, 2)}, "loss": "poisson"}, "all 0 at index 2"),
        (ONES, {"fixed": [COLUMN]}, "give a dict"),
        (ONES, {"nonnegative": 1}, "a list of modes"),
        (ONES, {"nonnegative": [True, False, True]}, "from 0 to 2"),
        (np.ones((3, 3, 4)), {"nonnegative": [0], "symmetric": [(0, 1)]}, "name all of them"),
        (np.ones((3, 3, 3)), {"loss": "poisson", "symmetric": True}, "leave symmetric out"),
        (1j * ONES, {"loss": "poisson"}, "complex"),
        (coo_array(ONES), {"loss": "robust"}, "toarray"),
        (coo_array(ONES), {"sigma": 1}, "toarray"),
        (coo_array(ONES), {"mask": ONES}, "toarray"),
        (coo_array(ONES * np.nan), {}, "NaN"),
    ],
)
def test_bad_input_names_the_cure(tensor, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ts.decompose(tensor, 2, **options)


@pytest.mark.parametrize("options", [{"loss": "poisson"}, {"loss": "robust"}, {"sigma": COLUMN[:, None] + 1}])
def test_a_tensor_of_zeros_has_no_components(options):
    assert ts.decompose(0 * ONES, **options).rank == 0


def test_sigma_may_be_nan_where_the_entry_is_missing():
    tensor, options, truth = case("sigma")
    tensor[3, 4] = options["sigma"][3, 4] = np.nan
    assert ts.match(truth, ts.decompose(tensor, 3, **options)).max_error < 0.02
