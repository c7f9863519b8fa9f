"""Lines, bars and points: series in time, named values, and predicted against observed."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from numpy.typing import ArrayLike

from ozonekit.atmosphere.time.calendars import as_dates, calendar_of
from ozonekit.errors import OzonekitError
from ozonekit.plot import anomalies
from ozonekit.plot.drawing.axes import decimal_years, gaps_in, period_shown, time_axis
from ozonekit.plot.drawing.canvas import Chart, Panel, literal, value_axis
from ozonekit.plot.drawing.colours import FAINT, INK, ColourScale, finite_values
from ozonekit.plot.drawing.options import Look
from ozonekit.plot.wording import name_of

_FEW_POINTS = 40
_MOST_IN_A_LEGEND = 12
_NAME_LETTERS = 24
_MOST_SCATTERED = 1500  # pairs; more are drawn as a density


def series(
    lines: xr.DataArray | Mapping[str, xr.DataArray],
    interval: tuple[ArrayLike, ArrayLike] | None = None,
    *,
    observed: xr.DataArray | None = None,
    held_out_after: Any = None,
    label: str | None = None,
    interval_name: str = "90 % interval",
    anomaly: bool | xr.DataArray | None = False,
    percent: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw series against time. Gaps are left open.

    Parameters
    ----------
    lines : xarray.DataArray or dict of them
        One series, one for each value of a second dimension, or several by name. All have the
        same times.
    interval : (lower, upper), optional
        A band around the first series.
    observed : xarray.DataArray, optional
        Data to draw in black.
    held_out_after : str or date, optional
        Later times are shaded as held out.
    label : str, optional
        The name of the quantity; by default that of the first series.
    interval_name : str
        What the legend calls the band.
    anomaly : bool or xarray.DataArray
        Subtract the mean seasonal cycle, or that of another record such as a base period.
        From a record of under two years, its one mean is subtracted. With `observed`, every
        series loses the cycle of the observations, so that a bias still shows.
    percent : bool
        Show the anomaly as a percentage of that cycle.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `color`, `xlim`, `ylabel` and the others that `ok.plot` lists. Any
        further ones, such as `linewidth`, go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> times = xr.date_range("2000", periods=60, freq="MS")
    >>> ozone = xr.DataArray(40 + np.sin(np.arange(60) * np.pi / 6), {"time": times})
    >>> ok.plot.series(ozone, (ozone - 1, ozone + 1)).savefig("series.png")
    """
    named = _named(lines)
    first = next(iter(named.values()))
    order, look = period_shown(first["time"], Look.of(ax, options))
    dates = as_dates(first["time"])[order]
    gaps = gaps_in(years := decimal_years(dates))
    anomaly = False if anomaly is None else anomaly

    def opened(values: Any, own: xr.DataArray) -> np.ndarray:
        """`own` is the series whose seasons `values` share."""
        if np.shape(values) != first.shape:
            raise OzonekitError(
                f"Each series must have the first one's {len(first)} times, and one has the shape "
                f"{np.shape(values)}. Select one cell, at the same times."
            )
        values, own = np.asarray(values, dtype=float), own if observed is None else observed
        if (reference := anomalies.reference_for(own, anomaly, percent)) is not None:
            normal = anomalies.usual(reference, first)
            if set(normal.dims) - {"time"}:
                raise OzonekitError("anomaly= must be one series. Select a cell, or average first.")
            values = values - normal.values
            if percent:
                values = 100 * values / abs(normal.where(normal != 0).values)
        return np.insert(values[order], gaps, np.nan)

    panel, x = Panel(look), np.insert(years, gaps, years[gaps])
    ax, entries = panel.ax, {}
    if observed is not None:
        data = opened(observed, observed)
        entries["data"] = _line(ax, x, data, color=INK, linewidth=0.8, zorder=2.3)
    for rank, ((name, line), colour) in enumerate(zip(named.items(), look.palette(), strict=False)):
        width = 1.4 if rank == 0 and len(x) < 500 else 0.9
        drawn = _line(ax, x, opened(line, line), color=colour, lw=width, zorder=2 if rank else 2.2)
        entries[name] = look.styled(drawn)
    if interval is not None:
        lower, upper = (opened(end, first) for end in interval)
        entries[interval_name] = band(ax, x, lower, upper, next(look.palette()))
    if held_out_after is not None:
        last = as_dates(held_out_after, calendar_of(dates))[0]
        if 0 < (fitted := int(np.sum(dates <= last))) < len(dates):
            start = years[fitted - 1 : fitted + 1].mean()
            entries["held out"] = ax.axvspan(start, years[-1], color="#f6ecd2", lw=0, zorder=0)
    if observed is not None:
        _keep_in_view(ax, finite_values(data))
    ax.set_xmargin(0.01)
    time_axis(ax.xaxis, dates)
    name = name_of(first)
    if anomaly is not False:
        name = anomalies.anomaly_label(name)
        ax.axhline(0, color=FAINT, linewidth=0.7, zorder=1)
    units = "%" if percent else first.attrs.get("units")
    value_axis(ax.yaxis, ax.get_ylim(), name if label is None else label, units)
    return panel.finished(entries if 1 < len(entries) <= _MOST_IN_A_LEGEND else None)


