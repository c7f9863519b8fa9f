"""Every command and public call, on a small input and on one about ten times as large.

python -m benchmarks.every_path
"""

import gc
import io
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import pandas as pd

import ozonekit as ok
from benchmarks.every_path_inputs import ALTITUDES, Inputs
from benchmarks.harness import DATA, Targets, timed, timed_process
from ozonekit.cli.app import app

OZONEKIT = Path(sys.executable).with_name("ozonekit")
BRIEF_SECONDS = 0.25  # a shorter call is timed again, and its growth is noise
MOST_GROWTH = 15


def commands(given):
    """The words after `ozonekit`. Later commands read what earlier ones wrote."""
    out, runs, layers = given.folder, given.run_options, given.layer_options
    period = "--start", 2030, "--end", 2029 + given.years
    sweep = "--methods", "dmd,c-optdmd", "--ranks", "4,8", "--windows", 1.5, "--horizons", 1
    validation = "--splits", "sites", "--folds", 2
    return {
        "inspect, runs": ("inspect", *runs[:3]),
        "inspect, stations": ("inspect", given.hours),
        "emulate": ("emulate", *runs, "-o", out / "emulate"),
        "predict, a field": ("predict", out / "emulate", *period, "-o", out / "field.nc"),
        "sweep": ("sweep", *runs, *sweep, "-o", out / "sweep"),
        "scenarios": ("scenarios", given.scenario_spec, "-o", out / "scenarios"),
        "metrics": ("metrics", given.hours, "--metric", "mda8", "-o", out / "mda8.csv"),
        "fuse": (
            "fuse",
            *layers,
            "--observations",
            given.stations,
            *validation,
            *("--quantity", "mda8"),
            "-o",
            out / "fuse",
        ),
        "compare": ("compare", *layers[:2], "--observations", given.stations, "-o", out / "scores"),
        "predict, a map": ("predict", out / "fuse", *layers, "-o", out / "map.nc"),
        "exposure": ("exposure", out / "fuse", "--above", 40, "-o", out / "exposure"),
        "burden": ("burden", out / "fuse", *given.burden_options, "-o", out / "burden"),
        "cohort": ("cohort", out / "fuse", given.cohort, "-o", out / "exposed.csv"),
        "trends": ("trends", out / "fuse", "-o", out / "trends"),
    }


def emulation_calls(given, time):
    field, path = given.field, given.folder / "surrogate.nc"
    times = field.time
    time("ok.open_field", lambda: given.open_runs().compute())
    time("ok.zonal_mass", lambda: ok.zonal_mass(given.open_runs(), spin_up=0).compute())
    time("ok.column", lambda: ok.column(field))
    model = time("ok.emulate", lambda: ok.emulate(field))
    tested = time("ok.backtest", lambda: ok.backtest(field))
    time("ok.score", lambda: ok.score(model, field))
    table = time("ok.sweep", lambda: ok.sweep(field, ["dmd", "c-optdmd"], [4, 8], [1.5], [1]))
    for name in ("predict", "interval", "column", "column_interval"):
        time(f"surrogate.{name}", partial(getattr(model, name), times))
    time("surrogate.sample", lambda: model.sample(times, 3))
    dmd = ok.emulate(field, "c-optdmd", 8)
    time("surrogate.modes", dmd.modes)
    stored_calls("surrogate", model, path, time)
    time("ok.make_report", lambda: ok.make_report(tested).html)
    column = model.column(times)
    figures = {"field": field, "section": field, "series": column, "column": tested, "cell": tested}
    figures["hovmoller"] = field
    figures |= {"spectrum": dmd, "sweep": table, "curves": pd.DataFrame({"column": column.values})}
    for name, shown in figures.items():
        time_figure(time, name, shown)


def scenario_calls(given, time):
    fields, designs = given.scenario_fields, given.designs
    parameters = {"altitude": ALTITUDES}
    family = time("ok.emulate_scenarios", lambda: ok.emulate_scenarios(fields, parameters))
    time("family.at", lambda: family.at(altitude=18.3))
    time("family.column_and_gradient", lambda: family.column_and_gradient(designs))
    stored_calls("family", family, given.folder / "family.nc", time)
    time_figure(time, "response", family)


