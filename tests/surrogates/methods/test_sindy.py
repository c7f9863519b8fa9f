from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import ozonekit as ok
from ozonekit.synthetic.stratosphere import stratosphere_response

FORMS = ["sindy", "ensemble-sindy", "weak-sindy", "trapping-sindy"]
FITTED = 1278


@cache
def waves():
    """Five years of days: a mean, annual and half-yearly travelling waves, and noise."""
    angle = 2 * np.pi * np.arange(1826)[:, None, None] / 365.25
    lat, lev = np.linspace(-85, 85, 20), np.arange(10.0)[:, None]
    values = 5 + np.cos(angle - lat / 30 + lev / 9) + 0.5 * np.cos(2 * angle + lat / 40 + lev / 2)
    values += 0.05 * np.random.default_rng(0).standard_normal(values.shape)
    time = pd.date_range("2014", periods=len(values))
    return xr.DataArray(values, {"time": time, "lev": lev[:, 0], "lat": lat})


@cache
def response():
    return stratosphere_response(latitudes=10, spin_up_days=1461)


@cache
def fitted(method, source=waves):
    return ok.emulate(source()[:FITTED], method=method, rank=4)


def share_of_the_mean_s_error(model, field, fitted_times=FITTED):
    ahead = field[fitted_times:]
    errors = model.predict(ahead.time) - ahead, field[:fitted_times].mean("time") - ahead
    return float(np.sqrt((errors[0] ** 2).mean() / (errors[1] ** 2).mean()))


def one_pattern(series):
    time = pd.date_range("2014", periods=len(series))
    return xr.DataArray(np.outer(series, np.arange(1.0, 6)), {"time": time}, ("time", "cell"))


@pytest.mark.parametrize(("source", "most"), [(waves, 0.12), (response, 0.9)])
@pytest.mark.parametrize("method", FORMS)
def test_forecasts_beat_the_mean_and_stay_bounded_for_30_years(method, source, most):
    model, field = fitted(method, source), source()
    assert share_of_the_mean_s_error(model, field) < most
    far = model.predict(pd.date_range(field.time.values[FITTED], periods=2200, freq="5D"))
    mean = field.mean("time")
    assert abs(far - mean).max() < 2 * abs(field - mean).max()


@pytest.mark.parametrize("method", FORMS)
def test_dates_and_scale_change_nothing_else(method):
    expected = fitted(method).predict(waves().time).values
    for year, scale in [("1850", 1e-9), ("2014", 1e9)]:
        moved = scale * waves().assign_coords(time=pd.date_range(year, periods=1826))
        model = ok.emulate(moved[:FITTED], method=method, rank=4)
        np.testing.assert_allclose(model.predict(moved.time) / scale, expected, rtol=1e-6)


@pytest.mark.parametrize("method", FORMS)
def test_masks_and_gaps_are_not_taken_for_zeros(method):
    field = waves().copy()
    field.values[np.random.default_rng(1).random(field.shape) < 0.1] = np.nan
    field[:, 0, 0] = field[100] = field[500:540] = np.nan
    model = ok.emulate(field[:FITTED], method=method)
    assert share_of_the_mean_s_error(model, field) < 0.12
    assert np.argwhere(np.isnan(model.predict("2015-06-01").values)).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("method", FORMS)
def test_monthly_means_with_a_gap(method):
    field = waves().resample(time="MS").mean().drop_isel(time=[10, 11, 12])
    assert share_of_the_mean_s_error(ok.emulate(field[:39], method=method), field, 39) < 0.2


def test_the_same_seed_gives_the_same_bags():
    again = ok.emulate(waves()[:FITTED], method="ensemble-sindy", rank=4)
    assert again.predict(waves().time).equals(fitted("ensemble-sindy").predict(waves().time))


