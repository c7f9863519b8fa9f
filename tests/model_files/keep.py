"""Save small models of synthetic data in today's format, with what each must always predict.

Run once for each new format: python -m tests.model_files.keep
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import ozonekit as ok
from ozonekit.io.model_file import FORMAT_VERSION

HERE = Path(__file__).parent
TIMES = ["1999-03-01", "2002-07-15", "2007-01-01"]
ROWS = pd.DataFrame(
    {
        "lat": [41.0, 47.5, -20.0],
        "lon": [3.0, 12.0, 100.0],
        "time": pd.to_datetime(["2001-02-01", "2003-07-01", "2001-05-01"]),
        "one": [38.0, 45.0, 30.0],
        "two": [41.0, 50.0, 33.0],
        "height": [100.0, 900.0, 400.0],
    }
)


def predictions(name, model):
    """Every number that a kept model is held to."""
    if name.startswith("fusion"):
        return model.predict(ROWS).to_numpy().ravel()
    if name.startswith("scenarios"):
        model = model.at(altitude=17.5)
    arrays = [model.predict(TIMES), *model.interval(TIMES), model.column(TIMES)]
    return np.concatenate([array.values.ravel() for array in arrays])


def _field(rng, altitude=18.0):
    months, lev = np.arange(72)[:, None, None], np.array([16.0, 19, 22])
    lat = np.array([-45.0, 45])
    wave = np.cos(np.pi * months / 6 + lat / 40 + lev[:, None] / 5)
    values = (3 + wave) * np.exp(-(((lev[:, None] - altitude) / 4) ** 2))
    coords = {"time": pd.date_range("2000", periods=72, freq="MS"), "lev": lev, "lat": lat}
    values += 0.02 * rng.standard_normal(values.shape)
    return xr.DataArray(1e9 * values, coords, name="synthetic", attrs={"units": "kg"})


def _table(rng):
    sites = pd.DataFrame({"lat": rng.uniform(40, 50, 12), "lon": rng.uniform(0, 15, 12)})
    sites["height"] = rng.uniform(0, 1000, 12)
    table = sites.merge(
        pd.DataFrame({"time": pd.date_range("2001", periods=6, freq="MS")}), "cross"
    )
    truth = table["lat"] + np.sin(table["time"].dt.month) + table["height"] / 300
    noisy = truth.to_numpy() + rng.standard_normal((3, len(table)))
    return table.assign(observed=noisy[0], one=noisy[1] - 3, two=1.1 * noisy[2])


def _fleet_with_years(runs, parameters):
    rise = xr.DataArray(-np.expm1(-(np.arange(72) + 0.5) / 10), dims="time")
    family = ok.emulate_scenarios([run.copy(data=run * rise) for run in runs], parameters, rank=2)
    return family.fleet({"year": [2001, 2002, 2006], "altitude": [17.0] * 3, "amount": [1.0, 2, 0]})


def _models(rng):
    field = _field(rng)
    for method in ("auto", "c-bopdmd", "trapping-sindy", "climatology", "persistence"):
        yield f"surrogate-{method}", ok.emulate(field, method, rank=2)
    driver = pd.Series(rng.standard_normal(120), pd.date_range("2000", periods=120, freq="MS"))
    driven = field.copy(data=field.values + 1e8 * driver.to_numpy()[:72, None, None])
    yield "surrogate-driven", ok.emulate(driven, "structural", 2, driver.rename("synthetic"))
    fuel = pd.Series([*range(7), 0, 0], range(1999, 2008), float, "synthetic")
    growing = field.copy(data=field.values * np.arange(0.5, 72)[:, None, None] / 72)
    yield "surrogate-response", ok.emulate(growing, "structural", 2, fuel)
    opposite = field.copy(data=2 * field.values - driven.values)
    paths = [sign * driver.rename("synthetic") for sign in (1, -1)]
    yield "surrogate-runs", ok.emulate([driven, opposite], rank=2, drivers=paths)
    altitudes = {"altitude": [16.0, 19.0, 22.0]}
    runs = [_field(rng, altitude) for altitude in altitudes["altitude"]]
    yield "scenarios", ok.emulate_scenarios(runs, altitudes, "c-optdmd", 2)
    steady = ok.emulate_scenarios([run.mean("time", keep_attrs=True) for run in runs], altitudes)
    yield "scenarios-steady", steady
    yield "steady", steady.at(altitude=20)
    sized = ok.emulate_scenarios(runs, altitudes | {"amount (Tg)": [2.0, 2.0, 2.0]}, rank=2)
    yield "fleet", sized.fleet({"altitude": [17.0, 21.0], "amount": [1.0, 2.0]})
    yield "fleet-with-years", _fleet_with_years(runs, altitudes | {"amount": [2.0, 2.0, 2.0]})
    table = _table(rng)
    for method in ("auto", "kriging", "stack", "bnn", "linear", "mean"):
        yield f"fusion-{method}", ok.fuse(table, ["one", "two"], ["height"], method)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ok.OzonekitWarning)
    folder, expected = HERE / f"format-{FORMAT_VERSION}", {}
    folder.mkdir()  # fails if it exists: a kept file is never replaced
    for name, model in _models(np.random.default_rng(0)):
        model.save(folder / f"{name}.nc")
        expected[name] = predictions(name, model).tolist()
    (folder / "predictions.json").write_text(json.dumps(expected) + "\n")
