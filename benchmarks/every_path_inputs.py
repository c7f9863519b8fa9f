"""Synthetic inputs for `every_path`, at one of two sizes. Each is made on first use."""

from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import gaussian_filter

import ozonekit as ok
from benchmarks.reading_stations import write_hours
from ozonekit.atmosphere.space.sampling import global_axes
from ozonekit.synthetic.stratosphere import stratosphere_response, write_runs
from ozonekit.synthetic.world import World, WorldSize
from ozonekit.synthetic.world_files import write_world

ALTITUDES = (17, 19.5, 22)
AMOUNT = 8.0  # Tg of fuel a year


class Inputs:
    """Ten times as much is about three times as long and as wide, so that both growths show."""

    def __init__(self, folder, is_large):
        self.folder = folder
        self.scale = 10 if is_large else 1
        self.years, self.latitudes = (10, 30) if is_large else (3, 10)
        self.months, self.cells, self.degrees = (120, 180, 5) if is_large else (36, 60, 9)
        folder.mkdir()

    @cached_property
    def runs(self):
        return write_runs(
            self.folder / "runs", years=self.years, levels=16, latitudes=self.latitudes
        )

    @cached_property
    def run_options(self):
        baseline, perturbed = self.runs
        return perturbed, "--baseline", baseline, "--spin-up", 0

    def open_runs(self):
        baseline, perturbed = self.runs
        return ok.open_field(perturbed, baseline=baseline)

    @cached_property
    def field(self):
        return ok.zonal_mass(self.open_runs(), spin_up=0).compute()

    @cached_property
    def fuel_paths(self):
        """A fleet that grows, and one that is banned halfway."""
        flown = np.arange(self.years + 1)
        grows = pd.Series(AMOUNT * flown / self.years, pd.Index(2013 + flown, name="year"))
        return grows.rename("fuel"), grows.rename("fuel") * (flown <= (self.years + 1) // 2)

    @cached_property
    def driven_fields(self):
        return [
            stratosphere_response(
                365 * self.years, seed, amount=path, latitudes=self.latitudes, spin_up_days=0
            )
            for seed, path in enumerate(self.fuel_paths, 41)
        ]

    @cached_property
    def driven_files(self):
        files = {name: self.folder / f"{name}.csv" for name in ("grows", "banned")}
        for path, file in zip(self.fuel_paths, files.values(), strict=True):
            path.to_csv(file)
        self.driven_fields[0].to_netcdf(self.folder / "driven.nc")
        return files | {"field": self.folder / "driven.nc"}

    @cached_property
    def proxies(self):
        months = pd.date_range("1995", periods=300, freq="MS", name="time")
        waves = np.sin(2 * np.pi * np.arange(len(months))[:, None] / [28, 43, 132])
        return pd.DataFrame(waves, months, ["qbo", "enso", "solar"])

    @cached_property
    def monthly_field(self):
        noise = np.random.default_rng(0).normal(300, 5, (len(self.proxies), 18, 36 * self.scale))
        axes = {"time": self.proxies.index, "lat": np.arange(-85, 90, 10)}
        axes["lon"] = np.arange(0, 360, 10 / self.scale)
        forced = noise + self.proxies.to_numpy().sum(axis=1)[:, None, None]
        return xr.DataArray(forced, axes, name="toz", attrs={"units": "DU"})

    @cached_property
    def daily_files(self):
        """A regional model's year, the same with a tenth less ozone, and stations."""
        rng, days = np.random.default_rng(0), pd.date_range("2019-01-01", "2019-12-31")
        side, count = round(16 * self.scale**0.5), 15 * self.scale
        model, error = gaussian_filter(rng.normal(size=(2, len(days), side, side)), (0, 1, 3, 3))
        axes = {"time": days, "lat": 40 + np.arange(side) / 4, "lon": np.arange(side) / 4}
        base = xr.DataArray(50 + 8 * model / model.std(), axes, name="o3", attrs={"units": "ppb"})
        cells = np.unravel_index(rng.choice(side**2, count, replace=False), (side, side))
        lat, lon = (xr.DataArray(index, dims="site") for index in cells)
        observed = (base - 5 + 4 * error / error.std()).isel(lat=lat, lon=lon)
        observed += rng.normal(0, 2, observed.shape)
        files = [self.folder / name for name in ("base.nc", "cut.nc", "daily.csv")]
        base.to_netcdf(files[0])
        base.copy(data=0.9 * base.values).to_netcdf(files[1])
        observed.to_dataframe("observed").to_csv(files[2])
        return files

    @cached_property
    def scenario_fields(self):
        return [
            stratosphere_response(
                365 * self.years, altitude=altitude, latitudes=self.latitudes, spin_up_days=0
            )
            for altitude in ALTITUDES
        ]

    @cached_property
    def scenario_spec(self):
        spec = ""
        for altitude, field in zip(ALTITUDES, self.scenario_fields, strict=True):
            field.to_netcdf(self.folder / f"at_{altitude}.nc")
            spec += f"[[run]]\nfiles = 'at_{altitude}.nc'\naltitude = {altitude}\n"
            spec += f"amount = {AMOUNT}\n"
        (self.folder / "runs.toml").write_text(spec)
        return self.folder / "runs.toml"

    @cached_property
    def designs(self):
        altitudes = np.linspace(min(ALTITUDES), max(ALTITUDES), 10_000 * self.scale)
        return np.column_stack([altitudes, np.full(len(altitudes), AMOUNT)])

    @cached_property
    def fleet(self):
        return pd.DataFrame(self.designs / [1, len(self.designs)], columns=["altitude", "amount"])

    @cached_property
    def fleet_file(self):
        self.fleet.to_csv(self.folder / "fleet.csv", index=False)
        return self.folder / "fleet.csv"

    @cached_property
    def hours(self):
        write_hours(self.folder / "hours.csv", "plain", 20 * self.scale)
        return self.folder / "hours.csv"

    @cached_property
    def world(self):
        size = WorldSize(
            self.months, (2, 1, 1), 3, 3 * self.cells, self.cells, 1500 * self.scale, 3
        )
        return World(size)

    @cached_property
    def world_files(self):
        return write_world(self.world, self.folder / "world")

    @cached_property
    def layers(self):
        return {"models": self.world_files.models, "predictors": self.world_files.predictors}

    @cached_property
    def layer_options(self):
        files = [word for name, path in self.layers.items() for word in (f"--{name}", path)]
        return *files, "--resolution", self.degrees

    @cached_property
    def stations(self):
        """One station in each cell that has any, so that rows number as in `World.table`."""
        self.world.table()[["site", "lat", "lon", "time", "observed"]].assign(units="ppb").to_csv(
            self.folder / "stations.csv", index=False
        )
        return self.folder / "stations.csv"

    @cached_property
    def people(self):
        lat, lon = global_axes(self.degrees)
        grid = xr.DataArray(1e6, name="people").expand_dims(lat=lat, lon=lon)
        grid.to_netcdf(self.folder / "people.nc")
        return self.folder / "people.nc"

    @cached_property
    def cohort(self):
        lat, lon = np.random.default_rng(0).uniform(-60, 60, (2, 5000 * self.scale))
        start, end = self.world.times[[0, 12]]
        table = pd.DataFrame({"lat": lat, "lon": lon, "start": start, "end": end})
        table.to_csv(self.folder / "cohort.csv", index=False)
        return self.folder / "cohort.csv"

    @cached_property
    def burden_options(self):
        return "--population", self.people, "--mortality", 0.001, "--risk", "gbd2021"

    @cached_property
    def fused_map(self):
        return xr.load_dataset(self.folder / "fuse" / "fused.nc")["mean"]

    @cached_property
    def named_values(self):
        return pd.Series(np.arange(3.0 * self.scale)).rename(index="name {}".format)
