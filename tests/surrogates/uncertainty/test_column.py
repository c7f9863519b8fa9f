"""The column's interval is as wide as the errors of a known process need, and no wider."""

import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import ozonekit as ok

YEARS = np.arange(360) / 12
SEASON = 10 * np.cos(2 * np.pi * YEARS)


def red(seed, *kept):
    """Noise that has passed through a memory for each of `kept`."""
    values = np.random.default_rng(seed).standard_normal(len(YEARS) + 500)
    for share in kept:
        values = lfilter([1], [1, -share], values)
    return values[500:]


def total_ozone(series):
    coords = {"time": xr.date_range("1990", periods=len(series), freq="MS"), "lat": [-30.0, 30]}
    values = np.outer(300 + series, [0.9, 1.1])
    return xr.DataArray(values, coords, list(coords), "toz", {"units": "DU"})


def forecast(series, fitted, ahead, method="structural"):
    """The column's absolute errors, and its interval's half-widths."""
    field = total_ozone(series)
    model, truth = ok.emulate(field[:fitted], method, screen=False), field[fitted:][:ahead]
    lower, upper = model.column_interval(truth.time)
    return np.array([abs((lower + upper) / 2 - ok.column(truth)), (upper - lower) / 2])


@pytest.mark.parametrize("kept", [(0,), (0.7,), (0.7, 0.96)], ids=["white", "red", "smooth"])
def test_short_records_get_intervals_near_the_best_fixed_one(kept):
    errors, half = np.stack([forecast(SEASON + red(s, *kept), 42, 18) for s in range(30)], axis=1)
    assert 0.84 < np.mean(errors <= half) < 0.96
    known = np.quantile(errors, 0.9, axis=0)  # with hindsight, at each lead
    own, best = (np.mean(2 * h + 20 * np.maximum(errors - h, 0)) for h in (half, known))
    assert own < 1.35 * best  # back-tests alone give 1.5 for the smooth series


def test_a_method_that_lacks_the_seasons_is_given_their_size():
    errors, half = forecast(SEASON + red(0, 0), 60, 24, "mean")
    assert np.mean(errors <= half) > 0.85 and half.mean() < 15


def test_a_method_that_knows_a_wave_is_not_given_its_size():
    errors, half = forecast(SEASON + 10 * np.sin(3.7 * YEARS) + 0.1 * red(0, 0), 72, 18, "c-optdmd")
    assert np.mean(errors <= half) > 0.8 and half.max() < 0.6


@pytest.mark.parametrize("until", [15, 30], ids=["stops", "goes on"])
def test_a_trend_is_covered_whether_or_not_it_stops(until):
    errors, half = forecast(SEASON + 2 * np.minimum(YEARS, until) + red(0, 0.5), 180, 180)
    assert np.mean(errors <= half) > 0.8
    assert half[:6].max() < 3  # the weather alone needs 1.9
