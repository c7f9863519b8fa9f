"""`ozonekit burden`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending
from ozonekit.cli.options import given

_SHOWN_REGIONS = 15


def burden(
    folder: options.FusedFolder,
    output: options.Folder,
    population: Annotated[
        Path, Option(help="A grid of people, of the ages that the death rates are for.")
    ],
    mortality: Annotated[
        str,
        Option(
            help="Baseline death rates: a table of region, rate and perhaps year, or one number."
        ),
    ],
    risk: Annotated[
        str, Option(help="The relative risk: who2021, gbd2021, turner2016, or a .toml file.")
    ],
    regions: options.StudyRegions = None,
    reference: Annotated[
        Path | None, Option(help="The map without the scenario, for the deaths avoided.")
    ] = None,
    mortality_per: Annotated[
        float | None, Option(help="The number of people that each rate is for, such as 100000.")
    ] = None,
    level: options.Level = 0.9,
    draws: options.Draws = 200,
    seed: options.DrawsSeed = 0,
    geopackage: options.GeoPackage = False,
    model: options.MapModel = None,
    region_key: options.RegionKey = None,
    population_variable: options.PopulationVariable = None,
    population_units: options.PopulationUnits = None,
    report: options.WithReport = True,
) -> Ending:
    """Count the deaths attributable to ozone by region and year, or those a scenario avoids."""
    arguments = given(locals())
    with suppress(ValueError):
        arguments["mortality"] = float(mortality)
    with messages.results_folder(output, report) as results:
        result = workflows.run_burden(arguments.pop("folder"), results, **arguments)
        print(f"\n{result.summary()}, with {100 * level:g} % intervals.")
        year = result.totals["year"].max()
        last = result.table[result.table["year"] == year].dropna(subset="deaths")
        last = last.nlargest(_SHOWN_REGIONS, "deaths")
        for name in result.totals.filter(["deaths", "avoided"]):
            columns = [name, f"{name}_lower", f"{name}_upper", f"{name}_map_share"]
            messages.show_table(last[["region", *columns]], f"In {year}, {len(last)} regions")
            totals = result.totals[["year", "regions", *columns]]
            messages.show_table(totals, "Summed over the regions")
    return Ending(result, source=[folder])
