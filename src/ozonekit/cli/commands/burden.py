"""`ozonekit burden`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending
from ozonekit.cli.options import Word, Words, given

_SHOWN_REGIONS = 15


def burden(
    folder: Annotated[Path, Argument(help="The folder that `fuse` wrote, or a fused map.")],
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
    regions: Annotated[
        Words,
        Option(help="The regions: countries (the default), continents, globe, names or a file."),
    ] = None,
    reference: Annotated[
        Path | None, Option(help="The map without the scenario, for the deaths avoided.")
    ] = None,
    mortality_per: Annotated[
        float | None, Option(help="The number of people that each rate is for, such as 100000.")
    ] = None,
    level: Annotated[float, Option(help="The share of cases that an interval covers.")] = 0.9,
    draws: Annotated[
        int, Option(help="How many random maps and risks the intervals rest on.")
    ] = 200,
    seed: Annotated[int, Option(help="The seed of the random draws.")] = 0,
    geopackage: Annotated[bool, Option("--geopackage", help="Write a GeoPackage too.")] = False,
    model: Annotated[
        Path | None, Option(help="The model that made the map, if it is in another folder.")
    ] = None,
    region_key: Annotated[
        Word, Option(help="The property that names regions, or the mask's variable.")
    ] = None,
    population_variable: Annotated[
        Word, Option(help="The population's variable, if its file holds several.")
    ] = None,
    population_units: Annotated[
        Word,
        Option(
            help="The population's unit, if its file states none: people (in each cell) or km-2."
        ),
    ] = None,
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
