"""The pace of a rise, against chains of reservoirs whose pace is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import gammainc

import ozonekit as ok
from ozonekit.scenarios.fleets.pace import Lobe, Pace
from ozonekit.scenarios.fleets.rise import LOBE_PRIOR, Rise
from ozonekit.surrogates.preparation.timeline import Timeline

pytestmark = pytest.mark.filterwarnings("ignore::ozonekit.OzonekitWarning")

MONTHS = pd.date_range("2000", periods=120, freq="MS")
AGES = (np.arange(120) + 0.5) / 12
HERE, ELSEWHERE = np.eye(2)


def risen(delay, chain, start=0):
    return gammainc(chain, chain * np.maximum(AGES - start, 0) / delay)


def lobe(progress, field=HERE):
    timeline = Timeline.of(MONTHS[: len(progress)])
    return Lobe.fit(timeline, -1 / 24, progress[:, None], np.ones(1), field)


def weather(size):
    """Its first years are weak, which looks like a slow rise."""
    return 1 - size * (np.sin(AGES * 1.2) + 0.5 * np.sin(AGES * 4.1))


@pytest.mark.parametrize(("delay", "chain", "months"), [(2, 3, 36), (3, 1.2, 60), (0.4, 2, 120)])
def test_the_pace_is_found_even_in_a_run_that_has_not_settled(delay, chain, months):
    pace = lobe(risen(delay, chain)[:months]).pace
    assert (pace.delay, pace.chain) == pytest.approx((delay, chain), rel=0.02)


def test_a_stormy_run_takes_the_pace_of_a_calm_one_in_the_same_air():
    stormy, calm = (lobe(risen(2, 2) * weather(size)) for size in (0.15, 0.01))
    assert stormy.pace.delay > 2.05 and stormy.pace.chain > 2.3
    for one in (stormy, calm):
        pace = one.pooled_pace([stormy, calm], 20)
        assert (pace.delay, pace.chain) == pytest.approx((2, 2), rel=0.02)


def test_a_run_keeps_a_pace_that_is_plainly_its_own():
    stormy, calm = (lobe(risen(2, 2) * weather(size)) for size in (0.15, 0.01))
    assert stormy.pooled_pace([lobe(risen(0.3, 1), ELSEWHERE)], 20) == stormy.pace
    assert calm.pooled_pace([lobe(risen(0.3, 1))], 20).delay > 1.8


def test_a_stormy_run_takes_the_pace_that_calm_ones_show_for_its_size():
    calm = [lobe(risen(3 - size / 4, 2) * weather(0.01), size * HERE) for size in (2, 4, 6)]
    stormy = lobe(risen(2.75, 2) * weather(0.15))
    assert stormy.pooled_pace(calm, 20).delay == pytest.approx(2.75, rel=0.05)
    assert stormy.pooled_pace(calm, 0).delay < 2.3
    assert stormy.calm(calm) < 0.2 < 0.9 < stormy.calm([])


def test_a_long_last_reservoir_gives_the_rise_of_two_reservoirs_in_a_row():
    truth = 1 - (0.7 * np.exp(-AGES / 0.7) - 0.2 * np.exp(-AGES / 0.2)) / 0.5
    prior = replace(LOBE_PRIOR, chains=(1,), lifetimes=(0.2,), variances=(1,), settling=0)
    rise = Rise(Timeline.of(MONTHS), truth[:, None], np.eye(1), -1 / 24, 10, Pace(1, 1), prior)
    np.testing.assert_allclose(rise.without_seasons(AGES)[:, 0], truth, atol=1e-3)


def test_a_series_of_zeros_has_a_guess():
    assert Pace.guess(Timeline.of(MONTHS), 10, np.zeros(120)) == Pace(5, 2)


def test_a_fleet_ends_at_each_lobes_own_pace_although_the_runs_are_short():
    def field(loss, gain):
        values = np.outer(loss, [-3, -2, 0, 0]) + np.outer(gain, [0, 0, 1, 1])
        return xr.DataArray(values, {"time": MONTHS, "lat": [-60, -20, 20, 60]}, attrs=units)

    units, design = {"units": "DU"}, {"altitude": [18, 20, 22], "amount": [1] * 3}
    runs = [field(risen(2, 2) * weather(size), risen(0.4, 1))[:48] for size in (0.01, 0.02, 0.03)]
    family = ok.emulate_scenarios(runs, design, "structural")
    fleet = family.fleet({"altitude": [22, 22], "amount": [1, 0], "year": [2020, 2023]})
    truth = field(risen(2, 2) - risen(2, 2, 3), risen(0.4, 1) - risen(0.4, 1, 3))
    missed = fleet.predict(slice("2020", "2029")).values - truth.values
    assert (abs(missed).max(axis=0) / abs(truth.values).max(axis=0) < [0.1, 0.1, 0.03, 0.03]).all()


def test_the_seasons_of_a_quick_lobe_grow_with_the_slow_one():
    def field():
        loss = risen(2, 2)
        gain = risen(0.4, 1) + 0.5 * risen(1.1, 1) * np.cos(2 * np.pi * AGES)
        values = np.outer(loss, [-3, -2, 0, 0]) + np.outer(gain, [0, 0, 1, 1])
        return xr.DataArray(values, {"time": MONTHS, "lat": [-60, -20, 20, 60]}, attrs=units)

    units, design = {"units": "DU"}, {"altitude": [18, 20, 22], "amount": [1] * 3}
    runs = [
        field().copy(data=field().values * weather(size)[:, None]) for size in (0.01, 0.02, 0.03)
    ]
    family = ok.emulate_scenarios(runs, design, "structural")
    fleet = family.fleet({"altitude": [22], "amount": [1], "year": [2020]})
    missed = fleet.predict(slice("2020", "2029")).values - field().values
    assert abs(missed[:, -1]).max() < 0.1


def test_a_pace_is_not_extrapolated_beyond_all_that_the_runs_show():
    """A chain of under half a reservoir would give a rise of NaN."""
    calm = [
        lobe(risen(2, chain) * weather(0.001), size * HERE) for size, chain in [(1, 3), (2, 1.2)]
    ]
    stormy = lobe(risen(2, 1.5) * weather(0.4), 9 * HERE)
    chains = [one.pace.chain for one in (*calm, stormy)]
    assert min(chains) - 1e-9 < stormy.pooled_pace(calm, 20).chain <= max(chains)
