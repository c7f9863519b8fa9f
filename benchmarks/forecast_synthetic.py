"""The default's forecasts and intervals 18 months ahead: on daily synthetic runs, and for the
columns of short satellite records.

python -m benchmarks.forecast_synthetic [synthetic] [satellites] [--seeds FIRST END] [--runs FOLDER]
"""

import argparse
import statistics
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import ozonekit as ok
from benchmarks.harness import DATA, Targets
from ozonekit.synthetic.stratosphere import stratosphere_response

FITTED_DAYS, SCORED_DAYS = 1278, 548
SCORED_MONTHS, MONTHS_APART = 18, 8
NEEDED = 2 * 1.645  # the width of a normal error's 90 % interval, over its RMS


def interval_scores(truth, centre, bounds):
    """The interval score is the width, plus 20 times the distance by which the truth is missed."""
    seen = truth.notnull().values
    truth, centre, lower, upper = (one.values[seen] for one in (truth, centre, *bounds))
    missed = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return {
        "rmse": np.sqrt(np.mean((centre - truth) ** 2)),
        "coverage": np.mean(missed == 0),
        "width": np.mean(upper - lower),
        "score": np.mean(upper - lower + 20 * missed),
    }


def column_scores(model, truth):
    return interval_scores(
        ok.column(truth), model.column(truth.time), model.column_interval(truth.time)
    )


def pooled(scores):
    """One row for many forecasts. A normal error of known size scores 4.13 times its RMS."""
    rmse = np.sqrt(np.mean(scores["rmse"] ** 2))
    return {
        "rmse": rmse,
        "coverage": scores["coverage"].mean(),
        "interval score": scores["score"].mean(),
        "score over RMS": scores["score"].mean() / rmse,
        "width over need": scores["width"].mean() / (NEEDED * rmse),
        "its geometric mean": statistics.geometric_mean(scores["width"] / scores["rmse"]) / NEEDED,
    }


def show(rows):
    print(pd.DataFrame(rows).T.to_string(float_format="{:.3g}".format))


def run_of(seed, folder):
    file = folder and folder / f"{seed}.nc"
    if file and file.exists():
        return xr.load_dataarray(file)
    run = stratosphere_response(FITTED_DAYS + SCORED_DAYS, seed)
    if file:
        run.to_netcdf(file)
    return run


def synthetic(targets, arguments):
    fields, columns, of_climatology = [], [], []
    for seed in range(*arguments.seeds):
        run = run_of(seed, arguments.runs)
        fitted, truth = run[:FITTED_DAYS], run[FITTED_DAYS:]
        model, times = ok.emulate(fitted), truth.time
        fields.append(interval_scores(truth, model.predict(times), model.interval(times)))
        columns.append(column_scores(model, truth))
        miss = ok.emulate(fitted, "climatology").predict(times) - truth
        of_climatology.append(fields[-1]["rmse"] / np.sqrt(np.mean(miss.values**2)))
        print(
            f"Seed {seed}: {of_climatology[-1]:.3f} of the climatology's RMSE. Coverage: "
            f"field {fields[-1]['coverage']:.0%}, column {columns[-1]['coverage']:.0%}"
        )
    field, column = pooled(pd.DataFrame(fields)), pooled(pd.DataFrame(columns))
    print(f"The field's interval score is {field['interval score']:.4g} kg")
    show({"column (DU)": column})
    mean = statistics.geometric_mean(of_climatology)
    targets.check("RMSE over the climatology's", mean, at_most=0.92)
    targets.check("worst seed over the climatology's", max(of_climatology), at_most=1.05)
    targets.check("field, coverage", field["coverage"], 0.85, 0.95)
    targets.check("column, coverage", column["coverage"], 0.84, 0.96)
    targets.check("column, width over need, pooled", column["width over need"], at_most=1.5)
    targets.check("column, width over need, by seed", column["its geometric mean"], at_most=1.5)


def satellite_records():
    """Latitudes and levels that are seen all year, so that the true column is known."""
    sbuv = DATA / "fields/sbuv_1978-2016.nc"
    for name in ("toz", "o3_layer"):
        field = ok.open_field(sbuv, name).sel(time=slice("1979", "2015"), lat=slice(-48, 48))
        yield f"SBUV {name}", field.load()
    field = ok.open_field(DATA / "fields/gozcards", "average").sel(time=slice("2004-09", None))
    yield "GOZCARDS", field.sel(lev=slice(100.1, 0.99)).load()


def satellites(targets, _):
    rows = {}
    for name, field in satellite_records():
        for months in (42, 120)[: 1 + (len(field) > 240)]:
            ends = range(months, len(field) - SCORED_MONTHS + 1, MONTHS_APART)
            windows = [
                column_scores(ok.emulate(field[end - months : end]), field[end:][:SCORED_MONTHS])
                for end in ends
            ]
            rows[f"{name}, {months} months"] = pooled(pd.DataFrame(windows))
    show(rows)
    for name, row in rows.items():
        targets.check(f"{name}, column's coverage", row["coverage"], 0.84, 0.96)


def main():
    parts = {part.__name__: part for part in (synthetic, satellites)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default, all")
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 120), metavar=("FIRST", "END"))
    parser.add_argument("--runs", type=Path, help="a folder that keeps the synthetic runs")
    arguments, targets = parser.parse_args(), Targets()
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    for name in arguments.parts or parts:
        parts[name](targets, arguments)
    targets.finish()


if __name__ == "__main__":
    main()
