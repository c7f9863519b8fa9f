"""The model's zonal rings of air, in one-km layers, and the hybrid-level boxes of its files."""

from dataclasses import dataclass

import numpy as np

from ozonekit.atmosphere.units import (
    AIR_KG_PER_MOL,
    EARTH_RADIUS_M,
    GAS_CONSTANT,
    GRAVITY,
    OZONE_KG_PER_MOL,
)
from ozonekit.errors import OzonekitError

LAYERS = 60
SCALE_HEIGHT_KM = 7.0
SURFACE_HPA = 985.0
_PURE_PRESSURE_HPA = 170.0
OZONE_PER_AIR = OZONE_KG_PER_MOL / AIR_KG_PER_MOL


def pressure_at(altitude: np.ndarray) -> np.ndarray:
    """Pressure in hPa at an altitude in km."""
    return SURFACE_HPA * np.exp(-altitude / SCALE_HEIGHT_KM)


def air_between(edges_hpa: np.ndarray) -> np.ndarray:
    """Air in kg per square metre of each layer, from its edge pressures."""
    return -np.diff(edges_hpa, axis=0) * 100 / GRAVITY


def bell(x: np.ndarray, centre: float | np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def ramp(x: np.ndarray, centre: float | np.ndarray, width: float) -> np.ndarray:
    """A smooth step from 0 to 1."""
    return 0.5 + 0.5 * np.tanh((x - centre) / width)


def tropopause(lat: np.ndarray) -> np.ndarray:
    """Its altitude in km: 16.5 in the tropics and 9 at the poles."""
    return 16.5 - 7.5 * ramp(np.abs(lat), 38, 14)


@dataclass(frozen=True)
class RingGrid:
    """Arrays on this grid are (layer, latitude). Polar rows are half size, as in GEOS-Chem."""

    lat_edges: np.ndarray
    lat: np.ndarray
    z_edges: np.ndarray  # km, as a column
    z: np.ndarray
    area: np.ndarray  # m2
    air: np.ndarray  # kg

    @classmethod
    def of(cls, latitudes: int) -> "RingGrid":
        if latitudes < 3:
            raise OzonekitError(f"latitudes is {latitudes}. Give 3 or more; the paper has 46.")
        step = 180 / (latitudes - 1)
        lat_edges = np.clip(step * (np.arange(latitudes + 1) - 0.5) - 90, -90, 90)
        z_edges = np.arange(LAYERS + 1.0)[:, None]
        area = 2 * np.pi * EARTH_RADIUS_M**2 * np.diff(np.sin(np.radians(lat_edges)))
        return cls(
            lat_edges=lat_edges,
            lat=(lat_edges[1:] + lat_edges[:-1]) / 2,
            z_edges=z_edges,
            z=z_edges[1:] - 0.5,
            area=area,
            air=air_between(pressure_at(z_edges)) * area,
        )


@dataclass(frozen=True)
class Boxes:
    """Arrays are (level, latitude, longitude), surface first. Edge pressure is `a + b * ps`."""

    rings: RingGrid
    lon: np.ndarray
    a: np.ndarray  # hPa
    b: np.ndarray

    @classmethod
    def of(cls, levels: int, latitudes: int, longitudes: int) -> "Boxes":
        if levels < 10 or longitudes < 2:
            raise OzonekitError(
                f"levels is {levels} and longitudes {longitudes}. Give at least 10 and at least 2."
            )
        share = np.linspace(0, 1, levels + 1)
        edges = pressure_at(LAYERS * (0.3 * share + 0.25 * share**2 + 0.45 * share**4))
        b = np.maximum((edges - _PURE_PRESSURE_HPA) / (SURFACE_HPA - _PURE_PRESSURE_HPA), 0) ** 1.2
        lon = np.arange(longitudes) * 360 / longitudes - 180
        return cls(RingGrid.of(latitudes), lon, edges - b * SURFACE_HPA, b)

    @property
    def area(self) -> np.ndarray:
        return np.outer(self.rings.area, np.full(len(self.lon), 1 / len(self.lon)))

    def meteorology(self) -> dict[str, np.ndarray]:
        """StateMet's variables, which do not change with time."""
        surface = SURFACE_HPA + 12 * self._wave(np.array(1.0))
        edges = self.a[:, None, None] + self.b[:, None, None] * surface
        thickness = SCALE_HEIGHT_KM * 1000 * np.log(edges[:-1] / edges[1:])
        temperature = SCALE_HEIGHT_KM * 1000 * GRAVITY * AIR_KG_PER_MOL / GAS_CONSTANT
        return {
            "Met_AD": air_between(edges) * self.area,
            "Met_BXHEIGHT": thickness,
            "Met_T": np.full_like(thickness, temperature),
            "Met_PSC2WET": surface,
        }

    def mole_fractions(self, ozone: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Spread kg per ring (time, layer, latitude) over the boxes, and keep each ring's mass."""
        edges = (self.a + self.b * SURFACE_HPA)[:, None]
        layer_edges = pressure_at(self.rings.z_edges[:, 0])
        overlap = -np.diff(np.clip(edges, layer_edges[1:], layer_edges[:-1]), axis=0)
        by_level = (overlap / -np.diff(layer_edges)) @ ozone
        # A planetary wave that drifts east, and leans west with height.
        phase = days[:, None] / 7 + 0.4 * np.log(edges[1:, 0])
        shape = 1 + 0.08 * self._wave(phase)
        air = np.einsum("tkyx,kyx->tky", shape, self.meteorology()["Met_AD"])
        shape *= (by_level / air / OZONE_PER_AIR)[..., None]
        return shape

    def _wave(self, phase: np.ndarray) -> np.ndarray:
        """Wavenumber one in mid-latitudes, with a zonal mean of zero."""
        wave = np.cos(np.radians(self.lon) - phase[..., None, None])
        return bell(np.abs(self.rings.lat), 52, 15)[:, None] * wave
