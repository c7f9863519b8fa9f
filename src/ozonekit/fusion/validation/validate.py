"""Honest skill: refit without some sites, blocks, years or regions, and predict those."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ozonekit.atmosphere.space.grids import factorize_places
from ozonekit.checks import check_choice, check_whole_number, counted
from ozonekit.display import Summarised
from ozonekit.errors import OzonekitError
from ozonekit.evaluation.point_scores import point_scores
from ozonekit.evaluation.splits import NEVER, block_folds, future_fold, random_folds, site_folds
from ozonekit.evaluation.verdicts import Contest
from ozonekit.fusion.fuse import FusionSettings
from ozonekit.fusion.inputs.columns import Roles, column_names, coordinates, require_columns
from ozonekit.fusion.inputs.encoding import (
    Names,
    TooFewObservations,
    TrainingSet,
    labelled_inputs,
    prepare,
)
from ozonekit.fusion.inputs.tables import Table
from ozonekit.io.maps.regions import RegionsLike, open_regions
from ozonekit.parallel import in_processes
from ozonekit.progress import track_lazily

_log = logging.getLogger(__name__)

SPLITS = ("sites", "blocks", "future", "regions")
_BLOCKS_PER_FOLD = 4
_REGIONS = 3
_DISTANCE_EDGES_KM = [0, 10, 30, 100, 300, 1000, 3000, np.inf]
# Quicker methods and fewer folds do not repay starting processes. JAX, and trees on more values,
# keep the cores busy by themselves, with one copy of the table.
_SIDE_BY_SIDE_METHOD, _SIDE_BY_SIDE_FOLDS, _SIDE_BY_SIDE_VALUES = "auto", 4, 3_000_000
_PLACE_AND_TIME_VALUES = 6  # of a row

# The rows to fit, the rows to predict, and the labels of those
_Fold = tuple[TrainingSet, pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True, repr=False)
class Validation(Summarised):
    """Held-out predictions of a method and the baselines, and their scores.

    Attributes
    ----------
    method : str
        The method that was validated.
    predictions : DataFrame
        `split`, `method`, `fold`, `row` (the position in the table), `site`, `lat`, `lon`, `time`,
        `observed`, and the columns of `Fused.predict(details=True)`.
    scores : DataFrame
        A row for each split and method, pooled over folds.
    by_distance : DataFrame
        Scores at new sites, for each method and band of distance to the nearest station.
    """

    method: str
    predictions: pd.DataFrame

    @property
    def scores(self) -> pd.DataFrame:
        return point_scores(self.predictions, ["split", "method"])

    @property
    def by_distance(self) -> pd.DataFrame:
        predictions, edges, scores = self.predictions, np.array(_DISTANCE_EDGES_KM), []
        is_spatial = ~predictions["split"].isin(["future", "random"])
        for method in predictions["method"].cat.categories:  # all at once would double the memory
            own = predictions[is_spatial & (predictions["method"] == method)]
            band = np.searchsorted(edges[1:-1], own["distance_km"], side="right")
            banded = own.assign(from_km=edges[band], to_km=edges[band + 1])
            scores.append(point_scores(banded, ["method", "from_km", "to_km"]))
        return pd.concat(scores, ignore_index=True)

    def summary(self) -> str:
        """The method's error and coverage, and whether a baseline does as well or better.

        Returns
        -------
        str
            A line for each split.

        Examples
        --------
        >>> import numpy as np, pandas as pd, ozonekit as ok
        >>> lat = np.arange(30.0, 60)
        >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
        >>> ok.validate(table, "ctm", method="mean", splits="sites", folds=2).summary()[:31]
        'Held-out sites: mean has RMSE 4'
        """
        lines = []
        for split, scores in self.scores.set_index("method").groupby("split", observed=True):
            own, baselines = scores.loc[self.method], scores["rmse"].drop(self.method)
            line = (
                f"Held-out {split}: {self.method} has RMSE {own['rmse']:.3g}, "
                f"and its 90 % interval covers {100 * own['coverage']:.0f} %"
            )
            if listed := ", ".join(f"{name} {value:.3g}" for name, value in baselines.items()):
                line += f" ({listed})"
                contest = Contest.of(own["rmse"], baselines)
                if contest and contest.tone != "good":
                    rival = {contest.rival: f"the baseline {contest.rival!r}"}
                    line += f": {contest.in_words(rival)}"
            lines.append(line)
        return "\n".join(lines)

    def _table(self) -> pd.DataFrame:
        return self.scores


def validate(
    table: Table,
    members: Names = None,
    predictors: Names = None,
    method: str = "auto",
    seed: int = 0,
    *,
    splits: Iterable[str] | Mapping[str, Any] = SPLITS,
    folds: int = 5,
    most_folds: int | None = None,
    regions: RegionsLike | None = None,
    baselines: bool = True,
    roles: Roles | None = None,
    sources: Mapping[str, str] | None = None,
    non_negative: bool | None = None,
    screen: bool = True,
    optional: Names = None,
    units: str | None = None,
    quantity: str | None = None,
    **options: Any,
) -> Validation:
    """Score `fuse` with these arguments on observations that it has not seen.

    Each fold is screened and fitted on its own, and every held-out observation is scored.

    Parameters
    ----------
    table, members, predictors, method, seed
        As for `fuse`.
    splits : str, list of str or dict
        Any of "sites", "blocks", "future", "regions" and "random" (rows). Or columns of folds, or
        a fold number for each row by the split's name; -1 is never held out.
    folds : int
        The number of folds of "sites", "blocks" and "random".
    most_folds : int, optional
        Hold out only the first so many folds of each split.
    regions : str, Path or dict, optional
        A column of region labels, or as for `exposure`. By default, three clusters of sites.
    baselines : bool
        Whether the methods "mean", "linear" and "kriging" are scored too.
    roles : callable, optional
        Gives the members and predictors from a fold's rows, if they were chosen from the data.
    sources, non_negative, screen, optional, units, quantity, **options
        As for `fuse`.

    Returns
    -------
    Validation
        The held-out predictions and their scores.

    Examples
    --------
    >>> import numpy as np, pandas as pd, ozonekit as ok
    >>> lat = np.arange(30.0, 60)
    >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
    >>> scores = ok.validate(table, "ctm", method="linear", splits="sites", folds=2).scores
    >>> scores.set_index("method")["rmse"].round().to_dict()
    {'linear': 0.0, 'mean': 4.0, 'kriging': 0.0}
    """
    settings = FusionSettings(method, seed, non_negative, options)
    if most_folds is not None:
        check_whole_number("most_folds", most_folds, 1)
    labelled, members, predictors = labelled_inputs(table, members, predictors, units, quantity)
    table, whole = labelled.rows, prepare(labelled, members, predictors, sources, screen, optional)
    # These are optional in every fold, so that a held-out row which lacks one is scored too.
    lacked = {*whole.optional, *whole.set_aside.columns}
    whole.report_omissions()
    if whole.set_aside:
        _log.info(
            "Held-out rows are all scored, with %s that a fit sets aside.",
            counted(len(whole.set_aside), "value"),
        )
    fold_numbers = _fold_numbers(table, whole, splits, folds, regions, seed)
    simple = ["mean"] * bool(whole.inputs.members) + ["linear", "kriging"]
    methods = list(dict.fromkeys([method, *(simple if baselines else [])]))
    jobs = [
        (split, fold)
        for split, numbers in fold_numbers.items()
        for fold in np.unique(numbers[numbers != NEVER])[:most_folds]
    ]
    side_by_side = (
        method == _SIDE_BY_SIDE_METHOD
        and len(jobs) >= _SIDE_BY_SIDE_FOLDS
        and len(whole.rows) * (len(members + predictors) + _PLACE_AND_TIME_VALUES)
        <= _SIDE_BY_SIDE_VALUES
    )

    def each_fold() -> Iterator[_Fold]:
        positions = np.flatnonzero(whole.used)
        for split, fold in jobs:
            held = fold_numbers[split] == fold
            unseen = np.isin(whole.original, whole.original[held])  # with their repeats
            rows, row = table.iloc[positions[~unseen]], positions[held]
            try:
                own, others = roles(rows) if roles else (members, predictors)
                groups = {name: source for name, source in (sources or {}).items() if name in own}
                may_lack = [name for name in others if name in lacked]
                training = prepare(
                    replace(labelled, rows=rows), own, others, groups, screen, may_lack
                )
            except TooFewObservations:
                _log.info("Skipped a fold of %s: it leaves too few observations to fit.", split)
                continue
            test = table.iloc[row].reset_index(drop=True)
            labels = pd.DataFrame({"split": split, "method": "", "fold": fold, "row": row})
            labels = labels.join(test.filter(["site", "lat", "lon", "time"]))
            yield training, test, labels.assign(observed=whole.observed[held])

    work = partial(_predicted, settings, methods)
    results = in_processes(work, each_fold()) if side_by_side else map(work, each_fold())
    order = {"split": pd.CategoricalDtype([*fold_numbers]), "method": pd.CategoricalDtype(methods)}
    parts = [part.astype(order) for part in track_lazily(results, "Validating", len(jobs))]
    if not parts:
        raise OzonekitError(
            f"No fold of {', '.join(fold_numbers)} leaves enough observations to fit. "
            "Add sites or time steps, or choose other splits."
        )
    return Validation(method, pd.concat(parts, ignore_index=True))


def region_labels(table: pd.DataFrame, regions: RegionsLike) -> pd.Categorical:
    """`regions` is a column's name, or anything that `open_regions` takes. NaN is no region."""
    if isinstance(regions, str) and regions in table.columns:
        require_columns(table, [regions])
        return pd.Categorical(table[regions].astype("string"))
    try:
        opened = open_regions(regions)
    except OzonekitError as error:
        raise OzonekitError(f"regions names no column of the table. {error}") from error
    place, lat, lon = factorize_places(*coordinates(table))
    names = pd.Series(opened.label(lat, lon))
    return pd.Categorical(names.mask(names == ""))[place]


