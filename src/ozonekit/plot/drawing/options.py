"""The arguments that all figures share, as the docstring of `ok.plot` lists them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import chain, cycle
from typing import Any, Self, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like

from ozonekit.errors import OzonekitError
from ozonekit.plot.drawing.colours import LINES, ColourChoice

Drawn = TypeVar("Drawn", bound=Artist)
_OF_AXES = ("xlim", "ylim", "xscale", "yscale", "xticks", "yticks", "xlabel", "ylabel")
_SPELLINGS = {"colour": "color", "c": "color"}
OF_COLOURS = tuple(one.name for one in fields(ColourChoice))


@dataclass(frozen=True)
class Look:
    """What the caller asked of one figure. `style` goes to the artists that show the data."""

    ax: Axes | None = None
    figsize: tuple[float, float] | None = None
    title: str | None = None
    color: Any = None
    add_legend: bool = True
    add_colorbar: bool = True
    cbar_ax: Axes | None = None
    cbar_kwargs: Mapping[str, Any] = field(default_factory=dict)
    colours: ColourChoice = field(default_factory=ColourChoice)
    axes: Mapping[str, Any] = field(default_factory=dict)
    style: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, ax: Axes | None, options: Mapping[str, Any]) -> Self:
        rest = {_SPELLINGS.get(k, k): value for k, value in options.items() if value is not None}

        def taken(*names: str) -> dict[str, Any]:
            return {name: rest.pop(name) for name in names if name in rest}

        if ax is not None and not isinstance(ax, Axes):
            raise OzonekitError(f"ax= must be one Matplotlib Axes, not a {type(ax).__name__}.")
        if "figsize" in rest and ax is not None:
            raise OzonekitError("figsize= is for a new figure. Leave it out, or leave out ax=.")
        if np.shape(size := rest.get("figsize", (2, 2))) != (2,) or min(size) < 1.5:
            raise OzonekitError(
                f"figsize= is {size!r}. Give a width and a height of at least 1.5 inches."
            )
        own = taken("figsize", "title", "color", "add_legend", "add_colorbar")
        own |= taken("cbar_ax", "cbar_kwargs")
        colours, axes = ColourChoice(**taken(*OF_COLOURS)), taken(*_OF_AXES)
        return cls(ax, **own, colours=colours, axes=axes, style=rest)

    def about_zero(self, anomaly: object) -> Self:
        """An anomaly's colours diverge, even if all its values have one sign."""
        is_chosen = self.colours.diverging is not None or self.colours.center is not None
        if anomaly is None or anomaly is False or is_chosen:
            return self
        return replace(self, colours=replace(self.colours, diverging=True))

    def sees(self, side: str, positions: np.ndarray) -> np.ndarray:
        """Which positions lie within the limits of `side`, x or y. All do, if none does."""
        ends = np.array(self.axes.get(f"{side}lim", (None, None)), float)
        inside = np.isnan(ends).any() | ((positions >= ends.min()) & (positions <= ends.max()))
        return inside if inside.any() else ~inside

    def palette(self) -> Iterator[Any]:
        """The caller's colours, and then ours."""
        given = [] if self.color is None else self.color
        given = [given] if isinstance(given, str) or is_color_like(given) else list(given)
        if not all(map(is_color_like, given)):
            raise OzonekitError(
                f"color= is {self.color!r}. Give Matplotlib colours, such as 'red'."
            )
        return chain(given, cycle(LINES[len(given) :] + LINES[: len(given)]))

    def styled(self, artist: Drawn) -> Drawn:
        try:
            artist.set(**self.style)
        except (AttributeError, TypeError, ValueError) as error:
            raise OzonekitError(
                f"Matplotlib cannot apply {', '.join(self.style)} to this figure: {error}. "
                "help(ok.plot) lists the arguments."
            ) from error
        return artist
