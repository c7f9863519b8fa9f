"""A table's columns as checked arrays, and as members or predictors where the user does not say."""

import difflib
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import TimeIndex, as_dates
from ozonekit.checks import some_of
from ozonekit.errors import OzonekitError
from ozonekit.io.tables.cells import is_fill
from ozonekit.io.tables.labelled import LabelledTable
from ozonekit.numerics.space.sphere import wrap_longitude

_log = logging.getLogger(__name__)
Roles = Callable[[pd.DataFrame], tuple[list[str], list[str]]]
_STANDARD = ("site", "lat", "lon", "time", "observed", "utc_offset")
_BOOKKEEPING = re.compile(
    r"fold|_in_file$|^unnamed|^(index|row)$|(^|[\W_])(id|split|cv|holdout)([\W_\d]|$)", re.I
)
_SAME_SIZE = 3.0  # as a factor between spreads, and in sd between medians
_DECILES, _DECILES_IN_SD = (0.1, 0.5, 0.9), 2.56
_LEAST_CORRELATION = 0.3
_COPY_CORRELATION, _FEWEST_TO_TELL = 0.9999, 10


def column_names(names: str | Iterable[str] | None) -> list[str]:
    """One name, several or none, as a list without repeats."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(dict.fromkeys(names if several else [names]))  # type: ignore[list-item]


def require_columns(table: pd.DataFrame, names: Sequence[str], remedy: str = "") -> None:
    """Refuse a table that does not have each of `names` once."""
    repeated = set(table.columns[table.columns.duplicated()])
    for name in names:
        if not isinstance(name, str):
            raise OzonekitError(f"Column names must be text, not {name!r}. Rename the column.")
        if name in repeated:
            raise OzonekitError(f"The table has two columns named {name!r}. Rename or drop one.")
        if name not in table.columns:
            present = [str(column) for column in table.columns]
            close = difflib.get_close_matches(name, [one for one in present if one not in names])
            hint = f"Did you mean {', '.join(close)}?" if close else "Add it, or correct the name."
            shown = some_of(present, 12)
            raise OzonekitError(f"The table has no column {name!r}; it has {shown}. {hint}{remedy}")


def numbers(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """(row, name) floats, with NaN for all that is missing, infinite or a fill value."""
    values = np.empty((len(table), len(names)), order="F")
    for number, name in enumerate(names):
        try:
            values[:, number] = table[name].to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise OzonekitError(
                f"Column {name!r} must hold numbers ({error}). Convert it, or, for "
                "categories, give one column of 0 and 1 for each (pandas.get_dummies)."
            ) from error
        values[is_fill(values[:, number]), number] = np.nan
    return values


def coordinates(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Latitude, and longitude in [-180, 180)."""
    lat, lon = numbers(table, ["lat", "lon"]).T
    for name, values, limit in (("lat", lat, 90), ("lon", lon, 360)):
        outside = np.abs(values) > limit
        if outside.any():
            raise OzonekitError(
                f"Column {name!r} holds {values[outside][0]:g}; expected degrees from -{limit} to "
                f"{limit}. Check that lat and lon are not swapped, projected or fill values."
            )
    return lat, wrap_longitude(lon)


def distinct_dates(times: pd.Series) -> tuple[np.ndarray, TimeIndex]:
    """Each parsed time's number among the distinct dates (-1 for none), and those dates."""
    codes, distinct = pd.factorize(times)
    return codes, as_dates(distinct) if len(distinct) else pd.DatetimeIndex([])


def column_roles(
    labelled: LabelledTable,
    members: Sequence[str] = (),
    predictors: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> tuple[list[str], list[str]]:
    """The members and the predictors. A list that is given is complete; the other takes the rest.

    Columns of folds and identifiers are never taken. With neither list, a table that `collocate`
    made keeps its roles, and in any other a member is a column that looks like the observations.
    """
    table, labels = labelled.rows, labelled.labels
    require_columns(table, [*members, *predictors, *ignore])
    named = {*_STANDARD, *members, *predictors, *ignore}
    if not (members or predictors) and labels.collocated:
        members, predictors = (
            [name for name in role if name in table and name not in ignore]
            for role in (labels.members, labels.predictors)
        )
        return members, predictors
    if members and predictors:
        return list(members), list(predictors)
    others = [name for name in table if name not in named]
    numeric = table[others].select_dtypes(["number", "bool"])
    free = [name for name in numeric if not _BOOKKEEPING.search(name)]
    if passed := [name for name in others if name not in free]:
        _log.info("Not used, as text, folds or identifiers: %s.", ", ".join(passed))
    found = _by_likeness(free, predictors, table)  # which refuses a copy of the observations
    return (list(members), free) if members else found


def chosen_again(members: list[str], predictors: list[str], named: Sequence[str]) -> Roles:
    """The choice of members among the columns not `named` as predictors, for other rows."""
    free = [name for name in (*members, *predictors) if name not in named]
    return partial(_by_likeness, free, named)


def _by_likeness(
    free: Sequence[str], predictors: Sequence[str], table: pd.DataFrame
) -> tuple[list[str], list[str]]:
    """The `free` columns that look like the observations, and the predictors or else the rest."""
    observed = numbers(table, ["observed"])[:, 0]
    alike = [name for name in free if _estimates(name, numbers(table, [name])[:, 0], observed)]
    return alike, list(predictors) or [name for name in free if name not in alike]


def _estimates(name: str, values: np.ndarray, observed: np.ndarray) -> bool:
    """Whether `values` could be a model's estimate of `observed`, in the same units."""
    both = ~np.isnan(values + observed)
    values, observed = values[both], observed[both]
    if len(values) < 3 or not values.std() or not observed.std():
        return False
    correlation = np.corrcoef(values, observed)[0, 1]
    if abs(correlation) > _COPY_CORRELATION and len(values) >= _FEWEST_TO_TELL:
        raise OzonekitError(
            f"Column {name!r} is a copy of the observations, perhaps in another unit, and would "
            "give the answer away. Leave it out with ignore= or, if it is an input, name it."
        )
    # Ranks and quantiles, since gross values are set aside only later.
    (low, middle, high), (least, usual, most) = np.quantile([values, observed], _DECILES, axis=1).T
    spread, expected = high - low or values.std(), most - least or observed.std()
    return bool(
        abs(middle - usual) < _SAME_SIZE * expected / _DECILES_IN_SD
        and 1 / _SAME_SIZE < spread / expected < _SAME_SIZE
        and pd.DataFrame(np.c_[values, observed]).rank().corr().iloc[0, 1] > _LEAST_CORRELATION
    )
