import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest

import ozonekit as ok
from ozonekit.numerics.dmd.blocks import TimeBlocks

OPTIMIZED = ["optdmd", "c-optdmd", "bopdmd", "c-bopdmd"]
DMD = ["dmd", *OPTIMIZED]
YEARS = np.arange(1278)[:, None] / 365.2425

pytestmark = pytest.mark.filterwarnings("ignore:This model grows")


def exponents(model):
    modes = model.modes()
    return np.sort_complex(1j * (modes.growth_rate + 2j * np.pi * modes.frequency).values) / 1j


def mixed(rates, noise, cells=60, seed=0):
    rng = np.random.default_rng(seed)
    patterns = np.exp(2j * np.pi * rng.random((len(rates), cells)))
    values = (np.exp(YEARS * np.array(rates)) @ patterns).real
    return 3 + values + noise * rng.standard_normal(values.shape)


def rms(array):
    return float(np.sqrt((array**2).mean()))


@pytest.mark.parametrize("method", DMD)
def test_a_clean_spectrum_is_found_exactly(method, as_field):
    rates = [-0.3 + 9j, -0.1 + 4j, -2.0]
    field = as_field(mixed(rates, noise=0))
    model = ok.emulate(field, method, rank=5)
    np.testing.assert_allclose(exponents(model), rates, atol=1e-3)
    np.testing.assert_allclose(model.predict(field.time), field, atol=1e-3)


@pytest.mark.parametrize("method", OPTIMIZED)
def test_a_spectrum_is_found_in_noise(method, as_field):
    rates = [-0.5 + 20j, -0.2 + 6.3j, -1.0]
    model = ok.emulate(as_field(mixed(rates, noise=0.3)), method, rank=5)
    np.testing.assert_allclose(exponents(model), rates, atol=0.06)


def test_pydmd_finds_the_same_eigenvalues_and_no_smaller_residual(as_field):
    from pydmd import BOPDMD

    values = mixed([-0.2 + 12j, -0.1 + 6.3j], noise=0.1)
    with warnings.catch_warnings(action="ignore"):
        peer = BOPDMD(svd_rank=5).fit(values.T, YEARS.ravel())
    field = as_field(values)
    model = ok.emulate(field, "optdmd", rank=4)
    theirs = sorted(peer.eigs[peer.eigs.imag > 1], key=lambda rate: -rate.imag)
    np.testing.assert_allclose(exponents(model), theirs, atol=1e-3)
    residual = rms(peer.forecast(YEARS.ravel()).real.T - values)
    assert rms(model.predict(field.time) - field) < 1.001 * residual


def slow_weather(seed=0):
    rng = np.random.default_rng(seed)
    rates = -0.2 * rng.random(40) + 1j * rng.uniform(8, 40, 40)
    return mixed([6.3j], noise=0) + 0.05 * mixed(rates, noise=0, seed=1)


@pytest.mark.parametrize("left_out", [range(3), range(4), range(500, 540)])
def test_block_means_of_a_slow_field_fit_as_all_its_times_do(left_out, as_field, monkeypatch):
    field = as_field(slow_weather()).drop_isel(time=list(left_out))
    quick = ok.emulate(field, "c-optdmd", rank=4).predict(field.time)
    monkeypatch.setattr(TimeBlocks, "of", lambda *_: None)
    whole = ok.emulate(field, "c-optdmd", rank=4).predict(field.time)
    assert 1e-9 < rms(quick - whole) < 0.03 * rms(whole - field)
    assert rms(quick - field) == pytest.approx(rms(whole - field), rel=1e-3)


@pytest.mark.parametrize(("weather", "size"), [(0, 0.01), (1, 0.15), (1, 1)])
def test_a_weekly_cycle_is_not_lost_in_block_means(weather, size, as_field):
    slow = slow_weather() if weather else mixed([6.3j], noise=0)
    weekly = size * mixed([2j * np.pi * 365.2425 / 7], noise=0, seed=2)
    periods = ok.emulate(as_field(slow + weekly), "c-optdmd", rank=6).modes().period
    assert 365.2425 * periods.min() == pytest.approx(7, rel=1e-3)


def test_modes_add_up_to_the_prediction(waves):
    model = ok.emulate(waves, "c-optdmd", rank=4)
    modes = model.modes(waves.time)
    total = modes.pattern * modes.series + modes.quadrature_pattern * modes.quadrature_series
    rest = model.predict(waves.time) - total.sum("mode")
    assert rest.std("time").max() < 1e-9
    np.testing.assert_allclose(modes.period, [1, 0.5], rtol=1e-3)
    np.testing.assert_allclose(modes.amplitude, [rms(np.linspace(1, 2, 10)), 0.5], rtol=0.01)
    assert "decay_time" in model.summary()


