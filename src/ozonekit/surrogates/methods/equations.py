"""The dynamics that all SINDy methods share: differential equations, solved on demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.errors import OzonekitError
from ozonekit.numerics.regression import harmonics
from ozonekit.numerics.sindy.integration import Integrator, steps_survived
from ozonekit.numerics.sindy.library import Library
from ozonekit.numerics.sindy.preparation import Inputs, no_inputs
from ozonekit.surrogates.preparation.timeline import Timeline

_MOST_STEPS = 100_000
_JOIN_STEPS = 24


def _forcing(seasons: int, drivers: Inputs) -> Inputs:
    """The inputs at any time: harmonics of the year, then drivers."""
    orders = np.arange(1, seasons + 1)
    return lambda times: np.hstack([harmonics(times, orders)[:, 1:], drivers(times)])


def date_of(years: float, timeline: Timeline) -> str:
    """The day that falls `years` after the timeline's origin."""
    clock = timeline.clock
    return format_date(clock.dates(np.array([years - timeline.years[0]]) * clock.year_days)[0])[:10]


@dataclass(frozen=True)
class Equations:
    """Rates per year of the normalised POD coefficients.

    The record is solved from its first state, and a forecast from its last. A dissipative system
    cannot be run backwards, so earlier times repeat the first year.
    """

    coefficients: np.ndarray  # equations by terms
    degree: int
    waves: bool
    seasons: int
    period: np.ndarray  # the record's first and last time
    ends: np.ndarray  # the states at those times
    years: np.ndarray  # at which `drivers` are given
    drivers: np.ndarray
    step: float
    limits: np.ndarray
    damping: float | None = 0.0  # the part of each mode's decay that was imposed, if known

    @cached_property
    def library(self) -> Library:
        inputs = 2 * self.seasons + self.drivers.shape[1]
        return Library(len(self.coefficients), self.degree, inputs, self.waves)

    @property
    def inputs(self) -> Inputs:
        """Within the record. After it, drivers keep their last values."""
        return _forcing(self.seasons, self._fitted_drivers)

    @property
    def record_steps(self) -> int:
        return int((self.period[1] - self.period[0]) / self.step) + 4

    @property
    def variables(self) -> list[str]:
        variables = [f"a{mode + 1}" for mode in range(len(self.coefficients))]
        for order in range(1, self.seasons + 1):
            variables += [f"cos({2 * order} pi t)", f"sin({2 * order} pi t)"]
        return variables + [f"driver{number + 1}" for number in range(self.drivers.shape[1])]

    @property
    def found(self) -> np.ndarray:
        """The coefficients as the regression gave them, before any damping."""
        modes, terms = self.coefficients.shape
        return self.coefficients + (self.damping or 0) * np.eye(modes, terms, 1)

    @property
    def has_driver(self) -> np.ndarray:
        """Whether each driver is in some equation."""
        terms = self.library.names(self.variables)
        drivers = self.variables[len(self.variables) - self.drivers.shape[1] :]
        return np.array([self.coefficients[:, terms.index(name)].any() for name in drivers])

    def describe(self) -> str:
        lines = self.library.equations(self.found, self.variables)
        if self.damping is None:
            lines.append("Each mode's own decay may be imposed: this model's file does not say.")
        elif self.damping:
            lines = [
                f"{line} - {self.damping:g} {name} (imposed)".replace("= 0 - ", "= -")
                for line, name in zip(lines, self.variables, strict=False)
            ]
            lines.append("An imposed term is a preset damping, and was not found in the data.")
        title = "SINDy, on POD coefficients of unit variance, with t in years:"
        return "\n  ".join([title, *lines])

    def series(self, timeline: Timeline) -> np.ndarray:
        years, (start, end) = timeline.years, self.period
        values = np.empty((len(years), len(self.coefficients)))
        if (before := years < start).any():
            values[before] = self._before(years[before])
        if (within := (years >= start) & (years <= end)).any():
            values[within] = self._within(years[within])
        if (after := years > end).any():
            values[after] = self._forecast(timeline[after])
        return values

    @cached_property
    def _record(self) -> np.ndarray:
        return self._run(self.inputs, self.period[0], self.ends[0], self.record_steps)

    def _before(self, years: np.ndarray) -> np.ndarray:
        """The first year, or all of a shorter record, less its drift so that the repeats join."""
        start, end = self.period
        cycle = min(end - start, 1)
        phase = (years - start) / cycle % 1
        values = self._within(start + cycle * np.append(phase, 1))
        return values[:-1] - np.outer(phase, values[-1] - self.ends[0])

    def _within(self, years: np.ndarray) -> np.ndarray:
        """The run from the first state, eased into the last so that the forecast joins it."""
        start, end = self.period
        values = _between(self._record, (np.append(years, end) - start) / self.step)
        near = np.clip(1 + (years - end) / (_JOIN_STEPS * self.step), 0, 1)
        return values[:-1] + np.outer(near**2 * (3 - 2 * near), self.ends[1] - values[-1])

    @cached_property
    def _forecasts(self) -> dict[Inputs, np.ndarray]:
        """The latest run, under its future drivers, for the next call to carry on from."""
        return {}

    def _forecast(self, timeline: Timeline) -> np.ndarray:
        end = self.period[1]
        places = (timeline.years - end) / self.step
        if places.max() > _MOST_STEPS:
            raise OzonekitError(
                f"This SINDy model is solved up to {_MOST_STEPS * self.step:.3g} years after its "
                "record. Ask for earlier times, or fit c-optdmd, which has no such limit."
            )
        drivers = timeline.drivers_at or no_inputs
        path = self._forecasts.get(drivers, self.ends[1:])
        needed = int(places.max()) + 4
        if len(path) < needed and not np.isnan(path[-1, 0]):
            reached = end + (len(path) - 1) * self.step
            more = self._run(_forcing(self.seasons, drivers), reached, path[-1], needed - len(path))
            path = np.concatenate([path, more[1:]])
            self._forecasts.clear()
            self._forecasts[drivers] = path
        if np.isnan(path[:needed, 0]).any():
            when = date_of(end + (steps_survived(path) + 1) * self.step, timeline)
            raise OzonekitError(
                f"This SINDy model diverged on {when}. Ask for earlier times, or fit "
                "trapping-sindy or c-optdmd, which cannot blow up."
            )
        return _between(path, places)

    def _fitted_drivers(self, times: np.ndarray) -> np.ndarray:
        columns = (np.interp(times, self.years, one) for one in self.drivers.T)
        return np.column_stack([no_inputs(times), *columns])

    def _run(self, inputs: Inputs, time: float, state: np.ndarray, steps: int) -> np.ndarray:
        integrator = Integrator(self.library, inputs, self.step, self.limits)
        paths = integrator.run(self.coefficients[None], np.array([time]), state[None], steps)
        return paths[:, 0, 0]


def _between(path: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The cubic through the four nearest steps, which no later step can alter."""
    first = np.clip(places.astype(int) - 1, 0, len(path) - 4)
    weights = np.vander(places - first, 4) @ np.linalg.inv(np.vander(np.arange(4), 4))
    return np.einsum("tk,tks->ts", weights, path[first[:, None] + np.arange(4)])
