"""Fields under other drivers, against known answers."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

import ozonekit as ok
from ozonekit.synthetic.stratosphere import stratosphere_response

pytestmark = pytest.mark.filterwarnings(
    "ignore:The drivers go outside", "ignore:In back-tests", "ignore:Forecasts have no skill"
)
TIMES, YEARS = pd.date_range("1990", periods=480, freq="MS"), np.arange(480) / 12
PATTERN = np.linspace(1, 3, 12)
GROWING = pd.DataFrame({"fleet": np.arange(40) // 3 / 6}, pd.RangeIndex(1990, 2030, name="year"))
BANNED = GROWING.mul(GROWING.index < 2010, axis=0)


def red(columns, memory, seed):
    shocks = np.random.default_rng(seed).standard_normal((len(TIMES), columns))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)


def run(signal, seed=0, noise=0.2):
    values = (
        signal + np.cos(2 * np.pi * YEARS[:, None] + np.arange(12)) + noise * red(12, 0.5, seed)
    )
    return xr.DataArray(values, {"time": TIMES}, ("time", "cell"), attrs={"units": "K"})


def effect(path):
    """It has a memory of two years, and is three times as strong in January as in July."""
    kept = np.exp(-1 / 24)
    lagged = lfilter([1 - kept], [1, -kept], path["fleet"].to_numpy().repeat(12))
    return np.outer(lagged * (1 + 0.5 * np.cos(2 * np.pi * YEARS)), PATTERN)


def covered(bounds, truth):
    return float(((truth >= bounds[0]) & (truth <= bounds[1])).mean())


@pytest.fixture(scope="module")
def model():
    return ok.emulate(run(effect(GROWING))[:240], drivers=GROWING)


def test_effects_have_the_true_size_season_and_lag(model):
    found, truth = model.effects(TIMES, BANNED).sel(driver="fleet"), effect(BANNED)
    assert np.sqrt(np.mean((found - truth) ** 2)) < 0.03 * truth.max()
    assert covered(model.effects_interval(TIMES, drivers=BANNED), truth) > 0.8
    responses = model.responses().sel(driver="fleet")
    np.testing.assert_allclose(responses.pattern / responses.sd, PATTERN, rtol=0.15)
    assert responses.season[0] / responses.season[6] == pytest.approx(3, rel=0.15)
    assert responses.half_time == pytest.approx(2 * np.log(2), rel=0.35)
    assert "fleet: a lasting rise" in model.summary()


def test_another_path_changes_the_field_by_its_effects_also_when_saved(model, tmp_path):
    model.save(tmp_path / "model.nc")
    BANNED.to_csv(tmp_path / "ban.csv")
    saved = ok.load(tmp_path / "model.nc")
    change = saved.predict(TIMES, tmp_path / "ban.csv") - model.predict(TIMES)
    expected = (model.effects(TIMES, BANNED) - model.effects(TIMES)).sum("driver")
    np.testing.assert_allclose(change, expected, atol=1e-6)
    xr.testing.assert_allclose(*(m.interval(TIMES, drivers=BANNED)[1] for m in (model, saved)))


def test_a_path_carries_on_from_the_fitted_one_and_holds_through_its_steps(model):
    expected = model.predict(TIMES[240:], BANNED)
    monthly = pd.DataFrame({"fleet": BANNED["fleet"].to_numpy().repeat(12)}, TIMES)
    mid_year = BANNED.set_axis(TIMES[6::12])
    for path in (BANNED.loc[2010:], monthly, mid_year):
        xr.testing.assert_allclose(model.predict(TIMES[240:], path), expected)


def test_a_path_beyond_the_record_is_named_and_less_certain(model):
    with pytest.warns(ok.OzonekitWarning, match="'fleet' reaches 21.67 on 2029.*from 0 to 1"):
        lower, upper = model.interval("2029", drivers=10 * GROWING)
    near = model.interval("2029", drivers=GROWING.clip(upper=1))
    assert (upper - lower).mean() > 3 * (near[1] - near[0]).mean()
    paths = model.sample("2029", 300, drivers=10 * GROWING)
    assert covered((lower, upper), paths) == pytest.approx(0.9, abs=0.05)
    assert paths.mean("time").std("sample").mean() > 0.7 * paths.std("sample").mean()


@pytest.mark.parametrize(
    ("path", "said"),
    [
        (BANNED.loc[:2020], "'fleet' must cover the times asked for, 2010-01-01 to 2029-12-01"),
        (BANNED.loc[2011:], "values only from 2011-01-01"),
        (BANNED.rename(columns={"fleet": "nox"}), r"lack \['fleet'\]: they have \['nox'\]"),
        (1000 * BANNED, "other units"),
        (GROWING.loc[2010:] / 1000, "other units"),
    ],
)
def test_wrong_paths_are_refused(model, path, said):
    for call in (model.predict, model.interval, model.sample, model.effects):
        with pytest.raises(ok.OzonekitError, match=said):
            call(TIMES[240:], drivers=path)


def test_what_a_model_cannot_know_is_refused_or_named(model):
    with pytest.raises(ok.OzonekitError, match=r"'fleet' must cover .* ends in 2029"):
        model.predict("2050")
    field = run(effect(GROWING))[:60]
    for call in ("predict", "effects"):
        with pytest.raises(ok.OzonekitError, match="without drivers"):
            getattr(ok.emulate(field, "mean"), call)("2000", BANNED)
    with pytest.raises(ok.OzonekitError, match=r"\['day'\] were read as times.*Rename"):
        ok.emulate(field, drivers=pd.Series(YEARS, TIMES, name="day"))
    labelled = xr.DataArray(YEARS, {"time": TIMES}, name="fuel", attrs={"units": "Tg"})
    with pytest.raises(ok.OzonekitError, match="other units, 'Mt', than the model's 'Tg'"):
        ok.emulate(field, drivers=labelled).predict("2000", labelled.assign_attrs(units="Mt"))
    with pytest.warns(ok.OzonekitWarning, match="'eruption' is constant in the fitted period"):
        ok.emulate(field, drivers=GROWING.assign(eruption=1.0 * (GROWING.index == 2020)))


def test_a_ban_is_followed_after_synthetic_fleets_that_only_grew():
    fuel = pd.Series([*np.linspace(0, 8, 11), *[0] * 4], range(2013, 2028), name="fuel")
    found, truths, shares, of_column = [], [], [], []
    for seed in range(6):
        daily = stratosphere_response(5113, amount=fuel, spin_up_days=0, latitudes=6, seed=seed)
        field = daily.resample(time="MS").mean()
        model, later = ok.emulate(field[:120], "structural", drivers=fuel[:11]), field[120:]
        found.append(model.column(later.time, yearly=True, drivers=fuel))
        truths.append(ok.column(later).groupby("time.year").mean())
        shares.append(covered(model.interval(later.time, drivers=fuel), later))
        of_column.append(covered(model.column_interval(later.time, drivers=fuel), ok.column(later)))
    peak = np.abs(np.mean(truths, axis=0)).max()
    assert np.abs(np.subtract(found, truths)).max(axis=1).mean() < 0.1 * peak
    assert np.mean(shares) > 0.8
    assert np.mean(of_column) > 0.8
    assert model.effects(later.time, fuel).reference == 0


@pytest.mark.parametrize("step", ["MS", "5D"])
def test_a_fast_gain_and_a_slow_loss_are_told_apart_in_a_run_that_starts_at_rest(step):
    """Their sum overshoots after a ban. The weather is a twentieth of each cell's response."""
    fleet = pd.Series([*range(11), *[0] * 5], range(1989, 2005), name="fleet")
    days, fitted = pd.date_range("1990", "2004-12-31"), {"time": slice("1999")}
    fast, slow = (lfilter([1 / n], [1, 1 / n - 1], fleet[days.year]) for n in (60, 365))
    cells = np.outer(fast, np.arange(12) < 6) - 1.5 * np.outer(slow, np.arange(12) >= 6)
    forced = xr.DataArray(cells, {"time": days}, ("time", "cell")).resample(time=step).mean()
    errors = []
    for seed in range(3):
        shocks = np.random.default_rng(seed).standard_normal(cells.shape)
        weather = lfilter([0.1], [1, -0.995], shocks, axis=0)[days.get_indexer(forced.time)]
        field = (forced * (1 + 0.05 * weather)).sel(fitted)
        found = ok.emulate(field, "structural", drivers=fleet).predict(forced.time)
        errors.append(abs((found - forced).sum("cell").groupby("time.year").mean()).max())
    assert np.mean(errors) < 0.1 * abs(forced.sum("cell")).max()


