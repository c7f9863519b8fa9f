"""Read a model run, fit a surrogate, back-test it, and write one folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from ozonekit.atmosphere.space.levels import has_air_mass
from ozonekit.atmosphere.time.calendars import as_dates, format_date, within
from ozonekit.atmosphere.zonal import zonal_mass
from ozonekit.checks import check_choice, counted
from ozonekit.errors import OzonekitError
from ozonekit.io.fields import open_field, source_files
from ozonekit.io.netcdf import write_netcdf
from ozonekit.io.outputs import maker, write_csv
from ozonekit.parallel import cluster
from ozonekit.surrogates.assessment.backtest import emulate_and_assess
from ozonekit.surrogates.emulate import checked_settings, emulate
from ozonekit.surrogates.methods.rolling_windows import HORIZON_YEARS
from ozonekit.surrogates.model import Surrogate
from ozonekit.surrogates.modes import has_modes, mode_table
from ozonekit.surrogates.preparation.cell_matrix import dates_of
from ozonekit.workflows.outputs.results_folder import ResultsFolder

_log = logging.getLogger(__name__)

_FILES = ("model.nc", "scores.csv", "modes.csv", "analysis.nc")


@dataclass(frozen=True)
class RunFiles:
    """A model run or a record, and the part of it to work on."""

    files: Sequence[str]
    variable: str | None = None
    baseline: Sequence[str] | None = None
    grid: str | None = None
    start: str | None = None
    end: str | None = None
    spin_up: float | None = None

    def open(self, keep_spin_up: bool = False) -> xr.DataArray:
        """The field. A difference between runs that hold air mass becomes zonal mass."""
        grid, start, end, spin_up = self.grid, self.start, self.end, self.spin_up
        if grid is not None:
            check_choice("grid", grid, ("native", "zonal"))
        field = open_field(self.files, self.variable, self.baseline or None)
        if grid == "zonal" or (grid is None and self.baseline and has_air_mass(field)):
            _log.info('Using ozone mass in rings and 1 km layers; grid="native" keeps the grid.')
            field = _period(field, start if spin_up is None else None, end)
            wanted: Any = spin_up if start or keep_spin_up or spin_up is not None else "auto"
            field = zonal_mass(field, wanted, unseen_years=HORIZON_YEARS)
        elif spin_up is not None:
            raise OzonekitError('spin_up= goes with grid="zonal". On the native grid, use start=.')
        return _period(field, start, end)


def _period(field: xr.DataArray, start: str | None, end: str | None) -> xr.DataArray:
    if not (start or end):
        return field
    dates = dates_of(field)
    rows = within(as_dates(dates), start, end).nonzero()[0]
    if not rows.size:
        raise OzonekitError(
            f"Too few times: none lies from {start or 'the start'} to {end or 'the end'}. The "
            f"files run from {format_date(dates[0])} to {format_date(dates[-1])}."
        )
    return field.isel(time=slice(rows[0], rows[-1] + 1))


def run_emulation(
    run: RunFiles,
    folder: ResultsFolder,
    scheduler: str | None = None,
    drivers: Sequence[str] = (),
    **recipe: Any,
) -> Surrogate:
    """The model of all times, with the scores of a back-test. `recipe` is as for `emulate`.

    With several `drivers`, each of the files is a run, and the scores are of runs left out.
    """
    recipe["drivers"] = next(iter(drivers), None)
    check_recipe(**recipe)
    with cluster(scheduler):
        if len(drivers) > 1:
            return _fit_runs(run, drivers, folder, recipe)
        # The first years show best how slowly the field follows a driver.
        return _fit_and_write(run.open(keep_spin_up=bool(drivers)), folder, recipe)


def check_recipe(
    method: str = "auto",
    rank: int | None = None,
    seed: int = 0,
    drivers: str | None = None,
    screen: bool = True,
    **options: Any,
) -> None:
    """Reading may take minutes, so wrong arguments for `emulate` are refused before it."""
    checked_settings(method, rank, seed, options, drivers)


def _fit_and_write(field: xr.DataArray, folder: ResultsFolder, recipe: dict[str, Any]) -> Surrogate:
    inputs = [*source_files(field), *filter(None, [recipe.get("drivers")])]
    with folder.writing(inputs, _FILES) as scratch:
        model, assessment = emulate_and_assess(field, **recipe)
        model = model.with_scores(assessment.scores)
        model.save(scratch / "model.nc")
        write_csv(assessment.scores, scratch / "scores.csv")
        analysis, modes = assessment.analysis, pd.DataFrame(columns=["mode"])
        if has_modes(model._core) and len(modes := mode_table(model._core)):
            found = model.modes(analysis["time"])
            analysis = analysis.merge(
                found.rename({n: f"dmd_{n}" for n in [*found, "mode"]}), compat="override"
            )
        write_csv(modes, scratch / "modes.csv")
        _write_analysis(analysis, "The fields and series behind a surrogate's scores", scratch)
        folder.report_on("emulate", replace(assessment, model=model), scratch)
    return model


def _fit_runs(
    runs: RunFiles, drivers: Sequence[str], folder: ResultsFolder, recipe: dict[str, Any]
) -> Surrogate:
    if len(runs.files) != len(drivers):
        raise OzonekitError(
            f"drivers= names {len(drivers)} files, for {counted(len(runs.files), 'run')}. Give "
            "each run as one file, folder or pattern in quotes, and one file of drivers for each, "
            "in order."
        )
    # A spin-up is the best evidence of a driver's lag, and its estimate would differ by run.
    fields = [replace(runs, files=[files]).open(keep_spin_up=True) for files in runs.files]
    inputs = [str(file) for field in fields for file in source_files(field)] + list(drivers)
    recipe = {**recipe, "drivers": list(drivers)}
    with folder.writing(inputs, _FILES) as scratch:
        model = emulate(fields, **recipe)
        model.save(scratch / "model.nc")
        scores = pd.DataFrame(columns=["period"]) if model.scores is None else model.scores
        write_csv(scores, scratch / "scores.csv")
        write_csv(pd.DataFrame(columns=["mode"]), scratch / "modes.csv")
        _write_analysis(model.responses(), "How the field responds to each driver", scratch)
        folder.report_on("emulate", model, scratch)
    return model


def _write_analysis(analysis: xr.Dataset, title: str, folder: Path) -> None:
    write_netcdf(analysis.assign_attrs(title=title, source=maker()), folder / "analysis.nc")
