import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.atmosphere.space.grids import area_weights


@pytest.fixture(scope="module")
def field(monthly):
    """With longitudes and gaps."""
    turning = xr.DataArray([0.9, 1.0, 1.2], {"lon": [-120.0, 0, 120]})
    whole = (monthly * turning).assign_attrs(units="ppmv")
    return whole.where(np.random.default_rng(0).random(whole.shape) > 0.05)


def row(assessment, quantity, method="c-optdmd", period="held out"):
    return assessment.scores.set_index(["period", "method", "quantity"]).loc[
        period, method, quantity
    ]


def test_scores_agree_with_a_direct_sum(field):
    assessment = ok.backtest(field, "c-optdmd")
    truth, weights = field[-18:], area_weights(field)
    error = assessment.model.predict(truth.time) - truth

    def mean_square(array):
        return float((array**2).weighted(weights).mean())

    scores = row(assessment, "field")
    assert (scores.start, scores.end) == ("2006-07-01", "2007-12-01")
    assert scores.rmse == pytest.approx(np.sqrt(mean_square(error)))
    assert scores.r2 == pytest.approx(1 - scores.rmse**2 / mean_square(truth - truth.mean("time")))
    of_mean = np.sqrt(mean_square(truth - field[:-18].mean("time")))
    assert row(assessment, "field", "mean").rmse == pytest.approx(of_mean)
    assert scores.change_from_mean == pytest.approx(scores.rmse / of_mean - 1)
    lower, upper = assessment.model.interval(truth.time)
    assert scores.coverage == pytest.approx(
        ((truth >= lower) & (truth <= upper)).sum() / truth.count()
    )
    missed = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    assert scores.interval_score == pytest.approx(
        float((upper - lower + 20 * missed).weighted(weights).mean())
    )
    by_cell = np.sqrt((error**2).mean("time"))
    assert row(assessment, "median cell").rmse == pytest.approx(by_cell.median())
    np.testing.assert_allclose(assessment.analysis.rmse.loc["held out", "c-optdmd"], by_cell)
    seasonal = field.groupby("time.season").mean().sel(season="JJA")
    np.testing.assert_allclose(assessment.analysis.seasonal_mean.loc["June-August"], seasonal)
    np.testing.assert_allclose(assessment.analysis.sd, field.std("time"))


def test_zonal_column_and_mass_scores(field):
    field = field.fillna(5.0)
    assessment = ok.backtest(field, "c-optdmd")
    truth, predicted = field[-18:], assessment.model.predict(field.time[-18:])
    zonal = ((predicted - truth).mean("lon") ** 2).weighted(area_weights(field).mean("lon")).mean()
    assert row(assessment, "zonal").rmse == pytest.approx(np.sqrt(zonal))
    rmse = float(np.sqrt(((ok.column(predicted) - ok.column(truth)) ** 2).mean()))
    assert row(assessment, "column").rmse == pytest.approx(rmse)
    size = np.sqrt((ok.column(truth) ** 2).mean())
    assert row(assessment, "column").error_percent == pytest.approx(100 * rmse / size)
    assert row(assessment, "total mass").rmse == pytest.approx(
        rmse * 1.09e10, rel=0.01
    )  # 10.9 Tg a DU
    np.testing.assert_allclose(assessment.analysis.column, ok.column(field))


def test_the_centre_of_mass_and_pod_modes_of_a_known_field():
    times = pd.date_range("2000", periods=40, freq="MS")
    coords = {"time": times, "lev": ("lev", [10.0, 20, 30], {"units": "km"}), "lat": [-45.0, 0, 45]}
    field = xr.DataArray(
        np.zeros((40, 3, 3)), coords, ("time", "lev", "lat"), attrs={"units": "kg"}
    )
    field[:, 0], field[:, 2, 2] = 1, -3 + np.sin(np.arange(40))
    analysis = ok.score(ok.emulate(field, "mean"), field).analysis
    loss = -field[:, 2, 2]
    np.testing.assert_allclose(
        analysis.centre_of_mass.sel(band="north"), (10 + 30 * loss) / (1 + loss)
    )
    np.testing.assert_allclose(analysis.centre_of_mass.sel(band="south"), 10)
    rebuilt = (analysis.pod_series * analysis.pod_pattern).sum("pod_mode") + analysis["mean"]
    np.testing.assert_allclose(rebuilt, field, atol=1e-9)
    assert analysis.pod_share[0] == pytest.approx(1)


def test_score_gives_what_backtest_does_and_travels_in_the_file(field, tmp_path):
    model = ok.emulate(field[:-18], "c-optdmd")
    assessment = ok.score(model, field.transpose(..., "time"))
    pd.testing.assert_frame_equal(assessment.scores, ok.backtest(field, "c-optdmd").scores)
    assessment.model.save(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(ok.load(tmp_path / "model.nc").scores, assessment.scores)
    assert set(ok.score(model, field[-18:]).scores.period) == {"held out"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[:, 1:], "sizes"),
        (lambda f: f.assign_coords(lat=f.lat + 1), "lat values differ"),
        (lambda f: f.assign_attrs(units="ppbv"), "units"),
    ],
)
def test_another_grid_is_refused(field, change, message):
    with pytest.raises(ok.OzonekitError, match=message):
        ok.score(ok.emulate(field, "mean"), change(field))


