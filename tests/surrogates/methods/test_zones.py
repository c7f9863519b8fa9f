import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

import ozonekit as ok
from ozonekit.surrogates.emulate import prepare
from ozonekit.surrogates.methods.zones import zonal_modes

GLOBE = np.linspace(-75, 75, 16)


def on_latitudes(values, step="MS", latitudes=GLOBE):
    coords = {"time": xr.date_range("2000", periods=len(values), freq=step), "lat": latitudes}
    return xr.DataArray(values, coords, ("time", "lev", "lat"))


def red(rng, shape, *kept):
    values = rng.standard_normal((shape[0] + 1500, *shape[1:]))
    for share in kept:
        values = lfilter([1], [1, -share], values, axis=0)
    return values[1500:] / values.std()


@pytest.mark.parametrize("step", ["MS", "D"])
@pytest.mark.parametrize("levels", [1, 3])
@pytest.mark.parametrize("latitudes", [GLOBE, GLOBE[5:], GLOBE[-3:], GLOBE[:1]], ids=len)
def test_all_the_modes_together_are_the_field(step, levels, latitudes):
    values = np.random.default_rng(0).standard_normal((80, levels, len(latitudes)))
    snapshots = prepare(on_latitudes(values, step, latitudes), screen=False).snapshots
    modes = zonal_modes(snapshots, snapshots.filled, 60)
    assert len(modes.patterns) == values[0].size
    rebuilt = snapshots.filled @ modes.projection.T @ modes.patterns
    np.testing.assert_allclose(rebuilt, snapshots.filled, atol=1e-9)


@pytest.mark.parametrize("levels", [3, 40])  # the intervals then rest on a sample of the cells
def test_forecasts_and_intervals_do_not_depend_on_the_order_of_the_grid(levels):
    rng = np.random.default_rng(0)
    weather = red(rng, (60, 12), 0.9) @ rng.standard_normal((12, levels * 16))
    field = on_latitudes(rng.normal(weather).reshape(60, levels, 16))
    turned = field.isel(lat=slice(None, None, -1)).transpose()
    first, second = (ok.emulate(one, "structural", screen=False) for one in (field, turned))
    assert abs(first.predict("2005") - second.predict("2005")).max() < 1e-6
    assert abs(first.interval("2005")[1] - second.interval("2005")[1]).max() < 1e-4


def test_a_slow_mean_is_carried_on_beneath_transport():
    slopes = []
    for rng in map(np.random.default_rng, range(4)):
        mean, moved = red(rng, (120, 6, 1), 0.99), 3 * red(rng, (120, 6, 16), 0.3)
        areas = np.cos(np.radians(GLOBE))
        moved -= np.average(moved, axis=2, weights=areas, keepdims=True)
        model = ok.emulate(on_latitudes(mean + moved), "structural", screen=False)
        last, later = mean[-1, :, 0] - mean.mean(axis=(0, 2)), model.predict("2010-06-01")
        carried = later.values.reshape(6, 16) @ areas / areas.sum() - mean.mean(axis=(0, 2))
        slopes.append(carried @ last / (last @ last))
    assert np.mean(slopes) > 0.7  # the process itself keeps 0.94


@pytest.mark.parametrize(("kept", "most"), [((0.99, 0.997), 0.92), ((0.995,), 1.1)])
def test_a_daily_total_keeps_its_slope_only_if_it_is_smooth(kept, most):
    own, persistence = [], []
    for rng in map(np.random.default_rng, range(8)):
        total = red(rng, (1340, 1, 1), *kept)
        moved = 0.3 * red(rng, (1340, 1, 16), 0.9)
        field = on_latitudes(total * np.ones((2, 1)) + moved * [[1], [-1]], "D")
        model = ok.emulate(field[:1278], "structural", screen=False)
        own.append(model.predict(field.time[1278:]).mean(["lev", "lat"]) - total[1278:, 0, 0])
        persistence.append(total[1278:] - total[1277])
    assert np.linalg.norm(own) < most * np.linalg.norm(persistence)
