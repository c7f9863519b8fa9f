import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from matplotlib.figure import Figure

import ozonekit as ok
from ozonekit.atmosphere.space.regions import Regions
from ozonekit.plot.drawing.coastlines import outlines


def height_on_page(ax, value):
    return ax.transData.transform((0, value))[1]


def tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    places = [place for place in axis.get_majorticklocs() if low <= place <= high]
    return axis.get_major_formatter().format_ticks(places)


@pytest.mark.parametrize(
    ("levels", "attrs", "ground", "top"),
    [
        ([1000.0, 100, 10, 1], {"units": "hPa"}, 1000, 1),
        ([100.0, 1e3, 1e4, 1e5], {"units": "Pa"}, 1000, 1),
        ([40.0, 20, 10, 0], {"units": "km"}, 0, 40),
        ([0.1, 0.5, 0.8, 0.99], {}, 0.99, 0.1),
        ([1, 2, 3, 4], {}, 1, 4),
        ([72, 71, 70, 69], {}, 72, 69),
    ],
)
def test_the_ground_is_at_the_bottom(make_field, levels, attrs, ground, top):
    field = make_field("lev", "lat").assign_coords(lev=("lev", levels, attrs))
    for figure in (ok.plot.section(field), ok.plot.field(field.isel(lat=0))):
        assert height_on_page(figure.axes[0], ground) < height_on_page(figure.axes[0], top)


def test_each_value_is_drawn_in_its_own_cell(make_field):
    field = make_field("lat", "lev")[0]
    mesh = ok.plot.section(field[::-1]).axes[0].collections[0]
    corners = mesh.get_coordinates()
    lat, lev = corners[0, :, 0], corners[:, 0, 1]
    drawn = mesh.get_array()[np.searchsorted(lev, 30) - 1, np.searchsorted(lat, -60) - 1]
    assert drawn == field.sel(lev=30, lat=-60)


def test_colours_diverge_about_zero_only_for_values_below_it(make_field):
    field = make_field("lev", "lat")[0]
    signed, positive = (ok.plot.section(f).axes[0].collections[0] for f in (field - 5.2, field))
    assert (signed.norm(0), signed.cmap.name) == (0.5, "RdBu_r")
    assert (positive.norm.vmin > 4, positive.cmap.name) == (True, "viridis")


def test_small_values_get_short_ticks_and_the_unit_that_goes_with_them(make_field):
    field = (1e-6 * make_field("lev", "lat")[0]).assign_attrs(units="mol mol-1")
    bar = ok.plot.section(field).axes[1]
    assert bar.get_xlabel() == "o3 (ppm)"
    assert bar.xaxis.get_major_formatter()(5.5e-6) == "5.5"


@pytest.mark.parametrize(
    ("start", "count", "step", "calendar", "expected"),
    [
        ("0049", 60, "MS", "360_day", "51"),
        ("2300", 60, "MS", "noleap", "2302"),
        ("2300", 12, "MS", "standard", "2300-05"),
        ("0049-02-21", 12, "D", "360_day", "0049-03-01"),
    ],
)
def test_dates_of_any_calendar(make_field, start, count, step, calendar, expected):
    times = xr.date_range(start, periods=count, freq=step, calendar=calendar, use_cftime=True)
    ax = ok.plot.series(make_field(times=times)).axes[0]
    assert expected in tick_labels(ax.xaxis)
    assert int(ax.lines[0].get_xdata()[0]) == int(start[:4])


def test_a_gap_in_time_is_left_open_and_a_lone_value_shown(make_field):
    line = ok.plot.series(make_field()[[0, 1, 2, 10, 20, 21]]).axes[0].lines[0]
    assert np.isnan(line.get_ydata()).tolist() == [0, 0, 0, 1, 0, 1, 0, 0]
    assert np.flatnonzero(line.get_markevery()).tolist() == [4]


def test_maps_have_no_seam(make_field):
    field = make_field("lat", "lon")[0]
    image = ok.plot.map(field).axes[0].images[0]
    np.testing.assert_array_equal(image.get_array(), field.sel(lon=[180, 270, 0, 90]))
    pacific = ok.plot.map(field.assign_coords(lon=[160, 170, -180, -170])).axes[0]
    assert pacific.get_xlim() == (155, 195)
    assert np.nanmax(pacific.lines[0].get_xdata()) > 185  # Alaska


def test_a_small_tall_map_has_a_scale_of_longitudes(make_field):
    axes = {"lat": np.arange(44.25, 48, 0.5), "lon": np.arange(8.25, 13, 0.5)}
    assert len(tick_labels(ok.plot.map(make_field(**axes)).axes[0].xaxis)) >= 2


