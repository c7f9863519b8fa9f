"""The Taylor diagram."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ozonekit.errors import OzonekitError
from ozonekit.plot.drawing.canvas import Chart, Panel
from ozonekit.plot.drawing.colours import FAINT, INK, LINES
from ozonekit.plot.drawing.options import Look

_CORRELATIONS = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99)
_SIDE_INCHES, _MARGIN = 3.5, 1.16  # the margin holds the correlations


def taylor(scores: pd.DataFrame, *, ax: Axes | None = None, **options: Any) -> Chart:
    """Draw each model's correlation with the observations, and its spread over theirs.

    The distance from the observations' star is the centred RMSE, in their standard deviations.
    The diagram does not show bias.

    Parameters
    ----------
    scores : pandas.DataFrame
        From `compare`: `correlation` and `sd_ratio`, by name. Of more than eight rows, the first
        seven are named.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, and not into a new figure.
    **options
        `figsize`, `title`, `color`, `xlim`, `ylabel` and the others that `ok.plot` lists. Any
        further ones, such as `linewidth`, go to Matplotlib.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Taylor (2001), Journal of Geophysical Research 106, 7183-7192.

    Examples
    --------
    >>> import pandas as pd, ozonekit as ok
    >>> scores = pd.DataFrame({"correlation": [0.9, 0.6], "sd_ratio": [1.1, 0.7]}, ["A", "B"])
    >>> ok.plot.taylor(scores).savefig("taylor.png")
    """
    shown = scores.reindex(columns=["correlation", "sd_ratio"]).dropna()
    if shown.empty:
        raise OzonekitError(
            "No model has a `correlation` and an `sd_ratio`. Give the table from `compare`, for "
            "values that vary."
        )
    correlation, ratio = shown["correlation"].clip(-1, 1), shown["sd_ratio"]
    x, y = ratio * correlation, ratio * np.sqrt(1 - correlation**2)
    radii = np.asarray(
        MaxNLocator(6, steps=[1, 2.5, 5]).tick_values(0, max(1.05 * ratio.max(), 1.25))
    )
    is_half = bool((correlation < 0).any())
    panel = Panel(look := Look.of(ax, options), _SIDE_INCHES / (1 + is_half))
    ax = panel.ax
    _grid(ax, radii, is_half)
    entries = {"observed": ax.plot(1, 0, "*", color=INK, markersize=11, clip_on=False)[0]}
    named = len(shown) if len(shown) <= len(LINES) else len(LINES) - 1
    for row, colour, marker in zip(range(named), look.palette(), cycle("os^D")):
        [point] = ax.plot(
            x.iloc[row], y.iloc[row], marker, color=colour, markersize=5.5, zorder=3, clip_on=False
        )
        entries[str(shown.index[row])] = look.styled(point)
    if others := len(shown) - named:
        [entries[f"{others} others"]] = ax.plot(x.iloc[named:], y.iloc[named:], ".", color=FAINT)
    return panel.finished(entries)


def _grid(ax: Axes, radii: np.ndarray, is_half: bool) -> None:
    """Arcs of equal spread, rays of equal correlation, and dotted arcs of equal centred RMSE."""
    top, angles = radii[-1], np.linspace(0, np.pi if is_half else np.pi / 2, 181)
    ax.plot(top * np.cos(angles), top * np.sin(angles), color=INK, linewidth=0.6)
    ax.plot(np.cos(angles), np.sin(angles), "--", color=FAINT, linewidth=0.8)
    for radius in radii[1:]:
        arc = 1 + radius * np.exp(1j * np.linspace(0, np.pi, 361))
        arc[(np.abs(arc) > top) | (np.angle(arc) > angles[-1])] = np.nan
        ax.plot(arc.real, arc.imag, ":", color=FAINT, linewidth=0.8)
    for value in (-0.9, -0.5, 0, 0.5, 0.8, 0.95) if is_half else _CORRELATIONS:
        x, y = top * value, top * np.sqrt(1 - value**2)
        ax.plot([0, x], [0, y], color=FAINT, linewidth=0.4, alpha=0.6)
        out = 1.1 if is_half else 1.06
        ax.text(out * x, out * y, f"{value:g}", ha="center", va="center")
    turn = np.radians(137 if is_half else 45)
    where = _MARGIN * top * np.cos(turn), _MARGIN * top * np.sin(turn)
    ax.text(
        *where,
        "Correlation",
        rotation=np.degrees(turn) - 90,
        ha="center",
        va="center",
        fontsize=9.5,
    )
    edge = _MARGIN * top
    ax.set(xlim=(-edge * is_half, edge), ylim=(0, edge), aspect="equal")
    ticks = np.r_[-radii[:0:-1], radii][len(radii) % 2 == 0 :: 2] if is_half else radii
    ax.set_xticks(ticks, [f"{abs(tick):g}" for tick in ticks])
    ax.set_yticks([] if is_half else radii, [] if is_half else [f"{tick:g}" for tick in radii])
    ax.spines["left"].set(visible=not is_half, bounds=(0, top))
    ax.spines["bottom"].set_bounds(-top * is_half, top)
    ax.set_xlabel("Standard deviation, relative to the observed")
