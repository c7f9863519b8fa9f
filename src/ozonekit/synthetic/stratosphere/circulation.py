"""Each day's weather, the flow of air between rings that it drives, and the transport by it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_banded
from scipy.linalg.lapack import dgtsv

from ozonekit.atmosphere.units import EARTH_RADIUS_M, GRAVITY
from ozonekit.synthetic.stratosphere.grid import (
    LAYERS,
    SCALE_HEIGHT_KM,
    RingGrid,
    bell,
    pressure_at,
    ramp,
    tropopause,
)

YEAR_DAYS = 365.2425
_DAY_SECONDS = 86400
EDDY_SHAPES = (10, 8)  # half-waves in height and in latitude


@dataclass(frozen=True)
class Weather:
    """One row a day, from 1 January. A longer run begins with a shorter one's weather."""

    season: np.ndarray  # 1 at the June solstice, -1 at the December one
    wave_driving: np.ndarray  # (day, south and north): planetary waves, about 1 in midwinter
    qbo_phase: np.ndarray  # radians
    qbo_strength: np.ndarray
    eddies: np.ndarray  # (day, *EDDY_SHAPES): overturning cells, with unit variance
    warmth: np.ndarray  # the same shapes, for temperature

    @classmethod
    def of(cls, days: int, seed: int) -> "Weather":
        streams = iter(np.random.default_rng(seed).spawn(8))

        def noise(memory: float, *shape: int) -> np.ndarray:
            return _red_noise(next(streams), memory, (days, *shape))

        year_angle = 2 * np.pi * np.arange(days) / YEAR_DAYS
        winter = (0.5 + 0.5 * np.outer(np.cos(year_angle - 0.4), [-1, 1])) ** 2
        # Log-normal, so that a quiet winter is now and then broken by a sudden warming.
        bursts = np.exp(0.4 * noise(8, 2) + 0.06 * noise(300, 2) - 0.08)
        qbo_rate = 2 * np.pi / (28 / 12 * YEAR_DAYS) * np.exp(0.25 * noise(250) - 0.03)
        return cls(
            season=-np.cos(year_angle + 0.17),
            wave_driving=0.2 + winter * [0.75, 0.95] * bursts,
            qbo_phase=next(streams).uniform(0, 2 * np.pi) + np.cumsum(qbo_rate),
            qbo_strength=np.exp(0.2 * noise(400)),
            eddies=noise(5, *EDDY_SHAPES),
            warmth=noise(8, *EDDY_SHAPES),
        )


def _red_noise(rng: np.random.Generator, memory: float, shape: tuple[int, ...]) -> np.ndarray:
    """Stationary first-order autoregression along the first axis, with unit variance."""
    kept = np.exp(-1 / memory)
    shocks = rng.standard_normal(shape).reshape(shape[0], -1)
    shocks[1:] *= np.sqrt(1 - kept**2)
    recurrence = np.repeat([[1.0], [-kept]], shape[0], axis=1)
    return solve_banded((1, 0), recurrence, shocks).reshape(shape)


@dataclass(frozen=True)
class Flow:
    """The kg of air that cross each inner face in one step. Mixing is an equal swap."""

    northward: np.ndarray
    upward: np.ndarray
    meridional_mixing: np.ndarray
    vertical_mixing: np.ndarray


def transport(ratios: np.ndarray, air: np.ndarray, flow: Flow) -> np.ndarray:
    """Implicit upwind advection and diffusion of mixing ratios (tracer, layer, latitude)."""
    # The air is carried through both sweeps, or a uniform tracer would not stay uniform.
    ratios, air = _sweep(ratios, air, flow.northward, flow.meridional_mixing)
    ratios, _ = _sweep(ratios.swapaxes(1, 2), air.T, flow.upward.T, flow.vertical_mixing.T)
    return ratios.swapaxes(1, 2)


