import numpy as np
import pytest
from scipy.signal import lfilter

import ozonekit as ok
from ozonekit.surrogates.emulate import prepare
from ozonekit.surrogates.methods import auto
from ozonekit.surrogates.methods.rolling_windows import folds_of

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
