"""Fleets, against answers that are known exactly and against the synthetic stratosphere."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

import ozonekit as ok
from ozonekit.atmosphere.space.levels import standard_height
from ozonekit.synthetic.stratosphere import stratosphere_response

pytestmark = pytest.mark.filterwarnings("ignore:With a run left out", "ignore:Runs? [0-9]")

LAT = np.linspace(-80, 80, 9)
DESIGN = pd.DataFrame(product([16, 19, 22], [0, 60]), columns=["altitude", "latitude"])
CELLS = pd.DataFrame({"altitude": [17, 21.5, 20], "latitude": [10, 50, 33], "amount": [1, 2, 3.0]})
MONTHS = pd.date_range("2000", periods=120, freq="MS")
DELAY = 2.0


def per_unit(altitude, latitude):
    """A plane in both parameters, which any interpolation should give back."""
    return -(20 + altitude + latitude / 20) * (2 + np.sin(np.radians(LAT))) / 100


def steady_run(values):
    return xr.DataArray(values, {"lat": LAT}, name="ozone", attrs={"units": "DU"})


def exact(cells):
    return sum(row.amount * per_unit(row.altitude, row.latitude) for row in cells.itertuples())


def risen(times, year):
    ages = np.asarray(times.year - year + (times.month - 0.5) / 12)
    return -np.expm1(-np.maximum(ages, 0) / DELAY)


def family_in_time(rise):
    runs = [
        (xr.DataArray(rise, {"time": MONTHS}) * steady_run(8 * per_unit(*place)))
        .rename("ozone")
        .assign_attrs(units="DU")
        for place in DESIGN.values
    ]
    return ok.emulate_scenarios(runs, DESIGN.assign(amount=8), "structural")


@pytest.fixture(scope="module")
def steady():
    runs = [steady_run(8 * per_unit(*place)) for place in DESIGN.values]
    return ok.emulate_scenarios(runs, DESIGN.assign(amount=8))


@pytest.fixture(scope="module")
def from_rest():
    return family_in_time(risen(MONTHS, 2000))


def openairclim(scale=1.0, year=2030):
    columns = {
        "lon": ([0.0, 90], "degrees_east"),
        "lat": ([10.0, 50], "degrees_north"),
        "plev": ([90.0, 50], "hPa"),
        "fuel": ([2e9 * scale, 4e9 * scale], "kg"),
        "NOx": ([1e9 * scale, 1e9 * scale], "kg"),
    }
    variables = {name: ("index", v, {"units": unit}) for name, (v, unit) in columns.items()}
    return xr.Dataset(variables, attrs={"Inventory_Year": year})


def test_a_fleet_is_the_sum_of_its_cells(steady):
    before, fleet = CELLS.copy(), steady.fleet(CELLS)
    assert isinstance(fleet, ok.Steady) and isinstance(fleet, ok.Fleet) and fleet.outside == 0
    np.testing.assert_allclose(fleet.predict(), exact(CELLS), rtol=0.005)
    each = sum(steady.at(row).predict() for row in CELLS.values)
    np.testing.assert_allclose(fleet.predict(), each, rtol=1e-6)
    assert not steady.fleet(CELLS.assign(amount=0)).predict().any()
    pd.testing.assert_frame_equal(CELLS, before)


def test_many_small_cells_are_binned_and_keep_their_answer(steady):
    rng, count = np.random.default_rng(0), 30_000
    places = {"altitude": rng.uniform(16, 22, count), "latitude": rng.uniform(0, 60, count)}
    cells = pd.DataFrame({**places, "amount": rng.exponential(2e-4, count)})
    fleet = steady.fleet(cells)
    assert len(fleet._species[0].inventory.cells) <= 4096
    assert fleet.column() == pytest.approx(steady.fleet_column_and_gradient(cells)[0], rel=1e-4)


def test_a_fleet_grows_and_ends_with_the_runs_delay(from_rest):
    years = {2003: 0.5, 2005: 1.0, 2012: 0.0}
    cells = pd.concat([CELLS.assign(year=y, amount=CELLS.amount * a) for y, a in years.items()])
    times, fleet = pd.date_range("2001", "2025", freq="MS"), from_rest.fleet(cells)
    rise = 0.5 * risen(times, 2003) + 0.5 * risen(times, 2005) - risen(times, 2012)
    truth = np.outer(rise, exact(CELLS))
    np.testing.assert_allclose(fleet.predict(times), truth, atol=0.015 * np.abs(truth).max())
    lower, upper = fleet.column_interval(times)
    width = (upper - lower).to_series()
    assert width["2002"].max() == 0 < width["2025"].max() < 0.1 * width["2011"].max()


def test_a_fleet_that_moves_leaves_its_old_place(from_rest):
    cells = CELLS.assign(year=[2000, 2020, 2020])
    field = from_rest.fleet(cells).predict(["2019-12-01", "2045-01-01"])
    np.testing.assert_allclose(field, [exact(CELLS[:1]), exact(CELLS[1:])], rtol=0.02)


@pytest.mark.parametrize("has_times", [False, True])
def test_runs_without_a_spin_up_give_the_steady_answer_and_say_so(steady, has_times):
    family = family_in_time(1 + 0.01 * np.sin(np.arange(120))) if has_times else steady
    with pytest.warns(ok.OzonekitWarning, match="steady answer"):
        fleet = family.fleet(CELLS.assign(year=[2002, 2005, 2005]))
    field = fleet.predict(["2001-12-01", "2004-12-01", "2005-01-01"])
    np.testing.assert_allclose(field, [0 * LAT, exact(CELLS[:1]), exact(CELLS[1:])], rtol=0.02)
    assert "steady answer" in fleet.summary()


def test_a_run_that_is_low_in_january_is_not_taken_to_start_from_rest():
    family = family_in_time(1.1 - np.cos(np.arange(120) * np.pi / 6))
    with pytest.warns(ok.OzonekitWarning, match="steady answer"):
        family.fleet(CELLS.assign(year=2002))


def test_yearly_means_keep_the_delay_beside_a_run_too_quick_to_show_one():
    years, ages = pd.date_range("2000", periods=20, freq="YS"), np.arange(20) + 0.5
    rises = [xr.DataArray(-np.expm1(-ages / delay), {"time": years}) for delay in (0.1, 2, 2)]
    runs = [(rise * steady_run(np.ones(9))).assign_attrs(units="DU") for rise in rises]
    family = ok.emulate_scenarios(runs, {"altitude": [10, 20, 22], "amount": [1] * 3}, "structural")
    fleet = family.fleet({"altitude": 22, "amount": 1, "year": 2005})
    np.testing.assert_allclose(fleet.column(years[5:]), rises[2][:15], atol=0.05)


def test_species_add_and_survive_saving(steady, from_rest, tmp_path):
    first, second = from_rest.fleet(CELLS.assign(year=2004)), steady.fleet(CELLS[:2])
    (first + second).save(tmp_path / "fleet.nc")
    both, loaded = sum([first, second]), ok.load(tmp_path / "fleet.nc")
    np.testing.assert_allclose(both.predict("2006"), first.predict("2006") + second.predict())
    xr.testing.assert_allclose(loaded.predict("2006"), both.predict("2006"))
    xr.testing.assert_allclose(loaded.interval("2006")[0], both.interval("2006")[0])
    assert loaded.summary() == both.summary()
    runs = [steady_run(per_unit(*place))[1:] for place in DESIGN.values]
    with pytest.raises(ok.OzonekitError, match="first species's grid"):
        second + ok.emulate_scenarios(runs, DESIGN.assign(amount=1)).fleet(CELLS[:1])


def test_samples_fill_the_interval(steady):
    fleet = steady.fleet(CELLS)
    (lower, upper), samples = fleet.interval(), fleet.sample(count=2000)
    assert float(((lower < samples) & (samples < upper)).mean()) == pytest.approx(0.9, abs=0.03)


def test_an_openairclim_file_is_read_as_it_is(steady, tmp_path):
    openairclim().to_netcdf(file := tmp_path / "2030.nc")
    heights = standard_height(np.array([90.0, 50]))
    cells = pd.DataFrame({"altitude": heights, "latitude": [10, 50], "amount": [2, 4]})
    with pytest.raises(ok.OzonekitError, match=r"state no unit.*units="):
        steady.fleet(file)
    found = steady.fleet(file, units="Tg").predict()
    np.testing.assert_allclose(found, steady.fleet(cells).predict())
    nitrogen = steady.fleet(file, species="NOx", units="Mt").predict()
    np.testing.assert_allclose(nitrogen, steady.fleet(cells.assign(amount=1)).predict())
    openairclim(2, 2040).to_netcdf(tmp_path / "2040.nc")
    with pytest.warns(ok.OzonekitWarning, match="steady answer"):
        column = steady.fleet(tmp_path, units="Tg").column(["2039", "2040"]).values
    assert column[1] == pytest.approx(2 * column[0])


def test_a_family_keeps_the_unit_of_its_amounts(cli, tmp_path):
    lines = []
    for number, (altitude, latitude) in enumerate(DESIGN.values):
        steady_run(8 * per_unit(altitude, latitude)).to_netcdf(tmp_path / f"{number}.nc")
        lines += ["[[run]]", f"files = '{number}.nc'", "'amount (Gg)' = 8000"]
        lines += [f"altitude = {altitude}", f"latitude = {latitude}"]
    (spec := tmp_path / "runs.toml").write_text("\n".join(lines))
    assert cli("scenarios", spec, "-o", tmp_path / "out", "--no-report").status == 0
    family = ok.load(tmp_path / "out/model.nc")
    assert "amount from 8000 to 8000 Gg" in family.summary()
    in_tg = CELLS.rename(columns={"amount": "amount (Tg)"})
    for cells in (in_tg, CELLS.assign(amount=CELLS.amount * 1000)):
        np.testing.assert_allclose(family.fleet(cells).predict(), exact(CELLS), rtol=0.01)
    with pytest.raises(ok.OzonekitError, match="in Gg, not Tg"):
        family.fleet(in_tg, units="Tg")


def test_the_real_inventory_states_its_share_outside(data):
    design = pd.DataFrame(product([-60, 60], [150, 400, 900]), columns=["emi_lat", "emi_plev"])
    runs = [steady_run(-np.ones(9))] * len(design)
    file = data / "scenarios/aviation_ELK_2019.nc"
    with pytest.warns(ok.OzonekitWarning, match="outside the runs"):
        fleet = ok.emulate_scenarios(runs, design.assign(amount=1e11)).fleet(file)
    rows = xr.load_dataset(file).to_dataframe().astype(float)
    outside = ~(rows.lat.between(-60, 60) & rows.plev.between(150, 900))
    assert fleet.outside == pytest.approx(rows.fuel[outside].sum() / rows.fuel.sum())
    assert fleet.column() == pytest.approx(-rows.fuel.sum() / 1e11, rel=1e-4)


def test_a_part_outside_counts_at_the_edge_and_widens_the_interval(steady):
    with pytest.warns(ok.OzonekitWarning, match="16.7 % .* outside"):
        fleet = steady.fleet(CELLS.assign(altitude=[10, 21.5, 20]))
    edge = steady.fleet(CELLS.assign(altitude=[16, 21.5, 20]))
    np.testing.assert_allclose(fleet.predict(), edge.predict())
    assert fleet.column_interval()[0] < edge.column_interval()[0] - 0.1 * abs(edge.column())


@pytest.mark.parametrize("years", [None, [2001, 2001, 2004]])
def test_the_gradient_matches_finite_differences(from_rest, years):
    cells = CELLS.assign(year=years) if years else CELLS
    column, gradient = from_rest.fleet_column_and_gradient(cells)
    assert column == pytest.approx(
        from_rest.fleet(cells).column(slice(None)).values.mean(), rel=1e-5
    )
    check_gradient(from_rest, cells, gradient)


@pytest.mark.parametrize("delay", [0.01, 1])
def test_the_gradient_holds_for_runs_that_each_have_their_own_weather(delay):
    rng, time = np.random.default_rng(0), pd.date_range("2000", periods=48, freq="MS")
    risen = -np.expm1(-(np.arange(48) + 0.5) / 12 / delay)
    sizes = [size * risen * rng.normal(1, 0.05, 48) for size in (1, 2, 3, 4)]
    coords = {"time": time, "lat": [-45, 45]}
    runs = [xr.DataArray(np.outer(one, [-1, -2]), coords, attrs={"units": "DU"}) for one in sizes]
    family = ok.emulate_scenarios(runs, {"altitude": [16, 18, 20, 22], "amount": [8] * 4})
    assert family._core.blender.shared_weather < 0.9
    cells = pd.DataFrame({"altitude": [16.3, 19.6, 18.2], "amount": [2, 3, 4]})
    cells["year"] = [2000, 2000, 2002]
    check_gradient(family, cells, family.fleet_column_and_gradient(cells)[1])


def check_gradient(family, cells, gradient):
    for row, (number, name) in product(range(len(cells)), enumerate(family.names)):
        step = 1e-4 * (np.arange(len(cells)) == row)
        up, down = (
            family.fleet_column_and_gradient(cells.assign(**{name: cells[name] + own}))[0]
            for own in (step, -step)
        )
        assert gradient[row, number] == pytest.approx((up - down) / 2e-4, rel=1e-4, abs=1e-8)


def test_curvature_follows_the_total_and_not_the_cells():
    design = pd.concat([DESIGN.assign(amount=8), DESIGN[2:3].assign(amount=2)])
    runs = [steady_run(size**0.8 * per_unit(*place)) for *place, size in design.values]
    family = ok.emulate_scenarios(runs, design)
    small = pd.DataFrame({"altitude": 19, "latitude": 0, "amount": np.full(100, 0.08)})
    np.testing.assert_allclose(family.fleet(small).predict(), runs[2], rtol=1e-5)
    check_gradient(family, CELLS, family.fleet_column_and_gradient(CELLS)[1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (CELLS.assign(amount=[1, -2, 3]), "negative: -2 in row 2"),
        (CELLS.assign(amount=CELLS.amount * 1e9), "units seem to differ"),
        (CELLS.rename(columns={"amount": "amount (Gg)"}), "state no unit"),
        (CELLS.rename(columns={"amount": "amount (km)"}), "in the units 'km'"),
        (CELLS.rename(columns={"altitude": "altitude (ft)"}), "is in 'ft'"),
        (CELLS.drop(columns="latitude"), "no column 'latitude'"),
        (CELLS.drop(columns="amount"), "no column 'amount'.*species="),
        (CELLS.assign(altitude=CELLS.altitude * 1000), "outside the runs"),
        (CELLS.assign(altitude=[17, np.nan, 20]), "nan in row 2"),
        (CELLS.assign(latitude=[0, 10, 130]), "no latitude is"),
        (CELLS.assign(year=[0, 1, 2]), "calendar years"),
        (CELLS[:0], "no rows"),
        (3, "no table"),
    ],
)
def test_a_bad_inventory_gets_one_error(steady, given, message):
    for call in (steady.fleet, steady.fleet_column_and_gradient):
        with pytest.raises(ok.OzonekitError, match=message):
            call(given)


def test_the_gradient_has_the_guards_of_at(steady):
    cells = CELLS.assign(altitude=[15, 21.5, 20])
    with pytest.raises(ok.OzonekitError, match="altitude=15 is outside"):
        steady.fleet_column_and_gradient(cells)
    with pytest.warns(ok.OzonekitWarning, match="extrapolated"):
        column = steady.fleet(cells, extrapolate=True).column()
    assert steady.fleet_column_and_gradient(cells, extrapolate=True)[0] == pytest.approx(column)


def test_a_family_without_amounts_is_refused():
    family = ok.emulate_scenarios([steady_run(per_unit(*one)) for one in DESIGN.values], DESIGN)
    with pytest.raises(ok.OzonekitError, match="parameter 'amount'"):
        family.fleet(CELLS)


def test_a_growing_fleet_matches_the_synthetic_stratosphere():
    def run(**source):
        daily = stratosphere_response(2557, latitudes=7, spin_up_days=0, **source)
        return daily.resample(time="MS").mean(keep_attrs=True)

    runs = {"altitude": [19, 21, 23], "amount": [8] * 3}
    family = ok.emulate_scenarios([run(altitude=z) for z in runs["altitude"]], runs, "structural")
    rows = product([20, 22.5], range(2014, 2021))
    cells = pd.DataFrame([(z, 45, (year - 2013) / 2, year) for z, year in rows])
    cells.columns = ["altitude", "latitude", "amount", "year"]
    truth, fleet = run(inventory=cells), family.fleet(cells)
    column, (lower, upper) = ok.column(truth), fleet.interval(truth.time)
    assert abs(fleet.column(truth.time) - column).max() < 0.05 * abs(column).max()
    assert 0.84 < ((lower <= truth) & (truth <= upper)).mean() < 0.995


def test_the_command_gives_the_same_as_python(steady, cli, tmp_path):
    steady.save(model := tmp_path / "model.nc")
    steady.save(other := tmp_path / "other.nc")
    openairclim().to_netcdf(file := tmp_path / "inventory.nc")
    CELLS.to_csv(table := tmp_path / "cells.csv", index=False)
    out, page = tmp_path / "out.nc", tmp_path / "page.html"
    assert cli("predict", model, "--fleet", table, "-o", out, "--report", page).status == 0
    np.testing.assert_allclose(xr.load_dataset(out).ozone, steady.fleet(CELLS).predict())
    assert "A further run at" in page.read_text()

    species = "--units", "Tg", "--species", "fuel", "--species", f"NOx={other}"
    assert cli("predict", model, "--fleet", file, *species, "-o", out).status == 0
    both = sum(steady.fleet(file, species=name, units="Tg") for name in ("fuel", "NOx"))
    np.testing.assert_allclose(xr.load_dataset(out).ozone, both.predict())
    assert cli("predict", model, "--fleet", file, "-o", file).status == 2
    CELLS.assign(altitude=5).to_csv(table, index=False)
    refused = cli("predict", model, "--fleet", table, "-o", out)
    assert refused.status == 2 and "--extrapolate" in refused.err


def test_the_report_shows_the_years_and_the_sensitivity(from_rest):
    fleet = from_rest.fleet(CELLS.assign(year=[2003, 2003, 2008], amount=[4, 4, 0]))
    report = ok.make_report(fleet)
    assert {"The column through the years", "Sensitivity"} <= set(report.figures)
    assert report.verdict.headline.endswith("at its peak, in 2007.")


def test_the_column_levels_off_at_the_equator():
    def plume(latitude):
        shape = np.exp(-(((LAT - latitude) / 40) ** 2))
        return steady_run(-shape / ok.column(steady_run(shape)).item() * size(latitude))

    def size(latitude):
        return 1 + np.cos(np.radians(2.5 * latitude))

    def error(name):
        family = ok.emulate_scenarios(map(plume, values), {name: values, "amount": [1] * 4})
        return abs(family.fleet({name: 10, "amount": 1}).column() + size(10))

    values = [0, 24, 48, 72]
    assert error("latitude") < 0.9 * error("place")  # the curve is only partly trusted


def test_runs_in_one_weather_keep_what_their_surrogates_miss():
    rng, times = np.random.default_rng(0), MONTHS[:36]
    weather = xr.DataArray(rng.normal(size=(36, 9)), {"time": times, "lat": LAT})
    runs = [((3 + weather) * -z).assign_attrs(units="DU") for z in (16, 19, 22)]
    family = ok.emulate_scenarios(runs, {"altitude": [16, 19, 22], "amount": [1] * 3})
    fleet = family.fleet({"altitude": [17, 21], "amount": [0.5, 0.5]})
    np.testing.assert_allclose(fleet.predict(times), runs[1], atol=0.1)
    assert "only two values" not in fleet.summary()


def test_two_values_of_a_parameter_widen_the_interval(steady):
    assert "only two values of latitude" in steady.fleet(CELLS).summary()


def test_sources_are_blended_by_their_distance_from_the_equator(tmp_path):
    def source(altitude, latitude):
        size = (altitude - 14) ** 1.5 * np.exp(-np.hypot(latitude, 20) / 40)
        return -size * (1 + 0.3 * np.tanh(latitude / 12) * LAT / 80)

    design = pd.DataFrame(product([16, 19, 22], [0, 30, 60]), columns=["altitude", "latitude"])
    runs = [steady_run(source(*place)) for place in design.values]
    ok.emulate_scenarios(runs, design.assign(amount=1)).save(tmp_path / "family.nc")
    family, cells = ok.load(tmp_path / "family.nc"), CELLS.assign(amount=CELLS.amount / 6)
    truth = sum(row.amount * source(row.altitude, row.latitude) for row in cells.itertuples())
    linear = RegularGridInterpolator(([16, 19, 22], [0, 30, 60]), np.reshape(runs, (3, 3, -1)))
    missed = cells.amount.values @ linear(cells.values[:, :2]) - truth
    assert np.linalg.norm(family.fleet(cells).predict() - truth) < 0.5 * np.linalg.norm(missed)
    column, gradient = family.fleet_column_and_gradient(cells)
    ahead, _ = family.fleet_column_and_gradient(cells.assign(latitude=cells.latitude + 1e-5))
    assert gradient[:, 1].sum() == pytest.approx((ahead - column) / 1e-5, rel=1e-3)


def test_the_columns_interval_follows_the_roughness_that_left_out_runs_show():
    design = pd.DataFrame(product([16, 19, 22], [0, 30, 60]), columns=["altitude", "latitude"])
    places = np.random.default_rng(0).uniform([16, 0], [22, 60], (10, 2))

    def judged(by_altitude):
        def source(altitude, latitude):
            size = by_altitude(altitude) * np.exp(-np.hypot(latitude, 20) / 60)
            return steady_run(-size * (1 + 0.3 * np.tanh(latitude / 12) * LAT / 80))

        runs = [source(*place) for place in design.values]
        family = ok.emulate_scenarios(runs, design.assign(amount=1))
        assert "smooth in the source's place" in family.summary()
        for z, lat in places:
            cell = {"altitude": z, "latitude": lat, "amount": 1}
            truth, (lower, upper) = ok.column(source(z, lat)), family.fleet(cell).column_interval()
            np.testing.assert_allclose(family.at(cell).column_interval(), [lower, upper], 1e-5)
            yield float(lower < truth < upper), float((lower - upper) / truth)

    smooth = np.mean([*judged(lambda z: np.exp(z / 5))], axis=0)
    stepped = np.mean([*judged(lambda z: 1.4 + np.tanh((z - 18.5) / 2))], axis=0)
    assert min(smooth[0], stepped[0]) > 0.84
    assert smooth[1] < 0.6 * stepped[1]


def test_a_family_that_is_all_but_exact_ties_with_linear_interpolation(from_rest):
    assert (from_rest.scores["rmse"] > from_rest.scores["linear_rmse"]).all()
    assert (from_rest.scores["ratio"] == 1).all()
    assert "1.00 for the field" in from_rest.summary() and "worse" not in from_rest.summary()
    assert ok.make_report(from_rest).verdict.tone != "poor"


@pytest.mark.filterwarnings("ignore::ozonekit.errors.OzonekitWarning")
def test_the_doubt_after_an_end_lasts_if_no_run_is_calm():
    def rise(times, year):
        ages = np.maximum(times.year - year + (times.month - 0.5) / 12, 0).to_numpy()
        return 1 - (2.4 * np.exp(-ages / 2.4) - 0.4 * np.exp(-ages / 0.4)) / 2

    cells = pd.concat([CELLS.assign(year=2000), CELLS.assign(year=2002, amount=0)])
    weather = 1 + 0.08 * np.sin(np.arange(120) / 7)
    fleet = family_in_time(rise(MONTHS, 2000) * weather).fleet(cells)
    lower, upper = fleet.column_interval(MONTHS)
    width = (upper - lower).to_series()
    assert width["2009"].mean() > 0.35 * width["2003"].mean()


def test_a_fleet_that_ends_after_a_slow_start_has_no_jump():
    def rise(times, year):
        ages = np.maximum(times.year - year + (times.month - 0.5) / 12, 0).to_numpy()
        return 1 - (1 + ages) * np.exp(-ages)

    weather = 1 + 0.08 * np.sin(np.arange(120) / 4.4)
    cells = pd.concat([CELLS.assign(year=2012), CELLS.assign(year=2030, amount=0)])
    fleet = family_in_time(rise(MONTHS, 2000) * weather).fleet(cells)
    times = pd.date_range("2029", "2031", freq="MS")
    truth = np.outer(rise(times, 2012) - rise(times, 2030), exact(CELLS))
    np.testing.assert_allclose(fleet.predict(times), truth, atol=0.035 * np.abs(truth).max())


def test_a_real_inventory_asks_for_the_unit_of_runs_that_state_none(data, steady, cli, tmp_path):
    file = data / "scenarios/aviation_ELK_2019.nc"
    with pytest.raises(ok.OzonekitError, match=r"'fuel' is in kg.*state no unit.*units='Tg'"):
        steady.fleet(file)
    steady.save(model := tmp_path / "model.nc")
    refused = cli("predict", model, "--fleet", file, "-o", tmp_path / "out.nc")
    assert refused.status != 0 and "--units" in refused.err


@pytest.mark.filterwarnings("ignore::ozonekit.errors.OzonekitWarning")
def test_a_fleet_far_beyond_the_runs_ends_and_its_interval_lingers():
    """Ozone here recovers with a lifetime of under two years, so nothing is left after twelve."""
    design = pd.DataFrame({"altitude": [20, 22], "amount": 8})
    runs = [
        stratosphere_response(2922, 0, altitude, 30, latitudes=8, spin_up_days=0)
        for altitude in design["altitude"]
    ]
    family = ok.emulate_scenarios([run.resample(time="MS").mean() for run in runs], design)
    fleet = family.fleet({"year": [2030, 2050], "altitude": [21, 21], "amount": [8, 0]})
    column = fleet.column(slice("2049", "2062"), yearly=True)
    assert abs(column[-1] / column[0]) < 0.01
    lower, upper = fleet.column_interval(slice("2049", "2051"), yearly=True)
    assert (upper - lower)[-1] > 0.8 * (upper - lower)[0]


@pytest.mark.filterwarnings("ignore::ozonekit.errors.OzonekitWarning")
def test_the_columns_interval_is_sharp_after_a_fleet_ends(tmp_path):
    def run(**source):
        daily = stratosphere_response(2922, latitudes=10, spin_up_days=0, **source)
        return daily.resample(time="MS").mean(keep_attrs=True)

    design = pd.DataFrame(product([18, 20, 22], [0, 30, 60]), columns=["altitude", "latitude"])
    runs = [run(**row) for row in design.to_dict("records")]
    family = ok.emulate_scenarios(runs, design.assign(amount=8), "structural")
    cells = pd.DataFrame({"altitude": [19, 21], "latitude": [20, 40], "amount": 4.0, "year": 2014})
    cells = pd.concat([cells, cells.assign(year=2018, amount=0)])
    truth = ok.column(run(inventory=cells))
    family.fleet(cells).save(tmp_path / "fleet.nc")
    lower, upper = ok.load(tmp_path / "fleet.nc").column_interval(truth.time)
    assert ((lower <= truth) & (truth <= upper)).mean() > 0.84
    assert (upper - lower).mean() < 0.15 * abs(truth).max()
