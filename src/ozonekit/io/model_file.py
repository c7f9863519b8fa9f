"""The versioned NetCDF file that holds any fitted model. See docs/reference/model-file.md."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import xarray as xr

from ozonekit.errors import OzonekitError
from ozonekit.io.cf import global_attributes
from ozonekit.io.netcdf import open_groups, open_raw, write_groups
from ozonekit.io.outputs import atomic_file
from ozonekit.io.paths import PathLike, refusing

FORMAT_VERSION = 5
_COMPRESS_ABOVE_BYTES = 8192  # below this, HDF5's chunk index costs more than it saves
_READ_ERRORS = (OSError, RuntimeError, ValueError, KeyError, AttributeError)
_SEAL = b"ozonekit crc32 %08x\n"  # of the whole file, after its end, where HDF5 does not look
_SEAL_BYTES = len(_SEAL % 0)
_COMPLEX = "real_imaginary"  # the last dimension of a complex array, since NetCDF has no such type


class Arrays:
    """Holds each array as a variable named by its path, such as `model.ridge.slopes`."""

    def __init__(self, dataset: xr.Dataset | None = None) -> None:
        self._variables: dict[Any, Any] = {} if dataset is None else dict(dataset.variables)

    @property
    def dataset(self) -> xr.Dataset:
        return xr.Dataset(self._variables)

    def pack(self, value: Any, path: str = "", hint: Any = None) -> Any:
        """`value` as JSON, in which the name of an array stands for it."""
        if value is None:
            return None
        hint = _without_none(hint or type(value))
        if hint is np.ndarray:
            return self._put(np.asarray(value), path)
        prefix = path and f"{path}."
        if is_dataclass(value):
            hints = get_type_hints(type(value))
            return {
                f.name: self.pack(getattr(value, f.name), prefix + f.name, hints[f.name])
                for f in fields(value)
            }
        origin, inner = get_origin(hint), get_args(hint)
        if origin is tuple:
            return [self.pack(item, f"{prefix}{n}", inner[0]) for n, item in enumerate(value)]
        if origin in (dict, Mapping):
            return {key: self.pack(item, f"{prefix}{key}", inner[1]) for key, item in value.items()}
        return as_json(value)

    def unpack(self, hint: Any, packed: Any, **field_types: type) -> Any:
        """The `hint` that was packed. `field_types` settles fields whose hint is a protocol."""
        if packed is None:
            return None
        hint = _without_none(hint)
        if hint is np.ndarray:
            return self._get(packed)
        if isinstance(hint, type) and is_dataclass(hint):
            hints = get_type_hints(hint) | field_types
            # A field that an earlier format lacks has a default, which does as that format did.
            names = [f.name for f in fields(hint) if f.name in packed or f.default is MISSING]
            own = {name: self.unpack(hints[name], packed[name]) for name in names}
            return hint(**own)
        origin, inner = get_origin(hint), get_args(hint)
        if origin is tuple:
            return tuple(self.unpack(inner[0], item) for item in packed)
        if origin in (dict, Mapping):
            return {key: self.unpack(inner[1], item) for key, item in packed.items()}
        return packed

    def _put(self, array: np.ndarray, name: str) -> str:
        dims = [f"{name}.{axis}" for axis in range(array.ndim)]
        if np.iscomplexobj(array):
            dims, array = [*dims, _COMPLEX], np.stack([array.real, array.imag], axis=-1)
        self._variables[name] = xr.Variable(dims, array)
        return name

    def _get(self, name: str) -> np.ndarray:
        variable = self._variables[name]
        values = variable.values
        return values[..., 0] + 1j * values[..., 1] if _COMPLEX in variable.dims else values


def as_json(value: Any) -> Any:
    """`value` as JSON, with anything that JSON lacks as text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _without_none(hint: Any) -> Any:
    if get_origin(hint) is UnionType:
        (hint,) = (option for option in get_args(hint) if option is not NoneType)
    return hint


@dataclass(frozen=True)
class ModelFile:
    """A model as plain data: arrays in named groups, and all else as JSON."""

    kind: str
    metadata: Mapping[str, Any]
    groups: Mapping[str, xr.Dataset]
    format: int = FORMAT_VERSION  # as stored, so that `restore` can migrate an earlier one


