"""A fitted family of runs: what users call for a scenario that was never simulated."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ozonekit.atmosphere.time.calendars import format_date
from ozonekit.display import Summarised
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.io.model_file import ModelFile, write_model
from ozonekit.io.paths import PathLike
from ozonekit.scenarios import storage
from ozonekit.scenarios.core import FamilyCore, describe_motion
from ozonekit.scenarios.fleets.fleet import AnyFleet, fleet_of, record_of
from ozonekit.scenarios.fleets.inventory import Inventory
from ozonekit.scenarios.fleets.species import Species
from ozonekit.scenarios.runs import Period
from ozonekit.scenarios.steady import Steady
from ozonekit.surrogates.core import subject
from ozonekit.surrogates.model import Surrogate


@dataclass(frozen=True, repr=False, eq=False)
class Family(Summarised):
    """One model across runs that differ in their parameters. `emulate_scenarios` fits one.

    Attributes
    ----------
    names : tuple of str
        The parameters, in the order that a design gives them.
    bounds : list of tuple of float
        The runs' range in each parameter, as `scipy.optimize` takes it.
    runs : pandas.DataFrame
        Each run's parameters.
    scores : pandas.DataFrame
        For each run that was left out, the RMSE of the field and of the column, that of linear
        interpolation, and their ratio.
    """

    _core: FamilyCore

    @property
    def names(self) -> tuple[str, ...]:
        return self._core.parameters.names

    @property
    def bounds(self) -> list[tuple[float, float]]:
        design = self._core.parameters.design
        return list(zip(design.low.tolist(), design.high.tolist(), strict=True))

    @property
    def runs(self) -> pd.DataFrame:
        return pd.DataFrame(self._core.parameters.design.points, columns=list(self.names))

    @property
    def scores(self) -> pd.DataFrame:
        return self._core.scores

    def at(
        self,
        design: ArrayLike | Mapping[str, float] | None = None,
        /,
        *,
        extrapolate: bool = False,
        **values: float,
    ) -> Surrogate | Steady:
        """Give the model of one scenario. At a run's own parameters, it is that run's surrogate.

        Parameters
        ----------
        design : array-like or mapping, optional
            A value for each parameter, in the order of `names` or by name.
        extrapolate : bool
            Accept a value outside the runs' range, whose answer is untested.
        **values : float
            The parameters by name, in place of `design`.

        Returns
        -------
        Surrogate or Steady
            A `Steady` model if the runs have no time axis.

        Examples
        --------
        >>> import numpy as np, xarray as xr, ozonekit as ok
        >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
        >>> family = ok.emulate_scenarios([run, 4 * run, 16 * run], {"amount": [1, 2, 4]})
        >>> family.at(amount=3).predict().values.round(2)
        array([-9., -9.])
        """
        if values and design is not None:
            raise OzonekitError("Give the parameters by name or as one design, not both.")
        point = self._core.points(values if design is None else design, extrapolate)
        if point.ndim > 1:
            raise OzonekitError("`at` takes one value of each parameter. Call it for each design.")
        model = self._core.at(point, extrapolate)
        return Steady(model) if self._core.steady else Surrogate(model)

    def column_and_gradient(
        self, design: ArrayLike | Mapping[str, ArrayLike], extrapolate: bool = False
    ) -> tuple[float | np.ndarray, np.ndarray]:
        """Give the global mean column, averaged over the runs' period, and its exact gradient.

        Parameters
        ----------
        design : array-like, mapping or pandas.DataFrame
            One design, in the order of `names` or by name, or a batch with a row for each.
        extrapolate : bool
            Accept values outside the runs' range, whose answers are untested.

        Returns
        -------
        column : float or numpy.ndarray
            In DU. A batch gives one for each design.
        gradient : numpy.ndarray
            In DU per unit of each parameter. A batch gives a row for each design.

        Examples
        --------
        >>> import numpy as np, xarray as xr, ozonekit as ok
        >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
        >>> family = ok.emulate_scenarios([run, 4 * run, 16 * run], {"amount": [1, 2, 4]})
        >>> column, gradient = family.column_and_gradient([3])
        >>> round(column, 2), gradient.round(2)
        (-9.0, array([-6.]))
        """
        points = self._core.points(design, extrapolate)
        values, gradients = self._core.column_and_gradient(np.atleast_2d(points))
        return (float(values[0]), gradients[0]) if points.ndim == 1 else (values, gradients)

    def fleet(
        self,
        inventory: Any,
        *,
        species: str | None = None,
        units: str | None = None,
        extrapolate: bool = False,
    ) -> AnyFleet:
        """Give the model of a whole fleet: the sum of the responses to an inventory's cells.

        Parameters
        ----------
        inventory : pandas.DataFrame, mapping, xarray.Dataset, or paths
            A column for each parameter, with each cell's `amount` a year, or OpenAirClim's files.
            With a column `year`, the rows of a year are the whole fleet until the next one listed.
        species : str, optional
            The column of amounts, such as "NOx". By default it is `amount`, or else `fuel`.
        units : str, optional
            The unit of the runs' amounts, such as "Tg", if the inventory states one and the runs
            did not.
        extrapolate : bool
            Extrapolate to cells beyond the runs' range, however many. By default they count at
            its edge, and may hold at most half of the amount.

        Returns
        -------
        Fleet
            It is also a `Surrogate`, or a `Steady` model if there are neither times nor years.

        Examples
        --------
        >>> import numpy as np, xarray as xr, ozonekit as ok
        >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
        >>> runs = {"altitude": [16, 18, 20], "amount": [8, 8, 8]}
        >>> family = ok.emulate_scenarios([run, 2 * run, 4 * run], runs)
        >>> family.fleet({"altitude": [16, 20], "amount": [4, 2]}).predict().values.round(2)
        array([-1.5, -1.5])
        """
        core = self._core
        cells = Inventory.of(inventory, core.parameters, species, units)
        cells = cells.within(core.parameters, extrapolate)
        core.points(cells.points, extrapolate=True)
        emitted = Species(core, cells.binned(core.parameters))
        for caution in emitted.cautions:
            warnings.warn(caution, OzonekitWarning, stacklevel=2)
        return fleet_of(emitted)

    def fleet_column_and_gradient(
        self,
        inventory: Any,
        *,
        species: str | None = None,
        units: str | None = None,
        extrapolate: bool = False,
        times: Any = None,
    ) -> tuple[float, np.ndarray]:
        """Give a fleet's mean global column, and its exact gradient for every cell.

        Parameters
        ----------
        inventory, species, units
            As for `fleet`.
        extrapolate : bool
            Accept cells, or a total, outside the runs' range, whose answers are untested.
        times : dates, text or slice, optional
            Those to average over. By default, the runs' period; or with years, the fleet's.

        Returns
        -------
        column : float
            In DU.
        gradient : numpy.ndarray
            A row for each row of the inventory, and a column for each of `names`, in DU per unit
            of the runs' parameters.

        Examples
        --------
        >>> import numpy as np, xarray as xr, ozonekit as ok
        >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
        >>> runs = {"altitude": [16, 18, 20], "amount": [8, 8, 8]}
        >>> family = ok.emulate_scenarios([run, 2 * run, 4 * run], runs)
        >>> cells = {"altitude": [16, 20], "amount": [4, 2]}
        >>> column, gradient = family.fleet_column_and_gradient(cells)
        >>> round(column, 2), gradient[:, 1].round(3)
        (-1.5, array([-0.125, -0.5  ]))
        """
        core = self._core
        emitted = Species(core, Inventory.of(inventory, core.parameters, species, units))
        core.points(emitted.inventory.points, extrapolate)
        if times is None and emitted.inventory.years is None:
            return emitted.column_and_gradient(None)
        dates = record_of(emitted).times(slice(None) if times is None else times)
        return emitted.column_and_gradient(dates)

    def summary(self) -> str:
        """Say what the runs cover, how their patterns move, and how well left-out runs are met.

        Returns
        -------
        str

        Examples
        --------
        >>> import numpy as np, xarray as xr, ozonekit as ok
        >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
        >>> family = ok.emulate_scenarios([run, 4 * run, 16 * run], {"amount": [1, 2, 4]})
        >>> family.summary().splitlines()[1]
        '3 steady runs: amount from 1 to 4'
        """
        core = self._core
        models = [run.model for run in core.blender.runs]
        ranges = zip(self.names, self.bounds, strict=True)
        units = {"amount": f" {core.parameters.amount_units}".rstrip()}
        lines = [
            f"Scenarios of {subject(models[0])}",
            f"{len(models)} {'steady ' * core.steady}runs: "
            + ", ".join(
                f"{name} from {low:g} to {high:g}{units.get(name, '')}"
                for name, (low, high) in ranges
            ),
        ]
        if not core.steady:
            first, last = map(format_date, Period.of(models).dates[[0, -1]])
            method = models[0].settings.method
            lines.append(f"Each fitted by {method}; they share {first} to {last}")
        lines += describe_motion(core)
        if core.blender.shared_weather < 0.5:
            lines.append(
                "Each run has its own weather, so a new scenario's is left to the interval."
            )
        return "\n".join([*lines, *core.notes, *(f"Caution: {text}" for text in core.cautions)])

    def save(self, path: PathLike) -> None:
        """Write the family as one NetCDF file, which `load` opens.

        Parameters
        ----------
        path : str or Path
            The file to write.

        Examples
        --------
        >>> import numpy as np, xarray as xr, ozonekit as ok
        >>> run = xr.DataArray(-np.ones(2), {"lat": [-45, 45]}, attrs={"units": "DU"})
        >>> family = ok.emulate_scenarios([run, 4 * run, 16 * run], {"amount": [1, 2, 4]})
        >>> family.save("family.nc")
        >>> ok.load("family.nc").bounds
        [(1.0, 4.0)]
        """
        write_model(storage.store(self._core), path)

    def _table(self) -> pd.DataFrame:
        return self.scores


def restore(stored: ModelFile) -> Family:
    return Family(storage.restore(stored))
