"""A figure as a small SVG for a page, drawn as quickly as Matplotlib allows."""

import io
import warnings
from contextlib import ExitStack
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.collections import Collection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch

_MANY_POINTS = 1000  # above which an image makes a smaller page than a path
_SVG: Any = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "ozonekit",
    "svg.image_inline": True,
    "savefig.bbox": "standard",
}


def page_svg(figure: Figure) -> bytes:
    """Intricate shapes, such as coasts, become images. The figure is left as it was."""
    file = io.BytesIO()
    with ExitStack() as undo, mpl.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        for ax in figure.axes:
            for artist in ax.get_children():
                if _points(artist) > _MANY_POINTS and not artist.get_rasterized():
                    artist.set_rasterized(True)
                    undo.callback(artist.set_rasterized, False)
            for axis in (ax.xaxis, ax.yaxis):
                if axis.get_visible() and figure.get_layout_engine() is None:
                    axis.set_visible(False)
                    undo.callback(axis.set_visible, True)
                    undo.callback(ax.add_artist(_StampedAxis(axis)).remove)
        Figure.savefig(figure, file, format="svg", dpi=170, facecolor="w", metadata={"Date": None})
    return file.getvalue()


def _points(artist: Artist) -> int:
    """How many a vector file would hold. A marker costs as much as several corners."""
    if isinstance(artist, Line2D):
        return len(artist.get_path()) * (5 if artist.get_linestyle() == "None" else 1)
    if isinstance(artist, Collection) and not isinstance(artist, QuadMesh):
        return sum(map(len, artist.get_paths())) // 2 + 5 * len(np.asarray(artist.get_offsets()))
    return len(artist.get_path()) if isinstance(artist, PathPatch) else 0


class _StampedAxis(Artist):
    """Draws one tick at every place, since making a tick for each takes a third of a page's time.

    The axis must have its label placed by hand, as `Panel.arrange` does.
    """

    def __init__(self, axis: Axis) -> None:
        super().__init__()
        self._axis, self.zorder = axis, axis.zorder

    def draw(self, renderer: Any) -> None:
        axis: Any = self._axis
        places, (low, high) = axis.get_majorticklocs(), sorted(axis.get_view_interval())
        slack, labels = 1e-10 * (high - low), axis.get_major_formatter().format_ticks(places)
        for number, (place, label) in enumerate(zip(places, labels, strict=True)):
            if low - slack <= place <= high + slack:
                tick = axis.majorTicks[min(number, len(axis.majorTicks) - 1)]
                tick.update_position(place)
                tick.label1.set_text(label)
                tick.draw(renderer)
        axis.label.draw(renderer)
