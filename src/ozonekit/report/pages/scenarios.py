"""The pages on a family of scenarios, and on a fleet."""

import re

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit import plot
from ozonekit.atmosphere.time.calendars import TimeIndex
from ozonekit.checks import counted
from ozonekit.plot.results import central_run
from ozonekit.plot.scenarios import place_axes, sensitivity
from ozonekit.plot.wording import Scale, listed, name_of
from ozonekit.report.page import Picture, Report, Section, Table, on_white, pictured, score_table
from ozonekit.report.verdicts.scenarios import ranges_of, verdict_on
from ozonekit.scenarios.core import FamilyCore
from ozonekit.scenarios.family import Family
from ozonekit.scenarios.fleets.fleet import Fleet
from ozonekit.scenarios.fleets.inventory import Inventory
from ozonekit.scenarios.next_run import next_run
from ozonekit.scenarios.runs import Period
from ozonekit.scenarios.steady import Steady
from ozonekit.surrogates.core import SurrogateCore
from ozonekit.surrogates.model import Surrogate

_MOST_RUNS, _MOST_PARAMETERS = 5, 6


@on_white
def page_on(result: Family | Fleet) -> Report:
    return _of_family(result) if isinstance(result, Family) else _of_fleet(result)


def _of_family(family: Family) -> Report:
    models = [run.model for run in family._core.blender.runs]
    dates, between = Period.of(models).dates, _between_runs(family)
    unseen = family.at(between)._core
    kind = "steady run" if family._core.steady else "run"
    label = _label(family, between)
    runs = family.runs.map("{:g}".format)
    return Report(
        "scenarios",
        f"Scenarios of {name_of(models[0].layout.observed) or 'a field'}",
        f"The model was fitted to {counted(len(models), kind)}, with {ranges_of(family)}.",
        verdict_on(family),
        [
            _columns(family, unseen, label, dates),
            _left_out(family.scores, len(models)),
            _sensitivity(family._core),
            Section(
                "Patterns" if family._core.steady else "Mean patterns",
                "Each figure has its own colour scale.",
                _patterns(family, unseen, label, dates),
                [Table("The runs", runs, labels=0, folded=True)],
            ),
        ],
        {"The fit": [line for line in family.summary().splitlines()[2:] if "Caution" not in line]},
    )


def _of_fleet(fleet: Fleet) -> Report:
    core, species = fleet._core, fleet._species
    dates, is_steady = core.record.dates(), isinstance(fleet, Steady)
    model, pictures = Surrogate(core), []
    if core.layout.column_values is not None and not is_steady:
        interval = model.column_interval(dates) if core.calibrate() else None
        figure = plot.series({"fleet": model.column(dates)}, interval, label="Change in the column")
        pictures.append(Picture("The column through the years", figure))
    pictures += pictured(
        "The change" if is_steady else "The mean change", _mean(core, dates), label="Change"
    )
    labels = [f" to species {n + 1}" * (len(species) > 1) for n in range(len(species))]
    return Report(
        "predict",
        "A fleet's effect",
        f"The change in {name_of(core.layout.observed) or 'the field'} is worked out from "
        f"{counted(sum(len(one.steps) for one in species), 'run')}.",
        verdict_on(fleet),
        [
            Section("The whole fleet", "", pictures),
            *(
                _sensitivity(one.family, one.inventory, label)
                for one, label in zip(species, labels, strict=True)
            ),
        ],
    )


def _sensitivity(
    family: FamilyCore, inventory: Inventory | None = None, label: str = ""
) -> Section:
    has_column = family.blender.runs[0].model.layout.column_values is not None
    if family.parameters.amount is None or not has_column or not place_axes(family):
        return Section("")
    cells = (inventory.points, inventory.amounts) if inventory and inventory.amounts.any() else ()
    values, share = next_run(family, *cells)
    point = np.array([values[name] for name in family.parameters.names])
    where = listed([f"{name} {value:.3g}" for name, value in values.items()])
    advice = (
        f"A further run at {where} would cut the uncertainty most: by about "
        f"{100 * share:.0f} % of the variance from interpolating between runs."
    )
    unit = family.parameters.amount_units or "unit"
    period = "" if family.steady else ", averaged over the runs' period"
    note = f"This is the column's change for each {unit} emitted in a year{period}."
    picture = Picture(f"Sensitivity{label}", sensitivity(family, inventory, point), note)
    return Section(
        f"Where to fly, and what to run next{label and ':' + label[3:]}", advice, [picture]
    )


