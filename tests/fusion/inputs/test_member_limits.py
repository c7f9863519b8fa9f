import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.fusion.inputs.member_limits import MemberLimits
from tests.fusion.test_map_scenario import synthetic_field
from tests.fusion.test_scenario import synthetic_rows


@pytest.fixture(scope="module")
def fused():
    stations = synthetic_rows().drop(columns="ctm")
    return ok.fuse(ok.collocate(stations, synthetic_field(), units="ppb"), method="linear")


def test_a_skewed_or_signed_quantity_may_run_further():
    values = np.array([20.0, 30, 40, 50, 300, 1500, 9999, 50_000])
    assert MemberLimits(20, 90, 50).is_gross(values).sum() == 3
    assert MemberLimits(1, 90, 8).is_gross(values).sum() == 2
    assert not MemberLimits(-3, 2).is_gross(np.array([1.0, 2, 35])).any()


@pytest.mark.parametrize("value", [9999, 2500, 50_000, -50_000])
def test_a_gross_member_in_rows_gets_no_prediction(fused, value):
    rows = synthetic_rows(seed=1)
    with pytest.warns(ok.OzonekitWarning, match=f"{value} in ctm"):
        result = fused.predict(rows.assign(ctm=rows["ctm"].mask(rows.index == 7, value)))
    assert result.loc[7].isna().all()
    np.testing.assert_allclose(result.drop(7), fused.predict(rows).drop(7))


@pytest.mark.parametrize("resolution", [None, 0.2])
@pytest.mark.parametrize("value", [9999, 50_000])
def test_a_gross_cell_does_not_spread_into_a_map(fused, value, resolution):
    field, spoilt = synthetic_field(), synthetic_field()
    spoilt[3, 7, 10] = value
    with pytest.warns(ok.OzonekitWarning, match=f"{value} in ctm"):
        result = ok.fused_map(fused, spoilt, resolution=resolution)["mean"]
    clean = ok.fused_map(fused, field, resolution=resolution)["mean"]
    assert 1 <= (result.isnull() & clean.notnull()).sum() <= (25 if resolution else 1)
    np.testing.assert_allclose(result.fillna(clean), clean, rtol=1e-6)


def test_the_command_sets_a_gross_cell_aside_too(fused, cli, tmp_path):
    model, ctm, out = (tmp_path / f"{name}.nc" for name in ("model", "ctm", "out"))
    field = synthetic_field()
    field[3, 7, 10] = 9999
    field.to_netcdf(ctm)
    fused.save(model)
    assert "9999 in ctm" in str(cli("predict", model, "--models", ctm, "-o", out))
    assert xr.load_dataset(out)["mean"].isnull().sum() == 1


def synthetic_hours(every="h", end="2020-07-06"):
    axes = {
        "time": pd.date_range("2020-07-01", end, freq=every),
        "lat": np.arange(40.25, 44, 0.5),
        "lon": np.arange(0.25, 4, 0.5),
    }
    values = np.random.default_rng(0).uniform(40, 70, [len(axis) for axis in axes.values()])
    return xr.DataArray(values, axes, name="ctm", attrs={"units": "ppb"})


def synthetic_stations(times):
    places = pd.MultiIndex.from_product([[40.75, 41.25, 43.25], [0.75, 1.25, 3.25], times])
    rows = places.to_frame(False, ["lat", "lon", "time"])
    return rows.assign(observed=np.random.default_rng(1).uniform(50, 60, len(rows)))


@pytest.mark.parametrize("value", [9999, 3000])
@pytest.mark.parametrize(
    ("every", "options"),
    [
        ("h", {"quantity": "mean"}),
        ("h", {"quantity": "mda8"}),
        ("D", {"step": "month"}),
        ("D", {"cell": 2}),
    ],
)
def test_a_gross_value_is_not_hidden_in_a_mean(every, options, value, tmp_path):
    field = synthetic_hours(every, "2020-07-06" if every == "h" else "2020-08-31")
    stations = synthetic_stations(np.unique(field["time"].dt.floor("D"))[:-1])
    spoilt, blank = field.copy(), field.copy()
    spoilt[36, 2, 2], blank[36, 2, 2] = value, np.nan
    spoilt.to_netcdf(path := tmp_path / "ctm.nc")

    table = ok.collocate(stations, blank, units="ppb", **options)
    with pytest.warns(ok.OzonekitWarning, match=f"{value} in ctm"):
        found = ok.collocate(stations, spoilt, units="ppb", **options)
    np.testing.assert_allclose(found["ctm"], table["ctm"])

    fused = ok.fuse(table, method="mean")
    with pytest.warns(ok.OzonekitWarning, match=f"{value} in ctm"):
        result = ok.fused_map(fused, path)["mean"]
    np.testing.assert_allclose(result, ok.fused_map(fused, blank)["mean"], rtol=1e-6)


def test_a_plume_of_another_gas_stays_in_its_mean():
    field = synthetic_hours()
    field[36, 2, 2], field[60, 2, 2] = 3000, 9999
    stations = synthetic_stations(pd.date_range("2020-07-02", periods=2)).assign(species="CO")
    with pytest.warns(ok.OzonekitWarning, match="9999 in ctm"):
        table = ok.collocate(stations, field, units="ppb")
    assert table["ctm"].max() == pytest.approx(float(field[24:48, 2, 2].mean()))
