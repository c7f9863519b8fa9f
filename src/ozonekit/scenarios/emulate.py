"""Fit a family to runs that differ in their parameters."""

import logging
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.time.calendars import TimeIndex, calendar_of
from ozonekit.atmosphere.time.steps import match_times
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.progress import track
from ozonekit.scenarios import steady
from ozonekit.scenarios.core import FamilyCore, verdict
from ozonekit.scenarios.family import Family
from ozonekit.scenarios.interpolation.blending import Blender, learn_curvature
from ozonekit.scenarios.interpolation.morph_grid import MorphGrid
from ozonekit.scenarios.interpolation.validation import validate
from ozonekit.scenarios.parameters import Parameters
from ozonekit.scenarios.residual import with_residual
from ozonekit.scenarios.runs import Period, SampledRun
from ozonekit.scenarios.stacked import split_runs
from ozonekit.surrogates.core import Settings, SurrogateCore
from ozonekit.surrogates.emulate import (
    checked_settings,
    fit_surrogates,
    in_memory_if_small,
    prepare,
)
from ozonekit.surrogates.large.survey import is_large
from ozonekit.surrogates.preparation.cell_matrix import (
    dates_of,
    in_time_order,
    matrix_of,
    on_grid_of,
)
from ozonekit.surrogates.preparation.fitted_period import Record

_log = logging.getLogger(__name__)
_AS_NOTHING = 0.2  # of the largest run: what weather may leave in a run that emits nothing
_LEAST_POWER = 0.2  # of the amount: fields that grow more slowly hold a background
_MOST_STEP_RATIO = 1.5
_SEASONAL_STEP = 0.1  # years: monthly and daily runs both show the seasons


def emulate_scenarios(
    fields: Iterable[xr.DataArray | xr.Dataset] | xr.DataArray | xr.Dataset,
    parameters: Mapping[str, Any] | pd.DataFrame,
    method: str = "auto",
    rank: int | None = None,
    seed: int = 0,
    *,
    screen: bool = True,
    dim: str | Sequence[str] | None = None,
    **options: Any,
) -> Family:
    """Fit one model that gives the field at parameters between those of the runs.

    Each run gets its own surrogate. For a new scenario, their patterns are moved and scaled
    towards it, and then blended. Inner runs are left out in turn to score this and to set the
    width of the intervals.

    Parameters
    ----------
    fields : iterable of xarray.DataArray or xarray.Dataset, or one of them
        2 to 200 runs on one grid, all with a `time` dimension or all without; or one field with
        a dimension for the runs. Responses (a run minus its baseline) work best.
    parameters : mapping or pandas.DataFrame
        Any names, each with a number for every run. `amount` is a size, so the response per unit
        is interpolated; `amount (Tg)` states its unit too. A pressure, such as `plev`, is taken
        by its logarithm.
    method : str
        The method of each run's surrogate, as for `emulate`.
    rank : int, optional
        The number of modes of each surrogate, as for `emulate`.
    seed : int
        The seed of any random choice.
    screen : bool
        Set aside values that cannot be real, with a warning.
    dim : str or sequence of str, optional
        The dimension of the runs in one field, or several, of which the last changes fastest. By
        default it is found from the coordinates that hold the parameters' values.
    **options
        The method's own options, as for `emulate`.

    Returns
    -------
    Family

    Examples
    --------
    >>> import numpy as np, xarray as xr, ozonekit as ok
    >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
    >>> family = ok.emulate_scenarios([run, 4 * run, 16 * run], {"amount": [1, 2, 4]})
    >>> family.at(amount=3).predict().values.round(2)
    array([-9., -9.])
    """
    settings = checked_settings(method, rank, seed, options)
    given = _as_list(fields, parameters, dim)
    known = Parameters.of(parameters, len(given))
    _check_order(given, known)
    labels = [f"Run {n + 1} ({known.label(point)})" for n, point in enumerate(known.design.points)]
    is_steady = _are_steady(given, labels)
    if is_steady:
        given, settings = list(map(steady.with_times, given)), Settings("mean")
    given, models = _fit_runs(_without_labels(given), labels, settings, screen)
    models = list(map(steady.exact, models)) if is_steady else models

    period, grid = Period.of(models), MorphGrid(models[0].layout.observed)
    runs = [SampledRun.of(model, period) for model in models]
    kept, known, on_amount = _with_size(runs, grid, known)
    given, runs = [given[n] for n in kept], [runs[n] for n in kept]
    blender = Blender.fit(runs, grid, known)
    # In a fleet the errors of interpolation cancel, and what the surrogates miss is then the most.
    is_default = settings.method == "auto" and settings.rank is None
    if known.amount is not None and is_default and blender.shared_weather == 1:
        runs = [_with_residual(*pair, grid, period) for pair in zip(runs, given, strict=True)]
        blender = replace(blender, runs=runs)
    truths = [_sampled(field, period.dates[period.sample])[:, grid.mask] for field in given]
    scores, widths = validate(blender, truths)
    notes, cautions = verdict(scores)
    cautions += _cautions_of_runs(models)
    for caution in cautions:
        warnings.warn(caution, OzonekitWarning, stacklevel=2)
    return Family(FamilyCore(blender, widths, scores, is_steady, on_amount + notes, cautions))


