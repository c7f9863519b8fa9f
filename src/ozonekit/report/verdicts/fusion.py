"""How well a fusion predicts held-out observations, and where not to trust it."""

from collections.abc import Mapping

import pandas as pd

from ozonekit.evaluation.verdicts import TOO_FEW_COVERED, Contest, Tone, Verdict, judged, worst
from ozonekit.fusion.model import Fused, FusionModel
from ozonekit.fusion.validation.validate import Validation
from ozonekit.plot.wording import amount, duration, listed, number, percent

_SPLITS = {
    "sites": "held-out sites",
    "blocks": "held-out blocks of sites",
    "future": "later times",
    "regions": "held-out regions",
    "random": "random rows",
}
_BASELINES = {
    "mean": "the mean of the models",
    "linear": "a linear fit",
    "kriging": "plain kriging",
}
_NO_SKILL_R2 = 0.05
_FEW_ROWS, _ROWS_IN_A_BAND = 30, 100
_FLATTERING = "These scores also steered the fit, so they can flatter it."
_LIKE_THE_STATIONS = "No station tests places unlike its own, such as open sea or high mountains."


def held_out_name(split: object) -> str:
    return _SPLITS.get(str(split), f"the folds of {split}")


def verdict_on(result: Fused | Validation) -> Verdict:
    if isinstance(result, Fused):
        return unvalidated(result._core, [])
    return validated(result, result.scores, "", by_distance(result.by_distance, result.method))


def validated(
    validation: Validation, scores: pd.DataFrame, units: str, further: list[str]
) -> Verdict:
    """`scores` are the validation's, and `further` are cautions found elsewhere."""
    evidence, cautions, contests = [], [], dict[str, Contest]()
    has_faults = False
    for split, rows in scores.set_index("method").groupby("split", observed=True):
        if validation.method not in rows.index:
            continue
        where, own = held_out_name(split), rows.loc[validation.method]
        contest = _contest(rows, validation.method)
        line = f"For {where}, the RMSE is {amount(own['rmse'], units)}"
        if contest:
            contests[where] = contest
            line += f", {contest.against(_BASELINES)}"
            if contest.tone != "good":
                cautions.append(f"For {where}, the fusion does {contest.in_words(_BASELINES)}.")
        evidence.append(f"{line}. The {percent(0.9)} interval holds {percent(own['coverage'])}.")
        cautions += (faults := _faults(where, own))
        has_faults |= bool(faults)
    tone, headline = _headline(contests)
    if has_faults:
        tone = worst(tone, "doubtful")
    cautions += [*further, *_untested(validation), _LIKE_THE_STATIONS]
    return Verdict(tone, headline, evidence, cautions)


def by_distance(bands: pd.DataFrame, method: str) -> list[str]:
    """Cautions for the distances from a station at which a baseline wins, or the interval fails."""
    lost, narrow = [], []
    for (near, far), rows in bands.set_index("method").groupby(["from_km", "to_km"]):
        if method not in rows.index or (own := rows.loc[method])["rows"] < _ROWS_IN_A_BAND:
            continue
        span = f"{number(near)} to {number(far)}" if far < float("inf") else f"over {number(near)}"
        contest = _contest(rows, method)
        lost += [span] * bool(contest and contest.tone == "poor")
        narrow += [span] * bool(own["coverage"] < TOO_FEW_COVERED)
    faults = {"a baseline does better": lost, "the interval is too narrow": narrow}
    return [f"At {listed(at)} km from a station, {fault}." for fault, at in faults.items() if at]


def unvalidated(fused: FusionModel, further: list[str]) -> Verdict:
    cautions = [
        "Without a test on held-out data, nothing shows that it beats a simpler estimate.",
        *further,
        _LIKE_THE_STATIONS,
    ]
    evidence = inner_evidence(fused.inner_scores, fused.labels.units)
    return Verdict("doubtful", "The fusion has not been validated.", evidence, cautions)


def inner_evidence(scores: Mapping[str, Mapping[str, float]], units: str) -> list[str]:
    """What a fit's own folds say."""
    lines = []
    for kind, own in scores.items():
        line = f"At {kind}, the fit's RMSE is {amount(own['rmse'], units)}"
        if contest := inner_contest(own):
            line += f", {contest.difference} that of {_BASELINES['mean']}"
        lines.append(f"{line}.")
    return [*lines, _FLATTERING] if lines else []


def inner_contest(scores: Mapping[str, float]) -> Contest | None:
    rivals = pd.Series({"mean": scores.get("member_mean")}, dtype=float)
    return Contest.of(scores["rmse"], rivals)


def _contest(rows: pd.DataFrame, method: str) -> Contest | None:
    """`rows` are by method. One that is there for comparison is no baseline."""
    errors = rows["rmse"]
    return Contest.of(errors[method], errors.drop(method).filter(_BASELINES))


def _headline(contests: dict[str, Contest]) -> tuple[Tone, str]:
    if not contests:
        return "neutral", "The fusion was scored on held-out data, with no simpler baseline."
    tone, words = judged(contests, _BASELINES)
    return tone, f"On held-out data the fusion does {words}."


def _faults(where: str, own: pd.Series) -> list[str]:
    faults = []
    if own["rows"] < _FEW_ROWS:
        faults.append(f"For {where}, only {own['rows']:.0f} observations were scored.")
    if own["r2"] < _NO_SKILL_R2:
        faults.append(
            f"For {where}, R² is {number(own['r2'])}, so a constant would do about as well, or "
            "better."
        )
    if own["coverage"] < TOO_FEW_COVERED:
        faults.append(
            f"For {where}, the interval is too narrow: it holds only {percent(own['coverage'])}."
        )
    return faults


def _untested(validation: Validation) -> list[str]:
    predictions, found = validation.predictions, []
    if (furthest := predictions["distance_km"].quantile(0.99)) >= 1:
        found.append(f"Places over {number(furthest)} km from a station are hardly tested.")
    else:
        found.append("No place was held out, so places away from the stations are untested.")
    if (days := predictions["gap_days"].max()) > 0:
        found.append(f"Times over {duration(days / 365.25)} from any observation are untested.")
    else:
        found.append("No time was held out, so other times are untested.")
    return found
