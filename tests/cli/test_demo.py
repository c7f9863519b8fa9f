import shlex

import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.synthetic.stratosphere.ban import Ban


def test_the_demo_answers_a_ban_better_than_the_climatology(cli, tmp_path):
    done = cli("demo", "emulate", "--years", 6, "-o", tmp_path)
    assert done.status == 0 and not done.err
    *_, verdict, _, following = done.out.splitlines()
    assert "After a ban" in verdict and "better than the monthly climatology" in verdict
    assert "The column with and without a ban" in (tmp_path / "report.html").read_text("utf-8")

    # The truth is that of the files, carried on, and the next command gives the scored answer.
    model, fuel = ok.load(tmp_path / "model.nc"), tmp_path / "synthetic"
    ban = Ban.of(lambda times, path: model.column(times, drivers=path), "auto", 6, 0)
    field = ok.zonal_mass(ok.open_field(fuel / "perturbed", baseline=fuel / "baseline"), spin_up=0)
    of_files = ok.column(field).resample(time="MS").mean()
    assert abs(ban.truth - of_files).max() < 0.002
    assert pd.read_csv(fuel / "ban.csv", index_col="year")["fuel"].loc[2019:2020].tolist() == [8, 0]
    assert cli(*shlex.split(following)[1:]).status == 0
    banned = ok.column(xr.load_dataset(tmp_path / "banned.nc")["ozone_mass"].sel(time="2024"))
    assert banned.mean() == pytest.approx(ban.scores()["mean_2024"][0], abs=0.002)
