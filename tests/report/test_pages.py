"""Verdicts against known answers, and results of every shape."""

import subprocess
import sys
from dataclasses import replace

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.io.tables.labelled import LabelledTable
from ozonekit.report.choosing import verdict_on
from ozonekit.report.pages import fusion_maps
from ozonekit.report.pages.fusion import of_run
from ozonekit.workflows.fuse import FusionInput, FusionPlan, fit_and_write

pytestmark = pytest.mark.filterwarnings(
    "ignore::ozonekit.errors.OzonekitWarning", "error::RuntimeWarning"
)


def said(verdict):
    return " ".join([verdict.headline, *verdict.evidence, *verdict.cautions]).replace("\xa0", " ")


def dates(start, count, calendar):
    return xr.date_range(start, periods=count, freq="MS", calendar=calendar, use_cftime=True)


@pytest.fixture(scope="module")
def tested(make_field):
    return ok.backtest(make_field(), "c-optdmd", rank=2)


@pytest.mark.parametrize(
    ("rmse", "coverage", "tone", "words"),
    [
        (1.5, 0.9, "good", "1.5 ppmv, 25 % below that of the best baseline, persistence"),
        (1.99, 0.9, "doubtful", "no better than persistence"),
        (2.5, 0.9, "poor", "25 % above"),
        (np.inf, 0.9, "poor", "worse than persistence"),
        (np.nan, 0.9, "poor", "worse than persistence"),
        (1.5, 0.5, "doubtful", "too narrow"),
    ],
)
def test_a_surrogate_is_set_against_its_best_baseline(tested, rmse, coverage, tone, words):
    errors = {"c-optdmd": rmse, "mean": 9, "climatology": 3, "persistence": 2}
    scores = tested.scores.assign(rmse=tested.scores["method"].map(errors), coverage=coverage)
    scores.loc[scores["period"] == "fitted", "rmse"] = 0.001
    verdict = verdict_on(tested.model.with_scores(scores))
    assert verdict.tone == tone
    assert words in said(verdict)
    assert "further ahead than 18 months" in said(verdict)


def test_a_model_without_scores_claims_nothing(make_field):
    report = ok.make_report(ok.emulate(make_field("lev"), "climatology"))
    assert report.verdict.headline == "Nothing shows how well the surrogate forecasts."
    assert list(report.figures) == ["Column", "Mean"]


def test_the_single_cell_is_the_data_beside_its_forecast(make_field):
    field = make_field("lat")
    field[:, 3] *= 4
    assessment = ok.backtest(field, "climatology")
    data, forecast = ok.plot.cell(assessment).axes[0].lines
    np.testing.assert_allclose(data.get_ydata(), field[:, 3])
    np.testing.assert_allclose(forecast.get_ydata(), assessment.model.predict(field.time)[:, 3])
    lower = assessment.model.interval(field.time)[0][:, 3]
    np.testing.assert_allclose(assessment.analysis["one_cell_lower"], lower)
    assert assessment.analysis["one_cell"].attrs["place"] == "lat 30°"


def with_gaps(make):
    field = make("lev", member=("member", ["a long name of a run", "b"]))
    field[10:15], field[:, 0], field[30:50, 1] = np.nan, np.nan, np.nan
    return field.drop_isel(time=[20, 21, 22])


def across_the_date_line(make):
    places = {"lat": ("site", [10.0, 20, -10]), "lon": ("site", [170.0, -175, 179])}
    return make(site=("site", list("abc"))).assign_coords(places)


@pytest.mark.parametrize(
    ("shape", "forecast", "trend"),
    [
        (
            lambda make: make("lev", "lat", "lon", times=dates("0049", 48, "360_day")),
            "RMSE at the lowest level",
            "Trend at the lowest level",
        ),
        (
            lambda make: make(times=dates("2300", 48, "noleap"), units=""),
            "The series",
            "Trends and their 95 % intervals",
        ),
        (lambda make: xr.full_like(make("lat"), 3), "Mean", "Trend"),
        (with_gaps, "Bias", "Trend"),
        (across_the_date_line, "Bias", "Trend"),
    ],
)
def test_any_field(make_field, shape, forecast, trend):
    field = shape(make_field)
    assert b"<text" in ok.make_report(ok.backtest(field, "climatology")).figures[forecast].svg()
    assert b"<text" in ok.make_report(ok.trends(field)).figures[trend].svg()


@pytest.mark.parametrize(
    ("trend", "headline"),
    [(0.1, "The series rises"), (-0.1, "The series falls"), (0, "No trend stands out")],
)
def test_the_trend_of_one_series(make_field, trend, headline):
    verdict = ok.make_report(ok.trends(make_field(trend=trend))).verdict
    assert verdict.headline.startswith(headline)
    assert "No data are held out" in said(verdict)


def test_a_sweep_whose_fits_all_lose_or_are_refused(make_field):
    table = ok.sweep(make_field(noise=0.001), ["dmd"], [1], [2], [1])
    assert ok.make_report(table).verdict.tone == "poor"
    refused = table[table["method"] != "dmd"]
    assert "nothing to set against" in ok.make_report(refused).verdict.headline


