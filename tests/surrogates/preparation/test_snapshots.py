import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.surrogates.emulate import prepare
from ozonekit.synthetic.stratosphere import stratosphere_response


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


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("screen", [False, True])
@pytest.mark.parametrize("mean_of_one_cell", [30, 3e6])
def test_each_cell_keeps_its_own_changes_and_the_field_is_untouched(
    dtype, screen, mean_of_one_cell
):
    values = 30 + np.random.default_rng(0).standard_normal((800, 700))
    values[:, 5] += mean_of_one_cell - 30
    values = values.astype(dtype)
    before = values.copy()
    snapshots = prepare(large_field(values), screen).snapshots
    np.testing.assert_array_equal(values, before)
    mean = values.mean(axis=0, dtype=float)
    np.testing.assert_allclose(snapshots.mean, mean, rtol=0, atol=1e-5)
    np.testing.assert_allclose(snapshots.anomalies * snapshots.scale, values - mean, atol=1e-5)


def test_a_value_that_is_set_aside_does_not_reach_the_snapshots():
    values = 30 + np.random.default_rng(0).standard_normal((800, 700))
    values[401, 3] = 3000
    snapshots = prepare(large_field(values)).snapshots
    assert np.abs(snapshots.anomalies).max() * snapshots.scale < 6


def test_a_model_neither_keeps_its_field_nor_follows_later_changes_to_it():
    field = stratosphere_response(days=60, latitudes=6)
    field = field.copy(data=field.values.copy()).assign_coords(area=("lat", np.full(6, 8e13)))
    expected = ok.emulate(field, "mean").column("2030")
    model, values = ok.emulate(field, "mean"), weakref.ref(field.values)
    field.values[:], field.area.values[:], field.attrs["units"] = 0, 1, "K"
    del field
    gc.collect()
    assert values() is None
    xr.testing.assert_identical(model.column("2030"), expected)


def test_a_model_with_intervals_can_be_sent_to_another_process():
    model = ok.emulate(stratosphere_response(days=60, latitudes=6), "mean")
    model.interval("2030")
    sent = pickle.loads(pickle.dumps(model))  # noqa: S301
    xr.testing.assert_identical(sent.column("2030"), model.column("2030"))


def test_one_negative_value_at_any_time_lets_the_field_be_negative():
    values = np.random.default_rng(0).uniform(1, 2, (800, 5))
    assert prepare(large_field(values), screen=False).layout.nonnegative
    values[401, 3] = -1
    assert not prepare(large_field(values), screen=False).layout.nonnegative
