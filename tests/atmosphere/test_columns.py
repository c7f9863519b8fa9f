import numpy as np
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.atmosphere.columns import column_weights

DU_PER_PPM_HPA = 0.7891
SHARES = np.array([0.25, 0.5, 0.25])  # of the globe, south of 30 S, between, and north of 30 N


def field(values, units, lev=(1000, 500, 100)):
    coords = {
        "time": xr.date_range("2000", periods=2),
        "lev": ("lev", list(lev), {"units": "hPa"}),
        "lat": [-60, 0, 60],
    }
    full = np.array(np.broadcast_to(values, (2, len(lev), 3)), dtype=float)
    return xr.DataArray(full, coords, ("time", "lev", "lat"), attrs={"units": units})


def test_a_column_on_pressure_levels_by_hand():
    # 500 hPa at a mean of 0.05 ppm, and 400 hPa at a mean of 0.53 ppm.
    dobson = ok.column(field([[40], [60], [1000]], "ppb"))
    np.testing.assert_allclose(dobson, (25 + 212) * DU_PER_PPM_HPA, rtol=1e-4)
    assert (dobson.partial, dobson.bottom_hPa, dobson.top_hPa) == (1, 1000, 100)


def test_the_worlds_ozone_by_hand():
    # 300 DU is 6.4243 g on each of the Earth's 5.10066e14 square metres.
    mass = field(SHARES * 6.4243e-3 * 5.10066e14, "kg", lev=[500])
    np.testing.assert_allclose(ok.column(mass), 300, rtol=1e-4)
    np.testing.assert_allclose(ok.column(mass, by="lat"), 300, rtol=1e-4)


def test_columns_by_latitude_average_to_the_global_one():
    layers = field([100, 80, 120], "DU")
    np.testing.assert_allclose(ok.column(layers, by="lat")[0], [300, 240, 360])
    np.testing.assert_allclose(ok.column(layers), 285)
    np.testing.assert_allclose(ok.column(field(3e-3, "m").isel(lev=0)), 300)


def test_the_tropopause_splits_a_layer():
    ozone = field(1, "ppm").assign_coords(tropopause_pressure=("lat", [300, 150, 250]))
    lower = ok.column(ozone, by="lat", part="troposphere")
    np.testing.assert_allclose(lower[0], np.array([700, 850, 750]) * DU_PER_PPM_HPA, rtol=1e-4)
    upper = ok.column(ozone, by="lat", part="stratosphere")
    np.testing.assert_allclose(lower + upper, ok.column(ozone, by="lat"))


def test_missing_values_are_never_taken_for_zero():
    ozone = field(1, "ppm", lev=(100, 50, 10, 1))
    ozone[:, 0] = ozone[0, 1, 2] = ozone[1, 2] = np.nan
    dobson = ok.column(ozone)
    np.testing.assert_allclose(dobson, [74 * DU_PER_PPM_HPA, np.nan], rtol=1e-4)
    assert dobson.bottom_hPa == 75


def test_a_level_that_covers_too_little_gives_no_column_or_is_left_out():
    ozone = field([1, 2, 4], "ppm", lev=(100, 50, 10, 1))
    ozone[:, 0, :2] = ozone[1, :, :2] = np.nan
    dobson = ok.column(ozone.isel(time=[0, 0, 1]))
    np.testing.assert_allclose(dobson, np.array([1, 1, np.nan]) * 74 * 2.25 * DU_PER_PPM_HPA, 1e-4)
    assert dobson.bottom_hPa == ok.column(ozone[0], by="lat").bottom_hPa == 75
    weights = column_weights(ozone, ozone[0].notnull().values)
    assert float((weights * ozone[0]).sum()) == pytest.approx(float(dobson[0]))
    assert "over 25 % of the grid's area" in ok.column(ozone[1]).long_name


def test_a_level_absent_between_others_is_named():
    layers = field(100, "DU").drop_vars("lev")
    layers[:, 1] = np.nan
    dobson = ok.column(layers)
    assert dobson.partial and "without 1 of its levels" in dobson.long_name


