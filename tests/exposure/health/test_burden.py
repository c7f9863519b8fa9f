import numpy as np
import pandas as pd
import pyogrio
import pytest
import xarray as xr
from scipy.stats import norm

import ozonekit as ok
from ozonekit.synthetic.world import World

OZONE = np.array([[20.0, 40], [50, 60]])
PEOPLE = np.array([[1e6, 2e6], [3e6, 4e6]])
RATES = {"south": 0.001, "north": 0.002}
OWN = {"rr": 1.1, "lower": 1.1, "upper": 1.1, "per": 10, "units": "ppb", "threshold": 30}
OWN |= {"metric": "annual_mda8"}


@pytest.fixture(scope="module")
def mda8():
    world = World("tiny")
    return ok.fuse(world.table(), world.members, method="linear", quantity="mda8", units="ppb")


@pytest.fixture
def people():
    return xr.DataArray(PEOPLE, {"lat": [15.0, 45], "lon": [15.0, 45]}, name="people")


@pytest.fixture
def run(mda8, people, boxes, make_map):
    def run(field=None, rates=RATES, risk="turner2016", regions=None, **options):
        regions = regions or boxes(south=(0, 0, 60, 30), north=(0, 30, 60, 60))
        field = make_map(OZONE) if field is None else field
        return ok.burden(field, regions, people, rates, risk, **{"model": mda8} | options)

    return run


def by_hand(ozone, rr=1.12, threshold=26.7):
    fraction = 1 - rr ** -(np.maximum(ozone - threshold, 0) / 10)
    return (fraction * PEOPLE).sum(axis=1) * [0.001, 0.002]


def test_four_cells_agree_with_the_hand(run):
    result = run()
    assert result.table["deaths"][0] == pytest.approx(0.001 * 2e6 * (1 - 1.12**-1.33))
    assert result.table["deaths"].tolist() == pytest.approx(by_hand(OZONE))
    assert result.table["fraction"].tolist() == pytest.approx(by_hand(OZONE) / [3e3, 14e3])
    assert result.totals["deaths"].item() == pytest.approx(by_hand(OZONE).sum())


def test_a_total_counts_people_in_overlapping_regions_once(run, boxes):
    regions = boxes(whole=(0, 0, 60, 60), south=(0, 0, 60, 30), north=(0, 30, 60, 60))
    south, north = by_hand(OZONE)
    nested = run(rates=RATES | {"whole": 0.004}, regions=regions)
    assert nested.table["deaths"].tolist() == pytest.approx([4 * south + 2 * north, south, north])
    assert nested.totals["deaths"].item() == pytest.approx(south + north)
    assert nested.totals["deaths_upper"].item() == pytest.approx(
        run().totals["deaths_upper"].item()
    )
    with pytest.warns(ok.OzonekitWarning, match="no death rate"):
        partly = run(rates={"whole": 0.004, "south": 0.001}, regions=regions)
    assert partly.totals["deaths"].item() == pytest.approx(south + 2 * north)


def test_peak_season_risks_take_that_season_in_their_own_units(run, make_map):
    summer = np.isin(np.arange(12), range(3, 9))[:, None, None]
    field = make_map(OZONE * np.where(summer, 1, 0.5))
    who, gbd = (run(field, risk=name).table["deaths"].tolist() for name in ("WHO", "gbd2021"))
    assert who == pytest.approx(by_hand(OZONE * 1.9957, 1.01, 60), rel=1e-3)
    assert gbd == pytest.approx(by_hand(OZONE, 1.074, 32.4))


def test_the_interval_holds_the_risk_and_the_map(run, make_map):
    of_risk = run(make_map(OZONE, sd=1e-4), level=0.95).table
    assert of_risk["deaths_lower"].tolist() == pytest.approx(by_hand(OZONE, 1.08), rel=0.02)
    assert of_risk["deaths_upper"].tolist() == pytest.approx(by_hand(OZONE, 1.16), rel=0.02)
    assert of_risk["deaths_risk_share"].tolist() == pytest.approx([1, 1])
    both = run(make_map(OZONE, sd=8), level=0.95).table
    assert (both["deaths_upper"] > of_risk["deaths_upper"]).all()
    assert both["deaths_map_share"].between(0.05, 0.95).all()
    assert run(risk=OWN).table["deaths_map_share"].tolist() == pytest.approx([1, 1])


def test_an_uncertain_threshold_is_drawn(run, make_map):
    table = run(make_map(OZONE, sd=1e-4), risk=OWN | {"threshold": (25, 35)}).table
    for column, threshold in (("deaths", 30), ("deaths_lower", 34.5), ("deaths_upper", 25.5)):
        assert table[column].tolist() == pytest.approx(by_hand(OZONE, 1.1, threshold), rel=0.01)