def write_model(model: ModelFile, path: PathLike) -> None:
    """Write `model` atomically."""
    attrs = {
        "title": f"A fitted model: {model.kind}",
        "ozonekit_kind": model.kind,
        "ozonekit_format": FORMAT_VERSION,
        "ozonekit_version": version("ozonekit"),
        "ozonekit_metadata": json.dumps(model.metadata),
    }
    # Under one group, since compliance-checker takes groups side by side to share a time axis.
    groups = {f"/model/{name}": group.drop_encoding() for name, group in model.groups.items()}
    for group in groups.values():
        for array in group.variables.values():
            if array.dtype.kind in "fiu" and array.nbytes > _COMPRESS_ABOVE_BYTES:
                array.encoding = {"zlib": True, "shuffle": True, "complevel": 1}
    sums = np.zeros(1 + sum(len(group.variables) for group in groups.values()), np.int32)
    about = {"long_name": "CRC-32 of the metadata, and then of each array"}
    root = xr.Dataset({"checksum": ("part", sums, about)}, attrs=global_attributes(attrs))
    with atomic_file(path) as scratch:
        write_groups({"/": root, **groups}, scratch)
        sums = _checksums(*_as_stored(scratch))
        with open_raw(scratch, "a") as file:
            file["checksum"][:] = sums
        seal = _SEAL % zlib.crc32(scratch.read_bytes())
        with scratch.open("ab") as stream:
            stream.write(seal)


def model_path(path: PathLike) -> Path:
    """A folder stands for its model.nc."""
    path = Path(path).expanduser()
    return path / "model.nc" if path.is_dir() else path


def read_model(path: PathLike) -> ModelFile:
    """Read a whole model file into memory."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise OzonekitError(f"{path}: no such file. Name a model file, such as out/model.nc.")
    problem = f"{path} is cut short, damaged or not a model file"
    with refusing(_READ_ERRORS, problem, "Copy or save it again."):
        _check_seal(file)
        root, groups = _as_stored(file)
        _check_header(header := root.attrs, path)
        number = int(header["ozonekit_format"])
        if number > 1 and not np.array_equal(root["checksum"], _checksums(root, groups)):
            raise ValueError("its contents do not match their checksums")
        groups = {n: xr.decode_cf(g, decode_timedelta=False).load() for n, g in groups.items()}
        metadata = json.loads(header["ozonekit_metadata"])
        return ModelFile(header["ozonekit_kind"], metadata, groups, number)


def _as_stored(file: Path) -> tuple[xr.Dataset, dict[str, xr.Dataset]]:
    """The root and the groups by name, undecoded. Nothing is loaded of a file that is no model."""
    with open_groups(file, decode_cf=False, create_default_indexes=False) as stored:
        if "ozonekit_format" not in stored["/"].attrs:
            return stored["/"], {}
        stored.pop("/model", None)
        groups = {name.rpartition("/")[2]: group.load() for name, group in stored.items()}
    return groups.pop(""), groups


def _checksums(root: xr.Dataset, groups: Mapping[str, xr.Dataset]) -> np.ndarray:
    """One for the metadata and one for each array, which survive a copy by any NetCDF tool."""
    sums = [zlib.crc32(f"{root.attrs['ozonekit_kind']}{root.attrs['ozonekit_metadata']}".encode())]
    for _, group in sorted(groups.items()):
        for name in sorted(group.variables, key=str):
            values = group.variables[name].values
            if values.dtype.kind in "fiu":
                content = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
            else:
                content = "\n".join(map(str, values.flat)).encode()
            sums.append(zlib.crc32(content, zlib.crc32(f"{name}{values.shape}".encode())))
    return np.array(sums, np.uint32).view(np.int32)


def _check_seal(file: Path) -> None:
    """Find damage before HDF5 meets it, since that library can hang or crash on it.

    Format 1 has no seal, and a tool that rewrites a file drops it.
    """
    with file.open("rb") as stream:
        start = stream.read(36)
        # An HDF5 superblock of version 2 or 3 says where the file's own contents end.
        end = int.from_bytes(start[28:], "little")
        has_end = start[:9] in (b"\x89HDF\r\n\x1a\n\x02", b"\x89HDF\r\n\x1a\n\x03")
        if has_end and file.stat().st_size == end + _SEAL_BYTES:
            found = zlib.crc32(stream.read(end - len(start)), zlib.crc32(start))
            if stream.read() != _SEAL % found:
                raise ValueError("its contents do not match their checksum")


def _check_header(header: Mapping[Any, Any], path: PathLike) -> None:
    if "ozonekit_format" not in header:
        raise OzonekitError(f"{path} is not an ozonekit model. Name the model.nc that a fit wrote.")
    if header["ozonekit_format"] > FORMAT_VERSION:
        raise OzonekitError(
            f"{path} has model format {header['ozonekit_format']}, and this version reads up to "
            f"{FORMAT_VERSION}. Upgrade ozonekit."
        )
