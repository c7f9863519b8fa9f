"""`cohort`: each person's mean over their own window."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from ozonekit.checks import check_level, check_whole_number
from ozonekit.errors import OzonekitWarning
from ozonekit.exposure.cohorts.people import Stays, hours_of, read_people
from ozonekit.exposure.cohorts.windows import cells_at, variances, window_sums
from ozonekit.exposure.fused_map import FusedMap, open_fused_map
from ozonekit.exposure.periods import COMPLETE
from ozonekit.fusion.inputs.quantities import describe_quantity
from ozonekit.fusion.model import Fused
from ozonekit.io.paths import PathLike
from ozonekit.io.tables.headings import LAT, LON, find_column
from ozonekit.io.tables.own_columns import beside

# The first that applies is a person's outcome. Only the last two have a mean.
_OUTCOMES = {
    "no dates": "lack a start or an end",
    "no address": "lack a lat or a lon",
    "off the map": "have an address off the map",
    "outside the period": "have a window that reaches outside the map's period",
    "no values": "live where or when the map has no values",
    "nearly whole": f"lack under {100 * (1 - COMPLETE):.0f} % of their window",
    "whole": "",
}


def cohort(
    source: PathLike | xr.Dataset,
    people: pd.DataFrame | PathLike,
    *,
    person: str | None = None,
    lag: int = 0,
    level: float = 0.9,
    details: bool = False,
    model: Fused | PathLike | None = None,
) -> pd.DataFrame:
    """Each person's mean of a fused map over their own window, with an interval.

    Parameters
    ----------
    source : path or xarray.Dataset
        A folder that `ozonekit fuse` wrote, or a map with `mean` and `sd`.
    people : DataFrame or path
        Has `lat`, `lon`, `start` and `end`. A window includes the whole of its last day.
    person : str, optional
        For changes of address: the column that says whose each row is. Each of a person's rows
        then gets their mean over all of them. By default each row stands alone.
    lag : int
        Move each window back by so many days. Changes of address keep their dates.
    level : float
        The probability that each interval holds.
    details : bool
        Add `covered` and `extrapolated`, as shares of the window, and the person's `outcome`.
    model : Fused or path, optional
        The model that made the map; by default model.nc beside it.

    Returns
    -------
    DataFrame
        The people's own rows and columns, then `mean`, `sd`, `lower` and `upper`. These are NaN
        where the map holds under 95 % of a window. `attrs["outcomes"]` counts people by outcome.

    Examples
    --------
    >>> import pandas as pd, xarray as xr, ozonekit as ok
    >>> from ozonekit.synthetic.world import World
    >>> world = World("tiny")
    >>> fused = ok.fuse(world.table(), world.members, method="mean")
    >>> mean = xr.DataArray(40.0).expand_dims(time=world.times, lat=[-45, 45], lon=[-90, 90])
    >>> first, last = world.times[[1, 5]]
    >>> people = pd.DataFrame(dict(pid=["007"], lat=52, lon=0.1, start=first, end=last))
    >>> result = ok.cohort(xr.Dataset({"mean": mean, "sd": mean / 10}), people, model=fused)
    >>> result[["pid", "mean"]].round().values.tolist()
    [['007', 40.0]]
    """
    check_level(level)
    check_whole_number("lag", lag, 0)
    table = people if isinstance(people, pd.DataFrame) else read_people(people)
    with open_fused_map(source, model) as fused_map:
        stays = Stays.of(table, person, fused_map.step)
        stays.warn_of_breaks()
        found = _by_person(fused_map, stays.lagged(lag), level)
        counts = {str(name): int(n) for name, n in found["outcome"].value_counts().items() if n}
        _warn(counts, fused_map)
        record = {
            "quantity": describe_quantity(fused_map.quantity, fused_map.step),
            "units": fused_map.units,
            "outcomes": counts,
            "inputs": [str(file) for file in fused_map.files],
        }
    if table is not people:
        places = {find_column(table, *LAT): stays.lat, find_column(table, *LON): stays.lon}
        table = table.assign(**{str(name): values for name, values in places.items()})
    result = beside(table, (found if details else found.loc[:, :"upper"]).iloc[stays.person])
    result.attrs = record
    return result


def _by_person(fused_map: FusedMap, stays: Stays, level: float) -> pd.DataFrame:
    cells, length = cells_at(fused_map, stays.lat, stays.lon), stays.end - stays.start
    sums = window_sums(fused_map, stays, cells)
    held, total, _, flagged, _ = map(stays.total, sums)
    covered = (held / np.maximum(stays.total(length), 1e-9)).round(9)
    has_mean = covered >= COMPLETE
    held = np.where(has_mean, held, np.nan)
    mean, sd = total / held, np.sqrt(variances(fused_map, stays, cells, sums)) / held
    half_width = ndtri((1 + level) / 2) * sd
    floor = np.where(fused_map.fused.non_negative & (mean >= 0), 0, -np.inf)
    starts = fused_map.starts
    first, last = hours_of(starts[0]), hours_of(fused_map.step.ends(starts)[-1])
    outside = (stays.start < first) | (stays.end > last)
    faults = np.isnan(length), np.isnan(stays.lat + stays.lon), cells < 0, outside
    reasons = [~has_mean & (stays.total(fault & (length != 0)) > 0) for fault in faults]
    outcome = np.argmax([*reasons, ~has_mean, covered < 1, has_mean], axis=0)
    columns = {
        "mean": mean,
        "sd": sd,
        "lower": np.maximum(mean - half_width, floor),
        "upper": mean + half_width,
        "covered": covered,
        "extrapolated": flagged / held if "extrapolated" in fused_map.fields else np.nan,
        "outcome": pd.Categorical.from_codes(outcome, list(_OUTCOMES)),
    }
    return pd.DataFrame(columns)


def _warn(counts: dict[str, int], fused_map: FusedMap) -> None:
    last = fused_map.step.ends(fused_map.starts)[-1] - np.timedelta64(1, "s")
    period = f" ({str(fused_map.starts[0])[:10]} to {str(last)[:10]})"
    for name in (name for name in _OUTCOMES if name in counts and name != "whole"):
        result = "the mean of the rest" if name == "nearly whole" else "no mean"
        warnings.warn(
            f"{counts[name]:,} of {sum(counts.values()):,} people {_OUTCOMES[name]}"
            f"{period * (name == 'outside the period')}, and get {result}. To see who, give "
            "details=True.",
            OzonekitWarning,
            stacklevel=3,
        )
