import numpy as np
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter

from ozonekit.numerics.time_series.autoregression import fit_ar1


@pytest.mark.parametrize("lag_one", [-0.4, 0.7])
def test_it_is_exact_gls_at_its_own_correlation_whatever_the_gaps(lag_one):
    rng, ticks = np.random.default_rng(0), np.delete(np.arange(150), range(40, 45))
    design = np.column_stack([ticks**0, ticks / 100, np.sin(ticks / 5)])
    values = lfilter([1], [1, -lag_one], rng.normal(size=(100, 150)))[:, ticks]
    values[rng.random(values.shape) < rng.uniform(0, 0.5, (100, 1))] = np.nan
    fit = fit_ar1(design, values, ticks)
    assert fit.lag_one.mean() == pytest.approx(lag_one, abs=0.02)
    for series in range(0, 100, 11):
        seen = np.isfinite(values[series])
        correlation = fit.lag_one[series] ** abs(ticks[seen] - ticks[seen, None])
        peer = sm.GLS(values[series, seen], design[seen], correlation).fit()
        np.testing.assert_allclose(fit.coefficients[series], peer.params, atol=1e-7)
        np.testing.assert_allclose(fit.errors[series], peer.bse, rtol=1e-6)


def test_a_term_that_a_series_never_shows_or_that_repeats_another_leaves_the_rest_alone():
    rng, ticks = np.random.default_rng(0), np.arange(400)
    design = np.column_stack([ticks**0, ticks < 20, ticks >= 20, ticks / 400])
    values = ticks / 400 + lfilter([0.01], [1, -0.95], rng.normal(size=(700, 400)))
    values[:, :20] = np.nan
    fit, plain = fit_ar1(design, values, ticks), fit_ar1(design[:, [0, 3]], values, ticks)
    np.testing.assert_allclose(fit.coefficients[:, 3], plain.coefficients[:, 1], rtol=1e-4)
    np.testing.assert_allclose(fit.errors[:, 3], plain.errors[:, 1], rtol=1e-2)
