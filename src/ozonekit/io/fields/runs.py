"""One run: the wanted variable's files, and the meteorology that goes with them."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xarray as xr

from ozonekit.atmosphere.space.grids import cell_areas
from ozonekit.atmosphere.space.levels import HIGHEST_GROUND_HPA, KG_PER_M2_PER_HPA
from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.atmosphere.time.steps import days_of, match_times, typical_step
from ozonekit.atmosphere.units import (
    EARTH_RADIUS_M,
    hectopascals,
    metres,
    ozone_unit,
    plain_spelling,
)
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.io.fields.catalogue import (
    Collection,
    choose_variable,
    collections_of,
    find_stores,
    leave_out,
)
from ozonekit.io.fields.dialects import Dialect
from ozonekit.io.fields.layout import FieldLayout, grid_difference
from ozonekit.io.fields.scanning import scan
from ozonekit.io.fields.series import FileSeries, series_of
from ozonekit.io.paths import Paths, each_path

_SQUARE_METRES = {"m2": 1.0, "cm2": 1e-4, "km2": 1e6}
_SQUARE_METRES |= dict.fromkeys(("radians2", "sr", "steradian"), EARTH_RADIUS_M**2)
_ON_MODEL_LEVELS = ("air_mass", "pressure", "box_height")


@dataclass(frozen=True)
class ModelRun:
    """`meteorology` gives, for each role, a series on the run's own times and a location in it."""

    dialect: Dialect
    location: str
    series: FileSeries
    meteorology: dict[str, tuple[FileSeries, str]]
    files: tuple[Path, ...]
    repairs: tuple[str, ...]

    @property
    def layout(self) -> FieldLayout:
        return self.series.layout(self.location)

    def chunk_lengths(self, itemsize: int = 0) -> tuple[int, ...]:
        """Chunks that suit whichever variable of the field's size is stored in the longest ones."""
        alike = [(self.series, self.location)] + [
            (series, location)
            for role, (series, location) in self.meteorology.items()
            if role != "area" and series.layout(location).sizes == self.layout.sizes
            if series.times is not None and series.times.is_unique
        ]
        series, location = max(alike, key=lambda one: one[0].layout(one[1]).reader.stored_steps)
        return series.chunk_lengths(location, self.series.chunk_steps(self.location, itemsize))

    def take(self, steps: np.ndarray) -> "ModelRun":
        meteorology = dict(self.meteorology)
        for role, (series, location) in self.meteorology.items():
            if series.times is not None and role != "area":
                meteorology[role] = series.take(steps), location
        return replace(self, series=self.series.take(steps), meteorology=meteorology)


def open_run(paths: Paths, variable: str | None, surface: bool) -> ModelRun:
    paths = each_path(paths)
    collections, notes = _without_outputs(collections_of(find_stores(paths)), paths)
    location = choose_variable(collections, variable)
    holders = [one for one in collections if one.find(location)]
    _check_one_frequency(holders)
    dialect, files = holders[0].dialect, [file for one in holders for file in one.files]
    roles = {} if surface else dialect.meteorology
    wanted = {role: names for role, names in roles.items() if location not in names}
    own = _offered(holders, wanted)
    series = series_of(scan(files, [location, *own.values()], dialect))
    layout = series.layout(location)
    if surface:
        series = replace(series, level_count=_levels_near_ground(layout))
    _warn_if_stamps_are_unsure(series, layout, dialect)
    repairs = [repair for file in series.files for repair in file.kind.layouts[location].repairs]
    repairs += [*notes, *series.repairs, *series.sample(location)]
    if len(experiments := sorted({str(one.experiment) for one in holders if one.experiment})) > 1:
        repairs.append(f"joined the experiments {' and '.join(experiments)}")
    if surface and _on_pressure_levels(layout):
        repairs.append("took the lowest pressure level above ground for the surface")
    meteorology = {
        role: (series, place) for role, place in own.items() if _fits(series.layout(place), layout)
    }
    run = ModelRun(
        dialect, location, series, meteorology, tuple(files), tuple(dict.fromkeys(repairs))
    )
    others = [one for one in collections if one.find(location) is None]
    if layout.sizes.get("lev", 0) > 1 and ozone_unit(layout.reader.units) is not None:
        same_run = [one for one in others if _goes_with(one, holders)]
        if _on_pressure_levels(layout):
            wanted = {role: names for role, names in wanted.items() if role not in _ON_MODEL_LEVELS}
        run = _with_siblings(_with_meteorology(run, same_run, wanted), wanted)
    if unused := sorted({file for one in others for file in one.files} - set(run.files)):
        note = f"left out {len(unused):,} files without {location}, such as {unused[0].name}"
        run = replace(run, repairs=(*run.repairs, note))
    return run


