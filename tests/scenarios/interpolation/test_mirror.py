import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok

pytestmark = pytest.mark.filterwarnings("ignore::ozonekit.errors.OzonekitWarning")
KNOWN = [-30, -15, 0, 30]


def run(source, mirrored=True):
    """A plume, and a polar winter bump that only a source near 15 degrees makes."""
    lat, angle = np.arange(-88.0, 89, 4), 2 * np.pi * np.arange(48)[:, None] / 12
    plume = np.exp(-0.5 * ((lat - source) / 9) ** 2) * (1 + 0.3 * np.cos(angle) * lat / 90)
    bump = np.exp(-0.5 * ((lat - 4 * source) / 8) ** 2) * (1 + np.sign(source) * np.cos(angle))
    values = plume + (abs(source) == 15) * 0.4 * bump
    time = pd.date_range("2020", periods=48, freq="MS")
    grid = {"time": time, "lat" if mirrored else "x": lat}
    return xr.DataArray(values, grid, attrs={"units": "DU"})


def fit(name, **options):
    runs = [run(source, **options) for source in KNOWN]
    return ok.emulate_scenarios(runs, {name: KNOWN}, method="climatology")


def error(family, truth):
    return float((family.at([15]).predict(truth.time) - truth).std())


@pytest.fixture(scope="module")
def family():
    return fit("any name")


def test_a_run_tells_of_the_other_hemisphere_half_a_year_on(family):
    assert family._core.blender.mirror.similarity > 0.99
    assert error(family, run(15)) < 0.6 * error(fit("p", mirrored=False), run(15, mirrored=False))
    polar = family.at([15]).predict(["2021-01-01", "2021-07-01"]).sel(lat=60).values
    assert polar[0] > 0.5 > 0.1 > polar[1]


def test_echoes_fade_towards_the_runs_and_leave_the_optimiser_s_column_true(family, tmp_path):
    times = run(0).time
    np.testing.assert_allclose(
        family.at([30 - 1e-4]).predict(times), family.at([30]).predict(times), atol=1e-4
    )
    column = family.at([12]).column(times).mean()
    assert family.column_and_gradient(12)[0] == pytest.approx(float(column))
    family.save(tmp_path / "family.nc")
    loaded = ok.load(tmp_path / "family.nc")
    xr.testing.assert_allclose(loaded.at([12]).predict(times), family.at([12]).predict(times))


def test_opposite_values_that_are_no_mirror_images_give_no_echo():
    runs = [run(20 + source).mean("time") * (3 + source / 30) for source in KNOWN]
    assert ok.emulate_scenarios(runs, {"offset": KNOWN})._core.blender.mirror.unpaired_runs == []
