"""Score a surrogate against a field, beside the baselines."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.time.calendars import as_dates, format_date
from ozonekit.display import Summarised
from ozonekit.errors import OzonekitError, OzonekitWarning, SetAside, SetAsideWarning
from ozonekit.numerics.threads import one_thread
from ozonekit.parallel import worker_count
from ozonekit.progress import track
from ozonekit.surrogates.assessment.diagnostics import Analysis
from ozonekit.surrogates.core import Settings, SurrogateCore
from ozonekit.surrogates.emulate import (
    Prepared,
    checked_settings,
    fit_sample,
    fit_surrogates,
    in_memory_if_small,
    prepare,
    with_cautions,
)
from ozonekit.surrogates.large.lifting import lifted
from ozonekit.surrogates.large.passes import read_pieces
from ozonekit.surrogates.large.survey import FirstPass, first_pass, is_large
from ozonekit.surrogates.methods.baselines import baselines_for
from ozonekit.surrogates.methods.rolling_windows import HORIZON_YEARS
from ozonekit.surrogates.model import Surrogate
from ozonekit.surrogates.preparation.cell_matrix import (
    dates_of,
    in_time_order,
    on_grid_of,
    time_pieces,
)
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.scores import FITTED, HELD_OUT, interval_scores, verdict

_MOST_HELD_OUT = 0.3
_READ_VALUES = 8_000_000
_MOST_READERS = 4
_LEAST_ROWS = 48  # with fewer, fetching each cell's patterns and sums would take most of the time
_SCORED_VALUES = 1_000_000


@dataclass(frozen=True, repr=False)
class Assessment(Summarised):
    """How well a surrogate does, beside the baselines. `backtest` and `score` give one.

    Attributes
    ----------
    model : Surrogate
        The model that was scored, carrying these scores.
    scores : pandas.DataFrame
        A row for each period, method and quantity. See docs/methods/scores.md.
    analysis : xarray.Dataset
        The fields and series behind the scores.
    """

    model: Surrogate
    scores: pd.DataFrame
    analysis: xr.Dataset

    def summary(self) -> str:
        """Say how the model forecasts held-out times, beside the strongest baseline.

        Returns
        -------
        str

        Examples
        --------
        >>> import ozonekit as ok
        >>> from ozonekit.synthetic.stratosphere import stratosphere_response
        >>> field = stratosphere_response(days=60)
        >>> ok.backtest(field, "persistence").summary().startswith("Held out from")
        True
        """
        return verdict(self.scores)

    def _table(self) -> pd.DataFrame:
        return self.scores[self.scores["period"] == HELD_OUT]


def backtest(
    field: xr.DataArray | xr.Dataset,
    method: str = "auto",
    rank: int | None = None,
    drivers: Any = None,
    seed: int = 0,
    hold_out: float | None = None,
    *,
    screen: bool = True,
    **options: Any,
) -> Assessment:
    """Fit as `emulate` does without the last years, and score the forecast of those.

    Parameters
    ----------
    field, method, rank, drivers, seed
        As for `emulate`.
    hold_out : float, optional
        The years to hold out. The default is 1.5, or 30 % of a shorter record.
    screen : bool
        Whether to set bad values aside in the fitted times. Held-out values are all scored.
    **options
        As for `emulate`.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> import ozonekit as ok
    >>> from ozonekit.synthetic.stratosphere import stratosphere_response
    >>> field = stratosphere_response(days=60)
    >>> scores = ok.backtest(field, "persistence", hold_out=0.05).scores
    >>> scores["method"].unique().tolist()
    ['persistence', 'mean', 'climatology']
    """
    settings = checked_settings(method, rank, seed, options, drivers)
    field = without_empty_times(field)
    field, prepared = _prepared(field, _early_rows(field, hold_out), screen)
    models = fit_surrogates(prepared, [settings, *_baselines(settings, prepared)], drivers)
    _warn_of_bad_values(models[0])
    return _assess(models, field, prepared.snapshots)


def emulate_and_assess(
    field: xr.DataArray,
    method: str = "auto",
    rank: int | None = None,
    drivers: Any = None,
    seed: int = 0,
    screen: bool = True,
    **options: Any,
) -> tuple[Surrogate, Assessment]:
    """The results of `emulate` and `backtest`, whose fits share their passes over a large field.

    If no times can be held out, the assessment is the model's `score`.
    """
    settings = checked_settings(method, rank, seed, options, drivers)
    field = in_memory_if_small(as_field(field, series=True))
    try:
        core, assessment = _fitted_and_tested(field, settings, drivers, screen)
    except OzonekitError as error:
        refusal = str(error)
    else:
        return with_cautions(core), assessment
    # If the field itself is at fault, and not its earlier times alone, this refuses it.
    model = with_cautions(*fit_surrogates(prepare(field, screen), [settings], drivers))
    warnings.warn(f"No times could be held out. {refusal}", OzonekitWarning, stacklevel=2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SetAsideWarning)  # the fit has said so
        return model, score(model, field, screen=screen)


def _fitted_and_tested(
    field: xr.DataArray, settings: Settings, drivers: Any, screen: bool
) -> tuple[SurrogateCore, Assessment]:
    tested = field if is_large(field) else without_empty_times(field)
    rows = _early_rows(tested)
    reads: list[FirstPass | None] = [None, None]
    if is_large(early := _at(tested, rows)):
        reads[:] = first_pass([field, early])
    whole = fit_sample(prepare(field, screen, reads.pop(0)), [settings], drivers)
    tested, prepared = _prepared(tested, rows, screen, reads.pop())
    earlier = fit_sample(prepared, [settings, *_baselines(settings, prepared)], drivers)
    [core], models = lifted([whole, earlier])
    return core, _assess(models, tested, prepared.snapshots)


def score(model: Surrogate, field: xr.DataArray | xr.Dataset, *, screen: bool = True) -> Assessment:
    """Score a model on a field. Times outside its fitted period count as held out.

    Parameters
    ----------
    model : Surrogate
        The model to score.
    field : xarray.DataArray or Dataset
        The truth, on the model's grid. Include the fitted period: the baselines need it.
    screen : bool
        Whether to set bad values aside in the fitted period.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> import ozonekit as ok
    >>> from ozonekit.synthetic.stratosphere import stratosphere_response
    >>> field = stratosphere_response(days=60)
    >>> model = ok.emulate(field[:40], "persistence")
    >>> ok.score(model, field).scores["period"].unique().tolist()
    ['fitted', 'held out']
    """
    core = model._core
    field = as_field(field, series=True)
    dates_of(field)
    field = in_memory_if_small(on_grid_of(core.layout, field))
    inside = _is_fitted(core, core.timeline(field["time"]))
    if inside.sum() < 2:
        return _assess([core], field, None)
    field, prepared = _prepared(field, inside, screen)
    baselines = fit_surrogates(prepared, _baselines(core.settings, prepared))
    _warn_of_bad_values(baselines[0])
    same_cells = np.array_equal(prepared.layout.observed, core.layout.observed)
    return _assess([core, *baselines * same_cells], field, prepared.snapshots)


def without_empty_times(field: xr.DataArray | xr.Dataset) -> xr.DataArray:
    """The field to hold times out of. Empty times at its end are nothing to forecast."""
    field = in_memory_if_small(as_field(field, series=True))
    return field.dropna("time", how="all") if isinstance(field.data, np.ndarray) else field


def with_screened_rows(
    field: xr.DataArray, rows: np.ndarray | slice, screened: xr.DataArray
) -> xr.DataArray:
    """A copy with its fitted `rows` as the screen left them. Held-out values are all scored."""
    values = field.variable.astype(screened.dtype, copy=True)
    values[{"time": rows}] = screened.variable
    return field.copy(deep=False, data=values.data)


def _early_rows(field: xr.DataArray, hold_out: float | None = None) -> np.ndarray:
    """Which times a back-test fits."""
    timeline = Timeline.of(dates_of(field).sort_values())
    if len(timeline) < 3:
        raise OzonekitError(
            f"Too few times: a back-test needs 3, and the field has {len(timeline)}."
        )
    years = min(HORIZON_YEARS, _MOST_HELD_OUT * timeline.span) if hold_out is None else hold_out
    if not 0 < years < timeline.span:
        raise OzonekitError(
            f"hold_out must lie between 0 and the record's {timeline.span:.3g} years, not {years}."
        )
    early = timeline.years <= timeline.years[-1] - max(years, timeline.step) + timeline.step / 2
    return dates_of(field).isin(timeline.dates[early])


def _at(field: xr.DataArray, rows: np.ndarray) -> xr.DataArray:
    """A slice, where that will do, copies nothing and keeps a lazy field's chunks."""
    count = int(rows.sum())
    return field.isel(time=slice(count) if rows[:count].all() else rows)