def curves(
    table: pd.DataFrame,
    *,
    label: str = "",
    units: str = "",
    reference: float | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw a line for each column of a table, against its index.

    Parameters
    ----------
    table : pandas.DataFrame
        The name of its index labels the horizontal axis.
    label, units : str
        The name and the units of the values.
    reference : float, optional
        A value to mark with a dashed line.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `color`, `xlim`, `ylabel` and the others that `ok.plot` lists. Any
        further ones, such as `linewidth`, go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd, ozonekit as ok
    >>> errors = pd.DataFrame({"linear": [5, 6], "mean": [8, 8]}, index=[10, 100])
    >>> ok.plot.curves(errors, label="RMSE", units="ppb").savefig("errors.png")
    """
    panel, entries = Panel(look := Look.of(ax, options)), {}
    ax, is_numeric = panel.ax, pd.api.types.is_numeric_dtype(table.index)
    x = table.index.to_numpy(float) if is_numeric else np.arange(len(table), dtype=float)
    for name, colour in zip(table.columns, look.palette(), strict=False):
        marker = "o" if len(x) < _FEW_POINTS else ""
        values = table[name].to_numpy(float)
        [line] = ax.plot(x, values, color=colour, marker=marker, markersize=3, lw=1.3)
        entries[name] = look.styled(line)
    if reference is not None:
        ax.axhline(reference, color=FAINT, linewidth=0.8, linestyle="--", zorder=1)
    if is_numeric:
        value_axis(ax.xaxis, x, str(table.index.name or ""))
        ax.locator_params("x", integer=bool(np.all(x % 1 == 0)))
    else:
        ax.set_xticks(x, [literal(name, max(50 // len(x), 4)) for name in table.index])
        ax.set_xlabel(literal(table.index.name or ""))
    value_axis(ax.yaxis, ax.get_ylim(), label, units)
    return panel.finished(entries if len(entries) <= _MOST_IN_A_LEGEND else None)


def band(ax: Axes, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, colour: str) -> Artist:
    return ax.fill_between(x, lower, upper, color=colour, alpha=0.2, lw=0)


def _named(lines: xr.DataArray | Mapping[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    if isinstance(lines, xr.DataArray):
        others = [dim for dim in lines.dims if dim != "time"]
        if len(others) == 1:
            names = lines[others[0]].values
            lines = {str(name): lines.isel({others[0]: n}) for n, name in enumerate(names)}
        else:
            name = name_of(lines)  # a long one is left to the axis
            lines = {name if 0 < len(name) <= _NAME_LETTERS else "value": lines}
    if not lines or any(getattr(line, "dims", None) != ("time",) for line in lines.values()):
        raise OzonekitError(
            "A series needs a DataArray with the dimension 'time', and at most one other. "
            "Select a cell, or average first."
        )
    return dict(lines)


def _line(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> Artist:
    """With a dot on each value that has no neighbour to be joined to."""
    held = np.pad(np.isfinite(y), 1)
    alone = held[1:-1] & ~held[:-2] & ~held[2:]
    if alone.any():
        style |= {"marker": "o", "markersize": 2, "markevery": alone}
    return ax.plot(x, y, **style)[0]


def _keep_in_view(ax: Axes, data: np.ndarray) -> None:
    """A forecast that runs away must not flatten the data."""
    if data.size and (margin := 2 * np.ptp(data)):
        low, high = ax.get_ylim()
        ax.set_ylim(max(low, data.min() - margin), min(high, data.max() + margin))


def bars(
    values: pd.Series,
    *,
    label: str = "",
    units: str = "",
    highlighted: Collection[str] | None = None,
    reference: float | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw a bar for each named value, such as weights.

    Parameters
    ----------
    values : pandas.Series
        Indexed by name.
    label, units : str
        The name and the units of the values.
    highlighted : collection of str, optional
        The names to colour; the rest are grey. By default all are coloured.
    reference : float, optional
        A value to mark with a dashed line.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `color`, `xlim`, `ylabel` and the others that `ok.plot` lists. Any
        further ones, such as `linewidth`, go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd, ozonekit as ok
    >>> ok.plot.bars(pd.Series({"A": 0.7, "B": 0.3}), label="Weight").savefig("weights.png")
    """
    panel = _rows(values.index, reference, Look.of(ax, options))
    own = next(panel.look.palette())
    colours = [own if highlighted is None or n in highlighted else FAINT for n in values.index]
    lengths = values.to_numpy(float)
    lengths = np.where(np.isfinite(lengths), lengths, np.nan)
    for bar in panel.ax.barh(np.arange(len(values)), lengths, height=0.7, color=colours):
        panel.look.styled(bar)
    value_axis(panel.ax.xaxis, lengths, label, units, ticks=4)
    return panel.finished()


def intervals(
    values: pd.Series,
    lower: pd.Series,
    upper: pd.Series,
    *,
    label: str = "",
    units: str = "",
    reference: float | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw a dot and its interval for each named value.

    Parameters
    ----------
    values, lower, upper : pandas.Series
        Indexed by name, in the same order.
    label, units : str
        The name and the units of the values.
    reference : float, optional
        A value to mark with a dashed line.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `color`, `xlim`, `ylabel` and the others that `ok.plot` lists. Any
        further ones, such as `linewidth`, go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pandas as pd, ozonekit as ok
    >>> means = pd.Series({"France": 41.0, "Spain": 44.0})
    >>> ok.plot.intervals(means, means - 2, means + 2, units="ppb").savefig("means.png")
    """
    panel, rows = _rows(values.index, reference, Look.of(ax, options)), np.arange(len(values))
    colour = next(panel.look.palette())
    panel.ax.hlines(rows, lower, upper, color=colour, alpha=0.45, linewidth=3)
    panel.look.styled(panel.ax.plot(values.to_numpy(float), rows, "o", color=colour, ms=4.5)[0])
    value_axis(panel.ax.xaxis, panel.ax.get_xlim(), label, units, ticks=4)
    return panel.finished()


def observed_predicted(
    observed: ArrayLike,
    predicted: ArrayLike,
    *,
    units: str = "",
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw predictions against observations, or their density if many, with the 1:1 line.

    Parameters
    ----------
    observed, predicted : array_like
        As many of each. Pairs with a missing value are left out.
    units : str
        The units of both.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `color`, `xlim`, `ylabel` and the others that `ok.plot` lists. Any
        further ones, such as `linewidth`, go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import ozonekit as ok
    >>> ok.plot.observed_predicted([30, 40, 50], [32, 39, 47]).savefig("pairs.png")
    """
    x, y = (np.asarray(values, dtype=float).ravel() for values in (observed, predicted))
    if x.shape != y.shape or not (paired := np.isfinite(x + y)).any():
        raise OzonekitError(
            f"There are {len(x):,} observations and {len(y):,} predictions. Give as many of "
            "each, with at least one pair that is not missing."
        )
    x, y = x[paired], y[paired]
    low, high = min(x.min(), y.min()), max(x.max(), y.max())
    margin = 0.04 * (high - low or abs(high) or 1)
    limits, is_dense = (low - margin, high + margin), len(x) > _MOST_SCATTERED
    panel = Panel(look := Look.of(ax, options), 2.5)
    ax = panel.ax
    if is_dense:
        counts, edges, _ = np.histogram2d(y, x, 70, [limits, limits])
        counts, choice = np.where(counts > 0, counts, np.nan), look.colours
        if choice.norm is None and choice.limits is None:
            norm = LogNorm(choice.vmin or 1, choice.vmax or max(np.nanmax(counts), 10))
            choice = replace(choice, norm=norm, vmin=None, vmax=None)
        shades = ColourScale.of(counts, choice)
        image = look.styled(ax.pcolorfast(edges, edges, counts, **shades.style))
        panel.colour_bar(image, shades, "Pairs in a bin", "")
    else:
        colour = next(look.palette())
        look.styled(ax.plot(x, y, "o", color=colour, markersize=3, alpha=0.5, mew=0)[0])
    ax.plot(limits, limits, color=INK, linewidth=0.8, linestyle="--")
    ax.set(xlim=limits, ylim=limits)
    value_axis(ax.xaxis, limits, "Observed", units)
    value_axis(ax.yaxis, limits, "Predicted", units)
    return panel.finished()


def _rows(names: pd.Index, reference: float | None, look: Look) -> Panel:
    if not len(names):
        raise OzonekitError("There is nothing to draw. Give at least one named value.")
    labels = [literal(name, _NAME_LETTERS) for name in names]
    panel = Panel(look, 0.2 * len(names) + 0.25)
    panel.ax.set_yticks(np.arange(len(names)), labels)
    if reference is not None:
        panel.ax.axvline(reference, color=INK, linewidth=0.8, linestyle="--")
    panel.ax.tick_params("y", length=0)
    panel.ax.set_ylim(len(names) - 0.4, -0.6)
    return panel
