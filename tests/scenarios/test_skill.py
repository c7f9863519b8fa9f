from itertools import product

import numpy as np
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.scenarios.interpolation.validation import overall_ratio
from ozonekit.scenarios.runs import Period, regular_fit
from ozonekit.synthetic.stratosphere import stratosphere_response

quiet = pytest.mark.filterwarnings("ignore::ozonekit.errors.OzonekitWarning")


@pytest.mark.parametrize(
    ("name", "values"), [("altitude", [14, 16, 18, 20, 22]), ("latitude", [-60, -30, 0, 30, 60])]
)
def test_the_synthetic_stratosphere(name, values):
    small = {"days": 730, "latitudes": 13, "spin_up_days": 730}
    runs = [stratosphere_response(**{name: value}, **small)[::10, 8:40] for value in values]
    scores = ok.emulate_scenarios(runs, {name: values}, method="structural").scores
    assert scores["left_out"].unique().tolist() == [f"{name}={value}" for value in values[1:-1]]
    assert overall_ratio(scores, "field") < 0.8
    assert overall_ratio(scores, "column") < 0.8


def test_the_scores_are_those_of_a_family_that_never_saw_the_run(made):
    runs = [run.mean("time").drop_attrs().rename(lat="x") for run in made.runs]
    values = [-30, -15, 0, 15, 30]
    scores = ok.emulate_scenarios(runs, {"p": values}).scores
    expected = [made.share_of_linear(runs, values, left_out) for left_out in (1, 2, 3)]
    np.testing.assert_allclose(scores["ratio"], expected, rtol=1e-4)
    assert max(expected) < 0.5


def test_a_plume_is_moved_and_not_smeared(made):
    truth = made.plume(7.5)
    predicted = made.family.at(latitude=7.5).predict(truth.time)
    linear = (made.runs[2] + made.runs[3]) / 2
    assert (predicted - truth).std() < 0.25 * (linear - truth).std()
    assert "moves the patterns by +0." in made.family.summary()


def test_weather_that_runs_do_not_share_is_left_to_the_interval(made):
    latitudes = [-30, -15, 0, 15, 30]
    runs = [made.plume(latitude, 0.4, 120) for latitude in latitudes]
    family = ok.emulate_scenarios(runs, {"latitude": latitudes}, method="structural", rank=45)
    for latitude in (4, -22):
        model, truth = family.at(latitude=latitude), made.plume(latitude, 0.4, 120)
        assert (model.predict(truth.time) - truth).std() < 1.1 * 0.4  # linear gives 1.22 or more
        lower, upper = model.interval(truth.time)
        assert 0.85 < ((lower < truth) & (truth < upper)).mean() < 0.96


def test_weather_in_a_short_record_does_not_pass_for_seasons(made):
    seasons = made.plume(0, months=42)
    weather = 0.3 * np.random.default_rng(0).standard_normal(seasons.shape)
    model = ok.emulate(seasons + weather, method="mean")
    period, exact = Period.of([model._core]), (seasons + weather).values
    terms = period.regular_terms[0]
    plain = terms @ np.linalg.lstsq(terms, exact)[0]
    shrunk = terms @ regular_fit(terms, exact, np.eye(45))[0]
    assert (shrunk - seasons).std() < 0.6 * (plain - seasons).std()
    np.testing.assert_allclose(shrunk.mean(axis=0), exact.mean(axis=0), atol=1e-9)


def test_the_interval_covers_new_runs_and_narrows_towards_a_known_one(made):
    widths = []
    for latitude in (0.1, 7, -23):
        truth = made.plume(latitude + 360, 0.03) - made.plume(latitude + 360) + made.plume(latitude)
        lower, upper = made.family.at(latitude=latitude).interval(truth.time)
        widths.append(float((upper - lower).mean()))
        assert 0.86 < ((lower < truth) & (truth < upper)).mean() < 0.96
    assert widths[0] < 0.8 * widths[1]


@quiet
@pytest.mark.parametrize("amounts", [[1, 30], [0, 30], [0, 10, 30], [1, 2, 30]])
def test_a_response_in_proportion_to_an_amount_is_exact(made, amounts):
    pattern = made.runs[0].mean("time")
    family = ok.emulate_scenarios([amount * pattern for amount in amounts], {"amount": amounts})
    np.testing.assert_allclose(family.at(amount=17).predict(), 17 * pattern, rtol=1e-3)


