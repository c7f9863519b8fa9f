"""A structural time-series model for each leading mode of the deseasonalised field.

A mode is the sum of three things: regular cycles; forcing terms, which are a spin-up and a
trend; and stochastic components, which are red noise and damped oscillations such as
the QBO. Their variances are estimated first, and one Gaussian process then fits all three.
"""

from dataclasses import dataclass, replace

import numpy as np

from ozonekit.numerics.regression import harmonics, regress, regress_out
from ozonekit.numerics.sampling import spread_rows
from ozonekit.numerics.threads import one_thread
from ozonekit.numerics.time_series.block_means import Blocks
from ozonekit.numerics.time_series.components import Component, Split, split_variance
from ozonekit.numerics.time_series.spectral_lines import spectral_lines
from ozonekit.surrogates.methods.fit import Fit, Fitter, Part, compact
from ozonekit.surrogates.methods.zones import (
    STEP_TO_SEE_SMOOTHNESS,
    ZonalModes,
    zonal_modes,
)
from ozonekit.surrogates.preparation.seasons import (
    YEARS_TO_FIT_SEASONS,
    cycle_terms,
    resolved_cycles,
    shrunk_cycles,
)
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline

DEFAULT_RANK = 32
QBO = 12 / 28  # cycles a year
_BEATS = 1 - QBO, 1 + QBO, 2 - QBO, 2 + QBO  # with the year and the half year
WHITE = Component(1e-9, 0, 0.12)
# Each has an e-folding time in years, a frequency per year, and a prior share of the variance.
_COMPONENTS = (
    Component(40, 0, 0.08),
    Component(8, 0, 0.2),
    Component(1, 0, 0.25),
    Component(1 / 4, 0, 0.2),
    Component(1 / 20, 0, 0.06),
    Component(1 / 100, 0, 0.1),
    Component(1 / 1000, 0, 0.02),
    Component(3, QBO, 0.2),
    *(Component(3, beat, 0.05) for beat in _BEATS[:2]),
    *(Component(3, beat, 0.015) for beat in _BEATS[2:]),
    Component(3, 1, 0.04),  # seasons that change, as under the ozone hole
    Component(40, 1, 0.08),
    Component(3, 2, 0.02),
    Component(12, QBO, 0.003),  # a QBO that keeps its phase for longer, as some models' does
    Component(8, 0.02, 0.003, smooth=True),  # a rise that curves
)
# Transport adds up the weather, so ozone changes more smoothly than any memory above allows.
_SMOOTH = Component(0.35, 0.3, 0.3, smooth=True)
_RESERVOIR = Component(0.45, 0.2, 0.01, smooth=True)  # which keeps its slope for longer
_IF_SMOOTH = 30.0  # the factor on the first one's share, in a mode that is plainly smooth
_ROUGH_AND_SMOOTH = 1.1, 1.5  # powers of the lag, for the variance of a series' changes
# Less than a year is too short for harmonics, but most of its slow change is still the seasons.
_UNKNOWN_SEASONS = (Component(40, 1, 4.0), Component(40, 2, 0.5))
_SPIN_UP, _TREND = 0, 1  # their places among the forcing terms
_SPIN_UP_YEARS = np.geomspace(0.25, 4, 29)
_SPIN_UP_SIGNIFICANCE, _TREND_SIGNIFICANCE = 12.0, 6.0  # standard errors
_SIGNIFICANCE_IF_BUILDING_UP = 4.0  # of a spin-up
_SIGNIFICANCE_ONCE_SEEN = 3.0  # in any other mode, since one cause has a part in several
_CYCLES_THAT_GROW, _MODES_THAT_GROW, _YEARS_TO_SEE_GROWTH = (1, 2), 8, 2.4
_FOR_EVER = 1e9  # years
_LEAST_FREEDOM = 11
_LEAST_INDEPENDENT = 24  # values, in the first test of those significances
_YEARS_TO_TRUST_A_TREND = 7.5  # in a shorter record, part of a slow swing looks like one
_DOUBT_OF_SMOOTH_SWINGS = 2  # and in days, such a swing leaves too little noise to doubt it by
# Of a term's change, over the mode's variance. The level stays near the record's mean.
_FLAT_PRIOR, _LEVEL_PRIOR = 100.0, 0.07
_PULL_TO_FIRST_PATTERNS = 0.2
_KNOTS_IN_A_GAP = 24
_MODES_SEARCHED = 4  # for steady oscillations
_FASTEST_SEASON = 4  # cycles a year; part of a year's seasons would pass for a slower line
_LEAST_BLOCKS, _BLOCKS_A_YEAR, _MOST_BLOCKS = 24, 14, 200
_TIMES_DECOMPOSED, _TIMES_DECOMPOSED_TO_FORECAST = 10, 3  # for each mode


