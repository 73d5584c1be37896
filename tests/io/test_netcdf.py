import numpy as np
import pandas as pd
import pytest
import xarray

import tensorsmooth as ts


@pytest.fixture
def weather():
    values = 280 + ts.planted((3, 4, 5), 2, rng=0).tensor
    values[1, 2, 3] = np.nan
    coordinates = {"day": pd.date_range("2020-01-30", periods=3), "level": [850, 700, 500, 250]}
    return xarray.DataArray(values, coordinates, ("day", "level", "site"), name="kelvin")


@pytest.mark.parametrize("name", ["w.nc", "w.NC4"])
@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_fill_values_and_packing_are_undone_and_labels_kept(weather, engine, name, tmp_path):
    packing = {"dtype": "int16", "scale_factor": 1e-3, "add_offset": 280.0, "_FillValue": -9999}
    weather.to_netcdf(tmp_path / name, engine=engine, encoding={"kelvin": packing})
    loaded = ts.io.load_tensor(tmp_path / name)
    np.testing.assert_allclose(loaded.values, weather, atol=1e-3)
    assert loaded.labels == {
        "day": ("2020-01-30", "2020-01-31", "2020-02-01"),
        "level": (850, 700, 500, 250),
        "site": (0, 1, 2, 3, 4),
    }


def test_numeric_labels_reach_files_and_plots(weather, tmp_path):
    weather.to_netcdf(tmp_path / "w.nc")
    result = ts.decompose(ts.io.load_tensor(tmp_path / "w.nc"), 1)
    for name in ("r.npz", "r.mat", "r.csv"):
        ts.io.save(tmp_path / name, result)
    assert ts.io.load(tmp_path / "r.npz").labels == result.labels
    assert "level,850," in (tmp_path / "r.csv").read_text()
    assert ts.plot.components(result, "level").get_xlabel() == "level"


def test_one_of_several_variables_must_be_named(weather, tmp_path):
    xarray.Dataset({"kelvin": weather, "double": 2 * weather}).to_netcdf(tmp_path / "w.nc")
    with pytest.raises(ValueError, match=r"several tensors: kelvin .* double"):
        ts.io.load_tensor(tmp_path / "w.nc")
    np.testing.assert_array_equal(ts.io.load_tensor(tmp_path / "w.nc", variable="double").values, 2 * weather)


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_a_file_cut_short_is_refused(weather, engine, tmp_path):
    weather.to_netcdf(path := tmp_path / "w.nc", engine=engine)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="cannot be read as a NetCDF file"):
        ts.io.load_tensor(path)
