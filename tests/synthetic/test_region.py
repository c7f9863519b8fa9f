import pytest

import ozonekit as ok
from ozonekit.synthetic.region import write_region


def test_the_model_follows_the_stations_but_is_too_high(tmp_path):
    write_region(tmp_path)
    days = ok.metrics(tmp_path / "hourly.csv")
    table = ok.collocate(days, {"base": tmp_path / "base.nc", "cut": tmp_path / "cut.nc"})
    assert table["base"].corr(table["observed"]) > 0.9
    assert (table["base"] - table["observed"]).mean() > 5
    assert (table["cut"] / table["base"]).to_numpy() == pytest.approx(0.9)
