"""A synthetic year of ozone, people and death rates, placed in northern Italy."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from shapely import box

from ozonekit.io.netcdf import write_netcdf
from ozonekit.io.outputs import atomic_folder, write_csv
from ozonekit.io.paths import PathLike

_DAYS = pd.date_range("2020-01-01", "2020-12-31")
_AXES = {
    "lat": ("lat", np.arange(44.125, 48, 0.25), {"units": "degrees_north"}),
    "lon": ("lon", np.arange(8.125, 13, 0.25), {"units": "degrees_east"}),
}
_STATIONS = 20
# Each region's southern edge, and its deaths a year for each person.
_REGIONS = {"South": (44.5, 0.0005), "North": (46.0, 0.0004)}


def write_region(folder: PathLike, seed: int = 0) -> None:
    """Write the synthetic input of a regional study, from hourly stations to death rates.

    Parameters
    ----------
    folder : path
        It gets hourly.csv (stations), base.nc (a biased model's daily MDA8), cut.nc (the same,
        10 % lower), population.nc, regions.geojson and mortality.csv.
    seed : int
        Sets the weather, the stations' places and the noise.

    Examples
    --------
    >>> import ozonekit as ok
    >>> write_region("region")
    >>> ok.open_field("region/base.nc").shape
    (366, 16, 20)
    """
    rng = np.random.default_rng(seed)
    weather = rng.normal(0, [[6], [2], [2]], (3, len(_DAYS)))
    lat, lon = np.meshgrid(_AXES["lat"][1], _AXES["lon"][1], indexing="ij")
    # The model is too high, and errs in each day's level and in its slope from west to east.
    misjudged = weather + rng.normal(0, [[3], [0], [1]], weather.shape)
    model = np.maximum(5 + 1.1 * _daily_peak(lat, lon, misjudged), 1).transpose(2, 0, 1)
    people = 1e4 + 3e5 * _plume(lat, lon) ** 2
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": box(8.5, south, 12.5, south + 1.5).__geo_interface__,
        }
        for name, (south, _) in _REGIONS.items()
    ]
    rates = [{"region": name, "rate": rate} for name, (_, rate) in _REGIONS.items()]
    with atomic_folder(folder) as scratch:
        write_csv(_hours(weather, rng), scratch / "hourly.csv")
        write_netcdf(_field("mda8", model, "ppb", time=_DAYS), scratch / "base.nc")
        write_netcdf(_field("mda8", 0.9 * model, "ppb", time=_DAYS), scratch / "cut.nc")
        write_netcdf(_field("population", people, "persons"), scratch / "population.nc")
        outlines = json.dumps({"type": "FeatureCollection", "features": features})
        (scratch / "regions.geojson").write_text(outlines)
        write_csv(pd.DataFrame(rates), scratch / "mortality.csv")


def _plume(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """From one over the city to zero far from it."""
    return np.exp(-(((lat - 45.4) / 0.8) ** 2) - ((lon - 9.8) / 1.6) ** 2)


def _daily_peak(lat: np.ndarray, lon: np.ndarray, weather: np.ndarray) -> np.ndarray:
    """In ppb, with days last. `weather` is each day's level, and its slopes north and east."""
    lat, lon = lat[..., None], lon[..., None]
    summer = (1 - np.cos(2 * np.pi * np.arange(len(_DAYS)) / len(_DAYS))) / 2
    climate = 28 + summer * (26 + 16 * _plume(lat, lon))
    return climate + weather[0] + weather[1] * (lat - 46) + weather[2] * (lon - 10.5)


def _hours(weather: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Each station has a lasting offset and daily noise."""
    lat, lon = rng.uniform([44.3, 8.3], [47.7, 12.7], (_STATIONS, 2)).round(3).T
    peaks = _daily_peak(lat, lon, weather) + rng.normal(0, 2, (_STATIONS, 1))
    peaks += rng.normal(0, 2, peaks.shape)
    cycle = 0.7 + 0.35 * np.cos(2 * np.pi * (np.arange(24) - 14) / 24)
    sites = pd.DataFrame({"site": [f"synthetic-{n}" for n in range(_STATIONS)]})
    hours = pd.DataFrame({"time": pd.date_range(_DAYS[0], periods=24 * len(_DAYS), freq="h")})
    table = sites.assign(lat=lat, lon=lon).merge(hours, how="cross")
    return table.assign(o3_ppb=np.maximum(peaks[..., None] * cycle, 1).round(1).ravel())


def _field(name: str, values: np.ndarray, units: str, **time: pd.DatetimeIndex) -> xr.Dataset:
    axes = time | _AXES
    return xr.Dataset({name: (list(axes), values, {"units": units})}, axes, {"source": "synthetic"})