def chained(fleet, times, memory, seed):
    """The effect after three memories of so many steps, with slow weather in proportion to it."""
    values = fleet[times.year].to_numpy(float)
    for _ in range(3):
        values = lfilter([1 / memory], [1, 1 / memory - 1], values)
    shocks = np.random.default_rng(seed).standard_normal((len(times), 12))
    kept = 1 - 1 / memory
    weather = lfilter([0.05 * np.sqrt(1 - kept**2)], [1, -kept], shocks, axis=0)
    return xr.DataArray(
        np.outer(values, PATTERN) * (1 + weather), {"time": times}, ("time", "cell")
    )


def error_after_ban(field, fleet, last):
    model = ok.emulate(field.sel(time=slice(last)), "structural", drivers=fleet)
    missed = (model.predict(field.time) - field).sum("cell").groupby("time.year").mean()
    return float(abs(missed).max() / field.sum("cell").max())


@pytest.mark.parametrize("months", [6, 8, 10, 12, 14])
def test_a_ban_is_followed_whatever_the_lag(months):
    fleet = pd.Series([*range(13), *[0] * 6], range(1989, 2008), name="fleet")
    fields = (chained(fleet, TIMES[:216], months, seed) for seed in range(3))
    assert np.mean([error_after_ban(field, fleet, "2001") for field in fields]) < 0.075


