"""Unseen fleets from twelve single-source runs, and the speed on a real inventory."""

import argparse
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import RegularGridInterpolator

import ozonekit as ok
from benchmarks.harness import DATA, Targets
from ozonekit.synthetic.stratosphere import stratosphere_response

ALTITUDES, LATITUDES, AMOUNT = [16, 18, 20, 22], [0, 30, 60], 8
YEARS, LATER = np.arange(2014, 2024), np.arange(2025, 2045)


def simulated(options, last=YEARS[-1], **source):
    days = (pd.Timestamp(f"{last + 1}") - pd.Timestamp(f"{YEARS[0]}")).days
    run = stratosphere_response(
        days, options.seed, latitudes=options.latitudes, spin_up_days=0, **source
    )
    return run.resample(time="MS").mean(keep_attrs=True)


def routes(rng, altitudes, latitudes, total, count=40):
    places = {
        "altitude": rng.uniform(*altitudes, count),
        "latitude": rng.uniform(*latitudes, count),
    }
    return pd.DataFrame({**places, "amount": total * rng.dirichlet(np.ones(count))})


def by_year(cells, factors, years=YEARS):
    years = zip(years, factors, strict=True)
    return pd.concat([cells.assign(year=year, amount=cells.amount * one) for year, one in years])


def fleets(seed):
    rng, since = np.random.default_rng(seed), YEARS - YEARS[0]
    first = by_year(routes(rng, (18, 20), (30, 55), 4), np.minimum(since + 1, 4) / 4)
    second = by_year(routes(rng, (20, 22), (5, 45), 6), np.maximum(since - 2, 0) / 7)
    return {
        "everywhere": routes(rng, (16, 22), (0, 60), 8),
        "one corridor": routes(rng, (20.3, 21.5), (40, 52), 5),
        "grows": by_year(routes(rng, (18, 22), (10, 55), 10), (since + 1) / 10),
        "grows in two types": pd.concat([first, second]),
        "ends": by_year(routes(rng, (18.5, 22), (5, 55), 8), since < 5),
    }


def later_fleets():
    """The same in every weather, so that the weathers' mean shows what no method can know."""
    cells, since = routes(np.random.default_rng(0), (18.5, 22), (5, 55), 8), LATER - LATER[0]
    return {
        "grows later": by_year(cells, np.minimum(since + 1, 15) / 15, LATER),
        "ends later": by_year(cells, since < 10, LATER),
    }


def continued(run):
    """With its last three years' usual months, until the later fleets' last year."""
    times = pd.date_range(f"{YEARS[0]}", f"{LATER[-1]}-12", freq="MS")
    longer, usual = run.reindex(time=times), run.values[-36:].reshape(3, 12, *run.shape[1:]).mean(0)
    longer[len(run) :] = usual[times.month[len(run) :] - 1]
    return longer


def summed_linearly(runs, cells, axes=(ALTITUDES, LATITUDES)):
    """What a user would write: bilinear weights on the runs, and each year's change as a step."""
    each_run = np.eye(len(runs)).reshape(*map(len, axes), -1)
    weights = RegularGridInterpolator(axes, each_run)
    field, before = np.zeros(runs[0].shape), 0
    for year, rows in cells.assign(year=cells.get("year", YEARS[0])).groupby("year"):
        now = rows.amount.to_numpy() @ weights(rows[["altitude", "latitude"]]) / AMOUNT
        start = 12 * (year - YEARS[0])
        field[start:] += np.tensordot(now - before, runs, 1)[: len(field) - start]
        before = now
    return runs[0].copy(data=field)


def fitted(options):
    axes = options.run_altitudes, options.run_latitudes
    design = pd.DataFrame(product(*axes), columns=["altitude", "latitude"])
    runs = [simulated(options, **row) for row in design.assign(amount=AMOUNT).to_dict("records")]
    return ok.emulate_scenarios(runs, design.assign(amount=AMOUNT)), runs, axes


def accuracy(targets, options):
    family, runs, axes = fitted(options)
    for name, cells in fleets(options.seed).items():
        truth, fleet = simulated(options, inventory=cells), family.fleet(cells)
        times, column, linear = truth.time, ok.column(truth), summed_linearly(runs, cells, axes)
        peak, missed = float(abs(column).max()), fleet.column(times) - column
        error = np.linalg.norm(fleet.predict(times) - truth) / np.linalg.norm(linear - truth)
        (lower, upper), (low, high) = fleet.interval(times), fleet.column_interval(times)
        print(
            f"{name}: peak {peak:.2f} DU; the column's RMSE is {rms(missed) / peak:.1%} of it, "
            f"and linear's {rms(ok.column(linear) - column) / peak:.1%}; "
            f"{float(((low <= column) & (column <= high)).mean()):.0%} in its interval"
        )
        yearly = abs(missed.groupby("time.year").mean()).max()
        print(f"{name}: worst yearly mean of the column, {float(yearly) / peak:.1%} of the peak")
        worst = 100 * float(abs(missed).max()) / peak
        targets.check(f"{name}: worst month's column, in % of the peak", worst, at_most=5)
        targets.check(f"{name}: field's RMSE over linear's", error, at_most=0.6)
        covered = float(((lower <= truth) & (truth <= upper)).mean())
        targets.check(f"{name}: share in the 90 % interval", covered, 0.84, 0.97)
    cells = routes(np.random.default_rng(0), (16, 22), (0, 60), 8, count=1000)
    seconds = cpu_time(lambda: family.fleet_column_and_gradient(cells), 200)
    targets.check("Column and gradient of 1,000 cells, in ms", 1e3 * seconds, at_most=1)


