import numpy as np
import pytest

from ozonekit.numerics.dmd.blocks import TimeBlocks


@pytest.mark.parametrize("times", [540, 1275, 1278, 5003])
def test_the_projection_is_orthonormal_and_gives_each_blocks_mean(times):
    blocks, values = TimeBlocks.of(times, 8), np.random.default_rng(0).standard_normal((times, 3))
    pieces = np.split(values, np.cumsum(blocks.counts)[:-1])
    means = np.array([piece.mean(axis=0) for piece in pieces])
    projected = blocks.projected(values)
    np.testing.assert_allclose(blocks.means(projected), means, atol=1e-14)
    lost = np.sum((values - np.repeat(means, blocks.counts, axis=0)) ** 2)
    assert np.sum(projected**2) + lost == pytest.approx(np.sum(values**2))


def test_a_short_record_or_a_high_rank_keeps_every_time():
    assert TimeBlocks.of(500, 8) is None
    assert TimeBlocks.of(1278, 60) is None
