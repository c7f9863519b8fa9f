"""The aircraft of the synthetic stratosphere: where they fly, and how much in each year."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ozonekit.atmosphere.units import AIR_KG_PER_MOL
from ozonekit.errors import OzonekitError
from ozonekit.synthetic.stratosphere.circulation import YEAR_DAYS
from ozonekit.synthetic.stratosphere.grid import RingGrid

FIRST_DAY = pd.Timestamp("2014-01-01")
Amount: TypeAlias = float | Mapping[int, float] | pd.Series

# A kg of fuel gives 14 g of NO2, counted here as the kg of air that holds as many moles.
_AIR_PER_FUEL = 0.014 / 0.0460055 * AIR_KG_PER_MOL
_RANGES = {
    "altitude": (0, 50, "km"),
    "latitude": (-90, 90, "degrees"),
    "amount": (0, 1000, "Tg"),
    "year": (1900, 3000, "as the year"),
}


@dataclass(frozen=True)
class Emissions:
    """Sources that burn `amount` Tg of fuel a year around an altitude (km) and a latitude.

    The sources of one year are the whole fleet, until the next year listed.
    """

    altitude: np.ndarray
    latitude: np.ndarray
    amount: np.ndarray
    year: np.ndarray

    @classmethod
    def of(
        cls, altitude: float, latitude: float, amount: Amount, inventory: pd.DataFrame | None = None
    ) -> "Emissions":
        if inventory is None:
            varies = isinstance(amount, Mapping | pd.Series)
            yearly = pd.Series(amount if varies else {FIRST_DAY.year: amount})
            inventory = pd.DataFrame(
                {"altitude": altitude, "latitude": latitude, "amount": yearly, "year": yearly.index}
            )
        table = {"year": np.full(len(inventory), FIRST_DAY.year), **inventory}
        columns = {}
        for name, (low, high, unit) in _RANGES.items():
            if name not in table:
                raise OzonekitError(
                    f"The inventory has no {name}. Give altitude, latitude and amount."
                )
            given = np.asarray(table[name])
            values = columns[name] = pd.to_numeric(given, errors="coerce").astype(float)
            if (wrong := given[~((low <= values) & (values <= high))]).size:
                raise OzonekitError(f"{name} is {wrong[0]}. Give {low} to {high} {unit}.")
        return cls(**columns)

    def daily_nitrogen(self, rings: RingGrid, days: int) -> Iterator[np.ndarray]:
        """The mole fraction that each day's flying adds to each ring."""
        heights = np.diff(ndtr((rings.z_edges.T - self.altitude[:, None]) / 0.8))
        rows = np.diff(ndtr((rings.lat_edges - self.latitude[:, None]) / 5))
        fuel = self.amount * 1e9 / YEAR_DAYS / heights.sum(axis=1) / rows.sum(axis=1)
        years = np.unique(self.year)
        added = [np.zeros_like(rings.air)] + [
            (heights.T * fuel * (self.year == year)) @ rows * _AIR_PER_FUEL / rings.air
            for year in years
        ]
        calendar = (FIRST_DAY.to_datetime64().astype("M8[D]") + np.arange(days)).astype("M8[Y]")
        return (added[i] for i in np.searchsorted(years, calendar.astype(int) + 1970, "right"))
