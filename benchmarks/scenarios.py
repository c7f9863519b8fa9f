"""Skill at a run that the family never saw, beside linear interpolation; and the optimiser's call.

The family is fitted on the other runs with no settings. Linear interpolation blends the two
neighbours' own data. Errors are unweighted, over every time and cell.
"""

import sys
import tempfile
import timeit
import warnings
from functools import cache
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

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


def errors_between(runs, rows, levels, sized):
    """The family's error, linear interpolation's and the signal, for the field and the column.

    The family has the runs at these `rows` and `levels`. It is judged at all others between them.
    """
    given = runs[list(rows), list(levels)].fillna(0)
    names = [name for name in given.dims[:2] if given.sizes[name] > 1]
    kept = list(product(rows, levels))
    design = {name: [runs[place][name].item() for place in kept] for name in names}
    amount = {"amount": 1} if sized else {}
    family = ok.emulate_scenarios(
        [runs[place] for place in kept], pd.DataFrame(design).assign(**amount)
    )
    axes = {"emi_lat": runs.emi_lat.values, "emi_plev": np.log(runs.emi_plev.values)}
    linear = RegularGridInterpolator(
        (axes["emi_lat"][list(rows)], axes["emi_plev"][list(levels)]), given.values
    )
    found = []
    for row, level in product(range(rows[0], rows[-1] + 1), range(levels[0], levels[-1] + 1)):
        if (row, level) not in kept:
            truth = runs[row, level]
            own = family.at({name: truth[name].item() for name in names} | amount).predict()
            peer = linear((axes["emi_lat"][row], axes["emi_plev"][level]))
            fields = [truth.copy(data=truth.values - guess) for guess in (own.values, peer, 0)]
            found.append([(np.sqrt((one**2).mean()), ok.column(one)) for one in fields])
    return np.linalg.norm(found, axis=0)


def check_between(targets, title, runs, parts):
    errors = [errors_between(runs, *part, sized=n % 2) for n, part in enumerate(parts)]
    for quantity, (own, linear, signal) in zip(
        ("field", "column"), np.transpose(errors), strict=True
    ):
        print(
            f"{title}, {len(parts)} families: the {quantity}'s error is typically "
            f"{np.median(own / signal):.0%} of the signal, and exceeds linear's by at most "
            f"{((own - linear) / signal).max():.1%} of it"
        )
        targets.check("  the worst family's over linear's", (own / linear).max(), at_most=1.02)


def drawn(rng, count):
    """So many of eight places, with at least one left between them."""
    choices = [one for one in combinations(range(8), count) if one[-1] - one[0] >= count]
    return choices[rng.integers(len(choices))]


def subsets(targets):
    """Random parts of each line of the grid. `lines` judges those of seven runs."""
    runs, rng = openairclim(), np.random.default_rng(0)
    for count in range(2, 7):
        parts = [(drawn(rng, count), (line,)) for line in range(8)]
        parts += [((line,), drawn(rng, count)) for line in range(8)]
        check_between(targets, f"OpenAirClim, {count} runs in a line", runs, parts)


def plateau(targets):
    """At 100 hPa the column is level across the tropics, where a curve would overshoot it."""
    parts = [([n for n in range(8) if n != row], (0,)) for row in range(1, 7)]
    check_between(targets, "OpenAirClim at 100 hPa, 7 runs", openairclim(), parts)


def rectangles(targets):
    runs, rng = openairclim(), np.random.default_rng(0)
    for shape in ((2, 2), (2, 3), (3, 2), (2, 4), (4, 2), (3, 3)):
        parts = [[drawn(rng, count) for count in shape] for _ in range(6)]
        check_between(targets, "OpenAirClim, {} by {} runs".format(*shape), runs, parts)


def one_at_a_time(targets):
    """Altitudes at one amount, and amounts at one altitude, give both together."""

    @cache
    def run(altitude, amount):
        source = {"altitude": altitude, "amount": amount, "latitudes": 19}
        return stratosphere_response(365, seed=7, **source).mean("time", keep_attrs=True)

    for altitudes, middle in (([16, 18, 20, 22], 20), ([16, 19, 22], 19)):
        points = [*product(altitudes, [8]), (middle, 2), (middle, 16)]
        design = pd.DataFrame(points, columns=["altitude", "amount"])
        family = ok.emulate_scenarios([run(*point) for point in points], design)
        errors = []
        for point in product([17, 18.5, 21], [3, 16]):
            truth, model = run(*point), family.at(point)
            # The column changes sign near 17 km, so its error is set against its largest size.
            largest = abs(ok.column(run(22, 8))) * point[1] / 8
            field = np.linalg.norm(model.predict() - truth) / np.linalg.norm(truth)
            errors.append([field, abs(model.column() - ok.column(truth)) / largest])
        for quantity, worst in zip(("field", "column"), np.max(errors, axis=0), strict=True):
            title = f"One at a time, at {altitudes} km: the {quantity}'s worst error, in %"
            targets.check(title, 100 * worst, at_most=10)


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
    every = synthetic, real, whole, lines, few, subsets, plateau, rectangles
    every += one_at_a_time, speed
    targets, parts = Targets(), {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        parts[name](targets)
    targets.finish()
