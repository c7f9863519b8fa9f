"""Skill at a run that the family never saw, beside linear interpolation; and the optimiser's call.

The family is fitted on the other runs with no settings. Linear interpolation blends the two
neighbours' own data. Errors are unweighted, over every time and cell.
"""

import sys
import tempfile
import timeit
import warnings
from itertools import permutations, product
from pathlib import Path

import numpy as np
import xarray as xr

import ozonekit as ok
from benchmarks.harness import DATA, Targets, timed
from ozonekit.scenarios.interpolation.validation import overall_ratio
from ozonekit.synthetic.stratosphere import stratosphere_response

DAYS = 1278


def left_out(runs, name, values):
    """For each inner run: the RMSE, linear interpolation's, and the interval's coverage."""
    for n in range(1, len(runs) - 1):
        family = ok.emulate_scenarios(
            runs[:n] + runs[n + 1 :], {name: values[:n] + values[n + 1 :]}
        )
        model, truth = family.at([values[n]]), runs[n]
        times = truth.indexes.get("time")
        share = (values[n] - values[n - 1]) / (values[n + 1] - values[n - 1])
        guesses = model.predict(times), (1 - share) * runs[n - 1] + share * runs[n + 1]
        lower, upper = model.interval(times)
        covered = ((lower <= truth) & (truth <= upper)).sum() / truth.count()
        yield *(float(np.sqrt(((guess - truth) ** 2).mean())) for guess in guesses), float(covered)


def report(targets, title, runs, name, values, at_most):
    own, linear, covered = np.array(list(left_out(runs, name, values))).T
    print(f"{title}: each run {(own / linear).round(2)}; 90 % interval holds {covered.mean():.0%}")
    ratio = np.linalg.norm(own) / np.linalg.norm(linear)
    targets.check("  RMSE over linear interpolation's", ratio, at_most=at_most)


def synthetic(targets):
    for name, values in (("altitude", [15, 17, 19, 21, 23]), ("latitude", [-20, 0, 20, 40, 60])):
        runs = [stratosphere_response(DAYS, seed=7, **{name: value}) for value in values]
        report(targets, f"Synthetic, {name} {values}", runs, name, values, 0.8)
    for sources in (values, [-30, -15, 0, 15, 30]):
        runs = [
            stratosphere_response(DAYS, seed, latitude=value).resample(time="MS").mean()
            for seed, value in enumerate(sources)
        ]
        report(targets, f"By month, each in its own weather, {sources}", runs, name, sources, 0.8)


def real(targets):
    runs = xr.load_dataset(DATA / "scenarios/geoschem_nox_3_altitudes.nc")
    baseline = xr.load_dataset(DATA / "scenarios/geoschem_nox_baseline.nc")
    for variable in ("zonal_O3", "col_O3"):
        changes = list(runs[variable] - baseline[variable])
        report(targets, f"GEOS-Chem, change in {variable}", changes, "altitude", [9, 15, 21], 1)
    runs = openairclim()
    latitudes = runs.emi_lat.values.tolist()
    for level, at_most in ((100, 0.63), (426, 0.95)):
        row = list(runs.sel(emi_plev=level))
        report(targets, f"OpenAirClim, {level} hPa", row, "lat", latitudes, at_most)


def openairclim():
    return xr.load_dataset(DATA / "scenarios/openairclim_o3_response.nc")["O3"].astype(float)


def check_scores(targets, title, runs):
    """A family's scores are those of families that never saw the run, trust and all."""
    parameters = runs.isel(lat=0, plev=0).to_dataframe().reset_index()[list(runs.dims[:-2])]
    scores = ok.emulate_scenarios(runs, parameters).scores
    for quantity in ("field", "column"):
        targets.check(f"{title}: the {quantity}", overall_ratio(scores, quantity), at_most=1.02)


def whole(targets):
    runs = openairclim()
    check_scores(targets, "All 64 OpenAirClim runs", runs)
    check_scores(targets, "Every other one in each parameter", runs[::2, ::2])
    check_scores(targets, "The upper four levels", runs[:, :4])


def lines(targets):
    runs = openairclim()
    for name in ("emi_plev", "emi_lat"):
        for value in runs[name].values:
            check_scores(targets, f"OpenAirClim at {name} {value}", runs.sel({name: value}))


def few(targets):
    """Families of three or four neighbouring runs, from each line of the grid."""
    runs = openairclim()
    for name, other in permutations(("emi_plev", "emi_lat")):
        for value, part in product(runs[name].values, (slice(0, 3), slice(2, 6), slice(4, 8))):
            title = f"OpenAirClim at {name} {value}, runs {part.start + 1} to {part.stop}"
            check_scores(targets, title, runs.sel({name: value}).isel({other: part}))


def speed(targets):
    altitudes = [15, 17, 19, 21, 23]
    runs = [
        stratosphere_response(DAYS, altitude=altitude, spin_up_days=0) for altitude in altitudes
    ]
    seconds, line = timed(lambda: ok.emulate_scenarios(runs, {"altitude": altitudes}))
    alone, _ = timed(lambda: [ok.emulate(run) for run in runs])
    one, _ = timed(lambda: line.at(altitude=17.5), 5)
    with tempfile.TemporaryDirectory() as folder:
        line.save(Path(folder) / "model.nc")
        megabytes = (Path(folder) / "model.nc").stat().st_size / 1e6
    print(f"Five runs: fit {seconds:.1f} s ({alone:.1f} s for their surrogates alone); ", end="")
    print(f"`at` {one * 1e3:.0f} ms; file {megabytes:.1f} MB")

    points = np.array(list(product(range(5), [1, 2, 3], [1, 2, 3])))
    columns = [
        runs[n].mean("time").sum("lev").assign_attrs(units="kg") * a * b for n, a, b in points
    ]
    cube = ok.emulate_scenarios(columns, dict(zip("nab", points.T, strict=True)))
    for title, family in (("5 runs, 1 parameter", line), ("45 runs, 3 parameters", cube)):
        designs = np.random.default_rng(0).uniform(
            *np.transpose(family.bounds), (10_000, len(family.names))
        )
        call = family.column_and_gradient
        single = min(timeit.repeat(lambda c=call, d=designs[0]: c(d), number=1000, repeat=5)) * 1e3
        batch, (_, gradients) = timed(lambda c=call, d=designs: c(d), 5)
        steps = 1e-6 * np.eye(designs.shape[1])
        differences = [(call(designs + s)[0] - call(designs - s)[0]) / 2e-6 for s in steps]
        gap = np.abs(np.transpose(differences) - gradients).max() / np.abs(gradients).max()
        print(f"{title}: {batch * 1e6 / len(designs):.2f} microseconds a design in a batch")
        targets.check("  microseconds for one design", single, at_most=100)
        targets.check("  gradient's gap from finite differences", gap, at_most=1e-5)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    targets, parts = (
        Targets(),
        {part.__name__: part for part in (synthetic, real, whole, lines, few, speed)},
    )
    for name in sys.argv[1:] or parts:
        parts[name](targets)
    targets.finish()
