"""Maps with coastlines: of a grid, of points, or of regions."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from ozonekit.atmosphere.space.grids import find_axis
from ozonekit.errors import OzonekitError
from ozonekit.numerics.space.sphere import wrap_longitude
from ozonekit.plot.drawing import views
from ozonekit.plot.drawing.canvas import Chart, Panel, degree_axis
from ozonekit.plot.drawing.coastlines import outlines
from ozonekit.plot.drawing.colours import INK, ColourScale, stipple
from ozonekit.plot.drawing.options import Look
from ozonekit.plot.drawing.shading import outline, shade

if TYPE_CHECKING:
    from ozonekit.io.maps.regions import RegionsLike

Extent = tuple[float, float, float, float]  # west, east, south, north
_EMPTY_DEGREES = 120  # a gap so wide is outside the map, wherever the date line lies
_DOTS_ACROSS = 50
_BORDERS_UNDER_DEGREES = 130


def map(
    field: xr.DataArray,
    *,
    label: str | None = None,
    marked: xr.DataArray | None = None,
    anomaly: xr.DataArray | None = None,
    percent: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw a map with coastlines.

    Parameters
    ----------
    field : xarray.DataArray
        A grid, or points with `lat` and `lon` coordinates. Other dimensions are averaged.
    label : str, optional
        The name of the quantity; by default the field's own.
    marked : xarray.DataArray, optional
        True for the cells that get a dot.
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
    >>> ozone = xr.DataArray(np.eye(2), {"lat": [45, 55], "lon": [0, 10]}, name="ozone")
    >>> ok.plot.map(ozone, limits=(0, 2)).savefig("map.png")
    """
    field = views.checked(field)
    if not (horizontal := views.horizontal_dims(field)):
        raise OzonekitError(
            f"A map needs several latitudes and longitudes, and the field has "
            f"{dict(field.sizes)}. Use plot.field, which draws any field."
        )
    lat, lon = (field[find_axis(field, axis)] for axis in ("latitude", "longitude"))
    is_grid = lat.ndim == lon.ndim == 1 and lat.dims != lon.dims
    dims = [*lat.dims, *lon.dims] if is_grid else [d for d in field.dims if d in horizontal]
    flat, label = views.reduced(field, dims, label, anomaly, percent)
    values, units = flat.values.astype(float), flat.attrs.get("units")
    dots = None if marked is None else views.averaged(marked, dims).values > 0.5
    look = Look.of(ax, options).about_zero(anomaly)
    if is_grid:
        y, rows = np.unique(lat.values.astype(float), return_index=True)
        x, columns = np.unique(_in_view(lon.values, look), return_index=True)
        cells = np.ix_(rows, columns)
        values, centres = values[cells], (x, y)
        shades = ColourScale.of(values[np.ix_(look.sees("y", y), look.sees("x", x))], look.colours)
        y, x = views.edges_around(y).clip(-90, 90), views.edges_around(x)
        spanned = centres if look.colours.filled else (x, y)
        panel = _base((*spanned[0][[0, -1]], *spanned[1][[0, -1]]), look)
        view = panel.ax.axis()
        drawn = shade(panel, centres, (x, y), values, shades, even=True)
        panel.ax.axis(view)
        if dots is not None:
            stipple(panel.ax, x, y, dots[cells])
    else:
        y, x = (axis.transpose(*dims).values for axis in xr.broadcast(lat, lon))
        if not (placed := np.isfinite(y + x)).any():
            raise OzonekitError("No point has a latitude and a longitude. Give some.")
        y, x = y[placed], _in_view(x[placed], look)
        shades = ColourScale.of(values[placed][look.sees("x", x) & look.sees("y", y)], look.colours)
        panel, size = _base(_padded(x, y), look), float(np.clip(5000 / len(y), 5, 24))
        if is_mesh := placed.all() and _is_smooth(x.reshape(placed.shape)):
            centres = x.reshape(placed.shape), y.reshape(placed.shape)
            corners = _corners(centres[0]), _corners(centres[1])
            drawn = shade(panel, centres, corners, values, shades, even=False)
            panel.ax.set_facecolor("white")
        elif look.colours.filled or look.colours.contours is not False:
            raise OzonekitError("Points have no contours. Leave out filled= and contours=.")
        else:
            style: Any = {
                "edgecolors": INK,
                "linewidths": np.interp(len(y), [200, 1500], [0.25, 0.05]),
                "zorder": 2.2,
            }
            drawn = look.styled(
                panel.ax.scatter(x, y, size, values[placed], **style, **shades.style)
            )
        if dots is not None:
            if is_mesh:  # a dot in every cell of a fine grid would hide the colours
                every = 1 + max(dots.shape) // _DOTS_ACROSS
                dots = dots & np.all(np.indices(dots.shape) % every == 0, axis=0)
            dotted = dots[placed]
            panel.ax.scatter(
                x[dotted], y[dotted], size / 2, INK, edgecolors="w", lw=0.25, zorder=2.3
            )
    panel.colour_bar(drawn, shades, label, units)
    figure = panel.finished()
    if look.colours.contours is not False:
        outline(panel, centres, values, shades, units)
    return figure


