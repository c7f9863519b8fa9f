"""What is usual in each cell, and which cells lie beside it.

Departures are measured in steps. A cell's step is the upper quartile of its absolute changes from
one time to the next.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ozonekit.numerics.sampling import spread_rows

Neighbours = Callable[[np.ndarray], np.ndarray]  # from cells to a row for each, padded with -1

UNBOUNDED = (-np.inf, np.inf)
LEAST_TIMES = 8  # fewer do not show how a cell varies
SAMPLE_SIZE = 48  # times that describe a cell, or cells that describe a time
LONGEST_SPIKE = 7  # times; a departure that stays for longer is a real change
FAR_STEPS = 5
GAP_FACTOR = 2  # an outlier is this many times as far from the median as the cell's other values
GROSS_FACTOR = 4
OTHER_UNITS_FACTOR = 300
FADING = 0.85  # a departure that falls below this share of itself is decaying
_RARE_SHARE = 0.1
_WILD_FACTOR = 100
_NINES = (999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999)
_FILLS = np.array([*_NINES, 32767, 32768, 65535, 1e15, 1e20, 1e30, 9.96921e36], dtype=np.float32)
_NEGATIVE_FILLS = np.array([-99, -99.9, -99.99], dtype=np.float32)  # the others take either sign


@dataclass(frozen=True)
class CellStatistics:
    """Each cell's median, its 20th and 80th percentiles (`low` and `high`), and its step."""

    median: np.ndarray
    low: np.ndarray
    high: np.ndarray
    step: np.ndarray
    fill_values: np.ndarray  # those that the field holds, such as -999
    possible: tuple[float, float]  # the physical range of the quantity

    @classmethod
    def of(cls, values: np.ndarray, possible: tuple[float, float] = UNBOUNDED) -> "CellStatistics":
        rows = spread_rows(len(values), SAMPLE_SIZE)
        earlier = np.where(rows, rows - 1, min(1, len(values) - 1))
        return cls.of_pairs(values[rows], values[earlier], possible)

    @classmethod
    @np.errstate(all="ignore")
    def of_pairs(
        cls, sample: np.ndarray, adjacent: np.ndarray, possible: tuple[float, float]
    ) -> "CellStatistics":
        """From a `sample` of times, and the time `adjacent` to each."""
        outside = 0 if possible == UNBOUNDED else np.count_nonzero(is_outside(sample, possible))
        if outside and outside > np.count_nonzero(~np.isnan(sample)) / 2:
            possible = UNBOUNDED  # the field is not the quantity that it was taken for
        if (fills := _fill_values_in(sample, possible)).size:
            sample, adjacent = (np.where(np.isin(v, fills), np.nan, v) for v in (sample, adjacent))
        if (stuck := (sample == adjacent) & (sample != 0)).any():
            stuck &= stuck.mean(axis=0) < 0.5
            # A stuck cell repeats one value, whereas rounding makes a slow change repeat many.
            some = stuck.sum(axis=0) > 1
            [value] = quantiles(np.where(stuck[:, some], sample[:, some], np.nan), 0.5)
            stuck[:, some] &= sample[:, some] == value
            sample = np.where(stuck, np.nan, sample)
        low, median, high = quantiles(sample, 0.2, 0.5, 0.8)
        changes = np.abs(sample - adjacent)
        [step] = quantiles(changes, 0.75)
        varies = ((changes >= 0).sum(axis=0, dtype=np.int16) >= LEAST_TIMES - 1) & (step > 0)
        # No step is under a tenth of the median step, since a quiet cell may become active.
        # A cell that is constant, or seldom observed, takes the largest step.
        known, middle = np.sort(step[varies]), (np.count_nonzero(varies) - 1) // 2
        least, most = (
            ((known[middle] + known[-1 - middle]) / 20, known[-1]) if known.size else (0, np.inf)
        )
        step = np.where(varies, np.maximum(step, least), most)
        return cls(median, low, high, np.fmax(step, 1e-6 * np.abs(median)), fills, possible)

    def __getitem__(self, cells: np.ndarray) -> "CellStatistics":
        median, low, high, step = (a[cells] for a in (self.median, self.low, self.high, self.step))
        return CellStatistics(median, low, high, step, self.fill_values, self.possible)

    @cached_property
    def margin(self) -> np.ndarray:
        """The distance from the median within which a value needs no closer look."""
        return np.fmax(FAR_STEPS * self.step, 3 * (self.high - self.low))

    @cached_property
    def low_magnitude(self) -> np.ndarray:
        """The distance from zero to the nearer percentile; negative if zero lies between them."""
        return np.maximum(self.low, -self.high)

    @cached_property
    def high_magnitude(self) -> np.ndarray:
        return np.maximum(self.high, -self.low)

    @cached_property
    def wild_size(self) -> np.ndarray:
        """A cell that a response reaches late is usually zero, so its step gives it a size."""
        return _WILD_FACTOR * np.fmax(self.high_magnitude, self.step)

    @cached_property
    def is_abundance(self) -> np.ndarray:
        """Where values stay well clear of zero, so that their ratios mean something."""
        return self.low_magnitude > np.fmax(self.step, self.high_magnitude / 5)

    def is_unusual(self, values: np.ndarray) -> np.ndarray:
        """Over twice as far from the median as the percentile on the same side."""
        halfway = (values - self.median) / GAP_FACTOR + self.median
        return np.isfinite(values) & ((halfway > self.high) | (halfway < self.low))

    def is_far(self, values: np.ndarray) -> np.ndarray:
        return self.is_unusual(values) & (np.abs(values - self.median) > FAR_STEPS * self.step)

    def is_gross(self, values: np.ndarray) -> np.ndarray:
        return self.is_far(values) & (np.abs(values) > GROSS_FACTOR * self.high_magnitude)

    def is_depleted(self, values: np.ndarray) -> np.ndarray:
        """A small positive share of the median, as in a real loss of ozone."""
        share = values / self.median
        return (share > 0) & (share < 1) & self.is_off_by(GROSS_FACTOR, values)

    def is_off_by(self, factor: float, values: np.ndarray) -> np.ndarray:
        """An abundance that is `factor` times too large or too small, or has the wrong sign."""
        bounds = self.low_magnitude / factor, factor * self.high_magnitude
        return self.is_abundance & is_outside(values * np.sign(self.median), bounds)

    def is_impossible(self, values: np.ndarray) -> np.ndarray:
        """Fill values, other units, and amounts of the wrong sign or beyond the physical range."""
        far = np.isfinite(values) & (np.abs(values - self.median) > FAR_STEPS * self.step)
        far |= np.isinf(self.step) & (np.abs(values) > GROSS_FACTOR * np.abs(self.median))
        rescaled = self.is_off_by(OTHER_UNITS_FACTOR, values) & (values != 0)
        return far & (rescaled | is_fill_value(values) | is_outside(values, self.possible))


