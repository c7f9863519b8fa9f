import numpy as np
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.fusion.inputs.member_limits import MemberLimits
from tests.fusion.test_map_scenario import synthetic_field
from tests.fusion.test_scenario import synthetic_rows


@pytest.fixture(scope="module")
def fused():
    stations = synthetic_rows().drop(columns="ctm")
    return ok.fuse(ok.collocate(stations, synthetic_field(), units="ppb"), method="linear")


def test_a_skewed_or_signed_quantity_may_run_further():
    values = np.array([20.0, 30, 40, 50, 300, 1500, 9999, 50_000])
    assert MemberLimits(20, 90, 50).is_gross(values).sum() == 3
    assert MemberLimits(1, 90, 8).is_gross(values).sum() == 2
    assert not MemberLimits(-3, 2).is_gross(np.array([1.0, 2, 35])).any()


@pytest.mark.parametrize("value", [9999, 2500, 50_000, -50_000])
def test_a_gross_member_in_rows_gets_no_prediction(fused, value):
    rows = synthetic_rows(seed=1)
    with pytest.warns(ok.OzonekitWarning, match=f"{value} in ctm"):
        result = fused.predict(rows.assign(ctm=rows["ctm"].mask(rows.index == 7, value)))
    assert result.loc[7].isna().all()
    np.testing.assert_allclose(result.drop(7), fused.predict(rows).drop(7))


@pytest.mark.parametrize("resolution", [None, 0.2])
@pytest.mark.parametrize("value", [9999, 50_000])
def test_a_gross_cell_does_not_spread_into_a_map(fused, value, resolution):
    field, spoilt = synthetic_field(), synthetic_field()
    spoilt[3, 7, 10] = value
    with pytest.warns(ok.OzonekitWarning, match=f"{value} in ctm"):
        result = ok.fused_map(fused, spoilt, resolution=resolution)["mean"]
    clean = ok.fused_map(fused, field, resolution=resolution)["mean"]
    assert 1 <= (result.isnull() & clean.notnull()).sum() <= (25 if resolution else 1)
    np.testing.assert_allclose(result.fillna(clean), clean, rtol=1e-6)


def test_the_command_sets_a_gross_cell_aside_too(fused, cli, tmp_path):
    model, ctm, out = (tmp_path / f"{name}.nc" for name in ("model", "ctm", "out"))
    field = synthetic_field()
    field[3, 7, 10] = 9999
    field.to_netcdf(ctm)
    fused.save(model)
    assert "9999 in ctm" in str(cli("predict", model, "--models", ctm, "-o", out))
    assert xr.load_dataset(out)["mean"].isnull().sum() == 1
