"""`ozonekit sweep`."""

import math
import re
from typing import Annotated

from typer import Option

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending, NextStep, unused
from ozonekit.cli.options import Words, comma_separated, given, taken_from
from ozonekit.errors import OzonekitError

_MOST_IN_A_RANGE = 1000
_NUMBER = r"(\d+\.?\d*|\.\d+)"


def sweep(
    files: options.Files,
    output: options.Folder,
    baseline: options.Baseline = None,
    variable: options.Variable = None,
    grid: options.Grid = None,
    start: options.Start = None,
    end: options.End = None,
    spin_up: options.SpinUp = None,
    methods: Annotated[
        Words, Option(help="The methods to score. By default, the five DMD methods.")
    ] = None,
    ranks: Annotated[
        Words, Option(help="The numbers of modes to try, such as 4,8. By default, 1-26.")
    ] = None,
    windows: Annotated[
        Words,
        Option(help="The lengths of the fitted period, in years. A range has half-year steps."),
    ] = None,
    horizons: Annotated[
        Words, Option(help="The lengths of the forecast, in years, such as 1-3.5.")
    ] = None,
    seed: options.Seed = 0,
    screen: options.Screen = True,
    report: options.WithReport = True,
    scheduler: options.Scheduler = None,
) -> Ending:
    """Score methods, ranks and fitting windows. Run it again to carry on after an interruption."""
    arguments = given(
        locals(),
        lists=["methods"],
        ranks=[int(rank) if rank % 1 == 0 else rank for rank in _numbers(ranks, 1)],
        windows=_numbers(windows, 0.5),
        horizons=_numbers(horizons, 0.5),
    )
    from ozonekit.surrogates.assessment.sweep import best_settings
    from ozonekit.surrogates.methods.baselines import BASELINES

    run = taken_from(arguments, workflows.RunFiles)
    with messages.results_folder(output, report) as folder:
        table = workflows.run_sweep(run, folder, **arguments)
        messages.show_table(best_settings(table), "Each method's best forecast of the field")
        print("These were picked on the times that score them, so they flatter their methods.")
    words = ["emulate", "-o", unused(output / "best")]
    fits = best_settings(table[~table["method"].isin(list(BASELINES))])
    for best in fits.dropna(subset=["rank", "rmse"])[:1].itertuples():
        words += ["--method", best.method, "--rank", best.rank]
    carried = ("files", "baseline", "variable", "grid", "start", "end", "spin_up", "seed", "screen")
    return Ending(table, NextStep("fit and save the best method", words, carried))


def _numbers(values: Words, step: float) -> list[float]:
    numbers = []
    for word in comma_separated(values):
        match = re.fullmatch(f"{_NUMBER}(?:[-:]{_NUMBER})?", word)
        first, last = (float(match[1]), float(match[2] or match[1])) if match else (1.0, 0.0)
        if not 0 <= last - first < step * _MOST_IN_A_RANGE:
            raise OzonekitError(
                f"{word!r} is neither a number nor a rising range of at most {_MOST_IN_A_RANGE}. "
                "Write lists like 2,4,8 and ranges like 1-26."
            )
        numbers += [first + step * n for n in range(math.floor((last - first) / step + 1e-9) + 1)]
    return numbers
