"""From a fit's residuals and back-test errors to its error model."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from ozonekit.numerics.pod import decompose
from ozonekit.numerics.regression import harmonics, regress, regress_out
from ozonekit.numerics.sampling import spread_rows
from ozonekit.numerics.time_series.memory import MEMORIES, fit_memory
from ozonekit.progress import track
from ozonekit.surrogates.methods.fit import Fit, Fitter, compact
from ozonekit.surrogates.methods.rolling_windows import (
    LEAST_SHARE_FITTED,
    RollingWindow,
    by_fold,
    folds_of,
)
from ozonekit.surrogates.methods.structural import (
    dynamics_of,
    fixed_shapes,
    seasonal_slopes,
    with_same_shapes,
)
from ozonekit.surrogates.preparation.seasons import cycle_terms, resolved_cycles, twelfths_unseen
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import DriverPath, Timeline
from ozonekit.surrogates.uncertainty.column import expected_error, with_column_forecast
from ozonekit.surrogates.uncertainty.error_model import (
    LEVEL,
    NORMAL_SCORES,
    SEASONAL_ORDERS,
    ErrorModel,
    Z,
    seasonal_factor,
    student_allowance,
)

_TIMES_A_YEAR, _LEAST_TIMES, _MOST_TIMES = 36, 128, 512
_MOST_CELLS_POOLED, _MOST_CELLS_FOR_MEMORY = 512, 32
_FACTORS = 6
_LEAD_BINS = 7
_WEIGHT_OF_OWN_BACKTEST = 0.4
_LIKE_CELLS = 4  # on each side
_VALUES_TO_TRUST = 12
_TINY = 1e-24
_MEDIAN_OF_A_SQUARE = 0.455  # over its mean, for a normal value
_LEAST_FOR_A_SLOPE = 5
_SOLAR_CYCLE_YEARS = 11  # in a shorter record, part of a slow swing looks like a trend
_TREND_ONSET = 0.1  # of the record: a trend that lasted so long seldom stops sooner
_SWINGS, _BY_CHANCE = 3, 2.5  # half cycles in the record, and a ratio of powers
_DRIFT = 12.0  # a random walk's reach in as long again, over those swings about a fitted line
_YEARS_TO_OUTLAST_SEASONS = 1.5
_TREND_DOUBT = 3.5  # standard errors, at which half of a slope counts


class ErrorCalibrator:
    """Back-tests a fit on first use, so that a fit that is only asked to predict stays fast."""

    def __init__(
        self,
        snapshots: Snapshots,
        method: Fitter,
        fit: Fit,
        column: Callable[[], np.ndarray | None],
    ) -> None:
        self._pending: tuple | None = (snapshots, method, fit, column)
        self._result: ErrorModel | None = None

    def for_column(self, column: np.ndarray | None) -> "ErrorCalibrator":
        """The same back-test, not yet run, with other weights for the column."""
        assert self._pending
        snapshots, method, fit, _ = self._pending
        return ErrorCalibrator(snapshots, method, fit, lambda: column)

    def __call__(self) -> ErrorModel | None:
        if pending := self._pending:
            snapshots, method, fit, column = pending
            self._result, self._pending = calibrate(snapshots, method, fit, column()), None
        return self._result


def calibrate(
    snapshots: Snapshots, method: Fitter, fit: Fit, column: np.ndarray | None
) -> ErrorModel | None:
    """The error model of `fit`, or None if the record is too short for any back-test.

    Three samples go in, each of times by cells and then the column: the fit's `residuals`, the
    `errors` of its back-tests, and the `weather`, which is the field less its regular cycles.
    """
    folds = folds_of(snapshots)
    if len(snapshots) < 4 or not folds:
        return None
    made = fit.fold_errors
    if informed := with_same_shapes(fit):
        method, made = informed, None
    fold_errors = made or [fold.error(method) for fold in track(folds, "Back-testing")]
    total = snapshots.weights**2 if column is None else column  # or else a global sum stands in
    most = np.clip(_TIMES_A_YEAR * snapshots.timeline.span, _LEAST_TIMES, _MOST_TIMES)
    rows = spread_rows(len(snapshots), int(most))
    timeline, truth = snapshots.timeline[rows], snapshots.anomalies[rows]
    residuals = _with_column(fit.anomalies(timeline) - truth, total)
    terms = weather_terms(snapshots.timeline)
    weather = _with_column(_left_by(terms, snapshots, rows), total)
    errors = _with_column(np.vstack(fold_errors), total)
    years = np.concatenate([fold.ahead.years for fold in folds])
    leads = np.concatenate([fold.leads for fold in folds])

    trend = _lasting_trend(weather, timeline, snapshots.residual_of)
    variation = _mean_square(weather)
    # Cells are sampled from the quiet to the lively, so the order of the grid does not count.
    ranked = np.argsort(variation[:-1], kind="stable")
    pooled, few = (_sampled(ranked, n) for n in (_MOST_CELLS_POOLED, _MOST_CELLS_FOR_MEMORY))
    growth_of_seasons = np.sqrt(np.sum(_with_column(seasonal_slopes(fit), total) ** 2, axis=0) / 2)
    shapes = fixed_shapes(fit, snapshots.timeline.years, snapshots.timeline, trend=True)
    if shapes.size:  # what is forecast as surely as the seasons is no weather
        weather = _with_column(_left_by(np.hstack([terms, shapes]), snapshots, rows), total)
    drift = np.zeros(len(trend))
    if structure := dynamics_of(fit):
        drift = _drift(weather, timeline, structure.lines(timeline.years, snapshots.timeline))

    # The seasonal cycle of the variance is divided out of all three.
    seasons = _seasonal_variance(weather, timeline.years, snapshots.timeline)
    seasons[:, -1] /= 2  # the column changes slowly, so more of its seasons are chance
    for values, when in ((residuals, timeline.years), (weather, timeline.years), (errors, years)):
        values /= np.sqrt(seasonal_factor(seasons, when))
    fitted = _mean_square(residuals)
    fitted *= _sd_factor(residuals[:, pooled], fitted[pooled]) ** 2

    # A few folds measure one cell's forecast variance poorly, so its weather has more weight.
    expected = _mean_square(weather) + fitted
    if snapshots.has_gaps:
        expected = _with_borrowed_variance(expected, snapshots)
    expected *= _sd_factor(errors[:, pooled], expected[pooled]) ** 2
    own = _mean_square(errors, fallback=expected)
    shape = (1 - _WEIGHT_OF_OWN_BACKTEST) * expected + _WEIGHT_OF_OWN_BACKTEST * own
    if snapshots.has_gaps:
        # Such a cell has no fair back-test, and most of its fitted period is a forecast too.
        seldom = _seldom_seen(snapshots)
        shape[seldom] = fitted[seldom] = expected[seldom]
    forecast = np.maximum(shape - fitted, 0.05 * shape)
    knots, growth, power = _growth_with_lead(errors, leads, fitted, forecast, pooled)
    if (span := snapshots.timeline.span) < _YEARS_TO_OUTLAST_SEASONS:
        power = 0.0  # what grew in the back-tests is the seasons' error, which comes round again
    elif structure:
        # A far forecast returns to the seasons, so in the end all of the weather is error.
        whole, far = (
            np.median((_mean_square(weather) - fitted) / forecast),
            2 * knots[-1] + span / 2,
        )
        if growth[-1] * (far / knots[-1]) ** power < whole:
            knots, growth, power = np.append(knots, far), np.append(growth, whole), 0.0
    if span < 0.5:
        # So short a record cannot tell its weather from the slope of an annual cycle.
        typical = np.median(variation / forecast) / _MEDIAN_OF_A_SQUARE
        square_slope = 12 * typical / span**2
        far = np.linspace(knots[-1], 0.5, _LEAD_BINS)
        swing = square_slope * (np.sin(np.pi * far) / np.pi) ** 2
        knots = np.append(knots, far[1:])
        growth = np.append(growth, growth[-1] + swing[1:] - swing[0])

    # The standardised errors give the correlations and the shape of the distribution.
    scores = errors / np.sqrt(fitted + np.outer(np.interp(leads, knots, growth), forecast))
    loadings, (*factor_memory, cell_memory, memory) = _common_factors(scores, folds, few)
    freedom = [_independent_values(one, snapshots.timeline) for one in (memory, factor_memory[0])]
    quantiles = _quantiles(scores[:, pooled]) * student_allowance(NORMAL_SCORES, freedom[0])
    # The cells' errors were pooled, and the column's variance rests on one series alone.
    forecast[-1] *= student_allowance(Z, freedom[1]) ** 2
    fitted *= (Z / np.interp(Z, NORMAL_SCORES, quantiles)) ** 2

    step = snapshots.timeline.step
    resolution = min(step, 1 / 12 if step < 1 else 1)
    if step > 1.5 * resolution:
        # A month or year between the steps was never fitted, so it errs as a forecast does,
        # less what the step after it tells. One lead has few back-tests, so two are pooled.
        between = growth[1:3].mean() / (1 + np.exp(-step / MEMORIES) @ memory)
        knots = np.insert(knots, 1, min(0.9 * resolution, knots[1] / 2))
        growth = np.insert(growth, 1, min(between, growth[1]))
    model = ErrorModel(
        covered=_stretches(snapshots.timeline, resolution),
        fitted_variance=fitted,
        forecast_variance=forecast,
        leads=knots,
        growth=growth,
        growth_power=0.0 if snapshots.residual_of else power,
        seasons=compact(seasons),
        quantiles=quantiles,
        loadings=compact(loadings),
        factor_memory=np.array(factor_memory),
        cell_memory=cell_memory,
        unseen=_unseen_seasons(snapshots, total),
        trend=compact(np.copysign(np.sqrt(trend**2 + growth_of_seasons**2 + drift**2), trend)),
        trend_onset=_TREND_ONSET * span,
    )
    if (of_process := expected_error(snapshots, fit, total, trend[-1])) is None:
        return model
    return with_column_forecast(model, *of_process, leads, errors[:, -1], freedom[1])


def _lasting_trend(
    weather: np.ndarray, timeline: Timeline, drivers: DriverPath | None
) -> np.ndarray:
    """Each column's slope, as far as it is significant and still there at the end of the record."""
    half = len(weather) // 2
    if half < _LEAST_FOR_A_SLOPE:
        return np.zeros(weather.shape[1])
    whole, whole_error = _slopes(timeline.years, weather)
    late, late_error = _slopes(timeline.years[half:], weather[half:])
    changed = np.abs(late - whole) > 3 * late_error
    late *= np.minimum(late**2 / (whole**2 + _TINY), 1)  # a spin-up goes on dying away
    slope, error = np.where(changed, late, whole), np.where(changed, late_error, whole_error)
    doubt = _TREND_DOUBT * max(1, _SOLAR_CYCLE_YEARS / timeline.span)
    score = np.abs(slope / error)
    if drivers:
        # A slope that has a driver's shape is an error of its effect, which is allowed for there.
        known = np.insert(drivers(timeline.years), 0, 1, axis=1)
        own, own_error = _slopes(regress_out(known, timeline.years[:, None])[1][:, 0], weather)
        score = np.minimum(score, np.abs(own / own_error))
    return slope * (1 - 1 / (1 + (score / doubt) ** 4))


