import numpy as np
import pytest
from scipy.signal import lfilter

import ozonekit as ok
from ozonekit.surrogates.emulate import prepare
from ozonekit.surrogates.methods import auto
from ozonekit.surrogates.methods.rolling_windows import folds_of
from ozonekit.synthetic.stratosphere import stratosphere_response

MONTHS = np.arange(60)[:, None]
RNG = np.random.default_rng


def rmse(model, truth):
    return float(np.sqrt(((model.predict(truth.time) - truth) ** 2).mean()))


def test_weather_is_not_repeated_as_seasons(as_field):
    cycle = as_field(3 * np.cos(np.pi * MONTHS / 6 + np.arange(200)), "MS")
    field = (cycle + RNG(0).standard_normal(cycle.shape))[:42]
    # Three fitted terms leave an error of sqrt(3 / 42) = 0.27, and twelve leave 0.54.
    assert rmse(ok.emulate(field, "structural"), cycle[42:]) < 0.33
    assert rmse(ok.emulate(field, "climatology"), cycle[42:]) > 0.5


def test_a_sharp_season_in_a_few_cells_is_kept(as_field):
    cycle = as_field(-20.0 * (MONTHS % 12 == 9) * (np.arange(200) < 5), "MS")
    field = (cycle + RNG(0).standard_normal(cycle.shape))[:42]
    error = ok.emulate(field, "structural").predict(cycle.time[42:]) - cycle[42:]
    assert np.sqrt((error[:, :5] ** 2).mean()) < 0.8


def test_daily_red_noise_fades_as_it_should_after_before_and_inside_a_gap(as_field):
    kept = np.exp(-1 / 18)
    values = lfilter([1], [1, -kept], RNG(0).standard_normal((1700, 24)), axis=0)[200:]
    field = as_field(values)
    model = ok.emulate(field[np.r_[100:700, 800:1400]], "structural")
    for edge, way in ((1399, 1), (100, -1), (699, 1), (800, -1)):
        for days in (1, 15):
            predicted = model.predict(field.time[[edge + way * days]]).values[0]
            slope = predicted @ values[edge] / (values[edge] @ values[edge])
            assert slope == pytest.approx(kept**days, abs=0.15)


def test_a_daily_rise_is_continued(as_field):
    weather = lfilter([0.02], [1, -0.95], RNG(0).standard_normal((1600, 12)), axis=0)
    field = as_field(np.arange(1600)[:, None] / 365 + weather)
    assert rmse(ok.emulate(field[:1278], "structural"), field[1278:]) < 0.12


@pytest.mark.parametrize(("step", "count"), [("MS", 60), ("D", 700)])
def test_later_times_do_not_reach_a_back_tests_forecast(step, count, as_field):
    values = lfilter([1], [1, -0.8], RNG(0).standard_normal((count, 9)), axis=0)
    values[RNG(1).random(values.shape) < 0.05] = np.nan

    def first_forecast(values):
        snapshots = prepare(as_field(values, step), screen=False).snapshots
        fold, error = folds_of(snapshots)[0], auto.fit(snapshots, None, 0).fold_errors[0]
        return fold.cut, snapshots.mean + snapshots.scale * (fold.truth + error)

    cut, forecast = first_forecast(values)
    values[cut:] = 7 + 3 * values[cut:]
    np.testing.assert_allclose(first_forecast(values)[1], forecast, atol=1e-6)


def seasons_at(years, cells=12):
    return 20 * np.cos(2 * np.pi * years + np.arange(cells) / 3) + 5 * np.cos(4 * np.pi * years)


@pytest.mark.parametrize(("period", "months"), [(28, 42), (25, 120), (48, 240), (132, 480)])
def test_a_steady_oscillation_is_carried_on(period, months, as_field):
    steps = np.arange(months + 18)[:, None]
    signal = as_field(seasons_at(steps / 12) + 10 * np.cos(2 * np.pi * steps / period + 1), "MS")
    field = signal + 0.3 * RNG(0).standard_normal(signal.shape)
    assert rmse(ok.emulate(field[:months], "structural"), signal[months:]) < 0.3