@pytest.mark.parametrize("method", OPTIMIZED)
def test_forty_missing_days_leave_the_periods(method, waves):
    model = ok.emulate(waves.drop_isel(time=range(500, 540)), method, rank=4)
    np.testing.assert_allclose(model.modes().period, [1, 0.5], rtol=2e-3)


def test_exact_dmd_refuses_a_gap_by_date(waves):
    with pytest.raises(ok.OzonekitError, match="2015-05-15 to 2015-06-25"):
        ok.emulate(waves.drop_isel(time=range(500, 540)), "dmd")


@pytest.mark.parametrize("method", DMD)
def test_monthly_means_give_the_periods(method, waves):
    model = ok.emulate(waves.resample(time="MS").mean(), method, rank=4)
    np.testing.assert_allclose(model.modes().period, [1, 0.5], rtol=5e-3)


@pytest.mark.parametrize("method", ["c-optdmd", "c-bopdmd"])
def test_constrained_methods_stay_bounded_at_rank_60_for_50_years(method, waves):
    options = {"bags": 4} if method == "c-bopdmd" else {}
    model = ok.emulate(waves[::3], method, rank=60, **options)
    far = model.predict(pd.date_range("2014", "2067", freq="17D"))
    assert abs(far - waves.mean("time")).max() < 2 * abs(waves - waves.mean("time")).max()


@pytest.mark.parametrize("method", ["dmd", "optdmd", "bopdmd"])
def test_free_methods_say_that_they_grow(method, as_field):
    field = as_field(mixed([0.2 + 6j], noise=0))
    with pytest.warns(ok.OzonekitWarning, match="doubles every 3.47 years"):
        model = ok.emulate(field, method, rank=2)
    with pytest.raises(ok.OzonekitError, match="grows past any number"):
        model.predict("9000")


@pytest.mark.parametrize("method", DMD)
@pytest.mark.parametrize("rank", [1, 3, 9])
def test_odd_ranks_and_ranks_above_the_datas_are_finite_and_real(method, rank, as_field):
    field = as_field(mixed([6.3j], noise=0, cells=3))
    with warnings.catch_warnings(action="ignore"):
        predicted = ok.emulate(field, method, rank=rank).predict(field.time)
    assert predicted.dtype == float
    assert rms(predicted - field) < (1e-3 if rank > 1 else 1.001 * rms(field - field.mean("time")))


@pytest.mark.parametrize("method", [*DMD, "auto"])
def test_white_noise_has_no_skill(method, as_field):
    field = as_field(np.random.default_rng(0).standard_normal((300, 40)))
    with pytest.warns(ok.OzonekitWarning) as caught:
        ok.emulate(field, method)
    assert any("no skill" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("method", OPTIMIZED)
def test_three_sines_two_of_them_close(method, as_field):
    rates = [15j, 6.3j * 1.03, 6.3j]
    modes = ok.emulate(as_field(mixed(rates, noise=0.05)), method, rank=6).modes()
    np.testing.assert_allclose(np.sort(modes.frequency)[::-1] * 2j * np.pi, rates, atol=0.02)
    np.testing.assert_allclose(modes.amplitude, 1, rtol=0.15)


def test_bags_keep_two_modes_of_equal_decay_apart(as_field):
    rates = [-0.4 + 11j, -0.4 + 5j]
    model = ok.emulate(as_field(mixed(rates, noise=0.2)), "c-bopdmd", rank=4, bags=50)
    np.testing.assert_allclose(exponents(model), rates, atol=0.02)
    assert "from 50 bags; 0 more failed" in model.summary()
    assert np.all((model.modes().frequency_sd > 0) & (model.modes().frequency_sd < 0.005))


@pytest.mark.parametrize("method", DMD)
def test_a_standing_wave_is_found(method, as_field):
    field = as_field(np.cos(2 * np.pi * YEARS) * np.linspace(1, 2, 30))
    model = ok.emulate(field[:900], method, rank=2)
    assert rms(model.predict(field.time) - field) < 1e-3


@pytest.mark.parametrize("method", DMD)
def test_delays_find_two_waves_in_one_cell(method, as_field):
    field = as_field((np.sin(20 * YEARS) + np.cos(47 * YEARS)).ravel())
    model = ok.emulate(field, method, rank=4, delays=10)
    np.testing.assert_allclose(exponents(model), [47j, 20j], atol=1e-2)


@pytest.mark.parametrize("method", ["dmd", "c-bopdmd"])
def test_100_000_steps_need_no_time_by_time_matrix(method, as_field):
    hours = np.arange(100_000)[:, None]
    field = as_field(np.cos(2 * np.pi * hours / 8765.82 + np.arange(50)), step="h")
    tracemalloc.start()
    model = ok.emulate(field, method, rank=2, **({"bags": 4} if "bop" in method else {}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * field.nbytes  # such a matrix would be 2,000 times the field
    assert model.modes(field.time[:1]).period[0] == pytest.approx(1, rel=1e-3)
