import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ozonekit.report.pages.drivers import _anomalies


@pytest.mark.parametrize("step", ["MS", "D"])
def test_the_anomalies_of_a_rising_record_do_not_jump_at_the_new_year(step):
    times = pd.date_range("2000", "2009-12-31", freq=step)
    years = (times - times[0]).days.to_numpy() / 365.25
    series = xr.DataArray(years + 0.3 * np.cos(2 * np.pi * years), {"time": times})
    np.testing.assert_allclose(_anomalies(series), years - years.mean(), atol=0.02)


@pytest.mark.parametrize("months", [26, 36, 120])
def test_the_seasons_of_a_short_record_are_not_taken_for_a_trend(months):
    times = pd.date_range("2000", periods=months, freq="MS")
    series = xr.DataArray(300 + 10 * np.sin(np.pi * np.arange(months) / 6), {"time": times})
    np.testing.assert_allclose(_anomalies(series), 0, atol=1e-9)


def test_the_anomalies_of_a_record_with_a_gap_do_not_jump_at_the_new_year():
    series = xr.DataArray(np.arange(120.0), {"time": pd.date_range("2000", periods=120, freq="MS")})
    np.testing.assert_allclose(np.diff(_anomalies(series.where(series >= 60))[60:]), 1, atol=0.1)
