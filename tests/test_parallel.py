"""Hangs and signals are looked for in processes of their own."""

import signal
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")


def test_a_forked_pool_fits_and_predicts_after_its_parent_has(script):
    script(
        """
        import multiprocessing, threading, time
        import numpy as np, xarray as xr, ozonekit as ok
        from ozonekit.io.netcdf import open_raw
        from ozonekit.numerics.learning.networks import Schedule, train
        from ozonekit.numerics.learning.trees import fit_boosted
        from ozonekit.parallel import in_processes
        from tests.model_files.keep import ROWS, _field, _table

        rng = np.random.default_rng(0)
        _field(rng).to_netcdf("field.nc")
        table, inputs = _table(rng), rng.standard_normal((5000, 3))

        def loss(weights, _, batch):
            return ((batch[0] @ weights["w"] - batch[0][:, 0]) ** 2).mean()

        def work(_):
            field = ok.open_field("field.nc")
            ok.fuse(table, ["one", "two"], ["height"], "auto").save("fused.nc")
            draws = np.random.default_rng(1)
            start, schedule = {"w": np.zeros((1, 3))}, Schedule(steps=50, batch=8, rate=0.1)
            network = train(loss, start, np.ones(1), [inputs], schedule, draws)
            return np.concatenate([
                field.values.ravel(),
                ok.emulate(field, "climatology").predict(["2010-01-01"]).values.ravel(),
                fit_boosted(inputs, inputs[:, 0], 3, 0.5, 3, 0).predict(inputs),
                trees.predict(inputs),
                ok.load("fused.nc").predict(ROWS)["mean"],
                [*network["w"][0], draws.random()],
                list(in_processes(abs, [-1, -2])),
            ])

        def hold():
            with open_raw("field.nc"):
                holding.set()
                time.sleep(0.3)

        trees, holding = fit_boosted(inputs, inputs[:, 1], 3, 0.5, 3, 0), threading.Event()
        expected = work(0)
        threading.Thread(target=hold).start()
        holding.wait()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_allclose(pool.map(work, [0])[0], expected, rtol=1e-5, atol=1e-5)
        """,
        threads=2,
    )


@pytest.mark.parametrize(
    "call",
    [
        "job()",
        "app = typer.Typer(); app.command()(runnable('job', job)); app([])",
    ],
    ids=["python", "command"],
)
def test_sigterm_leaves_no_worker_and_no_scratch_file(script, tmp_path, call):
    script(
        """
        import multiprocessing, os, pathlib, signal, time, typer
        from ozonekit.cli.running import runnable
        from ozonekit.io.outputs import atomic_folder
        from ozonekit.parallel import in_processes

        def job():
            with atomic_folder("out") as scratch:
                (scratch / "half.nc").touch()
                for _ in in_processes(time.sleep, [0, 60, 60]):
                    workers = " ".join(str(one.pid) for one in multiprocessing.active_children())
                    pathlib.Path("workers").write_text(workers)
                    os.kill(os.getpid(), signal.SIGTERM)
        """,
        call,
        status=128 + signal.SIGTERM,
    )
    assert [file.name for file in tmp_path.iterdir()] == ["workers"]
    workers, end = (tmp_path / "workers").read_text().split(), time.monotonic() + 10
    while any(map(is_running, workers)):
        assert time.monotonic() < end
        time.sleep(0.05)


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGINT", -signal.SIGINT)])
def test_a_signal_is_not_lost_while_xgboost_calls_back_into_python(script, name, status):
    script(
        f"""
        import signal
        import numpy as np, xgboost
        from ozonekit.numerics.learning.trees import fit_boosted
        from ozonekit.parallel import unwinding_on_signals

        def reset(batches):
            signal.raise_signal(signal.{name})
            batches.it = 0

        signal.signal(signal.SIGINT, signal.default_int_handler)
        xgboost.data.SingleBatchInternalIter.reset = reset
        with unwinding_on_signals():
            fit_boosted(np.eye(20), np.arange(20.0), 1, 0.5, 3, 0)
        """,
        status=status,
    )


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
