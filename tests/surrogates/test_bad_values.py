import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from benchmarks.emulate_bad_values import spoilt
from ozonekit.surrogates.methods.registry import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::ozonekit.errors.OzonekitWarning")


@pytest.fixture(scope="module")
def field():
    """Synthetic: seasons, a QBO and noise."""
    months, lat = np.arange(120)[:, None], np.linspace(-70, 70, 29)
    waves = np.sin(months * np.pi / 6 + lat / 40) + 0.5 * np.sin(months * np.pi / 14 + lat / 20)
    values = 5 + 0.4 * waves + 0.08 * np.random.default_rng(0).standard_normal(waves.shape)
    coords = {"time": pd.date_range("2000", periods=120, freq="MS"), "lat": lat}
    return xr.DataArray(values, coords, name="o3", attrs={"units": "ppm"})


def rmse(model, truth):
    return float(np.sqrt(((model.predict(truth.time) - truth) ** 2).mean()))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_forecasts_as_from_clean_data(method, field):
    wrong = spoilt(field[:102], 0)
    wrong[50] *= 1000
    errors = [rmse(ok.emulate(one, method, 4), field[102:]) for one in (wrong, field[:102])]
    assert errors[0] < 1.05 * errors[1]


@pytest.mark.parametrize("value", [150, -999, 9999, 1e20, 0])
def test_a_single_series(value, field):
    wrong = field[:102, 9].copy()
    wrong[50] = value
    errors = [rmse(ok.emulate(one), field[102:, 9]) for one in (wrong, field[:102, 9])]
    assert errors[0] < 1.05 * errors[1]


def test_what_was_set_aside_is_said_and_saved(field, tmp_path):
    wrong = field.copy()
    wrong[50, 14] = 150
    said = "Set aside 1 bad value, far outside the rest of the record: 150 at 2004-03-01, lat 0."
    with pytest.warns(ok.OzonekitWarning, match=said):
        ok.emulate(wrong, "climatology").save(tmp_path / "model.nc")
    assert said in ok.load(tmp_path / "model.nc").summary()
    kept = ok.emulate(wrong, "climatology", screen=False)
    assert not kept._core.fit.cautions and rmse(kept, field) > 0.5


def test_a_back_test_and_a_sweep_screen_what_they_fit_and_score_all_else(field):
    def held_out(one):
        tables = ok.backtest(one, "c-optdmd", 5).scores, ok.sweep(one, ["c-optdmd"], [5], [6], [1])
        chosen = "period == 'held out' and quantity == 'field' and method == 'c-optdmd'"
        return np.array([table.query(chosen)["rmse"].item() for table in tables])

    early, late = field.copy(), field.copy()
    early[70, 3] = late[115, 3] = 150
    np.testing.assert_allclose(held_out(early), held_out(field), rtol=0.05)
    assert (held_out(late) > 5).all()


def test_the_runs_of_a_family(field):
    runs = [field * size for size in (1, 1.2, 1.4, 1.6)]
    clean = ok.emulate_scenarios(runs, {"size": [0, 1, 2, 3]}, "climatology")
    runs[1][50, 14] = 9999
    with pytest.warns(ok.OzonekitWarning, match="Run 2: Set aside 1 bad value"):
        family = ok.emulate_scenarios(runs, {"size": [0, 1, 2, 3]}, "climatology")
    bounds = [one.at(size=1.5).interval(field.time)[1] for one in (family, clean)]
    np.testing.assert_allclose(*bounds, rtol=0.02)


def test_the_command_names_it_too(cli, field, tmp_path):
    wrong = field.copy()
    wrong[50, 14] = 150
    wrong.to_netcdf(tmp_path / "o3.nc")
    done = cli("emulate", tmp_path / "o3.nc", "-o", tmp_path, "--method", "climatology", "--report")
    assert done.status == 0
    summary = ok.load(tmp_path / "model.nc").summary()
    for text in (done.err, summary, (tmp_path / "report.html").read_text()):
        assert "150 at 2004-03-01" in text
    assert rmse(ok.load(tmp_path / "model.nc"), field) < 0.2
