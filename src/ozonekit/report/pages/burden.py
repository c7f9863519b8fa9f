"""The page of `ozonekit burden`."""

import pandas as pd

from ozonekit import plot
from ozonekit.exposure.health.burden import Burden
from ozonekit.plot.wording import file_names, percent, settings_line
from ozonekit.report.page import Picture, Report, Section, Table, on_white
from ozonekit.report.verdicts.burden import (
    TITLES,
    count,
    interval_name,
    last_year,
    span,
    verdict_on,
)

_IN_A_FIGURE = 14


@on_white
def page_on(burden: Burden) -> Report:
    record, last, interval = burden.record, last_year(burden), interval_name(burden)
    return Report(
        "burden",
        "Deaths attributable to ozone",
        f"{burden.summary()}.",
        verdict_on(burden),
        [_section(burden, last, name, interval) for name in reversed(TITLES) if name in last],
        {
            "Read from": file_names(record["inputs"]),
            "Regions": file_names([record["regions"]]),
            "Population": record["population"],
            "Risk": settings_line(record["risk"]),
            "Settings": settings_line(record["settings"]),
        },
    )


def _section(burden: Burden, last: pd.DataFrame, name: str, interval: str) -> Section:
    def table(rows: pd.DataFrame, key: str) -> pd.DataFrame:
        columns = {key: rows.index.astype(str), TITLES[name]: rows[name].map(count)}
        columns[interval] = rows.apply(span, axis=1, name=name)
        for part in ("map", "risk"):
            shares = rows[f"{name}_{part}_share"]
            columns[f"Variance from the {part}"] = shares.map(percent, na_action="ignore")
        return pd.DataFrame(columns)

    first, title = last.head(_IN_A_FIGURE), TITLES[name]
    figure = plot.intervals(*(first[name + end] for end in ("", "_lower", "_upper")), label=title)
    pictures = [Picture(title, figure, f"These regions have most deaths. Bars are {interval}s.")]
    if name == "deaths" and len(last) > 1:
        figure = plot.regions(
            100 * last["fraction"], burden.regions, label="Attributable fraction", units="%"
        )
        note = "This is the share of the deaths from these causes that is attributed to ozone."
        pictures.append(Picture("Attributable fraction", figure, note, wide=True))
    tables = [
        Table("Summed over the regions", table(burden.totals.set_index("year"), "Year")),
        Table("By region", table(last, "Region"), folded=len(last) > _IN_A_FIGURE),
    ]
    text = f"Regions are shown for {last['year'].iloc[0]}. burden.csv holds every year."
    return Section(title, text, pictures, tables)