@quiet
@pytest.mark.parametrize(
    "points",
    [
        list(product([-30, 0, 30], [1, 10])),
        [(-30, 4), (-15, 4), (0, 4), (15, 4), (30, 4), (0, 1), (0, 10)],
        [(-30, 2), (-21, 9), (-9, 1), (0, 5), (12, 10), (19, 3), (30, 6)],
    ],
    ids=["grid", "one at a time", "scattered"],
)
def test_two_parameters(made, points):
    def run(latitude, amount):
        return amount * made.plume(latitude).mean("time")

    latitudes, amounts = zip(*points, strict=True)
    runs = [run(*point) for point in points]
    family = ok.emulate_scenarios(runs, {"latitude": latitudes, "amount": amounts})
    truth = run(8, 7)
    assert (family.at(amount=7, latitude=8).predict() - truth).std() < 0.2 * truth.std()


@quiet
def test_a_source_that_moves_in_longitude_crosses_the_date_line():
    lon = np.arange(-180.0, 180, 10)

    def run(centre):
        return xr.DataArray(np.exp(20 * (np.cos(np.radians(lon - centre)) - 1)), {"lon": lon})

    family = ok.emulate_scenarios([run(130), run(165), run(215)], {"east": [130, 165, 215]})
    np.testing.assert_allclose(family.at(east=185).predict(), run(185), atol=0.05)


@quiet
@pytest.mark.parametrize("variable", ["zonal_O3", "col_O3"])
def test_real_runs_at_three_altitudes(made, data, variable):
    runs = xr.load_dataset(data / "scenarios/geoschem_nox_3_altitudes.nc")[variable]
    baseline = xr.load_dataset(data / "scenarios/geoschem_nox_baseline.nc")[variable]
    assert made.share_of_linear(list(runs - baseline), [9, 15, 21], 1) < 0.8
    assert made.share_of_linear(list(runs), [9, 15, 21], 1) < 1 + 1e-6


def test_real_runs_at_eight_latitudes(data):
    runs = xr.load_dataset(data / "scenarios/openairclim_o3_response.nc")["O3"].sel(emi_plev=100)
    family = ok.emulate_scenarios(
        runs[:, ::2].sel(plev=slice(20, None, 2)), {"emi_lat": runs.emi_lat}
    )
    assert overall_ratio(family.scores, "column") <= 1.02
    assert overall_ratio(family.scores, "field") < 0.8
    assert "emi_lat" not in family.at(emi_lat=40).predict().coords


@quiet
def test_a_pressure_goes_by_its_logarithm(made):
    def run(pressure):
        return made.runs[0].mean("time") * np.log(pressure / 90)

    family = ok.emulate_scenarios([run(50), run(200)], {"plev": [50, 200]})
    np.testing.assert_allclose(family.at(plev=100).predict(), run(100), rtol=1e-6)
    slope = ok.column(made.runs[0].mean("time")).item() / 100
    assert family.column_and_gradient(100)[1] == pytest.approx([slope])
    with pytest.raises(ok.OzonekitError, match="above zero"):
        family.at(plev=0, extrapolate=True)


@pytest.mark.filterwarnings("ignore:.*but worse than linear interpolation for the column")
@pytest.mark.parametrize("where", [{"emi_plev": 926}, {"emi_lat": 65}])
def test_the_field_of_erratic_real_runs_is_no_worse_than_linear(data, where):
    runs = xr.load_dataset(data / "scenarios/openairclim_o3_response.nc")["O3"].sel(where)
    runs, name = runs[:, ::3].sel(plev=slice(20, None, 3)), runs.dims[0]
    scores = ok.emulate_scenarios(runs, {name: runs[name]}).scores
    assert overall_ratio(scores, "field") <= 1.02


def share_of_linear_between(runs, values, kept, name="p"):
    """For the field and the column, at the runs that lie between those `kept`."""
    family = ok.emulate_scenarios([runs[n] for n in kept], {name: values[kept]})
    errors = []
    for n in sorted(set(range(kept[0], kept[-1])) - set(kept)):
        weights = [np.interp(values[n], values[kept], row) for row in np.eye(len(kept))]
        linear = np.tensordot(weights, [runs[one] for one in kept], 1)
        missed = np.array([family.at([values[n]]).predict(), linear]) - runs[n].values
        columns = [ok.column(runs[n].copy(data=one)) for one in missed]
        errors.append([np.linalg.norm(missed.reshape(2, -1), axis=1), columns])
    return np.divide(*np.linalg.norm(errors, axis=0).T)