@pytest.mark.parametrize("years", [3, 5])
def test_a_few_years_of_a_synthetic_fleet_leave_its_later_column_in_the_interval(years):
    fuel = pd.Series(range(10), range(2013, 2023), name="fuel")
    shares = []
    for seed in range(6):
        daily = stratosphere_response(3287, seed, 22, 30, fuel, latitudes=6, spin_up_days=0)
        field = daily.resample(time="MS").mean()
        model, later = ok.emulate(field[: 12 * years], drivers=fuel), field[12 * years :]
        shares.append(covered(model.column_interval(later.time), ok.column(later)))
    assert np.mean(shares) > 0.8


def test_daily_values_foretell_a_ban_as_their_monthly_means_do():
    fuel = pd.Series([*np.linspace(0, 8, 11), *[0] * 4], range(2013, 2028), name="fuel")
    gaps = []
    for seed in range(3):
        daily = stratosphere_response(3652, amount=fuel, spin_up_days=0, latitudes=6, seed=seed)
        fine, coarse = (
            ok.emulate(field, "structural", drivers=fuel).column(slice("2024", "2027"), yearly=True)
            for field in (daily, daily.resample(time="MS").mean())
        )
        gaps.append(abs(fine - coarse).max() / abs(coarse).max())
    assert np.mean(gaps) < 0.07


def difference(path, seed=0):
    """Of two runs: its weather is in proportion to it."""
    values = -effect(path) * (1 + 0.03 * red(12, 0.5, seed))
    return xr.DataArray(values, {"time": TIMES}, ("time", "cell"))


def test_what_the_last_weather_left_in_place_dies_away_with_the_response():
    """Slow weather keeps more or less of what is emitted, until the ban."""
    times, stays, carried, usual = TIMES[246:252], GROWING.clip(upper=1), [], []
    for seed in range(24):
        kept = 1 + 0.1 * red(1, 0.95, 100 + seed)
        kept[240:] = kept[239]
        truth = difference(BANNED, seed) * kept
        model = ok.emulate(truth[:240], "structural", drivers=GROWING)
        for errors, call in ((carried, model.predict), (usual, model.effects)):
            errors.append(call(times, BANNED).sum() / truth[246:252].sum() - 1)
        # New emissions meet new weather, so a fleet that stays returns to its usual effect.
        far = model.predict(TIMES[-12:], stays), model.effects(TIMES[-12:], stays)[0]
        np.testing.assert_allclose(*far, rtol=0.02)
    assert np.linalg.norm(carried) < 0.6 * np.linalg.norm(usual)


def test_a_response_too_short_to_show_its_lag_keeps_its_interval_after_a_ban():
    path = pd.DataFrame({"fleet": [0.0, 1, 2, 3, *[0] * 37]}, range(1989, 2030))
    truth = difference(path.loc[1990:])
    model = ok.emulate(truth[:36], "structural", drivers=path)
    lower, upper = model.interval("2000")
    assert (upper - lower).mean() > 0.25 * abs(truth).max()


