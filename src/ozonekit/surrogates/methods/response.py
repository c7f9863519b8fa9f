"""The drivers' part of a field: lagged and seasonal effects on its leading modes.

It is fitted first, to one run or several, and a method then fits what is left.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ozonekit.checks import counted
from ozonekit.errors import OzonekitError
from ozonekit.numerics.regression import regress, regress_out
from ozonekit.numerics.threads import one_thread
from ozonekit.numerics.time_series.response import (
    Bands,
    Evidence,
    covariances,
    fit_by_evidence,
    fitted_variance,
    likeness,
    spread_over,
    varimax,
)
from ozonekit.surrogates.methods.fit import Handover, Part
from ozonekit.surrogates.methods.structural import WHITE, resolved_components
from ozonekit.surrogates.methods.zones import QUIET_CELL_VARIANCE, zonal_modes
from ozonekit.surrogates.preparation.drivers import Drivers
from ozonekit.surrogates.preparation.seasons import cycle_terms, resolved_cycles
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import DriverPath, Timeline

_MODES = 48
_TERMS_A_YEAR, _MOST_TERMS = 8, (180, 300)  # the latter for a short record and a long one
_MOST_MEMORIES = 11
_MOST_HARMONICS = 3, 5  # the higher ones need about twenty years each
_ENOUGH_LAGS = 7  # before more harmonics are added
_LONGEST_MEMORY, _SHORTEST_MEMORY = 2, 1 / 500  # of the record's length
_PRIOR_SHARE = 0.05  # of a mode's variance, for each driver
_AMPLE_SHARE = 0.5  # the same, for all the drivers together that may be its main cause
_PRIOR_OF_SEASONS = 0.1
_DOUBTED_LAG = 0.2  # of the record's length; longer ones would fit any slow swing of the weather
_TRANSPORT_YEARS = 2.5  # air stays about so long in the stratosphere, however short the record
_POOLED_LAGS = 0.8  # in their logarithm: the lags of a response that share their evidence
_BRIEF_YEARS = 6  # of a source's action, at which the variance of its effects is doubled
_MINOR_EFFECT = 0.25  # of the largest driver's; one with less, such as an index, is no main source
_SLOWEST_WEATHER = 20  # years; a slower change is the drivers' to explain
_SLOW_SHARE = 0.3, 0.8  # of a driver's variance, in such changes: from none to full slowness
_LEAST_WEATHER = 0.005  # of the usual, which bounds a time's weight
_UNEVEN_WEATHER = 4  # the loudest over the quietest, above which times are weighted
_WEATHER_LAGS = np.array([0, 1.0])  # years
_MISFIT = 0.003  # of a mode's variance, in a monthly mean
_AT_REST, LOW_START = 0.05, 0.5  # of the mean field
_LEAST_ZEROS = 12  # before a run from rest; fewer would not show that its weather is quiet there
_MODES_TO_DECIDE = 8
_DECISIVE = 3  # in the log likelihood, or odds of 20 to 1
_MATERIAL = 0.1  # of the mean field
_LEAST_TIMES_TO_WEIGH = 6
_RIVAL_VARIANCE = 4  # times that of the other drivers' effects, since effects may partly cancel
_CONFOUNDED = 0.1  # a mix of drivers with less variance than this, of one driver's, was hardly seen
_HIDDEN_VARIANCE = 4, 0.25  # of that mix's effect, over the anomalies' and the seasonal cycle's


@dataclass(frozen=True)
class FittedRun:
    """The times of one run that were fitted, and its drivers up to their end."""

    years: np.ndarray
    drivers: Drivers

    @classmethod
    def of(cls, timeline: Timeline) -> "FittedRun":
        assert isinstance(timeline.drivers_at, Drivers)
        return cls(timeline.years, timeline.drivers_at.until(timeline.years[-1]))


@dataclass(frozen=True)
class Terms:
    """Each driver, at each lag, times each harmonic of the year."""

    lags: np.ndarray  # mean delays in years; zero is the driver itself
    seasons: np.ndarray  # frequencies per year
    cycles: np.ndarray  # the field's own regular cycles
    step: float

    def at(self, years: np.ndarray, path: DriverPath) -> np.ndarray:
        """Times by terms."""
        lagged = path.remembered(years, self.lags)
        return (lagged[..., None] * self.seasonal(years)[:, None, None]).reshape(len(years), -1)

    def above_reference(self, years: np.ndarray, path: Drivers) -> np.ndarray:
        return self.at(years, path) - self.at(years, path.stopped())

    def seasonal(self, years: np.ndarray) -> np.ndarray:
        return cycle_terms(years, self.seasons, self.step)

    def regular(self, years: np.ndarray) -> np.ndarray:
        return cycle_terms(years, self.cycles, self.step)

    def of_runs(self, runs: tuple[FittedRun, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The regular cycles and the terms, with the runs end to end."""
        regular = np.vstack([self.regular(run.years) for run in runs])
        return regular, np.vstack([self.at(run.years, run.drivers) for run in runs])


