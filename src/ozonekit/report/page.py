"""What a report is made of, and how it becomes one HTML file."""

import base64
import html
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import pandas as pd
import xarray as xr

from ozonekit import plot
from ozonekit.checks import check_choice
from ozonekit.evaluation.verdicts import Verdict
from ozonekit.io.outputs import atomic_file, atomic_folder, write_record
from ozonekit.io.paths import PathLike
from ozonekit.plot.drawing import views
from ozonekit.plot.drawing.canvas import FULL_WIDTH, WIDTH, Chart
from ozonekit.plot.wording import Scale, capitalised, number, percent

_SCORE_TITLES = {
    "rmse": "RMSE",
    "r2": "R²",
    "coverage": "In the 90 % interval",
    "interval_score": "Interval score",
    "change_from_mean": "RMSE against the time mean's",
    "rows": "Values",
}
_MOST_ROWS = 300
_SCREEN_WIDTH = 11  # inches
_NAME_LETTERS = 60
FIGURE_FORMATS = ("pdf", "svg", "png")
# Decorates each function that draws a page: a user's dark theme would not suit the white page.
on_white = matplotlib.style.context("default")


@dataclass(frozen=True)
class Picture:
    """A `wide` map fills the width of a screen, and that of a journal's page in its own file."""

    title: str
    figure: Chart
    note: str = ""
    wide: bool = False

    @property
    def is_wide(self) -> bool:
        return self.wide and self.figure.has_coastlines

    def address(self, wide: bool = False) -> str:
        with self.figure.widened(_SCREEN_WIDTH if wide else WIDTH):
            return f"data:image/svg+xml;base64,{base64.b64encode(self.figure.svg()).decode()}"


@dataclass(frozen=True)
class Table:
    """The first `labels` columns name a row; the rest are its figures."""

    title: str
    frame: pd.DataFrame
    labels: int = 1
    folded: bool = False
    note: str = ""

    @property
    def rows(self) -> list[list[str]]:
        rows = self.frame.head(_MOST_ROWS).itertuples(index=False)
        return [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows]


@dataclass(frozen=True)
class Section:
    """Left out of the page if it has neither pictures nor rows."""

    title: str
    text: str = ""
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()


