import numpy as np
import pandas as pd
import xarray as xr

import ozonekit as ok
from ozonekit.atmosphere.space.labels import grid_of


def test_a_grid_and_its_trends_keep_only_the_labels_without_time():
    values = np.random.default_rng(0).normal(40, 1, (2, 36))
    coords = {
        "time": pd.date_range("2000", periods=36, freq="MS"),
        "lat": [10.0, 20.0],
        "name": ("lat", ["low", "high"]),
        "pressure": (("lat", "time"), values),
    }
    field = xr.DataArray(values, coords, ("lat", "time"), "o3", {"units": "ppb"})
    grid = grid_of(field)
    assert grid.values.tolist() == [True, True]
    assert (grid.name, grid.attrs) == ("o3", field.attrs)
    assert set(grid.coords) == {"lat", "name"}
    assert ok.trends(field)["trend"].coords.equals(grid.coords)


def test_changing_a_prediction_leaves_the_model_and_its_input_alone():
    coords = {"time": pd.date_range("2000", periods=36, freq="MS"), "height": ("x", [1.0, 2.0])}
    field = xr.DataArray(np.ones((36, 2)), coords, ("time", "x"), attrs={"sources": ["a"]})
    model = ok.emulate(field, "mean")
    prediction = model.predict(field.time)
    prediction.attrs["sources"].append("b")
    prediction["height"].values[:] = 0
    for other in (field, model.predict(field.time)):
        assert other.attrs["sources"] == ["a"] and other["height"].values.tolist() == [1, 2]
