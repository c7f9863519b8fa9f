"""A surrogate's columns by latitude, band and layer, and their yearly means, with errors."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ozonekit.atmosphere.column_extent import ColumnExtent
from ozonekit.atmosphere.columns import regrouped
from ozonekit.atmosphere.space.levels import vertical_dim
from ozonekit.checks import check_level
from ozonekit.errors import OzonekitError
from ozonekit.numerics.time_series.memory import MEMORIES
from ozonekit.surrogates.core import SurrogateCore
from ozonekit.surrogates.preparation.cell_matrix import on_cells
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.uncertainty.error_model import CELLS, COLUMN

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class ColumnSums:
    """Columns of a surrogate, each a weighted sum of its cells, at some times or by year."""

    core: SurrogateCore
    timeline: Timeline
    yearly: bool
    known: xr.DataArray  # the columns of one time, with their labels: False where missing
    weights: "csr_array | None"  # cells by columns; None for the global one, which is calibrated

    @classmethod
    def of(
        cls, core: SurrogateCore, timeline: Timeline, extent: ColumnExtent, yearly: bool
    ) -> "ColumnSums":
        timeline = _whole_years(core, timeline) if yearly else timeline
        if extent == ColumnExtent():
            whole = xr.DataArray(True, attrs=core.layout.column_weights().attrs)
            return cls(core, timeline, yearly, whole, None)
        return cls(core, timeline, yearly, *_weights(core, extent))

    def centre(self) -> np.ndarray:
        """Times, or years, by columns."""
        return self._means(self.core.checked_series(self.timeline) @ self._patterns())

    def half_width(self, level: float) -> np.ndarray:
        """Weather averages out over a year, as far as its memory lets it. Other errors stay."""
        check_level(level)
        core, timeline, weights = self.core, self.timeline, self.weights
        if weights is None and not self.yearly:
            return core.half_width(timeline, COLUMN, level)
        weights = core.layout.column_weights().values[:, None] if weights is None else weights
        rows = max(1, _VALUES_AT_ONCE // (1 if self.weights is None else len(core.mean)))
        pieces = [timeline[start : start + rows] for start in range(0, len(timeline), rows)]
        variance = self._means(np.vstack([self._weather(piece) for piece in pieces]))
        if core.drivers:
            variance += core.lasting_variance(timeline, weights, self._averaging())
        trend = self._means(np.vstack([core.trend_sd(piece, self.weights) for piece in pieces]))
        return core.error_model().multiplier(level) * (np.sqrt(variance) + trend)

    def labelled(self, values: np.ndarray, **attrs: Any) -> xr.DataArray:
        known, dates = self.known, self.timeline.dates
        values = self.core.clipped(np.where(known.values.ravel(), values, np.nan))
        dim, times = (
            ("year", np.unique(dates.year)) if self.yearly else ("time", self.timeline.asked)
        )
        values, coords = values.reshape(-1, *known.shape), {dim: times, **known.coords.variables}
        return xr.DataArray(values, coords, (dim, *known.dims), "column", known.attrs | attrs)

    def _patterns(self) -> np.ndarray:
        if self.weights is None:
            return self.core.column_pattern[:, None]
        return self.core.patterns @ self.weights

    def _weather(self, timeline: Timeline) -> np.ndarray:
        """The variance that the weather leaves in a result, as it stands at each time."""
        core, errors = self.core, self.core.error_model()
        of = COLUMN if self.weights is None else CELLS
        whole, in_full = core.weather_sd(timeline, of) ** 2, np.ones(len(MEMORIES))
        if not self.yearly:
            return self._summed(whole, in_full)
        # Error that takes more than a season to build up lasts through a year.
        quick = replace(core, calibrate=lambda: errors.until(0.25))
        passing, steps = quick.weather_sd(timeline, of) ** 2, max(round(1 / core.record.step), 1)
        lags = np.abs(np.arange(1 - steps, steps)) / steps
        kept = (1 - lags) @ np.exp(-lags[:, None] / MEMORIES) / steps
        return self._summed(passing, kept) + self._summed((whole - passing).clip(0), in_full)

    def _summed(self, variance: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The sums' variance, from their cells' and the share `kept` of each of the `MEMORIES`."""
        errors = self.core.error_model()
        factor_shares, own_share = errors.factor_memory @ kept, errors.cell_memory @ kept
        loadings = errors.loadings[:, COLUMN if self.weights is None else CELLS]
        own = np.maximum(1 - np.sum(loadings**2, axis=0), 0)
        if self.weights is None:
            return (
                variance
                * (factor_shares @ loadings**2 + own_share * own)
                / ((loadings**2).sum() + own)
            )
        sd, own = np.sqrt(variance), variance * own
        shared = sum(
            share * ((sd * loading) @ self.weights) ** 2
            for share, loading in zip(factor_shares, loadings, strict=True)
        )
        # What no common factor explains is still shared by neighbours. So its variance lies
        # between that of independent cells and that of cells in step: take the geometric mean.
        return shared + own_share * np.sqrt(own @ self.weights**2) * (np.sqrt(own) @ self.weights)

    def _averaging(self) -> "csr_array | None":
        """Years by times: the weight of each step in its year's mean, if means are asked for."""
        if not self.yearly:
            return None
        from scipy.sparse import csr_array  # slow to import

        dates = self.timeline.dates
        years = np.unique(dates.year, return_inverse=True)[1]
        days = (
            np.asarray(dates.days_in_month) if self.core.record.is_monthly else np.ones(len(dates))
        )
        return csr_array((days / np.bincount(years, days)[years], (years, np.arange(len(dates)))))

    def _means(self, values: np.ndarray) -> np.ndarray:
        return self._averaging() @ values if self.yearly else values


def _whole_years(core: SurrogateCore, timeline: Timeline) -> Timeline:
    """Every step of each year that `timeline` touches."""
    years = np.unique(timeline.dates.year)
    dates = core.record.dates(f"{years[0]:04}", f"{years[-1]:04}")
    if core.record.step < 1 and (months := len(np.unique(dates.month))) < 12:
        raise OzonekitError(
            f"A yearly mean needs every month, and the model has steps in only {months}. "
            "Leave out yearly=."
        )
    return core.timeline(dates[np.isin(dates.year, years)])


def _weights(core: SurrogateCore, extent: ColumnExtent) -> tuple[xr.DataArray, "csr_array"]:
    from scipy.sparse import csr_array  # slow to import

    layout, whole = core.layout, core.layout.column_weights()
    grid = layout.observed.assign_coords(layout.meteorology)
    weights = xr.Variable(grid.dims, layout.on_grid(whole.values).reshape(grid.shape))
    share = extent.in_layers(grid)
    weights = regrouped((weights if share is None else weights * share).fillna(0), grid, extent)
    summed = [*extent.averaged_dims(grid), *filter(None, [vertical_dim(grid)])]
    known = weights.sum(summed, skipna=False).notnull()
    coords = {
        name: coord
        for name, coord in layout.observed.coords.variables.items()
        if set(coord.dims) <= set(known.dims) and name != "area"
    }
    attrs = extent.described(grid, whole.attrs)
    if extent.part != "total":
        attrs["long_name"] += ", parted at the fitted period's mean tropopause"
    numbers = on_cells(known.copy(data=np.arange(known.size).reshape(known.shape)), grid)
    places = np.arange(len(numbers)), numbers.astype(int)
    matrix = csr_array((np.nan_to_num(on_cells(weights, grid)), places), (len(numbers), known.size))
    return xr.DataArray(known, coords, attrs=attrs), matrix
