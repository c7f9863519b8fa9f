import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.synthetic.world import World
from ozonekit.synthetic.world_files import write_world
from ozonekit.synthetic.world_scores import against_truth
from ozonekit.workflows import fuse
from tests.fusion.tables import station_table

QUICK = ("--method", "linear", "--no-validate")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_world(World("tiny"), tmp_path_factory.mktemp("world"))


@pytest.fixture
def table(tmp_path):
    rows = World("tiny").table()
    rows.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_the_demo_makes_a_validated_map_that_beats_the_models(cli, tmp_path):
    result = cli("demo", "fuse", "-o", tmp_path, "--size", "tiny", "--method", "linear")
    assert result.status == 0, result.err
    assert "On held-out data the fusion does" in result.out
    assert "monthly mean over all 24 hours, in ppb" in result.out
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert set(scores["split"]) == {"sites", "blocks", "future", "regions"}
    assert set(scores["method"]) == {"linear", "mean", "kriging"}
    assert len(pd.read_csv(tmp_path / "skill.csv"))
    near = against_truth(World("tiny"), tmp_path / "fused.nc").iloc[0]
    assert near["fused_rmse"] < near["model_mean_rmse"]
    field = ok.open_field(tmp_path / "fused.nc", "mean")
    assert field.sizes["lat"] * field.sizes["lon"] == 18 * 36


def test_predict_repeats_the_map_and_reaches_other_times(cli, files, tmp_path):
    inputs = ["--models", *sorted(files.models.iterdir()), "--predictors", files.predictors]
    options = ["--observations", files.observations, "--start", "1990-06", "--end", "1990"]
    assert cli("fuse", *inputs, *options, *QUICK, "-o", tmp_path).status == 0
    later = cli(
        "predict", tmp_path / "model.nc", *inputs, "--start", "1990-12", "-o", tmp_path / "p.nc"
    )
    assert later.status == 0, later.err
    first, second = (xr.load_dataset(tmp_path / name) for name in ("fused.nc", "p.nc"))
    assert (first.sizes["time"], second.sizes["time"]) == (7, 13)
    xr.testing.assert_allclose(first["mean"][-1], second["mean"][0])
    assert str(files.observations) in json.loads(first.attrs["ozonekit_fitted_to"])
    assert "longitudes" in first.attrs["history"]
    assert cli("predict", tmp_path / "model.nc", "-o", tmp_path / "none.nc").status == 2


def test_fold_columns_never_reach_a_fit_and_predict_takes_a_table(cli, table, tmp_path):
    rows = pd.read_csv(table)
    rows.assign(site_fold=rows["observed"].round(), station_id=1).to_csv(table, index=False)
    assert cli("fuse", "--table", table, *QUICK, "-o", tmp_path / "out").status == 0
    model = ok.load(tmp_path / "out" / "model.nc")
    assert (model.members, model.predictors) == (World("tiny").members, World("tiny").predictors)
    rows.loc[0, "elevation"] = np.nan
    rows.fillna(-999).rename(columns=str.upper).to_csv(table, index=False, sep=";", decimal=",")
    result = cli(
        "predict", tmp_path / "out" / "model.nc", "--table", table, "-o", tmp_path / "p.csv"
    )
    assert result.status == 0, result.err
    with pytest.warns(ok.OzonekitWarning, match="1 rows lack a predictor"):
        expected = model.predict(rows)["mean"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv")["mean"], expected)


def test_named_columns_decide_the_roles(cli, table, tmp_path):
    named = ["--members", "Synthetic-B_r1i1p1f1,Synthetic-C_r1i1p1f1", "--predictors", "elevation"]
    assert cli("fuse", "--table", table, *named, *QUICK, "-o", tmp_path).status == 0
    model = ok.load(tmp_path / "model.nc")
    assert (len(model.members), model.predictors) == (2, ["elevation"])


def test_a_table_keeps_its_members_and_observations_in_one_unit(cli, table, tmp_path):
    rows = pd.read_csv(table)
    result = cli("fuse", "--table", table, "--units", "ug/m3", *QUICK, "-o", tmp_path)
    assert result.status == 0, result.err
    predicted = ok.load(tmp_path / "model.nc").predict(rows)["mean"]
    assert predicted.mean() == pytest.approx(rows["observed"].mean(), rel=0.02)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[t["site"] == "cell-1"], [], "1 site"),
        (lambda t: t.assign(ppm=t["observed"] / 1e3), [], "copy of the observations"),
        (lambda t: t, ["--members", "temperature", "--cell", "2"], "--cell does not go"),
        (lambda t: t, ["--members", "absent"], "no column 'absent'"),
        (lambda t: t, ["--method", "magic"], "magic"),
        (lambda t: t, ["--refit", "all", "--no-validate"], "needs validation"),
    ],
)
def test_a_refusal_is_one_message_and_no_output(cli, table, tmp_path, change, options, message):
    change(pd.read_csv(table)).to_csv(table, index=False)
    result = cli("fuse", "--table", table, *options, "-o", tmp_path / "out")
    assert (result.status, message in result.err) == (2, True), result.err
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(cli, table, tmp_path):
    scores = table.rename(tmp_path / "scores.csv")
    result = cli("fuse", "--table", scores, "-o", tmp_path)
    assert (result.status, "also an input" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "members", "predictors"),
    [
        ("us_ozone_2005-05-22", 1, 0),
        ("toar_mean_ozone", 0, 29),
        ("northwest_temperature", 8, 1),
        ("cmip6_temperature", 33, 0),
    ],
)
def test_real_tables_need_no_roles(cli, data, tmp_path, name, members, predictors):
    result = cli("fuse", "--table", data / "fusion" / f"{name}.csv.gz", *QUICK, "-o", tmp_path)
    assert result.status == 0, result.err
    model = ok.load(tmp_path / "model.nc")
    assert (len(model.members), len(model.predictors)) == (members, predictors)


