"""The maps on a fusion's page."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit import plot
from ozonekit.atmosphere.space.grids import area_weights
from ozonekit.fusion.model import FusionModel
from ozonekit.io.netcdf import open_dataset
from ozonekit.plot.drawing.colours import ERRORS, robust_range
from ozonekit.plot.wording import capitalised, percent
from ozonekit.report.page import Picture, Section, pictured
from ozonekit.report.verdicts.fusion import held_out_name

_VALUES_AT_ONCE = 4_000_000
_MOST_SOURCES = 9


def map_means(file: Path) -> xr.Dataset:
    """The time means of a fused map, which may be larger than memory, and its mean in time."""
    sums: dict[str, xr.DataArray | int] = defaultdict(int)
    series = []
    in_any_year = xr.coders.CFDatetimeCoder(time_unit="s")
    with open_dataset(file, decode_times=in_any_year, cache=False) as whole:
        whole = whole.drop_vars(set(whole.coords) - {"time", "lat", "lon"})
        whole = whole.assign_coords(lat=whole["lat"].load(), lon=whole["lon"].load())
        distance = whole["station_distance"].load()
        areas = xr.ones_like(distance) * (1 if (w := area_weights(distance)) is None else w)
        steps = max(1, _VALUES_AT_ONCE // distance.size)
        for start in range(0, whole.sizes["time"], steps):
            piece = whole[["mean", "sd", "extrapolated"]].isel(time=slice(start, start + steps))
            piece = piece.load()
            for name, values in piece.items():
                sums[str(name)] += values.sum("time", dtype=float)
            sums["count"] += piece["mean"].count("time")
            series.append(piece["mean"].weighted(areas).mean(areas.dims))
        units = {"units": whole["mean"].attrs.get("units", "")}
        counts = xr.DataArray(sums.pop("count"))
        means = {name: total / counts.where(counts > 0) for name, total in sums.items()}
        means["series"] = xr.concat(series, "time")
        return xr.Dataset(
            {name: mean.drop_attrs(deep=False).assign_attrs(units) for name, mean in means.items()}
            | {"distance": distance, "area": areas},
            attrs={"description": whole.attrs["description"]},
        )


def cautions(means: xr.Dataset) -> list[str]:
    if not (share := float(means["extrapolated"].weighted(means["area"]).mean())):
        return []
    return [
        f"{capitalised(percent(share))} of the map's area is extrapolated: its places, times or "
        "inputs are further from the stations' than the fit could test. fused.nc marks those cells."
    ]


def the_map(means: xr.Dataset) -> Section:
    beyond = means["extrapolated"] > 0.5
    dots = "Dots mark where most values are extrapolated." if beyond.any() else ""
    first, last = np.datetime_as_string(means["time"].values[[0, -1]], "D")
    period = f"averaged from {first} to {last}" if first != last else f"on {first}"
    shown = f"The map shows the {means.attrs['description']}, {period}. {dots}"
    spread = "This is the standard deviation of the error, for one new observation."
    pictures = [
        *pictured("Fused mean", means["mean"], shown, wide=True, marked=beyond, label="Mean"),
        *pictured("Uncertainty", means["sd"], spread, label="Standard deviation", cmap=ERRORS),
        *pictured(
            "Distance to the nearest station", means["distance"], label="Distance", cmap="cividis"
        ),
    ]
    if means.sizes["time"] > 1:
        pictures.append(Picture("Mean over the map", plot.series(means["series"], label="Mean")))
    return Section("The map", "", pictures)


def the_stations(table: pd.DataFrame, units: str) -> Section:
    observed = _by_place(table, "observed", units)
    return Section("The stations", pictures=pictured("Observed mean", observed, label="Mean"))


def inner_errors(fused: FusionModel) -> Section:
    residuals, units = fused.residuals, fused.attrs.get("units", "")
    table = pd.DataFrame({"lat": residuals.lat, "lon": residuals.lon, "bias": -residuals.error})
    bias = _by_place(table, "bias", units)
    pictures = pictured(
        "Bias", bias, "The bias is predicted minus observed.", label="Bias", diverging=True
    )
    return Section("At the stations", "Each station was left out of a part of the fit.", pictures)


def _by_place(table: pd.DataFrame, name: str, units: str) -> xr.DataArray:
    means = table.groupby(["lat", "lon"])[name].mean().reset_index().to_xarray()
    return means.set_coords(["lat", "lon"])[name].assign_attrs(units=units)


def at_sites(scores: xr.Dataset, method: str, units: str) -> Section:
    """The method's bias beside that of the plain mean of the models, on one scale."""
    methods = scores.isel(name=(scores["kind"] == "method").values)
    titles = {"mean": "Bias of the mean of the models", method: "Bias of the fusion"}
    bias = methods["bias"].isel(name=methods["name"].isin(list(titles)).values)
    pictures, limits = [], robust_range(bias)
    for name in bias["name"].values:
        one = bias.sel(name=name, drop=True).assign_attrs(units=units)
        pictures += pictured(titles[name], one, label="Bias", diverging=True, limits=limits)
    correlation = methods["correlation"].sel(name=method, drop=True)
    correlation = correlation.where(methods["rows"].sel(name=method, drop=True) > 2)
    pictures += pictured("Correlation in time", correlation, label="Correlation")
    text = f"The bias is predicted minus observed, for {held_out_name(scores.attrs['split'])}."
    return Section("At the stations", text, pictures)


def against_members(maps: xr.Dataset, method: str) -> list[Picture]:
    pictures, period = [], _period(maps)
    if "member_mean" in maps and method != "mean":
        change = maps["mean"].sel({"method": method}, drop=True) - maps["member_mean"]
        change.attrs = maps["member_mean"].attrs
        title = "Fusion minus the mean of the models"
        pictures += pictured(title, change, period, label="Difference", diverging=True)
    if "source_spread" in maps:
        spread = maps["source_spread"]
        pictures += pictured(
            "Spread between models", spread, period, label="Standard deviation", cmap=ERRORS
        )
    return pictures


def bnn_terms(maps: xr.Dataset) -> Section:
    """Empty unless `bnn` is among the methods."""
    pictures = []
    if "weight" in maps and maps.sizes["source"] > 1:
        weights = maps["weight"]
        means = weights.mean(set(weights.dims) - {"source"}).to_series().nlargest(_MOST_SOURCES)
        pictures.append(
            Picture("Mean weight", plot.bars(means, label="Weight"), "It is a mean over places.")
        )
        limits = (0, robust_range(weights)[1])
        for name in means.index:
            weight = weights.sel(source=name, drop=True)
            pictures += pictured(f"Weight of {name}", weight, label="Weight", limits=limits)
    if "scale" in maps and "member_mean" in maps:
        scale, offset = (maps[term].mean("source", keep_attrs=True) for term in ("scale", "offset"))
        note = "It is a mean over the models."
        pictures += pictured("Scale", scale, note, label="Scale")
        pictures += pictured("Offset", offset, note, label="Offset", diverging=True)
    if "noise" in maps:
        pictures += pictured("Bias correction", maps["bias"], label="Correction", diverging=True)
        pictures += pictured("Noise", maps["noise"], label="Standard deviation", cmap=ERRORS)
    return Section("Weights of bnn", _period(maps), pictures)


def _period(maps: xr.Dataset) -> str:
    if "time_coverage_start" not in maps.attrs:
        return "Values are averaged over each site's observations."
    start, end = (maps.attrs[f"time_coverage_{side}"][:10] for side in ("start", "end"))
    return f"Values are averaged from {start} until {end}."
