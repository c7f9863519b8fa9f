"""`analyse`: the paper's analyses of one table, as named tables and fields."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.checks import check_choice
from ozonekit.display import Summarised
from ozonekit.errors import OzonekitError
from ozonekit.evaluation.point_scores import moment_split, point_scores
from ozonekit.evaluation.splits import NEVER
from ozonekit.fusion.fuse import FusionSettings
from ozonekit.fusion.inputs.columns import column_names
from ozonekit.fusion.inputs.encoding import Names, labelled_inputs, prepare
from ozonekit.fusion.methods.registry import METHODS
from ozonekit.fusion.model import Fused
from ozonekit.fusion.validation import skill
from ozonekit.fusion.validation.maps import place_maps
from ozonekit.fusion.validation.refits import (
    ABLATIONS,
    ablation_table,
    random_splits,
    redrawn_errors,
    transfer_table,
)
from ozonekit.fusion.validation.study import Study
from ozonekit.fusion.validation.validate import SPLITS, Validation
from ozonekit.io.maps.regions import RegionsLike
from ozonekit.io.netcdf import write_netcdf
from ozonekit.io.outputs import atomic_folder, maker, write_csv
from ozonekit.io.paths import PathLike
from ozonekit.methods import checked_options

REFITS = ("random", "transfer", "redraws", *ABLATIONS)
_GROUPS = ("overall", "period", "region", "season")
_KEPT = ["row", "observed", "mean", "sd", "lower", "upper"]


@dataclass(frozen=True, repr=False)
class Analyses(Summarised):
    """The analyses of a fusion. They are described in docs/reference/outputs.md.

    Attributes
    ----------
    tables : dict of DataFrame
        By name, such as "skill", "coverage" and "importance".
    fields : dict of Dataset
        By name, such as "maps" and "site_scores".
    """

    tables: Mapping[str, pd.DataFrame]
    fields: Mapping[str, xr.Dataset]

    def save(self, folder: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        """Write NAME.csv for each table and NAME.nc for each field.

        Parameters
        ----------
        folder : str or Path
            Gets all of the files, or none.
        inputs : list of str or Path
            Files that must not be overwritten.

        Examples
        --------
        >>> import pandas as pd, ozonekit as ok
        >>> ok.Analyses({"skill": pd.DataFrame({"rmse": [4]})}, {}).save("analyses")
        >>> pd.read_csv("analyses/skill.csv")["rmse"].tolist()
        [4]
        """
        with atomic_folder(folder, inputs) as scratch:
            write_analyses(self, scratch)

    def summary(self) -> str:
        """The names of the tables and of the fields.

        Returns
        -------
        str
            A line for each kind.

        Examples
        --------
        >>> import pandas as pd, xarray as xr, ozonekit as ok
        >>> print(ok.Analyses({"skill": pd.DataFrame()}, {"maps": xr.Dataset()}).summary())
        Tables: skill
        Fields: maps
        """
        return f"Tables: {', '.join(self.tables)}\nFields: {', '.join(self.fields)}"


def write_analyses(analyses: Analyses, scratch: Path) -> None:
    """`Analyses.save`, for a caller that has made the folder safe."""
    for name, table in analyses.tables.items():
        write_csv(table, scratch / f"{name}.csv")
    for name, field in analyses.fields.items():
        small = {"dtype": "float32", "zlib": True, "complevel": 1}
        encoding = dict.fromkeys(map(str, field.data_vars), small)
        about = {"title": f"Analysis of a fusion: {name.replace('_', ' ')}", "source": maker()}
        write_netcdf(field.assign_attrs(about), scratch / f"{name}.nc", encoding)


def analyse(
    table: pd.DataFrame,
    members: Names = None,
    predictors: Names = None,
    method: str = "auto",
    seed: int = 0,
    *,
    refit: Names = None,
    compare: Names = None,
    rows: pd.DataFrame | Iterable[pd.DataFrame] | None = None,
    fused: Fused | None = None,
    validation: Validation | None = None,
    regions: RegionsLike | None = None,
    sources: Mapping[str, str] | None = None,
    non_negative: bool | None = None,
    screen: bool = True,
    optional: Names = None,
    units: str | None = None,
    quantity: str | None = None,
    **options: Any,
) -> Analyses:
    """Analyse a fusion: its skill, where its errors come from, and which inputs matter.

    Parameters
    ----------
    table, members, predictors, method, seed
        As for `fuse`.
    refit : str or list of str, optional
        Analyses that need many more fits: "random", "transfer", "redraws", "realisations",
        "sources", "predictors", "member_count", or "all".
    compare : str or list of str, optional
        Further methods to carry through every analysis.
    rows : DataFrame or iterable of DataFrame, optional
        The places and times to map. By default, the table's.
    fused, validation : Fused, Validation, optional
        Results for the same arguments, which are then not made again.
    regions : str, Path or dict, optional
        As for `validate`.
    sources, non_negative, screen, optional, units, quantity, **options
        As for `fuse`.

    Returns
    -------
    Analyses
        Tables and fields by name.

    References
    ----------
    Sun and Archibald (2021); Solazzo and Galmarini (2016) for the split of the error by moments.

    Examples
    --------
    >>> import numpy as np, pandas as pd, ozonekit as ok
    >>> lat = np.arange(30.0, 60)
    >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
    >>> skill = ok.analyse(table, "ctm", method="mean").tables["skill"]
    >>> skill.query("name == 'ctm' and by == 'overall'")["bias"].tolist()
    [-4.0]
    """
    refits, settings = checked_refits(refit), FusionSettings(method, seed, non_negative, options)
    methods = list(dict.fromkeys([method, *column_names(compare)]))
    for name in methods:
        checked_options(METHODS, name, {})
    labelled, members, predictors = labelled_inputs(table, members, predictors, units, quantity)
    training = prepare(labelled, members, predictors, sources, screen, optional)
    if fused is None:
        training.report_omissions()
    usable = labelled.to_frame()[training.used].reset_index(drop=True)
    study = Study(usable, training, settings, methods, regions, sources or {}, screen)
    models, held_out = _models(study, fused), _held_out(study, validation)
    parts = [held_out, *(_fitted(study, name, model) for name, model in models.items())]
    if "random" in refits:
        parts.append(study.held_out_by_all(random_splits(study)))
    predictions = partial(_by_split_and_method, parts)

    def candidates() -> Iterator[skill.Candidate]:
        return skill.candidates(study, predictions())

    scored = Validation(method, held_out)
    importance = {
        name: skill.importance_table(study, models[name]).set_index("kind") for name in methods
    }
    tables = {
        "scores": scored.scores,
        "scores_by_distance": scored.by_distance,
        "skill": skill.by_group(point_scores, candidates(), _GROUPS),
        "coverage": skill.coverage_table(predictions()),
        "error_moments": skill.by_group(moment_split, candidates(), ("overall", "region")),
        "importance": pd.concat(importance, names=["method"]).reset_index(),
    }
    rows = usable if rows is None else rows
    fields = {
        "site_scores": skill.site_scores(study, candidates(), held_out["split"].iloc[0]),
        "maps": place_maps(models, [rows] if isinstance(rows, pd.DataFrame) else rows),
    }
    if "transfer" in refits:
        tables["transfer"] = transfer_table(study)
    if "redraws" in refits:
        tables["error_redraws"], fields["site_errors"] = redrawn_errors(study)
    if ablations := [name for name in refits if name in ABLATIONS]:
        tables["ablations"] = ablation_table(study, ablations)
    return Analyses(tables, fields)


def _by_split_and_method(parts: list[pd.DataFrame]) -> Iterator[skill.Predictions]:
    """One at a time, since a daily table has millions. A row that comes twice counts once."""
    found = defaultdict(list)
    for part in parts:
        groups = part.groupby(["split", "method"], observed=True).indices
        for key, rows in sorted(groups.items(), key=lambda group: group[1][0]):
            found[key].append((part[_KEPT], rows))
    for (split, method), sources in found.items():
        own = pd.concat([part.take(rows) for part, rows in sources], ignore_index=True)
        yield split, method, own.drop_duplicates("row") if len(sources) > 1 else own


def checked_refits(refit: Names) -> list[str]:
    """The names in `refit`, with "all" spelled out."""
    names = column_names(refit)
    for name in names:
        check_choice("analysis", name, (*REFITS, "all"))
    return list(REFITS) if "all" in names else names


def _models(study: Study, fused: Fused | None) -> dict[str, Fused]:
    """Each method, and then the baselines, fitted to the whole table."""
    settings = study.settings
    expected = (settings.method, study.members, study.predictors, study.training.sound.sum())
    if fused and (fused.method, fused.members, fused.predictors, fused.rows_fitted) != expected:
        raise OzonekitError(
            "`fused` was fitted with another table, method or inputs. Give the same, or omit it."
        )
    known = {fused.method: fused} if fused else {}
    names = dict.fromkeys([*study.methods, "linear", *(["mean"] if study.members else [])])
    return {n: known.get(n) or Fused(settings.with_method(n).fit(study.training)) for n in names}


def _fitted(study: Study, method: str, fused: Fused) -> pd.DataFrame:
    """Predictions for the rows that were fitted: the paper's headline, and no measure of skill."""
    return fused._core.predict_as_given(study.table).assign(
        split="fitted", method=method, row=study.table.index, observed=study.training.observed
    )


