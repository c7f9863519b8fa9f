import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from tests.fusion.test_scenario import cut, modelled, synthetic_rows


def synthetic_field(start="2016-07-01"):
    lat, lon = np.arange(39, 46.1, 0.5), np.arange(-1, 16.1, 0.5)
    values = modelled(lat[:, None], lon, np.arange(20)[:, None, None])
    axes = {"time": pd.date_range(start, periods=20), "lat": lat, "lon": lon}
    return xr.DataArray(values, axes, name="ctm", attrs={"units": "ppb"})


def scaled(field, east_of=-2):
    return field.copy(data=field * xr.where(field["lon"] > east_of, 0.8, 1))


@pytest.fixture(scope="module")
def field():
    return synthetic_field()


@pytest.fixture(scope="module")
def stations():
    rows = synthetic_rows().drop(columns="ctm")
    rows.attrs["units"] = "ppb"
    return rows


@pytest.fixture(scope="module", params=["collocated", "a table of one's own"])
def fused(request, field, stations):
    table = ok.collocate(stations, field) if request.param == "collocated" else synthetic_rows()
    return ok.fuse(table, "ctm", method="linear", units="ppb")


@pytest.mark.parametrize("east_of", [-2, 5])
def test_a_changed_field_asks_for_its_reference_and_keeps_the_change(fused, field, east_of):
    before = ok.fused_map(fused, field)
    assert "change" not in before
    with pytest.raises(ok.OzonekitError, match="reference="):
        ok.fused_map(fused, scaled(field, east_of))
    after = ok.fused_map(fused, scaled(field, east_of), reference=field)
    np.testing.assert_allclose(after["mean"], scaled(before["mean"], east_of), rtol=1e-5)
    np.testing.assert_allclose(after["change"], after["mean"] - before["mean"], atol=1e-4)
    assert (after["change_lower"] <= after["change"]).all()
    assert (after["change_upper"] <= 0).all()


def test_a_later_period_keeps_the_change_and_states_it_where_it_is_known(fused, field):
    before, later = ok.fused_map(fused, field), scaled(synthetic_field("2050-07-01"))
    alone, beside = ok.fused_map(fused, later), ok.fused_map(fused, later, reference=field)
    np.testing.assert_allclose(alone["mean"], 0.8 * before["mean"], rtol=0.01)
    assert alone["change"].sel(lon=15).isnull().all()
    assert alone["change"].sel(lon=4, lat=42.5).notnull().all()
    np.testing.assert_allclose(beside["change"], -0.2 * before["mean"], rtol=1e-4)


def test_a_reference_of_too_few_days_is_refused(fused, field):
    with pytest.raises(ok.OzonekitError, match="nothing for 5 of the map's 20"):
        ok.fused_map(fused, scaled(field), reference=field[5:])


def test_the_command_finds_the_fitted_files_unless_they_have_changed(
    field, stations, cli, tmp_path
):
    base, changed, model, out = (tmp_path / f"{n}.nc" for n in ("base", "cut", "model", "out"))
    field.to_netcdf(base)
    scaled(field).to_netcdf(changed)
    fused = ok.fuse(ok.collocate(stations, base), method="linear")
    fused.save(model)
    expected = -0.2 * ok.fused_map(fused, base)["mean"]
    cli("predict", model, "--models", f"base={changed}", "-o", out)
    np.testing.assert_allclose(xr.load_dataset(out)["change"], expected, rtol=1e-4)
    assert "change" not in ok.fused_map(fused, {"base": field})
    offshore = ok.fused_map(fused, {"base": scaled(field, east_of=12)})["change"]
    np.testing.assert_allclose(offshore, expected.where(field["lon"] > 12, 0), atol=1e-4)
    kept = base.rename(tmp_path / "kept.nc")
    scaled(field).to_netcdf(base)
    with pytest.raises(ok.OzonekitError, match="reference="):
        ok.write_map(fused, out, {"base": changed})
    out.unlink()
    cli("predict", model, "--models", changed, "--reference", kept, "-o", out)
    np.testing.assert_allclose(xr.load_dataset(out)["change"], expected, rtol=1e-4)


