"""Score many settings on one run, with checkpoints, and write one folder."""

import shutil
from typing import Any

import pandas as pd

from ozonekit.io.outputs import write_csv
from ozonekit.parallel import cluster
from ozonekit.surrogates.assessment.sweep import sweep
from ozonekit.workflows.emulate import RunFiles
from ozonekit.workflows.outputs.results_folder import ResultsFolder


def run_sweep(
    run: RunFiles, folder: ResultsFolder, scheduler: str | None = None, **settings: Any
) -> pd.DataFrame:
    """`settings` are as for `sweep`. A second call carries on after an interruption."""
    checkpoints = folder.path / ".sweep-checkpoints"
    with cluster(scheduler):
        table = sweep(run.open(), checkpoints=checkpoints, **settings)
    with folder.writing() as scratch:
        write_csv(table, scratch / "sweep.csv")
        folder.report_on("sweep", table, scratch)
    shutil.rmtree(checkpoints)
    return table
