"""Brief departures of a possible size. One is bad only if its neighbours do not share it."""

from dataclasses import dataclass
from math import comb

import numpy as np

from ozonekit.numerics.outliers.cells import (
    FADING,
    FAR_STEPS,
    GAP_FACTOR,
    GROSS_FACTOR,
    LONGEST_SPIKE,
    SAMPLE_SIZE,
    CellStatistics,
    Neighbours,
    most_if_rare,
    neighbour_values,
    quantiles,
)
from ozonekit.numerics.sampling import distinct, spread_rows

Positions = tuple[np.ndarray, np.ndarray]  # rows and cells

VALUES_AT_ONCE = 10_000  # judged together, which bounds the memory
_NEARBY = np.arange(1 - LONGEST_SPIKE, LONGEST_SPIKE)  # times that may be in the same spike
_BEYOND_GAPS = np.arange(1, 3 * LONGEST_SPIKE)
_LAST_TIMES = 3  # a forecast would carry their values on
_PEAK_CONTRAST = 10  # times a cell's usual contrast with its neighbours
_NOTABLE_STEPS, _ABRUPT_STEPS, _LONGEST_TAIL_STEPS, _ABSURD_STEPS = 2, 8, 30, 200
_SHARED = 0.25  # a neighbour with this much of a departure shares it
_CHANCE = 0.01  # that any bad value in a field passes for an event, for the bad values beside it