def test_the_command_takes_a_table_as_the_reference_of_a_table(cli, tmp_path):
    fused, rows = ok.fuse(synthetic_rows(), "ctm", method="linear"), synthetic_rows(seed=1)
    model, before, after, out = (tmp_path / n for n in ("m.nc", "a.csv", "b.csv", "out.csv"))
    fused.save(model)
    rows.to_csv(before, index=False)
    cut(rows).to_csv(after, index=False)
    cli("predict", model, "--table", after, "--reference", before, "-o", out)
    np.testing.assert_allclose(pd.read_csv(out)["change"], -0.2 * fused.predict(rows)["mean"], 1e-4)


@pytest.mark.parametrize("how", ["collocated", "nearest cell"])
def test_a_cut_around_one_station_on_one_day_is_found(field, stations, how):
    rough = field.copy(data=field + np.random.default_rng(0).normal(0, 1, field.shape))
    where = {axis: xr.DataArray(stations[axis].to_numpy()) for axis in ("time", "lat", "lon")}
    nearest = stations.assign(ctm=rough.sel(where, method="nearest").values)
    table = ok.collocate(stations, rough) if how == "collocated" else nearest
    fused, (lat, lon) = ok.fuse(table, "ctm", method="linear"), stations.loc[0, ["lat", "lon"]]
    near = (abs(field["lat"] - lat) < 0.6) & (abs(field["lon"] - lon) < 0.6)
    changed = rough.copy(data=rough * xr.where(near & (field["time"].dt.day == 3), 0.8, 1))
    assert "change" not in ok.fused_map(fused, rough)
    with pytest.raises(ok.OzonekitError, match="reference="):
        ok.fused_map(fused, changed)


def test_a_cut_around_one_station_is_found_in_cells_given_as_rows(data):
    table = pd.read_csv(data / "fusion/us_ozone_2005-05-22.csv.gz")
    cells = pd.read_csv(data / "fusion/cmaq_grid_2005-05-22.csv.gz")
    cells = cells.set_axis(["lon", "lat", "time", "cmaq"], axis=1).assign(time="2005-05-22")
    fused = ok.fuse(table, "cmaq", method="linear")
    for rows in (cells, cells.sample(frac=0.8, random_state=0), cells[::2]):
        assert "change" not in fused.predict(rows)
    near = np.hypot(cells["lat"] - table["lat"][0], cells["lon"] - table["lon"][0]) < 0.2
    with pytest.raises(ok.OzonekitError, match="reference="):
        fused.predict(cells.assign(cmaq=cells["cmaq"].mask(near, 0.8 * cells["cmaq"])))


@pytest.mark.parametrize("start", ["2016-07-01", "2016-07-12"])
def test_the_fitted_files_show_a_cut_on_one_day_after_the_fit(field, stations, tmp_path, start):
    field.to_netcdf(tmp_path / "ctm.nc")
    early = stations[stations["time"] < "2016-07-11"]
    fused = ok.fuse(ok.collocate(early, tmp_path / "ctm.nc"), method="linear")
    before = ok.fused_map(fused, field, start=start)
    assert "change" not in before
    share = xr.where(field["time"].dt.day == 15, 0.8, 1)
    after = ok.fused_map(fused, field.copy(data=field * share), start=start)
    np.testing.assert_allclose(after["mean"], before["mean"] * share, rtol=1e-5)


def test_a_copy_of_a_station_that_was_moved_is_no_scenario(field, stations):
    is_copy = (stations.index < 20) & (stations["time"].dt.day > 10)
    rough = field.copy(data=field + np.random.default_rng(0).normal(0, 3, field.shape))
    rounded = stations[:20].round({"lat": 1, "lon": 1})
    table = ok.collocate(pd.concat([stations[~is_copy], rounded], ignore_index=True), rough)
    fused = ok.fuse(table, method="linear")
    assert fused.dropped == {"a repeat of another row": 10}
    assert "change" not in ok.fused_map(fused, rough)
