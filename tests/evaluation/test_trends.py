import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import curve_fit
from scipy.stats import linregress

import ozonekit as ok
from benchmarks.trends import TRUTH, coverage, curve, noisy_field
from ozonekit.evaluation.trends import form_summary, trend_summary
from ozonekit.report.verdicts.trends import verdict_on


def series(values, start="1990-01-01", freq="MS", **calendar):
    time = xr.date_range(start, periods=len(values), freq=freq, **calendar)
    return xr.DataArray(values, {"time": time}, "time", attrs={"units": "ppb"})


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_an_exact_curve_gives_its_own_terms(unit):
    units = "ppb" if unit == 1 else "mol mol-1"
    maps = ok.trends(series(unit * curve(np.arange(300), **TRUTH)).assign_attrs(units=units))
    expected = {
        "r2": 1,
        "level": unit * TRUTH["a0"],
        "trend": 1200 * TRUTH["a1"],
        "amplitude": unit * 2 * TRUTH["b0"],
        "amplitude_change": unit * 24 * TRUTH["b1"],
        "phase": TRUTH["phi1"],
        "semiannual": unit * TRUTH["c0"],
        "semiannual_phase": TRUTH["phi2"],
    }
    assert {name: float(maps[name]) for name in expected} == pytest.approx(expected, 1e-4, 0)
    assert maps["amplitude_change"].units == f"{units} year-1"
    years = unit * curve(np.arange(0, 300, 0.01), **TRUTH).reshape(25, -1)
    for name, extreme in (("peak", years.max(1)), ("valley", years.min(1))):
        assert maps[f"{name}_trend"] == pytest.approx((extreme[-1] - extreme[0]) / 24, 0.01, 0)


def test_noisy_cells_with_gaps_match_curve_fit():
    field = noisy_field(5, 120, lag_one=0.5, gaps=0.2)
    maps = ok.trends(field)
    for cell, values in enumerate(field.values.T):
        t = np.flatnonzero(np.isfinite(values))
        terms = curve_fit(curve, t, values[t], list(TRUTH.values()))[0]
        found = maps.isel(cell=cell)
        assert found["trend"] == pytest.approx(1200 * terms[1], abs=1e-3)
        assert found["amplitude_change"] == pytest.approx(24 * terms[3], abs=1e-3)
        aic = len(t) * np.log(np.mean((values[t] - curve(t, *terms)) ** 2)) + 14
        assert found["aic"].sel(form="full") == pytest.approx(aic)


@pytest.mark.parametrize("noise", [(0, 1, 0), (0.8, 1, 0), (0.9, 0.4, 0), (0.6, 1, 0.3)])
def test_intervals_hold_the_truth_whatever_the_memory_of_the_noise(noise):
    for percent in coverage(600, 240, *noise).values():
        assert 91 < percent < 98


def test_pure_noise_seldom_shows_a_trend():
    noise = noisy_field(600, 120) - curve(np.arange(120)[:, None], **TRUTH)
    summary = trend_summary(ok.trends(30 + noise))
    assert (summary["rising"] + summary["falling"]).max() < 0.08


def test_aic_mostly_picks_the_form_that_made_the_data():
    t = np.arange(240)[:, None]
    noise = noisy_field(100, 240, sd=0.5) - curve(t, **TRUTH)
    for form, values in {
        "constant": 30,
        "one_fixed_harmonic": 30 * np.exp(0.002 * t) + 5 * np.sin(np.pi * t / 6),
        "full": curve(t, **TRUTH | {"a1": 0.002}),
    }.items():
        assert form_summary(ok.trends(noise + values)).set_index("form")["best_in"][form] > 0.6


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_daily_values_on_any_calendar_are_averaged_to_complete_months(calendar):
    daily = series(np.zeros(3660), freq="D", calendar=calendar)
    month = (daily.time.dt.year - 1990) * 12 + daily.time.dt.month - 1
    daily += curve(month, **TRUTH)
    daily[(month == 30) & (daily.time.dt.day > 3)] = np.nan
    daily[(month == 30) & (daily.time.dt.day <= 3)] = 500
    maps = ok.trends(daily[::-1].chunk(time=1000))
    assert maps["trend"] == pytest.approx(1200 * TRUTH["a1"], rel=1e-4)


def test_yearly_values_and_summers_get_a_trend_and_no_cycle():
    yearly = 40 + 0.3 * np.arange(25) + np.random.default_rng(0).normal(0, 1, 25)
    maps = ok.trends(series(yearly, freq="YS"))
    line = linregress(np.arange(25), yearly)
    assert maps["linear_trend"] == pytest.approx(line.slope, rel=0.01)
    assert maps["linear_trend_upper"] - maps["linear_trend"] > 1.9 * line.stderr
    assert maps["amplitude"].isnull()

    t = np.arange(120)
    summers = np.where(
        (t % 12 > 3) & (t % 12 < 8), 40 + 0.01 * t + 9 * np.sin(t * np.pi / 6), np.nan
    )
    maps = ok.trends(series(summers))
    assert maps["linear_trend"] == pytest.approx(0.12, rel=1e-3)
    assert maps["peak_trend"].isnull()


