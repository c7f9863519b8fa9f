from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import minimize

import ozonekit as ok
from ozonekit.report.choosing import verdict_on
from ozonekit.scenarios.core import verdict

TIMES = ["2019-03-01", "2022-07-01", "2031-01-01"]
THREE = {"latitude": [-15, 0, 15]}


def fit(runs, parameters=THREE):
    return ok.emulate_scenarios(runs, parameters, method="structural")


@pytest.fixture(scope="module")
def grid(made):
    points = list(product([-30, -10, 10, 30], [1, 3, 9]))
    runs = [made.plume(latitude).mean("time") * amount**0.8 for latitude, amount in points]
    return ok.emulate_scenarios(runs, pd.DataFrame(points, columns=["latitude", "amount"]))


def test_at_a_run_it_is_that_run_s_surrogate_and_near_it_nearly_so(made):
    own = ok.emulate(made.runs[1], method="structural")
    assert made.family.at(latitude=-15).predict(TIMES).identical(own.predict(TIMES))
    near = made.family.at(latitude=-15 + 1e-5)
    np.testing.assert_allclose(near.predict(TIMES), own.predict(TIMES), atol=1e-5)
    np.testing.assert_allclose(near.interval(TIMES), own.interval(TIMES), atol=1e-3)


def test_a_scenario_is_a_whole_model(made, tmp_path):
    model = made.family.at(latitude=20)
    np.testing.assert_allclose(model.column(TIMES), ok.column(model.predict(TIMES)), rtol=1e-6)
    assert model.sample(TIMES, 4).shape == (4, 3, 45)
    model.save(tmp_path / "one.nc")
    loaded = ok.load(tmp_path / "one.nc")
    xr.testing.assert_allclose(loaded.interval(TIMES)[0], model.interval(TIMES)[0], rtol=1e-10)
    assert "latitude=20" in loaded.summary()


def test_a_saved_family_is_the_same(made, tmp_path):
    made.family.save(tmp_path / "family.nc")
    loaded = ok.load(tmp_path / "family.nc")
    assert loaded.summary() == made.family.summary()
    pd.testing.assert_frame_equal(loaded.scores, made.family.scores)
    assert loaded.column_and_gradient(4)[0] == pytest.approx(made.family.column_and_gradient(4)[0])
    for one, other in zip(
        *(f.at(latitude=4).interval(TIMES) for f in (loaded, made.family)), strict=True
    ):
        xr.testing.assert_allclose(one, other, rtol=1e-10)


def test_steady_runs_need_no_times(grid, made, tmp_path):
    model = grid.at(latitude=0, amount=2)
    assert model.predict().dims == ("lat",)
    assert model.predict(TIMES)[2].drop_vars("time").identical(model.predict())
    lower, upper = model.column_interval()
    assert float(lower) < float(ok.column(made.plume(0).mean("time") * 2**0.8)) < float(upper)
    lower, upper = grid.at(latitude=10, amount=1).interval()
    assert lower.equals(upper)
    np.testing.assert_allclose(lower, made.plume(10).mean("time"), rtol=1e-12)
    model.save(tmp_path / "steady.nc")
    assert ok.load(tmp_path / "steady.nc").interval()[1].identical(model.interval()[1])


def test_the_optimiser_s_column_is_the_scenario_s(made, grid):
    for latitude in (-30, -8, 21):
        columns = made.family.at(latitude=latitude).column(made.runs[0].time)
        assert made.family.column_and_gradient(latitude)[0] == pytest.approx(columns.values.mean())
        column = grid.at(latitude=latitude, amount=5).column()
        assert grid.column_and_gradient([latitude, 5])[0] == pytest.approx(column.item(), 1e-9)


def test_the_gradient_agrees_with_finite_differences_at_runs_too(grid):
    designs = np.random.default_rng(0).uniform([-29, 1.1], [29, 8.9], (5000, 2))
    designs[0] = 10, 3
    values, gradients = grid.column_and_gradient(designs)
    for index, step in enumerate(1e-5 * np.eye(2)):
        ahead, behind = (grid.column_and_gradient(designs + s)[0] for s in (step, -step))
        np.testing.assert_allclose(gradients[:, index], (ahead - behind) / 2e-5, 1e-5, 1e-8)
    by_name = grid.column_and_gradient({"amount": designs[-1, 1], "latitude": designs[-1, 0]})
    np.testing.assert_allclose(np.hstack(by_name), [values[-1], *gradients[-1]])


def test_scipy_finds_a_least_loss_between_the_runs(made):
    values = [0, 1, 2, 3, 4]
    runs = [made.runs[0].mean("time") * (1 + 0.2 * (value - 1.6) ** 2) for value in values]
    family = ok.emulate_scenarios(runs, {"x": values})

    def loss(design):
        change, gradient = family.column_and_gradient(design)
        return -change, -gradient

    assert minimize(loss, [3.5], jac=True, bounds=family.bounds).x == pytest.approx(1.6, abs=0.1)


