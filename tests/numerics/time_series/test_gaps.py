import numpy as np
import pytest

from ozonekit.numerics.time_series.gaps import fill_gaps

YEARS = np.arange(240) / 12
RNG = np.random.default_rng(0)
SEASONS = np.outer(np.sin(2 * np.pi * YEARS), RNG.standard_normal(200))
SIGNAL = SEASONS + RNG.standard_normal((240, 3)) @ RNG.standard_normal((3, 200))
NOISY = SIGNAL + 0.05 * RNG.standard_normal(SIGNAL.shape)
SCATTERED = RNG.random(SIGNAL.shape) < 0.05


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_gaps_take_the_weather_of_other_cells_and_the_rest_is_untouched(dtype):
    given = np.where(SCATTERED, np.nan, NOISY).astype(dtype)
    filled = fill_gaps(given, YEARS)
    np.testing.assert_array_equal(filled[~SCATTERED], given[~SCATTERED])
    assert filled.dtype == dtype and np.std((filled - SIGNAL)[SCATTERED]) < 0.03


def test_one_long_gap_is_worked_on_after_the_scattered_ones_have_settled():
    given = np.where(SCATTERED, np.nan, NOISY)
    given[:120, 7] = np.nan
    assert np.std((fill_gaps(given, YEARS) - SIGNAL)[:120, 7]) < 0.05 * np.std(SIGNAL[:, 7])


def test_a_field_of_zeros_stays_so():
    assert not fill_gaps(np.where(SCATTERED, np.nan, 0.0), YEARS).any()
