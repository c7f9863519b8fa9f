"""Whether the fields of a map are a scenario, and what its reference is."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ozonekit.atmosphere.time.steps import DAY
from ozonekit.errors import OzonekitError
from ozonekit.fusion.collocation.collocate import COMPLETENESS
from ozonekit.fusion.collocation.layers import Layers, reached
from ozonekit.fusion.collocation.map_grid import MapGrid, span_of, steps_of
from ozonekit.fusion.inputs.member_record import MemberRecord
from ozonekit.fusion.inputs.member_shifts import Shifts
from ozonekit.fusion.inputs.quantities import check_like_fitted, holds_ozone
from ozonekit.fusion.model import FusionModel
from ozonekit.fusion.scenario import needs_reference
from ozonekit.io.surfaces import Surfaces
from ozonekit.io.tables.labelled import Labels
from ozonekit.numerics.space.sphere import unit_vectors

_log = logging.getLogger(__name__)

_MOST_SAMPLED = 30_000_000  # places times steps times members, for the change between two periods
_NEAREST_CELLS = 4
_CORNERS = np.array([(0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)]) / 2  # in cells


def as_only_member(names: list[str], models: Surfaces) -> Surfaces:
    """A scenario's files and its reference's are named apart, yet are runs of the same member."""
    return {names[0]: models} if len(names) == 1 and not isinstance(models, Mapping) else models


@dataclass(frozen=True)
class MapReference:
    """The unchanged members at the map's own times, or else the shifts from another period."""

    source: Layers | Shifts
    files: list[Path]
    kept: MemberRecord | None = None  # the map's steps within its period have no change


