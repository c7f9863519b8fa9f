import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import ozonekit as ok
from ozonekit.atmosphere.space.regions import Cells
from ozonekit.atmosphere.space.sampling import global_axes
from ozonekit.exposure.weights import Weights
from ozonekit.io.maps import population as reader
from ozonekit.io.maps.population import open_population
from ozonekit.io.maps.regions import open_regions

GLOBE, YEARS = np.array([-180, -90, 180, 90]), np.array([2000])
MAP = Cells.around(np.r_[-89.0, np.arange(-86, 87, 4), 89], np.arange(-180, 180, 5.0))


def grid(values, lat, lon, **attrs):
    values = np.broadcast_to(values, (len(lat), len(lon))).astype(float)
    return xr.DataArray(values, {"lat": lat, "lon": lon}, name="pop", attrs=attrs)


def regridded(given, regions="globe", years=YEARS):
    return Weights.of_people(open_regions(regions), MAP, open_population(given, None, GLOBE, years))


@given(st.sampled_from([0.7, 2.5, 9]), st.floats(-180, 180), st.integers(2, 40), st.integers(0, 9))
def test_population_is_conserved(degrees, west, columns, seed):
    lat, lon = (
        80 - degrees * np.arange(17),
        west + degrees * np.arange(min(columns, (360 - west) // degrees)),
    )
    values = np.random.default_rng(seed).exponential(1e4, (len(lat), len(lon)))
    (matrix,) = regridded(grid(values, lat, lon)).matrices
    assert matrix[:, :-1].sum() == pytest.approx(values.sum(), rel=1e-6)


def test_a_fine_grid_is_added_up_in_blocks_that_keep_people_in_place(monkeypatch):
    lat, lon = np.arange(2.25, 30, 0.5), np.arange(167.75, 192.5, 0.5).astype(np.float32)
    fine = grid(np.random.default_rng(0).exponential(1e4, (len(lat), len(lon))), lat, lon)
    (whole,) = regridded(fine).matrices
    monkeypatch.setattr(reader, "_MOST_CELLS", 900)
    monkeypatch.setattr(reader, "_BAND_VALUES", 300)
    (blocks,) = regridded(fine).matrices
    assert blocks.sum() == pytest.approx(float(fine.sum()), rel=1e-6)
    assert blocks.toarray() == pytest.approx(whole.toarray(), rel=0.1)


def test_people_of_a_coastal_cell_are_not_lost_at_sea():
    lat, lon = global_axes(2)
    values = np.zeros((90, 180))
    values[np.ix_(np.isin(lat, [63, 65]), np.isin(lon, [-21, -19]))] = 1000
    assert regridded(grid(values, lat, lon), "Iceland").matrices[0].sum() == pytest.approx(4000)


@pytest.mark.parametrize(
    ("units", "size"),
    [
        ("km-2", 1),
        ("Persons per square kilometer", 1),
        ("1/m^2", 1e-6),
        ("km$^{-2}$", 1),
        ("km\N{MINUS SIGN}2", 1),
        ("km⁻²", 1),
    ],
)
def test_a_density_is_multiplied_by_area(units, size):
    (matrix,) = regridded(grid(size, *global_axes(10), units=units)).matrices
    assert matrix.sum() == pytest.approx(510.06e6, rel=1e-3)


def test_fill_values_are_nobody():
    values = [[5, -9999, np.nan], [1e20, -3.4e38, 2]]
    assert regridded(grid(values, [1, 3], [1, 3, 5])).matrices[0].sum() == pytest.approx(7)


@pytest.mark.parametrize(
    "axis",
    [
        ("time", pd.to_datetime(["1990-07-01", "2000-07-01", "2010-07-01"])),
        ("time", [1990, 2000, 2010]),
        ("time", [329.0, 339.0, 349.0], {"units": "years since 1661-1-1"}),
    ],
)
def test_population_is_interpolated_between_years(tmp_path, axis):
    layers = xr.concat([grid(size, [1, 3], [1, 3]) for size in (1, 2, 7)], "time")
    layers.assign_coords(time=axis).to_netcdf(tmp_path / "people.nc")
    weights = regridded(tmp_path / "people.nc", years=np.array([2002, 2020]))
    assert [weights.in_year(year).sum() for year in (2002, 2020)] == pytest.approx([12, 28])


def test_unclear_population_files_are_refused(tmp_path):
    one = grid(1, [1, 3], [1, 3])
    with pytest.raises(ok.OzonekitError, match="population_variable"):
        regridded(xr.Dataset({"urban_pop": one, "rural_pop": one}))
    with pytest.raises(ok.OzonekitError, match="Select or sum"):
        regridded(one.expand_dims(raster=[1, 2]))
    (tmp_path / "people.tif").write_bytes(b"II*\0")
    with pytest.raises(ok.OzonekitError, match="cannot be read as a GeoTIFF"):
        regridded(tmp_path / "people.tif")


def test_a_population_without_a_unit_is_a_count_only_if_it_cannot_be_a_density():
    density = grid(10, *global_axes(1))
    for unclear in (density, density.rename("Band1"), grid(90, [1, 1.1], [1, 1.1]).rename("Band1")):
        with pytest.raises(ok.OzonekitError, match="population_units"):
            regridded(unclear)
    people = open_population(density.rename("Band1"), None, GLOBE, YEARS, "km-2").people
    assert people.sum() == pytest.approx(5.1e9, rel=1e-3)
    counts = (1e4 * density).rename("Band1")
    assert regridded(counts).matrices[0].sum() == pytest.approx(6.48e9)
    with pytest.raises(ok.OzonekitError, match="far more than there are"):
        regridded(counts.assign_attrs(units="km-2"))


def test_a_density_is_known_by_its_long_name_or_refused_by_its_total():
    europe = grid(20, np.arange(40.125, 60, 0.25), np.arange(0.125, 20, 0.25))
    named = europe.assign_attrs(long_name="Population per square kilometre")
    assert regridded(named).matrices[0].sum() == pytest.approx(20 * 3.163e6, rel=0.01)
    for unclear in (europe, grid(10, *global_axes(1), units="persons")):
        with pytest.raises(ok.OzonekitError, match="counts or a density"):
            regridded(unclear)


@pytest.mark.parametrize("units", ["1000 persons", "1e3 people", "10^3 people", "thousands"])
def test_a_factor_in_the_unit_counts(units):
    assert regridded(grid(2, [1, 3], [1, 3], units=units)).matrices[0].sum() == pytest.approx(8000)


def test_people_on_an_island_that_the_outlines_miss_count_for_its_country():
    people = grid(0, np.arange(45.005, 46, 0.01), np.arange(12.005, 13, 0.01), units="per cell")
    people[48, 24], people[48, 41], people[10, 95] = 1, 1000, 30  # Mestre, Burano, the open sea
    assert regridded(people, "Italy").matrices[0].sum() == pytest.approx(1001)