@dataclass(frozen=True)
class Structural:
    """Its series are the regular cycles, and then each mode's stochastic and forcing terms."""

    cycles: np.ndarray  # frequencies per year
    step: float
    knots: np.ndarray  # the fitted years, and some inside their gaps
    history: np.ndarray  # knots by modes: the sum of the states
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
        modes += _forcing(years, self.knots, self.spin_up_years) @ self.forcing[:2]
        if len(self.forcing) > 2:  # in a file of format 1, each driver follows
            modes += timeline.drivers @ self.forcing[2:]
        return np.hstack([cycle_terms(years, self.cycles, self.step), modes])

    @property
    def shapes(self) -> np.ndarray:
        """Whether the level, and whether the seasons, have a spin-up and a trend: two by two."""
        grown = self.memories == _FOR_EVER
        trend = self.last_state[grown] / 2
        seasons = (self.first_state[grown] + trend).any(), trend.any()
        return np.array([self.forcing[:2].any(axis=1), seasons])

    def lines(self, years: np.ndarray, fitted: Timeline) -> np.ndarray:
        """Times by the waves of the cycles that are not the `fitted` times' usual ones."""
        lines = np.setdiff1d(self.cycles, resolved_cycles(fitted, shrunk=True))
        return harmonics(years, lines)[:, 1:]

    def fixed_shapes(self, years: np.ndarray, fitted: Timeline, *, trend: bool) -> np.ndarray:
        """Times by the terms that are neither weather nor the `fitted` times' usual cycles."""
        forcing = _forcing(years, self.knots, self.spin_up_years)
        (of_level, of_seasons), grown = self.shapes, self.memories == _FOR_EVER
        waves = _oscillations(years, self.frequencies[grown], self.phases[grown])
        growth = (forcing[:, of_seasons, None] * waves[:, None]).reshape(len(years), -1)
        return np.hstack([self.lines(years, fitted), forcing[:, of_level & [True, trend]], growth])

    def describe(self) -> str:
        has_spin_up = self.forcing[_SPIN_UP].any()
        spin_up = f", spin-up over {self.spin_up_years:.2g} years" if has_spin_up else ""
        trend = ", a trend" if self.forcing[_TREND].any() else ""
        modes = self.history.shape[1]
        return f"Structural: {len(self.cycles)} cycles and {modes} modes{spin_up}{trend}"


def fit(snapshots: Snapshots, rank: int | None, seed: int) -> Fit:
    """A Gaussian process for each mode, and harmonics for each cell as far as they stand out."""
    return _fit(snapshots, rank, _significances(snapshots))


def with_same_shapes(fit: Fit) -> Fitter | None:
    """For back-tests of a structural fit that has a spin-up or a trend, and else None.

    A shorter window may miss what the whole record shows, and its errors would then be far larger
    than the fit's. This is told which shapes there are, and estimates their sizes itself.
    """
    own = dynamics_of(fit)
    if not own or not own.shapes.any():
        return None
    needed = np.where(own.shapes, _SIGNIFICANCE_ONCE_SEEN, np.inf)
    return lambda window: _fit(window, own.history.shape[1], needed)