def test_any_times_are_smooth_and_do_not_depend_on_the_others_asked_for():
    model = ok.emulate(response()[:FITTED], method="sindy")
    alone = model.predict(["2024-03-01", "2011-05-05", "2019-01-01"])
    hours = model.predict(pd.date_range("2011", "2025", freq="6h")).isel(lev=22, lat=7)
    np.testing.assert_allclose(hours.sel(time=alone.time), alone.isel(lev=22, lat=7), rtol=1e-9)
    assert abs(hours.diff("time")).max() < 0.02 * hours.std()


def test_the_past_has_the_right_seasons():
    past = fitted("sindy").predict(pd.date_range("2010", periods=365))
    assert np.std(past.values - waves().values[:365]) < 0.1


@pytest.mark.parametrize("method", FORMS)
def test_one_pattern_times_an_annual_cosine(method):
    field = one_pattern(np.cos(2 * np.pi * np.arange(1826) / 365.25))
    field += 0.05 * np.random.default_rng(0).standard_normal(field.shape)
    assert share_of_the_mean_s_error(ok.emulate(field[:FITTED], method=method), field) < 0.06


def blowing_up(after_years):
    """Follows dx/dt = x^2."""
    return one_pattern(1 / (after_years - np.arange(FITTED) / 365.25))


# At 4 years, x has doubled by the end of September 2017; at 3.51, the record itself ends steeply.
@pytest.mark.parametrize(("after_years", "month"), [(4, "2017-09"), (3.51, "2017-07")])
@pytest.mark.parametrize("method", FORMS[:3])
def test_a_blow_up_is_refused_and_dated(method, after_years, month):
    with pytest.raises(ok.OzonekitError, match=f"No stable .* diverged on {month}"):
        ok.emulate(blowing_up(after_years), method=method)


def test_trapping_says_that_it_cannot_follow_a_blow_up():
    with pytest.warns(ok.OzonekitWarning, match="diverged on 2017-09"):
        model = ok.emulate(blowing_up(4), method="trapping-sindy")
    assert abs(model.predict("2100")).max() < blowing_up(4).max()


def test_a_cycle_that_the_paper_s_filter_would_erase_is_kept():
    angle = 2 * np.pi * np.arange(400)[:, None] / 15 + np.arange(5)
    field = one_pattern(np.ones(400)).copy(data=np.cos(angle))
    assert share_of_the_mean_s_error(ok.emulate(field[:350], method="sindy"), field, 350) < 0.1


@pytest.mark.parametrize("method", FORMS)
def test_white_noise_has_no_skill(method):
    noise = waves()[:400].copy(data=np.random.default_rng(0).standard_normal((400, 10, 20)))
    with pytest.warns(ok.OzonekitWarning, match="no skill"):
        model = ok.emulate(noise, method=method)
    assert abs(model.predict("2020")).max() < 1


def test_a_constant_field_is_its_mean():
    with pytest.warns(ok.OzonekitWarning, match="constant"):
        model = ok.emulate(one_pattern(np.ones(100)), method="sindy")
    np.testing.assert_allclose(model.predict("2030")[0], [1, 2, 3, 4, 5])


def test_preset_damping_is_marked_as_imposed(cli, tmp_path):
    """Weather that fades, whose smoothed rates show no decay to a regression."""
    weather = lfilter([1], [1, -0.99], np.random.default_rng(0).standard_normal(FITTED))
    field = one_pattern(weather + 10 * np.cos(2 * np.pi * np.arange(FITTED) / 365.25))
    field.rename("o3").to_netcdf(tmp_path / "o3.nc")
    run = cli("emulate", tmp_path / "o3.nc", "--method", "sindy", "-o", tmp_path)
    model = ok.load(tmp_path / "model.nc")
    equations = model._core.fit.parts[0].dynamics
    assert equations.damping in (0.7, 2.5)
    assert equations.coefficients[0, 1] == -equations.damping
    for text in (run.out, model.summary()):
        [line] = (line for line in text.splitlines() if "da1/dt" in line)
        assert line.endswith(f"{equations.damping} a1 (imposed)")
        assert line.count(" a1") == 1
    assert "imposed" not in fitted("sindy").summary()


