"""The quantities that a surrogate is scored on, and what their scores say."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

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
SCORED_YEARS = 20  # at most, in each mean of a calendar month of a run left out
JUDGED = ("field", "column")  # the quantities that a verdict rests on
_MOST_MISSING = 0.5  # of a column that is scored
Tally = dict[str, Sums]  # by quantity


def added(one: Tally | None, other: Tally) -> Tally:
    return {name: one[name] + sums for name, sums in other.items()} if one else other


def interval_sums(
    truth: Truth,
    errors: np.ndarray,
    half: np.ndarray,
    weights: np.ndarray,
    nonnegative: np.ndarray | None = None,
) -> np.ndarray:
    """The observed values within `half` a width, and all; their weighted score, and weight.

    `nonnegative` is the true values, if the lower bound stops at zero.
    """
    scores = np.abs(errors)
    scores -= half
    inside = scores <= 0
    scores.clip(0, np.inf, out=scores)
    scores *= 2 / (1 - LEVEL)
    width = 2 * half
    if nonnegative is not None and (below_zero := half - errors > nonnegative).any():
        width = np.where(below_zero, half + errors + nonnegative, width)
    scores += width
    if truth.has_gaps:
        scores[truth.missing], inside[truth.missing] = 0, False
    totals = truth.count.sum(), np.sum(scores @ weights), truth.count @ weights
    return np.array([np.count_nonzero(inside), *totals])


def interval_scores(sums: np.ndarray | None) -> dict[str, float]:
    """The coverage and the mean interval score, from `interval_sums`."""
    inside, count, score, weight = np.full(4, np.nan) if sums is None else sums
    return {"coverage": inside / count, "interval_score": score / weight}


@dataclass(frozen=True)
class Rings:
    """The cells of some whole latitude circles, circle by circle."""

    cells: slice | np.ndarray
    starts: np.ndarray | None = None  # of each circle, if the field has longitudes
    shares: np.ndarray | None = None  # of a cell in each circle's sum or mean

    def reduced(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """`values` are of these cells."""
        if self.starts is None:
            return {"field": values}
        return {"field": values, "zonal": np.add.reduceat(values, self.starts, 1) * self.shares}


@dataclass(frozen=True)
class TruthPiece:
    """The truth at some times in some `rings`. Only a piece of every cell has the column's."""

    quantities: "Quantities"
    rings: Rings
    values: np.ndarray
    truths: Mapping[str, Truth]

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        """Overwrites `predicted`, which is of the rings' cells. Zero where nothing was observed."""
        predicted -= self.values
        if self.truths["field"].has_gaps:
            predicted[self.truths["field"].missing] = 0
        return predicted

    def tally(self, errors: np.ndarray) -> Tally:
        reduced = self.rings.reduced(errors)
        if "column" in self.truths:
            miss = errors @ self._column_weights[:, None]
            reduced["column"] = np.where(self.truths["column"].missing, 0, miss)
        return {name: truth.sums(reduced[name]) for name, truth in self.truths.items()}

    def column_parts(self) -> np.ndarray:
        """These cells' share of the column, of its weights that were seen, and of what was not."""
        field, weights = self.truths["field"], self._column_weights
        parts = np.zeros((3, len(self.values)))
        parts[0], parts[1] = field.values @ weights, weights.sum()
        if field.has_gaps:
            sizes = np.abs(weights * self.quantities.level[self.rings.cells])
            parts[1:] = ~field.missing @ weights, field.missing @ sizes
        return parts

    @property
    def _column_weights(self) -> np.ndarray:
        assert self.quantities.column is not None
        return self.quantities.column[self.rings.cells]


