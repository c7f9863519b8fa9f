import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ozonekit.surrogates.emulate import prepare


def large_field(values):
    return xr.DataArray(values, {"time": pd.date_range("2000", periods=800)}, ("time", "cell"))


@pytest.mark.parametrize(
    ("dtype", "size"), [("f4", 1), ("f4", 1e-30), ("f8", 1), ("f8", 1e-60), ("f8", 1e60), ("i4", 9)]
)
@pytest.mark.parametrize("gap_share", [0, 0.05])
def test_small_anomalies_on_a_large_mean_survive_single_precision(dtype, size, gap_share):
    rng = np.random.default_rng(0)
    values = (size * (1e4 + rng.standard_normal((800, 700)))).astype(dtype)
    if gap_share:
        values = np.where(rng.random(values.shape) < gap_share, np.nan, values)
    snapshots = prepare(large_field(values), screen=False).snapshots
    expected = (values - np.nanmean(values, axis=0, dtype=float)) / size
    assert snapshots.anomalies.dtype == np.float32
    assert snapshots.has_gaps == bool(gap_share)
    np.testing.assert_allclose(snapshots.anomalies * (snapshots.scale / size), expected, atol=1e-5)


def test_one_negative_value_at_any_time_lets_the_field_be_negative():
    values = np.random.default_rng(0).uniform(1, 2, (800, 5))
    assert prepare(large_field(values), screen=False).layout.nonnegative
    values[401, 3] = -1
    assert not prepare(large_field(values), screen=False).layout.nonnegative
