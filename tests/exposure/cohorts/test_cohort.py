import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import ozonekit as ok
from ozonekit.atmosphere.space.projections import ProjectedGrid
from ozonekit.exposure.cohorts import windows

DAYS = pd.date_range("2020-01-01", periods=90)
AXES = {"time": DAYS, "lat": [40.0, 41, 42], "lon": [-80.0, -79, -78, -77]}


@pytest.fixture(scope="module")
def daily():
    """A synthetic fit, whose errors have a part that lasts and a part that fades."""
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform([39, -81], [43, -76], (30, 2)).T
    errors = rng.normal(0, 2, (30, 1)) + lfilter([2], [1, -0.6], rng.normal(size=(30, 90)))
    table = pd.DataFrame({"lat": lat, "lon": lon}).merge(DAYS.to_frame(name="time"), how="cross")
    table["ctm"] = rng.uniform(40, 80, len(table))
    return ok.fuse(table.assign(observed=table["ctm"] + errors.ravel()), "ctm", method="linear")


@pytest.fixture(scope="module")
def ctm():
    return xr.DataArray(np.random.default_rng(1).uniform(40, 80, (90, 3, 4)), AXES, name="ctm")


@pytest.fixture(scope="module")
def folder(daily, ctm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fused")
    daily.save(folder / "model.nc")
    ok.write_map(daily, folder / "fused.nc", ctm, above=70)
    return folder


@pytest.fixture(scope="module")
def mapped(folder):
    return xr.load_dataset(folder / "fused.nc")


def people(*rows):
    return pd.DataFrame(rows, columns=["pid", "lat", "lon", "start", "end"])


def series(mapped, lat, lon, start, end):
    return mapped["mean"].sel(lat=lat, lon=lon, method="nearest").sel(time=slice(start, end)).values


def test_means_are_those_of_each_window_in_its_cell(folder, mapped, monkeypatch):
    monkeypatch.setattr(windows, "_BLOCK_VALUES", 100)
    rng = np.random.default_rng(2)
    lat, lon = rng.uniform([39.6, -80.4], [42.4, -76.6], (40, 2)).T
    start, end = np.sort(rng.choice(DAYS, (2, 40)), axis=0)
    given = pd.DataFrame(
        {"pid": "007", "lat": lat, "lon": lon, "start": start, "end": end}, index=[3] * 40
    )
    result = ok.cohort(folder, given)
    assert list(result) == [*given, "mean", "sd", "lower", "upper"]
    pd.testing.assert_frame_equal(result[list(given)], given)
    expected = [series(mapped, *row[1:]).mean() for row in given.values]
    np.testing.assert_allclose(result["mean"], expected, rtol=1e-6)


def test_a_move_keeps_its_date_under_a_lag(folder, mapped):
    given = people(
        ("a", 42, -77, "2020-02-21", "2020-03-10"),
        ("b", 41, -79, "2020-02", "2020-02"),
        ("a", 40, -80, "2020-02-01", "2020-02-20"),
    )
    result = ok.cohort(folder, given, person="pid", lag=10)
    before = series(mapped, 40, -80, "2020-01-22", "2020-02-20")
    moved = np.r_[before, series(mapped, 42, -77, "2020-02-21", "2020-02-29")].mean()
    stayed = series(mapped, 41, -79, "2020-01-22", "2020-02-19").mean()
    np.testing.assert_allclose(result["mean"], [moved, stayed, moved], rtol=1e-6)


def test_the_sd_is_that_of_related_draws(folder, daily, ctm):
    given = people(
        ("day", 41, -79, "2020-01-05", "2020-01-05"),
        ("week", 41, -79, "2020-01-05", "2020-01-11"),
        ("stays", 40, -80, "2020-01-01", "2020-03-30"),
        ("moves", 40, -80, "2020-01-01", "2020-02-14"),
        ("moves", 42, -77, "2020-02-15", "2020-03-30"),
    )
    rows = ctm.to_dataframe().reset_index()
    draws = daily.sample(rows, 2000)
    days = given.astype({"start": "M8[s]", "end": "M8[s]"}).merge(rows.reset_index())
    days = days[days["time"].between(days["start"], days["end"])]
    expected = draws.loc[days["index"]].groupby(days["pid"].values).mean().std(axis=1)
    sd = ok.cohort(folder, given, person="pid").groupby("pid")["sd"].first()
    np.testing.assert_allclose(sd, expected, rtol=0.06)
    assert sd["moves"] < sd["stays"] < sd["week"] < sd["day"]


def test_parts_of_months_count_by_their_days(fused, make_map):
    monthly = make_map(np.arange(12.0)[:, None, None])
    given = people(
        ("a", 15, 15, "2000-01-22", "2000-02-05"), ("b", 15, 15, "2000-03-02", "2000-03-04")
    )
    result = ok.cohort(monthly, given, model=fused)
    np.testing.assert_allclose([*result["mean"], result["sd"][1]], [1 / 3, 2, 2])


def test_a_projected_map_gives_the_cell_of_the_address(daily):
    axis = 12_000.0 * np.arange(4)
    grid = ProjectedGrid(
        "+proj=lcc +lat_1=33 +lat_2=45 +lat_0=40 +lon_0=-80 +R=6370000", axis, axis
    )
    mean = ("time", "y", "x"), np.tile(np.arange(16.0).reshape(4, 4), (90, 1, 1))
    projected = xr.Dataset({"mean": mean, "sd": mean}, {"time": DAYS, **grid.coords()})
    given = pd.DataFrame(
        {"lat": grid.lat + 0.03, "lon": grid.lon - 0.03, "start": DAYS[0], "end": DAYS[9]}
    )
    np.testing.assert_allclose(ok.cohort(projected, given, model=daily)["mean"], np.arange(16))


def test_everyone_without_a_whole_window_is_counted(daily, mapped):
    holed = mapped.where((mapped["lat"] < 42) | (mapped["lon"] < -77))
    outcomes = {
        "whole": (41, -79, "2020-01-01", "2020-03-30"),
        "nearly whole": (41, -79, "2020-01-01", "2020-03-31"),
        "outside the period": (41, -79, "2019-12-01", "2020-01-31"),
        "off the map": (12.3456, -79, "2020-01-01", "2020-01-31"),
        "no values": (42, -77, "2020-01-01", "2020-01-31"),
        "no address": (np.nan, -79, "2020-01-01", "2020-01-31"),
        "no dates": (41, -79, "2020-01-01", None),
    }
    given = people(*((name, *row) for name, row in outcomes.items()))
    with pytest.warns(ok.OzonekitWarning, match="1 of 7 people") as caught:
        result = ok.cohort(holed, given, model=daily, details=True)
    assert list(result["outcome"]) == list(outcomes) and len(caught) == 6
    assert list(result["mean"].notna()) == [True, True] + 5 * [False]
    assert result.attrs["outcomes"] == dict.fromkeys(outcomes, 1)
    with pytest.warns(ok.OzonekitWarning, match="1 of 1 people have an address off"):
        assert ok.cohort(holed, given[3:4], model=daily)["sd"].isna().all()


def test_the_command_gives_back_each_cell_as_written(cli, folder, tmp_path):
    lines = ["pid,zip,lat,lon,start,end,note"]
    lines += [f"{n},27514,41.10,-79.250,2020-01-01,2020-02-01,NA" for n in range(400)]
    lines += ["007,02134,12.3456,-79.0,2020-01-01,2020-02-01,-"]
    (file := tmp_path / "people.csv").write_text("\n".join(lines))
    run = cli("cohort", folder, file, "-o", tmp_path / "out.csv")
    written = (tmp_path / "out.csv").read_text().splitlines()
    assert [line.rsplit(",", 4)[0] for line in written] == lines
    assert "1 of 401 people" in run.err and "12.3456" not in run.out + run.err
    with pytest.warns(ok.OzonekitWarning):
        expected = ok.cohort(folder, file)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["upper"], expected["upper"])
    assert cli("cohort", folder, file, "-o", file).status == 2


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("b,12 Elm Street,-79,2020-01-01,2020-02-01", "not a plain number"),
        ("b,41,-79,12 Elm Street,2020-02-01", "not a date"),
        ("b,12 Elm Street,41,-79,2020-01-01,2020-02-01", "a row has 6 fields"),
        ("Elm,41,-79,2020-03-01,2020-02-01", "1 rows end before they start"),
    ],
)
def test_a_refusal_quotes_no_address(folder, tmp_path, row, problem):
    lines = ["pid,lat,lon,start,end", *60 * ["a,41,-79,2020-01-01,2020-02-01"], row]
    (tmp_path / "people.csv").write_text("\n".join(lines))
    with pytest.raises(ok.OzonekitError, match=problem) as refused:
        ok.cohort(folder, tmp_path / "people.csv")
    assert "Elm" not in str(refused.value) and refused.value.__context__ is None


