import errno

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.synthetic.stratosphere import write_runs


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return write_runs(tmp_path_factory.mktemp("runs"), years=2, latitudes=7, levels=12)


@pytest.fixture
def record(tmp_path):
    times = pd.date_range("2000", periods=60, freq="MS")
    values = 5 + np.sin(np.pi * np.arange(60)[:, None, None] / 6 + np.arange(6).reshape(2, 3))
    coords = {"time": times, "plev": ("plev", [50.0, 10], {"units": "hPa"}), "lat": [-30.0, 0, 30]}
    xr.DataArray(values, coords, ("time", "plev", "lat"), "o3", {"units": "ppmv"}).to_netcdf(
        tmp_path / "o3.nc"
    )
    return tmp_path / "o3.nc"


@pytest.mark.parametrize(
    ("source", "options", "year"),
    [
        ("gozcards", ["--variable", "average", "--start", "2004-09"], "2013"),
        ("sbuv_1978-2016.nc", ["--variable", "o3"], "2017"),
    ],
)
def test_real_records_as_distributed(cli, data, tmp_path, source, options, year):
    run = cli("emulate", data / "fields" / source, *options, "--method", "c-optdmd", "-o", tmp_path)
    assert run.status == 0, run.err
    scores = pd.read_csv(tmp_path / "scores.csv").set_index(["period", "method", "quantity"])
    assert scores.change_from_mean["held out", "c-optdmd", "field"] < -0.3
    assert pd.read_csv(tmp_path / "modes.csv").period[0] == pytest.approx(1, abs=0.01)
    cli("predict", tmp_path / "model.nc", "--start", year, "--end", year, "-o", tmp_path / "p.nc")
    predicted, field = (
        ok.open_field(tmp_path / "p.nc"),
        ok.open_field(data / "fields" / source, options[1]),
    )
    assert list(predicted.indexes["time"].strftime("%Y-%m")) == [
        f"{year}-{m:02}" for m in range(1, 13)
    ]
    assert np.nanmedian(predicted.values / field[-12:].values) == pytest.approx(1, abs=0.03)


def test_a_difference_becomes_zonal_mass_unless_told(cli, runs, tmp_path):
    baseline, perturbed = runs
    common = "--method", "climatology", "-o", tmp_path
    run = cli("emulate", "--baseline", baseline, perturbed, "--spin-up", 1, *common)
    assert "ozone mass in rings" in run.out
    model = ok.load(tmp_path / "model.nc")
    assert (model.predict("2020").shape, model._core.record.start) == ((366, 51, 7), "2015-01-01")
    cli("emulate", perturbed, "--baseline", *baseline.iterdir(), "--grid", "native", *common)
    assert ok.load(tmp_path / "model.nc").predict("2020").shape == (366, 12, 7, 4)
    assert "Held out from" in cli("inspect", tmp_path).out


def test_predict_writes_what_the_model_gives(cli, record, tmp_path, monkeypatch):
    monkeypatch.setattr("ozonekit.workflows.outputs.forecast_file._VALUES_AT_ONCE", 30)
    cli("emulate", record, "--method", "c-optdmd", "-o", tmp_path / "out")
    model, times = ok.load(tmp_path / "out/model.nc"), pd.date_range("2030", periods=12, freq="MS")
    assert cli("predict", tmp_path / "out", "--start", "2030", "-o", tmp_path / "p.nc").status == 0
    written = xr.load_dataset(tmp_path / "p.nc")
    xr.testing.assert_allclose(written.o3, model.predict(times), rtol=1e-6)
    xr.testing.assert_allclose(written.o3_upper, model.interval(times)[1], rtol=1e-6)
    cli(
        "predict",
        tmp_path / "out",
        "--start",
        "2030",
        "--quantity",
        "column",
        "-o",
        tmp_path / "p.csv",
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv").column, model.column(times))
    for target, options, message in (
        ("out/model.nc", [], "also an input"),
        ("q.csv", [], "End its name with .nc"),
        ("q.nc", ["--start", "2031", "--end", "2030"], "no time step"),
        ("q.nc", ["--start", "13/2030"], "not a date"),
    ):
        run = cli("predict", tmp_path / "out/model.nc", *options, "-o", tmp_path / target)
        assert (run.status, message in run.err) == (2, True)
    assert not list(tmp_path.glob("q.*"))


def test_each_refusal_is_one_message_and_no_output(cli, record, runs, tmp_path):
    (tmp_path / "cut.nc").write_bytes(record.read_bytes()[:3000])
    other, _ = write_runs(tmp_path / "other", years=1, latitudes=9, levels=12)
    for arguments, message in (
        ([tmp_path / "absent.nc"], "no such file"),
        ([tmp_path / "cut.nc"], "cut.nc"),
        ([record, "--variable", "no2"], "no2"),
        ([runs[1], "--baseline", other], "grid"),
        ([record, "--end", "2000-03"], "Too few times"),
        ([record, "--start", "2050"], "Too few times"),
        ([record, "--grid", "zonal"], "lacks"),
        ([record, "--method", "best"], "no method"),
    ):
        run = cli("emulate", *arguments, "-o", tmp_path / "out")
        assert (run.status, run.err.count("Error:"), message in run.err) == (2, 1, True), run.err
        assert not (tmp_path / "out").exists()
        assert not list(tmp_path.glob(".ozonekit*"))


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_earlier_results_whole(
    cli, record, tmp_path, monkeypatch, fault
):
    cli("emulate", record, "--method", "mean", "-o", tmp_path / "out")
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}

    def fail(table, path):
        path.write_text("half a row")
        raise fault

    monkeypatch.setattr("ozonekit.workflows.emulate.write_csv", fail)
    assert cli("emulate", record, "--method", "c-optdmd", "-o", tmp_path / "out").status in (2, 130)
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_a_record_too_short_to_hold_out_still_gives_a_model(cli, record, tmp_path):
    run = cli("emulate", record, "--end", "2000-07", "-o", tmp_path)
    assert (run.status, "No times could be held out" in run.err) == (0, True)


def test_the_demo_forecasts_from_geos_chem_files(cli, tmp_path):
    assert cli("demo", "emulate", "--years", 3, "--method", "c-optdmd", "-o", tmp_path).status == 0
    forecast = xr.load_dataset(tmp_path / "forecast.nc").ozone_mass
    assert forecast.sizes["time"] == 365
    assert forecast.sum(["lev", "lat"]).max() < 0  # aircraft at 20 km destroy ozone


def test_sweep_writes_one_table(cli, record, tmp_path):
    options = "--methods", "dmd,c-optdmd", "--ranks", "2-3", "--windows", "1-2", "--horizons", "1"
    assert cli("sweep", record, *options, "-o", tmp_path / "out").status == 0
    table = pd.read_csv(tmp_path / "out/sweep.csv").query("method == 'c-optdmd'")
    assert (set(table["rank"]), set(table.window)) == ({2, 3}, {1, 1.5, 2})
    assert not list((tmp_path / "out").glob(".*"))
    assert cli("sweep", record, "--ranks", "many", "-o", tmp_path / "out").status == 2
