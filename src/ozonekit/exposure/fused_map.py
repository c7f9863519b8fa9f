"""A fused map and its model, opened, checked and averaged over periods."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.special import ndtr

from ozonekit.atmosphere.space.projections import ProjectedGrid
from ozonekit.atmosphere.space.regions import Cells
from ozonekit.atmosphere.time.steps import Step, usual_gap
from ozonekit.errors import OzonekitError
from ozonekit.exposure.periods import COMPLETE, Periods
from ozonekit.fusion.model import Fused, FusionModel, restore
from ozonekit.fusion.uncertainty.sampler import GridSampler
from ozonekit.io.maps.grids import on_regular_grid, open_maps
from ozonekit.io.model_file import model_path, read_model
from ozonekit.io.outputs import as_attributes
from ozonekit.io.paths import PathLike
from ozonekit.numerics.space.sphere import unit_vectors
from ozonekit.numerics.time_series.kernels import colouring_of_means

_CHANGES = ("change", "change_sd")
_BLOCK_VALUES = 4_000_000
_IDENTIFYING = ("members", "predictors", "fitted_to", "rows_fitted")


@dataclass(frozen=True)
class CellMeans:
    """Each is (period, cell), and zero where a cell is not `present`."""

    present: np.ndarray
    mean: np.ndarray
    sd: np.ndarray  # the mean of the steps' own
    extrapolated: np.ndarray  # the share of the time


@dataclass(frozen=True)
class FusedMap:
    fused: FusionModel
    fields: dict[str, xr.DataArray]  # (time, lat, lon), or (time, y, x) if `projected`
    attrs: dict[str, str]
    files: list[Path]
    projected: ProjectedGrid | None
    changes: dict[str, xr.DataArray]  # of a scenario: `change` and `change_sd`

    @property
    def cells(self) -> Cells:
        mean = self.fields["mean"]
        if self.projected:
            return Cells.under(self.projected)
        return Cells.around(mean["lat"].values, mean["lon"].values)

    def places(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latitudes and longitudes of these cells, which are counted row by row."""
        if self.projected:
            return self.projected.lat[cells], self.projected.lon[cells]
        lat, lon = (self.fields["mean"][name].values for name in ("lat", "lon"))
        return lat[cells // len(lon)], lon[cells % len(lon)]

    @property
    def step(self) -> Step:
        if stated := self.attrs.get("ozonekit_step"):
            return Step.named(stated)
        gaps = np.diff(self.fields["mean"]["time"].values) / np.timedelta64(1, "h")
        return Step.fitting(usual_gap(gaps) if len(gaps) else 24 * self.fused.network.step_days)

    @property
    def starts(self) -> np.ndarray:
        return self.step.starts(self.fields["mean"]["time"].values)

    @property
    def quantity(self) -> str:
        return self.fused.labels.quantity

    @property
    def units(self) -> str:
        return self.fields["mean"].attrs.get("units", self.fused.labels.units)

    def station_km(self, cells: np.ndarray) -> np.ndarray:
        return self.fused.network.nearest_station(unit_vectors(*self.places(cells)))[0]

    def new_steps(self) -> np.ndarray:
        """Which steps lie outside the observed times."""
        days = self.fused.inputs.clock.days(self.fields["mean"].indexes["time"])
        return self.fused.network.is_new_time(self.fused.network.gap_days(days))

    def sampler(self, periods: Periods, cells: np.ndarray) -> GridSampler:
        """For the errors of means over `periods`, in units of the steps' mean `sd`."""
        parts, weights = self.fused.error_parts, periods.weights
        new_time = weights[:, periods.steps] @ self.new_steps() > 0.5
        step_days = self.step.hours / 24
        if np.count_nonzero(weights) == len(weights):
            times = step_days * weights.argmax(axis=1)
            colourings = [kernel.colouring(times) for kernel in parts.kernels]
        else:
            colourings = [colouring_of_means(one, step_days, weights) for one in parts.kernels]
        points, shares = unit_vectors(*self.places(cells)), parts.shares_at(self.station_km(cells))
        return GridSampler(parts, points, shares, colourings, new_time)

    def means(self, periods: Periods, cells: np.ndarray, above: float | None = None) -> CellMeans:
        """Read a few steps at a time, and only the box around `cells`.

        With `above`, the mean is that of each step's chance of exceeding that level.
        """
        row, column = np.divmod(cells, self.fields["mean"].shape[2])
        box = slice(row.min(), row.max() + 1), slice(column.min(), column.max() + 1)
        row, column = row - row.min(), column - column.min()
        size = max(_BLOCK_VALUES // ((row.max() + 1) * (column.max() + 1)), 1)
        sums = np.zeros((4, len(periods.table), len(cells)))
        for start in range(0, len(periods.steps), size):
            steps = slice(start, start + size)
            weights = periods.weights[:, periods.steps[steps]]
            used = np.flatnonzero(weights.any(axis=1))
            values = [field[steps, *box].values[:, row, column] for field in self.fields.values()]
            present = np.isfinite(values[0] + values[1])
            if above is not None:
                values[0] = ndtr((values[0] - above) / np.maximum(values[1], 1e-20))
            for total, piece in zip(sums, [present, *values], strict=False):
                total[used] += weights[used] @ np.where(present, piece, 0)
        present = sums[0] >= COMPLETE
        return CellMeans(present, *(present * sums[1:] / np.maximum(sums[0], COMPLETE)))


@contextmanager
def open_fused_map(
    source: PathLike | xr.Dataset, model: Fused | PathLike | None
) -> Iterator[FusedMap]:
    """`source` is a folder that `fuse` wrote, or a map. Its model is the one beside it."""
    if isinstance(source, xr.Dataset):
        if model is None:
            raise OzonekitError("Intervals need the model that made the map. Give it as `model`.")
        yield _checked(source, "the given map", model, [])
        return
    if not isinstance(source, str | os.PathLike):
        raise OzonekitError("Exposure needs a map. Write one with `write_map`, and give its path.")
    path = Path(source).expanduser()
    if path.is_dir() and not (path := path / "fused.nc").exists():
        raise OzonekitError(
            f"{source} holds no fused.nc. Name a folder that `ozonekit fuse` wrote from model "
            "fields; a fit to a table has no map until `ozonekit predict` makes one."
        )
    with open_maps(path) as dataset:
        yield _checked(dataset, str(path), model or path.with_name("model.nc"), [path])


def _checked(
    dataset: xr.Dataset, name: str, model: Fused | PathLike, files: list[Path]
) -> FusedMap:
    if not all(key in dataset and dataset[key].ndim == 3 for key in ("mean", "sd")):
        raise OzonekitError(
            f"{name} is not a fused map: it lacks `mean` and `sd` by time, lat and lon. "
            "Name the fused.nc that `ozonekit fuse` wrote."
        )
    dataset = xr.decode_cf(dataset, decode_times=xr.coders.CFDatetimeCoder(time_unit="s"))
    if "time" not in dataset.indexes or dataset["time"].dtype.kind != "M":
        raise OzonekitError(f"{name} needs an axis `time` of dates in the standard calendar.")
    if not isinstance(model, Fused):
        files = [*files, model_path(model)]
        model = _loaded(files[-1])
    if not is_made_by(dataset.attrs, model):
        raise OzonekitError(f"{name} was made by another model. Give its own with model=.")
    dataset = dataset.drop_duplicates("time").sortby("time")
    keys = [key for key in ("mean", "sd", "extrapolated", *_CHANGES) if key in dataset]
    if projected := ProjectedGrid.of(dataset):
        fields = {key: dataset[key].transpose("time", *dataset["lat"].dims) for key in keys}
    else:
        fields = {key: on_regular_grid(dataset[key], name) for key in keys}
    changes = {key: fields.pop(key) for key in _CHANGES if key in fields}
    return FusedMap(model._core, fields, dataset.attrs, files, projected, changes)


def _loaded(path: Path) -> Fused:
    if not path.exists():
        raise OzonekitError(
            f"{path}: no such file. Intervals need the model that made the map: give model=."
        )
    stored = read_model(path)
    if stored.kind != "fusion":
        raise OzonekitError(f"{path} holds a {stored.kind}. Name the model that `fuse` wrote.")
    return restore(stored)


def is_made_by(attrs: dict, fused: Fused) -> bool:
    """Whether the map's record of how it was made, where it has one, is this model's."""
    own = as_attributes(fused._core.record())
    keys = [f"ozonekit_{key}" for key in _IDENTIFYING if f"ozonekit_{key}" in attrs]
    stated = json.loads(attrs.get("ozonekit_settings", "{}"))
    fitted = json.loads(own["ozonekit_settings"])
    return all(attrs[key] == own[key] for key in keys) and all(
        stated.get(key) == fitted.get(key) for key in ("method", "seed") if key in stated
    )
