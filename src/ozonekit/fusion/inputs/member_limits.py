"""Gross values among new members, which have no observation to be judged by, only the fit."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ozonekit.checks import some_of
from ozonekit.errors import OzonekitWarning
from ozonekit.fusion.inputs.screening import is_fill_beyond

_LEAST_FACTOR, _MOST_FACTOR = 10, 100  # times the largest fitted size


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


def warn_of_gross(examples: Mapping[str, float]) -> None:
    """`examples` has one gross value of each member that had any."""
    if examples:
        named = some_of([f"{value:g} in {name}" for name, value in examples.items()])
        warnings.warn(
            f"Set aside members' values that are out of all proportion to the fitted ones, such "
            f"as {named}. Other members stand in for them, and without any there is no prediction.",
            OzonekitWarning,
            stacklevel=4,
        )
