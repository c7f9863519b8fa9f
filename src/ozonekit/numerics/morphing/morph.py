"""How much of each run goes into the field at new parameters, and how far each is moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ozonekit.numerics.morphing.design import Design, FoldedSpline, Spline, Trial
from ozonekit.numerics.morphing.motion import is_guided, learn_velocities
from ozonekit.numerics.morphing.warps import Space
from ozonekit.numerics.sampling import evenly

SMOOTH_ROUNDING = 1.4  # for runs that are known to be smooth
UNKNOWN_GROWTH = 0.5  # two values cannot show whether a response grows by steps or by factors
_ROUNDINGS = np.array([0.05, 0.3, 0.7, 1.4, 2.5])
_ROUNDING_PRIOR = np.array([16, 6, 3, 2, 2])  # a curve through rough or noisy runs overshoots
STRAIGHT = 1e-4  # a rounding that is as good as linear, but leaves a gradient at each run
_CLOSE_RUNS = 0.45  # in gaps: a curve would take the noise between closer runs for a steep slope
_GEOMETRIC_SHARES = np.linspace(0, 1, 5)
_GEOMETRIC_PRIOR = np.array([1, 2, 3, 2, 1])
_LEAST_GEOMETRIC_FOR_AMOUNTS = 0.6  # what an amount changes at one place is less at a weaker one
_DEGREES_OF_FREEDOM = 6  # independent values in the error of one left-out run
_MOST_TRIALS = 8
_UNCLEAR_POWERS = -2, 0.5  # a power between these fits any gentle fall or slight rise
_STEEPEST_POWER = 8  # a steeper one comes from a jump between runs, and needs a trial
_VANISHING = 1e-6  # of the largest run's size


@dataclass(frozen=True)
class Morph:
    """The field at a point is the sum of `weights * moved runs`.

    Responses often grow by a factor for each step, so a `geometric` share of the blend
    interpolates the logarithm of the runs' `sizes` and their shapes apart. The logarithm is
    taken relative to a power law, with `powers` that are zero where the runs show none.
    """

    points: np.ndarray  # runs by parameters
    sizes: np.ndarray
    powers: np.ndarray
    geometric: float
    rounding: float
    velocities: np.ndarray
    has_amount: bool = False
    trust: float = 1.0  # the share that is left of what was learned
    column_trust: float = 1.0  # the share of that which is left for the column
    even: int | None = None  # as in `Spline`
    column_even: int | None = None  # a source's latitude: the column is even in it, the field not
    folded: int | None = None  # the latitude of a `FoldedSpline`
    least_rounding: float = STRAIGHT  # that is left with no trust
    column_power: float = 1.0  # see `unit_column`

    @classmethod
    def linear(cls, design: Design, space: Space) -> "Morph":
        runs, count = design.points.shape
        still, sizes = np.zeros((count, *space.controls_shape)), np.ones(runs)
        return cls(design.points, sizes, np.zeros(count), 0, STRAIGHT, still, design.has_amount, 0)

    @classmethod
    def of_sources(
        cls, design: Design, space: Space, sizes: np.ndarray, latitude: int, growth: float
    ) -> "Morph":
        """Smooth weights for sources at several latitudes, with no move.

        Only the sizes' exponential trend is taken out, since the logarithm of a size that grows
        by equal steps bends sharply. Along parameters other than latitude, it is a share `growth`.
        """
        places = FoldedSpline(design, SMOOTH_ROUNDING, latitude=latitude).fold(design.points)[0]
        places = (places - places.mean(axis=0)) / design.gaps
        along_latitude = 1 if len(set(design.points[:, latitude])) > 2 else UNKNOWN_GROWTH
        shares = np.where(np.arange(places.shape[1]) == latitude, along_latitude, growth)
        trend = np.exp(places @ (shares * np.linalg.lstsq(places, np.log(sizes), 1e-6)[0]))
        plain = replace(cls.linear(design, space), sizes=trend, trust=1.0, folded=latitude)
        return replace(plain, geometric=1.0, rounding=SMOOTH_ROUNDING)

    @cached_property
    def spline(self) -> Spline:
        design = Design(self.points, self.has_amount)
        if self.folded is not None:
            return FoldedSpline(design, self.rounding, latitude=self.folded)
        return Spline(design, self.rounding, self.even)

    @cached_property
    def for_column(self) -> "Morph":
        """What suits the field may not suit its column, which has its own weights."""
        own = self if self.column_trust == 1 else self.trusted(self.column_trust)
        return own if self.column_even is None else replace(own, even=self.column_even)

    def weights(self, point: np.ndarray) -> np.ndarray:
        return self.spline.weights(point) * self.gains(point)

    def gains(self, point: np.ndarray) -> np.ndarray:
        """The factor on each run's size."""
        excess = self.spline.weights(point) @ self._log_excess
        size = np.exp(excess + np.log(self._power_bases(point)) @ self.powers)
        return 1 - self.geometric + self.geometric * size[..., None] / self.sizes

    def moves(self, point: np.ndarray) -> np.ndarray:
        """Each run's displacement towards `point`."""
        return np.tensordot(point - self.points, self.velocities, 1)

    def unit_column(self, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A field whose column is 1, with which to set a blend's column.

        It follows the cells' `sizes` and their `weights` in the column. Thin air adds little to a
        column, so a mixing ratio there would have to change much, and on no evidence.
        """
        shape = sizes * weights**self.column_power
        return shape / (shape @ weights or 1)

    def only(self, runs: Sequence[int]) -> "Morph":
        points, sizes = self.points[list(runs)], self.sizes[list(runs)]
        powers = _powers(self.spline.design.only(runs), sizes) * (self.folded is None)
        return replace(self, points=points, sizes=sizes, powers=powers)

    def trusted(self, share: float) -> "Morph":
        """Part of the way from linear interpolation, but with no corner at a run."""
        return replace(
            self,
            geometric=share * self.geometric,
            rounding=max(share * self.rounding, min(self.rounding, self.least_rounding)),
            velocities=share * self.velocities,
            trust=share,
        )

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        """What `blend` needs of a number for each run."""
        plain, shape = (1 - self.geometric) * values, self.geometric * values / self.sizes
        return self.spline.solution @ np.column_stack([plain, shape, self._log_excess])

    def blend(self, coefficients: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`weights @ values` at each of `points`, and its gradient."""
        functions, slopes = self.spline.basis(points)
        plain, shape, excess = (functions @ coefficients).T
        slopes = slopes @ coefficients
        bases = self._power_bases(points)
        size = np.exp(excess + np.log(bases) @ self.powers)
        growth = slopes[..., 2] + self.powers / bases
        gradient = slopes[..., 0] + size[:, None] * (slopes[..., 1] + shape[:, None] * growth)
        return plain + size * shape, gradient

    @cached_property
    def _log_excess(self) -> np.ndarray:
        return np.log(self.sizes) - np.log(self._power_bases(self.points)) @ self.powers

    def _power_bases(self, points: np.ndarray) -> np.ndarray:
        return np.where(self.powers, points, 1)


def learn_morph(
    design: Design,
    space: Space,
    runs: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    on_trial: bool = False,
) -> Morph:
    """From runs by cells by channels. The later arguments are as in `learn_velocities`."""
    sizes = np.linalg.norm(runs, axis=2) @ weights
    vanishing = sizes <= _VANISHING * sizes.max()
    shapes = runs[~vanishing] / sizes[~vanishing, None, None]
    shaped = design.only(np.flatnonzero(~vanishing).tolist())
    velocities = np.zeros((design.points.shape[1], *space.controls_shape))
    if len(shaped) and shaped.tells_parameters_apart():
        velocities = learn_velocities(shaped, space, shapes, weights, bounds, on_trial)
    if vanishing.any():  # an empty run's size has no logarithm
        sizes = np.ones(len(runs))
    powers = _powers(design, sizes)
    is_a_law = powers[~is_guided(bounds)].any() and np.abs(powers).max() < _STEEPEST_POWER
    geometric, rounding = float(is_a_law), _ROUNDINGS[0]
    morph = Morph(design.points, sizes, powers, geometric, rounding, velocities, design.has_amount)
    trials = evenly(design.telling_trials, _MOST_TRIALS)
    if not trials:
        return morph

    # A few runs cannot pick one setting, so all are averaged, weighted by cross-validation.
    nearest = np.sort(design.steps_to(design.points[:, None]))[:, 1].min()
    roundings = _ROUNDINGS * min(nearest / _CLOSE_RUNS, 1) ** 4
    settings = np.array(list(product(roundings, _GEOMETRIC_SHARES)))
    logs = np.array([_log_errors(morph, one, space, runs, weights, settings) for one in trials])
    # Halfway between counting each trial alike, and counting each by the size of its errors.
    evidence = (logs.sum(axis=0) + len(trials) * np.logaddexp.reduce(logs)) / 2
    posterior = np.exp(-_DEGREES_OF_FREEDOM / 2 * (evidence - evidence.min()))
    posterior *= np.outer(_ROUNDING_PRIOR, _GEOMETRIC_PRIOR).ravel()
    rounding, geometric = posterior @ settings / posterior.sum()
    geometric = max(geometric, _LEAST_GEOMETRIC_FOR_AMOUNTS * design.has_amount)
    return replace(morph, rounding=float(rounding), geometric=float(geometric))


def _log_errors(
    morph: Morph,
    trial: Trial,
    space: Space,
    runs: np.ndarray,
    weights: np.ndarray,
    settings: np.ndarray,
) -> np.ndarray:
    """The logarithm of each setting's squared error."""
    point, rest = morph.points[trial.run], morph.only(trial.kept)
    others = map(space.moved, runs[list(trial.kept)], rest.moves(point))
    moved = np.array([runs[trial.run], *others]) * np.sqrt(weights)[:, None]
    moved = moved.reshape(len(moved), -1)
    products = moved @ moved.T
    candidates = (replace(rest, rounding=width, geometric=share) for width, share in settings)
    blends = np.insert([candidate.weights(point) for candidate in candidates], 0, -1, axis=1)
    errors = np.einsum("si,ij,sj->s", blends, products, blends)
    return np.log(np.maximum(errors, 1e-14 * products.max()) + 1e-300)


def _powers(design: Design, sizes: np.ndarray) -> np.ndarray:
    """The power of each positive parameter that the sizes clearly follow."""
    points, positive = design.points, design.low > 0
    positive[-1] &= not design.has_amount
    terms = np.where(positive, np.log(np.where(positive, points, 1)), points)
    powers = np.linalg.lstsq(terms - terms.mean(axis=0), np.log(sizes))[0]
    is_clear = (powers < _UNCLEAR_POWERS[0]) | (powers > _UNCLEAR_POWERS[1])
    return np.where(positive & is_clear, powers, 0)
