"""A run's files, checked and joined along time, and its variables as lazy arrays."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.time.calendars import (
    EPOCH,
    Clock,
    TimeIndex,
    as_dates,
    format_date,
    month_numbers,
)
from ozonekit.atmosphere.time.steps import is_monthly, typical_step
from ozonekit.atmosphere.units import conversion
from ozonekit.errors import OzonekitError
from ozonekit.io.fields.axes.times import FileTimes
from ozonekit.io.fields.formats.stores import open_store
from ozonekit.io.fields.layout import FieldLayout, grid_difference
from ozonekit.io.fields.scanning import FileKind, ScannedFile
from ozonekit.io.fields.values import VariableReader

CHUNK_BYTES = 16_000_000
_LONGEST_CHUNK = 8  # times the usual size, to keep a stored chunk whole
_FILES_PER_CHUNK = 256
_SAMPLE_BYTES = 2_000_000
_SLAB_BYTES = 8_000_000
_GAPS_NAMED = 5


FileSlice = tuple[Path, VariableReader, slice]


@dataclass(frozen=True)
class FileSeries:
    """For each time, the file that holds it and its position there. `files[0]` is the earliest."""

    files: tuple[ScannedFile, ...]
    file_numbers: np.ndarray
    positions: np.ndarray
    times: TimeIndex | None
    repairs: tuple[str, ...] = ()
    level_count: int | None = None

    def layout(self, location: str) -> FieldLayout:
        return self.files[0].kind.layouts[location].lowest(self.level_count)

    def take(self, chosen: np.ndarray) -> "FileSeries":
        numbers, positions = self.file_numbers[chosen], self.positions[chosen]
        times = None if self.times is None else self.times[chosen]
        return replace(self, file_numbers=numbers, positions=positions, times=times)

    def path_at(self, step: int) -> Path:
        return self.files[self.file_numbers[step]].path

    def chunk_steps(self, location: str, itemsize: int = 0) -> int:
        """How many times make a chunk: large enough to hide Dask's overhead, and no larger."""
        layout = self.layout(location)
        step_bytes = math.prod(layout.sizes.values()) * max(layout.dtype.itemsize, itemsize)
        steps_per_file = self.positions.size / len(self.files)
        return max(1, min(CHUNK_BYTES // step_bytes, int(_FILES_PER_CHUNK * steps_per_file)))

    def chunk_lengths(self, location: str, steps: int) -> tuple[int, ...]:
        """Chunks of about `steps` times. A cut through a stored chunk would decompress it again."""
        stored = self.positions // self.layout(location).reader.stored_steps
        ends = np.flatnonzero((np.diff(self.file_numbers) != 0) | (np.diff(stored) != 0)) + 1
        lengths: list[int] = []
        for length in np.diff([0, *ends, stored.size]).tolist():
            if lengths and lengths[-1] + length <= steps:
                lengths[-1] += length
            else:
                parts = math.ceil(length / (_LONGEST_CHUNK * steps))
                lengths += [(length + part) // parts for part in range(parts)]
        return tuple(lengths)

    def variable(self, location: str, lengths: tuple[int, ...]) -> xr.Variable:
        """The variable, lazily, in chunks of whole times. One that never changes has no time."""
        layout, readers = self.layout(location), self._readers(location)
        timeless = self.times is None or layout.time is None
        lengths = (1,) if timeless else lengths
        shape = tuple(layout.sizes.values())
        dtype = np.result_type(*(kind.layouts[location].dtype for kind in readers))
        name, graph = f"read-{location}-{self._token(location, lengths)}", {}
        for number, ends in enumerate(pairwise(np.cumsum([0, *lengths]))):
            slices = self._file_slices(readers, slice(*ends))
            graph[name, number, *(0 for _ in shape)] = (partial(read_block, slices, shape, dtype),)
        chunks = (lengths, *((size,) for size in shape))
        array = da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
        variable = xr.Variable(("time", *layout.sizes), array, layout.attrs)
        return variable.isel(time=0) if timeless else variable

    def sample(self, location: str) -> list[str]:
        """Read the start, middle and end now, so that wrong units are refused before any work."""
        readers, count = self._readers(location), self.positions.size
        steps = max(1, _SAMPLE_BYTES // (4 * math.prod(self.layout(location).sizes.values())))
        repairs = []
        for start in sorted({0, count // 2, max(count - steps, 0)} if count > steps else {0}):
            for path, reader, chosen in self._file_slices(readers, slice(start, start + steps))[:2]:
                with open_store(path, reader.needs_plugins) as store:
                    repairs += reader.read(store, path, chosen)[1]
        return repairs

    def values_at(self, location: str, steps: np.ndarray) -> np.ndarray:
        slices = self.take(steps)._file_slices(self._readers(location), slice(None))
        return read_block(slices, tuple(self.layout(location).sizes.values()), np.dtype(float))

    def _readers(self, location: str) -> dict[FileKind, VariableReader]:
        """A reader for each kind of file, which converts to the first file's units."""
        units, readers = self.layout(location).reader.units, {}
        for kind in dict.fromkeys(file.kind for file in self.files):
            reader = kind.layouts[location].lowest(self.level_count).reader
            readers[kind] = replace(reader, factor=conversion(reader.units, units) or 1.0)
        return readers

    def _file_slices(
        self, readers: dict[FileKind, VariableReader], steps: slice
    ) -> list[FileSlice]:
        """The same times as runs of neighbours in one file, each of which is one read."""
        numbers, positions = self.file_numbers[steps], self.positions[steps]
        breaks = np.flatnonzero((np.diff(numbers) != 0) | (np.diff(positions) != 1)) + 1
        slices = []
        for start, stop in pairwise([0, *breaks, numbers.size]):
            file, first = self.files[numbers[start]], int(positions[start])
            slices.append((file.path, readers[file.kind], slice(first, first + int(stop - start))))
        return slices

    def _token(self, location: str, lengths: tuple[int, ...]) -> str:
        """Equal for equal arrays, which lets xarray compare lazy coordinates without reading."""
        versions = [(str(file.path), file.path.stat().st_mtime_ns) for file in self.files]
        digest = hashlib.sha256(repr((location, lengths, self.level_count, versions)).encode())
        digest.update(self.file_numbers.tobytes() + self.positions.tobytes())
        return digest.hexdigest()[:32]


def read_block(slices: list[FileSlice], shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    block = np.empty((sum(steps.stop - steps.start for *_, steps in slices), *shape), dtype)
    filled = 0
    for path, reader, steps in slices:
        # Slabs of whole stored chunks, small enough to be checked while they are in the cache.
        stored = reader.stored_steps
        slab = stored * max(1, _SLAB_BYTES // (block[0].nbytes * stored))
        second = steps.start - steps.start % stored + slab
        cuts = [steps.start, *range(second, steps.stop, slab), steps.stop]
        with open_store(path, reader.needs_plugins) as store:
            for start, stop in pairwise(cuts):
                values, _ = reader.read(store, path, slice(start, stop))
                if values.shape == block.shape:
                    return np.ascontiguousarray(values, dtype)
                block[filled : filled + stop - start] = values
                filled += stop - start
    return block


def series_of(scanned: Sequence[ScannedFile]) -> FileSeries:
    """Join files along time: sorted, without equal repeats, and with their gaps named."""
    stamps = [file.stamps for file in scanned if file.stamps is not None]
    if len(stamps) < len(scanned):
        if len(scanned) > 1:
            timeless = next(file.path for file in scanned if file.stamps is None)
            other = next(file.path for file in scanned if file.path != timeless)
            raise OzonekitError(
                f"{timeless} has no time axis, so it cannot be joined with {other}. Name one file."
            )
        return FileSeries(tuple(scanned), np.zeros(1, int), np.zeros(1, int), None)
    order = sorted(range(len(scanned)), key=lambda n: (stamps[n].days.min(), scanned[n].path))
    files, stamps = tuple(scanned[n] for n in order), [stamps[n] for n in order]
    _check_one_frequency(files, stamps)
    repairs = _check_alike(files) + [repair for one in stamps for repair in one.repairs]
    clock = Clock(stamps[0].calendar, EPOCH)
    days = np.concatenate([_on_calendar(clock, file, files[0], repairs) for file in files])
    if any(np.any(np.diff(one.days) < 0) for one in stamps):
        repairs.append("sorted times to rise")
    numbers = np.repeat(np.arange(len(files)), [one.days.size for one in stamps])
    positions = np.concatenate([np.arange(one.days.size) for one in stamps])
    rising = np.argsort(days, kind="stable")
    instant = np.concatenate([one.instant for one in stamps])
    if 0 < instant.sum() < instant.size / 2:  # CAM starts a run of means with its initial state
        rising = rising[~instant[rising]]
        repairs.append(f"dropped {instant.sum()} snapshots, with bounds of no length, among means")
    if len(forecasts := [one.starts for one in stamps if one.starts is not None]) == len(stamps):
        starts = np.concatenate(forecasts)
        is_latest = starts == pd.Series(starts).groupby(days).transform("max").to_numpy()
        if not is_latest.all():
            rising = rising[is_latest[rising]]
            repairs.append("took each time from the latest forecast that holds it")
    series = FileSeries(files, numbers[rising], positions[rising], clock.dates(days[rising]))
    kept = _without_repeats(series, days[rising], repairs)
    series = series.take(kept)
    repairs += _gaps(series, days[rising][kept])
    return replace(series, repairs=tuple(dict.fromkeys(repairs)))


def _check_alike(files: Sequence[ScannedFile]) -> list[str]:
    first, *others = dict.fromkeys(file.kind for file in files)
    repairs = []
    for kind in others:
        pair = f"{first.example} and {kind.example}"
        for key, value in kind.identity.items():
            if value != first.identity[key]:
                raise OzonekitError(
                    f"{pair} are from different runs: {key} is {first.identity[key]} against "
                    f"{value}. Name the files of one run."
                )
        for location, layout in first.layouts.items():
            other = kind.layouts[location]
            difference = grid_difference(layout, other)
            if list(layout.sizes) != list(other.sizes):
                difference = f"dimensions {tuple(layout.sizes)} against {tuple(other.sizes)}"
            if difference:
                raise OzonekitError(
                    f"The grids of {pair} differ: {difference}. Name files on one grid."
                )
            units, other_units = layout.reader.units, other.reader.units
            factor = conversion(other_units, units)
            if factor is None:
                raise OzonekitError(
                    f"{pair} give {location} in units that differ: {units!r} against "
                    f"{other_units!r}. Name files that hold the same quantity."
                )
            if factor != 1:
                repairs.append(f"converted {location} from {other_units} to {units} in some files")
    return repairs


def _check_one_frequency(files: Sequence[ScannedFile], stamps: Sequence[FileTimes]) -> None:
    """Refuse means of two lengths over one period. Their stamps differ, so no time repeats."""
    means = sorted(
        (one.days.min() - one.length / 2, one.days.max() + one.length / 2, one.length, file.path)
        for file, one in zip(files, stamps, strict=True)
        if one.length > 0
    )
    for (_, end, length, path), (start, _, other_length, other) in pairwise(means):
        shorter, longer = sorted([length, other_length])
        if longer > 1.5 * shorter and start < end - shorter / 2:
            raise OzonekitError(
                f"{path} holds means over {length:.3g} days, and {other} over {other_length:.3g} "
                "days of the same period. Name files of one frequency."
            )


def _on_calendar(
    clock: Clock, file: ScannedFile, first: ScannedFile, repairs: list[str]
) -> np.ndarray:
    assert file.stamps is not None
    days, calendar = file.stamps.days, file.stamps.calendar
    if calendar == clock.calendar:
        return days
    if not is_monthly(typical_step(days)):
        raise OzonekitError(
            f"{file.path} is on the {calendar} calendar, and {first.path} on {clock.calendar}. "
            "Only monthly means can be joined across calendars: name files on one."
        )
    repairs.append(f"moved monthly means from the {calendar} to the {clock.calendar} calendar")
    return clock.days(as_dates(Clock(calendar, EPOCH).dates(days), clock.calendar))


def _without_repeats(series: FileSeries, days: np.ndarray, repairs: list[str]) -> np.ndarray:
    """The steps to keep. A time that occurs twice must have the same values both times."""
    assert series.times is not None
    repeated = np.diff(days) == 0
    longest = max(series.files, key=lambda file: file.stamps.days.size if file.stamps else 0)
    if longest.stamps and is_monthly(typical_step(longest.stamps.days) or typical_step(days)):
        # Two files may stamp the same month on different days.
        same_month = np.diff(month_numbers(series.times)) == 0
        repeated |= same_month & (np.diff(series.file_numbers) != 0) & (np.diff(days) < 20)
    repeats = np.flatnonzero(repeated) + 1
    location = next(iter(series.files[0].kind.layouts))
    batch = series.chunk_steps(location, itemsize=8)
    for start in range(0, repeats.size, batch):
        steps = repeats[start : start + batch]
        one, other = series.values_at(location, steps - 1), series.values_at(location, steps)
        agree = np.isclose(one, other, 1e-6, 0, equal_nan=True).reshape(steps.size, -1).all(axis=1)
        if not agree.all():
            step = steps[agree.argmin()]
            first, second = series.path_at(step - 1), series.path_at(step)
            date = format_date(series.times[step])
            raise OzonekitError(
                f"{first} holds {date} twice, with different values of {location}. Keep each time "
                "once."
                if first == second
                else f"{first} and {second} both hold {date}, with different values of {location}. "
                "Name the files of one run; give the other as the baseline if it is one."
            )
    if repeats.size:
        name = series.path_at(repeats[0]).name
        repairs.append(f"dropped {repeats.size} equal repeats of a time, the first in {name}")
    return np.flatnonzero(np.r_[True, ~repeated])


def _gaps(series: FileSeries, days: np.ndarray) -> list[str]:
    assert series.times is not None
    gaps = np.flatnonzero(np.diff(days) > 1.6 * (typical_step(days) or np.inf))
    notes = [
        f"left a gap between {format_date(series.times[step])} ({series.path_at(step).name}) "
        f"and {format_date(series.times[step + 1])} ({series.path_at(step + 1).name})"
        for step in gaps[:_GAPS_NAMED]
    ]
    if gaps.size > _GAPS_NAMED:
        notes.append(f"left {gaps.size - _GAPS_NAMED} more gaps")
    return notes