def most_if_rare(times: int) -> float:
    """How often something may happen in a record of so many times, and still count as rare."""
    return max(LONGEST_SPIKE, _RARE_SHARE * times)


def grid_neighbours(shape: tuple[int, ...]) -> Neighbours:
    """The cells on either side along each axis."""

    def of(cells: np.ndarray) -> np.ndarray:
        found, stride = [np.empty((len(cells), 0), dtype=int)], 1
        for size in (size for size in reversed(shape) if size > 1):
            along = cells[:, None] // stride % size + [-1, 1]
            inside = (along >= 0) & (along < size)
            found.append(np.where(inside, cells[:, None] + [-stride, stride], -1))
            stride *= size
        return np.hstack(found)

    return of


def neighbour_values(values: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The values of each row's neighbours, `others`, with NaN for the padding."""
    return np.where(others < 0, np.nan, values[rows[..., None], others])


def quantiles(values: np.ndarray, *shares: float) -> np.ndarray:
    """Quantiles of each column, ignoring NaN. Many times faster than NumPy's nanquantile."""
    ordered = np.array(values.T, dtype=np.result_type(values, np.float32), order="C")
    ordered.sort()
    if not np.isnan(ordered[:, -1]).any():
        return ordered.T[np.rint(np.multiply(shares, len(values) - 1)).astype(int)].astype(float)
    last = len(values) - 1 - np.count_nonzero(np.isnan(ordered), axis=1)
    positions = np.rint(np.outer(shares, last)).astype(int)
    return ordered[np.arange(len(ordered)), positions].astype(float)


def is_outside(values: np.ndarray, bounds: tuple) -> np.ndarray:
    return (values < bounds[0]) | (values > bounds[1])


def is_fill_value(values: np.ndarray) -> np.ndarray:
    single = values.astype(np.float32)
    sizes, found = np.abs(single), np.zeros(values.shape, dtype=bool)
    most = np.fmax.reduce(sizes, None, initial=0)
    for numbers, fills in ((sizes, _FILLS), (single, _NEGATIVE_FILLS)):
        for fill in fills[np.abs(fills) <= most]:
            found |= numbers == fill
    return found


def _fill_values_in(sample: np.ndarray, possible: tuple[float, float]) -> np.ndarray:
    """Numbers such as -999, where no other value of the sample comes near them."""
    below = sample <= 0
    if possible[0] > 0 and below.any():
        return np.union1d(sample[below], _fill_values_in(sample[sample > 0], possible))
    fills = np.unique(sample[is_fill_value(sample)])
    # Among varied positive amounts, a single negative number that is repeated is one too.
    if np.count_nonzero(below) > 1 and (first := sample.flat[below.argmax()]) < 0:
        is_single = np.array_equal(below, sample == first)
        if is_single and np.unique(sample).size > SAMPLE_SIZE:
            fills = np.union1d(fills, first)
    if not fills.size or not (others := sample[np.isfinite(sample) & ~np.isin(sample, fills)]).size:
        return fills[fills < 0]
    low, high = np.quantile(others, [0.02, 0.98])
    return fills[is_outside(fills, (2 * low - high if low <= 0 else 0, 2 * high))]
