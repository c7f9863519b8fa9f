"""The options that several commands share, and how a command passes its options on."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option
from typer.core import TyperCommand

from ozonekit.errors import OzonekitError

Settings = TypeVar("Settings")
Word = str | None
Words = list[str] | None
Number = float | None


def in_panel(panel: str, text: str) -> Any:
    return Option(help=text, rich_help_panel=panel)


Folder = Annotated[Path, Option("--output", "-o", help="The folder to write into.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to work on.")]
WithReport = Annotated[bool, Option(help="Write report.html: a verdict, and figures.")]

# For a model run.
Files = Annotated[list[str], Argument(help="Files, folders or patterns of one run or record.")]
Baseline = Annotated[list[str] | None, Option(help="Files of a run to subtract.")]
Variable = Annotated[str | None, Option(help="The variable, if the files hold several.")]
Grid = Annotated[
    str | None,
    Option(
        help="Fit the native grid, or zonal mass. The default is zonal for a difference of two"
        " runs whose files give the mass of air."
    ),
]
Start = Annotated[str | None, Option(help="The first date, such as 2004-09.")]
End = Annotated[
    str | None, Option(help="The last date, which is included whole: 2012 means up to 31 December.")
]
SpinUp = Annotated[
    float | None,
    Option(
        min=0,
        help="The years to drop from the start of zonal mass. By default they are estimated, but a"
        " fit with drivers keeps them.",
    ),
]
Screen = Annotated[bool, Option(help="Set bad values aside, and name them.")]
Seed = Annotated[
    int, Option(min=0, help="The seed of the methods that draw random subsets or ensembles.")
]

# For stations.
Models = Annotated[
    Words, in_panel("Input", "The models' files, folders or patterns. NAME=FILES names a model.")
]
Observations = Annotated[Words, in_panel("Input", "Station files or gridded records.")]
ModelVariable = Annotated[Word, in_panel("Input", "The models' variable, if they hold several.")]
ModelUnits = Annotated[Word, in_panel("Input", "The models' unit, if they state none.")]
Observed = Annotated[Word, in_panel("Stations", "The observations' column or variable.")]
ObservedUnits = Annotated[
    Word, in_panel("Stations", "The observations' unit, if the file states none.")
]
ObservedQuantity = Annotated[
    Word,
    in_panel(
        "Stations", "What the observations are, such as mda8, which is computed from hourly ones."
    ),
]
AveragingStep = Annotated[Word, in_panel("Stations", "Average to a day, month or year.")]
AveragingCell = Annotated[
    Number, in_panel("Stations", "Average the stations into cells of this many degrees.")
]
TimeZone = Annotated[
    str | None,
    in_panel(
        "Stations", "The time zone of a plain table, if not UTC: Europe/Rome, +01:00 or local."
    ),
]
ReferenceTemperature = Annotated[
    float | None,
    in_panel("Stations", "The air temperature that µg/m³ refer to, in kelvin, if it is not 293."),
]
StationTypes = Annotated[
    Words, in_panel("Stations", "Keep only urban, suburban or rural stations.")
]
Altitude = Annotated[
    float | None,
    in_panel("Stations", "A bound on the altitude of the stations to keep, in metres."),
]
Regions = Annotated[
    Words,
    in_panel(
        "Stations", "Keep only the stations in this country, state, continent or file of regions."
    ),
]

# For a fused map.
FusedFolder = Annotated[Path, Argument(help="The folder that `fuse` wrote, or a fused map.")]
MapModel = Annotated[
    Path | None, Option(help="The model that made the map, if it is in another folder.")
]
Level = Annotated[float, Option(help="The share of cases that an interval covers.")]
Draws = Annotated[int, Option(help="How many random draws the intervals rest on.")]
DrawsSeed = Annotated[int, Option(help="The seed of the random draws.")]
StudyRegions = Annotated[
    Words, Option(help="The regions: countries (the default), continents, globe, names or a file.")
]
RegionKey = Annotated[Word, Option(help="The property that names regions, or the mask's variable.")]
PopulationVariable = Annotated[
    Word, Option(help="The population's variable, if its file holds several.")
]
PopulationUnits = Annotated[
    Word,
    Option(help="The population's unit, if its file states none: people (in each cell) or km-2."),
]
GeoPackage = Annotated[bool, Option("--geopackage", help="Write a GeoPackage too.")]


class ManyValues(TyperCommand):
    """Reads `--models a.nc b.nc` as `--models a.nc --models b.nc`, for every repeatable option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {name for param in self.params if param.multiple for name in param.opts}
        if args[:1] and args[0].startswith("-") and self.params[0].param_type_name == "argument":
            repeatable = set()  # the command's own files are still to come
        spelled: list[str] = []
        option = None
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in repeatable and spelled[-1] != option:
                spelled.append(option)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def named_files(words: list[str] | None) -> list[str] | dict[str, list[str]] | None:
    """The files as they are or, where each is written NAME=FILES, by name."""
    pairs = [word.split("=", 1) for word in words or () if "=" in word and not Path(word).exists()]
    pairs = [pair for pair in pairs if pair[0] and Path(pair[0]).name == pair[0]]
    if not words or not pairs:
        return words or None
    if len(pairs) < len(words):
        raise OzonekitError(
            f"Only some of {' '.join(words[:4])} are written NAME=FILES. Name all or none, and "
            "put a pattern in quotes."
        )
    return {name: [path for key, path in pairs if key == name] for name, _ in pairs}


def comma_separated(words: Words) -> list[str]:
    """`a,b` and `a b` are the same list."""
    return [name.strip() for word in words or () for name in word.split(",")]


def listed(value: Any) -> list[Any]:
    """The values of an option, whether it takes one or many."""
    return list(value) if isinstance(value, list | tuple) else [value]


def given(options: Mapping[str, Any], lists: Iterable[str] = (), **parsed: Any) -> dict[str, Any]:
    """A command's `locals()` as its workflow's arguments, without those that have no value.

    `lists` names the options that may be written with commas, and `parsed` replaces others.
    """
    values = {**options, **parsed, "output": None, "report": None}
    values |= {name: comma_separated(values.get(name)) for name in (*lists, "station_type")}
    if "min_altitude" in values:
        values["altitude"] = values.pop("min_altitude"), values.pop("max_altitude")
    return {name: value for name, value in values.items() if value not in (None, [])}


def taken_from(options: dict[str, Any], kind: type[Settings], /, **others: Any) -> Settings:
    """The dataclass `kind`, from those of `options` that are its fields, which are removed."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: options.pop(name) for name in names & options.keys()}, **others)
