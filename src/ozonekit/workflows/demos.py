"""Make synthetic input, and run a whole job on it."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from ozonekit import workflows
from ozonekit.io.outputs import write_csv
from ozonekit.report.choosing import make_report
from ozonekit.synthetic.geography import CELL_DEGREES
from ozonekit.synthetic.stratosphere import write_runs
from ozonekit.synthetic.stratosphere.ban import FULL_FLEET, LATITUDES, Ban, fuel_paths
from ozonekit.synthetic.stratosphere.emissions import FIRST_DAY
from ozonekit.synthetic.world import World
from ozonekit.synthetic.world_files import write_world
from ozonekit.synthetic.world_scores import against_truth
from ozonekit.workflows.outputs.results_folder import ResultsFolder

if TYPE_CHECKING:
    from ozonekit.surrogates.model import Surrogate

_log = logging.getLogger(__name__)

_QUICK_FOLDS = 3
_TITLE_PREFIX = "Synthetic demo: "


def run_fusion_demo(
    folder: ResultsFolder, size: str, method: str, seed: int
) -> tuple[Any, pd.DataFrame, dict[str, Any]]:
    """The result of `run_fusion`, its map's errors against the truth, and the options used."""
    plan = workflows.FusionPlan(method, folds=_QUICK_FOLDS if size in ("tiny", "demo") else None)
    world = World(size, seed)
    files = write_world(world, folder.path / f"synthetic-{size}")
    _log.info("Wrote synthetic models, predictors and stations.")
    inputs = {key: [str(getattr(files, key))] for key in ("models", "predictors", "observations")}
    options: dict[str, Any] = {**inputs, "cell": CELL_DEGREES}
    options["resolution"] = CELL_DEGREES * world.size.coarsening
    result = workflows.run_fusion(replace(folder, title_prefix=_TITLE_PREFIX), plan, **options)
    errors = against_truth(world, folder.path / "fused.nc")
    return result, errors, options | {"method": method, "folds": plan.folds}


def run_emulation_demo(
    folder: ResultsFolder, years: int, method: str, seed: int
) -> "tuple[Surrogate, Ban | None, dict[str, Any]]":
    """The model of a synthetic fleet that grows, its answer to a ban, and the options used.

    A method that takes no drivers gets a steady fleet and no ban, and so does a single year.
    forecast.nc holds the following year, if the fleet stays.
    """
    # The other demo need not wait for these.
    from ozonekit.report.pages.ban import with_ban
    from ozonekit.surrogates.methods.registry import DRIVEN
    from ozonekit.workflows.emulate import check_recipe

    def asked(model: "Surrogate") -> Ban:
        return Ban.of(lambda times, fuel: model.column(times, drivers=fuel), method, years, seed)

    check_recipe(method)
    inputs, paths = folder.path / "synthetic", fuel_paths(years)
    grows = method.lower() in DRIVEN and years > 1
    fuel = paths["stays"] if grows else FULL_FLEET
    baseline, perturbed = write_runs(
        inputs, years=years, seed=seed, amount=fuel, latitudes=LATITUDES
    )
    _log.info("Wrote two synthetic runs of %s years, with aircraft and without.", years)
    folder, drivers = replace(folder, title_prefix=_TITLE_PREFIX), []
    if grows:
        for name, file in (("stays", "fuel.csv"), ("banned", "ban.csv")):
            write_csv(paths[name].rename("fuel").reset_index(), inputs / file)
        drivers = [str(inputs / "fuel.csv")]
        folder = replace(folder, page_on=lambda fit: with_ban(make_report(fit), asked(fit.model)))
    spin_up = 0 if grows else years // 2
    run = workflows.RunFiles([str(perturbed)], baseline=[str(baseline)], spin_up=spin_up)
    model = workflows.run_emulation(run, folder, drivers=drivers, method=method)
    year = str(FIRST_DAY.year + years)
    workflows.run_prediction(folder.path, folder.path / "forecast.nc", start=year, end=year)
    options = {"files": run.files, "baseline": run.baseline, "drivers": drivers or None}
    return model, asked(model) if grows else None, options | {"spin-up": spin_up, "method": method}
