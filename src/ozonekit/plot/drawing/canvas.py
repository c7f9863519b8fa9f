"""One small panel, whose text can still be read on a phone.

Margins come from counting letters, since measuring text would double the time to draw.
"""

import io
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ozonekit.numerics.space.sphere import wrap_longitude
from ozonekit.plot.drawing.colours import ColourScale
from ozonekit.plot.drawing.options import Look
from ozonekit.plot.drawing.page_svg import page_svg
from ozonekit.plot.wording import Scale

WIDTH, FULL_WIDTH, RIGHT = 4.3, 7.2, 0.2  # inches; the full width is a journal's page
_TICKS_BELOW, _LABEL_BELOW, _BAR_BELOW, _LEGEND_ROW = 0.28, 0.2, 0.56, 0.19
_LEAST_LEFT, _LABEL_BESIDE = 0.55, 0.22
_LINE, _BAR_WIDTH, _MARGINS = 0.17, 2.9, 0.75
_LEGEND_LETTERS = 58  # in a row of the usual width
_VECTORS = ("svg", "pdf", "eps", "ps")
_LETTER_INCHES = {
    **dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZ", 0.095),
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789_°", 0.08),
    **dict.fromkeys("fijlrtI .,-", 0.05),
}
_STYLE: Any = {
    "font.size": 9.5,
    "legend.fontsize": 9,
    "legend.loc": "lower right",
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1,
    "legend.labelspacing": 0.3,
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.titley": 1.0,
    "axes.titlesize": 10.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.3,
}


class Chart(Figure):
    """A figure that needs no pyplot, and shows itself in a notebook."""

    has_coastlines = False
    panel: "Panel"

    @contextmanager
    def widened(self, width: float) -> Iterator[None]:
        """Laid out at another width for a while, with text of the same size."""
        if width == WIDTH:
            yield
            return
        self.panel.arrange(width)
        try:
            yield
        finally:
            self.panel.arrange(WIDTH)

    def savefig(self, fname: Any, **options: Any) -> None:
        """Vector files get what journals ask for: embedded fonts, and images at 300 dpi."""
        kind = options.get("format") or PurePath(str(fname)).suffix[1:]
        if kind.lower() in _VECTORS:
            options.setdefault("dpi", 300)
        with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(fname, **options)

    def svg(self) -> bytes:
        return page_svg(self)

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", bbox_inches="tight")
        return file.getvalue()