def _sweep(
    ratios: np.ndarray, air: np.ndarray, flux: np.ndarray, mixing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One step along the last axis. Rows are laid end to end, with closed faces between them."""
    forward, backward = np.zeros((2, *air.shape))
    forward[:, :-1] = np.maximum(flux, 0) + mixing
    backward[:, :-1] = forward[:, :-1] - flux
    forward, backward = forward.ravel()[:-1], backward.ravel()[:-1]
    diagonal = air.flatten()
    diagonal[1:] += forward
    diagonal[:-1] += backward
    amounts = (ratios * air).reshape(len(ratios), -1)
    solved = dgtsv(-forward, diagonal, -backward, amounts.T, overwrite_d=True, overwrite_b=True)[3]
    moved_air = air.copy()
    moved_air[:, 1:] += flux
    moved_air[:, :-1] -= flux
    return solved.T.reshape(ratios.shape), moved_air


class Circulation:
    """A stream function on the rings' corners, so that no ring gains or loses air."""

    def __init__(self, rings: RingGrid, weather: Weather) -> None:
        self._weather = weather
        z, lat = rings.z_edges, rings.lat_edges
        sine = np.sin(np.radians(lat))
        density = pressure_at(z) * 100 / GRAVITY / (SCALE_HEIGHT_KM * 1000)
        closed = np.tanh(z / 3) * np.tanh((LAYERS - z) / 5)
        # Times `sine`, this lifts the air over the equator by 1 mm/s.
        self._lift = 2e-3 * np.pi * EARTH_RADIUS_M**2 * density * closed * _DAY_SECONDS
        self._lift = self._lift * (1 - sine**2)

        upwelling = 0.33 + 0.012 * np.abs(z - 20) + 0.0007 * np.maximum(z - 20, 0) ** 2
        hemispheres = np.stack([np.minimum(sine, 0), np.maximum(sine, 0)])[:, None]
        self._brewer_dobson = 1.7 * upwelling * hemispheres * self._lift
        self._hadley = 1.5 * bell(z, 6, 4) * sine * bell(lat, 0, 20) * self._lift
        self._summer_to_winter = -(0.5 * ramp(z, 45, 10) + 0.03) * self._lift
        qbo = 0.1 * bell(z, 27, 7) * sine * bell(lat, 0, 15) * self._lift
        self._qbo = np.stack([qbo * np.cos(z / 4), -qbo * np.sin(z / 4)])

        in_height, in_latitude = (np.arange(1, count + 1) for count in EDDY_SHAPES)
        self._eddy_heights = np.sin(np.pi * z / LAYERS * in_height) / np.sqrt(in_height)
        waves = np.cos(np.outer(in_latitude - 1, np.radians(lat + 90)))
        self._eddy_latitudes = 0.08 * waves / np.sqrt(in_latitude[:, None])

        # Diffusivities in m2/s. Waves break in the surf zones, and spare the tropical pipe.
        inner = lat[1:-1]
        face = rings.air[:, :1] / rings.area[0] * 2 * np.pi * np.cos(np.radians(inner))
        across = face * (_DAY_SECONDS / np.radians(np.diff(rings.lat)))
        aloft = ramp(rings.z, tropopause(inner), 2)
        self._mixing = across * (1e6 * (1 - aloft) + 6e4 + 4e5 * bell(rings.z, 14, 3))
        self._surf = np.stack([across * aloft * 1.2e6 * bell(inner, at, 18) for at in (-45, 48)])
        below = 1 - ramp(z[1:-1], tropopause(rings.lat) - 2.5, 1.1)
        vertical = 8 * below + 0.05 + 0.5 * ramp(z[1:-1], 50, 8)
        self._vertical_mixing = vertical * density[1:-1] * rings.area * _DAY_SECONDS / 1000

    def on(self, day: int) -> Flow:
        weather = self._weather
        south, north = weather.wave_driving[day]
        phase, strength = weather.qbo_phase[day], weather.qbo_strength[day]
        stream = (
            self._hadley
            + south * self._brewer_dobson[0]
            + north * self._brewer_dobson[1]
            + weather.season[day] * self._summer_to_winter
            + strength * np.cos(phase) * self._qbo[0]
            + strength * np.sin(phase) * self._qbo[1]
            + self._eddy_heights @ weather.eddies[day] @ self._eddy_latitudes * self._lift
        )
        return Flow(
            northward=stream[:-1, 1:-1] - stream[1:, 1:-1],
            upward=stream[1:-1, 1:] - stream[1:-1, :-1],
            meridional_mixing=self._mixing + south * self._surf[0] + north * self._surf[1],
            vertical_mixing=self._vertical_mixing,
        )