@dataclass(frozen=True)
class Carryover:
    """What becomes of the weather of a field that is itself a response, once its record ends.

    The weather has left more or less of the emissions in place than usual, and that excess dies
    away as the emissions' own effect does. All other weather is soon forgotten.
    """

    excess: np.ndarray  # once the last weather has settled, as a share of each term's effect
    weather: Handover  # the weight of a method's own forecast of the weather
    tested_from: float  # the year from which back-tests measure that weather


@dataclass(frozen=True)
class Response:
    """Its series are the drivers' effects on each mode, less their mean cycle in the record."""

    terms: Terms
    runs: tuple[FittedRun, ...]
    usual: np.ndarray  # regular cycles by terms: the terms' mean cycle
    coefficients: np.ndarray  # terms by modes
    prior: np.ndarray  # modes by terms: the variances that the uncertainty starts from
    noise: np.ndarray  # modes by bands of frequency
    weights: np.ndarray  # of each fitted time
    hidden: np.ndarray | None = None  # by lag and season: variances of effects that may cancel
    carryover: Carryover | None = None  # only in one run of a field that is itself a response

    def series(self, timeline: Timeline) -> np.ndarray:
        assert timeline.drivers_at
        years, terms = timeline.years, self.departures(timeline.years, timeline.drivers_at)
        if carryover := self.carryover:
            assert isinstance(timeline.drivers_at, Drivers)
            end = carryover.weather.end
            emitted = timeline.drivers_at.stopped(end)
            share = (1 - carryover.weather.at(years)) * (years > end)
            terms += np.outer(share, carryover.excess) * self.terms.above_reference(years, emitted)
        return terms @ self.coefficients

    def weather_sd_at(self, timeline: Timeline) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The back-tests' sd, times by the columns of any patterns, as it follows the effects."""
        assert self.carryover and isinstance(timeline.drivers_at, Drivers)
        run, weather = self.runs[0], self.carryover.weather
        steady = slice(None, None, self.terms.seasonal(run.years[:1]).shape[1])  # without seasons

        def effects(years: np.ndarray, path: Drivers) -> np.ndarray:
            return self.terms.above_reference(years, path)[:, steady] @ self.coefficients[steady]

        # The sd also rests on the whole record, which matters where a source has already ended.
        fitted = effects(run.years, run.drivers)
        periods = fitted, fitted[run.years >= self.carryover.tested_from]
        products = np.array([one.T @ one / len(one) for one in periods])
        asked = effects(timeline.years, timeline.drivers_at) ** 2
        kept = np.maximum(weather.at(timeline.years), self.weights.max() ** -2)[:, None]

        def following(patterns: np.ndarray, sd: np.ndarray) -> np.ndarray:
            shares = patterns**2
            usual = np.max(np.diagonal(products, axis1=1, axis2=2) @ shares, axis=0)
            grown = asked @ shares / usual.clip(1e-300)
            # Weather that outweighs the effects in a place is not theirs, and outlasts them.
            local = np.sum(patterns * (products @ patterns), axis=1).max(axis=0).clip(1e-300)
            return sd * np.maximum(np.sqrt(kept + (1 - kept) * grown), sd**2 / (sd**2 + local))

        return following

    def departures(self, years: np.ndarray, path: DriverPath) -> np.ndarray:
        """Times by terms, less the terms' mean cycle."""
        return self.terms.at(years, path) - self.terms.regular(years) @ self.usual

    def describe(self) -> str:
        names, lags = ", ".join(self.runs[0].drivers.names), self.terms.lags
        return (
            f"Drivers: {names}, with lags up to {lags[-1]:.3g} years and "
            f"{counted(len(self.terms.seasons), 'harmonic')} of the year"
        )

    @cached_property
    def covariance(self) -> np.ndarray:
        """Modes by terms by terms. It is far larger than what it is made from, so is not stored."""
        regular, design = self.terms.of_runs(self.runs)
        bands = Bands.of([len(run.years) for run in self.runs])
        design = bands.cosines(_weighted(design, regular, self.weights))
        shared = None
        if self.hidden is not None:
            shared = np.kron(_unseen_mixes(design[:, :: len(self.hidden)]), np.diag(self.hidden))
        with one_thread():
            return covariances(bands.products(design, design), self.noise, self.prior, shared)

    def variance(self, terms: np.ndarray) -> np.ndarray:
        """Rows by modes: the variance of `terms @ coefficients`."""
        return np.column_stack([np.vecdot(terms @ one, terms) for one in self.covariance]).clip(0)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Errors of the coefficients, as draws by terms by modes."""
        variances, axes = np.linalg.eigh(self.covariance)
        scores = rng.standard_normal((*variances.shape, count))
        return (axes @ (np.sqrt(variances.clip(0))[..., None] * scores)).T


def fit_response(snapshots: Snapshots, runs: tuple[FittedRun, ...], values: np.ndarray) -> Part:
    """`values` are the filled anomalies of the `runs`, end to end; `snapshots`, of the longest."""
    timeline, terms = snapshots.timeline, _terms(snapshots.timeline, runs)
    regular, design = terms.of_runs(runs)
    usual = regress(regular, design)
    rest = regress_out(regular, values)[1]
    zonal = zonal_modes(snapshots, rest, _MODES)
    patterns, (runs, modes) = zonal.patterns, _from_rest(snapshots, runs, values, zonal.projection)
    weights = _steadying_weights(modes, runs)
    if weights.max() > 1:  # the field is itself a response
        # A leading mode would mix the fast answer near the source with the slow one far away,
        # and leave their difference to be shrunk as weather.
        variance = np.einsum("tc,tc->c", rest, rest)
        scales = snapshots.weights / np.sqrt(variance + QUIET_CELL_VARIANCE * variance.mean())
        rotation = varimax(patterns * scales)
        patterns, modes = rotation @ patterns, modes @ rotation.T
    found, expected, sd = _evidence(timeline, terms, runs, modes, weights)
    prior = _doubting(found.prior.reshape(-1, *expected.shape), expected, sd)
    # Effects that cancel leave no trace of their size, so the field's own swings must give it.
    seasons = np.vdot(values, values) / max(float(np.vdot(rest, rest)), 1e-30) - 1
    hidden = expected[0].ravel() / _PRIOR_SHARE * np.dot(_HIDDEN_VARIANCE, [1, min(seasons, 1e4)])
    if weights.max() > 1:
        widening = _brevity(runs, timeline.step, found.coefficients * sd[:, None], design)
        prior, noise = widening * prior, widening * found.noise
    else:  # an effect that was shrunk for lack of evidence may still be large
        prior, noise = prior + _ample(expected, np.ones(len(expected))).ravel(), found.noise
    response = Response(terms, runs, usual, found.coefficients.T, prior, noise, weights, hidden)
    return Part(response, patterns * sd[:, None])


def _evidence(
    timeline: Timeline,
    terms: Terms,
    runs: tuple[FittedRun, ...],
    modes: np.ndarray,
    weights: np.ndarray,
) -> tuple[Evidence, np.ndarray, np.ndarray]:
    """The fit of the `modes`, the prior that it began with, and each mode's sd, its unit."""
    drivers, span = len(runs[0].drivers.names), terms.lags[-1] / _LONGEST_MEMORY
    regular, design = terms.of_runs(runs)
    modes = _weighted(modes, regular, weights)
    sd = np.maximum(modes.std(axis=0), 1e-100)
    orders = (np.arange(terms.seasonal(np.zeros(1)).shape[1]) + 1) // 2
    is_response = weights.max() > 1
    # Runs that part show a long lag for what it is.
    doubted = max(_DOUBTED_LAG * span * len(runs) ** 2, _TRANSPORT_YEARS * is_response)
    by_lag = 1 / (1 + (terms.lags / doubted) ** 5)
    by_season = np.where(orders, _PRIOR_OF_SEASONS / orders.clip(1) ** 2, 1)
    expected = np.tile(_PRIOR_SHARE * np.outer(by_lag / by_lag.sum(), by_season), (drivers, 1, 1))
    spread = np.kron(np.eye(drivers), np.kron(spread_over(terms.lags), np.eye(len(orders))))
    # A response is so smooth from day to day that details which no term can follow would set lags.
    misfit = _MISFIT * max(1 / (12 * timeline.step) - 1, 0) * is_response
    # Alone, a response's one lag nearest the truth would take the whole effect, at its own pace.
    # In other fields, sharing would keep more of a useless driver.
    like_lag = likeness(terms.lags, _POOLED_LAGS) if is_response else np.eye(len(terms.lags))
    bands = Bands.of([len(run.years) for run in runs])
    at_once = regress_out(regular, design[:, :: expected[0].size])[1]
    # A response's quiet start is evidence enough for a slow driver.
    assured = _ample(expected, _slowness(bands, at_once, timeline.step) * (not is_response))
    found = fit_by_evidence(
        bands,
        _weighted(design @ spread, regular, weights),
        modes / sd,
        regular * weights[:, None],
        expected,
        assured,
        like_lag,
        orders,
        [*(c for c in resolved_components(timeline) if c.memory < _SLOWEST_WEATHER), WHITE],
        timeline.step,
        misfit,
    )
    coefficients, prior = found.coefficients @ spread.T, found.prior @ spread.T
    return replace(found, coefficients=coefficients, prior=prior), expected, sd