class Panel:
    """The caller's axes, or new ones with room for what is drawn. Sizes are in inches.

    A map gives its `shape`, the height over the width, which it keeps at any width.
    """

    def __init__(self, look: Look, height: float = 2.0, shape: float | None = None) -> None:
        self.look, self._height, self._shape = look, height, shape
        self._bar: Axes | None = None
        self._legend_rows, ax = 0, look.ax
        # Where the caller shapes the colour bar or gives the size, Matplotlib measures the text.
        self._counts_letters = ax is None and not (look.cbar_kwargs or look.figsize)
        if ax is None:
            with mpl.rc_context(_STYLE):
                layout: Any = None if self._counts_letters else "compressed"
                chart = Chart(look.figsize or (WIDTH, height + 1), dpi=130, layout=layout)
                ax = chart.add_axes((0, 0, 1, 1)) if self._counts_letters else chart.add_subplot()
            ax.tick_params(labelsize=9, length=3, width=0.6, pad=2)
            chart.panel = self
        self.ax, self.figure = ax, cast(Chart, ax.get_figure(root=True))

    def _styled(self) -> Any:
        """The caller's axes keep the caller's fonts."""
        legend = {key: value for key, value in _STYLE.items() if key.startswith("legend.")}
        return mpl.rc_context(_STYLE if self.look.ax is None else legend)

    def _legend(self, entries: Mapping[str, Artist]) -> None:
        """Above the axes, where it hides nothing."""
        labels = [literal(name, 26) for name in entries]
        for artist, label in zip(entries.values(), labels, strict=True):
            artist.set_label(label)
        if not self.look.add_legend:
            return
        width = self.figure.get_figwidth()
        if self.look.ax is not None:
            width = min(width, 1.3 * width * self.ax.get_position().width)  # with its margins
        longest = np.cumsum(sorted((len(label) + 6 for label in labels), reverse=True))
        columns = max(1, int(np.searchsorted(longest, _LEGEND_LETTERS * width / WIDTH, "right")))
        self._legend_rows = -(-len(labels) // columns)
        with self._styled():
            self.ax.legend(entries.values(), labels, ncols=columns, bbox_to_anchor=(1.02, 1.01))

    def bar_scale(self, colours: ColourScale, units: object) -> Scale:
        """Under a label of the caller's own, numbers are in the data's units."""
        if self.look.cbar_kwargs.keys() & {"label", "format"} or not self.look.add_colorbar:
            return Scale(1, Scale.of(1, units).units)
        return Scale.of([colours.norm.vmin, colours.norm.vmax], units)

    def colour_bar(self, coloured: Any, colours: ColourScale, label: str, units: object) -> None:
        if not self.look.add_colorbar:
            return
        given = dict(self.look.cbar_kwargs)
        place: dict[str, Any] = {"extend": colours.extend}
        if "location" not in given and (self.look.ax is None or self._shape):
            place["orientation"] = "horizontal"
        with self._styled():
            if self.look.cbar_ax is not None:
                box = self.look.cbar_ax.bbox
                place |= {"cax": self.look.cbar_ax}
                place["orientation"] = "horizontal" if box.width > box.height else "vertical"
            elif self._counts_letters:
                place["cax"] = self._bar = self.figure.add_axes((0, 0, 1, 1))
                self._bar.xaxis.set_label_coords(0.5, -2.1)
                self._bar.yaxis.set_visible(False)
            else:
                place |= {"ax": self.ax, "aspect": 30, "shrink": 0.8}
            bar = self.figure.colorbar(coloured, **place | given)
        if self.look.ax is None:
            bar.ax.tick_params(labelsize=9, length=2, width=0.6, pad=2)
        axis, scale = bar.long_axis, self.bar_scale(colours, units)
        if "ticks" not in given:
            if colours.levels is not None:
                bar.set_ticks(_some_levels(colours.levels))
                bar.minorticks_off()
            elif isinstance(colours.norm, LogNorm):
                log_ticks(axis, *coloured.get_clim())
            elif axis.get_scale() in ("linear", "function"):
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
        if "format" not in given:
            axis.set_major_formatter(ScaledTicks(scale))
        own = given.get("label")
        axis.set_label_text(_label(axis, scale, label) if own is None else plain(own))

    def finished(self, legend: Mapping[str, Artist] | None = None) -> Chart:
        """The figure, with its legend, what the caller asked of its axes, and its margins."""
        if legend:
            self._legend(legend)
        for name, value in self.look.axes.items():  # limits come first, and then scales
            axis = getattr(self.ax, f"{name[0]}axis")
            ticks = axis.get_major_formatter()
            self.ax.set(**{name: plain(value) if name.endswith("label") else value})
            if name.endswith("scale"):
                if value == "log":
                    log_ticks(axis, *sorted(axis.get_view_interval()))
                axis.set_major_formatter(ticks)
            elif name.endswith("label") and isinstance(ticks, ScaledTicks):
                axis.set_major_formatter(ScaledTicks(Scale(1, "")))  # no label names a power of ten
        if self.look.title is not None:
            with self._styled():
                pad = 5 + 72 * _LEGEND_ROW * self._legend_rows
                self.ax.set_title(plain(self.look.title), pad=pad, wrap=not self._counts_letters)
        if self._counts_letters:
            self.arrange(WIDTH)
        return self.figure

    def arrange(self, width: float) -> None:
        """Set the margins, for a figure of this width."""
        x, y, title = self.ax.xaxis, self.ax.yaxis, self.ax.title
        height = self._height * (width / WIDTH) ** 0.5
        if self._shape:
            height = float(np.clip((width - _MARGINS) * self._shape, 1.2, 0.58 * width))
        rows = [textwrap.fill(row, int(10 * width)) for row in title.get_text().splitlines()]
        title.set_text("\n".join(rows))
        ticks = y.get_major_formatter().format_ticks(list(y.get_majorticklocs()))
        beside = _lines(y.get_label_text(), _LABEL_BESIDE)
        left = max(_LEAST_LEFT, max(beside, 0.05) + 0.1 + max(map(_inches, ticks), default=0))
        below = _TICKS_BELOW + _lines(x.get_label_text(), _LABEL_BELOW)
        under_bar = max(_lines(self._bar.get_xlabel(), _LINE) - _LINE, 0) if self._bar else 0
        below += _BAR_BELOW + under_bar if self._bar else 0
        above = 0.11 + _LEGEND_ROW * self._legend_rows + _lines(title.get_text(), 0.2)
        inner, whole = width - left - RIGHT, below + height + above
        x.set_label_coords(0.5, -0.25 / height)
        y.set_label_coords((beside - 0.03 - left) / inner, 0.5)
        self.figure.set_size_inches(width, whole)
        self.ax.set_position((left / width, below / whole, inner / width, height / whole))
        if self._bar:
            start = left + (inner - _BAR_WIDTH) / 2
            box = (start / width, (0.43 + under_bar) / whole, _BAR_WIDTH / width, 0.11 / whole)
            self._bar.set_position(box)


class ScaledTicks(FuncFormatter):
    """Numbers without the power of ten that the label names."""

    def __init__(self, scale: Scale) -> None:
        super().__init__(scale.tick)

    def format_ticks(self, values: list[float]) -> list[str]:
        """A tick that misses zero by a rounding error is zero."""
        least = 1e-12 * np.abs(values).max(initial=0)
        return [self(0 if abs(value) < least else value) for value in values]


def _some_levels(levels: np.ndarray) -> list[float]:
    """At most nine, counted outwards from zero if they lie on both sides of it."""
    every = -(-len(levels) // 8)
    if not levels[0] < 0 < levels[-1]:
        return levels[::every].tolist()
    below, above = (
        side[every - 1 :: every] for side in (levels[levels < 0][::-1], levels[levels > 0])
    )
    return [*below[::-1], *levels[levels == 0], *above]


def _lines(text: str, first: float) -> float:
    return first + _LINE * text.count("\n") if text else 0


def _inches(text: str) -> float:
    """At least the width of a tick's label."""
    return sum(_LETTER_INCHES.get(letter, 0.125) for letter in text)


def plain(text: object) -> str:
    """`text` whole, which Matplotlib will not read as maths."""
    return "\n".join(literal(line, len(line)) for line in str(text).splitlines())


def literal(text: object, most: int = 50) -> str:
    """`text` on one line of at most `most` letters, which Matplotlib will not read as maths."""
    letters = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(letters) > most:  # names of runs differ at their ends
        letters = f"{letters[: most - most // 3 - 1]}…{letters[-(most // 3) :]}"
    return letters.replace("$", r"\$")


def value_axis(axis: Axis, values: Any, name: str, units: object = "", ticks: int = 6) -> None:
    """Short ticks and a label with units. The data keep their own units."""
    scale = Scale.of(values, units)
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], min_n_ticks=3))
    axis.set_major_formatter(ScaledTicks(scale))
    axis.set_label_text(_label(axis, scale, name))


