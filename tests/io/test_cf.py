"""Every NetCDF output, before compliance-checker, CDO and GDAL."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from compliance_checker.runner import CheckSuite, ComplianceChecker

import ozonekit as ok
from ozonekit.cli.app import main
from ozonekit.io.cf import CONVENTIONS, with_time_bounds
from ozonekit.io.netcdf import write_netcdf
from ozonekit.workflows.outputs.forecast_file import write_prediction, write_steady
from tests.model_files.keep import HERE

pytestmark = pytest.mark.filterwarnings("ignore")

MAPS = {
    "fused/fused.nc": "mean",
    "fused/maps.nc": "mean",
    "trends/trends.nc": "linear_trend",
    "gridded.nc": "mda8",
    "field.nc": "o3",
}
OTHERS = (
    *("emulated/model.nc", "emulated/analysis.nc", "column.nc", "stations.nc", "steady.nc"),
    *("fused/model.nc", "fused/site_scores.nc", "scenarios.nc", "fused/synthetic-tiny/truth.nc"),
)


def awkward_field():
    """Synthetic, with labels that real files have and that CF refuses."""
    times = xr.date_range("2000-01-16", periods=48, freq="30D", calendar="360_day")
    level = {"units": "level", "standard_name": "hybrid_sigma_pressure", "positive": "down"}
    coords = {"time": times, "lev": ("lev", [0.99, 0.5], level)}
    coords |= {"lat": [-30.0, 30.0], "lon": [0.0, 120.0, 240.0]}
    noise = np.random.default_rng(0).standard_normal((48, 2, 2, 3))
    values = 1e-9 * (noise + (50 + 5 * np.sin(np.pi * np.arange(48) / 6))[:, None, None, None])
    attrs = {"units": "v/v", "standard_name": "O3", "cell_methods": "longitude: time: mean"}
    return xr.DataArray(values, coords, name="o3", attrs=attrs)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    awkward_field().to_netcdf(folder / "run.nc")
    hours = pd.date_range("2015-05", periods=96, freq="h")
    cycle = 40 + 10 * np.cos(np.pi * (hours.hour.values - 15) / 12)
    rows = {"lon": 1.0, "time": hours, "o3": cycle, "units": "ppb", "station_type": "rural"}
    sites = (pd.DataFrame({"site": name, "lat": lat, **rows}) for name, lat in [("é", 5), ("b", 6)])
    pd.concat(sites).to_csv(folder / "hours.csv", index=False)
    series = xr.DataArray(cycle, {"time": hours}, name="o3", attrs={"units": "ppb"})
    series.expand_dims(lat=[50.0, 51.0], lon=[0.0, 1.0]).to_netcdf(folder / "hours.nc")
    ok.load(HERE / "format-1/scenarios.nc").save(folder / "scenarios.nc")
    write_steady(ok.load(HERE / "format-1/steady.nc"), folder / "steady.nc", "field", True)
    ok.load(HERE / "format-1/surrogate-auto.nc").save(folder / "zonal.nc")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in (
            "emulate run.nc --method c-optdmd --rank 3 -o emulated --no-report",
            "predict emulated --start 2010-01 --end 2010-03 -o field.nc",
            "predict zonal.nc --start 2010 --quantity column -o column.nc",
            "trends run.nc --surface -o trends --no-report",
            "metrics hours.csv --time-zone UTC -o stations.nc",
            "metrics hours.nc -o gridded.nc",
            "demo fuse --size tiny --method linear -o fused",
        ):
            with pytest.raises(SystemExit, match="0"):
                main(command.split())
    return folder


def assert_follows_cf(path):
    CheckSuite.load_all_available_checkers()
    test, report = CONVENTIONS.lower().replace("-", ":"), path.with_suffix(".txt")
    passed, crashed = ComplianceChecker.run_checker(
        str(path), [test], 0, "strict", output_filename=str(report)
    )
    assert passed, report.read_text()
    assert not crashed


@pytest.mark.parametrize("name", [*MAPS, *OTHERS])
def test_an_output_follows_cf(folder, name):
    assert_follows_cf(folder / name)


@pytest.mark.parametrize("name", [*MAPS, *OTHERS])
def test_cdo_reads_an_output(folder, tool, name):
    assert "Mean" in tool("cdo", "-s", "infon", folder / name)


@pytest.mark.parametrize(("name", "variable"), MAPS.items())
def test_gdal_finds_the_coordinate_system(folder, tool, name, variable):
    assert 'ID["EPSG",4326]' in tool("gdalinfo", f"NETCDF:{folder / name}:{variable}")


def test_a_forecast_has_bounds_and_is_read_back(folder):
    written = xr.load_dataset(folder / "field.nc")
    edges = [[date.isoformat()[:10] for date in pair] for pair in written["time_bnds"].values]
    assert edges == [[f"2010-0{month}-01", f"2010-0{month + 1}-01"] for month in (1, 2, 3)]
    read = ok.open_field(folder / "field.nc")
    predicted = ok.load(folder / "emulated").predict(written["time"])
    np.testing.assert_allclose(read, predicted, rtol=1e-6)
    assert (read.attrs["units"], read.attrs["cell_methods"]) == ("mol mol-1", "time: mean")


@pytest.mark.parametrize("stacked", [False, True])
def test_a_field_made_in_python_keeps_its_values_in_their_places(tmp_path, stacked):
    field = awkward_field().roll(lon=1, roll_coords=True).rename("O3 (v/v)").T
    model = ok.emulate(field.stack(place=["lat", "lon"]) if stacked else field, "mean")
    write_prediction(model, tmp_path / "out.nc", model._core.record.dates()[:2], "field", False)
    assert_follows_cf(tmp_path / "out.nc")
    read = xr.load_dataarray(tmp_path / "out.nc")
    read = read.set_index(place=["lat", "lon"]).unstack() if stacked else read
    expected = field.mean("time").sortby("lon").transpose("lev", "lat", "lon")
    np.testing.assert_allclose(read[0], expected, rtol=1e-5)


def test_station_metrics_are_labelled_and_read_back(folder):
    observed = xr.load_dataset(folder / "stations.nc")["observed"]
    assert observed.attrs["units"] == "ppb"
    assert {"site", "lat", "lon", "time"} <= set(observed.coords)
    read = ok.open_observations(folder / "stations.nc")
    assert set(read["site"]) == {"é", "b"}
    np.testing.assert_allclose(np.sort(read["observed"]), np.sort(observed))


def test_labels_still_select_and_the_argument_is_unchanged(tmp_path):
    dataset = awkward_field().expand_dims(method=["one", "é"]).to_dataset()
    before = dataset.copy(deep=True)
    write_netcdf(dataset, tmp_path / "out.nc")
    xr.testing.assert_identical(dataset, before)
    assert not any(variable.encoding for variable in dataset.variables.values())
    read = xr.load_dataarray(tmp_path / "out.nc")
    np.testing.assert_array_equal(read.sel({"method": "é"}), awkward_field())


@pytest.mark.parametrize(
    ("time", "step", "start", "end"),
    [
        ("2001-02-28", {"months": 1}, "2001-02-01", "2001-03-01"),
        ("2001-07-01", {"months": 12}, "2001-01-01", "2002-01-01"),
        ("2001-02-03", {"seconds": 86400}, "2001-02-03", "2001-02-04"),
        ("2001-02-03T12", {"seconds": 86400}, "2001-02-03", "2001-02-04"),
        ("2001-02-03", {"seconds": 4 * 86400}, "2001-02-01", "2001-02-05"),
    ],
)
def test_time_bounds(time, step, start, end):
    bounded = with_time_bounds(xr.Dataset(coords={"time": pd.to_datetime([time])}), **step)
    assert list(bounded["time_bnds"].values[0]) == [np.datetime64(start), np.datetime64(end)]