def test_the_column_of_gozcards_does_not_follow_its_coverage(data):
    ozone = ok.open_field(data / "fields/gozcards", "average").load()
    dobson = ok.column(ozone)
    assert dobson.groupby("time.year").mean().idxmax() != 1991
    assert dobson.sel(time="1980").isnull().all() and dobson.sel(time="2008").notnull().all()
    assert dobson.partial and 100 < dobson.bottom_hPa < 147
    # The gaps of earlier years, laid on one later year, must leave that year's column.
    early, year = ozone.sel(time=slice("1985", "2003")), ozone.sel(time="2008")
    gappy = early.copy(data=np.tile(year, (19, 1, 1))).where(early.notnull())
    ratios = ok.column(gappy) / np.tile(ok.column(year), 19)
    assert ratios.count() > 60 and abs(ratios - 1).max() < 0.025


def test_a_mass_fraction_in_ppb_is_not_taken_for_moles():
    by_mass = field(66.288, "ppb").assign_attrs(standard_name="mass_fraction_of_ozone_in_air")
    np.testing.assert_allclose(ok.column(by_mass), ok.column(field(40, "ppb")), rtol=1e-4)


def test_levels_below_the_ground_hold_no_ozone():
    ozone = field(1, "ppm")
    ozone[:, 0, 0] = np.nan
    np.testing.assert_allclose(ok.column(ozone), (900 - 250 / 4) * DU_PER_PPM_HPA, rtol=1e-4)


@pytest.mark.parametrize("units", ["ppb", "kg", "DU", "mg kg-1"])
@pytest.mark.parametrize("masked", [False, True])
def test_weights_give_the_same_column(units, masked):
    ozone = field(np.random.default_rng(0).uniform(1, 2, (2, 3, 3)), units).transpose("lat", ...)
    if masked:
        ozone[0, :, 0] = ozone[2, :, 2] = np.nan
    weights = column_weights(ozone, ozone.notnull().any("time").values)
    assert weights.dims == ("lat", "lev")
    np.testing.assert_allclose((ozone * weights).sum(weights.dims), ok.column(ozone))


def test_weights_use_the_mean_air_mass():
    ozone = field(1, "ppm")
    air = np.array([1, 3])[:, None, None] * np.ones((3, 1)) * SHARES * 5.10066e14 * 100 / 9.80665
    weights = column_weights(ozone.assign_coords(air_mass=(ozone.dims, air)))
    assert float(weights.sum()) == pytest.approx(3 * 2 * DU_PER_PPM_HPA, 1e-4)


@pytest.mark.parametrize(
    ("ozone", "message"),
    [
        (field(1, "K"), "units 'K'"),
        (field(1, "ppb").isel(lev=0), "lacks levels"),
        (field(1, "ppb").drop_vars("lev"), "pressure of its layers"),
        (field(1, "molec cm-3"), "height of each box"),
        (field(1, "DU").expand_dims(member=2), "'member'"),
    ],
)
def test_a_refusal_names_what_is_missing(ozone, message):
    with pytest.raises(ok.OzonekitError, match=message):
        column_weights(ozone)


def test_a_box_without_tropopause_or_air_mass_is_missing_not_empty():
    ozone = field(1, "ppm").assign_coords(tropopause_pressure=("lat", [300, np.nan, 300]))
    lower = ok.column(ozone, by="lat", part="troposphere")
    np.testing.assert_allclose(lower[0], np.array([700, np.nan, 700]) * DU_PER_PPM_HPA, rtol=1e-4)
    air = np.outer([1, 1, 1], SHARES * [1, np.nan, 1]) * 5.10066e14 * 100 / 9.80665
    dobson = ok.column(ozone.assign_coords(air_mass=(("lev", "lat"), air)))
    np.testing.assert_allclose(dobson, 3 * DU_PER_PPM_HPA, rtol=1e-4)


@pytest.mark.parametrize("chunks", [None, {"time": 1}, {"time": 2, "lat": 1}])
def test_the_mean_air_mass_passes_over_gaps_however_it_is_chunked(chunks):
    ozone = field(1, "ppm").isel(time=[0, 1, 1]).transpose("lev", ...)
    air = np.array([1.0, 2, 6])[:, None] * np.ones((3, 1, 1)) * SHARES * 5.10066e14 * 100 / 9.80665
    air[0, 2] = np.nan
    ozone = ozone.assign_coords(air_mass=(ozone.dims, air))
    weights = column_weights(ozone.chunk(chunks) if chunks else ozone)
    np.testing.assert_allclose(weights.sum("lat"), np.array([1.5, 3, 3]) * DU_PER_PPM_HPA, 1e-4)
