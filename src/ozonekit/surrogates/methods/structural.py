"""A structural time-series model for each leading mode of the deseasonalised field.

A mode is the sum of three things: regular cycles; forcing terms, which are a spin-up and a
trend; and stochastic components, which are red noise and damped oscillations such as
the QBO. Their variances are estimated first, and a Kalman smoother then fits all three together.
"""

from dataclasses import dataclass

import numpy as np

from ozonekit.numerics.pod import decompose
from ozonekit.numerics.regression import regress_out
from ozonekit.numerics.sampling import spread_rows
from ozonekit.numerics.time_series import state_space
from ozonekit.numerics.time_series.state_space import Component, Split, split_variance
from ozonekit.surrogates.methods.fit import Fit, Part, compact
from ozonekit.surrogates.preparation.seasons import cycle_terms, resolved_cycles
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline

DEFAULT_RANK = 32
_QBO = 12 / 28  # cycles a year
WHITE = Component(1e-9, 0, 0.25)
# Each has an e-folding time in years, a frequency per year, and a prior share of the variance.
_COMPONENTS = (
    Component(40, 0, 0.03),
    Component(8, 0, 0.2),
    Component(1, 0, 0.15),
    Component(1 / 4, 0, 0.2),
    Component(1 / 20, 0, 0.1),
    Component(1 / 100, 0, 0.05),
    Component(1 / 1000, 0, 0.05),
    Component(4, _QBO, 0.2),
    Component(4, 1 - _QBO, 0.04),  # the QBO's beats with the year
    Component(4, 1 + _QBO, 0.04),
    Component(4, 2 - _QBO, 0.015),  # and with the half year
    Component(4, 2 + _QBO, 0.015),
    Component(4, 2 * _QBO, 0.02),
    Component(16, 1, 0.06),  # an annual cycle that changes, as under the ozone hole
)
_SPIN_UP, _TREND = 0, 1  # their places among the forcing terms
_SPIN_UP_YEARS = np.geomspace(0.25, 4, 29)
_SPIN_UP_SIGNIFICANCE, _TREND_SIGNIFICANCE = 8.0, 5.0  # standard errors
SOLAR_CYCLE_YEARS = 11  # in a shorter record, part of a slow swing looks like a trend
_FLAT_PRIOR = 100.0  # times the residual variance
_KNOTS_IN_A_GAP = 24
_MOST_KNOTS, _MOST_KNOTS_TO_FORECAST = 16_384, 2048
_QUIET_CELL_VARIANCE = 0.01  # of the mean cell's; quieter cells are not amplified further


@dataclass(frozen=True)
class Structural:
    """Its series are the regular cycles, and then each mode's stochastic and forcing terms."""

    cycles: np.ndarray  # frequencies per year
    step: float
    knots: np.ndarray  # the years at which the smoother ran
    history: np.ndarray  # knots by modes: the smoothed sum of the states
    memories: np.ndarray  # each state's e-folding time in years
    frequencies: np.ndarray
    phases: np.ndarray  # in cycles
    first_state: np.ndarray  # states by modes
    last_state: np.ndarray
    spin_up_years: float
    forcing: np.ndarray  # the spin-up and the trend, by modes

    def series(self, timeline: Timeline) -> np.ndarray:
        years = timeline.years
        modes = np.empty((len(years), self.history.shape[1]))
        for mode, history in enumerate(self.history.T):
            modes[:, mode] = np.interp(years, self.knots, history)
        for edge, state, beyond in (
            (self.knots[0], self.first_state, years < self.knots[0]),
            (self.knots[-1], self.last_state, years > self.knots[-1]),
        ):
            fading = np.exp(-np.abs(years[beyond, None] - edge) / self.memories)
            waves = _oscillations(years[beyond], self.frequencies, self.phases)
            modes[beyond] = (fading * waves) @ state
        modes += _forcing(timeline, self.knots, self.spin_up_years) @ self.forcing[:2]
        if len(self.forcing) > 2:  # in a file of format 1, each driver follows
            modes += timeline.drivers @ self.forcing[2:]
        return np.hstack([cycle_terms(years, self.cycles, self.step), modes])

    def describe(self) -> str:
        has_spin_up = self.forcing[_SPIN_UP].any()
        spin_up = f", spin-up over {self.spin_up_years:.2g} years" if has_spin_up else ""
        trend = ", a trend" if self.forcing[_TREND].any() else ""
        modes = self.history.shape[1]
        return f"Structural: {len(self.cycles)} cycles and {modes} modes{spin_up}{trend}"


