import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.fusion.collocation import map_grid

MONTHS = pd.date_range("2001-01", periods=24, freq="MS")
NAMES = ["mean", "sd", "lower", "upper"]


@pytest.fixture(scope="module")
def fields():
    rng = np.random.default_rng(0)
    coords = {"time": MONTHS, "lat": np.arange(-75.0, 90, 30), "lon": np.arange(-165.0, 180, 30)}
    models = {
        name: xr.DataArray(rng.uniform(20, 60, (24, 6, 12)), coords, attrs={"units": "ppb"})
        for name in ("A_r1i1p1f1", "A_r2i1p1f1", "B_r1i1p1f1")
    }
    height = models["A_r1i1p1f1"].isel(time=0, drop=True).assign_attrs(units="m")
    return models, {"height": height}


@pytest.fixture(scope="module")
def fused(fields):
    rng = np.random.default_rng(1)
    sites = pd.DataFrame({"lat": rng.uniform(10, 60, 30), "lon": rng.uniform(0, 60, 30)})
    table = ok.collocate(sites.merge(pd.Series(MONTHS[:12], name="time"), how="cross"), *fields)
    table["observed"] = 0.8 * table["B_r1i1p1f1"] + table["height"] / 9 + rng.normal(0, 1, 360)
    table.attrs["quantity"] = "mda8"
    return ok.fuse(table, table.attrs["members"], table.attrs["predictors"], "linear")


@pytest.fixture
def mapped(fused, tmp_path):
    def write(*fields, **options):
        ok.write_map(fused, tmp_path / "map.nc", *fields, **options)
        return xr.load_dataset(tmp_path / "map.nc")

    return write


@pytest.mark.parametrize("piece", [10**6, 34 * 72 * 5, 34 * 50])
def test_the_map_is_the_models_prediction_however_it_is_cut(
    fused, fields, mapped, monkeypatch, piece
):
    monkeypatch.setattr(map_grid, "_PIECE_VALUES", piece)
    result = mapped(*fields, start="2001-10", end="2002-04")
    models, predictors = fields
    rows = xr.Dataset(models | predictors).sel(time=slice("2001-10", "2002-04")).to_dataframe()
    expected = fused.predict(rows.reset_index(), details=True).set_axis(rows.index).to_xarray()
    for name in [*NAMES, "extrapolated"]:
        np.testing.assert_allclose(result[name], expected[name], rtol=1e-5)
    np.testing.assert_allclose(result["station_distance"], expected["distance_km"][0], rtol=1e-5)


@pytest.mark.parametrize("piece", [10**6, 34 * 50])
def test_the_map_in_memory_is_the_one_in_the_file(fused, fields, mapped, monkeypatch, piece):
    monkeypatch.setattr(map_grid, "_PIECE_VALUES", piece)
    models, predictors = fields
    at_sea = {name: one.where(one["lat"] > -75) for name, one in models.items()}
    result = ok.fused_map(fused, at_sea, predictors, end="2001-03")
    written = mapped(at_sea, predictors, end="2001-03")
    assert result["extrapolated"].isnull().any()
    xr.testing.assert_identical(result, written)
    assert [result[name].dtype for name in NAMES] == [written[name].dtype for name in NAMES]


def test_exposure_takes_the_map_in_memory(fused, fields, mapped, tmp_path):
    mapped(*fields)
    sources = ok.fused_map(fused, *fields), tmp_path / "map.nc"
    of_dataset, of_file = (ok.exposure(source, model=fused) for source in sources)
    pd.testing.assert_frame_equal(of_dataset.means, of_file.means)


@pytest.mark.parametrize("resolution", [0.05, 0.01])
def test_a_map_too_large_for_memory_is_sent_to_a_file(fused, fields, resolution):
    with pytest.raises(ok.OzonekitError, match=r"in memory.*write_map"):
        ok.fused_map(fused, *fields, resolution=resolution)


def test_the_file_describes_itself(fields, mapped):
    result = mapped(*fields)
    assert result["mean"].attrs["long_name"] == "fused monthly mean of MDA8"
    assert {result[name].attrs["units"] for name in NAMES} == {"ppb"}
    assert result["time_bnds"][1].dt.strftime("%m-%d").values.tolist() == ["02-01", "03-01"]
    assert result["lat_bnds"].values[[0, -1], [0, 1]].tolist() == [-90, 90]
    assert json.loads(result.attrs["ozonekit_settings"])["method"] == "linear"
    assert result["extrapolated"].sel(lat=-75).all()
    assert not result["extrapolated"].sel(lat=45, lon=15, time="2001").any()


def test_other_units_give_the_same_map(fields, mapped):
    models, predictors = fields
    scaled = {name: (one * 1e-3).assign_attrs(units="ppm") for name, one in models.items()}
    height = (predictors["height"] / 1000).assign_attrs(units="km")
    xr.testing.assert_allclose(mapped(scaled, {"height": height})[NAMES], mapped(*fields)[NAMES])


def test_a_sibling_stands_in_for_a_run_but_nothing_for_a_source_or_predictor(fields, mapped):
    models, predictors = fields
    without = {name: {k: v for k, v in models.items() if k != name} for name in models}
    assert mapped(without["A_r2i1p1f1"], predictors)["mean"].notnull().all()
    with pytest.raises(ok.OzonekitError, match="needs B_r1i1p1f1"):
        mapped(without["B_r1i1p1f1"], predictors)
    with pytest.raises(ok.OzonekitError, match="needs height"):
        mapped(models)


def test_a_regional_map_keeps_to_its_region(fields, mapped):
    models, predictors = fields
    regional = {name: one.sel(lat=[15, 45], lon=[15, 45]) for name, one in models.items()}
    result = mapped(regional, predictors, resolution=10)
    assert result["lat"].values.tolist() == result["lon"].values.tolist() == [5, 15, 25, 35, 45, 55]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"start": "2050"}, "Change start="), ({"resolution": 0.01}, "the limit is")],
)
def test_a_refusal_leaves_no_file(fields, mapped, tmp_path, options, message):
    with pytest.raises(ok.OzonekitError, match=message):
        mapped(*fields, **options)
    assert not list(tmp_path.iterdir())


def test_an_input_that_misses_the_period_is_refused_or_named(fields, mapped):
    models, predictors = fields
    short = models | {"B_r1i1p1f1": models["B_r1i1p1f1"][:12]}
    with pytest.raises(ok.OzonekitError, match="no values of B"):
        mapped(short, predictors, start="2002")
    with pytest.raises(ok.OzonekitError, match="no values of B in 12 of the map's 24"):
        mapped(short, predictors, start="2001")
    with pytest.warns(ok.OzonekitWarning, match="no values of B in 12 of the map's 24"):
        assert mapped(short, predictors).sizes["time"] == 12
    masked = {"height": predictors["height"].where(lambda one: one["lat"] != 45)}
    with pytest.warns(ok.OzonekitWarning, match="16.7% of the map lacks a predictor"):
        assert mapped(models, masked)["mean"].sel(lat=45).isnull().all()


def test_a_region_across_the_date_line_keeps_its_cells(fields, mapped):
    models, predictors = fields
    pacific = {name: one.sel(lon=[-165, -135, 135, 165]) for name, one in models.items()}
    result, whole = mapped(pacific, predictors), mapped(*fields)
    assert np.ptp(result["lon_bnds"].values, axis=1).tolist() == [30] * 4
    xr.testing.assert_allclose(result[NAMES], whole[NAMES].sel(lon=result["lon"]))
