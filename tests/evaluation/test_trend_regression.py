import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from benchmarks.trend_regression import (
    EFFECTS,
    PROXIES,
    TRUTH,
    TURNAROUND,
    beside_gls,
    coverage,
    records,
    synthetic,
)


def lotus(field, drivers):
    return ok.trends(field, drivers=drivers, turnaround=TURNAROUND)


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_known_trends_and_effects_are_found(calendar):
    field, drivers = synthetic(1, sd=0.01, gaps=0.2, season=0)
    field *= 1 + 0.3 * np.sin(field["time"].dt.month * np.pi / 6)  # changes are shares of it
    maps = lotus(field.convert_calendar(calendar), 100 + 10 * drivers).squeeze()
    assert {name: float(maps[name]) for name in TRUTH} == pytest.approx(TRUTH, rel=0.02)
    assert (10 * maps["effect"]).to_series().to_dict() == pytest.approx(EFFECTS, rel=0.02)
    assert maps["linear_trend_after"] == pytest.approx(5 * 0.025, rel=0.02)


def test_each_argument_works_alone():
    field, drivers = synthetic(1, sd=0.3)
    alone, both = ok.trends(field, turnaround=TURNAROUND), lotus(field, drivers)
    assert "effect" not in alone
    assert alone["trend_before_lower"] < TRUTH["trend_before"] < alone["trend_before_upper"]
    wide, narrow = (one["trend_before_upper"] - one["trend_before"] for one in (alone, both))
    assert wide > 5 * narrow
    late = ok.trends(field, "2000", drivers=drivers)
    assert late["linear_trend"] == pytest.approx(5 * 0.0025, rel=0.05)
    assert late["trend"] == pytest.approx(0.25, rel=0.05)


@pytest.mark.parametrize("noise", [(0, 0), (0.8, 0), (0.6, 0.3), (0.8, 0.6)])
def test_intervals_hold_the_truth(noise):
    assert all(92 <= percent <= 98 for percent in coverage(1000, *noise))


@pytest.mark.filterwarnings("ignore:Left out 2 of the field's 456 months")
def test_real_records_agree_with_gls(data):
    path = data / "fields/drivers.csv"
    for _, field in records(data):
        maps = lotus(field, path)
        assert list(maps["driver"].values) == PROXIES
        proxies = pd.read_csv(path, index_col="time")[PROXIES]
        differences, widths, _ = beside_gls(field, maps, proxies, 25)
        assert np.sqrt(np.mean(differences**2)) < 0.5
        assert 1 < np.median(widths) < 1.2


@pytest.mark.parametrize("turnaround", [None, TURNAROUND, (1994, 2003)])
def test_trends_and_constants_among_the_drivers_change_nothing(turnaround):
    field, drivers = synthetic(3)
    decades = ((drivers.index - pd.Timestamp("1997")).days / 3652.5).to_numpy().round(3)
    more = drivers.assign(linear_pre=decades.clip(None, 0), linear_post=decades.clip(0), constant=1)
    plain = ok.trends(field, drivers=drivers, turnaround=turnaround)
    xr.testing.assert_allclose(ok.trends(field, drivers=more, turnaround=turnaround), plain)
    with pytest.warns(ok.OzonekitWarning, match="Left out the driver 'twice'"):
        maps = ok.trends(field, drivers=more.assign(twice=2 * more["qbo"]), turnaround=turnaround)
    xr.testing.assert_allclose(maps, plain)


def test_a_cell_has_no_trend_for_a_period_of_which_it_spans_too_little():
    field, drivers = synthetic(4)
    field[:100, 0] = field[-130:, 1] = field[:, 2] = np.nan
    maps = lotus(field, drivers)
    assert maps["trend_before"].notnull().values.tolist() == [False, True, False, True]
    assert maps["trend_after_upper"].notnull().values.tolist() == [True, False, False, True]


def test_anomalies_get_no_percent_and_a_constant_no_trend():
    field, drivers = synthetic(2, sd=0.01)
    field[:, 0], field[:, 1] = field[:, 0] - 5, 5
    maps = lotus(field.rename("change"), drivers)
    assert maps["trend_after"][0].isnull()
    assert maps["linear_trend_after"][0] == pytest.approx(0.125, rel=0.01)
    assert maps["trend_after_lower"][1] < 0 < maps["trend_after_upper"][1]


def test_yearly_fields_and_yearly_drivers():
    field, drivers = synthetic(1, sd=0.01)
    maps = lotus(field.resample(time="YS").mean(), drivers).squeeze()
    assert maps["effect"].to_series().to_dict() == pytest.approx(EFFECTS, rel=0.02)
    yearly = drivers.resample("YS").mean()
    held = yearly.reindex(drivers.index, method="ffill")
    xr.testing.assert_allclose(lotus(field, yearly.shift(6, "MS")), lotus(field, held))


def test_a_few_months_without_a_driver_are_left_out_and_many_are_refused():
    field, drivers = synthetic(2)
    spoilt = drivers.copy()
    spoilt.iloc[0, 0] = -9999
    with pytest.warns(ok.OzonekitWarning, match="Set aside 1 value|Left out 1 of"):
        xr.testing.assert_allclose(lotus(field, spoilt), lotus(field[1:], drivers))
    with pytest.raises(ok.OzonekitError, match=r"lack 'solar', 'qbo' in 72 .* 2011-01 to 2016-12"):
        lotus(field, drivers[:"2010"])


@pytest.mark.parametrize("turnaround", [1997, (2000, 1997), "1997", (1997, np.nan), (1970, 1975)])
def test_a_wrong_turnaround_is_refused(turnaround):
    with pytest.raises(ok.OzonekitError, match="turnaround="):
        ok.trends(synthetic(1)[0], turnaround=turnaround)


@pytest.mark.parametrize("months", [1, 2, 14])
def test_too_short_a_record_is_refused(months):
    field, drivers = synthetic(1)
    with pytest.raises(ok.OzonekitError, match="No cell has enough"):
        ok.trends(field[:months], drivers=drivers)


def test_the_report_hatches_just_the_cells_without_a_clear_trend():
    field, drivers = synthetic(6, sd=0.5)
    values = field.values.reshape(-1, 2, 3)
    values[:, 0, 0] = 5
    coords = {"time": field["time"], "lev": ("lev", [10, 2], {"units": "hPa"}), "lat": [-45, 0, 45]}
    figures = ok.make_report(lotus(xr.DataArray(values, coords), drivers)).figures
    assert {"Trend before 1997", "35°N to 60°N", "Effect of qbo"} <= set(figures)
    [hatched] = figures["Trend from 2000"].axes[0].patches
    assert hatched.get_hatch() and len(hatched.get_path().to_polygons()) == 1
    assert hatched.get_path().contains_point((-45, 10))
    single = ok.make_report(lotus(field[:, 1], drivers))
    assert single.verdict.headline == "The series falls before 1997. The series rises from 2000."
    assert "% a decade" in single.html
