"""The small synthetic files that the manual's code reads. Each is made when a page names it."""

import io
import shutil
import warnings
from contextlib import chdir, redirect_stdout
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import ozonekit as ok
from ozonekit.cli.app import main
from ozonekit.synthetic.region import write_region
from ozonekit.synthetic.stratosphere import stratosphere_response, write_runs
from ozonekit.synthetic.world import World
from ozonekit.synthetic.world_files import write_world

_MAKERS = {}


class ExampleFiles:
    """Makes each file once, in `store`, and gives a page its own copy."""

    def __init__(self, store):
        self.store = store

    def provide(self, words, folder):
        """Copy into `folder` the example files that `words` name and that it lacks."""
        patterns = {word.split("/")[0] for word in words if isinstance(word, str)}
        for name in _MAKERS:
            if any(fnmatchcase(name, word) for word in patterns) and not (folder / name).exists():
                source = self._made(name)
                (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / name)

    def _made(self, name):
        if not (self.store / name).exists():
            make, needs = _MAKERS[name]
            for need in needs:
                self._made(need)
            unseen = io.StringIO()
            with chdir(self.store), redirect_stdout(unseen), warnings.catch_warnings():
                warnings.simplefilter("ignore", ok.OzonekitWarning)
                make()
        return self.store / name


def ozonekit(*arguments):
    """Run a command in this process, which spares its start-up."""
    try:
        main(list(arguments))
    except SystemExit as stopped:
        assert not stopped.code, f"ozonekit {' '.join(arguments)}: status {stopped.code}"


def makes(*names, needs=()):
    def register(make):
        _MAKERS.update(dict.fromkeys(names, (make, needs)))
        return make

    return register


def _monthly_response(years, latitudes=7, **fleet):
    daily = stratosphere_response(365 * years, latitudes=latitudes, spin_up_days=0, **fleet)
    return daily.resample(time="MS").mean(keep_attrs=True)


@makes("baseline", "perturbed")
def _runs():
    write_runs(".", years=7, latitudes=8, levels=12)


@makes("ozone.nc", "fuel.csv", "ban.csv")
def _driven_run():
    fuel = pd.Series(0.0, pd.RangeIndex(2013, 2041, name="year"), name="fuel")
    fuel.loc[2014:] = [2] * 3 + [4] * 3 + [6] * 3 + [8] * 18
    fuel.to_csv("fuel.csv")
    fuel.where(fuel.index < 2030, 0).to_csv("ban.csv")
    _monthly_response(12, amount=fuel).to_netcdf("ozone.nc")


@makes("model.nc", needs=["ozone.nc"])
def _surrogate():
    ok.emulate(ok.open_field("ozone.nc"), drivers="fuel.csv").save("model.nc")


@makes("record.nc", "proxies.csv")
def _record():
    rng, time = np.random.default_rng(0), pd.date_range("1985-01", "2020-12", freq="MS")
    years = 1985 + np.arange(len(time)) / 12
    solar, qbo = np.sin(2 * np.pi * years / 11), np.sin(2 * np.pi * years / 2.35)
    pd.DataFrame({"time": time, "solar": solar, "qbo": qbo}).to_csv("proxies.csv", index=False)
    change = np.interp(years, [1985, 1997, 2000, 2021], [0, -0.07, -0.07, -0.03])
    series = 1 + change + 0.01 * solar + 0.02 * qbo + 0.05 * np.cos(2 * np.pi * years)
    values = series[:, None, None] * np.array([4.0, 7.5, 6.0])[:, None]
    axes = {
        "time": time,
        "plev": ("plev", [30.0, 10, 3], {"units": "hPa"}),
        "lat": ("lat", np.arange(-50.0, 51, 20), {"units": "degrees_north"}),
    }
    values = values * rng.normal(1, 0.01, (len(time), 3, 6))
    xr.DataArray(values, axes, tuple(axes), "o3", {"units": "ppmv"}).to_netcdf("record.nc")


@makes("runs", "runs.toml")
def _family_runs():
    Path("runs").mkdir()
    spec = ""
    for altitude in (18, 20, 22):
        for latitude in (20, 55):
            name = f"runs/{altitude}km_{latitude}N.nc"
            _monthly_response(7, altitude=altitude, latitude=latitude).to_netcdf(name)
            spec += f"[[run]]\nfiles = '{name}'\naltitude = {altitude}\nlatitude = {latitude}\n"
            spec += "amount = 8\n"
    Path("runs.toml").write_text(spec)


@makes("family", needs=["runs"])
def _family():
    ozonekit("scenarios", "runs.toml", "-o", "family", "--no-report")


@makes("inventory.csv")
def _inventory():
    rows = ["2035,18.5,50,1", "2040,18.5,50,2", "2040,21,25,3", "2060,18.5,50,0"]
    Path("inventory.csv").write_text("\n".join(["year,altitude,latitude,amount", *rows, ""]))


@makes("models", "predictors", "stations.csv", "table.csv")
def _world():
    world = World("tiny")
    write_world(world, ".")
    world.table().to_csv("table.csv", index=False)


@makes("fused", needs=["models"])
def _fused():
    inputs = "--models models --predictors predictors --observations stations.csv"
    quick = "--resolution 10 --splits sites --folds 2 --no-report"
    ozonekit(*f"fuse {inputs} {quick} -o fused".split())


@makes("hourly.csv", "base.nc", "cut.nc", "population.nc", "regions.geojson", "mortality.csv")
def _region():
    write_region(".")


@makes("mda8.csv", needs=["hourly.csv"])
def _mda8():
    ozonekit("metrics", "hourly.csv", "--metric", "mda8", "-o", "mda8.csv")


@makes("daily", needs=["mda8.csv"])
def _daily():
    quick = "--splits sites --folds 2 --no-report"
    ozonekit(*f"fuse --models base.nc --observations mda8.csv {quick} -o daily".split())


@makes("people.csv")
def _people():
    Path("people.csv").write_text(
        "person,lat,lon,start,end\n"
        "001,45.46,9.19,2020-01-15,2020-10-15\n"
        "002,45.44,10.99,2020-03-01,2020-06-30\n"
        "002,46.50,11.35,2020-07-01,2020-11-30\n"
    )
