"""How the response per unit changes with the amount emitted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import boxcox

from ozonekit.numerics.morphing.design import Design

_BENDS = np.linspace(0, 1, 11)
# From the change in the logarithm between two amounts to the bend. A slight curvature is smooth
# through zero, and a strong one is more like a power law.
_BEND_OF_TWO = (0.2, 1), (1, 0)
_REACH = 0.1, 2  # times the least and the largest amount: the factor is held beyond
_CLEAR = 4  # standard errors
_DOUBT = 0.04  # in the factor, for each e-fold from the nearest amount that was run


@dataclass(frozen=True)
class Curvature:
    """The logarithm of the response per unit is a line in a Box-Cox transform of the amount.

    A `bend` of 0 gives a power law, and 1 a response that starts as a parabola.
    """

    amounts: np.ndarray
    slope: float = 0.0
    bend: float = 1.0

    @classmethod
    def fit(cls, amounts: np.ndarray, places: np.ndarray, fields: np.ndarray) -> "Curvature":
        """From each run's amount, other coordinates, and field as a vector."""
        plain = cls(np.unique(amounts))
        if len(plain.amounts) == 1 or not fields.any(axis=1).all():
            return plain
        fields = fields / amounts[:, None]
        sizes = np.linalg.norm(fields, axis=1)
        together = (places[:, None] == places).all(axis=2)
        largest = (together * amounts).argmax(axis=1)
        if is_direct := (largest != np.arange(len(amounts))).any():
            # Weather adds to a small run's norm, but not to its projection on a large one.
            along = np.vecdot(fields, fields[largest]) / sizes[largest]
            sizes = np.where(along > 0, along, sizes)
            contrasts = together / together.sum(axis=1) - np.eye(len(amounts))
            levels = len(np.unique(amounts[together.sum(axis=1) > 1]))
        else:
            contrasts, levels = _surprises(Design(places)), len(plain.amounts)
        seen = contrasts @ np.log(sizes)

        def fitted(bend: float) -> tuple[float, "Curvature"]:
            term = contrasts @ boxcox(amounts / amounts.max(), bend)
            slope = term @ seen / (term @ term + 1e-12)
            return float(np.sum((seen - slope * term) ** 2)), cls(plain.amounts, slope, bend)

        bends = _BENDS if levels > 2 else [np.interp(np.ptp(seen), *_BEND_OF_TWO)]
        missed, best = min((fitted(float(bend)) for bend in bends), key=lambda pair: pair[0])
        spare = len(amounts) - places.shape[1] - 3
        is_clear = spare > 0 and (seen @ seen - missed) * spare > _CLEAR**2 * missed
        return best if is_direct or is_clear else plain

    def factor(self, amounts: ArrayLike) -> np.ndarray:
        """The response per unit, relative to that at the largest amount that was run."""
        return np.exp(self.slope * boxcox(self._shares(amounts), self.bend))

    def growth(self, amounts: np.ndarray) -> np.ndarray:
        """The derivative of the factor's logarithm."""
        shares, largest = self._shares(amounts), self.amounts[-1]
        return (shares == amounts / largest) * self.slope * shares ** (self.bend - 1) / largest

    def doubt(self, amounts: ArrayLike) -> np.ndarray:
        """The factor's relative sd."""
        least = _REACH[0] * self.amounts[0]
        ratios = np.divide.outer(np.maximum(amounts, least), self.amounts)
        return _DOUBT * np.abs(np.log(ratios)).min(axis=-1)

    def _shares(self, amounts: ArrayLike) -> np.ndarray:
        least = _REACH[0] * self.amounts[0] / self.amounts[-1]
        return np.minimum(np.maximum(np.divide(amounts, self.amounts[-1]), least), _REACH[1])


def _surprises(design: Design) -> np.ndarray:
    """From a value at each run to its departure from what the others interpolate."""
    rows = np.zeros((len(design), len(design)))
    for run, point in enumerate(design.points):
        others = np.delete(np.arange(len(design)), run).tolist()
        if (rest := design.only(others)).tells_parameters_apart():
            rows[run, run], rows[run, others] = 1, -rest.linear_weights(point)
    return rows
