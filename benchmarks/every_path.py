"""Every command and public call, on a small input and on one about ten times as large.

python -m benchmarks.every_path [PART ...] [--size small|large] [--cpu]
"""

import argparse
import gc
import io
import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import pandas as pd

import ozonekit as ok
from benchmarks.every_path_inputs import ALTITUDES, AMOUNT, Inputs
from benchmarks.harness import DATA, OZONEKIT, Targets, timed_process
from ozonekit.cli.app import app

SIZES = "small", "large"
BRIEF_SECONDS = 0.25  # a shorter call is timed again, and its growth is noise
IMPORT_SECONDS = 1.5  # a shorter call on the small input may be mostly imports
MOST_GROWTH = 15


def cpu_seconds():
    spent = os.times()
    return process_time() + spent.children_user + spent.children_system


class Timer:
    """Keeps seconds by name. A call is timed again if it took less than `again_below`."""

    def __init__(self, clock, again_below):
        self.clock, self.again_below, self.seconds = clock, again_below, {}

    def __call__(self, name, work, repeats=2):
        taken = []
        while len(taken) < repeats and (not taken or taken[0] < self.again_below):
            gc.collect()
            start = self.clock()
            result = work()
            taken.append(self.clock() - start)
        self.seconds[name] = min(taken)
        print(f"{name}: {min(taken):.3f} s", file=sys.stderr)
        return result

    def command(self, name, *words, repeats=1):
        """The command is the part of `name` before any comma."""
        words = [OZONEKIT, *name.partition(",")[0].split(), *words]
        self(f"ozonekit {name}", partial(timed_process, words), repeats)

    def figure(self, name, *shown):
        self(f"ok.plot.{name}", lambda: getattr(ok.plot, name)(*shown).savefig(io.BytesIO()))

    def stored(self, kind, model, path):
        self(f"{kind}.summary", model.summary)
        self(f"{kind}.save", lambda: model.save(path))
        self(f"ok.load, a {kind}", lambda: ok.load(path))


def emulation(given, time):
    out, runs, field = given.folder, given.run_options, given.field
    times, period = field.time, ("--start", 2030, "--end", 2029 + given.years)
    sweep = "--methods", "dmd,c-optdmd", "--ranks", "4,8", "--windows", 1.5, "--horizons", 1
    time.command("inspect, runs", *runs[:3])
    time.command("emulate", *runs, "-o", out / "emulate")
    time.command("emulate, on the native grid", *runs[:3], "--grid", "native", "-o", out / "native")
    time.command("predict, a field", out / "emulate", *period, "-o", out / "field.nc")
    time.command("sweep", *runs, *sweep, "-o", out / "sweep")
    time("ok.open_field", lambda: given.open_runs().compute())
    time("ok.zonal_mass", lambda: ok.zonal_mass(given.open_runs(), spin_up=0).compute())
    time("ok.column", lambda: ok.column(field))
    model = time("ok.emulate", lambda: ok.emulate(field))
    tested = time("ok.backtest", lambda: ok.backtest(field))
    # The first call also calibrates the intervals, which the model then keeps.
    time("ok.score, the first call", lambda: ok.score(model, field), repeats=1)
    time("ok.score", lambda: ok.score(model, field))
    table = time("ok.sweep", lambda: ok.sweep(field, ["dmd", "c-optdmd"], [4, 8], [1.5], [1]))
    for name in ("predict", "interval", "column", "column_interval"):
        time(f"surrogate.{name}", partial(getattr(model, name), times))
    time("surrogate.column, by latitude", lambda: model.column(times, "lat"))
    time("surrogate.column_interval, by latitude", lambda: model.column_interval(times, by="lat"))
    time("surrogate.sample", lambda: model.sample(times, 3))
    dmd = ok.emulate(field, "c-optdmd", 8)
    time("surrogate.modes", dmd.modes)
    time.stored("surrogate", model, out / "surrogate.nc")
    time("ok.make_report", lambda: ok.make_report(tested).html)
    time("report.save_figures", lambda: ok.make_report(tested).save_figures(out / "figures"))
    column = model.column(times)
    figures = {"field": field, "section": field, "series": column, "column": tested, "cell": tested}
    figures["hovmoller"] = field
    figures |= {"spectrum": dmd, "sweep": table, "curves": pd.DataFrame({"column": column.values})}
    for name, shown in figures.items():
        time.figure(name, shown)


