import numpy as np
import pandas as pd
import pytest

import ozonekit as ok
from ozonekit.fusion.inputs.encoding import prepare
from tests.fusion.tables import MEMBERS, by_site, rmse, station_table

TABLE = station_table(sites=80, steps=30, freq="D", offset_sd=1.5)
DAY = station_table(sites=300, steps=1, offset_sd=1.5)
SITE, OBSERVED = TABLE["site"].str[1:].astype(int), TABLE["observed"]
SCATTERED = pd.Series(np.random.default_rng(0).random(len(TABLE)) < 0.01)
LATE = TABLE["time"] > "2001-01-15"
ONE_DAY = TABLE["time"] == "2001-01-07"
REGION = ONE_DAY & (TABLE["lat"] > 50)
FAULTS = {
    "neighbours at 500": ("observed", REGION, 500),
    "neighbours ten times too large": ("observed", REGION, 10 * OBSERVED),
    "neighbours at zero": ("observed", REGION, 0),
    "a day ten times too large": ("observed", ONE_DAY, 10 * OBSERVED),
    "a day of zeros": ("observed", ONE_DAY, 0),
    "a member's day of zeros": ("a", ONE_DAY, 0),
    "a member's day in another unit": ("a", ONE_DAY, 1000 * TABLE["a"]),
    "spikes": ("observed", SCATTERED, 500),
    "doubled values": ("observed", SCATTERED & (OBSERVED > 30), 2 * OBSERVED),
    "zeros": ("observed", SCATTERED, 0),
    "nines": ("observed", SCATTERED, -99.9),
    "a day of nines": ("observed", ONE_DAY, 9999),
    "stuck": ("observed", SITE == 1, 41.0),
    "stuck for a while": ("observed", (SITE == 1) & LATE, 41.0),
    "doubled station": ("observed", SITE == 1, 2 * OBSERVED),
    "a region in ppm": ("observed", TABLE["lat"] > 53, OBSERVED / 1000),
    "member spikes": ("a", SCATTERED, 400),
    "member nines": ("b", SCATTERED, 9999),
    "predictor spikes": ("height", SCATTERED, 1234.5),
}


def spoilt(table, column, where, wrong):
    return table.assign(**{column: table[column].mask(where, wrong)})


def set_aside(table, members=MEMBERS, predictors="height"):
    training = prepare(table, members, predictors)
    return training.set_aside.table(training.inputs.clock)


@pytest.mark.parametrize("fault", FAULTS)
def test_just_the_planted_values_are_named_by_site_and_time(fault):
    column, where, _ = FAULTS[fault]
    table = spoilt(TABLE, *FAULTS[fault])
    for members in (MEMBERS, [column]) if column in MEMBERS else (MEMBERS, []):
        found, planted = set_aside(table, members), table[where]
        assert set(found["column"]) == {column}
        assert list(found["site"]) == list(planted["site"])
        assert list(found["time"]) == list(planted["time"])
        assert list(found["value"]) == list(planted[column])


@pytest.mark.parametrize(("members", "fewest"), [(MEMBERS, 15), ([], 10)])
def test_a_station_that_changes_its_unit_loses_the_later_part(members, fewest):
    found = set_aside(spoilt(TABLE, "observed", (SITE == 1) & LATE, 2 * OBSERVED), members)
    assert set(found["site"]) == {"s1"}
    assert (found["time"] > "2001-01-15").sum() == len(found) >= fewest


@pytest.mark.parametrize(("scale", "zero"), [(1e-9, 0), (1e17, 0), (0.5, -20), (0.5, 253.15)])
def test_any_quantity_is_screened(scale, zero):
    table = TABLE.assign(**{name: scale * TABLE[name] + zero for name in ["observed", *MEMBERS]})
    assert set_aside(table).empty
    table = spoilt(table, "observed", SCATTERED, table["observed"] + 70 * scale)
    assert list(set_aside(table)["value"]) == list(table["observed"][SCATTERED])


