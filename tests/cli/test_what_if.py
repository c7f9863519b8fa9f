"""Columns, other drivers and several runs, from the command line."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.synthetic.stratosphere import stratosphere_response


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.nc"
    ok.emulate(stratosphere_response(800, latitudes=5, spin_up_days=0), "climatology").save(path)
    return path


def test_yearly_columns_by_latitude_are_as_in_python(cli, saved, tmp_path):
    asked = ["--by", "lat", "--pressure", 100, 10, "--yearly", "--start", 2030, "--end", 2031]
    assert cli("predict", saved, *asked, "-o", tmp_path / "out.csv").status == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["year", "lat", "column", "column_lower", "column_upper"]
    lower, _ = ok.load(saved).column_interval(
        ["2030", "2031"], by="lat", pressure=(100, 10), yearly=True
    )
    np.testing.assert_allclose(table["column_lower"], lower.values.ravel(), 1e-5)


@pytest.mark.parametrize("yearly", [False, True])
def test_a_southern_band_as_netcdf(cli, saved, tmp_path, yearly):
    asked = ["--band", -90, -60, "--start", 2030, *["--yearly"] * yearly]
    assert cli("predict", saved, *asked, "-o", tmp_path / "out.nc").status == 0
    expected = ok.load(saved).column("2030", band=(-90, -60), yearly=yearly)
    np.testing.assert_allclose(xr.load_dataset(tmp_path / "out.nc")["column"], expected, 1e-5)
    again = cli("predict", "--settings", tmp_path / "out.nc.settings.toml")
    assert again.status == 0


def test_a_steady_model_has_columns_by_latitude(cli, tmp_path):
    run = xr.DataArray([-1.0, -2], {"lat": [-45, 45]}, attrs={"units": "DU"})
    ok.emulate_scenarios([run, 2 * run, 3 * run], {"amount": [1, 2, 3]}).save(tmp_path / "model.nc")
    cli("predict", tmp_path, "--at", "amount=1.5", "--by", "lat", "-o", tmp_path / "out.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["column"], [-1.5, -3], 1e-3)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (["--band", 0, 200], "--band -90 -60"),
        (["--by", "lat", "--quantity", "field"], "--by describes a column"),
        (["--part", "troposphere"], "needs the tropopause"),
    ],
)
def test_a_column_that_cannot_be_given_is_refused(cli, saved, tmp_path, asked, message):
    done = cli("predict", saved, *asked, "-o", tmp_path / "out.nc")
    assert done.status == 2
    assert message in " ".join(done.err.split())


def loading(path):
    """Thirty years of a driver that rises, and then follows `path` for thirty more."""
    years = np.arange(1990, 2050)
    return pd.DataFrame({"year": years, "load": np.interp(years, [1990, 2020, 2049], [1, 3, path])})


def ozone_under(drivers, seed):
    """The load takes 20 DU a unit from the south, and none from the north."""
    times = xr.date_range("1990", periods=720, freq="MS")
    values = 300 - np.outer(drivers["load"].to_numpy().repeat(12), [20, 10, 0])
    values += np.random.default_rng(seed).normal(0, 2, values.shape)
    coords = {"time": times, "lat": [-60.0, 0, 60]}
    return xr.DataArray(values, coords, list(coords), "toz", {"units": "DU"})


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for path in (1, 2, 3, 4):
        loading(path).to_csv(folder / f"{path}.csv", index=False)
        ozone_under(loading(path), path).to_netcdf(folder / f"{path}.nc")
    return folder


def test_several_runs_give_a_model_that_follows_another_path(cli, runs, tmp_path):
    files, drivers = ([runs / f"{path}.{kind}" for path in (1, 3, 4)] for kind in ("nc", "csv"))
    done = cli("emulate", *files, "--drivers", *drivers, "-o", tmp_path, "--report")
    assert "Scores with one run left out" in done.out
    assert set(pd.read_csv(tmp_path / "scores.csv")["method"]) == {"auto", "pattern scaling"}
    page = (tmp_path / "report.html").read_text()
    assert "predicts a run left out" in page
    assert "Judged by each calendar month" in page
    assert "Pattern of load" in page
    assert "The monthly climatology" not in page + done.out
    read_from = page.partition("Read from")[2].partition("The fit")[0]
    assert all(file.name in read_from for file in files)

    asked = ["predict", tmp_path, "--drivers", runs / "2.csv", "--start", 2049]
    assert cli(*asked, "-o", tmp_path / "field.nc").status == 0
    field = xr.load_dataset(tmp_path / "field.nc")["toz"]
    np.testing.assert_allclose(field.mean("time"), [260, 280, 300], atol=1)
    same = ok.emulate([ok.open_field(file) for file in files], drivers=drivers)
    np.testing.assert_allclose(field, same.predict("2049", drivers=loading(2)), 1e-5)
    with pytest.raises(ok.OzonekitError, match="input"):
        same.save(files[-1])

    assert cli(*asked, "--band", -90, -30, "--yearly", "-o", tmp_path / "south.csv").status == 0
    [south] = pd.read_csv(tmp_path / "south.csv").itertuples()
    assert 257 < south.column_lower < 260 < south.column_upper < 263


def test_each_run_needs_its_drivers(cli, runs, tmp_path):
    drivers = runs / "1.csv", runs / "2.csv"
    done = cli("emulate", runs / "1.nc", "--drivers", *drivers, "-o", tmp_path)
    assert done.status == 2
    assert "--drivers names 2 files, for 1 run" in done.err


def test_a_model_without_drivers_refuses_them(cli, saved, runs, tmp_path):
    done = cli("predict", saved, "--drivers", runs / "1.csv", "-o", tmp_path / "out.nc")
    assert done.status == 2
    assert "fitted without drivers" in done.err


def test_the_report_takes_the_record_apart():
    field, drivers = ozone_under(loading(1), 0)[:360], loading(1)
    report = ok.make_report(ok.backtest(field, "structural", drivers=drivers))
    data, parts = report.figures["The record and its drivers"].axes[0].lines
    assert np.std(data.get_ydata() - parts.get_ydata()) < 0.3 * np.std(data.get_ydata())
    assert {"Season of each effect", "Lag of each effect"} < set(report.figures)
