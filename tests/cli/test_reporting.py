import errno
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from ozonekit.plot.drawing.canvas import Chart

EMULATE = ("emulate", "o3.nc", "--method", "climatology", "-o", "out")


@pytest.fixture(autouse=True)
def record(tmp_path, monkeypatch):
    times = pd.date_range("2000", periods=48, freq="MS")
    values = 300 + np.sin(np.pi * np.arange(48) / 6) + np.arange(48) / 50
    series = xr.DataArray(values, {"time": times}, name="toz", attrs={"units": "DU"})
    series.to_netcdf(tmp_path / "o3.nc")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", [EMULATE, ("trends", "o3.nc", "-o", "out")])
def test_a_report_that_fails_leaves_nothing(cli, tmp_path, monkeypatch, command):
    def full_disk(self):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Chart, "svg", full_disk)
    assert cli(*command, "--report").status == 2
    assert [file.name for file in tmp_path.iterdir()] == ["o3.nc"]


def test_reports_share_a_folder_and_an_old_one_is_pointed_out(cli, tmp_path):
    cli(*EMULATE, "--report")
    first = (tmp_path / "out/report.html").read_bytes()
    assert "trends_report.html" in cli("trends", "o3.nc", "-o", "out", "--report").out
    assert "report.html is from an earlier run" in cli(*EMULATE, "--no-report").err
    assert (tmp_path / "out/report.html").read_bytes() == first


def test_warnings_of_the_run_reach_the_verdict(cli, tmp_path):
    done = cli("emulate", "o3.nc", "--method", "mean", "--end", "2000-02", "-o", "out", "--report")
    assert "No times could be held out" in done.err
    assert "<li>No times could be held out" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_report_is_the_default_and_needs_no_cache_and_no_pyplot(tmp_path):
    script = "import sys\nfrom ozonekit.cli.app import main\ntry: main()\n"
    script += "finally: print('matplotlib.pyplot' in sys.modules)"
    environment = os.environ | {"MPLCONFIGDIR": str(tmp_path / "empty")}
    run = subprocess.run(
        [sys.executable, "-c", script, *EMULATE], env=environment, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout.split()[-1]) == (0, "False")
    assert "data:image/svg+xml" in (tmp_path / "out/report.html").read_text("utf-8")


def test_figures_are_saved_as_vectors_and_earlier_ones_are_cleared(cli, tmp_path):
    (folder := tmp_path / "out/figures").mkdir(parents=True)
    (folder / "mine.svg").write_text("kept")
    assert cli(*EMULATE, "--figures", "svg").status == 0
    assert "<path" in (folder / "01-the-forecast.svg").read_text()
    assert not (tmp_path / "out/report.html").exists()
    cli(*EMULATE, "--figures", "pdf")
    drawn = (folder / "01-the-forecast.pdf").read_bytes()
    assert (b"/FontFile2" in drawn, b"/Subtype /Image" in drawn) == (True, False)
    assert [file.name for file in folder.glob("*.svg")] == ["mine.svg"]
    assert "figures is from an earlier run" in cli(*EMULATE).err


def test_a_figure_never_replaces_an_input(cli, tmp_path):
    (tmp_path / "out/figures").mkdir(parents=True)
    (kept := tmp_path / "out/figures/01-the-forecast.svg").symlink_to(tmp_path / "o3.nc")
    refused = cli(*EMULATE, "--figures", "svg")
    assert (refused.status, "is also an input" in refused.err) == (2, True)
    assert [file for file in (tmp_path / "out").rglob("*") if file.is_file()] == [kept]


def test_a_verdict_without_a_report_needs_no_matplotlib(script):
    script(f"""
        import sys
        from ozonekit.cli.app import app
        for words in ({EMULATE}, ("trends", "o3.nc", "-o", "out")):
            app([*words, "--no-report"], standalone_mode=False)
        assert "matplotlib" not in sys.modules
    """)
