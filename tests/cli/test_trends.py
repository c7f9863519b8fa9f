import json
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr


def test_a_real_record_shows_the_fall_of_polar_ozone(cli, data, tmp_path):
    record = data / "fields" / "sbuv_1978-2016.nc"
    done = cli("trends", record, "--variable", "toz", "--end", "1996", "-o", tmp_path)
    assert done.status == 0, done.err
    with xr.open_dataset(tmp_path / "trends.nc") as maps:
        assert maps.attrs["end"].startswith("1996-12")
        assert maps["trend_upper"].sel(lat=-60, method="nearest") < -0.2
        assert maps["trend"].sel(lat=0, method="nearest") == pytest.approx(0, abs=0.15)
    assert pd.read_csv(tmp_path / "trends.csv", index_col="map")["mean"]["trend"] < 0
    assert pd.read_csv(tmp_path / "trend_forms.csv")["best_in"].sum() == pytest.approx(1)


def test_an_empty_period_is_refused_and_writes_nothing(cli, data, tmp_path):
    record = data / "fields" / "sbuv_1978-2016.nc"
    done = cli("trends", record, "--variable", "toz", "--start", "2030", "-o", tmp_path / "out")
    assert done.status == 2
    assert "no time from 2030" in done.err
    assert not list(tmp_path.iterdir())


@pytest.fixture
def rising(tmp_path):
    """A synthetic map that rises by 1 ppb a year in three rows of four, and falls in the other."""
    time, noise = pd.date_range("2000", periods=240, freq="MS"), np.random.default_rng(0).normal
    values = (
        50 + np.outer(np.arange(240) / 12, [1, 1, 1, -1])[..., None] + noise(0, 0.1, (240, 4, 2))
    )
    coords = {"time": time, "lat": [-3.0, -1, 1, 3], "lon": [0.0, 2]}
    field = xr.DataArray(values, coords, name="o3", attrs={"units": "ppb"})
    field.to_netcdf(tmp_path / "map.nc")
    field[:, 0, 0].to_netcdf(tmp_path / "series.nc")
    pd.DataFrame({"wind of qbo": np.sin(np.arange(240) / 4)}, time.rename("time")).to_csv(
        tmp_path / "qbo.csv"
    )
    return tmp_path


def test_the_table_is_in_words_and_programs_get_the_numbers(cli, rising):
    words = "trends", rising / "map.nc", "--no-report", "-o", rising / "out"
    shown = cli(*words).out
    assert re.search(r"Trend +ppb a year +0\.5\d* .* 75\s% +25\s%\n", shown)
    assert "shares of cells whose whole 95 % interval" in shown
    assert "The mean over the area changes by 0.5" in shown
    rows = json.loads(cli(*words, "--json").out)["tables"]["o3, 2000-01 to 2019-12"]
    assert {row["map"]: row["rising"] for row in rows}["linear_trend"] == 0.75


def test_a_single_series_shows_its_intervals(cli, rising):
    words = "trends", rising / "series.nc", "--no-report", "-o", rising / "out"
    found = re.search(r"Trend +ppb a year +\S+ +(\S+) to (\S+)\n", cli(*words).out)
    with xr.open_dataset(rising / "out/trends.nc") as maps:
        bounds = [maps[f"linear_trend_{side}"].item() for side in ("lower", "upper")]
    assert list(map(float, found.groups())) == pytest.approx(bounds, rel=5e-3)
    assert bounds[0] < 1 < bounds[1]
    shown = cli(*words, "--drivers", rising / "qbo.csv").out
    assert re.search(r"Effect of wind of qbo +% +\S+ +\S+ to \S+\n", shown)
    assert "cells" not in shown