def _held_out(study: Study, validation: Validation | None) -> pd.DataFrame:
    """The validation's predictions, and those of any method that it lacks on the same folds."""
    if validation is None:
        given = study.held_out(SPLITS, study.settings.method, baselines=True)
    else:
        given = _renumbered(study, validation)
    splits = {}
    for name, part in given[["split", "row", "fold"]].groupby("split", observed=True):
        splits[name] = np.full(len(study.table), NEVER)
        splits[name][part["row"]] = part["fold"]
    lacking = [name for name in study.methods if name not in given["method"].unique()]
    names = list(dict.fromkeys([*study.methods, *given["method"].cat.categories]))
    parts = [
        part.assign(
            split=part["split"].cat.set_categories(list(splits)),
            method=part["method"].cat.set_categories(names),
        )
        for part in (given, *(study.held_out(splits, name) for name in lacking))
    ]
    return pd.concat(parts, ignore_index=True) if lacking else parts[0]


def _renumbered(study: Study, validation: Validation) -> pd.DataFrame:
    """Its predictions, with `row` counting the usable rows alone."""
    given, training = validation.predictions, study.training
    row = pd.Index(np.flatnonzero(training.used)).get_indexer(given["row"])
    if (row < 0).any() or not np.array_equal(training.observed[row], given["observed"]):
        raise OzonekitError("`validation` was made from another table. Give the same, or omit it.")
    return given.assign(row=row)
