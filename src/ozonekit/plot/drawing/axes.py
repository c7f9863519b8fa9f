"""How a dimension is laid along an axis: levels with the ground at the bottom, any calendar."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ozonekit.atmosphere.space import levels
from ozonekit.atmosphere.space.grids import find_axis
from ozonekit.atmosphere.time.calendars import (
    Clock,
    as_dates,
    calendar_of,
    format_date,
    month_numbers,
    within,
)
from ozonekit.atmosphere.units import SEA_LEVEL_HPA, hectopascals, metres
from ozonekit.errors import OzonekitError
from ozonekit.plot.drawing.canvas import degree_axis, literal, log_ticks, value_axis
from ozonekit.plot.drawing.options import Look
from ozonekit.plot.drawing.views import edges_around
from ozonekit.plot.wording import name_of

_MOST_NAMES = 5
_GAP = 1.8  # times the usual step, above which a record is broken
_DATE_LETTERS = 33  # that fit along the axis


@dataclass(frozen=True)
class DimensionAxis:
    """A dimension's rising positions, and the order that puts its values there (-1 for none)."""

    kind: Literal["pressure", "latitude", "time", "names", "numbers"]
    positions: np.ndarray
    order: np.ndarray
    coordinate: xr.DataArray
    falls: bool = False

    @classmethod
    def of(cls, field: xr.DataArray, dim: Hashable) -> Self:
        coordinate, is_vertical = field[dim], dim == levels.vertical_dim(field)
        if dim == "time" and coordinate.dtype.kind in "MO":
            order = np.argsort(years := decimal_years(coordinate))
            years, step = years[order], np.median(np.diff(years[order]))
            after = np.repeat(gaps_in(years), 2)  # an empty cell at each end of a gap
            ends = np.column_stack([years[after[::2] - 1], years[after[::2]]])
            inner = ends + np.minimum(step, np.diff(ends) / 2.001) * [1, -1]
            positions = np.insert(years, after, inner.ravel())
            return cls("time", positions, np.insert(order, after, -1), coordinate)
        if coordinate.dtype.kind not in "fiu" or not np.isfinite(coordinate.values).all():
            order = np.arange(coordinate.size)
            return cls("names", order.astype(float), order, coordinate)
        values = coordinate.values.astype(float)
        if is_vertical and (pressures := _pressures(field, coordinate)) is not None:
            return cls("pressure", np.sort(pressures), np.argsort(pressures), coordinate, True)
        # Sigma falls with height. Any other level that is no length is stored surface first.
        is_sigma = values.min() >= 0 and values.max() <= 1 and coordinate.dtype.kind == "f"
        is_length = metres(coordinate.attrs.get("units"))
        falls = is_vertical and not is_length and (is_sigma or values[0] > values[-1])
        kind: Any = "latitude" if dim == find_axis(field, "latitude") else "numbers"
        return cls(kind, np.sort(values), np.argsort(values), coordinate, bool(falls))

    @property
    def edges(self) -> np.ndarray:
        if self.kind == "pressure":
            return np.exp(edges_around(np.log(self.positions)))
        edges = edges_around(self.positions)
        return edges.clip(-90, 90) if self.kind == "latitude" else edges

    def lay(
        self, ax: Axes, side: str, shown: np.ndarray | None = None, to_centres: bool = False
    ) -> None:
        """Along `side`, x or y, from the first to the last of the positions `shown`."""
        axis, edges = getattr(ax, f"{side}axis"), self.edges
        places = np.flatnonzero(shown) if shown is not None and shown.any() else [0, len(edges) - 2]
        low, high = edges[places[0]], edges[places[-1] + 1]
        if to_centres and places[-1] > places[0]:
            low, high = self.positions[[places[0], places[-1]]]
        name = name_of(self.coordinate)
        if self.kind == "pressure":
            ax.set(**{f"{side}scale": "log"})
            log_ticks(axis, low, high)
            axis.set_label_text("Pressure (hPa)")
        elif self.kind == "latitude":
            degree_axis(axis, "SN", high - low)
        elif self.kind == "time":
            time_axis(axis, self.coordinate)
        elif self.kind == "names":
            some = self.order[:: -(-len(self.order) // _MOST_NAMES)]
            letters = 45 // len(some) if side == "x" else 6
            axis.set_ticks(some, [literal(word, letters) for word in self.coordinate.values[some]])
            axis.set_label_text(literal(name, 30))
        else:
            units = self.coordinate.attrs.get("units")
            is_height = side == "y" and metres(units)
            value_axis(axis, self.positions, "Height" if is_height else name, units)
            is_whole = bool(np.all(self.positions % 1 == 0))
            axis.get_major_locator().set_params(integer=is_whole)
        ax.set(**{f"{side}lim": (high, low) if self.falls else (low, high)})


def _pressures(field: xr.DataArray, coordinate: xr.DataArray) -> np.ndarray | None:
    """In hPa. Hybrid levels get theirs over ground at sea level."""
    if all(term in field.coords for term in levels.HYBRID_TERMS):
        ap_bottom, b_bottom, ap_top, b_top = (field[term].values for term in levels.HYBRID_TERMS)
        values = (ap_bottom + ap_top + (b_bottom + b_top) * SEA_LEVEL_HPA) / 2
    elif size := hectopascals(coordinate.attrs.get("units")):
        values = np.abs(coordinate.values.astype(float)) * size
    else:
        return None
    return values if (values > 0).all() else None


def decimal_years(times: Any) -> np.ndarray:
    """Positions for dates of any calendar and any year, which Matplotlib's own dates are not."""
    dates = as_dates(times)
    calendar, first, last = calendar_of(dates), dates.min().year, dates.max().year + 1
    clock, years = Clock(calendar, f"{first:04}"), np.arange(first, last + 1)
    starts = clock.years([f"{year:04}-01-01" for year in years])
    return np.interp(clock.years(dates), starts, years)


def gaps_in(years: np.ndarray) -> np.ndarray:
    """The rows that follow a gap, among rising times."""
    steps = np.diff(years)
    return np.flatnonzero(steps > _GAP * np.median(steps)) + 1 if len(steps) else np.zeros(0, int)


def period_shown(times: Any, look: Look) -> tuple[np.ndarray, Look]:
    """The rows within `xlim`, in order, so that the other scales suit them. Dates leave `look`."""
    dates, axes = as_dates(times), dict(look.axes)
    ends = axes.get("xlim", (None, None))
    if all(end is None or isinstance(end, Real) for end in ends):
        years = decimal_years(dates)
        inside = (years >= (ends[0] or -np.inf)) & (years <= (ends[1] or np.inf))
    else:
        first, last = (None if end is None else str(end) for end in axes.pop("xlim"))
        inside = within(dates, first, last)
    if inside.sum() < min(2, len(dates)):
        raise OzonekitError(
            f"xlim= holds fewer than two of the times, which run from {format_date(dates.min())} "
            f"to {format_date(dates.max())}."
        )
    order = dates.argsort()
    return order[inside[order]], replace(look, axes=axes)


def time_axis(axis: Axis, times: Any) -> None:
    """Years; or for a short record, months, days or hours."""
    dates = as_dates(times).sort_values()
    years = decimal_years(dates)
    if years[-1] - years[0] > 2.05 or (len(years) > 1 and np.diff(years).min() > 0.9):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda year, _: f"{year:.0f}"))
        return
    months = month_numbers(dates)
    for keys, letters in ((months, 7), (32 * months + dates.day, 10), (years, 16)):
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        if len(firsts) >= min(3, len(dates)):
            most = _DATE_LETTERS // letters
            some = firsts[len(firsts) // (2 * most) :: -(-len(firsts) // most)]
            labels = [dates[row].isoformat()[:letters].replace("T", " ") for row in some]
            axis.set_ticks(years[some], labels)
            if years[some[-1]] > years[-1] - 0.012 * (letters - 4) * np.ptp(years):  # near the edge
                axis.get_ticklabels()[-1].set_horizontalalignment("right")
            return
