"""What the command line shows: notes, warnings, tables and progress bars."""

import logging
import math
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ozonekit import workflows
from ozonekit.cli.flags import Flags
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.progress import Advance, shown_by

if TYPE_CHECKING:
    import pandas as pd
    from rich.progress import Progress


@dataclass(frozen=True)
class Shown:
    """What a command has shown besides its text, and the format for its report's figures."""

    flags: Flags = field(default_factory=Flags)
    figures: str | None = None
    headlines: list[str] = field(default_factory=list)
    tables: dict[str, "pd.DataFrame"] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def as_plain_data(self) -> dict[str, Any]:
        tables = {
            title: [{k: _plain(v) for k, v in row.items()} for row in table.to_dict("records")]
            for title, table in self.tables.items()
        }
        return {"tables": tables, "warnings": [self.flags.reword(text) for text in self.warnings]}


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


_shown: ContextVar[Shown] = ContextVar("shown")


def show_table(
    table: "pd.DataFrame", title: str, in_words: "tuple[pd.DataFrame, str] | None" = None
) -> None:
    """Print a table as plain text, which survives a pipe and a narrow terminal.

    `in_words` is a form of it for people, with a note. Programs still get `table` itself.
    """
    _shown.get(Shown()).tables[title] = table
    table, note = in_words or (table, "")
    text = table.to_string(index=False, na_rep="-", float_format="{:.4g}".format)
    print(f"\n{title}\n{text}\n{note}".rstrip("\n"))


def show_summary(summary: str, verdict: str) -> None:
    """Without the sentence `verdict`, since the command's last lines give that."""
    lines = (line.replace(verdict, "").rstrip() for line in summary.splitlines())
    print("", *(line for line in lines if line not in ("", "Caution:")), sep="\n")


def figure_format() -> str | None:
    return _shown.get(Shown()).figures


@contextmanager
def results_folder(output: Path, report: bool = True) -> Iterator["workflows.ResultsFolder"]:
    """The report repeats this command's warnings. The files are listed once the block has ended."""
    so_far = _shown.get(Shown())
    folder = workflows.ResultsFolder(
        output.expanduser(),
        report,
        so_far.warnings,
        so_far.flags.reword,
        figures=so_far.figures,
        headlines=so_far.headlines,
    )
    yield folder
    print(f"\nWrote {', '.join(folder.written)} to {output}")


@dataclass(frozen=True)
class _Reworded:
    """A stream through which notes and summaries get the command's flags."""

    stream: TextIO
    flags: Flags

    def write(self, text: str) -> int:
        return self.stream.write(self.flags.reword(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@dataclass(frozen=True)
class _FirstTime:
    """Lets each note through once, though every run or every fit may repeat it."""

    seen: set[str] = field(default_factory=set)

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = (note := record.getMessage()) not in self.seen
        self.seen.add(note)
        return is_new


@contextmanager
def shown(flags: Flags, figures: str | None = None) -> Iterator[Shown]:
    """Print what the library logs at INFO level, and warnings without their source line."""
    record = Shown(flags, figures)
    stream: Any = _Reworded(sys.stdout, flags)

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        record.warnings.append(str(message))
        print(f"Warning: {flags.reword(str(message))}", file=sys.stderr)

    logger, handler = logging.getLogger("ozonekit"), logging.StreamHandler(stream)
    handler.addFilter(_FirstTime())
    level, token = logger.level, _shown.set(record)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with (
            redirect_stdout(stream),
            warnings.catch_warnings(action="default", category=OzonekitWarning),
        ):
            warnings.showwarning = show_warning
            yield record
    except OzonekitError as error:
        raise OzonekitError(flags.reword(str(error))) from error
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        _shown.reset(token)


@contextmanager
def bars() -> Iterator[None]:
    """A progress bar for the outermost task, on a terminal only.

    An error can leave a task open inside a generator, so its bar is closed here, before the
    error is printed.
    """
    running: list[Progress] = []

    @contextmanager
    def bar(description: str, steps: int) -> Iterator[Advance]:
        if running or not sys.stderr.isatty():
            yield lambda: None
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as display:
            task = display.add_task(description, total=steps)
            running.append(display)
            try:
                yield lambda: display.advance(task)
            finally:
                running.clear()

    try:
        with shown_by(bar):
            yield
    finally:
        for display in running:
            display.stop()
