import numpy as np
import pandas as pd
import pytest

import ozonekit as ok
from ozonekit.fusion.scenario import disagreement_in

PLAIN = ["mean", "sd", "lower", "upper"]


def modelled(lat, lon, day):
    return 50 + 6 * np.sin(lat / 2 + day) + 5 * np.cos(lon / 3 - 2 * day)


def synthetic_rows(sites=80, days=20, start="2016-07-01", seed=0, freq="D"):
    """Observations that follow only half of the model's detail."""
    rng = np.random.default_rng(seed)
    site, day = np.divmod(np.arange(sites * days), days)
    lat, lon = rng.uniform(40, 45, sites)[site], rng.uniform(0, 8, sites)[site]
    ctm, time = modelled(lat, lon, day), pd.date_range(start, periods=days, freq=freq)[day]
    observed = 20 + 0.5 * ctm + rng.normal(0, 2, len(site))
    return pd.DataFrame({"lat": lat, "lon": lon, "time": time, "ctm": ctm, "observed": observed})


def cut(rows, where=True):
    return rows.assign(ctm=rows["ctm"] * np.where(where, 0.8, 1))


@pytest.fixture(scope="module")
def table():
    return synthetic_rows()


@pytest.fixture(scope="module")
def elsewhere():
    return synthetic_rows(sites=300, seed=1)


@pytest.fixture(scope="module")
def fused(table):
    return ok.fuse(table, "ctm", method="linear", units="ppb")


@pytest.mark.parametrize("east_of", [-1, 6])
def test_a_cut_at_the_stations_is_kept_without_a_reference(table, fused, east_of, tmp_path):
    fused.save(tmp_path / "model.nc")
    inside, before = table["lon"] > east_of, fused.predict(table)
    after = ok.load(tmp_path / "model.nc").predict(cut(table, inside))
    np.testing.assert_allclose(after[PLAIN], before.mul(np.where(inside, 0.8, 1), axis=0))
    np.testing.assert_allclose(after["change"], after["mean"] - before["mean"], atol=1e-9)
    np.testing.assert_allclose(after["change_lower"], -0.2 * inside * before["upper"])
    np.testing.assert_allclose(after["change_upper"], -0.2 * inside * before["lower"])


@pytest.mark.parametrize("east_of", [-1, 5])
def test_a_cut_elsewhere_asks_for_the_reference_and_then_is_kept(elsewhere, fused, east_of):
    inside = elsewhere["lon"] > east_of
    with pytest.raises(ok.OzonekitError, match="reference="):
        fused.predict(cut(elsewhere, inside))
    expected = fused.predict(elsewhere)["mean"] * np.where(inside, 0.8, 1)
    for reference in (elsewhere, elsewhere.sample(frac=1, random_state=0)):
        after = fused.predict(cut(elsewhere, inside), reference=reference)
        np.testing.assert_allclose(after["mean"], expected)


@pytest.mark.filterwarnings("ignore::ozonekit.OzonekitWarning")
@pytest.mark.parametrize("observed", [np.nan, 900])
def test_rows_that_were_not_fitted_keep_their_cut_too(table, observed):
    rows = table.assign(observed=table["observed"].mask(table.index % 500 == 7, observed))
    stacked = pd.concat([rows, cut(table).assign(observed=np.nan)])
    fused = ok.fuse(stacked, "ctm", method="linear", units="ppb")
    assert fused.rows_fitted == len(rows) - 4
    np.testing.assert_allclose(fused.predict(cut(rows))["mean"], 0.8 * fused.predict(rows)["mean"])


def test_a_gross_member_is_set_aside_and_is_no_scenario(table):
    rows = table.assign(ctm=table["ctm"].mask(table.index == 7, 900))
    with pytest.warns(ok.OzonekitWarning, match="set_aside"):
        fused = ok.fuse(rows, "ctm", method="linear", units="ppb")
    assert fused.set_aside["value"].tolist() == [900]
    with pytest.warns(ok.OzonekitWarning, match="900 in ctm"):
        assert list(fused.predict(rows)) == list(fused.predict(table)) == PLAIN


def test_ordinary_rows_are_no_scenario(table, elsewhere, fused):
    later = [synthetic_rows(start=start) for start in ("2016-07-21", "2017-01-01", "2018-07-01")]
    for rows in (table, table.round({"ctm": 2}), elsewhere, pd.concat([table, elsewhere]), *later):
        assert fused.predict(rows).equals(fused._core.predict_as_given(rows))


def test_members_rounded_to_whole_numbers_are_no_scenario(table, fused):
    assert list(fused.predict(table.round({"ctm": 0}))) == PLAIN


@pytest.mark.parametrize("start", ["2016-07-01", "2030-07-01"])
def test_one_value_at_all_places_is_made_by_hand_and_not_refused(fused, start):
    rows = synthetic_rows(sites=300, seed=1, start=start).assign(ctm=62.0)
    assert fused.predict(rows).equals(fused._core.predict_as_given(rows))


def test_a_few_days_of_other_weather_are_no_scenario_but_the_same_weather_cut_is():
    before = synthetic_rows(days=1)
    fused = ok.fuse(before, "ctm", method="linear", units="ppb")
    for seed in (0, 1):  # at the stations, and elsewhere
        rows = synthetic_rows(days=4, start="2017-07-01", seed=seed)[3::4]
        assert list(fused.predict(rows.assign(ctm=rows["ctm"] + 12))) == PLAIN
    assert "change" in fused.predict(cut(synthetic_rows(days=1, start="2026-07-01")))


