import numpy as np
import pytest

from ozonekit.numerics.normal_equations import Elimination, UsedTimes, packed, unpacked

RNG = np.random.default_rng(0)
DESIGN = RNG.normal(size=(50, 6))
USED = (RNG.random((5, 50)) > 0.3)[[0, 1, 0, 2, 3, 1, 4]]
VALUES = RNG.normal(size=USED.shape) * USED
ROWS = [np.column_stack([DESIGN, VALUES[series]])[used] for series, used in enumerate(USED)]


@pytest.mark.parametrize("order", "CF")
def test_series_with_the_same_gaps_share_their_sums(order):
    used = UsedTimes.of(np.array(USED, order=order))
    assert len(used.patterns) == 5
    moments, expected = used.moments(DESIGN, VALUES), np.array([rows.T @ rows for rows in ROWS])
    np.testing.assert_allclose(unpacked(moments), expected)
    np.testing.assert_allclose(moments, packed(expected))


def test_the_elimination_is_least_squares():
    fit = Elimination.of(UsedTimes.of(USED).moments(DESIGN, VALUES))
    other = np.cov(RNG.normal(size=(7, 20)))
    of_errors = packed(other[None])[:, 0] @ fit.error_form(np.full(len(USED), 2.0))
    for series, rows in enumerate(ROWS):
        coefficients, [squares], *_ = np.linalg.lstsq(rows[:, :-1], rows[:, -1])
        covariance, misfit = np.linalg.inv(rows[:, :-1].T @ rows[:, :-1]), [*-coefficients, 1]
        np.testing.assert_allclose(fit.coefficients[:, series], coefficients)
        np.testing.assert_allclose(fit.variances()[:, series], np.diag(covariance))
        assert fit.squares[-1, series] == pytest.approx(squares)
        absorbed = 2 * np.trace(covariance @ other[:-1, :-1])
        assert of_errors[series] == pytest.approx(misfit @ other @ misfit + absorbed)