def _significances(snapshots: Snapshots) -> np.ndarray:
    """The standard errors that each of `Structural.shapes` needs."""
    span, is_building_up = snapshots.timeline.span, snapshots.is_building_up
    usual = np.array([_SPIN_UP_SIGNIFICANCE, _TREND_SIGNIFICANCE])
    usual[_TREND] *= max(1, _YEARS_TO_TRUST_A_TREND / span)
    is_fine = snapshots.timeline.step < STEP_TO_SEE_SMOOTHNESS
    if is_fine and span < _YEARS_TO_TRUST_A_TREND and not is_building_up:
        usual *= _DOUBT_OF_SMOOTH_SWINGS
    level = (_SIGNIFICANCE_IF_BUILDING_UP, usual[_TREND]) if is_building_up else usual
    return np.array([level, usual if span >= _YEARS_TO_SEE_GROWTH else (np.inf, np.inf)])


def _fit(snapshots: Snapshots, rank: int | None, needed: np.ndarray) -> Fit:
    timeline, filled, rank = snapshots.timeline, snapshots.filled, rank or DEFAULT_RANK
    each = _TIMES_DECOMPOSED_TO_FORECAST if snapshots.only_forecasts else _TIMES_DECOMPOSED
    rows = spread_rows(len(filled), max(each * max(rank, DEFAULT_RANK), int(12 * timeline.span)))

    def about(cycles: np.ndarray) -> tuple:
        regular = cycle_terms(timeline.years, cycles, timeline.step)
        seasonal = regress(regular, filled)
        rest = filled[rows]
        rest -= regular[rows].astype(rest.dtype) @ seasonal.astype(rest.dtype)
        modes = zonal_modes(snapshots, rest, rank)
        projection = modes.projection
        values = filled @ projection.T.astype(filled.dtype) - regular @ (seasonal @ projection.T)
        return regular, seasonal, rest, modes, values

    cycles = resolved_cycles(timeline, shrunk=True)
    regular, seasonal, rest, modes, values = about(cycles)
    lines = spectral_lines(timeline.years, timeline.step, values[:, :_MODES_SEARCHED], regular)
    if timeline.span <= YEARS_TO_FIT_SEASONS:
        lines = lines[lines > _FASTEST_SEASON]
    if len(lines):
        cycles = np.append(lines, cycles)
        regular, seasonal, rest, modes, values = about(cycles)
    patterns, projection = modes.patterns, modes.projection
    with one_thread():
        spin_up_years = _spin_up_years(timeline, values, regular, regular[:, :1])
        if growth := _SeasonalGrowth.of(
            timeline, values, regular, cycles, spin_up_years, needed[1]
        ):
            # Seasons that spin up have distorted that first estimate of the time it takes.
            waves = harmonics(timeline.years, growth.frequencies[::2])
            spin_up_years = _spin_up_years(timeline, values, regular, waves)
            growth = _SeasonalGrowth.of(timeline, values, regular, cycles, spin_up_years, needed[1])
        steady = values - growth.fitted if growth else values
        process = _Process.of(timeline, steady, regular, modes, spin_up_years, needed[0])
        # Knowing the weather's memory, the modes improve on least squares for the seasons.
        improved = seasonal + process.seasonal_change() @ patterns
        weather = np.einsum("tc,tc->c", rest, rest) / len(rest)
        noise = process.seasonal_noise(patterns, values) * weather
        shrunk = shrunk_cycles(improved, noise, snapshots.weights**2 * np.sqrt(weather), regular)
        dynamics, level = process.given((shrunk - seasonal) @ projection.T, cycles)
    # What was taken from the seasons is weather, so the modes' patterns take it up.
    rest += regular[rows].astype(rest.dtype) @ (seasonal - shrunk).astype(rest.dtype)
    patterns = _refitted(patterns, rest @ projection.T.astype(rest.dtype), rest)
    shrunk[0] += level @ patterns
    if growth:
        dynamics, shrunk = growth.added_to(dynamics), shrunk - growth.regular_part @ patterns
    return Fit((Part(dynamics, np.vstack([shrunk, patterns])),))


def dynamics_of(fit: Fit) -> Structural | None:
    """Those of a structural fit, and none for another method's."""
    own = fit.parts[-1].dynamics
    return own if isinstance(own, Structural) else None


def fixed_shapes(fit: Fit, years: np.ndarray, fitted: Timeline, *, trend: bool) -> np.ndarray:
    own = dynamics_of(fit)
    return own.fixed_shapes(years, fitted, trend=trend) if own else np.empty((len(years), 0))


