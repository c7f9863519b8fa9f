"""Average a fused map over each person's window, and write their table back."""

import logging
from pathlib import Path
from typing import Any

from ozonekit.exposure.cohort import cohort
from ozonekit.exposure.cohort_people import read_people
from ozonekit.io.outputs import check_suffix, protect_inputs
from ozonekit.io.tables.own_columns import ROW_SUFFIXES, write_rows

_log = logging.getLogger(__name__)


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
