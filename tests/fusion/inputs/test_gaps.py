import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from tests.fusion.tables import MEMBERS, by_site, station_table
from tests.fusion.test_map_scenario import synthetic_field
from tests.fusion.test_scenario import synthetic_rows

TABLE = station_table(sites=30, steps=24)
LATE = TABLE["time"] >= "2002"
# Sources that are the same weather, each with its own bias, which differs from place to place.
BIASED = TABLE.assign(
    a=TABLE["known"], b=TABLE["known"] + TABLE["lat"] - 35, c=TABLE["known"] - TABLE["lon"] / 2
)
APART = {name: name for name in "abc"}


def jumps(fused, rows):
    departure = fused.predict(rows)["mean"] - rows["known"]
    return departure.groupby([rows["site"], LATE]).mean().unstack().diff(axis=1)[True].abs()


def test_a_source_for_part_of_the_period_is_left_out_and_makes_no_jump_anywhere(cli, tmp_path):
    fitted, held = by_site(BIASED.assign(b=BIASED["b"].mask(LATE)))
    with pytest.warns(ok.OzonekitWarning, match="'b' covers only part of the period"):
        fused = ok.fuse(fitted, list("abc"), method="mean", sources=APART)
    assert (fused.members, list(fused.unused)) == (["a", "c"], ["b"])
    assert jumps(fused, held).max() < 1e-9
    fitted.drop(columns=["height", "known"]).to_csv(tmp_path / "table.csv", index=False)
    quick = ["--members", "a,b,c", "--method", "mean", "--no-validate"]
    result = cli("fuse", "--table", tmp_path / "table.csv", *quick, "-o", tmp_path / "out")
    assert "Left out b: it covers only part of the period" in result.out
    assert jumps(ok.load(tmp_path / "out" / "model.nc"), held).max() < 1e-9


@pytest.mark.parametrize("overlap", [True, False])
def test_sources_that_follow_each_other_make_no_jump_at_the_stations(overlap):
    table = BIASED.assign(
        observed=BIASED["known"] + BIASED["height"],
        a=BIASED["a"].mask(LATE),
        b=BIASED["b"].where(TABLE["time"] >= ("2001-10" if overlap else "2002")),
    )
    fused = ok.fuse(table, MEMBERS, method="mean", sources={"a": "a", "b": "b"})
    assert jumps(fused, table).max() < 1e-6


def test_a_source_that_ends_among_the_rows_to_predict_is_filled_from_nearby_stations(tmp_path):
    fitted, held = by_site(BIASED)
    ok.fuse(fitted, list("abc"), method="mean", sources=APART).save(tmp_path / "model.nc")
    fused = ok.load(tmp_path / "model.nc")
    at, between = (jumps(fused, rows.assign(b=rows["b"].mask(LATE))) for rows in (fitted, held))
    one_offset = (held["lat"] + held["lon"] / 4 - (fitted["lat"] + fitted["lon"] / 4).mean()) / 3
    assert at.max() < 1e-6
    assert between.mean() < 0.5 * one_offset.abs().mean()


def test_a_row_without_a_predictor_gets_nothing_unless_a_fit_can_do_without():
    fused, sea = ok.fuse(TABLE, MEMBERS, "height", "linear"), TABLE[:5].assign(height=np.nan)
    with pytest.warns(ok.OzonekitWarning, match="5 rows lack a predictor"):
        assert fused.predict(sea).isna().all(axis=None)
    with pytest.raises(ok.OzonekitError, match="'a', which is not among the predictors"):
        ok.fuse(TABLE, MEMBERS, "height", optional="a")


@pytest.mark.parametrize("named", [True, False])
def test_a_row_without_an_optional_predictor_gets_the_fit_without_it(named, cli, tmp_path):
    table = TABLE.assign(observed=TABLE["observed"] + 10 * TABLE["height"])
    table["height"] = table["height"].where(named | (table["site"] != "s3"))
    fused = ok.fuse(table, MEMBERS, "height", "linear", optional=["height"] * named)
    rows = TABLE.assign(height=TABLE["height"].mask(LATE))
    predicted, without = fused.predict(rows), ok.fuse(table, MEMBERS, method="linear").predict(rows)
    pd.testing.assert_frame_equal(predicted[LATE], without[LATE])
    assert predicted["sd"][~LATE].mean() < 0.9 * without["sd"].mean()
    assert fused.sample(rows, 2).notna().all(axis=None)
    fused.save(tmp_path / "model.nc")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    cli(
        "predict", tmp_path / "model.nc", "--table", tmp_path / "rows.csv", "-o", tmp_path / "p.csv"
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv")["mean"], predicted["mean"])


def test_a_held_out_station_without_a_predictor_is_scored():
    table = TABLE.assign(height=TABLE["height"].mask(TABLE["site"] == "s3"))
    scores = ok.validate(table, MEMBERS, "height", "linear", splits="sites").scores
    assert (scores["rows"] == len(table)).all()


def test_short_sources_are_left_out_even_if_they_are_the_most():
    table = BIASED.assign(b=BIASED["b"].mask(LATE), c=BIASED["c"].mask(LATE))
    with pytest.warns(ok.OzonekitWarning, match="covers only part of the period"):
        assert ok.fuse(table, list("abc"), method="mean", sources=APART).members == ["a"]


def test_rows_and_maps_fill_a_short_gap_alike_and_without_a_jump():
    one = synthetic_field()
    other = one.copy(data=one + 3 * np.maximum(one["lon"] - 9, 0) + np.sin(one["lat"]))
    stations = synthetic_rows().drop(columns="ctm")
    table = ok.collocate(stations, {"a": one, "b": other}, units="ppb")
    fused = ok.fuse(table, method="mean", sources={"a": "a", "b": "b"})
    whole = ok.fused_map(fused, {"a": one, "b": other})["mean"].sel(lon=slice(12, None))
    gappy = {"a": one, "b": other.where(other["time"].dt.day != 5)}
    mapped = ok.fused_map(fused, gappy)["mean"].sel(lon=slice(12, None))
    rows = xr.Dataset(gappy).sel(lon=slice(12, None)).to_dataframe(whole.dims).reset_index()
    np.testing.assert_allclose(mapped, whole, rtol=1e-5)
    np.testing.assert_allclose(fused.predict(rows)["mean"], whole.values.ravel(), rtol=1e-5)
