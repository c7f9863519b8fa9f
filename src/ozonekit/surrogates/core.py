"""What a fitted surrogate holds, and its predictions and errors as plain arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import as_dates, as_index, format_date
from ozonekit.checks import check_level
from ozonekit.errors import OzonekitError
from ozonekit.surrogates.methods.baselines import MonthlyCycle
from ozonekit.surrogates.methods.equations import Equations
from ozonekit.surrogates.methods.fit import Fit
from ozonekit.surrogates.methods.response import Response
from ozonekit.surrogates.preparation.cell_matrix import CellMatrix
from ozonekit.surrogates.preparation.drivers import Drivers, driven
from ozonekit.surrogates.preparation.fitted_period import Record
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.uncertainty.error_model import CELLS, COLUMN, LEVEL, Columns, ErrorModel, Z

_BOUNDED_AT_ONCE = 1_000_000  # values, for which memory is used again instead of fetched


@dataclass(frozen=True)
class Settings:
    method: str = "auto"
    rank: int | None = None
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False, eq=False)
class SurrogateCore:
    """The field at any time is `mean + scale * fit.anomalies(time)`. Users see a `Surrogate`."""

    settings: Settings
    layout: CellMatrix
    record: Record
    mean: np.ndarray
    scale: float
    fit: Fit
    drivers: Drivers | None
    calibrate: Callable[[], ErrorModel | None]  # None if the record is too short for a back-test
    scores: pd.DataFrame | None = None

    @cached_property
    def patterns(self) -> np.ndarray:
        """Terms by observed cells. The first row is the mean, so a prediction is one product."""
        return np.vstack([self.mean, self.scale * self.fit.patterns])

    @cached_property
    def grid_patterns(self) -> np.ndarray:
        return self.layout.on_grid(self.patterns)

    @cached_property
    def column_pattern(self) -> np.ndarray:
        return self.patterns @ self.layout.column_weights().values

    @property
    def response(self) -> Response | None:
        """The drivers' effects, unless there are none or the method holds them itself."""
        first = self.fit.parts[0].dynamics
        return first if isinstance(first, Response) else None

    @property
    def response_patterns(self) -> np.ndarray:
        """The modes of the `response` by observed cells, in the field's units."""
        return self.patterns[1 : 1 + len(self.fit.parts[0].patterns)]

    def timeline(self, times: Any) -> Timeline:
        """Exactly these dates, even in a season that the record lacks."""
        asked = as_index(times, self.record.calendar).rename("time")
        dates = as_dates(asked, self.record.calendar)
        if not len(dates):
            raise OzonekitError("No times were given. Give at least one date.")
        years = self.record.clock.years(dates)
        return Timeline(dates, years, self.drivers, asked)

    @property
    def unused_drivers(self) -> list[str]:
        """Those that SINDy's threshold has left out of every equation."""
        if self.response or not self.drivers:
            return []
        names, first = self.drivers.names, self.fit.parts[0].dynamics
        if not isinstance(first, Equations):  # SINDy fell back on the time mean
            return list(names)
        return [name for name, kept in zip(names, first.has_driver, strict=True) if not kept]

    def under(self, timeline: Timeline, drivers: Any) -> Timeline:
        """`timeline` under other `drivers`, or a refusal if the model would ignore their change."""
        timeline = driven(timeline, drivers, self.drivers, self.record)
        path, own = timeline.drivers_at, self.drivers
        if self.response or not (own and isinstance(path, Drivers)) or path is own:
            return timeline
        years = np.union1d(path.years, timeline.years)
        years = years[(years >= 0) & (years <= timeline.years.max())]
        for name, differs in zip(own.names, own.differs(path, years).T, strict=True):
            if differs[years <= self.record.end_years].any():
                reason = "within the fitted period, and SINDy follows other values only after it"
            elif differs.any() and name in self.unused_drivers:
                reason = "from the fitted one, but none of SINDy's equations has kept it"
            else:
                continue
            raise OzonekitError(
                f"The driver {name!r} differs {reason}. Fit the method 'auto', which gives every "
                "driver an effect at any time."
            )
        return timeline

    def series(self, timeline: Timeline) -> np.ndarray:
        """Times by terms, the first being the constant that carries the mean."""
        return np.column_stack([np.ones(len(timeline)), self.fit.series(timeline)])

    def checked_series(self, timeline: Timeline) -> np.ndarray:
        """`series`, or a refusal if drivers take the mean below zero by more than its interval."""
        series = self.series(timeline)
        if not (self.drivers and self.layout.nonnegative):
            return series
        means = series @ self.patterns.mean(axis=1)
        negative, means = timeline[means < 0], means[means < 0]
        if len(means) and self.calibrate():
            means += self.half_width(negative, CELLS).mean(axis=1)
        if (means < 0).any():
            raise OzonekitError(
                f"On {format_date(negative.dates[means < 0][0])}, the drivers {self.drivers.names} "
                "take the field below zero, so they lie beyond what the fit can speak of. Check "
                "their unit and any codes for missing values, or ask for other times."
            )
        return series

    def combined(self, series: np.ndarray, cells: Columns = slice(None)) -> np.ndarray:
        """The prediction for rows of `series`, as times by observed cells, or by some of them."""
        return self.clipped(series @ self.patterns[:, cells])

    def clipped(self, values: np.ndarray) -> np.ndarray:
        """Overwrites negative `values` with zero, if the field cannot be negative."""
        # With both bounds, NumPy takes a loop that is over twice as fast as that of `maximum`.
        return values.clip(0, np.inf, out=values) if self.layout.nonnegative else values

    def error_model(self) -> ErrorModel:
        if (errors := self.calibrate()) is None:
            raise OzonekitError(
                f"Too few times for an interval: the model was fitted on {self.record.count}, "
                "which leaves no back-test. Fit at least 4."
            )
        return errors

    def sd(self, timeline: Timeline, of: Columns) -> np.ndarray:
        """The whole error's sd in the `CELLS` or the `COLUMN`."""
        return self._sd_at(timeline)(of)

    def _sd_at(self, timeline: Timeline) -> Callable[[Columns], np.ndarray]:
        lasting = self._lasting(timeline) if self.drivers else None
        weather_sd = self._weather_sd_at(timeline)

        def sd_of(of: Columns) -> np.ndarray:
            sd = weather_sd(of)
            if lasting:
                sd = np.sqrt(sd**2 + lasting(self._patterns_of(of), of is COLUMN))
            # Added whole, so that both a trend that goes on and one that stops keep their weather.
            if self.error_model().trend_leads(timeline.years).any():
                sd += np.abs(self._trend_errors(timeline, of))
            return sd

        return sd_of

    def weather_sd(self, timeline: Timeline, of: Columns) -> np.ndarray:
        """The sd that the back-tests measured. A run under other drivers has its own weather."""
        return self._weather_sd_at(timeline)(of)

    def _weather_sd_at(self, timeline: Timeline) -> Callable[[Columns], np.ndarray]:
        errors, response = self.error_model(), self.response
        lead = errors.leads[-1] * self._has_departed(timeline)
        following = response.weather_sd_at(timeline) if response and response.carryover else None

        def sd_of(of: Columns) -> np.ndarray:
            sd = self.scale * np.sqrt(errors.variance(timeline.years, of, lead))
            if following:
                return following(self._patterns_of(of)[1 : 1 + len(self.response_patterns)], sd)
            return sd

        return sd_of

    def _patterns_of(self, of: Columns) -> np.ndarray:
        cells = slice(None) if of is CELLS else of
        return self.column_pattern[:, None] if of is COLUMN else self.patterns[:, cells]

    def trend_sd(self, timeline: Timeline, weights: np.ndarray | None) -> np.ndarray:
        """What a trend with no driver adds to the sd of sums with `weights`, or of the column."""
        if weights is None:
            return np.abs(self._trend_errors(timeline, COLUMN))
        return np.abs(self._trend_errors(timeline, CELLS) @ weights)

    def lasting_variance(
        self, timeline: Timeline, weights: np.ndarray | None = None, means: np.ndarray | None = None
    ) -> np.ndarray:
        """The variance from uncertain effects, and from drivers whose values are not known.

        It is of each cell or of sums with `weights` (cells by sums), and at each time or of
        `means` (means by times).
        """
        patterns = self.patterns if weights is None else self.patterns @ weights
        return self._lasting(timeline, means)(patterns, weights is not None)

    def _lasting(
        self, timeline: Timeline, means: np.ndarray | None = None
    ) -> Callable[[np.ndarray, bool], np.ndarray]:
        """`lasting_variance` of any columns of `patterns`, or sums of them."""

        def averaged(series: np.ndarray) -> np.ndarray:
            return series if means is None else means @ series

        changes = [averaged(change) for change in self._driver_changes(timeline)]
        of_modes = np.zeros((len(timeline) if means is None else means.shape[0], 0))
        if self.response:
            of_modes = self.response.variance(averaged(self._untested(self.response, timeline)))

        def variance(patterns: np.ndarray, are_sums: bool) -> np.ndarray:
            modes = patterns[1 : 1 + of_modes.shape[1]]
            of_effects = of_modes @ modes**2
            if are_sums and self.response and self.response.carryover:
                # Its modes are regions, whose lags the same weather misleads. So a sum's variance
                # lies between that of independent modes and of modes in step: the geometric mean.
                of_effects = np.sqrt(of_effects) * (np.sqrt(of_modes) @ np.abs(modes))
            return sum(((change @ patterns) ** 2 for change in changes), of_effects)

        return variance

    def draw_errors(self, timeline: Timeline, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws by times by cells. An error of an effect or a trend lasts through its draw."""
        errors = self.error_model().draw(timeline.years, count, rng)
        errors *= self.weather_sd(timeline, CELLS)
        lasting = [change @ self.patterns for change in self._driver_changes(timeline)]
        for error in (self._trend_errors(timeline, CELLS), *lasting):
            errors += rng.standard_normal((count, 1, 1)) * error
        if self.response:
            of_modes = self._untested(self.response, timeline) @ self.response.draw(count, rng)
            errors += of_modes @ self.response_patterns
        return errors

    def _trend_errors(self, timeline: Timeline, of: Columns) -> np.ndarray:
        errors = self.error_model()
        trend = np.zeros(len(errors.fitted_variance)) if errors.trend is None else errors.trend
        leads = errors.trend_leads(timeline.years)
        if self.response and self.response.carryover:  # a trend of the weather fades with it
            leads = leads * self.response.carryover.weather.at(timeline.years)
        return np.outer(leads, trend[of] * (self.scale / Z))

    def _driver_changes(self, timeline: Timeline) -> list[np.ndarray]:
        """Changes of `series` by one sd of each driver that is not known at these times."""
        path = timeline.drivers_at
        paths = path.plausible_changes(timeline.years) if isinstance(path, Drivers) else ()
        return [self.series(replace(timeline, drivers_at=p)) - self.series(timeline) for p in paths]

    def _untested(self, response: Response, timeline: Timeline) -> np.ndarray:
        """The terms whose errors the fitted period's residual does not already hold."""
        years, run = timeline.years, response.runs[0]
        assert timeline.drivers_at
        terms = response.departures(years, timeline.drivers_at)
        if len(response.runs) == 1:
            inside = (years >= run.years[0]) & (years <= run.years[-1] + self.record.step / 2)
            terms -= inside[:, None] * response.departures(years, run.drivers)
        return terms

    def _has_departed(self, timeline: Timeline) -> np.ndarray:
        """Whether by each time the drivers have differed from those of the one fitted run."""
        path, own = timeline.drivers_at, self.drivers
        if not (own and path) or path is own or (self.response and len(self.response.runs) > 1):
            return np.zeros(len(timeline), dtype=bool)
        differs = own.differs(path, own.years).any(axis=1)
        return timeline.years >= own.years[differs].min(initial=np.inf)

    def half_width(self, timeline: Timeline, of: slice, level: float = LEVEL) -> np.ndarray:
        """Half the width of the interval that holds a share `level` of true values."""
        return self.half_width_at(timeline, level)(of)

    def bounds(self, timeline: Timeline, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Times by observed cells. A width takes many steps, so it is worked out in blocks."""
        lower = self.checked_series(timeline) @ self.patterns
        upper, half_width = np.empty_like(lower), self.half_width_at(timeline, level)
        count, step = lower.shape[1], max(1, _BOUNDED_AT_ONCE // len(lower))
        for start in range(0, count, step):
            half = half_width(cells := slice(start, min(start + step, count)))
            np.add(lower[:, cells], half, out=upper[:, cells])
            lower[:, cells] -= half
        return lower, upper

    def half_width_at(
        self, timeline: Timeline, level: float = LEVEL
    ) -> Callable[[Columns], np.ndarray]:
        """As `half_width`, for a caller that goes through the cells in blocks."""
        check_level(level)
        multiplier, sd = self.error_model().multiplier(level), self._sd_at(timeline)
        return lambda of: multiplier * sd(of)


def parts_in_words(model: SurrogateCore) -> list[str]:
    """A line for each part of the fit. Beside drivers' effects, a climatology is the seasons."""
    lines = (
        "Seasons: a mean for each calendar month, which the runs share"
        if model.response and isinstance(part.dynamics, MonthlyCycle)
        else part.dynamics.describe()
        for part in model.fit.parts
    )
    return list(dict.fromkeys(lines))


def grid_size(model: SurrogateCore) -> str:
    sizes = model.layout.observed.sizes
    return " by ".join(f"{size} {dim}" for dim, size in sizes.items()) or "one cell"


def subject(model: SurrogateCore) -> str:
    grid = model.layout.observed
    units = f" ({grid.attrs['units']})" if grid.attrs.get("units") else ""
    return f"{grid.name or 'a field'}{units} on {grid_size(model)}"
