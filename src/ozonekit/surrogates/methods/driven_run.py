"""One run with drivers: their response is fitted first, and a method then fits the weather."""

from dataclasses import replace

import numpy as np

from ozonekit.numerics.regression import regress
from ozonekit.numerics.time_series.response import likeness
from ozonekit.numerics.time_series.vector_autoregression import carried_forward
from ozonekit.surrogates.methods.baselines import QuietSeasons
from ozonekit.surrogates.methods.fit import Fit, Handover, Part
from ozonekit.surrogates.methods.response import (
    LOW_START,
    Carryover,
    FittedRun,
    Response,
    first_sizes,
    fit_response,
    starts_at_rest,
)
from ozonekit.surrogates.methods.rolling_windows import folds_of
from ozonekit.surrogates.preparation.drivers import Drivers
from ozonekit.surrogates.preparation.snapshots import Snapshots

_LEAST_YEARS = 4.95  # a shorter record may not show the slowest effect, or when it ends
_LIKE_LAGS = 2.0  # in their logarithm
_SHORTEST_LAG, _WEATHER_FORGOTTEN = 1 / 24, 0.7  # years
_STATE = 1 / 12  # years, over which the weather is averaged
_SETTLING = 0.5  # years, for which it is carried forward


def shows_a_whole_rise(snapshots: Snapshots) -> bool:
    """Whether a source that is switched on, and then constant, can be learned from this run."""
    return snapshots.timeline.span >= _LEAST_YEARS and starts_at_rest(snapshots, snapshots.filled)


def split_off_response(snapshots: Snapshots) -> tuple[Fit, Snapshots]:
    """One run as the drivers' part, and what they leave for a method that knows nothing of them."""
    timeline = snapshots.timeline
    assert isinstance(timeline.drivers_at, Drivers)
    snapshots = snapshots.filled_under(timeline.drivers_at.lasting(timeline.years))
    forced = Fit((fit_response(snapshots, (FittedRun.of(timeline),), snapshots.filled),))
    if timeline.span >= _LEAST_YEARS and first_sizes(snapshots, snapshots.filled)[0] < LOW_START:
        forced = _from_quiet_start(snapshots, forced)
    effects = forced.anomalies(timeline).astype(snapshots.anomalies.dtype)
    left = snapshots.left_by_drivers(snapshots.anomalies - effects)
    return forced, replace(left, timeline=replace(timeline, drivers_at=None))


def with_weather(forced: Fit, weather: Fit) -> tuple[Part, ...]:
    response = forced.parts[0].dynamics
    assert isinstance(response, Response)
    share = response.carryover.weather if response.carryover else None
    return *forced.parts, *(replace(part, share=share) for part in weather.parts)


def _from_quiet_start(snapshots: Snapshots, forced: Fit) -> Fit:
    """If the weather grows with the drivers, measure the level and seasons where it is quiet.

    The field then returns to them after a ban, and not to the mean of what the fit left over.
    """
    [part], timeline = forced.parts, snapshots.timeline
    response = part.dynamics
    assert isinstance(response, Response) and isinstance(timeline.drivers_at, Drivers)
    if response.weights.max() == 1:
        return forced
    terms, weights, years = response.terms, response.weights[:, None], timeline.years
    regular, design = terms.of_runs(response.runs)
    response = replace(response, usual=regress(regular * weights, design * weights))
    rest = snapshots.filled - response.series(timeline) @ part.patterns
    regular, weights = regular[-len(years) :], weights[-len(years) :]
    quiet = regress(regular * weights, rest * weights)

    when, left = _settled(snapshots, rest - regular @ quiet, weights, part.patterns)
    [sizes] = terms.above_reference(np.array([when]), timeline.drivers_at.stopped(years[-1]))
    lags = np.resize(np.repeat(terms.lags, terms.seasonal(years[:1]).shape[1]), len(sizes))
    effects = sizes[:, None] * response.coefficients @ part.patterns * snapshots.weights
    excess = _excess(left * snapshots.weights, effects, lags.clip(_SHORTEST_LAG))
    weather = Handover(years[0], years[-1], _WEATHER_FORGOTTEN, 1, 0)
    tested_from = float(years[folds_of(snapshots)[0].cut])
    response = replace(response, carryover=Carryover(excess, weather, tested_from))
    seasons = Part(QuietSeasons(terms.cycles, terms.step), quiet)
    return Fit((replace(part, dynamics=response), seasons))


def _settled(
    snapshots: Snapshots, weather: np.ndarray, weights: np.ndarray, patterns: np.ndarray
) -> tuple[float, np.ndarray]:
    """A time some months after the record, and the `weather` (times by cells) expected then.

    Ozone trails the emissions that act on it, and some of its weather is brief. So the last field
    shows their excess less well than one that the modes' own dynamics have carried forward.
    """
    years, step = snapshots.timeline.years, snapshots.timeline.step
    length = max(step, _STATE)
    blocks = np.ceil((years - years[-1] - step / 2) / length)
    ticks, starts, counts = np.unique(blocks, return_index=True, return_counts=True)
    means, weights = (np.add.reduceat(one, starts) / counts[:, None] for one in (weather, weights))
    states = regress((patterns * snapshots.weights).T, (means * snapshots.weights).T).T
    ahead = round(_SETTLING / length)
    later = carried_forward(states, ticks, weights, ahead)
    return years[starts[-1] :].mean() + ahead * length, later @ patterns


def _excess(left: np.ndarray, effects: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """What is `left` of a field, as a share of each term's `effects` (terms by cells).

    A quick gain and a slow loss may each have their own, but like lags have like shares. The ridge
    is as large as what is left, so a response that has died away carries nothing.
    """
    alike = likeness(lags, _LIKE_LAGS)
    ridge = max(left @ left, 1e-300) * np.eye(len(lags))
    return alike @ np.linalg.solve(effects @ effects.T @ alike + ridge, effects @ left)