def _drift(weather: np.ndarray, timeline: Timeline, waves: np.ndarray) -> np.ndarray:
    """How fast each column may part from steady oscillations with these `waves`, in a year.

    A phase that wanders leaves weather close to their frequencies, beyond what lies further off.
    """
    if not waves.size or len(waves) < 2 * _SWINGS * waves.shape[1]:
        return np.zeros(weather.shape[1])
    progress = (timeline.years - timeline.years[0]) / timeline.span
    slow = np.cos(np.pi * np.outer(progress, np.arange(1, 1 + 6 * _SWINGS)))
    terms = np.linalg.qr((slow[..., None] * waves[:, None]).reshape(len(slow), -1)).Q
    near, far = np.split((terms.T @ _zero_filled(weather)) ** 2, [_SWINGS * waves.shape[1]])
    excess = np.maximum(near.mean(axis=0) - _BY_CHANCE * far.mean(axis=0), 0)
    return _DRIFT * np.sqrt(excess * len(near) / len(weather)) / timeline.span


def _slopes(years: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares slopes, and their standard errors under AR(1) noise."""
    seen, values = ~np.isnan(values), _zero_filled(values)
    counts = np.maximum(seen.sum(axis=0), 1)
    centred = seen * (years[:, None] - years @ seen / counts)
    spread = np.einsum("tc,tc->c", centred, centred) + _TINY
    slope = np.einsum("tc,tc->c", centred, values) / spread
    rest = seen * (values - values.sum(axis=0) / counts) - centred * slope
    squares = np.einsum("tc,tc->c", rest, rest) + _TINY
    kept = np.clip(np.einsum("tc,tc->c", rest[1:], rest[:-1]) / squares, 0, 0.99)
    error = np.sqrt(squares / counts / spread * (1 + kept) / (1 - kept))
    return slope * (counts >= _LEAST_FOR_A_SLOPE), error


def _of_like_cells(variance: np.ndarray, counts: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """For each cell, the variance of the well-observed cells whose mean is nearest to its own."""
    donors = np.flatnonzero(counts >= counts.max() / 2)
    donors = donors[np.argsort(mean[donors], kind="stable")]
    near = np.searchsorted(mean[donors], mean)[:, None] + np.arange(-_LIKE_CELLS, _LIKE_CELLS)
    return np.median(variance[donors[near.clip(0, len(donors) - 1)]], axis=1)


def _with_borrowed_variance(variance: np.ndarray, snapshots: Snapshots) -> np.ndarray:
    """A cell with few values is fitted almost exactly, so it borrows variance from like cells.

    Its mean and seasons are also known less well than theirs, which adds to its error.
    """
    counts = np.maximum(np.sum(~np.isnan(snapshots.anomalies), axis=0), 1)
    borrowed = _of_like_cells(variance[:-1], counts, snapshots.mean)
    doubt = np.minimum(_VALUES_TO_TRUST / counts, 1) * (1 - counts / counts.max())
    cells = variance[:-1] + doubt * np.maximum(borrowed - variance[:-1], 0)
    return np.append(cells * (1 + doubt), variance[-1])


def _seldom_seen(snapshots: Snapshots) -> np.ndarray:
    """The cells with under a third of the most values, or none in the last year; not the column."""
    seen, years = ~np.isnan(snapshots.anomalies), snapshots.timeline.years
    counts, is_recent = seen.sum(axis=0), seen[years >= years[-1] - 1].any(axis=0)
    return np.append((counts < counts.max() / 3) | ~is_recent, False)


def _unseen_seasons(snapshots: Snapshots, column: np.ndarray) -> np.ndarray | None:
    """The error of carrying an annual cycle over from the nearest season that was seen."""
    seen = ~np.isnan(snapshots.anomalies)
    distance = twelfths_unseen(snapshots.timeline, seen)
    if distance is None:
        return None
    variance = _mean_square(snapshots.anomalies)
    variance = np.maximum(variance, _of_like_cells(variance, seen.sum(axis=0), snapshots.mean))
    # Part of a cycle varies less than the whole.
    variance /= np.mean(distance == 0, axis=0).max()
    added = 2 * variance * (1 - np.cos(np.pi * distance / 6))
    return compact(np.column_stack([added, (np.sqrt(added) @ np.abs(column)) ** 2]))


def _zero_filled(values: np.ndarray) -> np.ndarray:
    return np.where(missing, 0, values) if (missing := np.isnan(values)).any() else values


def _with_column(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.column_stack([values, _zero_filled(values) @ weights])


def weather_terms(timeline: Timeline) -> np.ndarray:
    """The regular cycles, about which the rest counts as weather."""
    return cycle_terms(timeline.years, resolved_cycles(timeline)[:4], timeline.step)


def _left_by(terms: np.ndarray, snapshots: Snapshots, rows: np.ndarray) -> np.ndarray:
    return snapshots.anomalies[rows] - terms[rows] @ snapshots.patterns(terms)


def _mean_square(values: np.ndarray, fallback: np.ndarray | float = 0.0) -> np.ndarray:
    known = _zero_filled(values)
    counts = len(values) if known is values else np.sum(~np.isnan(values), axis=0)
    mean = np.einsum("tc,tc->c", known, known) / np.maximum(counts, 1)
    return np.maximum(np.where(counts > 0, mean, fallback), _TINY)


def _sampled(cells: np.ndarray, most: int) -> np.ndarray:
    step = 1 + len(cells) // most
    return np.sort(cells[step // 2 :: step])


def _pooled(scores: np.ndarray, variance: np.ndarray | float = 1.0) -> np.ndarray:
    """The absolute standardised errors, less any that are zero."""
    sizes = np.abs(scores) / np.sqrt(variance)
    sizes = sizes[sizes > 0]
    return sizes if sizes.size else np.array([Z])


def _sd_factor(values: np.ndarray, variance: np.ndarray) -> float:
    """The factor on the sd that makes a normal interval hold its share of `values`."""
    return float(np.quantile(_pooled(values, variance), LEVEL)) / Z


def _seasonal_variance(weather: np.ndarray, years: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Harmonics of the year in the weather's variance, as shares of its mean."""
    terms = harmonics(years, SEASONAL_ORDERS)[:, 1:]
    if timeline.span < 2 or timeline.step > 0.2:
        return np.zeros((terms.shape[1], weather.shape[1]))
    excess = _zero_filled(weather**2 / _mean_square(weather) - 1)
    # Shrunk as if by three more years in which all seasons were alike.
    return regress(terms, excess, 3 * len(terms) / (2 * min(timeline.span, len(terms) / 12)))


def _growth_with_lead(
    errors: np.ndarray,
    leads: np.ndarray,
    fitted: np.ndarray,
    forecast: np.ndarray,
    cells: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """How much of the forecast variance applies at each lead, and its power law further out."""
    from scipy.optimize import isotonic_regression  # slow to import

    edges = np.geomspace(leads.min(), leads.max() * 1.001, _LEAD_BINS + 1)
    bins = np.searchsorted(edges, leads, side="right")
    groups = [bins == number for number in np.unique(bins)]
    knots = np.array([leads[group].mean() for group in groups])
    sizes = np.array([group.sum() for group in groups])
    # The growth at which the interval would just reach each error.
    needed = ((errors[:, cells] / Z) ** 2 - fitted[cells]) / forecast[cells]
    needed[errors[:, cells] == 0] = np.nan
    growth = np.zeros(len(groups))
    for index, group in enumerate(groups):
        known = needed[group][~np.isnan(needed[group])]
        growth[index] = max(np.quantile(known, LEVEL), 0) if known.size else 0
    growth = isotonic_regression(growth, weights=sizes).x
    late = slice(-3, None)
    power = 0.0
    if len(knots) > 2:
        level = np.log(growth[late] + np.median(fitted / forecast) + _TINY)
        power = float(np.clip(np.polyfit(np.log(knots[late]), level, 1)[0], 0, 1))
    return np.append(0, knots), np.append(0, growth), power


def _quantiles(scores: np.ndarray) -> np.ndarray:
    shares = [2 * NormalDist().cdf(score) - 1 for score in NORMAL_SCORES]
    sizes = _pooled(scores)
    measured = np.quantile(sizes, shares)
    # A quantile with few values beyond it is uncertain, so it is shrunk towards the normal one.
    beyond = len(sizes) * (1 - np.array(shares))
    blended = (beyond * measured + 10 * NORMAL_SCORES) / (beyond + 10)
    return np.maximum.accumulate(blended * (NORMAL_SCORES > 0))


def _independent_values(memory: np.ndarray, timeline: Timeline) -> float:
    """How many independent errors with this `memory` the variance rests on."""
    lags = timeline.step * np.arange(1, min(len(timeline), 10_000))
    correlation = np.exp(-lags[:, None] / MEMORIES) @ memory
    return max(len(timeline) * LEAST_SHARE_FITTED / (1 + 2 * float(np.sum(correlation**2))), 2)


def _common_factors(
    scores: np.ndarray, folds: list[RollingWindow], cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Loadings of common factors, the column's first.

    With them come the memories of each factor, of what the factors leave, and of the whole.
    The last two are measured in these `cells`.
    """
    scores = _zero_filled(scores)
    scores = scores / np.sqrt(_mean_square(scores))
    first = scores[:, -1:] / np.sqrt(len(scores))
    others = decompose(scores - first * (first.T @ scores), _FACTORS - 1, sweeps=1).series
    factors = np.hstack([first, others])
    shared = factors.T @ scores
    groups = [
        *factors.T[..., None],
        scores[:, cells] - factors @ shared[:, cells],
        scores[:, cells],
    ]
    pieces = zip(*(by_fold(group, folds) for group in groups), strict=True)
    paths = [(fold.ahead.years, list(own)) for fold, own in zip(folds, pieces, strict=True)]
    return shared / np.sqrt(len(scores)), fit_memory(paths, folds[0].record.timeline.step)


def _stretches(timeline: Timeline, resolution: float) -> np.ndarray:
    """The first and last year of each unbroken run of fitted times."""
    breaks = np.diff(timeline.years) > 1.5 * resolution
    firsts, lasts = np.append(True, breaks), np.append(breaks, True)
    return np.column_stack([timeline.years[firsts], timeline.years[lasts]])
