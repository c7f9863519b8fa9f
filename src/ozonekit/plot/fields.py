"""Sections and profiles, and the choice of figure for a field of any dimensions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from ozonekit.atmosphere.space.grids import find_axis
from ozonekit.atmosphere.space.levels import vertical_dim
from ozonekit.errors import OzonekitError
from ozonekit.plot import charts, maps
from ozonekit.plot.drawing import views
from ozonekit.plot.drawing.axes import DimensionAxis, period_shown
from ozonekit.plot.drawing.canvas import Chart, Panel, value_axis
from ozonekit.plot.drawing.colours import FAINT, INK, ColourScale
from ozonekit.plot.drawing.options import OF_COLOURS, Look
from ozonekit.plot.drawing.shading import outline, shade


def field(
    field: xr.DataArray,
    *,
    label: str | None = None,
    marked: xr.DataArray | None = None,
    anomaly: xr.DataArray | None = None,
    percent: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw a section, a map, a profile or a series, whichever suits the field.

    Parameters
    ----------
    field : xarray.DataArray
        Dimensions that the figure does not show are averaged.
    label : str, optional
        The name of the quantity; by default the field's own.
    marked : xarray.DataArray, optional
        True for the cells that are hatched, or on a map dotted.
    anomaly : xarray.DataArray, optional
        A longer record on the same grid. Its mean for the same times of year is subtracted.
    percent : bool
        Show the anomaly as a percentage of that mean.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `cmap`, `vmin`, `vmax`, `levels`, `norm`, `cbar_kwargs`, `filled`,
        `contours` and the others that `ok.plot` lists. Any further ones go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> ozone = xr.DataArray(np.eye(2), {"lev": [10, 20], "lat": [0, 30]}, name="ozone")
    >>> ok.plot.field(ozone.sel(lat=0)).savefig("profile.png")
    """
    field = views.checked(field)
    dims = views.shown_dims(field)
    shared: Any = {"label": label, "anomaly": anomaly, "percent": percent, "ax": ax}
    if dims and set(dims) == views.horizontal_dims(field):
        return maps.map(field, marked=marked, **shared, **options)
    if len(dims) < 2:  # a line has no colour bar
        options = {name: value for name, value in options.items() if name not in OF_COLOURS}
    if not dims:
        return charts.series(field, **shared, **options)
    flat, label = views.reduced(field, dims, label, anomaly, percent)
    if len(dims) == 1:
        return profiles({"": [flat]}, label, ax, **options)
    return _mesh(flat, label, marked, Look.of(ax, options).about_zero(anomaly))