def test_a_saved_model_is_the_same_and_shows_its_equations(tmp_path):
    fitted("sindy").save(tmp_path / "model.nc")
    loaded, times = ok.load(tmp_path / "model.nc"), ["2010", "2015", "2030"]
    assert loaded.predict(times).equals(fitted("sindy").predict(times))
    assert "da4/dt = " in loaded.summary()


@pytest.mark.parametrize("method", FORMS)
@pytest.mark.filterwarnings("ignore:The drivers go outside")
def test_a_driver_steers_the_forecast_between_the_times_asked_for(method, tmp_path):
    """dx/dt = 6 (u - x), where u is irregular."""
    time = pd.date_range("2014", periods=240, freq="7D")
    rng = np.random.default_rng(0)
    emissions = gaussian_filter1d(rng.standard_normal(len(time)), 6)
    kept = np.exp(-6 * 7 / 365.25)
    state = lfilter([(1 - kept) / 2] * 2, [1, -kept], emissions)
    field = one_pattern(state).assign_coords(time=time)
    drivers = pd.DataFrame({"emissions": emissions}, time)
    model = ok.emulate(field[:180], method=method, drivers=drivers, library="linear", seasons=0)
    assert share_of_the_mean_s_error(model, field, 180) < 0.1
    model.save(tmp_path / "model.nc")
    last = ok.load(tmp_path / "model.nc").predict(time[-1:])
    np.testing.assert_allclose(last, model.predict(time)[-1:], rtol=1e-9)
    assert last.conditional_on == "emissions"


@pytest.mark.parametrize("library", ["linear", "quadratic", "cubic", "fourier"])
def test_each_library_alone_finds_the_waves(library):
    model = ok.emulate(waves()[:FITTED], method="sindy", library=library, seasons=0)
    assert share_of_the_mean_s_error(model, waves()) < 0.4
    assert "pi t" not in model.summary()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("sindy", {"rank": 20}, "100 at most"),
        ("sindy", {"library": "quartic"}, "no library"),
        ("sindy", {"seasons": -1}, "whole number"),
        ("sindy", {"smoothing_days": "60"}, "0 or more"),
        ("trapping-sindy", {"library": "cubic"}, "linear or quadratic"),
    ],
)
def test_bad_settings_are_refused(method, options, message):
    with pytest.raises(ok.OzonekitError, match=message):
        ok.emulate(response(), method=method, **options)


def test_too_few_times_are_refused():
    with pytest.raises(ok.OzonekitError, match="Too few times"):
        ok.emulate(waves()[:11], method="sindy")


@pytest.mark.filterwarnings("ignore:The drivers go outside", "ignore:In back-tests")
def test_a_change_that_the_equations_would_ignore_is_refused(tmp_path):
    time, years = pd.date_range("2000", periods=240, freq="MS"), np.arange(240) / 12
    drivers = pd.DataFrame({"index": np.random.default_rng(0).normal(size=240)}, time)
    field = xr.DataArray(
        np.cos(2 * np.pi * years[:, None] + np.arange(8)), {"time": time}, ("time", "x")
    )
    with pytest.warns(ok.OzonekitWarning, match="kept the driver 'index' in no equation"):
        ok.emulate(field[:180], method="sindy", drivers=drivers).save(tmp_path / "model.nc")
    model = ok.load(tmp_path / "model.nc")
    xr.testing.assert_allclose(model.predict(time, drivers), model.predict(time))
    for start, said in ((200, "none of SINDy's equations"), (100, "within the fitted period")):
        other = drivers.mul(np.arange(240) < start, axis=0)
        xr.testing.assert_allclose(model.predict(time[:start], other), model.predict(time[:start]))
        with pytest.raises(ok.OzonekitError, match=said):
            model.predict(time, other)
