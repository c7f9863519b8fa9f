"""Drivers as the columns of a trend's regression: one value for each month that is fitted."""

import logging
import re
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import format_months
from ozonekit.errors import OzonekitError
from ozonekit.numerics.regression import regress_out

_log = logging.getLogger(__name__)

_MOST_UNCOVERED = 0.05  # of the field's months
_LEAST_OWN = 1e-5  # of a driver's variance; a line's rounding and months of uneven length are less
_YEARLY_STAMPS = (0, 5, 6, 11)  # yearly means are dated at the start, the middle or the end
_NAMED_AS_TREND = re.compile("linear|trend|cons", re.IGNORECASE)


@dataclass(frozen=True)
class Proxies:
    names: list[str]
    months: np.ndarray  # as month numbers
    values: np.ndarray  # months by drivers
    cautions: tuple[str, ...] = ()

    def at(self, months: np.ndarray) -> "Proxies":
        """At those of `months` that all drivers cover, which must be nearly all."""
        own, given = self.months, self.values
        if not np.diff(own).all():
            means = pd.DataFrame(given).groupby(own).mean()
            own, given = means.index.to_numpy(), means.to_numpy()
        is_yearly = _step(months) == 12 and months[0] % 12 in _YEARLY_STAMPS
        wanted = (months - months % 12)[:, None] + np.arange(12) if is_yearly else months[:, None]
        values = np.mean([_held(own, one, wanted) for one in given.T], axis=2).T
        lacking = np.isnan(values).any(axis=1)
        if not lacking.any():
            return replace(self, months=months, values=values)
        first, last = format_months(months[lacking][[0, -1]])
        names = ", ".join(map(repr, compress(self.names, np.isnan(values).any(axis=0))))
        lack = f"{lacking.sum()} of the field's {len(months)} months, from {first} to {last}"
        if lacking.mean() > _MOST_UNCOVERED:
            problem = f"The drivers must cover the period, but lack {names} in {lack}."
            remedy = "Extend them, drop them, or shorten the period with start= and end=."
            raise OzonekitError(" ".join([problem, *self.cautions, remedy]))
        caution = f"Left out {lack}, in which the drivers lack {names}."
        return Proxies(self.names, months[~lacking], values[~lacking], (*self.cautions, caution))

    def beside(self, terms: np.ndarray) -> "Proxies":
        """Without trends, constants, and whatever `terms` and earlier drivers already hold."""
        values, kept, cautions = self.values, [], list(self.cautions)
        varies = np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0)
        values = (values - values.mean(axis=0)) / np.where(varies, values.std(axis=0), np.inf)
        unbent = _beyond_a_bent_line(self.months, values)
        rest = regress_out(terms, values)[1]
        for index, name in enumerate(self.names):
            own = rest[:, index]
            if min(own @ own / len(own), unbent[index]) > _LEAST_OWN:
                kept.append(index)
                rest = rest - np.outer(own, own @ rest / (own @ own))
            elif _NAMED_AS_TREND.search(name):
                _log.info("Leaving out %r, since the fit has its own trends and constants.", name)
            else:
                cautions.append(
                    f"Left out the driver {name!r}: in this period it is a constant, a trend, or a "
                    "sum of the other terms, so its effect cannot be told from theirs."
                )
        names = [self.names[index] for index in kept]
        return Proxies(names, self.months, self.values[:, kept], tuple(cautions))


def _step(months: np.ndarray) -> int:
    return int(np.gcd.reduce(np.diff(months))) or 1


def _held(months: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A driver holds its value through its own step, and a yearly one through the calendar year."""
    months, values = months[~np.isnan(values)], values[~np.isnan(values)]
    step = _step(months)
    firsts = np.append(-np.inf, months - months % 12 * (step == 12))
    latest = np.searchsorted(firsts, wanted, "right") - 1
    return np.where(wanted - firsts[latest] < step, np.append(np.nan, values)[latest], np.nan)


def _beyond_a_bent_line(months: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The variance of each column that two lines leave, if they meet in the best January."""
    years = (months - months[0]) / 12
    bends = np.maximum(years[:, None] - np.arange(-months[0] % 12 / 12, years[-1]), 0)
    rest = regress_out(np.vander(years, 2), np.hstack([series, bends]))[1]
    series, bends = np.hsplit(rest, [series.shape[1]])
    gains = (series.T @ bends) ** 2 / ((bends**2).sum(axis=0) + 1e-9)
    return series.var(axis=0) - gains.max(axis=1, initial=0) / len(series)
