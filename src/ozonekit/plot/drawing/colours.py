"""Colours that stay apart for colour-blind readers, and the range that a colour bar spans."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, Colormap, ListedColormap, Normalize, TwoSlopeNorm
from matplotlib.ticker import MaxNLocator

from ozonekit.checks import check_choice
from ozonekit.errors import OzonekitError

# Okabe and Ito's palette.
LINES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a6a00", "#555555")
INK, FAINT, NO_VALUE = "#1c2329", "#8a959e", "#d9dde0"
ERRORS = "magma_r"
_CLIPPED = 0.005  # of the values at each end, so that a few wild cells do not wash out the rest
_LEAST_NEGATIVE = 0.02  # share of the range below zero at which colours diverge
_EXTENDS = ("neither", "min", "max", "both")
_FILLED_LEVELS = 12
_DOTS = (48, 26)  # across and up


@dataclass(frozen=True)
class ColourChoice:
    """The caller's arguments on colours, which the docstring of `ok.plot` explains."""

    cmap: Any = None
    vmin: float | None = None
    vmax: float | None = None
    limits: tuple[float, float] | None = None
    center: float | bool | None = None
    diverging: bool | None = None
    robust: bool = True
    levels: Any = None
    norm: Any = None
    extend: str | None = None
    filled: bool = False
    contours: Any = False

    def __post_init__(self) -> None:
        has_ends = self.vmin is not None or self.vmax is not None
        if has_ends + (self.limits is not None) + (self.norm is not None) > 1:
            raise OzonekitError("Give only one of vmin= and vmax=, limits=, or norm=.")
        if self.norm is not None and not isinstance(self.norm, Normalize):
            raise OzonekitError("norm= must be a Matplotlib norm, such as colors.LogNorm().")
        if isinstance(self.cmap, str) and self.cmap not in mpl.colormaps:
            raise OzonekitError(f"Matplotlib has no cmap {self.cmap!r}. Try 'viridis' or 'RdBu_r'.")
        if self.extend is not None:
            check_choice("extend", self.extend, _EXTENDS)

    def span(self, finite: np.ndarray) -> tuple[float, float, float | None]:
        """The two ends of the colour bar, and the value at which its colours diverge, if any."""
        whole = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
        low, high = robust_range(finite) if self.robust else whole
        vmin, vmax = self.vmin, self.vmax
        if self.limits is not None:
            low, high = self.limits
        if np.ndim(self.levels):
            vmin, vmax = rising_levels("levels", self.levels)[[0, -1]]
        low, high = low if vmin is None else vmin, high if vmax is None else vmax
        diverging = self.diverging
        if diverging is None and self.center is not None:
            diverging = self.center is not False
        elif diverging is None:
            is_signed = -low > _LEAST_NEGATIVE * (high - low)
            diverging = is_signed and (vmin is None or vmin < 0) and (vmax is None or vmax > 0)
        centre = float(self.center or 0) if diverging else None
        if centre is not None and (vmin is None or vmax is None):
            ends = [end for end in (vmin, vmax) if end is not None and end != centre]
            reach = max(abs(end - centre) for end in ends or (low, high)) or 1.0
            low = centre - reach if vmin is None else vmin
            high = centre + reach if vmax is None else vmax
        elif vmin is None and vmax is None and abs(high - low) <= 1e-9 * abs(high):
            low, high = (low - 0.1 * abs(low), high + 0.1 * abs(high)) if high else (0, 1)
        if not low < high:
            raise OzonekitError(
                f"The colours would run from {low:.4g} to {high:.4g}. Give vmin= below vmax=, in "
                f"the data's own units: the values run from {whole[0]:.4g} to {whole[1]:.4g}."
            )
        return low, high, centre