def _with_residual(
    run: SampledRun, field: xr.DataArray, grid: MorphGrid, period: Period
) -> SampledRun:
    if is_large(field):
        return run
    dates = run.model.record.dates()
    model = with_residual(run.model, dates, _sampled(field, dates)[:, grid.mask])
    return SampledRun.of(model, period)


def _with_size(
    runs: list[SampledRun], grid: MorphGrid, known: Parameters
) -> tuple[list[int], Parameters, tuple[str, ...]]:
    """The runs to keep, their parameters and a note, by whether `amount` acts as a size."""
    everyone = list(range(len(runs)))
    if "amount" not in known.names:
        return everyone, known, ()
    amounts = known.design.points[:, known.names.index("amount")]
    sizes = np.array([run.mean_field() ** 2 @ grid.areas for run in runs]) ** 0.5
    kept = np.flatnonzero(amounts).tolist()  # a run of no amount has nothing to say per unit
    sized = known.only(kept).with_amount()
    is_empty = (sizes[amounts == 0] <= _AS_NOTHING * sizes.max()).all()
    if sized and is_empty and sized.places.tells_parameters_apart():
        curvature = learn_curvature([runs[n] for n in kept], grid, sized)
        low, high = curvature.amounts[[0, -1]]
        fall = float(curvature.factor(low))
        if fall <= (high / low) ** (1 - _LEAST_POWER):
            note = "The response is taken as proportional to amount: no runs show otherwise."
            if abs(fall - 1) > 0.005:
                note = f"Per unit, amount={high:g} has {1 / fall:.3g} of the effect of {low:g}."
            return kept, sized, (note,)
    note = (
        "amount is interpolated like any number, since these runs give no response per unit. "
        "For a fleet, give responses (a run minus its baseline) to positive amounts."
    )
    return everyone, known.without_amount(), (note,)


def _as_list(fields: Any, parameters: Any, dim: str | Sequence[str] | None) -> list[xr.DataArray]:
    is_dataset = isinstance(fields, xr.Dataset)
    if is_dataset and (dim or not _has_a_variable_for_each_run(fields, parameters)):
        fields = as_field(fields)
    if isinstance(fields, xr.DataArray):
        fields = split_runs(as_field(fields), _columns(parameters), dim)
    elif dim is not None:
        raise OzonekitError("dim= goes with one field that holds all the runs. Leave it out.")
    if isinstance(fields, Mapping):
        fields = fields.values()
    is_many = isinstance(fields, Iterable) and not isinstance(fields, str)
    listed = []
    for number, field in enumerate(fields if is_many else [fields], 1):
        with _naming_the_run(f"Run {number}"):
            listed.append(as_field(field))
    return listed


def _has_a_variable_for_each_run(dataset: xr.Dataset, parameters: Any) -> bool:
    dims = {variable.dims for variable in dataset.values()}
    return len(dims) == 1 < len(dataset) and len(dataset) in map(len, _columns(parameters).values())


def _columns(parameters: Any) -> dict[Hashable, np.ndarray]:
    is_table = isinstance(parameters, Mapping | pd.DataFrame)
    return {name: np.ravel(parameters[name]) for name in parameters} if is_table else {}


def _check_order(fields: list[xr.DataArray], known: Parameters) -> None:
    """Runs that carry a parameter's values must come in the order in which those are given."""
    for name, given in zip(known.names, known.design.points.T, strict=True):
        labels = [field[name].values for field in fields if name in field.coords]
        own = np.array([label for label in labels if not label.ndim and label.dtype.kind in "fiu"])
        is_same_set = len(own) == len(given) and np.allclose(np.sort(own), np.sort(given), atol=0)
        if is_same_set and not np.allclose(own, given, atol=0):
            raise OzonekitError(
                f"The runs are labelled {name} {own.tolist()}, but the parameters give "
                f"{given.tolist()}. Give the values in the runs' order."
            )