def test_the_weather_of_a_response_grows_and_ends_with_it(tmp_path):
    ok.emulate(difference(GROWING)[:240], drivers=GROWING).save(tmp_path / "model.nc")
    model, far, peak = ok.load(tmp_path / "model.nc"), TIMES[-60:], effect(BANNED).max()
    for bound in model.interval(far, drivers=BANNED):
        assert abs(bound).max() < 0.02 * peak
    assert abs(model.predict(far, BANNED)).max() < 0.003 * peak
    assert model.sample(far, 20, drivers=BANNED).std() < 0.005 * peak
    for path in (GROWING, 3 * GROWING - 2 * BANNED):
        assert covered(model.interval(far, drivers=path), difference(path, 1)[-60:]) > 0.84


def test_the_last_weather_leaves_only_what_a_path_emitted_and_nothing_before_the_record():
    path = GROWING.mask(GROWING.index.to_series() < 1993, 1, axis=0)
    path.loc[1993:1999] = 0
    truth = difference(path) * (1 + 0.1 * np.clip(YEARS - 18, 0, 2))[:, None]
    model, peak = ok.emulate(truth[108:240], "structural", drivers=path), effect(path)[239].max()

    def beyond_effects(times, other):
        return (model.predict(times, other) - model.effects(times, other)[0]).mean("time")

    level = beyond_effects(TIMES[-12:], 0 * path)
    for times, other, is_carried in (
        (TIMES[258:270], path, True),
        (TIMES[258:270], 0 * path, False),
        (TIMES[24:36], path, False),
    ):
        carried = abs(beyond_effects(times, other) - level).max() / peak
        assert (carried > 0.02) == is_carried


def test_a_source_that_ended_in_the_record_and_returns_has_weather_of_the_old_size():
    path = pd.DataFrame({"fleet": [0, 1, 2, 3, 4, *[0] * 25, *[4] * 10]}, GROWING.index)
    truth = difference(path)
    model = ok.emulate(truth[:324], "structural", drivers=path)
    lower, upper = model.interval(TIMES[-24:])
    assert 0.03 < ((upper - lower) / abs(truth[-24:])).mean() < 0.3


def test_weather_that_no_driver_causes_outlasts_a_ban():
    truth = xr.concat([difference(BANNED, seed) for seed in range(8)], "cell")
    truth[:, :2] = 0.002 * red(2, 0.5, 20)
    lower, upper = ok.emulate(truth[:240], "structural", drivers=BANNED).interval(TIMES[-120:])
    assert covered((lower[:, :2], upper[:, :2]), truth[-120:, :2]) > 0.84
    assert (upper - lower)[-1, 2:].max() < 0.04 * effect(BANNED).max()


@pytest.mark.parametrize(("before", "words"), [(0, "switched on"), (0.3, "steady before")])
def test_the_record_tells_a_source_that_was_switched_on_from_a_steady_one(before, words, tmp_path):
    index = pd.Series(100 + red(1, 0.5, 5)[::12, 0], range(1985, 2025), name="index")
    path = pd.concat([(GROWING + 0.3).mul(GROWING.index < 2002, axis=0), index], axis=1, sort=True)
    truth = difference(path.loc[1990:] - before)[:204]
    ok.emulate(truth[:144], "structural", drivers=path.loc[:2001]).save(tmp_path / "model.nc")
    model = ok.load(tmp_path / "model.nc")
    assert f"'fleet' is taken as {words}" in model.summary()
    assert abs(model.predict(truth.time, path) - truth).mean("cell").max() < -0.1 * truth.min()
    np.testing.assert_allclose(model.predict(TIMES[:24], path), model.predict(TIMES[:24]))


