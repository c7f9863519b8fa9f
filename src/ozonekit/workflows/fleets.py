"""The fleet that `ozonekit predict` is asked for: an inventory's files, and a family a species."""

import logging
from collections.abc import Sequence
from functools import reduce
from operator import add
from pathlib import Path

from ozonekit.errors import OzonekitError
from ozonekit.io.inventories import inventory_files
from ozonekit.io.model_file import model_path
from ozonekit.io.outputs import check_suffix, protect_inputs
from ozonekit.io.paths import Paths
from ozonekit.scenarios.family import Family
from ozonekit.scenarios.fleets.fleet import AnyFleet
from ozonekit.workflows.loading import load

_log = logging.getLogger(__name__)


def open_fleet(
    fitted: object,
    model: Path,
    output: Path,
    report: Path | None,
    extrapolate: bool,
    fleet: Paths,
    species: Sequence[str] = (),
    units: str | None = None,
) -> AnyFleet:
    """Each of `species` is a column for the family `fitted`, or `COLUMN=MODEL` for another."""
    files, pairs = inventory_files(fleet), [word.partition("=")[::2] for word in species]
    if sum(not path for _, path in pairs) > 1:
        raise OzonekitError(
            f"{model} has the runs of one species. Name each other one with its own family, as "
            "in species=['NOx', 'H2O=water/model.nc']."
        )
    if all(path for _, path in pairs):
        pairs.insert(0, ("", ""))
    paths = [model_path(path) if path else model for _, path in pairs]
    outputs = [output]
    if report:
        check_suffix(report, (".html", ".htm"))
        outputs.append(report.expanduser())
    protect_inputs(outputs, [*files, *paths])
    fleets = []
    for (column, _), path in zip(pairs, paths, strict=True):
        family = fitted if path == model else load(path)
        if not isinstance(family, Family):
            raise OzonekitError(f"{path} is no family of scenarios, which fleet= needs. Fit one.")
        fleets.append(family.fleet(files, species=column, units=units, extrapolate=extrapolate))
    whole: AnyFleet = reduce(add, fleets)
    _log.info("%s", "\n".join(whole._core.fit.notes))
    return whole
