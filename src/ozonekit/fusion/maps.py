"""A fitted fusion applied to whole fields, a piece at a time."""

import logging
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse.csgraph import connected_components

from ozonekit import progress
from ozonekit.atmosphere.time.steps import DAY, Step
from ozonekit.checks import counted, some_of
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.fusion.collocation.collocate import COMPLETENESS
from ozonekit.fusion.collocation.layers import Gridded, Layers, lacking, reached
from ozonekit.fusion.collocation.map_grid import (
    MapGrid,
    MapPiece,
    chosen_region,
    over_stations,
    span_of,
    steps_of,
)
from ozonekit.fusion.inputs import quantities
from ozonekit.fusion.inputs.columns import numbers
from ozonekit.fusion.inputs.gaps import fill_absent_sources, offsets_by_place
from ozonekit.fusion.inputs.member_limits import warn_of_gross
from ozonekit.fusion.inputs.member_shifts import Shifts
from ozonekit.fusion.map_scenario import MapReference, MemberFields, as_only_member
from ozonekit.fusion.model import Fused, FusionModel, check_above
from ozonekit.fusion.scenario import Scenario
from ozonekit.io.cf import conforming
from ozonekit.io.maps.regions import RegionsLike, open_regions
from ozonekit.io.outputs import as_attributes
from ozonekit.io.surfaces import Surfaces
from ozonekit.io.tables.labelled import LabelledTable, Labels
from ozonekit.parallel import in_threads

_log = logging.getLogger(__name__)

_LEVEL = 0.9
_MEANINGS = {
    "mean": "fused {}",
    "sd": "standard deviation of a new observation of the {}",
    "lower": f"lower bound of the {100 * _LEVEL:.0f} % interval for the {{}}",
    "upper": f"upper bound of the {100 * _LEVEL:.0f} % interval for the {{}}",
}
_OF_CHANGE = {
    "change": "change from the reference in the {}",
    "change_sd": "standard deviation of the change in the {}",
    "change_lower": f"lower bound of the {100 * _LEVEL:.0f} % interval for the change in the {{}}",
    "change_upper": f"upper bound of the {100 * _LEVEL:.0f} % interval for the change in the {{}}",
}
_COMPARED_STEPS = 12  # at which one member's offset from another is measured
_FILES = threading.Lock()  # HDF5 cannot read and write at once

# Opens whatever takes a map's values by name and slice: a NetCDF file, or a dictionary of arrays.
MapStore = Callable[[], AbstractContextManager[Any]]


def fused_map(
    fused: Fused,
    models: Surfaces | None = None,
    predictors: Surfaces | None = None,
    *,
    reference: Surfaces | None = None,
    variable: str | None = None,
    units: str | None = None,
    model_units: str | None = None,
    resolution: float | None = None,
    region: RegionsLike | None = None,
    start: str | None = None,
    end: str | None = None,
    above: float | None = None,
) -> xr.Dataset:
    """Apply a fusion to whole fields, and give the map that `write_map` would write.

    A map of more than 200 million cells times steps (4 GB) is refused: use `write_map` for it.

    Parameters
    ----------
    fused
        A model from `fuse`.
    models, predictors
        As for `collocate`, of any years or scenario. They must give the columns that were fitted.
    reference
        For a scenario, the same members unchanged: on the same dates, or in the fitted period.
        Changed members need it, unless the files that were fitted are still in place.
    variable, model_units
        As for `collocate`.
    units
        The unit of the fitted table, if it stated none.
    resolution
        The size of the cells in degrees. By default the map is on the members' own grid.
    region
        For a fit to stations alone, the area to cover, as `exposure` takes it. By default the map
        covers the stations.
    start, end
        The period, which the members must fill. By default it is every step that they have.
    above
        A level in the fitted units. Adds `above`, the chance that an observation exceeds it.

    Returns
    -------
    xarray.Dataset
        `mean`, `sd`, the 90 % bounds `lower` and `upper`, and `extrapolated` by time, lat and lon,
        and `station_distance` in km. `exposure(dataset, model=fused)` takes it. A scenario adds
        `change`, `change_sd`, `change_lower` and `change_upper`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xarray as xr, ozonekit as ok
    >>> axes = {"lat": [40.0, 45.0, 50.0], "lon": [0.0, 5.0, 10.0, 15.0]}
    >>> model = xr.DataArray(30.0 + np.arange(12).reshape(3, 4), axes, name="model")
    >>> table = model.to_dataframe().reset_index().assign(time="2020-07-01")
    >>> fused = ok.fuse(table.assign(observed=table["model"] + 5), ["model"], method="linear")
    >>> ok.fused_map(fused, model, start="2020-07-01", end="2020-07-01")["mean"].shape
    (1, 3, 4)
    """
    job = MapJob.asked_for(
        fused,
        models,
        predictors,
        reference,
        variable,
        units,
        model_units,
        resolution,
        region,
        start,
        end,
        above,
        in_memory=True,
    )
    dataset = conforming(job.empty())
    arrays = {name: dataset[name].values.copy() for name in (*job.timed, "station_distance")}
    job.fill(lambda: nullcontext(arrays))
    arrays["extrapolated"] = np.where(
        np.isnan(arrays["mean"]), np.float32("nan"), arrays["extrapolated"]
    )
    return dataset.assign({name: dataset[name].copy(data=own) for name, own in arrays.items()})


