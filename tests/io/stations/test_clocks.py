"""Stamps at the ends of intervals, and local times that state no zone."""

import numpy as np
import pandas as pd
import pytest

import ozonekit as ok
from tests.io.stations.downloads import HOUR, ghost, hourly, saved, two_sites


def series(step, site="A", lat=40.0, periods=192):
    times = pd.date_range("2021-01-01", periods=periods, freq=step)
    return pd.DataFrame(
        {
            "site": site,
            "lat": lat,
            "lon": 5.0,
            "time": times,
            "observed": 30.0 + np.arange(periods) % 7,
        }
    )


def ended(truth, ends, heading="End time"):
    return truth.drop(columns="time").assign(**{heading: ends}, unit="ppb")


@pytest.mark.parametrize(
    "heading",
    [
        "End time",
        "time_end",
        "End (UTC)",
        "Time (ending)",
        "Hour ending",
        "Period ending",
        "stop_time",
        "date_to",
    ],
)
@pytest.mark.parametrize("minutes", [15, 60])
def test_an_end_goes_back_one_interval(reads_as, heading, minutes):
    truth = series(f"{minutes}min")
    reads_as(truth, ended(truth, truth["time"] + pd.Timedelta(minutes=minutes), heading))


def test_an_end_beside_its_date_or_its_start_or_in_the_last_minute(reads_as):
    truth = series("15min")
    ends = truth["time"] + HOUR / 4
    reads_as(truth, ended(truth, ends.dt.strftime("%H:%M")).assign(Date=ends.dt.date))
    reads_as(truth, ended(truth, ends.dt.strftime("%H:%M")).assign(end_date=ends.dt.date))
    reads_as(truth, ended(truth, ends).assign(start_time=truth["time"]))
    reads_as(truth, ended(truth, ends - HOUR / 60))


@pytest.mark.parametrize("step", ["10min", "3h", "D", "MS", "YS"])
def test_each_site_goes_back_by_its_own_interval(step):
    parts = [series(step, periods=30), series(step if step[0].isalpha() else "h", "B", 41.0, 30)]
    table = pd.concat(ended(part[:-1], part["time"].to_numpy()[1:]) for part in parts)
    starts = pd.concat(part["time"][:-1] for part in parts)
    assert ok.open_observations(table)["time"].tolist() == starts.tolist()


def test_an_end_date_is_the_day_itself():
    truth = series("D")
    found = ok.open_observations(ended(truth, truth["time"].dt.date, "End date"))
    assert found["time"].tolist() == truth["time"].tolist()


@pytest.mark.parametrize(("lon", "offset"), [(116.4, 8), (77.2, 5.5), (-75.0, -5), (-118.0, -8)])
def test_local_hours_without_a_zone_are_refused(reads_as, refused, lon, offset):
    truth = two_sites(lon=lon)
    local = truth.assign(time=truth["time"] + offset * HOUR, unit="ppb")
    refused("seem to be local", local)
    reads_as(truth, local, time_zone=f"{int(offset):+03}:{offset % 1 * 60:02.0f}")
    reads_as(truth, truth.assign(unit="ppb"))


