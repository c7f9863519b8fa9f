"""Forecasts of real and modelled records 18 months ahead, beside the climatology and peers.

python -m benchmarks.forecast_skill [--peers FOLDER]
"""

import argparse
import statistics
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import ozonekit as ok
from benchmarks import outside_forecasters, pydmd_peer
from benchmarks.harness import DATA, Targets

AHEAD, SHORT = 18, 42
WINDOWS_OF_A_CUT = 10


def records():
    """Each row's name, field, months fitted, and months between windows."""
    gozcards = ok.open_field(DATA / "fields/gozcards", "average").sel(time=slice("2004-09", None))
    gozcards = gozcards.sel(lev=slice(100.1, 0.99)).load()
    sbuv = ok.open_field(DATA / "fields/sbuv_1978-2016.nc", "o3")
    sbuv = sbuv.sel(time=slice("1979", "2015"), lat=slice(-48, 48)).load()
    return [("GOZCARDS", gozcards, SHORT, 8), ("SBUV", sbuv, SHORT, 30), ("SBUV", sbuv, 120, 30)]


def other_fields():
    """Every other monthly field that is long enough, by name."""
    gozcards = ok.open_field(DATA / "fields/gozcards", "average").load()
    recent = gozcards.sel(time=slice("2004-09", None))
    yield "GOZCARDS before 2005", gozcards.sel(time=slice("1985", "2004"), lev=slice(100.1, 0.99))
    yield "GOZCARDS above 1 hPa", recent.sel(lev=slice(0.99, None))
    yield "GOZCARDS below 100 hPa", recent.sel(lev=slice(None, 100.1))
    for name in ("o3", "o3_layer", "toz"):
        sbuv = ok.open_field(DATA / "fields/sbuv_1978-2016.nc", name)
        yield f"SBUV {name}, all latitudes", sbuv.sel(time=slice("1979", "2015")).load()
    regional = xr.load_dataset(DATA / "forced/cmip6_regional_temperature.nc")["tas"]
    for model, runs in regional.groupby("model"):
        yield f"{model} regional temperature", runs.isel(model=0, scenario=-1)
    for path in sorted((DATA / "model-formats").glob("*_Amon_*")):
        name, _, model, *_, period = path.stem.split("_")
        field = xr.load_dataset(path)[name]
        yield f"{model} {name} from {period[:4]}", field.where(field < 1e30)  # unmarked gaps


def window_scores(fitted, truth, peers):
    """RMSE as a share of the time mean's, and the share of values inside auto's interval."""
    models = {name: ok.emulate(fitted, name) for name in ("mean", "climatology", "auto")}
    forecasts = {name: model.predict(truth.time).values for name, model in models.items()}
    for name, peer in peers.items():
        forecasts[name] = peer(fitted).reshape(truth.shape)
    seen = ~np.isnan(truth.values + forecasts["mean"])
    rmse = {name: np.sqrt(np.mean((f - truth.values)[seen] ** 2)) for name, f in forecasts.items()}
    lower, upper = models["auto"].interval(truth.time)
    coverage = np.mean(((truth >= lower) & (truth <= upper)).values[seen])
    return {name: rmse[name] / rmse["mean"] for name in rmse if name != "mean"} | {
        "coverage": coverage
    }


def mean_scores(field, months, ends, peers):
    windows = [
        window_scores(field[end - months : end], field[end : end + AHEAD], peers) for end in ends
    ]
    return pd.DataFrame(windows).mean()


def pydmd(fitted):
    filled = fitted.fillna(ok.emulate(fitted, "climatology").predict(fitted.time)).fillna(0).values
    years = np.arange(len(fitted) + AHEAD) / 12
    return pydmd_peer.forecast(filled.reshape(len(fitted), -1), years[:-AHEAD], years[-AHEAD:])


def outside(name, folder):
    fill = outside_forecasters.with_gaps_filled
    return lambda fitted: outside_forecasters.forecast(name, fill(fitted), AHEAD, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="add AutoETS and Chronos-2, cached here")
    folder = parser.parse_args().peers
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    others = {name: outside(name, folder) for name in outside_forecasters.PEERS if folder}
    rows, cuts = {}, {}
    for name, field, months, stride in records():
        ends = range(months, len(field) - AHEAD + 1, stride)
        peers = {"PyDMD": pydmd, **others}
        rows[f"{name}, {months} months"] = mean_scores(field, months, ends, peers)
    for name, field in other_fields():
        ends = np.linspace(SHORT, len(field) - AHEAD, WINDOWS_OF_A_CUT).astype(int)
        cuts[name] = mean_scores(field, SHORT, ends, {})
    table, short = pd.DataFrame(rows).T, pd.DataFrame(cuts).T
    for each in (table, short):
        each["ratio"] = each["auto"] / each["climatology"]
        print(each.round(3).to_string())

    targets = Targets()
    for rival, most in {"PyDMD": 0.82, "climatology": 0.89, **dict.fromkeys(others, 0.9)}.items():
        ratio = statistics.geometric_mean(table["auto"] / table[rival])
        targets.check(f"auto over {rival}", ratio, at_most=most)
    worst = max(table["ratio"].max(), short["ratio"].max())
    targets.check("worst row over climatology", worst, at_most=1.02)
    for row, coverage in table["coverage"].items():
        targets.check(f"coverage, {row}", coverage, 0.85, 0.95)
    targets.finish()


if __name__ == "__main__":
    main()