def test_a_constant_source_is_learned_from_a_run_that_starts_at_rest(tmp_path):
    constant = (0 * GROWING + 2).reindex(range(1989, 2030), fill_value=0)
    field = difference(constant.loc[1990:])
    ok.emulate(field[:120], drivers=constant.loc[:1999]).save(tmp_path / "model.nc")
    model = ok.load(tmp_path / "model.nc")
    for later in (0, 1, 4):
        path = constant.loc[1990:].mask(GROWING.index.to_series() >= 2000, later, axis=0)
        truth = difference(path, 1)
        missed = (model.predict(TIMES, path) - truth).mean("cell")
        assert abs(missed).max() < -0.1 * truth.mean("cell").min()
        assert covered(model.interval(TIMES[120:180], drivers=path), truth[120:180]) > 0.8
    with pytest.raises(ok.OzonekitError, match=r"No driver varies.*add a row of 0 a year earlier"):
        ok.emulate(field[:120], drivers=constant.loc[1990:])
    # An offset hides the part of the effect that comes at once, and a short run the slow part.
    for unfit in (field[:120] + 300, field[:36]):
        with pytest.raises(ok.OzonekitError, match=r"No driver varies.*five years.*from zero"):
            ok.emulate(unfit, drivers=constant)
    with pytest.raises(ok.OzonekitError, match=r"No driver varies.*Give others, or none"):
        ok.emulate(field[:120] + 300, drivers=constant.loc[1990:])


def test_a_constant_source_is_not_left_out_in_silence():
    given = pd.DataFrame({"fleet": 2.0, "index": np.sin(np.arange(40))}, GROWING.index)
    field = difference(given)[:120]
    with pytest.warns(ok.OzonekitWarning, match="'fleet' is constant.*add a row of 0"):
        ok.emulate(field, "structural", drivers=given)
    model = ok.emulate(field + 300, "structural", drivers=given)
    model.predict("2015", given.assign(unused=np.arange(40)))
    with pytest.warns(ok.OzonekitWarning, match="no effect for the driver 'fleet'"):
        model.predict("2015", given.assign(fleet=2.0 * (given.index < 2010)))


@pytest.mark.parametrize("amounts", [range(13), [0, *[2] * 12]])
def test_yearly_means_from_rest_return_towards_zero_after_a_ban(amounts):
    fleet = pd.Series([*amounts, *[0] * 6], range(1989, 2008), name="fleet")
    field = chained(fleet, TIMES[:216], 5, 0).resample(time="YS").mean()
    model = ok.emulate(field[:12], drivers=fleet)
    assert abs(model.predict(field.time[-1:])).max() < 0.1 * field.max()


def test_an_idle_index_does_not_hide_that_a_source_acted_only_briefly():
    pulse = pd.Series(5.0 * (np.arange(20) == 3), range(1989, 2009), name="fleet")
    field, widths = chained(pulse, TIMES[:144], 4, 0), []
    again = pulse.mask(pulse.index == 2003, 5)
    for others in ({}, {"index": np.sin(2.7 * np.arange(20))}):
        model = ok.emulate(field, "structural", drivers=again.to_frame().assign(**others))
        widths.append(np.subtract(*model.effects_interval("2004")).sel(driver="fleet").mean())
    assert widths[1] / widths[0] > 0.7


def test_several_runs_are_switched_on_too():
    paths = [GROWING + 0.3, 0 * GROWING + 1]
    runs = [difference(path, seed)[:120] for seed, path in enumerate(paths)]
    model, other = ok.emulate(runs, drivers=paths), (0 * GROWING + 1).where(GROWING < 0.3, 0)
    assert "'fleet' is taken as switched on" in model.summary()
    assert np.abs(model.predict(TIMES, other) + effect(other)).max() < 0.1 * effect(other).max()


def test_a_start_that_the_record_cannot_show_is_refused_until_the_table_says():
    """In yearly means of steady growth, a lag looks just like an offset."""
    fuel = pd.Series(np.arange(1.0, 13), range(1990, 2002), name="fuel")
    values = np.outer(fuel - 0.5, PATTERN) + 0.5 * red(12, 0, 0)[:12]
    field = xr.DataArray(values, {"time": TIMES[:144:12]}, ("time", "cell"))
    with pytest.raises(ok.OzonekitError, match=r"'fuel' at 1.*Add a row a year earlier"):
        ok.emulate(field, drivers=fuel)
    for before in (0, 1):
        told = fuel.reindex(range(1989, 2002), fill_value=before)
        assert "is taken as" not in ok.emulate(field, drivers=told).summary()


def test_a_driver_of_an_absolute_field_has_no_start_to_decide():
    field = (300 + run(effect(GROWING + 0.3)))[:120]
    assert "is taken as" not in ok.emulate(field, "structural", drivers=GROWING + 0.3).summary()