def _prepared(
    field: xr.DataArray, rows: np.ndarray, screen: bool, read: FirstPass | None = None
) -> tuple[xr.DataArray, Prepared]:
    """The field to score against, and its `rows` ready to be fitted."""
    prepared = prepare(_at(field, rows), screen, read)
    return with_screened_rows(field, rows, prepared.field) if prepared.cautions else field, prepared


def _warn_of_bad_values(model: SurrogateCore) -> None:
    for caution in model.fit.cautions:
        if isinstance(caution, SetAside):
            warnings.warn(caution, SetAsideWarning, stacklevel=3)


def _baselines(settings: Settings, prepared: Prepared) -> list[Settings]:
    names = baselines_for(prepared.snapshots.timeline)
    return [Settings(name) for name in names if name != settings.method]


def _is_fitted(model: SurrogateCore, timeline: Timeline) -> np.ndarray:
    slack = model.record.step / 2
    return (timeline.years > -slack) & (timeline.years < model.record.end_years + slack)


def _assess(
    models: list[SurrogateCore], field: xr.DataArray, fitted: Snapshots | None
) -> Assessment:
    analysis = None
    dates: dict[str, list] = defaultdict(list)
    with one_thread():  # blocks of cells run side by side
        for period, timeline, values in _pieces(models[0], field):
            analysis = analysis or Analysis(models, fitted, values)
            analysis.add(period, timeline, values)
            dates[period] += [timeline.dates[0], timeline.dates[-1]]
    if not analysis:
        raise OzonekitError("The field has no value in any of the model's cells. Give another.")
    model, named, quantities = analysis.model, analysis.models, analysis.quantities
    tallies = analysis.tallies()

    rows: list[dict[str, object]] = []
    for period, by_method in tallies.items():
        span = {"start": format_date(min(dates[period])), "end": format_date(max(dates[period]))}
        for name, tally in by_method.items():
            of_mean = {quantity: sums.of_level() for quantity, sums in tally.items()}
            for row in quantities.scores(tally, of_mean):
                sums = analysis.intervals.get((period, str(row["quantity"])))
                own = interval_scores(sums if named[name] is model else None)
                rows.append({"period": period, "method": name, **row, **own, **span})
    scores = pd.DataFrame(rows)
    return Assessment(Surrogate(model).with_scores(scores), scores, analysis.dataset(tallies))