def _slowness(bands: Bands, drivers: np.ndarray, step: float) -> np.ndarray:
    """From 0 to 1 for each of `drivers` (times by drivers, without seasons): how like a trend.

    A slow driver's effect on a mode's yearly mean is one number, which slow weather could also
    give. That is too little evidence to raise a small prior, so the weather would take the effect.
    """
    power, periods = bands.cosines(drivers) ** 2, 2 * np.pi * step / bands.frequencies
    slow = 1 / (1 + (_SLOWEST_WEATHER / periods) ** 4)
    return np.interp(slow @ power / power.sum(axis=0).clip(1e-100), _SLOW_SHARE, [0, 1])


def _ample(expected: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """As `expected`, a prior that lets drivers with these `shares` set much of the yearly mean."""
    ample = np.zeros(expected.shape)
    ample[..., 0] = expected[..., 0] * shares[:, None] / max(shares.sum(), 1)
    return ample * _AMPLE_SHARE / _PRIOR_SHARE


def decide_starts(
    snapshots: Snapshots, timelines: list[Timeline], paths: list[Drivers], values: np.ndarray
) -> tuple[list[Drivers], tuple[str, ...]]:
    """Each run's drivers with their past, and notes on it. `values` are as for `fit_response`.

    A source whose table begins with a run that starts near zero may have been switched on then,
    or been steady before. The marginal likelihood decides, for the clearest driver first.
    """
    timeline = snapshots.timeline
    runs = tuple(FittedRun(one.years, path) for one, path in zip(timelines, paths, strict=True))
    names, scaling = paths[0].names, paths[0].scaling
    assert scaling
    starts, seconds = np.transpose([first_sizes(snapshots, own) for own in _split(values, runs)])
    is_low, may_be_zero = starts < LOW_START, starts < np.maximum(_AT_REST, seconds / 2)

    def is_open(number: int, index: int) -> bool:
        year, first = paths[number].first(index)
        begins_with_run = year > runs[number].years[0] - 1 + timeline.step / 2
        return is_low[number] and begins_with_run and first > 1e-6 * scaling.sd[index]

    def switched(index: int) -> list[Drivers]:
        on = [
            path.switched_on(index, timeline.step) if is_open(number, index) else path
            for number, path in enumerate(paths)
        ]
        shared = next(new.scaling for new, old in zip(on, paths, strict=True) if new is not old)
        return [replace(path, scaling=shared) for path in on]

    sources = np.flatnonzero(scaling.lowest >= 0).tolist()
    undecided = [i for i in sources if any(is_open(n, i) for n in range(len(runs)))]
    if not undecided:
        return paths, ()
    terms = _terms(timeline, runs)
    rest = regress_out(terms.of_runs(runs)[0], values)[1]
    zonal = zonal_modes(snapshots, rest, _MODES_TO_DECIDE)
    longer, modes = _from_rest(snapshots, runs, values, zonal.projection)
    weights = _steadying_weights(modes, longer)

    def judged(paths: list[Drivers]) -> tuple[float, np.ndarray]:
        """The log likelihood, and each driver's lasting effect for its sd, over the mean field."""
        tried = tuple(replace(run, drivers=path) for run, path in zip(longer, paths, strict=True))
        found, expected, sd = _evidence(timeline, terms, tried, modes, weights)
        lasting = found.coefficients.reshape(-1, *expected.shape)[..., 0].sum(axis=2).T * sd
        sizes = np.linalg.norm(lasting @ zonal.patterns, axis=1) * snapshots.scale
        return found.log_likelihood, sizes / np.linalg.norm(snapshots.mean)

    notes, steady = [], judged(paths)[0]
    while undecided:
        likelihood, sizes, best = max(
            ((*judged(switched(index)), index) for index in undecided), key=lambda one: one[0]
        )
        if likelihood < steady - _DECISIVE:
            break
        first = max(path.first(best)[1] for path in paths)
        if likelihood < steady + _DECISIVE:
            if sizes[best] * first / scaling.sd[best] < _MATERIAL or not may_be_zero.any():
                break
            raise OzonekitError(
                f"The field starts near zero and the driver {names[best]!r} at {first:.3g}, and "
                "the record cannot tell whether it was switched on then or was steady before. "
                "Add a row a year earlier to its table, with 0 or the value that it had."
            )
        paths, steady = switched(best), likelihood
        undecided.remove(best)
        notes.append(f"The driver {names[best]!r} is taken as switched on as the run began.")
    notes += (f"The driver {names[i]!r} is taken as steady before the run." for i in undecided)
    return paths, tuple(notes)


def _unseen_mixes(drivers: np.ndarray) -> np.ndarray:
    """Drivers by drivers: a projection on the mixes of them that hardly varied in the record."""
    products = drivers.T @ drivers
    sizes = np.sqrt(np.diag(products)).clip(1e-6)
    correlation = products / np.outer(sizes, sizes)
    np.fill_diagonal(correlation, 1)  # a constant driver is confounded with no other
    variances, mixes = np.linalg.eigh(correlation)
    mixes /= sizes[:, None]
    mixes *= (1 - variances / _CONFOUNDED).clip(0) / np.linalg.norm(mixes, axis=0)
    return mixes @ mixes.T


def _weighted(values: np.ndarray, regular: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return regress_out(regular * weights[:, None], values * weights[:, None])[1]


def first_sizes(snapshots: Snapshots, values: np.ndarray) -> np.ndarray:
    """The field as a run begins and at its second time, over the mean field."""
    zero = -snapshots.mean / snapshots.scale
    start = 1.5 * values[0] - 0.5 * values[1]  # the first value is a mean over its step
    return np.linalg.norm([start, values[1]] - zero, axis=1) / max(np.linalg.norm(zero), 1e-100)


def starts_at_rest(snapshots: Snapshots, values: np.ndarray) -> bool:
    return bool(first_sizes(snapshots, values)[0] < _AT_REST)


def _from_rest(
    snapshots: Snapshots, runs: tuple[FittedRun, ...], values: np.ndarray, projection: np.ndarray
) -> tuple[tuple[FittedRun, ...], np.ndarray]:
    """The runs and their modes. A run that starts at rest gains a year or more of zeros before.

    That tells the fit that the field has no level or seasons of its own.
    """
    step, longer, modes = snapshots.timeline.step, [], []
    for run, own in zip(runs, _split(values, runs), strict=True):
        count = np.clip(round(1 / step), _LEAST_ZEROS, len(own))
        before = run.years[0] - step * np.arange(count, 0, -1)
        if starts_at_rest(snapshots, own) and np.ptp(run.drivers(before[:-1]), axis=0).max() < 1e-6:
            run = replace(run, years=np.append(before, run.years))
            modes.append(np.tile(projection @ -snapshots.mean / snapshots.scale, (len(before), 1)))
        longer.append(run)
        modes.append(own @ projection.T.astype(own.dtype))
    return tuple(longer), np.vstack(modes).astype(np.float64)


def _split(values: np.ndarray, runs: tuple[FittedRun, ...]) -> list[np.ndarray]:
    return np.split(values, np.cumsum([len(run.years) for run in runs])[:-1])


def _steadying_weights(modes: np.ndarray, runs: tuple[FittedRun, ...]) -> np.ndarray:
    """A response's weather grows with it, and its quiet start says most about its lags.

    The field's roughness is fitted as a constant, plus parts that grow with each driver at once
    and after a lag.
    """
    even = np.ones(len(modes))
    if min(len(run.years) for run in runs) < _LEAST_TIMES_TO_WEIGH:
        return even
    bends, sizes = [], []
    for run, own in zip(runs, _split(modes, runs), strict=True):
        scaling = run.drivers.scaling
        assert scaling
        bends.append(np.pad(np.diff(own, 2, axis=0), ((2, 0), (0, 0)), "edge"))
        lagged = run.drivers.remembered(run.years, _WEATHER_LAGS)
        sizes.append(lagged - scaling.standard(scaling.reference)[:, None])
    squares, driven = np.vstack(bends) ** 2, np.vstack(sizes) ** 2
    roughness = np.mean(squares / squares.mean(axis=0).clip(1e-300), axis=1)
    parts = np.column_stack([even, driven.reshape(len(even), -1)])
    variance = fitted_variance(roughness, parts, _LEAST_WEATHER**2)
    weights = np.sqrt(variance.max() / variance)
    return weights if weights.max() > _UNEVEN_WEATHER else even


def _terms(timeline: Timeline, runs: tuple[FittedRun, ...]) -> Terms:
    """Many drivers get fewer harmonics, and then fewer memories."""
    cycles = resolved_cycles(timeline)
    span = max(run.years[-1] for run in runs) - min(run.years[0] for run in runs) + timeline.step
    room = int(np.clip(_TERMS_A_YEAR * span * len(runs), *_MOST_TERMS))
    room //= len(runs[0].drivers.names)
    most = np.clip(span // 20, *_MOST_HARMONICS)
    harmonics = int(np.clip((room // _ENOUGH_LAGS - 1) // 2, room >= 12, most))
    seasons = cycles[cycles <= min(harmonics, timeline.span / 2)]
    memories = min(_MOST_MEMORIES, room // (2 * len(seasons) + 1) - 1)
    shortest = max(timeline.step, _SHORTEST_MEMORY * span)
    lags = np.append(0, np.geomspace(shortest, _LONGEST_MEMORY * span, memories))
    return Terms(lags, seasons, cycles, timeline.step)


def _brevity(
    runs: tuple[FittedRun, ...], step: float, coefficients: np.ndarray, design: np.ndarray
) -> float:
    """A factor on the variance of a response's effects, if its sources acted for only a few years.

    The fit then takes the slow weather for an effect, and the slowest effects have hardly begun.
    """
    each = (np.hsplit(one, len(runs[0].drivers.names)) for one in (design, coefficients))
    sizes = np.array([(terms @ own.T).var(axis=0).sum() for terms, own in zip(*each, strict=True)])
    departures = np.vstack(
        [run.drivers(run.years) - run.drivers.stopped()(run.years) for run in runs]
    )[:, sizes >= _MINOR_EFFECT**2 * sizes.max()]
    acted = step * np.count_nonzero(np.abs(departures).max(axis=1) > 1e-6)
    return 1 + (_BRIEF_YEARS / max(acted, _BRIEF_YEARS / 2)) ** 4


def _doubting(prior: np.ndarray, expected: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """A wider prior, for the uncertainty: any driver may do what the evidence gave to another.

    Where drivers or lags moved together, the evidence favours some by chance. The data narrow
    this prior again wherever they can tell them apart.
    """
    others = prior.sum(axis=1, keepdims=True) - prior
    squares = sd[:, None, None, None] ** 2
    any_mode = np.mean(others * squares, axis=0) / squares
    any_lag = prior.sum(axis=2, keepdims=True) * expected[0, :, :1] / _PRIOR_SHARE
    wider = prior + _RIVAL_VARIANCE * (others + any_mode) + 0.25 * any_lag + 0.1 * expected
    return wider.reshape(len(prior), -1)
