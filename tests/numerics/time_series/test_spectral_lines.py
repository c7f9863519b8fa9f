import numpy as np
import pytest

from ozonekit.numerics.time_series.spectral_lines import spectral_lines

YEARS = np.arange(360) / 12


def lines_of(values, years=YEARS):
    return spectral_lines(years, 1 / 12, values.reshape(len(years), -1), np.ones((len(years), 1)))


def test_lines_are_found_through_gaps_and_a_trend():
    rng = np.random.default_rng(0)
    years = YEARS[rng.random(360) < 0.9]
    values = 3 * np.cos(2 * np.pi * 0.43 * years + 1) + np.sin(2 * np.pi * 1.7 * years) + years
    found = lines_of(values + 0.05 * rng.standard_normal(len(years)), years)
    assert found == pytest.approx([0.43, 1.7], abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_noise_and_a_wandering_phase_are_no_lines(seed):
    white = np.random.default_rng(seed).standard_normal((360, 8))
    walk = white.cumsum(axis=0)
    wandering = np.cos(2 * np.pi * (0.43 * YEARS[:, None] + 0.02 * walk))
    assert not len(lines_of(np.hstack([white, walk, walk.cumsum(axis=0), wandering])))
