"""Ozone chemistry, and the runs with and without aircraft, stepped through the same weather."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import xarray as xr

from ozonekit.errors import OzonekitError
from ozonekit.synthetic.stratosphere.circulation import (
    EDDY_SHAPES,
    Circulation,
    Weather,
    transport,
)
from ozonekit.synthetic.stratosphere.emissions import FIRST_DAY, Amount, Emissions
from ozonekit.synthetic.stratosphere.grid import (
    LAYERS,
    OZONE_PER_AIR,
    RingGrid,
    bell,
    ramp,
    tropopause,
)

_TILT = np.radians(23.44)
_BACKGROUND_NITROGEN = 15e-9
_KEPT_LAYERS = 51


class Chemistry:
    """Rates are per day, and amounts are mole fractions."""

    def __init__(self, rings: RingGrid, weather: Weather) -> None:
        self._weather = weather
        z, lat = rings.z, rings.lat
        self._sunlight = _sunlight(np.radians(lat), weather.season[:, None])
        below = 1 - ramp(z, tropopause(lat) - 1, 1)

        # Ozone lives for a year at 15 km, a month at 30 km and hours at 45 km.
        self._loss = 1 / 300 + np.exp((z - 30) / 3.6) / 20
        balance = 10e-6 * np.where(z < 31, bell(z, 31, 6.8), 0.1 + 0.9 * bell(z, 31, 10.5))
        self._production = self._loss * balance * (0.3 + 0.7 * np.cos(np.radians(lat)) ** 2)
        self._surface_loss = below / 30
        self._surface_production = self._surface_loss * (25e-9 + 2.5e-9 * z)
        self.initial_ozone = self._production / self._loss * (1 - below) + 30e-9

        self._nitrogen_share = 0.85 * bell(z, 33, 7.5)  # of all ozone loss
        self._smog = 2.4e-9 * (1 - ramp(z, 21, 3))
        self._nitrogen_kept = np.exp(-below / 12 - ramp(z, 42, 5) / 60)

        in_height, in_latitude = (np.arange(count) for count in EDDY_SHAPES)
        self._warm_heights = np.cos(np.pi * z / LAYERS * in_height) / (1 + in_height)
        waves = np.cos(np.outer(in_latitude, np.radians(lat + 90)))
        self._warm_latitudes = 0.04 * waves / (1 + in_latitude[:, None])

    def react(self, tracers: np.ndarray, day: int) -> None:
        """Advance baseline ozone, perturbed ozone and the added nitrogen by a day, in place."""
        sunlight = self._sunlight[day]
        warmth = self._warm_heights @ self._weather.warmth[day] @ self._warm_latitudes
        catalytic = self._loss * sunlight * np.exp(warmth)
        production = self._production * sunlight + self._surface_production
        loss = catalytic + self._surface_loss

        nitrogen = tracers[2]
        extra_loss = catalytic * self._nitrogen_share * nitrogen / _BACKGROUND_NITROGEN
        # Smog chemistry makes ozone low down, and saturates as nitrogen builds up.
        extra_production = self._smog * sunlight * nitrogen / (nitrogen + 3e-9)
        tracers[0] = (tracers[0] + production) / (1 + loss)
        tracers[1] = (tracers[1] + production + extra_production) / (1 + loss + extra_loss)
        nitrogen *= self._nitrogen_kept


def _sunlight(lat: np.ndarray, season: np.ndarray) -> np.ndarray:
    """Daily mean insolation, as a share of the equator's at an equinox."""
    declination = np.arcsin(np.sin(_TILT) * season)
    sunset = np.arccos(np.clip(-np.tan(lat) * np.tan(declination), -1, 1))
    overhead = np.sin(lat) * np.sin(declination)
    return sunset * overhead + np.cos(lat) * np.cos(declination) * np.sin(sunset)


def simulate(rings: RingGrid, emissions: Emissions, days: int, seed: int) -> Iterator[np.ndarray]:
    """Each day's kg of ozone (baseline and perturbed, layer, latitude), from a 1 January."""
    if days < 1 or seed < 0:
        raise OzonekitError(f"Cannot run {days} days with seed {seed}. Give positive numbers.")
    weather = Weather.of(days, seed)
    circulation, chemistry = Circulation(rings, weather), Chemistry(rings, weather)
    ozone_mass = rings.air * OZONE_PER_AIR
    tracers = np.stack([chemistry.initial_ozone, chemistry.initial_ozone, np.zeros_like(rings.air)])
    for day, emitted in enumerate(emissions.daily_nitrogen(rings, days)):
        tracers[2] += emitted
        tracers = transport(tracers, rings.air, circulation.on(day))
        chemistry.react(tracers, day)
        yield tracers[:2] * ozone_mass


def stratosphere_response(
    days: int = 1826,
    seed: int = 0,
    altitude: float = 20.4,
    latitude: float = 45.0,
    amount: Amount = 8.0,
    latitudes: int = 46,
    spin_up_days: int = 1826,
    inventory: pd.DataFrame | None = None,
) -> xr.DataArray:
    """Simulate the synthetic stratosphere's response to aircraft, in memory.

    Parameters
    ----------
    days : int
        The number of days returned.
    seed : int
        Sets the weather.
    altitude, latitude : float
        Where the aircraft fly, in km and degrees north.
    amount : float, or mapping from year to float
        The fuel that they burn, in Tg a year. A year's amount holds until the next year listed,
        and nothing flies before the first.
    latitudes : int
        The number of rows.
    spin_up_days : int
        The days flown before the first one returned, from 2014-01-01.
    inventory : pandas.DataFrame, optional
        Many sources in place of that one: `altitude`, `latitude`, `amount` and, optionally, `year`.

    Returns
    -------
    xarray.DataArray
        Perturbed minus baseline ozone, in kg per ring (time, lev, lat), as `zonal_mass` gives it.

    Examples
    --------
    >>> stratosphere_response(10, latitudes=5, spin_up_days=0).shape
    (10, 51, 5)
    """
    if days < 1 or spin_up_days < 0:
        raise OzonekitError(
            f"days is {days} and spin_up_days {spin_up_days}. Give at least 1 and at least 0."
        )
    rings = RingGrid.of(latitudes)
    emissions = Emissions.of(altitude, latitude, amount, inventory)
    runs = simulate(rings, emissions, spin_up_days + days, seed)
    response = np.empty((days, _KEPT_LAYERS, latitudes))
    for day, (baseline, perturbed) in enumerate(islice(runs, spin_up_days, None)):
        response[day] = (perturbed - baseline)[:_KEPT_LAYERS]
    return xr.DataArray(
        response,
        dims=("time", "lev", "lat"),
        coords={
            "time": pd.date_range(FIRST_DAY + pd.Timedelta(days=spin_up_days), periods=days),
            "lev": ("lev", rings.z[:_KEPT_LAYERS, 0], {"units": "km", "positive": "up"}),
            "lat": ("lat", rings.lat, {"units": "degrees_north"}),
        },
        name="ozone_mass",
        attrs={"units": "kg", "long_name": "Synthetic ozone response"},
    )