def test_drivers_that_rose_together_and_then_part_are_covered():
    paths = pd.DataFrame({"a": YEARS / 20, "b": np.minimum(YEARS, 40 - YEARS) / 20}, TIMES)
    shares = []
    for seed in range(4):
        field = run(paths.to_numpy() @ np.random.default_rng(seed).normal(1, 1.5, (2, 12)), seed)
        model = ok.emulate(field[:240], "structural", drivers=paths[:240])
        shares.append(covered(model.interval(TIMES[240:], drivers=paths), field[240:]))
    assert min(shares) >= 0.8


@pytest.mark.parametrize("opposed", [0.6, 0.9, 1])
def test_effects_that_cancelled_are_covered_when_they_part_and_cost_nothing_till_then(opposed):
    paths = pd.DataFrame({"a": YEARS / 20, "b": np.minimum(YEARS, 40 - YEARS) / 20}, TIMES)
    field = run(np.outer(paths["a"] - opposed * paths["b"], PATTERN / 2))
    model = ok.emulate(field[:240], "structural", drivers=paths[:240])
    assert covered(model.interval(TIMES[240:], drivers=paths), field[240:]) > 0.8
    lower, upper = model.interval(TIMES[240:], drivers=paths.assign(b=paths["a"]))
    assert (upper - lower).mean() < 1  # the weather alone gives 0.66


@pytest.mark.parametrize("months", [42, 120])
def test_drivers_of_noise_cost_little(months):
    errors = np.zeros(2)
    for seed in range(3):
        field = run(np.outer(np.sin(2 * np.pi * YEARS / 2.3 + seed), PATTERN / 4), seed)
        truth, noise = field[months : months + 18], pd.DataFrame(red(5, 0.9, 9 + seed), TIMES)
        models = (ok.emulate(field[:months], "structural", drivers=d) for d in (None, noise))
        errors += [float(((m.predict(truth.time) - truth) ** 2).mean()) ** 0.5 for m in models]
    assert errors[1] < 1.02 * errors[0]


@pytest.mark.parametrize("slope", [0.02, 0.5])
@pytest.mark.parametrize("until", [15, 40], ids=["stops", "goes on"])
def test_a_trend_with_no_driver_is_covered(slope, until):
    field = run(np.outer(slope * np.minimum(YEARS, until), PATTERN))
    model = ok.emulate(field[:180])
    assert covered(model.interval(TIMES[180:360]), field[180:360]) > 0.8
    assert covered(model.interval(TIMES[336:360]), field[336:360]) > 0.8


def test_a_trend_that_the_drivers_do_not_explain_is_still_covered():
    field = run(np.outer(0.1 * YEARS, PATTERN))
    model = ok.emulate(field[:180], "structural", drivers=pd.Series(np.sin(2.7 * YEARS), TIMES))
    assert covered(model.interval(TIMES[336:360]), field[336:360]) > 0.8


@pytest.mark.parametrize("calendar", ["360_day", "noleap"])
def test_several_runs_keep_a_model_calendar(calendar):
    times = xr.date_range("1990", periods=480, freq="MS", calendar=calendar, use_cftime=True)
    runs = [run(effect(p), n).assign_coords(time=times) for n, p in enumerate([GROWING, BANNED])]
    model = ok.emulate(runs, drivers=[GROWING, BANNED])
    assert np.sqrt(((model.predict(times, BANNED) - runs[1]) ** 2).mean()) < 0.21


def test_several_runs_share_effects_and_count_their_history_once(tmp_path):
    first, second = run(effect(GROWING), 1), run(effect(BANNED), 2)
    second[:240] = first[:240]
    model = ok.emulate([first, second], drivers=[GROWING, BANNED])
    held = GROWING.clip(upper=1)
    truth = run(effect(held), 3)
    assert np.sqrt(((model.predict(TIMES, held) - truth) ** 2).mean()) < 0.21  # weather gives 0.2
    assert covered(model.interval(TIMES, drivers=held), truth) == pytest.approx(0.9, abs=0.03)
    branch = ok.emulate([first, second[240:]], drivers=[GROWING, BANNED])
    xr.testing.assert_allclose(branch.predict(TIMES, held), model.predict(TIMES, held), atol=1e-3)
    errors = model.scores.groupby("method")["rmse"].mean()
    assert 0.2 < errors["auto"] < errors["pattern scaling"]
    model.save(tmp_path / "model.nc")
    assert "runs left out in turn" in ok.load(tmp_path / "model.nc").summary()


