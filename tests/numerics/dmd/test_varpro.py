from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from ozonekit.numerics.dmd import optimized, varpro

TIMES = np.linspace(0, 1, 300)
TRUE = np.array([-0.5 + 20j, -1 + 7j, -3])


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    weather = 0.08 * rng.standard_normal((300, 6)).cumsum(axis=0)
    values = varpro.basis(TRUE, TIMES) @ rng.standard_normal((7, 6)) + weather
    return varpro.SeparableProblem(TIMES[None], values[None], 0, 300, 900, ridge=1e-3)


def test_the_basis_is_the_complex_exponential_even_at_half_turns():
    exponents = np.array([299j * np.pi, 2j * np.pi - 4, 500 + 3j, -2])
    waves = np.exp(np.outer(TIMES, exponents))
    found = varpro.basis(exponents, TIMES)
    np.testing.assert_allclose(found[:, 1::2] + 1j * found[:, 2::2], waves, rtol=1e-13)


def test_the_solver_reaches_the_minimum_that_scipy_finds(problem):
    values, ridge = problem.values[0], np.diag(varpro.penalties(problem.ridge, 300, 3))

    def cost(parameters):
        terms = varpro.basis(np.append(parameters, 0).view(complex), TIMES)
        moments = terms.T @ values
        explained = np.sum(moments * np.linalg.solve(terms.T @ terms + ridge, moments))
        return 1 - explained / np.sum(values**2)

    bounds = [(None, 0), (0, None), (None, 0), (0, None), (None, 0)]
    best = minimize(cost, TRUE.view(float)[:5], bounds=bounds, tol=1e-13)
    found = varpro.solve(problem, TRUE[None], 1e-9)
    assert found.converged.all()
    assert found.cost[0] == pytest.approx(best.fun, rel=1e-6)
    np.testing.assert_allclose(found.exponents[0].view(float)[:5], best.x, atol=0.01)


def test_each_member_of_a_batch_is_solved_as_if_alone(problem):
    rows = np.random.default_rng(1).integers(300, size=(70, 100))
    batch = replace(problem, times=TIMES[rows], values=problem.values[0][rows])
    together = varpro.solve(batch, np.tile(TRUE, (70, 1)), 1e-6)
    for n in (0, 33, 69):
        one = replace(batch, times=batch.times[[n]], values=batch.values[[n]])
        alone = varpro.solve(one, TRUE[None], 1e-6)
        np.testing.assert_allclose(together.exponents[n], alone.exponents[0], atol=1e-8)


def test_noisy_bags_lose_nothing_to_single_precision(problem, monkeypatch):
    found = varpro.solve(problem, TRUE[None], 1e-6)
    spectrum = optimized.Spectrum.of(problem, found.exponents[0], found.coefficients[0])
    single = optimized.bag(spectrum, 40, 60, np.random.default_rng(0))
    monkeypatch.setattr(optimized, "_SINGLE_PRECISION_RIDGE", np.inf)
    double = optimized.bag(spectrum, 40, 60, np.random.default_rng(0))
    assert single.failed == double.failed == 0
    np.testing.assert_allclose(single.mean, double.mean, atol=0.01)


def test_two_growing_modes_may_meet(problem):
    free = replace(problem, max_growth=12, ridge=1e-13)
    found = varpro.solve(free, np.array([[12 + 7j, 12 + 7j]]), 1e-6)
    assert 0 < found.cost[0] < 1
