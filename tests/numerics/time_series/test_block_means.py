import numpy as np
import pytest

from ozonekit.numerics.time_series.block_means import Blocks

RATES = np.array([1 / 40, 4, 1 / 3 - 2.7j, 1e9])
TIMES = np.delete(np.arange(400), np.s_[150:200]) / 100


def kernels(one, other):
    return np.exp(-RATES[:, None, None] * np.abs(one[:, None] - other)).real


@pytest.mark.parametrize("about", [20, 400])
def test_covariances_are_the_means_of_those_of_single_times(about):
    blocks = Blocks.of(TIMES, 0.01, about, RATES)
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
    blocks = Blocks.of(TIMES, 0.01, 20, RATES)
    means = blocks.means(np.eye(len(TIMES)))
    carried = blocks.amplitudes(TIMES[-1], np.eye(len(means))) * np.exp(-0.6 * RATES[:, None])
    expected = kernels(TIMES[-1:] + 0.6, TIMES)[:, 0] @ means.T
    np.testing.assert_allclose(carried.real, expected, atol=1e-8)
