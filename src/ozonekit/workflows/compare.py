"""Read models and stations, and write each model's scores, a Taylor diagram and a report."""

from typing import Any

import pandas as pd

from ozonekit import plot
from ozonekit.fusion.validation.members import compare
from ozonekit.io.outputs import write_csv
from ozonekit.workflows.fuse import FusionPlan, read_inputs
from ozonekit.workflows.outputs.results_folder import ResultsFolder

_SCORES, _FIGURE = "model_scores.csv", "taylor.png"


def run_comparison(folder: ResultsFolder, screen: bool = True, **inputs: Any) -> pd.DataFrame:
    """`inputs` are as for `run_fusion`."""
    data = read_inputs(FusionPlan(screen=screen), **inputs)
    scores = compare(data.table, data.members, screen=screen)
    with folder.writing(data.table.labels.inputs, (_SCORES, _FIGURE)) as scratch:
        write_csv(scores.reset_index(), scratch / _SCORES)
        if scores["correlation"].notna().any():
            plot.taylor(scores).savefig(scratch / _FIGURE, dpi=200)
        folder.report_on("compare", scores, scratch)
    return scores