def test_outside_the_range_is_refused_unless_asked_for(made, grid):
    for ask in (made.family.at, made.family.column_and_gradient):
        with pytest.raises(ok.OzonekitError, match=r"latitude=35 is outside .* -30 to 30"):
            ask([35])
    with pytest.raises(ok.OzonekitError, match="amount=10 is outside"):
        grid.column_and_gradient([[0, 2], [0, 10]])
    with pytest.raises(ok.OzonekitError, match="zero or more"):
        grid.at(latitude=0, amount=-1, extrapolate=True)
    model, truth = made.family.at(latitude=35, extrapolate=True), made.plume(35)
    assert (model.predict(truth.time) - truth).std() < 0.5 * (made.runs[-1] - truth).std()
    assert "extrapolated" in model.summary()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "each of latitude"),
        ({"latitude": 0, "height": 1}, "Given: latitude, height"),
        ({"latitude": np.nan, "extrapolate": True}, "latitude is nan"),
        ({"latitude": "north"}, "as numbers"),
        ({"latitude": [1, 2]}, "one value"),
    ],
)
def test_bad_requests(made, values, message):
    with pytest.raises(ok.OzonekitError, match=message):
        made.family.at(**values)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ([1, 2, 3], "each name"),
        ({"a": [1, 2]}, "3 runs, but 'a' has 2"),
        ({"a": [1, 2, 1]}, "Runs 1 and 3 both have a=1"),
        ({"a": [1, 2, None]}, "nan for run 3"),
        ({"a": [1, 2, 3], "b": [5, 5, 5]}, "'b' is 5 in every run"),
        ({"a": [1, 2, 3], "b": [2, 4, 6]}, "change together"),
    ],
)
def test_bad_parameters(made, parameters, message):
    with pytest.raises(ok.OzonekitError, match=message):
        fit(made.runs[:3], parameters)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda run: run[:, 1:], r"Run 3 \(latitude=15\).*sizes"),
        (lambda run: run.assign_coords(lat=run.lat + 1), "Run 3.*lat values"),
        (lambda run: run.assign_attrs(units="kg"), "Run 3.*units"),
        (lambda run: run.mean("time"), "Run 3.*no series"),
        (lambda run: run.convert_calendar("noleap"), "Run 3.*noleap"),
        (lambda run: run.assign_coords(time=run.time + pd.Timedelta(days=3653)), "no period"),
        (lambda run: run.resample(time="YS").mean(), "Run 3.*1 times a year.*first run 12"),
        (lambda run: run.to_dataset().assign(other=run), "Run 3.*one variable"),
        (lambda run: run.values, "Run 3.*not a ndarray"),
    ],
)
def test_runs_that_do_not_go_together(made, spoil, message):
    with pytest.raises(ok.OzonekitError, match=message):
        fit([*made.runs[1:3], spoil(made.runs[3])])


def test_a_parameter_may_share_its_name_with_a_dimension_of_stacked_runs(made):
    runs = [run.mean("time") for run in made.runs[1:4]]
    expected = ok.emulate_scenarios(runs, {"lat": [-15, 0, 15]}).at(lat=5).predict()
    stacked = ok.emulate_scenarios(xr.concat(runs, "run"), {"lat": [-15, 0, 15]})
    xr.testing.assert_allclose(stacked.at(lat=5).predict(), expected)
    last = xr.concat(runs, pd.Index([-15, 0, 15], name="latitude")).T
    xr.testing.assert_allclose(ok.emulate_scenarios(last, THREE).at([5]).predict(), expected)


@pytest.mark.filterwarnings("ignore:No run lies between")
def test_a_corner_that_no_runs_surround_is_called_extrapolated(made):
    pattern = made.runs[0].mean("time")
    family = ok.emulate_scenarios(
        [pattern, 2 * pattern, 3 * pattern], {"a": [0, 1, 0], "b": [0, 0, 100]}
    )
    assert "extrapolated" not in family.at(a=0.5, b=50).summary()
    with pytest.warns(ok.OzonekitWarning, match="No runs surround"):
        assert "extrapolated" in family.at(a=0.5, b=55).summary()


def test_in_samples_the_interpolation_s_error_outlasts_a_year(made):
    runs = [made.plume(latitude, 0.001) for latitude in (-30, 0, 15)]
    times = runs[0].time[24:36]
    model = fit(runs, {"latitude": [-30, 0, 15]}).at(latitude=-15)
    errors = model.sample(times, 200) - model.predict(times)
    assert errors.mean("time").std() > 0.8 * errors.std()


def test_two_runs_say_that_nothing_is_tested(made):
    with pytest.warns(ok.OzonekitWarning, match="skill is unknown"):
        family = fit(made.runs[1:4:2], {"latitude": [-15, 15]})
    assert family.scores.empty
    lower, upper = family.at(latitude=0).interval(made.runs[2].time)
    assert ((lower < made.runs[2]) & (made.runs[2] < upper)).mean() > 0.9
    # Untested, the interval is wide on purpose: it spans the two runs, which are not moved.
    assert 1 < (upper - lower).mean() / abs(made.runs[1] - made.runs[3]).mean() < 2