def test_a_scenario_beyond_the_fitted_members_is_flagged(table, fused):
    rows = table[:4].assign(ctm=[45, 55, 90, 20])
    for reference in (None, table[:4]):
        result = fused.predict(rows, details=True, reference=reference)
        assert result["extrapolated"].tolist() == [False, False, True, True]


def test_rows_as_their_own_reference_are_taken_as_they_are(elsewhere, fused):
    rows = cut(elsewhere)
    result = fused.predict(rows, reference=rows)
    np.testing.assert_allclose(result[PLAIN], fused._core.predict_as_given(rows))


def test_a_quantity_that_is_no_concentration_keeps_the_difference(table):
    fused = ok.fuse(table, "ctm", method="linear", units="degC")
    result = fused.predict(table.assign(ctm=table["ctm"] + 3))
    np.testing.assert_allclose(result["change"], 3)
    np.testing.assert_allclose(result["mean"], fused.predict(table)["mean"] + 3)


@pytest.mark.parametrize("year", [2017, 2050])
def test_a_later_period_keeps_the_change_from_the_fitted_season(table, fused, year):
    result = fused.predict(cut(synthetic_rows(start=f"{year}-07-01")))
    np.testing.assert_allclose(result["mean"], 0.8 * fused.predict(table)["mean"])


def test_a_later_period_elsewhere_takes_the_fitted_period_as_its_reference(elsewhere, fused):
    later = cut(synthetic_rows(sites=300, seed=1, start="2050-07-01"))
    with pytest.raises(ok.OzonekitError, match="reference="):
        fused.predict(later)
    result = fused.predict(later, reference=elsewhere)
    np.testing.assert_allclose(result["mean"], 0.8 * fused.predict(elsewhere)["mean"])


def test_sources_that_disagree_widen_the_interval_and_the_draws(table):
    rng = np.random.default_rng(0)
    table = table.assign(other=table["ctm"] + rng.normal(0, 3, len(table)))
    fused = ok.fuse(table, ["ctm", "other"], method="linear", units="degC")
    rows = table[:40].assign(ctm=table["ctm"] + 2, other=table["other"] + 6)
    result, spread = fused.predict(rows), np.std([2, 6], ddof=1) * np.sqrt(1.5)
    np.testing.assert_allclose(result[["change", "change_sd"]], [[4, spread]] * 40)
    np.testing.assert_allclose(result["sd"], np.hypot(fused.predict(table[:40])["sd"], spread))
    draws = fused.sample(rows, 2000, change=True)
    assert draws.mean().std() == pytest.approx(spread, rel=0.1)


def test_the_disagreement_is_recovered_from_a_prediction(table):
    table = table.assign(other=table["ctm"] + np.random.default_rng(0).normal(0, 3, len(table)))
    fused = ok.fuse(table, ["ctm", "other"], method="linear", units="ppb")
    before, rows = fused.predict(table[:40]), table[:40]
    for kept in ([0.7, 0.9], [0.4, 0.6]):
        after = fused.predict(rows.assign(ctm=kept[0] * rows["ctm"], other=kept[1] * rows["other"]))
        found = disagreement_in(after.to_xarray(), True, before["sd"].to_numpy())
        np.testing.assert_allclose(found, before["mean"] * np.std(kept, ddof=1) * 1.5**0.5, 1e-3)


def test_draws_of_the_change_share_the_errors_of_the_reference(table, fused):
    rows = table[:60]
    before, after = fused.sample(rows, 50), fused.sample(cut(rows), 50)
    np.testing.assert_allclose(after, 0.8 * before, rtol=1e-5)
    change = fused.sample(cut(rows), 50, change=True)
    np.testing.assert_allclose(change, after - before, atol=1e-4)
    np.testing.assert_allclose(change.std(axis=1), fused.predict(cut(rows))["change_sd"], 1e-3)
    with pytest.raises(ok.OzonekitError, match="needs a scenario"):
        fused.sample(rows, change=True)


def test_a_reference_that_lacks_rows_or_members_in_another_unit_are_refused(table, fused):
    with pytest.raises(ok.OzonekitError, match="nothing for 5 of the rows"):
        fused.predict(cut(table), reference=table[5:])
    with pytest.raises(ok.OzonekitError, match="units differ"):
        fused.predict(table.assign(ctm=table["ctm"] / 1000))


def test_a_row_without_a_member_gets_no_prediction(table, fused):
    rows = cut(table[:3]).assign(ctm=lambda own: own["ctm"].mask(own.index == 1))
    for reference in (None, table[:3], table):
        assert fused.predict(rows, reference=reference)["mean"].isna().tolist() == [0, 1, 0]


@pytest.mark.parametrize("changed", [1, 2, 20])
def test_one_changed_row_among_other_places_or_days_asks_for_the_reference(
    table, elsewhere, fused, changed
):
    for others in (elsewhere, synthetic_rows(start="2016-07-21")):
        with pytest.raises(ok.OzonekitError, match="reference="):
            fused.predict(pd.concat([cut(table, table.index < changed), others]))


def test_members_read_in_another_way_are_no_scenario(table, elsewhere, fused):
    scatter = np.random.default_rng(0).normal(0, 0.5, len(table))
    rows = pd.concat([table.assign(ctm=table["ctm"] + scatter), elsewhere])
    assert list(fused.predict(rows)) == PLAIN