def drivers(given, time):
    out, (grows, banned), (field, other) = given.folder, given.fuel_paths, given.driven_fields
    files, times = given.driven_files, field.time
    period = "--start", times.dt.year.values[0], "--end", times.dt.year.values[-1]
    fitted, asked = out / "driven", ("--drivers", files["banned"], *period)
    time.command("emulate, with drivers", files["field"], "--drivers", files["grows"], "-o", fitted)
    time.command("predict, under other drivers", fitted, *asked, "-o", out / "banned.nc")
    model = time("ok.emulate, with drivers", lambda: ok.emulate(field, drivers=grows))
    time("ok.emulate, two runs", lambda: ok.emulate([field, other], drivers=[grows, banned]))
    for name in ("predict", "interval", "column_interval", "effects", "effects_interval"):
        work = partial(getattr(model, name), times, drivers=banned)
        time(f"surrogate.{name}, under other drivers", work)
    time("surrogate.responses", model.responses)
    time("ok.trends, with proxies", partial(ok.trends, given.monthly_field, drivers=given.proxies))


def scenarios(given, time):
    out, fields, designs, fleet = given.folder, given.scenario_fields, given.designs, given.fleet
    asked = "--fleet", given.fleet_file, "--start", 2014, "--end", 2013 + given.years
    time.command("scenarios", given.scenario_spec, "-o", out / "scenarios")
    time.command("predict, a fleet", out / "scenarios", *asked, "-o", out / "fleet.nc")
    parameters = {"altitude": ALTITUDES, "amount": [AMOUNT] * len(ALTITUDES)}
    family = time("ok.emulate_scenarios", lambda: ok.emulate_scenarios(fields, parameters))
    time("family.at", lambda: family.at(altitude=18.3, amount=AMOUNT))
    time("family.column_and_gradient", lambda: family.column_and_gradient(designs))
    time("family.fleet, and its field", lambda: family.fleet(fleet).predict(fields[0].time))
    time("family.fleet_column_and_gradient", lambda: family.fleet_column_and_gradient(fleet))
    time.stored("family", family, out / "family.nc")
    time.figure("response", family)


def stations(given, time):
    time.command("inspect, stations", given.hours)
    time.command("metrics", given.hours, "--metric", "mda8", "-o", given.folder / "mda8.csv")
    hours = time("ok.open_observations", partial(ok.open_observations, given.hours))
    time("ok.metrics", lambda: ok.metrics(hours, "mda8"))


def fusion(given, time):
    out, layers, observed = given.folder, given.layer_options, ("--observations", given.stations)
    validation = "--splits", "sites", "--folds", 2
    time.command("fuse", *layers, *observed, *validation, "--quantity", "mda8", "-o", out / "fuse")
    time.command("compare", *layers[:2], *observed, "-o", out / "scores")
    time.command("predict, a map", out / "fuse", *layers, "-o", out / "map.nc")
    time.command("exposure", out / "fuse", "--above", 40, "-o", out / "exposure")
    time.command("burden", out / "fuse", *given.burden_options, "-o", out / "burden")
    time.command("cohort", out / "fuse", given.cohort, "-o", out / "exposed.csv")
    time.command("trends", out / "fuse", "-o", out / "trends")
    observations, layers = ok.open_observations(given.stations), given.layers
    table = time("ok.collocate", lambda: ok.collocate(observations, **layers))
    time.figure("taylor", time("ok.compare", lambda: ok.compare(table)))
    fused = time("ok.fuse", lambda: ok.fuse(table))
    tested = time("ok.validate", lambda: ok.validate(table, splits=["sites"], folds=2))
    time("ok.analyse", lambda: ok.analyse(table, fused=fused, validation=tested))
    predicted = time("fusion.predict", lambda: fused.predict(table))
    # The first call also fits the errors' correlation, which the model then keeps.
    time("fusion.sample, the first call", lambda: fused.sample(table), repeats=1)
    time("fusion.sample", lambda: fused.sample(table))
    time.stored("fusion", fused, out / "fusion.nc")
    networks = time("ok.fuse, bnn", lambda: ok.fuse(table, method="bnn"))
    time("ok.explain", lambda: ok.explain(networks, table))
    layers = layers | {"resolution": given.degrees}
    time("ok.fused_map", lambda: ok.fused_map(fused, **layers))
    time("ok.write_map", lambda: ok.write_map(fused, out / "written.nc", **layers))
    means = time("ok.exposure", lambda: ok.exposure(out / "fuse", above=40)).means
    time("ok.burden", partial(ok.burden, out / "fuse", "countries", given.people, 0.001, "gbd2021"))
    time("ok.cohort", partial(ok.cohort, out / "fuse", given.cohort))
    trends = time("ok.trends", partial(ok.trends, given.fused_map))
    values = given.named_values
    time.figure("map", given.fused_map)
    time.figure("trend", trends)
    time.figure("regions", means.groupby("region")["mean"].mean())
    time.figure("observed_predicted", table["observed"], predicted["mean"])
    time.figure("bars", values)
    time.figure("intervals", values, values - 1, values + 1)