def _without_outputs(found: list[Collection], paths: Paths) -> tuple[list[Collection], list[str]]:
    """Leave out ozonekit's own outputs, such as a forecast beside a run, unless they are named."""
    outputs = [one for one in found if one.is_output and one.variables]
    named = {path.absolute() for path in each_path(paths)} if outputs else set()
    outputs = [one for one in outputs if named.isdisjoint(one.files)]
    if not outputs or all(one.is_output for one in found):
        return found, []
    note = leave_out([f for one in outputs for f in one.files], "Name such a file to read it.")
    return [one for one in found if one not in outputs], [note]


def _goes_with(other: Collection, holders: list[Collection]) -> bool:
    """Whether `other` may hold this run's weather: not another experiment's, nor a climatology."""
    first = holders[0]
    if other.identity != first.identity:
        return False
    if other.frequency == "monC" and first.frequency != "monC":
        return False
    return other.frequency == "fx" or other.experiment in {None, *(h.experiment for h in holders)}


def _check_one_frequency(holders: list[Collection]) -> None:
    by_frequency = {one.frequency: one for one in holders if one.frequency}
    if len(by_frequency) > 1:
        one, other, *_ = by_frequency.values()
        raise OzonekitError(
            f"{one.files[0]} has the frequency {one.frequency!r}, and {other.files[0]} "
            f"{other.frequency!r}. Name files of one frequency."
        )


def _warn_if_stamps_are_unsure(series: FileSeries, layout: FieldLayout, dialect: Dialect) -> None:
    is_mean = "time: mean" in str(layout.attrs.get("cell_methods"))
    is_unsure = layout.time and layout.time.bounds is None and not layout.time.period
    if dialect.stamps_at_end and is_mean and is_unsure:
        message = (
            f"{series.path_at(0)} has no time bounds, so its stamps are taken as they are. "
            f"{dialect.name} may stamp a mean at its end: keep `time_bnds` in the files."
        )
        warnings.warn(message, OzonekitWarning, stacklevel=4)


def _offered(collections: list[Collection], wanted: dict[str, tuple[str, ...]]) -> dict[str, str]:
    """For each role, the best variable that all of `collections` hold."""
    common = set.intersection(*({v.location for v in one.variables} for one in collections))
    by_name = {location.rpartition("/")[2]: location for location in sorted(common)}
    best = {role: [by_name[n] for n in names if n in by_name] for role, names in wanted.items()}
    return {role: locations[0] for role, locations in best.items() if locations}


def _on_pressure_levels(layout: FieldLayout) -> bool:
    level = layout.coords.get("lev")
    is_pressure = level is not None and bool(hectopascals(level.attrs.get("units")))
    return is_pressure and "b_top" not in layout.coords


def _levels_near_ground(layout: FieldLayout) -> int:
    """The levels to read for the surface: all that a mountain can reach, or the lowest two."""
    if not _on_pressure_levels(layout):
        return min(layout.sizes.get("lev", 1), 1 if "b_top" in layout.coords else 2)
    level = layout.coords["lev"]
    pressures = level.values * hectopascals(level.attrs["units"])
    return max(2, int(np.sum(pressures >= HIGHEST_GROUND_HPA)))


def _fits(part: FieldLayout, whole: FieldLayout) -> bool:
    return set(part.sizes) <= set(whole.sizes) and grid_difference(whole, part) is None


