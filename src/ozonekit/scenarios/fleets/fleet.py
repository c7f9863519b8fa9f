"""The model of a whole fleet: the sum of its species, as a surrogate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.errors import OzonekitError
from ozonekit.io.model_file import Arrays, ModelFile, write_model
from ozonekit.io.paths import PathLike
from ozonekit.scenarios import storage
from ozonekit.scenarios.fleets.inventory import Inventory
from ozonekit.scenarios.fleets.rise import LobePrior, RisePrior
from ozonekit.scenarios.fleets.species import Doubts, Species
from ozonekit.scenarios.runs import Period
from ozonekit.scenarios.steady import Steady
from ozonekit.surrogates.core import Settings, SurrogateCore, subject
from ozonekit.surrogates.methods.fit import SCENARIO, Fit
from ozonekit.surrogates.model import Surrogate
from ozonekit.surrogates.preparation.cell_matrix import on_grid_of
from ozonekit.surrogates.preparation.fitted_period import Record
from ozonekit.surrogates.uncertainty.error_model import LEVEL, Columns, ErrorModel

_FORMAT_2_PRIOR = RisePrior(
    chains=(1, 1, 1, 1, 1),
    lifetimes=(0.09, 0.18, 0.38, 0.8, 2),
    variances=(*4 * [1 / 0.03], 0.1),
    seasonal_lifetimes=(0.09, 0.38),
    seasonal_variances=(100, 100),
    harmonic_decay=0,
    lasting_share=0,
    start=1,
    noise_growth=1,
    most_times=1000,
)
_FORMAT_3_LOBES = LobePrior(least_size=2)  # none is so large
_FORMAT_3_DOUBTS, _FORMAT_4_DOUBTS = Doubts(absorbed=0, lingering=0), Doubts()


@dataclass(frozen=True, repr=False, eq=False)
class Fleet:
    """What the model of a fleet adds to a `Surrogate` or a `Steady` model, which it also is.

    `Family.fleet` gives one. Those of several species add, as in `nitrogen + water`.

    Attributes
    ----------
    outside : float
        The share of the inventory's amount beyond the runs' range; of several, the largest.
    """

    _core: SurrogateCore
    _species: tuple[Species, ...]

    @property
    def outside(self) -> float:
        return max(one.inventory.outside for one in self._species)

    def __add__(self, other: Any) -> "AnyFleet":
        if not isinstance(other, Fleet):
            return NotImplemented
        return fleet_of(*self._species, *other._species)

    def __radd__(self, other: Any) -> "AnyFleet":
        return fleet_of(*self._species) if other == 0 else NotImplemented  # as `sum` starts

    def summary(self) -> str:
        """Say what the fleet emits, what is assumed, and how much of it lies outside the runs.

        Returns
        -------
        str

        Examples
        --------
        >>> import numpy as np, xarray as xr, ozonekit as ok
        >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
        >>> family = ok.emulate_scenarios([run, 2 * run, 4 * run], {"amount": [1, 2, 4]})
        >>> family.fleet({"amount": [1, 2]}).summary().splitlines()[1]
        'The fleet emits 3 each year.'
        """
        fit = self._core.fit
        cautions = (f"Caution: {caution}" for caution in fit.cautions)
        return "\n".join([f"A fleet's change in {subject(self._core)}", *fit.notes, *cautions])

    def save(self, path: PathLike) -> None:
        """Write the model, with its runs and its binned inventory, as one file that `load` opens.

        Parameters
        ----------
        path : str or Path
            The file to write.

        Examples
        --------
        >>> import numpy as np, xarray as xr, ozonekit as ok
        >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
        >>> family = ok.emulate_scenarios([run, 2 * run, 4 * run], {"amount": [1, 2, 4]})
        >>> family.fleet({"amount": [1, 2]}).save("fleet.nc")
        >>> round(float(ok.load("fleet.nc").column()), 2)
        -3.0
        """
        arrays, species, groups = Arrays(), [], dict[str, Any]()
        for number, one in enumerate(self._species):
            stored = storage.store(one.family)
            inventory = arrays.pack(one.inventory, f"species{number}")
            priors = {
                "prior": arrays.pack(one.prior),
                "lobe_prior": arrays.pack(one.lobe_prior),
                "doubts": [*map(arrays.pack, one.doubts)],
            }
            species.append({"family": stored.metadata, "inventory": inventory, **priors})
            groups |= {f"species{number}_{name}": group for name, group in stored.groups.items()}
        groups["arrays"] = arrays.dataset
        write_model(ModelFile("fleet", {"species": species}, groups), path)


class FleetInTime(Fleet, Surrogate):
    """A fleet whose runs have times, or whose inventory has years."""


class SteadyFleet(Fleet, Steady):
    """A fleet with neither."""


AnyFleet = FleetInTime | SteadyFleet


@dataclass(frozen=True, kw_only=True)
class FleetErrors(ErrorModel):
    """Errors with the shape of one scenario's, and a size that follows the emissions."""

    half_widths: Callable[[np.ndarray, Columns], np.ndarray]

    def variance(
        self, years: np.ndarray, columns: Columns, least_lead: np.ndarray | float = 0.0
    ) -> np.ndarray:
        return (self.half_widths(years, columns) / (self.multiplier(LEVEL) or 1)) ** 2


