"""The column's sensitivity to where a fleet flies, with its inventory over it."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ozonekit.plot.drawing.canvas import Chart, Panel, degree_axis, log_ticks, value_axis
from ozonekit.plot.drawing.colours import FAINT, INK, LINES, ColourChoice, ColourScale
from ozonekit.plot.drawing.options import Look
from ozonekit.scenarios.fleets.inventory import Inventory, kind_of

if TYPE_CHECKING:
    from ozonekit.scenarios.core import FamilyCore

_POINTS, _BUBBLES, _LARGEST_BUBBLE = 41, 14, 70
_LABEL = "Column per unit of amount"


def place_axes(family: "FamilyCore") -> list[int]:
    """The parameters to draw: across, and then any upwards. A latitude and a height if it can."""
    names, amount = family.parameters.names, family.parameters.amount
    order = {"latitude": 0, "altitude": 1, "pressure": 1}
    axes = [axis for axis in range(len(names)) if axis != amount]
    return sorted(axes, key=lambda axis: order.get(kind_of(names[axis]) or "", 2))[:2]


def sensitivity(
    family: "FamilyCore", inventory: Inventory | None = None, next_run: np.ndarray | None = None
) -> Chart:
    """Other parameters are at the inventory's centre, or the runs'."""
    parameters, axes = family.parameters, place_axes(family)
    runs = parameters.design.points
    centre = np.median(runs, axis=0)
    if inventory and inventory.amounts.any():
        centre = np.average(inventory.points, axis=0, weights=inventory.amounts)
    spaces = [np.geomspace if parameters.logged[axis] else np.linspace for axis in axes]
    lines = [
        space(runs[:, n].min(), runs[:, n].max(), _POINTS)
        for space, n in zip(spaces, axes, strict=True)
    ]
    points = np.tile(centre, (_POINTS ** len(axes), 1))
    points[:, axes] = np.stack(np.meshgrid(*lines), axis=-1).reshape(len(points), -1)
    values, is_map = family.column_per_unit(points)[0], len(axes) == 2
    panel = Panel(Look(), 2.3)
    ax = panel.ax
    if is_map:
        colours = ColourScale.of(values, ColourChoice(robust=False))
        mesh = ax.pcolormesh(
            *lines,
            values.reshape(_POINTS, -1),
            cmap=colours.cmap,
            norm=colours.norm,
            rasterized=True,
        )
    else:
        ax.plot(lines[0], values, color=LINES[0])
        ax.axhline(0, color=FAINT, linewidth=0.7)
        value_axis(ax.yaxis, values, "Column per unit", "DU")

    def placed(rows: np.ndarray) -> np.ndarray:
        on_line = np.tile(centre, (len(rows), 1))
        on_line[:, axes] = rows[:, axes]
        up = rows[:, axes[1]] if is_map else family.column_per_unit(on_line)[0]
        return np.array([rows[:, axes[0]], up])

    entries: dict[str, Artist] = {}
    if inventory and inventory.amounts.any():
        cells, amounts = _bubbles(inventory, axes)
        (across, up), sizes = placed(cells), _LARGEST_BUBBLE * amounts / amounts.max()
        entries["inventory"] = ax.scatter(
            across, up, sizes, "gold", edgecolors=INK, lw=0.4, zorder=3
        )
    [entries["runs"]] = ax.plot(*placed(runs), "+", color=INK, ms=6, zorder=4)
    if next_run is not None:
        [entries["next run"]] = ax.plot(
            *placed(next_run[None]), "*", mfc="white", mec=INK, ms=12, zorder=5
        )
    for side, axis in zip("xy", axes, strict=False):
        _lay(ax, side, parameters.names[axis], parameters.logged[axis], runs[:, axis])
    if is_map:
        panel.colour_bar(mesh, colours, _LABEL, "DU")
    return panel.finished(entries)


def _bubbles(inventory: Inventory, axes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The amounts of all listed years in a few bins, each at its centre of mass."""
    cells, amounts = inventory.cells[:, axes], inventory.amounts
    total = np.histogramdd(cells, _BUBBLES, weights=amounts)[0]
    sums = [np.histogramdd(cells, _BUBBLES, weights=amounts * one)[0] for one in inventory.cells.T]
    return np.column_stack([one[total > 0] / total[total > 0] for one in sums]), total[total > 0]


def _lay(ax: Axes, side: str, name: str, is_pressure: bool, values: np.ndarray) -> None:
    axis = getattr(ax, f"{side}axis")
    if is_pressure:
        ax.set(**{f"{side}scale": "log"})
        ax.autoscale(axis=side, tight=True)  # type: ignore[arg-type]
    value_axis(axis, values, name)
    if is_pressure:
        log_ticks(axis, values.min(), values.max())
        axis.set_inverted(side == "y")
    elif kind_of(name) == "latitude":
        degree_axis(axis, "SN", np.ptp(values))
