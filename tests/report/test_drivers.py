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