def regions(
    values: pd.Series,
    regions: "RegionsLike" = "countries",
    *,
    label: str = "",
    units: str = "",
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw a map of regions, each in the colour of its value.

    Parameters
    ----------
    values : pandas.Series
        Indexed by the names of some of `regions`.
    regions : str or path
        A built-in set of regions, or a file of them.
    label, units : str
        The name and the units of the values.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `cmap`, `vmin`, `vmax`, `levels`, `norm`, `cbar_kwargs`,
        and the others that `ok.plot` lists. Any further ones go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd, ozonekit as ok
    >>> means = pd.Series({"France": 41.0, "Spain": 44.0})
    >>> ok.plot.regions(means, units="ppb").savefig("countries.png")
    """
    import shapely

    from ozonekit.io.maps.regions import open_regions

    if not len(values):
        raise OzonekitError("There are no values to map. Give one for at least one region.")
    chosen = open_regions(regions).select(values.index)
    by_name = values.groupby([chosen.find(name) for name in values.index]).mean()
    boxes = shapely.bounds(chosen.polygons)
    lon = _unbroken(np.linspace(boxes[:, 0], boxes[:, 2], 9).ravel(), wrap=False)
    extent = _padded(lon, boxes[:, 1::2])
    order = np.argsort(-shapely.area(chosen.polygons))  # one region may lie within another
    tolerance = (extent[1] - extent[0]) / 1500
    simple = shapely.simplify(chosen.polygons[order], tolerance, preserve_topology=False)
    simple, sources = shapely.get_parts(shapely.orient_polygons(simple), return_index=True)
    drawn = ~shapely.is_empty(simple)
    paths = [
        Path.make_compound_path(
            *(Path(shapely.get_coordinates(ring), closed=True) for ring in shapely.get_rings(one))
        )
        for one in simple[drawn]
    ]
    filling = by_name[list(chosen.names)].to_numpy(float)[chosen.owners[order][sources][drawn]]
    if extent[1] > 180:
        paths += [Path(path.vertices + np.array([360, 0]), path.codes) for path in paths]
        filling = np.tile(filling, 2)
    look = Look.of(ax, options)
    shades, panel = ColourScale.of(by_name, look.colours), _base(extent, look)
    filled = PathCollection(paths, array=filling, **shades.style)
    filled.set(edgecolor="face", linewidth=0.2)
    panel.ax.add_collection(look.styled(filled), autolim=False)
    panel.colour_bar(filled, shades, label, units)
    return panel.finished()


def _is_smooth(lon: np.ndarray) -> bool:
    """Whether these are of rows and columns of cells, with no seam or pole among them."""
    is_grid = lon.ndim == 2 and min(lon.shape) > 1
    return is_grid and all(abs(np.diff(lon, axis=axis)).max() < 30 for axis in (0, 1))


def _corners(centres: np.ndarray) -> np.ndarray:
    wide = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (wide[1:, 1:] + wide[1:, :-1] + wide[:-1, 1:] + wide[:-1, :-1]) / 4


def _unbroken(lon: np.ndarray, wrap: bool = True) -> np.ndarray:
    """Within ±180, or beyond 180 for a region that crosses the date line."""
    lon = wrap_longitude(lon.astype(float)) if wrap else lon
    rising = np.unique(lon)
    gaps = np.diff(rising, append=rising[0] + 360)
    if gaps.max() <= max(gaps[-1], _EMPTY_DEGREES):
        return lon
    return np.where(lon <= rising[gaps.argmax()], lon + 360, lon)


def _in_view(lon: np.ndarray, look: Look) -> np.ndarray:
    """Within half a turn of the middle of `xlim`, so that a map can be centred anywhere."""
    if np.isnan(middle := np.array(look.axes.get("xlim", np.nan), float).mean()):
        return _unbroken(lon)
    return middle + wrap_longitude(lon.astype(float) - middle)


def _padded(lon: np.ndarray, lat: np.ndarray) -> Extent:
    if np.ptp(lon) > 300:
        return -180, 180, -90, 90
    margin = max(0.06 * max(np.ptp(lon), np.ptp(lat)), 0.3)
    sideways = max(margin, (1.4 * np.ptp(lat) - np.ptp(lon)) / 2)
    upwards = max(margin, (0.35 * np.ptp(lon) - np.ptp(lat)) / 2)
    south, north = max(lat.min() - upwards, -90), min(lat.max() + upwards, 90)
    return lon.min() - sideways, lon.max() + sideways, south, north


def _base(extent: Extent, look: Look) -> Panel:
    """Axes in degrees with their coastlines, true to shape at the middle of a region."""
    asked = np.array(
        [look.axes.get(name, (None, None)) for name in ("xlim", "ylim")], float
    ).ravel()
    west, east, south, north = extent = tuple(np.where(np.isnan(asked), extent, asked).tolist())
    if west >= east or south >= north:
        raise OzonekitError(
            "On a map, xlim= runs from west to east, and ylim= from south to north."
        )
    stretch = 1 if east - west > 180 else 1 / max(np.cos(np.radians((south + north) / 2)), 0.3)
    shape = stretch * (north - south) / (east - west)
    panel = Panel(look, shape=shape)
    coasts, borders = outlines(*extent)
    line: Any = {"color": INK}
    width = 0.35 if east - west > 180 else 0.5
    halo = withStroke(linewidth=2.5 * width, foreground="white", alpha=0.4)  # for dark colours
    panel.ax.plot(*coasts.T, linewidth=width, path_effects=[halo], **line)
    if east - west < _BORDERS_UNDER_DEGREES:
        panel.ax.plot(*borders.T, linewidth=0.3, alpha=0.4, **line)
    panel.ax.axis(extent)
    panel.ax.set_aspect(stretch)
    panel.ax.spines[:].set_visible(True)
    degree_axis(panel.ax.xaxis, "WE", east - west)
    degree_axis(panel.ax.yaxis, "SN", north - south)
    if shape > 1:
        panel.ax.locator_params("x", nbins=3 if shape < 2 else 2, min_n_ticks=2)
    if shape >= 2:  # only two labels fit, and only if they point away from each other
        ticks = [tick for tick in panel.ax.get_xticks() if west <= tick <= east]
        panel.ax.set_xticks(ticks[:1] + ticks[-1:])
        for label, side in zip(panel.ax.get_xticklabels(), ("right", "left"), strict=False):
            label.set(horizontalalignment=side)
    panel.figure.has_coastlines = True
    return panel