@pytest.mark.parametrize(
    ("other", "drivers", "said"),
    [
        (lambda field: field, GROWING, "each need their own drivers"),
        (lambda field: field[:, :5], [GROWING, BANNED], "not on the first run's grid"),
        (lambda field: field[::12], [GROWING, BANNED], "Run 2 has .* a step of 1 years"),
        (lambda field: field, [GROWING, BANNED.add_suffix("s")], "The drivers lack"),
    ],
)
def test_runs_that_do_not_match_are_refused(other, drivers, said):
    with pytest.raises(ok.OzonekitError, match=said):
        ok.emulate([run(0), other(run(0, 1))], drivers=drivers)


@pytest.mark.filterwarnings("ignore:Set aside")
def test_real_ozone_recovers_most_in_the_southern_spring(data):
    field = ok.open_field(data / "fields/sbuv_1978-2016.nc", "toz")
    model = ok.emulate(field, drivers=data / "forced/eesc.csv")
    then, later = (  # means of nine years, since a fitted year holds its own weather
        model.predict(years).sel(lat=slice(-80, -70)).mean("lat").groupby("time.month").mean()
        for years in (slice("1996", "2004"), slice("2056", "2064"))
    )
    spring, autumn = (later - then).sel(month=[10, 3])
    assert spring > 40 and 0 < autumn < spring / 4
    # The halogens explain the fall, so no allowance for a trend widens the interval with the lead.
    lower, upper = model.interval(["2060-03", "2099-03"])
    soon, late = (upper - lower).sel(lat=-77.5)
    assert late < 1.25 * soon


def test_the_summary_counts_the_one_harmonic_that_six_drivers_get():
    times, noise = pd.date_range("2000", periods=96, freq="MS"), np.random.default_rng(0).normal
    drivers = pd.DataFrame(noise(size=(96, 6)), times, list("abcdef"))
    model = ok.emulate(xr.DataArray(noise(size=96), {"time": times}), drivers=drivers)
    assert "and 1 harmonic of the year" in model.summary()


@pytest.mark.parametrize("useless", [0, 1, 5])
@pytest.mark.parametrize(
    "cause",
    [YEARS, YEARS + 8 * np.sin(2 * np.pi * YEARS), np.sin(YEARS / 16)],
    ids=["trend", "trend with seasons", "rise and fall"],
)
def test_slow_weather_does_not_take_a_slow_driver_s_effect(cause, useless):
    cause = (cause - cause.min()) / cause.std()
    truth, shares, coverage = 0.4 * np.outer(cause, PATTERN), [], []
    for seed in range(3):
        slow = 0.3 * red(3, 0.985, seed) + 0.6 * red(3, 0.9, seed + 10)
        weather = slow @ np.cos(np.outer(np.arange(3), np.linspace(0, np.pi, 12)))
        drivers = pd.DataFrame(red(useless, 0, seed + 20), TIMES).add_prefix("n").assign(c=cause)
        model = ok.emulate(run(truth + weather, seed)[:, ::3], drivers=drivers)
        found, *bounds = (
            one.sel(driver="c").values
            for one in (model.effects(TIMES), *model.effects_interval(TIMES))
        )
        shares.append(found.sum() / truth[:, ::3].sum())
        coverage.append(covered(bounds, truth[:, ::3]))
    assert np.mean(shares) == pytest.approx(1, abs=0.3) and np.mean(coverage) > 0.8


