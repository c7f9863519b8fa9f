"""Surrogates under other drivers: accuracy, the cost of useless drivers, speed and size.

python -m benchmarks.what_if [forced] [halogens] [ban] [proxies] [speed] [--windows N] [--seed N]

The forced runs are of temperature, since no real ozone under several pathways is at hand.
"""

import argparse
import statistics
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import ozonekit as ok
from benchmarks.forecast_skill import AHEAD, records
from benchmarks.harness import DATA, Targets, timed
from ozonekit.synthetic.stratosphere import stratosphere_response

FITTED, PREDICTED = ("ssp126", "ssp585"), ("ssp245", "ssp370")
PROXIES = ["enso", "solar", "qboA", "qboB", "aod"]
# Each fleet's fuel from 2013, its altitude and latitude, and the step of the fitted field.
FLEETS = {
    "linear, 14 years": (np.linspace(0, 8, 15), 20.4, 45, "MS"),
    "linear, idle first year": ([0, *np.linspace(0, 10, 12)], 22, 30, "MS"),
    "linear, daily": (np.linspace(0, 6, 12), 19, 20, "D"),
    "exponential": ([0, *0.5 * 1.22 ** np.arange(15)], 20.4, 45, "MS"),
    "exponential, low": ([0, *1.15 ** np.arange(17) - 1], 18, 40, "MS"),
    "exponential, daily": ([0, *1.2 ** np.arange(12)], 24, 50, "D"),
    "steps": ([0, *np.repeat([3, 6, 9], 4)], 21, -35, "MS"),
    "steps, daily": ([0, 0, *np.repeat([1, 2, 4, 6, 8], 2)], 20.4, 45, "D"),
}
SEEDS, BANNED_YEARS = 8, 5


def pattern_scaling(runs, paths, path):
    """Least squares for each region and month on the forcings of the moment, from 2020."""
    later = runs[1].time.dt.year[::12].values > 2014  # the history is counted once
    first, second = (run.values.reshape(len(later), -1) for run in runs)
    design = np.insert(np.vstack([paths[0], paths[1][later]]), 0, 1, axis=1)
    slopes = np.linalg.lstsq(design, np.vstack([first, second[later]]))[0]
    return (np.insert(path.loc[2020:].to_numpy(), 0, 1, axis=1) @ slopes).reshape(80 * 12, -1)


def forced(targets, _):
    temperature = xr.load_dataset(DATA / "forced/cmip6_regional_temperature.nc")["tas"]
    table = pd.read_csv(DATA / "forced/ssp_forcings.csv", index_col=["scenario", "year"])
    paths = {name: table.loc[name].loc[:2099] for name in FITTED + PREDICTED}
    rows = {}
    for name in temperature.model.values:
        runs = {s: temperature.sel(model=name, scenario=s, drop=True) for s in paths}
        fitted, given = [runs[s] for s in FITTED], [paths[s] for s in FITTED]
        model = ok.emulate(fitted, drivers=given)
        for scenario in PREDICTED:
            truth, path = runs[scenario].sel(time=slice("2020", None)), paths[scenario]
            predictions = model.predict(truth.time, path), pattern_scaling(fitted, given, path)
            own, peer = (
                np.sqrt(np.mean((one - truth).values.reshape(4, 20, 12, -1).mean(axis=1) ** 2))
                for one in predictions
            )
            lower, upper = model.interval(truth.time, drivers=path)
            coverage = float(((truth >= lower) & (truth <= upper)).mean())
            rows[name, scenario] = {"rmse": own, "pattern scaling": peer, "coverage": coverage}
    scores = pd.DataFrame(rows).T
    print(scores.round(3))
    ratio = statistics.geometric_mean(scores["rmse"] / scores["pattern scaling"])
    targets.check("RMSE over pattern scaling's", ratio, at_most=0.82)
    targets.check("least coverage", scores["coverage"].min(), 0.84, 0.96)
    targets.check("greatest coverage", scores["coverage"].max(), 0.84, 0.96)


def halogens(targets, _):
    """A known effect in real weather, beside least squares for each cell and calendar month.

    The effect is that regression's, on SBUV's total ozone. The weather is what it leaves, moved on
    by some whole years, since in its own place it would make the regression exact.
    """
    field = ok.open_field(DATA / "fields/sbuv_1978-2016.nc", "toz")
    field = field.sel(time=slice("1979", "2016"), lat=slice(-60, 60))
    table = pd.read_csv(DATA / "forced/eesc.csv", index_col=0, parse_dates=True)[["eesc_polar"]]
    loading = table.eesc_polar.asof(field.time.values).to_numpy()
    loading = xr.DataArray(loading - loading.min(), {"time": field.time})

    def regressed(ozone):
        months = xr.Dataset({"y": ozone, "x": loading.where(ozone.notnull())}).groupby("time.month")
        slopes = months.map(lambda one: xr.cov(one.y, one.x, "time", ddof=0) / one.x.var("time"))
        return slopes.sel(month=field.time.dt.month).drop_vars("month") * loading

    truth = regressed(field)
    for useless in (0, 5):
        rows = []
        for years in range(3, 36, 4):
            moved = field.copy(data=(field - truth).roll(time=12 * years) + truth)
            drivers = table.join(noise(table.index, 0.9, years).iloc[:, :useless])
            model = ok.emulate(moved, drivers=drivers)
            effects = model.effects(field.time), *model.effects_interval(field.time)
            found, lower, upper = (one.sel(driver="eesc_polar") for one in effects)
            errors = [np.linalg.norm(one - truth) for one in (found, regressed(moved))]
            inside = ((lower <= truth) & (truth <= upper)).where(loading > loading.max() / 4)
            rows.append([(found * truth).sum() / (truth**2).sum(), *errors, inside.mean()])
        share, own, peer, coverage = np.mean(np.array(rows, float), axis=0)
        print(f"{useless} useless drivers: {share:.2f} of the effect is found")
        targets.check(f"{useless} useless drivers: RMSE over regression's", own / peer, at_most=1)
        targets.check(f"{useless} useless drivers: coverage", coverage, 0.8, 0.97)


