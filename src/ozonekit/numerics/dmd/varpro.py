"""Least-squares fits of exponentials by variable projection (Askham and Kutz 2018).

The data are `values ~ basis(exponents, times) @ coefficients`, with times scaled to [0, 1].
A complex exponent stands for a conjugate pair and a real one for itself, so all arithmetic on
the data is real. Every function takes a leading batch axis, for bags or for several starts.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ozonekit.numerics.threads import BLOCK_VALUES

_LEAST_RIDGE = 1e-13  # keeps the empty sine column of a real mode solvable
_NEGLIGIBLE_COST = 1e-14
_ITERATIONS = 100
_CONSTANT_STIFFNESS = 30.0
_SLOW_PROGRESS = 0.8  # a step that leaves more of the cost shows that the residual is large


@dataclass(frozen=True)
class SeparableProblem:
    times: np.ndarray  # batch by times
    values: np.ndarray  # batch by times by channels
    max_growth: float
    max_decay: float
    max_frequency: float
    ridge: float = 0.0  # on the squared amplitudes, for each time


@dataclass(frozen=True)
class Solution:
    exponents: np.ndarray  # batch by modes
    coefficients: np.ndarray  # batch by terms by channels
    cost: np.ndarray  # as a share of the values' sum of squares
    converged: np.ndarray


class _Point(NamedTuple):
    """The problem linearised at one position for each member of the batch."""

    position: np.ndarray
    coefficients: np.ndarray
    cost: np.ndarray
    descent: np.ndarray
    curvature: np.ndarray


def basis(exponents: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Times by terms: a constant, then the real and imaginary part of each exponential."""
    terms = np.empty((*exponents.shape[:-1], 1 + 2 * exponents.shape[-1], times.shape[-1]))
    _write_basis(exponents, times, terms)
    return terms.mT


def _write_basis(exponents: np.ndarray, times: np.ndarray, out: np.ndarray) -> None:
    """By the tangent of the half angle, which is many times faster than a sine and a cosine."""
    parts = np.array([exponents.real, exponents.imag / 2], out.dtype)
    growth, half_angle = parts[..., None] * times[..., None, :]
    size, tangent = np.exp(growth), np.tan(half_angle)
    scaled = size / (0.5 + 0.5 * tangent**2)
    out[..., 0, :] = 1
    np.subtract(scaled, size, out=out[..., 1::2, :])
    np.multiply(scaled, tangent, out=out[..., 2::2, :])


def penalties(ridge: float, times: int, modes: int) -> np.ndarray:
    """The ridge on each term of `basis`. The constant, a shift from the mean, is held harder."""
    on_modes = times * max(ridge, _LEAST_RIDGE)
    return np.array([_CONSTANT_STIFFNESS * times * ridge, *[on_modes] * (2 * modes)])


def solve(problem: SeparableProblem, start: np.ndarray, tolerance: float) -> Solution:
    """Bounded Levenberg-Marquardt from `start`, whose real exponents stay real."""
    paired, size = start.imag != 0, len(start)
    lower = _parameters(np.where(paired, 1e-3j, 0) - problem.max_decay)
    upper = _parameters(np.where(paired, 1j * problem.max_frequency, 0) + problem.max_growth)
    times, values = problem.times, problem.values
    energy = np.vecdot(*2 * [values.reshape(size, -1)])
    ridge = np.diag(penalties(problem.ridge, times.shape[1], start.shape[1]))
    live, damping = np.arange(size), np.full(size, 1e-3)

    def linearise(position: np.ndarray) -> _Point:
        position = np.minimum(np.maximum(position, lower), upper)
        products = _products(position.view(complex), times, values, live)
        return _linearise(position, products, energy[live], ridge)

    here = linearise(_parameters(start))
    final, converged = [np.empty_like(part) for part in here[:3]], np.zeros(size, dtype=bool)
    for steps_left in reversed(range(_ITERATIONS + 1)):
        step = _damped_step(here, lower, upper, damping)
        done = np.vecdot(step, here.descent) <= tolerance * here.cost + _NEGLIGIBLE_COST
        if done.any() or not steps_left:
            converged[live] = done
            for whole, part in zip(final, here, strict=False):
                whole[live] = part
            if done.all() or not steps_left:
                break
            live, damping, step, lower, upper, *rest = (
                array[~done] for array in (live, damping, step, lower, upper, *here)
            )
            here = _Point(*rest)
        trial = linearise(here.position + step)
        _correct_curvature(here, trial)
        if (worse := ~(trial.cost < here.cost)).any():
            for new, old in zip(trial, here, strict=True):
                new[worse] = old[worse]
            # Any less damping would leave the step as it was, to fail again.
            stiffness = np.vecdot(step**2, np.abs(here.curvature.diagonal(0, 1, 2))) + 1e-300
            halving = np.vecdot(step, here.descent) / stiffness
            damping = np.where(worse, np.maximum(8 * damping, halving), damping)
        here, damping = trial, np.where(worse, damping, np.maximum(damping / 5, 1e-12))
    position, coefficients, cost = final
    return Solution(position.view(complex), coefficients, cost, converged)