def test_empty_constant_and_sign_changing_cells():
    t = np.arange(120)
    cells = [t * np.nan, t * 0, t * 0 + 0.1, (t - 60) / 12 + np.sin(np.pi * t / 6)]
    maps = ok.trends(xr.concat([series(values) for values in cells], "cell"))
    np.testing.assert_allclose(maps["linear_trend"], [np.nan, 0, 0, 1], atol=1e-6)
    assert maps["trend"].notnull().values.tolist() == [False, False, True, False]
    assert maps["amplitude"][3] == pytest.approx(2)
    summary = trend_summary(maps).set_index("map").loc["linear_trend"]
    assert summary[["cells", "rising", "falling"]].tolist() == [3, 1 / 3, 0]


@pytest.mark.parametrize("options", [{}, {"turnaround": (1997, 2000)}])
@pytest.mark.parametrize(("swing", "dtype"), [(0, float), (5, float), (5, np.float32)])
def test_rounding_does_not_pass_for_a_trend_or_a_cycle(swing, dtype, options):
    values = 37.3 + swing * np.cos(np.pi * np.arange(240) / 6 + 1)
    maps = ok.trends(series(values.astype(dtype)), **options)
    summary = trend_summary(maps).set_index("map")
    assert summary["mean"].filter(regex="trend|change").unique().tolist() == [0]
    if options:
        assert maps["lag_one"].isnull()
    else:
        assert maps["semiannual"] == 0 and maps["semiannual_phase"].isnull()
        assert maps["amplitude"] == pytest.approx(2 * swing, abs=0, rel=1e-6)
        assert maps["phase"].notnull() == bool(swing)


@pytest.mark.parametrize("options", [{}, {"turnaround": (1997, 2000)}])
def test_a_slight_trend_is_not_taken_for_rounding(options):
    maps = ok.trends(series(40 + 1e-5 * np.arange(240) / 12), **options)
    rate = maps["linear_trend_after"] / 10 if options else maps["linear_trend"]
    assert rate == pytest.approx(1e-5, rel=0.01)


@pytest.mark.parametrize("unit", [1, 1e-20])
@pytest.mark.parametrize(("slope", "options"), [(1e-9, {}), (3e-7, {"turnaround": (1997, 2000)})])
def test_a_trend_that_only_double_precision_shows_is_kept(slope, options, unit):
    maps = ok.trends(series(unit * (40 + slope * np.arange(240) / 12)), **options)
    rate = maps["linear_trend_after"] / 10 if options else maps["linear_trend"]
    assert rate / unit == pytest.approx(slope, rel=0.01)


@pytest.mark.parametrize("options", [{}, {"turnaround": (1997, 2000)}])
def test_a_trend_of_zero_is_stated_without_a_power_of_ten(options):
    said = verdict_on(ok.trends(series(np.full(240, 37.3)), **options)).evidence[0]
    assert re.search(r"is 0 (ppb|%) a ", said)


def test_a_cell_that_spans_too_little_of_the_period_is_left_out():
    months = np.arange(240)
    whole = series(40 + np.minimum(months, 60) / 6 + np.sin(months * np.pi / 6))
    cells = [whole, whole.where(months < 60), whole.where(abs(months - 120) > 60)]
    maps = ok.trends(xr.concat(cells, "cell"))
    assert maps["linear_trend"].notnull().values.tolist() == [True, False, True]
    assert ok.trends(xr.concat(cells, "cell"), end="1994")["linear_trend"][1] == pytest.approx(
        2, 0.02
    )


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (series(np.arange(16.0)), "longer record"),
        (series(np.ones(30)).isel(time=[0, 0, 1]), "more than once"),
        (xr.DataArray([1.0, 2.0]), "dimension of dates"),
        (pd.Series([1.0]), "DataArray"),
    ],
)
def test_refusals(field, message):
    with pytest.raises(ok.OzonekitError, match=message):
        ok.trends(field)


def test_the_area_mean_has_its_own_trend_unless_gaps_differ_between_cells():
    rise = series(np.arange(60) / 12 + np.random.default_rng(0).normal(0, 0.01, 60))
    slopes = xr.DataArray([[4.0, 4], [1, 1], [0, 0]], {"lat": [-60, 0, 60], "lon": [0, 180]})
    field = 30 + rise * slopes  # the middle row covers half of the globe
    row = trend_summary(ok.trends(field)).set_index("map").loc["linear_trend"]
    assert row["lower"] < row["of_area_mean"] < row["upper"]
    assert row["of_area_mean"] == pytest.approx(1.5, abs=0.01)
    field[:20, 0] = np.nan
    assert "of_area_mean" not in trend_summary(ok.trends(field))
