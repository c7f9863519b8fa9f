"""Fit a surrogate to a field."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from ozonekit.atmosphere.given_field import as_field
from ozonekit.atmosphere.screening import screened_matrix, with_matrix
from ozonekit.atmosphere.zonal import check_start_is_kept
from ozonekit.checks import check_whole_number
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.methods import checked_options
from ozonekit.surrogates.core import Settings, SurrogateCore
from ozonekit.surrogates.large.lifting import SampleFits, lifted
from ozonekit.surrogates.large.survey import FirstPass, Survey, is_large, survey
from ozonekit.surrogates.methods.driven_run import (
    shows_a_whole_rise,
    split_off_response,
    with_weather,
)
from ozonekit.surrogates.methods.fit import Fit, Fitter
from ozonekit.surrogates.methods.registry import BY_RESPONSE, DRIVEN, METHODS
from ozonekit.surrogates.methods.response import decide_starts
from ozonekit.surrogates.model import Surrogate
from ozonekit.surrogates.preparation.cell_matrix import (
    CellMatrix,
    dates_of,
    observed_part,
    root_areas,
    whole_matrix,
)
from ozonekit.surrogates.preparation.drivers import prepare_drivers
from ozonekit.surrogates.preparation.fitted_period import Record
from ozonekit.surrogates.preparation.places import Places
from ozonekit.surrogates.preparation.snapshots import Snapshots, in_single_precision
from ozonekit.surrogates.preparation.timeline import Timeline
from ozonekit.surrogates.several_runs import fit_runs
from ozonekit.surrogates.uncertainty.calibration import ErrorCalibrator

_RANGES = {"rank": (1, 200), "seed": (0, np.inf), "delays": (0, 1000), "bags": (2, 10_000)}


@dataclass(frozen=True)
class Prepared:
    """A field ready to fit. If it has a `survey` it is large, and `snapshots` sample its cells."""

    layout: CellMatrix
    record: Record
    snapshots: Snapshots
    survey: Survey | None
    field: xr.DataArray  # with estimates for its bad values, unless it is large
    cautions: tuple[str, ...]  # on those values
    screen: bool


def prepare(field: xr.DataArray, screen: bool = True, read: FirstPass | None = None) -> Prepared:
    dates_of(field)
    found: Survey | None = None
    cautions: tuple[str, ...] = ()
    if is_large(field):
        layout, snapshots, found = survey(field, screen, read)
    else:
        dates, whole = whole_matrix(field)
        values, single = whole, None
        if screen:  # it shares with the snapshots the only pass over the field itself
            single = in_single_precision(whole)
            values, set_aside = screened_matrix(field, dates, whole, single=single)
            if cautions := set_aside.cautions:
                field = with_matrix(field, values)
        layout, dates, values = observed_part(field, dates, values)
        single = single if values is whole else None
        weights, places = root_areas(layout.observed), Places.of(layout.observed)
        snapshots = Snapshots.of(Timeline.of(dates), values, weights, places, single)
    layout = layout.checked_against(snapshots.mean)
    record = Record.of(snapshots.timeline)
    return Prepared(layout, record, snapshots, found, field, cautions, screen)


def in_memory_if_small(field: xr.DataArray) -> xr.DataArray:
    """For a caller that goes over the field more than once. Its meteorology stays unread."""
    dates_of(field)
    return field if is_large(field) else field.copy(deep=False, data=field.values)


def emulate(
    field: xr.DataArray | xr.Dataset | Sequence[xr.DataArray | xr.Dataset],
    method: str = "auto",
    rank: int | None = None,
    drivers: Any = None,
    seed: int = 0,
    *,
    screen: bool = True,
    **options: Any,
) -> Surrogate:
    """Fit a small model that gives `field` at any time.

    Parameters
    ----------
    field : xarray.DataArray or Dataset, or a list of them
        It has a dimension of dates and any others, on any calendar, with any gaps. A list is
        several runs on one grid, under different drivers.
    method : str
        "auto", "structural", "dmd", "optdmd", "c-optdmd", "bopdmd", "c-bopdmd", "sindy",
        "ensemble-sindy", "weak-sindy", "trapping-sindy", or one of the baselines "mean",
        "climatology", "recent-climatology" and "persistence".
    rank : int, optional
        The number of DMD eigenvalues or of POD modes. Each method has its own default.
    drivers : table, field or path, optional
        Outside series with dates, such as the QBO. Each is used, as far as the evidence goes.
        Several runs need a list, with the drivers of each.
    seed : int
        The same seed gives the same model.
    screen : bool
        Whether to set bad values aside, with a warning.
    **options
        The method's own, such as `delays` and `bags` for DMD, or `library` for SINDy.

    Returns
    -------
    Surrogate

    References
    ----------
    van 't Hoff, van Cranenburgh, Fasel and Dedoussi, on DMD and POD-SINDy surrogates of the
    ozone response to supersonic aircraft. See docs/methods/papers.md.

    Examples
    --------
    >>> import ozonekit as ok
    >>> from ozonekit.synthetic.stratosphere import stratosphere_response
    >>> field = stratosphere_response(days=60)
    >>> model = ok.emulate(field, "c-optdmd", rank=2)
    >>> model.predict(field.time).shape == field.shape
    True
    """
    settings = checked_settings(method, rank, seed, options, drivers)
    runs = list(field) if isinstance(field, list | tuple) and field else [field]
    if len(runs) > 1:
        model = fit_runs(runs, drivers, settings, screen)
    else:
        drivers = drivers[0] if isinstance(drivers, list | tuple) and len(drivers) == 1 else drivers
        prepared = prepare(as_field(runs[0], series=True), screen)
        [model] = fit_surrogates(prepared, [settings], drivers)
    return with_cautions(model)


def with_cautions(model: SurrogateCore) -> Surrogate:
    """The model for a user, who is warned of its cautions."""
    for caution in model.fit.cautions:
        warnings.warn(caution, OzonekitWarning, stacklevel=3)
    return Surrogate(model)


def fit_surrogates(
    prepared: Prepared, all_settings: list[Settings], drivers: Any = None
) -> list[SurrogateCore]:
    """A model for each of the settings. A large field is read once more for them all."""
    return lifted([fit_sample(prepared, all_settings, drivers)])[0]


def fit_sample(prepared: Prepared, all_settings: list[Settings], drivers: Any) -> SampleFits:
    models = [_fit_snapshots(prepared, settings, drivers) for settings in all_settings]
    return SampleFits(models, prepared.snapshots, prepared.survey)


def _fit_snapshots(prepared: Prepared, settings: Settings, drivers: Any) -> SurrogateCore:
    layout, record, snapshots = prepared.layout, prepared.record, prepared.snapshots
    method, used, response = _fitter(settings), None, None
    cautions = prepared.cautions
    notes: tuple[str, ...] = ()
    if drivers is not None and settings.method in DRIVEN:
        check_start_is_kept(prepared.field)
        from_rest = settings.method in BY_RESPONSE and shows_a_whole_rise(snapshots)
        [used], of_drivers = prepare_drivers(
            [drivers], record, [snapshots.timeline], prepared.screen, from_rest
        )
        cautions += of_drivers
        if settings.method in BY_RESPONSE:
            [used], notes = decide_starts(snapshots, [snapshots.timeline], [used], snapshots.filled)
        snapshots = snapshots.driven_by(used)
        if settings.method in BY_RESPONSE:
            response, snapshots = split_off_response(snapshots)
    fit = method(snapshots)
    calibrate = ErrorCalibrator(snapshots, method, fit, lambda: layout.column_values)
    if response:  # a verdict on forecasts of what the drivers leave is none on the model's
        fit = Fit(with_weather(response, fit), notes=notes)
    fit = replace(fit, cautions=cautions + fit.cautions + record.cautions, fold_errors=None)
    mean, scale = snapshots.mean, snapshots.scale
    model = SurrogateCore(settings, layout, record, mean, scale, fit, used, calibrate)
    unused = tuple(
        f"SINDy has kept the driver {name!r} in no equation, so predictions leave it out. The "
        "method 'auto' gives every driver an effect."
        for name in model.unused_drivers
    )
    return replace(model, fit=replace(fit, cautions=fit.cautions + unused))


def _fitter(settings: Settings) -> Fitter:
    method = METHODS[settings.method].fit
    return lambda snapshots: method(snapshots, settings.rank, settings.seed, **settings.options)


def checked_settings(
    method: str, rank: int | None, seed: int, options: dict[str, Any], drivers: Any = None
) -> Settings:
    name = str(method).lower()
    given = {"rank": rank, "seed": seed, **checked_options(METHODS, name, options)}
    if drivers is not None and name not in DRIVEN:
        raise OzonekitError(
            f"The method {name!r} takes no drivers. Use one of {', '.join(DRIVEN)}."
        )
    for key, (least, most) in _RANGES.items():
        if given.get(key) is not None:
            check_whole_number(key, given[key], least, most)
    plain = {key: v.item() if isinstance(v, np.generic) else v for key, v in given.items()}
    return Settings(name, plain.pop("rank"), plain.pop("seed"), plain)
