"""Figures of fitted results: forecasts, eigenvalues, a sweep, and a family's response."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ozonekit.atmosphere.time.calendars import as_dates, within
from ozonekit.checks import check_choice
from ozonekit.errors import OzonekitError
from ozonekit.plot.anomalies import anomaly_label
from ozonekit.plot.charts import band, series
from ozonekit.plot.drawing.canvas import Chart, Panel, log_ticks, value_axis
from ozonekit.plot.drawing.colours import FAINT, INK, finite_values
from ozonekit.plot.drawing.options import Look
from ozonekit.plot.wording import Scale, name_of
from ozonekit.surrogates.methods.baselines import BASELINES
from ozonekit.surrogates.modes import mode_table
from ozonekit.surrogates.scores import HELD_OUT

if TYPE_CHECKING:
    from ozonekit.scenarios.family import Family
    from ozonekit.surrogates.assessment.backtest import Assessment
    from ozonekit.surrogates.model import Surrogate

_IN_A_LEGEND = {"auto": "surrogate"}
_SWEPT = {"rank": "Rank", "window": "Years fitted", "horizon": "Years forecast"}
_MOST_TIMES_THE_BEST = 10  # the top of a sweep's axis, over its least error
_CURVE_POINTS, _POINTS_WITH_AN_INTERVAL = 101, 17


def column(
    assessment: "Assessment",
    *,
    label: str | None = None,
    zoom: bool = False,
    anomaly: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw the column of the data and of the surrogate, with its interval and the climatology.

    Parameters
    ----------
    assessment : Assessment
        The result of `ok.backtest` or `ok.score`.
    label : str, optional
        The name of the quantity.
    zoom : bool
        Show only the held-out times, and as long a time before them.
    anomaly : bool
        Subtract the data's mean seasonal cycle over the fitted times.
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
    >>> from ozonekit.synthetic.stratosphere import stratosphere_response
    >>> response = stratosphere_response(60, latitudes=3, spin_up_days=0)
    >>> ok.plot.column(ok.backtest(response, "mean")).savefig("column.png")
    """
    assessment.model._core.layout.column_weights()  # refuses, and says why, if there is no column
    return _forecast(assessment, "column", "Column", zoom, anomaly, label=label, ax=ax, **options)


