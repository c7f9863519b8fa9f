"""`emulate`, `predict` and `sweep` give the numbers, warnings and refusals of Python's calls."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from joblib import parallel_config

import ozonekit as ok
from ozonekit.synthetic.stratosphere import write_runs

MONTHS = pd.date_range("2000", periods=96, freq="MS")


def seasons(scale=1.0):
    values = 5 + np.sin(np.pi * np.arange(96)[:, None, None] / 6 + np.arange(6).reshape(2, 3))
    values += 0.05 * np.random.default_rng(0).standard_normal(values.shape)
    coords = {"time": MONTHS, "lev": ("lev", [50.0, 10], {"units": "hPa"}), "lat": [-30.0, 0, 30]}
    return xr.DataArray(scale * values, coords, ("time", "lev", "lat"), "o3", {"units": "ppmv"})


RECORDS = {
    "plain": seasons(),
    "noise": seasons().copy(data=np.random.default_rng(0).normal(5, 0.05, (96, 2, 3))),
    "summers": seasons()[MONTHS.month.isin([6, 7, 8])],
    "gap": seasons().drop_isel(time=40),
    "spike": seasons() + 9.0 * (np.arange(96 * 6).reshape(96, 2, 3) == 6 * 40),
    "short": seasons()[:3],
}


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Writes one of the records, in the folder where the commands run."""
    monkeypatch.chdir(tmp_path)

    def write(name):
        RECORDS[name].to_netcdf("o3.nc")
        return "o3.nc"

    with parallel_config(backend="sequential"):
        yield write


def flags(options):
    return [
        f"--no-{name}" if value is False else f"--{name}={','.join(map(str, np.ravel(value)))}"
        for name, value in options.items()
    ]


def as_flags(messages):
    return [message.replace("screen=False", "--no-screen") for message in messages]