def test_predict_keeps_own_columns_and_points_windows_here(cli, folder, daily, tmp_path):
    file, out = tmp_path / "rows.csv", tmp_path / "out.csv"
    file.write_text("pid,lat,lon,time,ctm,sd\n007,41.10,-79.0,2020-06-05,68,x\n")
    assert cli("predict", folder, "--table", file, "--above", 70, "-o", out).status == 0
    assert out.read_text().startswith("pid,lat,lon,time,ctm,sd_given,")
    assert "\n007,41.10,-79.0,2020-06-05,68,x," in out.read_text()
    expected = daily.predict(pd.read_csv(file), above=70)["above"]
    np.testing.assert_allclose(pd.read_csv(out)["above"], expected)
    file.write_text("pid,lat,lon,start,end,ctm\n007,41,-79,2020-01-05,2020-02-05,68\n")
    run = cli("predict", folder, "--table", file, "-o", out)
    assert run.status == 2 and "ozonekit cohort" in run.err


def test_chances_agree_with_the_interval_and_the_map(daily, ctm, mapped):
    rows = ctm.to_dataframe().reset_index()
    chances = daily.predict(rows, above=70)["above"]
    np.testing.assert_allclose(mapped["above"].values.ravel(), chances, atol=1e-4)
    np.testing.assert_allclose(ok.fused_map(daily, ctm, above=70)["above"], mapped["above"])
    assert mapped["above"].attrs["units"] == "1"
    levels = daily.predict(rows[:1]).iloc[0][["lower", "mean", "upper"]]
    found = [daily.predict(rows[:1], above=level)["above"].item() for level in levels]
    np.testing.assert_allclose(found, [0.95, 0.5, 0.05], atol=1e-6)
    with pytest.raises(ok.OzonekitError, match="above=70"):
        daily.predict(rows, above=[60, 70])
