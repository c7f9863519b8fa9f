"""How many deaths a map accounts for, and where not to trust the count."""

import pandas as pd

from ozonekit.checks import counted
from ozonekit.evaluation.verdicts import Verdict
from ozonekit.exposure.health.burden import Burden
from ozonekit.plot.wording import listed, number, percent

_MOSTLY, _WHOLE = 0.5, 0.99
TITLES = {"deaths": "Attributable deaths", "avoided": "Deaths avoided"}


def count(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else number(value)


def span(row: pd.Series, name: str) -> str:
    return f"{count(row[f'{name}_lower'])} to {count(row[f'{name}_upper'])}"


def interval_name(burden: Burden) -> str:
    return f"{percent(burden.record['level'])} interval"


def last_year(burden: Burden) -> pd.DataFrame:
    """By region, with most deaths first."""
    rows = burden.table[burden.table["year"] == burden.totals["year"].iloc[-1]]
    return rows.dropna(subset="deaths").sort_values("deaths", ascending=False).set_index("region")


def verdict_on(burden: Burden) -> Verdict:
    last, interval = last_year(burden), interval_name(burden)
    record, total = burden.record, burden.totals.iloc[-1]
    name = "avoided" if "avoided" in last else "deaths"
    outcome = "are avoided by the scenario" if name == "avoided" else "are attributable to ozone"
    headline = (
        f"In {total['year']:.0f}, {count(total[name])} deaths {outcome} "
        f"({interval}: {span(total, name)})."
    )
    evidence = [
        f"That is the sum over {counted(int(total['regions']), 'region')} with a death rate."
    ]
    if (share := total[f"{name}_map_share"]) >= 0:
        evidence.append(
            f"Errors in the ozone map give {percent(share)} of the variance of that sum. The "
            f"uncertainty of the relative risk gives the other {percent(1 - share)}."
        )
    untested = last.index[last["extrapolated"] > _MOSTLY]
    concerns = {
        "The map is extrapolated over more than half of {}.": untested,
        "The map covers only a part of {}, and only that is counted.": last.index[
            last["covered"] < _WHOLE
        ],
        "The sum leaves out {}, for lack of ozone values or people.": record["regions_left_out"],
        "No death rate was given for {}, in some years or all.": record["regions_without_rate"],
        "The rates for {} match no region, and are not used.": record["rates_for_unknown_regions"],
    }
    cautions = [text.format(listed(names)) for text, names in concerns.items() if len(names)]
    cautions.append(
        "The intervals leave out errors in the death rates, the population and the shape of the "
        "risk function."
    )
    is_doubtful = len(untested) > _MOSTLY * len(last)
    return Verdict("doubtful" if is_doubtful else "neutral", headline, evidence, cautions)