def real_extremes(table):
    observed, last = table["observed"], table["time"] == table["time"].max()
    km = np.hypot(table["lat"] - 45, 0.7 * (table["lon"] - 8)) * 111
    one = table["site"] == "s1"
    return {
        "a smog day": observed + 60 * (last & (km < 450)),
        "a smog day that fades outward": observed + 90 * last * np.exp(-((km / 500) ** 2)),
        "smog everywhere": observed + 100 * last,
        "a clean day in one region": observed.mask(last & (km < 450), 3),
        "a lasting step everywhere": observed + 40 * (table["time"] > "2001-01-20"),
        "a lasting step at one site": observed + 18 * (one & (table["time"] > "2001-01-20")),
        "a mountain": observed + 22 * one,
        "a street": observed.mask(one, 0.35 * observed),
    }


@pytest.mark.parametrize("table", [TABLE, DAY], ids=["a month", "a day"])
@pytest.mark.parametrize("extreme", real_extremes(DAY))
def test_real_extremes_are_kept(table, extreme):
    table = table.assign(observed=real_extremes(table)[extreme])
    assert set_aside(table).empty
    assert set_aside(table, [], []).empty


def test_skewed_and_often_zero_quantities_are_kept():
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 1, len(TABLE))
    people = rng.lognormal(5, 2, 80)[SITE]
    lognormal = np.exp(TABLE["known"] / 10 + rng.normal(0, 0.6, 80)[SITE] + noise / 2)
    rain = np.maximum(TABLE["known"] - 42 + 3 * noise, 0) ** 1.7
    counts = rng.poisson(6, len(TABLE))
    for observed in (lognormal, rain, 0 * rain, counts):
        assert set_aside(TABLE.assign(observed=observed, people=people), [], "people").empty


@pytest.mark.parametrize("factor", [0, 10])
def test_an_extreme_that_the_members_show_is_kept(factor):
    event = {
        name: TABLE[name].mask(REGION, factor * TABLE[name]) for name in ["observed", *MEMBERS]
    }
    assert set_aside(TABLE.assign(**event)).empty


@pytest.mark.parametrize(("count", "factor", "value"), [(4, 0, 500), (6, 10, 0), (12, 0, 0)])
def test_real_neighbours_do_not_vouch_for_gross_values(data, count, factor, value):
    table = pd.read_csv(data / "fusion" / "us_ozone_2005-05-22.csv.gz", dtype={"site": str})
    near = np.hypot(table["lat"] - 30, table["lon"] + 90).rank(method="first") <= count
    table = spoilt(table, "observed", near, factor * table["observed"] + value)
    assert set(set_aside(table, ["cmaq"], [])["site"]) == set(table["site"][near])


def southeast(data):
    table = pd.read_csv(data / "fusion" / "southeast_us_ozone_2005.csv.gz")
    return table[table["time"].between("2005-07-11", "2005-08-09")]


def test_a_scaled_region_loses_even_the_values_that_could_be_smog(data):
    table = southeast(data)
    distance = np.hypot(table["lat"] - 35.2, table["lon"] + 80.8)
    near = distance.where(table["time"] == "2005-07-12").rank() <= 46
    assert (10 * table["observed"][near]).min() < 230
    found = set_aside(spoilt(table, "observed", near, 10 * table["observed"]), ["cmaq"], [])
    assert set(found["site"]) == set(table["site"][near])


def test_a_plume_that_two_stations_see_is_kept(data):
    table = southeast(data)
    centre = table[table["site"] == "s012"].iloc[0]
    distance = np.hypot(table["lat"] - centre["lat"], table["lon"] - centre["lon"])
    plume = 80 * np.exp(-4 * distance**2) * (table["time"] == "2005-07-20")
    assert set_aside(table.assign(observed=table["observed"] + plume), ["cmaq"], []).empty


@pytest.mark.parametrize("predictors", [[], ["no2_column", "nox_emissions", "population_density"]])
def test_real_summits_are_kept_without_their_altitude(data, predictors):
    assert set_aside(pd.read_csv(data / "fusion" / "toar_mean_ozone.csv.gz"), [], predictors).empty


def test_a_lone_summit_keeps_its_height():
    summit = DAY["site"] == "s1"
    table = DAY.assign(
        observed=DAY["observed"] + 22 * summit, height=DAY["height"].mask(summit, 30)
    )
    assert set_aside(table).empty


