"""The matrix that every method fits: times by cells, centred and of order one."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.errors import OzonekitError
from ozonekit.numerics.pod import Pod, decompose, energy_of
from ozonekit.numerics.regression import regress
from ozonekit.numerics.threads import BLOCK_VALUES, row_by_row
from ozonekit.numerics.time_series.gaps import fill_gaps
from ozonekit.surrogates.preparation.places import Places
from ozonekit.surrogates.preparation.timeline import DriverPath, Timeline

_SINGLE_PRECISION_ABOVE = 500_000  # values; halves the time and memory of every pass
_ORDINARY = (1e-25, 1e25)  # scales whose anomalies single precision holds as they are
_MOST_SIZE_OVER_RANGE = 100  # single precision then keeps five digits of the changes
_SUMMED_IN_SINGLE = 32  # times, before their sums are added in double precision
_MONTHS_COMPARED = 3
_BUILDING_UP, _FROM_NOTHING = 0.55, 0.15  # the first months' field, as a share of the last's
_ALIKE = 0.8  # the correlation of their patterns


@dataclass(frozen=True)
class Snapshots:
    """`mean + scale * anomalies` is the data. Missing values are NaN."""

    timeline: Timeline
    anomalies: np.ndarray
    mean: np.ndarray
    scale: float
    weights: np.ndarray  # the root of each cell's relative area
    has_gaps: bool
    places: Places | None = None
    only_forecasts: bool = False  # a back-test's window, whose fitted period nobody asks for
    residual_of: DriverPath | None = None  # drivers that were taken out, with the slow changes
    zero: np.ndarray | float = 0.0  # of the quantity, which a window's own units have moved
    shared: dict[tuple, Any] = field(default_factory=dict, repr=False, compare=False)  # by methods
    _pods: dict[int, Pod] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        values: np.ndarray,
        weights: np.ndarray,
        places: Places | None = None,
        single: np.ndarray | None = None,
    ) -> "Snapshots":
        """Centre and scale a copy of `values`. A cell with no value at all counts as constant.

        A caller that already has `in_single_precision(values)` may give it up as `single`.
        """
        large, sample = values.size > _SINGLE_PRECISION_ABOVE, values[:: max(1, len(values) // 16)]
        source, mean = _with_mean(values, large and _may_be_rounded(sample), single)
        if has_gaps := bool(np.isnan(mean).any()):
            mean = _observed_mean(values)
        if not np.isfinite(mean).all():
            date = format_date(timeline.dates[np.isinf(values).any(axis=1).argmax()])
            raise OzonekitError(
                f"The field is infinite at {date}. Mark such values as missing: "
                "field.where(np.isfinite(field))."
            )
        scale = float(np.fmax.reduce(np.abs(sample - mean), axis=None, initial=0))
        # What is left of a constant field is the rounding of its mean, and no signal.
        constant = scale <= 1e-13 * np.abs(mean).max() and _is_constant(values)
        scale = scale or float(np.abs(mean).max()) or 1.0
        is_own, precision = source.dtype != values.dtype, np.float32 if large else np.float64
        anomalies = source if is_own else np.empty(values.shape, precision)
        if constant:
            anomalies[:] = values * 0
        else:
            _centre(source, mean, scale, anomalies)
        return cls(timeline, anomalies, mean, scale, weights, has_gaps, places)

    def __len__(self) -> int:
        return len(self.timeline)

    def window(self, rows: slice) -> "Snapshots":
        """Some times on their own, as if no others existed, in units of these anomalies."""
        alone = Snapshots.of(self.timeline[rows], self.anomalies[rows], self.weights, self.places)
        return replace(alone, only_forecasts=True, zero=(self.zero - self.mean) / self.scale)

    @property
    def is_building_up(self) -> bool:
        """Whether the field has kept its pattern and grown by far more than weather would make it.

        The first months are compared with the same months of the last year that has them.
        """
        years = self.timeline.years - self.timeline.years[0]
        shift = np.floor(years[-1] - _MONTHS_COMPARED / 12)
        if shift < 1 or self.residual_of:
            return False
        periods = ((years >= at) & (years < at + _MONTHS_COMPARED / 12) for at in (0, shift))
        first, last = (
            self.weights * (self.mean - self.zero + self.scale * self.filled[rows].mean(axis=0))
            if rows.any()
            else 0 * self.mean
            for rows in periods
        )
        before, after = np.linalg.norm(first), np.linalg.norm(last)
        # The earlier a run begins in its spin-up, the less its first pattern is like its last.
        needed = np.interp(before, [_FROM_NOTHING * after, _BUILDING_UP * after], [-1, _ALIKE])
        is_alike = first @ last >= needed * before * after
        return bool(is_alike and before < _BUILDING_UP * after)

    def left_by_drivers(self, residuals: np.ndarray) -> "Snapshots":
        """With `residuals` as the anomalies, and nothing that was worked out from the old ones."""
        drivers = self.timeline.drivers_at
        return replace(self, anomalies=residuals, residual_of=drivers, shared={}, _pods={})

    def driven_by(self, drivers_at: DriverPath | None) -> "Snapshots":
        """The same data, filled gaps and decomposition, with other drivers."""
        twin = replace(self, timeline=replace(self.timeline, drivers_at=drivers_at))
        vars(twin)["filled"] = self.filled
        return twin

    def filled_under(self, drivers: np.ndarray) -> "Snapshots":
        """With gaps that follow the `drivers` (times by drivers), or they would dilute effects."""
        if not (self.has_gaps and drivers.size):
            return self
        twin = replace(self, shared={}, _pods={})
        vars(twin)["filled"] = fill_gaps(self.anomalies, self.timeline.years, drivers)
        return twin

    @cached_property
    def filled(self) -> np.ndarray:
        """The anomalies, with estimates in the gaps."""
        return fill_gaps(self.anomalies, self.timeline.years) if self.has_gaps else self.anomalies

    @cached_property
    def energy(self) -> float:
        """The area-weighted sum of squares of the filled anomalies."""
        return energy_of(self.filled, self.weights)

    def pod(self, rank: int) -> Pod:
        """The leading area-weighted modes. One decomposition serves every lower rank."""
        if rank > max(self._pods, default=0):
            self._pods[rank] = decompose(self.filled, rank, self.weights, energy=self.energy)
        return self._pods[max(self._pods)].truncated(rank)

    def patterns(self, series: np.ndarray, ridge: float | np.ndarray = 0.0) -> np.ndarray:
        """The least-squares pattern (terms by cells) of each of `series` (times by terms)."""
        return regress(series, self.filled, ridge)


@np.errstate(over="ignore")
def in_single_precision(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32, copy=False)


def _may_be_rounded(sample: np.ndarray) -> bool:
    """Whether each cell changes by enough for single precision to hold it, mean and all."""
    low, high = (extreme.reduce(sample).astype(float) for extreme in (np.fmin, np.fmax))
    size = np.fmax(high, -low)
    is_ordinary = _ORDINARY[0] < size.max() < _ORDINARY[1]
    return is_ordinary and bool(np.all(size <= _MOST_SIZE_OVER_RANGE * (high - low)))


@np.errstate(invalid="ignore", over="ignore")
def _with_mean(
    values: np.ndarray, may_be_rounded: bool, single: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The values to centre, and their mean in the same precision. A gap leaves a mean missing."""
    if may_be_rounded:
        single = in_single_precision(values) if single is None else single
        rest = len(single) % _SUMMED_IN_SINGLE
        runs = single[rest:].reshape(-1, _SUMMED_IN_SINGLE, single.shape[1])
        sums = np.ones(_SUMMED_IN_SINGLE, np.float32) @ runs
        mean = (sums.sum(axis=0, dtype=float) + single[:rest].sum(axis=0)) / len(single)
        if np.isfinite(mean).all():
            return single, in_single_precision(mean).astype(float)
    return values, values.mean(axis=0, dtype=float)


