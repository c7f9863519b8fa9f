import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import ozonekit as ok
from ozonekit.atmosphere.space.levels import standard_height
from ozonekit.atmosphere.zonal import remap_to_kilometres, spin_up_years
from ozonekit.synthetic.stratosphere import write_runs


def run(response):
    """Monthly boxes 1.5, 48.5 and 4 km deep, each with `response` kg of ozone."""
    times = xr.date_range("2000", periods=len(response), freq="MS")
    ratio = np.multiply.outer(response, np.full((3, 2, 4), 1e-6))
    coords = {"time": times, "lat": [-45, 45], "lon": [0, 90, 180, 270]}
    field = xr.DataArray(ratio, coords, ("time", "lev", "lat", "lon"), attrs={"units": "kg/kg"})
    heights = ("lev", [1500, 48500, 4000])
    return field.assign_coords(air_mass=(field.dims, np.full(field.shape, 1e6)), box_height=heights)


def test_rings_and_layers_by_hand():
    mass = ok.zonal_mass(run([1.0]))
    assert mass.dims == ("time", "lev", "lat") and mass.attrs["units"] == "kg"
    expected = np.r_[4 / 1.5, 2 / 1.5 + 2 / 48.5, np.full(48, 4 / 48.5), 1]
    np.testing.assert_allclose(mass[0, :, 0], expected)
    assert mass.share_cut_off == pytest.approx(0.25)
    xr.testing.assert_allclose(ok.zonal_mass(run([1.0]).chunk(time=1)), mass)
    np.testing.assert_allclose(ok.zonal_mass(run([1.0]).isel(time=0)), mass[0])


@given(seed=st.integers(0, 2**32), boxes=st.integers(1, 80), depth=st.sampled_from([0.3, 2, 60]))
def test_remapping_conserves_mass_and_agrees_with_overlaps(seed, boxes, depth):
    random = np.random.default_rng(seed)
    mass, tops = random.normal(size=(3, boxes)), random.uniform(0.01, depth, (3, boxes)).cumsum(1)
    layers = remap_to_kilometres(mass, tops)
    np.testing.assert_allclose(layers.sum(1), mass.sum(1), rtol=0, atol=1e-13)
    bottoms, edges = np.c_[np.zeros(3), tops[:, :-1]], np.r_[0:52, np.inf]
    overlap = np.minimum(tops[..., None], edges[1:]) - np.maximum(bottoms[..., None], edges[:-1])
    expected = np.einsum("rb,rbl->rl", mass / (tops - bottoms), overlap.clip(min=0))
    np.testing.assert_allclose(layers, expected, atol=1e-11)


def test_a_missing_box_spoils_only_its_own_layers():
    layers = remap_to_kilometres(np.array([[1, np.nan, 1]]), np.array([[1, 2.5, 5]]))
    np.testing.assert_allclose(layers[0, :6], [1, np.nan, np.nan, 0.4, 0.4, 0])


def test_the_standard_atmospheres_table():
    pressures = np.array([1013.25, 226.32, 54.749, 8.6802, 0.66939])
    np.testing.assert_allclose(standard_height(pressures), [0, 11, 20, 32, 51], atol=0.005)


def test_spin_up_is_dropped_as_told_or_as_found():
    field = run(1 - np.exp(-np.arange(120) / 12))
    assert str(ok.zonal_mass(field, spin_up=5)["time"].values[0]).startswith("2005-01-01")
    assert ok.zonal_mass(field, spin_up=None).sizes["time"] == 120
    found = ok.zonal_mass(field)
    assert 3 < found.spin_up_years < 4 and "spin-up" in found.history
    assert found.sizes["time"] == pytest.approx(120 - 12 * found.spin_up_years, abs=0.1)
    for wrong in (10, -1, "some"):
        with pytest.raises(ok.OzonekitError, match=r"spin.up"):
            ok.zonal_mass(field, spin_up=wrong)


def test_a_run_that_never_settles_keeps_its_second_half():
    with pytest.warns(ok.OzonekitWarning, match="still drifts"):
        assert ok.zonal_mass(run(1 - np.exp(-np.arange(60) / 30))).sizes["time"] == 30


@pytest.mark.parametrize("length", [1, 2, 3, 5, 10, 30])
def test_seasons_qbo_noise_and_trends_are_no_spin_up(length):
    years, random = np.arange(length * 73) / 73, np.random.default_rng(length)
    for phase in np.linspace(0, 2 * np.pi, 12):
        cycles = 0.3 * np.sin(2 * np.pi * years + 1) + 0.15 * np.sin(years * 2.7 + phase)
        total = 1 + cycles + random.normal(0, 0.01, years.size)
        assert spin_up_years(years, total) == 0
        assert spin_up_years(years, total + 0.03 * years) == 0


@pytest.mark.parametrize(
    "chunks", [{"time": 3}, {"time": (1, 6)}, {"lev": 1}, {"time": 4, "lat": 1, "lon": 3}]
)
@pytest.mark.parametrize("air_dims", [("time", "lev", "lat", "lon"), ("lon", "lev")])
def test_chunks_of_any_shape_give_the_sums_of_the_boxes(chunks, air_dims):
    random, field = np.random.default_rng(0), run(np.arange(1.0, 8))
    field = field * random.uniform(1, 2, field.shape)
    air = xr.Variable(air_dims, random.uniform(1, 2, [field.sizes[dim] for dim in air_dims]))
    field = field.assign_coords(air_mass=air, box_height=("lev", [1000.0] * 3))
    field.attrs["units"] = "kg/kg"
    expected = (field * air).sum("lon").values
    for given_field in (
        field,
        field.chunk(chunks),
        field.chunk(chunks).assign_coords(air_mass=air),
    ):
        np.testing.assert_allclose(ok.zonal_mass(given_field, 0)[:, :3], expected, rtol=1e-12)


def test_a_cluster_gives_the_same_zonal_mass(tmp_path):
    from distributed import Client, LocalCluster

    baseline, perturbed = write_runs(tmp_path, years=1, levels=10, latitudes=3)
    field = ok.open_field(perturbed, baseline=baseline).chunk(time=100)
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    local = LocalCluster(n_workers=1, processes=False, protocol="tcp", **options)
    with local, Client(local):
        there = ok.zonal_mass(field)
        assert local.scheduler.n_tasks >= 4
    xr.testing.assert_identical(there, ok.zonal_mass(field))
