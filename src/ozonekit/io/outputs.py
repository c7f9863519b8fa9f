"""Write results whole or not at all, and never over an input."""

import json
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from ozonekit.errors import OzonekitError
from ozonekit.io.paths import PathLike
from ozonekit.parallel import unwinding_on_signals

RECORD_SUFFIX = ".record.json"  # beside a CSV output, which has no room for its own history
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def maker() -> str:
    """The program and its version."""
    return f"ozonekit {version('ozonekit')}"


def write_record(record: Mapping[str, Any], folder: Path, name: str) -> None:
    (folder / f"{name}{RECORD_SUFFIX}").write_text(json.dumps(record, indent=2) + "\n")


def as_attributes(record: Mapping[str, Any]) -> dict[str, str]:
    """A fusion's record as a NetCDF file's global attributes."""
    history = "\n".join(dict.fromkeys(record["repairs"]))
    plain = {key: record[key] for key in ("source", "quantity", "description")}
    rest = {key: value for key, value in record.items() if key not in (*plain, "repairs")}
    return {"history": history, **plain, **json_attributes(rest)}


def notes_on(attrs: Mapping[Any, Any]) -> list[str]:
    """A line for each repair, and for each reason to drop rows."""
    drops = [f"Dropped {count:,}: {reason}." for reason, count in attrs.get("dropped", {}).items()]
    return [*attrs.get("repairs", []), *drops]


def json_attributes(record: Mapping[str, Any]) -> dict[str, str]:
    """NetCDF attributes named ozonekit_*, each of which holds JSON."""
    return {f"ozonekit_{key}": json.dumps(value) for key, value in record.items()}


def check_suffix(path: PathLike, suffixes: tuple[str, ...]) -> None:
    """Refuse a name that no writer takes, before any work is done."""
    if not str(path).lower().endswith(suffixes):
        raise OzonekitError(f"Cannot write {path}. End its name with {' or '.join(suffixes)}.")


def protect_inputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Refuse if writing any of `outputs` would replace one of `inputs`."""
    existing = [Path(output) for output in outputs if Path(output).exists()]
    for source in inputs if existing else ():
        for output in existing:
            if Path(source).exists() and output.samefile(source):
                raise OzonekitError(f"{output} is also an input. Choose another output.")


@contextmanager
def atomic_folder(
    folder: PathLike, inputs: Iterable[PathLike] = (), names: Iterable[str] = ()
) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` once the whole block has succeeded.

    None may replace one of `inputs`. For the `names` to come, that is checked before any work.
    """
    target, inputs = Path(folder).expanduser().absolute(), list(inputs)
    protect_inputs([target / name for name in names], inputs)
    # The nearest folder that exists is on the target's file system, so a move is a rename.
    anchor = next(path for path in (target, *target.parents) if path.exists())
    if not anchor.is_dir():
        raise OzonekitError(f"Cannot write into {folder}: {anchor} is a file. Name a folder.")
    cleaning = ExitStack()
    try:
        cleaning.enter_context(unwinding_on_signals())
        scratch = Path(tempfile.mkdtemp(prefix=".ozonekit-", dir=anchor))
        cleaning.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield scratch
        files = (file for file in scratch.rglob("*") if file.is_file())
        moves = {file: target / file.relative_to(scratch) for file in files}
        protect_inputs(moves.values(), inputs)
        for destination in moves.values():
            if destination.is_dir():
                raise OzonekitError(f"Cannot write {destination}: it is a folder. Name a file.")
        for parent in {target, *(destination.parent for destination in moves.values())}:
            parent.mkdir(parents=True, exist_ok=True)
        for file in _outdated(moves.values(), inputs):
            file.unlink()
        for file, destination in moves.items():
            file.replace(destination)
    except (OSError, RuntimeError) as error:
        # netCDF4 reports a full disk as a RuntimeError.
        if isinstance(error, RuntimeError) and not str(error).startswith("NetCDF"):
            raise
        raise OzonekitError(
            f"Cannot write into {folder}: {error}. Check its permissions and free space."
        ) from error
    finally:
        cleaning.close()


def _outdated(written: Collection[Path], inputs: Iterable[PathLike]) -> list[Path]:
    """The "outputs" in an earlier run's record that this run neither reads nor replaces."""
    found: list[Path] = []
    for record in (file for file in written if file.name.endswith(RECORD_SUFFIX)):
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            listed = set(json.loads(record.read_bytes())["outputs"])
            found += [file for file in record.parent.iterdir() if file.name in listed]
    kept = {Path(file).resolve() for file in (*written, *inputs)}
    return [file for file in found if file.resolve() not in kept]


def names_in(folder: Path) -> list[str]:
    return sorted(file.name for file in folder.iterdir())


@contextmanager
def atomic_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Give a scratch path that replaces `path` once the whole block has succeeded."""
    with atomic_folder(Path(path).parent, inputs, [Path(path).name]) as scratch:
        yield scratch / Path(path).name


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write `table` without its index, so that a spreadsheet shows its text as text."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(["object", "string", "category"]):
        safe[name] = table[name].astype(object).map(as_text)
    safe.rename(columns=as_text).to_csv(path, index=False)


def as_text(value: object) -> object:
    """`value`, guarded if a spreadsheet would take it for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
