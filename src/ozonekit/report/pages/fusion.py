"""The page of `ozonekit fuse`."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import xarray as xr

from ozonekit import plot
from ozonekit.checks import counted
from ozonekit.evaluation.verdicts import Verdict
from ozonekit.fusion.inputs.columns import numbers
from ozonekit.fusion.inputs.quantities import quantity_note
from ozonekit.fusion.model import Fused, FusionModel
from ozonekit.fusion.validation.members import member_scores
from ozonekit.fusion.validation.validate import Validation
from ozonekit.plot.wording import (
    Scale,
    capitalised,
    file_names,
    listed,
    number,
    settings_line,
)
from ozonekit.report.page import Picture, Report, Section, Table, on_white, score_table
from ozonekit.report.pages import comparison, fusion_maps
from ozonekit.report.verdicts.fusion import (
    by_distance,
    held_out_name,
    unvalidated,
    validated,
    verdict_on,
)

_MOST_BARS = 14
_MOST_ROWS = 100
_MOST_SPLITS = 4
_NORMAL_SHARES = {1: 0.683, 2: 0.954, 3: 0.997}
_ONE_TO_ONE = "On the dashed line, a prediction equals its observation."
_REFITS = {
    "transfer": "From one region to another",
    "ablations": "With inputs left out",
    "error_redraws": "Sources of error, over repeated draws of the sites",
}


@on_white
def of_run(
    model: Fused,
    stations: pd.DataFrame,
    validation: Validation | None,
    tables: Mapping[str, pd.DataFrame],
    fields: Mapping[str, xr.Dataset],
    map_file: Path | None,
) -> Report:
    """The full page. `stations` are the fitted rows; `tables` and `fields` are from `analyse`."""
    fused, units = model._core, model._core.labels.units
    means = fusion_maps.map_means(map_file) if map_file else None
    cautions = fusion_maps.cautions(means) if means else []
    sections = [fusion_maps.the_map(means)] if means else []
    if validation is None:
        sections += [fusion_maps.the_stations(stations, units), _members(fused, stations)]
        return _page(fused, unvalidated(fused, cautions), sections)
    skill = tables["skill"]
    own = skill[(skill["kind"] == "method") & (skill["name"] == fused.method)]
    sections = [
        *sections,
        _skill(validation, tables["scores"], units),
        fusion_maps.at_sites(fields["site_scores"], fused.method, units),
        _uncertainty(validation, tables["scores_by_distance"], tables["coverage"], units),
        _members(fused, stations, own),
        _inputs(fused.method, tables, fields["maps"], units),
        fusion_maps.bnn_terms(fields["maps"]),
        Section(
            "Further scores",
            tables=[
                _by_group(own, tables["scores"]["split"].iloc[0], units),
                *(Table(t, tables[name], 2, True) for name, t in _REFITS.items() if name in tables),
            ],
        ),
    ]
    cautions += by_distance(tables["scores_by_distance"], fused.method)
    return _page(fused, validated(validation, tables["scores"], units, cautions), sections)


@on_white
def page_on(result: Fused | Validation) -> Report:
    if isinstance(result, Fused):
        return _page(result._core, verdict_on(result), [fusion_maps.inner_errors(result._core)])
    validation = result
    scores, bands = validation.scores, validation.by_distance
    return Report(
        "fuse",
        "Validation of a fusion",
        f"The method {validation.method} was refitted without each fold. Errors are in the "
        "observations' units.",
        verdict_on(validation),
        [_skill(validation, scores, ""), _uncertainty(validation, bands, None, "")],
    )


def _page(fused: FusionModel, verdict: Verdict, sections: list[Section]) -> Report:
    record = fused.record()
    kinds = {"model": fused.members, "predictor": fused.predictors}
    inputs = listed(counted(len(names), kind) for kind, names in kinds.items() if names)
    fitted = (
        f"The method {fused.method} was fitted to {counted(fused.rows_fitted, 'observation')} at "
        f"{counted(len(fused.network.points), 'site')} and "
        f"{counted(len(fused.network.steps), 'time')}{f', with {inputs}' * bool(inputs)}."
    )
    held = quantity_note(fused.labels) if record["quantity"] else "Their quantity is not stated."
    return Report(
        "fuse",
        "Fusion of models and observations" if fused.members else "Fit to observations",
        f"{fitted} {held}",
        verdict,
        [*sections, *_set_aside(fused)],
        {
            "Members": ", ".join(fused.members),
            "Predictors": ", ".join(fused.predictors),
            "Columns left out": [f"{name}: {why}" for name, why in fused.unused.items()],
            "Rows dropped": [f"{why}: {count:,}" for why, count in record["dropped_rows"].items()],
            "Gross values": fused.screened.in_words(fused.inputs.clock) if fused.screened else "",
            "Repairs": list(dict.fromkeys(record["repairs"])),
            "Read from": file_names(record["fitted_to"]),
            "Settings": settings_line(record["settings"]),
        },
    )


def _set_aside(fused: FusionModel) -> list[Section]:
    if (found := fused.set_aside).empty:
        return []
    shown = found.head(_MOST_ROWS).astype({"time": str}).rename(columns=capitalised)
    text = f"The fit left out {counted(len(found), 'gross value')}. The scores still count them."
    title = "Each value" if len(shown) == len(found) else f"The first {len(shown)}"
    return [
        Section("Set aside", text, tables=[Table(title, shown, folded=len(shown) > _MOST_BARS)])
    ]


def _skill(validation: Validation, scores: pd.DataFrame, units: str) -> Section:
    predictions, pictures = validation.predictions, []
    own = predictions[predictions["method"] == validation.method].dropna(subset=["mean"])
    for split, part in list(own.groupby("split", observed=True))[:_MOST_SPLITS]:
        figure = plot.observed_predicted(part["observed"], part["mean"], units=units)
        pictures.append(Picture(capitalised(held_out_name(split)), figure, _ONE_TO_ONE))
    table = _score_table(scores, "split method", units)
    text = "Each prediction comes from a fit that never saw its observation."
    return Section("Observed against predicted", text, pictures, [Table("Scores", table, 2)])


def _score_table(scores: pd.DataFrame, labels: str, units: str) -> pd.DataFrame:
    scores = scores.astype(dict.fromkeys(labels.split(), str))
    names, scale = f"{labels} rmse r2 coverage bias slope rows", Scale.of(scores["rmse"], units)
    return score_table(scores, names, scale, split="Held out")


def _by_group(skill: pd.DataFrame, split: str, units: str) -> Table:
    rows = skill[(skill["split"] == split) & (skill["by"] != "overall")]
    table = _score_table(rows, "by group", units)
    return Table(f"By period, region and season, for {held_out_name(split)}", table, 2)


def _uncertainty(
    validation: Validation, bands: pd.DataFrame, coverage: pd.DataFrame | None, units: str
) -> Section:
    pictures, tables = [], []
    if len(bands):
        bands = bands.sort_values("from_km").astype({"method": str})
        bands["band"] = [f"{number(km)}+".replace(",", "") for km in bands["from_km"]]
        axis = pd.Index(bands["band"].unique(), name="Distance to the nearest station (km)")
        errors, shares = (
            bands.pivot(index="band", columns="method", values=name)
            .reindex(axis)
            .filter(validation.predictions["method"].cat.categories)
            for name in ("rmse", "coverage")
        )
        covered = 100 * shares[[validation.method]]
        pictures = [
            Picture("Error against distance", plot.curves(errors, label="RMSE", units=units)),
            Picture(
                "Coverage against distance",
                plot.curves(covered, label="In the interval", units="%", reference=90),
                "A correct 90 % interval lies on the dashed line.",
            ),
        ]
    if coverage is not None:
        rows = coverage[(coverage["method"] == validation.method) & (coverage["split"] != "fitted")]
        columns = {
            f"Within {count} sd (normal: {100 * share:.1f})": 100 * rows[f"within_{count}_sd"]
            for count, share in _NORMAL_SHARES.items()
        }
        table = pd.DataFrame({"Held out": rows["split"].astype(str), **columns})
        tables = [Table("Percent of observations", table)]
    return Section("Are the error bars right?", "", pictures, tables)


def _inputs(
    method: str, tables: Mapping[str, pd.DataFrame], maps: xr.Dataset, units: str
) -> Section:
    skill, importance = tables["skill"], tables["importance"]
    importance = importance[(importance["method"] == method) & (importance["kind"] != "member")]
    shares = 100 * importance.set_index("name")["share"].nlargest(_MOST_BARS).dropna()
    pictures = []
    if len(shares):
        models = set(importance.loc[importance["kind"] == "source", "name"]) or None
        figure = plot.bars(shares, label="Share", units="%", highlighted=models)
        note = "A bar shows how far the prediction moves when that input is shuffled."
        pictures.append(Picture("Importance", figure, note + " Models are blue." * bool(models)))
    overall = skill[skill["by"] == "overall"]
    members = overall[overall["kind"] == "member"].sort_values("rmse")
    if len(members):
        split = tables["scores"]["split"].iloc[0]
        methods = overall[(overall["kind"] == "method") & (overall["split"] == split)]
        errors = pd.concat([methods, members[: _MOST_BARS - len(methods)]]).set_index("name")
        figure = plot.bars(errors["rmse"], label="RMSE", units=units, highlighted=[method])
        note = f"Methods are scored for {held_out_name(split)}, and models on every observation."
        pictures.append(Picture("Against the best uncorrected models", figure, note))
    return Section("The inputs", pictures=[*pictures, *fusion_maps.against_members(maps, method)])


def _members(fused: FusionModel, rows: pd.DataFrame, skill: pd.DataFrame | None = None) -> Section:
    """`skill` is the method's own, whose first split goes into the diagram too."""
    if not fused.members:
        return Section(comparison.TITLE)
    values = numbers(rows, ["observed", *fused.members])
    drawn = scores = member_scores(values[:, 0], values[:, 1:], fused.members)
    note = ""
    if skill is not None:
        own = skill[(skill["by"] == "overall") & (skill["split"] != "fitted")].head(1)
        own = own.assign(sd_ratio=own["slope"] / own["correlation"]).set_index("name")
        drawn = pd.concat([own, scores])
        note = f"The fusion is scored for {held_out_name(own['split'].iloc[0])}."
    pictures = comparison.taylor(drawn, note) if scores["correlation"].notna().any() else []
    return Section(comparison.TITLE, "", pictures, [comparison.table(scores, fused.labels.units)])