def fleet_of(*species: Species) -> AnyFleet:
    first, record = species[0].steps[0].model, record_of(*species)
    for one in species[1:]:
        _check_alike(first, one.steps[0].model)
    notes, cautions = [], []
    for number, one in enumerate(species, 1):
        prefix = f"Species {number}: " * (len(species) > 1)
        notes += [prefix + note for note in (*one.notes(), *one.family.notes)]
        cautions += [prefix + caution for caution in (*one.cautions, *one.family.cautions)]
    sources = "sources and species" if len(species) > 1 else "sources"
    notes.append(f"The effects of the fleet's {sources} are assumed to add.")
    parts = tuple(part for one in species for part in one.parts(record))
    core = replace(
        first,
        settings=Settings(SCENARIO),
        layout=replace(first.layout, nonnegative=False),
        record=record,
        mean=np.zeros_like(first.mean),
        scale=1.0,
        fit=Fit(parts, tuple(cautions), tuple(notes)),
        calibrate=cache(partial(_errors, species, record)),
        scores=None,
    )
    is_steady = all(one.family.steady and one.inventory.years is None for one in species)
    return (SteadyFleet if is_steady else FleetInTime)(core, species)


def record_of(*species: Species) -> Record:
    """The runs' step, over their own period or else the inventory's years."""
    timed = next((one for one in species if not one.family.steady), species[0])
    models = [run.model for run in timed.steps]
    start, end = map(format_date, Period.of(models).dates[[0, -1]])
    record = replace(models[0].record, start=start, end=end)
    if not (yearly := [one for one in species if one.inventory.years is not None]):
        return record
    if timed.family.steady:
        record = replace(record, step=1.0, is_monthly=True)
    first = min(one.inventory.listed[0][0] for one in yearly)
    dates = record.dates(f"{first}", f"{max(one.last_year for one in yearly)}")
    return replace(
        record, start=format_date(dates[0]), end=format_date(dates[-1]), count=len(dates)
    )


def restore(stored: ModelFile) -> AnyFleet:
    arrays, species = Arrays(stored.groups["arrays"]), []
    for number, own in enumerate(stored.metadata["species"]):
        prefix = f"species{number}_"
        groups = {
            name.removeprefix(prefix): group
            for name, group in stored.groups.items()
            if name.startswith(prefix)
        }
        family = storage.restore(ModelFile("scenarios", own["family"], groups, stored.format))
        prior = arrays.unpack(RisePrior, own["prior"]) if stored.format > 2 else _FORMAT_2_PRIOR
        lobe_prior = arrays.unpack(LobePrior, own.get("lobe_prior"))
        earlier = _FORMAT_4_DOUBTS if lobe_prior else _FORMAT_3_DOUBTS
        doubts = arrays.unpack(tuple[Doubts, ...], own.get("doubts")) or (earlier, earlier)
        inventory = arrays.unpack(Inventory, own["inventory"])
        species.append(Species(family, inventory, prior, lobe_prior or _FORMAT_3_LOBES, doubts))
    return fleet_of(*species)


def _errors(species: tuple[Species, ...], record: Record) -> ErrorModel | None:
    if not all(one.errors for one in species):
        return None

    def half_widths(years: np.ndarray, columns: Columns) -> np.ndarray:
        # Species share their model and often their weather, so their errors may be in step.
        return np.asarray(sum(one.half_width(record, years, columns) for one in species))

    shape: dict[str, Any] = vars(species[0].errors) | {"trend": None}
    return FleetErrors(**shape, half_widths=half_widths)


def _check_alike(first: SurrogateCore, other: SurrogateCore) -> None:
    grid = first.layout.observed
    own = on_grid_of(first.layout, other.layout.observed.expand_dims("time"), "first species")[0]
    if other.layout.observed.dims != grid.dims or (own.values != grid.values).any():
        raise OzonekitError(
            "The species' runs differ in their missing cells, or in the order of their "
            "dimensions. Prepare them all alike."
        )
    if first.record.calendar != other.record.calendar:
        raise OzonekitError(
            f"The species' runs are on the calendars {first.record.calendar} and "
            f"{other.record.calendar}. Give all on one, for example with field.convert_calendar."
        )
