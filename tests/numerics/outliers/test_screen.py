import numpy as np
import pytest

from ozonekit.numerics.outliers.cells import CellStatistics, grid_neighbours, quantiles
from ozonekit.numerics.outliers.screen import bad_values, with_estimates
from ozonekit.numerics.outliers.whole_times import bad_times

YEARS = np.arange(120) / 12
NOISE = np.random.default_rng(0).normal(0, 0.05, (120, 30))
CLEAN = np.linspace(4, 6, 30) + 0.2 * np.sin(2 * np.pi * YEARS)[:, None] + NOISE


def screened(values):
    usual = CellStatistics.of(values)
    bad = bad_values(values, usual, grid_neighbours((5, 6)), bad_times(values, usual))
    return bad, with_estimates(values, bad, usual, YEARS)


@pytest.mark.parametrize(
    ("where", "factor"),
    [(np.s_[50], 2), (np.s_[50, 8], 1.6), (np.s_[50:53, 6:12], 10), (np.s_[50:53, 8], 0)],
    ids=["a time in other units", "a spike", "a gross patch", "zeros"],
)
def test_just_the_bad_values_are_found_and_estimated(where, factor):
    values = CLEAN.copy()
    values[where] *= factor
    bad, estimated = screened(values)
    np.testing.assert_array_equal(bad, values != CLEAN)
    np.testing.assert_allclose(estimated, CLEAN, atol=0.25)


@pytest.mark.parametrize("where", [np.s_[50, 6:18], np.s_[70:, 8]], ids=["shared", "lasting"])
def test_a_real_change_as_large_as_a_spike_is_kept(where):
    values = CLEAN.copy()
    values[where] *= 1.6
    assert not screened(values)[0].any()


def test_quantiles_are_numpy_s():
    values, shares = np.where(NOISE > 0.05, np.nan, CLEAN), [0.2, 0.5, 0.8]
    expected = np.nanquantile(values, shares, axis=0, method="nearest")
    np.testing.assert_array_equal(quantiles(values, *shares), expected)


@pytest.mark.parametrize("size", [1e-60, 1e60])
def test_a_spike_is_found_beyond_the_range_of_single_precision(size):
    values = CLEAN.copy()
    values[50, 8] *= 1.6
    np.testing.assert_array_equal(screened(size * values)[0], values != CLEAN)
