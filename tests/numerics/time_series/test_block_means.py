import numpy as np
import pytest

from ozonekit.numerics.time_series.block_means import Blocks
from ozonekit.numerics.time_series.components import Component

KERNELS = [
    Component(40, 0, 1),
    Component(3, 0.43, 1),
    Component(0.5, 0.25, 1, smooth=True),
    Component(1e-9, 0, 1),
]
TIMES = np.delete(np.arange(400), np.s_[150:200]) / 100


def kernels(one, other):
    lag = np.abs(one[:, None] - other)
    qbo = np.exp(-lag / 3) * np.cos(2 * np.pi * 0.43 * lag)
    pendulum = np.exp(-2 * lag) * (np.cos(np.pi * lag / 2) + 4 / np.pi * np.sin(np.pi * lag / 2))
    return np.array([np.exp(-lag / 40), qbo, pendulum, lag == 0])


@pytest.mark.parametrize("about", [20, 400])
def test_covariances_are_the_means_of_those_of_single_times(about):
    blocks = Blocks.of(TIMES, 0.01, about, KERNELS)
    means = blocks.means(np.eye(len(TIMES)))
    assert len(means) <= about + 5
    np.testing.assert_allclose(
        blocks.covariances(), means @ kernels(TIMES, TIMES) @ means.T, atol=1e-8
    )
    for time in (0, 1.7, TIMES[-1]):
        expected = kernels(np.array([time]), TIMES)[:, 0] @ means.T
        found = blocks.amplitudes(time, np.eye(len(means))).real
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_an_amplitude_carries_a_covariance_beyond_the_record():
    blocks = Blocks.of(TIMES, 0.01, 20, KERNELS)
    means = blocks.means(np.eye(len(TIMES)))
    carried = blocks.amplitudes(TIMES[-1], np.eye(len(means))) * np.exp(
        -0.6 * blocks.rates[:, None]
    )
    expected = kernels(TIMES[-1:] + 0.6, TIMES)[:, 0] @ means.T
    np.testing.assert_allclose(carried.real, expected, atol=1e-8)