def test_a_map_of_us_ozone_from_the_cmaq_grid(cli, data, tmp_path):
    grid, sites = (
        data / "fusion" / f"{name}_2005-05-22.csv.gz" for name in ("cmaq_grid", "us_ozone")
    )
    options = ["--models", f"cmaq={grid}", "--observations", sites, "--resolution", 0.25]
    result = cli("fuse", *options, "--units", "ppb", "--no-validate", "-o", tmp_path)
    assert result.status == 0, result.err
    mean, table = xr.load_dataset(tmp_path / "fused.nc")["mean"][0], pd.read_csv(sites)
    at_sites = mean.sel(
        lat=table["lat"].to_xarray(), lon=table["lon"].to_xarray(), method="nearest"
    )
    errors = table[["cmaq"]].assign(fused=at_sites).sub(table["observed"], axis=0).abs().mean()
    assert errors["fused"] < 0.7 * errors["cmaq"]
    assert 0.05 < mean.isnull().mean() < 0.5  # the corners outside the projected grid


def test_a_table_can_bring_its_own_folds_and_sources(cli, table, tmp_path):
    rows = pd.read_csv(table)
    rows.assign(half=np.where(rows["lon"] < 0, 1, -1)).to_csv(table, index=False)
    sources = ["Synthetic-B_r1i1p1f1=BC", "Synthetic-C_r1i1p1f1=BC"]
    options = ["--method", "linear", "--splits", "half", "--sources", *sources]
    result = cli("fuse", "--table", table, *options, "-o", tmp_path)
    assert result.status == 0, result.err
    held = pd.read_parquet(tmp_path / "held_out.parquet")
    assert len(held) == (held["lon"] < 0).sum() == (rows["lon"] < 0).sum()
    record = json.loads((tmp_path / "fuse.record.json").read_text())
    assert set(record["sources"]) == {"Synthetic-A", "BC"}
    assert "half" not in record["predictors"]


def test_names_that_look_like_formulas_stay_text_in_every_csv(cli, table, tmp_path):
    rows = pd.read_csv(table).rename(columns={"Synthetic-B_r1i1p1f1": "@SUM(1)"})
    rows.replace({"site": {"cell-1": "=1+1"}}).to_csv(table, index=False)
    out, options = tmp_path / "out", ["--method", "mean", "--splits", "future"]
    assert cli("fuse", "--table", table, *options, "-o", out).status == 0
    assert cli("predict", out / "model.nc", "--table", table, "-o", out / "rows.csv").status == 0
    text = [pd.read_csv(file).select_dtypes(exclude="number") for file in out.glob("*.csv")]
    cells = {str(cell) for part in text for cell in part.to_numpy().ravel()}
    assert {"'=1+1", "'@SUM(1)"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


@pytest.mark.parametrize(("options", "folds", "share"), [([], 1, 0.2), (["--folds", 2], 2, 1)])
def test_a_large_table_is_scored_on_fewer_folds_unless_asked(
    cli, table, tmp_path, monkeypatch, options, folds, share
):
    monkeypatch.setattr(fuse, "_VALIDATED_VALUES", 1)
    monkeypatch.setattr(fuse, "_QUICK_METHODS", ())
    options = [*options, "--method", "linear", "--splits", "sites"]
    result = cli("fuse", "--table", table, *options, "-o", tmp_path)
    held = pd.read_parquet(tmp_path / "held_out.parquet")
    assert (held["fold"].nunique(), held["site"].nunique()) == (folds, 60 * share)
    assert ("stops after 1 fold" in result.out) == (folds == 1)


@pytest.mark.parametrize(
    ("heading", "zone"),
    [("time", ["--time-zone", "Asia/Tokyo"]), ("time (UTC+9)", [])],
)
def test_predict_reads_a_tables_clock_as_fuse_does(cli, tmp_path, heading, zone):
    rows, table = station_table(sites=6, steps=4, freq="h"), tmp_path / "local.csv"
    local = rows.assign(time=rows["time"] + pd.Timedelta("9h"))
    local.rename(columns={"time": heading}).to_csv(table, index=False)
    assert cli("fuse", "--table", table, *zone, *QUICK, "-o", tmp_path / "out").status == 0
    predict = ["predict", tmp_path / "out", "--table", table, "-o", tmp_path / "p.parquet"]
    assert cli(*predict, *zone).status == 0
    predicted = pd.read_parquet(tmp_path / "p.parquet")
    assert (predicted["time"] == rows["time"]).all()
    assert (predicted["gap_days"] == 0).all()
    if zone:
        assert "--time-zone Asia/Tokyo, or" in " ".join(cli(*predict).err.split())


def test_held_out_observations_cannot_choose_the_members(cli, tmp_path):
    rows = World("tiny").table()
    rows["fold"] = np.where(pd.factorize(rows["site"])[0] % 3 == 0, 0, -1)
    spoilt = rows.assign(observed=rows["observed"].where(rows["fold"] < 0, 400 - rows["observed"]))
    predicted = []
    for name, one in (("plain", rows), ("spoilt", spoilt)):
        one.to_csv(tmp_path / f"{name}.csv", index=False)
        options = "--method", "linear", "--splits", "fold", "-o", tmp_path / name
        run = cli("fuse", "--table", tmp_path / f"{name}.csv", *options)
        assert ("Members: none" in run.out) == (name == "spoilt"), run.err
        predicted.append(pd.read_parquet(tmp_path / name / "held_out.parquet")["mean"])
    np.testing.assert_allclose(*predicted)