def test_coasts_are_told_from_borders():
    def passes(line, lon, lat):
        return np.nanmin(np.hypot(*(line - [lon, lat]).T)) < 0.1

    coasts, borders = outlines(-10, 15, 35, 55)
    cape_finisterre, basel = (-9.27, 42.89), (7.59, 47.58)
    assert [passes(line, *cape_finisterre) for line in (coasts, borders)] == [True, False]
    assert [passes(line, *basel) for line in (coasts, borders)] == [False, True]


def test_dots_mark_the_cells_whose_trend_may_be_zero(make_field):
    field = make_field("lat", "lon", noise=0.01)
    trends = ok.trends(
        field + xr.where(field.lat > 0, 0.01, 0) * xr.DataArray(range(60), dims="time")
    )
    dots = ok.plot.trend(trends).axes[0].lines[-1].get_ydata()
    assert (dots.min() < -60, 5 < dots.max() < 15) == (True, True)


def test_each_region_gets_its_own_value():
    shapes = {"small": shapely.box(2, 2, 4, 4), "large": shapely.box(0, 0, 20, 10)}
    values = pd.Series({"Small": 1.0, "large": 2.0})
    filled = ok.plot.regions(values, Regions.of(shapes, "a test")).axes[0].collections[0]
    widths = [path.get_extents().width for path in filled.get_paths()]
    assert (widths, filled.get_array().tolist()) == ([20, 2], [2, 1])


def test_an_annual_wave_lies_on_the_unit_circle(make_field):
    model = ok.emulate(make_field("lat", noise=0.001), "optdmd", rank=2)
    points = ok.plot.spectrum(model).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(points, [[0.866, 0.5], [0.866, -0.5]], atol=0.005)


def test_predictions_go_up_and_observations_across():
    observed = np.linspace(0, 10, 3000)
    few = ok.plot.observed_predicted(observed[:5], 20 + observed[:5]).axes[0]
    assert (few.lines[0].get_ydata()[0], few.get_ylabel()) == (20, "Predicted")
    rows, columns = (
        ok.plot.observed_predicted(observed, 20 + observed).axes[0].images[0].get_array().nonzero()
    )
    assert rows.min() > columns.max()


def test_a_figure_goes_into_the_callers_axes_or_shows_itself(make_field):
    own, field = Figure(figsize=(9, 4)), make_field("lev", "lat")
    left, right = own.subplots(1, 2)
    assert ok.plot.section(field, ax=left) is ok.plot.series(field[:, 0], ax=right) is own
    assert (len(left.collections), len(right.lines), own.get_figwidth()) == (1, 5, 9)
    assert ok.plot.field(field.rename("$x^$\0"))._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda field: ok.plot.section(field.isel(lev=0)), "levels and latitudes"),
        (ok.plot.map, "latitudes and longitudes"),
        (ok.plot.series, "at most one other"),
        (lambda field: ok.plot.field(field.to_dataset()), "one variable"),
        (lambda field: ok.plot.series(field[:, 0, 0], (field[1:, 0, 0],) * 2), "60 times"),
        (lambda field: ok.plot.trend(field.to_dataset()), "ok.trends"),
        (lambda field: ok.plot.spectrum(ok.emulate(field, "mean")), "no DMD modes"),
        (lambda field: ok.plot.observed_predicted([1, 2], [1]), "as many of each"),
    ],
)
def test_what_cannot_be_drawn_is_refused(make_field, draw, message):
    with pytest.raises(ok.OzonekitError, match=message):
        draw(make_field("lev", "lat"))


@pytest.mark.parametrize("width", [3, 6, 12])
def test_a_narrow_map_has_two_longitudes(width):
    axes = {"lat": np.linspace(-55, -18, 8), "lon": np.linspace(-74, -74 + width, 4)}
    figure = ok.plot.map(xr.DataArray(np.arange(32.0).reshape(8, 4), axes))
    assert len(tick_labels(figure.axes[0].xaxis)) >= 2


def test_a_response_shows_runs_that_each_have_their_own_amount():
    from ozonekit.synthetic.stratosphere import stratosphere_response

    design = pd.DataFrame({"altitude": [18, 20, 22], "amount": [2, 4, 8]})
    runs = [
        stratosphere_response(1, latitudes=3, spin_up_days=9, **row)[0]
        for row in design.to_dict("records")
    ]
    dots = ok.plot.response(ok.emulate_scenarios(runs, design), "altitude").axes[0].lines[1]
    scaled = [
        float(ok.column(run)) * 4 / amount
        for run, amount in zip(runs, design["amount"], strict=True)
    ]
    np.testing.assert_allclose(dots.get_xydata(), np.c_[design["altitude"], scaled], rtol=0.02)