@dataclass(frozen=True)
class MapJob:
    """A fit, the fields to apply it to, and the cells and steps of the map."""

    fit: FusionModel
    layers: Layers
    grid: MapGrid
    reference: MapReference | None = None  # of a scenario
    above: float | None = None  # the level whose chance of being exceeded is mapped

    @property
    def meanings(self) -> dict[str, str]:
        meanings = _MEANINGS | _OF_CHANGE if self.reference else _MEANINGS
        if self.above is None:
            return meanings
        return meanings | {
            "above": f"chance that an observation of the {{}} is above {self.above:g}"
        }

    @property
    def timed(self) -> list[str]:
        """The variables by time and place."""
        return [*self.meanings, "extrapolated"]

    @property
    def files(self) -> list[Path]:
        before = self.reference and self.reference.files
        return list(dict.fromkeys([*self.layers.files, *(before or ())]))

    @classmethod
    def asked_for(
        cls,
        fused: Fused,
        models: Surfaces | None = None,
        predictors: Surfaces | None = None,
        reference: Surfaces | None = None,
        variable: str | None = None,
        units: str | None = None,
        model_units: str | None = None,
        resolution: float | None = None,
        region: RegionsLike | None = None,
        start: str | None = None,
        end: str | None = None,
        above: float | None = None,
        in_memory: bool = False,
    ) -> "MapJob":
        """The checked job for the arguments that `fused_map` and `write_map` share."""
        if models is not None and reference is not None:
            models = as_only_member(fused.members, models)
        fields = models, predictors, variable, units, model_units
        job = cls.open(fused, *fields, resolution, start, end, in_memory, region).checked()
        return job.with_chance(above).with_reference(reference, variable)

    @classmethod
    def open(
        cls,
        fused: Fused,
        models: Surfaces | None,
        predictors: Surfaces | None,
        variable: str | None,
        units: str | None,
        model_units: str | None,
        degrees: float | None,
        start: str | None,
        end: str | None,
        in_memory: bool = False,
        region: RegionsLike | None = None,
    ) -> Self:
        """For new fields, in the units, cells and step of the fit, which they must suit."""
        fit, fitted = fused._core, fused._core.labels
        units, cell = quantities.named_units(fitted, units), fitted.settings.get("cell")
        # The unit that was given for the fitted members holds only for any that again state none.
        known = model_units or fitted.settings.get("model_units")
        is_ozone = quantities.holds_ozone(replace(fitted, units=units))
        layers = Layers.open(
            models, predictors, variable, cell, units, known, fitted.predictor_units, is_ozone
        )
        if layers.units and not units:
            raise OzonekitError(
                "The model was fitted to a table that states no unit, and these members state "
                'theirs. Say which unit that table was in, such as units="ppb" or units="ug/m3".'
            )
        stated = quantities.stated_step(fitted)
        step = stated or Step.fitting(24 * fit.network.step_days)
        own = max((layer.step for layer in layers.members if layer.step), default=step)
        if not stated and len(fit.network.steps) == 1:
            step = own
        if own > step:
            raise OzonekitError(
                f"The model was fitted to {step.adjective} values, and the members are "
                f"{own.adjective}. Give {step.adjective} members, or fit again."
            )
        if step >= DAY:
            layers = layers.by_days(fitted.member_quantities, fitted.settings)
        given = layers.label(Labels()).noting(settings={"model_units": model_units})
        quantities.check_like_fitted(given, fitted)
        cell, area = cell if degrees is None else degrees, layers
        if not fit.members + fit.predictors and not layers.all:
            x, y, z = fit.network.points.T
            lat, lon = np.degrees(np.arcsin(z)), np.degrees(np.arctan2(y, x))
            chosen = chosen_region(fitted, lat, lon) if region is None else open_regions(region)
            starts = step.starts(fit.inputs.clock.dates(fit.network.steps))
            area, cell = over_stations(layers, lat, lon, starts, step, cell, chosen), None
        elif not layers.all:
            raise OzonekitError(
                f"The model needs {some_of(fit.members + fit.predictors)}. Give their fields."
            )
        elif region is not None:
            raise OzonekitError(
                "region= is for a map from stations alone. This one covers its fields: cut those."
            )
        return cls(fit, layers, MapGrid.covering(area, step, cell, start, end, in_memory=in_memory))

    def checked(self) -> Self:
        """With only the steps that every source has, since a stand-in would put a jump in a trend.

        Every fitted input must be given, but other runs of its source can stand in for a member.
        A source that was already short in the fit may lack steps, and is filled cell by cell.
        """
        fit, grid, given = self.fit, self.grid, [layer.name for layer in self.layers.all]
        sources = dict(zip(fit.members, fit.inputs.member_sources, strict=True))
        present = {sources[name] for name in given if name in sources}
        needed = [name for name, source in sources.items() if source not in present]
        if needed := needed + [name for name in fit.predictors if name not in given]:
            is_renamed = needed == fit.members and len(needed) == 1
            raise OzonekitError(
                f"The model needs {some_of(needed)}, and the files give {some_of(given)}. Give "
                "every predictor and a run of every source, as NAME=FILES where names differ, or "
                "fit again with what there is."
                + " For a scenario, give reference=: the unchanged fields."
                * is_renamed
            )
        if absent := [name for name in sources if name not in given]:
            _log.info("Other runs of the same source stand in for %s.", some_of(absent))
        if unused := [name for name in given if name not in (*sources, *fit.predictors)]:
            _log.info("The model does not use %s.", some_of(unused))
        groups: dict[str, list[Gridded]] = {}
        for layer in (layer for layer in self.layers.all if layer.name not in unused):
            groups.setdefault(sources.get(layer.name, layer.name), []).append(layer)
        whole = {sources[name] for name in sources if name not in fit.labels.short_members}
        kept = np.ones(len(grid.starts), bool)
        for name, own in groups.items():
            gaps = lacking(own, grid.starts, grid.step)
            is_absent = not reached(own, grid.starts, grid.step).any()
            if not is_absent and not (name in whole and gaps.any()):
                continue
            kept &= ~gaps
            problem = (
                f"There are no values of {name} in {gaps.sum()} of the map's {len(gaps)} steps "
                f"({span_of(grid.starts[gaps | is_absent])})."
            )
            if is_absent or grid.is_asked or not kept.any():
                raise OzonekitError(
                    f"{problem} Give files for that period, change start= or end=, or fit again "
                    "with what there is."
                )
            warnings.warn(f"{problem} The map leaves those out.", OzonekitWarning, stacklevel=3)
        layers = self.layers.screened(fit.member_limits, grid.step)
        return replace(self, layers=layers, grid=replace(grid, starts=grid.starts[kept]))

    def with_chance(self, above: float | None) -> Self:
        check_above(above)
        return replace(self, above=above)

    def with_reference(self, models: Surfaces | None, variable: str | None) -> Self:
        """As a scenario, if reference `models` are given or the members differ from the fit's."""
        fields = MemberFields(self.fit, self.layers, self.grid)
        found = fields.against_fit(variable) if models is None else fields.against(models, variable)
        return replace(self, reference=found)

    def empty(self) -> xr.Dataset:
        """The map's axes, labels and record. Its values are all missing, and take no memory."""
        layers, grid, record = self.layers, self.grid, self.fit.record()
        record["description"] = quantities.describe_quantity(record["quantity"], grid.step)
        record["units"] = layers.units
        record["inputs"] = [str(file.absolute()) for file in self.files]
        record["repairs"] += layers.repairs_for(grid.starts)
        record["settings"] |= {"level": _LEVEL}
        attrs = {"title": "Models and observations, fused", **as_attributes(record)}
        dataset = grid.axes().assign_attrs(attrs | {"ozonekit_step": grid.step.name})
        dims, missing = grid.dims, np.broadcast_to(np.float32("nan"), grid.shape)
        for name, meaning in self.meanings.items():
            labels = {"long_name": meaning.format(record["description"]), "units": layers.units}
            dataset[name] = dims, missing, labels
        if self.above is not None:
            level = {"threshold": float(self.above), "threshold_units": layers.units}
            dataset["above"].attrs |= {"units": "1", **level}
        dataset["mean"].attrs |= {
            "ancillary_variables": "sd lower upper extrapolated station_distance",
            "quantity": record["quantity"],
            **({"cell_methods": "time: mean"} if record["quantity"] == "mean" else {}),
        }
        flags = {
            "long_name": "further from the stations, their times or their inputs than was tested",
            "flag_values": np.array([0, 1], np.int8),
            "flag_meanings": "tested extrapolated",
        }
        dataset["extrapolated"] = dims, np.broadcast_to(np.int8(-1), grid.shape), flags
        distance = {"long_name": "distance to the nearest station", "units": "km"}
        return dataset.assign(station_distance=(dims[1:], missing[0], distance))

    def fill(self, store: MapStore) -> float | None:
        """Compute each piece of the map, and put it into `store`. Give a scenario's mean change."""
        grid, pieces = self.grid, self.grid.pieces(self.layers)
        mapped, extrapolated, lost = np.zeros(len(grid.starts), int), 0, 0
        gross: dict[str, float] = {}
        change = 0.0
        # One piece is read or written while another has the cores. A cluster takes many.
        results = in_threads(self._predict, pieces, threads=2)
        tracked = progress.track(pieces, "Mapping")
        for (steps, band), (result, examples) in zip(tracked, results, strict=True):
            gross |= examples
            with _FILES, store() as target:
                for name in self.timed:
                    target[name][steps, band] = result[name]
                earlier = np.ma.filled(target["station_distance"][band], np.nan)
                nearest = np.fmin.reduce(result["distance_km"])
                target["station_distance"][band] = np.fmin(earlier, nearest)
            mapped[steps] += np.sum(result["extrapolated"] >= 0, axis=(1, 2))
            extrapolated += int(np.sum(result["extrapolated"] > 0))
            lost += result["incomplete"].sum()
            change += np.nansum(result.get("change", 0), dtype=float)
        warn_of_gross(gross)
        if not mapped.any() or (grid.is_asked and not mapped.all()):
            raise OzonekitError(
                f"The fields have no values, or too few, for {np.sum(mapped == 0)} of the map's "
                f"{len(mapped)} steps ({span_of(grid.starts[mapped == 0])}). Check their files, "
                "or change start= or end=."
            )
        _log.info(
            "Mapped %s on %s by %s cells; %.0f %% of the values are extrapolated beyond "
            "what held-out data could test.",
            counted(grid.shape[0], "step"),
            *grid.shape[1:],
            100 * extrapolated / mapped.sum(),
        )
        if lost:
            warnings.warn(
                f"{lost / (mapped.sum() + lost):.1%} of the map lacks a predictor, and is missing. "
                "If a gap means zero, as for people at sea, fill it with zeros. Otherwise name the "
                "predictor in optional= when fitting, for a fit without it.",
                OzonekitWarning,
                stacklevel=3,
            )
        return change / mapped.sum() if "change" in self.timed else None

    def rows(self, piece: MapPiece) -> pd.DataFrame:
        """One piece of the map, as rows for `Fused.predict` in the order (time, lat, lon)."""
        steps, band = piece
        rows = self._with_absent_sources(band, self.grid.starts[steps])
        rows = rows.assign(**{name: np.nan for name in self.fit.members if name not in rows})
        return LabelledTable(self.fit.with_absent_sources(rows), Labels(collocated=True)).to_frame()

    def _predict(self, piece: MapPiece) -> tuple[dict[str, np.ndarray], dict[str, float]]:
        """The (time, lat, lon) values of one piece, and examples of the members' gross values.

        It needs no other piece, and may run anywhere.
        """
        fit, rows = self.fit, self.rows(piece)
        inside = rows[fit.members or fit.predictors or ["lat"]].notna().any(axis=1).to_numpy()
        incomplete = inside & fit.lacking(rows)
        usable = inside & ~incomplete
        if self.reference:
            result = fit.change(self._scenario(piece, rows, usable), _LEVEL).prediction(_LEVEL)
        else:
            result = fit.predict_prepared(rows if usable.all() else rows[usable], _LEVEL, True)
        result = fit.with_chance(result, self.above).reindex(rows.index)
        flag = np.where(result["mean"].isna(), -1, result["extrapolated"].astype(bool))
        names = *self.meanings, "distance_km"
        values = {name: result[name].to_numpy(np.float32) for name in names}
        values |= {"extrapolated": flag.astype(np.int8), "incomplete": incomplete}
        shape = *(part.stop - part.start for part in piece), -1
        gross = self.layers.gross_examples
        if self.reference and isinstance(self.reference.source, Layers):
            gross |= self.reference.source.gross_examples
        return {name: own.reshape(shape) for name, own in values.items()}, gross

    def _scenario(self, piece: MapPiece, rows: pd.DataFrame, usable: np.ndarray) -> Scenario:
        finder, reference = self.fit.scenarios, self.reference
        assert reference is not None
        if isinstance(reference.source, Shifts):
            return finder.shifted(rows[usable], reference.source, reference.kept)
        before = replace(self, layers=reference.source).rows(piece)
        return finder.paired(rows[usable], before[usable])

    def _read(self, band: slice, starts: np.ndarray) -> pd.DataFrame:
        grid, completeness = self.grid, self.fit.labels.settings.get("completeness", COMPLETENESS)
        with _FILES:
            return self.layers.on_grid(*grid.places(band), starts, grid.step, completeness)

    def _with_absent_sources(self, band: slice, starts: np.ndarray) -> pd.DataFrame:
        """Rows in which a source that lacks a step is filled from its offset in each cell.

        This is the rule of `FusionModel.with_absent_sources`, for steps that a piece may not have.
        """
        inputs, layers, grid = self.fit.inputs, self.layers, self.grid
        rows = self._read(band, starts)
        given = [layer for layer in layers.members if layer.name in inputs.members]
        if not inputs.local_offsets or not given:
            return rows
        names = [layer.name for layer in given]
        weights = inputs.source_weights[[inputs.members.index(name) for name in names]]

        def covered(times: np.ndarray) -> np.ndarray:
            return np.column_stack([reached([layer], times, grid.step) for layer in given])

        if (covered(starts) @ weights > 0).all():
            return rows
        every = steps_of(layers.leading, grid.step)
        present, mapped = covered(every), covered(grid.starts)
        overlap = present.T @ present
        group = connected_components(overlap | (weights @ weights.T > 0), directed=False)[1]
        if len(apart := np.unique(group[mapped.any(axis=0)])) > 1:
            one, other = (names[np.argmax(group == number)] for number in apart[:2])
            raise OzonekitError(
                f"{one} and {other} share no time step, so away from the stations the map would "
                "jump where one follows the other. Give files that overlap, or fit each one's "
                "period alone."
            )

        @cache
        def values_at(steps: tuple[int, ...]) -> np.ndarray:
            return numbers(self._read(band, every[list(steps)]), names).reshape(
                len(steps), -1, len(names)
            )

        def difference(one: int, other: int) -> np.ndarray:
            shared = np.flatnonzero(present[:, one] & present[:, other])
            chosen = np.linspace(0, len(shared) - 1, min(len(shared), _COMPARED_STEPS)).astype(int)
            values = values_at(tuple(shared[chosen]))
            return pd.DataFrame(values[..., one] - values[..., other]).mean().to_numpy()

        fullest = int(np.argmax(present.sum(axis=0) * mapped.any(axis=0)))
        offsets = np.tile(offsets_by_place(present, fullest, difference), (len(starts), 1))
        members = fill_absent_sources(numbers(rows, names), offsets, weights)
        return rows.assign(**dict(zip(names, members.T, strict=True)))
