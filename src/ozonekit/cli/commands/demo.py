"""`ozonekit demo fuse` and `ozonekit demo emulate`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.commands.emulate import show_emulation
from ozonekit.cli.commands.fuse import show_fusion
from ozonekit.cli.ending import Ending
from ozonekit.cli.next_steps import using
from ozonekit.cli.options import listed


def demo_fuse(
    output: options.Folder = Path("ozonekit-demo-fuse"),
    size: Annotated[
        str, Option(help="The world's size: tiny, demo, small, medium, or paper (2.7 GB).")
    ] = "demo",
    method: Annotated[str, Option(help="auto, kriging, stack, bnn, linear or mean.")] = "auto",
    seed: Annotated[int, Option(min=0, help="The seed of the synthetic world.")] = 0,
) -> Ending:
    """Fuse synthetic models and stations, and score the map against their known truth."""
    with messages.results_folder(output) as folder:
        result, errors, arguments = workflows.run_fusion_demo(folder, size, method, seed)
        show_fusion(*result)
        messages.show_table(errors, "The map against the synthetic truth, in ppb")
        _show_command(["fuse"], arguments | {"output": output})
    return Ending(result[1], using(result[0], output))


def demo_emulate(
    output: options.Folder = Path("ozonekit-demo-emulate"),
    years: Annotated[int, Option(min=1, max=100, help="The length of both runs, in years.")] = 10,
    method: Annotated[str, Option(help="As for `ozonekit emulate`.")] = "auto",
    seed: Annotated[int, Option(min=0, help="The seed of the synthetic weather.")] = 0,
) -> Ending:
    """Emulate a synthetic fleet's effect on ozone from GEOS-Chem files, and forecast a year."""
    with messages.results_folder(output) as folder:
        model, run = workflows.run_emulation_demo(folder, years, method, seed)
        show_emulation(model)
        arguments = {"baseline": run.baseline, "spin-up": run.spin_up, "method": method}
        _show_command(["emulate", *run.files], arguments | {"output": output})
    return Ending(model, using(model, output))


def _show_command(words: list[str], arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if value is not None:
            words = [*words, f"--{name}", *map(str, listed(value))]
    print(f"\nThis command repeats the fit:\n  ozonekit {shlex.join(words)}")
