"""All fields here are synthetic, but for those that use `data`."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import ozonekit as ok
from ozonekit.atmosphere import screening
from ozonekit.atmosphere.screening import screened
from ozonekit.atmosphere.zonal import spin_up_years
from ozonekit.surrogates.large import passes, survey

DAYS = np.arange(800)[:, None, None]
LAT, LON = np.linspace(-55, 55, 12), np.arange(10) * 10.0
ROW, COLUMN = np.arange(12)[:, None], np.arange(10)


def labelled(values, freq="D"):
    coords = {"time": pd.date_range("2001", periods=len(values), freq=freq), "lat": LAT, "lon": LON}
    return xr.DataArray(np.array(values), coords, ("time", "lat", "lon"))


def noise(seed=0):
    white = np.random.default_rng(seed).standard_normal((800, 12, 10))
    return lfilter([0.8], [1, -0.6], white, axis=0)


def surface():
    return labelled(40 + ROW + 8 * np.sin(DAYS / 58.1 + ROW / 4) + 2 * noise())


def response():
    return labelled((2 + np.sin(DAYS / 58.1 + COLUMN)) * (ROW - 5.4) + 0.2 * noise())


def monthly():
    return labelled((300 + 5 * ROW + 30 * np.sin(DAYS * np.pi / 6 + ROW) + 4 * noise())[:60], "MS")


def changed(field):
    after, set_aside = screened(field)
    different = (after != field).values & field.notnull().values
    assert different.sum() == set_aside.count
    return different


@pytest.mark.parametrize("make", [surface, response, monthly])
@pytest.mark.parametrize("value", [-999, 9999, 1e20, 150_000])
@pytest.mark.parametrize("time", [0, 30, -1])
@pytest.mark.parametrize("alone", [False, True])
def test_one_bad_value_is_found_and_estimated(make, value, time, alone):
    clean = make()[:, 2, 3] if alone else make()
    spoilt, at = clean.copy(), time if alone else (time, 2, 3)
    spoilt[at] = value
    assert changed(spoilt).sum() == 1 and changed(spoilt)[at]
    assert abs(screened(spoilt)[0][at] - clean[at]) < 0.25 * np.abs(clean).mean()
    assert spoilt[at] == value


@pytest.mark.parametrize("make", [surface, response, monthly])
@pytest.mark.parametrize("start", [0, 30, -5])
@pytest.mark.parametrize("cells", [(), (1,), (1, 3), "alone"])
@pytest.mark.parametrize("factor", [0, 1000])
def test_five_times_of_zeros_or_other_units(make, start, cells, factor):
    field = make()[:, 1, 3] if cells == "alone" else make()
    at = (slice(start, start + 5 or None), *(() if cells == "alone" else cells))
    field[at] *= factor
    assert changed(field)[at].all() and changed(field).sum() == field[at].size


@pytest.mark.parametrize("make", [surface, response, monthly])
@pytest.mark.parametrize("factor", [1e-9, 1e-3, 1.657, 2, 10, 1e3])
@pytest.mark.parametrize("time", [0, 30, -1])
def test_a_whole_time_in_other_units(make, factor, time):
    field = make()
    field[time] *= factor
    assert screened(field)[1].times == (str(field.time[time].values)[:10],)


def test_zeros_that_end_a_noisy_series():
    series = (surface() + 8 * noise(1)).clip(1)[:, 0, 0]
    series[-5:] = 0
    assert np.flatnonzero(changed(series)).tolist() == [*range(795, 800)]


def test_a_long_run_of_zeros_and_frequent_fill_values():
    field = surface()
    field[100:140, 5, 5] = 0
    field[::3, 0] = field[:, 11, 9] = -999
    after = screened(field)[0]
    assert abs(after[100:140, 5, 5] - surface()[100:140, 5, 5]).max() < 10
    assert after[::3, 0].isnull().all() and after[:, 11, 9].isnull().all()


def test_values_are_named_and_counted_in_any_order_of_times_and_dimensions():
    field = surface().where(noise(1) < 1)
    field.lat.attrs["units"] = "degrees_north"
    field[40, 0, 2] = 500
    field[50] = 0
    shuffled = field[np.random.default_rng(0).permutation(800)].transpose("lat", "time", "lon")
    after, set_aside = screened(shuffled)
    [caution] = set_aside.cautions
    assert "121 bad values" in caution
    assert "all at 2001-02-20; 500 at 2001-02-10, lat -55°, lon 20" in caution
    xr.testing.assert_identical(after.sortby("time").transpose(*field.dims), screened(field)[0])


def blob(row, column, width):
    return np.exp(-((ROW - row) ** 2 + (COLUMN - column) ** 2) / (2 * width**2))


def fading(start, days):
    return (start <= DAYS) * np.exp(-np.abs(DAYS - start) / days)


REAL = {
    "smog day": lambda: surface() + 70 * (DAYS == 400) * (abs(ROW - 5) < 2) * (abs(COLUMN - 4) < 2),
    "smog day of one value": lambda: surface().where((DAYS != 400) | (ROW > 3) | (COLUMN > 3), 120),
    "smog on the last day": lambda: surface() + 80 * (DAYS == 799) * blob(5, 5, 1.5),
    "smog everywhere": lambda: surface() + 55 * (DAYS == 400),
    "smog at one station": lambda: (surface() + 50 * (DAYS == 400))[:, 0, 0],
    "smog everywhere on the last day": lambda: surface() + 40 * (DAYS == 799),
    "smog everywhere near the end": lambda: surface() + 50 * (DAYS == 797),
    "depletion to a floor": lambda: surface().where((abs(DAYS - 312) > 3) | (ROW > 3), 0.05),
    "depletion everywhere": lambda: surface().where(abs(DAYS - 312) > 3, 3 + noise(1).clip(-2, 2)),
    "hole": lambda: surface() * (1 - 0.9 * (abs(DAYS - 600) < 3) * (ROW < 3)),
    "eruption": lambda: surface() * (1 + 100 * fading(300, 60) * blob(6, 5, 3)),
    "brief eruption": lambda: surface() * (1 + 1000 * fading(300, 2) * blob(6, 5, 2)),
    "eruption everywhere": lambda: surface() * (1 + 50 * fading(300, 2)),
    "eruption in one series": lambda: (surface() * (1 + 50 * fading(300, 2)))[:, 0, 0],
    "step": lambda: surface() + 200 * (DAYS >= 770),
    "step in one cell": lambda: surface() + 200 * (DAYS >= 770) * (blob(3, 3, 1) == 1),
    "switching off": lambda: surface() * (DAYS < 600),
    "spin-up": lambda: response() * (1 - fading(0, 100)),
    "quick spin-up": lambda: surface() * (1 - fading(0, 1)),
    "late start": lambda: surface() * (DAYS > 3) * (1 - fading(3, 5)),
    "broad plume": lambda: surface() + 2000 * blob(5, DAYS - 400, 1),
    "plume": lambda: labelled(100 * blob(5, DAYS - 400, 0.4)),
    "plume in noise": lambda: labelled(100 * blob(5, DAYS - 400, 0.4) + 0.01 * noise()),
    "plume on a background": lambda: surface() + 2000 * blob(5, DAYS - 400, 0.4),
    "signed": response,
    "change of sign": lambda: response() - 30 * np.exp(-(((DAYS - 400) / 30) ** 2)) * (ROW > 7),
    "dip through zero": lambda: (
        response() - 30 * np.exp(-(((DAYS - 400) / 3) ** 2)) * (blob(9, 3, 1) == 1)
    ),
    "standing wave": lambda: labelled(np.sin(DAYS * np.pi / 100) * (ROW - 5.4 + COLUMN)),
    "titration": lambda: (surface() - 38 + 5 * noise(1)).clip(0),
    "nights": lambda: surface() * (DAYS % 24 > 5),
    "whole numbers": lambda: (surface() / 20).round().astype(int),
    "around a thousand": lambda: (surface() + 950).round(),
    "constant": lambda: surface() * 0 + 999,
}


@pytest.mark.parametrize("event", REAL)
def test_real_extremes_are_kept(event):
    assert not screened(REAL[event]())[1].cautions


@pytest.mark.parametrize("event", ["step", "step in one cell", "eruption", "change of sign"])
@pytest.mark.parametrize("shape", [(800, 1, 1), (800, 12, 10)], ids=["times", "values"])
def test_a_gap_does_not_cut_an_event_into_spikes(event, shape):
    observed = np.random.default_rng(0).random(shape) > 0.2
    assert not screened(REAL[event]().where(observed))[1].cautions


def broken_spin_up(gap, spread=0.02):
    age = (DAYS[:60] + 0.5) / 6
    field = labelled((1 - (1 + age) * np.exp(-age)) * (ROW - 5.4) + spread * noise()[:60], "MS")
    return field.where((DAYS[:60] < gap.start) | (DAYS[:60] >= gap.stop))


@pytest.mark.parametrize("gap", [range(5, 8), range(1, 7), range(3, 15)])
@pytest.mark.parametrize("spread", [0, 0.02])
@pytest.mark.parametrize("cells", [np.s_[:, :], np.s_[0, 0]], ids=["field", "series"])
def test_the_start_of_a_spin_up_with_a_gap_is_kept(gap, spread, cells):
    field = broken_spin_up(gap, spread)[:, *cells]
    assert not screened(field)[1].cautions
    assert not screened(field.dropna("time"))[1].cautions


def test_the_start_of_a_large_spin_up_with_a_gap_is_kept(monkeypatch):
    monkeypatch.setattr(survey, "MOST_VALUES_IN_MEMORY", 1000)
    monkeypatch.setattr(survey, "SAMPLE_CELLS", (50, 50))
    assert not ok.emulate(broken_spin_up(range(3, 15)), "mean")._core.fit.cautions


@pytest.mark.parametrize("time", [0, 2, 4, 8])
@pytest.mark.parametrize("value", [-999, 50, -50, 1e20])
def test_a_bad_value_in_a_spin_up_with_a_gap_is_found(time, value):
    field = broken_spin_up(range(5, 8))
    field[time, 11, 3] = value
    assert changed(field)[time, 11, 3] and changed(field).sum() == 1


@pytest.mark.parametrize("factor", [0, 1e-3, 10])
def test_a_bad_first_time_before_a_gap_is_no_spin_up(factor):
    field = surface().where((DAYS < 1) | (DAYS > 3))
    field[0] *= factor
    assert changed(field)[0].all()


@pytest.mark.parametrize("factor", [0, 1e-3, 2, 10])
@pytest.mark.parametrize("gap", [1, 6, 12])
@pytest.mark.parametrize("absent", [False, True])
def test_cells_that_drift_do_not_make_a_bad_start_a_spin_up(factor, gap, absent):
    drift = 12 * np.sin(DAYS / 12 + COLUMN) * (ROW > 8)
    clean = labelled(30 + ROW + drift + 0.2 * noise())
    clean[:3] *= factor
    field = clean.where((DAYS < 3) | (3 + gap <= DAYS))
    assert len(screened(field.dropna("time") if absent else field)[1].times) == 3


@pytest.mark.parametrize("times", [[3, 4], [-5, -1], [400, 410]], ids=["start", "end", "middle"])
def test_two_gross_patches_beside_a_gap_are_no_lasting_change(times):
    field = surface()
    field[:3] = field[-4:-1] = field[401:410] = np.nan
    field[times, :3] *= 10
    assert changed(field)[times, :3].all() and changed(field).sum() == 60


def test_spikes_on_either_side_of_a_gap_do_not_hide_each_other():
    series = surface()[:, 5, 5]
    series[400:411] = [150, *[np.nan] * 9, 151]
    assert np.flatnonzero(changed(series)).tolist() == [400, 410]


# A piece cannot see past its ends, so an event of one cell that is cut there looks like a spike.
ONE_CELL = ("step in one cell", "plume in noise", "plume on a background")


@pytest.mark.parametrize("event", [name for name in REAL if name not in ONE_CELL])
def test_real_extremes_are_kept_in_a_large_field(event, monkeypatch):
    monkeypatch.setattr(survey, "MOST_VALUES_IN_MEMORY", 1000)
    monkeypatch.setattr(survey, "SAMPLE_CELLS", (50, 50))
    monkeypatch.setattr(passes, "PIECE_VALUES", 120 * 25)
    assert not ok.emulate(REAL[event](), "mean")._core.fit.cautions


@pytest.mark.parametrize("rise", range(24, 62, 3))
def test_smog_everywhere_is_not_taken_for_other_units(rise):
    assert not screened(surface() + rise * (DAYS % 200 == 100))[1].count


def total_column():
    return monthly().assign_attrs(units="DU")


def test_a_hole_in_the_last_month_is_kept():
    field = total_column()
    field[-1] *= 0.6
    assert not screened(field)[1].count


@pytest.mark.parametrize("time", [0, 30, -1])
@pytest.mark.parametrize("cells", [np.s_[4, 4:6], np.s_[4, :], np.s_[:6, :]])
@pytest.mark.parametrize(
    ("make", "factor"),
    [(surface, 10), (surface, -1), (monthly, 100), (total_column, 3), (total_column, 0.1)],
)
def test_a_gross_patch(make, factor, cells, time):
    field = make()
    field[time, *cells] *= factor
    found = changed(field)
    assert found[time, *cells].all() and not np.delete(found, time, axis=0).any()


@pytest.mark.parametrize("make", [surface, response, monthly])
@pytest.mark.parametrize("share", [0.15, 0.3])
@pytest.mark.parametrize("value", [2500, -99.9, -32768, 1e30])
def test_a_stuck_cell(make, share, value):
    field = make()
    at = np.s_[20 : 20 + int(share * len(field)), 3, 3]
    field[at] = value
    assert changed(field)[at].all() and changed(field).sum() == field[at].size


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_a_cell_that_is_long_in_other_units(factor):
    field = surface()
    field[100:210, 3, 3] *= factor
    assert changed(field)[100:210, 3, 3].all() and changed(field).sum() == 110


@pytest.mark.parametrize(("name", "fill"), [("toz", 0), ("toz", -1), ("toz", -99.9), ("o3", -1)])
def test_a_filled_polar_night(name, fill, data):
    field = ok.open_field(data / "fields/sbuv_1978-2016.nc", name).sel(time=slice("1995", "2004"))
    np.testing.assert_array_equal(changed(field.fillna(fill).load()), field.isnull())


def test_a_patch_and_other_units_in_a_smooth_signed_response():
    field = labelled(np.sin(DAYS / 58.1 + COLUMN / 20) * (ROW + 1))
    field[440, :6] *= 10
    field[400:520, 9, 9] *= 1000
    assert changed(field)[440, :6].all() and changed(field)[400:520, 9, 9].all()
    assert changed(field).sum() == 180
    field[100:230, 9, 0] *= 1000  # through zero
    assert abs(screened(field)[0][100:230, 9, 0]).max() < 40


def test_doubled_values_are_found_under_a_strong_season():
    field = labelled((45 + ROW + 10 * np.sin(DAYS * np.pi / 6) + 0.7 * noise())[:60], "MS")
    wrong = np.random.default_rng(0).random(field.shape) < 0.01
    found = changed(field.where(~wrong, 2 * field))
    assert found[wrong].mean() > 0.85 and not found[~wrong].any()


def test_a_long_tail_of_noise_loses_next_to_nothing():
    assert sum(screened(labelled(np.exp(0.5 * noise(seed))))[1].count for seed in range(10)) <= 10


def test_a_smog_day_is_kept_among_many_bad_values():
    field = surface() + 70 * (DAYS == 400) * (ROW < 5) * (COLUMN < 5)
    wrong = np.random.default_rng(0).random(field.shape) < 0.01
    np.testing.assert_array_equal(changed(field.where(~wrong, 10 * field)), wrong)


@pytest.mark.parametrize("variable", ["toz", "o3"])
def test_the_ozone_hole_and_its_split_in_2002_are_kept(variable, data):
    field = ok.open_field(data / "fields/sbuv_1978-2016.nc", variable).load()
    for part in (field, field.sel(time=slice("1999", "2002-09")), field.sel(lat=slice(-90, -60))):
        assert not screened(part)[1].count
    assert not screened(field.sel(lat=-72.5))[1].count


@pytest.mark.parametrize(
    "call", [ok.trends, ok.column, lambda f: ok.emulate(f, "mean").column("2003")]
)
def test_a_unit_that_the_values_contradict_is_refused(call):
    with pytest.raises(ok.OzonekitError, match="labelled 'DU'"):
        call((monthly() * 1000).rename("o3").assign_attrs(units="DU"))


@pytest.mark.parametrize("value", [0, -999, 1e20])
def test_the_spin_up_is_found_past_a_bad_value(value):
    years = np.arange(120) / 12
    total = 50 * (1 - np.exp(-years)) + 0.2 * noise()[:120, 0, 0]
    total[70] = value
    assert spin_up_years(years, total) == pytest.approx(-np.log(0.03), rel=0.1)


def test_other_gases_have_their_own_range():
    assert ok.trends(monthly().rename("co2").assign_attrs(units="ppm"))["level"].min() > 250


@pytest.mark.parametrize(
    "call", [ok.trends, ok.column, lambda f: ok.emulate(f, "mean").predict("2003-01-01")]
)
def test_a_dataset_with_another_name_for_time(call):
    field = monthly().rename("toz").assign_attrs(units="DU")
    xr.testing.assert_identical(call(field.rename(time="valid_time").to_dataset()), call(field))


@pytest.mark.parametrize("pieces", [1, 4])
def test_trends_and_columns_are_not_spoilt(pieces, monkeypatch):
    clean = (surface() * (7 + DAYS / 2000)).assign_attrs(units="DU")
    truth, spoilt = (ok.trends(clean), ok.column(clean)), clean.copy()
    spoilt[700, 3, 3], spoilt[90, 8, 1], spoilt[300:305] = 9999, 1e20, 0
    monkeypatch.setattr(screening, "PIECE_VALUES", clean.size // pieces + 1)
    with pytest.warns(ok.OzonekitWarning, match="602 bad values.*9999 at 2002-12-02") as warned:
        maps, dobson = ok.trends(spoilt.chunk(time=50)), ok.column(spoilt.chunk(time=50))
    assert [str(w.message) for w in warned] == [maps.attrs["set_aside"]] * 2
    np.testing.assert_allclose(maps["linear_trend"], truth[0]["linear_trend"], atol=0.5)
    assert "area_mean" in maps and np.flatnonzero(dobson.isnull()).tolist() == [*range(300, 305)]
    assert abs(dobson - truth[1]).max() < 0.5
    assert ok.column(spoilt, screen=False).max() > 1e17


@pytest.mark.parametrize("value", [-999, 1e20, 150_000])
def test_the_column_of_a_single_time(value):
    field = monthly()[7].assign_attrs(units="DU")
    truth, field[4, 4] = ok.column(field), value
    with pytest.warns(ok.OzonekitWarning, match="1 bad value.* at lat -15, lon 40"):
        assert float(ok.column(field)) == pytest.approx(float(truth), rel=1e-3)