def test_a_fusion_is_judged_on_each_split(make_table):
    validation = ok.validate(make_table(), ["first"], method="linear", splits=["sites", "future"])
    assert "plain kriging" in ok.make_report(validation).verdict.headline
    rows = validation.predictions.query("method != 'kriging'").copy()
    assert ok.make_report(replace(validation, predictions=rows)).verdict.tone == "good"
    rows.loc[(rows["split"] == "future") & (rows["method"] == "linear"), "mean"] += 20
    verdict = ok.make_report(replace(validation, predictions=rows)).verdict
    assert verdict.headline == (
        "On held-out data the fusion does better than the mean of the models for held-out sites, "
        "but worse than the mean of the models for later times."
    )
    assert "For later times, the fusion does worse than the mean of the models, with" in said(
        verdict
    )
    assert "km from a station, a baseline" not in said(verdict)
    rows.loc[(rows["distance_km"] > 100) & (rows["method"] == "linear"), "mean"] += 20
    verdict = ok.make_report(replace(validation, predictions=rows)).verdict
    assert "At 100 to 300" in said(verdict)
    compared = rows.assign(method=rows["method"].cat.rename_categories({"mean": "bnn"}))
    assert "no simpler baseline" in said(
        ok.make_report(replace(validation, predictions=compared)).verdict
    )


@pytest.mark.parametrize(
    ("members", "plan", "words", "figure"),
    [
        ([], {"splits": ["sites"], "folds": 2}, "No time was held out", "Importance"),
        (["first"], {"validate": False}, "The fusion has not been validated", "Observed mean"),
    ],
)
def test_a_fusion_of_one_time(make_table, tmp_path, members, plan, words, figure):
    problem = FusionInput(LabelledTable.of(make_table(months=1, west=165)), members, ["height"])
    fused, validation, found = fit_and_write(problem, FusionPlan("linear", **plan), tmp_path)
    report = of_run(fused, problem.table.rows, validation, found.tables, found.fields, None)
    assert words in said(report.verdict)
    assert b"<text" in report.figures[figure].svg()


def test_a_map_of_a_far_year_is_averaged_by_area(tmp_path, monkeypatch):
    coords = {"time": dates("2300", 3, "proleptic_gregorian"), "lat": [0.0, 60], "lon": [0.0, 9]}
    mean = xr.DataArray(np.ones((3, 2, 2)) * [[10], [40]] + [[[0]], [[3]], [[6]]], coords)
    distance = mean[0].drop_vars("time")
    fields = {
        "mean": mean,
        "sd": mean,
        "extrapolated": 1 * (mean > 30),
        "station_distance": distance,
    }
    xr.Dataset(fields, attrs={"description": "ozone"}).to_netcdf(tmp_path / "fused.nc")
    monkeypatch.setattr(fusion_maps, "_VALUES_AT_ONCE", 8)
    means = fusion_maps.map_means(tmp_path / "fused.nc")
    np.testing.assert_allclose(means["mean"][:, 0], [13, 43])
    np.testing.assert_allclose(means["series"], [20, 23, 26])
    assert fusion_maps.cautions(means)[0].startswith("33")
    assert "from 2300-01-01 to 2300-03-01" in fusion_maps.the_map(means).pictures[0].note


def test_a_report_is_one_call_and_shows_in_a_notebook(tested, tmp_path):
    report = ok.make_report(tested, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == report.html
    assert report._repr_html_().count("<") == 2  # all else is inside the frame


def test_a_caller_adds_cautions_and_a_title_prefix():
    report = ok.Report("fuse", "Maps", "", ok.Verdict("good", "It fits.", [], ["a", "b"]), [])
    amended = report.amended(["c", "b"], "Draft: ", str.upper)
    assert amended.verdict.cautions == ["C", "B", "A"]
    assert "<h1>Draft: Maps</h1>" in amended.html
    assert (report.title, report.verdict.cautions) == ("Maps", ["a", "b"])


def test_a_dark_theme_does_not_reach_the_page(make_field):
    with matplotlib.style.context("dark_background"):
        figure, *_ = ok.make_report(ok.trends(make_field())).figures.values()
    assert figure.axes[0].xaxis.label.get_color() == "black"


def test_a_surrogates_report_does_not_load_the_fusion():
    code = """if True:
        import sys, xarray as xr, ozonekit as ok
        field = xr.DataArray(range(30), {"time": xr.date_range("2000", periods=30, freq="MS")})
        ok.make_report(ok.emulate(1.0 * field, "mean"))
        assert "ozonekit.fusion" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_results_show_in_a_notebook_with_their_names_as_text(make_field, make_table, tested):
    model = ok.emulate(make_field().rename("<script>"), "mean")
    assert "Surrogate of &lt;script&gt;" in model._repr_html_()
    assert "<td>climatology</td>" in tested._repr_html_()
    table = make_table().assign(**{"<script>": np.nan})
    assert "&lt;script&gt;" in ok.fuse(table, ["first"], ["<script>"], "mean")._repr_html_()


@pytest.mark.parametrize("result", [3, pd.DataFrame({"a": [1]}), xr.Dataset()])
def test_other_things_have_no_report(result):
    with pytest.raises(ok.OzonekitError, match="Give "):
        ok.make_report(result)
