"""Coasts and borders as lines, from the outlines that regions use."""

from functools import cache, lru_cache

import numpy as np

_STEPS_ACROSS = 900  # finer than a map's pixels
_SMALLEST_ISLAND = 4  # steps


@lru_cache(maxsize=4)
def outlines(west: float, east: float, south: float, north: float) -> tuple[np.ndarray, ...]:
    """The coasts and the borders in view, each as rows of (lon, lat) with NaN between strokes."""
    points, rings, sizes, kinds = _edges()
    step = max(east - west, north - south) / _STEPS_ACROSS
    margin = 2 + 10 * step  # straight borders have few corners
    wanted = (sizes[rings] > _SMALLEST_ISLAND * step) & _within(points.imag, south, north, margin)
    turns = [  # a map may reach beyond the date line
        (points + turn, wanted & _within(points.real + turn, west, east, margin))
        for turn in (-360, 0, 360)
    ]
    found = []
    for kind in kinds:
        strokes = np.concatenate([_joined(turned, kind & shown) for turned, shown in turns])
        snapped = np.round(strokes / step)
        thinned = strokes[snapped != np.roll(snapped, 1)]
        found.append(np.column_stack([thinned.real, thinned.imag]))
    return tuple(found)


def _within(values: np.ndarray, low: float, high: float, margin: float) -> np.ndarray:
    return (values > low - margin) & (values < high + margin)


def _joined(points: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """`starts` says which points join their next one."""
    used = starts | np.roll(starts, 1)
    return np.insert(points[used], np.flatnonzero(~starts[used]) + 1, complex(np.nan, np.nan))


@cache
def _edges() -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
    """Points as lon + i lat, their rings, each ring's size, and which start a coast or a border.

    An edge that two countries share is a border, and any other is a coast.
    """
    import shapely

    from ozonekit.io.maps.natural_earth import countries

    outlines = shapely.get_rings(countries().polygons)
    corners, rings = shapely.get_coordinates(outlines, return_index=True)
    west, south, east, north = shapely.bounds(outlines).T
    points = corners[:, 0] + 1j * corners[:, 1]
    middles = np.round((points + np.roll(points, -1)) / 2, 7)
    _, which, uses = np.unique(middles, return_inverse=True, return_counts=True)
    is_cut = (np.abs(middles.real) > 179.999) | (middles.imag < -89.9)
    is_edge, is_shared = (rings == np.roll(rings, -1)) & ~is_cut, uses[which] > 1
    sizes = np.maximum(east - west, north - south)
    return points, rings, sizes, [is_edge & ~is_shared, is_edge & is_shared]