def _with_meteorology(
    run: ModelRun, collections: list[Collection], wanted: dict[str, tuple[str, ...]]
) -> ModelRun:
    snapshots = run.dialect.snapshots
    collections = [c for c in collections if not any(s in c.files[0].name for s in snapshots)]
    for collection in sorted(collections, key=lambda one: -len(_offered([one], wanted))):
        missing = {role: names for role, names in wanted.items() if role not in run.meteorology}
        if not (offered := _offered([collection], missing)):
            continue
        # A run's meteorology may be split among files of several names, as by experiment.
        parts = [one for one in collections if _offered([one], missing) == offered]
        files = [file for part in parts for file in part.files]
        files = files[:1] if set(offered) == {"area"} else files
        locations = list(offered.values())
        series = series_of(scan(files, locations, collection.dialect, run.layout.top_first))
        # GEOS-Chem can save the lowest levels of one collection, and all levels of another.
        if "b_top" in run.layout.coords:
            series = replace(series, level_count=run.layout.sizes["lev"])
        for location in offered.values():
            check_same_grid(run, series, location, "meteorology")
        if set(offered) != {"area"}:
            series = _on_times_of(run, series)
            if series.times is not None and not series.times.is_unique:
                note = f"repeated {', '.join(locations)}, which is saved less often than ozone"
                run = replace(run, repairs=(*run.repairs, note))
        found = {role: (series, location) for role, location in offered.items()}
        run = replace(run, meteorology=run.meteorology | found, files=(*run.files, *files))
    return run


def _with_siblings(run: ModelRun, wanted: dict[str, tuple[str, ...]]) -> ModelRun:
    """Add meteorology from beside the named files. A fault in it is a warning, not a refusal."""
    if run.dialect.sibling is None or "air_mass" in run.meteorology or "air_mass" not in wanted:
        return run
    beside = {file.with_name(run.dialect.sibling(file.name)) for file in run.files}
    siblings = [file for file in beside - set(run.files) if file.exists()]
    try:
        return _with_meteorology(run, collections_of(siblings), wanted)
    except OzonekitError as error:
        message = f"The meteorology beside these files is not used. {error}"
        warnings.warn(message, OzonekitWarning, stacklevel=2)
        return run


def check_same_grid(run: ModelRun, series: FileSeries, location: str, role: str) -> None:
    layout = series.layout(location)
    difference = grid_difference(run.layout, layout)
    lacking = set(run.layout.sizes) - set(layout.sizes) if role == "baseline" else set()
    if set(layout.sizes) - set(run.layout.sizes) or lacking & {"lev", "lat", "lon"}:
        difference = f"dimensions {tuple(run.layout.sizes)} against {tuple(layout.sizes)}"
    if difference:
        raise OzonekitError(
            f"The grids of {run.series.path_at(0)} and its {role} {series.path_at(0)} differ: "
            f"{difference}. Give both on one grid."
        )


def _on_times_of(run: ModelRun, series: FileSeries) -> FileSeries:
    times = run.series.times
    if series.times is None:
        return series
    if times is None:
        raise OzonekitError(
            f"{series.path_at(0)} varies in time, but {run.series.path_at(0)} does not. "
            "Leave the meteorology out."
        )
    step, other_step = typical_step(days_of(times)), typical_step(days_of(series.times))
    if step and other_step and other_step < 0.9 * step:
        raise OzonekitError(
            f"{series.path_at(0)} is part of a series with a step of {other_step:g} days, and "
            f"{run.location} has one of {step:g}. Average the meteorology to the same step, or "
            "leave it out."
        )
    steps = match_times(times, series.times)
    if np.any(steps < 0):
        first = int(np.argmax(steps < 0))
        raise OzonekitError(
            f"The meteorology in files such as {series.path_at(0)} lacks {np.sum(steps < 0)} of "
            f"the {steps.size} times, first {format_date(times[first])} of "
            f"{run.series.path_at(first).name}. Add the missing files, or name only the ozone "
            "files that have one."
        )
    return series.take(steps)