class Quantities:
    """The field, its zonal reduction and its column. A missing cell counts as at its `level`."""

    def __init__(self, layout: CellMatrix, level: np.ndarray) -> None:
        self.layout, self.level = layout, level
        grid = layout.observed
        self.areas = root_areas(grid) ** 2
        self.column = layout.column_values
        self.units = str(grid.attrs.get("units", ""))
        self.rings = Rings(slice(None))
        longitude = find_axis(grid, "longitude")
        if longitude in grid.dims and grid.sizes[longitude] > 1:
            others = np.delete(np.argwhere(grid.values), grid.get_axis_num(longitude), axis=1)
            keys = others @ grid.size ** np.arange(others.shape[1])[::-1]
            order = np.argsort(keys, kind="stable")
            _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
            shares = np.ones(len(counts)) if is_amount_per_cell(grid) else 1 / counts
            self.rings = Rings(
                slice(None) if (np.diff(order) == 1).all() else order, starts, shares
            )

    def blocks(self, size: int) -> list[Rings]:
        """All the rings, in blocks of about `size` cells."""
        whole, count = self.rings, len(self.level)
        starts = np.arange(count) if whole.starts is None else whole.starts
        firsts = np.flatnonzero(np.diff(starts // size, prepend=-1))
        edges, blocks = np.append(starts, count), []
        for first, last in pairwise([*firsts, len(starts)]):
            cut = slice(edges[first], edges[last])
            cells = cut if isinstance(whole.cells, slice) else whole.cells[cut]
            if whole.shares is None:
                blocks.append(Rings(cells))
            else:
                blocks.append(
                    Rings(cells, starts[first:last] - cut.start, whole.shares[first:last])
                )
        return blocks

    def in_cell_order(self, values: np.ndarray) -> np.ndarray:
        """From the order of the rings, along the last axis."""
        cells = self.rings.cells
        return values if isinstance(cells, slice) else values[..., np.argsort(cells)]

    def joined(self, tallies: list[Tally]) -> Tally:
        """The tally of all the rings, from those of their `blocks`."""
        whole = {}
        for name in tallies[0]:
            parts = zip(*(vars(tally[name]).values() for tally in tallies), strict=True)
            sums = np.array([np.concatenate(part) for part in parts])
            whole[name] = Sums(*(self.in_cell_order(sums) if name == "field" else sums))
        return whole

    def reduced(self, values: np.ndarray) -> dict[str, np.ndarray]:
        reduced = self.rings.reduced(values[:, self.rings.cells]) | {"field": values}
        if self.column is not None:
            reduced["column"] = values @ self.column[:, None]
        return reduced

    def part(self, values: np.ndarray, rings: Rings) -> TruthPiece:
        """Of some `rings`, from `values` of every cell."""
        values = values[:, rings.cells].astype(np.float64, order="C")
        field = Truth(values - self.level[rings.cells])
        truths = {"field": field}
        if (zonal := rings.reduced(field.values).get("zonal")) is not None:
            if field.has_gaps:
                zonal[rings.reduced(1.0 - field.missing)["zonal"] == 0] = np.nan
            truths["zonal"] = Truth(zonal)
        return TruthPiece(self, rings, values, truths)

    def piece(self, values: np.ndarray) -> TruthPiece:
        piece = self.part(values, self.rings)
        if self.column is None:
            return piece
        column = self.column_truth(piece.column_parts())
        return replace(piece, truths={**piece.truths, "column": column})

    def column_truth(self, parts: np.ndarray) -> Truth:
        """From the sum of every ring's `column_parts`."""
        column, seen, unseen = parts
        # A missing cell has no error, so a column of few cells would flatter every method.
        too_few = unseen > _MOST_MISSING * np.abs(self.column * self.level).sum()
        return Truth(np.where(too_few | (seen == 0), np.nan, column)[:, None])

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


def _over_runs(scores: pd.DataFrame, error: str) -> pd.Series:
    """Each method's `error`, pooled over the runs left out. The model's own is the first."""
    return (scores[error] ** 2).groupby(scores["method"], sort=False).mean() ** 0.5


def contest_on_runs(scores: pd.DataFrame) -> Contest:
    """It is on the means of calendar months, since no method can know a run's own weather."""
    errors = _over_runs(scores, "rmse_of_means")
    contest = Contest.of(errors.iloc[0], errors.iloc[1:])
    assert contest
    return contest


def _verdict_on_runs(scores: pd.DataFrame) -> str:
    (own, peer), (of_means, _) = (_over_runs(scores, name) for name in ("rmse", "rmse_of_means"))
    units, coverage = f" {scores['units'].iloc[0]}".rstrip(), scores["coverage"].mean()
    words = contest_on_runs(scores).in_words({PATTERN_SCALING: PATTERN_SCALING})
    return (
        f"With each of {scores['run'].nunique()} runs left out in turn, its RMSE is {own:.3g}"
        f"{units}, and pattern scaling's {peer:.3g}. For each calendar month's mean over up to "
        f"{SCORED_YEARS} years, its RMSE is {of_means:.3g}{units}: {words}."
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
