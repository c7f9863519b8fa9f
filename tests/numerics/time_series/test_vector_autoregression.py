import numpy as np
from scipy.signal import lfilter

from ozonekit.numerics.time_series.vector_autoregression import carried_forward


def leader_and_follower(seed):
    """The second series adds up the first, and so trails it."""
    leader = lfilter([1], [1, -0.8], np.random.default_rng(seed).standard_normal(203))
    return np.column_stack([leader, lfilter([0, 0.2], [1, -0.9], leader)])


def test_a_series_that_trails_another_is_forecast_better_than_by_its_last_value():
    forecast, persistence = [], []
    for seed in range(40):
        states = leader_and_follower(seed)
        found = carried_forward(states[:200], np.arange(200), np.ones((200, 1)), 3)
        forecast.append(found[1] - states[-1, 1])
        persistence.append(states[199, 1] - states[-1, 1])
    assert np.linalg.norm(forecast) < 0.8 * np.linalg.norm(persistence)


def test_a_change_across_a_gap_is_not_learned():
    first, second = leader_and_follower(0)[:50], leader_and_follower(1)[:50]
    ticks, weights = np.r_[0:50, 70:120], np.ones((100, 1))
    one, other = (
        carried_forward(np.vstack([sign * first, second]), ticks, weights, 6) for sign in (1, -1)
    )
    np.testing.assert_allclose(one, other)


def test_too_few_states_or_states_of_zero_stay_as_they_are():
    for states in (np.array([[1.0, 2], [3, 4]]), np.zeros((9, 2))):
        found = carried_forward(states, np.arange(len(states)), np.ones((len(states), 1)), 6)
        np.testing.assert_array_equal(found, states[-1])
