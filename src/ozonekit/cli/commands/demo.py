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
from ozonekit.cli.ending import Ending, NextStep, unused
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
    years: Annotated[int, Option(min=1, max=100, help="The years in which the fleet grows.")] = 10,
    method: Annotated[
        str, Option(help="As for `ozonekit emulate`. One without drivers gets a steady fleet.")
    ] = "auto",
    seed: Annotated[int, Option(min=0, help="The seed of the synthetic weather.")] = 0,
) -> Ending:
    """Emulate a growing synthetic fleet from GEOS-Chem files, and ask what a ban would do."""
    with messages.results_folder(output) as folder:
        model, ban, arguments = workflows.run_emulation_demo(folder, years, method, seed)
        show_emulation(model)
        _show_command(["emulate", *arguments.pop("files")], arguments | {"output": output})
        if ban:
            title = f"What if? The monthly column of {ban.first} to {ban.last}, in DU"
            messages.show_table(ban.scores(), title)
    if not ban:
        return Ending(model, using(model, output))
    words: list[object] = ["predict", output, "--drivers", output / "synthetic" / "ban.csv"]
    words += ["--start", ban.first, "--end", ban.last, "-o", unused(output / "banned.nc")]
    return Ending(model, NextStep("predict the whole field under the ban", words))


def _show_command(words: list[str], arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if value is not None:
            words = [*words, f"--{name}", *map(str, listed(value))]
    print(f"\nThis command repeats the fit:\n  ozonekit {shlex.join(words)}")
