import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ozonekit.numerics.space.random_fields import RandomField, VecchiaOrder, matern
from ozonekit.numerics.time_series.kernels import Fading, Waves, colouring_of_means


@pytest.mark.parametrize("reach", [1e-4, 0.03, 0.3, 30])
def test_a_field_has_its_covariance_and_so_has_its_mean(reach):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, [1, 1, 0], (400, 3)) / reach
    visit = VecchiaOrder.of(points)
    draws = RandomField.of(visit, points).draw(6000, rng)
    expected = matern(cdist(points[visit.order], points[visit.order]))
    assert np.abs(np.cov(draws) - expected).max() < 0.12
    assert draws.mean(axis=0).var() == pytest.approx(expected.mean(), rel=0.08)


def test_a_lone_point_and_a_repeated_one():
    rng = np.random.default_rng(0)
    for points in (np.ones((1, 3)), np.ones((3, 3))):
        draws = RandomField.of(VecchiaOrder.of(points), points).draw(2000, rng)
        assert draws.std() == pytest.approx(1, rel=0.05)
        assert np.ptp(draws, axis=0).max() < 0.05


@pytest.mark.parametrize("kernel", [Fading(0.01), Fading(5), Waves((np.inf,)), Waves((7, 30))])
def test_colourings_are_exact(kernel):
    def covariance(colouring):
        factor = colouring.apply(np.eye(colouring.rank, dtype=np.float32))
        return factor @ factor.T

    times = np.array([0, 1, 2, 3.5, 10, 11, 40])
    expected = kernel.correlation(times[:, None] - times)
    assert covariance(kernel.colouring(times)) == pytest.approx(expected, abs=1e-5)
    means, even = np.kron(np.eye(3), np.full(4, 0.25)), 2.0 * np.arange(12)
    expected = means @ kernel.correlation(even[:, None] - even) @ means.T
    assert covariance(colouring_of_means(kernel, 2, means)) == pytest.approx(expected, abs=1e-4)
