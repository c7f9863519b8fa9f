"""The quantities that a surrogate is scored on, and what their scores say."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ozonekit.atmosphere.space.grids import areas_or_globe, find_axis
from ozonekit.atmosphere.units import MOL_PER_M2_PER_DU, OZONE_KG_PER_MOL, is_amount_per_cell
from ozonekit.evaluation.field_scores import Sums, Truth
from ozonekit.evaluation.verdicts import Contest, Standing, judged
from ozonekit.surrogates.methods.baselines import BASELINES, CALLED
from ozonekit.surrogates.preparation.cell_matrix import CellMatrix, root_areas
from ozonekit.surrogates.uncertainty.error_model import LEVEL

FITTED, HELD_OUT = "fitted", "held out"
RUN_LEFT_OUT, PATTERN_SCALING = "run left out", "pattern scaling"
JUDGED = ("field", "column")  # the quantities that a verdict rests on
_MOST_MISSING = 0.5  # of a column that is scored
Tally = dict[str, Sums]  # by quantity


def added(one: Tally | None, other: Tally) -> Tally:
    return {name: one[name] + sums for name, sums in other.items()} if one else other


def interval_scores(sums: np.ndarray | None) -> dict[str, float]:
    """The coverage and the mean interval score, from `TruthPiece.interval_sums`."""
    inside, count, score, weight = np.full(4, np.nan) if sums is None else sums
    return {"coverage": inside / count, "interval_score": score / weight}


@dataclass(frozen=True)
class TruthPiece:
    """The truth at some times, for each quantity."""

    quantities: "Quantities"
    values: np.ndarray
    truths: Mapping[str, Truth]

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        """Overwrites `predicted`. Zero where nothing was observed."""
        predicted -= self.values
        if self.truths["field"].has_gaps:
            predicted[self.truths["field"].missing] = 0
        return predicted

    def interval_sums(self, quantity: str, errors: np.ndarray, half: np.ndarray) -> np.ndarray:
        """The observed values within `half` a width, and all; their weighted score, and weight."""
        truth, quantities = self.truths[quantity], self.quantities
        weights = quantities.areas if quantity == "field" else np.ones(1)
        missed = np.maximum(np.abs(errors) - half, 0)
        scores = missed * (2 / (1 - LEVEL)) + 2 * half
        if quantity == "field" and quantities.layout.nonnegative:  # the lower bound stops at zero
            scores -= np.fmax(half - errors - self.values, 0)
        if truth.has_gaps:
            scores[truth.missing] = 0
        counts = len(errors) - truth.missing.sum(axis=0)
        inside = np.count_nonzero((missed == 0) & ~truth.missing)
        return np.array([inside, counts.sum(), scores.sum(axis=0) @ weights, counts @ weights])

    def tally(self, errors: np.ndarray) -> Tally:
        reduced = self.quantities.reduced(errors)
        if "column" in reduced:
            reduced["column"][self.truths["column"].missing] = 0
        return {name: truth.sums(reduced[name]) for name, truth in self.truths.items()}


class Quantities:
    """The field, its zonal reduction and its column. A missing cell counts as at its `level`."""

    def __init__(self, layout: CellMatrix, level: np.ndarray) -> None:
        self.layout, self.level = layout, level
        grid = layout.observed
        self.areas = root_areas(grid) ** 2
        self.column = layout.column_values
        self.units = str(grid.attrs.get("units", ""))
        self._rings = None  # latitude circles by cells: the weights of the zonal sum or mean
        longitude = find_axis(grid, "longitude")
        if longitude in grid.dims and grid.sizes[longitude] > 1:
            from scipy.sparse import csr_array

            others = np.delete(np.argwhere(grid.values), grid.get_axis_num(longitude), axis=1)
            keys = others @ grid.size ** np.arange(others.shape[1])
            _, ring = np.unique(keys, return_inverse=True)
            shares = np.ones(len(ring)) if is_amount_per_cell(grid) else 1 / np.bincount(ring)[ring]
            self._rings = csr_array((shares, (ring, np.arange(len(ring)))))

    def reduced(self, values: np.ndarray) -> dict[str, np.ndarray]:
        reduced = {"field": values}
        if self._rings is not None:
            reduced["zonal"] = np.array([self._rings @ row for row in values])
        if self.column is not None:
            reduced["column"] = values @ self.column[:, None]
        return reduced

    def piece(self, values: np.ndarray) -> TruthPiece:
        field = Truth(values - self.level)
        truths = self.reduced(field.values)
        if field.has_gaps:
            for name, weight in self.reduced(1.0 - field.missing).items():
                truths[name] = np.where(weight == 0, np.nan, truths[name])
            if self.column is not None:
                # A missing cell has no error, so a column of few cells would flatter every method.
                parts = np.abs(self.column * self.level)
                truths["column"][field.missing @ parts > _MOST_MISSING * parts.sum()] = np.nan
        derived = {name: Truth(truth) for name, truth in truths.items() if name != "field"}
        return TruthPiece(self, values, {"field": field, **derived})

    def scores(self, tally: Tally, of_mean: Tally) -> list[dict[str, object]]:
        """A row for each quantity, with the change in RMSE from the time mean's."""
        own, reference = self._scores(tally), self._scores(of_mean)
        units = {"column": "DU", "total mass": "kg"}
        return [
            {"quantity": name, "units": units.get(name, self.units), **scores}
            | {"change_from_mean": scores["rmse"] / (reference[name]["rmse"] or np.nan) - 1}
            for name, scores in own.items()
        ]

    def _scores(self, tally: Tally) -> dict[str, dict[str, float]]:
        levels, areas = self.reduced(self.level[None]), self.reduced(self.areas[None])
        scores = {
            name: sums.pooled(np.abs(areas[name][0]), levels[name][0])
            for name, sums in tally.items()
            if name == "field" or sums.count.any()
        }
        by_cell = tally["field"].by_cell()
        scores["median cell"] = {name: pd.Series(cells).median() for name, cells in by_cell.items()}
        if column := scores.get("column"):
            area = float(areas_or_globe(self.layout.observed).values.sum())
            kg_per_du = area * MOL_PER_M2_PER_DU * OZONE_KG_PER_MOL
            in_kg = {name: column[name] * kg_per_du for name in ("rmse", "bias")}
            scores["total mass"] = column | in_kg
        return scores


