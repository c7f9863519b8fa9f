import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest
from hypothesis import settings

from ozonekit.cli.app import main

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

# Test files run side by side, and NumPy, which is not loaded yet, would claim every core for each.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

REPORTING = ("emulate", "sweep", "scenarios", "compare", "fuse", "exposure", "burden", "trends")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("OZONEKIT_DATA", default))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("OZONEKIT_REQUIRE_DATA") else pytest.skip
        stop(f"no real data at {folder}: set OZONEKIT_DATA")
    return folder


@pytest.fixture
def cli(capsys):
    """Run the command line in this process, and give its status and output.

    A report takes a second or more, so there is none unless `--report` is given.
    """

    def run(*arguments):
        if arguments and arguments[0] in REPORTING and "--report" not in arguments:
            arguments = (*arguments, "--no-report")
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def tool():
    """Run a program such as `cdo`, and give its output. Without the program, skip."""

    def run(name, *arguments):
        if not shutil.which(name):
            stop = pytest.fail if os.environ.get("OZONEKIT_REQUIRE_TOOLS") else pytest.skip
            stop(f"{name} is not installed")
        done = subprocess.run([name, *arguments], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def script(tmp_path):
    """Run pieces of Python in a new process, in `tmp_path`, and check how it ends."""

    def run(*pieces, status=0, threads=1):
        paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
        done = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-c", "\n".join(map(dedent, pieces))],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": str(threads)},
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == status, done.stderr[-3000:]

    return run
