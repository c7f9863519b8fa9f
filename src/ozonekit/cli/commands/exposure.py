"""`ozonekit exposure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending, NextStep, unused
from ozonekit.cli.options import given

if TYPE_CHECKING:
    from ozonekit.exposure.exposure import Exposure

_SHOWN_REGIONS = 15


def exposure(
    folder: options.FusedFolder,
    output: options.Folder,
    regions: options.StudyRegions = None,
    population: Annotated[
        Path | None,
        Option(
            help="A grid of people to weight by, as NetCDF or GeoTIFF. Without it, area is used."
        ),
    ] = None,
    above: Annotated[
        list[float] | None,
        Option(help="Give the share of people or area above these levels, in the metric's units."),
    ] = None,
    metric: Annotated[
        str,
        Option(
            help="mean, peak_season, days_above, fourth_highest, somo35 or aot40; or a standard: "
            "who_peak_season, who_daily, eu, eu_2030, eu_vegetation or us."
        ),
    ] = "mean",
    day_level: Annotated[
        float | None, Option(help="For days_above: what a day must exceed, in the map's units.")
    ] = None,
    by: Annotated[
        str, Option(help="The period to average over: year, season, month, day or all.")
    ] = "year",
    months: Annotated[
        list[int] | None, Option(help="Use only these months, such as 4 5 6 7 8 9.")
    ] = None,
    level: options.Level = 0.9,
    draws: options.Draws = 200,
    seed: options.DrawsSeed = 0,
    keep_draws: Annotated[
        bool, Option("--keep-draws", help="Write each region's value in every random draw too.")
    ] = False,
    geopackage: options.GeoPackage = False,
    model: options.MapModel = None,
    region_key: options.RegionKey = None,
    population_variable: options.PopulationVariable = None,
    population_units: options.PopulationUnits = None,
    report: options.WithReport = True,
) -> Ending:
    """Average a fused map over regions and years, by area or population, with intervals."""
    arguments = given(locals())
    with messages.results_folder(output, report) as results:
        result = workflows.run_exposure(arguments.pop("folder"), results, **arguments)
        _show(result)
    if result.trends.empty:
        return Ending(result, source=[folder])
    words = ["trends", folder, "-o", unused(output / "trends")]
    return Ending(result, NextStep("map the trend of each cell", words, ["model"]))


def _show(result: "Exposure") -> None:
    """The last period, in the largest regions."""
    from ozonekit.exposure.drift import FEWEST_YEARS

    record, means = result.record, result.means
    amount = "population" if record["population"] else "area_km2"
    last = means[means["start"] == means["start"].max()].nlargest(_SHOWN_REGIONS, amount)
    print(f"\n{result.summary()}, with {100 * record['level']:g} % intervals.")
    when = f"{last['start'].iloc[0]:%Y-%m-%d} until {last['end'].iloc[0]:%Y-%m-%d}"
    columns = ["region", "mean", "lower", "upper", "covered", "extrapolated"]
    title = f"{when}, {len(last)} of {means['region'].nunique()} regions"
    messages.show_table(last[columns], title)
    if len(result.above):
        shares = last[["region", "year", "period"]].merge(result.above)
        print(f"\nShare of the {record['weighting']} whose {record['tested']} is above a level.")
        messages.show_table(shares[["region", "above", "share", "lower", "upper"]], when)
        if "days" in shares:
            print(f"\nExpected number of single days with the {record['quantity']} above a level.")
            messages.show_table(shares[["region", "above", "days"]], when)
            print("For its interval, use --metric days_above --day-level LEVEL.")
    if len(result.trends):
        trends = last[["region", "period"]].merge(result.trends)
        columns = ["region", "period", "years", "trend", "lower", "upper"]
        print(f"\nTrend of the {record['quantity']}.")
        messages.show_table(trends[columns], "Change a year")
    else:
        print(f"\nNo trends: they need {FEWEST_YEARS} whole years.")
