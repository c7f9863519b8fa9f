import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import ozonekit as ok
from ozonekit.surrogates.methods import structural

pytestmark = pytest.mark.filterwarnings("ignore:In back-tests")


def inside(model, truth):
    lower, upper = model.interval(truth.time)
    return (lower <= truth) & (truth <= upper)


@pytest.fixture(scope="module")
def many_cells(as_field):
    """An annual cycle and independent red noise in 200 cells, enough to measure a coverage."""
    shocks = np.random.default_rng(0).standard_normal((146, 200))
    noise = lfilter([0.71], [1, -0.7], shocks, axis=0)[50:]
    cycle = np.cos(np.pi * np.arange(96)[:, None] / 6 + np.arange(200))
    return as_field(5 + cycle + 0.2 * noise, "MS", "2000")


@pytest.mark.parametrize(
    ("seen", "least", "most"),
    [
        (slice(12), 0.86, 0.96),
        (slice(66, 78), 0.86, 0.96),
        (slice(0, 78, 5), 0.86, 0.96),
        (slice(76, 78), 0.86, 0.99),
    ],
)
def test_a_cell_that_was_seldom_seen_has_a_wide_interval(many_cells, seen, least, most, tmp_path):
    gappy = many_cells[:78].where(many_cells.cell >= 40)
    gappy[seen] = many_cells[seen].values
    ok.emulate(gappy, "structural").save(tmp_path / "model.nc")
    covered = inside(ok.load(tmp_path / "model.nc"), many_cells).values
    assert least < covered[78:, :40].mean() < most
    assert least < covered[:78][gappy.isnull()].mean() < 0.99


def test_a_year_and_a_half_is_back_tested_with_its_seasons(many_cells):
    model, truth = ok.emulate(many_cells[:18], "structural"), many_cells[18:30]
    lower, upper = model.interval(truth.time)
    assert (upper - lower).mean() < 2 * many_cells.std("time").mean()
    assert 0.84 < inside(model, truth).mean() < 0.96


def test_block_means_forecast_as_every_day_does(make_waves, monkeypatch):
    field = make_waves(lats=4, levs=2)[:800]
    blocked = ok.emulate(field, "structural")
    monkeypatch.setattr(structural, "_LEAST_BLOCKS", 800)
    monkeypatch.setattr(structural, "_MOST_BLOCKS", 800)
    whole = ok.emulate(field, "structural")
    times = pd.date_range("2016-03-15", "2019", freq="5D")
    assert 0 < abs(blocked.predict(times) - whole.predict(times)).mean() < 0.005


@pytest.mark.filterwarnings("ignore:This model grows")
@pytest.mark.parametrize("method", ["dmd", "optdmd", "c-optdmd", "c-bopdmd"])
def test_spare_rank_neither_splits_nor_outranks_a_mode(method, waves, as_field):
    standing = as_field(np.outer(np.cos(2 * np.pi * np.arange(1278) / 365.2425), [1, -1]))
    assert ok.emulate(standing, method).modes().amplitude[0] == pytest.approx(1, rel=0.01)
    modes = ok.emulate(waves.resample(time="MS").mean(), method).modes()
    np.testing.assert_allclose(modes.period[:2], [1, 0.5], rtol=0.02)


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_daily_drivers_meet_a_daily_field_on_another_calendar(calendar):
    days = pd.date_range("1999-12-01", "2002-06-01")
    driver = pd.Series(np.sin(np.arange(len(days)) ** 1.3 / 200), days)
    times = xr.date_range("2000", periods=240, freq="3D", calendar=calendar, use_cftime=True)
    written = [f"{t.year}-{t.month:02}-{min(t.day, 28):02}" for t in times]
    field = xr.DataArray(driver[pd.to_datetime(written)].values, {"time": times})
    assert ok.emulate(field, "structural", drivers={"wave": driver})._core.drivers.names == ["wave"]


def test_a_fill_value_in_a_driver_is_a_gap():
    months = pd.date_range("2000", periods=96, freq="MS")
    driver = pd.Series(np.sin(np.arange(96) ** 1.3 / 20), months)
    field = xr.DataArray(driver.to_numpy()[:84], {"time": months[:84]})
    with pytest.warns(ok.OzonekitWarning, match="Set aside 12 values"):
        filled = ok.emulate(field, "structural", drivers=driver.mask(months.year == 2007, -999))
    blank = ok.emulate(field, "structural", drivers=driver.mask(months.year == 2007))
    xr.testing.assert_identical(filled.predict(months), blank.predict(months))