def fusion_calls(given, time):
    hours = time("ok.open_observations", partial(ok.open_observations, given.hours))
    time("ok.metrics", lambda: ok.metrics(hours, "mda8"))
    stations, layers, out = ok.open_observations(given.stations), given.layers, given.folder
    table = time("ok.collocate", lambda: ok.collocate(stations, **layers))
    time_figure(time, "taylor", time("ok.compare", lambda: ok.compare(table)))
    fused = time("ok.fuse", lambda: ok.fuse(table))
    tested = time("ok.validate", lambda: ok.validate(table, splits=["sites"], folds=2))
    time("ok.analyse", lambda: ok.analyse(table, fused=fused, validation=tested))
    predicted = time("fusion.predict", lambda: fused.predict(table))
    time("fusion.sample", lambda: fused.sample(table))
    stored_calls("fusion", fused, out / "fusion.nc", time)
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
    time_figure(time, "map", given.fused_map)
    time_figure(time, "trend", trends)
    time_figure(time, "regions", means.groupby("region")["mean"].mean())
    time_figure(time, "observed_predicted", table["observed"], predicted["mean"])
    time_figure(time, "bars", values)
    time_figure(time, "intervals", values, values - 1, values + 1)


def stored_calls(kind, model, path, time):
    time(f"{kind}.summary", model.summary)
    time(f"{kind}.save", lambda: model.save(path))
    time(f"ok.load, a {kind}", lambda: ok.load(path))


def time_figure(time, name, *shown):
    time(f"ok.plot.{name}", lambda: getattr(ok.plot, name)(*shown).savefig(io.BytesIO()))


def measure(given):
    """Seconds by name."""
    seconds = {}

    def time(name, work):
        gc.collect()
        # The first small call pays for imports, which the commands' rows already show.
        seconds[name], result = timed(work)
        if seconds[name] < BRIEF_SECONDS or (given.scale == 1 and "bnn" not in name):
            seconds[name] = min(seconds[name], timed(work)[0])
        return result

    for name, words in commands(given).items():
        seconds[f"ozonekit {name}"] = timed_process([OZONEKIT, *words])[0]
    for calls in (emulation_calls, scenario_calls, fusion_calls):
        calls(given, time)
    return seconds


def fixed_jobs(folder):
    """Seconds by name, for jobs of one size."""
    record = DATA / "fields" / "gozcards", "--variable", "average", "--start", "2004-09"
    jobs = {
        "import xarray": ([sys.executable, "-c", "import xarray"], 3),
        "--help": ([OZONEKIT, "--help"], 3),
        "GOZCARDS": ([OZONEKIT, "emulate", *record, "-o", folder / "gozcards"], 3),
        "demo emulate": ([OZONEKIT, "demo", "emulate", "-o", folder / "emulate"], 1),
        "demo fuse": ([OZONEKIT, "demo", "fuse", "-o", folder / "fuse"], 1),
    }
    return {name: timed(partial(timed_process, words), n)[0] for name, (words, n) in jobs.items()}


def untimed(names):
    """Public names that have no row."""
    public = {f"ok.{name}" for name in ok.__all__ if name.islower() and name != "plot"}
    public |= {f"ok.plot.{name}" for name in ok.plot.__all__}
    public |= {f"ozonekit {command.callback.__name__}" for command in app.registered_commands}
    return sorted(public - {name.split(",")[0] for name in names})


def main():
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    with tempfile.TemporaryDirectory() as name:
        fixed = fixed_jobs(Path(name))
        small = measure(Inputs(Path(name, "small"), is_large=False))
        large = measure(Inputs(Path(name, "large"), is_large=True))
    for name, seconds in fixed.items():
        print(f"{name}: {seconds:.2f} s")
    print("\n| Path | Small, s | Large, s | Growth |\n|---|---|---|---|")
    growth = {name: large[name] / small[name] for name in small}
    for name in small:
        call, comma, note = name.partition(",")
        times = f"{small[name]:.3f} | {large[name]:.3f} | {growth[name]:.1f}"
        print(f"| `{call}`{comma}{note} | {times} |")
    targets, missing = Targets(), untimed(small)
    targets.check(f"paths without a row {missing}", len(missing), at_most=0)
    targets.check("--help over import xarray", fixed["--help"] / fixed["import xarray"], at_most=1)
    targets.check("emulate on GOZCARDS, seconds", fixed["GOZCARDS"], at_most=5)
    worst = max((name for name in large if large[name] > BRIEF_SECONDS), key=growth.get)
    targets.check(f"the worst growth, of {worst}", growth[worst], at_most=MOST_GROWTH)
    targets.finish()


if __name__ == "__main__":
    main()
