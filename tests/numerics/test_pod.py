import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ozonekit.numerics.pod import decompose, energy_of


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


@pytest.mark.parametrize("fading", [0.5, 0.8, 0.97])
def test_one_pass_is_taken_only_where_it_is_enough(fading):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((400, 99)) * fading ** np.arange(99) @ rng.normal(size=(99, 300))
    weights = rng.uniform(0.5, 2, 300)
    sizes = np.linalg.svd(matrix * weights, compute_uv=False)[:6]
    found = decompose(matrix, 6, weights, energy=energy_of(matrix, weights))
    np.testing.assert_allclose(found.singular_values, sizes, rtol=0.01)
    np.testing.assert_allclose(found.series.T @ found.series, np.eye(6), atol=1e-9)


def test_brief_events_side_by_side_keep_their_own_modes():
    matrix = np.zeros((1000, 200))
    matrix[:3] = np.random.default_rng(0).standard_normal((3, 200))
    sizes = np.linalg.svd(matrix[:3], compute_uv=False)
    for energy in (None, np.sum(matrix**2)):
        np.testing.assert_allclose(decompose(matrix, 6, energy=energy).singular_values, sizes)


@pytest.mark.parametrize("radians", [0.02, 1.0, np.pi])
def test_a_weak_wave_of_any_speed_is_found_in_noise(radians):
    rng = np.random.default_rng(0)
    wave = np.cos(radians * np.arange(600))
    matrix = rng.standard_normal((600, 400)) + 0.2 * np.outer(wave, rng.standard_normal(400))
    found = decompose(matrix.astype(np.float32), 4).series[:, 0]
    assert abs(found @ wave) / np.linalg.norm(wave) > 0.9