def fit(snapshots: Snapshots, rank: int | None, seed: int) -> Fit:
    """A Gaussian process for each mode, and plain harmonics for what lies outside the modes."""
    timeline = snapshots.timeline
    cycles = resolved_cycles(timeline)
    regular = cycle_terms(timeline.years, cycles, timeline.step)
    seasonal, deseasonalised = regress_out(regular, snapshots.filled)
    patterns, projection = hemispheric_modes(snapshots, deseasonalised, rank or DEFAULT_RANK)
    in_modes = seasonal @ projection.T
    values = regular @ in_modes + deseasonalised @ projection.T.astype(deseasonalised.dtype)
    most_knots = _MOST_KNOTS_TO_FORECAST if snapshots.only_forecasts else _MOST_KNOTS
    dynamics, refitted = _fit_modes(timeline, values, cycles, most_knots)
    # Within the modes, the smoother's seasonal cycle replaces that of ordinary least squares.
    seasonal += (refitted - in_modes) @ patterns
    return Fit((Part(dynamics, np.vstack([seasonal, patterns])),))


def resolved_components(timeline: Timeline) -> list[Component]:
    """Those that the record is long and fine enough to show."""
    return [
        one
        for one in _COMPONENTS
        if timeline.step / 1.5 < one.memory <= max(16, 3 * timeline.span)
        and 2 * one.frequency * timeline.step < 1
    ]


def _fit_modes(
    timeline: Timeline, values: np.ndarray, cycles: np.ndarray, most_knots: int
) -> tuple[Structural, np.ndarray]:
    """The dynamics of `values` (times by modes), and the coefficients of their regular cycles."""
    components = resolved_components(timeline)
    regular = cycle_terms(timeline.years, cycles, timeline.step)
    spin_up_years = _spin_up_years(timeline, values, regular)
    regressors = np.hstack([regular, _forcing(timeline, timeline.years, spin_up_years)])
    first_forcing = regular.shape[1]
    split = _split(timeline, values, regressors, first_forcing, [*components, WHITE])
    sd, noise_share = np.sqrt(split.variance), split.shares[:, -1]
    # A coefficient too large for the flat prior is subtracted first, so that it is not shrunk.
    prior = _prior_variances(split, first_forcing)
    subtracted = np.where(prior >= _FLAT_PRIOR, split.coefficients, 0)

    # Red noise takes one state, and an oscillation two: its cosine and its sine.
    states = [
        (number, one.memory, one.frequency, phase)
        for number, one in enumerate(components)
        for phase in ((0, 0.25) if one.frequency else (0,))
    ]
    component_of_state, memories, frequencies, phases = np.reshape(states, (-1, 4)).T
    knots, seen = _with_knots_in_gaps(timeline)
    observations = np.full((len(knots), len(sd)), np.nan)
    observations[seen] = values / sd - regressors @ subtracted.T
    at_knots = np.zeros((len(knots), regressors.shape[1]))
    at_knots[seen] = regressors
    kept = _thinned(len(knots), most_knots)
    knots, observations, at_knots = knots[kept], observations[kept], at_knots[kept]
    # The regression's coefficients follow those states, as further ones that never decay.
    smoothed = state_space.smooth(
        knots,
        observations,
        np.hstack([_oscillations(knots, frequencies, phases), at_knots]),
        np.append(memories, np.full(regressors.shape[1], np.inf)),
        np.hstack([split.shares[:, component_of_state.astype(int)], prior.clip(max=_FLAT_PRIOR)]),
        noise_share + 1e-8,
    )
    last_state, coefficients = np.split(smoothed.last_state.T * sd, [len(states)])
    refitted, forcing = np.split(coefficients + subtracted.T * sd, [first_forcing])
    dynamics = Structural(
        cycles=cycles,
        step=timeline.step,
        knots=knots,
        history=compact(smoothed.signal * sd - at_knots @ coefficients),
        memories=memories,
        frequencies=frequencies,
        phases=phases,
        first_state=smoothed.first_state.T[: len(states)] * sd,
        last_state=last_state,
        spin_up_years=spin_up_years,
        forcing=forcing,
    )
    return dynamics, refitted


def _split(
    timeline: Timeline,
    values: np.ndarray,
    regressors: np.ndarray,
    first_forcing: int,
    components: list[Component],
) -> Split:
    """Each mode's variance components and regression coefficients.

    A mode gets a spin-up or a trend only if that term is highly significant. If both are, it gets
    the one with the smaller residual variance.
    """
    slow = first_forcing + np.array([_SPIN_UP, _TREND])
    doubt = max(1, SOLAR_CYCLE_YEARS / timeline.span)
    significances = _SPIN_UP_SIGNIFICANCE, _TREND_SIGNIFICANCE * doubt

    def split_without(left_out: np.ndarray) -> Split:
        used = np.isin(np.arange(regressors.shape[1]), left_out, invert=True)
        return split_variance(timeline.years, timeline.step, values, regressors * used, components)

    best = split_without(slow)
    if len(values) < 2 * regressors.shape[1] + 2:
        return best
    for term, significance in zip(slow, significances, strict=True):
        rival = split_without(slow[slow != term])
        score = rival.coefficients[:, term] ** 2 / rival.coefficient_variance[:, term]
        wins = (score > significance**2) & (rival.variance < best.variance)
        pairs = zip(vars(rival).values(), vars(best).values(), strict=True)
        best = Split(*(np.where(wins, new.T, old.T).T for new, old in pairs))
    return best


