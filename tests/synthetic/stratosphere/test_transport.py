import numpy as np
import pytest

from ozonekit.synthetic.stratosphere.circulation import Circulation, Weather, transport
from ozonekit.synthetic.stratosphere.grid import RingGrid


@pytest.mark.parametrize("latitudes", [5, 46, 460])
def test_transport_is_conservative_and_positive_and_keeps_a_uniform_tracer(latitudes):
    rings = RingGrid.of(latitudes)
    circulation = Circulation(rings, Weather.of(365, seed=1))
    ratios = np.zeros((2, *rings.air.shape))
    ratios[0], ratios[1, 20, latitudes // 2] = 1, 1
    amounts = (ratios * rings.air).sum(axis=(1, 2))
    for day in range(0, 365, 6):
        ratios = transport(ratios, rings.air, circulation.on(day))
        assert ratios.min() >= 0
    np.testing.assert_allclose((ratios * rings.air).sum(axis=(1, 2)), amounts, rtol=1e-10)
    np.testing.assert_allclose(ratios[0], 1, rtol=1e-10)
    by_layer = (ratios[1] * rings.air).sum(axis=1)
    assert by_layer @ rings.z / by_layer.sum() > 21, "tropical air rises"
