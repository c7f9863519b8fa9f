"""What any surrogate has to beat: the time mean, two climatologies and the last value."""

from dataclasses import dataclass

import numpy as np

from ozonekit.methods import Method
from ozonekit.numerics.regression import month_levels, regress_observed
from ozonekit.surrogates.methods.fit import Fit, Part
from ozonekit.surrogates.preparation.seasons import cycle_terms
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline

RECENT = "recent-climatology"
_RECENT_YEARS = 5
CALLED = {
    "mean": "the time mean",
    "climatology": "the monthly climatology",
    RECENT: "the last five years' climatology",
}


@dataclass(frozen=True)
class Constant:
    meaning: str

    def series(self, timeline: Timeline) -> np.ndarray:
        return np.ones((len(timeline), 1))

    def describe(self) -> str:
        return self.meaning


@dataclass(frozen=True)
class Recorded:
    """Series that are known at the `knots`, and hold their end values beyond them."""

    knots: np.ndarray
    history: np.ndarray  # knots by terms

    def series(self, timeline: Timeline) -> np.ndarray:
        return np.column_stack([np.interp(timeline.years, self.knots, h) for h in self.history.T])

    def describe(self) -> str:
        return f"{self.history.shape[1]} modes of the residual, within the fitted period"


@dataclass(frozen=True)
class QuietSeasons:
    """The level and regular cycles that a response has before its drivers act."""

    frequencies: np.ndarray  # per year
    step: float

    def series(self, timeline: Timeline) -> np.ndarray:
        return cycle_terms(timeline.years, self.frequencies, self.step)

    def describe(self) -> str:
        return "The weather grows with the drivers' effects, and dies away with them"


@dataclass(frozen=True)
class MonthlyCycle:
    """A value for each calendar month or, for finer data, a line through twelve points a year."""

    interpolated: bool

    @classmethod
    def for_step(cls, step: float) -> "MonthlyCycle":
        """Interpolated if the record's `step`, in years, is shorter than a month."""
        return cls(interpolated=step < 1 / 13)

    def series(self, timeline: Timeline) -> np.ndarray:
        if not self.interpolated:
            return month_levels(np.asarray(timeline.dates.month) - 1)
        distance = (12 * timeline.years[:, None] - np.arange(12) + 6) % 12 - 6
        return np.maximum(1 - np.abs(distance), 0)

    def fit(self, timeline: Timeline, values: np.ndarray) -> np.ndarray:
        """Months by cells. A slight penalty on steps interpolates any month that has no value."""
        differences = np.eye(12) - np.roll(np.eye(12), 1, axis=0)
        penalty = (1e-2 if self.interpolated else 1e-10) * differences.T @ differences
        return regress_observed(self.series(timeline), values, penalty)

    def describe(self) -> str:
        return "The monthly climatology" + (", interpolated" if self.interpolated else "")


def fit_mean(snapshots: Snapshots, rank: int | None, seed: int) -> Fit:
    return Fit((Part(Constant("The time mean"), np.zeros((1, len(snapshots.mean)))),))


def fit_persistence(snapshots: Snapshots, rank: int | None, seed: int) -> Fit:
    anomalies = snapshots.anomalies
    from_end = np.argmax(~np.isnan(anomalies[::-1]), axis=0) if snapshots.has_gaps else 0
    last = anomalies[-1 - from_end, np.arange(anomalies.shape[1])]
    return Fit((Part(Constant("Each cell's last value"), np.nan_to_num(last)[None]),))


def fit_climatology(snapshots: Snapshots, rank: int | None, seed: int) -> Fit:
    months = MonthlyCycle.for_step(snapshots.timeline.step)
    return Fit((Part(months, months.fit(snapshots.timeline, snapshots.anomalies)),))


def fit_recent_climatology(snapshots: Snapshots, rank: int | None, seed: int) -> Fit:
    """A cell with no recent value keeps its whole record's climatology."""
    timeline, anomalies, rows = snapshots.timeline, snapshots.anomalies, recent(snapshots.timeline)
    months = MonthlyCycle.for_step(timeline.step)
    whole = months.fit(timeline, anomalies)
    change = months.fit(timeline[rows], anomalies[rows] - months.series(timeline[rows]) @ whole)
    note = f"It is that of the last {_RECENT_YEARS} years fitted."
    return Fit((Part(months, whole + change),), notes=(note,))


def recent(timeline: Timeline) -> np.ndarray:
    """Which times lie in the last five years."""
    return timeline.years > timeline.years[-1] - _RECENT_YEARS + min(timeline.step, 1) / 2


BASELINES = {
    "mean": Method(fit_mean, CALLED["mean"]),
    "climatology": Method(fit_climatology, CALLED["climatology"]),
    "persistence": Method(fit_persistence, "each cell's last value"),
    RECENT: Method(fit_recent_climatology, CALLED[RECENT]),
}


def baselines_for(timeline: Timeline) -> list[str]:
    """The baselines to compare with. On five years or less, the two climatologies are the same."""
    return [name for name in BASELINES if name != RECENT or not recent(timeline).all()]