def test_deaths_avoided_share_the_errors_of_both_maps(run, make_map):
    base = make_map(OZONE)
    same = run(base, reference=base).table
    assert (same[["avoided", "avoided_lower", "avoided_upper"]] == 0).all(axis=None)
    cut = run(0.9 * base, reference=base).table
    assert cut["avoided"].tolist() == pytest.approx(by_hand(OZONE) - by_hand(0.9 * OZONE))
    assert (cut["avoided_lower"] > 0.5 * cut["avoided"]).all()
    with pytest.raises(ok.OzonekitError, match="cannot be paired"):
        run(base, reference=make_map(OZONE, start="2001"))


@pytest.mark.parametrize("spread", [0, 2])
def test_the_sources_disagreement_about_a_change_is_drawn(run, make_map, spread):
    base = make_map(OZONE, sd=0.1)
    cut = make_map(0.9 * OZONE, sd=np.hypot(0.09, spread))
    cut = cut.assign(change=-0.1 * base["mean"], change_sd=np.hypot(0.1 * base["sd"], spread))
    north = run(cut, reference=base, risk=OWN).table.iloc[1]
    for column, z in (("avoided_lower", norm.ppf(0.95)), ("avoided_upper", norm.ppf(0.05))):
        expected = by_hand(OZONE, 1.1, 30) - by_hand(0.9 * OZONE + z * spread, 1.1, 30)
        assert north[column] == pytest.approx(expected[1], abs=10)


def test_a_cut_by_half_shares_the_errors_of_its_reference(run, make_map):
    """At that cut alone, a map's `sd` and `change_sd` are equal whatever their cause."""

    def width(kept):
        base = make_map(2 * OZONE, sd=4.0)
        cut = (kept * base).assign(change=(kept - 1) * base["mean"], change_sd=(1 - kept) * base.sd)
        north = run(cut, reference=base, risk=OWN).table.iloc[1]
        return north["avoided_upper"] - north["avoided_lower"]

    assert width(0.5) == pytest.approx((width(0.49) + width(0.51)) / 2, rel=0.01)


def test_a_cut_by_half_needs_its_reference(run, make_map):
    base = make_map(2 * OZONE, sd=4.0)
    cut = (base / 2).assign(change=-base["mean"] / 2, change_sd=base["sd"] / 2)
    with pytest.raises(ok.OzonekitError, match=r"halves the ozone.*reference="):
        run(cut, risk=OWN)


def test_a_risk_is_refused_on_another_metric(run, fused, make_map):
    with pytest.raises(ok.OzonekitError, match="only for its own metric"):
        run(model=fused)
    with pytest.raises(ok.OzonekitError, match="over all 24 hours, and the map holds"):
        run(risk=OWN | {"metric": "annual_mean"})
    with pytest.raises(ok.OzonekitError, match="no whole year"):
        run(make_map(OZONE, months=6))


@pytest.mark.parametrize(
    "risk", ["jerrett", "none.toml", {"rr": 1.1}, OWN | {"lower": 1.2}, OWN | {"units": "K"}, 3]
)
def test_what_is_no_risk_is_refused(run, risk):
    with pytest.raises(ok.OzonekitError, match="risk"):
        run(risk=risk)


def test_rates_per_100_000_must_be_called_so(run):
    rates = pd.DataFrame({"region": ["south", "north"], "rate": [100, 200]})
    with pytest.raises(ok.OzonekitError, match=r"2 of the 2 rates.*mortality_per=100000"):
        run(rates=rates)
    named = rates.rename(columns={"rate": "Rate (per 100,000)"})
    for result in (run(rates=rates, mortality_per=1e5), run(rates=named)):
        assert result.table["deaths"].tolist() == pytest.approx(by_hand(OZONE))
    with pytest.raises(ok.OzonekitError, match="too low"):
        run(mortality_per=1e5)


def test_unknown_regions_and_missing_rates_are_counted(run):
    with pytest.warns(ok.OzonekitWarning) as caught:
        result = run(rates={"South": 0.001, "Atlantis": 0.1})
    assert "unknown regions, 1 in all" in str(caught[0].message)
    assert "1 of the 2 rows" in str(caught[1].message)
    assert result.table["deaths"].isna().tolist() == [False, True]
    assert result.totals["deaths"].item() == pytest.approx(by_hand(OZONE)[0])
    with pytest.raises(ok.OzonekitError, match="None of the 1 rates"):
        run(rates={"Atlantis": 0.1})
    with pytest.raises(ok.OzonekitError, match="several rates"):
        run(rates=pd.DataFrame({"region": "south", "rate": [0.001, 0.002]}))


def test_rates_go_by_year_and_by_codes_without_their_zeros(run, boxes, make_map):
    rates = pd.DataFrame({"fips": 8001, "year": [2001, 2000], "rate": [0.002, 0.001]})
    regions = boxes(**{"Adams (08001)": (0, 0, 60, 30)})
    deaths = run(make_map(OZONE, months=24), rates, regions=regions).table["deaths"]
    assert deaths.tolist() == pytest.approx(by_hand(OZONE)[0] * np.array([1, 2]))