@np.errstate(invalid="ignore")
def _observed_mean(values: np.ndarray) -> np.ndarray:
    total, count = np.zeros(values.shape[1]), np.zeros(values.shape[1], dtype=int)
    for rows in _blocks(values):
        missing = np.isnan(values[rows])
        total += np.where(missing, 0, values[rows]).sum(axis=0, dtype=np.float64)
        count += len(missing) - missing.sum(axis=0, dtype=np.int32)
    return total / np.maximum(count, 1)


@row_by_row()
def _centre(values: np.ndarray, mean: np.ndarray, scale: float, out: np.ndarray) -> None:
    """Write `(values - mean) / scale`, with no copy in a higher precision than is needed."""
    near = mean.astype(np.result_type(values, out))
    rest = (mean - near).astype(out.dtype)  # what single precision rounds off the mean
    is_rounded = rest.any()
    for rows in _blocks(values):
        if not _ORDINARY[0] < scale < _ORDINARY[1]:
            np.divide(values[rows] - mean, scale, out=out[rows])
            continue
        block = np.subtract(values[rows], near, out=out[rows])
        if is_rounded:
            block -= rest
        block *= 1 / scale


def _blocks(values: np.ndarray) -> list[slice]:
    rows = max(1, BLOCK_VALUES // values.shape[1])
    return [slice(start, start + rows) for start in range(0, len(values), rows)]


def _is_constant(values: np.ndarray) -> bool:
    return not np.any(np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0))
