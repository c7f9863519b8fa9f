import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ozonekit.numerics.pod import decompose


@given(st.sampled_from([12, 90, 300]), st.sampled_from([9, 200]), st.integers(0, 99))
def test_modes_agree_with_the_exact_svd(times, cells, seed):
    rng = np.random.default_rng(seed)
    matrix = (
        rng.standard_normal((times, 30)) * 0.5 ** np.arange(30) @ rng.standard_normal((30, cells))
    )
    weights = rng.uniform(0.5, 2, cells)
    series, sizes, _ = np.linalg.svd(matrix * weights, full_matrices=False)
    pod = decompose(matrix, 4, weights)
    np.testing.assert_allclose(pod.singular_values, sizes[:4], rtol=1e-6)
    np.testing.assert_allclose(np.abs(pod.series.T @ series[:, :4]), np.eye(4), atol=1e-5)


def test_brief_events_side_by_side_keep_their_own_modes():
    matrix = np.zeros((1000, 200))
    matrix[:3] = np.random.default_rng(0).standard_normal((3, 200))
    sizes = np.linalg.svd(matrix[:3], compute_uv=False)
    np.testing.assert_allclose(decompose(matrix, 6).singular_values, sizes)


@pytest.mark.parametrize("radians", [0.02, 1.0, np.pi])
def test_a_weak_wave_of_any_speed_is_found_in_noise(radians):
    rng = np.random.default_rng(0)
    wave = np.cos(radians * np.arange(600))
    matrix = rng.standard_normal((600, 400)) + 0.2 * np.outer(wave, rng.standard_normal(400))
    found = decompose(matrix.astype(np.float32), 4).series[:, 0]
    assert abs(found @ wave) / np.linalg.norm(wave) > 0.9
