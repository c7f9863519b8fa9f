"""Matplotlib's usual arguments, contours, anomalies and zooms."""

import io
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.colors import LogNorm, to_rgba
from matplotlib.figure import Figure

import ozonekit as ok


@pytest.fixture(scope="module")
def ozone(make_field):
    return make_field("lev", "lat")


@pytest.fixture(scope="module")
def calls(make_field, ozone):
    tested, values = ok.backtest(ozone, "dmd", rank=2), pd.Series({"France": 1.0, "Spain": 2.0})
    run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
    swept = pd.DataFrame({"method": "dmd", "rank": [2, 4], "rmse": [0.3, 0.2], "units": ""})
    return {
        **dict.fromkeys(("field", "section", "hovmoller"), (ozone,)),
        **dict.fromkeys(("column", "cell"), (tested,)),
        **dict.fromkeys(("bars", "regions"), (values,)),
        "map": (make_field("lat", "lon"),),
        "series": (ozone[:, 0],),
        "trend": (ok.trends(ozone),),
        "spectrum": (tested.model,),
        "curves": (values.to_frame(),),
        "intervals": (values, values - 1, values + 1),
        "observed_predicted": (values, values),
        "taylor": (pd.DataFrame({"correlation": [0.9], "sd_ratio": [1.1]}),),
        "sweep": (swept.assign(period="held out", quantity="field"),),
        "response": (ok.emulate_scenarios([run, 4 * run, 16 * run], {"amount": [1, 2, 4]}),),
    }


@pytest.mark.parametrize("name", ok.plot.__all__)
def test_every_call_takes_the_usual_arguments(calls, name):
    draw = getattr(ok.plot, name)
    figure = draw(*calls[name], figsize=(6, 4), title="Cost in $x^$", ylabel="Up", alpha=0.123)
    assert tuple(figure.get_size_inches()) == (6, 4)
    assert figure.findobj(lambda artist: artist.get_alpha() == 0.123)
    assert all(text in figure.svg() for text in (b">Cost in $x^$<", b">Up<"))
    with pytest.raises(ok.OzonekitError, match="cannot apply linewidht"):
        draw(*calls[name], linewidht=2)


@pytest.mark.parametrize(
    ("shift", "options", "ends", "white"),
    [
        (0, {"vmin": 2, "vmax": 9}, (2, 9), None),
        (-5, {"vmax": 3}, (-3, 3), 0),
        (-5, {"vmin": -1, "vmax": 4}, (-1, 4), 0),
        (-5, {"vmin": 0, "vmax": 4}, (0, 4), None),
        (0, {"center": 5, "vmax": 7}, (3, 7), 5),
        (-5, {"limits": (-1, 2)}, (-2, 2), 0),
        (-5, {"levels": [-0.5, -0.1, 0.1, 1, 2, 5]}, (-0.5, 5), 0),
        (-5, {"filled": True, "vmax": 3}, (-3, 3), 0.01),
        (0, {"levels": 5, "vmin": 0, "vmax": 8}, (0, 8), None),
    ],
)
def test_the_colour_bar_spans_what_is_asked(ozone, shift, options, ends, white):
    mesh = ok.plot.section(ozone[3] + shift, **options).axes[0].collections[0]
    assert mesh.get_clim() == ends
    assert mesh.cmap.name == ("viridis" if white is None else "RdBu_r")
    assert white is None or min(mesh.to_rgba(white)) > 0.95


def test_the_callers_norm_is_used_and_not_changed(ozone):
    norm = LogNorm()
    figure = ok.plot.section(ozone[0], norm=norm, cbar_kwargs={"orientation": "vertical"})
    assert (figure.axes[1].get_yscale(), figure.axes[1].get_ylabel()) == ("log", "o3 (ppmv)")
    assert norm.vmin is None
    assert len(ok.plot.section(ozone, add_colorbar=False).axes) == 1
    own = Figure()
    ax, bar = own.subplots(1, 2, width_ratios=[20, 1])
    assert ok.plot.section(ozone, ax=ax, cbar_ax=bar).axes == [ax, bar]


def test_ticks_never_hide_a_power_of_ten(ozone):
    small = (1e-6 * ozone).assign_attrs(units="mol mol-1")
    bar = ok.plot.section(small, cbar_kwargs={"label": "Mine"}).axes[1]
    own = ok.plot.series(small[:, 0, 0], ylabel="Mine").axes[0]
    logged = ok.plot.series(small[:, 0, 0], yscale="log").axes[0]
    ticks = [axis.get_major_formatter()(5e-6) for axis in (bar.xaxis, own.yaxis, logged.yaxis)]
    assert ticks[0] == ticks[1] == "5e\N{MINUS SIGN}06"
    assert (ticks[2], logged.get_ylabel()) == ("5", "o3 (ppm)")


