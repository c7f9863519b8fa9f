"""An inventory in the terms of a family's runs: their names, their units and their range."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ozonekit.atmosphere.space.levels import standard_height
from ozonekit.atmosphere.units import hectopascals, metres
from ozonekit.errors import OzonekitError
from ozonekit.io.inventories import InventoryTable, kilograms, read_inventory
from ozonekit.io.tables.headings import key_of
from ozonekit.scenarios.parameters import Parameters

_SPELLINGS = {
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon"),
    "altitude": ("altitude", "alt", "height"),
    "pressure": ("pressure", "plev"),
}
_POSSIBLE = {"latitude": (-90, 90), "pressure": (1e-9, np.inf)}
_MOST_KM, _MOST_HPA = 100, 1100  # runs beyond these are in other units
_PLAUSIBLE = 1e-6, 100  # of the largest run's amount: a total beyond is in other units
_MOST_CONVERTED = 1000  # times it: a total beyond is of another species
_ONLY_KG = 1e9  # a run of so many tonnes a year would emit more than all aviation
_YEARS = 1800, 3000
_MOST_STEPS, _MOST_BINS = 1024, 4096  # along a parameter, and in a year


@dataclass(frozen=True)
class Inventory:
    """Cells by the family's parameters. A year's cells fly until the next year listed."""

    cells: np.ndarray
    amount: int  # its place among the parameters
    years: np.ndarray | None = None  # of each cell
    outside: float = 0.0  # the share of the amount beyond the runs' range
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, given: Any, parameters: Parameters, species: str | None, units: str | None
    ) -> "Inventory":
        if (amount := parameters.amount) is None:
            raise OzonekitError(
                "A fleet needs runs that are responses (a run minus its baseline), with a "
                "parameter 'amount' for what each emits. Fit the family with one: it may be the "
                "same in every run."
            )
        table = read_inventory(given)
        if not len(table.rows):
            raise OzonekitError("The inventory has no rows. Give a row for each cell.")
        headings = {key_of(name): name for name in table.rows.columns.tolist() if type(name) is str}
        cells, notes = np.empty((len(table.rows), len(parameters.names)), order="F"), []
        for number, name in enumerate(parameters.names):
            if number != amount:
                high = float(parameters.design.high[number])
                cells[:, number], note = _places(table, headings, name, high)
                notes += note
        wanted = [species] if species else ["amount", "fuel"]
        heading = _heading(headings, wanted, "Name the column of amounts with species=.")
        cells[:, amount] = _amounts(table, heading)
        inventory = cls(cells, amount, _years(table, headings), notes=tuple(notes))
        return inventory._in_the_runs_unit(heading, table.unit(heading), units, parameters)

    @property
    def amounts(self) -> np.ndarray:
        return self.cells[:, self.amount]

    @cached_property
    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """The years listed, and each cell's place among them."""
        if self.years is None:
            return np.zeros(1, int), np.zeros(len(self.cells), int)
        return np.unique(self.years, return_inverse=True)

    @cached_property
    def totals(self) -> np.ndarray:
        return np.bincount(self.listed[1], self.amounts)

    @cached_property
    def points(self) -> np.ndarray:
        """The cells with their year's total for an amount, since that sets any curvature."""
        points = self.cells.copy(order="K")
        points[:, self.amount] = self.totals[self.listed[1]]
        return points

    def by_year(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The sums of a value for each cell, as listed years by `groups`."""
        sums = np.zeros((len(self.totals), groups.max() + 1))
        np.add.at(sums, (self.listed[1], groups), values)
        return sums

    def within(self, parameters: Parameters, extrapolate: bool) -> "Inventory":
        """With cells beyond the runs' range moved to its edge, unless `extrapolate`."""
        design = parameters.design
        held = self.cells.clip(design.low, design.high)
        held[:, self.amount] = self.amounts
        beyond = np.abs(held - self.cells) > 1e-6 * (design.high - design.low)
        whole = self.amounts.sum() or 1
        share = float(self.amounts @ beyond.any(axis=1) / whole)
        if not share:
            return self
        worst = int(np.argmax(self.amounts @ beyond))
        values = self.cells[self.amounts > 0, worst]
        found = (
            f"{100 * share:.3g} % of the inventory's amount lies outside the runs: its "
            f"{parameters.names[worst]} is {values.min():g} to {values.max():g}, and theirs is "
            f"{design.low[worst]:g} to {design.high[worst]:g}."
        )
        if share > 0.5 and not extrapolate:
            raise OzonekitError(
                f"{found} Check its units, add runs there, or accept an untested answer with "
                "extrapolate=True."
            )
        fate = "extrapolated, which is untested" if extrapolate else "counted at their edge"
        cautions = (*self.cautions, f"{found} That part is {fate}.")
        cells = self.cells if extrapolate else held
        return replace(self, cells=cells, outside=share, cautions=cautions)

    def binned(self, parameters: Parameters) -> "Inventory":
        """With the cells of each year and small bin as one, at their centre of mass."""
        weights = self.amounts + 1e-12 * (self.amounts.max() or 1)  # an empty year stays listed
        places = np.log(self.cells, out=self.cells.copy(), where=parameters.logged)
        spans = np.ptp(places, axis=0) + 1e-300
        shares = np.delete((places - places.min(axis=0)) / spans, self.amount, axis=1)
        steps = _MOST_STEPS
        while True:
            bins = self.listed[1]
            for share in shares.T:
                keys = bins * (steps + 1) + np.rint(share * steps).astype(int)
                bins = np.unique(keys, return_inverse=True)[1]
            if bins.max() < _MOST_BINS * len(self.totals):
                break
            steps //= 2
        sums = [np.bincount(bins, weights * place) for place in places.T]
        cells = np.column_stack(sums) / np.bincount(bins, weights)[:, None]
        np.exp(cells, out=cells, where=parameters.logged)
        cells[:, self.amount] = np.bincount(bins, self.amounts)
        years = np.zeros(len(cells), int)
        years[bins] = 0 if self.years is None else self.years
        return replace(self, cells=cells, years=None if self.years is None else years)

    def _in_the_runs_unit(
        self, heading: str, own: str, units: str | None, parameters: Parameters
    ) -> "Inventory":
        """A column that states no unit is in the runs'. One that does is converted to theirs."""
        largest, total = parameters.design.high[self.amount], self.totals.max()
        column, stated = f"The inventory's {heading!r}", parameters.amount_units
        if units and stated and kilograms(units, "units=") != kilograms(stated, "The amount"):
            raise OzonekitError(
                f"The runs' amounts are in {stated}, not {units}. Leave out units=."
            )
        if not own:
            if units and not stated:
                raise OzonekitError(
                    f"{column} states no unit, so it cannot be converted to {units}. Give it in "
                    "the runs' unit, and leave out units=."
                )
            if total and not _PLAUSIBLE[0] < total / largest <= _PLAUSIBLE[1]:
                raise OzonekitError(
                    f"{column} adds up to {total:.3g}, and the largest run's amount is "
                    f"{largest:.3g}, so their units seem to differ. Give it in the runs' unit, "
                    f"or state its own, as in '{heading} (kg)'."
                )
            return self
        size, units = kilograms(own, column), stated or units
        # Runs in tonnes would be impossible, and against runs in grams the total would be.
        if not units and size == 1 and _ONLY_KG <= largest < 1e3 * total / _PLAUSIBLE[1]:
            units = own
        if not units:
            raise OzonekitError(
                f"{column} is in {own}, but the runs' amounts, up to {largest:g}, state no unit. "
                "Name the runs' unit, as in units='Tg', or fit them with a parameter 'amount (Tg)'."
            )
        cells = self.cells.copy(order="K")
        cells[:, self.amount] *= (factor := size / kilograms(units, "units="))
        if total * factor > _MOST_CONVERTED * largest:
            raise OzonekitError(
                f"{column} adds up to {total * factor:.3g} {units}, and the largest run's amount "
                f"is {largest:.3g}. Check units= and species=."
            )
        note = f"The amount is the inventory's {heading}, in {units}."
        return replace(self, cells=cells, notes=(*self.notes, note))


def kind_of(name: str) -> str | None:
    """'latitude' for such names as `lat` and `emi_lat`, and so on."""
    key = key_of(name).removeprefix("emission").removeprefix("emi").removeprefix("source")
    return next((kind for kind, spellings in _SPELLINGS.items() if key in spellings), None)


def _heading(headings: dict[str, str], wanted: list[str], remedy: str) -> str:
    for name in wanted:
        if key_of(name) in headings:
            return headings[key_of(name)]
    found = ", ".join(headings.values()) or "no named ones"
    raise OzonekitError(f"The inventory has no column {wanted[0]!r}: it has {found}. {remedy}")


def _places(
    table: InventoryTable, headings: dict[str, str], name: str, highest: float
) -> tuple[np.ndarray, list[str]]:
    """The column for the parameter `name`, in the runs' unit, and a note on any conversion."""
    kind = kind_of(name)
    in_km = kind == "altitude" and highest <= _MOST_KM
    wanted = [name, *_SPELLINGS.get(kind or "", ()), *_SPELLINGS["pressure"] * in_km]
    heading = _heading(headings, wanted, "Give a column for each of the runs' parameters.")
    values, unit, own_kind = table.numbers(heading), table.unit(heading), kind_of(heading)
    low, high = _POSSIBLE.get(own_kind or "", (-np.inf, np.inf))
    if values.min() < low or values.max() > high:
        wrong = values[(values < low) | (values > high)][0]
        raise OzonekitError(f"The inventory's {heading!r} is {wrong:g}, which no {own_kind} is.")
    if unit and (own_kind == "pressure" or in_km):
        size = hectopascals(unit) if own_kind == "pressure" else (metres(unit) or 0) / 1000
        if not size:
            raise OzonekitError(
                f"The inventory's {heading!r} is in {unit!r}. Give a pressure in hPa or Pa, or "
                "an altitude in km or m."
            )
        values = values * size * (100 if kind == "pressure" and highest > _MOST_HPA else 1)
    if in_km and own_kind == "pressure":
        return standard_height(values), [f"{name} is that of {heading} in the standard atmosphere."]
    return values, []


def _amounts(table: InventoryTable, heading: str) -> np.ndarray:
    amounts = table.numbers(heading)
    if amounts.min() < 0:
        raise OzonekitError(
            f"The inventory's {heading!r} is negative: {amounts.min():g} in row "
            f"{amounts.argmin() + 1}. Give what is emitted, from zero up; to compare two fleets, "
            "subtract their answers."
        )
    return amounts


def _years(table: InventoryTable, headings: dict[str, str]) -> np.ndarray | None:
    if "year" not in headings:
        return None
    years = table.numbers(headings["year"])
    if (wrong := (years % 1 != 0) | (years < _YEARS[0]) | (years > _YEARS[1])).any():
        raise OzonekitError(
            f"The inventory's year is {years[wrong][0]:g} in row {wrong.argmax() + 1}. Give whole "
            "calendar years, such as 2035."
        )
    return years.astype(int)