def attach_meteorology(
    field: xr.DataArray, run: ModelRun, lengths: tuple[int, ...]
) -> xr.DataArray:
    """`field` with each part of the meteorology whose units are known."""
    timed = {role: source for role, source in run.meteorology.items() if role != "area"}
    found = {role: one.variable(at, lengths) for role, (one, at) in timed.items()}
    units = {role: str(variable.attrs.get("units")) for role, variable in found.items()}
    for role in ("surface_pressure", "air_mass"):
        if role in found and "units" not in found[role].attrs and "lev" in field.dims:
            units[role] = _unstated_pressure_unit(*run.meteorology[role])
    coords: dict[str, xr.Variable] = {}
    if "area" in run.meteorology:
        field = field.assign_coords(_area(*run.meteorology["area"]))
    if "lev" not in field.dims:
        return field
    for role in ("surface_pressure", "tropopause_pressure", "pressure"):
        if role in found and (size := hectopascals(units[role])):
            coords[role] = _scaled(found[role], size, "hPa")
    if "box_height" in found and (size := metres(units["box_height"])):
        coords["box_height"] = _scaled(found["box_height"], size, "m")
    if "baseline_air_term" in found:
        coords["baseline_air_term"] = found["baseline_air_term"]
    pressure, areas = coords.pop("pressure", None), cell_areas(field)
    if areas is not None and "air_mass" in found:
        coords |= _air_mass(found["air_mass"], units["air_mass"], areas)
    elif areas is not None and pressure is not None and "b_top" not in field.coords:
        coords |= _air_mass(_thickness(pressure, coords.get("surface_pressure")), "hPa", areas)
    return field.assign_coords(coords)


def _unstated_pressure_unit(series: FileSeries, location: str) -> str:
    """GrADS servers drop units. No ground has over 1,100 hPa, and none as little as 1,100 Pa."""
    values = series.values_at(location, np.zeros(1, int))[0]
    if "lev" in series.layout(location).sizes:
        is_thickness = location.lower().endswith("delp")
        return "Pa" if is_thickness and np.nansum(values, axis=0).max() > 1100 else ""
    largest = np.fmax.reduce(values, axis=None)
    return "Pa" if 40_000 < largest < 110_000 else "hPa" if 400 < largest < 1100 else ""


def _area(series: FileSeries, location: str) -> dict[str, xr.Variable]:
    layout, area = series.layout(location), series.values_at(location, np.zeros(1, int))[0]
    # Spectral elements come without units, as shares of the unit sphere.
    units = layout.reader.units or ("sr" if np.isclose(area.sum(), 4 * np.pi, 1e-3) else "")
    size = _SQUARE_METRES.get(plain_spelling(units))
    return {"area": xr.Variable(tuple(layout.sizes), area * size, {"units": "m2"})} if size else {}


def _scaled(variable: xr.Variable, factor: float | xr.Variable, units: str) -> xr.Variable:
    scaled = variable if isinstance(factor, float) and factor == 1 else variable * factor
    return xr.Variable(scaled.dims, scaled.data, {"units": units})


def _air_mass(air: xr.Variable, units: str, areas: xr.Variable) -> dict[str, xr.Variable]:
    """Kilograms of air in each box, and the boxes' areas, which a subset's centres do not give."""
    if pressure_size := hectopascals(units):
        mass = _scaled(air, areas * (pressure_size * KG_PER_M2_PER_HPA), "kg")
    elif plain_spelling(units) in ("kg", "kg/m2"):
        mass = _scaled(air, 1.0 if plain_spelling(units) == "kg" else areas, "kg")
    else:
        return {}
    return {"air_mass": mass, "area": xr.Variable(areas.dims, areas.values, {"units": "m2"})}


def _thickness(pressure: xr.Variable, surface: xr.Variable | None) -> xr.Variable:
    """Layers that meet halfway between mid-level pressures, as on hybrid height levels."""
    below = (pressure.shift(lev=1) - pressure) / 2
    above = (pressure - pressure.shift(lev=-1)) / 2
    below = below.fillna(above if surface is None else (surface - pressure).clip(min=0))
    return below + above.fillna(np.minimum(below, pressure))