def section(
    field: xr.DataArray,
    *,
    label: str | None = None,
    marked: xr.DataArray | None = None,
    anomaly: xr.DataArray | None = None,
    percent: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw latitude against height or pressure.

    Parameters
    ----------
    field : xarray.DataArray
        With several levels and latitudes. Other dimensions are averaged.
    label : str, optional
        The name of the quantity; by default the field's own.
    marked : xarray.DataArray, optional
        True for the cells that are hatched.
    anomaly : xarray.DataArray, optional
        A longer record on the same grid. Its mean for the same times of year is subtracted.
    percent : bool
        Show the anomaly as a percentage of that mean.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `cmap`, `vmin`, `vmax`, `levels`, `norm`, `cbar_kwargs`, `filled`,
        `contours` and the others that `ok.plot` lists. Any further ones go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> ozone = xr.DataArray(np.eye(2), {"lev": [10, 20], "lat": [0, 30]}, name="ozone")
    >>> ok.plot.section(ozone, cmap="magma").savefig("section.png")
    """
    field = views.checked(field)
    dims = [vertical_dim(field), find_axis(field, "latitude")]
    if not set(dims) <= set(field.dims):
        raise OzonekitError(
            f"A section needs several levels and latitudes, and the field has {dict(field.sizes)}. "
            "Use plot.field, which draws any field."
        )
    flat, label = views.reduced(field, dims, label, anomaly, percent)
    return _mesh(flat, label, marked, Look.of(ax, options).about_zero(anomaly))


def hovmoller(
    field: xr.DataArray,
    y: str | None = None,
    *,
    label: str | None = None,
    anomaly: bool | xr.DataArray = False,
    percent: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw time against height, latitude or another dimension. Gaps in time are left open.

    Parameters
    ----------
    field : xarray.DataArray
        With several times. Other dimensions are averaged, and latitudes by their area.
    y : str, optional
        The dimension to draw upwards; by default the levels, or else the latitudes.
    label : str, optional
        The name of the quantity; by default the field's own.
    anomaly : bool or xarray.DataArray
        Subtract the mean seasonal cycle, or that of another record such as a base period.
        From a record of under two years, its one mean is subtracted.
    percent : bool
        Show the anomaly as a percentage of that cycle.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `cmap`, `vmin`, `vmax`, `levels`, `norm`, `cbar_kwargs`, `filled`,
        `contours` and the others that `ok.plot` lists. Any further ones go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> times = xr.date_range("2000", periods=60, freq="MS")
    >>> wave = np.sin(np.arange(60)[:, None] * np.pi / 14 + [0, 1, 2])
    >>> ozone = xr.DataArray(8 + wave, {"time": times, "lat": [-10, 0, 10]})
    >>> ok.plot.hovmoller(ozone, anomaly=True, percent=True).savefig("anomalies.png")
    """
    field = views.checked(field)
    others = [dim for dim in field.dims if dim != "time"]
    up = y or next(iter(views.shown_dims(field)), None)
    if "time" not in field.dims or up not in others:
        raise OzonekitError(
            f"This figure needs several times and one further dimension, y=. The field has "
            f"{dict(field.sizes)}."
        )
    look = Look.of(ax, options).about_zero(anomaly)
    flat, label = views.reduced(field, [up, "time"], label, anomaly, percent)
    rows, look = period_shown(flat["time"], look)
    return _mesh(flat.isel(time=rows), label, None, look)


def trend(
    trends: xr.Dataset,
    name: str = "linear_trend",
    *,
    label: str = "Trend",
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw one trend, hatched (on a map, dotted) where its 95 % interval includes zero.

    Along one dimension the interval is a band. A mean over cells has no interval, and no marks.

    Parameters
    ----------
    trends : xarray.Dataset
        The result of `ok.trends`.
    name : str
        Which of its trends to draw, such as "trend_after".
    label : str
        The name of the quantity.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `cmap`, `vmin`, `vmax`, `levels`, `norm`, `cbar_kwargs`, `filled`,
        `contours` and the others that `ok.plot` lists. Any further ones go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> times = xr.date_range("2000", periods=60, freq="MS")
    >>> ozone = xr.DataArray(40 + np.sin(np.arange(60) * np.pi / 6), {"time": times})
    >>> ok.plot.trend(ok.trends(ozone.expand_dims(lat=[0, 30]))).savefig("trend.png")
    """
    if f"{name}_lower" not in trends:
        known = [str(key).removesuffix("_lower") for key in trends if str(key).endswith("_lower")]
        raise OzonekitError(
            f"There is no trend {name!r}. Give the result of ok.trends, and one of "
            f"{', '.join(known) or 'its trends'}."
        )
    found, lower, upper = (trends[name + side].squeeze() for side in ("", "_lower", "_upper"))
    dims = views.shown_dims(found)
    colours: dict[str, Any] = {"label": label, "diverging": True, "ax": ax, **options}
    if len(dims) < found.ndim:
        return field(found, **colours)
    if len(dims) == 1 and not views.horizontal_dims(found):
        return profiles({"": [found, lower, upper]}, label, ax, **options)
    return field(found, marked=(lower <= 0) & (upper >= 0), **colours)


def trend_note(found: xr.DataArray) -> str:
    """How to read the figure that `trend` draws of `found`."""
    flat, averaged = views.flattened(found)
    is_map = set(flat.dims) == views.horizontal_dims(flat)
    if averaged or (flat.ndim == 1 and not is_map):
        return averaged or "The band is the 95 % interval."
    return f"{'Dots mark' if is_map else 'Hatching marks'} where the 95 % interval includes zero."


def _mesh(field: xr.DataArray, label: str, marked: xr.DataArray | None, look: Look) -> Chart:
    """A field of two dimensions, the first of which is drawn upwards."""
    dims, units = list(field.dims), field.attrs.get("units")
    up, across = (DimensionAxis.of(field, dim) for dim in dims)
    cells = np.ix_(up.order, across.order)
    values = np.where(across.order < 0, np.nan, field.values[cells].astype(float))
    seen = values[np.ix_(look.sees("y", up.positions), look.sees("x", across.positions))]
    colours, panel = ColourScale.of(seen, look.colours), Panel(look, 1.9)
    centres, edges = (across.positions, up.positions), (across.edges, up.edges)
    drawn = shade(panel, centres, edges, values, colours, even=False)
    across.lay(panel.ax, "x", to_centres=look.colours.filled)
    up.lay(panel.ax, "y", np.isfinite(values).sum(axis=1) > 0, look.colours.filled)
    if marked is not None:
        _hatch(panel.ax, *edges, views.averaged(marked, dims).values[cells] > 0.5)
    panel.colour_bar(drawn, colours, label, units)
    figure = panel.finished()
    outline(panel, centres, values, colours, units)
    return figure


def _hatch(ax: Axes, x_edges: np.ndarray, y_edges: np.ndarray, marked: np.ndarray) -> None:
    """One patch over all the `marked` cells (y, x)."""
    rows, columns = (index[:, None] for index in np.nonzero(marked))
    x, y = x_edges[columns + np.array([0, 1, 1, 0])], y_edges[rows + np.array([0, 0, 1, 1])]
    cells = Path.make_compound_path_from_polys(np.stack([x, y], axis=-1))
    style: Any = {"fill": False, "edgecolor": INK, "linewidth": 0}
    patch = PathPatch(cells, hatch="////", **style)
    patch.set_hatch_linewidth(0.35)
    ax.add_artist(patch)


def profiles(
    lines: Mapping[str, Sequence[xr.DataArray]], label: str, ax: Axes | None = None, **options: Any
) -> Chart:
    """Named lines, each with any bounds, along one dimension: upright if that is the vertical."""
    field = next(iter(lines.values()))[0]
    axis, upright = DimensionAxis.of(field, field.dims[0]), vertical_dim(field) is not None
    panel = Panel(look := Look.of(ax, options), 2.2)
    ax, legend, drawn = panel.ax, {}, []
    for (name, arrays), colour in zip(lines.items(), look.palette(), strict=False):
        values, *ends = (array.values[axis.order].astype(float) for array in arrays)
        if ends:
            fill: Any = ax.fill_betweenx if upright else ax.fill_between
            fill(axis.positions, *ends, color=colour, alpha=0.2, linewidth=0)
        points = (values, axis.positions) if upright else (axis.positions, values)
        style = "o" if axis.kind == "names" else "o-"
        legend[name] = look.styled(ax.plot(*points, style, color=colour, markersize=2.5)[0])
        drawn.append(values)
    values = np.array(drawn)
    if ends or ((values < 0).any() and (values > 0).any()):
        (ax.axvline if upright else ax.axhline)(0, color=FAINT, linewidth=0.7)
    axis.lay(ax, "y" if upright else "x", np.isfinite(values).any(axis=0) if upright else None)
    value_axis(ax.xaxis if upright else ax.yaxis, values, label, field.attrs.get("units"))
    return panel.finished(legend if len(legend) > 1 else None)