def _parameters(exponents: np.ndarray) -> np.ndarray:
    """Each mode's growth rate and frequency, side by side."""
    return np.ascontiguousarray(exponents, dtype=complex).view(np.float64)


def _products(
    exponents: np.ndarray, times: np.ndarray, values: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """Of the basis and its waves times the time: with themselves, and then with the values."""
    terms, length = 1 + 2 * exponents.shape[1], times.shape[1]
    width = 2 * terms - 1
    products = np.empty((len(members), width, width + values.shape[2]))
    count = max(1, BLOCK_VALUES // (width * length))
    for start in range(0, len(members), count):
        block = slice(start, start + count)
        chosen = block if len(members) == len(times) else members[block]
        at = times[chosen]
        columns = np.empty((len(at), width, length), times.dtype)
        _write_basis(exponents[block], at, columns[:, :terms])
        np.multiply(columns[:, 1:terms], at[:, None], out=columns[:, terms:])
        np.matmul(columns, columns.mT, out=products[block, :, :width])
        np.matmul(columns, values[chosen], out=products[block, :, width:])
    return products


def _linearise(
    position: np.ndarray, products: np.ndarray, energy: np.ndarray, ridge: np.ndarray
) -> _Point:
    """Cost, coefficients, descent direction and Kaufman's curvature, all from `_products`."""
    terms, waves = len(ridge), len(ridge) - 1
    gram, sides = products[:, :terms, :terms], products[:, :terms, terms:]
    turn, repeat, total, above_rounding = _constants(terms // 2)
    solved = np.linalg.solve(gram * above_rounding + ridge, sides)
    coefficients = solved[..., waves:]
    cost = 1 - (coefficients * sides[..., waves:]).sum(axis=(1, 2)) / energy
    # What the basis leaves of the timed waves: against themselves, and against the values.
    outside = products[:, terms:, terms:] - products[:, terms:, :terms] @ solved
    moves, outside = turn @ coefficients[:, 1:], repeat @ outside / energy[:, None, None]
    descent = np.vecdot(moves, outside[..., waves:]) @ total
    curvature = total.T @ ((moves @ moves.mT) * (outside[..., :waves] @ repeat.T)) @ total
    return _Point(position, coefficients, cost, descent, curvature)


@cache
def _constants(modes: int) -> tuple[np.ndarray, ...]:
    """Growth scales a mode's two coefficient rows by time; frequency also turns them a quarter.

    So each parameter moves two terms. The matrices give each such move's row of coefficients and
    its timed wave, and sum the moves of each parameter. The last lifts a Gram matrix's diagonal,
    since the ridge is lost in the rounding of two growing modes that meet.
    """
    turn = [[1, 0], [0, 1], [0, 1], [-1, 0]]
    repeat = [[1, 0], [0, 1], [1, 0], [0, 1]]
    total = [[1, 0], [1, 0], [0, 1], [0, 1]]
    moves = (np.kron(np.eye(modes), block) for block in (turn, repeat, total))
    return *moves, 1 + 1e-15 * np.eye(1 + 2 * modes)


def _correct_curvature(before: _Point, after: _Point) -> None:
    """Give `after` the curvature that the step to it met, by one BFGS update.

    Kaufman's curvature leaves out the residual's. Under weather it overrates the curvature along
    a valley, and the steps would creep.
    """
    step, change = after.position - before.position, before.descent - after.descent
    expected = np.matvec(after.curvature, step)
    assumed, met = np.vecdot(expected, step), np.vecdot(change, step)
    used = (met > 0.05 * assumed) & (assumed > 0) & (after.cost > _SLOW_PROGRESS * before.cost)
    for vector, size in ((change, met), (expected, -assumed)):
        scaled = vector / np.where(used, size, np.inf)[:, None]
        after.curvature[...] += scaled[:, :, None] * vector[:, None, :]


def _damped_step(
    here: _Point, lower: np.ndarray, upper: np.ndarray, damping: np.ndarray
) -> np.ndarray:
    """A parameter stays on its bound while the descent leads out of bounds."""
    free = np.where(here.descent > 0, here.position < upper, here.position > lower)
    system = here.curvature * (free[:, :, None] & free[:, None, :])
    diagonal = system.reshape(len(free), -1)[:, :: free.shape[1] + 1]
    floor = 1e-9 * np.abs(diagonal).max(axis=1, keepdims=True, initial=1e-21)
    diagonal += np.where(free, damping[:, None] * np.maximum(diagonal, floor), 1)
    return np.linalg.solve(system, (here.descent * free)[..., None])[..., 0]
