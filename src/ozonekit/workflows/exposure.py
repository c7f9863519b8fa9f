"""From a fused map to the exposure of regions, the burden of deaths, or a cohort's exposure."""

import logging
from pathlib import Path
from typing import Any

from ozonekit.exposure.cohorts.cohort import cohort
from ozonekit.exposure.cohorts.people import read_people
from ozonekit.exposure.exposure import Exposure, exposure
from ozonekit.exposure.health.burden import Burden, burden
from ozonekit.extras import require_extra
from ozonekit.io.outputs import check_suffix, protect_inputs
from ozonekit.io.paths import PathLike
from ozonekit.io.tables.own_columns import ROW_SUFFIXES, write_rows
from ozonekit.workflows.outputs.results_folder import ResultsFolder

_log = logging.getLogger(__name__)


def run_exposure(
    source: PathLike,
    folder: ResultsFolder,
    keep_draws: bool = False,
    geopackage: bool = False,
    **options: Any,
) -> Exposure:
    """`source` and `options` are as for `exposure`."""
    if geopackage:
        require_extra("gis", "Writing a GeoPackage")
    result = exposure(source, **options)
    with folder.writing(result.record["inputs"]) as scratch:
        result.save(scratch, keep_draws, geopackage)
        folder.report_on("exposure", result, scratch)
    return result


def run_burden(
    source: PathLike, folder: ResultsFolder, geopackage: bool = False, **options: Any
) -> Burden:
    """`source` and `options` are as for `burden`, but the regions are by default the countries."""
    if geopackage:
        require_extra("gis", "Writing a GeoPackage")
    result = burden(source, options.pop("regions", "countries"), **options)
    with folder.writing(result.record["inputs"]) as scratch:
        result.save(scratch, geopackage)
        folder.report_on("burden", result, scratch)
    return result


def run_cohort(source: Path, people: Path, output: Path, **options: Any) -> str:
    """Say how many people have a mean. `options` are as for `cohort`."""
    people, output = people.expanduser(), output.expanduser()
    check_suffix(output, ROW_SUFFIXES)
    protect_inputs([output], [people])
    is_typed = output.suffix.lower() == ".parquet"  # in CSV, even places stay as they were written
    result = cohort(source, people if is_typed else read_people(people), **options)
    record = result.attrs
    write_rows(result, output, [people, *record["inputs"]])
    _log.info(
        "Wrote each person's mean of the %s (%s) to %s\nPeople by outcome: %s.",
        record["quantity"],
        record["units"] or "units not stated",
        output,
        ", ".join(f"{name} {count:,}" for name, count in record["outcomes"].items()),
    )
    outcomes = record["outcomes"]
    known = outcomes.get("whole", 0) + outcomes.get("nearly whole", 0)
    return f"{known:,} of {sum(outcomes.values()):,} people have a mean."