def ban(targets, options):
    """The worst yearly column after a ban that the fit never saw, as a share of the peak effect.

    The truth is the fitted run, carried on through the ban. "Forced" is the distance from the mean
    of all seeds' runs instead, and "weather" is one run's distance from the mean of the others.
    """
    rows = {}
    for number, (name, (growth, altitude, latitude, step)) in enumerate(FLEETS.items()):
        fuel = pd.Series([*growth, *[0] * BANNED_YEARS], name="fuel").rename(lambda n: 2013 + n)
        last, days = str(fuel.index[-1] - BANNED_YEARS), int(365.25 * (len(fuel) - 1))
        found, truths, coverage = [], [], []
        for seed in options.seed + SEEDS * number + np.arange(SEEDS):
            run = stratosphere_response(days, seed, altitude, latitude, fuel, 10, spin_up_days=0)
            field = run if step == "D" else run.resample(time=step).mean()
            fitted = field.sel(time=slice(last))
            model, later = ok.emulate(fitted, drivers=fuel.loc[: int(last)]), field[len(fitted) :]
            found.append(model.column(later.time, yearly=True, drivers=fuel))
            truths.append(ok.column(field).groupby("time.year").mean())
            lower, upper = model.interval(later.time, drivers=fuel)
            coverage.append(float(((later >= lower) & (later <= upper)).mean()))
        peak, own = np.abs(np.mean(truths, axis=0)).max(), np.array(truths)[:, -BANNED_YEARS:]
        misses = {
            "forced": found - own.mean(axis=0),
            "single run": found - own,
            "weather": (own - own.mean(axis=0)) * SEEDS / (SEEDS - 1),
        }
        worst = {kind: np.abs(miss).max(axis=1) / peak for kind, miss in misses.items()}
        rows[name] = pd.DataFrame(worst | {"coverage": coverage})
    scores = pd.concat(rows)
    print(scores.groupby(level=0, sort=False).mean().round(3))
    print(scores.agg(["mean", "median", "min", "max"]).round(3))
    print(
        f"Share of fits within a tenth:\n{(scores.iloc[:, :3] < 0.1).mean().round(2).to_string()}"
    )
    targets.check("mean error after a ban", scores["single run"].mean(), at_most=0.1)
    targets.check("coverage after a ban", scores["coverage"].mean(), 0.8, 0.97)


def noise(times, memory, seed):
    shocks = np.random.default_rng(seed).standard_normal((len(times), 5))
    return pd.DataFrame(lfilter([1], [1, -memory], shocks, axis=0), times, list("abcde"))


def proxies(targets, options):
    """The forecast benchmark's error with five drivers, as a share of that with none."""
    real = pd.read_csv(DATA / "fields/drivers.csv", index_col="time", parse_dates=True)[PROXIES]
    for name, field, months, stride in records():
        errors = []
        for end in range(months, len(field) - AHEAD + 1, stride)[: options.windows]:
            fitted, truth = field[end - months : end], field[end : end + AHEAD]
            kinds = {"none": None, "real": real}
            kinds |= {"white": noise(real.index, 0, end), "red": noise(real.index, 0.9, end)}
            misses = {
                kind: ok.emulate(fitted, drivers=drivers).predict(truth.time) - truth
                for kind, drivers in kinds.items()
            }
            scale = float(np.sqrt(((fitted.mean("time") - truth) ** 2).mean()))
            errors.append({k: float(np.sqrt((m**2).mean())) / scale for k, m in misses.items()})
        means = pd.DataFrame(errors).mean()
        shares, row = means / means["none"], f"{name}, {months} months"
        for kind in ("white", "red"):
            targets.check(f"{row}, {kind} noise", shares[kind], at_most=1.02)
        most = 1 if months == 120 else float("inf")
        targets.check(f"{row}, real proxies", shares["real"], at_most=most)


def speed(targets, _):
    field = stratosphere_response(days=1278)
    months = pd.date_range("2000", "2139-12", freq="MS")
    drivers, other = noise(months, 0.9, 0), noise(months, 0.9, 1)
    seconds, model = timed(lambda: ok.emulate(field, drivers=drivers))
    print(f"{field[0].size} cells and {len(field)} days are fitted in {seconds:.2g} s")
    with tempfile.TemporaryDirectory() as folder:
        model.save(file := Path(folder) / "model.nc")
        targets.check("MB with five drivers", file.stat().st_size / 1e6, at_most=2)
        model = ok.load(file)
    seconds = timed(lambda: model.predict(months[-1200:], drivers=other), repeats=9)[0]
    targets.check("ms for a new path of 100 years", 1000 * seconds, at_most=50)


def main():
    parts = {part.__name__: part for part in (forced, halogens, ban, proxies, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default, all")
    parser.add_argument("--windows", type=int, help="at most so many windows of each record")
    parser.add_argument("--seed", type=int, default=1000, help="of the first weather, for the ban")
    arguments, targets = parser.parse_args(), Targets()
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    for name in arguments.parts or parts:
        parts[name](targets, arguments)
    targets.finish()


if __name__ == "__main__":
    main()
