"""How the risk of death rises with ozone: published risks, and a user's own."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtri

from ozonekit.atmosphere.units import is_concentration, to_ppb
from ozonekit.checks import check_choice
from ozonekit.errors import OzonekitError
from ozonekit.io.paths import PathLike

METRICS = {
    "peak_season": "peak-season mean of MDA8",
    "annual_mda8": "yearly mean of MDA8",
    "annual_mean": "yearly mean over all 24 hours",
}


@dataclass(frozen=True, kw_only=True)
class Risk:
    """A relative risk of death, log-linear in long-term ozone above a threshold.

    Attributes
    ----------
    rr, lower, upper : float
        The relative risk, and its 95 % interval.
    per : float
        The rise in ozone that `rr` is for.
    units : str
        Of `per` and `threshold`, such as "ppb" or "ug/m3".
    metric : {"peak_season", "annual_mda8", "annual_mean"}
        The ozone that the study measured.
    threshold : float or (float, float)
        Ozone below it adds no risk. Two values are the ends of a uniform distribution.
    outcome, source : str
        The cause of death and the study, for headings.

    Examples
    --------
    >>> import ozonekit as ok
    >>> ok.Risk(rr=1.06, lower=1.03, upper=1.09, per=10, units="ppb", metric="peak_season",
    ...         threshold=(30, 35)).outcome
    'deaths'
    """

    rr: float
    lower: float
    upper: float
    per: float
    units: str
    metric: str
    threshold: float | tuple[float, float]
    outcome: str = "deaths"
    source: str = "the given risk"

    def __post_init__(self) -> None:
        check_choice("risk's metric", self.metric, tuple(METRICS))
        ends = np.ravel(self.threshold)
        numbers = np.array([self.rr, self.lower, self.upper, self.per, *ends])
        if not (
            numbers.dtype.kind in "iuf"
            and np.isfinite(numbers).all()
            and 0 < self.lower <= self.rr <= self.upper
            and self.per > 0
            and len(ends) in (1, 2)
            and 0 <= ends[0] <= ends[-1]
        ):
            raise OzonekitError(
                f"{self} is not a risk. Expected numbers with 0 < lower <= rr <= upper, a `per` "
                "above 0, and a threshold of 0 or more, or two in rising order."
            )
        if not is_concentration(self.units):
            raise OzonekitError(f"The risk's units are {self.units!r}. Give ppb or ug/m3.")
        if not 0.5 < self.rr ** (10 / (self.per * to_ppb(self.units))) < 2:
            raise OzonekitError(
                f"A relative risk of {self.rr:g} per {self.per:g} {self.units} is beyond any "
                "study of ozone. Give a ratio, such as 1.06 for a rise of 6 %."
            )


def at_quantiles(risk: Risk, slope: Any = 0.5, threshold: Any = 0.5) -> tuple[Any, Any]:
    """The slope for each ppb and the threshold in ppb, at these quantiles of each."""
    ppb, ends = to_ppb(risk.units), np.ravel(risk.threshold)
    sd = np.log(risk.upper / risk.lower) / (2 * ndtri(0.975))
    beta = (np.log(risk.rr) + sd * ndtri(slope)) / (risk.per * ppb)
    return beta, ppb * (ends[0] + threshold * (ends[-1] - ends[0]))


RiskLike: TypeAlias = Risk | PathLike | Mapping[str, Any]

PRESETS = {
    # Section 3.4.2 of the guidelines, from Huangfu and Atkinson (2020), and the guideline level.
    "who2021": Risk(
        rr=1.01,
        lower=1.00,
        upper=1.02,
        per=10,
        units="ug/m3",
        metric="peak_season",
        threshold=60,
        outcome="non-accidental deaths",
        source="WHO 2021",
    ),
    "gbd2021": Risk(
        rr=1.074,
        lower=1.014,
        upper=1.137,
        per=10,
        units="ppb",
        metric="peak_season",
        threshold=(29.1, 35.7),
        outcome="deaths from COPD",
        source="GBD 2021",
    ),
    # doi:10.1164/rccm.201508-1633OC, with the threshold of Malley et al. (2017).
    "turner2016": Risk(
        rr=1.12,
        lower=1.08,
        upper=1.16,
        per=10,
        units="ppb",
        metric="annual_mda8",
        threshold=26.7,
        outcome="respiratory deaths",
        source="Turner et al. 2016",
    ),
}


def open_risk(given: RiskLike) -> Risk:
    """A preset by its name or the start of it, or the fields of `Risk` in a mapping or in TOML."""
    if isinstance(given, Risk):
        return given
    try:
        if isinstance(given, Mapping):
            return Risk(**given)
        word = os.fspath(given)
        if word.lower().endswith(".toml"):
            return Risk(**tomllib.loads(Path(word).expanduser().read_text("utf-8")))
    except (OSError, TypeError, ValueError) as error:
        if isinstance(error, OzonekitError):
            raise
        raise OzonekitError(
            f"The risk {given} cannot be read: {error}. Give rr, lower, upper, per, units, metric "
            "and threshold."
        ) from error
    key = "".join(filter(str.isalnum, word.lower()))
    for name, risk in PRESETS.items():
        if key in (name, name.rstrip("0123456789")):
            return risk
    raise OzonekitError(
        f"There is no risk called {word!r}. Choose {', '.join(PRESETS)}, or give your own as a "
        ".toml file or an ok.Risk."
    )
