"""A what-if with a known answer: a synthetic fleet grows, and then stays or is banned."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.columns import column as ozone_column
from ozonekit.synthetic.stratosphere.emissions import FIRST_DAY
from ozonekit.synthetic.stratosphere.simulation import stratosphere_response

LATITUDES = 16
FULL_FLEET = 8.0  # Tg of fuel a year
_YEARS_AFTER = 5


def fuel_paths(years: int) -> pd.DataFrame:
    """The fuel of each year, from the one before the first flight, for `years` of growth."""
    flown = np.arange(years + _YEARS_AFTER + 1)
    stays = FULL_FLEET * np.minimum(flown / years, 1)
    index = pd.Index(FIRST_DAY.year - 1 + flown, name="year")
    return pd.DataFrame({"banned": stays * (flown <= years), "stays": stays}, index)


@dataclass(frozen=True)
class Ban:
    """Monthly columns in DU, along `fleet` and `time`, from the first flight on."""

    first: int  # the years after those fitted
    last: int
    method: str
    truth: xr.DataArray
    predicted: xr.DataArray

    @classmethod
    def of(cls, column: Callable[..., xr.DataArray], method: str, years: int, seed: int) -> "Ban":
        """`column(times, fuel)` is the prediction of a `method` that saw only the growth."""
        truth, paths = _true_columns(years, seed), fuel_paths(years)
        predicted = [column(truth["time"], path.rename("fuel")) for _, path in paths.items()]
        both = truth, truth.copy(data=predicted)
        monthly = (one.resample(time="MS").mean(keep_attrs=True) for one in both)
        return cls(FIRST_DAY.year + years, int(paths.index[-1]), method, *monthly)

    def scores(self) -> pd.DataFrame:
        """Errors after the fitted years, beside those of the fitted years' monthly climatology."""
        later = {"time": slice(str(self.first), None)}
        truth, fitted = self.truth.sel(later), self.truth.sel(time=slice(str(self.first - 1)))
        usual = fitted.groupby("time.month").mean().sel(month=truth["time"].dt.month)
        rows = []
        for fleet in truth["fleet"].values.tolist():
            for method, found in ((self.method, self.predicted.sel(later)), ("climatology", usual)):
                own, known = found.sel(fleet=fleet), truth.sel(fleet=fleet)
                rows.append({
                    "fleet": fleet,
                    "method": method,
                    "rmse": float(np.sqrt(((own - known) ** 2).mean())),
                    f"mean_{self.last}": float(own[-12:].mean()),
                    f"truth_{self.last}": float(known[-12:].mean()),
                })  # fmt: skip
        return pd.DataFrame(rows)


@lru_cache(1)
def _true_columns(years: int, seed: int) -> xr.DataArray:
    """Daily. A longer run begins with a shorter one's weather, so these carry on from the files."""
    paths = fuel_paths(years)
    days = (FIRST_DAY + pd.DateOffset(years=years + _YEARS_AFTER) - FIRST_DAY).days
    runs = (
        stratosphere_response(days, seed, amount=path, latitudes=LATITUDES, spin_up_days=0)
        for _, path in paths.items()
    )
    return xr.concat([ozone_column(run) for run in runs], pd.Index(paths.columns, name="fleet"))