@pytest.mark.parametrize("sites", [3, 5])
def test_a_spike_is_found_in_the_smallest_networks(sites):
    table = station_table(sites=sites, steps=40, freq="D")
    assert set_aside(table).empty
    assert list(set_aside(spoilt(table, "observed", table.index == 7, 500))["value"]) == [500]


@pytest.mark.parametrize("method", ["auto", "linear", "mean"])
def test_all_faults_at_once_hardly_change_the_error_or_the_interval(method):
    table = TABLE
    for fault in ("spikes", "doubled station", "predictor spikes"):
        table = spoilt(table, *FAULTS[fault])
    table = spoilt(table, "a", SCATTERED.shift(1, fill_value=False), 400)
    (fitted, held), arguments = by_site(TABLE), (MEMBERS, "height", method)
    with pytest.warns(ok.OzonekitWarning, match="Set aside"):
        robust = ok.fuse(by_site(table)[0], *arguments).predict(held)
    clean = ok.fuse(fitted, *arguments).predict(held)
    assert rmse(robust, held) < 1.05 * rmse(clean, held)
    assert robust["sd"].mean() < 1.1 * clean["sd"].mean()
    raw = ok.fuse(by_site(table)[0], MEMBERS, method="linear", screen=False)
    assert raw.set_aside.empty
    assert raw.predict(held)["sd"].mean() > 3 * clean["sd"].mean()


def test_one_spike_on_a_real_day_is_named_counted_and_saved(data, cli, tmp_path):
    table = pd.read_csv(data / "fusion" / "us_ozone_2005-05-22.csv.gz", dtype={"site": str})
    fitted, held = (table[(table["site_fold"] == 0) == side] for side in (False, True))
    wrong = spoilt(fitted, "observed", fitted.index == fitted.index[9], 500)
    named = f"observed of 500 at {fitted['site'].iloc[9]} on 2005-05-22"
    with pytest.warns(ok.OzonekitWarning, match=named):
        fused = ok.fuse(wrong, "cmaq")
    assert rmse(fused.predict(held), held) < 1.05 * rmse(
        ok.fuse(fitted, "cmaq").predict(held), held
    )
    assert (fused.dropped, fused.rows_fitted) == ({"a gross value": 1}, len(fitted) - 1)

    wrong.to_csv(tmp_path / "table.csv", index=False)
    result = cli(
        "fuse",
        "--table",
        tmp_path / "table.csv",
        "--no-validate",
        "-o",
        tmp_path / "out",
    )
    assert named in result.out
    assert named in " ".join(result.err.split())
    loaded = ok.load(tmp_path / "out" / "model.nc")
    pd.testing.assert_frame_equal(loaded.set_aside, fused.set_aside)
    np.testing.assert_allclose(loaded.predict(held), fused.predict(held))


def test_each_fold_is_screened_and_every_held_out_value_is_scored():
    tables = TABLE, spoilt(TABLE, *FAULTS["spikes"])
    clean, robust = (
        ok.validate(table, MEMBERS, method="linear", splits="sites", baselines=False).predictions
        for table in tables
    )
    assert sorted(robust["observed"]) == sorted(tables[1]["observed"])
    np.testing.assert_allclose(robust["mean"], clean["mean"], atol=0.2)


def test_the_analyses_screen_as_the_fit_does():
    table = spoilt(TABLE, *FAULTS["spikes"])
    robust, raw = (
        ok.analyse(table, MEMBERS, method="linear", screen=screen).tables["scores"]
        for screen in (True, False)
    )
    linear = robust["method"] == "linear"
    assert (robust["width"] < 0.8 * raw["width"])[linear].all()


def test_nines_among_the_members_of_a_row_to_predict_are_a_gap():
    fused, rows = ok.fuse(TABLE, MEMBERS, method="linear"), TABLE[:3]
    with pytest.warns(ok.OzonekitWarning, match="9999 in a"):
        filled = fused.predict(rows.assign(a=9999))
    assert filled.equals(fused.predict(rows.assign(a=np.nan)))