@dataclass(frozen=True)
class SpikeTests:
    """Each test takes the positions of some candidates, and returns those that it finds."""

    values: np.ndarray  # with NaN for those already known to be bad
    usual: CellStatistics
    neighbours: Neighbours

    def spikes(self, rows: np.ndarray, cells: np.ndarray) -> Positions:
        """Values at or near the candidates that are far from the times around them, come and go
        abruptly, and lie beyond the tail of their cell's distribution."""
        values, width = self.values, self.values.shape[1]
        near = (rows[:, None] + _NEARBY).clip(0, len(values) - 1)
        found = values[near, cells[:, None]]
        unusual = self.usual[cells[:, None]].is_unusual(found) & (found != 0)
        rows, cells = np.divmod(distinct((near * width + cells[:, None])[unusual]), width)
        window, own = self._window(rows, cells), self.usual[cells]
        level = np.sort(window)[:, LONGEST_SPIKE]
        rise = (values[rows, cells] - level) / own.step
        # A positive quantity rises by factors, so its upward steps are compounded.
        ratio, steps = own.step / level, np.abs(rise)
        compounded = ((1 + ratio) ** FAR_STEPS - 1) / ratio
        least = np.where((own.low > 0) & (rise > 0), compounded, 0).clip(FAR_STEPS, 3 * FAR_STEPS)
        # A series varies more while an event holds it away from its median.
        far = steps > np.fmax(least, np.abs(level - own.median) / own.step)
        # A departure that builds up or fades is a real event.
        changes = np.diff(window[far]) * (np.sign(rise) / own.step)[far, None]
        onset, end = changes[:, :LONGEST_SPIKE].max(axis=1), -changes[:, LONGEST_SPIKE:].min(axis=1)
        far[far] = np.minimum(onset, end) > np.clip(_ABRUPT_STEPS, steps / 3, 2 * steps / 3)[far]
        if not far.any():
            return rows[far], cells[far]
        modest = (steps < _LONGEST_TAIL_STEPS) & ~own.is_off_by(GROSS_FACTOR, values[rows, cells])
        return self._beyond_tail(rows[far], cells[far], modest[far])

    def unshared(self, rows: np.ndarray, cells: np.ndarray, faulty_times: np.ndarray) -> Positions:
        """The spikes that their neighbours in space and time do not confirm as real events."""
        values, usual, length = self.values, self.usual, len(self.values)
        # Arrays are spikes by places by times. The first place and time are the spike's own.
        places = np.column_stack([cells, self.neighbours(cells)])[:, :, None]
        times = rows[:, None, None] + np.array([0, -1, 1])
        exists = (places >= 0) & (times >= 0) & (times < length)
        around = np.where(exists, values[times % length, places], np.nan)
        departures = around - self.running_median(times[..., :1], places)
        steps, shares = np.abs(departures) / usual.step[places], departures / departures[:, :1, :1]
        found, own, size = around[:, 0, 0], usual[cells], steps[:, 0, 0]
        gross = own.is_off_by(GROSS_FACTOR, found) | (size > _ABSURD_STEPS)

        shared = (shares > _SHARED) & (steps > _NOTABLE_STEPS)
        shared[:, 0, 0] = False
        # A gross value is not confirmed by an exact copy, nor by lingering in its own cell.
        may_be_flag = gross & ~own.is_depleted(found)
        shared[may_be_flag] &= around[may_be_flag] != found[may_be_flag, None, None]
        shared[gross, 0] &= np.abs(np.log(shares[gross, 0])) > -np.log(FADING)
        at_same_time, at_any = shared[:, 1:, 0], shared.reshape(len(rows), 3 * places.shape[1])
        # Where many values are bad, some lie side by side by chance, and more must share an event.
        alone, real = np.sum(~at_any.any(axis=1)), np.zeros(len(rows), dtype=bool)
        for group in (at_same_time, at_any):
            most, needed = group.shape[1], 1
            while alone * comb(most, needed) * (alone / values.size) ** needed > _CHANCE:
                needed += 1
            real |= group.sum(axis=1) >= needed
        # Cells may be in no order, as stations are, so many spikes at one time are an event too.
        real |= ~gross & (np.bincount(rows)[rows] >= 3 + 5 * len(rows) / length)
        # With no neighbours, a bad spike must outweigh all the record's other changes, or end it.
        least = length**0.5 * (rows < length - _LAST_TIMES)
        is_small = size < least.clip(_ABRUPT_STEPS, _LONGEST_TAIL_STEPS)
        real |= np.isnan(around[:, 1:, 0]).all(axis=1) & ~gross & is_small
        real &= ~(faulty_times[rows] & (size > _ABSURD_STEPS))  # the rest of a bad patch
        real |= np.bincount(cells)[cells] > most_if_rare(length)  # the cell often has spikes
        return rows[~real], cells[~real]

    def lone_peaks(self, rows: np.ndarray, cells: np.ndarray) -> Positions:
        """Values far from the cells that they usually follow.

        A strong season widens a cell's step and hides a spike, but it cancels in these contrasts.
        """
        values, others, last = self.values, self.neighbours(cells), len(self.values) - 1

        def contrasts(times: np.ndarray) -> np.ndarray:  # times by candidates by neighbours
            return values[times, cells][..., None] - neighbour_values(values, times, others)

        times = np.abs(last - np.abs(last - rows - [[0], [-1], [1]]))  # reflected at the ends
        sign = np.sign(values[rows, cells] - self.usual.median[cells])[:, None]
        now, after, before = contrasts(times) * sign
        # Whatever the usual contrast is, a peak stands this far above the times beside it.
        least = FAR_STEPS * self.usual.step[cells, None]
        may_be = ~np.isnan(now) & ~(now - np.fmax(before, after) < (1 - _SHARED) * least)
        chosen = may_be.sum(axis=1) >= 2
        rows, cells, others, sign, least = (a[chosen] for a in (rows, cells, others, sign, least))
        if not rows.size:
            return rows, cells
        sample = contrasts(spread_rows(len(values), SAMPLE_SIZE)[:, None]).reshape(-1, others.size)
        low, median, high = quantiles(sample, 0.1, 0.5, 0.9).reshape(3, *others.shape)
        now, after, before = (contrasts(times[:, chosen]) - median) * sign
        least = np.fmax(_PEAK_CONTRAST * (high - low) / 2, least)
        apart = (now > least) & ~(np.fmax(before, after) > _SHARED * now)
        lone = (apart | np.isnan(now)).all(axis=1) & (apart.sum(axis=1) >= 2)
        return rows[lone], cells[lone]

    def running_median(self, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        parts = (np.array_split(array, 1 + len(rows) // VALUES_AT_ONCE) for array in (rows, cells))
        windows = map(self._window, *parts)
        return np.concatenate([np.sort(window)[..., LONGEST_SPIKE].copy() for window in windows])

    def _window(self, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The times around each value, with the cell's median for those that it lacks.

        Gaps are passed over, or an event would seem to stop at each one.
        """
        values, cells = self.values, np.broadcast_to(cells, np.broadcast(rows, cells).shape)

        def around(rows: np.ndarray, cells: np.ndarray, offsets: np.ndarray) -> np.ndarray:
            near = rows[..., None] + offsets
            inside, cells = near.clip(0, len(values) - 1), cells[..., None]
            return np.where(near == inside, values[inside, cells], self.usual.median[cells])

        rows = np.broadcast_to(rows, cells.shape)
        window = around(rows, cells, np.arange(-LONGEST_SPIKE, LONGEST_SPIKE + 1))
        for side in (-1, 1):
            half = window[..., LONGEST_SPIKE + side :: side]
            if (gappy := np.isnan(half).any(axis=-1)).any():
                wider = around(rows[gappy], cells[gappy], side * _BEYOND_GAPS)
                nearest = np.isnan(wider).argsort(kind="stable")[:, :LONGEST_SPIKE]
                half[gappy] = np.take_along_axis(wider, nearest, 1)
        return np.where(np.isnan(window), self.usual.median[cells[..., None]], window)

    def _beyond_tail(self, rows: np.ndarray, cells: np.ndarray, modest: np.ndarray) -> Positions:
        """A long tail has no gap in it, so each `modest` value close to its end extends it."""
        touched, column = np.unique(cells, return_inverse=True)
        departures = self.values[:, touched] - self.usual.median[touched]
        own, departures[rows, column] = departures[rows, column], 0
        side, own = (own > 0).astype(int), np.abs(own)
        tails = np.abs([extreme.reduce(departures, initial=0) for extreme in (np.fmin, np.fmax)])
        beyond = np.ones(len(rows), dtype=bool)
        while (joins := beyond & (own < GAP_FACTOR * tails[side, column]) & modest).any():
            np.maximum.at(tails, (side[joins], column[joins]), own[joins])
            beyond &= ~joins
        return rows[beyond], cells[beyond]