@dataclass(frozen=True)
class MemberFields:
    """The fields of a map, to be compared with the members of the fit or with other fields."""

    fit: FusionModel
    layers: Layers
    grid: MapGrid

    def against(self, models: Surfaces, variable: str | None) -> MapReference:
        """With `models` as the reference."""
        grid, finder = self.grid, self.fit.scenarios
        finder.require_members()
        reference = self._opened(models, variable)
        if (shared := reached(reference.members, grid.starts, grid.step)).all():
            return MapReference(reference, reference.files)
        starts = steps_of(reference.members, grid.step)
        seasons = [finder.seasons.of(self._days(own))[0] for own in (grid.starts, starts)]
        if (missing := ~shared if shared.any() else ~np.isin(seasons[0], seasons[1])).any():
            raise OzonekitError(
                f"reference= has nothing for {missing.sum()} of the map's {len(missing)} steps "
                f"({span_of(grid.starts[missing])}). Give the same dates or, for another period, "
                "the same months; or change start= or end=."
            )
        places = self._cells(max(len(starts), len(grid.starts)))
        before = replace(self, layers=reference)._sampled(*places, starts)
        after = self._sampled(*places, grid.starts)
        shifts = Shifts.between(before, after, finder.seasons, finder.by_ratio)
        return MapReference(shifts, reference.files)

    def against_fit(self, variable: str | None) -> MapReference | None:
        """None for an ordinary map. A rerun's reference is in the fitted files, if they remain."""
        finder, starts = self.fit.scenarios, self.grid.starts
        if (fitted := finder.fitted) is None:
            return None
        days, is_rerun = self._days(starts), self._is_rerun()
        # Other files may differ only where there is no station, or just outside the fit.
        is_other = self.layers.member_files != self.fit.labels.member_files
        is_near = np.isin(days, fitted.steps).any() or not finder.seasons.is_far(fitted, days)
        if is_rerun or (is_other and is_near):
            before = self._fitted_files(variable)
            if before and (is_rerun or self._differs(before)):
                _log.info("The members have changed, so the fitted files are the reference.")
                return MapReference(before, before.files)
        if is_rerun:
            raise needs_reference("the members' unchanged fields")
        if not finder.seasons.may_be_another_period(fitted, days):
            return None
        outside = starts[finder.seasons.gap_years(fitted, days) > 0]
        if not (shifts := finder.later_shifts(self._sampled(fitted.lat, fitted.lon, outside))):
            return None
        _log.info(
            "The change since the fitted period is measured at the stations, and is given only "
            "near them. For every cell's own, give reference=: the fields of the fitted period."
        )
        return MapReference(shifts, [], fitted)

    def _opened(self, models: Surfaces, variable: str | None) -> Layers:
        """The same members from other fields, with the map's predictors."""
        grid, layers = self.grid, self.layers
        models = as_only_member([layer.name for layer in layers.members], models)
        cell = self.fit.labels.settings.get("cell")
        is_ozone = holds_ozone(replace(self.fit.labels, units=layers.units))
        reference = Layers.open(
            models, None, variable, cell, layers.units, layers.model_units, is_ozone=is_ozone
        )
        if grid.step >= DAY:
            reference = reference.by_days(
                self.fit.labels.member_quantities, self.fit.labels.settings
            )
        check_like_fitted(reference.label(Labels()), self.fit.labels)
        reference = reference.screened(self.fit.member_limits, grid.step)
        given = {layer.name for layer in reference.members}
        used = [layer.name for layer in self.layers.members if layer.name in self.fit.members]
        if absent := [name for name in used if name not in given]:
            raise OzonekitError(
                f"reference= gives {', '.join(sorted(given))}, and not the member {absent[0]}. "
                "Give each member unchanged, as NAME=FILES where names differ."
            )
        return replace(reference, predictors=layers.predictors)

    def _fitted_files(self, variable: str | None) -> Layers | None:
        """Their members, if they reach the map and still hold what was fitted."""
        labels = self.fit.labels
        files = {name: labels.member_files.get(name, "").splitlines() for name in self.fit.members}
        if not all(own and all(Path(file).is_file() for file in own) for own in files.values()):
            return None
        with suppress(OzonekitError):
            before, grid = self._opened(files, variable), self.grid
            if reached(before.members, grid.starts, grid.step).all():
                timed = [layer for layer in before.members if layer.times is not None]
                whole = replace(grid, starts=steps_of(timed, grid.step)) if timed else grid
                return None if MemberFields(self.fit, before, whole)._is_rerun() else before
        return None

    def _differs(self, before: Layers) -> bool:
        """Whether any cell does at any step, however small the changed area or time."""
        grid, finder = self.grid, self.fit.scenarios
        assert finder.fitted is not None
        pair = [replace(layers, predictors=[]) for layers in (before, self.layers)]
        for steps, band in grid.pieces(self.layers):
            where = *grid.places(band), grid.starts[steps], grid.step, self._completeness
            rows = (layers.on_grid(*where).reindex(columns=self.fit.members) for layers in pair)
            if finder.fitted.differs(*(finder.sources(own, whole=True) for own in rows)).any():
                return True
        return False

    @property
    def _completeness(self) -> float:
        return float(self.fit.labels.settings.get("completeness", COMPLETENESS))

    def _cells(self, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The lat and lon of the map's cells, or of as many as can be read at so many steps."""
        grid, most = self.grid, _MOST_SAMPLED // (steps * len(self.fit.members))
        cells = self.layers.on_grid(*grid.places(), grid.starts[:1], grid.step, 1)
        cells = cells.sample(min(len(cells), max(most, 1)), random_state=0)
        return cells["lat"].to_numpy(), cells["lon"].to_numpy()

    def _is_rerun(self) -> bool:
        finder, starts = self.fit.scenarios, self.grid.starts
        fitted = finder.fitted
        if fitted is None or not len(starts := starts[np.isin(self._days(starts), fitted.steps)]):
            return False
        if self.fit.labels.collocated:
            return finder.is_rerun(self._sampled(fitted.lat, fitted.lon, starts, whole=True))
        # The table's maker may have taken the nearest cell, so any value within a cell will do.
        cell = max(layer.grid.spacing for layer in self.layers.members)
        north, east = (cell * own[:, None] for own in _CORNERS.T)
        lat = np.clip(fitted.lat + north, -90, 90)
        lon = fitted.lon + east / np.maximum(np.cos(np.radians(lat)), 0.1)
        cells = np.array(self.grid.places())
        nearest = KDTree(unit_vectors(*cells)).query(fitted.points, _NEAREST_CELLS)[1].T
        lat, lon = np.concatenate([[lat, lon], cells[:, nearest.clip(max=cells.shape[1] - 1)]], 1)
        rows = self._rows(lat.ravel(), lon.ravel(), starts)
        sources = finder.sources(rows, whole=True).reshape(len(starts), *lat.shape, -1)
        days = self._days(starts)
        known = np.flatnonzero(np.isin(fitted.days, days))
        values = sources[np.searchsorted(days, fitted.days[known]), :, fitted.place[known]]
        values = values.swapaxes(0, 1)
        return fitted.lies_outside(known, values[: len(_CORNERS)]) or fitted.has_lost_its_copy(
            known, values
        )

    def _days(self, starts: np.ndarray) -> np.ndarray:
        return self.fit.timing.days(pd.Series(starts))

    def _sampled(
        self, lat: np.ndarray, lon: np.ndarray, starts: np.ndarray, whole: bool = False
    ) -> MemberRecord:
        return self.fit.scenarios.record(self._rows(lat, lon, starts), whole)[1]

    def _rows(self, lat: np.ndarray, lon: np.ndarray, starts: np.ndarray) -> pd.DataFrame:
        """The members in the order (time, place)."""
        places = {"lat": np.tile(lat, len(starts)), "lon": np.tile(lon, len(starts))}
        rows = pd.DataFrame(places | {"time": np.repeat(starts, len(lat))})
        members = replace(self.layers, predictors=[])
        values = members.at_rows(rows, self.grid.step, self._completeness)
        return rows.join(values.reindex(columns=self.fit.members))
