"""Rolling back-tests inside the fitted period."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ozonekit.errors import OzonekitError
from ozonekit.surrogates.methods.fit import Fitter
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline

HORIZON_YEARS = 1.5
_LEAST_HORIZON_YEARS = 0.09
_FOLDS = 4
LEAST_SHARE_FITTED = 0.57
_MOST_TIMES_SCORED = 40  # forecasts of neighbouring days have nearly the same error
_LARGEST_ANOMALY = 1e6  # keeps the error of a diverging forecast finite


@dataclass(frozen=True)
class RollingWindow:
    """An early window to fit, and the later times that it is scored on."""

    record: Snapshots
    cut: int  # the number of times in the window
    rows: np.ndarray  # of the record, that are scored

    @cached_property
    def ahead(self) -> Timeline:
        return self.record.timeline[self.rows]

    @cached_property
    def truth(self) -> np.ndarray:
        """NaN where missing, or where the window never saw the cell."""
        anomalies = self.record.anomalies
        if not self.record.has_gaps:
            return anomalies[self.rows]
        return np.where(np.isnan(anomalies[: self.cut]).all(axis=0), np.nan, anomalies[self.rows])

    @property
    def leads(self) -> np.ndarray:
        return self.ahead.years - self.record.timeline.years[self.cut - 1]

    def loss(self, error: np.ndarray) -> float:
        """The area-weighted sum of squares. A scored time also stands for those skipped before."""
        squares = np.nan_to_num(error) ** 2 if self.record.has_gaps else error**2
        return float(np.diff(self.rows, prepend=self.cut - 1) @ squares @ self.record.weights**2)

    def errors(self, *methods: Fitter) -> Iterator[np.ndarray]:
        """Each one's forecast minus truth. One that refuses the window gets its mean's error."""
        window = self.record.window(slice(self.cut))  # large, so it is not kept
        for method in methods:
            try:
                forecast = method(window).anomalies(self.ahead)
            except OzonekitError:
                forecast = np.zeros(1)
            forecast = np.clip(forecast, -_LARGEST_ANOMALY, _LARGEST_ANOMALY)
            yield (window.mean + window.scale * forecast - self.truth).astype(self.truth.dtype)

    def error(self, method: Fitter) -> np.ndarray:
        return next(self.errors(method))


def folds_of(snapshots: Snapshots) -> list[RollingWindow]:
    """Up to four folds, whose forecasts together cover the end of the record."""
    timeline, count = snapshots.timeline, len(snapshots)
    horizon = max(3, round(min(HORIZON_YEARS, timeline.span / 2) / timeline.step))
    earliest = max(2, round(LEAST_SHARE_FITTED * count), count - _FOLDS * horizon)
    # A window of under a year cannot fit the seasons, so it would misjudge a method that does.
    first_year = int(np.searchsorted(timeline.years - timeline.years[0], 1 - timeline.step / 2))
    if first_year < count and timeline.span > 1 + _LEAST_HORIZON_YEARS:
        earliest = max(earliest, first_year)
    latest = count - max(1, (count - earliest) // _FOLDS)
    # Errors grow fastest at first, so the steps ahead double until they reach the stride.
    stride = -(-horizon // _MOST_TIMES_SCORED)
    steps = np.union1d(2 ** np.arange(stride.bit_length()), np.arange(stride, horizon + 1, stride))
    cuts = np.unique(np.linspace(earliest, latest, _FOLDS).round().astype(int)).tolist()
    return [
        RollingWindow(snapshots, cut, cut - 1 + steps[steps <= count - cut])
        for cut in cuts
        if 2 <= cut < count
    ]


def by_fold(rows: np.ndarray, folds: list[RollingWindow]) -> list[np.ndarray]:
    """Split an array with a row for each scored time into one array a fold."""
    return np.split(rows, np.cumsum([len(fold.ahead) for fold in folds])[:-1])