def _prior_variances(split: Split, first_forcing: int) -> np.ndarray:
    """Modes by regressors. Unless set below, a prior is the squared least-squares coefficient."""
    prior = split.coefficients**2
    constant, waves, forcing = np.split(prior, [1, first_forcing], axis=1)  # views of `prior`
    constant[:] = _FLAT_PRIOR
    # A cycle has no preferred phase, so its cosine and sine share one variance.
    paired = waves[:, : waves.shape[1] // 2 * 2]
    paired[:] = paired.reshape(len(prior), -1, 2).mean(axis=2).repeat(2, axis=1)
    # The spin-up and the trend are free where `_split` kept them, and absent elsewhere.
    forcing[:, [_SPIN_UP, _TREND]] = _FLAT_PRIOR * (forcing[:, [_SPIN_UP, _TREND]] > 1e-12)
    return prior


def _spin_up_years(timeline: Timeline, values: np.ndarray, regular: np.ndarray) -> float:
    """The e-folding time of the decay from the start that explains most of `values`."""
    timescales = _SPIN_UP_YEARS[: max(1, np.searchsorted(_SPIN_UP_YEARS, timeline.span / 2))]
    decays = np.exp(-(timeline.years - timeline.years[0])[:, None] / timescales)
    decays -= regular @ np.linalg.lstsq(regular, decays)[0]
    explained = np.sum((decays.T @ values) ** 2, axis=1) / (np.sum(decays**2, axis=0) + 1e-12)
    return float(timescales[np.argmax(explained)])


def _forcing(timeline: Timeline, fitted: np.ndarray, spin_up_years: float) -> np.ndarray:
    """Times by forcing terms: the spin-up and the trend.

    The trend rises from 0 to 1 over the `fitted` years. It levels off at 2 after them, and at -1
    before them.
    """
    elapsed = timeline.years - fitted[0]
    spin_up = np.exp(-np.maximum(elapsed, 0) / spin_up_years)
    progress = elapsed / (fitted[-1] - fitted[0])
    inside = np.clip(progress, 0, 1)
    return np.column_stack([spin_up, inside + np.tanh(progress - inside)])


def _oscillations(years: np.ndarray, frequencies: np.ndarray, phases: np.ndarray) -> np.ndarray:
    return np.cos(2 * np.pi * (np.outer(years, frequencies) - phases))


def _with_knots_in_gaps(timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """The fitted times with some more inside each gap, and the rows of the fitted ones."""
    years = timeline.years
    intervals = np.clip(np.rint(np.diff(years) / timeline.step), 1, _KNOTS_IN_A_GAP).astype(int)
    seen = np.append(0, np.cumsum(intervals))
    return np.interp(np.arange(seen[-1] + 1), seen, years), seen


def _thinned(count: int, most: int) -> np.ndarray:
    """At most `most` rows, to bound the smoother's work: the latest, and a spread of the rest."""
    earlier = max(count - most // 8, 0)
    return np.append(spread_rows(earlier, most - most // 8), np.arange(earlier, count))


def hemispheric_modes(
    snapshots: Snapshots, rest: np.ndarray, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """Patterns of the standardised field, and the rows that project onto them.

    Symmetric variability (the QBO, the sun, trends) has other timescales than antisymmetric
    variability, so the two are decomposed apart where the grid has a mirror image.
    """
    mirror = np.arange(rest.shape[1]) if snapshots.mirror is None else snapshots.mirror
    variance = np.einsum("tc,tc->c", rest, rest).astype(np.float64)
    variance += variance[mirror]
    if variance.mean() <= 1e-24 * len(rest):
        return np.zeros((1, len(mirror))), np.zeros((1, len(mirror)))
    area = (snapshots.weights + snapshots.weights[mirror]) / 2
    weights = area / np.sqrt(variance / variance.mean() + _QUIET_CELL_VARIANCE)
    near = np.flatnonzero(np.arange(len(mirror)) <= mirror)
    far = mirror[near]
    folded_weights = weights[near] * np.where(near == far, 0.5, np.sqrt(0.5))
    vectors, sizes = [], []
    for sign in (1, -1):
        half = rest.take(near, axis=1) + sign * rest.take(far, axis=1)
        pod = decompose(half, rank, folded_weights, sweeps=1)
        vector = np.zeros((pod.rank, len(mirror)))
        folded = pod.series.T.astype(half.dtype) @ half
        vector[:, far], vector[:, near] = sign * folded, folded
        vectors.append(vector * weights)
        sizes.append(pod.singular_values)
    size = np.concatenate(sizes)
    leading = np.argsort(-size, kind="stable")[: min(rank, np.sum(size > 1e-6 * size.max()))]
    basis = np.vstack(vectors)[leading]
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return basis / weights, np.linalg.solve(basis @ basis.T, basis) * weights
