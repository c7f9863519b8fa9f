"""Scores of each raw member and each method, in groups and at sites, and inputs' importance."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.evaluation.point_scores import point_scores
from ozonekit.fusion.model import Fused
from ozonekit.fusion.validation.study import Study

# The split, the method, and its predictions
Predictions = tuple[str, str, pd.DataFrame]
# The kind (member, source or method), the name, the split, and the labelled predictions
Candidate = tuple[str, str, str, pd.DataFrame]

_SITE_SCORES = ["rows", "correlation", "bias", "nmb", "rmse"]
_SAMPLE_ROWS = 1500


def candidates(study: Study, predictions: Iterable[Predictions]) -> Iterator[Candidate]:
    """Each method under each split, then each raw member, and each source with several runs."""
    for split, method, part in predictions:
        yield "method", method, split, study.labelled(part).assign(overall=0)
    known = study.labels.assign(observed=study.training.observed, overall=0)
    for source, members in study.members_of.items():
        runs = study.runs_of(source)
        for name in members:
            yield "member", name, "raw", known.assign(mean=runs[name])
        if len(members) > 1:
            yield "source", source, "raw", known.assign(mean=runs.mean(axis=1))


def coverage_table(predictions: Iterable[Predictions]) -> pd.DataFrame:
    """The share of observations within 1, 2 and 3 sd, for each split and method."""
    rows = []
    for split, method, part in predictions:
        if len(scored := part.dropna(subset=["mean"])):
            error = (scored["mean"] - scored["observed"]).abs()
            within = {f"within_{k}_sd": (error <= k * scored["sd"]).mean() for k in (1, 2, 3)}
            rows.append({"split": split, "method": method, **within, "rows": len(scored)})
    return pd.DataFrame(rows)


def site_scores(study: Study, scored: Iterable[Candidate], split: str) -> xr.Dataset:
    """Each site's correlation, bias and RMSE: for raw members, and for methods under `split`."""
    kinds, parts = {}, []
    for kind, name, own_split, part in scored:
        if own_split in (split, "raw"):
            name = name if name not in kinds else f"{name} ({kind})"
            kinds[name] = kind
            parts.append(point_scores(part, ["site"]).set_index("site")[_SITE_SCORES])
    dataset = study.at_sites(pd.concat(parts, keys=list(kinds), names=["name", "site"]))
    dataset = dataset.sel(name=list(kinds)).assign_coords(name=np.array(list(kinds)))
    return dataset.assign_coords(kind=("name", list(kinds.values()))).assign_attrs(split=split)


def by_group(
    score: Callable[[pd.DataFrame, list[str]], pd.DataFrame],
    scored: Iterable[Candidate],
    groupings: tuple[str, ...],
) -> pd.DataFrame:
    """The `score` of each candidate, in each group of each of `groupings`."""
    parts = {
        (kind, name, split, by): score(part, [by]).set_index(by).rename(index=_group_name)
        for kind, name, split, part in scored
        for by in groupings
    }
    return pd.concat(parts, names=["kind", "name", "split", "by", "group"]).reset_index()


def _group_name(label: object) -> str:
    return label if isinstance(label, str) else "all"


def importance_table(study: Study, fused: Fused) -> pd.DataFrame:
    """The root-mean-square `change` of the prediction when an input is shuffled between rows.

    `share` is the part of the summed squares. Members and their sources are two accounts of the
    same thing, so either, with the predictors and indices, sums to one.
    """
    shuffles = {
        **{("source", name): members for name, members in study.members_of.items()},
        **{("member", name): [name] for name in study.members},
        **{("predictor", name): [name] for name in study.predictors},
        ("index", "place"): ["lat", "lon"],
        ("index", "time"): ["time"],
    }
    rng = np.random.default_rng(study.settings.seed)
    columns = list(dict.fromkeys(name for names in shuffles.values() for name in names))
    rows = study.table[columns].take(rng.permutation(len(study.table))[:_SAMPLE_ROWS])
    others = rows.take(rng.permutation(len(rows))).set_axis(rows.index)
    variants = [rows.assign(**others[names]) for names in shuffles.values()]
    predicted = fused._core.predict_as_given(pd.concat([rows, *variants]))["mean"].to_numpy()
    plain, *shuffled = predicted.reshape(-1, len(rows))

    table = pd.DataFrame(list(shuffles), columns=["kind", "name"])
    squares = pd.Series(np.nanmean((shuffled - plain) ** 2, axis=1))
    is_source, is_member = table["kind"] == "source", table["kind"] == "member"
    share = squares / squares[~is_member].sum()
    share[is_member] = share[is_source].sum() * squares[is_member] / squares[is_member].sum()
    return table.assign(change=np.sqrt(squares), share=share)
