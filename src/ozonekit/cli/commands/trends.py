"""`ozonekit trends`: maps of trends and seasonal cycles."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ozonekit import workflows
from ozonekit.cli import messages, options
from ozonekit.cli.ending import Ending
from ozonekit.cli.options import Word, given


def trends(
    files: Annotated[list[str], Argument(help="A folder from fuse, or any field's files.")],
    output: options.Folder,
    variable: Annotated[Word, Option(help="The variable to read.")] = None,
    start: Annotated[Word, Option(help="The first date, such as 1990.")] = None,
    end: Annotated[Word, Option(help="The last date, such as 2014-12.")] = None,
    drivers: Annotated[Word, Option(help="A table of proxies to fit with the trend.")] = None,
    turnaround: Annotated[
        tuple[int, int] | None,
        Option(help="Fit one line before the first year, and another from the second."),
    ] = None,
    surface: Annotated[bool, Option("--surface", help="Fit the lowest level only.")] = False,
    model: Annotated[
        Word, Option(help="The model that made a fused map, if it is in another folder.")
    ] = None,
    screen: options.Screen = True,
    report: options.WithReport = True,
) -> Ending:
    """Map each cell's trend and its seasonal cycle or drivers, with 95 % intervals."""
    arguments = given(locals())
    from ozonekit.report.trend_tables import forms_in_words, summary_in_words  # slow to import

    with messages.results_folder(output, report) as folder:
        maps, summary, forms = workflows.run_trends(folder=folder, **arguments)
        attrs = maps.attrs
        shown = summary.drop(columns=["cells", "lower_quartile", "upper_quartile"])
        title = f"{attrs['field']}, {attrs['start'][:7]} to {attrs['end'][:7]}"
        messages.show_table(shown, title, summary_in_words(maps))
        if len(forms):
            messages.show_table(forms, "Forms compared by AIC", forms_in_words(maps))
    return Ending(maps, source=list(map(Path, files)))
