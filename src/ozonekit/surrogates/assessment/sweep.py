"""The paper's study of methods, ranks and fitting windows. See docs/methods/scores.md."""

import hashlib
import logging
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.screening import screened
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.evaluation.verdicts import Contest, judged
from ozonekit.io.outputs import atomic_file
from ozonekit.io.paths import PathLike
from ozonekit.parallel import in_processes
from ozonekit.progress import task
from ozonekit.surrogates.assessment.backtest import with_screened_rows, without_empty_times
from ozonekit.surrogates.core import Settings
from ozonekit.surrogates.emulate import Prepared, checked_settings, fit_surrogates, prepare
from ozonekit.surrogates.large.survey import MOST_VALUES_IN_MEMORY, is_large
from ozonekit.surrogates.methods.baselines import BASELINES, CALLED, baselines_for
from ozonekit.surrogates.methods.dmd import SPARE_MODES
from ozonekit.surrogates.preparation.cell_matrix import dates_of, matrix_of
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.scores import (
    FITTED,
    HELD_OUT,
    JUDGED,
    Quantities,
    Tally,
    TruthPiece,
    added,
)

_log = logging.getLogger(__name__)

DMD_METHODS = ("dmd", "optdmd", "c-optdmd", "bopdmd", "c-bopdmd")
MAX_FITS = 100_000
_RANKS = range(1, 27)
_WINDOWS, _HORIZONS = np.arange(2, 16) / 2, np.arange(2, 8) / 2
_JOBS_IN_A_WINDOW = 7
_SCORED_VALUES = 200_000  # stays in cache between the steps
_SETTINGS = ["method", "rank", "window", "horizon"]
_COLUMNS = ["method", "rank", "window", "period", "horizon", "quantity", "units"]
_SCORES = ["rmse", "bias", "r2", "error_percent", "change_from_mean", "note"]


def sweep(
    field: xr.DataArray | xr.Dataset,
    methods: Sequence[str] = DMD_METHODS,
    ranks: Sequence[int] = _RANKS,
    windows: Sequence[float] | None = None,
    horizons: Sequence[float] | None = None,
    seed: int = 0,
    checkpoints: PathLike | None = None,
    *,
    screen: bool = True,
) -> pd.DataFrame:
    """Fit every method at every rank on every window, and score it over every horizon.

    Parameters
    ----------
    field : xarray.DataArray or Dataset
        As for `emulate`. It must fit in memory.
    methods : sequence of str
        By default the five forms of DMD. The baselines are always scored beside them.
    ranks : sequence of int
        By default 1 to 26.
    windows, horizons : sequence of float, optional
        Years fitted and years forecast: by default as many of the paper's as the record holds.
        All windows end together, so that each forecasts the same times.
    seed : int
        The same seed gives the same table.
    checkpoints : str or path, optional
        A folder, with which the same call carries on from where an interruption left it.
    screen : bool
        Whether to set bad values aside in the windows.

    Returns
    -------
    pandas.DataFrame
        The scores of each fit, period and quantity. A fit that was refused has a `note`.

    References
    ----------
    van 't Hoff, van Cranenburgh, Fasel and Dedoussi, on DMD and POD-SINDy surrogates of the
    ozone response to supersonic aircraft. See docs/methods/papers.md.

    Examples
    --------
    >>> import ozonekit as ok
    >>> from ozonekit.synthetic.stratosphere import stratosphere_response
    >>> field = stratosphere_response(days=90)
    >>> table = ok.sweep(field, ["c-optdmd"], ranks=[2], windows=[0.15], horizons=[0.05])
    >>> table["method"].unique().tolist()
    ['c-optdmd', 'climatology', 'mean', 'persistence']
    """
    field = without_empty_times(field)
    if is_large(field):
        raise OzonekitError(
            f"A sweep takes at most {MOST_VALUES_IN_MEMORY:,} values, and the field has "
            f"{field.size:,}. Use its zonal mass or mean, or longer time steps."
        )
    field = field.isel(time=dates_of(field).argsort()).transpose("time", ...)
    timeline = Timeline.of(dates_of(field))
    windows, horizons = _periods(timeline, windows, horizons)
    groups = _groups(methods, ranks, seed, len(windows))
    if screen:
        fitted = slice(*_rows(timeline, windows[-1], horizons)[:2])
        estimates, set_aside = screened(field[fitted])
        for caution in set_aside.cautions:
            field = with_screened_rows(field, fitted, estimates)
            warnings.warn(caution, OzonekitWarning, stacklevel=2)
    plan = [(window, group) for window in reversed(windows) for group in groups]
    fingerprint = _fingerprint(field, timeline, horizons)
    files = [_checkpoint(checkpoints, fingerprint, entry) for entry in plan]
    tables = {n: pd.read_parquet(file) for n, file in enumerate(files) if file and file.exists()}
    if tables:
        _log.info("Resuming: %d of %d batches of fits are done.", len(tables), len(plan))
    waiting = [number for number in range(len(plan)) if number not in tables]
    most = max(settings.rank or 0 for group in groups for settings in group)
    jobs = _jobs(field, timeline, horizons, [plan[number] for number in waiting], most)
    with task("Sweeping", len(waiting)) as advance:
        for number, table in zip(waiting, in_processes(_run, jobs), strict=True):
            if file := files[number]:
                with atomic_file(file) as scratch:
                    table.to_parquet(scratch)
            tables[number] = table
            advance()
    whole = pd.concat([tables[number] for number in sorted(tables)])
    if refused := whole["note"].notna().sum():
        _log.info("%s fits were refused; the column `note` says why.", f"{refused:,}")
    return whole.sort_values(_SETTINGS, kind="stable", na_position="first", ignore_index=True)


