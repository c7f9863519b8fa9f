"""A fitted surrogate as users see it: labelled predictions, its summary and its file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.column_extent import By, ColumnExtent, ColumnPart, Limits
from ozonekit.checks import check_level, check_whole_number
from ozonekit.display import Summarised
from ozonekit.errors import OzonekitError
from ozonekit.io.model_file import Arrays, ModelFile, as_json, write_model
from ozonekit.io.outputs import protect_inputs
from ozonekit.io.paths import PathLike
from ozonekit.numerics.threads import product
from ozonekit.surrogates.columns import ColumnSums
from ozonekit.surrogates.core import Settings, SurrogateCore, parts_in_words, subject
from ozonekit.surrogates.effects import effects, in_words, responses
from ozonekit.surrogates.methods.fit import Fit, Part
from ozonekit.surrogates.methods.registry import DYNAMICS
from ozonekit.surrogates.modes import dmd_modes, has_modes, mode_table
from ozonekit.surrogates.preparation.cell_matrix import CellMatrix
from ozonekit.surrogates.preparation.drivers import Drivers
from ozonekit.surrogates.preparation.fitted_period import Record
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.scores import verdict
from ozonekit.surrogates.uncertainty.error_model import ErrorModel

MAX_VALUES_AT_ONCE = 1_000_000_000
_MODE_COLUMNS = ["mode", "period", "decay_time", "amplitude", "frequency_sd", "amplitude_sd"]
_OBSERVED = "ozonekit_observed"
_DYNAMICS_NAMES = {kind: name for name, kind in DYNAMICS.items()}


@dataclass(frozen=True, repr=False, eq=False)
class Surrogate(Summarised):
    """A small model that gives a field at any time, past or future. `emulate` fits one.

    Attributes
    ----------
    scores : pandas.DataFrame or None
        The scores that the model carries, from `with_scores` or from the command.
    """

    _core: SurrogateCore

    @property
    def scores(self) -> pd.DataFrame | None:
        return self._core.scores

    def predict(self, times: Any, drivers: Any = None) -> xr.DataArray:
        """Predict the field.

        Parameters
        ----------
        times : dates, text or slice
            A coordinate, an index, an array, a date or ISO text. A year ('2030'), a month
            ('2030-07') or a slice stands for all the record's steps in it, as a day does where
            the step is shorter.
        drivers : table or path, optional
            Another path of the fitted drivers, under their names and in their units. It must cover
            `times`. Before it starts, the fitted path holds.

        Returns
        -------
        xarray.DataArray
            The field, on its own grid and in its own units.

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "mean")
        >>> model.predict("2030-07").sizes["time"]
        31
        """
        core, timeline = self._core, self._timeline(times, 1, drivers)
        return self._field(product(core.checked_series(timeline), core.grid_patterns), timeline)

    def interval(
        self, times: Any, level: float = 0.9, drivers: Any = None
    ) -> tuple[xr.DataArray, xr.DataArray]:
        """Give bounds on the field that count every source of error.

        Parameters
        ----------
        times : dates, text or slice
            As for `predict`.
        level : float
            The share of true values that the interval should hold.
        drivers : table or path, optional
            As for `predict`.

        Returns
        -------
        lower, upper : xarray.DataArray

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "mean")
        >>> lower, upper = model.interval("2030-07", level=0.5)
        >>> bool((lower <= upper).all())
        True
        """
        core, timeline = self._core, self._timeline(times, 2, drivers)
        lower, upper = map(core.layout.on_grid, core.bounds(timeline, level))
        return self._field(lower, timeline), self._field(upper, timeline)

    def sample(
        self, times: Any, count: int = 100, seed: int = 0, drivers: Any = None
    ) -> xr.DataArray:
        """Draw possible paths of the true field, whose errors are related in time and space.

        Parameters
        ----------
        times : dates, text or slice
            As for `predict`.
        count : int
            The number of paths.
        seed : int
            The same seed gives the same paths.
        drivers : table or path, optional
            As for `predict`.

        Returns
        -------
        xarray.DataArray
            The paths, along a dimension `sample`.

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "mean")
        >>> model.sample("2030-07", count=3).shape[:2]
        (3, 31)
        """
        check_whole_number("count", count, 1)
        if seed is not None:
            check_whole_number("seed", seed, 0)
        core, timeline = self._core, self._timeline(times, 3 * count, drivers)
        paths = core.layout.on_grid(core.draw_errors(timeline, count, np.random.default_rng(seed)))
        paths += core.checked_series(timeline) @ core.grid_patterns
        return self._field(paths, timeline, sample=np.arange(count))

    def column(
        self,
        times: Any,
        by: By = "globe",
        part: ColumnPart = "total",
        *,
        band: Limits = None,
        pressure: Limits = None,
        yearly: bool = False,
        drivers: Any = None,
    ) -> xr.DataArray:
        """Predict the column, without building the field.

        Parameters
        ----------
        times : dates, text or slice
            As for `predict`.
        by, part, band, pressure
            As for `ok.column`: by default, the whole column's global mean. The tropopause and
            the layers' pressures are the means of the fitted period.
        yearly : bool
            Give the mean of each whole year that `times` touch, along `year`.
        drivers : table or path, optional
            As for `predict`.

        Returns
        -------
        xarray.DataArray
            The column in DU at each time.

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "mean")
        >>> model.column("2030").attrs["units"]
        'DU'
        """
        sums = self._sums(times, ColumnExtent.of(by, part, band, pressure), yearly, drivers)
        return sums.labelled(sums.centre(), **self._conditions(sums.timeline))

    def column_interval(
        self,
        times: Any,
        level: float = 0.9,
        *,
        by: By = "globe",
        part: ColumnPart = "total",
        band: Limits = None,
        pressure: Limits = None,
        yearly: bool = False,
        drivers: Any = None,
    ) -> tuple[xr.DataArray, xr.DataArray]:
        """Give bounds on the column, in DU.

        Parameters
        ----------
        times : dates, text or slice
            As for `predict`.
        level : float
            The share of true values that the interval should hold.
        by, part, band, pressure, yearly, drivers
            As for `column`.

        Returns
        -------
        lower, upper : xarray.DataArray

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "mean")
        >>> lower, upper = model.column_interval("2030")
        >>> bool((lower < upper).all())
        True
        """
        sums = self._sums(times, ColumnExtent.of(by, part, band, pressure), yearly, drivers)
        centre, half, attrs = sums.centre(), sums.half_width(level), self._conditions(sums.timeline)
        return sums.labelled(centre - half, **attrs), sums.labelled(centre + half, **attrs)

    def effects(self, times: Any, drivers: Any = None) -> xr.DataArray:
        """Give each driver's part of the field.

        Parameters
        ----------
        times, drivers
            As for `predict`.

        Returns
        -------
        xarray.DataArray
            The effects along a dimension `driver`, in the field's units. Each is measured from
            its driver's `reference`: zero, or else the fitted value that is nearest to zero.

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> field = stratosphere_response(days=60)
        >>> model = ok.emulate(field, "structural", drivers={"ramp": field.time.dt.dayofyear})
        >>> model.effects(field.time).dims[:2]
        ('driver', 'time')
        """
        return effects(self._core, self._timeline(times, self._driver_count, drivers))

    def effects_interval(
        self, times: Any, level: float = 0.9, drivers: Any = None
    ) -> tuple[xr.DataArray, xr.DataArray]:
        """Give bounds on each driver's part of the field.

        Parameters
        ----------
        times, level, drivers
            As for `interval`.

        Returns
        -------
        lower, upper : xarray.DataArray

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> field = stratosphere_response(days=60)
        >>> model = ok.emulate(field, "structural", drivers={"ramp": field.time.dt.dayofyear})
        >>> lower, upper = model.effects_interval(field.time)
        >>> bool((lower <= upper).all())
        True
        """
        check_level(level)
        timeline = self._timeline(times, 2 * self._driver_count, drivers)
        scores = NormalDist().inv_cdf((1 + level) / 2)
        return effects(self._core, timeline, -scores), effects(self._core, timeline, scores)

    def responses(self) -> xr.Dataset:
        """Describe what a lasting rise of each driver, by its fitted `sd`, does to the field.

        Returns
        -------
        xarray.Dataset
            `pattern` is the yearly mean effect after as long as the record. `season` is its root
            mean square in each month, and `step_response` at each `lag` in years. `half_time` is
            the lag at which that reaches half its last value.

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> field = stratosphere_response(days=60)
        >>> model = ok.emulate(field, "structural", drivers={"ramp": field.time.dt.dayofyear})
        >>> model.responses()["step_response"].dims
        ('driver', 'lag')
        """
        return responses(self._core)

    def modes(self, times: Any = None) -> xr.Dataset:
        """Describe the DMD modes. A model that has none refuses.

        Parameters
        ----------
        times : dates, text or slice, optional
            The times of the modes' series. By default they are the fitted period.

        Returns
        -------
        xarray.Dataset
            Each mode's period, decay time, amplitude, pattern and series, with any bags' spread.

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "c-optdmd", rank=2)
        >>> model.modes()["period"].attrs["units"]
        'year'
        """
        return dmd_modes(self._core, self._timeline(slice(None) if times is None else times))

    def summary(self) -> str:
        """Say what was fitted and how, with any scores and cautions.

        Returns
        -------
        str

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "mean")
        >>> model.summary().splitlines()[2]
        'The time mean'
        """
        core, settings, fit = self._core, self._core.settings, self._core.fit
        given = {"rank": settings.rank, **settings.options, "seed": settings.seed}
        chosen = ", ".join(f"{key} {value}" for key, value in given.items() if value is not None)
        lines = [
            f"Surrogate of {subject(core)}",
            f"Fitted by {settings.method} ({chosen}) on {core.record}",
            *parts_in_words(core),
        ]
        if core.response:
            lines[3:3] = in_words(core)
        if has_modes(core) and len(table := mode_table(core)):
            lines += [
                "Modes (times in years; a negative decay time is growth):",
                table.filter(_MODE_COLUMNS).to_string(index=False, float_format="{:.4g}".format),
            ]
        lines += (note for note in fit.notes if note not in fit.cautions)
        if core.scores is not None:
            lines.append(verdict(core.scores))
        return "\n".join([*lines, *(f"Caution: {caution}" for caution in fit.cautions)])

    def with_scores(self, scores: pd.DataFrame) -> "Surrogate":
        """Attach scores, which then show in the summary and are saved with the model.

        Parameters
        ----------
        scores : pandas.DataFrame
            The `scores` of `backtest` or `score`.

        Returns
        -------
        Surrogate
            A copy that predicts the same.

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "mean")
        >>> tested = ok.backtest(stratosphere_response(days=60), "mean")
        >>> "Held out" in model.with_scores(tested.scores).summary()
        True
        """
        return replace(self, _core=replace(self._core, scores=scores))

    def save(self, path: PathLike) -> None:
        """Write the model as one NetCDF file, which `load` opens.

        Parameters
        ----------
        path : str or path
            It must not be a file that the field was read from.

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> model = ok.emulate(stratosphere_response(days=60), "mean")
        >>> model.save("model.nc")
        >>> ok.load("model.nc").summary() == model.summary()
        True
        """
        protect_inputs([Path(path).expanduser()], self._core.layout.input_files)
        write_model(store(self._core), path)

    @property
    def _driver_count(self) -> int:
        return len(self._core.drivers.names) if self._core.drivers else 0

    def _timeline(self, times: Any, fields: int = 0, drivers: Any = None) -> Timeline:
        """The times that a caller means, if so many `fields` at each of them fit in memory."""
        timeline = self._core.timeline(self._core.record.times(times))
        values = fields * len(timeline) * self._core.layout.observed.size
        if values > MAX_VALUES_AT_ONCE:
            raise OzonekitError(
                f"This request needs {8e-9 * values:.3g} GB, and the limit for one call is "
                f"{8e-9 * MAX_VALUES_AT_ONCE:g} GB. Ask for fewer times at once, or use "
                "`ozonekit predict`, which writes in pieces."
            )
        return self._core.under(timeline, drivers)

    def _field(self, values: np.ndarray, timeline: Timeline, **leading: Any) -> xr.DataArray:
        layout = self._core.layout.clear_of(*leading)
        labelled = layout.labelled(self._core.clipped(values), **leading, time=timeline.asked)
        labelled.attrs.update(self._conditions(timeline))
        return labelled

    def _sums(self, times: Any, extent: ColumnExtent, yearly: bool, drivers: Any) -> ColumnSums:
        core = self._core
        sums = ColumnSums.of(core, core.timeline(core.record.times(times)), extent, yearly)
        return replace(sums, timeline=core.under(sums.timeline, drivers))

    def _conditions(self, timeline: Timeline) -> dict[str, str]:
        record, drivers = self._core.record, self._core.drivers
        if drivers:
            end = record.end_years + record.step / 2
            is_ahead = timeline.years.max() > end and drivers.years[-1] > end
            if is_ahead or timeline.drivers_at is not drivers:
                return {"conditional_on": ", ".join(drivers.names)}
        return {}


def store(model: SurrogateCore) -> ModelFile:
    layout, arrays = model.layout, Arrays()
    grid, packing = _packed(layout.observed)
    column, grid = layout.column, grid.assign(layout.meteorology)
    metadata = {
        "settings": arrays.pack(model.settings),
        "record": arrays.pack(model.record),
        "name": layout.observed.name and str(layout.observed.name),
        "attrs": as_json(layout.observed.attrs),
        "coord_attrs": {name: as_json(c.attrs) for name, c in layout.observed.coords.items()},
        "coord_packing": packing,
        "time_axis": layout.time_axis,
        "nonnegative": layout.nonnegative,
        "column": column if isinstance(column, str) else as_json(column.attrs),
        "column_weights": None if isinstance(column, str) else arrays.pack(column.values, "column"),
        "mean": arrays.pack(model.mean, "mean"),
        "scale": model.scale,
        "parts": [
            {"kind": _DYNAMICS_NAMES[type(part.dynamics)], **arrays.pack(part, f"parts.{number}")}
            for number, part in enumerate(model.fit.parts)
        ],
        "cautions": model.fit.cautions,
        "notes": model.fit.notes,
        "drivers": arrays.pack(model.drivers, "drivers"),
        "errors": arrays.pack(model.calibrate(), "errors"),
        "scores": None if model.scores is None else as_json(model.scores.to_dict("list")),
    }
    return ModelFile("surrogate", metadata, {"grid": grid, "arrays": arrays.dataset})


def restore(stored: ModelFile) -> Surrogate:
    metadata, arrays = stored.metadata, Arrays(stored.groups["arrays"])
    if stored.format < 2:
        record = {**metadata["record"], "months": None, "hours": None}
        parts = [{**p, "dynamics": {**p["dynamics"], "damping": None}} for p in metadata["parts"]]
        metadata = {**metadata, "record": record, "parts": parts}
    grid = _unpacked(stored.groups["grid"], metadata["coord_packing"])
    grid.name, grid.attrs = metadata["name"], metadata["attrs"]
    for name, attrs in metadata["coord_attrs"].items():
        grid.coords[name].attrs.update(attrs)
    column = metadata["column"]
    if not isinstance(column, str):
        weights = arrays.unpack(np.ndarray, metadata["column_weights"])
        column = xr.DataArray(weights, dims="cell", attrs=column)
    fitted = tuple(
        arrays.unpack(Part, part, dynamics=DYNAMICS[part["kind"]]) for part in metadata["parts"]
    )
    means = stored.groups["grid"].drop_vars(_OBSERVED).data_vars
    meteorology = {str(name): mean.variable for name, mean in means.items()}
    errors = arrays.unpack(ErrorModel, metadata["errors"])
    core = SurrogateCore(
        settings=arrays.unpack(Settings, metadata["settings"]),
        layout=CellMatrix(
            grid, metadata["time_axis"], metadata["nonnegative"], column, meteorology
        ),
        record=arrays.unpack(Record, metadata["record"]),
        mean=arrays.unpack(np.ndarray, metadata["mean"]),
        scale=metadata["scale"],
        fit=Fit(fitted, tuple(metadata["cautions"]), tuple(metadata["notes"])),
        drivers=arrays.unpack(Drivers, metadata["drivers"]),
        calibrate=lambda: errors,
        scores=None if metadata["scores"] is None else pd.DataFrame(metadata["scores"]),
    )
    return Surrogate(core)


def _packed(observed: xr.DataArray) -> tuple[xr.Dataset, dict[str, Any]]:
    """The grid as NetCDF can hold it, and how to restore each stacked or duration coordinate."""
    stacked = {
        str(dim): list(index.names)
        for dim in observed.dims
        if isinstance(index := observed.indexes.get(dim), pd.MultiIndex)
    }
    flat = observed.reset_index(list(stacked))
    coords, durations = {}, {}
    for name, coordinate in flat.coords.items():
        values = np.asarray(coordinate.values)
        if values.dtype.kind == "m":
            durations[name], values = str(values.dtype), values.astype(np.int64)
        if values.dtype.kind == "O" and not (
            all(isinstance(value, str) for value in values.flat)
            or all(hasattr(value, "calendar") for value in values.flat)
        ):
            raise OzonekitError(
                f"A model file holds numbers, text and dates, and the coordinate {name!r} has "
                f"values such as {values.flat[0]!r}. Relabel or drop it, and fit again."
            )
        coords[name] = (coordinate.dims, values)
    for name in (*flat.dims, *coords):
        if not re.fullmatch(r"\w[^/]*(?<!\s)", name if isinstance(name, str) else ""):
            raise OzonekitError(f"NetCDF cannot hold the name {name!r}. Rename it, and fit again.")
    grid = xr.Dataset({_OBSERVED: (flat.dims, flat.values.astype("int8"))}, coords)
    return grid, {"stacked": stacked, "durations": durations}


def _unpacked(stored: xr.Dataset, packing: dict[str, Any]) -> xr.DataArray:
    grid = stored[_OBSERVED].astype(bool).drop_encoding()
    for name, dtype in packing["durations"].items():
        grid.coords[name] = (grid[name].dims, grid[name].values.astype(dtype))
    return grid.set_index(packing["stacked"])
