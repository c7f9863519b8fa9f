from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from ozonekit.numerics.morphing.design import LINEAR, Design, FoldedSpline, Spline, Trial

KNOTS = np.array([0.0, 1, 3, 3.5, 7])


def test_the_linear_spline_is_multilinear_on_a_grid():
    rng, second = np.random.default_rng(0), np.array([100.0, 250, 900])
    spline = Spline(Design(np.array(list(product(KNOTS, second)))), LINEAR)
    values = rng.standard_normal((5, 3))
    for point in rng.uniform([0, 100], [7, 900], (20, 2)):
        expected = RegularGridInterpolator((KNOTS, second), values)(point)
        np.testing.assert_allclose(spline.weights(point) @ values.ravel(), expected, atol=1e-8)


def test_rounded_corners_follow_a_smooth_curve_better():
    knots, places = np.linspace(0, 3, 5), np.linspace(0, 3, 50)[:, None]
    errors = []
    for rounding in (LINEAR, 1, 2.5):
        spline = Spline(Design(knots[:, None]), rounding)
        curve = spline.basis(places)[0] @ spline.solution @ np.cos(knots)
        errors.append(np.abs(curve - np.cos(places[:, 0])).max())
    assert errors[0] > 1.5 * errors[1] > 3 * errors[2]


@given(
    seed=st.integers(0, 999), parameters=st.integers(1, 4), rounding=st.sampled_from([0.05, 2.5])
)
def test_any_design_passes_through_its_runs_and_keeps_a_plane(seed, parameters, rounding):
    rng = np.random.default_rng(seed)
    points = rng.uniform(1, 2, (parameters + 4, parameters)) * 10.0 ** rng.integers(
        -9, 9, parameters
    )
    spline, point = Spline(Design(points), rounding), points[:3].mean(axis=0)
    np.testing.assert_allclose(spline.weights(points[2]), np.eye(len(points))[2], atol=1e-6)
    np.testing.assert_allclose(spline.weights(point) @ points, point, rtol=1e-6)
    assert spline.weights(point).sum() == pytest.approx(1)


def test_neighbours():
    assert Design(np.array([[3.0], [1], [9], [2]])).neighbours() == [(0, 2), (0, 3), (1, 3)]
    assert len(Design(np.array(list(product([1.0, 2, 3], [10, 20, 30])))).neighbours()) == 12


def test_a_trial_leaves_out_a_whole_level_where_it_can():
    def trials(*points):
        return [(trial.run, trial.kept) for trial in Design(np.array(points, float)).trials]

    assert trials([3], [1], [9], [2]) == [(0, (1, 2, 3)), (3, (0, 1, 2))]
    assert trials(*product([1, 2, 3], [5, 6])) == [(2, (0, 1, 4, 5)), (3, (0, 1, 4, 5))]
    assert trials([0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]) == [(0, (1, 2, 3, 4))]
    assert trials(*product([1, 2], [5, 6])) == []


def test_a_place_is_tried_without_its_runs_of_other_amounts():
    design = Design(np.array([[16.0, 8], [19, 8], [22, 8], [19, 2], [19, 16]]), has_amount=True)
    assert design.telling_trials == [Trial(1, (0, 2))]
    np.testing.assert_allclose(
        design.only((0, 2)).linear_weights(np.array([17.5, 8])), [0.75, 0.25]
    )


def test_an_even_spline_is_level_at_zero():
    knots = np.arange(3.0)
    spline = Spline(Design(knots[:, None]), 1, even=0)
    values = spline.weights(np.array([[-0.5], [0.5], [1]])) @ np.cos(knots)
    np.testing.assert_allclose(values, np.cos([0.5, 0.5, 1]), atol=0.03)


@pytest.mark.parametrize("latitudes", [[0, 30, 60], [-30, 30], [-20, 10, 35, 60]])
def test_a_folded_spline_meets_its_runs_and_has_exact_slopes(latitudes):
    points = np.array([(z, lat) for z in (16.0, 19, 22) for lat in latitudes])
    spline, point = FoldedSpline(Design(points), 1.4, latitude=1), np.array([[17.0, 8]])
    np.testing.assert_allclose(spline.weights(points), np.eye(len(points)), atol=1e-8)
    ahead, behind = (spline.basis(point + step * np.eye(2))[0] for step in (1e-4, -1e-4))
    np.testing.assert_allclose(spline.basis(point)[1][0], (ahead - behind) / 2e-4, atol=1e-8)
