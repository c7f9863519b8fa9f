"""The page of `ozonekit sweep`."""

import pandas as pd

from ozonekit import plot
from ozonekit.checks import counted
from ozonekit.plot.wording import Scale, listed
from ozonekit.report.page import Picture, Report, Section, Table, on_white, score_table
from ozonekit.report.verdicts.sweep import field_units, verdict_on
from ozonekit.surrogates.assessment.sweep import best_settings
from ozonekit.surrogates.methods.baselines import BASELINES
from ozonekit.surrogates.scores import HELD_OUT

_AXES = {"rank": "rank", "window": "the length of the fit", "horizon": "the length of the forecast"}
_READING = (
    "Each line is a median over the other settings, and its band is their range. The dashed line "
    "is the best baseline."
)


@on_white
def page_on(table: pd.DataFrame) -> Report:
    found, best = verdict_on(table), best_settings(table)
    units = field_units(table)
    fits = table[~table["method"].isin(list(BASELINES))]
    forecast = fits[fits["period"] == HELD_OUT]
    sections = [
        Section(
            f"Error in the {quantity}",
            "",
            [
                Picture(
                    f"{quantity.title()} error against {name}",
                    plot.sweep(table, by, quantity),
                    _READING,
                )
                for by, name in _AXES.items()
            ],
        )
        for quantity in ("field", "column")
        if (forecast["quantity"] == quantity).any()
    ]
    scale = Scale.of(best["rmse"].min(), units)
    names = "method rmse rank window r2 change_from_mean"
    scores = score_table(best, names, scale, window="Years fitted")
    refused = table.groupby(["method", "note"]).size().rename("Fits").reset_index()
    tables = [
        Table("Each method's best forecast of the field", scores),
        Table("Refused fits", refused.rename(columns={"method": "Method", "note": "Why"}), 2, True),
    ]
    sizes = [counted(fits[name].nunique(), name) for name in ("method", "rank", "window")]
    return Report(
        "sweep",
        "Sweep of methods, ranks and windows",
        f"The sweep tried {listed(sizes)}. A window is a period of fitting. All windows end "
        "together, so every fit forecasts the same times.",
        found,
        [
            *sections,
            Section("Best settings", "The scores are for the longest forecast.", tables=tables),
        ],
    )
