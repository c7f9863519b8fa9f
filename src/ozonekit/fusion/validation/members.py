"""Each model's scores against the observations, with no fit."""

import warnings

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import Clock, calendar_of
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.evaluation.point_scores import point_scores
from ozonekit.fusion.inputs.columns import coordinates, distinct_dates, numbers, require_columns
from ozonekit.fusion.inputs.encoding import Names, check_member_units, labelled_inputs, usable_rows
from ozonekit.fusion.inputs.neighbours import Stations
from ozonekit.fusion.inputs.screening import ScreenedValues, find_gross
from ozonekit.fusion.inputs.tables import Table


def compare(table: Table, members: Names = None, *, screen: bool = True) -> pd.DataFrame:
    """Score each model against the observations, as it is. Nothing is fitted.

    Parameters
    ----------
    table : DataFrame
        Has `lat`, `lon`, `time`, `observed` and the members.
    members : str or list of str, optional
        The models' columns. A table from `collocate` needs none.
    screen : bool
        Whether gross values are left out.

    Returns
    -------
    DataFrame
        For each member, best first, over the `rows` that it has: `rmse`, `bias`, `nmb`, `r2`,
        `correlation`, `slope`, `intercept`, `centred_rmse`, and `sd_ratio`, its standard deviation
        over the observations'. `plot.taylor` draws it.

    Examples
    --------
    >>> import numpy as np, pandas as pd, ozonekit as ok
    >>> lat = np.arange(30.0, 60)
    >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
    >>> ok.compare(table, "ctm")["bias"].to_dict()
    {'ctm': -4.0}
    """
    labelled, names, _ = labelled_inputs(table, members, None)
    if not names:
        raise OzonekitError("There is no model to score. Give models=, or name members=.")
    require_columns(labelled.rows, ["lat", "lon", "time", "observed", *names])
    rows = labelled.rows[usable_rows(labelled.rows, names)[0]]
    values = [numbers(rows, ["observed"]), numbers(rows, names)]
    if screen:
        when, dates = distinct_dates(rows["time"])
        clock = Clock(calendar_of(dates), "2000-01-01")
        days = clock.days(dates)[when]
        stations = Stations.of(*coordinates(rows), days)
        gross = find_gross(stations, values[0][:, 0], values[1], np.empty((len(rows), 0)))[:2]
        if found := ScreenedValues.of(rows, days, ["observed", *names], values, gross):
            message = f"{found.in_words(clock)}. If they are real, score with screen=False."
            warnings.warn(message, OzonekitWarning, stacklevel=2)
        values = [np.where(bad, np.nan, own) for own, bad in zip(values, gross, strict=True)]
    observed, modelled = values[0][:, 0], values[1]
    check_member_units(names, modelled, observed)
    scores = member_scores(observed, modelled, names)
    scores.attrs["units"] = labelled.labels.units
    return scores


def member_scores(observed: np.ndarray, members: np.ndarray, names: list[str]) -> pd.DataFrame:
    """`compare`, for (row, member) values."""
    parts = []
    for name, values in zip(names, members.T, strict=True):
        pairs = pd.DataFrame({"observed": observed, "mean": values, "all": 0}).dropna()
        own = point_scores(pairs, ["all"]).drop(columns="all")
        spread = pairs["observed"].std() or np.nan
        own["centred_rmse"] = (pairs["mean"] - pairs["observed"]).std(ddof=0)
        parts.append(own.assign(sd_ratio=pairs["mean"].std() / spread, member=name))
    scores = pd.concat(parts).set_index("member").reindex(pd.Index(names, name="member"))
    return scores.fillna({"rows": 0}).astype({"rows": int}).sort_values("rmse")
