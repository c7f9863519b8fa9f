"""Colour the cells of a grid, and draw contours over them."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ozonekit.plot.drawing.canvas import Panel, ScaledTicks
from ozonekit.plot.drawing.colours import INK, NO_VALUE, ColourScale, finite_values, rising_levels

_CONTOURS = 8
Pair = tuple[np.ndarray, np.ndarray]  # x and y


def shade(
    panel: Panel, centres: Pair, edges: Pair, values: np.ndarray, colours: ColourScale, even: bool
) -> Any:
    """`even` says that both axes are linear, so that a quick image can stand for the cells."""
    ax, style = panel.ax, colours.style
    ax.set_facecolor(NO_VALUE)
    if panel.look.colours.filled and min(values.shape) > 1:
        drawn: Any = ax.contourf(*centres, values, colours.levels, extend=colours.extend, **style)
        drawn.set(edgecolor="face", linewidth=0.2)  # PDF readers show seams between bare bands
    elif even:
        drawn = ax.pcolorfast(*edges, values, **style)
    else:
        drawn = ax.pcolormesh(*edges, values, rasterized=True, **style)
    return panel.look.styled(drawn)


def outline(
    panel: Panel, centres: Pair, values: np.ndarray, colours: ColourScale, units: object
) -> None:
    """Labelled contours, dashed below zero. The axes must be laid first, to place the labels."""
    wanted, finite = panel.look.colours.contours, finite_values(values)
    if wanted is False or min(values.shape) < 2 or not finite.size or not np.ptp(finite):
        return
    if wanted is True and colours.levels is not None:
        levels = colours.levels
    elif np.ndim(wanted):
        levels = rising_levels("contours", wanted, 1)
    else:
        locator = MaxNLocator(_CONTOURS if wanted is True else wanted, steps=[1, 2, 2.5, 5, 10])
        levels = np.asarray(locator.tick_values(colours.norm.vmin, colours.norm.vmax))
    ax, view = panel.ax, panel.ax.axis()
    # Dark lines would be lost on the dark end of the colours.
    shades = colours.cmap(colours.norm(levels))[:, :3] @ [0.3, 0.59, 0.11]
    inks = ["white" if shade < 0.4 else INK for shade in shades]
    dashes = ["dashed" if level < 0 else "solid" for level in levels]
    lines = ax.contour(*centres, values, levels, colors=inks, linewidths=0.5, linestyles=dashes)
    ax.axis(view)
    ax.clabel(
        lines, fmt=ScaledTicks(panel.bar_scale(colours, units)), fontsize=7.5, inline_spacing=2
    )
