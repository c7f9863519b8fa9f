"""The folder that receives a job's results and its report."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ozonekit.errors import OzonekitWarning
from ozonekit.io.outputs import RECORD_SUFFIX, atomic_folder, names_in
from ozonekit.io.paths import PathLike
from ozonekit.report.choosing import make_report

if TYPE_CHECKING:
    from ozonekit.report.page import Report

_REPORT = "report.html"
# These write no model, and so can share a folder with the job that made one.
_JOBS_WITHOUT_MODEL = ("sweep", "trends", "exposure", "burden", "compare")


@dataclass(frozen=True)
class ResultsFolder:
    """Where a job writes, and how its report is worded."""

    path: Path
    report: bool = True
    cautions: Sequence[str] = ()  # the warnings that the caller has shown, for the report to repeat
    reword: Callable[[str], str] = str  # puts the caller's names for arguments into cautions
    title_prefix: str = ""
    written: list[str] = field(default_factory=list)  # the names of the files, once they are there
    figures: str | None = None  # the format in which the report's figures get files of their own
    headlines: list[str] = field(default_factory=list)  # of each page that was added
    page_on: Callable[[Any], "Report"] = make_report

    @property
    def wants_page(self) -> bool:
        return self.report or bool(self.figures)

    @contextmanager
    def writing(self, inputs: Iterable[PathLike] = (), names: Iterable[str] = ()) -> Iterator[Path]:
        """A scratch folder whose files all move in, or none do. See `atomic_folder`."""
        with atomic_folder(self.path, inputs, names) as scratch:
            yield scratch
            written = names_in(scratch)
        self.written.extend(written)

    def report_on(self, job: str, result: Any, scratch: Path) -> None:
        """Add the report on `result` if one is wanted, and else point out an outdated one."""
        if self.wants_page:
            self.add_page(self.page_on(result), scratch)
        else:
            self._point_out_earlier(job)

    def add_page(self, page: "Report", scratch: Path) -> None:
        page = page.amended(self.cautions, self.title_prefix, self.reword)
        self.headlines.append(page.verdict.headline)
        if self.report:
            (scratch / self._report_path(page.command).name).write_text(page.html, "utf-8")
        if self.figures:
            page.save_figures(scratch / self._figures_path(page.command).name, self.figures)
        self._point_out_earlier(page.command)

    def _point_out_earlier(self, job: str) -> None:
        report, figures = self._report_path(job), self._figures_path(job)
        earlier = {
            report: not self.report and _job_of(report),
            figures: not self.figures and (figures / f"figures{RECORD_SUFFIX}").is_file(),
        }
        for path in filter(earlier.get, earlier):
            message = f"{path} is from an earlier run, and may not describe this one."
            warnings.warn(message, OzonekitWarning, stacklevel=3)

    def _figures_path(self, job: str) -> Path:
        return self.path / (f"{job}_figures" if job in _JOBS_WITHOUT_MODEL else "figures")

    def _report_path(self, job: str) -> Path:
        is_taken = job in _JOBS_WITHOUT_MODEL and _job_of(self.path / _REPORT) not in (None, job)
        return self.path / (f"{job}_{_REPORT}" if is_taken else _REPORT)


def _job_of(report: Path) -> str | None:
    """The job that wrote `report`, if that is a page of ours."""
    if not report.is_file():
        return None
    with report.open("rb") as page:
        found = re.search(rb'data-command="([a-z]+)"', page.read(100))
    return found[1].decode() if found else None