def _predicted(settings: FusionSettings, methods: list[str], fold: _Fold) -> pd.DataFrame:
    """One fold's predictions by each of `methods`."""
    (training, test, labels), parts = fold, []
    for name in methods:
        if name == "mean" and name != methods[0] and not training.inputs.members:
            continue
        fused = settings.with_method(name).fit(training)
        parts.append(labels.assign(method=name).join(fused.predict_prepared(test, details=True)))
    return pd.concat(parts)


def _fold_numbers(
    table: pd.DataFrame,
    whole: TrainingSet,
    splits: Iterable[str] | Mapping[str, Any],
    folds: int,
    regions: RegionsLike | None,
    seed: int,
) -> dict[str, np.ndarray]:
    """For each split, the fold of each usable row."""
    names = column_names(splits)
    are_columns = set(names) <= set(table.columns) and not set(names) <= {*SPLITS, "random"}
    if are_columns and not isinstance(splits, Mapping):
        given = {name: table[name].mask(table[name].isin([-1])) for name in names}
        splits = {name: pd.factorize(column, sort=True)[0] for name, column in given.items()}
    if isinstance(splits, Mapping):
        return {name: _given_folds(name, given, whole) for name, given in splits.items()}
    check_whole_number("folds", folds, 2)
    rows = whole.rows
    lat, lon = _site_positions(table, whole)
    ways = {
        "sites": lambda: site_folds(lat, lon, folds, seed),
        "blocks": lambda: block_folds(lat, lon, folds, _BLOCKS_PER_FOLD * folds, seed),
        "future": lambda: future_fold(rows.days),
        "regions": lambda: block_folds(lat, lon, _REGIONS, _REGIONS, seed),
        "random": lambda: random_folds(len(rows), folds, seed),
    }
    if regions is not None:
        ways["regions"] = lambda: region_labels(table[whole.used], regions).codes.astype(int)
    for name in names:
        check_choice("split", name, ways)
    return {name: ways[name]() for name in names}


def _given_folds(name: str, given: Any, whole: TrainingSet) -> np.ndarray:
    numbers = np.asarray(given)
    if numbers.shape != whole.used.shape or numbers.dtype.kind not in "iu":
        raise OzonekitError(
            f"The split {name!r} must give a whole number for each of the table's "
            f"{len(whole.used)} rows: its fold, or -1 to keep it in every fit."
        )
    return numbers[whole.used]


def _site_positions(table: pd.DataFrame, whole: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """One position for each station, so that one which moved or has two names is held out whole."""
    first, place = whole.rows.places
    if "site" in table:
        site, names = pd.factorize(table["site"][whole.used])
        named, count = site >= 0, len(first) + len(names)
        pairs = place[named], len(first) + site[named]
        links = coo_array((np.ones(named.sum(), dtype=bool), pairs), (count, count))
        group = connected_components(links, directed=False)[1][place]
        _, first, place = np.unique(group, return_index=True, return_inverse=True)
    return whole.rows.lat[first[place]], whole.rows.lon[first[place]]