def seasonal_slopes(fit: Fit) -> np.ndarray:
    """Waves by cells: how much a structural fit's seasons grow in a year."""
    part = fit.parts[-1]
    if not (own := dynamics_of(fit)):
        return np.empty((0, part.patterns.shape[1]))
    in_the_record = own.last_state[own.memories == _FOR_EVER] / 2  # as much again is to come
    return in_the_record @ part.patterns[-own.history.shape[1] :] / np.ptp(own.knots)


def _refitted(patterns: np.ndarray, series: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Least squares, held near the first `patterns`.

    With about as many modes as times, a free fit gives huge patterns that cancel only in the past.
    """
    gram = series.T.astype(np.float64) @ series
    pull = np.diag(_PULL_TO_FIRST_PATTERNS * np.diag(gram) + 1e-100)
    return patterns + np.linalg.inv(gram + pull) @ (series.T @ rest - gram @ patterns)


def resolved_components(timeline: Timeline) -> list[Component]:
    """Those that the record is long and fine enough to show."""
    longest = max(8, 3 * timeline.span)
    shown = [one for one in _COMPONENTS if timeline.step / 1.5 < one.memory <= longest]
    if timeline.span <= YEARS_TO_FIT_SEASONS:
        shown += _UNKNOWN_SEASONS
    return [one for one in shown if 2 * one.frequency * timeline.step < 1]


def _leanings(modes: ZonalModes, components: list[Component], smooth: np.ndarray) -> np.ndarray:
    """Modes by components: the factor on each prior share."""
    memories, frequencies = np.array([(one.memory, one.frequency) for one in components]).T
    is_slow = (memories > 1) & (frequencies == 0)
    kinds = [is_slow, frequencies == QBO, np.isin(frequencies, _BEATS)]
    kinds += [frequencies == one.frequency for one in (_RESERVOIR, _SMOOTH)]
    factors = np.column_stack([modes.leanings, np.full(len(smooth), _IF_SMOOTH)])
    factors[:, -2:] **= smooth[:, None]  # carrying on the slope of red noise would do harm
    return 1 + (factors - 1) @ np.array(kinds)


def _smoothness(values: np.ndarray, step: float) -> np.ndarray:
    """From 0 to 1 for each series, by how its changes grow from five days to fifteen.

    Their variance grows at most as the lag for red noise, and as its square for a smooth curve.
    """
    lag = max(1, round(5 / 365 / step))
    if len(values) < 6 * lag:
        return np.zeros(values.shape[1])
    near, far = (np.mean((values[n:] - values[:-n]) ** 2, axis=0) + 1e-100 for n in (lag, 3 * lag))
    return np.interp(np.log(far / near) / np.log(3), _ROUGH_AND_SMOOTH, [0, 1])


@dataclass(frozen=True)
class _Process:
    """The modes' Gaussian processes, each in units of its own sd.

    Its terms are the regular cycles and the forcing. Least squares has fitted them already, so
    what is solved for is their change.
    """

    timeline: Timeline
    split: Split
    blocks: Blocks  # white noise is the last of their kernels
    terms: np.ndarray  # times by terms, of which the last two are the forcing
    spin_up_years: float
    first_guess: np.ndarray  # modes by terms
    free: np.ndarray  # modes by terms: which may change
    residuals: np.ndarray  # times by modes, about the first guess
    solved: np.ndarray  # modes by blocks by terms and then residuals, over their covariance

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        values: np.ndarray,
        regular: np.ndarray,
        modes: ZonalModes,
        spin_up_years: float,
        significances: np.ndarray,
    ) -> "_Process":
        """`values` (times by modes) are what least squares leaves of the `regular` cycles."""
        smooth = [_SMOOTH, _RESERVOIR] if timeline.step < STEP_TO_SEE_SMOOTHNESS else []
        years, components = timeline.years, [*resolved_components(timeline), *smooth, WHITE]
        forcing = _forcing(years, years, spin_up_years)
        terms = np.hstack([regular, forcing])
        shapes = forcing[..., None]  # one term each
        sizes = _forcing_sizes(timeline, values, regular, shapes, significances)[:, 0]
        first_guess = np.vstack([-regress(regular, forcing) @ sizes, sizes])
        residuals = values - terms @ first_guess
        orthonormal = np.linalg.qr(regular).Q
        pool = modes.likeness, _leanings(modes, components, _smoothness(residuals, timeline.step))
        split = split_variance(years, timeline.step, residuals, orthonormal, components, *pool)
        sd = np.sqrt(split.variance)
        residuals /= sd

        about = min(_LEAST_BLOCKS + int(_BLOCKS_A_YEAR * timeline.span), _MOST_BLOCKS)
        blocks = Blocks.of(years, timeline.step, about, components)
        covariance = np.tensordot(split.shares + 1e-9, blocks.covariances(), 1)
        means = blocks.means(terms)
        sides = np.dstack([np.tile(means, (len(sd), 1, 1)), blocks.means(residuals).T])
        # A cycle that the blocks average away keeps its first guess.
        shown = blocks.sizes @ means**2 > 0.5 * np.sum(terms**2, axis=0)
        free = np.column_stack([np.tile(shown[:-2], (len(sd), 1)), sizes.T != 0])
        solved = np.linalg.solve(covariance, sides)
        guess = (first_guess / sd).T
        return cls(timeline, split, blocks, terms, spin_up_years, guess, free, residuals, solved)

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(self.split.variance)

    def _change(self, free: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Modes by terms: the `known` change, and generalised least squares for the `free` ones."""
        products = self.blocks.means(self.terms).T @ self.solved
        gram, moments = products[..., :-1], products[..., -1]
        prior = np.append(_LEVEL_PRIOR, np.full(free.shape[1] - 1, _FLAT_PRIOR))
        normal = gram * free[:, None] * free[..., None] + np.diag(1 / prior)
        left = free * (moments - np.matvec(gram, known))
        return known + np.linalg.solve(normal, left[..., None])[..., 0]

    def seasonal_change(self) -> np.ndarray:
        """Regular terms by modes: how far the process moves them from least squares."""
        change = self.first_guess + self._change(self.free, np.zeros(self.free.shape))
        return change[:, :-2].T * self.sd

    def seasonal_noise(self, patterns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The share of each cell's variance that leaks into each orthonormal regular term."""
        leaked = self.split.coefficient_variance.T * self.split.variance @ patterns**2
        return leaked / (np.mean(values**2, axis=0) @ patterns**2 + 1e-100)

    def given(
        self, seasonal_change: np.ndarray, cycles: np.ndarray
    ) -> tuple[Structural, np.ndarray]:
        """The dynamics about seasons that have changed so, and each mode's further level."""
        years, blocks, shares, sd = self.timeline.years, self.blocks, self.split.shares.T, self.sd
        known, free = np.zeros(self.free.shape), self.free.copy()
        known[:, :-2] = (seasonal_change / sd).T - self.first_guess[:, :-2]
        free[:, 1:-2] = False
        change = self._change(free, known)
        weights = (self.solved[..., -1] - np.matvec(self.solved[..., :-1], change)).T

        knots, seen = _with_knots_in_gaps(self.timeline, blocks)
        history = np.empty((len(knots), len(sd)))
        noise = np.repeat(shares[-1] * weights / blocks.sizes[:, None], blocks.sizes, axis=0)
        history[seen] = self.residuals - self.terms @ change.T - noise
        for row in np.flatnonzero(~seen):
            history[row] = np.sum(shares * blocks.amplitudes(knots[row], weights).real, axis=0)

        # Red noise takes one state, and an oscillation two: its cosine and its sine.
        states = [
            (number, one.memory, one.frequency, phase)
            for number, one in enumerate(blocks.kernels[:-1])
            for phase in ((0, 0.25) if one.frequency else (0,))
        ]
        numbers, memories, frequencies, phases = np.reshape(states, (-1, 4)).T

        def state(year: float, amplitudes: np.ndarray) -> np.ndarray:
            turn = np.exp(2j * np.pi * (phases - frequencies * year))
            return (turn[:, None] * (shares * amplitudes)[numbers.astype(int)]).real * sd

        dynamics = Structural(
            cycles=cycles,
            step=self.timeline.step,
            knots=knots,
            history=compact(history * sd),
            memories=memories,
            frequencies=frequencies,
            phases=phases,
            first_state=state(years[0], blocks.amplitudes(years[0], weights).conj()),
            last_state=state(years[-1], blocks.amplitudes(years[-1], weights)),
            spin_up_years=self.spin_up_years,
            forcing=(self.first_guess + change)[:, -2:].T * sd,
        )
        return dynamics, (change - known)[:, 0] * sd


@dataclass(frozen=True)
class _SeasonalGrowth:
    """Seasons that spin up or grow steadily, as a response's do when the response itself does."""

    frequencies: np.ndarray  # of the waves, which are a cosine and a sine of each cycle
    phases: np.ndarray
    sizes: np.ndarray  # the spin-up and the trend, by waves by modes
    regular_part: np.ndarray  # regular terms by modes: what least squares took for steady
    fitted: np.ndarray  # times by modes: the rest

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        values: np.ndarray,
        regular: np.ndarray,
        cycles: np.ndarray,
        spin_up_years: float,
        significances: np.ndarray,
    ) -> "_SeasonalGrowth | None":
        years = timeline.years
        growing = cycles[np.isin(cycles, _CYCLES_THAT_GROW) & (2 * cycles * timeline.step < 0.99)]
        if not len(growing) or np.isinf(significances).all():
            return None
        frequencies, phases = np.repeat(growing, 2), np.tile([0, 0.25], len(growing))
        forcing = _forcing(years, years, spin_up_years)
        terms = forcing[..., None] * _oscillations(years, frequencies, phases)[:, None]
        sizes = np.zeros((*terms.shape[1:], values.shape[1]))
        leading, known = slice(_MODES_THAT_GROW), np.hstack([regular, forcing])
        sizes[..., leading] = _forcing_sizes(
            timeline, values[:, leading], known, terms, significances
        )
        if not sizes.any():
            return None
        return cls(frequencies, phases, sizes, *regress_out(regular, np.tensordot(terms, sizes)))

    def added_to(self, dynamics: Structural) -> Structural:
        """Beyond the record, each wave is a lasting part and two that fade, which are states."""
        knots, (spin_up, trend) = dynamics.knots, self.sizes
        forcing = _forcing(knots, knots, dynamics.spin_up_years)
        terms = forcing[..., None] * _oscillations(knots, self.frequencies, self.phases)[:, None]
        memories = [_FOR_EVER, knots[-1] - knots[0], dynamics.spin_up_years]
        first = [spin_up - trend, trend, 0 * spin_up]
        last = [2 * trend, -trend, forcing[-1, _SPIN_UP] * spin_up]
        return replace(
            dynamics,
            history=compact(dynamics.history + np.tensordot(terms, self.sizes)),
            memories=np.append(dynamics.memories, np.repeat(memories, len(trend))),
            frequencies=np.append(dynamics.frequencies, np.tile(self.frequencies, 3)),
            phases=np.append(dynamics.phases, np.tile(self.phases, 3)),
            first_state=np.vstack([dynamics.first_state, *first]),
            last_state=np.vstack([dynamics.last_state, *last]),
        )


def _forcing_sizes(
    timeline: Timeline,
    values: np.ndarray,
    known: np.ndarray,
    forcing: np.ndarray,
    significances: np.ndarray,
) -> np.ndarray:
    """The sizes of the spin-up and the trend, by their terms by modes.

    `forcing` is times by those two by terms, which are fitted beside the `known` ones. A shape
    counts only if it is highly significant in some mode. A mode in which both count gets the one
    with the smaller residual variance.
    """
    count, modes_in_all = forcing.shape[2], values.shape[1]
    sizes = np.zeros((2, count, modes_in_all))
    scores, misfits = np.zeros((2, 2, modes_in_all))
    # A back-test that is told of a shape has only its size to find, and can do with fewer values.
    is_told = significances.min() <= _SIGNIFICANCE_ONCE_SEEN
    if len(values) - known.shape[1] - count < (_LEAST_FREEDOM / 2 if is_told else _LEAST_FREEDOM):
        return sizes
    components = [*resolved_components(timeline), WHITE]
    both = regress_out(known, np.hstack([forcing.reshape(len(values), -1), values]))[1]
    unknown, values = np.hsplit(both, [2 * count])
    for shape, own in enumerate(np.hsplit(unknown, 2)):
        # Memory lowers a significance, so most modes fail already with a small allowance for it.
        slopes = np.linalg.solve(own.T @ own + 1e-9 * np.eye(count), own.T @ values)
        rest = values - own @ slopes
        squares = np.vecdot(rest.T, rest.T) + 1e-100
        explained = np.vecdot(values.T, values.T) - squares
        kept = np.clip(np.vecdot(rest[1:].T, rest[:-1].T) / squares, 0, 1)
        independent = np.maximum(len(values) * (1 - kept), _LEAST_INDEPENDENT)
        at_most = explained * independent / squares
        if at_most.max() <= significances[shape] ** 2:
            continue
        modes = np.flatnonzero(at_most > _SIGNIFICANCE_ONCE_SEEN**2)
        regressors = np.hstack([known, forcing[:, shape]])
        split = split_variance(
            timeline.years, timeline.step, values[:, modes], regressors, components
        )
        score = np.sum((split.coefficients**2 / split.coefficient_variance)[:, -count:], axis=1)
        scores[shape, modes] = np.minimum(score, at_most[modes])
        misfits[shape], sizes[shape] = squares, slopes

    def winners(needed: np.ndarray) -> np.ndarray:
        passed = scores > needed[:, None] ** 2
        return passed & (np.where(passed, misfits, np.inf).argmin(axis=0) == np.c_[:2])

    is_seen = winners(significances).any(axis=1)
    return sizes * winners(np.where(is_seen, _SIGNIFICANCE_ONCE_SEEN, np.inf))[:, None]


def _spin_up_years(
    timeline: Timeline, values: np.ndarray, regular: np.ndarray, waves: np.ndarray
) -> float:
    """The e-folding time with which `waves` that decay from the start explain most of `values`."""
    timescales = _SPIN_UP_YEARS[: max(1, np.searchsorted(_SPIN_UP_YEARS, timeline.span / 2))]
    decays = np.exp(-(timeline.years - timeline.years[0])[:, None] / timescales)
    terms = (decays[..., None] * waves[:, None]).reshape(len(waves), -1)
    terms = regress_out(regular, terms)[1].T.reshape(len(timescales), -1, len(waves))
    moments, gram = terms @ values, terms @ terms.mT + 1e-12 * np.eye(waves.shape[1])
    return float(timescales[np.sum(moments * np.linalg.solve(gram, moments), (1, 2)).argmax()])


def _forcing(years: np.ndarray, fitted: np.ndarray, spin_up_years: float) -> np.ndarray:
    """Times by forcing terms: the spin-up and the trend.

    The trend rises from 0 to 1 over the `fitted` years. It levels off at 2 after them, and at -1
    before them.
    """
    elapsed = years - fitted[0]
    spin_up = np.exp(-np.maximum(elapsed, 0) / spin_up_years)
    progress = elapsed / (fitted[-1] - fitted[0])
    inside = np.clip(progress, 0, 1)
    return np.column_stack([spin_up, inside + np.tanh(progress - inside)])


def _oscillations(years: np.ndarray, frequencies: np.ndarray, phases: np.ndarray) -> np.ndarray:
    return np.cos(2 * np.pi * (np.outer(years, frequencies) - phases))


def _with_knots_in_gaps(timeline: Timeline, blocks: Blocks) -> tuple[np.ndarray, np.ndarray]:
    """The fitted times with some more in each gap between blocks, and which are the fitted ones."""
    years, before = timeline.years, blocks.edges[1:-1] - 1
    intervals = np.ones(len(years) - 1, dtype=int)
    intervals[before] = np.clip(np.rint(np.diff(years)[before] / timeline.step), 1, _KNOTS_IN_A_GAP)
    seen = np.append(0, np.cumsum(intervals))
    rows = np.arange(seen[-1] + 1)
    return np.interp(rows, seen, years), np.isin(rows, seen)