def test_the_verdict_names_a_better_baseline(monthly):
    assessment = ok.backtest(monthly, "persistence")
    ratio = (
        row(assessment, "field", "persistence").rmse / row(assessment, "field", "climatology").rmse
    )
    assert ratio > 2
    assert f"worse than the monthly climatology, with {ratio:.3g} times" in assessment.summary()


def test_a_lost_column_is_in_the_headline_of_the_summary_and_the_report(monthly):
    assessment = ok.backtest(monthly, "c-optdmd")
    scores = assessment.scores.assign(rmse=np.where(assessment.scores.method == "mean", 1.0, 9.0))
    own = scores.method == "c-optdmd"
    scores.loc[own, "rmse"] = np.where(scores.quantity[own] == "column", 2.7, 0.5)
    model = assessment.model.with_scores(scores)
    words = "better than the time mean for the field, but worse than the time mean for the column"
    assert words in model.summary()
    assert "worse than the time mean, with 2.7 times its RMSE" in model.summary()
    verdict = ok.make_report(model).verdict
    assert (verdict.tone, verdict.headline) == ("doubtful", f"The surrogate forecasts {words}.")


def test_the_last_five_years_are_the_baseline_of_a_drifting_record(monthly, cli, tmp_path):
    drifting = monthly.copy(data=monthly.values + np.linspace(0, 8, 96)[:, None, None] ** 0.5)
    assessment = ok.backtest(drifting, "climatology")
    recent = drifting[18:78].groupby("time.month").mean()
    error = drifting[78:].groupby("time.month") - recent
    expected = np.sqrt((error**2).weighted(area_weights(drifting)).mean())
    assert row(assessment, "field", "recent-climatology").rmse == pytest.approx(expected)
    drifting.to_netcdf(tmp_path / "o3.nc")
    run = cli("emulate", tmp_path / "o3.nc", "--method", "climatology", "-o", tmp_path / "out")
    for text in (assessment.summary(), run.out, ok.make_report(assessment).verdict.headline):
        assert "The surrogate forecasts worse than the last five years' climatology" in text
    assert "recent-climatology" not in set(ok.backtest(drifting[:78], "mean").scores.method)


def test_a_bad_value_is_set_aside_where_fitted_and_scored_where_held_out(monthly):
    spoilt = monthly.copy()
    spoilt[40, 1, 2], spoilt[90, 1, 2] = 1e20, 9999
    clean = ok.backtest(monthly, "c-optdmd")
    with pytest.warns(ok.OzonekitWarning, match="Set aside 1 bad value.*2003-05-01"):
        tested = ok.backtest(spoilt, "c-optdmd")
    with pytest.warns(ok.OzonekitWarning, match="Set aside 1 bad value"):
        pd.testing.assert_frame_equal(ok.score(tested.model, spoilt).scores, tested.scores)
    with pytest.warns(ok.OzonekitWarning, match="Set aside 1 bad value"):
        swept = ok.sweep(spoilt, ["c-optdmd"], [8], [6], [1.5]).query("quantity == 'field'")
    fitted = row(clean, "field", period="fitted").rmse
    assert row(tested, "field", period="fitted").rmse == pytest.approx(fitted, rel=0.02)
    assert swept.rmse[swept.period == "fitted"].max() < 2
    assert min(row(tested, "field").rmse, swept.rmse[swept.period == "held out"].min()) > 100
    assert spoilt[40, 1, 2] == 1e20


def test_a_cell_with_no_recent_value_keeps_its_climatology(monthly):
    gappy = monthly.copy()
    gappy[30:, 0, 0] = np.nan
    recent, whole = (
        ok.emulate(gappy, m).predict("2030") for m in ("recent-climatology", "climatology")
    )
    np.testing.assert_allclose(recent[:, 0, 0], whole[:, 0, 0])


def test_a_column_that_is_mostly_missing_does_not_flatter_the_score(monthly):
    gappy = monthly.copy()
    gappy[84:, :, 1:] = np.nan
    assessment = ok.backtest(gappy, "mean")
    expected = ok.backtest(monthly[:84], "mean", hold_out=0.5)
    for name in ("rmse", "coverage"):
        own, other = (row(one, "column", "mean")[name] for one in (assessment, expected))
        assert own == pytest.approx(other)
    assert assessment.analysis.column[84:].isnull().all()
    assert "Column" in ok.make_report(assessment).figures


@pytest.mark.parametrize("order", [(..., "lon"), ("time", "lon", ...)])
def test_scores_are_the_same_in_blocks_of_cells(field, order, monkeypatch):
    field = field.transpose(*order)
    model = ok.emulate(field[:-18], "structural", drivers={"wave": np.sin(field.time.dt.year)})
    whole = ok.score(model, field)
    monkeypatch.setattr("ozonekit.surrogates.assessment.diagnostics._BLOCK_CELLS", 7)
    blocks = ok.score(model, field)
    tables = (one.scores.query("units != 'kg'") for one in (blocks, whole))  # kg show rounding
    pd.testing.assert_frame_equal(*tables)
    xr.testing.assert_allclose(blocks.analysis, whole.analysis)
    errors = (model.predict(field.time) - field)[-18:]
    found = blocks.analysis["bias"].sel({"period": "held out", "method": "structural"})
    np.testing.assert_allclose(found, errors.mean("time"), atol=1e-6)
