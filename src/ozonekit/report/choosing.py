"""`make_report`, which chooses a page by the type of the result."""

from importlib import import_module
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

import ozonekit as ok
from ozonekit.errors import OzonekitError
from ozonekit.evaluation.verdicts import Verdict
from ozonekit.io.paths import PathLike

if TYPE_CHECKING:
    from ozonekit.report.page import Report


def make_report(result: object, path: PathLike | None = None) -> "Report":
    """Make the page on a result: a verdict, figures and tables.

    Parameters
    ----------
    result
        From `emulate`, `backtest`, `score`, `sweep`, `emulate_scenarios`, `Family.fleet`,
        `compare`, `fuse`, `validate`, `exposure`, `burden`, `trends` or `load`.
    path : path, optional
        An HTML file to write the page to.

    Returns
    -------
    Report

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> times = xr.date_range("2000", periods=60, freq="MS")
    >>> rising = np.arange(60) + np.random.default_rng(0).normal(size=60)
    >>> report = ok.make_report(ok.trends(xr.DataArray(rising, {"time": times})), "report.html")
    >>> report.verdict.headline
    'The series rises, and its 95 % interval excludes zero.'
    """
    report: Report = import_module(f"ozonekit.report.pages.{_kind(result)}").page_on(result)
    if path is not None:
        report.save(path)
    return report


def verdict_on(result: object) -> Verdict:
    """The verdict of `make_report`, without the time that its figures take."""
    found: Verdict = import_module(f"ozonekit.report.verdicts.{_kind(result)}").verdict_on(result)
    return found


def _kind(result: object) -> str:
    """The module of its page. Classes load as they are reached, so no surrogate loads a fusion."""
    match result:
        case xr.Dataset():
            return "trends"
        case pd.DataFrame():
            return "comparison" if "sd_ratio" in result else "sweep"
        case ok.Fleet():
            return "scenarios"
        case ok.Assessment() | ok.Surrogate():
            return "emulation"
        case ok.Family():
            return "scenarios"
        case ok.Fused() | ok.Validation():
            return "fusion"
        case ok.Burden():
            return "burden"
        case ok.Exposure():
            return "exposure"
    raise OzonekitError(
        f"There is no report on a {type(result).__name__}. Give the result of emulate, backtest, "
        "score, sweep, emulate_scenarios, compare, fuse, validate, exposure, burden, trends or "
        "load."
    )
