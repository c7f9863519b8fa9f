"""`ozonekit metrics`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ozonekit import workflows
from ozonekit.cli import options
from ozonekit.cli.ending import Ending, inspecting
from ozonekit.cli.options import Number, Word, given


def metrics(
    files: Annotated[list[str], Argument(help="Station files, tables or hourly model output.")],
    output: Annotated[Path, Option("--output", "-o", help="A .csv, .parquet or .nc file.")],
    metric: Annotated[str, Option(help="mda8, osdma8, aot40, somo35 or mean.")] = "mda8",
    rule: Annotated[
        Word,
        Option(
            help="The rule for MDA8: plain (the default), us, us2008, or eu (the default for "
            "SOMO35)."
        ),
    ] = None,
    period: Annotated[Word, Option(help="day, month or year, for mda8 and mean.")] = None,
    truncate: Annotated[
        bool | None, Option(help="Cut to whole ppb, as --rule us does for stations' MDA8.")
    ] = None,
    season: Annotated[
        str, Option(help="For AOT40: crops (May to July) or forest (April to September).")
    ] = "crops",
    utc_offset: Annotated[
        Number, Option(help="Use one local time everywhere, this many hours east of UTC.")
    ] = None,
    variable: Annotated[Word, Option(help="The column or variable of ozone.")] = None,
    units: Annotated[Word, Option(help="The unit of ozone, if the file states none.")] = None,
    time_zone: options.TimeZone = None,
    reference_temperature: options.ReferenceTemperature = None,
    station_type: options.StationTypes = None,
    min_altitude: options.Altitude = None,
    max_altitude: options.Altitude = None,
    region: options.Regions = None,
) -> Ending:
    """Compute an ozone metric in local time, for stations or a gridded field."""
    verdict = workflows.run_metrics(output=output, **given(locals()))
    return Ending(verdict, inspecting(output))
