"""Labels go in through xarray and pandas, and come out beside the loadings and their errors."""

import numpy as np
import pandas as pd
import pytest
import xarray

import tensorsmooth as ts

TENSOR, TRUTH = ts.planted((6, 7, 8), 2, noise=0.05, rng=0)
ARRAY = xarray.DataArray(
    TENSOR, {"site": list("fedcba"), "day": pd.date_range("2020-01-01", periods=7), "depth": np.arange(8) / 2}
)
LABELS = {
    "site": tuple("fedcba"),
    "day": tuple(f"2020-01-0{day}" for day in range(1, 8)),
    "depth": tuple(np.arange(8) / 2),
}


@pytest.mark.parametrize(
    "tensor", [ARRAY, ARRAY.to_series(), ARRAY.to_series().astype("Float64"), ARRAY.chunk(3)]
)
def test_names_and_coordinates_label_the_result(tensor):
    result = ts.decompose(tensor, 2)
    assert result.labels == LABELS
    np.testing.assert_allclose(result.to_tensor(), ts.decompose(TENSOR, 2).to_tensor(), atol=1e-8)


def test_rows_that_a_series_lacks_are_missing_whatever_their_order():
    series = ARRAY.to_series().sample(frac=0.8, random_state=0)
    result = ts.decompose(series, 2)
    assert (result.observed.sum(), result.labels["depth"]) == (len(series), LABELS["depth"])
    rows = [result.labels["site"].index(site) for site in LABELS["site"]]
    assert np.linalg.norm(result.to_tensor()[rows] - TENSOR) < 0.06 * np.linalg.norm(TENSOR)


def test_options_and_new_samples_go_by_name():
    sigma = xarray.DataArray(np.arange(1.0, 7), {"site": list("abcdef")})
    known = TRUTH.factors[2][:, 0]
    result = ts.decompose(ARRAY, 2, sigma=sigma, fixed={"depth": known}, nonnegative=["site"])
    expected = ts.decompose(
        TENSOR, 2, sigma=np.arange(6.0, 0, -1)[:, None, None], fixed={2: known}, nonnegative=[0]
    )
    np.testing.assert_allclose(result.to_tensor(), expected.to_tensor())
    shuffled = ARRAY.isel(day=[2, 3]).sortby("site").transpose("depth", "day", "site")
    np.testing.assert_allclose(result.transform(shuffled, "day"), expected.transform(TENSOR[:, 2:4], 1))
    np.testing.assert_allclose(
        result.transform(ARRAY.isel(day=2), "day"), expected.transform(TENSOR[:, 2], 1)
    )
    assert result.influence("day", shuffled).to_frame().index.tolist() == ["2020-01-03", "2020-01-04"]


def test_fixed_columns_and_one_slice_as_a_table_go_by_their_labels():
    known = pd.DataFrame(TRUTH.factors[0], ARRAY.get_index("site"))
    expected = ts.decompose(ARRAY, 2, fixed={0: known.to_numpy()})
    for given in (known[::-1], xarray.DataArray(known).T.sortby("site")):
        np.testing.assert_allclose(
            ts.decompose(ARRAY, 2, fixed={"site": given}).to_tensor(), expected.to_tensor()
        )
    table = ARRAY.isel(day=0).to_pandas()[::-1].T.rename_axis(index=None, columns=None)
    np.testing.assert_allclose(expected.transform(table, "day"), expected.transform(TENSOR[:, 0], 1))


def test_tables_hold_each_loading_beside_its_error(tmp_path):
    result = ts.decompose(ARRAY, 2)
    table, dataset = result.to_frame().set_index(["mode", "label", "component"]), result.to_xarray()
    assert len(table) == 2 * (6 + 7 + 8)
    expected = result.factors[0][1, 1], result.loading_errors[0][1, 1], result.weights[1]
    assert tuple(table.loc[("site", "e", 1)][["loading", "error", "weight"]]) == expected
    at = dataset.sel(site="e", component=1)
    assert (at.site_loadings, at.site_errors, at.weights) == expected
    dataset.to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    assert ts.decompose(TENSOR, 2).to_xarray()["mode 2_loadings"].shape == (8, 2)
    assert ts.decompose(0 * TENSOR).to_frame().empty


def test_bad_labels_name_the_cure():
    series, result = ARRAY.to_series(), ts.decompose(ARRAY, 2)
    for call, message in [
        (lambda: ts.decompose(pd.concat([series, series[:1]])), "twice; average"),
        (lambda: ts.decompose(series.to_frame("x")), "one of its columns"),
        (lambda: ts.decompose(ARRAY.to_dataset(name="x")), "one of its variables: x"),
        (lambda: ts.decompose(ARRAY, nonnegative=["hour"]), "'site', 'day', 'depth'"),
        (lambda: result.transform(ARRAY.isel(depth=slice(1, None))), "lacks depth 0.0"),
        (lambda: result.transform(ARRAY.rename(day="hour").isel(hour=[0, 1])), "has a mode 'hour'"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