def _pieces(
    model: SurrogateCore, field: xr.DataArray
) -> Iterator[tuple[str, Timeline, np.ndarray]]:
    """The period, times and model's cells of each piece of `field` that has values."""
    dates, variable = in_time_order(field)
    whole = model.timeline(as_dates(dates))
    is_fitted, observed = _is_fitted(model, whole), model.layout.observed.values.ravel()
    rows_at_once = max(_LEAST_ROWS, _SCORED_VALUES // observed.size)
    cuts = time_pieces(variable, _READ_VALUES)
    matrices = read_pieces(variable, cuts, min(worker_count(), _MOST_READERS))
    for read, matrix in zip(track(cuts, "Scoring"), matrices, strict=True):
        matrix = matrix if observed.all() else matrix[:, observed]
        present = ~np.isnan(matrix[:, 0])
        present[~present] = ~np.isnan(matrix[~present]).all(axis=1)
        for period, wanted in ((FITTED, is_fitted[read]), (HELD_OUT, ~is_fitted[read])):
            rows = np.flatnonzero(wanted & present)
            for start in range(0, len(rows), rows_at_once):
                some = rows[start : start + rows_at_once]
                yield (
                    period,
                    whole[read.start + some],
                    matrix if len(some) == len(matrix) else matrix[some],
                )