def daily(given, time):
    (base, cut, observed), out = given.daily_files, given.folder / "daily"
    inputs = "--models", base, "--observations", observed, "--units", "ppb", "--quantity", "mda8"
    time.command("fuse, daily", *inputs, "--no-validate", "--no-report", "-o", out)
    scenario = "--models", cut, "--reference", base, "-o", out / "cut.nc"
    time.command("predict, a daily scenario", out, *scenario)
    counts = partial(ok.exposure, out, "globe", metric="days_above", day_level=55)
    time("ok.exposure, days above a level", counts)


def fixed_jobs(folder, time):
    record = DATA / "fields" / "gozcards", "--variable", "average", "--start", "2004-09"
    time("import xarray", partial(timed_process, [sys.executable, "-c", "import xarray"]), 3)
    time.command("--help", repeats=3)
    time.command("emulate, GOZCARDS", *record, "-o", folder / "gozcards", repeats=2)
    for name in ("emulate", "fuse"):
        time.command(f"demo {name}", "-o", folder / name)


PARTS = {part.__name__: part for part in (emulation, drivers, scenarios, stations, fusion, daily)}


def untimed(names):
    """Public names that have no row."""
    public = {f"ok.{name}" for name in ok.__all__ if name.islower() and name != "plot"}
    public |= {f"ok.plot.{name}" for name in ok.plot.__all__}
    public |= {f"ozonekit {command.callback.__name__}" for command in app.registered_commands}
    return sorted(public - {name.split(",")[0] for name in names})


def chosen_options():
    parser, known = argparse.ArgumentParser(description=__doc__), ["fixed", *PARTS]
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(known)}; by default all")
    parser.add_argument("--size", choices=SIZES, help="by default both")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(known):
        parser.error(f"There is no part {min(unknown)!r}. Choose from {', '.join(known)}.")
    return options


def main():
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    options, targets = chosen_options(), Targets()
    clock = cpu_seconds if options.cpu else perf_counter
    fixed, sized = Timer(clock, float("inf")), {}
    with tempfile.TemporaryDirectory() as folder:
        if "fixed" in (options.parts or ["fixed"]):
            fixed_jobs(Path(folder), fixed)
        for size in [options.size] if options.size else SIZES:
            given = Inputs(Path(folder, size), is_large=size == "large")
            time = Timer(clock, BRIEF_SECONDS if size == "large" else IMPORT_SECONDS)
            for name, part in PARTS.items():
                if name in (options.parts or PARTS):
                    part(given, time)
            sized[f"{size.title()}, s"] = time.seconds
    table, jobs = pd.DataFrame(sized), fixed.seconds
    if not options.size:
        table["Growth"] = table["Large, s"] / table["Small, s"]
    for name, seconds in jobs.items():
        print(f"{name}: {seconds:.2f} s")
    print("\n| Path |", " | ".join(table), "|\n|---|" + "---|" * table.shape[1])
    for name, row in table.iterrows():
        call, comma, note = name.partition(",")
        print(f"| `{call}`{comma}{note} |", " | ".join(f"{value:.3f}" for value in row), "|")
    if not options.parts:
        missing = untimed(table.index)
        targets.check(f"paths without a row {missing}", len(missing), at_most=0)
    if jobs:
        help_share = jobs["ozonekit --help"] / jobs["import xarray"]
        targets.check("--help over import xarray", help_share, at_most=1)
        targets.check("emulate on GOZCARDS, seconds", jobs["ozonekit emulate, GOZCARDS"], at_most=5)
    if "Growth" in table and len(growth := table["Growth"][table["Large, s"] > BRIEF_SECONDS]):
        targets.check(f"the worst growth, of {growth.idxmax()}", growth.max(), at_most=MOST_GROWTH)
    targets.finish()


if __name__ == "__main__":
    main()
