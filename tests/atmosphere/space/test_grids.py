import numpy as np
import pytest
import xarray as xr

from ozonekit.atmosphere.space.grids import (
    SPHERE_M2,
    area_weights,
    cell_areas,
    eastward_columns,
    latitude_edges,
    longitude_widths,
)

FOUR_DEGREES = np.r_[-89, -86:87:4, 89]
GAUSSIAN = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(64)[0]))


def ones(**coords):
    return xr.DataArray(np.ones([len(axis) for axis in coords.values()]), coords)


def test_polar_rows_are_half_size():
    np.testing.assert_allclose(latitude_edges(FOUR_DEGREES), np.r_[-90, -88:89:4, 90])
    np.testing.assert_allclose(latitude_edges(FOUR_DEGREES[1:4]), [-88, -84, -80, -76])


@pytest.mark.parametrize("lat", [FOUR_DEGREES, GAUSSIAN, np.r_[-90:91:10], np.r_[-85:86:10], [45]])
@pytest.mark.parametrize("lon", [np.r_[-180:180:5], np.r_[0:361:30], [0]])
def test_areas_sum_to_the_spheres(lat, lon):
    assert cell_areas(ones(lat=lat, lon=lon)).values.sum() == pytest.approx(SPHERE_M2, 1e-12)


def test_a_region_across_the_date_line_has_no_wide_cells():
    np.testing.assert_allclose(longitude_widths([-175, -165, 165, 175]), 10)


def test_weights_follow_latitude_however_it_is_given():
    expected = np.diff(np.sin(np.radians(np.r_[-90, -88:89:4, 90]))) * 23
    order = np.random.default_rng(0).permutation(46)
    np.testing.assert_allclose(area_weights(ones(latitude=FOUR_DEGREES[order])), expected[order])
    auxiliary = ones(row=np.arange(46)).assign_coords(lat=("row", FOUR_DEGREES))
    np.testing.assert_allclose(area_weights(auxiliary), expected)
    grid = ones(lon=[0, 120, 240], lat=FOUR_DEGREES)
    np.testing.assert_allclose(area_weights(grid), np.tile(expected, (3, 1)))
    np.testing.assert_allclose(area_weights(grid.stack(cell=["lon", "lat"])), np.tile(expected, 3))


def test_no_weights_without_latitudes_or_for_amounts():
    assert area_weights(ones(x=[1, 2])) is None
    assert area_weights(ones(lat=[0, 60]).assign_attrs(units="kg")) is None
    assert area_weights(ones(lat=[0, 60], x=[1, 2]).isel(lat=0)) is None


@pytest.mark.parametrize(
    ("lon", "order", "gaps", "circles_globe"),
    [
        ([10], [0], [360, 360], True),
        ([0, 10], [0, 1], [10, 10, 10], False),
        ([-180, -170, 160, 170], [2, 3, 0, 1], [10] * 5, False),
        ([190, 170, 175], [1, 2, 0], [5, 5, 15, 15], False),
        ([0, 80, 180, 270], [2, 3, 0, 1], [100, 90, 90, 80, 100], True),
        ([0, 90, 180], [0, 1, 2], [90] * 4, False),
        ([0, 10, 170, 180], [0, 1, 2, 3], [10, 10, 160, 10, 10], False),
    ],
)
def test_where_a_grid_starts_and_whether_it_circles_the_globe(lon, order, gaps, circles_globe):
    found = eastward_columns(np.array(lon))
    assert (found[0].tolist(), found[1].tolist(), found[2]) == (order, gaps, circles_globe)