@quiet
@pytest.mark.parametrize(
    ("latitude", "kept"), [(65, [4, 6]), (-15, [1, 4, 5]), (-25, [1, 4, 5, 6])]
)
def test_a_few_erratic_real_runs_are_interpolated_linearly(data, latitude, kept):
    runs = xr.load_dataset(data / "scenarios/openairclim_o3_response.nc")["O3"]
    runs = runs.sel(emi_lat=latitude).astype(float).fillna(0)
    assert share_of_linear_between(runs, np.log(runs.emi_plev.values), kept).max() <= 1.02


def test_three_runs_on_a_gentle_curve_are_given_that_curve():
    small, altitudes = {"days": 365, "latitudes": 7, "spin_up_days": 730}, np.arange(16.0, 21)
    runs = [stratosphere_response(altitude=z, latitude=0, **small) for z in altitudes]
    runs = [run.mean("time", keep_attrs=True) for run in runs]
    assert share_of_linear_between(runs, altitudes, [0, 2, 4]).max() < 0.8


@quiet
@pytest.mark.parametrize(
    ("level", "kept"), [(100, [1, 2, 5, 6, 7]), (218, [1, 2, 5, 6]), (426, [0, 1, 3, 4, 5, 6])]
)
def test_erratic_real_runs_that_win_their_trials_by_luck_stay_linear(data, level, kept):
    runs = xr.load_dataset(data / "scenarios/openairclim_o3_response.nc")["O3"]
    runs = runs.sel(emi_plev=level).astype(float).fillna(0)
    assert share_of_linear_between(runs, runs.emi_lat.values, kept, "emi_lat").max() <= 1.02


@quiet
@pytest.mark.parametrize(
    ("level", "left_out"), [(100, 3), (426, 6)], ids=["a level column", "a tiny run"]
)
def test_a_column_that_loses_its_trials_is_linear_and_spares_the_field(data, level, left_out):
    runs = xr.load_dataset(data / "scenarios/openairclim_o3_response.nc")["O3"]
    runs = runs.sel(emi_plev=level).astype(float).fillna(0)
    kept = [n for n in range(8) if n != left_out]
    field, column = share_of_linear_between(runs, runs.emi_lat.values, kept, "emi_lat")
    assert field <= 1.02
    assert column == pytest.approx(1, abs=0.02)


@quiet  # by steps, linear interpolation is exact between altitudes
@pytest.mark.parametrize(
    "size",
    [lambda z: z - 15, lambda z: np.exp(z / 3), lambda z: np.exp(-z / 3)],
    ids=["by steps", "by factors", "falling"],
)
def test_sources_grow_with_altitude_as_their_runs_show(made, size):
    pattern, places = made.runs[0].mean("time"), list(product([16, 18, 20, 22], [0, 30, 60]))
    runs = [pattern * size(z) * np.exp(-np.hypot(lat, 14) / 40) for z, lat in places]
    altitudes, latitudes = zip(*places, strict=True)
    design = {"altitude": altitudes, "latitude": latitudes, "amount": [1] * 12}
    family = ok.emulate_scenarios(runs, design)
    for altitude in (17, 21):
        truth = runs[1] * size(altitude) / size(16)
        np.testing.assert_allclose(family.at([altitude, 30, 1]).predict(), truth, rtol=0.005)


@quiet
def test_real_sources_that_only_tie_in_their_trials_stay_linear(data):
    runs = xr.load_dataset(data / "scenarios/openairclim_o3_response.nc")["O3"].astype(float)
    kept = runs[:2, [0, 4, 5]].fillna(0)
    design = kept[:, :, 0, 0].to_dataframe().reset_index()[["emi_lat", "emi_plev"]]
    family = ok.emulate_scenarios(kept, design.assign(amount=1))
    halfway = family.at(emi_lat=-65, emi_plev=np.sqrt(100 * 523), amount=1).predict()
    linear = kept[0, :2].mean("emi_plev")
    assert np.linalg.norm(halfway - linear) < 0.01 * np.linalg.norm(linear)