def over_seeds(targets, options):
    """A column errs alike for years, so only several weathers can judge its interval."""
    inside, after, columns = [], [], {name: [] for name in later_fleets()}
    for seed in range(options.seed, options.seed + options.seeds):
        own = argparse.Namespace(**vars(options) | {"seed": seed})
        family, runs, axes = fitted(own)
        for cells in fleets(seed).values():
            inside.append(judged(family.fleet(cells), ok.column(simulated(own, inventory=cells))))
        for name, cells in later_fleets().items():
            truth = ok.column(simulated(own, LATER[-1], inventory=cells))[-12 * len(LATER) :]
            fleet, linear = (
                family.fleet(cells),
                summed_linearly([*map(continued, runs)], cells, axes),
            )
            after.append(judged(fleet, truth))
            each = truth, fleet.column(truth.time), ok.column(linear)[-len(truth) :]
            columns[name].append([one.groupby("time.year").mean() for one in each])
    for name, rows in (("inside the runs' dates", inside), ("after the runs' dates", after)):
        for step, (covered, score) in zip(("month", "year"), np.mean(rows, axis=0), strict=True):
            print(f"{name}: the interval score of a {step}'s column is {score:.1%} of the peak")
            targets.check(f"{name}: {step}s in the column's 90 % interval", covered, 0.84, 0.97)
    for name, rows in columns.items():
        truth, ours, linear = np.swapaxes(rows, 0, 1)
        weather = (truth - truth.mean(axis=0)) * np.sqrt(len(truth) / (len(truth) - 1))
        errors = np.abs([ours - truth, linear - truth, weather]).max(axis=2)
        ours, linear, floor = np.mean(errors / np.abs(truth).max(axis=1), axis=1)
        print(
            f"{name}: worst year {ours:.1%} of the peak; linear's {linear:.1%}; floor {floor:.1%}"
        )
        targets.check(f"{name}: worst year over the weather's floor", ours / floor, at_most=1.5)


def judged(fleet, column):
    """For months and for years: the share in the interval, and its score as a share of the peak."""
    found = []
    for yearly, truth in ((False, column), (True, column.groupby("time.year").mean())):
        low, high = (one.values for one in fleet.column_interval(column.time, yearly=yearly))
        missed = np.abs(truth.values - np.clip(truth.values, low, high))
        found.append([np.mean(missed == 0), np.mean(high - low + 20 * missed) / abs(column).max()])
    return found


def rms(values):
    return float(np.sqrt(np.mean(values**2)))


def cpu_time(work, repeats):
    """The median CPU seconds of a call."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return float(np.median(seconds))


def real_inventory(targets):
    """OpenAirClim's 64 runs, as if each were of 1 Tg: only the time and the share are judged."""
    runs = xr.load_dataset(DATA / "scenarios/openairclim_o3_response.nc")["O3"].astype(float)
    places = list(product(runs.emi_lat.values, runs.emi_plev.values))
    design = pd.DataFrame(places, columns=["emi_lat", "emi_plev"]).assign(amount=1)
    family = ok.emulate_scenarios([runs.loc[place] for place in places], design)
    file = DATA / "scenarios/aviation_ELK_2019.nc"
    seconds = cpu_time(lambda: family.fleet(file, species="NOx", units="Tg").predict(), 3)
    print(family.fleet(file, species="NOx", units="Tg").summary())
    targets.check("Field of 50,854 cells from 64 runs, in s", seconds, at_most=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latitudes", type=int, default=19)
    parser.add_argument("--run-altitudes", type=float, nargs="+", default=ALTITUDES)
    parser.add_argument("--run-latitudes", type=float, nargs="+", default=LATITUDES)
    parser.add_argument("--seed", type=int, default=0, help="of the weather and the fleets")
    parser.add_argument("--seeds", type=int, default=5, help="how many, for --only over-seeds")
    parser.add_argument("--only", choices=["synthetic", "real", "over-seeds"])
    options, targets = parser.parse_args(), Targets()
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    if options.only == "over-seeds":
        over_seeds(targets, options)
    if options.only in (None, "synthetic"):
        accuracy(targets, options)
    if options.only in (None, "real"):
        real_inventory(targets)
    targets.finish()


if __name__ == "__main__":
    main()
