"""The LOTUS regression: a level for each calendar month, straight lines, and drivers."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from ozonekit.atmosphere.time.calendars import format_months
from ozonekit.errors import OzonekitError
from ozonekit.evaluation.trend_estimates import ROUNDING, SPANNED, span, without_rounding
from ozonekit.numerics.regression import month_levels
from ozonekit.numerics.time_series.autoregression import fit_ar1

_LEAST_VALUES, _LEAST_MONTHS = 6, 24  # in a period, and from the first of them to the last
_LEAST_FREEDOM = 4


def checked_turnaround(turnaround: Any) -> tuple[int, int] | None:
    if turnaround is None:
        return None
    years = list(turnaround) if np.iterable(turnaround) else []
    are_years = len(years) == 2 and all(isinstance(y, Real) and y % 1 == 0 for y in years)
    if not are_years or years[0] > years[1]:
        raise OzonekitError(
            "The turnaround must be two years in order, such as turnaround=(1997, 2000), and not "
            f"{turnaround!r}. The first line ends as the first year starts, and the second line "
            "starts with the second year."
        )
    return int(years[0]), int(years[1])


@dataclass(frozen=True)
class Regression:
    """The terms at `months`, which are month numbers."""

    months: np.ndarray
    turnaround: tuple[int, int] | None

    @cached_property
    def periods(self) -> dict[str, np.ndarray]:
        """The months of each line, by the suffix of its maps."""
        if self.turnaround is None:
            return {"": np.ones(len(self.months), dtype=bool)}
        end, start = self.turnaround
        periods = {"_before": self.months < 12 * end, "_after": self.months >= 12 * start}
        for inside in periods.values():
            if inside.sum() < _LEAST_VALUES or np.ptp(self.months[inside]) < _LEAST_MONTHS:
                first, last = format_months(self.months[[0, -1]])
                raise OzonekitError(
                    f"The field has values from {first} to {last}, and needs over two years and "
                    f"at least {_LEAST_VALUES} values both before {end} and from {start}. Change "
                    "turnaround=, or leave it out to fit one line."
                )
        return periods

    @cached_property
    def terms(self) -> np.ndarray:
        """The lines, in decades; a level for each calendar month; and one for each later line.

        The years between have a line too: held flat, they would bend the seasons and the slopes.
        """
        periods = [*self.periods.values()]
        if (between := ~np.any(periods, axis=0)).any():
            periods.append(between)
        lines = [inside * (self.months - self.months[inside].mean()) / 120 for inside in periods]
        seasons = month_levels(self.months).T[np.unique(self.months % 12)]
        return np.column_stack([*lines, *seasons, *periods[1:]])

    def estimate(
        self, values: np.ndarray, drivers: np.ndarray
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Which of `values`, (series, time), can be fitted, and every map's values for those."""
        sd = drivers.std(axis=0)
        design = np.column_stack([self.terms, (drivers - drivers.mean(axis=0)) / sd])
        seen = np.isfinite(values)
        seasons = month_levels(self.months)
        counts, shown = np.hsplit(seen @ np.hstack([seasons, np.abs(design)]), [12])
        freedom = counts.sum(axis=1) - np.count_nonzero(shown, axis=1)
        spanned = [self._spans(values, inside) for inside in self.periods.values()]
        cells = np.flatnonzero(np.any(spanned, axis=0) & (freedom >= _LEAST_FREEDOM))
        if not len(cells):
            return cells, {}
        own, counts = values[cells], counts[cells]
        # The mean of the calendar months' means, so that often seen seasons count no more.
        monthly = np.where(seen[cells], own, 0) @ seasons / np.maximum(counts, 1)
        mean = monthly.sum(axis=1) / (counts > 0).sum(axis=1)
        lowest = np.fmin.reduce(own, axis=1)
        is_positive, size = lowest > 0, np.maximum(-lowest, np.fmax.reduce(own, axis=1))
        size[size == 0] = 1
        # A percentage of a mean near zero, as an anomaly's is, would mean nothing.
        has_level = is_positive.copy()
        has_level[~is_positive] = np.abs(mean[~is_positive]) > np.nanstd(own[~is_positive], axis=1)
        # LOTUS takes each anomaly as a share of its calendar month's mean.
        is_share = is_positive[:, None] & (monthly > 0) & bool(self.turnaround)
        factors = np.divide(mean[:, None], monthly, out=np.ones_like(monthly), where=is_share)
        anomalies = own - monthly @ seasons.T
        anomalies *= factors / size[:, None] @ seasons.T
        ticks = (self.months - self.months[0]) // np.gcd.reduce(np.diff(self.months))
        fit = fit_ar1(design, anomalies, ticks)
        percent = 100 / np.where(has_level, mean, np.nan)
        has_errors = fit.errors.min(axis=1) > ROUNDING / 10  # an exact fit leaves only rounding
        maps = {"mean": mean, "lag_one": np.where(has_errors, fit.lag_one, np.nan)}
        widths, lines = fit.half_widths(), len(self.periods)
        coefficients = without_rounding(fit.coefficients, widths)
        for kind, factor in (("linear_", size), ("", size * percent)):
            for bound, side in (("", 0), ("_lower", -1), ("_upper", 1)):
                found = factor[:, None] * coefficients + side * np.abs(factor[:, None]) * widths
                for line, period in enumerate(self.periods):
                    rate = found[:, line] / (1 if lines > 1 else 10)
                    maps[f"{kind}trend{period}{bound}"] = np.where(
                        spanned[line][cells], rate, np.nan
                    )
                if len(sd):
                    maps[f"{kind}effect{bound}"] = found[:, -len(sd) :] / sd
        return cells, maps

    def _spans(self, values: np.ndarray, inside: np.ndarray) -> np.ndarray:
        times = slice(inside.argmax(), inside.argmax() + inside.sum())
        values, months = values[:, times], self.months[times]
        is_long = span(values, months) >= SPANNED * np.ptp(months)
        return is_long & (np.isfinite(values).sum(axis=1) >= _LEAST_VALUES)