@dataclass(frozen=True, repr=False)
class Report:
    """A page from `make_report`, which needs no other file and no network.

    In a notebook it shows itself.

    Attributes
    ----------
    verdict : Verdict
        How good the result is.
    figures : dict of matplotlib.figure.Figure
        Each figure, by its title.
    html : str
        The whole page.
    command, title, subject : str
        The command that writes such a page, its heading, and the sentence below that.
    sections : sequence
        The figures and tables, in groups. The first figure stands beside the verdict.
    record : mapping
        How the result was made: text, or a list of lines, under each heading.
    """

    command: str
    title: str
    subject: str
    verdict: Verdict
    sections: Sequence[Section]
    record: Mapping[str, Any] = field(default_factory=dict)  # text, or a list of lines

    @property
    def figures(self) -> dict[str, Chart]:
        """Each Matplotlib figure, by its title."""
        return {one.title: one.figure for one in self._pictures}

    @property
    def _pictures(self) -> list[Picture]:
        return [one for section in self.sections for one in section.pictures]

    @cached_property
    def html(self) -> str:
        source = files(__package__).joinpath("page.html.jinja").read_text("utf-8")
        template = jinja2.Template(
            source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
        )
        lead = next(iter(self._pictures), None)
        sections = [
            replace(s, pictures=[one for one in s.pictures if one is not lead or one.is_wide])
            for s in self.sections
        ]
        text = template.render(
            report=self,
            lead=lead,
            sections=[s for s in sections if s.pictures or any(t.rows for t in s.tables)],
            has_maps=any(figure.has_coastlines for figure in self.figures.values()),
            version=version("ozonekit"),
        )
        return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode

    def save(self, path: PathLike) -> None:
        """Write the page as one HTML file.

        Parameters
        ----------
        path : path
            A file that exists is replaced.

        Examples
        --------
        >>> import ozonekit as ok
        >>> report = ok.Report("fuse", "Maps", "", ok.Verdict("good", "It fits.", [], []), [])
        >>> report.save("report.html")
        """
        with atomic_file(path) as scratch:
            scratch.write_text(self.html, "utf-8")

    def save_figures(self, folder: PathLike, format: str = "pdf") -> list[Path]:
        """Write each figure as a file of its own, named after its title.

        Text, lines and outlines are vectors. Coloured cells are an image at 300 dots an inch.
        `figures.record.json` gives each file's title and caption.

        Parameters
        ----------
        folder : path
            Made if needed. The figures that an earlier call wrote there are replaced, and other
            files are kept. Either every figure is written or none is.
        format : {"pdf", "svg", "png"}
            The kind of file.

        Returns
        -------
        list of Path
            The figures' files, in the order of the page.

        Examples
        --------
        >>> import pandas as pd, ozonekit as ok
        >>> table = pd.DataFrame(dict(lat=[30, 40, 50], lon=5, time="2020-07", ctm=[31, 42, 49]))
        >>> report = ok.make_report(ok.compare(table.assign(observed=table.lat), "ctm"))
        >>> [file.name for file in report.save_figures("figures", "svg")]
        ['01-taylor-diagram.svg', '02-rmse.svg', '03-bias.svg']
        """
        check_choice("format", format, FIGURE_FORMATS)
        captions = {}
        with atomic_folder(folder) as scratch, matplotlib.style.context("default"):
            for place, one in enumerate(self._pictures, 1):
                words = "-".join(re.findall("[a-z0-9]+", one.title.lower()))[:_NAME_LETTERS]
                name = f"{place:02}-{words}.{format}"
                with one.figure.widened(FULL_WIDTH if one.is_wide else WIDTH):
                    one.figure.savefig(scratch / name, dpi=300)
                captions[name] = f"{one.title}. {one.note}".strip()
            write_record({"outputs": list(captions), "captions": captions}, scratch, "figures")
        return [Path(folder).expanduser() / name for name in captions]

    def amended(
        self,
        cautions: Iterable[str] = (),
        title_prefix: str = "",
        reword: Callable[[str], str] = str,
    ) -> "Report":
        """Return a copy with further cautions, or another start to its title.

        Parameters
        ----------
        cautions : iterable of str
            Listed before the report's own. Repeats are dropped.
        title_prefix : str
            Put before the title.
        reword : callable, optional
            Applied to the text of every caution.

        Returns
        -------
        Report

        Examples
        --------
        >>> import ozonekit as ok
        >>> report = ok.Report("fuse", "Maps", "", ok.Verdict("good", "It fits.", [], []), [])
        >>> report.amended(["At sea."], "Draft: ")
        <Report. Draft: Maps: It fits.>
        """
        listed = dict.fromkeys(map(reword, [*cautions, *self.verdict.cautions]))
        verdict = replace(self.verdict, cautions=list(listed))
        return replace(self, title=title_prefix + self.title, verdict=verdict)

    def __repr__(self) -> str:
        return f"<Report. {self.title}: {self.verdict.headline}>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def pictured(
    title: str,
    field: xr.DataArray,
    note: str = "",
    squared: bool = False,
    wide: bool = False,
    **options: Any,
) -> list[Picture]:
    """`field` as one picture, or as none if it is a single number or has no values."""
    flat, how = views.flattened(field, squared)
    if not flat.ndim or not flat.notnull().any():
        return []
    options.setdefault("label", "")
    return [Picture(title, plot.field(flat, **options), f"{note} {how}".strip(), wide)]


def score_table(scores: pd.DataFrame, names: str, scale: Scale, **titles: str) -> pd.DataFrame:
    """The columns `names` of a table of scores, with titles and units for a reader."""
    table = scores[names.split()].round({"r2": 3, "slope": 3})
    for name in table.columns.intersection(["rmse", "linear_rmse", "bias", "interval_score"]):
        table[name] = table[name].map(scale.text)
    for name in table.columns.intersection(["coverage", "change_from_mean"]):
        table[name] = table[name].map(percent)
    return table.rename(columns=_SCORE_TITLES | titles).rename(columns=capitalised)