SHAPES = {
    "oscillation": lambda years: 10 * np.cos(2 * np.pi * years * 12 / 28),
    "spin-up": lambda years: -50 * np.exp(-years / 1.2),
    "seasons that spin up": lambda years: -50 * np.exp(-years) * (1 + np.sin(2 * np.pi * years)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_fixed_shape_does_not_widen_intervals(shape, as_field):
    years = np.arange(138)[:, None] / 12
    noise = RNG(0).standard_normal((138, 20))
    field = as_field(300 + seasons_at(years, 20) + SHAPES[shape](years) * (np.arange(20) < 8), "MS")
    field = (field + noise).rename(cell="lat").assign_coords(lat=np.linspace(-57, 57, 20))
    model = ok.emulate(field[:120].rename("toz").assign_attrs(units="DU"), "structural")
    lower, upper = model.interval(field.time[120:])
    for cells in (slice(8), slice(8, None)):
        assert float((upper - lower)[:, cells].mean()) == pytest.approx(2 * 1.645, rel=0.2)
    lower, upper = model.column_interval(field.time[120:])
    assert float((upper - lower).mean()) == pytest.approx(2 * 1.645 / np.sqrt(20), rel=0.4)


def test_seasons_that_grow_go_on_but_may_stop(as_field, tmp_path):
    times = as_field(np.zeros(204), "MS").time.values[:, None]
    years = (times - times[24]) / np.timedelta64(1, "D") / 365.2425
    signal = as_field((1 + years / 3) * seasons_at(years), "MS")
    field = signal + RNG(0).standard_normal(signal.shape)
    ok.emulate(field[24:144], "structural").save(tmp_path / "model.nc")
    model = ok.load(tmp_path / "model.nc")
    assert max(rmse(model, signal[rows]) for rows in np.s_[12:24, 24:144, 144:162]) < 0.8
    lower, upper = model.interval(field.time[-12:])
    stopped = field.values[132:144]
    assert float(((lower < stopped) & (stopped < upper)).mean()) > 0.4
    assert abs(model.predict("2300")).max() < 2 * abs(field[:144]).max()


@pytest.mark.parametrize(("step", "a_year", "count"), [("MS", 12, 10), ("D", 365.25, 300)])
def test_part_of_a_year_shows_the_seasons(step, a_year, count, as_field):
    signal = as_field(seasons_at(np.arange(2 * count)[:, None] / a_year), step)
    field = signal + RNG(0).standard_normal(signal.shape)
    assert rmse(ok.emulate(field[:count], "structural"), signal[count:]) < 3


def test_two_years_show_a_sharp_season(as_field):
    signal = as_field(-20.0 * (MONTHS % 12 == 9) * np.ones(12), "MS")
    field = signal + RNG(0).standard_normal(signal.shape)
    assert rmse(ok.emulate(field[:24], "structural"), signal[24:]) < 0.9


def test_a_sharp_daily_cycle_is_kept(as_field):
    noon = 30 * np.maximum(np.cos(np.pi * np.arange(960)[:, None] / 12), 0) ** 3
    signal = as_field(noon * np.ones(4), "h")
    field = signal + RNG(0).standard_normal(signal.shape)
    assert rmse(ok.emulate(field[:720], "structural"), signal[720:]) < 0.5


@pytest.mark.parametrize("months", [32, 33, 34])
def test_as_many_modes_as_times_do_no_harm(months, data):
    field = ok.open_field(data / "fields/sbuv_1978-2016.nc", "o3").sel(lat=slice(-60, 60)).load()
    for end in range(60, 420, 60):
        fitted, truth = field[end - months : end], field[end : end + 18]
        model, plain = (
            ok.emulate(fitted, name, screen=False) for name in ("structural", "climatology")
        )
        assert rmse(model, truth) < 1.1 * rmse(plain, truth)


def test_two_years_of_a_run_that_is_still_building_up_keep_rising():
    shares = []
    for seed in range(3):
        run = stratosphere_response(1278, seed, latitudes=6, spin_up_days=0)
        fitted, truth = run[:730], run[730:]
        assert prepare(fitted).snapshots.is_building_up
        own, rival = (rmse(ok.emulate(fitted, m), truth) for m in ("structural", "climatology"))
        shares.append(own / rival)
    assert np.mean(shares) < 0.75
    assert not prepare(stratosphere_response(1278, latitudes=6)).snapshots.is_building_up


@pytest.mark.parametrize("seed", [201, 418])
def test_one_slow_swing_of_daily_weather_is_not_taken_for_a_spin_up(seed):
    """These settled runs fall or rise smoothly by a third while they are fitted, and then turn."""
    run = stratosphere_response(seed=seed)
    own, usual = (ok.emulate(run[:1278], name) for name in ("structural", "climatology"))
    assert rmse(own, run[1278:]) < 1.05 * rmse(usual, run[1278:])


def test_a_rise_that_curves_goes_on_at_its_latest_slope(as_field):
    years = np.arange(258)[:, None] / 12
    signal = as_field(seasons_at(years) + 0.2 * years**2, "MS")
    field = signal + RNG(0).standard_normal(signal.shape)
    assert rmse(ok.emulate(field[:240], "structural"), signal[240:]) < 2.5  # a line errs by 17


def widths_and_coverage(field, fitted):
    truth = field[fitted:]
    lower, upper = ok.emulate(field[:fitted], "structural").interval(truth.time)
    return (upper - lower).mean("cell").values, float(((lower < truth) & (truth < upper)).mean())


@pytest.mark.parametrize("wander", [0, 0.002, 0.005, 0.01])
def test_an_oscillation_is_covered_for_twenty_years_as_far_as_it_drifts(wander, as_field):
    years, results = np.arange(360)[:, None] / 12, []
    for rng in map(RNG, range(12)):
        phase = years / 2.33 + np.cumsum(wander * rng.standard_normal((360, 1)), axis=0)
        values = seasons_at(years) + 10 * np.cos(2 * np.pi * phase) + rng.normal(0, 0.5, (360, 12))
        results.append(widths_and_coverage(as_field(values, "MS"), 120))
    widths, coverage = (np.mean(each) for each in zip(*results, strict=True))
    assert coverage > 0.8
    assert wander or widths < 1.3 * 1.645  # the noise alone needs 1.645


def test_back_tests_that_would_miss_a_spin_up_do_not_widen_intervals(as_field):
    years = np.arange(1826)[:, None] / 365.25
    weather = lfilter([0.44], [1, -0.9], RNG(0).standard_normal((1826, 12)), axis=0)
    field = as_field((40 + seasons_at(years)) * (1 - np.exp(-years / 1.2)) + weather)
    widths, coverage = widths_and_coverage(field, 1278)
    assert coverage > 0.85 and widths.mean() < 12  # blind back-tests give 23


def test_the_error_of_part_of_a_year_does_not_grow_for_ever(as_field):
    signal = as_field(seasons_at(MONTHS / 12), "MS")
    widths, coverage = widths_and_coverage(signal + RNG(0).standard_normal(signal.shape), 9)
    assert coverage > 0.85 and widths[-1] < 1.2 * widths[5]