@dataclass(frozen=True)
class ColourScale:
    cmap: Colormap
    norm: Any
    extend: str
    levels: np.ndarray | None = None

    @classmethod
    def of(cls, values: Any, choice: ColourChoice) -> Self:
        """Diverging colours are centred on zero, and are the default for values below it."""
        finite = finite_values(values)
        low, high, centre = choice.span(finite)
        norm, levels = Normalize(low, high), choice.levels
        if choice.norm is not None:
            norm = copy.deepcopy(choice.norm)
            norm.autoscale_None(finite)
            low, high = norm.vmin, norm.vmax
            centre = getattr(norm, "vcenter", centre if low < 0 < high else None)
            levels = getattr(norm, "boundaries", levels)
        elif centre is not None and not np.isclose(norm(centre), 0.5):
            # Ends that are not symmetric keep their centre, unless the colours are the caller's.
            if choice.cmap is not None and choice.center is None and not choice.diverging:
                centre = None
            elif low < centre < high:
                norm = TwoSlopeNorm(centre, low, high)
        cmap = mpl.colormaps.get_cmap(choice.cmap or ("viridis" if centre is None else "RdBu_r"))
        if np.ndim(levels):
            levels = rising_levels("levels", levels)
        elif levels or choice.filled:
            count = max(2, levels or _FILLED_LEVELS * (1 if centre is None else 2))
            if choice.norm is not None:
                levels = np.asarray(norm.inverse(np.linspace(0, 1, count)))
            elif levels and choice.vmin is not None and choice.vmax is not None:
                levels = np.linspace(low, high, count)
            else:
                locator = MaxNLocator(count, steps=[1, 2, 2.5, 5, 10])
                levels = np.asarray(locator.tick_values(low, high))
                if centre is not None and count > 4:  # one white band, for values of no clear sign
                    levels = levels[np.abs(levels - centre) > 1e-9 * np.ptp(levels)]
        else:
            levels = None
        low, high = (low, high) if levels is None else levels[[0, -1]]
        extend = choice.extend or _EXTENDS[(finite < low).any() + 2 * (finite > high).any()]
        if levels is None or isinstance(norm, BoundaryNorm):
            return cls(cmap, norm, extend, levels)
        bands = _bands(cmap, levels, centre, extend)
        return cls(bands, BoundaryNorm(levels, bands.N), extend, levels)

    @property
    def style(self) -> dict[str, Any]:
        return {"cmap": self.cmap, "norm": self.norm}


def _bands(cmap: Colormap, levels: np.ndarray, centre: float | None, extend: str) -> Colormap:
    """A colour between each two levels. Diverging ones deepen at one pace on both sides."""
    below, above = extend in ("min", "both"), extend in ("max", "both")
    middles = np.r_[[-np.inf] * below, (levels[1:] + levels[:-1]) / 2, [np.inf] * above]
    places = np.linspace(0, 1, len(middles))
    if centre is not None:
        sides = np.sign(np.round((middles - centre) / np.ptp(levels), 9))
        steps = np.arange(len(middles)) - np.sum(sides < 0) + 0.5 * sides.all()
        places = 0.5 + 0.5 * steps / (np.abs(steps).max() + 0.5)
    colours = cmap(places)
    inner = ListedColormap(colours[int(below) : len(colours) - above], cmap.name)
    return inner.with_extremes(under=colours[0], over=colours[-1])


def rising_levels(name: str, given: Any, fewest: int = 2) -> np.ndarray:
    levels = np.unique(finite_values(given))
    if len(levels) < fewest:
        raise OzonekitError(f"{name}= needs a count, or at least {fewest} different values.")
    return levels


def finite_values(values: Any) -> np.ndarray:
    values = np.asarray(values, dtype=float)
    return values[np.isfinite(values)]


def robust_range(values: Any, clipped: float = _CLIPPED) -> tuple[float, float]:
    """The range of all but the most extreme values."""
    finite = finite_values(values)
    if not finite.size:
        return 0.0, 0.0
    low, high = np.quantile(finite, [clipped, 1 - clipped], method="nearest")
    return (low, high) if high > low else (finite.min(), finite.max())


def stipple(ax: Axes, x_edges: np.ndarray, y_edges: np.ndarray, marked: np.ndarray) -> None:
    """Evenly spaced dots over the `marked` cells (y, x), however fine the grid. Edges rise."""
    lattice = np.stack(np.meshgrid(*((np.arange(count) + 0.5) / count for count in _DOTS)), -1)
    x, y = (ax.transAxes - ax.transData).transform(lattice.reshape(-1, 2)).T
    inside = np.pad(marked, 1)[np.searchsorted(y_edges, y), np.searchsorted(x_edges, x)]
    dots: Any = {"ms": 1.7, "color": INK, "mec": "white", "mew": 0.25}  # for any background
    ax.plot(x[inside], y[inside], "o", scalex=False, scaley=False, **dots)