def _periods(
    timeline: Timeline, windows: Sequence[float] | None, horizons: Sequence[float] | None
) -> tuple[list[float], list[float]]:
    span = timeline.span + timeline.step / 2 + 0.01 if len(timeline) > 1 else 0
    if horizons is None:
        horizons = [h for h in _HORIZONS if h <= span / 3] or [round(span / 3, 2)]
    longest = max(horizons, default=0)
    if windows is None:
        windows = [w for w in _WINDOWS if w + longest <= span] or [round(span / 2, 2)]
    if not all(len(years) and min(years) > 0 for years in (windows, horizons)):
        raise OzonekitError("Give at least one window and one horizon, in years above zero.")
    if max(windows) + longest > span:
        raise OzonekitError(
            f"A window of {max(windows):g} years and a horizon of {longest:g} need more than the "
            f"record's {span:.3g} years. Give shorter ones."
        )
    return sorted(set(map(float, windows))), sorted(set(map(float, horizons)))


def _groups(
    methods: Sequence[str], ranks: Sequence[int], seed: int, windows: int
) -> list[list[Settings]]:
    """The fits of one window, in jobs of like cost. A rank's methods stay together."""
    methods = [methods] if isinstance(methods, str) else methods
    if not 0 < len(methods) * len(ranks) * windows <= MAX_FITS:
        raise OzonekitError(
            f"A sweep makes 1 to {MAX_FITS:,} fits, and these methods, ranks and windows make "
            f"{len(methods) * len(ranks) * windows:,}. Change one of the lists."
        )
    names = dict.fromkeys(checked_settings(name, None, seed, {}).method for name in methods)
    by_rank = [
        [checked_settings(name, rank, seed, {}) for name in names if name not in BASELINES]
        for rank in sorted(set(ranks))
    ]
    by_rank.insert(0, [Settings(name) for name in BASELINES])
    shares = (by_rank[first::_JOBS_IN_A_WINDOW] for first in range(_JOBS_IN_A_WINDOW))
    return [group for share in shares if (group := [one for alike in share for one in alike])]


def _fingerprint(field: xr.DataArray, timeline: Timeline, horizons: list[float]) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(field.values).data)
    axes = [index.values for index in field.indexes.values() if index.dtype.kind == "f"]
    for array in (timeline.years, *axes):
        digest.update(np.ascontiguousarray(array).data)
    described = (field.sizes, field.attrs.get("units"), timeline.dates[0], horizons)
    digest.update(repr((described, version("ozonekit"))).encode())
    return digest.hexdigest()


def _checkpoint(folder: PathLike | None, fingerprint: str, entry: object) -> Path | None:
    """Named by all that the result depends on, so that another sweep's can never be taken up."""
    name = hashlib.sha256(f"{fingerprint}{entry!r}".encode()).hexdigest()[:24]
    return None if folder is None else Path(folder).expanduser() / f"{name}.parquet"


@dataclass(frozen=True)
class _Job:
    window: float
    horizons: list[float]
    prepared: Prepared
    timeline: Timeline  # of the window and then the forecast, on the model's clock
    truth: np.ndarray
    ends: np.ndarray  # the row after the window, and after each horizon
    settings: list[Settings]


