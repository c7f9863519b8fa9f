"""Carry fits and their error models from the sample of cells to the whole grid.

A pattern is a weighted sum of the field's times. The weights are found on the sample, and
applied to every cell. For DMD and the baselines that is each cell's exact least-squares fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from ozonekit.atmosphere.screening import BadValues
from ozonekit.errors import OzonekitError
from ozonekit.surrogates.core import SurrogateCore
from ozonekit.surrogates.large.passes import one_pass
from ozonekit.surrogates.large.survey import Screen, Survey
from ozonekit.surrogates.methods.baselines import RECENT, recent
from ozonekit.surrogates.preparation.snapshots import Snapshots
from ozonekit.surrogates.uncertainty.calibration import ErrorCalibrator, weather_terms
from ozonekit.surrogates.uncertainty.error_model import ErrorModel

_CELLS_AT_ONCE = 4096  # stays in cache between the steps
_MOST_PASSES_FOR_GAPS = 12
_SETTLED = 1e-4  # of the sum of squares
_EXTRA_MODES = 24
_QUIET_CELL_VARIANCE = 1e-4  # of the mean cell's
_ROUNDING = 1e-5


@dataclass(frozen=True)
class SampleFits:
    """Models of the same snapshots, which are a sample of the cells if there is a `survey`."""

    models: list[SurrogateCore]
    sample: Snapshots
    survey: Survey | None

    @cached_property
    def series(self) -> list[np.ndarray]:
        """Each model's, at the sample's times."""
        dates = self.sample.timeline.dates
        return [model.fit.series(model.timeline(dates)) for model in self.models]


@dataclass(frozen=True)
class Projection:
    """`mean + scale * basis @ coordinates` is the part of the field that the basis holds."""

    basis: np.ndarray  # times by series, orthonormal, the first being constant
    coordinates: np.ndarray  # series by cells
    mean: np.ndarray
    outside: np.ndarray  # each cell's sum of squares that the basis leaves
    column: np.ndarray  # at each time, about its mean and in units of `scale`
    set_aside: BadValues

    def patterns(self, mixture: np.ndarray) -> np.ndarray:
        """Terms by cells, from each term's `mixture` of the basis."""
        return mixture.astype(np.float32) @ self.coordinates

    def misfits(self, series: np.ndarray, mixture: np.ndarray, sampled: np.ndarray) -> np.ndarray:
        """Sums of squares about a fit: of each cell, of the column, and of the `sampled` column."""
        inside = self.patterns(self.basis.T @ series @ mixture - np.eye(mixture.shape[1]))
        fitted = series @ (mixture @ (self.basis.T @ self.column))
        columns = [np.sum((true - fitted) ** 2) for true in (self.column, sampled)]
        return np.append(self.outside + np.einsum("kc,kc->c", inside, inside), columns)


@dataclass
class _Sums:
    """Over some times: each cell's coordinates and sum of squares, and the column at each time."""

    coordinates: np.ndarray
    squares: np.ndarray
    column: np.ndarray
    set_aside: BadValues

    def __iadd__(self, later: Self) -> Self:
        self.coordinates += later.coordinates
        self.squares += later.squares
        self.column += later.column
        self.set_aside += later.set_aside
        return self


