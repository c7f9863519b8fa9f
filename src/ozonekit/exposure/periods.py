"""The years, seasons, months or days over which a map's steps are averaged."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.steps import DAY, MONTH, Step
from ozonekit.checks import check_choice
from ozonekit.errors import OzonekitError
from ozonekit.evaluation.groups import seasons

_log = logging.getLogger(__name__)

GROUPINGS = ("year", "season", "month", "day", "all")
COMPLETE = 0.95  # of a period's time: a model's calendar may lack some days, but not a month
_SPAN = {"start": "min", "end": "max"}


@dataclass(frozen=True)
class Periods:
    table: pd.DataFrame  # year, period, start and end (the first day after it)
    weights: np.ndarray  # (period, step) with sum one, over every step from the first to the last
    steps: np.ndarray  # the column of `weights` for each of the map's steps
    whole: bool = True  # or else the map holds only parts of them

    @classmethod
    def of(
        cls,
        starts: np.ndarray,
        step: Step,
        by: str,
        months: Sequence[int] | None,
        otherwise: str = "all",
        keep_parts: bool = False,
    ) -> Self:
        """The whole periods among steps that begin at `starts`, or with `keep_parts` every one.

        Without a whole one, `otherwise` says whether to take "all" the record, or the "parts".
        """
        _check(by, months, step)
        first, last = starts[[0, -1]].astype("datetime64[Y]")
        every = step.between(first - 1, last + 2)
        dates, held = pd.DatetimeIndex(every), np.isin(every, starts)
        frame = pd.DataFrame({"start": every, "end": step.ends(every), "all": step.lengths(every)})
        frame = frame.assign(held=frame["all"] * held, **_labels(dates, by, months))
        frame = frame[dates.month.isin(months or range(1, 13)) & (held | (by != "all"))]
        groups = frame.groupby(["year", "period"], sort=False)
        table = groups.agg(_SPAN | {"all": "sum", "held": "sum"})
        whole = (table["held"] >= COMPLETE * table["all"]).to_numpy()
        if not table["held"].any():
            raise OzonekitError(f"The map has no values in the months {months}. Choose others.")
        if in_parts := keep_parts or (not whole.any() and otherwise == "parts"):
            whole = (table["held"] > 0).to_numpy()
            table[["start", "end"]] = (
                frame[frame["held"] > 0].groupby(["year", "period"]).agg(_SPAN)
            )
        if not whole.any():
            _log.info("The map holds no whole %s, so the means are over all of it.", by)
            return cls.of(starts, step, "all", months)
        if partial := [
            f"{period} {year}" for year, period in table.index[~whole & (table["held"] > 0)]
        ]:
            _log.info("Left out as incomplete: %s.", ", ".join(partial[:12]))
        span = np.flatnonzero(held)
        weights = np.zeros((len(table), len(every)))
        weights[groups.ngroup(), frame.index] = frame["held"]
        weights = weights[whole, span[0] : span[-1] + 1]
        table = table[whole].reset_index()[["year", "period", "start", "end"]]
        if by == "all":
            table["year"] = (table["start"] + (table["end"] - table["start"]) / 2).dt.year
        if in_parts:  # named by their dates, so that a trend compares only like with like
            last = table["end"] - pd.Timedelta(seconds=1)
            table["period"] = table["start"].dt.strftime("%d %b to ") + last.dt.strftime("%d %b")
        weights /= weights.sum(axis=1, keepdims=True)
        return cls(table, weights, span - span[0], not in_parts)

    def each_step(self, starts: np.ndarray, step: Step) -> "Periods":
        """A period for each step in these, where the map's own begin at `starts`."""
        used = np.flatnonzero(self.weights.any(axis=0))
        weights = np.zeros((len(used), self.weights.shape[1]), dtype=np.float32)
        weights[np.arange(len(used)), used] = 1
        begun = starts[np.searchsorted(self.steps, used)]
        return Periods(pd.DataFrame({"start": begun, "end": step.ends(begun)}), weights, self.steps)


def _check(by: str, months: Sequence[int] | None, step: Step) -> None:
    check_choice("grouping", by, GROUPINGS)
    if months and not set(months) <= set(range(1, 13)):
        raise OzonekitError(f"months are {months}. Give numbers from 1 to 12.")
    if step > MONTH and (months or by in ("season", "month")):
        raise OzonekitError("The map holds yearly values, which have no seasons. Go by year.")
    if step > DAY and by == "day":
        raise OzonekitError(
            f"The map holds {step.adjective} values, and no days. Go by {step.name}."
        )


def _labels(dates: pd.DatetimeIndex, by: str, months: Sequence[int] | None) -> dict:
    """A period that runs over New Year takes the year in which it ends."""
    if by == "season":
        return {"year": dates.year + (dates.month == 12), "period": np.asarray(seasons(dates))}
    if by == "day":
        return {"year": dates.year, "period": dates.strftime("%Y-%m-%d")}
    if by == "month":
        return {"year": dates.year, "period": dates.month_name()}
    name = f"months {' '.join(map(str, months))}" if months else by
    if by == "all":
        return {"year": 0, "period": name}
    wraps = months and {1, 12} <= set(months) and set(range(1, 13)).difference(months)
    return {"year": dates.year + (dates.month > (max(wraps) if wraps else 12)), "period": name}