@pytest.mark.filterwarnings("ignore:The map or the population covers only part")
def test_the_command_gives_the_same_and_a_report(mda8, make_map, people, cli, tmp_path):
    names = ("fused.nc", "cut.nc", "people.nc", "rates.csv", "risk.toml", "out")
    base, cut, grid, rates, risk, out = (tmp_path / name for name in names)
    mda8.save(tmp_path / "model.nc")
    make_map(OZONE).to_netcdf(base)
    make_map(0.9 * OZONE).to_netcdf(cut)
    people.to_netcdf(grid)
    rates.write_text("region,rate\nEGY,50\nPoland,40\n")
    risk.write_text("\n".join(f"{key} = {value!r}" for key, value in OWN.items()))
    regions = ["Egypt", "Poland"]
    inputs = ["--population", grid, "--mortality", rates, "--risk", risk, "--regions", *regions]
    inputs += ["--report", "--geopackage"]
    cli("burden", cut, *inputs, "--reference", tmp_path, "--mortality-per", 100000, "-o", out)
    expected = ok.burden(cut, regions, grid, rates, OWN, reference=base, mortality_per=1e5).table
    found, columns = pd.read_csv(out / "burden.csv"), ["deaths", "avoided", "avoided_lower"]
    np.testing.assert_allclose(found[columns], expected[columns], rtol=1e-4)
    assert "Variance from the risk" in (out / "report.html").read_text("utf-8")
    layer, _, _, values = pyogrio.raw.read(out / "burden.gpkg")
    assert values[list(layer["fields"]).index("deaths")] == pytest.approx(expected["deaths"])
    inputs = ["--population", grid, "--mortality", 0.0005, "--risk", risk, "--regions", "Egypt"]
    cli("burden", cut, *inputs, "-o", out, "--report")
    assert pd.read_csv(out / "burden.csv")["rate"].tolist() == [0.0005]
    assert not (out / "burden.gpkg").exists()


@pytest.mark.parametrize(
    ("heading", "per"),
    [
        ("deaths_per_100k", 1e5),
        ("rate_100k", 1e5),
        ("Deaths / 100,000", 1e5),
        ("death_rate_per_1e5", 1e5),
        ("rate per hundred thousand", 1e5),
        ("rate per thousand", 1e3),
        ("rate_per_million", 1e6),
        ("rate (%)", 100),
        ("rate_2010", 1),
    ],
)
def test_a_heading_gives_the_rates_scale(run, heading, per):
    rates = pd.Series(RATES, name=heading) * per
    for given in (rates, rates.rename_axis("region").reset_index()):
        assert run(rates=given).table["deaths"].tolist() == pytest.approx(by_hand(OZONE))


def test_age_standardised_rates_are_refused(run):
    with pytest.raises(ok.OzonekitError, match="Give the crude rate"):
        run(rates=pd.DataFrame({"region": list(RATES), "Age Adjusted Rate": 0.001}))


def test_yearly_rates_as_a_series_or_for_the_only_region(run, boxes, make_map):
    series = pd.Series({("south", 2000): 0.001, ("south", 2001): 0.002})
    named = series.rename_axis(["region", "year"])
    for rates in (series, named.swaplevel(), named.reset_index(name="rate")[["year", "rate"]]):
        table = run(make_map(OZONE, months=24), rates, regions=boxes(south=(0, 0, 60, 30))).table
        assert table["deaths"].tolist() == pytest.approx(by_hand(OZONE)[0] * np.array([1, 2]))


def test_a_rerun_removes_only_what_the_last_run_wrote(run, mda8, make_map, boxes, tmp_path):
    result = run()
    result.save(tmp_path, geopackage=True)
    run(regions=tmp_path / "burden.gpkg", region_key="region").save(tmp_path)
    result.save(tmp_path)
    assert (tmp_path / "burden.gpkg").exists()  # it became an input, and so the user's own
    result.save(tmp_path, geopackage=True)
    means = ok.exposure(make_map(OZONE), boxes(all=(0, 0, 60, 60)), model=mda8)
    means.save(tmp_path, draws=True, geopackage=True)
    current = result.save(tmp_path) + means.save(tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == sorted(current)


def test_a_year_that_lacks_a_region_is_pointed_out(run, make_map):
    field = make_map(OZONE, months=24)
    field["mean"][12:, 0] = np.nan
    with pytest.warns(ok.OzonekitWarning, match="before comparing periods"):
        assert run(field).totals["regions"].tolist() == [2, 1]


def test_deaths_need_a_population(fused, make_map):
    with pytest.raises(ok.OzonekitError, match="population="):
        ok.burden(make_map(OZONE), "globe", None, 0.001, "gbd2021", model=fused)