def _rows(timeline: Timeline, window: float, horizons: list[float]) -> np.ndarray:
    """The window's first row, and the rows after it and after each horizon."""
    origin = timeline.years[-1] - horizons[-1] + timeline.step / 2
    return np.searchsorted(timeline.years, origin + np.array([-window, 0, *horizons]))


def _jobs(
    field: xr.DataArray,
    timeline: Timeline,
    horizons: list[float],
    plan: list[tuple[float, list[Settings]]],
    most_rank: int,
) -> Iterator[_Job]:
    for window, entries in groupby(plan, key=lambda entry: entry[0]):
        first, *ends = _rows(timeline, window, horizons)
        prepared = prepare(field[first : ends[0]], screen=False)
        prepared.snapshots.pod(most_rank + SPARE_MODES)
        dates = timeline.dates[first:]
        truth = matrix_of(field.variable[first:])[:, prepared.layout.observed.values.ravel()]
        on_clock = Timeline(dates, prepared.record.clock.years(dates))
        for _, group in entries:
            yield _Job(window, horizons, prepared, on_clock, truth, np.array(ends) - first, group)


def _run(job: _Job) -> pd.DataFrame:
    quantities = Quantities(job.prepared.layout, job.prepared.snapshots.mean)
    size = max(1, _SCORED_VALUES // job.truth.shape[1])
    segments = []
    for start, stop in pairwise([0, *job.ends]):
        cuts = [slice(at, min(at + size, stop)) for at in range(start, stop, size)]
        segments.append([(cut, quantities.piece(job.truth[cut].astype(float))) for cut in cuts])
    of_mean = _tallies(job, Settings("mean"), segments)
    rows: list[dict] = []
    idle = BASELINES.keys() - baselines_for(job.prepared.snapshots.timeline)
    for settings in (one for one in job.settings if one.method not in idle):
        fit = {"method": settings.method, "rank": settings.rank, "window": job.window}
        try:
            tallies = _tallies(job, settings, segments)
        except OzonekitError as refusal:
            rows.append(fit | {"note": str(refusal)})
            continue
        for horizon, tally, reference in zip([None, *job.horizons], tallies, of_mean, strict=True):
            period = {"period": HELD_OUT if horizon else FITTED, "horizon": horizon}
            if tally and reference:
                both = quantities.joined([tally]), quantities.joined([reference])
                rows += [fit | period | row for row in quantities.scores(*both)]
    texts = dict.fromkeys(["period", "quantity", "units", "note"], "str")
    table = pd.DataFrame(rows, columns=[*_COLUMNS, *_SCORES])
    return table.astype({"rank": "Int64", "horizon": float, **texts})


def _tallies(
    job: _Job, settings: Settings, segments: list[list[tuple[slice, TruthPiece]]]
) -> list[Tally | None]:
    """For the window, and for the forecast up to each horizon."""
    [model] = fit_surrogates(job.prepared, [settings])
    series = model.series(job.timeline)
    tallies: list[Tally | None] = []
    with np.errstate(over="ignore", invalid="ignore"):  # a model that grows may score infinity
        for pieces in segments:
            tally = tallies[-1] if len(tallies) > 1 else None  # a horizon includes shorter ones
            for cut, piece in pieces:
                predicted = model.combined(series[cut], piece.rings.cells)
                tally = added(tally, piece.tally(piece.errors(predicted)))
            tallies.append(tally)
    return tallies


def best_settings(table: pd.DataFrame) -> pd.DataFrame:
    """Each method's rank and window with the least error in the field over the longest horizon."""
    rows = table[(table["quantity"] == "field") & (table["horizon"] == table["horizon"].max())]
    best = rows.sort_values("rmse").drop_duplicates("method")
    return best[[*_SETTINGS, "rmse", "r2", "change_from_mean"]]


def contests(table: pd.DataFrame) -> dict[str, Contest]:
    """The best fit of the field against the best baseline, for the field and for any column."""
    best = best_settings(table)
    own = best.loc[~best["method"].isin(list(BASELINES)), _SETTINGS][:1]
    simple = table[table["method"].isin(list(BASELINES)) & table["horizon"].isin(own["horizon"])]
    rivals = simple.groupby(["quantity", "method"])["rmse"].min()
    errors = table.merge(own).set_index("quantity")["rmse"].filter(JUDGED)
    found = {name: Contest.of(rmse, rivals.get(name, {})) for name, rmse in errors.items()}
    return {f"the {name}": contest for name, contest in found.items() if contest}


def verdict(table: pd.DataFrame) -> str:
    if not (found := contests(table)):
        return "There is nothing to set against a baseline."
    return f"The best fit forecasts {judged(found, CALLED)[1]}."
