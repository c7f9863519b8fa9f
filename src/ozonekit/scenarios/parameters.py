"""The named values that tell runs apart, and the checks on those that users ask for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ozonekit.errors import OzonekitError
from ozonekit.io.inventories import kilograms
from ozonekit.io.tables.headings import bracketed, key_of
from ozonekit.numerics.morphing.design import Design

MAX_RUNS = 200
_SLACK = 1e-6  # of the range: an optimiser's probe at a bound is no extrapolation
_PRESSURE = re.compile(r"(?<![a-z])(plev|pres|press|pressure|hpa)(?![a-z])", re.IGNORECASE)
_BEYOND_ONE_AMOUNT = 10  # times it: any more is likely to be in another unit


@dataclass(frozen=True)
class Parameters:
    """Points hold the values as users give them. Interpolation is in `coordinates`."""

    names: tuple[str, ...]
    design: Design
    logged: tuple[bool, ...]
    axes: tuple[int, ...]  # the parameter behind each coordinate
    amount: int | None = None  # the parameter that is a size
    amount_units: str = ""  # if stated

    @classmethod
    def plain(cls, names: Sequence[str], points: np.ndarray) -> "Parameters":
        """With no meaning in any name."""
        return cls(tuple(names), Design(points), (False,) * len(names), tuple(range(len(names))))

    @classmethod
    def of(cls, given: Any, runs: int) -> "Parameters":
        if not isinstance(given, Mapping | pd.DataFrame) or not len(given.keys()):
            raise OzonekitError(
                "The parameters must give each name a value for every run, as in "
                "{'altitude': [16.2, 18.3, 20.4]}."
            )
        if not 2 <= runs <= MAX_RUNS:
            raise OzonekitError(f"Scenarios need 2 to {MAX_RUNS} runs, and {runs} were given.")
        headings = [str(name) for name in given.keys() if is_amount(str(name))]  # noqa: SIM118
        if len(headings) > 1:
            raise OzonekitError(f"The parameters {headings} each give the amount. Keep one.")
        units = "".join(map(bracketed, headings))
        if units:
            kilograms(units, f"The parameter {headings[0]!r}")
        columns = {
            "amount" if name in headings else str(name): _numbers(values, f"{name!r}")
            for name, values in given.items()
        }
        for name, values in columns.items():
            _check_column(name, values, runs)
        logged = [bool(_PRESSURE.search(name) and min(v) > 0) for name, v in columns.items()]
        plain = cls.plain(list(columns), np.column_stack(list(columns.values())))
        plain = replace(plain, logged=tuple(logged), amount_units=units)
        parameters = plain.with_amount() or plain
        parameters._check_design()
        return parameters

    def with_amount(self) -> "Parameters | None":
        """With `amount` as a size, if it can be one.

        It is a coordinate too only where runs at one place differ in it.
        """
        if "amount" not in self.names:
            return None
        amount = self.names.index("amount")
        if self.design.low[amount] <= 0:
            return None
        axes = tuple(axis for axis in range(len(self.names)) if axis != amount)
        places = self.design.points[:, axes]
        is_varied = not axes or len(np.unique(places, axis=0)) < len(places)
        return replace(self, axes=axes + (amount,) * is_varied, amount=amount)

    def without_amount(self) -> "Parameters":
        """With `amount` as one more number to interpolate."""
        plain = replace(self, axes=tuple(range(len(self.names))), amount=None)
        plain._check_design()
        return plain

    def only(self, runs: Sequence[int]) -> "Parameters":
        return replace(self, design=self.design.only(runs))

    @cached_property
    def places(self) -> Design:
        """The runs in `coordinates`."""
        return Design(self.coordinates(self.design.points), self.amount in self.axes)

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """A pressure becomes a height, and an amount stays within the runs' range."""
        values = np.array(points, dtype=float)
        for axis in self._pressures:
            values[..., axis] = -np.log(values[..., axis])
        if self.amount in self.axes:
            axis = self.axes[-1]
            low, high = self.design.low[axis], self.design.high[axis]
            values[..., axis] = np.minimum(np.maximum(values[..., axis], low), high)
        return values[..., self._axes]

    def by_parameters(self, points: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """A gradient at `points`, from that by the coordinates."""
        gradient = np.zeros(points.shape)
        gradient[:, self._axes] = slopes
        for axis in self._pressures:
            gradient[:, axis] /= -points[:, axis]
        if self.amount in self.axes:
            axis = self.axes[-1]
            gradient[:, axis] *= self.design.holds(points)[:, axis]
        return gradient

    def amounts(self, points: np.ndarray) -> np.ndarray:
        """The size of each point, which is 1 where no parameter is one."""
        return np.ones(points.shape[:-1]) if self.amount is None else points[..., self.amount]

    @property
    def most_amount(self) -> float:
        amounts = self.amounts(self.design.points)
        return float(amounts.max() * (1 if np.ptp(amounts) else _BEYOND_ONE_AMOUNT))

    @cached_property
    def two_valued(self) -> list[str]:
        """The parameters with only two values, between which no run can show a curve."""
        pairs = zip(self.axes, self.without_size(self.places.points).T, strict=False)
        return [self.names[axis] for axis, values in pairs if len(set(values)) < 3]

    def without_size(self, coordinates: np.ndarray) -> np.ndarray:
        return coordinates[..., : len(self.axes) - self.places.has_amount]

    def surrounds(self, point: np.ndarray) -> bool:
        """Whether runs lie on all sides of it, whatever their amounts."""
        place = self.without_size(self.coordinates(point))
        return not place.size or Design(self.without_size(self.places.points)).surrounds(place)

    def label(self, point: np.ndarray) -> str:
        return ", ".join(f"{name}={v:.10g}" for name, v in zip(self.names, point, strict=True))

    def points(self, given: Any, extrapolate: bool) -> np.ndarray:
        """One point, or points by parameters, from an array or from values by name."""
        if isinstance(given, Mapping | pd.DataFrame | pd.Series):
            given = self._in_order(given)
        points = _numbers(given, "A design")
        count = len(self.names)
        if count == 1 and points.ndim < 2 and points.shape != (1,):
            points = points[..., None]
        if points.ndim > 2 or points.shape[-1:] != (count,):
            raise OzonekitError(
                f"A design holds {', '.join(self.names)}, in that order, and a batch has a row "
                f"for each design. The values given have the shape {points.shape}."
            )
        low, high = self._possible_range if extrapolate else self._allowed_range
        allowed = (points >= low) & (points <= high)
        if not allowed.all():
            raise self._outside(points[~allowed][0], int(np.argwhere(~allowed)[0, -1]))
        return points

    @cached_property
    def _axes(self) -> np.ndarray:
        return np.array(self.axes)

    @cached_property
    def _pressures(self) -> list[int]:
        return np.flatnonzero(self.logged).tolist()

    @cached_property
    def _possible_range(self) -> tuple[np.ndarray, np.ndarray]:
        limits = np.finfo(float)
        low = np.where(self.logged, limits.tiny, limits.min)
        if self.amount is not None:
            low[self.amount] = 0
        return low, np.full(len(low), limits.max)

    @cached_property
    def _allowed_range(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.design.low.copy(), self.design.high.copy()
        if self.amount is not None:
            low[self.amount], high[self.amount] = 0, self.most_amount
        slack = _SLACK * (high - low)
        return np.maximum(low - slack, self._possible_range[0]), high + slack

    def _in_order(self, given: Any) -> np.ndarray:
        if (heading := f"amount ({self.amount_units})") in given:
            given = {"amount" if name == heading else name: own for name, own in given.items()}
        if set(given.keys()) != set(self.names):
            raise OzonekitError(
                f"Give a value for each of {', '.join(self.names)}, and for nothing else. "
                f"Given: {', '.join(map(str, given.keys())) or 'none'}."
            )
        columns = [_numbers(given[name], repr(name)) for name in self.names]
        if len({column.shape for column in columns} - {()}) > 1:
            raise OzonekitError("Give each parameter one value, or as many as the others have.")
        return np.stack(np.broadcast_arrays(*columns), axis=-1)

    def _outside(self, value: float, index: int) -> OzonekitError:
        name, low, high = self.names[index], self.design.low[index], self.design.high[index]
        if not np.isfinite(value):
            return OzonekitError(f"{name} is {value}. Give a number from {low:g} to {high:g}.")
        if value < self._possible_range[0][index]:
            least = "of zero or more" if index == self.amount else "above zero"
            return OzonekitError(f"{name} is {value:g}. Give a value {least}.")
        if index == self.amount:
            low, high = 0, self.most_amount
        return OzonekitError(
            f"{name}={value:g} is outside the runs' range, {low:g} to {high:g}. Stay within it, "
            "or accept an untested answer with extrapolate=True."
        )

    def _check_design(self) -> None:
        points = self.design.points
        for axis in self.axes:
            if not np.ptp(points[:, axis]):
                raise OzonekitError(
                    f"{self.names[axis]!r} is {points[0, axis]:g} in every run, so its effect is "
                    "unknown. Leave it out."
                )
        repeats = np.argwhere(np.triu(self.design.steps_to(points[:, None]) < _SLACK, 1))
        if repeats.size:
            first, second = repeats[0]
            raise OzonekitError(
                f"Runs {first + 1} and {second + 1} both have {self.label(points[first])}. "
                "Average them, or add the parameter in which they differ."
            )
        if not self.places.tells_parameters_apart():
            raise OzonekitError(
                f"These runs cannot tell the effects of {' and '.join(self.names)} apart, since "
                "the values change together. Drop a parameter, or add a run that changes one alone."
            )


def is_amount(name: str) -> bool:
    """With any unit, as in 'amount (Tg)'."""
    return name.startswith("amount") and key_of(name) == "amount"


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise OzonekitError(f"{what} must be given as numbers: {error}.") from error


def _check_column(name: str, values: np.ndarray, runs: int) -> None:
    if name == "extrapolate":
        raise OzonekitError("'extrapolate' is an option, and cannot name a parameter. Rename it.")
    if values.shape != (runs,):
        raise OzonekitError(
            f"There are {runs} runs, but {name!r} has {values.size} values. "
            "Give a list with one for each run, in the runs' order."
        )
    if not np.isfinite(values).all():
        run = int(np.argmin(np.isfinite(values)))
        raise OzonekitError(f"{name!r} is {values[run]} for run {run + 1}. Give it a number.")
