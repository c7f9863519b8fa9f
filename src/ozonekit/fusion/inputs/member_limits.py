"""Gross values among members that have no observation to be judged by."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ozonekit.atmosphere.ranges import extremes
from ozonekit.checks import some_of
from ozonekit.errors import OzonekitWarning
from ozonekit.fusion.inputs.screening import is_fill_beyond
from ozonekit.io.tables.cells import without_fills

_LEAST_FACTOR, _MOST_FACTOR = 10, 100  # times the largest fitted size
_USUAL_OZONE_PPB, _USUAL_OF_ANY = 100, 1000  # sizes, which a gross value lies far beyond


@dataclass(frozen=True)
class MemberLimits:
    """A member's fitted range, and its median if it is an amount such as a concentration."""

    least: float
    greatest: float
    median: float | None = None

    @property
    def largest(self) -> float:
        """The size that no real value reaches. A skewed amount, such as smoke, runs further."""
        size = max(abs(self.least), abs(self.greatest)) or np.inf
        skew = size / self.median if self.median else np.inf
        return size * float(np.clip(skew**2, _LEAST_FACTOR, _MOST_FACTOR))

    def is_gross(self, values: np.ndarray) -> np.ndarray:
        """If most values are that large they are in another unit, which the fit refuses."""
        width = self.greatest - self.least
        if not (beyond := (values < self.least - width) | (values > self.greatest + width)).any():
            return beyond
        fill = is_fill_beyond(values, self.least, self.greatest)
        huge = (np.abs(values) > self.largest) & ~fill
        if huge.any() and 2 * huge.sum() <= np.sum(~np.isnan(values) & ~fill):
            return fill | huge
        return fill


@dataclass(frozen=True)
class ScreenBeforeMeans:
    """Blanks a member's impossible values, which a mean or an MDA8 would make plausible.

    It does not depend on a fit, so that collocation and every later map agree.
    """

    factor: float  # from the field's unit to the fusion's
    is_ozone: bool  # and so in ppb
    examples: list[float] = field(default_factory=list)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        usual = _USUAL_OZONE_PPB if self.is_ozone else _USUAL_OF_ANY
        if not values.size or np.abs(extremes(values)).max() * max(self.factor, 1) < 3 * usual:
            return values
        values = without_fills(values)
        gross = is_fill_beyond(values, -usual, usual)
        if self.is_ozone:
            gross |= MemberLimits(0, usual, usual / 2).is_gross(values * self.factor)
        if gross.any() and not self.examples:
            self.examples.append(float(values[gross][0]))
        return np.where(gross, np.nan, values)


def warn_of_gross(examples: Mapping[str, float]) -> None:
    """`examples` has one gross value of each member that had any."""
    if examples:
        named = some_of([f"{value:g} in {name}" for name, value in examples.items()])
        warnings.warn(
            f"Set aside gross values of the members, such as {named}. Where that leaves a gap, "
            "other members stand in, and without any there is no prediction.",
            OzonekitWarning,
            stacklevel=4,
        )