def test_the_zone_is_asked_for_over_many_small_files_and_despite_a_bad_value(refused, tmp_path):
    local = two_sites(lon=116.4).assign(unit="ppb")
    local["time"] += 8 * HOUR
    local.loc[local["time"].dt.hour.idxmin(), "observed"] = 900
    for hour, rows in local.groupby(local["time"].dt.hour // 2):
        saved(rows, tmp_path / "in" / f"{hour}.csv")
    refused("seem to be local", tmp_path / "in")


def test_only_ozone_on_an_unstated_clock_is_doubted(tmp_path):
    nightly = two_sites(lon=116.4)
    nightly["time"] += 8 * HOUR
    for name in ("NO2 (ppb)", "temperature (K)", "radon"):
        assert len(ok.open_observations(nightly.rename(columns={"observed": name}), name)) == 144
    stated = ok.open_observations(nightly, units="ppb", time_zone="UTC")
    mda8 = 40 + 15 * np.sinc(1 / 3)  # the mean of the cosine over the eight hours about its peak
    expected = [mda8, mda8, mda8 + 7, mda8 + 7]
    assert ok.metrics(stated)["observed"].tolist() == pytest.approx(expected, abs=2)
    unlabelled = ok.open_observations(nightly)
    with pytest.raises(ok.OzonekitError, match="seem to be local"):
        ok.metrics(unlabelled, units="ppb")
    summit = ghost(tmp_path, hourly(nightly["observed"].to_numpy()[:72]), lon=116.4)
    days = ok.metrics(ok.open_observations(summit))
    assert days["observed"].tolist() == pytest.approx([mda8] * 3, abs=2)


def test_a_real_network_is_taken_in_utc_and_refused_in_local_time(data):
    table = ok.open_observations(data / "station-formats" / "sconco3_201807.nc")
    plain = pd.DataFrame({name: table[name].to_numpy() for name in table.columns[:5]})
    assert len(ok.open_observations(plain, units="ppb")) == len(table)
    plain["time"] += table["utc_offset"].fillna(0) * HOUR
    with pytest.raises(ok.OzonekitError, match="seem to be local"):
        ok.open_observations(plain, units="ppb")


def on_the_wall(table, zone):
    local = table["time"].dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
    return table.assign(time=local, unit="ppb")


@pytest.mark.parametrize("start", ["2021-01-01", "2021-07-01"])
def test_hours_that_follow_summer_time_are_refused(refused, start):
    truth = two_sites(days=150, lon=-4.0, start=start)
    local = on_the_wall(truth, "Europe/Madrid")
    refused("Europe/Madrid", local)
    refused("seem to be local", ended(local, local["time"]))
    with pytest.raises(ok.OzonekitError, match="clocks changed"):
        ok.fuse(local, method="linear")
    read = ok.open_observations(local, time_zone="Europe/Madrid").merge(truth, on=["site", "time"])
    np.testing.assert_allclose(read["observed_x"], read["observed_y"])
    local = local.drop_duplicates(["site", "time"])
    assert len(ok.open_observations(local, time_zone="UTC")) == len(local)


def test_ordinary_gaps_are_not_taken_for_summer_time():
    table = two_sites(days=365, lon=-4.0, start="2021-01-01").assign(unit="ppb")
    time = table["time"]
    scattered = time.isin([*time.sample(100, random_state=0), pd.Timestamp("2021-03-28 02:00")])
    for lost in (scattered, time.dt.hour == 2, time.dt.day == 28, time.dt.hour % 3 > 0):
        assert len(ok.open_observations(table[~lost])) == (~lost).sum()


def peaking(hour, lon):
    table = series("h").assign(lon=lon, unit="ppb")
    return table.assign(observed=40 + 15 * np.cos((table["time"].dt.hour - hour) * np.pi / 12))


@pytest.mark.parametrize(("hour", "lon"), [(13, 77.2), (16, -74.0), (15, -46.6)])
def test_a_peak_that_utc_puts_outside_the_afternoon_is_refused(refused, hour, lon):
    refused("seem to be local", peaking(hour, lon))


@pytest.mark.parametrize("lon", [-118.0, -74.0, -46.6, 51.0, 77.2, 116.4])
def test_utc_is_taken_with_a_peak_at_any_time_of_the_afternoon(lon):
    for solar in (12.1, 14, 16, 17.9):
        table = peaking(solar - lon / 15, lon)
        assert ok.open_observations(table)["time"].tolist() == table["time"].tolist()


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "local"])
def test_a_zone_is_applied_once(zone):
    local = peaking(15, 116.4)
    read = ok.open_observations(local, time_zone=zone)
    assert ok.metrics(read, time_zone=zone).equals(ok.metrics(local, time_zone=zone))
    with pytest.raises(ok.OzonekitError, match="in UTC already"):
        ok.metrics(read, time_zone="+07:00")


def test_a_saved_table_is_not_moved_again(cli, tmp_path):
    read = ok.open_observations(peaking(15, 116.4), time_zone="+08:00")
    file = saved(read, tmp_path / "read.csv")
    ran = cli("metrics", file, "--time-zone", "+08:00", "-o", tmp_path / "mda8.csv")
    assert ran.status != 0
    assert "in UTC already" in " ".join(ran.err.split())
