import numpy as np
import pytest
from scipy import stats

from tensorsmooth import gmm

ROWS = np.random.default_rng(0).exponential(size=(400, 3)) @ np.triu(np.ones((3, 3))) + 50


@pytest.mark.parametrize("order", range(1, 7))
def test_along_any_direction_it_is_the_textbook_cumulant(order):
    direction, tensor = np.array([0.3, -1, 0.6]), gmm.cumulant(ROWS, order)
    for _ in range(order):
        tensor = tensor @ direction
    m2, m3, m4, m5, m6 = stats.moment(ROWS @ direction, range(2, 7))
    expected = [(ROWS @ direction).mean(), m2, m3, m4 - 3 * m2**2, m5 - 10 * m3 * m2]
    assert tensor == pytest.approx([*expected, m6 - 15 * m4 * m2 - 10 * m3**2 + 30 * m2**3][order - 1])


def test_weights_repeat_rows_and_the_precision_is_kept():
    weights = np.arange(400) % 3
    found = gmm.cumulant(ROWS.astype(np.float32), 4, sample_weight=weights)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, gmm.cumulant(ROWS.repeat(weights, axis=0), 4), rtol=1e-3)


@pytest.mark.parametrize("library", ["torch", "dask.array"])
def test_other_libraries(library):
    rows = pytest.importorskip(library).asarray(ROWS)
    np.testing.assert_allclose(gmm.cumulant(rows, 4), gmm.cumulant(ROWS, 4))


@pytest.mark.parametrize("order", [0, 10])
def test_an_order_out_of_range_is_refused(order):
    with pytest.raises(ValueError, match="order"):
        gmm.cumulant(ROWS, order)
