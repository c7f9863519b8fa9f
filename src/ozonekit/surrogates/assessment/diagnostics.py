"""The fields and series by which a modeller judges a surrogate, gathered piece by piece."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ozonekit.atmosphere.column_extent import ColumnExtent
from ozonekit.atmosphere.space import levels
from ozonekit.atmosphere.space.grids import find_axis, place_name
from ozonekit.atmosphere.units import metres
from ozonekit.evaluation.groups import seasons
from ozonekit.parallel import in_local_threads, worker_count
from ozonekit.surrogates.columns import ColumnSums
from ozonekit.surrogates.core import SurrogateCore
from ozonekit.surrogates.preparation.cell_matrix import CellMatrix, on_cells
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.scores import Quantities, Tally, added, interval_sums
from ozonekit.surrogates.uncertainty.error_model import COLUMN, LEVEL, Columns

POD_MODES = 6
_FIRST_VALUES = 1_000_000
_BLOCK_CELLS = 3000  # a month of them stays in cache between the steps
_MOST_THREADS = 4  # they take turns between the steps
_OWN_NAMES = ("method", "period", "season", "band", "pod_mode", "mean", "sd", "bias", "column")
_BANDS = {"north": (20, 85), "tropics": (-20, 20), "south": (-85, -20)}
Tallies = Mapping[str, Mapping[str, Tally]]  # by period, and then by method


@dataclass(frozen=True)
class _Piece:
    """Some times of one period, with what every block of cells needs of them."""

    period: str
    values: np.ndarray
    terms: dict[str, np.ndarray]  # by method
    weights: np.ndarray  # each season, and then each POD mode, by times
    half_width: Callable[[Columns], np.ndarray] | None  # of the main method's interval


class Analysis:
    """`add` each piece of time in order. The main model is the first."""

    def __init__(
        self, models: list[SurrogateCore], fitted: Snapshots | None, first: np.ndarray
    ) -> None:
        """`first` is the first piece's values."""
        self.model = model = models[0]
        self.models, self.fitted = {one.settings.method: one for one in models}, fitted
        self.quantities = Quantities(model.layout, model.mean)
        cells = len(model.mean)
        self._dates: list = []
        self._pod = fitted.pod(POD_MODES) if fitted else None
        self._by_cell = np.zeros((8 + (self._pod.rank if self._pod else 0), cells))
        self._season_counts, self._by_season, self._pod_patterns = np.split(self._by_cell, [4, 8])
        self._bands = _band_moments(model.layout, model.mean)
        self._series: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
        self._blocks = self.quantities.blocks(_BLOCK_CELLS)
        self._tallies: list[dict[tuple[str, str], Tally]] = [{} for _ in self._blocks]
        self._of_column: dict[tuple[str, str], Tally] = {}  # both by period and method
        # The main method's `interval_sums`, by period and quantity.
        self.intervals: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(4))
        # One cell is followed through time: the one that varies most at first.
        first = first[: max(1, _FIRST_VALUES // model.layout.observed.size)]
        self._cell = int(np.nansum((first - model.mean) ** 2, axis=0).argmax())
        # Cells by the sums that are followed: that cell, the column, and the bands' moments.
        column = np.zeros(cells) if self.quantities.column is None else self.quantities.column
        bands = () if self._bands is None else (self._bands,)
        self._followed = np.column_stack([np.arange(cells) == self._cell, column, *bands])

    def add(self, period: str, timeline: Timeline, values: np.ndarray) -> None:
        terms = {name: one.series(timeline) for name, one in self.models.items()}
        half_width = self.model.half_width_at(timeline) if self.model.calibrate() else None
        piece = _Piece(period, values, terms, self._time_weights(timeline), half_width)
        numbers, threads = range(len(self._blocks)), min(worker_count(), _MOST_THREADS)
        sums: dict[tuple[str, str], Any] = defaultdict(float)
        for own in in_local_threads(
            partial(self._add_block, piece), numbers, threads, len(numbers)
        ):
            for key, part in own.items():
                sums[key] += part
        self._dates.append(timeline.dates)
        self._add_sums(piece, sums)

    def _add_block(self, piece: _Piece, number: int) -> dict[tuple[str, str], np.ndarray]:
        """Adds to these cells' own sums, and gives their share of the sums over every cell."""
        rings, tallies = self._blocks[number], self._tallies[number]
        part, cells = self.quantities.part(piece.values, rings), rings.cells
        truth, areas = part.truths["field"], self.quantities.areas[cells]
        seen = ~truth.missing if truth.has_gaps else np.ones((len(piece.values), 1))
        self._by_cell[:4, cells] += piece.weights[:4] @ seen
        self._by_cell[4:, cells] += piece.weights @ truth.values
        sums = {("followed", ""): truth.values @ self._followed[cells]}
        sums["area", ""] = seen @ areas if truth.has_gaps else areas.sum()
        if self.quantities.column is not None:
            sums["column", ""] = part.column_parts()
        for name, one in self.models.items():
            errors = part.errors(one.combined(piece.terms[name], cells))
            tallies[piece.period, name] = added(
                tallies.get((piece.period, name)), part.tally(errors)
            )
            sums["followed", name] = errors @ self._followed[cells]
            if piece.half_width and one is self.model:
                floor = part.values if one.layout.nonnegative else None
                sums["inside", ""] = interval_sums(
                    truth, errors, piece.half_width(cells), areas, floor
                )
            sums["square", name] = np.square(errors, out=errors) @ areas
        return sums

    def _add_sums(self, piece: _Piece, sums: Mapping[tuple[str, str], Any]) -> None:
        series, period, quantities = self._series, piece.period, self.quantities
        series["cell", ""].append(piece.values[:, self._cell].astype(np.float64))
        series["mass", ""].append((sums["followed", ""] + self.model.mean @ self._followed)[:, 2:])
        if piece.half_width:
            series["half_width", ""].append(piece.half_width(np.array([self._cell]))[:, 0])
            self.intervals[period, "field"] += sums["inside", ""]
        truth = None if quantities.column is None else quantities.column_truth(sums["column", ""])
        for name, one in self.models.items():
            in_cell, miss, mass = np.split(sums["followed", name], [1, 2], axis=1)
            series["rmse", name].append(np.sqrt(sums["square", name] / sums["area", ""]))
            series["cell", name].append(in_cell[:, 0])
            series["mass", name].append(mass)
            if truth:
                series["column", name].append(np.where(truth.missing, np.nan, miss)[:, 0])
                own = {"column": truth.sums(np.where(truth.missing, 0, miss))}
                self._of_column[period, name] = added(self._of_column.get((period, name)), own)
                if piece.half_width and one is self.model:
                    half = piece.half_width(COLUMN)
                    self.intervals[period, "column"] += interval_sums(truth, miss, half, np.ones(1))

    def _time_weights(self, timeline: Timeline) -> np.ndarray:
        """Each season, and then each POD mode, by times."""
        weights = np.eye(4)[seasons(timeline.dates).codes]
        if self.fitted and self._pod:
            rows = self.fitted.timeline.dates.get_indexer(timeline.dates)
            weights = np.hstack([weights, self._pod.series[rows] * (rows >= 0)[:, None]])
        return weights.T

    def tallies(self) -> Tallies:
        found: dict[str, dict[str, Tally]] = defaultdict(dict)
        for key in self._tallies[0]:
            whole = self.quantities.joined([of_block[key] for of_block in self._tallies])
            found[key[0]][key[1]] = whole | self._of_column.get(key, {})
        return found

    def dataset(self, tallies: Tallies) -> xr.Dataset:
        dates = self._dates[0].append(self._dates[1:])
        result = xr.Dataset(coords={"time": dates, "method": list(self.models)})
        units = {"units": self.quantities.units}
        result["rmse_in_time"] = (("method", "time"), self._by_method("rmse"), units)
        result.update(self._fields(tallies))
        result.update(self._one_cell())
        if self.quantities.column is not None:
            result.update(self._columns(dates))
        if self._bands is not None:
            result.update(self._centres())
        if self.fitted and self._pod and self._pod.rank:
            result.update(self._pod_modes(dates))
        attrs = self.model.layout.observed.attrs
        described = {key: value for key, value in attrs.items() if isinstance(value, str)}
        return result.assign_attrs(described, fitted_until=self.model.record.end)

    def _on_grid(self, cells: np.ndarray, has_units: bool = True, **leading: list) -> xr.DataArray:
        layout = self.model.layout.clear_of(*_OWN_NAMES)
        labelled = layout.labelled(layout.on_grid(cells), **leading)
        labelled.attrs = {"units": self.quantities.units if has_units else "1"}
        return labelled

    def _by_method(self, name: str) -> np.ndarray:
        return np.array([np.concatenate(self._series[name, method]) for method in self.models])

    def _fields(self, tallies: Tallies) -> dict[str, xr.DataArray]:
        methods = list(self.models)
        first, *others = (by_method[methods[0]]["field"] for by_method in tallies.values())
        whole = sum(others, first)
        count = _nan_if_zero(whole.count)
        shift = whole.truth / count
        seasonal = self.model.mean + self._by_season / _nan_if_zero(self._season_counts)
        season_names = list(seasons(self._dates[0]).categories)
        fields = {
            "mean": self._on_grid(self.model.mean + shift),
            "sd": self._on_grid(np.sqrt(np.maximum(whole.square_truth / count - shift**2, 0))),
            "seasonal_mean": self._on_grid(seasonal, season=season_names),
        }
        scores = [[tally[m]["field"].by_cell() for m in methods] for tally in tallies.values()]
        for name in scores[0][0]:
            cells = np.array([[one[name] for one in period] for period in scores])
            fields[name] = self._on_grid(cells, name != "r2", period=list(tallies), method=methods)
        return fields

    def _one_cell(self) -> dict[str, xr.Variable]:
        grid, truth = self.model.layout.observed, np.concatenate(self._series["cell", ""])
        predicted = truth + self._by_method("cell")
        units = {"units": self.quantities.units}
        index = np.unravel_index(np.flatnonzero(grid.values)[self._cell], grid.shape)
        place = place_name(grid[index], grid.dims)
        found = {
            "one_cell": xr.Variable("time", truth, units | {"place": place}),
            "one_cell_predicted": xr.Variable(("method", "time"), predicted, units),
        }
        if widths := self._series["half_width", ""]:
            half_width = np.concatenate(widths)
            floor = 0 if self.model.layout.nonnegative else -np.inf
            lower = np.maximum(predicted[0] - half_width, floor)
            found["one_cell_lower"] = xr.Variable("time", lower, units)
            found["one_cell_upper"] = xr.Variable("time", predicted[0] + half_width, units)
        return found

    def _columns(self, dates: object) -> dict[str, xr.Variable]:
        scored = [
            ColumnSums.of(model, model.timeline(dates), ColumnExtent(), yearly=False)
            for model in self.models.values()
        ]
        predicted = [sums.labelled(sums.centre()).variable for sums in scored]
        # Where a cell is missing, the model's own value stands in for it.
        truth = predicted[0].copy(data=predicted[0].values - self._by_method("column")[0])
        columns = {"column": truth, "column_predicted": xr.Variable.concat(predicted, "method")}
        if self.model.calibrate():
            centre, half = scored[0].centre(), scored[0].half_width(LEVEL)
            lower, upper = map(scored[0].labelled, (centre - half, centre + half))
            columns |= {"column_lower": lower.variable, "column_upper": upper.variable}
        return columns

    def _centres(self) -> dict:
        truth = np.concatenate(self._series["mass", ""])
        mass, moment = np.split(np.vstack([[truth], truth + self._by_method("mass")]), 2, axis=-1)
        altitudes = moment / _nan_if_zero(mass)
        attrs = {"units": "km", "long_name": "altitude of the centre of mass"}
        return {
            "centre_of_mass": (("time", "band"), altitudes[0], attrs),
            "centre_of_mass_predicted": (("method", "time", "band"), altitudes[1:], attrs),
            "band": list(_BANDS),
        }

    def _pod_modes(self, dates: object) -> dict:
        assert self.fitted and self._pod
        times, numbers = len(self.fitted), list(range(1, self._pod.rank + 1))
        coords = {"time": self.fitted.timeline.dates, "pod_mode": numbers}
        series = xr.DataArray(self._pod.series * np.sqrt(times), coords)
        return {
            "pod_pattern": self._on_grid(self._pod_patterns / np.sqrt(times), pod_mode=numbers),
            "pod_series": series.reindex(time=dates),
            "pod_share": ("pod_mode", self._pod.singular_values**2 / self.fitted.energy),
        }


def _nan_if_zero(divisor: np.ndarray) -> np.ndarray:
    return np.where(divisor != 0, divisor, np.nan)


def _band_moments(layout: CellMatrix, mean: np.ndarray) -> np.ndarray | None:
    """Cells by each band's mass and then each band's mass times altitude, for a unit of field.

    Gains and losses of a response would cancel, so a cell counts in the direction of its mean.
    """
    grid = layout.observed
    vertical, latitude = levels.vertical_dim(grid), find_axis(grid, "latitude")
    if layout.column_values is None or vertical is None or latitude is None:
        return None
    if (pressures := levels.level_pressures(grid)) is not None:
        heights = pressures.copy(data=levels.standard_height(pressures.values))
    elif size := metres(grid[vertical].attrs.get("units")):
        heights = grid[vertical].variable * (size / 1000)
    else:
        return None
    latitudes = on_cells(grid[latitude].variable, grid)
    inside = [(latitudes >= south) & (latitudes <= north) for south, north in _BANDS.values()]
    mass = np.column_stack(inside) * (layout.column_values * np.sign(mean))[:, None]
    return np.hstack([mass, mass * on_cells(heights, grid)[:, None]])