def cell(
    assessment: "Assessment",
    *,
    label: str | None = None,
    zoom: bool = False,
    anomaly: bool = False,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw the data and the forecast, as `column` does, for the cell that varies most.

    Parameters
    ----------
    assessment : Assessment
        The result of `ok.backtest` or `ok.score`.
    label : str, optional
        The name of the quantity.
    zoom : bool
        Show only the held-out times, and as long a time before them.
    anomaly : bool
        Subtract the data's mean seasonal cycle over the fitted times.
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
    >>> ok.plot.cell(ok.backtest(ozone, "climatology")).savefig("cell.png")
    """
    name = name_of(assessment.model._core.layout.observed)
    return _forecast(assessment, "one_cell", name, zoom, anomaly, label=label, ax=ax, **options)


def _forecast(
    assessment: "Assessment", name: str, called: str, zoom: bool, anomaly: bool, **options: Any
) -> Chart:
    analysis = assessment.analysis
    predicted, methods = analysis[f"{name}_predicted"], analysis["method"].values.tolist()
    shown = [method for method in methods if method in (methods[0], "climatology")]
    has_interval = f"{name}_lower" in analysis
    fitted = within(as_dates(analysis["time"]), None, analysis.attrs["fitted_until"])
    if zoom:
        options.setdefault("xlim", around_the_forecast(analysis))
    if options["label"] is None:
        options["label"] = anomaly_label(called) if anomaly else called
    return series(
        {_IN_A_LEGEND.get(method, method): predicted.sel({"method": method}) for method in shown},
        (analysis[f"{name}_lower"], analysis[f"{name}_upper"]) if has_interval else None,
        observed=analysis[name],
        held_out_after=analysis.attrs["fitted_until"],
        anomaly=analysis[name][fitted] if anomaly else False,
        **options,
    )


def around_the_forecast(analysis: xr.Dataset) -> tuple[Any, None]:
    """Limits that hold the held-out times and as long before them, or else every time."""
    dates = as_dates(analysis["time"]).sort_values()
    held_out = np.sum(~within(dates, None, analysis.attrs["fitted_until"]))
    return dates[-max(2 * held_out, 3) :][0] if held_out else None, None


def spectrum(
    models: "Surrogate | Mapping[str, Surrogate]", *, ax: Axes | None = None, **options: Any
) -> Chart:
    """Draw the eigenvalues of one time step against the unit circle. A mode outside it grows.

    A marker's area follows its mode's amplitude. Where all lie near 1, only that arc is shown.

    Parameters
    ----------
    models : Surrogate or dict of them
        One DMD model, or several by name.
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
    >>> wave = np.sin(np.arange(60)[:, None] * np.pi / 6 + [0, 1, 2])
    >>> field = xr.DataArray(wave, {"time": times, "lat": [0, 30, 60]})
    >>> ok.plot.spectrum(ok.emulate(field, "dmd", rank=2)).savefig("spectrum.png")
    """
    named = models if isinstance(models, Mapping) else {models._core.settings.method: models}
    look = Look.of(ax, options)
    panel, entries, found = Panel(look, 2.3), dict[str, Any](), [np.ones(1)]
    ax = panel.ax
    for (name, model), colour in zip(named.items(), look.palette(), strict=False):
        table = mode_table(model._core)
        values = (table["eigenvalue_real"] + 1j * table["eigenvalue_imag"]).to_numpy(complex)
        shares = np.nan_to_num((table["amplitude"] / table["amplitude"].max()).to_numpy(float))
        values, sizes = np.r_[values, values.conj()], np.tile(14 + 60 * shares, 2)
        dots = ax.scatter(values.real, values.imag, sizes, color=colour, alpha=0.7, lw=0)
        entries[name] = look.styled(dots)
        found.append(values[np.isfinite(values)])
    points = np.concatenate(found)
    turn = float(np.clip(1.2 * np.abs(np.angle(points)).max(), 0.01, np.pi))
    is_whole = turn > 0.4 or np.abs(points - 1).max() > 0.4
    circle = np.exp(1j * np.linspace(-1, 1, 200) * (np.pi if is_whole else turn))
    [entries["unit circle"]] = ax.plot(circle.real, circle.imag, "--", color=INK, lw=0.8, zorder=0)
    if is_whole:
        ax.set_aspect("equal", adjustable="datalim")
    value_axis(ax.xaxis, 1, "Real part", ticks=4)
    value_axis(ax.yaxis, 1, "Imaginary part")
    return panel.finished(entries)


def sweep(
    table: pd.DataFrame,
    by: str = "rank",
    quantity: str = "field",
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Chart:
    """Draw each method's forecast RMSE against one setting of a sweep.

    A line is the median over the other settings, and its band their range. The dashed line is
    the median of the best baseline.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `ok.sweep`.
    by : {"rank", "window", "horizon"}
        The setting on the horizontal axis.
    quantity : str
        Whose error to draw, such as "field" or "column".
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
    >>> table = pd.DataFrame({"method": "dmd", "rank": [2, 4], "rmse": [0.3, 0.2]})
    >>> table = table.assign(period="held out", quantity="field", units="ppb")  # as in a sweep
    >>> ok.plot.sweep(table).savefig("sweep.png")
    """
    if by not in _SWEPT:
        raise OzonekitError(f"by is {by!r}. Choose from {', '.join(_SWEPT)}.")
    rows = table[(table["period"] == HELD_OUT) & (table["quantity"] == quantity)]
    if rows.empty:
        known = ", ".join(table["quantity"].dropna().unique())
        raise OzonekitError(f"The sweep has no forecast of {quantity!r}. Choose from {known}.")
    finite = finite_values(rows["rmse"])
    scale = Scale.of(np.median(finite) if finite.size else 1, rows["units"].fillna("").iloc[0])
    positive = finite[finite > 0] / scale.factor if (finite > 0).any() else np.ones(1)
    low = positive.min()
    errors = (rows["rmse"] / scale.factor).fillna(np.inf).clip(low, 1e6 * low)
    is_simple = rows["method"].isin(list(BASELINES))
    rivals = errors[is_simple].groupby(rows["method"]).median()
    typical = errors[~is_simple].groupby([rows["method"], rows[by]]).median()
    high = min(errors.max(), 1.4 * max(typical, default=low), _MOST_TIMES_THE_BEST * low)
    high = max(high, 1.2 * min(rivals, default=low))
    panel, entries = Panel(look := Look.of(ax, options), 2.1), {}
    ax = panel.ax
    ax.set(yscale="log", ylim=(low / 1.03, high * 1.03))
    methods = errors[~is_simple].groupby(rows["method"])
    for (method, own), colour in zip(methods, look.palette(), strict=False):
        spread = own.groupby(rows[by].astype(float)).agg(["median", "min", "max"])
        x = spread.index.to_numpy()
        band(ax, x, spread["min"].to_numpy(), spread["max"].to_numpy(), colour).set_alpha(0.09)
        [line] = ax.plot(x, spread["median"], "o-", c=colour, ms=2.5, lw=1.3)
        entries[str(method)] = look.styled(line)
    if len(rivals):
        best = errors[rows["method"] == rivals.idxmin()]
        dashes: Any = {"color": INK, "linewidth": 1, "linestyle": "--"}
        medians = best.groupby(rows[by].astype(float)).median()
        entries[str(rivals.idxmin())] = (
            ax.plot(medians.index, medians, **dashes)[0]
            if len(medians) > 1
            else ax.axhline(rivals.min(), **dashes)
        )
    ax.grid(axis="y", color=FAINT, alpha=0.25, linewidth=0.5)
    value_axis(ax.xaxis, 1, _SWEPT[by])
    ax.locator_params("x", integer=by == "rank", min_n_ticks=1)
    value_axis(ax.yaxis, 1, "RMSE", scale.units)
    log_ticks(ax.yaxis, *ax.get_ylim())
    return panel.finished(entries)


def response(
    family: "Family", parameter: str | None = None, *, ax: Axes | None = None, **options: Any
) -> Chart:
    """Draw the time-mean column against one parameter, with the others as in the central run.

    Steady runs also get their 90 % interval. Dots are the runs that lie on the line.

    Parameters
    ----------
    family : Family
        The result of `ok.emulate_scenarios`.
    parameter : str, optional
        By default the first.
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
    >>> from ozonekit.synthetic.stratosphere import stratosphere_response
    >>> amounts = [2, 4, 8]
    >>> runs = [stratosphere_response(1, amount=tg, latitudes=3, spin_up_days=9) for tg in amounts]
    >>> family = ok.emulate_scenarios([run[0] for run in runs], {"amount": amounts})
    >>> ok.plot.response(family).savefig("response.png")
    """
    parameter = parameter or family.names[0]
    check_choice("parameter", parameter, family.names)
    varied, centre = np.array(family.names) == parameter, central_run(family)
    runs, dots = family.runs.to_numpy(float, copy=True), "runs"
    amount = family._core.parameters.amount
    is_alone = (runs == centre)[:, ~varied].all(axis=1).sum() == 1
    if is_alone and amount is not None and not varied[amount]:  # each run has its own amount
        runs[:, amount], dots = centre[amount], "runs, at one amount"
    runs = runs[(runs == centre)[:, ~varied].all(axis=1)]
    own = runs[:, varied].ravel()

    def along(count: int) -> tuple[np.ndarray, np.ndarray]:
        x = np.union1d(np.linspace(*family.bounds[int(varied.argmax())], count), own)
        return x, np.where(varied, x[:, None], centre)

    x, designs = along(_CURVE_POINTS)
    columns, panel = family.column_and_gradient(designs)[0], Panel(Look.of(ax, options), 2.1)
    ax, colour = panel.ax, next(panel.look.palette())
    entries: dict[str, Artist] = {
        "scenarios": panel.look.styled(ax.plot(x, columns, color=colour, linewidth=1.4)[0]),
        dots: ax.plot(own, family.column_and_gradient(runs)[0], "o", color=INK, ms=4)[0],
    }
    if family._core.steady:
        x, designs = along(_POINTS_WITH_AN_INTERVAL)
        bounds = np.array([family.at(design).column_interval(None) for design in designs], float)
        entries["90 % interval"] = band(ax, x, bounds[:, 0], bounds[:, 1], colour)
    value_axis(ax.xaxis, x, parameter)
    value_axis(ax.yaxis, ax.get_ylim(), "Column", "DU")
    return panel.finished(entries)


def central_run(family: "Family") -> np.ndarray:
    """The parameters of the run nearest the middle of their ranges."""
    runs, (low, high) = family.runs.to_numpy(), np.transpose(family.bounds)
    return runs[
        np.linalg.norm((runs - low) / np.where(high > low, high - low, 1) - 0.5, axis=1).argmin()
    ]
