"""Each command ends with its verdict, once, and with a command that works when pasted."""

import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok

OUT = "it's my $HOME; out"
QUICK = ("--method", "linear", "--no-validate")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, times = np.random.default_rng(0), pd.date_range("2000", periods=72, freq="MS")
    axes = {"time": times, "lat": np.arange(45.0, 50), "lon": np.arange(0.0, 5)}
    season = 40 + 8 * np.sin(np.pi * np.arange(72) / 6)[:, None, None]
    values = season + np.arange(5) + rng.normal(size=(72, 5, 5))
    ozone = xr.DataArray(values, axes, name="o3", attrs={"units": "ppb"})
    ozone.to_netcdf("my run.nc")
    table = ozone.to_dataframe("ctm").reset_index()
    table["observed"] = table["ctm"] - 3 + rng.normal(size=len(table))
    table.to_csv("a table.csv", index=False)
    table.drop(columns="ctm").to_csv("my stations.csv", index=False)
    return ozone


@pytest.fixture
def paste(cli):
    """Run a command, and then its last line as a shell reads it. Give the verdict and that line."""

    def run(*arguments):
        done = cli(*arguments)
        assert done.status == 0, done.err
        verdict, purpose, line = done.out.splitlines()[-3:]
        assert purpose.startswith("Next, to ")
        assert not verdict or done.out.count(verdict) == 1
        echo = f"ozonekit() {{ printf '%s\\0' \"$@\"; }}; {line}"
        words = subprocess.run(["sh", "-c", echo], capture_output=True, text=True, check=True)
        words = words.stdout.split("\0")[:-1]
        following = cli(*words, *QUICK * (words[0] == "fuse"))
        assert following.status == 0, f"{line}\n{following.err}"
        return verdict, words

    return run


def test_a_fit_leads_to_a_forecast_that_replaces_nothing(paste, files):
    verdict, words = paste("emulate", "my run.nc", "--method", "climatology", "-o", OUT)
    assert verdict == ok.make_report(ok.backtest(files, "climatology")).verdict.headline
    assert set(xr.load_dataset(words[-1])["time"].dt.year.values) == {2006}
    assert paste("inspect", OUT)[1][-1] == f"{OUT}/prediction-2.nc"
    for name in ("field.nc", "column.csv"):
        quantity = ["--quantity", "column"] * (name == "column.csv")
        if quantity:
            (8 * files).assign_attrs(units="DU").to_netcdf("toz.nc")
            paste("emulate", "toz.nc", "--method", "climatology", "-o", "./-dashed")
        model = "./-dashed" if quantity else OUT
        assert paste("predict", model, *quantity, "-o", name)[0] == verdict


@pytest.mark.parametrize(("step", "calendar"), [("6h", "standard"), ("YS", "360_day")])
def test_the_forecast_follows_any_step(paste, files, step, calendar):
    times = xr.date_range("1950", periods=72, freq=step, calendar=calendar)
    files.assign_coords(time=times).to_netcdf("other.nc")
    words = paste("emulate", "other.nc", "--method", "mean", "-o", OUT)[1]
    assert xr.load_dataset(words[-1]).indexes["time"][0] > times[-1]


def test_drivers_are_not_asked_for_times_that_they_lack(paste, files):
    sun = np.random.default_rng(1).normal(size=72)
    pd.DataFrame({"time": files["time"], "sun": sun}).to_csv("sun.csv", index=False)
    paste("emulate", "my run.nc", "--drivers", "sun.csv", "-o", OUT)


def test_a_sweep_leads_to_its_best_fit_on_the_same_input(paste):
    options = "--methods", "dmd", "--ranks", "1,3", "--windows", 3, "--horizons", 1
    paste("sweep", "my run.nc", "--start", "2001", "--no-screen", *options, "-o", OUT)
    assert "dmd (rank 3" in ok.load(f"{OUT}/best").summary()
    assert "from 2001-01-01" in ok.load(f"{OUT}/best").summary()


def test_a_family_leads_to_a_scenario_whatever_its_parameters_are_called(paste, files):
    lines = []
    for size in (1, 2, 4):
        (size * files[0].drop_vars("time")).to_netcdf(f"{size}.nc")
        lines += ["[[run]]", f"files = '{size}.nc'", f"'fuel use' = {size}", f"report = {size**2}"]
    Path("runs.toml").write_text("\n".join(lines))
    assert "fuel use=2.5" in paste("scenarios", "runs.toml", "-o", OUT)[1]


def test_trends_lead_to_their_figures(paste):
    paste("trends", "my run.nc", "-o", OUT)
    assert Path(OUT, "trends_figures/01-trend.pdf").is_file()
    assert paste("trends", "my run.nc", "-o", OUT, "--figures", "png")[1][0] == "inspect"


def test_a_table_goes_from_compare_to_fuse_and_predict(paste):
    table = "--table", "a table.csv", "--members", "ctm", "--units", "ppb"
    assert paste("compare", *table, "-o", OUT)[0].startswith("ctm has an RMSE of 3.")
    assert ok.load(f"{OUT}/fused").members == ["ctm"]
    words = paste("fuse", *table, *QUICK, "-o", "fitted")[1]
    assert len(pd.read_csv(words[-1])) == 72 * 25