def with_warnings(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call(*arguments, **options)
    return result, [str(one.message) for one in caught if one.category is ok.OzonekitWarning]


def assert_same_refusal(run, call, *arguments, **options):
    with pytest.raises(ok.OzonekitError) as refusal:
        with_warnings(call, *arguments, **options)
    assert (run.status, run.err.splitlines()[-1]) == (2, f"Error: {refusal.value}")


@pytest.mark.parametrize(
    ("record", "options", "warns"),
    [
        ("plain", {"method": "c-bopdmd", "rank": 2, "bags": 5, "seed": 3}, False),
        ("plain", {}, False),
        ("noise", {}, True),
        ("summers", {"method": "structural"}, True),
        ("spike", {"method": "climatology"}, True),
        ("spike", {"method": "climatology", "screen": False}, False),
    ],
)
def test_emulate(cli, file, record, options, warns):
    run = cli("emulate", file(record), *flags(options), "-o", "out", "--json")
    field = ok.open_field("o3.nc").load()
    before = field.copy(deep=True)
    model, warned = with_warnings(ok.emulate, field, **options)
    assessment, _ = with_warnings(ok.backtest, field, **options)
    shown, saved = json.loads(run.out), ok.load("out/model.nc")
    assert (shown["warnings"], bool(warned)) == (as_flags(warned), warns)
    summary = model.with_scores(assessment.scores).summary().replace(f" {shown['verdict']}", "")
    assert set(as_flags(summary.splitlines())) <= set(shown["text"].splitlines())
    xr.testing.assert_equal(saved.predict("2030"), model.predict("2030"))
    xr.testing.assert_equal(saved.interval("2030")[0], model.interval("2030")[0])
    pd.testing.assert_frame_equal(saved.scores, assessment.scores)
    xr.testing.assert_identical(field, before)


def test_emulate_drops_the_spin_up_that_zonal_mass_does(cli, tmp_path):
    baseline, perturbed = write_runs(tmp_path, years=10, latitudes=3, levels=10, longitudes=2)
    cli("emulate", perturbed, "--baseline", baseline, "--method", "mean", "-o", tmp_path / "out")
    mass = ok.zonal_mass(ok.open_field(perturbed, baseline=baseline))
    saved, model = ok.load(tmp_path / "out/model.nc"), ok.emulate(mass, "mean")
    assert mass.attrs["spin_up_years"] > 0
    assert saved._core.record == model._core.record
    xr.testing.assert_equal(saved.column("2030"), model.column("2030"))


def test_emulate_keeps_the_spin_up_of_a_run_with_drivers(cli, tmp_path):
    fuel = pd.Series([0, 4, *[8] * 9], pd.RangeIndex(2013, 2024, name="year"), name="fuel")
    fuel.to_csv(drivers := tmp_path / "fuel.csv")
    baseline, perturbed = write_runs(tmp_path, amount=fuel, latitudes=3, levels=10, longitudes=2)
    cut = ok.zonal_mass(ok.open_field(perturbed, baseline=baseline))
    assert cut.spin_up_years > 1
    for runs, paths in ((cut, fuel), ([cut, cut], [fuel, fuel])):
        with pytest.raises(ok.OzonekitError, match=r"dropped as a spin-up.*spin_up=0"):
            ok.emulate(runs, drivers=paths)
    options = "--baseline", baseline, "--drivers", drivers, "--method", "structural", "--no-report"
    cli("emulate", perturbed, *options, "-o", tmp_path / "out")
    assert ok.load(tmp_path / "out/model.nc")._core.record.start == "2014-01-01"


@pytest.mark.parametrize(
    ("record", "options"),
    [
        ("short", {}),
        ("gap", {"method": "dmd"}),
        ("plain", {"method": "best"}),
        ("plain", {"rank": 0}),
        ("plain", {"method": "mean", "bags": 5}),
        ("plain", {"method": "dmd", "drivers": "o3.nc"}),
    ],
)
def test_emulate_refuses(cli, file, record, options):
    run = cli("emulate", file(record), *flags(options), "-o", "out")
    assert_same_refusal(run, ok.emulate, ok.open_field("o3.nc"), **options)


@pytest.mark.parametrize("opener", [ok.open_field, xr.load_dataarray])
def test_a_model_never_replaces_the_file_that_it_was_fitted_on(file, opener):
    model = ok.emulate(opener(file("plain")), "mean")
    with pytest.raises(ok.OzonekitError, match="also an input"):
        model.save("o3.nc")


def saved_model(kind):
    """The model that Python asks, and the words that make the command ask the same."""
    if kind == "family":
        runs = [seasons(scale) for scale in (1, 1.5, 2)]
        family, _ = with_warnings(ok.emulate_scenarios, runs, {"size": [1, 2, 3]}, "climatology")
        family.save("model.nc")
        return family.at(size=1.5), ["--at", "size=1.5"]
    model, _ = with_warnings(ok.emulate, RECORDS[kind], "climatology")
    model.save("model.nc")
    return model, []


@pytest.mark.parametrize("kind", ["plain", "summers", "family"])
def test_predict(cli, file, kind):
    model, words = saved_model(kind)
    for period, times in (
        ({}, slice(None)),
        ({"start": "2030"}, "2030"),
        ({"start": "2030-07"}, "2030-07"),
        ({"start": "2005"}, slice("2005", None)),
        ({"start": "2006-02", "end": "2031"}, slice("2006-02", "2031")),
    ):
        run = cli("predict", "model.nc", *words, *flags(period), "-o", "p.nc")
        written = xr.load_dataset("p.nc")
        assert list(written.time.values) == list(model.predict(times).time.values)
        np.testing.assert_allclose(written.o3, model.predict(times), 1e-6)
        np.testing.assert_allclose(written.o3_lower, model.interval(times)[0], 1e-6)
        cautions = [line for line in model.summary().splitlines() if line.startswith("Caution")]
        assert run.out.partition("Wrote ")[0].splitlines() == cautions
    cli("predict", "model.nc", *words, "--start", "2030", "--quantity", "column", "-o", "p.csv")
    np.testing.assert_allclose(pd.read_csv("p.csv").column_upper, model.column_interval("2030")[1])


@pytest.mark.parametrize(
    ("start", "end"), [("2030-01", "2030-03"), ("2031", "2030"), ("13/2030", "2031")]
)
def test_predict_refuses(cli, file, start, end):
    model, _ = saved_model("summers")
    run = cli("predict", "model.nc", "--start", start, "--end", end, "-o", "p.nc")
    assert_same_refusal(run, model.predict, slice(start, end))


@pytest.mark.parametrize("record", ["plain", "spike"])
def test_sweep(cli, file, record):
    grid = {"methods": ["dmd", "c-optdmd"], "ranks": [2, 8], "windows": [1, 6], "horizons": [1]}
    run = cli("sweep", file(record), *flags(grid), "-o", "out", "--json")
    table, warned = with_warnings(ok.sweep, ok.open_field("o3.nc"), **grid)
    shown, written = json.loads(run.out), pd.read_csv("out/sweep.csv")
    assert (shown["warnings"], len(warned)) == (as_flags(warned), record == "spike")
    assert ok.make_report(table).verdict.headline in shown["text"]
    np.testing.assert_allclose(written.rmse, table.rmse, 1e-9)
    assert list(written.note.dropna()) == list(table.note.dropna()) != []


@pytest.mark.parametrize("options", [{"windows": [9]}, {"ranks": [2.5]}, {"methods": ["best"]}])
def test_sweep_refuses(cli, file, options):
    run = cli("sweep", file("plain"), *flags(options), "-o", "out")
    assert_same_refusal(run, ok.sweep, ok.open_field("o3.nc"), **options)