def test_the_interval_holds_an_effect_that_a_short_record_cannot_prove():
    cause, coverage = pd.Series(YEARS, TIMES, name="cause"), []
    for seed in range(8):
        truth = 0.15 * np.outer(YEARS, PATTERN)
        field = run(truth + red(1, 0.93, seed + 10) * PATTERN, seed)
        model = ok.emulate(field[:72], drivers=cause)
        coverage.append(covered(model.effects_interval(TIMES[180:192]), truth[180:192]))
    assert np.mean(coverage) > 0.8


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("useless", [0, 5])
def test_the_halogens_effect_on_real_ozone_is_near_a_regression_s(data, useless):
    field = ok.open_field(data / "fields/sbuv_1978-2016.nc", "toz").sel(time=slice("1979", None))
    halogens = pd.read_csv(data / "forced/eesc.csv", index_col=0, parse_dates=True).eesc_polar
    noise = np.random.default_rng(0).normal(size=(len(halogens), useless))
    drivers = pd.DataFrame(noise, halogens.index).add_prefix("n").assign(halogens=halogens)
    effects = ok.emulate(field, drivers=drivers).effects(slice("2000", "2060"))
    south = {"lat": slice(-80, -70)}
    found = effects.sel(driver="halogens", **south).mean("lat").values
    for month in (3, 10):
        ozone = field.sel(south).mean("lat").to_series()[month - 1 :: 12].dropna()
        slope = np.polyfit(halogens.asof(ozone.index), ozone, 1)[0]
        expected = slope * (halogens.loc["2060"].mean() - halogens.loc["2000"].mean())
        assert found[month - 13] - found[month - 1] == pytest.approx(expected, abs=8)


@pytest.mark.parametrize("months", [72, 240])
@pytest.mark.parametrize(
    "wobble",
    [0, 0.5 * np.sin(2 * np.pi * YEARS), 0.15 * red(1, 0, 0).ravel()],
    ids=["smooth", "seasons", "scatter"],
)
def test_a_growing_source_does_not_fade_after_its_table_ends(wobble, months):
    fuel = pd.Series((1 + YEARS) * (1 + wobble), TIMES, name="fuel")[:months]
    model = ok.emulate(run(0)[:months] + np.outer(fuel, PATTERN), drivers=fuel)
    with pytest.raises(ok.OzonekitError, match="'fuel' must cover the times asked for"):
        model.predict(TIMES[months + 36])


@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize(
    "missing",
    [YEARS < 13, YEARS > 27, red(1, 0, 9).ravel() > 0.5],
    ids=["late start", "early end", "scattered"],
)
def test_cells_with_gaps_keep_a_driver_s_effect(missing, runs):
    fleet, truth = pd.Series(YEARS / 40, TIMES, name="fleet"), np.outer(YEARS / 40, PATTERN)
    seen = ~np.outer(missing, np.arange(12) >= 6)
    fields = [run(truth, seed, noise=0.1).where(seen) for seed in range(runs)]
    found = ok.emulate(fields, drivers=[fleet] * runs).effects(TIMES[-12:]).sel(driver="fleet")
    np.testing.assert_allclose(found.mean("time"), truth[-12:].mean(axis=0), rtol=0.12)


@pytest.mark.parametrize(
    "amount",
    [YEARS.clip(0, 8), (YEARS - 30).clip(0), np.sin(YEARS / 16)],
    ids=["levels off", "starts late", "rises and falls"],
)
def test_a_seasonal_source_need_not_grow_in_a_line_to_last(amount):
    fuel = pd.Series(amount * (1 + 0.5 * np.sin(2 * np.pi * YEARS)), TIMES, name="fuel")
    model = ok.emulate(run(np.outer(fuel, PATTERN)), drivers=fuel)
    with pytest.raises(ok.OzonekitError, match="'fuel' must cover the times asked for"):
        model.predict("2035")


def test_half_a_solar_cycle_is_no_trend_if_the_table_shows_earlier_cycles():
    solar = np.cos(2 * np.pi * YEARS / 11) + 0.25 * red(1, 0, 5).ravel()
    solar = pd.Series(solar, TIMES, name="solar")
    fitted = slice(396, 468)  # from a maximum to a minimum
    field = run(np.outer(solar, PATTERN))[fitted]
    effects = ok.emulate(field, drivers=solar[: fitted.stop]).effects(["2028-12", "2060-12"])
    assert abs(effects.isel(time=1)).max() < 0.2 * abs(effects.isel(time=0)).max()
    # A source that is new has earlier values too.
    fuel = ((YEARS - 33).clip(0) * (1 + 0.5 * np.sin(2 * np.pi * YEARS)))[: fitted.stop]
    model = ok.emulate(field, drivers=pd.Series(fuel, TIMES[: fitted.stop], name="fuel"))
    with pytest.raises(ok.OzonekitError, match="'fuel' must cover the times asked for"):
        model.predict("2035")