def test_order_scale_and_dates_change_nothing_else(made):
    expected = fit(made.runs[1:4]).at(latitude=5).predict(made.runs[0].time)
    time = xr.date_range("1852", periods=72, freq="MS")
    runs = [1e-9 * run.assign_coords(time=time)[:, ::-1].T for run in made.runs[3:0:-1]]
    predicted = fit(runs, {"lat": [15, 0, -15]}).at(lat=5).predict(time)
    assert predicted.dims == ("lat", "time")
    np.testing.assert_allclose(1e9 * predicted.T[:, ::-1], expected, atol=2e-3)


def test_runs_may_start_and_end_at_different_times(made, tmp_path):
    family = fit([made.runs[1][5:], made.runs[2][:-7], made.runs[3][2:]])
    family.at(latitude=-5).save(tmp_path / "model.nc")
    truth = made.plume(-5)
    assert (ok.load(tmp_path / "model.nc").predict(truth.time) - truth).std() < 0.1 * truth.std()
    assert "share 2020-06-01 to 2025-05-01" in family.summary()


@pytest.mark.filterwarnings("ignore:With a run left out")
def test_missing_cells_stay_missing_and_are_never_zeros(made):
    runs = [(run - 10).copy() for run in made.runs[1:4]]
    runs[0][:, 20] = runs[2][:, :3] = runs[1][0] = runs[1][30:34, 25] = np.nan
    truth = made.plume(-7) - 10
    error = fit(runs).at(latitude=-7).predict(truth.time) - truth
    assert np.flatnonzero(error.isnull().any("time")).tolist() == [0, 1, 2, 20]
    assert abs(error).max() < 0.35


@pytest.mark.filterwarnings("ignore::ozonekit.errors.OzonekitWarning")
@pytest.mark.parametrize("factors", [(0, 0, 0), (1, 1, 1), (-1, 0, 1)])
@pytest.mark.parametrize("cells", [0, slice(None)])
def test_empty_equal_and_one_cell_runs_are_finite(made, factors, cells):
    runs = [factor * made.runs[0][:, cells] for factor in factors]
    family = fit(runs)
    model = family.at(latitude=7.5)
    assert np.isfinite(model.interval(TIMES)).all()
    expected = (runs[1] + runs[2]).mean("time") / 2
    np.testing.assert_allclose(model.predict(runs[0].time).mean("time"), expected, atol=0.01)
    assert family.summary()


def test_runs_as_a_dataset(made):
    runs, values = [run.mean("time") for run in made.runs[1:4]], {"latitude": [-15, 0, 15]}
    expected = ok.emulate_scenarios(runs, values).at(latitude=5).predict()
    stack = xr.concat(runs, pd.Index([0, 1, 2], name="run")).to_dataset()
    for given in (stack, xr.Dataset(dict(zip("abc", runs, strict=True)))):
        np.testing.assert_allclose(ok.emulate_scenarios(given, values).at(5).predict(), expected)


def test_labelled_runs_in_another_order_are_refused(made):
    stack = xr.concat(made.runs[1:4], pd.Index([-15, 0, 15], name="source"))
    with pytest.raises(ok.OzonekitError, match=r"labelled source \[-15, 0, 15\]"):
        ok.emulate_scenarios(stack, {"source": [15, 0, -15]})


@pytest.mark.parametrize(
    ("field", "column", "words"),
    [
        (2.7, 2.7, "worse than linear interpolation"),
        (1.0, 1.0, "no better than linear interpolation"),
        (0.5, 2.7, "better than linear interpolation for the field, but worse than"),
    ],
)
def test_the_verdict_says_it_as_it_is(made, field, column, words):
    rows = [
        ("a", name, rmse, 1, rmse, "DU") for name, rmse in (("field", field), ("column", column))
    ]
    scores = pd.DataFrame(rows, columns=made.family.scores.columns)
    notes, cautions = verdict(scores)
    assert bool(cautions) == ("worse" in words)
    assert (notes + cautions)[-1].startswith(f"With a run left out, it does {words}")
    headline = verdict_on(ok.Family(replace(made.family._core, scores=scores))).headline
    assert headline.startswith(f"The model predicts a left-out run {words}")


@pytest.mark.parametrize("run", [0, 1])
def test_a_bad_value_in_a_run_neither_spoils_nor_flatters_the_scores(made, run):
    runs = [one.copy() for one in made.runs[1:4]]
    clean = fit(runs).scores
    runs[run][0, 20] = -999
    with pytest.warns(ok.OzonekitWarning, match=f"Run {run + 1}: .*-999"):
        scores = fit(runs).scores
    errors = ["rmse", "linear_rmse"]
    np.testing.assert_allclose(scores[errors], clean[errors], rtol=0.05)
