"""From what a user names (files, folders, patterns) to files, and the refusal of a bad one."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ozonekit.errors import OzonekitError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

NETCDF_SUFFIXES = (".nc", ".nc4", ".ncf", ".cdf", ".netcdf")
_WRF = "wrfout_"  # whose NetCDF files have no suffix


def each_path(paths: Paths) -> list[Path]:
    """One path or several, as a list, with `~` spelled out."""
    entries = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [Path(entry).expanduser() for entry in entries]


def files_among(*inputs: object) -> list[str]:
    """The absolute paths of those inputs that are files, and not names or data in memory."""
    paths = (Path(one).expanduser() for one in inputs if isinstance(one, str | os.PathLike))
    return list(dict.fromkeys(str(path.absolute()) for path in paths if path.is_file()))


def find_files(paths: Paths, suffixes: tuple[str, ...]) -> list[Path]:
    """Every file that `paths` names, once. A folder gives its files that end in `suffixes`."""
    entries = each_path(paths)
    if not entries:
        raise OzonekitError("No input was named. Give a file, a folder or a pattern.")
    found = [file for entry in entries for file in _expand(entry, suffixes)]
    return list({file.resolve(): file for file in found}.values())


@contextmanager
def refusing(
    errors: tuple[type[Exception], ...], problem: str, remedy: str = "Download or copy it again."
) -> Iterator[None]:
    """Turn the `errors` of a library that reads a file into one refusal, which quotes them."""
    try:
        yield
    except errors as error:
        raise OzonekitError(f"{problem} ({error}). {remedy}") from error


def _expand(entry: Path, suffixes: tuple[str, ...]) -> list[Path]:
    names = [str(entry)] if entry.exists() else sorted(glob.glob(str(entry), recursive=True))  # noqa: PTH207
    if not names:
        raise OzonekitError(f"{entry}: no such file or folder. Check the path or pattern.")
    each = (_files_in(path, suffixes) if path.is_dir() else [path] for path in map(Path, names))
    return [file for files in each for file in files]


def _files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    files = sorted(
        file
        for file in folder.iterdir()
        if file.name.lower().endswith(suffixes)
        or (".nc" in suffixes and file.name.startswith(_WRF))
        if not file.name.startswith((".", "~$"))
    )
    if not files:
        raise OzonekitError(
            f"{folder} holds no file that ends in {', '.join(suffixes)}. "
            "Name the folder that holds the files, or give a pattern."
        )
    return files
