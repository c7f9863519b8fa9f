"""Rerun every published benchmark, or the named ones: python -m benchmarks [NAME ...]"""

import subprocess
import sys
from pathlib import Path

_SHARED = (
    "daily_tables",
    "every_path_inputs",
    "harness",
    "outside_forecasters",
    "pydmd_peer",
    "toy_problem",
)
# The arguments of each published run, where they are not just the defaults.
_RUNS = {
    "emulate_speed": [
        [],
        ["--scale", "0.1", "--seeds", "1"],
        ["--scale", "10", "--seeds", "1", "--no-bags"],
    ],
    "emulate_command": [["month-compressed-apart", "month-plain-apart"]],
    "forecast_synthetic": [
        [],
        *(["synthetic", "--seeds", str(first), str(first + 20)] for first in (420, 440, 900)),
        ["synthetic", "--seeds", "920", "1020"],
    ],
    "fleets": [
        *(["--only", "synthetic", "--seed", str(seed)] for seed in range(50, 70)),
        ["--only", "over-seeds", "--seed", "50", "--seeds", "10"],
        ["--only", "real"],
    ],
    "what_if": [[], ["ban", "--seed", "5000"]],
    "fusion_speed": [["--full"]],
    "exposure": [["boxes"], ["world"], ["sites"], ["speed"]],
}


def main(names):
    known = sorted(file.stem for file in Path(__file__).parent.glob("[a-z]*.py"))
    known = [name for name in known if name not in _SHARED]
    if unknown := set(names) - set(known):
        sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from {', '.join(known)}.")
    missed = []
    for name in names or known:
        for arguments in _RUNS.get(name, [[]]):
            print(f"\n== {name}", *arguments, flush=True)
            if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments]).returncode:
                missed.append(" ".join([name, *arguments]))
    if missed:
        sys.exit(f"\nMissed a target, or failed: {', '.join(missed)}")
    print("\nEvery target was met.")


if __name__ == "__main__":
    main(sys.argv[1:])
