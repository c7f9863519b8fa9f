"""The default method and constrained DMD beside PyDMD's BOPDMD, on the synthetic stratosphere.

python -m benchmarks.emulate_speed [--scale 0.1|1|10] [--seeds 3] [--no-bags]
"""

import argparse
import statistics
import warnings
from functools import partial

import numpy as np

import ozonekit as ok
from benchmarks import pydmd_peer
from benchmarks.harness import Targets, cap_memory, timed
from ozonekit.synthetic.stratosphere import stratosphere_response

FITTED, SCORED, PREDICTED = 1278, 548, 1826
LATITUDES = 46
REPEATS = 15


def predicted(field, method):
    return ok.emulate(field[:FITTED], method, rank=8).predict(field.time).values


def by_default(field):
    """The default method also gives an interval for the 18 months after the fit."""
    model = ok.emulate(field[:FITTED])
    model.interval(field.time[FITTED : FITTED + SCORED])
    return model.predict(field.time).values


def rmse(values, field):
    """Over the fitted days, and over the 18 months after them."""
    squares = np.mean((values.reshape(field.shape) - field.values) ** 2, axis=(1, 2))
    return np.sqrt([squares[:FITTED].mean(), squares[FITTED : FITTED + SCORED].mean()])


def measure(field, with_bags):
    """Seconds and errors, by method."""
    years = np.arange(PREDICTED) / 365.25
    matrix = field.values.reshape(PREDICTED, -1)[:FITTED]
    peer = partial(pydmd_peer.forecast, matrix, years[:FITTED], years)
    runs = {name: (partial(predicted, field, name), REPEATS) for name in ("c-optdmd", "c-bopdmd")}
    runs["default"] = partial(by_default, field), 5
    runs["PyDMD"] = peer, 1
    if with_bags:
        runs["PyDMD bagged"] = partial(peer, bags=100), 1
    results = {}
    for name, (work, repeats) in runs.items():
        seconds, values = timed(work, repeats)
        results[name] = _, fit, ahead = seconds, *rmse(values, field)
        print(f"  {name:13} {seconds:8.4f} s   RMSE {fit:.4g} fitted, {ahead:.4g} ahead")
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="times 2,346 cells")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-bags", action="store_true", help="skip PyDMD's slow bagged fit")
    arguments = parser.parse_args()
    cap_memory(14)
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    latitudes = max(5, round(LATITUDES * min(arguments.scale, 1)))
    runs = []
    for seed in range(arguments.seeds):
        field = stratosphere_response(PREDICTED, seed, latitudes=latitudes)
        if arguments.scale > 1:
            finer = np.linspace(*field.lat.values[[0, -1]], round(LATITUDES * arguments.scale))
            field = field.interp(lat=finer)
            field = field.copy(data=np.ascontiguousarray(field.values))
        print(f"Seed {seed}: {field[0].size:,} cells")
        runs.append(measure(field, not arguments.no_bags))

    def ratios(above, below, what):
        return [run[above][what] / run[below][what] for run in runs]

    targets, is_usual = Targets(), arguments.scale == 1
    for ours, peer, faster, fit in (
        ("c-optdmd", "PyDMD", 150, 1.01),
        ("c-bopdmd", "PyDMD bagged", 1000, 1.05),
    ):
        if peer in runs[0]:
            speed = statistics.median(ratios(peer, ours, 0))
            targets.check(f"{ours}, times faster", speed, at_least=faster if is_usual else 1)
        targets.check(f"{ours}, worst fit over PyDMD's", max(ratios(ours, "PyDMD", 1)), at_most=fit)
        targets.check(
            f"{ours}, worst forecast over PyDMD's", max(ratios(ours, "PyDMD", 2)), at_most=1.1
        )
    speed = statistics.median(ratios("PyDMD", "default", 0))
    targets.check("default with intervals, times faster", speed, at_least=8 if is_usual else 1)
    targets.finish()


if __name__ == "__main__":
    main()
