import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok


@pytest.fixture
def field():
    times = pd.date_range("2001-01-01", periods=36, freq="MS")
    values = 40 + np.multiply.outer(np.sin(np.arange(36) * np.pi / 6), [[1, 2], [3, 4]])
    coords = {"time": times, "lat": [45, -45], "lon": [90, 270]}
    return xr.DataArray(values, coords, name="o3", attrs={"units": "ppb"})


def test_findings_repairs_and_a_next_command_that_runs(cli, field, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    field.to_netcdf("my run.nc")
    shown = cli("inspect", "my run.nc")
    assert shown.status == 0
    assert "2001-01-01 to 2003-12-01, every month" in shown.out
    assert shown.out.count("moved longitudes") == 1
    command = shlex.split(shown.out.split("Next")[1])
    assert cli(*command[1:], "--method", "climatology").status == 0
    assert ok.load("out/model.nc").summary() in cli("inspect", "out/model.nc").out


def test_each_ozone_variable_is_described(cli, field, tmp_path):
    xr.Dataset({"o3": field, "sfo3": field}).to_netcdf(tmp_path / "two.nc")
    out = cli("inspect", tmp_path).out
    assert "--variable o3 " in out and "--variable sfo3 " in out


def test_each_member_is_described(cli, field, tmp_path):
    for member in ("r1i1p1f1", "r2i1p1f1"):
        dataset = field.to_dataset().assign_attrs(variable_id="o3", variant_label=member)
        dataset.to_netcdf(tmp_path / f"o3_AERmon_A_historical_{member}_gn_200101-200312.nc")
    assert cli("inspect", tmp_path).out.count("ozonekit fuse --models") == 2


def test_station_files(cli, tmp_path):
    (tmp_path / "sites.csv").write_text("site,lat,lon,time,observed\na,1,2,2020-01-01,30\n")
    assert "Observations" in cli("inspect", tmp_path / "sites.csv").out


def test_a_cut_or_missing_file_is_one_error(cli, field, tmp_path):
    field.to_netcdf(tmp_path / "run.nc")
    (tmp_path / "run.nc").write_bytes((tmp_path / "run.nc").read_bytes()[:-50])
    for name, cause in (("run.nc", "cut short"), ("absent.nc", "no such file")):
        shown = cli("inspect", tmp_path / name)
        assert (shown.status, shown.out) == (2, "") and cause in shown.err


def test_a_folder_of_several_grids_tables_and_a_bad_file(cli, field, tmp_path):
    field.to_netcdf(tmp_path / "map.nc")
    field.mean("lon").to_netcdf(tmp_path / "zonal.nc")
    (tmp_path / "drivers.csv").write_text("time,qbo\n2001-01,1\n")
    shown = cli("inspect", tmp_path)
    assert shown.status == 0 and "file map.nc" in shown.out and "file zonal.nc" in shown.out
    field.assign_attrs(units="mol mol-1").to_netcdf(tmp_path / "map.nc")
    shown = cli("inspect", tmp_path)
    assert shown.status == 2 and "file zonal.nc" in shown.out and "look like ppb" in shown.err


def test_a_baseline_as_a_shell_expands_it(cli, field, tmp_path):
    files = [tmp_path / name for name in ("run.nc", "base1.nc", "base2.nc")]
    for file, part in zip(files, (field + 2, field[:12], field[12:]), strict=True):
        part.to_netcdf(file)
    out = cli("inspect", files[0], "--baseline", *files[1:]).out
    assert "2 to 2 at the last time" in out and out.count("--baseline") == 2


def test_every_real_sample_in_one_folder(cli, data):
    shown = cli("inspect", data / "model-formats")
    assert shown.status == 0 and shown.out.count("  Next ") >= 10
    assert "overruled the levels' label" in shown.out


def test_a_regional_model_of_mda8_leads_to_a_fusion(cli, data):
    [file] = (data / "regional").glob("O3_8HRMAX*")
    assert "ozonekit fuse --models" in cli("inspect", file).out


def test_a_fused_map_leads_to_its_exposure(cli, tmp_path):
    times = xr.date_range("2020", periods=2, freq="MS")
    coords = {"time": times, "lat": [40.0, 50], "lon": [0.0, 10]}
    mean = xr.DataArray(
        np.full((2, 2, 2), 40.0), coords, attrs={"units": "ppb", "quantity": "mda8"}
    )
    xr.Dataset({"mean": mean, "sd": mean / 9, "extrapolated": 0 * mean}).to_netcdf(
        file := tmp_path / "fused.nc"
    )
    assert f"ozonekit exposure {file} -o out" in cli("inspect", file, "--variable", "mean").out