@pytest.mark.parametrize("dims", [("lev", "lat"), ("lat", "lon")])
def test_a_contour_lies_at_its_value(make_field, dims):
    field = make_field(*dims)[0]
    field = field.copy(data=(0 * field + field.lat).values)
    ax = ok.plot.field(field, filled=True, levels=[-60, 0, 60], contours=[15]).axes[0]
    bands, lines = ax.collections
    assert (bands.filled, list(bands.levels)) == (True, [-60, 0, 60])
    np.testing.assert_allclose(lines.get_paths()[0].vertices[:, int(dims[0] == "lat")], 15)
    assert [label.get_text() for label in ax.texts] == ["15"]


@pytest.mark.parametrize(("step", "count", "within"), [("MS", 120, 0.02), ("D", 3650, 0.03)])
def test_an_anomaly_is_what_the_seasons_leave(make_field, step, count, within):
    record = make_field(times=pd.date_range("2000", periods=count, freq=step), noise=0)
    event = 0.5 * (record.time.dt.year == 2009).values
    line = ok.plot.series(record + event, anomaly=record.sel(time=slice("2007"))).axes[0].lines[0]
    np.testing.assert_allclose(line.get_ydata(), event, atol=within)
    own = ok.plot.series(record + event, anomaly=True).axes[0].lines[0]
    np.testing.assert_allclose(own.get_ydata(), event - 0.05, atol=within)


def test_the_anomaly_of_a_section_is_from_the_same_month(make_field):
    record = make_field("lev", "lat", noise=0)
    march = 1.1 * record.sel(time="2002-03")
    figure = ok.plot.section(march, anomaly=record, percent=True)
    mesh = figure.axes[0].collections[0]
    np.testing.assert_allclose(mesh.get_array(), 10, atol=0.3)
    assert (mesh.norm(0), figure.axes[1].get_xlabel()) == (0.5, "o3 anomaly (%)")


def test_a_hovmoller_weighs_latitudes_by_area_and_leaves_gaps_open(ozone):
    field = (0 * ozone + abs(ozone.lat)).sel(lat=[0, 60]).drop_isel(time=range(10, 20))
    mesh = ok.plot.hovmoller(field).axes[0].collections[0]
    np.testing.assert_allclose(mesh.get_array().compressed(), 20)
    empty = np.diff(mesh.get_coordinates()[0, :, 0])[mesh.get_array().mask[0]]
    assert empty.sum() == pytest.approx(10 / 12, abs=0.02)


def test_a_zoom_shows_the_forecast_and_as_long_before_it(calls):
    whole, zoomed = (ok.plot.column(*calls["column"], zoom=z).axes[0] for z in (False, True))
    np.testing.assert_array_equal(zoomed.lines[1].get_xydata(), whole.lines[1].get_xydata()[-36:])
    ax = ok.plot.column(*calls["column"], xlim=("2001", "2002"), colour="red", label="Mine").axes[0]
    assert ax.get_ylabel() == "Mine (DU)"
    assert (len(ax.lines[1].get_xdata()), to_rgba(ax.lines[1].get_color())) == (24, (1, 0, 0, 1))


def test_a_map_can_be_centred_on_the_pacific(make_field):
    field = make_field("lat", "lon")[0]
    ax = ok.plot.map(field, xlim=(-45, 315)).axes[0]
    np.testing.assert_array_equal(ax.images[0].get_array(), field)
    assert ax.get_xlim() == (-45, 315)


def test_a_page_shows_every_tick_where_matplotlib_puts_it(ozone):
    def texts(svg):
        return sorted(re.findall(rb"<text .*</text>", svg))

    for figure in (ok.plot.section(ozone), ok.plot.series(ozone[:9, 0, 0])):
        page, file = figure.svg(), io.BytesIO()
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(file, format="svg")
        assert len(texts(page)) > 6
        assert texts(page) == texts(file.getvalue())


def test_coasts_are_lines_in_a_vector_file_and_an_image_on_a_page(make_field):
    figure, file = ok.plot.map(make_field("lat", "lon")), io.BytesIO()
    page = figure.svg()
    figure.savefig(file, format="svg")
    assert file.getvalue().count(b"\nL ") > 20 * page.count(b"\nL ")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anomaly": True}, "whole record"),
        ({"percent": True}, "Give anomaly"),
        ({"vmin": 3, "vmax": 1}, "below vmax"),
        ({"vmin": 3, "norm": LogNorm()}, "only one"),
        ({"cmap": "virdis"}, "no cmap"),
        ({"levels": [1]}, "at least 2"),
        ({"figsize": (4, 3), "ax": Figure().add_subplot()}, "new figure"),
    ],
)
def test_arguments_that_cannot_be_met_are_refused(ozone, options, message):
    with pytest.raises(ok.OzonekitError, match=message):
        ok.plot.section(ozone, **options)