def held_out(scores: pd.DataFrame | None, quantity: str) -> pd.DataFrame:
    """The model's own row is the first."""
    if scores is None:
        return pd.DataFrame(columns=["method", "rmse", "coverage"])
    return scores[(scores["period"] == HELD_OUT) & (scores["quantity"] == quantity)]


def best_baseline(scores: pd.DataFrame | None, quantity: str = "field") -> Contest | None:
    errors = held_out(scores, quantity).set_index("method")["rmse"]
    return Contest.of(errors.iloc[0], errors.iloc[1:]) if len(errors) else None


def headline(scores: pd.DataFrame | None) -> tuple[Standing | None, str]:
    """How the forecasts of the field and of the column stand against their best baselines."""
    contests = {f"the {name}": one for name in JUDGED if (one := best_baseline(scores, name))}
    if not contests:
        return None, "The surrogate was scored on held-out times, without a baseline."
    tone, words = judged(contests, CALLED)
    if tone == "good" and held_out(scores, "field")["method"].iloc[0] in BASELINES:
        return tone, "The surrogate is itself a simple baseline, and forecasts best of them."
    return tone, f"The surrogate forecasts {words}."


def _verdict_on_runs(scores: pd.DataFrame) -> str:
    squares = scores.set_index("method")[["rmse", "rmse_of_means"]] ** 2
    errors = np.sqrt(squares.groupby("method", sort=False).mean())
    (own, of_means), (peer, of_peer_means) = errors.to_numpy()
    units, coverage = f" {scores['units'].iloc[0]}".rstrip(), scores["coverage"].mean()
    contest = Contest.of(of_means, {PATTERN_SCALING: of_peer_means})
    assert contest
    words = contest.in_words({PATTERN_SCALING: PATTERN_SCALING})
    return (
        f"With each of {scores['run'].nunique()} runs left out in turn, its RMSE is {own:.3g}"
        f"{units}, and pattern scaling's {peer:.3g}. For each month's mean over 20 years, it is "
        f"{of_means:.3g}{units}: {words}."
    ) + f" Its 90 % interval holds {100 * coverage:.0f} % of the values." * bool(pd.notna(coverage))


def verdict(scores: pd.DataFrame) -> str:
    """How the first method of a table of scores forecasts, beside the strongest baseline."""
    if (scores["period"] == RUN_LEFT_OUT).any():
        return _verdict_on_runs(scores)
    if (rows := held_out(scores, "field")).empty:
        return "No held-out times were scored, so nothing shows how well it forecasts."
    start, end = rows[["start", "end"]].iloc[0]
    lines = [f"Held out from {start} to {end}. {headline(scores)[1]}"]
    for quantity in JUDGED:
        for own in held_out(scores, quantity)[:1].itertuples():
            text = f"For the {quantity}, its RMSE is {own.rmse:.3g} {own.units}".rstrip()
            if contest := best_baseline(scores, quantity):
                text += f": {contest.in_words(CALLED)}"
            if pd.notna(own.coverage):
                text += f". Its 90 % interval holds {100 * own.coverage:.0f} % of those values"
            lines.append(f"{text}.")
    return "\n".join(lines)