@dataclass(frozen=True)
class _Summing:
    """The reader of the second pass."""

    basis: np.ndarray  # as in `Projection`
    rows: np.ndarray  # the basis at every time of the field, even an empty one
    present: np.ndarray
    counts: np.ndarray
    observed: np.ndarray
    level: np.ndarray
    scale: float
    column_weights: np.ndarray
    screen: Screen | None
    earlier: np.ndarray | None = None  # the last pass's coordinates, which fill the gaps

    @classmethod
    def of(cls, fits: SampleFits, survey: Survey) -> "_Summing":
        basis, layout = _basis(fits), fits.models[0].layout
        present, counts, level = survey.present, survey.counts, survey.level
        rows = np.zeros((len(present), basis.shape[1]), np.float32)
        rows[present] = basis
        weights = np.zeros(len(level)) if layout.column_values is None else layout.column_values
        observed, scale = layout.observed.values.ravel(), fits.sample.scale
        return cls(basis, rows, present, counts, observed, level, scale, weights, survey.screen)

    @property
    def times(self) -> int:
        return len(self.present)

    def nothing(self, rows: slice) -> _Sums:
        coordinates = np.zeros((self.basis.shape[1], len(self.level)), np.float32)
        return _Sums(coordinates, np.zeros(len(self.level)), np.zeros(self.times), BadValues())

    def add(self, total: _Sums, rows: slice, piece: np.ndarray) -> None:
        if self.screen:
            piece, found = self.screen(rows, piece)
            total.set_aside += found
        present = self.present[rows]
        series = self.rows[rows][present]
        if not (self.observed.all() and present.all()):
            piece = piece[np.ix_(present, self.observed)]
        for start in range(0, len(self.level), _CELLS_AT_ONCE):
            cells = slice(start, start + _CELLS_AT_ONCE)
            block, energy = self._anomalies(piece[:, cells], series, cells)
            total.squares[cells] += energy
            with np.errstate(invalid="ignore"):  # infinity is refused once the sums are in
                total.coordinates[:, cells] += series.T @ block
                total.column[rows][present] += block @ self.column_weights[cells]

    def again(self, sums: _Sums) -> "_Summing | None":
        """The reader of a further pass, unless there are no gaps or their filling has settled."""
        if not np.isfinite(sums.squares).all():
            raise OzonekitError(
                "The field has infinite values. Mark them as missing: "
                "field.where(np.isfinite(field))."
            )
        coordinates, gappy = sums.coordinates, self.counts < len(self.basis)
        if not gappy.any():
            return None
        if self.earlier is None:
            coordinates[0] *= len(self.basis) / self.counts  # the mean of the observed values
        else:
            change = np.sum((coordinates - self.earlier) ** 2)
            if change < _SETTLED * np.sum(coordinates[1:, gappy] ** 2):
                return None
        return replace(self, earlier=coordinates)

    def projection(self, sums: _Sums) -> Projection:
        basis, coordinates, squares = self.basis, sums.coordinates, sums.squares
        inside = np.einsum("kc,kc->c", coordinates, coordinates, dtype=np.float64)
        # The floor is the rounding error. Filled gaps have no residual, so the sum is scaled up.
        outside = np.maximum(squares - inside, 1e-7 * squares) * len(basis) / self.counts
        mean = self.level + self.scale * basis[0, 0] * coordinates[0].astype(np.float64)
        coordinates[0] = 0
        column = sums.column[self.present]
        return Projection(basis, coordinates, mean, outside, column - column.mean(), sums.set_aside)

    def _anomalies(
        self, values: np.ndarray, series: np.ndarray, cells: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        block = values - self.level[cells].astype(np.result_type(values, np.float32))
        block *= 1 / self.scale
        block = block.astype(np.float32, copy=False)
        energy = np.einsum("tc,tc->c", block, block)
        if np.isnan(energy).any():
            estimate = 0 if self.earlier is None else series @ self.earlier[:, cells]
            np.copyto(block, estimate, where=np.isnan(block))
            energy = np.einsum("tc,tc->c", block, block)
        return block, energy


def lifted(all_fits: Sequence[SampleFits]) -> list[list[SurrogateCore]]:
    """Models of the whole grid, in one pass. Gaps take more, each filling them from the last.

    Each survey must be of the earliest times of the first one's field.
    """
    models = [fits.models for fits in all_fits]
    surveys = {number: fits.survey for number, fits in enumerate(all_fits) if fits.survey}
    readers = {number: _Summing.of(all_fits[number], survey) for number, survey in surveys.items()}
    passes = 0
    while readers:
        values, passes = surveys[min(readers)].values, passes + 1
        totals = one_pass(values, list(readers.values()), "Fitting every cell")
        for number in list(readers):
            reader, sums = readers.pop(number), totals.pop(0)
            if (again := reader.again(sums)) and passes < _MOST_PASSES_FOR_GAPS:
                readers[number] = again
            else:
                models[number] = _lifted(all_fits[number], surveys[number], reader.projection(sums))
    return models


def _basis(fits: SampleFits) -> np.ndarray:
    """Orthonormal series that span those of the models, and the sample's leading modes."""
    timeline, own = fits.sample.timeline, fits.series
    last = np.arange(len(timeline)) == len(timeline) - 1  # what persistence is made of
    spanned = [*own, weather_terms(timeline), fits.sample.pod(_EXTRA_MODES).series, last]
    for model, of_model in zip(fits.models, own, strict=True):
        if model.settings.method == RECENT:
            spanned.append(of_model * recent(timeline)[:, None])
    series = np.column_stack(spanned)
    unit = series / np.maximum(np.linalg.norm(series, axis=0), 1e-300)
    vectors, sizes, _ = np.linalg.svd(unit - unit.mean(axis=0), full_matrices=False)
    return np.column_stack([np.full(len(series), len(series) ** -0.5), vectors[:, sizes > 1e-6]])


def _lifted(fits: SampleFits, survey: Survey, projection: Projection) -> list[SurrogateCore]:
    sample, layout, cycles = fits.sample, fits.models[0].layout, weather_terms(fits.sample.timeline)
    basis, observed, chosen = projection.basis, layout.observed.values, survey.chosen

    coordinates = basis.T.astype(sample.filled.dtype) @ sample.filled
    energy = np.sum(coordinates.astype(np.float64) ** 2, axis=0)
    # Cells are standardised, or the noise of the most variable would swamp the fit of the others.
    weights = 1 / np.sqrt(energy + _QUIET_CELL_VARIANCE * energy.mean() + 1e-300)
    to_basis = weights[:, None] * np.linalg.pinv(coordinates * weights, rcond=_ROUNDING)
    column = to_basis @ (basis.T @ projection.column)  # weights on the sample that give the grid's
    sampled_column = sample.filled @ column.astype(sample.filled.dtype)
    weather = projection.misfits(cycles, np.linalg.pinv(cycles) @ basis, sampled_column)

    def lift(model: SurrogateCore, series: np.ndarray) -> SurrogateCore:
        parts = tuple(
            replace(part, patterns=projection.patterns(part.patterns @ to_basis))
            for part in model.fit.parts
        )
        residual = projection.misfits(series, model.fit.patterns @ to_basis, sampled_column)
        assert isinstance(model.calibrate, ErrorCalibrator)
        on_sample = model.calibrate.for_column(column)
        calibrate = cache(lambda: _on_every_cell(on_sample(), observed, chosen, residual, weather))
        cautions = projection.set_aside.cautions + model.fit.cautions
        fit = replace(model.fit, parts=parts, cautions=cautions)
        return replace(model, mean=projection.mean, fit=fit, calibrate=calibrate)

    return list(map(lift, fits.models, fits.series))


def _on_every_cell(
    errors: ErrorModel | None,
    observed: np.ndarray,
    chosen: np.ndarray,
    residual: np.ndarray,
    weather: np.ndarray,
) -> ErrorModel | None:
    """Each cell takes the nearest sampled cell's errors, scaled to its own variances."""
    from scipy.spatial import KDTree  # slow to import

    if errors is None:
        return None
    places = np.argwhere(observed)
    varying = np.flatnonzero(residual[chosen] > 0)
    donors = varying if varying.size else np.arange(len(chosen))
    donor = donors[KDTree(places[chosen[donors]]).query(places)[1]]
    columns, trend = np.append(donor, -1), errors.trend
    assert trend is not None

    def scaled(variance: np.ndarray, measure: np.ndarray) -> np.ndarray:
        of_donor = measure[np.append(chosen[donor], -1)]
        return variance[columns] * measure[:-1] / np.maximum(of_donor, 1e-30)

    return replace(
        errors,
        fitted_variance=scaled(errors.fitted_variance, residual),
        forecast_variance=scaled(errors.forecast_variance, residual + weather),
        seasons=errors.seasons[:, columns],
        loadings=errors.loadings[:, columns],
        unseen=None if errors.unseen is None else errors.unseen[:, columns],
        trend=np.sign(trend[columns]) * np.sqrt(scaled(trend**2, weather)),
    )
