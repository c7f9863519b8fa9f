"""Emission inventories, as tables or as OpenAirClim's files. See docs/guides/fleets.md."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.errors import OzonekitError
from ozonekit.io.netcdf import open_dataset
from ozonekit.io.paths import NETCDF_SUFFIXES, find_files, refusing
from ozonekit.io.tables.cells import numbers_of
from ozonekit.io.tables.headings import bracketed
from ozonekit.io.tables.reading import layout_of, read_table
from ozonekit.io.tables.sources import sources_in

_YEAR = "Inventory_Year"
_KILOGRAMS = {"g": 1e-3, "kg": 1, "t": 1e3, "Mg": 1e3, "kt": 1e6, "Gg": 1e6, "Mt": 1e9, "Tg": 1e9}
_YEARLY_MASS = re.compile(r"(\w+)(?:(?: */ *| per | a )(?:a|yr?|year)| (?:a|yr?|year)\^?-1)?")


@dataclass(frozen=True)
class InventoryTable:
    """A row for each cell, with the unit of each column that states one."""

    rows: pd.DataFrame
    units: Mapping[str, str]
    year: int | None = None  # that a whole file describes

    def numbers(self, column: str) -> np.ndarray:
        values = np.asarray(self.rows[column].values)
        if values.dtype.kind not in "fiu":
            values = numbers_of(self.rows, column)
        if values.ndim > 1:
            raise OzonekitError(f"The inventory has two columns named {column!r}. Rename one.")
        if not (known := np.isfinite(values)).all():
            raise OzonekitError(
                f"The inventory's {column!r} is {values[~known][0]} in row {known.argmin() + 1}. "
                "Give it a number, or drop the row."
            )
        return values.astype(float, copy=False)

    def unit(self, column: str) -> str:
        return self.units.get(column) or bracketed(column)


def kilograms(units: str, owner: str) -> float:
    """The size of a unit of mass, or of mass a year."""
    match = _YEARLY_MASS.fullmatch(str(units).strip())
    if not match or match[1] not in _KILOGRAMS:
        raise OzonekitError(
            f"{owner} is in the units {units!r}. Give a year's mass, in {', '.join(_KILOGRAMS)}."
        )
    return _KILOGRAMS[match[1]]


def inventory_files(given: Any) -> list[Path]:
    return find_files(given, (*NETCDF_SUFFIXES, ".csv", ".parquet"))


def read_inventory(given: Any) -> InventoryTable:
    """From a table, a Dataset or files. Several files are the years that they name."""
    if isinstance(given, pd.DataFrame):
        return InventoryTable(given.reset_index() if any(given.index.names) else given, {})
    if isinstance(given, xr.DataArray):
        given = given.to_dataset(name=given.name or "amount")
    if isinstance(given, xr.Dataset):
        return _from_dataset(given)
    entries = given if isinstance(given, list | tuple) else [given]
    if entries and all(isinstance(entry, str | PathLike) for entry in entries):
        files = inventory_files(entries)
        tables = list(map(_from_file, files))
        return tables[0] if len(tables) == 1 else _by_year(tables, files)
    with refusing(
        (TypeError, ValueError), "The inventory is no table", "Give a row for each cell."
    ):
        is_one_row = isinstance(given, Mapping) and not any(map(np.ndim, given.values()))
        return InventoryTable(pd.DataFrame([given] if is_one_row else given), {})


def _from_file(file: Path) -> InventoryTable:
    if file.suffix.lower() not in NETCDF_SUFFIXES:
        return InventoryTable(read_table(file), layout_of(sources_in(file)[0]).units)
    with refusing((OSError, RuntimeError), f"{file} cannot be read"), open_dataset(file) as opened:
        return _from_dataset(opened)


def _from_dataset(dataset: xr.Dataset) -> InventoryTable:
    units = {str(name): str(one.attrs.get("units", "")) for name, one in dataset.variables.items()}
    if len({frozenset(one.dims) for one in dataset.values() if one.ndim}) != 1:
        raise OzonekitError(
            "An inventory's variables must share their dimensions, but there are "
            f"{ {name: one.dims for name, one in dataset.items()} }. Keep those of the emissions."
        )
    return InventoryTable(dataset.to_dataframe().reset_index(), units, dataset.attrs.get(_YEAR))


def _by_year(tables: list[InventoryTable], files: list[Path]) -> InventoryTable:
    first = tables[0]
    for table, file in zip(tables, files, strict=True):
        if table.year is None:
            raise OzonekitError(
                f"Several inventories must each have the attribute {_YEAR}, and {file} has none. "
                "Give one table with a column 'year'."
            )
        if any(first.units.get(name, unit) != unit for name, unit in table.units.items()):
            raise OzonekitError(f"{file} and {files[0]} differ in their units. Convert one.")
    rows = pd.concat([table.rows.assign(year=table.year) for table in tables], ignore_index=True)
    return InventoryTable(rows, first.units)
