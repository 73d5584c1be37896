"""Measured data, against published answers."""

import numpy as np
import pytest
from scipy.io import loadmat
from tensorly import datasets

import tensorsmooth as ts


@pytest.fixture(scope="module")
def amino(shared_data):
    return loadmat(shared_data / "tensors" / "amino_claus.mat")


def least_correlation(result, concentrations):
    return np.abs(np.corrcoef(concentrations.T, result.factors[0].T)[:3, 3:]).max(axis=1).min()


def test_amino_acids_have_rank_three(amino):
    result = ts.decompose(amino["X"])
    assert (result.rank, result.converged, result.rank_choice.clear) == (3, True, False)
    assert result.fit == pytest.approx(0.974951, abs=1e-6)
    assert least_correlation(result, amino["y"]) > 0.998


def test_amino_acids_have_nonnegative_spectra(amino):
    result = ts.decompose(amino["X"], nonnegative=True)
    assert (result.rank, result.converged) == (3, True)
    assert min(factor.min() for factor in result.factors) >= 0
    assert least_correlation(result, amino["y"]) > 0.998


def test_the_scan_of_the_amino_acids_marks_rank_three(amino):
    scan = ts.scan_ranks(amino["X"], 4)
    assert scan.rank == 3
    assert scan.to_frame()["rank"].tolist() == [1, 2, 3, 4]
    assert np.all(np.diff(scan.relative_errors) < 0)
    assert scan.agreement[2] > 0.999


def test_sugar_with_its_missing_entries(shared_data):
    tensor = loadmat(shared_data / "tensors" / "sugar.mat")["X"]
    result = ts.decompose(tensor, 4)
    assert 1 - np.nansum((tensor - result.to_tensor()) ** 2) / np.nansum(tensor**2) >= 0.99878


def test_serology_reaches_its_best_local_optimum():
    assert ts.decompose(datasets.load_covid19_serology().tensor, 4).fit > 0.565346  # the other is 0.564344


def test_serology_has_no_best_fit_of_rank_three():
    with pytest.warns(UserWarning, match="degenerate"):
        assert not ts.decompose(datasets.load_covid19_serology().tensor, 3).converged


def test_an_unclear_rank_is_marked_as_a_choice():
    result = ts.decompose(datasets.load_covid19_serology().tensor)
    scan = result.rank_choice.scan
    assert not result.rank_choice.clear
    assert scan.rank == result.rank
    assert scan.split_half[result.rank - 1] >= 0.85
    assert "a choice" in repr(result)