def _left_out(scores: pd.DataFrame, runs: int) -> Section:
    pictures, tables = [], []
    for quantity, rows in scores.groupby("quantity", sort=False):
        shares = rows["ratio"].set_axis(rows["left_out"].map(_values_in))
        figure = plot.bars(shares, label="RMSE, relative to linear interpolation", reference=1)
        note = "A bar under 1 beats linear interpolation. Each is named by its run's parameters."
        pictures.append(Picture(f"Error in the {quantity}", figure, note))
        scale = Scale.of(rows["linear_rmse"], rows["units"].fillna("").iloc[0])
        titles = {"left_out": "Left out", "linear_rmse": "Linear interpolation", "ratio": "Ratio"}
        table = score_table(rows, "left_out rmse linear_rmse ratio", scale, **titles)
        tables.append(Table(f"Scores for the {quantity}", table))
    text = (
        f"{scores['left_out'].nunique()} of the {runs} runs were left out, one at a time, and "
        "predicted by a model fitted to the others."
    )
    return Section("With a run left out", text, pictures, tables)


def _values_in(label: str) -> str:
    """'18, 45' for 'altitude=18, latitude=45', which is too long for an axis."""
    values = re.findall(r"=([-+.\de]+)(?:, |$)", label)
    return ", ".join(f"{float(value):.4g}" for value in values)


def _columns(family: Family, unseen: SurrogateCore, label: str, dates: TimeIndex) -> Section:
    if unseen.layout.column_values is None:
        return Section("")
    note = "Dots are the runs, and the line gives the time-mean column between them."
    if len(family.names) > 1:
        note += f" It passes through the run at {_label(family, central_run(family))}."
    pictures = [
        Picture(f"Column against {name}", plot.response(family, name), note)
        for name in family.names[:_MOST_PARAMETERS]
    ]
    if not family._core.steady:
        lines = {"new scenario": Surrogate(unseen).column(dates)}
        nearest = family._core.parameters.design.steps_to(_between_runs(family)).argsort()
        for name, run in zip(("nearest run", "second nearest"), nearest, strict=False):
            lines[name] = Surrogate(family._core.blender.runs[run].model).column(dates)
        interval = Surrogate(unseen).column_interval(dates) if unseen.calibrate() else None
        figure = plot.series(lines, interval, label="Column")
        pictures.append(Picture("A new scenario in time", figure, f"The scenario has {label}."))
    return Section("The column", f"This is the {name_of(unseen.layout.column)}.", pictures)


def _patterns(family: Family, unseen: SurrogateCore, label: str, dates: TimeIndex) -> list[Picture]:
    runs = family.runs.sort_values(list(family.names))
    runs = runs.iloc[np.unique(np.linspace(0, len(runs) - 1, _MOST_RUNS).round().astype(int))]
    models = {
        f"Run at {_label(family, row)}": family._core.blender.runs[n].model
        for n, row in runs.iterrows()
    }
    models[f"New scenario at {label}"] = unseen
    return [
        one
        for title, model in models.items()
        for one in pictured(title, _mean(model, dates), label="Mean")
    ]


def _mean(model: SurrogateCore, dates: TimeIndex) -> xr.DataArray:
    series = model.series(model.timeline(dates)).mean(axis=0)
    return model.layout.labelled(model.layout.on_grid(series @ model.patterns))


def _between_runs(family: Family) -> np.ndarray:
    """Halfway from the most central run to its nearest neighbour."""
    centre = central_run(family)
    nearest = family._core.parameters.design.steps_to(centre).argsort()[1]
    return (centre + family.runs.to_numpy()[nearest]) / 2


def _label(family: Family, point: np.ndarray) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in zip(family.names, point, strict=True))