def _are_steady(fields: list[xr.DataArray], labels: list[str]) -> bool:
    timeless = [field.sizes.get("time", 1) == 1 for field in fields]
    if any(timeless) and not all(timeless):
        raise OzonekitError(
            f"{labels[timeless.index(True)]} has no series in time, but others have. "
            "Give every run's series, or every run's time mean."
        )
    return timeless[0]


def _without_labels(fields: list[xr.DataArray]) -> list[xr.DataArray]:
    """Drop scalar coordinates that name one run, and so would misname a new scenario."""
    scalars = {name for field in fields for name in field.coords if not field[name].ndim}
    first = fields[0].coords.variables
    shared = {
        name
        for name in scalars & set(first)
        if all(name in f.coords and first[name].equals(f[name].variable) for f in fields)
    }
    return [field.drop_vars(scalars - shared, errors="ignore") for field in fields]


def _fit_runs(
    fields: list[xr.DataArray], labels: list[str], settings: Settings, screen: bool
) -> tuple[list[xr.DataArray], list[SurrogateCore]]:
    """The screened fields on the cells that they all have, and a surrogate of each."""
    ready: list[xr.DataArray] = []
    screened: list[xr.DataArray] = []
    models: list[SurrogateCore] = []
    for field, label in track(list(zip(fields, labels, strict=True)), "Fitting the runs"):
        with _naming_the_run(label):
            ready.append(in_memory_if_small(_matched_to(models[0], field) if models else field))
            prepared = prepare(ready[-1], screen)
            screened.append(prepared.field)
            models += fit_surrogates(prepared, [settings])
            _check_steps(models[0].record, models[-1].record)
    masks = np.array([model.layout.observed.values for model in models])
    shared = masks.all(axis=0)
    if (masks == shared).all():
        return screened, models
    if not shared.any():
        raise OzonekitError("No cell has values in every run. Give runs that cover one region.")
    _log.info("Leaving out %d cells that some runs lack.", np.sum(masks.any(axis=0) & ~shared))
    mask = xr.Variable(models[0].layout.observed.dims, shared)
    masked = [field.copy(deep=False, data=field.variable.where(mask).data) for field in ready]
    return _fit_runs(masked, labels, settings, screen)


def _matched_to(first: SurrogateCore, field: xr.DataArray) -> xr.DataArray:
    calendar = calendar_of(dates_of(field))
    if calendar != first.record.calendar:
        raise OzonekitError(
            f"It is on the {calendar} calendar, and the first run on {first.record.calendar}. "
            "Give all on one, for example with field.convert_calendar."
        )
    dims = list(first.layout.observed.dims)
    dims.insert(first.layout.time_axis, "time")
    return on_grid_of(first.layout, field, "first run").transpose(*dims)


def _check_steps(first: Record, other: Record) -> None:
    """Beside a run of annual means, the others' seasons would fade in the blend."""
    short, long = sorted([first.step, other.step])
    if long > max(_MOST_STEP_RATIO * short, _SEASONAL_STEP):
        raise OzonekitError(
            f"It has {1 / other.step:.3g} times a year, and the first run {1 / first.step:.3g}. "
            "Give all at one step, for example with field.resample."
        )


@contextmanager
def _naming_the_run(label: str) -> Iterator[None]:
    try:
        yield
    except OzonekitError as refusal:
        raise OzonekitError(f"{label}: {refusal}") from refusal


def _sampled(field: xr.DataArray, dates: TimeIndex) -> np.ndarray:
    """Dates by every cell, missing where the run lacks the date."""
    own, values = in_time_order(field)
    rows = match_times(dates, own)
    return np.where(rows[:, None] < 0, np.nan, matrix_of(values[rows]).astype(np.float64))


def _cautions_of_runs(models: list[SurrogateCore]) -> tuple[str, ...]:
    runs: dict[str, list[str]] = {}
    for number, model in enumerate(models):
        for caution in model.fit.cautions:
            runs.setdefault(caution, []).append(str(number + 1))
    return tuple(
        f"Run{'s' * (len(numbers) > 1)} {', '.join(numbers)}: {caution}"
        for caution, numbers in runs.items()
    )
