"""Find the bad values of a matrix, and estimate what should stand in their place.

One pass finds the jumps in each cell's series. Only the values beside a jump are then judged:
first for faults that no neighbour can excuse, and then as spikes.
"""

import numpy as np

from ozonekit.numerics.outliers.cells import (
    FADING,
    FAR_STEPS,
    GROSS_FACTOR,
    LEAST_TIMES,
    LONGEST_SPIKE,
    OTHER_UNITS_FACTOR,
    CellStatistics,
    Neighbours,
    is_fill_value,
    is_outside,
    most_if_rare,
    neighbour_values,
    quantiles,
)
from ozonekit.numerics.outliers.spikes import VALUES_AT_ONCE, SpikeTests
from ozonekit.numerics.outliers.whole_times import LEAST_CELLS
from ozonekit.numerics.regression import harmonics, regress_observed, seasonal_penalty
from ozonekit.numerics.sampling import distinct
from ozonekit.numerics.threads import BLOCK_VALUES, row_by_row

_SINGLE_RANGE = (1e-36, 1e36)
_GROSS_STEPS = 20
_SIDES = np.array([[[-1], [1]], [[-2], [2]]])  # the times beside a value, and the next ones
_LEAST_ROWS = 4  # in a block, which also reads the first row of the next


@np.errstate(all="ignore")
def bad_values(
    values: np.ndarray,
    usual: CellStatistics,
    neighbours: Neighbours,
    times: np.ndarray,
    single: np.ndarray | None = None,
) -> np.ndarray:
    """A mask of the bad values, with all those of the bad `times`. Infinity is not judged.

    `single` is `values` in single precision, if the caller has that already.
    """
    bad = np.isin(values, usual.fill_values)
    bad[times] = np.isfinite(values[times])
    if usual.fill_values.size or times.any():
        values, single = np.where(bad, np.nan, values), None
    rows, cells, cells_with_zeros = _beside_jumps(values, usual, single)
    found, own = values[rows, cells], usual[cells]
    changes, further = np.abs(values[(rows + _SIDES) % len(values), cells] - found)
    repeats, jumps = (changes == 0).any(axis=0), (changes > FAR_STEPS * own.step).any(axis=0)
    across = np.where(np.isnan(changes), further, changes)
    bridged = (across < FAR_STEPS * own.step).all(axis=0) & (rows > 1) & (rows < len(values) - 2)

    suspects = cells[own.is_gross(found) | own.is_impossible(found) | repeats]
    if (suspects := distinct(np.append(suspects, cells_with_zeros))).size:
        series, theirs = values.take(suspects, axis=1), usual[suspects]
        zeros = _false_zeros(SpikeTests(series, theirs, neighbours))
        if values.shape[1] >= LEAST_CELLS and np.all(values[0] == 0, where=~np.isnan(values[0])):
            zeros &= np.logical_or.accumulate(series != 0)  # `bad_times` has judged this start
        faults = _abrupt_faults(series, theirs)
        if zeros.any():
            faults |= zeros & (zeros.sum(axis=0) <= most_if_rare(len(zeros)))
        faults |= _wild_cells(values, usual, neighbours, suspects, series)
        if faults.any():
            bad[:, suspects] |= faults
            values = np.where(bad, np.nan, values)

    if rows.size:
        tests = SpikeTests(values, usual, neighbours)
        batches = cells * (1 + len(rows) // VALUES_AT_ONCE) // values.shape[1]
        chosen = [(batches == n) & ~bridged for n in distinct(batches)]
        spike_rows, spike_cells = np.hstack([tests.spikes(rows[c], cells[c]) for c in chosen])
        if spike_rows.size:
            bad[tests.unshared(spike_rows, spike_cells, faulty_times=bad.max(axis=1))] = True
        left = jumps & own.is_abundance & ~own.is_off_by(GROSS_FACTOR, found) & ~bad[rows, cells]
        left &= len(values) >= LEAST_TIMES
        for part in np.array_split(np.flatnonzero(left), 1 + left.sum() // (VALUES_AT_ONCE // 10)):
            bad[tests.lone_peaks(rows[part], cells[part])] = True
    return bad


@np.errstate(all="ignore")
def bad_without_history(
    values: np.ndarray, usual: CellStatistics, neighbours: Neighbours
) -> np.ndarray:
    """Fill values, and peaks far above a level field, among too few times for `bad_values`."""
    bad = np.isin(values, usual.fill_values)
    top = np.abs(quantiles(np.where(bad, np.nan, values).T, 0.02, 0.98)).max(axis=0)
    rows, cells = np.nonzero(np.isfinite(values) & (np.abs(values) > GROSS_FACTOR * top[:, None]))
    if (around := neighbour_values(values, rows, neighbours(cells))).size:
        least, most = np.fmin.reduce(around, axis=1), np.fmax.reduce(around, axis=1)
        bad[rows, cells] |= (least > most / GROSS_FACTOR) & (most < top[rows])
    return bad


@np.errstate(all="ignore")
def with_estimates(
    values: np.ndarray, bad: np.ndarray, usual: CellStatistics, years: np.ndarray
) -> np.ndarray:
    """A copy with each `bad` value replaced: by the cell's seasonal cycle, plus a line between the
    good anomalies on either side, and kept within the range of the cell's good values."""
    result = values.astype(np.result_type(values, np.float32))
    touched, span = np.flatnonzero(bad.any(axis=0)), np.ptp(years)
    orders = np.array([k for k in (1, 2, 3) if span > 1.5 and len(years) > 3 * k * span])
    design, penalty = harmonics(years, orders), np.diag(seasonal_penalty(len(years), orders))
    for cells in np.array_split(touched, 1 + touched.size * len(values) // (16 * BLOCK_VALUES)):
        series, wrong, median = result[:, cells], bad[:, cells], usual.median[cells]
        good = np.where(wrong | np.isinf(series), np.nan, series - median)
        seasons = design @ regress_observed(design, good, penalty)
        rows, column = _positions(wrong)
        before, after, share = _either_side(good - seasons, rows, column, np.isnan(good))
        line = before + share * (after - before)
        line = np.nan_to_num(np.where(np.isnan(line), np.fmin(before, after), line))
        least, most = np.nan_to_num([np.fmin.reduce(good), np.fmax.reduce(good)])[:, column]
        series[wrong] = median[column] + np.clip(seasons[wrong] + line, least, most)
        result[:, cells] = series
    return result


@row_by_row()
def _beside_jumps(
    values: np.ndarray, usual: CellStatistics, single: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """The rows and cells of unusual values beside a jump, a gap or the start; and the cells that
    hold a zero where none is expected."""
    width, observed = values.shape[1], np.isfinite(usual.median)
    # A step is at least a millionth of the median, so single precision can tell a jump.
    sizes = np.concatenate([usual.step, usual.high_magnitude])
    is_extreme = is_outside(sizes[(sizes > 0) & (sizes < np.inf)], _SINGLE_RANGE).any()
    jump = (FAR_STEPS * usual.step).astype(np.float64 if is_extreme else np.float32)
    ordinary = usual.median - usual.margin, usual.median + usual.margin
    source = values if single is None or is_extreme else single
    has_zero, any_abundance = np.zeros(width, dtype=bool), usual.is_abundance.any()
    found, all_observed = [np.flatnonzero(is_outside(values[0], ordinary))], observed.all()
    count = max(_LEAST_ROWS, BLOCK_VALUES // width)
    for start in range(0, len(values), count):
        block = source[start : start + count + 1].astype(jump.dtype, copy=False)
        changes = block[1:] - block[:-1]
        if not (calm := np.abs(changes, out=changes) <= jump).all():
            [jumps] = (~calm if all_observed else ~calm & observed).ravel().nonzero()
            ends = np.concatenate([jumps, jumps + width])
            found.append(start * width + ends[~np.isnan(block.take(ends))])
        if any_abundance and (zeros := block == 0).any():
            has_zero |= zeros.any(axis=0)
    rows, cells = np.divmod(np.concatenate(found), width)
    beside = values[rows, cells]
    has_zero &= usual.is_abundance
    has_zero[cells[beside == 0]] = True
    unusual = usual[cells].is_unusual(beside)
    return rows[unusual], cells[unusual], np.flatnonzero(has_zero & (usual.median != 0))


def _positions(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.nonzero`, which is slow in two dimensions."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _abrupt_faults(series: np.ndarray, usual: CellStatistics) -> np.ndarray:
    """Impossible, stuck or gross values that come and go at once.

    In a long record most cells are suspects, so only the values that could be such are judged.
    """
    (length, width), gaps = series.shape, np.isnan(series)
    repeats = np.zeros(series.shape, dtype=bool)
    repeats[1:] = series[1:] == series[:-1]
    repeats[:-1] |= repeats[1:]
    rows, cells = _positions(
        repeats | is_outside(series, _plain_range(usual)) | is_fill_value(series)
    )
    found, own = series[rows, cells], usual[cells]

    def in_cell(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(cells[chosen], minlength=width)[cells]

    def at_time(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(rows[chosen], minlength=length)[rows]

    repeated = repeats[rows, cells] & (found != 0) & own.is_far(found)
    stuck = repeated & (in_cell(repeated) > LONGEST_SPIKE)
    # Several cells that are depleted together may all be reading a limit of detection.
    at_limit = repeated & own.is_depleted(found) & ~is_outside(found, own.possible)
    at_limit &= at_time(at_limit) > 1
    impossible = own.is_impossible(found) & ~at_limit
    faults = impossible | (stuck & ~at_limit)

    # Rounding repeats some values of a lasting change, which must not cut it into short pieces.
    large = own.is_gross(found) & ~impossible
    if (high := large & ~faults).any():
        touched, column = np.unique(cells[large], return_inverse=True)
        steps = np.zeros((length + 2, len(touched)))
        steps[rows[large] + 1, column] = (np.abs(found - own.median) / own.step)[large]
        column = column[high[large]]
        gross = _lone_steps(steps, gaps[:, touched])[rows[high], column]
        is_rare = np.bincount(column, gross)[column] <= most_if_rare(length)
        faults[high] = gross & (is_rare | (np.abs(found) > own.wild_size)[high])

    # Keep what is reached gradually. The second round judges the values next to those kept.
    mask = np.zeros(series.shape, dtype=bool)
    for _ in range(2):
        if not faults.any():
            return mask
        wrong, theirs, half = found[faults], own[faults], GROSS_FACTOR**0.5
        sides = np.array(_either_side(series, rows[faults], cells[faults], gaps)[:2])
        gradual = theirs.is_off_by(half, sides) | (np.abs(sides) > half * theirs.high_magnitude)
        gradual &= (sides != 0) & ((sides - theirs.median) * np.sign(wrong - theirs.median) > 0)
        gradual &= ~repeated[faults] | (np.abs(wrong - sides) < np.abs(wrong - theirs.median) / 3)
        gradual |= np.abs(wrong - sides) < FAR_STEPS * theirs.step
        gradual |= np.isnan(sides).all(axis=0) & (wrong * theirs.median < 0)  # a change of sign
        faults[faults] = is_fill_value(wrong) | ~gradual.any(axis=0)
    # An event may reach the cells at its edge abruptly, while it builds up in the others.
    is_event = at_time(high & ~faults) > at_time(high & faults) / 2
    mask[rows, cells] = faults & ~(high & is_event)
    return mask


def _plain_range(usual: CellStatistics) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the range in which no value is gross or of an impossible size."""
    most = GROSS_FACTOR * usual.high_magnitude
    least = np.where(usual.is_abundance, usual.low_magnitude / OTHER_UNITS_FACTOR, -most)
    low, high = np.where(usual.median < 0, (-most, -least), (least, most))
    return np.fmax(low, usual.possible[0]), np.fmin(high, usual.possible[1])


def _lone_steps(steps: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Which departures are gross on their own. `steps` has a row of zeros at either end."""
    # A value beside a far larger one is the start or end of an event.
    gross = steps[1:-1] > np.fmax(_GROSS_STEPS, np.fmax(steps[2:], steps[:-2]) / 3)
    # At either end of the record, two or more gross times in a row may be a lasting change.
    for from_an_end, missing in ((gross, gaps), (gross[::-1], gaps[::-1])):
        run = np.logical_and.accumulate(from_an_end | missing) & from_an_end
        # If gaps part them, they must outlast a spike.
        from_an_end &= ~(run & (run[:2].all(axis=0) | (run.sum(axis=0) > LONGEST_SPIKE)))
    return gross


def _wild_cells(
    values: np.ndarray,
    usual: CellStatistics,
    neighbours: Neighbours,
    cells: np.ndarray,
    series: np.ndarray,
) -> np.ndarray:
    """The gross values of `cells` that grow a hundredfold, however slowly, unlike any neighbour."""
    own = usual[cells]
    wild = is_outside(series, (-own.wild_size, own.wild_size))
    if not wild.any():
        return wild
    gross = own.is_gross(series) & wild.any(axis=0)
    rows, column = np.nonzero(gross)
    others = neighbours(cells[column])
    around = neighbour_values(values, rows, others)
    gross[gross] = np.isfinite(around).any(axis=1) & ~usual[others].is_gross(around).any(axis=1)
    return gross & ((gross & wild).sum(axis=0) > wild.sum(axis=0) / 2)


def _false_zeros(tests: SpikeTests) -> np.ndarray:
    """Zeros that the series neither falls to nor rises from."""
    if not (zero := tests.values == 0).any():
        return zero
    rows, cells = _positions(zero)
    before, after = np.abs(_either_side(tests.values, rows, cells, np.isnan(tests.values))[:2])
    nearest, own = np.fmin(before, after), tests.usual[cells]
    low = np.abs(tests.usual.median) / GROSS_FACTOR
    never_low = ~((tests.values <= low) & (tests.values >= -low) & ~zero).any(axis=0)[cells]
    never_low &= ~np.isnan(nearest)
    few = np.bincount(cells)[cells] <= LONGEST_SPIKE
    in_a_row = sum(zero[(rows + shift) % len(zero), cells] for shift in (-2, -1, 1, 2)) >= 2
    dropout = few & in_a_row & (np.minimum(own.low_magnitude, 2 * nearest) > 1.5 * own.step)
    false = (own.is_abundance & never_low) | dropout | (nearest > FAR_STEPS * own.step)
    # Many zeros at either end may be a spin-up or a lasting change.
    false &= few | ~np.isnan(before + after)
    # So may a few at the start, if the series goes on rising after them.
    first = np.flatnonzero(np.isnan(before))
    later = np.abs(tests.running_median(rows[first] + 2 * LONGEST_SPIKE, cells[first]))
    false[first] &= after[first] > FADING * later - own.step[first]
    zero[rows, cells] = false
    return zero


def _either_side(
    series: np.ndarray, rows: np.ndarray, cells: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The values before and after each of these positions, or NaN, and how far it lies from one
    to the other. The other positions are passed over, as the `gaps` are."""
    length, (gap_rows, gap_cells) = len(series), _positions(gaps)
    wanted = cells * (length + 1) + rows  # the spare place parts one cell's runs from the next's
    skipped = np.sort(np.concatenate([wanted, gap_cells * (length + 1) + gap_rows]))
    firsts = skipped[np.diff(skipped, prepend=-2) > 1]
    lasts = skipped[np.diff(skipped, append=np.inf) > 1]
    run = np.searchsorted(lasts, wanted)
    ends = np.array([firsts[run] - 1, lasts[run] + 1]) - wanted + rows
    inside = ends.clip(0, length - 1)
    before, after = np.where(ends == inside, series[inside, cells], np.nan)
    return before, after, (rows - inside[0]) / np.maximum(inside[1] - inside[0], 1)
