"""Dynamic mode decomposition: exact, optimized and bagged, each free or kept from growing."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.errors import OzonekitError
from ozonekit.numerics.dmd import varpro
from ozonekit.numerics.dmd.blocks import TimeBlocks
from ozonekit.numerics.dmd.exact import exact_exponents, with_delays
from ozonekit.numerics.dmd.optimized import (
    CLOSE_FIT,
    Bags,
    Spectrum,
    bag,
    cautious_decay,
    find_spectrum,
)
from ozonekit.numerics.pod import decompose, energy_of
from ozonekit.numerics.regression import regress
from ozonekit.numerics.threads import one_thread
from ozonekit.surrogates.methods.fit import CONSTANT_FIELD, Fit, Part
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline

_PatternsOf = Callable[[np.ndarray, np.ndarray], np.ndarray]  # as `Snapshots.patterns`

DEFAULT_RANK = 8
_GROWTH_WORTH_A_WARNING = 1e-4  # per year
_LARGEST_EXPONENT = 600.0  # a little short of overflow
_MOST_GROWTH = 100.0  # e-foldings over the record
_MOST_AUTOMATIC_DELAYS = 32
_SUSPECT_GROWTH = 3.0  # e-foldings; such a mode fits no more than an odd last value
SPARE_MODES = 4  # POD modes beyond the rank, where a weak but regular signal may lie
_BAG_SHARE = 0.2
_MOST_LOST = 0.03  # of the variance, for block means to be tried
_LOST_OF_RESIDUAL = 0.1  # a fast mode that they hide could then explain little


@dataclass(frozen=True)
class Exponentials:
    """Exponents are per year. One with a frequency stands for a conjugate pair."""

    exponents: np.ndarray
    start: float
    bag_exponents: np.ndarray | None = None  # bags by modes
    bag_amplitudes: np.ndarray | None = None  # as a share of their mean
    failed_bags: int = 0

    def series(self, timeline: Timeline) -> np.ndarray:
        elapsed = timeline.years - self.start
        growth = self.exponents.real.max(initial=0)
        if growth * elapsed.max() > _LARGEST_EXPONENT:
            raise OzonekitError(
                f"This model grows past any number {_LARGEST_EXPONENT / growth:.3g} years after "
                "its start. Ask for earlier times, or fit c-optdmd, which cannot grow."
            )
        # Run backwards a decay would blow up, so before the start each mode only turns.
        waves = varpro.basis(self.exponents, np.maximum(elapsed, 0))
        if (before := elapsed < 0).any():
            waves[before] = varpro.basis(1j * self.exponents.imag, elapsed[before])
        return waves

    def describe(self) -> str:
        pairs = np.count_nonzero(self.exponents.imag)
        text = f"DMD with {pairs} oscillating and {len(self.exponents) - pairs} real modes"
        if self.bag_exponents is None:
            return text
        return f"{text}, from {len(self.bag_exponents)} bags; {self.failed_bags} more failed"


def _usable_rank(snapshots: Snapshots, rank: int | None, delays: int | None) -> int:
    """The rank to fit: the default shrinks to suit a short record, and a given one is checked."""
    times = len(snapshots) - (delays or 0)
    most = (times - 2) // 2
    if most < (rank or 2):
        raise OzonekitError(
            f"Too few times: DMD at rank {rank or 2} with {delays or 0} delays needs at least "
            f"{2 * (rank or 2) + 2 + (delays or 0)}, and the field has {len(snapshots)} with "
            "values. Give a longer record or a lower rank, or use the method 'mean'."
        )
    return rank or min(DEFAULT_RANK, most - most % 2)


def _fit_patterns(
    snapshots: Snapshots,
    exponents: np.ndarray,
    ridge: float = 0.0,
    bags: Bags | None = None,
    patterns_of: _PatternsOf | None = None,
) -> Fit:
    """Fit every cell to modes whose `exponents` are per length of the record."""
    timeline = snapshots.timeline
    dynamics = Exponentials(
        exponents / timeline.span,
        float(timeline.years[0]),
        bags.exponents / timeline.span if bags else None,
        bags.amplitudes / np.maximum(bags.amplitudes.mean(axis=0), 1e-300) if bags else None,
        bags.failed if bags else 0,
    )
    series = dynamics.series(timeline)
    # A growing mode is measured at its largest, so that it cannot hide the others.
    size = np.maximum(np.abs(series).max(axis=0), 1)
    penalties = varpro.penalties(ridge, len(series), len(exponents)) / size**2
    patterns = (patterns_of or snapshots.patterns)(series / size, penalties) / size[:, None]
    cautions = _lack_of_skill(snapshots, series, patterns)
    if (growth := dynamics.exponents.real.max(initial=0)) >= _GROWTH_WORTH_A_WARNING:
        cautions = (
            f"This model grows without bound: a mode doubles every {np.log(2) / growth:.3g} years. "
            "For long forecasts use c-optdmd or c-bopdmd.",
            *cautions,
        )
    return Fit((Part(dynamics, patterns),), cautions)


def _lack_of_skill(
    snapshots: Snapshots, series: np.ndarray, patterns: np.ndarray
) -> tuple[str, ...]:
    if not snapshots.energy:
        return (CONSTANT_FIELD,)
    weighted = patterns * snapshots.weights
    explained = np.sum((series.T @ series) * (weighted @ weighted.T)) / snapshots.energy
    # In pure noise each term explains 1 / (times - 1), and more because its frequency is fitted.
    times, cells = snapshots.anomalies.shape
    search = np.log(times) / cells
    by_chance = (series.shape[1] - 1) / (times - 1) * (1.1 + 1.5 * (np.sqrt(search) + search))
    if explained > min(by_chance, 0.9):
        return ()
    return (
        f"This model has no skill: it explains {explained:.1%} of the variance, which it would "
        "in pure noise too. Use the method 'mean' or 'auto'.",
    )


def fit_exact(
    snapshots: Snapshots, rank: int | None, seed: int, *, delays: int | None = None
) -> Fit:
    """Eigenvalues from the one-step map, and patterns by least squares over all times.

    A standing wave has one pattern for two eigenvalues, and is found only with delays. Unless
    `delays` is given, they are used where they halve the residual's sum of squares.
    """
    rank = _usable_rank(snapshots, rank, delays)
    timeline = snapshots.timeline
    if (uneven := np.flatnonzero(np.abs(np.diff(timeline.ticks) - 1) > 1e-3)).size:
        before, after = map(format_date, timeline.dates[uneven[0] : uneven[0] + 2])
        raise OzonekitError(
            f"The method 'dmd' needs even time steps, but the values jump from {before} to "
            f"{after}. Use c-optdmd, which takes gaps, or a period without one."
        )
    values = snapshots.pod(rank).coefficients
    if not values.size:
        return _fit_patterns(snapshots, np.empty(0, dtype=complex))
    exponents = _exponents(values, timeline, rank, delays or 0)
    misfit = _misfit(values, timeline, exponents)
    if delays is None:
        count = min(_MOST_AUTOMATIC_DELAYS, len(timeline) // 3)
        delayed = _exponents(values, timeline, rank, count)
        grows = delayed.real.max(initial=0) > exponents.real.max(initial=0) + _SUSPECT_GROWTH
        if not grows and (with_them := _misfit(values, timeline, delayed)) < misfit / 2:
            exponents, misfit = delayed, with_them
    # Without a ridge, noise gives modes that the times barely tell apart huge, cancelling sizes.
    return _fit_patterns(snapshots, exponents, misfit / len(timeline))


def _exponents(values: np.ndarray, timeline: Timeline, rank: int, delays: int) -> np.ndarray:
    stacked, _ = with_delays(values, np.arange(len(values)), delays)
    exponents = exact_exponents(stacked, rank) * timeline.span / timeline.step
    return np.minimum(exponents.real, _MOST_GROWTH) + 1j * exponents.imag


def _misfit(values: np.ndarray, timeline: Timeline, exponents: np.ndarray) -> float:
    """The residual of the modes, as a share of the sum of squares of `values`."""
    series = varpro.basis(exponents, (timeline.years - timeline.years[0]) / timeline.span)
    series /= np.maximum(np.abs(series).max(axis=0), 1)
    return float(np.sum((values - series @ regress(series, values)) ** 2) / np.sum(values**2))


def fit_optimized(
    stable: bool, snapshots: Snapshots, rank: int | None, seed: int, *, delays: int = 0
) -> Fit:
    """Least-squares exponentials; if `stable`, none may grow."""
    if not delays and (fit := _fit_block_means(stable, snapshots, rank)):
        return fit
    return _fit_spectrum(stable, snapshots, _spectrum(snapshots, rank, delays, stable))


def _fit_spectrum(
    stable: bool, snapshots: Snapshots, spectrum: Spectrum, patterns_of: _PatternsOf | None = None
) -> Fit:
    exponents = spectrum.exponents - (cautious_decay(spectrum) if stable else 0)
    return _fit_patterns(snapshots, exponents, spectrum.problem.ridge, patterns_of=patterns_of)


def _fit_block_means(stable: bool, snapshots: Snapshots, asked: int | None) -> Fit | None:
    """None unless the means lose little, beside what the modes leave unexplained."""
    timeline, rank = snapshots.timeline, _usable_rank(snapshots, asked, 0)
    if not (blocks := TimeBlocks.of(len(timeline), rank)) or not snapshots.energy:
        return None
    with one_thread():
        matrix = blocks.projected(snapshots.filled)
        energy = energy_of(matrix, snapshots.weights)
        if (lost := 1 - energy / snapshots.energy) > _MOST_LOST:
            return None
        pod = decompose(matrix, rank + SPARE_MODES, snapshots.weights, energy=energy)
        if np.sum(pod.singular_values[:rank] ** 2) > (1 - lost) * energy:
            return None  # the modes may leave next to nothing
        elapsed = (timeline.years[:, None] - timeline.years[0]) / timeline.span
        times, values = map(blocks.means, (blocks.projected(elapsed), pod.coefficients))
        step = blocks.counts[0] * timeline.step / timeline.span
        spectrum = find_spectrum(times[:, 0], values, step, rank, stable, asked is None)
        if spectrum.residual < max(lost / _LOST_OF_RESIDUAL, CLOSE_FIT):
            return None

        def patterns_of(series: np.ndarray, ridge: np.ndarray) -> np.ndarray:
            return regress(blocks.projected(series), matrix, ridge)

        return _fit_spectrum(stable, snapshots, spectrum, patterns_of)


def fit_bagged(
    stable: bool,
    snapshots: Snapshots,
    rank: int | None,
    seed: int,
    *,
    delays: int = 0,
    bags: int = 100,
) -> Fit:
    """The mean eigenvalues of fits to random fifths of the times."""
    spectrum = _spectrum(snapshots, rank, delays, stable)
    rank = _usable_rank(snapshots, rank, delays)
    if not spectrum.exponents.size:
        return _fit_patterns(snapshots, spectrum.exponents)
    times = spectrum.problem.times.size
    # A fifth of a short record would have fewer times than unknowns.
    size = min(max(round(_BAG_SHARE * times), 3 * (rank + 1)), round(0.8 * times))
    found = bag(spectrum, bags, size, np.random.default_rng(seed))
    if found.failed == bags:
        raise OzonekitError(
            f"None of the {bags} bags converged at rank {rank}. Lower the rank, or use c-optdmd."
        )
    if stable:
        found = replace(found, exponents=found.exponents - cautious_decay(spectrum))
    result = _fit_patterns(snapshots, found.mean, spectrum.problem.ridge, found)
    if found.failed > bags / 2:
        caution = f"{found.failed} of {bags} bags did not converge. A lower rank is safer."
        return replace(result, cautions=(*result.cautions, caution))
    return result


def _spectrum(snapshots: Snapshots, asked: int | None, delays: int, stable: bool) -> Spectrum:
    """Kept with the snapshots, since the bagged form starts from the same fit."""
    if (key := ("spectrum", asked, delays, stable)) in snapshots.shared:
        return snapshots.shared[key]
    timeline, rank = snapshots.timeline, _usable_rank(snapshots, asked, delays)
    values = snapshots.pod(rank + SPARE_MODES).coefficients
    values, rows = with_delays(values, timeline.ticks, delays)
    if len(rows) < 2 * rank + 2:
        raise OzonekitError(
            f"Too few times: only {len(rows)} are followed by {delays} even steps, and rank "
            f"{rank} needs {2 * rank + 2}. Use fewer delays."
        )
    times = (timeline.years[rows] - timeline.years[0]) / timeline.span
    step = timeline.step / timeline.span
    spectrum = find_spectrum(times, values, step, rank * bool(values.size), stable, asked is None)
    return snapshots.shared.setdefault(key, spectrum)