def _label(axis: Axis, scale: Scale, name: str) -> str:
    """On at most two lines. A name that is longer still is cut, and the units never are."""
    most = 50 if axis.axis_name == "x" else 27  # type: ignore[attr-defined]
    if len(text := scale.label(name)) <= most + 3:
        return literal(text, most + 3)
    text = text.replace(scale.units, scale.units.replace(" ", "\N{NO-BREAK SPACE}"))
    if len(lines := textwrap.wrap(text, most)) > 2:
        lines = [name, f"({scale.units})" * bool(scale.units)]
    return "\n".join(literal(line, most) for line in lines if line)


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """Plain numbers on a logarithmic axis. The default ones need the slow maths parser."""
    decades = np.log10(high) - np.log10(low)
    multiples = (1,) if decades > 2.5 else (1, 2, 5)
    axis.set_major_locator(
        LogLocator(subs=multiples, numticks=9) if decades > 0.8 else MaxNLocator(5)
    )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))


def degree_axis(axis: Axis, sides: str, span: float) -> None:
    """`sides` is 'SN' or 'WE'."""

    def tick(value: float, _position: object) -> str:
        value = round(wrap_longitude(value), 4)
        return f"{abs(value):g}°" + ("" if abs(value) in (0, 180) else sides[int(value > 0)])

    steps = [1, 1.5, 3, 4.5, 6, 9, 10] if span > 90 else [1, 2, 5, 10]
    axis.set_major_locator(MaxNLocator(6 if sides == "SN" else 5, steps=steps))
    axis.set_major_formatter(FuncFormatter(tick))
