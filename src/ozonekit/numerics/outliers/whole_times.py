"""Times at which the whole field is zero, or in other units."""

from itertools import pairwise

import numpy as np

from ozonekit.numerics.outliers import cells
from ozonekit.numerics.sampling import spread_rows

LEAST_CELLS = 4  # to judge a whole time
_LEAST_LOG_JUMP = 0.35
_LOG_UNIT_FACTORS = np.log([1.657, 2.0])  # ozone by mass and by volume; ug/m3 and ppb
_LOG_GROSS, _LOG_OTHER_UNITS = np.log([cells.GROSS_FACTOR, cells.OTHER_UNITS_FACTOR])


@np.errstate(all="ignore")
def bad_times(values: np.ndarray, usual: cells.CellStatistics) -> np.ndarray:
    """A mask of the rare stretches into which the field's size jumps, and from which it returns.

    The size at a time is the median, over some cells, of each value relative to its cell's usual.
    """
    bad, chosen = np.zeros(len(values), dtype=bool), np.flatnonzero(usual.high_magnitude > 0)
    chosen = chosen[spread_rows(len(chosen), cells.SAMPLE_SIZE)]
    if len(chosen) < LEAST_CELLS:
        return bad
    sample = values[:, chosen]
    [size] = cells.quantiles(np.abs(sample / usual.high_magnitude[chosen]).T, 0.5)
    rows = np.flatnonzero(np.isfinite(size) & (np.isfinite(sample).sum(axis=1) >= LEAST_CELLS))
    if len(rows) < cells.LEAST_TIMES:
        return bad
    size, sample = size[rows], sample[rows]
    logs = np.log(size + 1e-30)
    changes = np.abs(np.diff([logs, size])).T
    [[log_step, step]] = cells.quantiles(changes, 0.75)
    edges = (changes > [max(cells.FAR_STEPS * log_step, _LEAST_LOG_JUMP), 1.5 * step]).all(axis=1)
    if not edges.any():
        return bad
    rare, median = cells.most_if_rare(len(rows)), np.median(logs)
    for start, stop in pairwise([0, *np.flatnonzero(edges) + 1, len(rows)]):
        # Each end of the stretch, as the time inside it and the time outside.
        ends = [(i, o) for i, o in ((start, start - 1), (stop - 1, stop)) if 0 <= o < len(rows)]
        jumps = np.array([logs[inner] - logs[outer] for inner, outer in ends])
        jump, (inner, outer) = jumps.mean(), ends[0]
        if stop - start > rare or np.ptp(jumps) > 0.3 * abs(jump):
            continue  # it lasts, or the size does not return to where it was
        ratios = np.abs(np.log(np.abs(sample[inner] / sample[outer])))
        if not cells.quantiles(ratios[:, None], 0.2).item() > abs(jump) / 2:
            continue  # only some cells jump
        as_far = (logs - median) / jump > 0.5
        if not as_far[inner] or as_far.sum() > rare:
            continue  # a normal stretch between two bad ones, or a size that is common
        after = size[stop : stop + 4 * cells.LONGEST_SPIKE]
        if start == 0 and after[0] < cells.FADING * np.median(after):
            continue  # a spin-up
        if stop == len(rows) and stop - start > 1:  # it may be a lasting change
            is_bad = abs(jump) > _LOG_OTHER_UNITS and stop - start <= cells.LONGEST_SPIKE
        elif not -_LOG_OTHER_UNITS < jump < _LOG_GROSS:
            is_bad = True
        else:
            # A modest fall in a column is an ozone hole: its units differ by far more.
            is_hole = usual.possible != cells.UNBOUNDED and -_LOG_GROSS < jump < 0
            is_bad = not is_hole and _is_rescaled(sample, ends)
        bad[rows[start:stop]] = is_bad
    return bad


def _is_rescaled(sample: np.ndarray, ends: list[tuple[int, int]]) -> bool:
    """Whether a stretch is a multiple of the times beside it, which smog and depletion are not."""
    odd, normal = sample[np.transpose(ends)].mean(axis=1)
    factor = np.nanmedian(odd / normal)
    if np.nanmedian(np.abs(odd / factor - normal)) > 2 * np.nanmedian(np.abs(np.diff(sample.T))):
        return False
    misfit_of_factor, misfit_of_offset = np.nanstd([odd - factor * normal, odd - normal], axis=1)
    is_unit_factor = np.abs(np.abs(np.log(factor)) - _LOG_UNIT_FACTORS).min() < 0.04
    # The spread over the cells grows by this power of the factor: 1 if rescaled, 0 if offset.
    power = np.log(np.nanstd(odd) / np.nanstd(normal)) / np.log(factor)
    allowed = 1.4 if is_unit_factor and power > 0.6 else 0.5
    return bool(misfit_of_factor < allowed * misfit_of_offset)