def test_a_map_goes_on_to_regions_and_people(paste, files):
    inputs = "--models", "my run.nc", "--observations", "my stations.csv", "--units", "ppb"
    paste("fuse", *inputs, "--quantity", "mda8", *QUICK, "-o", OUT)
    assert "France" in Path(OUT, "exposure/exposure.csv").read_text()
    assert paste("exposure", OUT, "--regions", "France", "--draws", 20, "-o", "e")[1][0] == "trends"
    Path("people.csv").write_text("lat,lon,start,end\n47,2,2001-01-01,2001-06-30\n0,0,,\n")
    assert paste("cohort", OUT, "people.csv", "-o", "p.csv")[0] == "1 of 2 people have a mean."
    people = xr.full_like(files[0].drop_vars("time"), 1e5).assign_attrs(units="people")
    people.rename("population").to_netcdf("people.nc")
    health = "--population", "people.nc", "--mortality", 0.01, "--risk", "who2021", "--draws", 20
    assert "deaths are attributable" in paste("burden", OUT, *health, "-o", OUT)[0]
    assert Path(OUT, "burden_figures/01-attributable-deaths.pdf").is_file()


def test_a_scenario_states_its_change_and_goes_on_to_regions(paste, cli, files):
    inputs = "--models", "my run.nc", "--observations", "my stations.csv", "--units", "ppb"
    assert "1 member from 1 source, 0 predictors" in cli("fuse", *inputs, *QUICK, "-o", OUT).out
    (0.9 * files).assign_attrs(units="ppb").to_netcdf("cut.nc")
    words = "predict", OUT, "--models", "cut.nc", "--reference", "my run.nc", "--start", "2005"
    said = cli(*words, "-o", "map.nc").out
    change = float(xr.load_dataset("map.nc")["change"].mean())
    assert change == pytest.approx(-3.9, abs=0.2)
    assert f"by {change:+.3g} ppb on average" in said
    paste(*words, "-o", "my map.nc")
    assert "France" in Path("my map_exposure/exposure.csv").read_text()


def test_a_scenario_that_is_recognised_without_a_reference_ends_on_its_change(paste, cli):
    table = pd.read_csv("a table.csv").eval("ctm2 = ctm + 0.1 * lat")
    table.to_csv("two.csv", index=False)
    cli("fuse", "--table", "two.csv", "--members", "ctm,ctm2", "--units", "ppb", *QUICK, "-o", OUT)
    later = table.assign(time=table["time"].str.replace("200", "209"))
    later.assign(ctm=1.3 * table["ctm"], ctm2=1.3 * table["ctm2"]).to_csv("2090s.csv", index=False)
    verdict = paste("predict", OUT, "--table", "2090s.csv", "-o", "rows.csv")[0]
    assert f"by {pd.read_csv('rows.csv')['change'].mean():+.3g} ppb on average" in verdict
    later.drop(columns="ctm2").to_csv("one.csv", index=False)
    refusal = cli("predict", OUT, "--table", "one.csv", "-o", "rows.csv").err
    assert "add an empty column" in refusal and "Did you mean" not in refusal


def test_a_refusal_says_what_would_work(cli):
    assert "[[run]]" in cli("scenarios", "my run.nc", "-o", OUT).err
    cli("emulate", "my run.nc", "--method", "mean", "-o", OUT)
    assert "--quantity column" in cli("predict", OUT, "-o", "column.csv").err


def test_a_note_on_every_run_is_printed_once(cli, files):
    lines = []
    for size in (1, 2, 4):
        run = (size * files[0].drop_vars("time")).assign_coords(lon=200 + files["lon"])
        run.to_netcdf(f"{size}.nc")
        lines += ["[[run]]", f"files = '{size}.nc'", f"size = {size}"]
    Path("runs.toml").write_text("\n".join(lines))
    assert cli("scenarios", "runs.toml", "-o", OUT).out.count("longitudes") == 1


def test_a_metric_can_be_inspected_and_json_names_the_next_command(paste, cli):
    hours = pd.date_range("2020-07-01", periods=72, freq="h")
    table = pd.DataFrame({"site": "a", "lat": 51, "lon": 0, "time": hours, "o3": 20 + hours.hour})
    table.to_csv("hours.csv", index=False)
    words = "metrics", "hours.csv", "--units", "ppb", "-o", "my mda8.csv"
    verdict, result = paste(*words)[0], json.loads(cli(*words, "--json").out)
    assert (result["verdict"], result["next"]) == (verdict, "ozonekit inspect 'my mda8.csv'")


def test_inspect_names_many_files_by_a_pattern_only_if_that_matches_no_others(cli, files):
    names = [f"o3_{year}{half}.nc" for year in range(2000, 2006) for half in ("01", "07")]
    for number, name in enumerate(names):
        files[6 * number : 6 * number + 6].to_netcdf(name)
    for given in (names, names[1:]):
        words = shlex.split(cli("inspect", *given).out.split("Next")[1])
        assert (words[2:-2] == given) == (given != names)
        assert cli(*words[1:], "--method", "mean").status == 0
        assert f"on {6 * len(given)} times" in ok.load("out").summary()
