import numpy as np
import pytest

from ozonekit import OzonekitError
from ozonekit.synthetic.stratosphere import stratosphere_response
from ozonekit.synthetic.stratosphere.emissions import Emissions
from ozonekit.synthetic.stratosphere.grid import RingGrid
from ozonekit.synthetic.stratosphere.simulation import simulate

KG_PER_M2_PER_DU = 2.1414e-5


def short(**settings):
    return stratosphere_response(**{"days": 30, "latitudes": 7, "spin_up_days": 30, **settings})


def test_the_column_and_its_response_have_real_sizes():
    rings = RingGrid.of(13)
    ozone = np.array(list(simulate(rings, Emissions.of(20.4, 45, 8), 8 * 365, seed=0)))
    assert ozone.min() > 0
    by_year = ozone.reshape(8, 365, *ozone.shape[1:]).mean(axis=1).sum(axis=-1)
    baseline, perturbed = by_year.swapaxes(0, 1) / rings.area.sum() / KG_PER_M2_PER_DU
    response = perturbed - baseline
    assert 270 < baseline[-1].sum() < 330
    assert 18 < baseline[-1].argmax() < 28
    assert -2 < response[-1].sum() < -0.3
    assert response[-1, :18].min() > 0 > response[-1, 24:].max()
    loss = response[:, 24:].sum(axis=1)
    assert loss[0] / loss[5:].mean() < 0.3
    assert loss[4] / loss[5:].mean() > 0.8


def test_the_seed_alone_sets_the_weather():
    assert short().equals(short())
    assert short().equals(short(days=60)[:30])
    assert not np.allclose(short(), short(seed=1), rtol=0.01)
    assert not short(amount=0).any(), "both runs meet the same weather"


def test_the_response_follows_its_source():
    for altitude, latitude in [(15, -60), (19, 30)]:
        gain = short(altitude=altitude, latitude=latitude, days=1, spin_up_days=10)[0]
        peak = gain.isel(gain.argmax(...))
        assert abs(peak.lev - altitude) < 1.5
        assert peak.lat == latitude


@pytest.mark.parametrize(
    "bad", [{"days": 0}, {"latitudes": 2}, {"altitude": 20400}, {"amount": np.nan}, {"seed": -1}]
)
def test_bad_settings_are_refused_by_name(bad):
    with pytest.raises(OzonekitError, match=next(iter(bad))):
        short(**bad)
